"""Sparse linear maps on the Steenrod algebra or on a quotient of it, in many degrees at once.

The *tail* of a monomial Sq(T) is (T_2, T_3, ...). Milnor's formula has nearly the same solutions
for all the monomials with one tail, so they are searched for once.
"""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from steenrod.algebra.basis import MilnorBasis, exponent, position
from steenrod.algebra.monomials import SLOT_SHIFT, SLOTS
from steenrod.arrays import Int32s, Ints, starts
from steenrod.jit.decorators import kernel
from steenrod.jit.memory import load_i32, load_i64, store_i32, store_i64
from steenrod.jit.records import address_of, keep_alive

RUN = 1 << 10  # of the tails: those that one thread takes at a time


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


class _Binomials(NamedTuple):
    """Binomial coefficients, and where those that are not zero lie."""

    mod_4: Int32s
    # Entry (b, n, k) is the least k' >= k for which C(n, k') is not zero mod 2^(b+1), or else huge.
    following: Int32s
    # Entry (b, v, k, n) is the least n' >= n for which v C(n', k) has the bit b, or else huge.
    with_bit: Int32s


class _Tails(NamedTuple):
    """The tails of a basis, in the order of the monomials of its last degree."""

    words: Ints  # of those monomials
    index_table: Ints  # the basis's
    # The monomial of degree e that has tail i is numbers[origins[i] + e], through all degrees.
    origins: Ints
    numbers: Int32s


@kernel
def _product_terms(
    name: Times,
    tails: _Tails,
    binomials: _Binomials,
    run: tuple[int, int, int, int],
    ends: Ints,
    sources: Int32s,
) -> None:
    """Count or list the sources S of some targets T in Sq(r e_t) Sq(S).

    `run` is the targets' first tail, the one after their last, their last degree, and the basis's.
    Each source of target i advances ends[i], and is first written there unless `sources` is empty.

    It is a solution of Σ 2^j x_j = r, with the product of the C(T_(t+j), x_j) as its coefficient.
    The search goes from the last j down, and leaves a branch once its coefficient is zero or the
    lower j cannot make up the rest of r.
    """
    (r, t, bit), (start, stop, top, last), (mod_4, following, with_bit) = name, run, binomials
    degree, into, places = r * ((1 << t) - 1), address_of(sources), address_of(ends)
    index, size = address_of(tails.index_table), len(mod_4)
    # For each j: T_(t+j), and the most that the x below it can make up. Then the state of the
    # search there: the next x_j, what is left of r, the coefficient so far, and the source so far.
    slots, room = np.empty(SLOTS + 2, np.int64), np.zeros(SLOTS + 2, np.int64)
    x, lefts, values, moved = np.empty((4, SLOTS + 2), np.int64)
    moves = np.zeros(SLOTS + 2, np.int64)  # what x_j = 1 adds to the source
    for j in range(1, SLOTS + 1 - t):
        moves[j] = (1 << SLOT_SHIFT[j]) - (1 << SLOT_SHIFT[t + j])
    for tail in range(start, stop):
        target, deepest = tails.words[tail], 1
        lowest = last - exponent(target, 1)  # the degree of the tail
        most = top - lowest  # of T_1
        if most < 0:
            continue
        targets = address_of(tails.numbers) + 4 * (tails.origins[tail] + lowest)
        slots[0] = room[1] = most if t == 1 else exponent(target, t)
        while True:
            slots[deepest] = exponent(target, t + deepest) if r > 1 else 0
            room[deepest + 1] = room[deepest] + (slots[deepest] << deepest)
            if (2 << deepest) > r or not target >> SLOT_SHIFT[t + deepest + 1]:
                break
            deepest += 1
        j = deepest + (room[deepest + 1] < r)
        x[j], lefts[j], values[j], moved[j] = 0, r, 1, target
        while j <= deepest:
            left, value = lefts[j], values[j]
            least = max(x[j], (left - room[j] + (1 << j) - 1) >> j)
            chosen = np.int64(following[bit & value, slots[j], least])
            if (left := left - (chosen << j)) < 0:
                j += 1
                continue
            x[j], value = chosen + 1, value * mod_4[slots[j], chosen] & 3
            source = moved[j] + chosen * moves[j]
            if j > 1:
                j -= 1
                x[j], lefts[j], values[j], moved[j] = 0, left, value, source
                continue
            source, taken = source + degree - (left << SLOT_SHIFT[t]), left  # taken from T_1
            if t > 1:
                value, taken = value * mod_4[slots[0], left] & 3, 0
            possible = address_of(with_bit) + 4 * size * ((4 * bit + value) * size + taken)
            first_slot, numbers = load_i32(possible, 0), address_of(tails.numbers)
            if first_slot <= most and len(sources):
                numbers += 4 * (tails.origins[position(index, source)] + lowest - degree)
            while first_slot <= most:
                row = load_i32(targets, first_slot)
                place = load_i64(places, row)
                store_i64(places, row, place + 1)
                if len(sources):
                    store_i32(into, place, load_i32(numbers, first_slot))
                first_slot = load_i32(possible, first_slot + 1)


@kernel
def _after(outer: SparseOperator, inner: SparseOperator) -> tuple[Ints, Int32s]:
    middles, bounds = address_of(outer.sources), address_of(inner.first)
    ends = np.zeros(len(outer.sources) + 1, np.int64)  # of the terms that each middle gives
    for k in range(len(outer.sources)):
        middle = load_i32(middles, k)
        ends[k + 1] = ends[k] + load_i64(bounds, middle + 1) - load_i64(bounds, middle)
    first, sources = np.empty_like(outer.first), np.empty(ends[-1], np.int32)
    for i in range(len(first)):
        first[i] = load_i64(address_of(ends), outer.first[i])
    for k in range(len(outer.sources)):
        own = address_of(inner.sources) + 4 * (load_i64(bounds, load_i32(middles, k)) - ends[k])
        for place in range(ends[k], ends[k + 1]):
            store_i32(address_of(sources), place, load_i32(own, place))
    keep_alive(ends)
    return first, sources


def composite(operators: list[SparseOperator], count: int) -> SparseOperator:
    """The composite, in which the last is applied first, into the first `count` monomials."""
    outer, *rest = operators
    outer = SparseOperator(outer.first[: count + 1], outer.sources[: outer.first[count]])
    for inner in rest:
        outer = SparseOperator(*_after(outer, inner))
    return outer


def _binomials(size: int) -> _Binomials:
    table, columns = np.zeros((size, size), np.int32), np.arange(size, dtype=np.int32)
    table[:, 0] = 1
    for n in range(1, size):
        table[n, 1:] = (table[n - 1, 1:] + table[n - 1, :-1]) & 3

    def following(is_wanted: Int32s) -> Int32s:
        places = np.where(is_wanted, columns, 2 * size)
        return np.minimum.accumulate(places[..., ::-1], axis=-1)[..., ::-1].copy()

    multiples = np.arange(4, dtype=np.int32)[:, None, None] * table.T
    with_bit = following(np.array([multiples & 1, multiples & 2]))
    return _Binomials(table, following(np.array([table & 1, table])), with_bit)


def _tails(basis: MilnorBasis) -> _Tails:
    words, first_slot = basis[basis.top], (1 << SLOT_SHIFT[2]) - 1
    origins = starts((words & first_slot) + 1)[1:] - basis.top - 1
    numbers = np.empty(len(basis.words), np.int32)
    for degree in range(basis.top + 1):
        own = np.flatnonzero(words & first_slot >= basis.top - degree)
        numbers[origins[own] + degree] = basis.first[degree] + np.arange(len(own))
    return _Tails(words, basis.index, origins, numbers)


class OperatorBuilder:
    """Builds operators within a basis, with a backend's `parallel_for`."""

    def __init__(
        self, basis: MilnorBasis, parallel_for: Callable[[int, Callable[[int], None]], None]
    ) -> None:
        self._basis, self._parallel_for = basis, parallel_for
        self._binomials, self._tails = _binomials(basis.top + 2), _tails(basis)

    def build(self, tops: Mapping[OperatorName, int]) -> dict[OperatorName, SparseOperator]:
        """Each operator, into the degrees through its top. The basis must hold all its sources.

        A few products have most of the terms, so the threads share each one, a run at a time.
        """
        basis, tails, names = self._basis, self._tails, list(tops)
        ends = {name: np.zeros(basis.first[top + 1] + 2, np.int64) for name, top in tops.items()}
        sources = dict.fromkeys(names, np.empty(0, np.int32))
        products = [name for name in names if isinstance(name, Times)]
        runs = list(product(products, range(0, len(tails.words), RUN)))

        def search(skipped: int, number: int) -> None:
            name, start = runs[number]
            run = start, min(start + RUN, len(tails.words)), tops[name], basis.top
            _product_terms(name, tails, self._binomials, run, ends[name][skipped:], sources[name])

        def make_room(number: int) -> None:
            own = ends[name := names[number]]
            if isinstance(name, Lowering):
                own[:], sources[name] = np.arange(len(own)), self._raised(name, tops[name])
            else:
                sources[name] = np.empty(np.cumsum(own, out=own)[-1], np.int32)

        # The counts go two places on, so their sums put each start where listing leaves its end.
        self._parallel_for(len(runs), partial(search, 2))
        self._parallel_for(len(names), make_room)
        self._parallel_for(len(runs), partial(search, 1))
        return {name: SparseOperator(ends[name][:-1], sources[name]) for name in names}

    def _raised(self, name: Lowering, top: int) -> Int32s:
        """The one source of each target through degree `top`."""
        basis = self._basis
        places = basis.positions(basis.words[: basis.first[top + 1]] + (1 << SLOT_SHIFT[name.slot]))
        firsts = basis.first[-name.degree :][: top + 1].repeat(basis.dimensions[: top + 1])
        return np.add(places, firsts, dtype=np.int32)
