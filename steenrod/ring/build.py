"""Filling a table of products: each round of chain maps is cut into batches, lifted and kept."""

import time
from collections.abc import Callable, Iterator
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from steenrod.arrays import Ints, Words
from steenrod.maps.resolutions import FreeResolution
from steenrod.ring.cells import find_cells
from steenrod.ring.forecast import Forecast
from steenrod.ring.operations import find_defining_squares
from steenrod.ring.rounds import Candidates, Rounds
from steenrod.ring.store import ProductStore, store_names
from steenrod.ring.table import ProductTable
from steenrod.ring.work import Floats, MapCosts

if TYPE_CHECKING:
    from steenrod.maps.many.lifter import ManyLifter

# A kill loses the batch in hand. Each makes quasi-inverses too, which can take half as long again.
BATCH_SECONDS = 45.0

OnProgress = Callable[[float, float, str], None]


class TableBuilder:
    """Fills a table, and keeps the new products in its save."""

    def __init__(
        self, table: ProductTable, lifter: Callable[[], "ManyLifter"], on_progress: OnProgress
    ) -> None:
        """`lifter` is called only if the save lacks some product."""
        self.table, self._lifter, self._on_progress = table, lifter, on_progress
        self.store, self.rounds = ProductStore(table), Rounds(table)
        self._done = 0.0  # the estimates of all that is done
        # The estimates of the batches alone, and the time that they took.
        self._lifted = self._seconds = 0.0

    def lacking(self) -> Iterator[Candidates]:
        """Fill the table, and yield what the save lacks of each round. `keep` all of that."""
        for candidates in self.rounds:
            if len((lacking := self.store.recall(candidates)).factors):
                yield lacking

    def keep(self, candidates: Candidates, vectors: Words) -> str:
        """Put some products into the table and the save, and return the key of their record."""
        candidates.record(self.table, vectors)
        return self.store.add(candidates, vectors)

    def conclude(self) -> None:
        """Keep the cells and the names, after the last round."""
        find_cells(self.table, self._lifter)
        find_defining_squares(self.table, self._lifter)
        store_names(self.table)

    def run(self) -> None:
        table, coming = self.table, self.lacking()
        if first := next(coming, None):
            lifter = self._lifter()
            source = lifter.target if table.ring is table else table.region.resolution(table.save)
            costs = MapCosts(source, lifter.target, lifter.kind, lifter.inverse_choice.likely_steps)
            forecast = Forecast(self.rounds, costs)
            chosen = forecast.classes_before()
            for candidates in chain([first], coming):
                self._done += forecast.classes_before() - chosen
                chosen = forecast.classes_before()
                self._lift_round(candidates, source, costs, forecast)
        self.conclude()

    @property
    def _speed(self) -> float:
        """The estimated seconds of work that this machine does in a second."""
        return (self._lifted + 1) / (self._seconds + 1)

    def _lift_round(
        self, candidates: Candidates, source: FreeResolution, costs: MapCosts, forecast: Forecast
    ) -> None:
        lifter, start, later = self._lifter(), 0, forecast.later()
        candidates = candidates.in_order(costs.order(candidates.wanted, lifter.source_bytes))
        whole = costs.of(candidates.wanted, lifter.source_bytes)
        while start < len(whole.sizes):
            stop = whole.batch_stop(start, lifter.batch_bytes, BATCH_SECONDS * self._speed)
            batch = candidates.part(start, stop)
            work = costs.of_batch(batch.wanted, whole.work[:, start:stop])
            inverting = costs.inverting(costs.images(batch.wanted, len(work)))
            # The rest of the round is taken to need quasi-inverses in the same proportion.
            rest = whole.work[:, stop:].sum() * (1 + inverting.sum() / max(work.sum(), 1e-9))
            inverting += costs.reach(len(work))
            left = np.cumsum((work + inverting)[::-1])[::-1] - work - inverting
            left += rest + forecast.once() + later
            coming = costs.images(candidates.wanted.part(stop, len(whole.sizes)), len(work))
            self._lift(batch, lifter.products(source, batch.wanted, coming), work, left)
            start = stop

    def _lift(
        self,
        batch: Candidates,
        components: Iterator[tuple[Ints, Words]],
        work: Floats,
        left: Floats,
    ) -> None:
        """Find and keep the products of a batch. Each component has its `work`, and leaves some."""
        vectors = np.zeros((len(batch.factors), batch.wanted.vectors.shape[1]), np.uint64)
        is_found, lifter = np.zeros(len(vectors), bool), self._lifter()
        detail = f"t = {batch.wanted.bidegrees[:, 1].min()} of {self.table.region.max_t}"
        started = time.monotonic() - (inverting := lifter.inverting_seconds)
        try:
            for k, (numbers, found) in enumerate(components):
                vectors[numbers], is_found[numbers] = found, True
                # Whether quasi-inverses were needed is hard to foresee, so their real time counts.
                self._done += work[k] + (lifter.inverting_seconds - inverting) * self._speed
                inverting = lifter.inverting_seconds
                self._on_progress(self._done, self._done + left[k], detail)
        finally:  # an interrupted batch keeps the products of its finished components
            if is_found.any():
                self.keep(batch.only(np.flatnonzero(is_found)), vectors[is_found])
        self._lifted += work.sum()
        self._seconds += time.monotonic() - inverting - started
