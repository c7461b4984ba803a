"""Elements g = Σ a_x x with each a_x in PBW coordinates, as the seeding of one map reads them."""

from typing import NamedTuple

import numpy as np

from steenrod.arrays import WORD_BYTES, Ints
from steenrod.device.backend import Buffer
from steenrod.device.job_tables import job_table
from steenrod.device.jobs import JobKind, Transpose, transposition
from steenrod.device.views import after, matrix_strides, scattered, strided
from steenrod.jit.decorators import kernel
from steenrod.jit.records import field_count, new_table, write
from steenrod.maps.horner.basis import MapBasis
from steenrod.maps.horner.jobs import Arrange, InnerMonomial, MapJob
from steenrod.maps.horner.layout import MapLayout
from steenrod.maps.horner.matrices import Matrices, OwnedMatrices, words_of


class SeedMatrices(NamedTuple):
    """For each block m of a contraction, the matrix whose product with the table seeds it.

    It has a row for each multiple v x of degree m, and a lane for each pair (w, g) with
    |g| - |w| = m. Its entry is the coefficient of w v x in g. The `jobs` fill it.
    """

    owned: OwnedMatrices
    jobs: Ints
    tables: Buffer  # that the jobs read


@kernel
def coefficient_places(layout: MapLayout, by_source: bool) -> tuple[Ints, Ints, Ints]:
    """List the coefficients of a map by their degree, and then by the degree of their target.

    After that they go by target and then by source, or the other way round if `by_source`. Returns
    the word at which each starts, the first of each degree, and for each degree of a target and of
    a coefficient the first of those within their degree.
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
            x_step, g_step = (1, targets[m - e]) if by_source else (sources[m], 1)
            for x in range(targets[m - e] if words else 0):
                for g in range(sources[m]):
                    places[number + x * x_step + g * g_step] = word + g * layout.widths[m]
                word += words
    return places, first, first_lanes


@kernel
def _plan_lanes(lanes: Matrices, first: Ints, places: int, origin: int, into_lanes: bool) -> Ints:
    jobs, count = new_table(Transpose, len(lanes.rows)), 0
    for e in range(len(lanes.rows)):
        if first[e + 1] > first[e]:
            held = strided(lanes.addresses[e], lanes.rows[e], lanes.strides[e])
            listed = scattered(after(places, first[e]), first[e + 1] - first[e], origin)
            target, source = (held, listed) if into_lanes else (listed, held)
            write(jobs, count, transposition(target, source, 1, into_lanes))
            count += 1
    return jobs[:count]


def _key(depth: int, degrees: range, lane_counts: Ints) -> tuple[int, range, bytes]:
    return depth, degrees, lane_counts[-1].tobytes()


class PbwFactor:
    """The images g of a map with this layout, which start as zero.

    `lanes` has a matrix for each degree of a coefficient, with a row for each PBW monomial and a
    lane for each coefficient, in the order of `coefficient_places`.
    """

    def __init__(self, basis: MapBasis, layout: MapLayout) -> None:
        self.basis, self.sources, self.middles = basis, layout.sources, layout.targets
        places, first, first_lanes = coefficient_places(layout, False)
        self._owned = OwnedMatrices(basis.backend, basis.dimensions, words_of(np.diff(first)))
        self.lanes = lanes = self._owned.matrices
        self._tables, (listed, self._lanes_address, self._first_lanes) = (
            basis.backend.upload_together(
                places, np.stack([lanes.addresses, lanes.strides], axis=1), first_lanes
            )
        )
        self._layout = lanes, first, listed
        self._matrices: dict[tuple[int, range, bytes], SeedMatrices] = {}

    def add(self, address: int) -> None:
        """Add the map at this address, which is not needed afterwards."""
        self.basis.backend.run(JobKind.TRANSPOSE, _plan_lanes(*self._layout, address, True))
        for matrices in self._matrices.values():
            self._fill(matrices)

    def store(self, address: int) -> None:
        """Write the map at this address."""
        self.basis.backend.run(JobKind.TRANSPOSE, _plan_lanes(*self._layout, address, False))

    def matrices(self, depth: int, degrees: range, lane_counts: Ints) -> Matrices:
        """The `SeedMatrices` of the blocks of some degrees. `lane_counts` picks the elements."""
        if (key := _key(depth, degrees, lane_counts)) not in self._matrices:
            self._matrices[key] = self._lay_out(depth, degrees, lane_counts)
            self._fill(self._matrices[key])
        return self._matrices[key].owned.matrices

    def keep_only(self, depth: int, degrees: range, lane_counts: list[Ints]) -> None:
        """Free all the `SeedMatrices` but those for these groups of elements."""
        wanted = {_key(depth, degrees, each) for each in lane_counts}
        self._matrices = {key: each for key, each in self._matrices.items() if key in wanted}

    def _fill(self, matrices: SeedMatrices) -> None:
        self.basis.backend.zero(matrices.owned.buffer.address, matrices.owned.buffer.words)
        self.basis.kernels.run(MapJob.ARRANGE, matrices.jobs)

    def _lay_out(self, depth: int, degrees: range, lane_counts: Ints) -> SeedMatrices:
        basis, backend, size = self.basis, self.basis.backend, len(self.middles)
        lanes, terms = lane_counts[depth], basis.term_counts(self.middles)[depth]
        used = np.flatnonzero((lanes * terms)[degrees.start : degrees.stop]) + degrees.start
        strides = np.zeros(size, np.int64)
        strides[used] = matrix_strides(lanes[used])
        owned = OwnedMatrices(backend, terms, strides, zero=False)

        monomials, inner_degrees = basis.inner_monomials(depth)
        lower = used[:, None] - inner_degrees
        block, v = np.nonzero((lower >= 0) & (self.middles[lower.clip(0)] > 0))
        inner = np.stack([monomials[v], lower[block, v], self.middles[lower[block, v]]], axis=1)
        first_inner = block.searchsorted(np.arange(len(used) + 1))
        stages = np.stack([basis.generators[depth:], basis.degrees[depth:]], axis=1)
        tables, addresses = backend.upload_together(inner, stages, lane_counts[depth:])
        jobs = job_table(
            Arrange,
            degree=used,
            lanes=lanes[used],
            target=owned.matrices.addresses[used],
            target_stride=strides[used],
            inner=addresses[0] + WORD_BYTES * field_count(InnerMonomial) * first_inner[:-1],
            inner_count=np.diff(first_inner),
            stages=addresses[1],
            stage_count=len(stages),
            lane_counts=addresses[2],
            size=size,
            top=basis.top,
            coefficients=self._lanes_address,
            first_lanes=self._first_lanes,
            index_table=basis.tables.index_addresses[0],
        )
        return SeedMatrices(owned, jobs, tables)
