"""What the mathematics asks of a device: memory within a budget, and a few kinds of job table."""

import ctypes
import threading
import time
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from steenrod.arrays import WORD_BYTES, Ints, Words, ceil_div
from steenrod.device import tuning
from steenrod.device.cache import Cache
from steenrod.device.commands import Command, CommandQueue, Scratch, calling_back
from steenrod.device.jobs import JobKind, Matrix
from steenrod.errors import OutOfMemoryError

Result = TypeVar("Result")

GUARD_BYTES = 128  # kernels may read, but never change, this much on either side of a buffer


def host_address(array: NDArray[Any]) -> int:
    """Where a contiguous array starts."""
    try:
        return ctypes.addressof(ctypes.c_char.from_buffer(array.data))  # twice as fast
    except (TypeError, ValueError):  # it is read-only or empty
        return array.ctypes.data


class Buffer:
    """Device memory, counted against the budget for as long as it is referenced."""

    __slots__ = ("_memory", "_released", "address", "nbytes", "on_host")

    def __init__(
        self, address: int, nbytes: int, memory: Any, released: list[int], on_host: bool = False
    ) -> None:
        self.address, self.nbytes, self.on_host = address, nbytes, on_host
        self._memory, self._released = memory, released

    @property
    def words(self) -> int:
        return self.nbytes // WORD_BYTES

    def at(self, word: int) -> int:
        """The address of one of its words."""
        return self.address + WORD_BYTES * word

    def __del__(self) -> None:
        self._released.append(self.nbytes)  # no lock: this can run inside any allocation


def size_text(nbytes: float) -> str:
    """An amount of memory as `--memory` takes it. What a user typed, such as 1500M, comes back."""
    for power in range(4, 0, -1):
        amount = round(nbytes / 1024**power, 2)
        if amount >= 1 and int(amount * 1024**power) == nbytes:
            return f"{amount:g}{'KMGT'[power - 1]}"
    power = max((p for p in range(1, 5) if nbytes >= 1024**p), default=1)
    return f"{nbytes / 1024**power:.4g}{'KMGT'[power - 1]}"


class Backend(ABC):
    """A device's memory, within a budget, and the means to run job tables on it.

    Commands take effect in the order given. They may still be running when a call returns.
    """

    description: str
    threads: int  # of the host
    concurrent_tasks: int  # how many tasks are worth running at once
    most_tasks = 0  # if this is more, how many may run at once when each needs little memory
    reads_terms = False  # whether it wants its action tables as in cpu/terms.py
    half_word_rows = False  # whether its kernels take the stride HALF_WORD
    can_overflow = False  # whether it is a card, whose buffers may lie in the host's memory

    def __init__(self, kind: str, budget: int, memory: int) -> None:
        """`kind` is "cpu" or "cuda".

        Of the user's `budget`, `memory` bytes are left for buffers.
        """
        self.kind, self.budget = kind, budget
        self.memory = self.host_memory = memory
        self.tabulated_generators = tuning.TABULATED_GENERATORS[kind]
        # The best sizes for a piece of work, memory permitting.
        self.tabulate_bytes = tuning.TABULATE_BYTES[kind]
        self.expand_bytes = tuning.EXPAND_BYTES[kind]
        self.contract_bytes = tuning.CONTRACT_BYTES[kind]
        self.peak_bytes = 0
        self.cache = Cache()
        self.phase_seconds: defaultdict[str, float] = defaultdict(float)
        self.exact_phases = False  # wait for the device after each phase
        self._used = 0
        self._idle_scratch: list[Buffer] = []
        self._released: list[int] = []
        self._task = threading.local()

    @property
    def task_share(self) -> float:
        """The part of the memory that the calling thread's task may plan with."""
        share: float = getattr(self._task, "share", 0.0)
        return share or 1 / self.concurrent_tasks

    @contextmanager
    def granting(self, share: float) -> Iterator[None]:
        """Within this, the calling thread has this `task_share`."""
        before, self._task.share = getattr(self._task, "share", 0.0), share
        try:
            yield
        finally:
            self._task.share = before

    def allocate(self, words: int, zero: bool = False, on_host: bool = False) -> Buffer:
        """A new buffer. `on_host` keeps it off a card, whose kernels then reach it slowly."""
        buffer = self._place(WORD_BYTES * int(words), on_host)
        if zero:
            self.zero(buffer.address, words)
        return buffer

    def charge(self, nbytes: int) -> object:
        """Count some of the host's memory against the budget, for as long as the result lives.

        This is for large arrays that NumPy or a kernel allocates by itself.
        """
        return self._within_budget(int(nbytes), lambda _: (0, None))

    def _place(self, nbytes: int, on_host: bool) -> Buffer:
        return self._within_budget(nbytes, self._reserve)

    def _within_budget(
        self, nbytes: int, reserve: Callable[[int], tuple[int, Any] | None]
    ) -> Buffer:
        with self.cache.lock:
            while self._in_use() + nbytes > self.memory or not (block := reserve(nbytes)):
                if not self.make_room():
                    raise self.too_large("a step", self._used + nbytes)
            self._used += nbytes
            self.peak_bytes = max(self.peak_bytes, self._used)
        return Buffer(block[0], nbytes, block[1], self._released)

    def too_large(self, what: str, nbytes: int) -> OutOfMemoryError:
        """The error for something that needs this many bytes of buffers, and cannot have them."""
        return OutOfMemoryError(
            f"{what} needs at least {size_text(nbytes + max(self.budget - self.memory, 0))} in all,"
            f" and the budget on {self.description} is {size_text(self.budget)}:"
            " raise --memory, or ask for a smaller range"
        )

    def overflowing(self) -> AbstractContextManager[None]:
        """Within this, whatever the calling thread finds no room for on a card goes to the host."""
        return nullcontext()

    def upload(self, array: NDArray[Any]) -> Buffer:
        buffer = self.allocate(ceil_div(array.nbytes, WORD_BYTES))
        self.write(buffer.address, np.ascontiguousarray(array))
        return buffer

    def upload_together(self, *arrays: NDArray[Any]) -> tuple[Buffer, list[int]]:
        """One buffer for several int64 or uint64 arrays, and the address of each."""
        buffer = self.upload(np.concatenate([array.reshape(-1).view(np.int64) for array in arrays]))
        addresses = [buffer.address]
        for array in arrays[:-1]:
            addresses.append(addresses[-1] + array.nbytes)
        return buffer, addresses

    def _in_use(self) -> int:
        while self._released:
            self._used -= self._released.pop()
        return self._used

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """Add the time spent within this to `phase_seconds`, for the benchmarks."""
        start = time.perf_counter()
        yield
        if self.exact_phases:
            self.synchronize()
        self.phase_seconds[name] += time.perf_counter() - start

    @contextmanager
    def scratch(self, words: int) -> Iterator[int]:
        """The address of memory with any content. It is reused, since fresh pages are slow."""
        with self.cache.lock:
            idle = self._idle_scratch
            idle.sort(key=lambda buffer: buffer.nbytes)
            place = bisect_left(idle, WORD_BYTES * words, key=lambda buffer: buffer.nbytes)
            buffer = idle.pop(place) if place < len(idle) else None
            if buffer is None:
                del idle[-1:]  # the new one takes its place
        buffer = buffer or self.allocate(words)
        yield buffer.address
        if not buffer.on_host:
            with self.cache.lock:
                self._idle_scratch.append(buffer)

    @property
    def spare_words(self) -> int:
        """The most scratch that can be had without allocating."""
        with self.cache.lock:
            return max((buffer.words for buffer in self._idle_scratch), default=0)

    @contextmanager
    def planning(self, words: int) -> Iterator[tuple[CommandQueue, Scratch]]:
        """What a compiled planner needs: a queue for its commands, and this much scratch."""
        with self.scratch(words) as address, self.command_queue() as queue:
            yield queue, Scratch(address, words)

    def command_queue(self, residues: bool = False) -> AbstractContextManager[CommandQueue]:
        """A queue through which compiled code can have commands executed.

        It takes the jobs of jobs.py, or with `residues` those of residue_jobs.py.
        """
        return calling_back(self.execute)

    def run(self, kind: JobKind, jobs: Ints, stages: Ints | None = None) -> None:
        """Run a job table. A table of `Act` jobs needs its `stages`, as in `run_stages`."""
        context, count = (0, 0) if stages is None else (host_address(stages), len(stages) - 1)
        if len(jobs):
            self.execute(Command(int(kind), host_address(jobs), len(jobs), context, count))

    def resting(self) -> AbstractContextManager[None]:
        """Within this, the calling task only waits for another, so its core can be lent."""
        return nullcontext()

    def make_room(self) -> bool:
        """Give up some memory that is held only for reuse. Returns whether there was any."""
        with self.cache.lock:
            if self._idle_scratch:
                self._idle_scratch.clear()
                return True
            return self.cache.evict_oldest()

    def close(self) -> None:
        self._idle_scratch.clear()
        self.cache.clear()

    @abstractmethod
    def _reserve(self, nbytes: int) -> tuple[int, Any] | None:
        """A 64-byte aligned address and the object that owns it, or None if the device is full."""

    @abstractmethod
    def write(self, address: int, array: NDArray[Any]) -> None: ...

    @abstractmethod
    def download(self, address: int, words: int) -> Words: ...

    @abstractmethod
    def zero(self, address: int, words: int) -> None: ...

    @abstractmethod
    def copy(self, target: int, source: int, words: int) -> None: ...

    @abstractmethod
    def is_zero(self, address: int, words: int) -> bool: ...

    @abstractmethod
    def execute(self, command: Command) -> None:
        """Execute one command. The tables that it names may be changed as soon as this returns."""

    @abstractmethod
    def pivot(self, matrices: list[Matrix]) -> list[Ints]:
        """Apply the pivot transform to each matrix, and return the pivot row of each column."""

    @abstractmethod
    def synchronize(self) -> None:
        """Wait until every command so far has taken effect."""

    @abstractmethod
    def parallel_for(self, count: int, function: Callable[[int], None]) -> None:
        """Call function(i) for every i below `count`, on the host's idle threads."""

    @abstractmethod
    def submit(self, task: Callable[[], Result]) -> Future[Result]:
        """Run a task on a thread of its own."""
