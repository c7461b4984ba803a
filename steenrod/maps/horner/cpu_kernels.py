"""The `MapKernels` of a CPU."""

from collections.abc import Callable

import numpy as np

from steenrod.arrays import WORD_BYTES, Ints
from steenrod.device.backend import Backend
from steenrod.device.jobs import JobKind, read_multiply
from steenrod.device.tuning import MB
from steenrod.jit.decorators import kernel, portable
from steenrod.jit.memory import load_i64, store_i64
from steenrod.linalg.product import BLOCK_ROWS, Multiply
from steenrod.maps.horner import jobs
from steenrod.maps.horner.four_russians import seed_blocks
from steenrod.maps.horner.jobs import MapJob
from steenrod.maps.horner.kernels import SeedCounts
from steenrod.maps.horner.many_jobs import list_terms, pack_coefficients

LIST, PACK = range(2)
LEAST_SHARED = 1 << 13  # items of work: fewer are done sooner than another thread wakes
JOBS_FOR_A_THREAD = 16  # fewer do not pay for waking it
# A product with so few words, and so many rows, is faster without the vectors of the usual kernel.
THIN_WORDS, LEAST_THIN_ROWS = 3, 100


@portable
def _sum_of_half(sums: Ints, chosen: int, first: int) -> int:
    low = sums[first, chosen & 255] ^ sums[first + 1, (chosen >> 8) & 255]
    return int(low ^ sums[first + 2, (chosen >> 16) & 255] ^ sums[first + 3, (chosen >> 24) & 255])


@kernel
def _arrange(table: Ints, share: int, shares: int) -> None:
    for number in range(share, len(table), shares):
        job = jobs.read_arrange(table, number)
        for part in range(jobs.arrange_shape(job)[2]):
            jobs.arrange(job, 0, 0, part)


@kernel
def _seed_carries(table: Ints, share: int, shares: int) -> None:
    for number in range(share, len(table), shares):
        job = jobs.read_seed_carries(table, number)
        copies, rows, parts = jobs.seed_carries_shape(job)
        for copy in range(copies):
            for part in range(parts):
                for row in range(rows):
                    jobs.seed_carries(job, copy, row, part)


@kernel
def _act_with_carries(table: Ints, share: int, shares: int) -> None:
    for number in range(share, len(table), shares):
        job = jobs.read_act_with_carries(table, number)
        copies, rows, words = jobs.act_with_carries_shape(job)
        for copy in range(copies):
            if words == 1:  # the usual case, for which the masks are found only once
                for row in range(rows):
                    jobs.act_with_carries(job, copy, row, 0)
                continue
            for row in range(rows):
                for word in range(words):
                    jobs.act_with_carries(job, copy, row, word)


@kernel
def _narrow_rows(table: Ints, share: int, shares: int) -> None:
    for number in range(share, len(table), shares):
        job = jobs.read_narrow_rows(table, number)
        for row in range(job.rows):
            jobs.narrow_rows(job, 0, row, 0)
            for word in range(1, job.target_stride):
                jobs.narrow_rows(job, 0, row, word)


@kernel
def _thin_products(table: Ints, share: int, shares: int) -> None:
    """Run `Multiply` jobs a word of the target at a time, with a table for each byte of terms."""
    sums = np.zeros((WORD_BYTES, 256), np.int64)
    for number in range(share, len(table), shares):
        job = read_multiply(table, number)
        for word in range(job.words):
            for first in range(0, job.inner, 64):
                terms = min(job.inner - first, 64)
                for term in range(terms):
                    value = load_i64(job.right, (first + term) * job.right_stride + word)
                    byte, bit = term >> 3, 1 << (term & 7)
                    for lower in range(bit):
                        sums[byte, bit + lower] = sums[byte, lower] ^ value
                for row in range(job.rows):
                    chosen = load_i64(job.left, row * job.left_stride + (first >> 6))
                    total = _sum_of_half(sums, chosen, 0)
                    if terms > 32:
                        total ^= _sum_of_half(sums, chosen >> 32, 4)
                    place = row * job.target_stride + word
                    store_i64(job.target, place, load_i64(job.target, place) ^ total)


@kernel
def _run_threads(kind: int, task: int, first: int, stop: int) -> None:
    for thread in range(first, stop):
        if kind == LIST:
            list_terms(thread, task)
        else:
            pack_coefficients(thread, task)


_KERNELS = {
    MapJob.ARRANGE: _arrange,
    MapJob.SEED_CARRIES: _seed_carries,
    MapJob.ACT_WITH_CARRIES: _act_with_carries,
    MapJob.NARROW_ROWS: _narrow_rows,
}


class CpuMapKernels:
    """The `MapKernels` of a CPU, on the threads of its backend."""

    most_tabulated, needs_whole_lines, terms_per_step, product_rows = 10, False, 32.0, BLOCK_ROWS
    sweep_bit_cost, sweep_call_cost = 1000.0, 5e10

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self.one_map_bytes = 8 * MB * backend.threads
        self.many_maps_bytes = 64 * MB * backend.threads

    def run(self, kind: MapJob, table: Ints) -> None:
        self._run_table(_KERNELS[kind], table)

    def multiply(self, table: Ints) -> None:
        jobs = Multiply(*table.T)
        is_thin = np.logical_and(jobs.words <= THIN_WORDS, jobs.rows >= LEAST_THIN_ROWS)
        self._run_table(_thin_products, table[is_thin])
        self._backend.run(JobKind.MULTIPLY, table[~is_thin])

    def list_terms(self, task: int, threads: int) -> None:
        self._in_ranges(LIST, task, threads)

    def pack_coefficients(self, task: int, threads: int) -> None:
        self._in_ranges(PACK, task, threads)

    def seed(self, task: int, counts: SeedCounts) -> None:
        shares = self._shares(counts.words)
        self._backend.parallel_for(shares, lambda i: seed_blocks(task, i, shares))

    def _shares(self, items: int) -> int:
        return self._backend.threads if items >= LEAST_SHARED else 1

    def _in_ranges(self, kind: int, task: int, threads: int) -> None:
        shares = self._shares(threads)
        bounds = [threads * i // shares for i in range(shares + 1)]
        self._backend.parallel_for(shares, lambda i: _run_threads(kind, task, *bounds[i : i + 2]))

    def _run_table(self, run: Callable[[Ints, int, int], None], table: Ints) -> None:
        shares = min(self._backend.threads, len(table) // JOBS_FOR_A_THREAD)
        if shares > 1:
            self._backend.parallel_for(shares, lambda share: run(table, share, shares))
        else:
            run(table, 0, 1)
