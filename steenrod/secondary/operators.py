"""Sparse linear maps on the Steenrod algebra or on a quotient of it, in many degrees at once."""

from typing import NamedTuple

import numpy as np

from steenrod.algebra.basis import MilnorBasis, exponent, position
from steenrod.algebra.monomials import SLOT_SHIFT, SLOTS
from steenrod.arrays import Int32s, Ints, starts
from steenrod.jit.decorators import kernel
from steenrod.jit.records import address_of, keep_alive

USUAL_TERMS = 24  # for each monomial; a product with more is enumerated twice


class Times(NamedTuple):
    """Left multiplication by Sq(r e_t), as one binary digit of Milnor's formula read mod 4."""

    r: int
    t: int
    bit: int = 0

    @property
    def degree(self) -> int:
        return self.r * ((1 << self.t) - 1)


class Lowering(NamedTuple):
    """The map that sends Sq(S) to Sq(S - e_slot)."""

    slot: int

    @property
    def degree(self) -> int:
        return 1 - (1 << self.slot)


OperatorName = Times | Lowering


class SparseOperator(NamedTuple):
    """A linear map into the first so many monomials, which are numbered through all degrees.

    Monomial i occurs in the image of each of sources[first[i] : first[i + 1]].
    """

    first: Ints
    sources: Int32s


@kernel
def _product_terms(
    name: Times, basis: tuple[Ints, Ints, Ints], binomials: Ints, gaps: Ints, found: SparseOperator
) -> None:
    """List the terms of Sq(r e_t) Sq(S) by target. Sources that do not fit are only counted.

    Each is a solution of Σ 2^j x_j = r, with the product of the C(T_(t+j), x_j) as its coefficient.
    `gaps[n, k]` leads to the next k whose binomial is not zero.
    """
    (r, t, bit), (words, first, index), (ends, sources) = name, basis, found
    x, degree, count = np.zeros(SLOTS + 2, np.int64), r * ((1 << t) - 1), 0
    for lower in range(len(first) - 1 - degree):
        for number in range(first[lower + degree], first[lower + degree + 1]):
            target, deepest = words[number], 0
            while (2 << deepest) <= r and target >> SLOT_SHIFT[t + deepest + 1]:
                deepest += 1
            # An odometer over x_1, x_2, ...; x_0 is whatever they leave of r.
            left, source, j, own = r, target, 0, exponent(target, t)
            while j <= deepest:
                coefficient = binomials[own, left]
                if coefficient and bit:
                    for i in range(1, deepest + 1):
                        coefficient *= binomials[exponent(target, t + i), x[i]]
                if (coefficient >> bit) & 1:
                    if count < len(sources):
                        place = position(address_of(index), source - (left << SLOT_SHIFT[t]))
                        sources[count] = first[lower] + place
                    count += 1
                j = 1
                while j <= deepest:
                    step = gaps[exponent(target, t + j), x[j]]
                    if (step << j) > left:
                        step = -x[j]
                    x[j] += step
                    left -= step << j
                    source += (step << SLOT_SHIFT[j]) - (step << SLOT_SHIFT[t + j])
                    if x[j]:
                        break
                    j += 1
            ends[number + 1] = count
    keep_alive(index)


@kernel
def _after(outer: SparseOperator, inner: SparseOperator) -> tuple[Ints, Int32s]:
    first = np.zeros(len(outer.first), np.int64)
    for i in range(len(first) - 1):
        first[i + 1] = first[i]
        for k in range(outer.first[i], outer.first[i + 1]):
            first[i + 1] += inner.first[outer.sources[k] + 1] - inner.first[outer.sources[k]]
    sources, count = np.empty(first[-1], np.int32), 0
    for middle in outer.sources:
        for k in range(inner.first[middle], inner.first[middle + 1]):
            sources[count] = inner.sources[k]
            count += 1
    return first, sources


def composite(operators: list[SparseOperator], count: int) -> SparseOperator:
    """The composite, in which the last is applied first, into the first `count` monomials."""
    outer, *rest = operators
    outer = SparseOperator(outer.first[: count + 1], outer.sources[: outer.first[count]])
    for inner in rest:
        outer = SparseOperator(*_after(outer, inner))
    return outer


def _binomials_mod_4(size: int) -> Ints:
    table = np.zeros((size, size), np.int64)
    table[:, 0] = 1
    for n in range(1, size):
        table[n, 1:] = (table[n - 1, 1:] + table[n - 1, :-1]) & 3
    return table


def _gaps_to_nonzero(table: Ints) -> Ints:
    """For each entry, how far along its row the next nonzero one is. If none is, very far."""
    columns = np.arange(table.shape[1])
    later = np.where(table > 0, columns, 2 * len(columns))
    later = np.minimum.accumulate(later[:, ::-1], axis=1)[:, ::-1]
    return np.pad(later[:, 1:], ((0, 0), (0, 1)), "edge") - columns


class OperatorBuilder:
    """Builds operators within a basis. Any thread may use it."""

    def __init__(self, basis: MilnorBasis) -> None:
        self._basis = basis
        mod_4 = _binomials_mod_4(basis.top + 2)
        self._binomials = [(mod_4 % m, _gaps_to_nonzero(mod_4 % m)) for m in (2, 4)]

    def build(self, name: OperatorName, top: int) -> SparseOperator:
        """The operator into the degrees through `top`. Its sources must lie within the basis."""
        basis, first = self._basis, self._basis.first[: top + 2]
        if isinstance(name, Lowering):
            places = basis.positions(basis.words[: first[-1]] + (1 << SLOT_SHIFT[name.slot]))
            places += basis.first[-name.degree :][: top + 1].repeat(basis.dimensions[: top + 1])
            return SparseOperator(starts(np.ones_like(places)), places.astype(np.int32))
        ends, room = np.zeros(first[-1] + 1, np.int64), USUAL_TERMS * first[-1]
        while True:  # Only the part of the room that is written takes any memory.
            found = SparseOperator(ends, np.empty(room, np.int32))
            tables = basis.words, first, basis.index
            _product_terms(name, tables, *self._binomials[name.bit], found)
            if ends[-1] <= room:
                return SparseOperator(ends, found.sources[: ends[-1]].copy())
            room = ends[-1]
