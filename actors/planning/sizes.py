"""The dimensions of a resolution, which follow from its ranks."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from actors.planning.growth import Floats
from steenrod.algebra.monomials import GENERATOR_DEGREE
from steenrod.algebra.profile import Profile
from steenrod.arrays import WORD_BYTES, word_count
from steenrod.resolution.skipping import ideal_at, profile_modulo
from steenrod.resolution.subalgebra import Subalgebra

MARGIN = 2  # A filtration of the box reaches so many stems further in the two below it.


def times(table: Floats, generators: Iterable[int]) -> Floats:
    """Count each entry again for every monomial in these generators, in that monomial's degree."""
    result = table.T.copy()  # Each shifted sum is then one contiguous run.
    for generator in generators:
        degree = int(GENERATOR_DEGREE[generator])
        if degree < len(result):
            result[degree:] += result[:-degree].copy()
    return result.T


def below(table: Floats) -> Floats:
    """For each bidegree (s, t), the entry of (s - 1, t), which lies one stem further."""
    result = np.zeros_like(table)
    result[1:, :-1] = table[:-1, 1:]
    return result


def recent(table: Floats, stems: int) -> Floats:
    """For each bidegree, the sum over so many stems that end with its own."""
    sums = np.cumsum(table, axis=1)
    sums[:, stems:] -= sums[:, :-stems].copy()
    return sums


class ResolutionSizes:
    """Tables of dimensions for given ranks. They have `MARGIN` more stems than the box.

    `ideals` are those of a ranks-only run.
    """

    def __init__(self, profile: Profile, ranks: Floats, ideals: Sequence[str] = ()) -> None:
        self.profile, self._ideals = profile, [ideal_at(ideals, s) for s in range(len(ranks))]
        self.is_swept = np.array([[not ideal] for ideal in self._ideals])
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
        """The bytes of all the differentials. Each has whole words for each generator below."""
        width, words = self.ranks.shape[1], np.zeros_like(self.ranks)
        block_words = {
            ideal: [
                0,
                *map(word_count, profile_modulo(ideal, self.profile).dimensions[1:width].tolist()),
            ]
            for ideal in set(self._ideals)
        }
        for s, ideal in enumerate(self._ideals[1:]):
            words[s] = np.convolve(self.ranks[s], block_words[ideal])[:width]
        return WORD_BYTES * self.ranks * below(words)

    @cached_property
    def residual_bytes(self) -> Floats:
        return self.ranks * below(self.targets) * self.is_swept / 8

    def matrix(self, subalgebra: Subalgebra) -> tuple[Floats, Floats]:
        """The rows and columns of d on B\\F_s, less the generators of the degree itself."""
        rows = times(self.ranks, subalgebra.outside) - self.ranks
        return rows, below(rows)


def matrix_rank(rows: Floats, columns: Floats) -> Floats:
    """The rank of a map in an exact complex whose dimensions change by a constant ratio.

    The alternating sum is right for any exact complex, but multiplies the error of an estimate.
    """
    return rows * columns / np.maximum(rows + columns, 1)
