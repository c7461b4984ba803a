"""How long the rest of a table will take, from the ranks alone."""

from collections.abc import Iterator
from math import inf

import numpy as np

from steenrod.arrays import Ints
from steenrod.ring.cells import MOST_STEMS
from steenrod.ring.rounds import TIERS, Rounds
from steenrod.ring.work import MapCosts

# Measured on the sphere: for each tier, the share of all classes that need a chain map in it.
LIFTED_SHARES = np.array([0.4] * 6 + [0.14, 0.12] + [0.09] * (TIERS - 8))
LARGE_ROUND = 0.03  # the least share of the work for which quasi-inverses are forecast
CELL_COST = 15  # finding the cell of a class takes as long as naming so many
SQUARES_ACROSS = 40  # the bidegrees are taken in squares, of which so many span the stems


class Forecast:
    """The seconds that the rounds still to come will take, in the units of some `costs`."""

    def __init__(self, rounds: Rounds, costs: MapCosts) -> None:
        self._rounds, self._costs, table = rounds, costs, rounds.table
        self._rates = costs.rates
        region, ranks, is_ring = table.region, table.ranks, table.ring is table
        s, n = np.nonzero(ranks)
        counts, self._size = ranks[s, n], region.max_t + 1 - region.bottom
        by_cell = 0 if is_ring else CELL_COST * int(ranks[:, : MOST_STEMS + 1].sum())
        self._naming = self._rates.name * (int(counts.sum()) + by_cell)
        self._classes_from = np.bincount(s + n, counts, self._size + 1)[::-1].cumsum()[::-1]

        # Each square gets one class, at its centre of mass. In a module, filtration 0 stands apart.
        side = max(ranks.shape[1] // SQUARES_ACROSS, 1)
        squares = np.unique((s + side - 1) // side << 16 | n // side, return_inverse=True)[1]
        weights = np.bincount(squares, counts)
        s, n = (np.rint(np.bincount(squares, counts * x) / weights).astype(int) for x in (s, n))
        room = np.minimum(ranks.shape[1] - 1 - n, n if is_ring else self._size)
        left = self._size - 1 - s - n
        most = np.minimum(left, s + n) if is_ring else left  # the highest degree of a factor
        limits = np.append(np.array(region.stems) - region.bottom, np.full(len(ranks), -1))
        self._first_degrees = _first_degrees(table.h_count)
        self._work, self._components = np.zeros((2, TIERS, self._size))  # by tier and degree
        sampled = {}  # by tier: the filtration, shift, stems and weight of each chain map
        for tier, first in enumerate(self._first_degrees.tolist()):
            k = np.arange(len(ranks))[:, None]
            stems = np.minimum(room, np.minimum(left, (1 << tier) - 1) - k)
            stems = np.minimum(stems, limits[s + k] - n)
            stems[2 * k > stems + 1] = -1  # no indecomposable lies above the line of slope one half
            own = np.flatnonzero((most >= first) & (3 * room >= 2 * first) & (stems[0] > 0))
            if not len(own):
                continue
            stems = stems[(stems[:, own] >= 0).any(axis=1)][:, own]
            work = costs.of_maps(s[own], n[own], stems)[0].sum(axis=0)
            shares = np.where(s[own] > 0, LIFTED_SHARES[tier], 1)
            np.add.at(self._work[tier], (s + n)[own], work * weights[own] * shares)
            np.maximum.at(self._components[tier], (s + n)[own], (stems >= 0).sum(axis=0))
            sampled[tier] = s[own], n[own], stems, weights[own] * shares
        least = LARGE_ROUND * self._work.sum()
        for parts in list(self._later_rounds()):
            tier, degrees = part = max(parts, key=lambda part: self._work[part].sum())
            if (seconds := self._work[part].sum()) > least:
                s, n, stems, weights = sampled[tier]
                own = (s + n >= degrees.start) & (s + n < degrees.stop)
                images = costs.weighted_images(s[own], n[own], stems[:, own], weights[own])
                self._work[part] *= 1 + costs.inverting(images).sum() / seconds

    def classes_before(self) -> float:
        """The seconds for choosing the bases so far."""
        passed = self._classes_from[0] - self._classes_from[self._now]
        return float(self._rates.basis * passed)

    def later(self) -> float:
        """The seconds for all that comes after the present round, but for what `once` counts."""
        rates = self._rates
        seconds = rates.basis * self._classes_from[self._now] + self._naming
        for parts in self._later_rounds():
            seconds += sum(self._work[part].sum() for part in parts)
            seconds += rates.component * max(self._components[x].max(initial=0) for x in parts)
        return float(seconds)

    def once(self) -> float:
        """The seconds for what no batch has yet read of the source, or reached of the target."""
        return self._costs.reading_left + self._costs.reaching_left(self._components.max())

    def _later_rounds(self) -> Iterator[list[tuple[int, slice]]]:
        """For each round after the present one, its tiers with the degrees of their classes."""
        covered = (self._rounds.covered - self._rounds.table.region.bottom).clip(0)
        while True:
            dues = [
                t + first + int(np.argmax(row[t:] > 0)) if row[t:].any() else inf
                for row, t, first in zip(self._work, covered, self._first_degrees, strict=True)
            ]
            if (due := min(dues)) == inf:
                return
            tiers = range(TIERS - dues[::-1].index(due))
            yield [(tier, slice(covered[tier], int(due))) for tier in tiers]
            covered[tiers] = due

    @property
    def _now(self) -> int:
        return max(int(self._rounds.covered[0]) - self._rounds.table.region.bottom, 0)


def _first_degrees(h_count: int) -> Ints:
    """For each tier, about the lowest degree of a factor. The first of all is c0, a or v1."""
    lowest, tiers = 11 if h_count > 2 else 7 if h_count == 2 else 3, 1 << np.arange(TIERS)
    return np.where(tiers > lowest, np.maximum(tiers >> 1, lowest), 1 << 20)
