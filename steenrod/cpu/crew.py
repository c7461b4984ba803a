"""A fixed number of threads, which run whole tasks and, when idle, help with the others'."""

import itertools
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

Result = TypeVar("Result")


def available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class Crew:
    def __init__(self, size: int) -> None:
        self.size = size
        self._pool = ThreadPoolExecutor(size, thread_name_prefix="crew")
        self._lock = threading.Lock()
        self._busy = 0

    @property
    def idle(self) -> int:
        """How many threads could help. A caller from outside the crew counts as one of it."""
        return self.size - max(self._busy, 1)

    def submit(self, task: Callable[..., Result], *args: Any) -> Future[Result]:
        with self._lock:
            self._busy += 1

        def run() -> Result:
            try:
                return task(*args)
            finally:
                with self._lock:
                    self._busy -= 1

        return self._pool.submit(run)

    def share(self, most: int, kernel: Callable[..., None], *args: Any) -> None:
        """Run a kernel that claims its own jobs, on this thread and up to `most` - 1 idle ones."""
        for _ in range(min(self.idle, most - 1)):
            self.submit(kernel, *args)
        kernel(*args)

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
        self._pool.shutdown()
