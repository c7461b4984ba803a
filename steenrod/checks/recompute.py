"""Finding a wrong bidegree by computing it again.

The differentials of a bidegree are determined by those below it. So if all that lies below is
right, a saved result that differs from a fresh one is wrong.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

import numpy as np

from steenrod.arrays import Words
from steenrod.device.backend import Backend
from steenrod.either import WindowEngine, cost_of, engine_for, windows_for
from steenrod.errors import ResidualError
from steenrod.grading import Bidegree, Box
from steenrod.resolution.finished import InMemory, checksum_of
from steenrod.resolution.skipping import READ_ABOVE
from steenrod.save.faults import Dependents, WrongBidegree
from steenrod.save.index import checksum
from steenrod.save.reader import Save


class Rebuilt:
    """A ranks-only run whose differentials are computed again, from filtration 0 up."""

    def __init__(self, save: Save) -> None:
        self.rank, self.rule, self.ideals = save.rank, save.rule, save.ideals
        self._filtrations: defaultdict[int, InMemory] = defaultdict(InMemory)

    def add(self, s: int, t: int, differentials: Words) -> None:
        self._filtrations[s].add(s, t, differentials)
        self._filtrations.pop(s - READ_ABOVE - 1, None)

    def differentials(self, s: int, t: int) -> Words:
        return self._filtrations[s].differentials(s, t)


class Recomputed(NamedTuple):
    """What came of computing one bidegree again."""

    bidegree: Bidegree
    difference: str | None  # how the saved result differs, if it does
    checksum: str = ""  # of the fresh result, if that differs


def recompute(
    save: Save,
    engine: WindowEngine,
    bidegrees: Collection[Bidegree],
    on_progress: Callable[[float, float, str], None] = lambda *_: None,
    rebuilt: Rebuilt | None = None,
) -> Iterator[Recomputed]:
    """Compute these finished bidegrees again, each after all those that it depends on.

    For a ranks-only run the engine reads `rebuilt`, and the bidegrees include all that they need.
    """
    if not bidegrees:
        return
    hull = Box.around(bidegrees)
    chosen = windows_for(
        save.any_module, hull, lambda s, t: (s, t) not in bidegrees, save.rule, save.ideals
    )
    costs = [cost_of(window, save.any_module) for window in chosen]
    done, total = 0.0, sum(costs)
    for window, cost in zip(chosen, costs, strict=True):
        on_progress(done, total, f"s={window.s}, n={window.start - window.s}")
        done += cost
        try:
            fresh = engine.resolve_window(window)
        except ResidualError:
            yield Recomputed(Bidegree(window.s, window.start), "it cannot be computed again")
            continue
        for t in window.degrees:
            saved, bidegree = save.index.records[window.s, t], Bidegree(window.s, t)
            if rebuilt:
                rebuilt.add(window.s, t, fresh[t])
            if saved.rank != len(fresh[t]):
                difference = f"it has {saved.rank} generators where {len(fresh[t])} are needed"
            elif saved.rank and saved.checksum != checksum(np.ascontiguousarray(fresh[t])):
                difference = "its differentials are wrong"
            else:
                yield Recomputed(bidegree, None)
                continue
            yield Recomputed(bidegree, difference, checksum_of({t: fresh[t]}))


def first_differences(
    save: Save,
    backend: Backend,
    wrong: Collection[WrongBidegree],
    on_progress: Callable[[float, float, str], None] = lambda *_: None,
) -> Iterator[WrongBidegree]:
    """Compute a whole save again, and yield what differs and rests on nothing missing or wrong."""
    unusable = Dependents([*save.missing(save.hull), *(fault.bidegree for fault in wrong)])
    pending = {bidegree for bidegree in save.ranks() if bidegree not in unusable}
    engine = engine_for(save.any_module, save.hull, save, backend)
    for result in recompute(save, engine, pending, on_progress):
        if result.difference and result.bidegree not in unusable:
            unusable.add(result.bidegree)
            yield WrongBidegree(result.bidegree, result.difference)
