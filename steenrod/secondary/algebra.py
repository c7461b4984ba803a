"""The shape of the algebra B0, the first term of the secondary Steenrod algebra.

B0 maps onto A. The kernel, whose elements are called *relations*, is the free right A-module on 2
and on the Y_(k,l) with k < l. The algebra is due to Baues, and this model of it to Nassau.
"""

from collections.abc import Iterable, Iterator
from itertools import combinations

import numpy as np

from steenrod.algebra.profile import STEENROD, Profile
from steenrod.arrays import Ints


def y_degree(low: int, high: int) -> int:
    """The degree of Y_(low,high)."""
    return (1 << low) + (1 << high) - 1


def y_indices(algebra: Profile, top: int) -> Iterator[tuple[int, int]]:
    """The (k, l) of each Y_(k,l) of degree at most `top` that matters over A or a quotient."""
    whole_slots = sum(map(int.__eq__, algebra.heights, STEENROD.heights))
    pairs = combinations(range(whole_slots + 1), 2)
    return (pair for pair in pairs if y_degree(*pair) <= top)


def shifted_dimensions(algebra: Profile, shifts: Iterable[int], top: int) -> Ints:
    """Entry (i, e) is the dimension in degree e <= top of a copy that starts at shifts[i]."""
    return np.array([np.pad(algebra.dimensions, (shift, 0))[: top + 1] for shift in shifts])


def b0_bits(algebra: Profile, top: int) -> Ints:
    """The bits of an element of B0 in each degree: two for each Sq(R), one for each Y Sq(R)."""
    shifts = [0, 0, *(y_degree(*y) for y in y_indices(algebra, top))]
    return shifted_dimensions(algebra, shifts, top).sum(axis=0)
