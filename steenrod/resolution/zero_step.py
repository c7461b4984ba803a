"""The zero step, which finds the new generators of F_s, over any algebra.

Eliminate d on B\\F_(s-1) in a piece. Each row that is not a pivot row, a *free row*, gives one
cycle, and a cycle is determined by its coordinates on the free rows. So take those as the columns
of the matrix of d on B\\F_s, and eliminate that, from the last free row down. A column that gets no
pivot is a cycle that F_s does not hit. It is the leading part of d(x), for a new generator x.

The matrix of a piece has rows for the new generators of lower pieces. So the pieces go in *rounds*,
within which no algebra generator outside B leads from one to another.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from steenrod.arrays import Ints
from steenrod.device.residue_jobs import NO_PIVOT
from steenrod.jit.decorators import portable
from steenrod.resolution.pbw import COLUMN, PLACE, PbwStage

Matrices = TypeVar("Matrices")
Eliminated = TypeVar("Eliminated")
Found = TypeVar("Found")
_ACROSS, _ALONG = map(PbwStage._fields.index, ("column", "place"))


@portable
def zero_steps(
    matrices: Matrices,
    pieces: Ints,
    stages: Ints,
    eliminate: Callable[[Matrices, Ints], tuple[list[Any], Eliminated]],
    add_generators: Callable[[Matrices, Eliminated, list[Ints]], Found],
) -> list[Found]:
    """Take the zero steps of some pieces, which are sorted by the sum of column and place.

    The `stages` are those that may lead from one of them to another. The two functions know how the
    `matrices` lie in memory, and this runs as Python or as compiled code, as they do.

    `eliminate` takes as many of the first pieces of a round as fit in memory. It returns the pivot
    row of each column of each. `add_generators` is told the columns that have none, and what it
    returns is listed in the result.
    """
    found, length = [], round_length(stages)
    while len(pieces):
        count, end = 1, pieces[0, COLUMN] + pieces[0, PLACE] + length
        while count < len(pieces) and pieces[count, COLUMN] + pieces[count, PLACE] < end:
            count += 1
        pivot_rows, eliminated = eliminate(matrices, pieces[:count])
        missed = [np.flatnonzero(each == NO_PIVOT) for each in pivot_rows]
        found.append(add_generators(matrices, eliminated, missed))
        pieces = pieces[len(missed) :]
    return found


@portable
def round_length(stages: Ints) -> int:
    """Pieces are independent if the sums of their column and place differ by less than this."""
    length = 1 << 30
    for number in range(len(stages)):
        length = min(length, stages[number, _ACROSS] + stages[number, _ALONG])
    return length


def as_pieces(degrees: range) -> Ints:
    """The table of pieces for some degrees of the classical p = 2, which has one column."""
    return np.array([(0, degree) for degree in degrees], np.int64).reshape(-1, 2)
