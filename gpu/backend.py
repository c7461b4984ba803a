"""The backend that runs job tables on a card. The host only plans, and runs ahead of the card."""

from collections.abc import Callable
from concurrent.futures import Future
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu.kernels import Kernel
from gpu.linalg.elimination import pivot_transforms
from gpu.linalg.product import multiply_jobs
from gpu.resolver import rows
from gpu.resolver.act import ACT, act_items
from gpu.resolver.items import WARP
from gpu.resolver.seed import SEED_UNITS, SUM_PRODUCTS, Sums, sum_items
from gpu.resolver.transpose import TRANSPOSE, transpose_items
from gpu.runtime import Device
from steenrod.arrays import Ints, Words, starts, word_count
from steenrod.cpu.backend import MB, CpuBackend
from steenrod.errors import OutOfMemoryError
from steenrod.resolution.backend import GUARD_BYTES, Backend, Result
from steenrod.resolution.jobs import Act, Gather, Matrix, Permute, Seed, SelectRows, Transpose

CONTEXT_BYTES = 600 * MB  # the driver's own share of a budget
POOL_SHARE = 0.85  # the rest is for fragmentation, job tables and the elimination's scratch
SUMS_BYTES = 1024 * MB
MANY_ITEMS = 1 << 26
TASKS = 2  # one task's host work fills the waits of the other


class CudaBackend(Backend):
    tabulated_generators = 4
    expand_bytes = 4096 * MB
    contract_bytes = 4096 * MB

    def __init__(
        self, device: Device, threads: int | None = None, memory: int | None = None
    ) -> None:
        free = device.free_memory
        allowed = free if memory is None else min(free, max(memory - CONTEXT_BYTES, memory // 2))
        super().__init__(int(POOL_SHARE * allowed))
        self.device, self.description = device, device.name
        self.fallback = self._host = CpuBackend(threads)
        self.host_memory, self.crew = self._host.memory, self._host.crew
        self.slots = min(TASKS, self.crew.size)
        device.prepare()

    def _reserve(self, nbytes: int) -> tuple[int, Any] | None:
        try:
            memory = self.device.allocate(nbytes + 2 * GUARD_BYTES)
        except OutOfMemoryError:
            return None
        return memory.address + GUARD_BYTES, memory

    def write(self, address: int, array: NDArray[Any]) -> None:
        self.device.write(address, array)

    def download(self, address: int, words: int) -> Words:
        return self.device.download(address, words, np.uint64)

    def zero(self, address: int, words: int) -> None:
        self.device.zero(address, 8 * words)

    def copy(self, target: int, source: int, words: int) -> None:
        self.device.copy(target, source, 8 * words)

    def is_zero(self, address: int, words: int) -> bool:
        flag, threads = self.allocate(1, zero=True), -(-words // rows.WORDS_TESTED_PER_THREAD)
        self.device.run(rows.FLAG_NONZERO, threads, address, words, threads, flag.address)
        return not self.download(flag.address, 1)[0]

    def act(self, jobs: Ints, stages: Ints) -> None:
        items = act_items(Act(*jobs.T))
        # More items to a thread save searches for its job, but make a small launch last longer.
        each = 4 if items.sum() > MANY_ITEMS else 1
        self._run(ACT, jobs, items, each, each=each, stages=stages)

    def transpose(self, jobs: Ints) -> None:
        self._run(TRANSPOSE, jobs, transpose_items(Transpose(*jobs.T)))

    def seed_products(self, horner: int, jobs: Ints) -> None:
        seeds = Seed(*jobs.T)
        words = (seeds.rows + 63) >> 6
        # Each round takes the same share of every block's lanes, so that its sums fit.
        rounds = -(-8 * int(seeds.lanes @ words) // min(SUMS_BYTES, self.memory // 16))
        share = (seeds.lanes // max(rounds, 1) + 64) & -64
        offsets = starts(np.minimum(share, seeds.lanes) * words)
        sums = self.allocate(offsets[-1])
        address, zero = sums.address + 8 * offsets[:-1], np.zeros_like(words)
        for number in range(rounds):
            first = number * share
            lanes = (seeds.lanes - first).clip(0, share)
            table = Sums(seeds.degree, words, first, lanes, address)
            self._run(SUM_PRODUCTS, np.stack(table, axis=1), sum_items(table), horner)
            target = seeds.target + (first >> 3), seeds.rows, seeds.target_stride, zero, zero
            self.transpose(
                np.stack([zero + 1, zero, *target, address, lanes, words, zero, zero], axis=1)
            )

    def seed_units(self, horner: int, jobs: Ints) -> None:
        for job in map(Seed._make, jobs.tolist()):
            self.device.run(SEED_UNITS, word_count(job.lanes), horner, job.target, job.lanes)

    def gather(self, jobs: Ints) -> None:
        self._run(rows.GATHER, jobs, rows.gather_items(Gather(*jobs.T)))

    def permute(self, jobs: Ints) -> None:
        self._run(rows.PERMUTE, jobs, rows.permute_items(Permute(*jobs.T)))

    def select_rows(self, jobs: Ints) -> None:
        items = rows.selection_items(SelectRows(*jobs.T))
        self._run(rows.SELECT_ROWS, jobs, items, each=rows.SELECTIONS_PER_THREAD)

    def multiply(self, jobs: Ints) -> None:
        multiply_jobs(self.device, jobs)

    def pivot(self, matrices: list[Matrix]) -> list[Ints]:
        while True:
            try:
                return pivot_transforms(self.device, matrices)
            except OutOfMemoryError:
                if not self.cache.evict_oldest():
                    raise

    def synchronize(self) -> None:
        self.device.synchronize()

    def parallel_for(self, count: int, function: Callable[[int], None]) -> None:
        self._host.parallel_for(count, function)

    def submit(self, task: Callable[[], Result]) -> Future[Result]:
        return self._host.submit(task)

    def close(self) -> None:
        self._host.close()
        self.cache.clear()

    def _run(
        self,
        kernel: Kernel,
        jobs: Ints,
        items: Any,
        *arguments: int,
        each: int = 1,
        stages: Ints | None = None,
    ) -> None:
        """One launch for each stage of a job table. `items` counts the items of each job."""
        first_warps = starts(-(-items // (WARP * each)))
        if first_warps[-1] == 0:
            return
        table = self.device.upload(np.concatenate([first_warps, jobs.reshape(-1)]))
        bounds = [0, len(jobs)] if stages is None else stages.tolist()
        warps = first_warps[bounds].tolist()
        for (low, high), (first, stop) in zip(pairwise(bounds), pairwise(warps), strict=True):
            if stop > first:
                addresses = table.address + first_warps.nbytes, table.address
                self.device.run(kernel, WARP * (stop - first), *addresses, low, high, *arguments)
