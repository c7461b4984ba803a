"""The basis of B\\F_s: the elements u g, for a coset u and a generator g.

That basis has two orders. A matrix has its rows in the *canonical* order, which is by generator and
then as in `Cosets`. Horner's rule has its lanes in the order of `lane_starts`.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from steenrod.algebra.algebra import Algebra
from steenrod.arrays import Ints, Words
from steenrod.device.jobs import Column
from steenrod.device.views import add_bit
from steenrod.jit.decorators import brief_kernel, kernel, portable
from steenrod.jit.memory import lowest_bit
from steenrod.jit.records import address_of, new_table, write
from steenrod.resolution.subalgebra import Subalgebra


class Cosets(NamedTuple):
    """The monomials of signature zero: by degree, then by falling May weight, then by word."""

    monomials: Ints
    outside: Ints  # the same monomials, with bit l for `generators[l]`
    first: Ints  # where each degree starts
    dimensions: Ints
    generators: Ints  # those outside B, innermost in a PBW monomial first
    generator_degrees: Ints


@kernel
def total_weights(monomials: Ints, weight: Ints) -> Ints:
    """For each monomial, the sum of a weight over its algebra generators."""
    result = np.zeros(len(monomials), np.int64)
    for i, monomial in enumerate(monomials):
        while monomial:
            result[i] += weight[lowest_bit(monomial)]
            monomial &= monomial - 1
    return result


def list_cosets(algebra: Algebra, subalgebra: Subalgebra, top: int) -> Cosets:
    """The cosets of B through degree `top`."""
    generators = np.array([g for g in subalgebra.outside if algebra.degrees[g] <= top], np.int64)
    monomials, first = algebra.monomials(tuple(sorted(generators)), top)
    weights = total_weights(monomials, algebra.may_weights).astype(np.int16)  # which sort fast
    for start, stop in pairwise(first.tolist()):
        monomials[start:stop] = monomials[start:stop][
            np.argsort(-weights[start:stop], kind="stable")
        ]
    bit_outside = np.zeros_like(algebra.degrees)
    bit_outside[generators] = 1 << np.arange(len(generators))
    outside = total_weights(monomials, bit_outside)
    return Cosets(
        monomials, outside, first, np.diff(first), generators, algebra.degrees[generators]
    )


@brief_kernel
def lane_starts(degrees: Ints, base: Ints) -> Ints:
    """The order of the elements u g as lanes, for algebra generators of these degrees.

    base[e] counts the g of degree e. Entry (l, e) of the result counts the u g of degree e whose u
    lies in the first l algebra generators. Those come first. Then come those whose outermost
    algebra generator is number l, in the order that they have without it.
    """
    result = np.empty((len(degrees) + 1, len(base)), np.int64)
    for e in range(len(base)):
        result[0, e] = base[e]
        for number, degree in enumerate(degrees):
            moved = result[number, e - degree] if e >= degree else 0
            result[number + 1, e] = result[number, e] + moved
    return result


@brief_kernel
def basis_size(dimensions: Ints, ranks: Ints, degree: int) -> int:
    """The dimension in one degree of a free module, less its generators of that very degree."""
    count = 0
    for lower in range(degree):
        count += ranks[lower] * dimensions[degree - lower]
    return count


@portable
def _lane_of(cosets: Cosets, starts: Ints, coset: int, degree: int) -> int:
    """The lane of u g, for the coset with this number and the first generator g of this degree."""
    lane, remaining = 0, cosets.outside[coset]
    while remaining:
        depth = lowest_bit(remaining)
        remaining &= remaining - 1
        degree += cosets.generator_degrees[depth]
        lane += starts[depth, degree]
    return lane


@brief_kernel
def basis_lanes(cosets: Cosets, starts: Ints, degree: int) -> Ints:
    """The lane of each basis element, if the generators of this very degree are left out."""
    own = starts[0, degree]
    lanes, row = np.empty(starts[-1, degree] - own, np.int64), 0
    for lower in range(degree):
        count, rank = cosets.dimensions[degree - lower], starts[0, lower]
        for i in range(count if rank else 0):
            lane = _lane_of(cosets, starts, cosets.first[degree - lower] + i, lower) - own
            for generator in range(rank):
                lanes[row + generator * count + i] = lane + generator
        row += rank * count
    return lanes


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
