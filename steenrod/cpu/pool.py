"""A fixed number of busy threads, which run whole tasks and, when idle, help with the others'."""

import itertools
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from steenrod.cpu.work_queue import (
    ENTRIES,
    ENTRY_BYTES,
    EXECUTOR,
    HELPERS_WANTED,
    PLANNERS_RUNNING,
    help_others,
    new_work_queue,
)
from steenrod.device.commands import CommandQueue

Result = TypeVar("Result")


class ThreadPool:
    """At most `size` threads compute at once. Those with no task of their own are helpers."""

    def __init__(self, size: int) -> None:
        self.size = size
        # All tasks but one can be resting, and then a helper stands in for each.
        self._threads = ThreadPoolExecutor(2 * size - 1, thread_name_prefix="steenrod")
        self._lock = threading.Lock()
        self._busy, self._wanted, self._is_closed = 0, 0, False
        self._work_queue = new_work_queue(ENTRIES)
        self._first_entry: int = self._work_queue.ctypes.data
        self._free_entries = [self._first_entry + i * ENTRY_BYTES for i in range(ENTRIES)]
        self._helpers: set[int] = set()
        self._count_busy(0)

    @property
    def idle(self) -> int:
        """How many threads could help. A caller from outside the pool counts as one of them."""
        return max(self.size - max(self._busy, 1), 0)

    def submit(self, task: Callable[..., Result], *args: Any) -> Future[Result]:
        def run() -> Result:
            try:
                return task(*args)
            finally:
                self._count_busy(-1)

        self._count_busy(1)
        return self._threads.submit(run)

    @contextmanager
    def resting(self) -> Iterator[None]:
        """While a task waits for another, a helper takes its core."""
        self._count_busy(-1)
        try:
            yield
        finally:
            self._count_busy(1)

    def _count_busy(self, change: int) -> None:
        with self._lock:
            self._busy += change
            self._update()

    @contextmanager
    def command_queue(self, function: int) -> Iterator[CommandQueue]:
        """A queue into the executor at this address, whose jobs all idle threads help with."""
        with self._lock:
            entry = self._free_entries.pop() if self._free_entries else None
            self._update()
        if entry is None:
            unwatched = new_work_queue(1)
            yield CommandQueue(function, unwatched.ctypes.data)
            return
        self._work_queue[(entry - self._first_entry) // ENTRY_BYTES, EXECUTOR, 0] = function
        try:
            yield CommandQueue(function, entry)
        finally:
            with self._lock:
                self._free_entries.append(entry)
                self._update()

    def _update(self) -> None:
        """Tell the helpers who is needed, and wake those who are missing."""
        wanted, planners = 0 if self._is_closed else self.idle, ENTRIES - len(self._free_entries)
        if wanted != self._wanted:
            self._wanted = self._work_queue[:, HELPERS_WANTED, 0] = wanted
        self._work_queue[0, PLANNERS_RUNNING, 0] = planners
        if planners and wanted:
            for number in set(range(wanted)) - self._helpers:
                self._helpers.add(number)
                self._threads.submit(self._help, number)

    def _help(self, number: int) -> None:
        help_others(self._first_entry, number)
        with self._lock:
            self._helpers.discard(number)
            self._update()

    def parallel_for(self, count: int, function: Callable[[int], None]) -> None:
        """Call function(i) for every i below `count`, on this thread and the idle ones."""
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
        with self._lock:
            self._is_closed = True
            self._update()
        self._threads.shutdown()
