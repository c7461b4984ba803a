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

from steenrod.grading import Bidegree
from steenrod.ring.chain_maps import Cocycle, Lifter, Rows, as_vectors, unit_coefficients
from steenrod.ring.store import Product, ProductStore, store_names
from steenrod.ring.table import Monomial, Table, plus

BATCH_WORDS = 1 << 25  # roughly, in one level of the chain maps that are lifted together

OnProgress = Callable[[float, float, str], None]
_Waiting = defaultdict[tuple[Monomial, Cocycle], list[int]]  # the factors of each basis monomial


class _Request(NamedTuple):
    monomial: Monomial
    value: Cocycle
    factors: list[int]
    stems: list[int]  # of the corner, by row


class Builder:
    def __init__(self, table: Table, lifter: Callable[[], Lifter], on_progress: OnProgress) -> None:
        """`lifter` is called only if the save lacks some product."""
        self._table, self._lifter, self._on_progress = table, lifter, on_progress
        self._factors = table.ring.generators
        self._source = Rows(table.save, table.region)
        self._store = ProductStore(table.save, table.ring.save)
        self._waiting: defaultdict[int, _Waiting] = defaultdict(lambda: defaultdict(list))
        self._due: dict[int, int] = {}
        self._sizes = table.save.profile.dimensions.cumsum()
        self._total = sum(table.rank(b) * self._weight(b) for b in table.region)
        self._done = 0.0
        self._last_tier: dict[Monomial, int] = {}

    def run(self) -> None:
        table = self._table
        for bidegree in table.region:
            if due := [tier for tier, t in self._due.items() if t <= bidegree.t]:
                self._flush(max(due), f"t = {bidegree.t} of {table.region.max_t}")
            for monomial in table.settle(bidegree):
                self._request(monomial, Cocycle(bidegree, table.values[monomial]))
        store_names(table)

    def _weight(self, bidegree: Bidegree) -> float:
        """A class's share of the progress: its chain map may go as far as there is room."""
        region = self._table.region
        room = min(region.box.stem - bidegree.n, region.max_t - bidegree.t)
        if self._table.ring is self._table:
            room = min(room, bidegree.n)
        return float(self._sizes[room])

    def _request(self, monomial: Monomial, value: Cocycle) -> None:
        for j in self._table.factors_to_lift(monomial, value.bidegree):
            factor = self._factors[j]
            target = plus(value.bidegree, factor.bidegree)
            if (known := self._store.get(value, factor)) is not None:
                self._table.record((j, *monomial), Cocycle(target, known))
            else:
                tier = self._last_tier[monomial] = factor.bidegree.t.bit_length()
                self._waiting[tier][monomial, value].append(j)
                self._due[tier] = min(self._due.get(tier, target.t), target.t)
        if monomial not in self._last_tier:
            self._total -= self._weight(value.bidegree)

    def _flush(self, last_tier: int, detail: str) -> None:
        wanted: _Waiting = defaultdict(list)
        for tier in [tier for tier in self._due if tier <= last_tier]:
            del self._due[tier]
            for key, factors in self._waiting.pop(tier).items():
                wanted[key] += factors
        requests = [
            _Request(*key, factors, self._corner(factors)) for key, factors in wanted.items()
        ]
        for batch in self._batches(requests):
            last = (r for r in batch if self._last_tier[r.monomial] <= last_tier)
            weight = sum(self._weight(request.value.bidegree) for request in last)
            self._store.add(list(self._lift(batch, weight, detail)))

    def _corner(self, factors: list[int]) -> list[int]:
        bidegrees = [self._factors[j].bidegree for j in factors]
        stems = np.zeros(max(b.s for b in bidegrees) + 1, np.int64)
        np.maximum.at(stems, [b.s for b in bidegrees], [b.n for b in bidegrees])
        return np.maximum.accumulate(stems[::-1])[::-1].tolist()

    def _batches(self, requests: list[_Request]) -> Iterator[list[_Request]]:
        batch, words = [], 0
        for request in sorted(requests, key=lambda request: request.stems):
            batch.append(request)
            words += self._sizes[request.stems[0]] + request.stems[0] ** 2
            if words >= BATCH_WORDS:
                yield batch
                batch, words = [], 0
        if batch:
            yield batch

    def _lift(self, batch: list[_Request], weight: float, detail: str) -> Iterator[Product]:
        lifter = self._lifter()
        seeds = [lifter.seed(self._source, request.value, request.stems) for request in batch]
        levels = sum(len(request.stems) for request in batch)
        for k, maps in enumerate(lifter.levels(self._source, seeds)):
            for number, f in maps.items():
                request = batch[number]
                for j in request.factors:
                    factor = self._factors[j]
                    if factor.bidegree.s == k:
                        vector = as_vectors(unit_coefficients(f, factor.bidegree.t))[
                            factor.generator
                        ]
                        product = Cocycle(plus(request.value.bidegree, factor.bidegree), vector)
                        self._table.record((j, *request.monomial), product)
                        yield request.value, factor, vector
            self._done += weight * len(maps) / levels
            self._on_progress(self._done, self._total, detail)
