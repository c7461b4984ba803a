"""How the blocks of a contraction lie in memory, and how a map does.

Generators are given by their *ranks*: how many there are of each degree. All the arrays of ranks in
one computation have one length, and start at one degree.

A *column* is a target generator w. Block m has a row for each column and each basis element of the
space in the degree e = m - |w|, in the order of the columns. Each lane is a vector of degree m.
"""

from typing import NamedTuple

import numpy as np

from steenrod.arrays import LINE_WORDS, WORD_BYTES, Ints, Words, starts
from steenrod.secondary.horner.spaces import RowRange


class Columns(NamedTuple):
    """Some consecutive target generators."""

    ranks: Ints
    lowest: int  # the degree of the first
    highest: int
    skipped: int  # how many generators of the lowest degree come before the first

    @classmethod
    def between(cls, ranks: Ints, start: int, stop: int) -> "Columns":
        """The generators with the numbers start <= i < stop, of which there must be some."""
        first = starts(ranks)
        lowest, highest = (first.searchsorted([start, stop - 1], "right") - 1).tolist()
        return cls(np.diff(first.clip(start, stop)), lowest, highest, start - int(first[lowest]))

    def heights(self, rows: Ints) -> Ints:
        """The rows of each block, for a space that has so many in each degree."""
        return np.convolve(self.ranks, rows)[: len(self.ranks)]


class MapBlocks(NamedTuple):
    """The address of each block and the words in one of its rows, which is 0 if it is left out."""

    addresses: Ints
    strides: Ints


def block_offsets(heights: Ints, strides: Ints) -> Ints:
    """The word at which each block starts, and last the total.

    A product adds whole vectors to narrower rows too, so each block has a line to spare.
    """
    words = heights * strides
    return starts((words + 2 * LINE_WORDS - 1 & -LINE_WORDS) * (words > 0))


class MapLayout(NamedTuple):
    """A map whose coefficients are some rows of a space, laid out as differentials are.

    The images follow one another. Each has a run of whole words for each target.
    """

    sources: Ints
    targets: Ints
    rows: RowRange
    widths: Ints  # the words of one image, by the degree of its source
    starts: Ints  # the first word of each degree, and last the total

    @classmethod
    def of(cls, sources: Ints, targets: Ints, rows: RowRange) -> "MapLayout":
        widths = np.convolve(targets, (rows.heights + 63) >> 6)[: len(sources)]
        return cls(sources, targets, rows, widths, starts(sources * widths))

    @property
    def words(self) -> int:
        return int(self.starts[-1])

    @property
    def nbytes(self) -> int:
        return WORD_BYTES * self.words

    def by_degree(self, words: Words) -> dict[int, Words]:
        """Views of the images of each degree that has sources."""
        fields = self.sources.tolist(), self.widths.tolist(), self.starts.tolist()
        return {
            m: words[start : start + rank * width].reshape(rank, width)
            for m, (rank, width, start) in enumerate(zip(*fields, strict=False))
            if rank
        }


class PlacedMap(NamedTuple):
    """A map in a device's memory. Its targets are all of them, or just the current columns."""

    layout: MapLayout
    address: int
    has_all_targets: bool
    # Unless this is empty, the coefficients lie by degree, as `coefficient_places` lists them. Then
    # entry (|w|, e) is the word at which those of degree e start, for the targets of degree |w|.
    by_degree: Ints = np.zeros((0, 0), np.int64)
