"""The pivot transform of many matrices at once, on the card, bit for bit as on the CPU.

Blocks of columns nest. Each is transformed by itself and then spread over the block around it,
so that most of the work is in the deepest GEMMs. The launches depend on the shapes alone, and
the host waits only for the result; but a wide matrix first shows which rows each block can skip.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gpu.cuda.launch_list import KernelLaunch, LaunchList
from gpu.cuda.runtime import MAX_GRID_HEIGHT, CudaDevice
from gpu.linalg.jobs import TILE_COLUMNS, GemmColumns, GemmJob
from gpu.linalg.panel import BASIS_BYTES, LIFT, PANEL, REWRITE, REWRITE_ROWS, SELECT
from gpu.linalg.staircase import zero_rows_above
from gpu.linalg.tiers import batch_launch, batch_tier, launch_gemm
from steenrod.arrays import Ints, round_up
from steenrod.linalg.pivot import pivot_transform

Matrix = tuple[int, int, int, int]  # address, rows, columns, stride in words

WIDTHS = (1 << 62, 4096, 1024, PANEL)
STAIRCASE_BLOCKS = 3  # A matrix with more of the widest blocks is searched for zero rows first.
LISTS_REMEMBERED = 1024


def _lifted_bytes(columns: int) -> int:
    padded = round_up(columns, TILE_COLUMNS)
    return max(
        (min(outer, padded) * inner // 8 for outer, inner in pairwise(WIDTHS) if inner < columns),
        default=0,
    )


def scratch_bytes(rows: int, columns: int) -> int:
    """Device memory needed beside a matrix: at most 520 bytes a column, 1 a row, and 140 KB."""
    return _lifted_bytes(columns) + 8 * columns + round_up(rows, 16) + BASIS_BYTES + 128


def pivot_transforms(device: CudaDevice, matrices: Sequence[Matrix]) -> list[Ints]:
    """Transform each matrix in place, wait, and return the pivot rows of each.

    Addresses are multiples of 64 bytes, strides multiples of 8 words, and padding is zero.
    Raises OutOfMemoryError, with every matrix untouched, if the scratch memory does not fit.
    """
    matrices = [
        (int(at), int(rows), int(columns), int(step)) for at, rows, columns, step in matrices
    ]
    if device.shares_host_memory:
        return [pivot_transform(*matrix) for matrix in matrices]
    # The widest go first, so that those still at work are always the start of the table.
    order = [index for index, (_, rows, columns, _) in enumerate(matrices) if rows and columns]
    order.sort(key=lambda index: -matrices[index][2])
    found: dict[int, Ints] = {}
    for start in range(0, len(order), MAX_GRID_HEIGHT):
        batch = order[start : start + MAX_GRID_HEIGHT]
        found.update(
            zip(batch, EliminationBatch(device, [matrices[i] for i in batch]).run(), strict=True)
        )
    return [
        found[index] if index in found else np.full(columns, -1, np.int64)
        for index, (_, _, columns, _) in enumerate(matrices)
    ]


def _without_first_rows(job: GemmJob, count: int) -> GemmJob:
    address = job.a + 8 * count * job.a_stride
    return job._replace(a=address, c=address, rows=job.rows - count, paired=job.paired + count)


class EliminationBatch:
    def __init__(self, device: CudaDevice, matrices: list[Matrix], lifted: int = 0) -> None:
        """A lone matrix may be given the room for its `lifted` pivot rows, if they are many."""
        self.device, self.jobs = device, []
        self.columns = sum(columns for _, _, columns, _ in matrices)
        flags = sum(round_up(rows, 16) for _, rows, _, _ in matrices)
        blocks = sum(_lifted_bytes(columns) + BASIS_BYTES for _, _, columns, _ in matrices)
        self.scratch = device.allocate(blocks + flags + 8 * self.columns)
        block, paired = self.scratch.address, self.scratch.address + blocks
        self.pivots = pivots = paired + flags
        device.zero(paired, flags)
        for address, rows, columns, stride in matrices:
            operands = address, stride, address, stride, lifted or block + BASIS_BYTES
            self.jobs.append(GemmJob(*operands, rows, 0, columns, pivots, paired, block))
            block += BASIS_BYTES + _lifted_bytes(columns)
            paired += round_up(rows, 16)
            pivots += 8 * columns
        self.table = device.upload(np.array(self.jobs, np.int64))
        self.tallest = max(job.rows for job in self.jobs)

    def run(self) -> list[Ints]:
        whole, width, columns = self.jobs, WIDTHS[1], self.jobs[0].columns
        if columns <= STAIRCASE_BLOCKS * width:
            self._transform(columns)
            return self._pivot_rows()
        skipped = zero_rows_above(self.device, self.table.address, whole, width)
        for block, counts in enumerate(skipped.T.tolist()):
            self.jobs = list(map(_without_first_rows, whole, counts))
            self.tallest = max(job.rows for job in self.jobs)
            self.device.write(self.table.address, np.array(self.jobs, np.int64))
            self._transform_block(block * width, columns)
        return [
            rows + (rows >= 0) * np.repeat(counts, width)[: len(rows)]
            for rows, counts in zip(self._pivot_rows(), skipped, strict=True)
        ]

    def _pivot_rows(self) -> list[Ints]:
        pivots = self.device.download(self.pivots, self.columns, np.int64)
        return [pivots[(job.pivots - self.pivots) // 8 :][: job.columns] for job in self.jobs]

    def transform_leading(self, width: int) -> Ints:
        """Transform the first columns of a lone matrix by themselves.

        Rows that were paired before stay so.
        """
        self.device.write(self.table.address, np.array(self.jobs, np.int64))
        # A last block that is short reaches past them, where there must be no pivots.
        self.device.write(self.pivots + 8 * width, np.full(width, -1, np.int64))
        self._transform(width)
        return self.device.download(self.pivots, width, np.int64)

    def spread_leading(self, width: int) -> None:
        """Spread the result of `transform_leading` over as many columns after those."""
        self._spread(self.jobs, GemmColumns(0, width, 0, width, width // TILE_COLUMNS))

    def _transform(self, stop: int) -> None:
        """Transform the first columns by themselves."""
        for first in range(0, stop, WIDTHS[1]):
            self._transform_block(first, stop)

    def _transform_block(self, first: int, stop: int) -> None:
        """Transform one of the widest blocks before `stop`, and spread it over the others."""
        device, block = self.device, range(first, min(first + WIDTHS[1], stop))
        jobs = [job for job in self.jobs if job.columns > first]
        ends = tuple(min(job.columns, block.stop) for job in jobs)
        # With a few rows to spare, matrices of about one size share a list.
        rows = round_up(self.tallest, 1 << max(self.tallest.bit_length() - 4, 0))
        plan = _BlockPlan(batch_tier(device), device.processors, ends, rows)
        _launch_list(plan, block, WIDTHS[2:]).queue(device, self.table.address)
        if window := _around(first, WIDTHS[1], range(stop)):
            self._spread(jobs, window)

    def _spread(self, jobs: list[GemmJob], window: GemmColumns) -> None:
        _lifting(len(jobs), window).queue(self.device, self.table.address)
        launch_gemm(self.device, self.table.address, jobs, window)


def _around(first: int, depth: int, columns: range) -> GemmColumns | None:
    """The product that spreads a block over the rest of some columns, if there is any rest."""
    outside = first - columns.start + max(0, columns.stop - first - depth)
    tiles = -(-outside // TILE_COLUMNS)
    return GemmColumns(first, depth, columns.start, depth, tiles) if tiles else None


def _lifting(jobs: int, window: GemmColumns) -> KernelLaunch:
    return KernelLaunch(LIFT, (window.tiles * window.depth // PANEL, jobs), window)


class _BlockPlan(NamedTuple):
    """All that the launches within one of the widest blocks depend on."""

    tier: str
    processors: int
    ends: tuple[int, ...]  # the column at which each matrix ends, or else the block
    rows: int  # no matrix has more

    def launches(self, columns: range, widths: tuple[int, ...]) -> Iterator[KernelLaunch]:
        """Transform these columns by themselves, in nested blocks of these widths."""
        depth = widths[0]
        for first in columns[::depth]:
            jobs = sum(end > first for end in self.ends)
            if depth == PANEL:
                yield KernelLaunch(SELECT, (1, jobs), (first,))
                yield KernelLaunch(REWRITE, (-(-self.rows // REWRITE_ROWS), jobs), (first,))
            else:
                yield from self.launches(range(first, min(first + depth, columns.stop)), widths[1:])
            if window := _around(first, depth, columns):
                yield _lifting(jobs, window)
                yield batch_launch(self.tier, self.processors, jobs, self.rows, window)


@lru_cache(maxsize=LISTS_REMEMBERED)
def _launch_list(plan: _BlockPlan, block: range, widths: tuple[int, ...]) -> LaunchList:
    return LaunchList(list(plan.launches(block, widths)))
