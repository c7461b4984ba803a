"""The finished part of a resolution, and how a differential is laid out.

The differentials of bidegree (s, t) are one array of bit rows, a row for each generator. For s >= 1
a row is an element of F_(s-1) in degree t. The generators h of F_(s-1) with |h| < t, in order of
degree and then of index, each own a block of whole words, which holds the coefficient of h in the
Milnor basis of degree t - |h|. For s = 0 a row is the generator's image in M_t.
"""

from collections.abc import Iterable, Mapping
from typing import Protocol

import numpy as np
import xxhash

from steenrod.algebra.profile import Profile
from steenrod.arrays import Ints, Words, starts
from steenrod.bulk import map_in_bulk
from steenrod.errors import NotComputedError
from steenrod.grading import Bidegree


class Finished(Protocol):
    """What a task may read. It is called from several threads."""

    def rank(self, s: int, t: int) -> int:
        """The number of generators. Raises NotComputedError if the bidegree is not finished."""

    def differentials(self, s: int, t: int) -> Words:
        """An array of shape (rank, words). Raises NotComputedError likewise."""


def checksums_by_degree(differentials: Mapping[int, Words]) -> dict[int, str]:
    """A hash of the differentials of each degree t, as a save's index has it: "" if none."""

    def checksum(rows: Words) -> str:
        data = np.ascontiguousarray(rows, np.uint64).ravel().view(np.uint8).data
        return xxhash.xxh3_128_hexdigest(data) if len(rows) else ""

    nbytes = sum(rows.nbytes for rows in differentials.values())
    found = map_in_bulk(checksum, differentials.values(), nbytes)
    return dict(zip(differentials, found, strict=True))


def combined_checksum(degrees: Iterable[tuple[int, int, str]]) -> str:
    """A hash of a window, given t, the rank and the checksum of each of its degrees."""
    lines = (f"{t} {rank} {checksum}\n" for t, rank, checksum in sorted(degrees))
    return xxhash.xxh3_128_hexdigest("".join(lines).encode())


def checksum_of(differentials: Mapping[int, Words]) -> str:
    """A hash of the differentials of a window, given by degree t."""
    checksums = checksums_by_degree(differentials)
    return combined_checksum((t, len(rows), checksums[t]) for t, rows in differentials.items())


class Differentials(dict[int, Words]):
    """The result of a window: d(x) for its new generators x, by degree t.

    `checksum` is taken as soon as they are computed. Whoever saves them compares it with that of
    what the save then holds, which catches anything that was lost or changed on the way.
    """

    def __init__(self, by_degree: Mapping[int, Words]) -> None:
        super().__init__(by_degree)
        self.checksum = checksum_of(self)


class InMemory:
    """A resolution that is not saved."""

    def __init__(self) -> None:
        self._records: dict[tuple[int, int], Words] = {}

    def add(self, s: int, t: int, differentials: Words) -> None:
        self._records[s, t] = differentials

    def rank(self, s: int, t: int) -> int:
        return len(self.differentials(s, t))

    def differentials(self, s: int, t: int) -> Words:
        try:
            return self._records[s, t]
        except KeyError:
            raise NotComputedError(f"{Bidegree(s, t)} has not been computed") from None


def generator_degrees(finished: Finished, bottom: int, s: int, through: int) -> Ints:
    """The degree of each generator of F_s, through the given degree."""
    degrees = range(bottom + s, through + 1)
    ranks = np.array([finished.rank(s, t) for t in degrees], np.int64)
    return np.repeat(np.array(degrees, np.int64), ranks)


def block_starts(profile: Profile, degrees: Ints, t: int) -> Ints:
    """The first word of each generator's block in degree t, and last the length of a row.

    Every generator that is listed gets a block. Pass those below t for a differential, and those
    through t for a general element.
    """
    return starts((profile.dimensions[t - degrees] + 63) >> 6)
