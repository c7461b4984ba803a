"""The backend that runs job tables on the host."""

import ctypes
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager
from functools import cache
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steenrod.arrays import LINE_WORDS, WORD_BYTES, Ints, Words, round_up
from steenrod.cpu import executor
from steenrod.cpu.executor import ELIMINATE
from steenrod.cpu.pool import ThreadPool
from steenrod.cpu.residues import executor as residue_executor
from steenrod.cpu.rows import Elimination
from steenrod.device.backend import GUARD_BYTES, Backend, Result, host_address
from steenrod.device.commands import CLEAR, Command, CommandQueue, QueueFunction, host_table
from steenrod.device.host import available_cores, default_budget
from steenrod.device.jobs import Matrix
from steenrod.device.tuning import MB, cpu_tasks
from steenrod.device.views import after
from steenrod.jit.records import table_of
from steenrod.linalg.pivot import pivot_transform_shared

ALIGNMENT = LINE_WORDS * WORD_BYTES
PROCESS_BYTES = 400 * MB  # the interpreter, the compiled code, job tables and the save's buffers
SHARED_ELIMINATION = 1 << 39  # bit operations, or 0.1 s: less does not pay for waking threads
BRIEF_BYTES = 1 << 18  # less is copied sooner than the GIL could be won back


def _keeping_the_gil(function: Any) -> Callable[..., object]:
    prototype = ctypes.PYFUNCTYPE(function.restype, *function.argtypes)
    return ctypes.cast(function, prototype)


_brief_move, _brief_set = map(_keeping_the_gil, (ctypes.memmove, ctypes.memset))


def _move(target: int, source: int, nbytes: int) -> None:
    (_brief_move if nbytes < BRIEF_BYTES else ctypes.memmove)(target, source, nbytes)


@cache
def _executor_address(residues: bool) -> int:
    """Each field has an executor of its own, so that a run compiles only the kernels it needs."""
    return (residue_executor if residues else executor).execute.address


_callable = cache(QueueFunction)


class CpuBackend(Backend):
    reads_terms = half_word_rows = True

    def __init__(self, threads: int | None = None, memory: int | None = None) -> None:
        budget = memory or default_budget()
        super().__init__("cpu", budget, max(budget - PROCESS_BYTES, budget // 3))
        self.pool = ThreadPool(threads or available_cores())
        self.threads, self.concurrent_tasks = self.pool.size, cpu_tasks(self.pool.size)
        sharing = self.pool.size // self.concurrent_tasks
        self.tabulate_bytes *= sharing
        self.expand_bytes *= sharing
        self.contract_bytes *= sharing
        self.description = f"{self.pool.size} CPU thread{'s' * (self.pool.size > 1)}"

    def _reserve(self, nbytes: int) -> tuple[int, Any] | None:
        try:
            memory = np.empty(nbytes + 2 * GUARD_BYTES + ALIGNMENT, np.uint8)
        except MemoryError:
            return None
        return round_up(host_address(memory) + GUARD_BYTES, ALIGNMENT), memory

    def write(self, address: int, array: NDArray[Any]) -> None:
        _move(address, host_address(array), array.nbytes)

    def download(self, address: int, words: int) -> Words:
        result = np.empty(words, np.uint64)
        self.copy(host_address(result), address, words)
        return result

    def zero(self, address: int, words: int) -> None:
        if WORD_BYTES * words < BRIEF_BYTES:
            _brief_set(int(address), 0, WORD_BYTES * int(words))
        else:
            self.execute(Command(CLEAR, int(address), int(words), 0, 0))

    def copy(self, target: int, source: int, words: int) -> None:
        _move(int(target), int(source), WORD_BYTES * int(words))

    def is_zero(self, address: int, words: int) -> bool:
        return not (words and np.count_nonzero(host_table(int(address), int(words))))

    def command_queue(self, residues: bool = False) -> AbstractContextManager[CommandQueue]:
        if self.exact_phases and not residues:
            return super().command_queue()
        return self.pool.command_queue(_executor_address(residues))

    def execute(self, command: Command) -> None:
        with self.pool.command_queue(_executor_address(False)) as queue:
            if command.length and not _callable(queue.function)(queue.owner, *command):
                raise MemoryError

    def pivot(self, matrices: list[Matrix]) -> list[Ints]:
        first = list(accumulate([matrix.columns for matrix in matrices], initial=0))
        pivot_rows = np.empty(first[-1], np.int64)
        results = [pivot_rows[start:stop] for start, stop in pairwise(first)]
        # Threads take whole matrices, the last first, unless they are too few and large for that.
        threads, address, jobs = 1 + self.pool.idle, host_address(pivot_rows), []
        for number, matrix in reversed(list(enumerate(matrices))):
            if len(matrices) < threads and matrix.rows * matrix.columns**2 > SHARED_ELIMINATION:
                results[number] = pivot_transform_shared(*matrix, self.parallel_for)
            else:
                jobs.append(Elimination(*matrix, after(address, first[number])))
        table = table_of(jobs, Elimination)
        self.execute(Command(ELIMINATE, host_address(table), len(table), 0, 0))
        return results

    def synchronize(self) -> None:
        """Every call has finished by the time it returns."""

    def parallel_for(self, count: int, function: Callable[[int], None]) -> None:
        self.pool.parallel_for(count, function)

    def submit(self, task: Callable[[], Result]) -> Future[Result]:
        return self.pool.submit(task)

    def resting(self) -> AbstractContextManager[None]:
        return self.pool.resting()

    def close(self) -> None:
        self.pool.close()
        super().close()
