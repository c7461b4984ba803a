"""Filling a table: which chain maps to lift, and when.

When a basis monomial m appears, all its candidates a_j m are known, but none is due before degree
|m| + |a_j|. So they wait, in tiers by the size of a_j. When one falls due, its whole tier and all
lower ones are lifted together. Small corners of the sphere's resolution are visited often and
large ones two or three times, and no chain map is kept in between.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from steenrod.ring.chain_maps import Cocycle, Lifter, as_vectors, unit_coefficients
from steenrod.ring.rows import Rows
from steenrod.ring.store import Product, ProductStore, store_names
from steenrod.ring.table import Monomial, Table, plus
from steenrod.ring.work import WorkModel

BATCH_WORDS = (
    1 << 25
)  # roughly, in one level of the chain maps that are lifted together, if that fits

OnProgress = Callable[[float, float, str], None]


class _Request(NamedTuple):
    monomial: Monomial
    value: Cocycle
    factors: list[int]
    stems: list[int]  # of the corner, by row
    work: list[float]  # likewise


class Builder:
    def __init__(self, table: Table, lifter: Callable[[], Lifter], on_progress: OnProgress) -> None:
        """`lifter` is called only if the save lacks some product."""
        self._table, self._lifter, self._on_progress = table, lifter, on_progress
        self._factors = table.ring.generators
        self._source = Rows(table.save, table.region)
        self._store = ProductStore(table.save, table.ring.save)
        self._waiting: defaultdict[int, list[_Request]] = defaultdict(list)
        self._due: dict[int, int] = {}
        self._sizes = table.save.profile.dimensions.cumsum()
        self._work = WorkModel(table)
        self._guesses = {bidegree: self._work.guess(bidegree) for bidegree in table.region}
        self._done, self._total = 0.0, sum(self._guesses.values())

    def run(self) -> None:
        table = self._table
        for bidegree in table.region:
            if due := [tier for tier, t in self._due.items() if t <= bidegree.t]:
                self._flush(max(due), f"t = {bidegree.t} of {table.region.max_t}")
            self._total -= self._guesses.pop(bidegree)
            for monomial in table.settle(bidegree):
                self._request(monomial, Cocycle(bidegree, table.values[monomial]))
        store_names(table)

    def _request(self, monomial: Monomial, value: Cocycle) -> None:
        by_tier = defaultdict(list)
        for j in self._table.factors_to_lift(monomial, value.bidegree):
            factor = self._factors[j]
            if (known := self._store.get(value, factor)) is None:
                by_tier[factor.bidegree.t.bit_length()].append(j)
            else:
                self._table.record(
                    (j, *monomial), Cocycle(plus(value.bidegree, factor.bidegree), known)
                )
        for tier, factors in by_tier.items():
            due = value.bidegree.t + self._factors[factors[0]].bidegree.t
            self._due[tier] = min(self._due.get(tier, due), due)
            self._waiting[tier].append(self._planned(monomial, value, factors))

    def _flush(self, last_tier: int, detail: str) -> None:
        merged: dict[Monomial, _Request] = {}
        for tier in [tier for tier in self._due if tier <= last_tier]:
            del self._due[tier]
            for request in self._waiting.pop(tier):
                if earlier := merged.get(request.monomial):
                    factors = earlier.factors + request.factors
                    self._total -= sum(earlier.work) + sum(request.work)
                    request = self._planned(request.monomial, request.value, factors)
                merged[request.monomial] = request
        for batch in self._batches(list(merged.values())):
            self._store.add(list(self._lift(batch, detail)))

    def _planned(self, monomial: Monomial, value: Cocycle, factors: list[int]) -> _Request:
        bidegrees = [self._factors[j].bidegree for j in factors]
        reach = np.zeros(max(b.s for b in bidegrees) + 1, np.int64)
        np.maximum.at(reach, [b.s for b in bidegrees], [b.n for b in bidegrees])
        stems = np.maximum.accumulate(reach[::-1])[::-1].tolist()
        work = self._work.levels(value.bidegree, stems).tolist()
        self._total += sum(work)
        return _Request(monomial, value, factors, stems, work)

    def _batches(self, requests: list[_Request]) -> Iterator[list[_Request]]:
        batch, words, most = [], 0, min(BATCH_WORDS, self._lifter().level_words)
        for request in sorted(requests, key=lambda request: request.stems):
            batch.append(request)
            words += self._sizes[request.stems[0]] + request.stems[0] ** 2
            if words >= most:
                yield batch
                batch, words = [], 0
        if batch:
            yield batch

    def _lift(self, batch: list[_Request], detail: str) -> Iterator[Product]:
        lifter = self._lifter()
        seeds = [lifter.seed(self._source, request.value, request.stems) for request in batch]
        by_row = defaultdict(list)
        for number, request in enumerate(batch):
            for j in request.factors:
                by_row[self._factors[j].bidegree.s].append((number, j))
        for k, maps in enumerate(lifter.levels(self._source, seeds)):
            for number, j in by_row[k]:
                request, factor = batch[number], self._factors[j]
                products = as_vectors(unit_coefficients(maps[number], factor.bidegree.t))
                target, vector = (
                    plus(request.value.bidegree, factor.bidegree),
                    products[factor.generator],
                )
                self._table.record((j, *request.monomial), Cocycle(target, vector))
                yield request.value, factor, vector
            self._done += sum(batch[number].work[k] for number in maps)
            self._on_progress(self._done, self._total, detail)
