"""Sparse linear maps on the Steenrod algebra or on a quotient of it, in many degrees at once."""

import threading
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from steenrod.algebra.basis import MilnorBasis, exponent, position
from steenrod.algebra.monomials import SLOT_SHIFT, SLOTS
from steenrod.arrays import Int32s, Ints
from steenrod.jit.decorators import kernel
from steenrod.jit.records import address_of, keep_alive

RUN = 1 << 14  # of the target monomials: those that one thread takes at a time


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


@kernel
def _product_terms(
    name: Times,
    basis: tuple[Ints, Ints, Ints],
    binomials: _Binomials,
    start: int,
    counts: Ints,
    sources: Int32s,
) -> int:
    """List the sources S of some targets T in Sq(r e_t) Sq(S), from the target number `start` on.

    Each is a solution of Σ 2^j x_j = r, with the product of the C(T_(t+j), x_j) as its coefficient.
    The search goes from the last j down, and leaves a branch once its coefficient is zero or the
    lower j cannot make up the rest of r.

    `counts` gets how many each target has. Returns their total, even if `sources` is too short.
    """
    (r, t, bit), (words, first, index), (mod_4, following), count = name, basis, binomials, 0
    degree, own_degree = r * ((1 << t) - 1), np.searchsorted(first, start, "right") - 1
    # For each j: T_(t+j), and the most that the x below it can make up. Then the state of the
    # search there: the next x_j, what is left of r, the coefficient so far, and the source so far.
    slots, room = np.empty(SLOTS + 2, np.int64), np.zeros(SLOTS + 2, np.int64)
    x, lefts, values, moved = np.empty((4, SLOTS + 2), np.int64)
    moves = np.zeros(SLOTS + 2, np.int64)  # what x_j = 1 adds to the source
    for j in range(1, SLOTS + 1 - t):
        moves[j] = (1 << SLOT_SHIFT[j]) - (1 << SLOT_SHIFT[t + j])
    for row in range(len(counts)):
        while start + row >= first[own_degree + 1]:
            own_degree += 1
        target, deepest, earlier = words[start + row], 1, count
        slots[0] = room[1] = exponent(target, t)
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
            elif (value * mod_4[slots[0], left] >> bit) & 1:
                if count < len(sources):
                    place = position(address_of(index), source - (left << SLOT_SHIFT[t]))
                    sources[count] = first[own_degree - degree] + place
                count += 1
        counts[row] = count - earlier
    keep_alive(index)
    return count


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


def _binomials(size: int) -> _Binomials:
    table, columns = np.zeros((size, size), np.int32), np.arange(size, dtype=np.int32)
    table[:, 0] = 1
    for n in range(1, size):
        table[n, 1:] = (table[n - 1, 1:] + table[n - 1, :-1]) & 3
    nonzero = np.where([table & 1, table], columns, 2 * size)
    return _Binomials(table, np.minimum.accumulate(nonzero[..., ::-1], axis=2)[..., ::-1].copy())


class OperatorBuilder:
    """Builds operators within a basis, with a backend's `parallel_for`."""

    def __init__(
        self, basis: MilnorBasis, parallel_for: Callable[[int, Callable[[int], None]], None]
    ) -> None:
        self._basis, self._parallel_for = basis, parallel_for
        self._binomials, self._own = _binomials(basis.top + 2), threading.local()

    def build(self, tops: Mapping[OperatorName, int]) -> dict[OperatorName, SparseOperator]:
        """Each operator, into the degrees through its top. The basis must hold all its sources.

        A few products have most of the terms, so the threads share each one, a run at a time.
        """
        names, first = list(tops), self._basis.first
        ends = {name: np.zeros(first[top + 1] + 1, np.int64) for name, top in tops.items()}
        runs = [(name, start) for name in names for start in range(0, len(ends[name]) - 1, RUN)]
        parts: dict[OperatorName, dict[int, Int32s]] = {name: {} for name in names}
        built: dict[OperatorName, SparseOperator] = {}

        def build_run(number: int) -> None:
            name, start = runs[number]
            parts[name][start] = self._sources(name, start, ends[name][start + 1 :][:RUN])

        def join(number: int) -> None:
            name = names[number]
            sources = np.concatenate([part for _, part in sorted(parts.pop(name).items())])
            built[name] = SparseOperator(np.cumsum(ends[name], out=ends[name]), sources)

        self._parallel_for(len(runs), build_run)
        self._parallel_for(len(names), join)
        return built

    def _sources(self, name: OperatorName, start: int, counts: Ints) -> Int32s:
        """The sources of some targets, from number `start` on. `counts` gets how many each has."""
        basis, stop = self._basis, start + len(counts)
        if isinstance(name, Lowering):
            counts[:] = 1
            degrees = basis.first.searchsorted(np.arange(start, stop), "right") - 1
            places = basis.positions(basis.words[start:stop] + (1 << SLOT_SHIFT[name.slot]))
            return np.add(places, basis.first[degrees - name.degree], dtype=np.int32)
        tables = basis.words, basis.first, basis.index
        room: Int32s = getattr(self._own, "room", np.empty(0, np.int32))  # each thread keeps one
        while (total := _product_terms(name, tables, self._binomials, start, counts, room)) > len(
            room
        ):
            room = self._own.room = np.empty(2 * total, np.int32)
        return room[:total].copy()
