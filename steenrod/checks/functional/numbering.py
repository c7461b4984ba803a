"""Numbering the monomials in any set of algebra generators: by degree, and then as a save does.

Nothing is listed. A number is a sum of counts of the monomials in fewer generators.
"""

import numpy as np

from steenrod.algebra.monomials import GENERATOR_DEGREE, GENERATORS
from steenrod.arrays import Ints, starts
from steenrod.jit.decorators import portable
from steenrod.jit.memory import load_i64
from steenrod.jit.search import last_start_within

ABSENT = -1
_COUNT = len(GENERATORS)
# A numbering's table has the set of generators, the top degree, and the degree of each generator.
# Then each degree d has a line: for each k, how many monomials of degree d the generators before k
# make. It ends with the first number of each degree.
_MASK, _TOP, _DEGREES, _LINES = 0, 1, 2, 2 + _COUNT


class Numbering:
    """The monomials through degree `top` in the algebra generators whose bits are in `mask`."""

    def __init__(self, mask: int, top: int) -> None:
        counts = np.zeros((_COUNT + 1, top + 1), np.int64)
        counts[0, 0] = 1
        for k, degree in enumerate(GENERATOR_DEGREE.tolist()):
            counts[k + 1] = counts[k]
            if mask >> k & 1:
                counts[k + 1, degree:] += counts[k, :-degree]
        self.dimensions: Ints = counts[-1]
        self.first = starts(self.dimensions)
        self.size = int(self.first[-1])
        parts = [mask, top], GENERATOR_DEGREE, counts[:-1].T.ravel(), self.first
        self.table: Ints = np.concatenate(parts)

    def count_through(self, degrees: Ints) -> Ints:
        """How many monomials there are of at most each of these degrees, which may be negative."""
        return self.first[np.maximum(degrees + 1, 0)]


@portable
def _firsts(numbering: int) -> int:
    return numbering + 8 * (_LINES + _COUNT * (load_i64(numbering, _TOP) + 1))


@portable
def first_number(numbering: int, degree: int) -> int:
    return load_i64(_firsts(numbering), degree)


@portable
def monomial_numbered(numbering: int, number: int) -> tuple[int, int]:
    """The monomial that has this number, and its degree."""
    degree = last_start_within(_firsts(numbering), 0, load_i64(numbering, _TOP) + 1, number)
    place, left, monomial, k = number - first_number(numbering, degree), degree, 0, _COUNT
    while left:
        k -= 1
        without = load_i64(numbering, _LINES + _COUNT * left + k)
        if place >= without:
            place -= without
            left -= load_i64(numbering, _DEGREES + k)
            monomial |= 1 << k
    return monomial, degree


@portable
def place_in_degree(numbering: int, monomial: int, degree: int) -> int:
    """Where a monomial stands in this degree, or ABSENT if the word is no such monomial."""
    if degree < 0 or monomial & ~load_i64(numbering, _MASK):
        return ABSENT
    place, left = 0, degree
    for k in range(_COUNT - 1, -1, -1):
        if (monomial >> k) & 1 and left >= 0:
            place += load_i64(numbering, _LINES + _COUNT * left + k)
            left -= load_i64(numbering, _DEGREES + k)
    return ABSENT if left else place
