"""Expected ranks at an odd prime and over A/τ, piece by piece.

The law says how much of May's E_1 without the class of Q_0 survives in each piece of the sphere.
Another module starts from one copy of the sphere for each cell.
"""

from collections import Counter
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from actors.planning.growth import Floats, scale_to_known
from actors.workloads.resolution.plan import UNKNOWN
from steenrod.arrays import Ints
from steenrod.modp.algebra import ModpAlgebra
from steenrod.modp.module import ModpModule


class PieceTables:
    """The layout of a table for the pieces of one filtration, which is indexed [column, place]."""

    def __init__(self, module: ModpModule, filtrations: int, stems: int) -> None:
        self.module, self.filtrations, self.stems = module, filtrations, stems
        grading = module.grading
        last = module.bottom + filtrations + stems - 2
        self.shape = grading.last_column(filtrations - 1) + 1, grading.place(0, last) + 1
        self.degrees: Ints = grading.degree(*np.indices(self.shape))

    def in_box(self, s: int) -> tuple[Ints, Ints, Ints]:
        """The columns, places and stems of the pieces of F_s."""
        stems = self.degrees[: self.module.grading.last_column(s) + 1] - (self.module.bottom + s)
        columns, places = np.nonzero((stems >= 0) & (stems < self.stems))
        return columns, places, stems[columns, places]

    def law(self, s: int, cells: int | None = None) -> Floats:
        """The expected ranks of F_s, from so many of the lowest cells or from all."""
        module, grading, table = self.module, self.module.grading, np.zeros(self.shape)
        q_counts, degrees, ranks = _sphere(module.algebra, self.filtrations, self.stems)[s]
        listed = list(zip(grading.cell_columns, module.degrees, strict=True))[:cells]
        for (column, t), count in Counter(listed).items():
            kept = degrees + t < module.bottom + s + self.stems
            columns = column + q_counts[kept] * grading.is_split
            pieces = columns, grading.place(columns, degrees[kept] + t)
            np.add.at(table, pieces, count * ranks[kept].astype(float))
        return table

    def share_out(self, s: int, ranks: Floats) -> Floats:
        """Divide the rank of each bidegree of F_s among its pieces, as the law would."""
        table, (columns, places, stems) = self.law(s), self.in_box(s)
        # Where the law expects nothing, the class is a multiple of a0, and has the most Q's.
        weights = table[columns, places] + 1e-9 * 1e-2 ** (
            (self.module.grading.last_column(s) - columns) / self.shape[0]
        )
        table[columns, places] = ranks[stems] * weights / np.bincount(stems, weights)[stems]
        return table


def expected_piece_ranks(module: ModpModule, known: Ints, cells: int | None = None) -> Floats:
    """The known ranks of each bidegree, with each UNKNOWN replaced by an estimate."""
    filtrations, stems = known.shape
    guess = np.zeros(known.shape)
    counts = Counter(t - module.bottom for t in module.degrees[:cells])
    for s, (_, degrees, ranks) in enumerate(_sphere(module.algebra, filtrations, stems)):
        by_stem = np.bincount(degrees - s, ranks, stems)
        for n, count in counts.items():
            guess[s, n:] += count * by_stem[: max(stems - n, 0)]
    guess[1:] *= scale_to_known(guess, known)
    return np.where(known == UNKNOWN, guess, known)


@lru_cache(maxsize=2)
def _sphere(
    algebra: ModpAlgebra, filtrations: int, stems: int
) -> list[tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.float32]]]:
    """For each filtration, the pieces that may have generators: their Q's, degrees and ranks."""
    period = algebra.layout.period
    of_qs, of_powers = _may_factors(algebra, filtrations, (stems + filtrations) // period + 1)
    first_q, first_power = ((table > 0).argmax(axis=1).tolist() for table in (of_qs, of_powers))
    found = []
    for s in range(filtrations):
        parts = [np.zeros((3, 0))]
        for c in range(s + 1):
            i, j = first_q[c], first_power[s - c]
            length = (stems - 1 + s - c) // period + 1 - i - j
            if length > 0 and of_qs[c, i] and of_powers[s - c, j]:
                both = np.convolve(of_qs[c, i : i + length], of_powers[s - c, j : j + length])
                places = np.flatnonzero(both[:length])
                degrees = c + period * (places + i + j)
                ranks = _survivors(algebra, s, degrees - s, both[places]) if s else both[places]
                parts.append(np.array([0 * places + c, degrees, ranks]))
        if s and algebra.q_part & 1:
            parts.append(np.array([[s], [s], [1]]))  # the tower in stem 0
        q_counts, degrees, ranks = np.concatenate(parts, axis=1)
        found.append((q_counts.astype(np.int32), degrees.astype(np.int32), ranks.astype("f")))
    return found


def _survivors(algebra: ModpAlgebra, s: int, stems: Ints, dimensions: Floats) -> Floats:
    """The expected ranks of some pieces of F_s, in which E_1 has these dimensions."""
    if algebra.prime == 2:  # fitted to Cτ through stem 140
        return 0.1 * (1 + dimensions**0.3)
    # Fitted to S_3, S_5, S_7 and S_13 through stems 350, 800, 1,250 and 3,000.
    periods = stems / algebra.layout.period
    ranks = 0.9 * algebra.prime**0.524 * dimensions**0.347 * s**0.59 / periods**1.122
    return np.minimum(ranks, dimensions)


def _may_factors(algebra: ModpAlgebra, filtrations: int, places: int) -> tuple[Floats, Floats]:
    """The dimensions of the two factors of E_1, by filtration and by (t - c)/(2p - 2).

    One is polynomial on the Q's. The other has an exterior and a polynomial class for each P^s_t.
    """
    of_qs, of_powers = tables = np.zeros((2, filtrations, places))
    tables[:, 0, 0] = 1

    def multiply(table: Floats, rise: int, shift: int, is_polynomial: bool) -> None:
        order = range(rise, filtrations) if 0 < shift < places else range(0)
        for s in order if is_polynomial else reversed(order):
            table[s, shift:] += table[s - rise, :-shift]

    for generator in algebra.generators:
        shift = generator.degree // algebra.layout.period
        multiply(of_qs if generator.is_q else of_powers, 1, shift, generator.is_q)
        if not generator.is_q:
            multiply(of_powers, 2, algebra.prime * shift, True)
    return of_qs, of_powers
