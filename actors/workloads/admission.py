"""Which of the windows that the core has assigned to this machine may start.

A large card runs several small windows at once, since each often waits for its host. A large window
would lose more by sharing the memory, so only very small ones run beside it.

A filtration keeps its solvers from one window to the next. If the larger windows of a lower one
evicted them, rebuilding would cost more than running ahead had gained. So a window starts only if
it leaves room for all that the lowest unfinished filtration has yet to do.
"""

import heapq
from collections.abc import Iterator
from typing import Protocol, runtime_checkable

from actors.core.commands import Assign
from actors.workloads.resolution.dag import BidegreeDag
from steenrod.either import WindowEngine
from steenrod.resolution.windows import Window

LEFT_FOR_SMALL_WINDOWS = 1 / 32  # of the memory


@runtime_checkable
class KnowsItsAppetite(Protocol):
    """An engine that can say what share of the memory a window wants. See `Engine`."""

    def wanted_share(self, window: Window) -> float: ...


class Admission:
    """Starts windows by rising filtration, so that none evicts what a lower one still needs."""

    def __init__(self, engine: WindowEngine, dag: BidegreeDag) -> None:
        backend, self._dag = engine.backend, dag
        self._engine = engine if isinstance(engine, KnowsItsAppetite) else None
        if backend.most_tasks <= backend.concurrent_tasks:
            self._engine = None
        self.places = backend.most_tasks if self._engine else backend.concurrent_tasks
        self._shares: dict[Window, float] = {}
        self._waiting: list[tuple[int, int, float, Assign]] = []
        self._running: dict[int, Window] = {}  # by attempt
        self._latest: dict[int, Window] = {}  # that each filtration has started

    @property
    def is_idle(self) -> bool:
        return not self._running

    def add(self, assign: Assign) -> None:
        window = assign.task.window
        heapq.heappush(self._waiting, (window.s, assign.attempt, self._share(window), assign))

    def finished(self, attempt: int) -> None:
        del self._running[attempt]

    def starting(self) -> Iterator[tuple[Assign, float]]:
        """The windows that start now, each with the share of the memory that it may plan with.

        That is an equal share among as many windows of its size as could run together.
        """
        while self._waiting:
            s, attempt, share, assign = self._waiting[0]
            if self._engine and self._running and self._left_to_others(s) + share > 1:
                return
            heapq.heappop(self._waiting)
            self._running[attempt] = self._latest[s] = assign.task.window
            yield assign, 1 / int(1 / max(share, 1 / self.places))

    def _share(self, window: Window) -> float:
        if self._engine and window not in self._shares:
            wanted = self._engine.wanted_share(window)
            self._shares[window] = min(wanted, 1 - LEFT_FOR_SMALL_WINDOWS)
        return self._shares.get(window, 0.0)

    def _left_to_others(self, s: int) -> float:
        """The share that a window of F_s must leave to lower filtrations and to running windows."""
        lower = [f for f, each in enumerate(self._dag.filtrations[:s]) if not each.is_finished]
        held = [self._latest[f] for f in lower[1:] if f in self._latest]
        held += [window for window in self._running.values() if window.s >= s]
        return sum(map(self._share, held)) + (self._most_to_come(lower[0]) if lower else 0.0)

    def _most_to_come(self, s: int) -> float:
        """The largest share that the lowest unfinished filtration has yet to want."""
        own = self._dag.filtrations[s]
        last = {each.subalgebra: each for each in own.window_at[own.frontier - own.first :]}
        return max(self._share(Window(s, each.start, each.stop, b)) for b, each in last.items())
