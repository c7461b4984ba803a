"""The coordinator's side of products: it fills the table, which says what to lift next."""

from collections.abc import Callable
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from actors.core.commands import Commit, Decision
from actors.core.events import Done
from actors.core.tasks import PieceKey
from actors.workloads.derived.feed import FiltrationFeed, FiltrationKey, SavedPart
from actors.workloads.derived.runner import checksum, require_intact
from actors.workloads.derived.store import DerivedStore
from actors.workloads.interface import Parcel, WrongResultError
from actors.workloads.products.packing import pack_wanted, unpack_vectors
from actors.workloads.products.workload import (
    DiscardProducts,
    ProductsPlan,
    ProductsTask,
    ProductsWorkload,
    RoundInspected,
    RoundPlan,
)
from actors.workloads.resolution.messages import BoxToResolve
from steenrod.arrays import Words
from steenrod.grading import Box
from steenrod.ring.build import TableBuilder
from steenrod.ring.forecast import Forecast
from steenrod.ring.region import Region
from steenrod.ring.rounds import Candidates
from steenrod.ring.store import PRODUCTS
from steenrod.ring.table import ProductTable
from steenrod.ring.work import MapCosts
from steenrod.save.writer import SaveWriter

if TYPE_CHECKING:
    from steenrod.maps.many.lifter import ManyLifter

LOTS_PER_ROUND = 256  # or more, if they would not fit a task
TASK_BYTES = 1 << 30  # the most in one component of all its maps. A worker may cut it further.
SOURCE_BYTES = 1 << 30  # the maps of a round go by bands of filtrations that take so much


class _Round(NamedTuple):
    """The candidates of a round, the first class of each lot, and the builder that wants them."""

    builder: TableBuilder
    candidates: Candidates
    lots: list[int]  # the last entry is the number of classes

    def of_task(self, task: ProductsTask) -> Candidates:
        return self.candidates.part(self.lots[task.start], self.lots[task.stop])


class _SavedPiece(NamedTuple):
    """A piece that this store has saved, with the key of its record."""

    task: ProductsTask
    digest: str
    key: str


class ProductsStore(DerivedStore):
    """Add the products of a finished box to a save: of the sphere, or of a module over `ring`.

    `lifter` is called only at the end, for the chain maps that the names of classes need.
    """

    workload = ProductsWorkload.name
    known_digest = "0825dd5d0c349afd6f64918ac12fc985"

    def __init__(
        self,
        save: SaveWriter,
        box: Box,
        ring: ProductTable | None,
        lifter: Callable[[], "ManyLifter"],
    ) -> None:
        super().__init__(save, box)
        self._ring, self._lifter = ring, lifter
        self._begin_table()
        tables = [self.table] if ring is None else [self.table, ring]
        self._parts = [SavedPart(table.save, table.region.stems) for table in tables]
        self.problem = [
            BoxToResolve(part.module.to_json(), part.rule, stems[0], len(stems) - 1)
            for part, stems in self._parts
        ]
        self._rounds: list[_Round] = []
        self._saved: dict[PieceKey, _SavedPiece] = {}
        self.plan = ProductsPlan(box.stem, box.max_s, self._next_round())

    def _begin_table(self) -> None:
        """Start again from what the save holds."""
        self.table = ProductTable(self.save, Region.of_box(self.save.bottom, self.box), self._ring)
        self._builder = TableBuilder(self.table, self._lifter, lambda done, total, detail: None)
        self._coming, self._is_spoilt = self._builder.lacking(), False
        source, ring = self.table.region.resolution(self.save), self.table.ring
        self._costs = MapCosts(source, ring.region.resolution(ring.save), "cpu")
        self._forecast = Forecast(self._builder.rounds, self._costs)

    def _next_round(self) -> RoundPlan:
        if self._is_spoilt:
            self._begin_table()
        if (candidates := next(self._coming, None)) is None:
            return RoundPlan([], [], 0.0)
        candidates = candidates.in_order(self._costs.order(candidates.wanted, SOURCE_BYTES))
        whole, lots = self._costs.of(candidates.wanted, SOURCE_BYTES), [0]
        work = whole.work.sum(axis=0)
        while lots[-1] < len(work):
            lots.append(whole.batch_stop(lots[-1], TASK_BYTES, work.sum() / LOTS_PER_ROUND))
        self._rounds.append(_Round(self._builder, candidates, lots))
        costs, sizes = (np.add.reduceat(x, lots[:-1]) for x in (work, whole.sizes / TASK_BYTES))
        return RoundPlan(costs.tolist(), sizes.tolist(), self._forecast.later())

    def new_feed(self, budget: int) -> FiltrationFeed:
        return FiltrationFeed(self._parts, budget, self._filtrations_read)

    def arguments(self, task: ProductsTask) -> Parcel:
        digest = self._saved[task.piece].digest if task.is_check else None
        return Parcel(digest, pack_wanted(self._rounds[task.round].of_task(task).wanted))

    def appraise(self, task: ProductsTask, result: Parcel, done: Done) -> Done:
        if not (task.is_check or task.is_calibration):
            require_intact(task, result)
            try:
                self._vectors(task, result)
            except ValueError:
                raise WrongResultError(f"its result for {task.id} has the wrong shape") from None
        return done

    def commit(self, commit: Commit, result: Parcel, peak_memory: int | None) -> None:
        task: ProductsTask = commit.task
        own, vectors = self._rounds[task.round], self._vectors(task, result)
        key = own.builder.keep(own.of_task(task), vectors)
        self._saved[task.piece] = _SavedPiece(task, checksum([vectors.ravel()]), key)

    def inspect(self, now: float, task: ProductsTask, result: Parcel) -> RoundInspected:
        if self._saved[task.piece].digest != result.digest:
            return RoundInspected(now, intact=False)
        tasks = (piece.task for piece in self._saved.values())
        finished = sum(len(each.lots) for each in tasks if each.round == task.round)
        is_last = finished == len(self._rounds[task.round].lots) - 1
        return RoundInspected(now, self._next_round() if is_last else None)

    def obey(self, now: float, command: Decision) -> None:
        assert isinstance(command, DiscardProducts)
        gone = [key for key, piece in self._saved.items() if command.reaches(piece.task)]
        keys = {self._saved.pop(piece).key for piece in gone}
        self.save.forget_derived(lambda value: value.store == PRODUCTS and value.key in keys)
        del self._rounds[command.round + 1 :]
        self._is_spoilt = True

    def conclude(self) -> None:
        self._builder.conclude()

    def _vectors(self, task: ProductsTask, result: Parcel) -> Words:
        """The products in a result. Raises ValueError if it has the wrong shape."""
        wanted, (words,) = self._rounds[task.round].of_task(task).wanted, result.arrays
        s, t = wanted.bidegrees.T
        ranks = self.table.ranks[s, t - s - self.save.bottom]
        return unpack_vectors(words, ranks, wanted.vectors.shape[1])

    def _filtrations_read(self, task: ProductsTask) -> list[FiltrationKey]:
        """Component k of the map of a class in filtration s reads F_(s+k), and the sphere's F_k."""
        wanted = self._rounds[task.round].of_task(task).wanted
        counts = np.count_nonzero(wanted.stems() >= 0, axis=0)
        shapes = set(zip(wanted.classes[:, 0].tolist(), counts.tolist(), strict=True))
        sphere = len(self._parts) - 1
        pairs = (((0, s + k), (sphere, k)) for s, count in shapes for k in range(count))
        return sorted(set(chain(*pairs)))
