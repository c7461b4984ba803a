"""The kernels of the test. A word holds one residue for each trial.

For one generator g, the work is a vector over the P(R) for each set of Q's, which is named by its
bits. At first the set is the Q's of a coefficient of d(g). The factor of each Q_n, from the last
one down, then turns bit n into a Q of the left factor. So the vectors end as φ(Q(E) P(R) d g).
"""

from typing import NamedTuple

import numpy as np

from steenrod.arrays import Ints
from steenrod.checks.modp_functional.trials import Packing, add, having_bit, signed
from steenrod.jit.decorators import kernel, portable
from steenrod.jit.memory import bit_count
from steenrod.jit.records import address_of
from steenrod.jit.search import last_start_within

COLUMN, DEGREE, RANK = range(3)
RUN = 512  # entries of a vector that are summed at once


class SplitBasis(NamedTuple):
    """The monomials of the algebra, each as a set of Q's and the number of a P(R)."""

    step: int
    dimensions: Ints  # by piece
    first: Ints
    sets: Ints  # by monomial, as in `PieceBasis`
    numbers: Ints
    set_degrees: Ints
    counts: Ints  # of the P(R) through each degree; they are numbered by degree
    pair_starts: Ints  # for each P(S), where its φ(P(R) P(S)) start
    xi_degrees: Ints  # [n, i]: of the power of ξ beside the i-th τ, in Δ of the n-th
    products: Ints  # [n, i, P(R)]: the number of the product with that power, or -1


class PackedFiltration(NamedTuple):
    """Generators, in the order of their blocks in a row, and their differentials as saved."""

    pieces: Ints  # COLUMN, DEGREE and RANK
    starts: Ints  # for each generator, the first word of its coefficients
    words: Ints
    bits: int  # of a coefficient


@kernel
def add_coproduct(
    packing: Packing, table: Ints, lookup: tuple[Ints, Ints, Ints], terms: Ints, multiples: Ints
) -> None:
    """Add the multiple of φ(T) that each (left word, right word, coefficient) of ΔT asks for."""
    words, numbers, pair_starts = lookup
    for k in range(terms.shape[1]):
        left = last_start_within(address_of(words), 0, len(words), terms[0, k])
        right = last_start_within(address_of(words), 0, len(words), terms[1, k])
        if words[left] == terms[0, k] and words[right] == terms[1, k]:
            at = pair_starts[numbers[right]] + numbers[left]
            table[at] = add(packing, table[at], multiples[terms[2, k]])


@portable
def _block(basis: SplitBasis, source: Ints, target: Ints) -> tuple[int, int]:
    """The first monomial and the length of the blocks that one piece has on another."""
    column, degree = source[COLUMN] - target[COLUMN], source[DEGREE] - target[DEGREE]
    if degree <= 0 or not 0 <= column < min(len(basis.dimensions), degree + 1):
        return 0, 0
    place = (degree - column) // basis.step
    return basis.first[column, place], basis.dimensions[column, place]


@portable
def _coefficient(filtration: PackedFiltration, generator: int, number: int) -> int:
    bit = number * filtration.bits
    word = filtration.words[filtration.starts[generator] + (bit >> 6)]
    return (word >> (bit & 63)) & ((1 << filtration.bits) - 1)


@portable
def _times_table(
    packing: Packing, basis: SplitBasis, table: Ints, weights: Ints, vector: Ints
) -> bool:
    """Set the vector to the sum of the table's rows times the weights, and clear those."""
    chosen = np.flatnonzero(weights)
    vector[:] = 0
    for start in range(0, len(vector) if len(chosen) else 0, RUN):
        run = vector[start : start + RUN]
        for bit in range(max(packing.width - 2, 0), -1, -1):
            for k in range(len(run)):
                run[k] = add(packing, run[k], run[k])
            for s in chosen:
                mask = having_bit(packing, weights[s], bit)
                row = table[basis.pair_starts[s] + start :]
                for k in range(len(run) if mask else 0):
                    run[k] = add(packing, run[k], row[k] & mask)
    weights[:] = 0
    return len(chosen) > 0


@portable
def _times_factors(
    packing: Packing, basis: SplitBasis, vectors: Ints, is_live: Ints, top: int
) -> None:
    """Multiply by 1 + Δτ for each τ. A vector that is not live is zero, whatever it holds."""
    for n in range(len(basis.xi_degrees) - 1, -1, -1):
        for left in range(0, len(vectors), 2 << n):
            room = top - basis.set_degrees[left]
            if room < 0:
                continue
            length, gains_q = basis.counts[room], room >= basis.set_degrees[1 << n]
            for right in range(1 << n):
                own, other = left | right, left | right | 1 << n
                vector, partner, is_odd = vectors[own], vectors[other], bit_count(right) & 1 == 1
                kept, moved = -is_live[own], -is_live[other]
                for k in range(length if kept | moved else 0):
                    old = vector[k] & kept
                    vector[k] = add(packing, old, partner[k] & moved)
                    partner[k] = add(packing, 0, signed(packing, old, is_odd))
                is_live[own], is_live[other] = -(kept | moved), -kept * gains_q
                for i in range(n):
                    if (right >> i) & 1 or not is_live[own | 1 << i]:
                        continue
                    if room >= basis.xi_degrees[n, i]:
                        if not is_live[own]:
                            vector[:length] = 0
                        is_live[own] = 1
                        source, products = vectors[own | 1 << i], basis.products[n, i]
                        is_odd = bit_count(right >> i) & 1 == 1
                        for k in range(basis.counts[room - basis.xi_degrees[n, i]]):
                            at = products[k]
                            if at >= 0:
                                term = signed(packing, source[k], is_odd)
                                vector[at] = add(packing, vector[at], term)


@kernel
def add_composites(
    packing: Packing,
    basis: SplitBasis,
    table: Ints,
    filtrations: tuple[PackedFiltration, PackedFiltration],
    targets: tuple[Ints, Ints],
    share: tuple[int, int],
    sums: Ints,
) -> None:
    """For every `share[1]`-th generator g, add the terms of φ(d d x) that pass through it.

    `targets` has the pieces of the generators y, and the multiples of each one's weight. A term
    goes into sums[x, c], where c is the coefficient that it still lacks.
    """
    (upper, middle), (lower, multiples) = filtrations, targets
    sets, size = len(basis.set_degrees), basis.counts[-1]
    weights, vectors = np.zeros((sets, size), np.int64), np.empty((sets, size), np.int64)
    is_live, cursors = np.zeros(sets, np.int64), np.zeros(len(upper.pieces), np.int64)
    last, lowest, g = upper.pieces[:, DEGREE].max(), lower[:, DEGREE].min(), 0
    for piece in middle.pieces:
        top, highest = last - piece[DEGREE], piece[DEGREE] - lowest
        for number in range(piece[RANK]):
            if (g + number) % share[1] != share[0] or highest <= 0:
                continue
            y, cursor = 0, 0
            for target in lower:
                first, length = _block(basis, piece, target)
                for k in range(target[RANK] if length else 0):
                    for monomial in range(first, first + length):
                        weight = multiples[y + k, _coefficient(middle, g + number, cursor)]
                        at = basis.sets[monomial], basis.numbers[monomial]
                        weights[at], cursor = add(packing, weights[at], weight), cursor + 1
                y += target[RANK]
            for q in range(sets):
                room, vector = highest - basis.set_degrees[q], vectors[q, : basis.counts[top]]
                is_live[q] = room >= 0 and _times_table(
                    packing, basis, table, weights[q, : basis.counts[room]], vector
                )
            _times_factors(packing, basis, vectors, is_live, top)
            x = 0
            for i, source in enumerate(upper.pieces):
                first, length = _block(basis, source, piece)
                for k in range(length):
                    q, cursor = basis.sets[first + k], cursors[i] + number * length + k
                    value = vectors[q, basis.numbers[first + k]] if is_live[q] else 0
                    for row in range(x, x + source[RANK] if value else x):
                        c = _coefficient(upper, row, cursor)
                        sums[row, c] = add(packing, sums[row, c], value)
                x += source[RANK]
        for i, source in enumerate(upper.pieces):
            cursors[i] += piece[RANK] * _block(basis, source, piece)[1]
        g += piece[RANK]
