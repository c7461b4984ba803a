"""The job tables that seed the blocks of one band at one level."""

from typing import NamedTuple

import numpy as np

from gpu.cuda.intrinsics import QUAD_BITS
from gpu.resolver.job_tables import Launch, groups, offsets_of
from gpu.resolver.seeding.depths import TargetBand, most_depth
from gpu.resolver.seeding.product import (
    MOST_ROWS,
    READ_AHEAD_BYTES,
    TILE_HALVES,
    SeedProduct,
    SlicedSeed,
)
from gpu.resolver.seeding.rows import GROUP_QUAD_BYTES, GROUP_ROWS, LaneList, LeftFactor
from gpu.resolver.seeding.table import BandTable
from steenrod.arrays import WORD_BYTES, Ints
from steenrod.device.job_tables import job_table
from steenrod.resolution.sweep.contractor import ContractionProblem
from steenrod.resolution.sweep.horner import HornerBlocks

SPAN_ROWS = 1024  # a block of threads takes enough tiles for about so many rows in all


class SeedRuns(NamedTuple):
    """The runs of lanes that are seeded at one depth each: every block's own, and those beside."""

    degree: Ints
    depth: Ints
    is_beside: Ints
    first_lane: Ints  # in the block as it would be at that depth
    lanes: Ints
    offset: Ints  # the word at which the run starts, counted from the first block
    stride: Ints


class _FactorShapes(NamedTuple):
    """The first fields of each `LeftFactor`."""

    degree: Ints
    depth: Ints
    first_lane: Ints
    rows: Ints
    terms: Ints


def layers_at_depth(problem: ContractionProblem, level: int) -> Ints:
    """For each depth, the row of a table of lane counts."""
    return np.append(np.arange(most_depth(problem)), most_depth(problem) + level)


def seed_runs(problem: ContractionProblem, depths: Ints, state: HornerBlocks) -> SeedRuns:
    level, is_seeded = len(state.offsets) - 1, state.is_seeded
    layers = layers_at_depth(problem, level)
    own = np.flatnonzero(is_seeded & (state.lanes[layers[depths], np.arange(len(depths))] > 0))
    stage, other = np.nonzero(state.beside * is_seeded)
    degree, depth = np.append(own, other), np.append(depths[own], stage)
    first_lane = np.append(0 * own, state.lanes[layers[stage + 1], other])
    return SeedRuns(
        degree=degree,
        depth=depth,
        is_beside=(np.arange(len(degree)) >= len(own)).astype(np.int64),
        first_lane=first_lane,
        lanes=state.lanes[layers[depth], degree] - first_lane,
        offset=state.offsets[level, degree] + np.append(0 * own, state.beside[stage, other] >> 6),
        stride=state.strides[level, degree],
    )


class SeedPlan:
    """The products that give some runs of lanes, and the memory that they need on the way.

    `pair_counts` has, by depth and degree, the number of pairs (w, x) of this level. ψ needs none,
    since each of its lanes is a row of its own.
    """

    def __init__(
        self,
        problem: ContractionProblem,
        band: TargetBand,
        runs: SeedRuns,
        terms: Ints,
        pair_counts: Ints | None,
    ) -> None:
        self._band, self._runs, self._size = band, runs, len(problem.counts)
        self._dimensions = problem.differential.tables.dimensions[runs.degree]
        self._slice_counts = groups(self._dimensions, 32)
        self._slice_offsets, self.slice_words = offsets_of(
            self._slice_counts * 32 * groups(runs.lanes, 64)
        )
        if pair_counts is None:
            self._run = self._factor = np.arange(len(runs.degree))
            self._place, self._targets = 0 * self._run, np.ones_like(self._run)
            degree, depth, first, rows = runs.degree, runs.depth, runs.first_lane, runs.lanes
        else:
            degree, depth, first, rows = self._share_factors(pair_counts)
        self._factors = _FactorShapes(degree, depth, first, rows, terms[depth, degree])
        self._quads = np.maximum(groups(terms[depth, degree], QUAD_BITS), 1)
        self._factor_offsets, factor_bytes = offsets_of(
            groups(rows, GROUP_ROWS) * self._quads * GROUP_QUAD_BYTES
        )
        factor_bytes += READ_AHEAD_BYTES
        self._is_psi = pair_counts is None
        self._note_offsets, note_bytes = offsets_of(2 * WORD_BYTES * rows * (not self._is_psi))
        self._listed = GROUP_ROWS * groups(rows[self._factor], GROUP_ROWS)
        self._list_offsets, list_bytes = offsets_of(WORD_BYTES * self._listed)
        self._note_offsets += factor_bytes
        self._list_offsets += factor_bytes + note_bytes
        self.factor_words = (factor_bytes + note_bytes + list_bytes) // WORD_BYTES

    def _share_factors(self, pair_counts: Ints) -> tuple[Ints, Ints, Ints, Ints]:
        """List a product for each run and each degree of the targets, and their left factors.

        Those depend only on the total degree, the depth, and whether the run lies beside.
        """
        band, runs, size = self._band, self._runs, self._size
        places = np.flatnonzero(band.counts)
        run, which = np.nonzero(runs.degree[:, None] + band.lowest + places < size)
        place = places[which]
        keys = (2 * runs.depth[run] + runs.is_beside[run]) * size + runs.degree[run] + place
        keys, factor = np.unique(keys + band.lowest, return_inverse=True)
        kind, degree = np.divmod(keys, size)
        depth, is_beside = np.divmod(kind, 2)
        first = pair_counts[depth + is_beside, degree] * is_beside
        rows = pair_counts[depth, degree] - first
        has_rows = rows[factor] > 0
        self._run, self._place, self._factor = run[has_rows], place[has_rows], factor[has_rows]
        self._targets = band.counts[self._place]
        return degree, depth, first, rows

    def collecting(self, address: int, monomials: Ints | None) -> Launch:
        """For ψ, `monomials` has the address of the list of the v in each degree."""
        shapes, places = self._factors, address + self._factor_offsets
        notes = address + self._note_offsets if monomials is None else monomials[shapes.degree]
        jobs = job_table(LeftFactor, **shapes._asdict(), address=places, notes=notes)
        return Launch(jobs, shapes.rows * (1 if monomials is None else 4 * self._quads))

    def listing(self, address: int, earlier: int) -> Launch:
        """`earlier` is the address of a table with a row for each degree of the band."""
        lists = job_table(
            LaneList,
            address=address + self._list_offsets,
            rows=self._factors.rows[self._factor],
            notes=0 if self._is_psi else address + self._note_offsets[self._factor],
            degree=self._runs.degree[self._run],
            first_lane=self._runs.first_lane[self._run],
            earlier=earlier + WORD_BYTES * self._size * self._place,
        )
        return Launch(lists, self._listed)

    def multiplying(self, address: int, table: BandTable, slices: int) -> Launch:
        run, factor = self._run, self._factor
        rows, degree = self._factors.rows[factor], self._runs.degree[run]
        halves_each = 2 * groups(self._dimensions[run], 64)
        span = np.clip(SPAN_ROWS // (rows * self._quads[factor]), 1, 8)
        products = job_table(
            SeedProduct,
            left=address + self._factor_offsets[factor],
            rows=rows,
            terms=self._factors.terms[factor],
            lanes=address + self._list_offsets,
            right=table.addresses[self._place, degree],
            right_stride=table.strides[self._place, degree],
            halves=halves_each * self._targets,
            halves_each=halves_each,
            slices=slices + WORD_BYTES * self._slice_offsets[run],
            slice_count=self._slice_counts[run],
            slice_lanes=64 * groups(self._runs.lanes[run], 64),
            span=span,
        )
        across = groups(groups(halves_each * self._targets, TILE_HALVES), span)
        return Launch(products, across * groups(rows, MOST_ROWS))

    def turning(self, slices: int, blocks: int) -> Launch:
        runs = self._runs
        seeds = job_table(
            SlicedSeed,
            slices=slices + WORD_BYTES * self._slice_offsets,
            rows=self._dimensions,
            lanes=runs.lanes,
            target=blocks + WORD_BYTES * runs.offset,
            target_stride=runs.stride,
        )
        return Launch(seeds, self._slice_counts * groups(runs.lanes, 64))
