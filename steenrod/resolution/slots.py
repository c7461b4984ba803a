"""The layout of a contraction's output, which is also that of the residual.

A slot holds the coefficient of one target generator h in one element x, in whole words. Slots are
ordered by the degree of that coefficient, then by the degree of x, then by h, then by x. So any
range of slots is a range of words, and has wide lanes.
"""

from itertools import pairwise

import numpy as np

from steenrod.arrays import Ints, Words
from steenrod.compiled.jit import brief_kernel
from steenrod.compiled.records import write
from steenrod.resolution.lanes import SLOT_FIELDS, Slot
from steenrod.resolution.tables import AlgebraTables


@brief_kernel
def _list_slots(
    counts: Ints, ranks: Ints, block_words: Ints, lowest: int
) -> tuple[Ints, Ints, Ints, Ints]:
    size, most = len(counts), counts.sum() * ranks.sum()
    records, offsets = np.zeros((most + 1, SLOT_FIELDS), np.int64), np.zeros(most + 1, np.int64)
    first, blocks, slot = np.zeros(size + 1, np.int64), np.zeros((size, size), np.int64), 0
    for degree in range(size):
        if degree >= lowest and block_words[degree]:
            for total in range(degree, size):
                if counts[total]:
                    blocks[total, degree] = offsets[slot]
                    for generator in range(ranks[total - degree]):
                        for element in range(counts[total]):
                            write(records, slot, Slot(total, element, generator))
                            offsets[slot + 1] = offsets[slot] + block_words[degree]
                            slot += 1
        first[degree + 1] = slot
    return records[: slot + 1], offsets[: slot + 1], first, blocks


@brief_kernel
def _copy(
    flat: Words,
    rows: Words,
    blocks: Ints,
    ranks: Ints,
    block_words: Ints,
    degree: int,
    stop: int,
    into_rows: bool,
) -> None:
    column = 0
    for lower in range(stop):
        words, word = block_words[degree - lower], blocks[degree - lower]
        for _ in range(ranks[lower]):
            for row in rows:
                for i in range(words):
                    if into_rows:
                        row[column + i] = flat[word + i]
                    else:
                        flat[word + i] = row[column + i]
                word += words
            column += words


class Slots:
    """For counts[e] elements of each degree e, and coefficients of degree at least `lowest`."""

    def __init__(self, tables: AlgebraTables, counts: Ints, ranks: Ints, lowest: int) -> None:
        self._tables, self._counts, self._ranks, self._lowest = tables, counts, ranks, lowest
        records, self.offsets, self.first, self._blocks = _list_slots(
            counts, ranks, tables.block_words, lowest
        )
        self.count, self.words = len(self.offsets) - 1, int(self.offsets[-1])
        self._buffer, addresses = tables.backend.upload_together(
            records, self.offsets, self._blocks
        )
        self.records_address, self.offsets_address, self.blocks_address = addresses

    def row_words(self, degree: int) -> int:
        stop = max(degree + 1 - self._lowest, 0)
        return int(self._ranks[:stop] @ self._tables.block_words[degree::-1][:stop])

    def read(self, flat: Words, degree: int) -> Words:
        """The elements of one degree, laid out as differentials are."""
        rows = np.empty((self._counts[degree], self.row_words(degree)), np.uint64)
        self._copy(flat, rows, degree, into_rows=True)
        return rows

    def write(self, flat: Words, degree: int, rows: Words) -> None:
        self._copy(flat, np.array(rows, order="C"), degree, into_rows=False)

    def _copy(self, flat: Words, rows: Words, degree: int, into_rows: bool) -> None:
        stop = degree + 1 - self._lowest
        _copy(
            flat,
            rows,
            self._blocks[degree],
            self._ranks,
            self._tables.block_words,
            degree,
            stop,
            into_rows,
        )

    def cut(self, span: range, parts: int) -> list[range]:
        """Cut a range of slots into parts of about equal work. Some may be empty."""
        dimensions = self._tables.dimensions[: len(self._counts)].astype(float)
        weights = np.convolve(dimensions, dimensions)[: len(dimensions)] + 1
        bounds = self.first.clip(span.start, span.stop)
        work = np.concatenate([[0], np.cumsum(np.diff(bounds) * weights)])
        inner = np.interp(work[-1] * np.arange(1, parts) / parts, work, bounds).round().astype(int)
        ends = [span.start, *inner.tolist(), span.stop]
        return [range(start, stop) for start, stop in pairwise(ends)]
