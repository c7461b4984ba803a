"""The basis of B\\F_s at the classical p = 2, which is that of pbw.py in a single column."""

from typing import NamedTuple

import numpy as np

from steenrod.algebra.mod2 import Mod2Algebra
from steenrod.arrays import Ints, Words
from steenrod.device.jobs import Column
from steenrod.device.views import add_bit
from steenrod.jit.decorators import brief_kernel, kernel, portable
from steenrod.jit.memory import lowest_bit
from steenrod.jit.records import address_of, new_table, write
from steenrod.resolution.pbw import (
    PbwBasis,
    PbwStage,
    count_lanes,
    exponent_words,
    list_row_lanes,
    row_order,
    stage_table,
)
from steenrod.resolution.subalgebra import Subalgebra


class Cosets(NamedTuple):
    """The monomials of signature zero: by degree, then by falling May weight, then by word."""

    monomials: Ints
    outside: Ints  # the same monomials, with bit l for `generators[l]`
    first: Ints  # where each degree starts
    dimensions: Ints
    generators: Ints  # those outside B, innermost in a PBW monomial first
    generator_degrees: Ints
    stages: Ints  # [PbwStage], of the same generators


def list_cosets(algebra: Mod2Algebra, subalgebra: Subalgebra, top: int) -> Cosets:
    """The cosets of B through degree `top`."""
    generators = np.array([g for g in subalgebra.outside if algebra.degrees[g] <= top], np.int64)
    monomials, first = algebra.monomials(tuple(sorted(generators)), top)
    return cosets_in(algebra, generators, monomials[row_order(algebra, monomials, first)], first)


def cosets_in(algebra: Mod2Algebra, generators: Ints, monomials: Ints, first: Ints) -> Cosets:
    """Some monomials as PBW monomials in these generators, which are listed from the innermost."""
    outside, stages = (
        exponent_words(algebra, generators, monomials),
        stage_table(algebra, generators),
    )
    degrees = algebra.degrees[generators]
    return Cosets(monomials, outside, first, np.diff(first), generators, degrees, stages)


@portable
def in_one_column(starts: Ints) -> Ints:
    """A table from `lane_starts`, as the `starts` of pbw.py."""
    return starts.reshape((len(starts), 1, starts.shape[1]))


@brief_kernel
def lane_starts(degrees: Ints, base: Ints) -> Ints:
    """The order of the elements u g as lanes, for algebra generators of these degrees.

    base[e] counts the g of degree e. Entry (l, e) of the result counts the u g of degree e whose u
    lies in the first l algebra generators.
    """
    starts, stages = (
        np.empty((len(degrees) + 1, len(base)), np.int64),
        new_table(PbwStage, len(degrees)),
    )
    for number, degree in enumerate(degrees):
        write(stages, number, PbwStage(number, 0, degree, 2, 0))
    for e, rank in enumerate(base):
        starts[0, e] = rank
    count_lanes(stages, in_one_column(starts), 0, 0, len(base))
    return starts


@brief_kernel
def basis_size(dimensions: Ints, ranks: Ints, degree: int) -> int:
    """The dimension in one degree of a free module, less its generators of that very degree."""
    count = 0
    for lower in range(degree):
        count += ranks[lower] * dimensions[degree - lower]
    return count


@kernel
def basis_lanes(cosets: Cosets, starts: Ints, degree: int) -> Ints:
    """The lane of each row of a matrix, if the generators of this very degree are left out."""
    first, dimensions = cosets.first.reshape((1, -1)), cosets.dimensions.reshape((1, -1))
    basis = PbwBasis(cosets.stages, cosets.outside, 0, first, dimensions)
    lanes, own = np.empty(starts[-1, degree], np.int64), starts[0, degree]
    list_row_lanes(basis, in_one_column(starts), 0, degree, lanes)
    return lanes[: len(lanes) - own] - own


@brief_kernel
def describe_columns(cosets: Cosets, ranks: Ints, degree: int, chosen: Ints) -> Ints:
    """The [Column] table of some basis elements, which must be listed in falling order."""
    columns, lower, first = new_table(Column, len(chosen)), 0, 0
    for j in range(len(chosen) - 1, -1, -1):
        while chosen[j] >= first + ranks[lower] * cosets.dimensions[degree - lower]:
            first += ranks[lower] * cosets.dimensions[degree - lower]
            lower += 1
        generator, i = divmod(chosen[j] - first, cosets.dimensions[degree - lower])
        monomial = cosets.monomials[cosets.first[degree - lower] + i]
        write(columns, j, Column(monomial, degree - lower, generator))
    return columns


@brief_kernel
def free_rows(pivot_rows: Ints, count: int) -> Ints:
    """Those of the first `count` rows that are not pivots, last first.

    A cycle is determined by its coordinates there, so they are the columns of the next matrix.
    """
    is_pivot = np.zeros(count, np.bool_)
    for row in pivot_rows:
        if 0 <= row < count:
            is_pivot[row] = True
    result, found = np.empty(count, np.int64), 0
    for row in range(count - 1, -1, -1):
        result[found] = row
        found += not is_pivot[row]
    return result[:found]


@brief_kernel
def write_cycle(
    target: Words, free_row: int, expression: Words, pivot_rows: Ints, lanes: Ints
) -> None:
    """Set the lanes of the cycle of a free row, given that row of the pivot transform."""
    add_bit(address_of(target), lanes[free_row], 1)
    for number, word in enumerate(expression.view(np.int64)):
        while word:
            add_bit(address_of(target), lanes[pivot_rows[64 * number + lowest_bit(word)]], 1)
            word &= word - 1
