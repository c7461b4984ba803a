"""The layout of a matrix over the algebra, such as the residual or the result of ψ.

The matrix has an entry for each element x and each generator h, which is the coefficient of h in x
and takes whole words. Entries are ordered by their own degree, then by the degree of x, then by h,
then by x. So any range of entries is a range of words, and has wide lanes.
"""

import itertools
from typing import NamedTuple

import numpy as np

from steenrod.arrays import Ints, Words
from steenrod.device.lanes import MatrixEntry
from steenrod.jit.decorators import brief_kernel
from steenrod.jit.records import new_table, write
from steenrod.resolution.tables import AlgebraTables


class _EntryPlaces(NamedTuple):
    counts: Ints  # how many x there are of each degree
    ranks: Ints  # how many h
    block_words: Ints  # the words in an entry of each degree
    lowest: int  # the lowest degree of an entry
    blocks: Ints  # [degree of x, degree of the entry]: the first word of those entries


@brief_kernel
def _list_entries(places: _EntryPlaces) -> tuple[Ints, Ints, Ints]:
    """Fill in `blocks`, and list the entries.

    Returns the [MatrixEntry] table, the first word of each entry, and the first entry of each
    degree.
    """
    counts, ranks, block_words, lowest, blocks = places
    size, most = len(counts), counts.sum() * ranks.sum()
    records, offsets = new_table(MatrixEntry, most + 1), np.empty(most + 1, np.int64)
    first, entry, offsets[0] = np.zeros(size + 1, np.int64), 0, 0
    for degree in range(size):
        if degree >= lowest and block_words[degree]:
            for total in range(degree, size):
                if counts[total]:
                    blocks[total, degree] = offsets[entry]
                    for generator in range(ranks[total - degree]):
                        for element in range(counts[total]):
                            write(records, entry, MatrixEntry(total, element, generator))
                            offsets[entry + 1] = offsets[entry] + block_words[degree]
                            entry += 1
        first[degree + 1] = entry
    write(records, entry, MatrixEntry(0, 0, 0))  # kernels may read one past the end
    return records[: entry + 1], offsets[: entry + 1], first


@brief_kernel
def _row_words(places: _EntryPlaces, degree: int) -> int:
    words = 0
    for lower in range(degree + 1 - places.lowest):
        words += places.ranks[lower] * places.block_words[degree - lower]
    return words


@brief_kernel
def _write(places: _EntryPlaces, flat: Words, rows: Words, degree: int) -> None:
    """Copy the elements of one degree from the layout of differentials into this one."""
    column = 0
    for lower in range(degree + 1 - places.lowest):
        words, word = places.block_words[degree - lower], places.blocks[degree, degree - lower]
        for _ in range(places.ranks[lower]):
            for row in rows:
                for i in range(words):
                    flat[word + i] = row[column + i]
                word += words
            column += words


@brief_kernel
def _offsets_in_rows(places: _EntryPlaces, entries: int) -> tuple[Ints, Ints]:
    """Where each entry lies if the elements follow one another, and the length of one by degree."""
    counts, ranks, block_words, lowest, _ = places
    widths, first = np.zeros_like(counts), np.zeros((len(counts), len(counts)), np.int64)
    word = 0
    for total, count in enumerate(counts):
        for lower in range(total + 1 - lowest if count else 0):
            first[total, total - lower] = word + widths[total]
            widths[total] += ranks[lower] * block_words[total - lower]
        word += count * widths[total]
    offsets, entry = np.empty(entries + 1, np.int64), 0
    for degree in range(lowest, len(counts)):
        for total in range(degree, len(counts) if block_words[degree] else 0):
            for generator in range(ranks[total - degree] if counts[total] else 0):
                start = first[total, degree] + generator * block_words[degree]
                for element in range(counts[total]):
                    offsets[entry + element] = start + element * widths[total]
                entry += counts[total]
    offsets[entry] = word
    return offsets, widths


class EntryLayout:
    """The layout for counts[e] elements and ranks[e] generators of each relative degree e.

    Entries of a degree below `lowest` are known to be zero, and are left out. With `in_rows` the
    entries keep their order, but lie where differentials have them, one element after another.
    """

    def __init__(
        self, tables: AlgebraTables, counts: Ints, ranks: Ints, lowest: int, in_rows: bool = False
    ) -> None:
        self._tables, self._counts = tables, counts
        self.ranks, self.lowest = ranks, lowest
        blocks = np.zeros((len(counts), len(counts)), np.int64)
        self._places = _EntryPlaces(counts, ranks, tables.block_words, lowest, blocks)
        records, self.offsets, self.first = _list_entries(self._places)
        self.count, self.words = len(self.offsets) - 1, int(self.offsets[-1])
        if in_rows:
            self.offsets, self._widths = _offsets_in_rows(self._places, self.count)
        self._buffer, addresses = tables.backend.upload_together(records, self.offsets, blocks)
        self.records_address, self.offsets_address, self.blocks_address = addresses

    def row_words(self, degree: int) -> int:
        """The length of one element of this degree."""
        return _row_words(self._places, degree)

    def read(self, rows: Words) -> dict[int, Words]:
        """Cut a matrix that lies `in_rows` into the elements of each degree that has any."""
        result, widths = {}, self._widths.tolist()
        for degree, count, width in zip(itertools.count(), self._counts.tolist(), widths):
            if count:
                result[degree] = rows[: count * width].reshape(count, width)
                rows = rows[count * width :]
        return result

    def write(self, flat: Words, degree: int, rows: Words) -> None:
        """Put the elements of one degree into their places."""
        _write(self._places, flat, np.array(rows, order="C"), degree)

    def cut(self, span: range, parts: int) -> list[range]:
        """Cut a range of entries into parts of about equal work. Some may be empty."""
        dimensions = self._tables.dimensions[: len(self._counts)].astype(float)
        weights = np.convolve(dimensions, dimensions)[: len(dimensions)] + 1
        bounds = self.first.clip(span.start, span.stop)
        work = np.concatenate([[0], np.cumsum(np.diff(bounds) * weights)])
        inner = np.interp(work[-1] * np.arange(1, parts) / parts, work, bounds).round().astype(int)
        ends = [span.start, *inner.tolist(), span.stop]
        return [range(start, stop) for start, stop in itertools.pairwise(ends)]
