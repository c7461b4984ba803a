"""Which of the windows that the core has assigned to this machine may start.

A large card runs several small windows at once, since each often waits for its host. A large window
would lose more by sharing the memory, so only very small ones run beside it.
"""

import heapq
from collections.abc import Iterator
from typing import Protocol, runtime_checkable

from actors.core.commands import Assign
from steenrod.either import WindowEngine
from steenrod.resolution.windows import Window

LEFT_FOR_SMALL_WINDOWS = 1 / 32  # of the memory


@runtime_checkable
class KnowsItsAppetite(Protocol):
    """An engine that can say what share of the memory a window wants. See `Engine`."""

    def wanted_share(self, window: Window) -> float: ...


class Admission:
    """Starts windows by rising filtration, so that none evicts what a lower one still needs."""

    def __init__(self, engine: WindowEngine) -> None:
        backend = engine.backend
        self._engine = engine if isinstance(engine, KnowsItsAppetite) else None
        if backend.most_tasks <= backend.concurrent_tasks:
            self._engine = None
        self.places = backend.most_tasks if self._engine else backend.concurrent_tasks
        self._waiting: list[tuple[int, int, float, Assign]] = []
        self._taken: dict[int, float] = {}  # by attempt

    @property
    def is_idle(self) -> bool:
        return not self._taken

    def add(self, assign: Assign) -> None:
        window = assign.task.window
        wanted = self._engine.wanted_share(window) if self._engine else 0.0
        share = min(wanted, 1 - LEFT_FOR_SMALL_WINDOWS)
        heapq.heappush(self._waiting, (window.s, assign.attempt, share, assign))

    def finished(self, attempt: int) -> None:
        del self._taken[attempt]

    def starting(self) -> Iterator[tuple[Assign, float]]:
        """The windows that start now, each with the share of the memory that it may plan with.

        That is an equal share among as many windows of its size as could run together.
        """
        while self._waiting and self._waiting[0][2] + sum(self._taken.values()) <= 1:
            _, attempt, share, assign = heapq.heappop(self._waiting)
            self._taken[attempt] = share
            yield assign, 1 / int(1 / max(share, 1 / self.places))
