"""The compiled work on the host for on_device.py, and the projection of differentials.

Rows of matrices are numbered as in pbw.py.
"""

import numpy as np

from steenrod.arrays import Bits, Ints, Words, word_count
from steenrod.device.views import add_bit, after, get_bit, lane_stride
from steenrod.jit.decorators import kernel
from steenrod.jit.records import address_of
from steenrod.resolution.cosets import Cosets, basis_size
from steenrod.resolution.quotient.zero_steps import QuotientPsi


@kernel
def project(
    rows: Words, ranks: Ints, places: Ints, first: Ints, block_words: Ints, result: Words
) -> None:
    """Set in `result` the bits of some differentials that survive in a quotient algebra.

    `ranks` are those of the targets, through one degree below the differentials. The quotient's
    monomials of degree k are at places[first[k]:first[k + 1]] in a block of block_words[k] words.
    """
    for i in range(len(rows)):
        source, target = address_of(rows[i]), address_of(result[i])
        for lower, rank in enumerate(ranks):
            k = len(ranks) - lower
            count = first[k + 1] - first[k]
            for _ in range(rank):
                for j in range(count):
                    add_bit(target, j, get_bit(source, places[first[k] + j]))
                source, target = after(source, block_words[k]), after(target, word_count(count))


@kernel
def milnor_forms(cosets: Cosets, psi: QuotientPsi, positions: Ints, result: Words) -> None:
    """Set row c of `result` to the PBW monomial of coset number c, in the Milnor basis."""
    for k in range(1, len(cosets.dimensions)):
        count, first = cosets.dimensions[k], cosets.first[k]
        for j in range(count):
            row = after(psi.blocks.addresses[k], j * lane_stride(count))
            for c in range(first, first + count):
                add_bit(address_of(result[c]), positions[first + j], get_bit(row, psi.lanes[c]))


@kernel
def multiples_of_free_rows(
    cosets: Cosets, divisors: Ints, ranks: Ints, degree: int, free_bits: Ints
) -> Bits:
    """Mark the rows P·u·g of a matrix for which u·g is a free row in its own degree.

    divisors[l, c] is the place in its degree of coset c without generator l, or -1. free_bits[l] is
    the address of the free rows that many degrees lower, as bits, or 0 if they are not known.
    """
    result = np.zeros(basis_size(cosets.dimensions, ranks, degree), np.uint8)
    for depth in np.flatnonzero(free_bits):
        step, bits = cosets.generator_degrees[depth], free_bits[depth]
        row, lower_row = 0, 0
        for lower in range(degree - step):
            count, first = cosets.dimensions[degree - lower], cosets.first[degree - lower]
            lower_count, rank = cosets.dimensions[degree - step - lower], ranks[lower]
            for j in range(count if rank else 0):
                divisor = divisors[depth, first + j]
                for i in range(rank if divisor >= 0 else 0):
                    result[row + i * count + j] |= get_bit(
                        bits, lower_row + i * lower_count + divisor
                    )
            row += rank * count
            lower_row += rank * lower_count
    return result


@kernel
def write_cycles(
    cosets: Cosets,
    forms: Words,
    ranks: Ints,
    lanes: Ints,
    pivot_rows: Ints,
    free_rows: Ints,
    relations: Words,
    as_lanes: Words,
    in_milnor_basis: Words,
) -> None:
    """Write the cycles of some free rows, given their relations, in both forms.

    `ranks` reach one degree below the cycles, and `forms` is from `milnor_forms`.
    """
    coset, block, words = np.empty_like(lanes), np.empty_like(lanes), np.empty_like(lanes)  # by row
    row, start = 0, 0
    for lower, rank in enumerate(ranks):
        count, first = cosets.dimensions[len(ranks) - lower], cosets.first[len(ranks) - lower]
        for _ in range(rank):
            for j in range(count):
                coset[row + j], block[row + j], words[row + j] = first + j, start, word_count(count)
            row, start = row + count, start + word_count(count)
    terms = np.empty(len(pivot_rows) + 1, np.int64)
    for i in range(len(free_rows)):
        terms[0], found = free_rows[i], 1
        for column in range(len(pivot_rows)):
            terms[found] = pivot_rows[column]
            found += get_bit(address_of(relations[i]), column)
        for term in terms[:found]:
            add_bit(address_of(as_lanes[i]), lanes[term], 1)
            for word in range(words[term]):
                in_milnor_basis[i, block[term] + word] ^= forms[coset[term], word]
