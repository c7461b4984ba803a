"""Which of the windows that the core has assigned to this machine may start.

A large card runs several small windows at once, since each often waits for its host. A large window
would lose more by sharing the memory, so only very small ones run beside it. A filtration that
waits for the one below it still holds its solvers, so the higher ones may not run far ahead.
"""

import heapq
from collections.abc import Iterator
from typing import Protocol, runtime_checkable

from actors.core.commands import Assign
from steenrod.either import WindowEngine
from steenrod.grading import Box
from steenrod.resolution.windows import Window

LEFT_FOR_SMALL_WINDOWS = 1 / 32  # of the memory


@runtime_checkable
class KnowsItsAppetite(Protocol):
    """An engine that can say what share of the memory a window wants. See `Engine`."""

    def wanted_share(self, window: Window) -> float: ...


class Admission:
    """Starts windows by rising filtration, so that none evicts what a lower one still needs."""

    def __init__(self, engine: WindowEngine, box: Box) -> None:
        backend, self._box = engine.backend, box
        self._engine = engine if isinstance(engine, KnowsItsAppetite) else None
        if backend.most_tasks <= backend.concurrent_tasks:
            self._engine = None
        self.places = backend.most_tasks if self._engine else backend.concurrent_tasks
        self._waiting: list[tuple[int, int, float, Assign]] = []
        self._running: dict[int, tuple[Window, float]] = {}  # with their shares, by attempt
        self._paused: dict[int, float] = {}  # the share of each filtration between its windows

    @property
    def is_idle(self) -> bool:
        return not self._running

    def add(self, assign: Assign) -> None:
        window = assign.task.window
        wanted = self._engine.wanted_share(window) if self._engine else 0.0
        share = min(wanted, 1 - LEFT_FOR_SMALL_WINDOWS)
        heapq.heappush(self._waiting, (window.s, assign.attempt, share, assign))

    def finished(self, attempt: int) -> None:
        window, share = self._running.pop(attempt)
        if window.stop <= self._box.stem + window.s:
            self._paused[window.s] = share

    def starting(self) -> Iterator[tuple[Assign, float]]:
        """The windows that start now, each with the share of the memory that it may plan with.

        That is an equal share among as many windows of its size as could run together.
        """
        while self._waiting:
            s, attempt, share, assign = self._waiting[0]
            if self._running and self._share_in_use(s) + share > 1:
                return
            heapq.heappop(self._waiting)
            self._running[attempt] = assign.task.window, share
            self._paused.pop(s, None)
            yield assign, 1 / int(1 / max(share, 1 / self.places))

    def _share_in_use(self, s: int) -> float:
        """What a window of F_s must leave to the running windows and to the lower filtrations."""
        paused = sum(share for lower, share in self._paused.items() if lower < s)
        return paused + sum(share for _, share in self._running.values())
