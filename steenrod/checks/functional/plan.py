"""The partial results on the way from an element b to all the values φ(Sq(R) b).

The coproduct of φ has a factor 1 + w Σ ξ_(n-i)^(2^(i+k)) η_i^(2^k) for each algebra generator
P^k_n. Stage 0 has the product of all those with k >= `depth`, and each later stage multiplies by
one more. A stage keeps a vector for each monomial η^Q that the later factors can still supply. Its
entry at ξ^P is the coefficient of ξ^P in the pairing of b with η^Q times the factors so far.
"""

from typing import NamedTuple

import numpy as np

from steenrod.algebra.monomials import (
    GENERATOR_DEGREE,
    GENERATOR_POWER,
    GENERATORS,
    generator_number,
)
from steenrod.algebra.profile import Profile
from steenrod.arrays import Ints, starts
from steenrod.checks.functional.numbering import ABSENT, Numbering

TILE = 8  # entries; a vector is a whole number of tiles
LATE_SHARE = 0.4  # of the top degree
NUMBER_BITS = 32  # a vector's name is its group, and below that its number within the group


class Summand(NamedTuple):
    """A monomial ξ^P η^Q of a factor."""

    xi: int
    xi_degree: int
    eta: int
    eta_degree: int


class Vectors(NamedTuple):
    """The vectors of one stage, by ascending reserve and then by ascending degree of Q.

    The reserve is the least degree in ξ that the later factors add in supplying η^Q. A vector is
    shorter by that much, and those with the same reserve form a group.
    """

    eta: Ints
    degrees: Ints
    reserves: Ints

    def groups(self) -> tuple[Ints, Ints]:
        """The reserve of each group, and its first vector."""
        return np.unique(self.reserves, return_index=True)

    def names(self, eta: Ints) -> Ints:
        """The name of the vector for each of these monomials, or ABSENT."""
        order = self.eta.argsort()
        found = order[self.eta[order].searchsorted(eta).clip(max=len(order) - 1)]
        reserves, first = self.groups()
        group = reserves.searchsorted(self.reserves[found])
        return np.where(self.eta[found] == eta, group << NUMBER_BITS | found - first[group], ABSENT)


class PlannedStage:
    """One stage, for every b whose degree j is at most `top`, and the R of degree up to top - j."""

    def __init__(self, vectors: Vectors, mask: int, top: int) -> None:
        self.vectors, self.numbering = vectors, Numbering(mask, top)
        self.reserves, self.first_vectors = vectors.groups()
        self.tiles = -(-self.numbering.first[1:] // TILE)  # of a vector, by its last degree
        groups = len(self.reserves)
        cells = vectors.degrees * groups + self.reserves.searchsorted(vectors.reserves)
        counts = np.bincount(cells, minlength=(top + 1) * groups).reshape(-1, groups).cumsum(axis=0)
        last = top - np.add.outer(np.arange(top + 1), self.reserves)
        # Entry (j, group) is the group's first tile, and the last column is the size of the stage.
        self.layouts = np.zeros((top + 1, groups + 1), np.int64)
        self.layouts[:, 1:] = (counts * self.tiles[last.clip(0)] * (last >= 0)).cumsum(axis=1)


class Plan:
    """All the stages, and the algebra generator whose factor leads to each one after the first."""

    def __init__(self, profile: Profile, top: int, depth: int) -> None:
        self.profile, self.top, self.depth = profile, top, depth
        present = [bit for bit in profile.generators if GENERATOR_DEGREE[bit] <= top]
        digits = (bit for bit in present if GENERATOR_POWER[bit] < depth)
        self.digits = sorted(digits, key=lambda bit: _turn(*GENERATORS[bit], top))
        mask, vectors = sum(1 << bit for bit in present), Vectors(*np.zeros((3, 1), np.int64))
        self.stages = [PlannedStage(vectors, mask, top)]
        for digit in reversed(self.digits):
            mask, vectors = mask ^ 1 << digit, self._needed_by(vectors, digit)
            self.stages.insert(0, PlannedStage(vectors, mask, top))
        # The highest degree of a coefficient.
        self.last = int(np.flatnonzero(self.stages[-1].numbering.dimensions)[-1])

    def summands(self, digit: int) -> list[Summand]:
        """The monomials of a factor that are not zero over the algebra. The last of them is 1."""
        k, n = GENERATORS[digit]
        every = [Summand(*_power(i + k, n - i), *_power(k, i)) for i in range(n + 1)]
        kept = [each for each in every if not (each.xi | each.eta) & ~self.profile.mask]
        return [*kept, Summand(0, 0, 0, 0)]

    def _needed_by(self, later: Vectors, digit: int) -> Vectors:
        steps = np.array([(s.eta, s.eta_degree, s.xi_degree) for s in self.summands(digit)])
        every = (np.array(later)[:, None, :] + steps.T[:, :, None]).reshape(3, -1)
        eta, degrees, reserves = every
        every = every[:, (degrees + reserves <= self.top) & (eta & ~self.profile.mask == 0)]
        every = every[:, np.lexsort(every[1:])]
        first = np.unique(every[0], return_index=True)[1]
        return Vectors(*np.ascontiguousarray(every[:, np.sort(first)]))

    def pair_starts(self) -> Ints:
        """In the table of φ(Sq(P) Sq(S)) for stage 0, the first tile of each degree of S."""
        first = self.stages[0]
        return starts(first.numbering.dimensions * first.tiles[::-1])


def _turn(k: int, n: int, top: int) -> tuple[int, ...]:
    """When the factor of P^k_n is taken. Every generator that it can reach must be there by then.

    It multiplies by the ξ_(n-i)^(2^(i+k)), which may carry into higher powers. Otherwise, the large
    factors come first, since that leaves the fewest η^Q. But the very largest supply almost none,
    so they wait until the stages are small.
    """
    if k > 1:
        return -k, -n
    return 0, int(2 ** (k + n) > LATE_SHARE * top), -k - n, -k


def _power(k: int, n: int) -> tuple[int, int]:
    """The word and the degree of ξ_n^(2^k), where ξ_0 = 1."""
    return (1 << generator_number(k, n), ((1 << n) - 1) << k) if n else (0, 0)


def depth_for(profile: Profile, top: int, most_pairs: int) -> int:
    """The least depth, from 1 on, whose table for stage 0 has at most so many entries."""
    for depth in range(1, top.bit_length() + 1):
        mask = sum(1 << bit for bit in profile.generators if GENERATOR_POWER[bit] >= depth)
        numbering = Numbering(mask, top)
        if numbering.dimensions.astype(float) @ numbering.first[:0:-1] <= most_pairs:
            return depth
    return max(top.bit_length(), 1)
