"""Solving d u = y in a whole degree of P_k by one matrix product, with no subalgebra.

The matrix is as large as P_k itself. So it pays only for thousands of y, and in the low degrees
where a sweep spends its time on bookkeeping. Its last word gives 64 random linear functions that
are zero on every boundary, which take the place of the sweep's test of its residual.

Degrees here are relative to P_(k-1), for P_k too.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steenrod.arrays import WORD_BYTES, Ints, Words, starts
from steenrod.device.backend import Backend, Buffer
from steenrod.device.job_tables import job_table
from steenrod.device.jobs import JobKind, Matrix, SelectRows
from steenrod.device.views import lane_strides, matrix_strides
from steenrod.linalg.product import Multiply
from steenrod.maps.horner.basis import MapBasis
from steenrod.maps.horner.contraction import MapContraction
from steenrod.maps.horner.layout import Columns, DeviceRows, PlacedMap, row_strides
from steenrod.maps.horner.many_maps import Composer
from steenrod.maps.horner.matrices import (
    Matrices,
    OwnedMatrices,
    convolved,
    run_by_degree,
    transpose_each,
)
from steenrod.maps.resolutions import FreeResolution
from steenrod.resolution.cosets import Cosets, basis_lanes
from steenrod.resolution.tables import AlgebraTables, unit_ranks

CHECKS = 64
LASTING_SHARE = 1 / 8  # of `most_bytes`. All the P_k together take about 16 times the largest.
BIT_COST = 3000  # of making a matrix, besides the elimination, in the steps of a matrix product


def inverse_shapes(tables: AlgebraTables, below: Ints, ranks: Ints) -> tuple[Ints, Ints]:
    """The rows and the stride of each degree's matrix, given the ranks of P_(k-1) and of P_k."""
    widths = (convolved(each, tables.block_words) for each in (below, ranks))
    return 64 * next(widths), row_strides(next(widths))


class InverseChoice:
    """Chooses how many degrees of each P_k get a matrix, within `most_bytes` for each k.

    The first `lasting[k]` are small enough to be kept for every k. Those are made once they cost
    less than the sweeps so far, with those known to be coming. Others must pay within one batch.
    """

    def __init__(self, composer: Composer, target: FreeResolution, most_bytes: float) -> None:
        self._tables, self._kernels, self._target = composer.tables, composer.kernels, target
        self.most_bytes = most_bytes
        self.lasting: dict[int, int] = {}
        self._spent: dict[int, NDArray[np.float64]] = {}  # by k and degree, on sweeps

    def size(self, k: int, covered: int, counts: Ints, coming: NDArray[Any]) -> int:
        """The number of degrees to make now, or 0 to stay with those that are `covered`.

        There are `counts` elements in each degree, and later `coming` ones in each stem.
        """
        kernels, (bits, making, saving) = self._kernels, self._costs(k)
        most, fits = len(bits), bits.cumsum() <= 8 * self.most_bytes
        saving[:covered] = 0
        self.lasting[k] = int(
            np.count_nonzero(bits.cumsum() <= 8 * LASTING_SHARE * self.most_bytes)
        )
        spent = self._spent.setdefault(k, np.zeros(most))
        spent[self.lasting[k] :] = 0
        spent[: len(counts)] += counts * saving[: len(counts)]
        spent[np.flatnonzero(counts)[-1]] += kernels.sweep_call_cost
        later = np.pad(coming[: max(self.lasting[k] - 1, 0)], (1, most))[:most]
        gains = np.cumsum(spent + later * saving) - making
        # What costs less than one call of a sweep is made before it is needed.
        cheap = int(np.count_nonzero(making[: self.lasting[k]] < kernels.sweep_call_cost))
        likely = max(2 * len(counts), most // 2 + 2)
        size = max(int(np.append(0, gains[fits]).argmax()), min(cheap, likely))
        spent[:size] = 0
        return size if size > max(covered, 1) else 0

    def likely_steps(self, k: int, images: NDArray[Any]) -> float:
        """The cost of the matrices that would pay for so many elements in each stem of P_k."""
        bits, making, saving = self._costs(k)
        gains = np.cumsum(np.pad(images, (1, len(bits)))[: len(bits)] * saving) - making
        size = np.append(0, gains[bits.cumsum() <= 8 * self.most_bytes]).argmax()
        return float(np.append(0, making)[size])

    def _costs(self, k: int) -> tuple[NDArray[np.float64], ...]:
        """By degree: its matrix's bits, the cost of all through it, and what one element saves."""
        target, dimensions = self._target, self._tables.dimensions
        most = len(target.ranks(k)) + 1
        below, ranks = target.padded_ranks(k - 1, most), target.padded_ranks(k, most, 1)
        rows, strides = inverse_shapes(self._tables, below, ranks)
        bits = 64.0 * rows * np.maximum(strides, rows >> 6)
        swept = self._kernels.sweep_bit_cost * convolved(convolved(below, dimensions), dimensions)
        return bits, np.cumsum(bits * (rows / 2 + BIT_COST)), swept - bits


def quasi_inverses(
    composer: Composer, below: Ints, ranks: Ints, differentials: Mapping[int, Words]
) -> OwnedMatrices:
    """The matrices that take `DeviceRows` y to `DeviceRows` u, each with its checks after it.

    P_(k-1) has the ranks `below`, and P_k the `ranks`.
    """
    tables, backend, size = composer.tables, composer.backend, len(ranks)
    basis, most_rows = composer.basis(size - 1), composer.kernels.product_rows
    columns, strides = inverse_shapes(tables, below, ranks)
    lanes = basis.term_counts(ranks)
    heights = lanes[-1]

    # Each step frees the matrices of the step before it.
    given = DeviceRows(tables, below, ranks)
    given.write(differentials)
    made = _all_multiples(basis, below, given.matrices, lane_strides(heights))
    old, made = made, OwnedMatrices(backend, heights, matrix_strides(columns))
    _into_rows(basis, below, old.matrices, made.matrices)
    del old
    pivots = _eliminate(backend, made.matrices, columns)
    made = _pivot_rows(backend, made.matrices, pivots)

    # Transposed, that has a row for each PBW coordinate of u, and for each bit of y + d u.
    free = np.array([np.count_nonzero(each < 0) for each in pivots], np.int64)
    places = [_coordinates(basis.monomials, lanes, *each) for each in enumerate(pivots)]
    _buffer, lists = _upload_lists(backend, places)
    old, made = made, OwnedMatrices(backend, heights + free, matrix_strides(columns))
    transpose_each(backend, made.matrices._replace(rows=columns), old.matrices, lists)
    del old
    old, made = made, OwnedMatrices(backend, heights + CHECKS, matrix_strides(columns))
    unit = unit_ranks(size - 1)
    one = DeviceRows(tables, unit, unit)
    one.write({0: np.ones((1, 1), np.uint64)})
    psi = _all_multiples(basis, unit, one.matrices, matrix_strides(tables.dimensions[:size]))
    degrees, own, first = _generator_blocks(ranks, tables.dimensions)
    pbw, milnor = (
        each.matrices.of_degrees(degrees).part(first, first + tables.dimensions[own])
        for each in (old, made)
    )
    add_products(backend, milnor, psi.matrices.of_degrees(own), pbw, most_rows)
    stride = int(matrix_strides(free).max())
    random = backend.upload(
        np.random.default_rng(0).integers(0, 1 << 64, CHECKS * stride, np.uint64)
    )
    mixing = Matrices(*(np.full(size, x) for x in (random.address, CHECKS, stride)))
    checks = made.matrices.part(heights, heights + CHECKS)
    add_products(backend, checks, mixing, old.matrices.part(heights, heights + free), most_rows)
    del old

    result = OwnedMatrices(backend, columns, strides)
    _into_rows(basis, ranks, made.matrices, result.matrices)
    ends = result.matrices.addresses + WORD_BYTES * convolved(ranks, tables.block_words)
    transpose_each(backend, result.matrices._replace(addresses=ends), checks)
    return result


def _generator_blocks(ranks: Ints, dimensions: Ints) -> tuple[Ints, Ints, Ints]:
    """The rows of each generator in the block of each degree.

    Returns for each such run the degree of its block, that of its monomials, and its first row.
    """
    own = np.arange(len(ranks))[:, None] - np.arange(len(ranks)).repeat(ranks)
    degrees, _ = np.nonzero(own >= 0)
    own = own[own >= 0]
    first = starts(dimensions[own])[:-1]
    return degrees, own, first - first[degrees.searchsorted(degrees)]


def _all_multiples(basis: MapBasis, ranks: Ints, rows: Matrices, strides: Ints) -> OwnedMatrices:
    """Blocks with a lane for each PBW monomial times each row, in a module with these ranks."""
    depth = len(basis.generators)
    contraction = MapContraction(basis, basis.space, Columns.every(ranks), depth, len(ranks))
    table = OwnedMatrices(basis.backend, contraction.heights, strides)
    contraction.tabulate(PlacedMap.in_algebra(rows, ranks, basis.dimensions), table.matrices)
    return table


def _into_rows(basis: MapBasis, ranks: Ints, blocks: Matrices, rows: Matrices) -> None:
    """Turn the first lanes of some blocks into these rows, in a module with these ranks."""
    contraction = MapContraction(basis, basis.space, Columns.every(ranks), 0, len(ranks))
    contraction.into_rows(blocks, rows.rows, PlacedMap.in_algebra(rows, ranks, basis.dimensions))()


def _coordinates(monomials: Cosets, lanes: Ints, t: int, pivots: Ints) -> Ints:
    """For each column of the matrix of d in degree t, the row of a block that its pivot names.

    The pivot is the lane of a multiple u g. The columns that have none follow that block, in order.
    """
    own, total = lanes[0, t], lanes[-1, t]
    row_of, is_free = np.empty(total + 1, np.int64), pivots < 0
    row_of[np.append(basis_lanes(monomials, lanes, t) + own, np.arange(own))] = np.arange(total)
    return np.where(is_free, total + is_free.cumsum() - 1, row_of[pivots])


def _upload_lists(backend: Backend, lists: list[Ints]) -> tuple[Buffer, Ints]:
    buffer, addresses = backend.upload_together(*lists)
    return buffer, np.array(addresses, np.int64)


def _eliminate(backend: Backend, matrices: Matrices, columns: Ints) -> list[Ints]:
    """Apply the pivot transform to each matrix, and return the pivot row of each column, or -1."""
    shapes = np.stack([matrices.addresses, matrices.rows, columns, matrices.strides], axis=1)
    is_wanted = (matrices.rows * columns > 0).tolist()
    found = iter(backend.pivot([Matrix(*x) for x in shapes[is_wanted].tolist()]))
    pairs = zip(is_wanted, columns.tolist(), strict=True)
    return [next(found) if wanted else np.full(count, -1, np.int64) for wanted, count in pairs]


def _pivot_rows(backend: Backend, matrices: Matrices, pivots: list[Ints]) -> OwnedMatrices:
    """Square matrices with the pivot row of each column, or its unit vector if it has none."""
    counts = np.array([len(rows) for rows in pivots], np.int64)
    result = OwnedMatrices(backend, counts, matrices.strides, zero=False)
    _buffer, lists = _upload_lists(backend, pivots)
    jobs = job_table(
        SelectRows,
        rows=counts,
        stride=matrices.strides,
        chosen=lists,
        target=result.matrices.addresses,
        source=matrices.addresses,
    )
    run_by_degree(backend, JobKind.SELECT_ROWS, jobs, counts)
    return result


def add_products(
    backend: Backend, targets: Matrices, left: Matrices, right: Matrices, most_rows: int
) -> None:
    """Add a product to each target. One with more than `most_rows` rows is several jobs."""
    parts = -(-targets.rows // most_rows) * (right.rows * targets.strides > 0)
    of = np.arange(len(parts)).repeat(parts)
    first = (np.arange(len(of)) - starts(parts)[of]) * most_rows
    jobs = job_table(
        Multiply,
        target=targets.addresses[of] + WORD_BYTES * first * targets.strides[of],
        target_stride=targets.strides[of],
        left=left.addresses[of] + WORD_BYTES * first * left.strides[of],
        left_stride=left.strides[of],
        right=right.addresses[of],
        right_stride=right.strides[of],
        rows=np.minimum(targets.rows[of] - first, most_rows),
        inner=right.rows[of],
        words=targets.strides[of],
    )
    run_by_degree(backend, JobKind.MULTIPLY, jobs, parts[of])
