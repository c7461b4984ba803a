"""Whether a complex with d∘d = 0 is exact, and has no generator to spare.

Suppose that F is exact in the lower stems and filtrations, and that Tor over a subalgebra B is zero
at (s, t) and (s - 1, t). Then F and B\\F have the same homology at F_(s-1) in degree t. So the
check eliminates the matrices of B\\F. It needs no sweep, so it can often take a larger B.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, wait
from contextlib import suppress
from itertools import groupby

from steenrod.device.backend import Backend
from steenrod.errors import OutOfMemoryError
from steenrod.grading import Bidegree, Box
from steenrod.modules.module import Module
from steenrod.resolution.engine import Engine
from steenrod.resolution.factors import Inexactness
from steenrod.resolution.rule import subalgebra_for_checks
from steenrod.resolution.windows import Window
from steenrod.save.faults import Dependents, WrongBidegree
from steenrod.save.reader import Save

# One task takes so many filtrations in turn. Each halves its matrices by the pivots of the last.
FILTRATIONS_IN_A_TASK = 6


def exactness_faults(
    save: Save,
    hull: Box,
    backend: Backend,
    on_progress: Callable[[float], None],
    wrong: Iterable[Bidegree] = (),
) -> Iterator[WrongBidegree]:
    """Yield the places in the box where the save is not exact or not minimal.

    It passes over whatever depends on a missing bidegree, on one in `wrong`, or on one that it has
    yielded. Filtration 0 is left to the check of minimality. `on_progress` gets the share done.
    """
    unusable = Dependents([*wrong, *save.missing(hull)])
    stops = {
        s: unusable.last_degree_outside(s, hull.stem + s) + 1 for s in range(1, hull.max_s + 1)
    }
    for fault in sorted(_ExactnessCheck(save, hull, backend, stops, on_progress).run()):
        if fault.bidegree not in unusable:
            unusable.add(fault.bidegree)
            yield fault


class _ExactnessCheck:
    """Finds the first fault of each filtration, below its degree in `stops`."""

    def __init__(
        self,
        save: Save,
        hull: Box,
        backend: Backend,
        stops: dict[int, int],
        on_progress: Callable[[float], None],
    ) -> None:
        self._save, self._backend, self._on_progress = save, backend, on_progress
        self._engine = Engine(save.module, hull, save, backend)
        self._windows = {s: list(_windows(save.module, s, stop)) for s, stop in stops.items()}
        self._weights = {s: self._weight(s) for s in stops}
        self._found: dict[int, WrongBidegree | None] = {}
        self._stopping = threading.Event()

    def _weight(self, s: int) -> int:
        """The share of the progress bar for a filtration: the square of its total rank."""
        degrees = [t for window in self._windows[s] for t in window.degrees]
        return 1 + sum(self._save.rank(s, t) for t in degrees) ** 2

    def run(self) -> list[WrongBidegree]:
        backend, every = self._backend, list(self._windows)
        count, step = max(backend.most_tasks, backend.concurrent_tasks), FILTRATIONS_IN_A_TASK
        runs = iter([every[first : first + step] for first in range(0, len(every), step)])

        def work() -> None:
            for filtrations in runs:
                with backend.granting(1 / count), suppress(OutOfMemoryError):
                    self._check(filtrations)

        tasks = [backend.submit(work) for _ in range(count if count > 1 else 0)]
        try:
            wait(tasks, return_when=FIRST_EXCEPTION)
        finally:
            self._stopping.set()
            wait(tasks)
        for task in tasks:
            task.result()
        self._stopping.clear()
        with backend.granting(1):  # for what did not fit beside the other tasks
            self._check([s for s in every if s not in self._found])
        return list(filter(None, self._found.values()))

    def _check(self, filtrations: list[int]) -> None:
        whole, cache = self._engine, self._backend.cache
        engine = Engine(whole.module, whole.box, self._save, self._backend, whole)
        for s in filtrations:
            fault = None
            for window in self._windows[s]:
                if self._stopping.is_set():
                    return
                fault = fault or self._first_fault(s, engine.inexactness(window))
            cache.drop_all(engine.filtration(s - 1))
            self._found[s] = fault
            done = sum(self._weights[each] for each in self._found.copy())
            self._on_progress(done / sum(self._weights.values()))

    def _first_fault(self, s: int, found: dict[int, Inexactness]) -> WrongBidegree | None:
        for t, (homology, spare) in sorted(found.items()):
            held = self._save.rank(s, t)
            needed = held + homology - spare
            if held < needed:
                reason = f"it is not exact, having {held} generators where {needed} are needed"
            elif held > needed:
                reason = f"it is not minimal, having {held} generators where {needed} suffice"
            elif homology:
                reason = "it is not exact, for a generator's differential is a boundary"
            else:
                continue
            return WrongBidegree(Bidegree(s, t), reason)
        return None


def _windows(module: Module, s: int, stop: int) -> Iterator[Window]:
    """Cut a filtration where the subalgebra changes, and around a cofibre's killed class.

    These windows may have any length, since all their generators are known.
    """
    killed = module.killed and module.killed[:2]

    def key(t: int) -> tuple[str, bool]:
        return subalgebra_for_checks(module, s, t).name, (s, t) == killed

    for (name, _), run in groupby(range(module.bottom + s, stop), key):
        degrees = list(run)
        yield Window(s, degrees[0], degrees[-1] + 1, name)
