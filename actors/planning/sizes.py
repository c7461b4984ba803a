"""The dimensions of a resolution, which follow from its ranks.

Every table is indexed [s, n - bottom]. In one internal degree, the row below is one stem further.
"""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from actors.planning.growth import Floats
from steenrod.algebra.monomials import GENERATOR_DEGREE
from steenrod.algebra.profile import Profile
from steenrod.resolution.subalgebra import Subalgebra

MARGIN = 2  # stems past the box that its rows reach in the rows below


def times(table: Floats, generators: Iterable[int]) -> Floats:
    """Count each entry again for every monomial in these generators, in that monomial's degree."""
    result = table.T.copy()  # so that each shifted sum is one contiguous run
    for generator in generators:
        degree = int(GENERATOR_DEGREE[generator])
        if degree < len(result):
            result[degree:] += result[:-degree].copy()
    return result.T


def below(table: Floats) -> Floats:
    """What the row below holds in the same internal degree."""
    result = np.zeros_like(table)
    result[1:, :-1] = table[:-1, 1:]
    return result


def recent(table: Floats, degrees: int) -> Floats:
    """The sum over the last few degrees."""
    sums = np.cumsum(table, axis=1)
    sums[:, degrees:] -= sums[:, :-degrees].copy()
    return sums


class Sizes:
    def __init__(self, profile: Profile, ranks: Floats) -> None:
        self.profile = profile
        self.stems = ranks.shape[1]
        self.ranks = np.pad(ranks, ((0, 0), (0, MARGIN)))

    @cached_property
    def free(self) -> Floats:
        """The dimension of F_s."""
        return times(self.ranks, self.profile.generators)

    @cached_property
    def targets(self) -> Floats:
        """The bits of one differential."""
        return below(self.free - self.ranks)

    @cached_property
    def differential_bytes(self) -> Floats:
        """Each lower generator of the row below has a block of whole words."""
        width = self.ranks.shape[1]
        words = (self.profile.dimensions[:width] + 63) >> 6
        words[0] = 0
        row_words = np.array([np.convolve(row, words)[:width] for row in self.ranks])
        return 8 * self.ranks * below(row_words)

    def matrix(self, subalgebra: Subalgebra) -> tuple[Floats, Floats]:
        """The rows and columns of d on B\\F_s, less the generators of the degree itself."""
        rows = times(self.ranks, subalgebra.outside) - self.ranks
        return rows, below(rows)


def matrix_rank(rows: Floats, columns: Floats) -> Floats:
    """Exact for an exact complex whose dimensions change by a constant ratio.

    The alternating sum is exact for any, but multiplies the error of an estimated rank.
    """
    return rows * columns / np.maximum(rows + columns, 1)
