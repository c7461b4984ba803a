"""A fixed number of threads, which run whole tasks and, when idle, help with the others'."""

import itertools
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

from steenrod.arrays import Ints
from steenrod.cpu.board import new_board, serve

Result = TypeVar("Result")

NOTICES = 4  # tables posted beyond these get no help
_NO_JOBS = np.zeros((0, 0), np.int64)


class Crew:
    def __init__(self, size: int) -> None:
        self.size = size
        self._pool = ThreadPoolExecutor(size, thread_name_prefix="crew")
        self._lock = threading.Lock()
        self._busy = 0
        self._board, self._free_notices = new_board(NOTICES), list(range(NOTICES))
        self._helpers: set[int] = set()
        self._wanted = np.array([size - 1], np.int64)  # the helpers watch this

    @property
    def idle(self) -> int:
        """How many threads could help. A caller from outside the crew counts as one of it."""
        return max(self.size - max(self._busy, 1), 0)

    def submit(self, task: Callable[..., Result], *args: Any) -> Future[Result]:
        def run() -> Result:
            try:
                return task(*args)
            finally:
                self._count_busy(-1)

        self._count_busy(1)
        return self._pool.submit(run)

    def _count_busy(self, change: int) -> None:
        with self._lock:
            self._busy += change
            self._wanted[0] = self.idle

    def share(self, kind: int, jobs: Ints, context: int = 0) -> None:
        """Run a job table of a kind from board.py, on this thread and on all idle ones."""
        if len(jobs) == 0:
            return
        with self._lock:
            board, notice = (
                (self._board, self._free_notices.pop()) if self._free_notices else (new_board(1), 0)
            )
            if len(self._helpers) < self.idle and len(jobs) > 1:
                for number in set(range(self.idle)) - self._helpers:
                    self._helpers.add(number)
                    self._pool.submit(self._help, number)
        try:
            serve(board, notice, kind, jobs, context)
        finally:
            if board is self._board:
                self._free_notices.append(notice)

    def _help(self, number: int) -> None:
        serve(self._board, number, -1, _NO_JOBS, self._wanted.ctypes.data)
        with self._lock:
            self._helpers.discard(number)

    def parallel_for(self, count: int, function: Callable[[int], None]) -> None:
        numbers = itertools.count()

        def work() -> None:
            while (number := next(numbers)) < count:
                function(number)

        running: list[Future[None]] = []

        def help_out(outcome: Future[None]) -> None:
            # Registered before any number is claimed, so the caller waits only for real helpers.
            running.append(outcome)
            try:
                work()
                outcome.set_result(None)
            except BaseException as error:
                outcome.set_exception(error)

        for _ in range(min(self.idle, count - 1)):
            self.submit(help_out, Future())
        try:
            work()
        finally:
            errors = [outcome.exception() for outcome in list(running)]
        for error in filter(None, errors):
            raise error

    def close(self) -> None:
        self._wanted[0] = 0
        self._pool.shutdown()
