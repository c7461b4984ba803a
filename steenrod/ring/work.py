"""Rough costs of chain maps, for the progress display."""

import numpy as np
from numpy.typing import NDArray

from steenrod.grading import Bidegree
from steenrod.ring.table import Table

# Before its basis is known, a bidegree is taken to have this share of indecomposables, whose chain
# maps go through this many rows.
INDECOMPOSABLE_SHARE, ROWS = 0.15, 20


def _counts_below(table: Table) -> NDArray[np.float64]:
    """Entry (s, i): the generators of row s in the first i stems."""
    region = table.region
    ranks = np.zeros((len(region.stems) + ROWS, max(region.box.stem - region.bottom, 0) + 2))
    for bidegree in region:
        ranks[bidegree.s, bidegree.n - region.bottom + 1] = table.rank(bidegree)
    return ranks.cumsum(axis=1)


class WorkModel:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._sources, self._targets = _counts_below(table), _counts_below(table.ring)

    def levels(self, bidegree: Bidegree, stems: list[int]) -> NDArray[np.float64]:
        """Of each level of a class's chain map: its coefficients times its last stem."""
        k, reach = np.arange(len(stems)), np.array(stems) + 1
        first = bidegree.n - self._table.region.bottom
        sources = (
            self._sources[bidegree.s + k, first + reach] - self._sources[bidegree.s + k, first]
        )
        return sources * self._targets[k, reach] * reach

    def guess(self, bidegree: Bidegree) -> float:
        table, rank = self._table, self._table.rank(bidegree)
        if not rank:
            return 0.0
        room = min(table.region.box.stem - bidegree.n, table.region.max_t - bidegree.t)
        if table.ring is table:
            room = min(room, bidegree.n)
        return rank * INDECOMPOSABLE_SHARE * self.levels(bidegree, [room] * ROWS).sum()
