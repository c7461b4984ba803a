"""What a device must provide for d2 besides its backend, and the CPU's kernels for jobs.py."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from steenrod.arrays import WORD_BYTES, Ints
from steenrod.device.backend import Backend
from steenrod.device.jobs import JobKind, read_multiply
from steenrod.device.tuning import MB
from steenrod.jit.decorators import kernel, portable
from steenrod.jit.memory import load_i64, store_i64
from steenrod.linalg.product import Multiply
from steenrod.secondary.horner import jobs
from steenrod.secondary.horner.jobs import D2Job

JOBS_FOR_A_THREAD = 16  # fewer do not pay for waking it
# A product with so few words, and so many rows, is faster without the vectors of the usual kernel.
THIN_WORDS, LEAST_THIN_ROWS = 3, 100


class D2Kernels(Protocol):
    """Runs the jobs that only d2 has, in turn with the backend's."""

    piece_bytes: int  # the best size for the blocks of a contraction, memory permitting
    most_tabulated: int  # of the algebra generators
    has_tensor_cores: bool  # or other products that need a left factor of whole cache lines
    terms_per_step: float  # of a product, in the time that Horner's rule spends on as many lanes

    def run(self, kind: D2Job, table: Ints) -> None: ...

    def multiply(self, table: Ints) -> None:
        """Run `Multiply` jobs, whose left factors have no bits past their `inner`."""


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


_KERNELS = {
    D2Job.ARRANGE: _arrange,
    D2Job.SEED_CARRIES: _seed_carries,
    D2Job.ACT_WITH_CARRIES: _act_with_carries,
    D2Job.NARROW_ROWS: _narrow_rows,
}


class CpuD2Kernels:
    """The `D2Kernels` of a CPU, on the threads of its backend."""

    most_tabulated, has_tensor_cores, terms_per_step = 10, False, 32.0

    def __init__(self, backend: Backend) -> None:
        self._backend, self.piece_bytes = backend, 8 * MB * backend.threads

    def run(self, kind: D2Job, table: Ints) -> None:
        self._share(_KERNELS[kind], table)

    def multiply(self, table: Ints) -> None:
        jobs = Multiply(*table.T)
        is_thin = np.logical_and(jobs.words <= THIN_WORDS, jobs.rows >= LEAST_THIN_ROWS)
        self._share(_thin_products, table[is_thin])
        self._backend.run(JobKind.MULTIPLY, table[~is_thin])

    def _share(self, run: Callable[[Ints, int, int], None], table: Ints) -> None:
        shares = min(self._backend.threads, len(table) // JOBS_FOR_A_THREAD)
        if shares > 1:
            self._backend.parallel_for(shares, lambda share: run(table, share, shares))
        else:
            run(table, 0, 1)
