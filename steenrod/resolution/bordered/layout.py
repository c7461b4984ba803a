"""The rows and columns of the matrix M of d on B\\F_s in one degree.

A basis element of B\\F is named by its *number*, its place in the canonical order of cosets.py. The
generators of the degree itself come last there. A column also has a *position* in a row of bits.
The columns of one inner signature are a *band*, which starts on a cache line.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from steenrod.arrays import Ints, starts
from steenrod.device.views import matrix_stride
from steenrod.jit.decorators import kernel, portable
from steenrod.jit.records import address_of
from steenrod.jit.search import last_start_within
from steenrod.resolution.bordered.blocks import DiagonalBlock
from steenrod.resolution.cosets import Cosets
from steenrod.resolution.differential import Differential
from steenrod.resolution.subalgebra import InnerSignature, Subalgebra
from steenrod.resolution.tables import AlgebraTables


@portable
def _split(first: Ints, dimensions: Ints, number: int, guess: int) -> tuple[int, int, int]:
    """For the element u g with this number: the degree of g, its place, and the place of u.

    `guess` is a likely degree of g, which saves a search if it is right.
    """
    is_right = first[guess] <= number < first[guess + 1]
    lower = guess if is_right else last_start_within(address_of(first), 0, len(first) - 1, number)
    generator, coset = divmod(number - first[lower], dimensions[lower])
    return lower, generator, coset


@kernel
def _parts(first: Ints, dimensions: Ints, numbers: Ints) -> Ints:
    found, lower = np.empty((3, len(numbers)), np.int64), 0
    for i, number in enumerate(numbers):
        lower, found[1, i], found[2, i] = _split(first, dimensions, number, lower)
        found[0, i] = lower
    return found


@kernel
def _by_coset(first: Ints, ranks: Ints, dimensions: Ints) -> Ints:
    places = np.empty(first[-1], np.int64)
    for lower, rank in enumerate(ranks):
        for generator in range(rank):
            number = first[lower] + generator * dimensions[lower]
            for coset in range(dimensions[lower]):
                places[number + coset] = first[lower] + coset * rank + generator
    return places


@kernel
def _numbers_in_whole(
    small: tuple[Ints, Ints],
    whole: tuple[Ints, Ints],
    first_cosets: Ints,
    places: Ints,
    numbers: Ints,
) -> Ints:
    """The number of σ v g in the whole basis, for each number of a v g in the small one.

    Each basis is given by the `first` and the `dimensions` of its `CosetBasis`.
    """
    found, lower, degree = np.empty_like(numbers), 0, len(small[1]) - 1
    for i, number in enumerate(numbers):
        lower, generator, coset = _split(small[0], small[1], number, lower)
        place = places[first_cosets[degree - lower] + coset]
        found[i] = whole[0][lower] + generator * whole[1][lower] + place
    return found


class CosetBasis:
    """The elements u g of one degree, for ranks[e] generators g of each degree e."""

    def __init__(self, cosets: Cosets, ranks: Ints, degree: int) -> None:
        self.cosets, self.degree = cosets, degree
        # These three go by the degree of g.
        self.ranks, self.dimensions = ranks[: degree + 1], cosets.dimensions[degree::-1].copy()
        self.first = starts(self.ranks * self.dimensions)
        self.size = int(self.first[-2])  # without the generators of this very degree
        self.own = np.arange(self.size, self.first[-1])

    def parts(self, numbers: Ints) -> Ints:
        """Three rows: the degree of each g, its place in that degree, and that of u in its own."""
        return _parts(self.first, self.dimensions, numbers)

    def by_coset(self) -> Ints:
        """The place of each element in another order: by the degree of g, by u, and last by g."""
        return _by_coset(self.first, self.ranks, self.dimensions)


class ColumnBand(NamedTuple):
    """The columns of one inner signature σ: those of its block D, and then σ h for generators h."""

    block_degree: int
    position: int
    columns: int
    earlier: int  # The pivot rows that meet it from lower levels have their pivots before this.
    first_free: int  # The free rows before this one are of higher levels, and are zero on it.


class BorderedLayout(NamedTuple):
    degree: int  # relative
    rows: int
    bands: list[ColumnBand]  # by rising level. None is empty.
    columns: Ints  # the number at each position. The gaps between the bands repeat one.
    pivot_rows: Ints  # for each position, the row that its block pairs it with, or -1
    free_rows: Ints  # the rows that no block takes, in their order
    border: Ints  # the positions of the columns that no block takes, in their order


def block_degrees(subalgebra: Subalgebra, degrees: list[int]) -> set[int]:
    """The degrees of the diagonal blocks of the matrices M of these degrees."""
    steps = [each.degree for each in subalgebra.inner_signatures]
    return {degree - step for degree in degrees for step in steps if step <= degree}


def _inner_places(tables: AlgebraTables, subalgebra: Subalgebra) -> dict[InnerSignature, Ints]:
    """For each σ and each coset v of L, the place of σ + v among the cosets of B of its degree."""
    assert subalgebra.larger is not None
    cosets, larger = tables.cosets(subalgebra.plain), tables.cosets(subalgebra.larger)
    order = np.argsort(cosets.monomials)
    places = (np.arange(len(order)) - np.repeat(cosets.first[:-1], cosets.dimensions))[order]
    result = {}
    for each in subalgebra.inner_signatures:
        within = larger.monomials[: larger.first[max(tables.top + 1 - each.degree, 0)]]
        result[each] = places[np.searchsorted(cosets.monomials[order], within | each.monomial)]
    return result


class _InnerPart(NamedTuple):
    """The elements σ v g of B\\F in one degree, for one inner signature σ."""

    whole: CosetBasis
    small: CosetBasis  # the v g
    places: Ints  # σ's row of `_inner_places`
    own: Ints  # the v g with v = 1. A block lacks them, and M has them unless σ = 1.

    def numbers(self, *small_numbers: Ints) -> Ints:
        """The number of σ v g, for each of these v g."""
        small, whole = ((basis.first, basis.dimensions) for basis in (self.small, self.whole))
        numbers = np.concatenate(small_numbers)
        return _numbers_in_whole(small, whole, self.small.cosets.first, self.places, numbers)


class BorderedShape:
    """The rows and the columns of M in one relative degree, cut up by inner signature."""

    def __init__(self, differential: Differential, subalgebra: Subalgebra, degree: int) -> None:
        assert subalgebra.larger is not None
        tables, self.degree = differential.tables, degree
        self._signatures = [each for each in subalgebra.inner_signatures if each.degree <= degree]
        cosets, larger = tables.cosets(subalgebra.plain), tables.cosets(subalgebra.larger)
        places = tables.memo("inner", subalgebra.name, lambda: _inner_places(tables, subalgebra))

        def cut(ranks: Ints) -> Iterator[_InnerPart]:
            whole = CosetBasis(cosets, ranks, degree)
            for inner in self._signatures:
                small = CosetBasis(larger, ranks, degree - inner.degree)
                own = small.own if inner.monomial else small.own[:0]
                yield _InnerPart(whole, small, places[inner], own)

        self._rows, self._columns = (
            list(cut(differential.ranks)),
            list(cut(differential.target_ranks)),
        )
        self.row_basis = self._rows[0].whole

    def first_block_rows(self) -> Ints:
        """The numbers of the rows with σ = 1. On the first band they are this degree's block."""
        return self._rows[0].numbers(np.arange(self._rows[0].small.size))

    def missed_by(self, corner: DiagonalBlock) -> Ints:
        """The numbers of the columns with σ = 1 that have no pivot, given this degree's block."""
        return self._columns[0].numbers(corner.columns[corner.pivot_rows < 0])

    def bands(self, block_columns: Mapping[int, Ints]) -> list[Ints]:
        """The numbers in each band that is not empty, given the columns of the blocks by degree."""
        bands = [
            part.numbers(block_columns[part.small.degree], part.own[::-1]) for part in self._columns
        ]
        return [band for band in bands if len(band)]

    def layout(self, numbers: list[Ints], blocks: Mapping[int, DiagonalBlock]) -> BorderedLayout:
        """Rows go by falling inner signature, and then as in a block. Columns go the other way.

        The `numbers` are those that `bands` gave.
        """
        bands, pivot_rows, free_rows, border = [], [], [], []
        position, level_positions, free_through = 0, dict[int, int](), dict[int, int]()
        for inner, rows, band in zip(self._signatures, self._rows, self._columns, strict=True):
            block = blocks[rows.small.degree]
            free_rows.append(rows.numbers(block.free_rows, rows.own))
            free_through[inner.level] = sum(map(len, free_rows))
            count, paired = (
                len(block.columns) + len(band.own),
                np.flatnonzero(block.pivot_rows >= 0),
            )
            pivot_rows.append(_filling_lines(np.full(count, -1), -1))
            pivot_rows[-1][paired] = rows.numbers(block.pivot_rows[paired])
            border.append(position + np.arange(len(block.columns), count))
            border.append(position + np.flatnonzero(block.pivot_rows < 0))
            earlier = level_positions.setdefault(inner.level, position)
            if count:
                bands.append((inner.level, rows.small.degree, position, count, earlier))
            position += len(pivot_rows[-1])
        free_count = sum(map(len, free_rows))
        return BorderedLayout(
            degree=self.degree,
            rows=self.row_basis.size,
            bands=[ColumnBand(*band[1:], free_count - free_through[band[0]]) for band in bands],
            columns=np.concatenate(
                [np.zeros(0, np.int64), *(_filling_lines(b, 0) for b in numbers)]
            ),
            pivot_rows=np.concatenate(pivot_rows),
            free_rows=np.concatenate(free_rows[::-1]),
            border=np.concatenate(border),
        )


def _filling_lines(band: Ints, gap: int) -> Ints:
    """A value for each position of a band, followed by this one up to the end of a cache line."""
    return np.concatenate([band, np.full(64 * matrix_stride(len(band)) - len(band), gap)])
