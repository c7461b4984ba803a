"""Which of the windows that the core has assigned to this machine may start.

A large card runs several small windows at once, since each often waits for its host. A large window
would lose more by sharing the memory, so it takes several places, or all of them.
"""

import heapq
from collections.abc import Iterator
from math import ceil

from actors.core.commands import Assign
from steenrod.modp.either import WindowEngine
from steenrod.resolution.engine import Engine
from steenrod.resolution.ranks_engine import RanksEngine


class Admission:
    """Starts windows by rising filtration, so that none evicts what a lower one still needs."""

    def __init__(self, engine: WindowEngine) -> None:
        backend = engine.backend
        self._engine = engine if isinstance(engine, Engine | RanksEngine) else None
        if backend.most_tasks <= backend.concurrent_tasks:
            self._engine = None
        self.places = backend.most_tasks if self._engine else backend.concurrent_tasks
        self._waiting: list[tuple[int, int, int, Assign]] = []
        self._taken: dict[int, int] = {}  # by attempt

    @property
    def is_idle(self) -> bool:
        return not self._taken

    def add(self, assign: Assign) -> None:
        window = assign.task.window
        share = self._engine.wanted_share(window) if self._engine else 0
        places = min(max(ceil(share * self.places - 1 / 2), 1), self.places)
        heapq.heappush(self._waiting, (window.s, assign.attempt, places, assign))

    def finished(self, attempt: int) -> None:
        del self._taken[attempt]

    def starting(self) -> Iterator[tuple[Assign, float]]:
        """The windows that start now, each with its share of the memory."""
        while self._waiting and self._waiting[0][2] + sum(self._taken.values()) <= self.places:
            _, attempt, places, assign = heapq.heappop(self._waiting)
            self._taken[attempt] = places
            yield assign, places / self.places
