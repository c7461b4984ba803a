"""The `MapKernels` of a card. A job of steenrod/maps/horner/jobs.py has a thread for each item."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from gpu.backend import CudaBackend
from gpu.cuda.kernels import Kernel, per_thread
from gpu.cuda.tensor_cores import MMA_ARCHITECTURES
from gpu.maps.many_seeds import LINE_QUADS, LIST_TERMS, PACK_COEFFICIENTS, SEED_MAPS
from gpu.maps.tensor_seeds import BLOCK_WARPS, GROUP, SPAN, TENSOR_SEEDS
from gpu.resolver.items import job_and_item
from gpu.resolver.job_tables import Launch
from steenrod.arrays import Ints, ceil_div, row_starts, starts
from steenrod.device.jobs import JobKind
from steenrod.device.tuning import MB
from steenrod.errors import OutOfMemoryError
from steenrod.jit.decorators import portable
from steenrod.jit.memory import divide
from steenrod.maps.horner import jobs
from steenrod.maps.horner.jobs import ItemShape, MapJob
from steenrod.maps.horner.kernels import SeedCounts
from steenrod.maps.horner.many_jobs import WIDE_WORDS
from steenrod.maps.horner.matrices import Matrices, rounded, transpose_each, words_of


@portable
def _item(shape: ItemShape, number: int) -> ItemShape:
    """The three indices of an item. The last varies fastest, so a warp reads neighbouring words."""
    rest, part = divide(number, shape[2])
    copy, row = divide(rest, shape[1])
    return copy, row, part


@portable
def _arrange(thread: int, table: int, first_threads: int, count: int) -> None:
    number, item = job_and_item(thread, first_threads, count)
    jobs.arrange(jobs.read_arrange(table, number), 0, 0, item)


@portable
def _seed_carries(thread: int, table: int, first_threads: int, count: int) -> None:
    number, item = job_and_item(thread, first_threads, count)
    job = jobs.read_seed_carries(table, number)
    copy, row, part = _item(jobs.seed_carries_shape(job), item)
    jobs.seed_carries(job, copy, row, part)


@portable
def _act_with_carries(thread: int, table: int, first_threads: int, count: int) -> None:
    number, item = job_and_item(thread, first_threads, count)
    job = jobs.read_act_with_carries(table, number)
    copy, row, word = _item(jobs.act_with_carries_shape(job), item)
    jobs.act_with_carries(job, copy, row, word)


@portable
def _narrow_rows(thread: int, table: int, first_threads: int, count: int) -> None:
    number, item = job_and_item(thread, first_threads, count)
    job = jobs.read_narrow_rows(table, number)
    row, word = divide(item, job.target_stride)
    jobs.narrow_rows(job, 0, row, word)


ARRANGE, SEED_CARRIES = per_thread(_arrange, block=64), per_thread(_seed_carries)
ACT_WITH_CARRIES, NARROW_ROWS = per_thread(_act_with_carries), per_thread(_narrow_rows)
# The shapes are found for whole columns of a table at once.
_KERNELS: dict[MapJob, tuple[Kernel, Callable[[Any], Any]]] = {
    MapJob.ARRANGE: (ARRANGE, jobs.arrange_shape),
    MapJob.SEED_CARRIES: (SEED_CARRIES, jobs.seed_carries_shape),
    MapJob.ACT_WITH_CARRIES: (ACT_WITH_CARRIES, jobs.act_with_carries_shape),
    MapJob.NARROW_ROWS: (NARROW_ROWS, jobs.narrow_rows_shape),
}


class CudaMapKernels:
    """The `MapKernels` of a card."""

    one_map_bytes, many_maps_bytes = 8192 * MB, 4096 * MB
    most_tabulated, needs_whole_lines, terms_per_step, product_rows = 10, True, 1000.0, 1 << 20
    sweep_bit_cost, sweep_call_cost = 2500.0, 5e13
    tensor_kernel = TENSOR_SEEDS
    least_tensor_words = 1 << 22  # of seeds: fewer do not pay for transposing the table

    def __init__(self, backend: CudaBackend) -> None:
        self._backend, self._run = backend, backend.device.run
        self.has_tensor_cores = (
            backend.device.architecture in MMA_ARCHITECTURES
            and backend.device.forced_tier != "plain"
        )
        kernels = (kernel for kernel, _ in _KERNELS.values())
        backend.device.prepare([*kernels, LIST_TERMS, PACK_COEFFICIENTS, SEED_MAPS])

    def run(self, kind: MapJob, table: Ints) -> None:
        kernel, shape = _KERNELS[kind]
        copies, rows, parts = shape(kind.value(*table.T))
        Launch(table, copies * rows * parts).run(self._backend.device, kernel)

    def multiply(self, table: Ints) -> None:
        self._backend.run(JobKind.MULTIPLY, table)

    def list_terms(self, task: int, threads: int) -> None:
        self._run(LIST_TERMS, threads, task)

    def pack_coefficients(self, task: int, threads: int) -> None:
        self._run(PACK_COEFFICIENTS, threads, task)

    def seed(self, task: int, counts: SeedCounts) -> None:
        if self.has_tensor_cores and counts.words >= self.least_tensor_words:
            with suppress(OutOfMemoryError):
                return self._seed_on_tensor_cores(task, counts)
        strides = counts.tables.strides
        parts = np.where(strides < WIDE_WORDS, strides, strides // WIDE_WORDS)
        padded = np.where(parts < LINE_QUADS, parts, rounded(parts, LINE_QUADS))
        first_thread = starts((counts.seeds * padded[:, None]).ravel())
        table = self._backend.upload(first_thread)
        return self._run(SEED_MAPS, int(first_thread[-1]), task, table.address)

    def _seed_on_tensor_cores(self, task: int, counts: SeedCounts) -> None:
        backend, heights = self._backend, counts.heights
        first_group = row_starts(rounded(np.diff(counts.first_result), GROUP) // GROUP)
        warps = counts.pairs(first_group[:, -1], (counts.outer_counts + 1) // 2)
        first_warp = starts((warps * (rounded(heights, SPAN) // SPAN)[:, None]).ravel())
        turned, words = Matrices.from_zero(heights, words_of(counts.tables.rows))
        with backend.scratch(words) as scratch:
            transpose_each(backend, turned := turned.at(scratch), counts.tables)
            _buffer, addresses = backend.upload_together(
                first_warp, first_group, np.stack(turned, 1)
            )
            total = int(first_warp[-1])
            grid = ceil_div(total, BLOCK_WARPS), 1
            backend.device.launch(self.tensor_kernel, grid, task, *addresses, total)
