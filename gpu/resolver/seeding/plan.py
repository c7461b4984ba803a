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
from steenrod.arrays import WORD_BYTES, Ints, ceil_div, round_up, word_count
from steenrod.device.job_tables import job_table
from steenrod.jit.decorators import kernel
from steenrod.jit.records import new_table, write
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


class _SeedProducts(NamedTuple):
    """A product is for one run of lanes, and the targets of one degree of the band."""

    run: Ints
    place: Ints  # that degree, counted from the band's lowest
    factor: Ints  # the number of its left factor
    targets: Ints  # how many there are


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


@kernel
def _share_factors(
    band: TargetBand, runs: SeedRuns, pair_counts: Ints
) -> tuple[_SeedProducts, Ints]:
    """List a product for each run and each degree of the targets, and their left factors.

    Those depend only on the total degree, the depth, and whether the run lies beside. Each comes
    as a column of its degree, its depth, its first lane and its rows.
    """
    size, most = pair_counts.shape[1], len(runs.degree) * np.count_nonzero(band.counts)
    products, factors = np.empty((4, most), np.int64), np.empty((4, 2 * pair_counts.size), np.int64)
    numbers, listed, made = np.full((len(pair_counts), 2, size), -1), 0, 0
    for run in range(len(runs.degree)):
        depth, is_beside = runs.depth[run], runs.is_beside[run]
        lowest, own = runs.degree[run] + band.lowest, numbers[depth, is_beside]
        for place in range(min(len(band.counts), size - lowest)):
            degree, targets = lowest + place, band.counts[place]
            first = pair_counts[depth + is_beside, degree] * is_beside
            rows = pair_counts[depth, degree] - first
            if targets and rows:
                if own[degree] < 0:
                    for field, value in enumerate((degree, depth, first, rows)):
                        factors[field, made] = value
                    own[degree], made = made, made + 1
                for field, value in enumerate((run, place, own[degree], targets)):
                    products[field, listed] = value
                listed += 1
    run_of, place_of, factor_of, targets = products[:, :listed].copy()
    return _SeedProducts(run_of, place_of, factor_of, targets), factors[:, :made].copy()


@kernel
def _plan_lists(
    products: _SeedProducts, runs: SeedRuns, rows: Ints, notes: Ints, lists: Ints, earlier: Ints
) -> tuple[Ints, Ints]:
    """The `LaneList` of each product, at the addresses `lists`, and the threads that it takes."""
    jobs, threads = new_table(LaneList, len(lists)), np.empty_like(lists)
    for i in range(len(jobs)):
        run, factor = products.run[i], products.factor[i]
        job = LaneList(
            address=lists[i],
            rows=rows[factor],
            notes=notes[factor],
            degree=runs.degree[run],
            first_lane=runs.first_lane[run],
            earlier=earlier[products.place[i]],
        )
        write(jobs, i, job)
        threads[i] = round_up(rows[factor], GROUP_ROWS)
    return jobs, threads


@kernel
def _plan_products(
    products: _SeedProducts,
    runs: SeedRuns,
    factors: _FactorShapes,
    lefts: Ints,
    lists: Ints,
    rights: tuple[Ints, Ints],
    slices: Ints,
    dimensions: Ints,
) -> tuple[Ints, Ints]:
    """The `SeedProduct` of each product, and the blocks of threads that it takes.

    `lefts`, `lists` and `slices` are addresses, by factor, by product and by run. `rights` are the
    addresses and the strides of a `BandTable`.
    """
    jobs, blocks = new_table(SeedProduct, len(lists)), np.empty_like(lists)
    for i in range(len(jobs)):
        run, place, factor = products.run[i], products.place[i], products.factor[i]
        rows, terms, degree = factors.rows[factor], factors.terms[factor], runs.degree[run]
        halves_each = 2 * word_count(dimensions[run])
        job = SeedProduct(
            left=lefts[factor],
            rows=rows,
            terms=terms,
            lanes=lists[i],
            right=rights[0][place, degree],
            right_stride=rights[1][place, degree],
            halves=halves_each * products.targets[i],
            halves_each=halves_each,
            slices=slices[run],
            slice_count=ceil_div(dimensions[run], 32),
            slice_lanes=round_up(runs.lanes[run], 64),
            span=min(max(SPAN_ROWS // (rows * max(ceil_div(terms, QUAD_BITS), 1)), 1), 8),
        )
        write(jobs, i, job)
        across = ceil_div(ceil_div(job.halves, TILE_HALVES), job.span)
        blocks[i] = across * ceil_div(rows, MOST_ROWS)
    return jobs, blocks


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
            each = np.arange(len(runs.degree))
            self._products = _SeedProducts(each, 0 * each, each, np.ones_like(each))
            degree, depth, first, rows = runs.degree, runs.depth, runs.first_lane, runs.lanes
        else:
            self._products, (degree, depth, first, rows) = _share_factors(band, runs, pair_counts)
        self._factors = _FactorShapes(degree, depth, first, rows, terms[depth, degree])
        self._quads = np.maximum(groups(terms[depth, degree], QUAD_BITS), 1)
        self._factor_offsets, factor_bytes = offsets_of(
            groups(rows, GROUP_ROWS) * self._quads * GROUP_QUAD_BYTES
        )
        factor_bytes += READ_AHEAD_BYTES
        self._is_psi = pair_counts is None
        self._note_offsets, note_bytes = offsets_of(2 * WORD_BYTES * rows * (not self._is_psi))
        list_sizes = WORD_BYTES * GROUP_ROWS * groups(rows, GROUP_ROWS)
        self._list_offsets, list_bytes = offsets_of(list_sizes[self._products.factor])
        self._note_offsets += factor_bytes
        self._list_offsets += factor_bytes + note_bytes
        self.factor_words = (factor_bytes + note_bytes + list_bytes) // WORD_BYTES

    def collecting(self, address: int, monomials: Ints | None) -> Launch:
        """For ψ, `monomials` has the address of the list of the v in each degree."""
        shapes, places = self._factors, address + self._factor_offsets
        notes = address + self._note_offsets if monomials is None else monomials[shapes.degree]
        jobs = job_table(LeftFactor, **shapes._asdict(), address=places, notes=notes)
        return Launch(jobs, shapes.rows * (1 if monomials is None else 4 * self._quads))

    def listing(self, address: int, earlier: int) -> Launch:
        """`earlier` is the address of a table with a row for each degree of the band."""
        notes = (address + self._note_offsets) * (not self._is_psi)
        places = earlier + WORD_BYTES * self._size * np.arange(len(self._band.counts))
        addresses = notes, address + self._list_offsets, places
        return Launch(*_plan_lists(self._products, self._runs, self._factors.rows, *addresses))

    def multiplying(self, address: int, table: BandTable, slices: int) -> Launch:
        return Launch(
            *_plan_products(
                self._products,
                self._runs,
                self._factors,
                address + self._factor_offsets,
                address + self._list_offsets,
                (table.addresses, table.strides),
                slices + WORD_BYTES * self._slice_offsets,
                self._dimensions,
            )
        )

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
