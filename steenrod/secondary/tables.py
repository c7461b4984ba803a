"""Tables for Milnor's product formula, one anti-diagonal at a time.

The *tail* of Sq(r_1, r_2, ...) is (r_2, r_3, ...). Within one degree it determines the monomial.
Tails are numbered by degree, so the monomials of degree d have the first dim A_d tails. A tail is
of *level* n if it ends at or before r_n.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steenrod.algebra.basis import index_table, monomials_in, positions
from steenrod.algebra.monomials import SLOT_SHIFT, SLOT_WIDTH, SLOTS
from steenrod.algebra.profile import STEENROD, Profile
from steenrod.arrays import Ints, starts

TAILS = Profile.of((0,), truncated=False)
MAX_TABLE_DEGREE = 362  # the fields of a term fit one word

# A term is one word. From the lowest bit: its coefficient, the degree that moves from the left
# factor to the right, the right tail that it reads, and where its map of left tails starts.
DROP_SHIFT, TAIL_SHIFT, MAP_SHIFT = 2, 12, 32
DROP_MASK, TAIL_MASK = (1 << TAIL_SHIFT - DROP_SHIFT) - 1, (1 << MAP_SHIFT - TAIL_SHIFT) - 1


def top_level(degree: int) -> int:
    """The last slot that a monomial of this degree can use."""
    return max((degree + 1).bit_length() - 1, 1)


def _level_profile(level: int) -> Profile:
    return Profile.of(TAILS.heights[:level])


def widths_through(top: int) -> Ints:
    """Entry (n, d) counts the tails of level n through degree d."""
    levels = range(top_level(top) + 1)
    return np.array([_level_profile(level).dimensions[: top + 1].cumsum() for level in levels])


def state_words(degree: int, level: int) -> int:
    """The number of pairs (left tail of that level, right monomial) through this total degree."""
    return int(STEENROD.dimensions[: degree + 1] @ widths_through(degree)[level][::-1])


def binomials_mod_4(size: int) -> Ints:
    table = np.zeros((size, size), np.int64)
    table[:, 0] = 1
    for n in range(1, size):
        table[n, 1:] = table[n - 1, 1:] + table[n - 1, :-1] & 3
    return table


def _expand(counts: Ints) -> tuple[Ints, Ints]:
    """All pairs (i, k) with k < counts[i]."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) - starts(counts)[owners]


class _Fillings(NamedTuple):
    """The ways to fill one anti-diagonal of Milnor's matrix that count mod 4."""

    total: Ints
    coefficient: Ints
    drop: Ints  # the degree taken from the left factor
    left: Ints  # the tail taken from the left factor, and its degree
    left_degree: Ints
    right: Ints
    right_degree: Ints


def _fillings(n: int, top: int, binomials: Ints) -> _Fillings:
    """By total, and within one total the filling that takes nothing from the left comes first."""
    most = top // ((1 << n) - 1)
    found = _Fillings(*np.array([[0], [1], [0], [0], [0], [0], [0]]))
    for row in range(n + 1):
        column = n - row
        old, entry = _expand(most + 1 - found.total)
        coefficient = found.coefficient[old] * binomials[found.total[old] + entry, entry] & 3
        old, entry, coefficient = (array[coefficient > 0] for array in (old, entry, coefficient))
        total, _, drop, left, left_degree, right, right_degree = (field[old] for field in found)
        taken = (entry << column) * ((1 << row) - 1)
        if row > 1:
            left, left_degree = left + (entry << column + SLOT_SHIFT[row]), left_degree + taken
        if column > 1:
            right = right + (entry << SLOT_SHIFT[column])
            right_degree = right_degree + entry * ((1 << column) - 1)
        found = _Fillings(
            total + entry, coefficient, drop + taken, left, left_degree, right, right_degree
        )
    order = np.lexsort((found.drop, found.total))
    return _Fillings(*(field[order] for field in found))


class Diagonals(NamedTuple):
    """The terms of anti-diagonal n for tail i are terms[first[k] : first[k + 1]], where
    k = (n - 2) * (the number of tails) + i."""

    first: Ints
    terms: Ints


class ProductTables:
    """For products through degree `top`."""

    def __init__(self, top: int) -> None:
        assert top <= MAX_TABLE_DEGREE
        self.top, size = top, top + 1
        self.dimensions = STEENROD.dimensions[:size]
        self.index = index_table(TAILS)
        self.tails, self.tail_first = monomials_in(TAILS.generators, top)
        self.tail_degrees = _expand(np.diff(self.tail_first))[0]
        self.widths = widths_through(top)

        monomials, self.basis_first = monomials_in(STEENROD.generators, top)
        first_exponents = monomials & (1 << SLOTS) - 1
        self.tail_of_monomial = self._number(
            monomials - first_exponents, _expand(self.dimensions)[0] - first_exponents
        )

        self.binomials = binomials_mod_4(size)

        # Entry (n, d, j): in a state of level n and total degree d, the first row of degree j.
        gaps = np.subtract.outer(np.arange(size), np.arange(size))
        blocks = np.tril(self.widths[:, gaps.clip(0)] * self.dimensions)
        self.block_starts = blocks.cumsum(axis=2) - blocks
        self.state_words = blocks.sum(axis=2)

        self.left_maps, self.diagonals = self._diagonals()

    def _number(self, tails: Ints, degrees: Ints) -> Ints:
        return self.tail_first[degrees] + positions(self.index, tails)

    def _diagonals(self) -> tuple[NDArray[np.int32], dict[int, Diagonals]]:
        maps = [np.zeros(0, np.int32)]
        counts, terms = ([np.zeros(0, np.int64)] for _ in range(2))
        for n in range(2, top_level(self.top) + 1):
            fillings = _fillings(n, self.top, self.binomials)
            left_maps, map_starts = self._left_maps(n, fillings)
            map_starts += sum(map(len, maps))
            maps.append(left_maps)

            exponents = self.tails >> SLOT_SHIFT[n] & (1 << SLOT_WIDTH[n]) - 1
            per_total = np.bincount(fillings.total)
            counts.append(per_total[exponents])
            tail, filling = _expand(counts[-1])
            exponent = exponents[tail]
            filling += starts(per_total)[exponent]
            source = self._number(
                self.tails[tail] - (exponent << SLOT_SHIFT[n]) + fillings.right[filling],
                self.tail_degrees[tail] - exponent * (2**n - 1) + fillings.right_degree[filling],
            )
            fields = fillings.coefficient | fillings.drop << DROP_SHIFT | map_starts << MAP_SHIFT
            terms.append(fields[filling] | source << TAIL_SHIFT)
        mod_4 = Diagonals(starts(np.concatenate(counts)), np.concatenate(terms))
        odd = mod_4.terms & 1
        mod_2 = Diagonals(starts(odd)[mod_4.first], mod_4.terms[odd == 1])
        return np.concatenate(maps), {2: mod_2, 4: mod_4}

    def _left_maps(self, n: int, fillings: _Fillings) -> tuple[NDArray[np.int32], Ints]:
        """For each filling, the level-n tail that each tail of level n - 1 is left over from."""
        taken, example, kind = np.unique(fillings.left, return_index=True, return_inverse=True)
        taken_degrees = fillings.left_degree[example]
        lengths = self.widths[n - 1][self.top - taken_degrees]
        which, rest = _expand(lengths)
        lower, lower_first = monomials_in(_level_profile(n - 1).generators, self.top)
        degrees = _expand(np.diff(lower_first))[0][rest] + taken_degrees[which]
        first = np.concatenate([[0], self.widths[n]])
        numbers = first[degrees] + positions(self.index, lower[rest] + taken[which])
        return numbers.astype(np.int32), starts(lengths)[kind]
