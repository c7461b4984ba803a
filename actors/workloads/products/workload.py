"""Products in the core: rounds of chain maps, each known only when the one before is finished.

steenrod/ring/rounds.py chooses the maps of a round. The store groups them into lots.
"""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from actors.core.commands import Discard
from actors.core.events import Inspected
from actors.core.records import FinishedPiece, OpenPiece, PendingTask
from actors.core.run_state import RunState
from actors.core.tasks import Cause, PieceKey, Task
from actors.core.workload import Finding, Workload
from actors.workloads.derived.scheduling import Lots


class RoundPlan(Struct, frozen=True):
    """The lots of a round, as `Lots` takes them. A round without any says that all is done."""

    costs: list[float]
    sizes: list[float]
    later: float  # the estimated cost of all later rounds


class ProductsPlan(Struct, frozen=True):
    """The range, and the first round that the save lacks."""

    stem: int
    max_s: int
    first: RoundPlan


class ProductsTask(Task, frozen=True):
    """Lift the chain maps of the lots start <= i < stop of a round. A calibration has no lots."""

    round: int = 0
    start: int = 0
    stop: int = 0
    is_check: bool = False

    @property
    def lots(self) -> range:
        return range(self.start, self.stop)

    @property
    def is_calibration(self) -> bool:
        return not self.lots

    @property
    def id(self) -> str:
        if self.is_calibration:
            return "calibrate"
        return f"{'check/' * self.is_check}lift/round{self.round}/{self.start}-{self.stop - 1}"

    @property
    def piece(self) -> PieceKey:
        return self.round, self.start


class DiscardProducts(Discard, frozen=True, tag="Discard"):
    """Delete one piece, and the later rounds, whose maps were chosen by its products."""

    round: int
    start: int

    def reaches(self, task: ProductsTask) -> bool:
        return task.round > self.round or task.piece == (self.round, self.start)


class RoundInspected(Inspected, frozen=True, tag="Inspected"):
    """A piece has been saved. If it was the last of its round, the next round comes with it."""

    next_round: RoundPlan | None = None


class ProductsWorkload(Workload):
    """The products of a box. Rounds are numbered anew at each start of the coordinator."""

    name = "products"
    plan_type, task_type = ProductsPlan, ProductsTask
    event_types, command_types = (RoundInspected,), (DiscardProducts,)
    calibration = ProductsTask()
    plan: ProductsPlan

    def __init__(self, plan: ProductsPlan, state: RunState) -> None:
        super().__init__(plan, state)
        self._rounds = [plan.first]
        self._lots = self._all_lots()

    def _all_lots(self) -> Lots:
        present = self._rounds[-1]
        return Lots(present.costs, present.sizes, range(len(present.costs)))

    @property
    def round(self) -> int:
        return len(self._rounds) - 1

    @property
    def is_done(self) -> bool:
        return not self._lots.costs

    @property
    def ready_count(self) -> int:
        return len(self._lots.waiting)

    def open_next(self) -> PendingTask:
        # A task goes through the sphere's resolution once for all its maps, so few tasks are best.
        taken = self._lots.next_range(sum(self._lots.costs) / len(self.state.workers))
        return self.open(ProductsTask(self.round, taken.start, taken.stop))

    def open(self, task: ProductsTask) -> PendingTask:
        """Begin a piece that is ready."""
        assert task.round == self.round and not task.is_check, "it is ready"
        self._lots.claim(task.lots)
        piece = OpenPiece(task=task, setbacks=self.state.setbacks[task.piece])
        self.state.open(piece)
        return self.state.post(task, piece)

    def release(self, piece: OpenPiece) -> None:
        self._lots.waiting.update(piece.task.lots)

    def finish(self, piece: OpenPiece) -> Iterable[Finding]:
        return ()

    def handle(self, event: RoundInspected) -> Iterable[Finding]:
        if event.next_round is not None:
            assert not (self._lots.waiting or self.state.open_pieces), "the round is over"
            self._rounds.append(event.next_round)
            self._lots = self._all_lots()
        return ()

    def change_course(self, piece: OpenPiece, task: Any, cause: Cause) -> bool:
        return cause is Cause.MEMORY and self._lots.shorten(piece.task.lots)

    def check_task(self, finished: FinishedPiece, redo: bool) -> Task:
        return replace(finished.task, is_check=True)

    def reads(self, task: ProductsTask, finished: ProductsTask) -> bool:
        """Any class has a chain map, so no wrong product can make a later task fail."""
        return False

    def discard_from(self, task: ProductsTask, reason: str) -> Discard:
        return DiscardProducts(task.round, task.start, reason=reason)

    def undo(self, discard: DiscardProducts) -> None:
        if discard.round < self.round:
            del self._rounds[discard.round + 1 :]
            self._lots = self._all_lots()
            self._lots.waiting.clear()
        self._lots.waiting.update(self.state.finished[discard.round, discard.start].task.lots)

    def progress(self) -> tuple[float, float]:
        tasks = (piece.task for piece in self.state.finished.values())
        done = sum(sum(self._rounds[task.round].costs[task.start : task.stop]) for task in tasks)
        return done, sum(sum(each.costs) for each in self._rounds) + self._rounds[-1].later

    def status(self) -> dict[str, Any]:
        stem, max_s = self.plan.stem, self.plan.max_s
        return {
            "stem": stem,
            "max_s": max_s,
            "rounds": self.round,
            "range": f"products to stem {stem}, s <= {max_s}",
            "details": {"finished": f"{self.round} rounds of chain maps"},
        }

    def validate(self) -> None:
        super().validate()
        tasks = [piece.task for piece in self.state.open_pieces.values()]
        tasks += [piece.task for piece in self.state.finished.values()]
        taken = [lot for task in tasks if task.round == self.round for lot in task.lots]
        assert sorted([*taken, *self._lots.waiting]) == list(range(len(self._lots.costs)))
