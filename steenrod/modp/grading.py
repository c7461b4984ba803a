"""The pieces into which the number of Q's splits each degree t.

Give each cell a number c that every Q_k raises by 1 and every P(R) keeps. Then every matrix of the
resolution splits by c. Over A/τ this is the grading by weight, which is (t - c)/2.

Only certain t occur with a given c. So a piece is named by its `column`, which is c counted from
the least, and its `place` along that column. The pieces of the algebra are named in the same way,
and multiplying adds both numbers.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import gcd
from typing import Any

import numpy as np

from steenrod.arrays import Ints, starts
from steenrod.modp.algebra import AlgebraGenerator, ModpAlgebra, monomials_in
from steenrod.modp.operators import ModpActions

Number = Any  # a whole number, or an array of them


@dataclass(frozen=True)
class Grading:
    """The piece (column, place) lies in the degree origin + column + step · place."""

    origin: int
    step: int
    is_split: bool  # if not, every piece is in column 0
    cell_columns: tuple[int, ...]
    spare: int = 0  # columns, for the further cells of a cofibre

    def degree(self, column: Number, place: Number) -> Number:
        return self.origin + column + self.step * place

    def place(self, column: Number, t: Number) -> Number:
        """The last place of a column that lies in no degree above t."""
        return (t - self.origin - column) // self.step

    def piece_of(self, generator: AlgebraGenerator) -> tuple[int, int]:
        """What multiplying by an algebra generator adds to a piece."""
        column = int(generator.is_q and self.is_split)
        return column, (generator.degree - column) // self.step

    def last_column(self, s: int) -> int:
        """No generator of F_s lies in a later column."""
        return max(self.cell_columns, default=0) + (s + self.spare) * self.is_split


def q_counts(
    algebra: ModpAlgebra, degrees: Sequence[int], actions: ModpActions
) -> tuple[list[int], list[int]] | None:
    """A number c for each cell, if there can be one, and the first cell of its summand.

    That first cell has c = 0.
    """
    edges: list[list[tuple[int, int]]] = [[] for _ in degrees]
    for word, operator in actions.items():
        for cell, image in operator.items():
            for target in image:
                edges[cell].append((target, algebra.layout.q_count(word)))
                edges[target].append((cell, -algebra.layout.q_count(word)))
    counts: dict[int, int] = {}
    summands = [0] * len(degrees)
    for first in range(len(degrees)):
        pending = [] if first in counts else [(first, 0)]
        while pending:
            cell, count = pending.pop()
            if cell not in counts:
                counts[cell], summands[cell] = count, first
                pending += [(other, count + rise) for other, rise in edges[cell]]
            elif counts[cell] != count:
                return None
    return [counts[cell] for cell in range(len(degrees))], summands


def grading_of(
    algebra: ModpAlgebra, degrees: Sequence[int], columns: Sequence[int] | None
) -> Grading:
    """The grading of a module whose cells have these degrees and these columns, or none."""
    is_split = columns is not None and algebra.q_part != 0
    period = algebra.layout.period if columns is not None else 1
    columns = columns or [0] * len(degrees)
    rests = [t - column for t, column in zip(degrees, columns, strict=True)]
    origin = min(rests, default=0)
    return Grading(origin, gcd(period, *(t - origin for t in rests)), is_split, tuple(columns))


class PieceBasis:
    """The monomials in some algebra generators through degree `top`, piece by piece.

    Within a piece they ascend by word. That is the order of a saved differential.
    """

    def __init__(self, generators: Sequence[AlgebraGenerator], grading: Grading, top: int) -> None:
        generators = [g for g in generators if g.degree <= top]
        words, degrees, columns = monomials_in(generators, top)
        columns *= grading.is_split
        shape = int(columns.max()) + 1, top // grading.step + 1
        pieces = columns * shape[1] + (degrees - columns) // grading.step
        order = np.lexsort((words, pieces))
        self.words, self.pieces = words[order], pieces[order]
        self.dimensions = np.bincount(pieces, minlength=shape[0] * shape[1]).reshape(shape)
        self.first = starts(self.dimensions.ravel())[:-1].reshape(shape)

    def words_at(self, column: int, place: int) -> Ints:
        first = self.first[column, place]
        return self.words[first : first + self.dimensions[column, place]]
