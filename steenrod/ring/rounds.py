"""The order in which a table is filled: which candidates need a chain map, and when.

When a basis monomial m appears, all its candidates a_j m are known, but none is due before degree
|m| + |a_j|. So they wait, in tiers by the size of a_j. When one falls due, its whole tier and all
lower ones make a *round*. Small corners of the sphere's resolution are visited often and large ones
two or three times, and no chain map is kept in between.
"""

from collections.abc import Iterator
from itertools import chain
from math import inf
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from steenrod.arrays import Ints, Words, starts
from steenrod.grading import Bidegree
from steenrod.maps.wanted import WantedProducts, as_rows
from steenrod.ring.table import Monomial, ProductTable

TIERS = 12  # tier i has the factors whose degree has i binary digits


class Candidates(NamedTuple):
    """Some candidates a_j m, and the products that give their values, in the order of classes."""

    wanted: WantedProducts
    factors: Ints  # for each product, its j
    places: Ints  # and the place of its m in the table's `liftable`

    @classmethod
    def of(cls, table: ProductTable, factors: Ints, places: Ints, commute: bool) -> "Candidates":
        """Each is read off the chain map of m, unless `commute` lets that of a_j serve.

        That is done if m is an indecomposable of the same tier as a_j, so that both are lifted in
        one round anyway, and has the lower stem, so that the chain map is the smaller.
        """
        rows, lifted, read = np.array(table.ring.factor_rows), places, factors
        if commute and table.ring is table:
            numbers = np.full(len(table.liftable), -1)
            numbers[rows[table.h_count :, 3]] = np.arange(table.h_count, len(rows))
            other, stems, tiers = numbers[places], rows[:, 1] - rows[:, 0], np.frexp(rows[:, 1])[1]
            swap = (other >= 0) & (stems[other] < stems[factors]) & (tiers[other] == tiers[factors])
            lifted, read = np.where(swap, rows[factors, 3], places), np.where(swap, other, factors)
        order, is_lifted = np.argsort(lifted, kind="stable"), np.bincount(lifted) > 0
        chosen = list(map(table.liftable.__getitem__, np.flatnonzero(is_lifted).tolist()))
        vectors = as_rows([table.values[monomial] for monomial, _ in chosen], table.ranks.max())
        products = np.column_stack([is_lifted.cumsum()[lifted[order]] - 1, rows[read[order], :3]])
        wanted = WantedProducts(_bidegrees(chosen), vectors, products)
        return cls(wanted, factors[order], places[order])

    def part(self, start: int, stop: int) -> "Candidates":
        """Those of the classes start <= i < stop."""
        span = self.wanted.span(start, stop)
        return Candidates(self.wanted.part(start, stop), self.factors[span], self.places[span])

    def only(self, products: Ints) -> "Candidates":
        """The products with these numbers. Their classes keep the order in which they come."""
        rows = self.wanted.products[products]
        is_first = np.diff(rows[:, 0], prepend=-1) != 0
        kept, rows[:, 0] = rows[is_first, 0], is_first.cumsum() - 1
        wanted = WantedProducts(self.wanted.classes[kept], self.wanted.vectors[kept], rows)
        return Candidates(wanted, self.factors[products], self.places[products])

    def in_order(self, classes: Ints) -> "Candidates":
        """The same, with the classes in this order."""
        return self.only(np.argsort(np.argsort(classes)[self.wanted.products[:, 0]], kind="stable"))

    def record(self, table: ProductTable, vectors: Words) -> None:
        """Put their values into the table."""
        table.record(self.factors, self.places, self.wanted.bidegrees, vectors)


def _bidegrees(liftable: list[tuple[Monomial, Bidegree]]) -> Ints:
    return np.fromiter(chain.from_iterable(map(itemgetter(1), liftable)), np.int64).reshape(-1, 2)


class Rounds:
    """Iterating fills the `table`, and gives the candidates that it needs before it can go on.

    None of those needs another. Either record each, or take its bidegree out of the table's region.
    """

    def __init__(self, table: ProductTable) -> None:
        self.table, self._due = table, inf
        # By tier: the monomials below this degree have had their round.
        self.covered = np.full(TIERS, table.region.bottom)
        self._taken = np.zeros(TIERS, np.int64)  # the same, as a count of `liftable`
        self._dues: dict[int, int] = {}  # by tier: no candidate of it lands in a lower degree
        self._noted = table.h_count  # the factors before this one
        self._lowest: dict[int, tuple[int, int]] = {}  # by tier: its first j, and that one's degree

    def __iter__(self) -> Iterator[Candidates]:
        table = self.table
        for bidegree in table.region:
            if bidegree.t >= self._due and len((found := self._take(bidegree.t)).factors):
                yield found
            if table.rank(bidegree) and bidegree in table.region:
                self._note(bidegree.t, table.choose_basis(bidegree)[-1])

    def _note(self, t: int, last: Monomial) -> None:
        """Take note of a new basis in degree t, of which this is the last monomial."""
        rows = self.table.ring.factor_rows
        for j in range(self._noted, len(rows)):
            self._lowest.setdefault(rows[j][1].bit_length(), (j, rows[j][1]))
        self._noted = len(rows)
        for tier, (j, degree) in self._lowest.items() if last else ():
            if j <= last[0] and tier not in self._dues:
                self._dues[tier], self._due = t + degree, min(self._due, t + degree)

    def _take(self, t: int) -> Candidates:
        """The round of the tiers that are due in degree t."""
        table, factors = self.table, np.array(self.table.ring.factor_rows)
        last = max(tier for tier, due in self._dues.items() if due <= t)
        numbers = np.arange(self._taken[last], len(table.liftable))
        waiting = table.liftable[self._taken[last] :]
        classes = _bidegrees(waiting)

        # A lower tier has had a later round, so the factors that each monomial awaits are a range.
        degrees, stems = factors[table.h_count :, 1], np.array(table.region.stems)
        tiers = table.h_count + degrees.searchsorted(1 << np.arange(TIERS + 1) >> 1)
        first = tiers[(-self._taken[: last + 1]).searchsorted(-numbers)]
        least_stems = np.minimum.accumulate((factors[:, 1] - factors[:, 0])[::-1])[::-1]
        room = table.region.box.stem - classes[:, 1] + classes[:, 0]
        stop = np.fromiter(map(min, map(itemgetter(0), waiting)), np.int64) + 1
        stop = np.minimum(stop, least_stems.searchsorted(room, "right")).clip(0, tiers[last + 1])
        self._taken[: last + 1], self.covered[: last + 1] = len(table.liftable), t
        self._dues = {tier: due for tier, due in self._dues.items() if tier > last}
        self._due = min(self._dues.values(), default=inf)

        counts = (stop - first).clip(0)
        whose = np.arange(len(counts)).repeat(counts)
        js = np.arange(len(whose)) + (first - starts(counts)[:-1]).repeat(counts)
        s = classes[whose, 0] + factors[js, 0]
        n = classes[whose, 1] + factors[js, 1] - s
        limits = np.append(stems, table.region.bottom - 1).astype(np.int64)
        inside = np.flatnonzero(n <= limits[s.clip(0, len(stems))])
        kept = inside[table.ranks[s[inside], n[inside] - table.region.bottom] > 0]
        return Candidates.of(table, js[kept], numbers[whose[kept]], commute=True)
