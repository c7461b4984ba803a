"""The left factor of a contraction: a map g ↦ Σ a_x x, with each a_x in PBW coordinates.

A PBW monomial is u v, where v has the first `depth` algebra generators and u the others. Block m is
seeded by a product with one matrix. That has a row for each v x of degree m, in the order of
`lane_starts`, and a lane for each (u, g) with |g| - |u| = m, as in device/lanes.py. Its entry is
the coefficient of u v x in the image of g.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from steenrod.algebra.monomials import GENERATOR_DEGREE
from steenrod.arrays import WORD_BYTES, Ints, starts
from steenrod.device.backend import Buffer
from steenrod.device.jobs import JobKind, Transpose, transposition
from steenrod.device.views import after, matrix_strides, scattered, strided
from steenrod.jit.decorators import kernel
from steenrod.jit.records import field_count, new_table, write
from steenrod.resolution.cosets import lane_starts
from steenrod.resolution.tables import AlgebraTables
from steenrod.secondary.horner.jobs import Arrange, D2Job, InnerMonomial
from steenrod.secondary.horner.kernels import D2Kernels
from steenrod.secondary.horner.layout import MapBlocks, MapLayout
from steenrod.secondary.horner.spaces import RowRange, Space, algebra_space


class PbwAlgebra:
    """A or a quotient of it on a device, through degree `top`. Lowest generators are innermost."""

    def __init__(self, tables: AlgebraTables, kernels: D2Kernels, top: int) -> None:
        self.tables, self.backend, self.kernels, self.top = tables, tables.backend, kernels, top
        generators = [g for g in tables.algebra.generators if GENERATOR_DEGREE[g] <= top]
        self.generators = np.array(sorted(generators, key=GENERATOR_DEGREE.__getitem__), np.int64)
        self.degrees = GENERATOR_DEGREE[self.generators]
        self.dimensions = tables.dimensions[: top + 1]
        # No differential has a unit coefficient.
        self.positive = RowRange(0 * self.dimensions, np.append(0, self.dimensions[1:]))

    @cached_property
    def space(self) -> Space:
        return algebra_space(self.tables, self.top)

    def term_counts(self, middles: Ints) -> Ints:
        """Entry (j, m) counts the v x of degree m, for the depth j."""
        return lane_starts(self.degrees, middles)

    def lane_counts(self, sources: Ints) -> Ints:
        """Entry (j, m) counts the (u, g) with |g| - |u| = m, for the depth j."""
        return lane_starts(self.degrees[::-1].copy(), sources[::-1].copy())[::-1, ::-1].copy()

    def inner_monomials(self, depth: int) -> tuple[Ints, Ints]:
        """Each v in order, and its degree."""
        bits = (np.arange(1 << depth)[:, None] >> np.arange(depth)) & 1
        return bits @ (1 << self.generators[:depth]), bits @ self.degrees[:depth]


class SeedMatrices(NamedTuple):
    """The matrices for some of the g, and the jobs that fill them."""

    blocks: MapBlocks
    buffer: Buffer
    jobs: Ints
    tables: Buffer  # that the jobs read


@kernel
def coefficient_places(layout: MapLayout) -> tuple[Ints, Ints, Ints]:
    """List the coefficients of a map by their degree, then by their target and by their source.

    Returns the word at which each starts, the first of each degree, and for each degree of a target
    and of a coefficient the first of those within their degree.
    """
    sources, targets, size = layout.sources, layout.targets, len(layout.rows.heights)
    first, first_lanes = np.zeros(size + 1, np.int64), np.zeros((len(targets), size), np.int64)
    for e in range(size):
        count = 0
        for lower in range(len(targets) - e if layout.rows.heights[e] else 0):
            first_lanes[lower, e] = count
            count += targets[lower] * sources[lower + e]
        first[e + 1] = first[e] + count
    places = np.empty(first[-1], np.int64)
    for m in range(len(sources)):
        word = layout.starts[m]
        for e in range(min(m, size - 1), -1, -1):
            number, words = first[e] + first_lanes[m - e, e], (layout.rows.heights[e] + 63) >> 6
            for _ in range(targets[m - e] if words else 0):
                for g in range(sources[m]):
                    places[number + g] = word + g * layout.widths[m]
                number, word = number + sources[m], word + words
    return places, first, first_lanes


@kernel
def _plan_lanes(
    lanes: MapBlocks, dimensions: Ints, first: Ints, places: int, origin: int, into_lanes: bool
) -> Ints:
    jobs, count = new_table(Transpose, len(dimensions)), 0
    for e in range(len(dimensions)):
        if first[e + 1] > first[e]:
            held = strided(lanes.addresses[e], dimensions[e], lanes.strides[e])
            listed = scattered(after(places, first[e]), first[e + 1] - first[e], origin)
            target, source = (held, listed) if into_lanes else (listed, held)
            write(jobs, count, transposition(target, source, 1, into_lanes))
            count += 1
    return jobs[:count]


def _key(depth: int, degrees: range, lane_counts: Ints) -> tuple[int, range, bytes]:
    return depth, degrees, lane_counts[-1].tobytes()


class PbwFactor:
    """A map with this layout, which starts as zero. Its coefficients are held as lanes."""

    def __init__(self, algebra: PbwAlgebra, layout: MapLayout) -> None:
        self.algebra, self.sources, self.middles = algebra, layout.sources, layout.targets
        backend, dimensions = algebra.backend, algebra.dimensions
        places, first, first_lanes = coefficient_places(layout)
        strides = (np.diff(first) + 63) >> 6
        offsets = starts(dimensions * strides)
        self._lanes = backend.allocate(offsets[-1], zero=True)
        lanes = MapBlocks(self._lanes.address + WORD_BYTES * offsets[:-1], strides)
        self._tables, (listed, self._lanes_address, self._first_lanes) = backend.upload_together(
            places, np.stack(lanes, axis=1), first_lanes
        )
        self._layout = lanes, dimensions, first, listed
        self._matrices: dict[tuple[int, range, bytes], SeedMatrices] = {}

    def add(self, address: int) -> None:
        """Add the map at this address, which is not needed afterwards."""
        self.algebra.backend.run(JobKind.TRANSPOSE, _plan_lanes(*self._layout, address, True))
        for matrices in self._matrices.values():
            self._fill(matrices)

    def store(self, address: int) -> None:
        """Write the map at this address."""
        self.algebra.backend.run(JobKind.TRANSPOSE, _plan_lanes(*self._layout, address, False))

    def matrices(self, depth: int, degrees: range, lane_counts: Ints) -> MapBlocks:
        """The matrices of the blocks of some degrees. `lane_counts` is for the wanted g."""
        if (key := _key(depth, degrees, lane_counts)) not in self._matrices:
            self._matrices[key] = self._lay_out(depth, degrees, lane_counts)
            self._fill(self._matrices[key])
        return self._matrices[key].blocks

    def keep_only(self, depth: int, degrees: range, lane_counts: list[Ints]) -> None:
        """Free all the matrices but those for these groups of g."""
        wanted = {_key(depth, degrees, each) for each in lane_counts}
        self._matrices = {key: each for key, each in self._matrices.items() if key in wanted}

    def _fill(self, matrices: SeedMatrices) -> None:
        self.algebra.backend.zero(matrices.buffer.address, matrices.buffer.words)
        self.algebra.kernels.run(D2Job.ARRANGE, matrices.jobs)

    def _lay_out(self, depth: int, degrees: range, lane_counts: Ints) -> SeedMatrices:
        algebra, backend, size = self.algebra, self.algebra.backend, len(self.middles)
        lanes, terms = lane_counts[depth], algebra.term_counts(self.middles)[depth]
        used = np.flatnonzero((lanes * terms)[degrees.start : degrees.stop]) + degrees.start
        strides = np.zeros(size, np.int64)
        strides[used] = matrix_strides(lanes[used])
        offsets = starts(terms * strides)
        buffer = backend.allocate(offsets[-1])
        blocks = MapBlocks(buffer.address + WORD_BYTES * offsets[:-1], strides)

        monomials, inner_degrees = algebra.inner_monomials(depth)
        lower = used[:, None] - inner_degrees
        block, v = np.nonzero((lower >= 0) & (self.middles[lower.clip(0)] > 0))
        inner = np.stack([monomials[v], lower[block, v], self.middles[lower[block, v]]], axis=1)
        first_inner = block.searchsorted(np.arange(len(used) + 1))
        stages = np.stack([algebra.generators[depth:], algebra.degrees[depth:]], axis=1)
        tables, addresses = backend.upload_together(inner, stages, lane_counts[depth:])
        fields = dict[str, Ints | int](
            degree=used,
            lanes=lanes[used],
            target=blocks.addresses[used],
            target_stride=strides[used],
            inner=addresses[0] + WORD_BYTES * field_count(InnerMonomial) * first_inner[:-1],
            inner_count=np.diff(first_inner),
            stages=addresses[1],
            stage_count=len(stages),
            lane_counts=addresses[2],
            size=size,
            top=algebra.top,
            coefficients=self._lanes_address,
            first_lanes=self._first_lanes,
            index_table=algebra.tables.index_addresses[0],
        )
        jobs = np.stack(np.broadcast_arrays(*map(fields.__getitem__, Arrange._fields)), axis=1)
        return SeedMatrices(blocks, buffer, jobs, tables)
