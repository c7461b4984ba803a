"""A request for many products of classes with classes of the sphere. It needs no Numba."""

from typing import NamedTuple

import numpy as np

from steenrod.arrays import WORD_BYTES, Ints, Words, word_count
from steenrod.maps.resolutions import FreeResolution


class WantedProducts(NamedTuple):
    """Classes of Ext(M), each to be multiplied by the duals of some generators of the sphere's P.

    Here and in the answers a vector is a row of words, and all rows have one length.
    """

    classes: Ints  # a row (s, t) for each
    vectors: Words
    products: Ints  # a row for each: the number of its class, then the factor's s, t and generator

    @property
    def bidegrees(self) -> Ints:
        """The row (s, t) of each product."""
        return np.add(self.classes[self.products[:, 0]], self.products[:, 1:3])

    def stems(self) -> Ints:
        """Entry (k, i) is the last stem of P in component k of the chain map of class i, or -1."""
        numbers, s, t, _ = self.products.T
        reach = np.full((s.max(initial=0) + 1, len(self.classes)), -1)
        np.maximum.at(reach, (s, numbers), t - s)
        return np.maximum.accumulate(reach[::-1])[::-1]

    def span(self, start: int, stop: int) -> slice:
        """The products of the classes start <= i < stop. They must be in the order of those."""
        return slice(*self.products[:, 0].searchsorted((start, stop)).tolist())

    def part(self, start: int, stop: int) -> "WantedProducts":
        products = self.products[self.span(start, stop)] - (start, 0, 0, 0)
        return WantedProducts(self.classes[start:stop], self.vectors[start:stop], products)


def as_rows(vectors: list[int], rank: int) -> Words:
    """Vectors with at most `rank` coordinates, as rows of words."""
    if rank <= 64:
        return np.array(vectors, np.uint64).reshape(-1, 1)
    data = b"".join(vector.to_bytes(WORD_BYTES * word_count(rank), "little") for vector in vectors)
    return np.frombuffer(data, np.uint64).reshape(-1, word_count(rank))


def as_integers(rows: Words) -> list[int]:
    """The inverse of `as_rows`."""
    if rows.shape[1] == 1:
        return list(rows[:, 0].tolist())
    return [int.from_bytes(row.tobytes(), "little") for row in rows]


def low_bits(counts: Ints, words: int) -> Words:
    """For each count, the row whose first so many bits are set."""
    own = (counts[:, None] - 64 * np.arange(words)).clip(0, 64).astype(np.uint64)
    return ~(~np.uint64(0) << own)


def generator_counts(
    source: FreeResolution, filtrations: Ints, shifts: Ints, reach: Ints, last: int
) -> Ints:
    """Entry (n, i) counts the generators of filtrations[i] in the stem n above shifts[i].

    It is zero for n > reach[i], and there is a row for each n <= last + 1.
    """
    used, numbers = np.unique(filtrations, return_inverse=True)
    table = np.zeros((len(used), len(source.ranks(int(used[0]))) + last + 2), np.int64)
    for row, s in zip(table, used.tolist(), strict=True):
        row[: len(source.ranks(s))] = source.ranks(s)
    stems = np.arange(last + 2)[:, None]
    return table.take(numbers * table.shape[1] + shifts + stems) * (stems <= reach)
