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
from steenrod.device.views import lane_strides, matrix_strides
from steenrod.jit.decorators import kernel
from steenrod.jit.memory import lowest_bit
from steenrod.maps.many.compose import Composer
from steenrod.maps.many.pbw import WordList, add_products, eliminate, pivot_rows_of, upload_lists
from steenrod.maps.many.rows import (
    DeviceRows,
    GeneratorRange,
    Matrices,
    OwnedMatrices,
    convolved,
    row_strides,
    run_stages,
    transpose_each,
    turn,
)
from steenrod.maps.resolutions import FreeResolution
from steenrod.resolution.tables import AlgebraTables

CHECKS = 64
LASTING_SHARE = 1 / 8  # of `most_bytes`. All the P_k together take about 16 times the largest.
BIT_COST = 3000  # of making a matrix, besides the elimination, in the steps of a matrix product


@kernel
def _coordinates(monomials: WordList, degrees: Ints, lanes: Ints, t: int, pivots: Ints) -> Ints:
    """For each column of a matrix of d, the row of a block that its pivot row u g belongs to.

    The columns that have no pivot row follow that block, in order.
    """
    row_of, row = np.empty(lanes[-1, t], np.int64), 0
    for lower in range(t + 1):
        first, count = monomials.first[t - lower], np.diff(monomials.first[t - lower :][:2])[0]
        for i in range(count if lanes[0, lower] else 0):
            lane, degree, remaining = 0, lower, monomials.words[first + i]
            while remaining:
                stage = lowest_bit(remaining)
                remaining &= remaining - 1
                degree += degrees[stage]
                lane += lanes[stage, degree]
            for generator in range(lanes[0, lower]):
                row_of[lane + generator] = row + generator * count + i
        row += lanes[0, lower] * count
    result = np.empty_like(pivots)
    for column, pivot in enumerate(pivots):
        result[column] = row_of[pivot] if pivot >= 0 else row
        row += pivot < 0
    return result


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
        target, kernels, dimensions = self._target, self._kernels, self._tables.dimensions
        most = len(target.ranks(k)) + 1
        below, ranks = target.padded_ranks(k - 1, most), target.padded_ranks(k, most, 1)
        rows, strides = inverse_shapes(self._tables, below, ranks)
        bits = 64.0 * rows * np.maximum(strides, rows >> 6)
        making, fits = np.cumsum(bits * (rows / 2 + BIT_COST)), bits.cumsum() <= 8 * self.most_bytes
        saving = kernels.sweep_bit_cost * convolved(convolved(below, dimensions), dimensions) - bits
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


def quasi_inverses(
    composer: Composer, below: Ints, ranks: Ints, differentials: Mapping[int, Words]
) -> OwnedMatrices:
    """The matrices that take `DeviceRows` y to `DeviceRows` u, each with its checks after it."""
    tables, backend, size = composer.tables, composer.backend, len(ranks)
    basis, most_rows = composer.basis(size - 1), composer.kernels.product_rows
    columns, strides = inverse_shapes(tables, below, ranks)
    stages, targets = basis.multiples(ranks), GeneratorRange.whole(below)
    heights = stages.lanes[-1]

    # Each step frees the matrices of the step before it.
    given = DeviceRows(tables, below, ranks)
    given.write(differentials)
    made = OwnedMatrices(backend, convolved(below, tables.dimensions), lane_strides(heights))
    turn(tables, targets, given.matrices, made.matrices, True)
    run_stages(tables, stages, below, made.matrices)
    old, made = made, OwnedMatrices(backend, heights, matrix_strides(columns))
    turn(tables, targets, made.matrices, old.matrices, False)
    del old
    pivots = eliminate(backend, made.matrices, columns)
    made = pivot_rows_of(backend, made.matrices, pivots)

    # Transposed, that has a row for each PBW coordinate of u, and for each bit of y + d u.
    free = np.array([np.count_nonzero(each < 0) for each in pivots], np.int64)
    places = [
        _coordinates(basis.every, stages.degrees, stages.lanes, *x) for x in enumerate(pivots)
    ]
    _buffer, lists = upload_lists(backend, places)
    old, made = made, OwnedMatrices(backend, heights + free, matrix_strides(columns))
    transpose_each(backend, made.matrices._replace(rows=columns), old.matrices, lists)
    del old
    old, made = made, OwnedMatrices(backend, heights + CHECKS, matrix_strides(columns))
    psi = basis.psi(size - 1)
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
    turn(tables, GeneratorRange.whole(ranks), result.matrices, made.matrices, False)
    ends = result.matrices.addresses + WORD_BYTES * convolved(ranks, tables.block_words)
    transpose_each(backend, result.matrices._replace(addresses=ends), checks)
    return result


def _generator_blocks(ranks: Ints, dimensions: Ints) -> tuple[Ints, Ints, Ints]:
    """For each degree and each generator: that degree, that of the coefficient, its first row."""
    own = np.arange(len(ranks))[:, None] - np.arange(len(ranks)).repeat(ranks)
    degrees, _ = np.nonzero(own >= 0)
    own = own[own >= 0]
    first = starts(dimensions[own])[:-1]
    return degrees, own, first - first[degrees.searchsorted(degrees)]
