"""The products u·d(g) of one degree, as lanes, for a band of target generators h.

The table has a row for each basis element Sq(T)·h. It has a lane only for those u·g that some
correction uses, which are about half, and that can meet the band, so that g is higher than some h.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from gpu.cuda.runtime import CudaDevice
from gpu.resolver.by_degree.product import STEP_BITS
from gpu.resolver.by_degree.selection import select_lanes
from gpu.resolver.job_tables import groups, offsets_of
from steenrod.algebra.actions import ROWS, START
from steenrod.arrays import LINE_WORDS, WORD_BYTES, Bits, Ints, round_up, row_starts, starts
from steenrod.device.job_tables import job_table
from steenrod.device.jobs import Act, JobKind, Transpose
from steenrod.device.lanes import Multiples
from steenrod.resolution.cosets import Cosets, lane_starts
from steenrod.resolution.differential import DEEP_MULTIPLES, Differential
from steenrod.resolution.expand.multiples import MultiplesTable, cached_multiples, table_bytes
from steenrod.resolution.expand.products import KnownProducts, MapShape, RowBasis, inner_blocks
from steenrod.resolution.subalgebra import Subalgebra

# More bands leave out more lanes, but each takes the host a few milliseconds.
FEWEST_BANDS, LEAST_BAND_BYTES = 8, 1 << 30
DEEP_MULTIPLES_SHARE = 2 / 5  # of a task's memory


class DegreeBand(NamedTuple):
    """Some consecutive target generators, and the lanes of their table."""

    skipped: Ints  # by the degree of h: how many come before the band
    counts: Ints  # and how many belong to it
    lowest: int  # the degree of the first
    chosen: Bits  # for each u·g of the table's degree, whether it has a lane
    meeting: Bits  # the same, but only for the g that are higher than `lowest`
    stride: int


def cut_into_bands(
    differential: Differential, degree: int, used: Bits, sources: Ints, most_bytes: int
) -> Iterator[DegreeBand]:
    """The bands of one degree. `sources` has the degree of the g of each u·g."""
    ranks, heights = differential.target_ranks[:degree], differential.tables.dimensions[degree:0:-1]
    higher = np.cumsum(np.bincount(sources, used, degree + 1)[::-1])[-2::-1].astype(np.int64)
    strides = groups(higher, STEP_BITS) * (STEP_BITS // 64)
    first_targets = starts(ranks)
    degree_of = np.repeat(np.arange(degree), ranks * (higher > 0))
    first_rows = starts(heights[degree_of])
    total = WORD_BYTES * int(ranks * heights @ strides)
    words = min(max(total // FEWEST_BANDS, LEAST_BAND_BYTES), most_bytes) // WORD_BYTES
    first = 0
    while first < len(degree_of):
        lowest = int(degree_of[first])
        last_row = first_rows[first] + words // strides[lowest]
        stop = max(int(first_rows.searchsorted(last_row, "right")) - 1, first + 1)
        skipped, through = (np.clip(end - first_targets[:-1], 0, ranks) for end in (first, stop))
        meets = sources > lowest
        yield DegreeBand(
            skipped, through - skipped, lowest, used & meets, used[meets], int(strides[lowest])
        )
        first = stop


def deep_multiples(differential: Differential, subalgebra: Subalgebra) -> MultiplesTable:
    """The multiples v·d(g) from which the tables of all degrees start.

    Multiplying by the innermost algebra generators is slow for its size, since it fills only a few
    lanes of each row. Every degree would repeat it, so this table may take more memory than usual.
    """
    through = max(differential.last - subalgebra.least_coset_degree, 0)
    room = differential.tables.working_bytes * DEEP_MULTIPLES_SHARE
    depth = np.count_nonzero(table_bytes(differential, subalgebra, through)[1:] <= room)
    return cached_multiples(differential, subalgebra, DEEP_MULTIPLES, through, int(depth))


class DegreeTable:
    """Makes the tables of one degree."""

    def __init__(
        self,
        device: CudaDevice,
        differential: Differential,
        cosets: Cosets,
        uploaded: MultiplesTable,
        multiples: MultiplesTable,
        degree: int,
    ) -> None:
        """`uploaded` holds the differentials themselves."""
        self._device, self._differential, self._cosets = device, differential, cosets
        self._degree, self._known = degree, multiples.known_products(differential.last)
        self._uploaded = uploaded
        self._backend, self._tables = differential.backend, differential.tables
        self._directory = self._tables.actions.through(differential.last)

    def first_rows(self, band: DegreeBand, degrees: Ints) -> Ints:
        """For blocks of some degrees, the first row of each degree of h, and last their number."""
        left = degrees[:, None] - np.arange(self._degree)
        heights = band.counts * self._tables.dimensions[np.maximum(left, 0)] * (left > 0)
        return row_starts(heights)

    @contextmanager
    def of_band(self, band: DegreeBand) -> Iterator[int]:
        """The address of a band's table, which has one more row, of zeros."""
        differential, degree = self._differential, self._degree
        ranks = differential.ranks[: degree + 1] * (np.arange(degree + 1) > band.lowest)
        # The lanes whose outermost algebra generator is P are P times some of a lower block.
        bounds = lane_starts(self._cosets.generator_degrees, ranks)[:, degree].copy()
        first_lanes = starts(band.meeting)[bounds]
        numbers = np.flatnonzero(np.diff(first_lanes))
        lower = degree - self._cosets.generator_degrees[numbers]
        # The sparse kernel is fastest if they lie in their 16 bytes as they will in the table.
        widths, gaps = np.diff(first_lanes)[numbers], first_lanes[numbers] & 127
        strides = 2 * groups(gaps + widths, 128)
        first_rows = self.first_rows(band, np.append(lower, degree))
        offsets, factor_words = offsets_of(first_rows[:-1, -1] * strides)
        table_words = round_up((int(first_rows[-1, -1]) + 1) * band.stride, 2 * LINE_WORDS)
        targets = np.append(band.skipped + band.counts, 0)
        every_row = RowBasis(self._tables.dimensions, self._directory)
        shape = MapShape(ranks, targets, differential.block_starts, every_row)

        with self._backend.scratch(table_words + factor_words + 2 * LINE_WORDS) as scratch:
            table = round_up(scratch, STEP_BITS // 8)
            factors = table + WORD_BYTES * (table_words + offsets)
            if len(numbers):
                known, first = self._known_to(band), int(band.skipped.sum())
                with inner_blocks(self._tables, shape, self._cosets, known, first) as blocks:
                    addresses, inner_strides = blocks
                    select_lanes(
                        self._device,
                        band.meeting,
                        np.append(bounds[numbers], bounds[-1]),
                        np.arange(len(numbers)),
                        words=strides,
                        gaps=gaps,
                        rows=first_rows[:-1, -1],
                        target=factors,
                        source=addresses[lower],
                        source_stride=inner_strides[lower],
                    )
            self._backend.zero(table, table_words)
            self._copy_differentials(band, table, first_rows[-1])
            stage, target = np.nonzero((np.diff(first_rows[:-1]) > 0) & (band.counts > 0))
            actions = self._directory[degree - target, self._cosets.generators[numbers[stage]]]
            heights = self._tables.dimensions
            jobs = job_table(
                Act,
                table=actions[:, START],
                rows=actions[:, ROWS],
                width=widths[stage],
                copies=band.counts[target],
                target=table + WORD_BYTES * band.stride * first_rows[-1, target],
                target_stride=band.stride,
                target_step=band.stride * heights[degree - target],
                target_bit=first_lanes[numbers[stage]],
                source=factors[stage] + WORD_BYTES * strides[stage] * first_rows[stage, target],
                source_stride=strides[stage],
                source_step=strides[stage] * heights[lower[stage] - target],
                source_bit=gaps[stage],
            )
            self._backend.run(JobKind.ACT, jobs, stage.searchsorted(np.arange(len(numbers) + 1)))
            yield table

    def _known_to(self, band: DegreeBand) -> KnownProducts:
        """The multiples v·d(g) of each degree, to the depth at which every g can meet the band."""
        highest = np.cumsum(self._cosets.generator_degrees)  # the degree of v at each depth from 1
        depths = highest.searchsorted(np.arange(len(self._known.depths)) - band.lowest)
        return self._known._replace(depths=np.minimum(self._known.depths, depths))

    def _copy_differentials(self, band: DegreeBand, table: int, first_rows: Ints) -> None:
        """Fill the first lanes, which are the d(g) themselves."""
        differential, degree = self._differential, self._degree
        if not differential.ranks[degree]:
            return
        own = Multiples(*self._uploaded.records[degree].tolist())
        target = np.flatnonzero(band.counts)
        heights, words = (
            a[degree - target] for a in (self._tables.dimensions, self._tables.block_words)
        )
        first_words = differential.block_starts[degree, target] + band.skipped[target] * words
        jobs = job_table(
            Transpose,
            copies=band.counts[target],
            accumulate=0,
            target=table + WORD_BYTES * band.stride * first_rows[target],
            target_rows=heights,
            target_stride=band.stride,
            target_step=band.stride * heights,
            target_index=0,
            source=own.address + WORD_BYTES * first_words,
            source_rows=int(differential.ranks[degree]),
            source_stride=own.stride,
            source_step=words,
            source_index=0,
        )
        self._backend.run(JobKind.TRANSPOSE, jobs)
