"""The backend that runs job tables on the host."""

import ctypes
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from steenrod.arrays import Ints, Words
from steenrod.cpu.act import run_acts
from steenrod.cpu.crew import Crew, available_cores
from steenrod.cpu.rows import (
    all_zero,
    run_gathers,
    run_multiplications,
    run_permutes,
    run_row_selections,
)
from steenrod.cpu.seed import run_product_seeds, seed_units
from steenrod.cpu.sharing import new_progress
from steenrod.cpu.transpose import run_transposes
from steenrod.linalg.pivot import pivot_transform, pivot_transform_shared
from steenrod.resolution.backend import GUARD_BYTES, Backend, Result
from steenrod.resolution.jobs import (
    Act,
    Gather,
    Matrix,
    Multiply,
    Permute,
    Seed,
    SelectRows,
    Transpose,
)

MB = 1 << 20
PROCESS_BYTES = 400 * MB  # the interpreter, the compiled code, job tables and the save's buffers
WORDS_PER_THREAD = 1 << 17  # less work than this does not pay for waking a thread
MOST_TASKS = 4  # the chain of dependencies keeps no more windows busy


def host_address(array: NDArray[Any]) -> int:
    return array.__array_interface__["data"][0]


def default_memory() -> int:
    """Most of what is free, within the limit of a container or a batch job."""
    free = psutil.virtual_memory().available
    for limit in ("memory.max", "memory/memory.limit_in_bytes"):
        try:
            with open(f"/sys/fs/cgroup/{limit}") as file:
                free = min(free, int(file.read()))
        except (OSError, ValueError):
            continue
    return free * 3 // 4


class CpuBackend(Backend):
    tabulated_generators = 5
    expand_bytes = 16 * MB
    contract_bytes = 256 * MB

    def __init__(self, threads: int | None = None, memory: int | None = None) -> None:
        memory = memory or default_memory()
        super().__init__(max(memory - PROCESS_BYTES, memory // 3))
        self.crew = Crew(threads or available_cores())
        self.slots = min(self.crew.size, MOST_TASKS)
        self.description = f"{self.crew.size} CPU thread{'s' * (self.crew.size > 1)}"

    def _reserve(self, nbytes: int) -> tuple[int, Any] | None:
        try:
            memory = np.empty(nbytes + 2 * GUARD_BYTES + 64, np.uint8)
        except MemoryError:
            return None
        return host_address(memory) + GUARD_BYTES + 63 & -64, memory

    def write(self, address: int, array: NDArray[Any]) -> None:
        ctypes.memmove(address, host_address(array), array.nbytes)

    def download(self, address: int, words: int) -> Words:
        result = np.empty(words, np.uint64)
        self.copy(host_address(result), address, words)
        return result

    def zero(self, address: int, words: int) -> None:
        def clear(first: int, stop: int) -> None:
            ctypes.memset(int(address) + 8 * first, 0, 8 * (stop - first))

        self._in_ranges(int(words), 4 * WORDS_PER_THREAD, clear)

    def copy(self, target: int, source: int, words: int) -> None:
        ctypes.memmove(int(target), int(source), 8 * int(words))

    def is_zero(self, address: int, words: int) -> bool:
        return all_zero(address, words)

    def act(self, jobs: Ints, stages: Ints) -> None:
        self._share(run_acts, jobs, Act, lambda j: j.copies * j.rows * (4 + j.width // 32), stages)

    def transpose(self, jobs: Ints) -> None:
        self._share(
            run_transposes,
            jobs,
            Transpose,
            lambda j: j.copies * j.target_rows * (1 + j.source_rows // 32),
        )

    def seed_products(self, horner: int, jobs: Ints) -> None:
        self._share(run_product_seeds, jobs, Seed, lambda j: j.lanes * (32 + j.rows // 16), horner)

    def seed_units(self, horner: int, jobs: Ints) -> None:
        for job in map(Seed._make, jobs.tolist()):
            self._in_ranges(job.lanes, WORDS_PER_THREAD, partial(seed_units, horner, job.target))

    def gather(self, jobs: Ints) -> None:
        self._share(
            run_gathers,
            jobs,
            Gather,
            lambda j: j.signature_count * j.column_count * (16 + j.elements),
        )

    def permute(self, jobs: Ints) -> None:
        self._share(run_permutes, jobs, Permute, lambda j: j.rows * j.bits)

    def select_rows(self, jobs: Ints) -> None:
        self._share(run_row_selections, jobs, SelectRows, lambda j: j.rows * j.stride)

    def multiply(self, jobs: Ints) -> None:
        self._share(run_multiplications, jobs, Multiply, lambda j: j.rows * j.inner * j.words // 16)

    def pivot(self, matrices: list[Matrix]) -> list[Ints]:
        results: dict[int, Ints] = {}
        cubes = [m.rows * m.columns * m.stride // 32 for m in matrices]

        def transform(number: int) -> None:
            if cubes[number] > 64 * WORDS_PER_THREAD and self.crew.idle:
                results[number] = pivot_transform_shared(*matrices[number], self.parallel_for)
            else:
                results[number] = pivot_transform(*matrices[number])

        if sum(cubes) > WORDS_PER_THREAD:
            self.parallel_for(len(matrices), lambda i: transform(len(matrices) - 1 - i))
        else:
            for number in range(len(matrices)):
                transform(number)
        return [results[number] for number in range(len(matrices))]

    def synchronize(self) -> None:
        """Every call has finished by the time it returns."""

    def parallel_for(self, count: int, function: Callable[[int], None]) -> None:
        self.crew.parallel_for(count, function)

    def submit(self, task: Callable[[], Result]) -> Future[Result]:
        return self.crew.submit(task)

    def close(self) -> None:
        self.crew.close()
        super().close()

    def _share(
        self,
        kernel: Callable[..., None],
        jobs: Ints,
        record: type,
        words: Callable[[Any], Ints],
        *args: Any,
    ) -> None:
        """Run a job table on as many threads as its work, in words moved, is worth."""
        if len(jobs):
            threads = int(words(record(*jobs.T)).sum()) // WORDS_PER_THREAD if self.crew.idle else 1
            self.crew.share(min(threads, len(jobs)), kernel, jobs, new_progress(), *args)

    def _in_ranges(self, count: int, least: int, function: Callable[[int, int], None]) -> None:
        """Cover range(count) by calls function(first, stop), each starting at a multiple of 64."""
        if count < 2 * least or not self.crew.idle:
            function(0, count)
        else:
            step = max(least, count // (2 * self.crew.size)) & -64
            self.parallel_for(
                -(-count // step), lambda i: function(i * step, min(count, (i + 1) * step))
            )
