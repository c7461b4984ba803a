"""How deeply to tabulate the multiples v d(g), and how to cut the targets into bands.

Each algebra generator more in v takes a stage off Horner's rule, and about doubles the table. The
table is largest in the highest degrees of v g, where there are few lanes to seed. So the depth
falls with that degree, and is chosen by comparing estimated times.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steenrod.arrays import Ints
from steenrod.resolution.cosets import lane_starts
from steenrod.resolution.sweep.contractor import ContractionProblem
from steenrod.resolution.tables import unit_ranks

Floats = NDArray[np.float64]

# Seconds for one bit, on an H200. Only their ratios matter.
PRODUCT_TERM = 2 / 5e15  # for each term of its sum
SEEDED = 1 / (8 * 550e9)
MULTIPLIED = 1 / (8 * 1000e9)  # in a stage
TABULATED = 1 / (8 * 50e9)
SETUP_ROWS = 150  # preparing the right factor of a product takes as long as so many rows
ROW_BITS = 256  # what a row of a product costs besides its bits
SCRATCH_PER_SEED = 3  # the blocks, the products before they become lanes, and the lanes beside
PSI_SIGNATURE_DEPTH, PSI_LEAST_STAGES = 6, 4  # generators of B that are tabulated, and that are not


class TargetBand(NamedTuple):
    """Some consecutive target generators, which are contracted together."""

    lowest: int  # the degree of the first
    skipped: int  # how many of that degree come before it
    counts: Ints  # how many it has of each degree from `lowest` on
    depths: Ints  # by the degree of a block


def most_depth(problem: ContractionProblem) -> int:
    """How many generators may be tabulated. ψ has no levels, so it can take some of B's too."""
    stages = problem.stages
    inside = len(stages.table) - stages.outside_count - PSI_LEAST_STAGES
    return stages.outside_count + problem.is_psi * min(max(inside, 0), PSI_SIGNATURE_DEPTH)


def term_counts(problem: ContractionProblem) -> Ints:
    """Entry (j, e) counts the multiples of depth j and degree e. For ψ those are the v alone."""
    differential, stages = problem.differential, problem.stages
    base = unit_ranks(differential.last) if problem.is_psi else differential.ranks
    return lane_starts(np.ascontiguousarray(stages.table[: most_depth(problem), 1]), base)


def _row_counts(problem: ContractionProblem) -> Floats:
    """Entry (j, e) counts the pairs (w, x) with |x| - |w| = e that remain after j stages."""
    degrees = np.ascontiguousarray(problem.stages.table[::-1, 1])
    return lane_starts(degrees, problem.counts[::-1].copy())[::-1, ::-1].astype(float)


def seeded_bytes(problem: ContractionProblem) -> float:
    """What horner.py would seed at all levels together: the size of the problem."""
    differential, size = problem.differential, len(problem.counts)
    depth = min(differential.backend.tabulated_generators, problem.stages.outside_count)
    bits = np.convolve(problem.layout.ranks, differential.tables.dimensions[:size])[:size]
    return float(_row_counts(problem)[depth] @ bits) / 8


class BandChooser:
    """The counts of one problem, from which its bands and their depths are chosen."""

    def __init__(self, problem: ContractionProblem) -> None:
        self._is_psi, self._targets = problem.is_psi, problem.layout.ranks
        self._size = size = len(problem.counts)
        self._degrees = problem.stages.table[: most_depth(problem), 1]
        self._dimensions = problem.differential.tables.dimensions[:size].astype(float)
        self._rows = _row_counts(problem)[: len(self._degrees) + 1]
        self._terms = term_counts(problem).astype(float)
        signatures = np.ones(1)
        for level in problem.stages.table[problem.stages.outside_count :, 2]:
            signatures = np.pad(signatures, (0, level)) + np.pad(signatures, (level, 0))
        self._levels, self._widest_share = len(signatures), signatures.max() / signatures.sum()

    def bands(self, table_bytes: int, scratch_bytes: int) -> list[TargetBand]:
        """The fastest bands found whose tables fit `table_bytes` together."""
        saved, added = self._gains()
        price = TABULATED
        while True:
            bands = list(self._cut(self._depths(saved - price * added), scratch_bytes))
            if sum(map(self._table_bytes, bands[:1] if self._is_psi else bands)) <= table_bytes:
                return bands
            price *= 2

    def _gains(self) -> tuple[Floats, Floats]:
        """Entry (j, e) is for tabulating generator j in the degrees through e.

        The first result is the seconds that this saves, and the second the bits that it takes.
        """
        rows, terms, size, dimensions = self._rows, self._terms, self._size, self._dimensions
        padded = np.ceil(dimensions / 64) * 64
        if self._is_psi:  # the table goes by the degree of v alone, and a row has its own target
            rows = np.array([np.convolve(row[::-1], self._targets)[:size][::-1] for row in rows])
            bits, stored, columns = dimensions, padded, padded + ROW_BITS
        else:
            bits, stored, columns = (
                np.convolve(self._targets, each)[:size]
                for each in (dimensions, padded, padded + ROW_BITS)
            )

        def seeding(rows: Floats, terms: Floats) -> Floats:
            work = (rows + SETUP_ROWS * self._levels * (rows > 0)) * np.ceil(terms / 256) * 256
            return columns * (work * PRODUCT_TERM + rows * SEEDED)

        whole = seeding(rows, terms)
        saved = np.cumsum(whole[:-1] - whole[1:] + bits * rows[1:] * MULTIPLIED, axis=1)
        # Just below the last such degree, the lanes that contain generator j are still seeded.
        beside = np.cumsum(seeding(rows[:-1] - rows[1:], terms[:-1]), axis=1)
        for j, degree in enumerate(self._degrees):
            saved[j, :-1] -= beside[j, :-1]
            saved[j, degree:-1] += beside[j, : max(size - 1 - degree, 0)]
        added = np.diff(terms, axis=0, prepend=0)
        added[1:2] += added[:1]  # at depth 0 the differentials themselves serve
        return saved, np.cumsum(stored * added[1:], axis=1)

    def _depths(self, gains: Floats) -> Ints:
        """The depth of each degree of the table, which never rises with the degree."""
        last = np.where(gains.max(axis=1) > 0, gains.argmax(axis=1), -1)
        return (np.arange(self._size) <= np.minimum.accumulate(last)[:, None]).sum(axis=0)

    def _cut(self, depths: Ints, scratch_bytes: int) -> Iterator[TargetBand]:
        """Cut the targets so that the scratch holds each band at its widest level."""
        targets, size, degrees = self._targets, self._size, np.arange(self._size)
        totals = np.minimum(degrees[:, None] + degrees, size - 1)  # by target, then by block
        inside = degrees[:, None] + degrees < size
        by_block = np.broadcast_to(depths, totals.shape) if self._is_psi else depths[totals]
        lanes = self._rows[by_block, totals] * self._widest_share * SCRATCH_PER_SEED
        if not self._is_psi:
            lanes += self._terms[by_block, totals]
        weights = np.repeat((lanes * inside) @ (self._dimensions + ROW_BITS) / 8 + 1, targets)
        degree_of = np.repeat(degrees, targets)
        numbers = (np.cumsum(weights) - weights) // scratch_bytes
        firsts = np.flatnonzero(np.diff(numbers, prepend=-1)).tolist()
        for first, stop in zip(firsts, [*firsts[1:], len(numbers)], strict=True):
            lowest = int(degree_of[first])
            typical = round(np.average(degree_of[first:stop], weights=weights[first:stop]))
            counts = np.bincount(degree_of[first:stop] - lowest)
            skipped = first - int(targets[:lowest].sum())
            yield TargetBand(lowest, skipped, counts, np.array(by_block[typical]))

    def _table_bytes(self, band: TargetBand) -> float:
        lowest, counts = (0, np.ones(1)) if self._is_psi else (band.lowest, band.counts)
        totals = np.arange(lowest, lowest + len(counts))[:, None] + np.arange(self._size)
        terms = self._terms[band.depths, np.minimum(totals, self._size - 1)]
        terms *= (totals < self._size) * (band.depths > 0)
        return float(counts @ terms @ np.ceil(self._dimensions / 64)) * 8
