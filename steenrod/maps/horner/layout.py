"""How the blocks of a contraction lie in memory, and how a map does.

Generators are given by their *ranks*: how many there are of each degree. All the arrays of ranks in
one contraction have one length, and start at one degree.

A *column* is a target generator y. Block m has a row for each column and each basis element of the
space in the degree e = m - |y|, in the order of the columns. Each lane is a vector of degree m.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from steenrod.arrays import LINE_WORDS, WORD_BYTES, Ints, Words, starts
from steenrod.maps.horner.matrices import Matrices, OwnedMatrices, convolved, rounded, words_of
from steenrod.resolution.tables import AlgebraTables


class RowRange(NamedTuple):
    """Some consecutive rows of a space, in each degree."""

    first: Ints
    heights: Ints

    @classmethod
    def leading(cls, heights: Ints) -> "RowRange":
        """The first so many rows in each degree."""
        return cls(np.zeros_like(heights), heights)


class Space(NamedTuple):
    """Where the coefficients of a composite lie: the algebra itself, or for d2 an extension of it.

    It has so many `rows` in each degree. An algebra generator acts by a table in each of the
    `linear` directories, which are as in `ActionTables`. The tables in the directory `carrying`
    have the form of algebra/actions.py on every device. They act on the rows of the `head`, and
    their sums carry into as many rows just before those.
    """

    rows: Ints
    head: RowRange  # the last rows
    linear: Ints
    carrying: Ints  # it is empty if nothing carries
    only_head_is_wanted: bool  # then the first directory must add nothing to the head

    @property
    def whole(self) -> RowRange:
        return RowRange.leading(self.rows)


class Columns(NamedTuple):
    """Some consecutive generators of the module that a composite maps into."""

    ranks: Ints
    lowest: int  # the degree of the first
    highest: int
    skipped: int  # how many generators of the lowest degree come before the first

    @classmethod
    def between(cls, ranks: Ints, start: int, stop: int) -> "Columns":
        """The generators with the numbers start <= i < stop."""
        first = starts(ranks)
        lowest, highest = (first.searchsorted([start, stop - 1], "right") - 1).tolist()
        return cls(np.diff(first.clip(start, stop)), lowest, highest, start - int(first[lowest]))

    @classmethod
    def every(cls, ranks: Ints) -> "Columns":
        return cls.between(ranks, 0, int(ranks.sum()))


def column_sizes(row_sizes: Ints, rows: Ints) -> Ints:
    """What one column of each degree takes, if one row of block m takes row_sizes[m].

    The space has so many `rows` in each degree.
    """
    return convolved(row_sizes[::-1], rows)[::-1]


def cut_columns(
    ranks: Ints, words: Ints, most_words: int, span: int, start: int = 0
) -> list[range]:
    """Cut the columns from number `start` on into pieces. `words` is for one column, by degree.

    A piece has at most so many words or else one column, and does not cross a multiple of `span`.
    """
    degrees, pieces = np.arange(len(ranks)).repeat(ranks), []
    ends = starts(words[degrees])
    while start < len(degrees):
        stop = min(
            ends.searchsorted(ends[start] + most_words, "right") - 1,
            degrees.searchsorted((degrees[start] // span + 1) * span),
        )
        pieces.append(range(start, max(int(stop), start + 1)))
        start = pieces[-1].stop
    return pieces


class PlacedMap(NamedTuple):
    """A map in a device's memory, as a contraction reads it or writes it.

    Each image is a row, with a run of whole words for each target. That holds the `part` of the
    space that the map's coefficients lie in.
    """

    images: Matrices  # by their degree
    row_lists: Ints  # by degree, as in a `View`: which rows are read
    targets: Ints
    part: RowRange
    has_all_targets: bool  # or only the columns of the contraction
    is_added_to: bool = False  # or overwritten, if it is a result
    # Unless this is empty, the coefficients lie by degree, as `coefficient_places` lists them. Then
    # entry (|y|, e) is the address of those of degree e, for the targets y of one degree.
    by_degree: Ints = np.zeros((0, 0), np.int64)

    @classmethod
    def in_algebra(cls, images: Matrices, targets: Ints, dimensions: Ints) -> "PlacedMap":
        """The map with these images, which are whole rows of a free module."""
        return cls(images, np.zeros_like(images.rows), targets, RowRange.leading(dimensions), True)


class MapLayout(NamedTuple):
    """A map whose images follow one another with no gap, as differentials do in a save."""

    sources: Ints
    targets: Ints
    rows: RowRange  # of the space: those that a coefficient has
    widths: Ints  # the words of one image, by the degree of its source
    starts: Ints  # the first word of each degree, and last the total

    @classmethod
    def of(cls, sources: Ints, targets: Ints, rows: RowRange) -> "MapLayout":
        widths = np.convolve(targets, words_of(rows.heights))[: len(sources)]
        return cls(sources, targets, rows, widths, starts(sources * widths))

    @property
    def words(self) -> int:
        return int(self.starts[-1])

    @property
    def nbytes(self) -> int:
        return WORD_BYTES * self.words

    def at(self, address: int, has_all_targets: bool = True) -> PlacedMap:
        """The map that starts at this address. A contraction adds to it."""
        images = Matrices(address + WORD_BYTES * self.starts[:-1], self.sources, self.widths)
        unlisted = np.zeros_like(self.sources)
        return PlacedMap(images, unlisted, self.targets, self.rows, has_all_targets, True)

    def by_degree(self, words: Words) -> dict[int, Words]:
        """Views of the images of each degree that has sources."""
        fields = self.sources.tolist(), self.widths.tolist(), self.starts.tolist()
        return {
            m: words[start : start + rank * width].reshape(rank, width)
            for m, (rank, width, start) in enumerate(zip(*fields, strict=False))
            if rank
        }


class DeviceRows:
    """counts[t] elements in each degree t of the free module that has these `ranks`.

    They can be factors of a matrix product. A row has `widths[t]` words, and then at least one
    more, which is not part of the element.
    """

    def __init__(self, tables: AlgebraTables, ranks: Ints, counts: Ints, zero: bool = True) -> None:
        self._backend, self.ranks = tables.backend, ranks
        self.widths = convolved(ranks, tables.block_words)
        self._owned = OwnedMatrices(self._backend, counts, row_strides(self.widths), zero)
        self.matrices = self._owned.matrices

    def read(self, t: int) -> Words:
        address, count, stride = (int(field[t]) for field in self.matrices)
        words = self._backend.download(address, count * stride)
        return words.reshape(count, stride)[:, : self.widths[t]]

    def write(self, rows: Mapping[int, NDArray[Any]], chosen: Any = slice(None)) -> None:
        """Replace the elements of some degrees. Those that are not `chosen` become zero.

        The rows may stop short.
        """
        for t, given in rows.items():
            padded = np.zeros((self.matrices.rows[t], self.matrices.strides[t]), np.uint64)
            padded[chosen, : given.shape[1]] = given
            self._backend.write(int(self.matrices.addresses[t]), padded)


def row_strides(widths: Ints) -> Ints:
    """The strides of `DeviceRows` of these widths."""
    return rounded(widths + 1, LINE_WORDS)
