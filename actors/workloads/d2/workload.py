"""d2 in the core. The terms of any components can be found at once, and the components in turn."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from actors.core.commands import Discard
from actors.core.events import Inspected
from actors.core.records import FinishedPiece, OpenPiece, PendingTask, Standing
from actors.core.run_state import RunState
from actors.core.tasks import Cause, PieceKey, Task
from actors.core.workload import Doubt, Finding, Workload
from actors.workloads.derived.scheduling import Lots, OneEach

TERMS, HOMOTOPY, CALIBRATE = "terms", "homotopy", "calibrate"
TASK_BYTES = 256 << 20  # the most terms in one result, unless one component has more
TASKS_PER_WORKER = 16  # of terms. Longer ones keep the components waiting, and shorter repeat more.
LEAST_LOTS = 3  # A task costs at least so many times the last terms, which are mostly overhead.
SMALL_FLEET = 3  # With more workers the terms keep ahead, and the components decide the time.
LAW_REACH = 2  # A law relates d2 out of filtration s to d2 out of those so far below.


class D2Plan(Struct, frozen=True):
    """What is to be done. Each list has an entry for each component."""

    stem: int
    costs: list[float]  # in any unit
    term_bytes: list[int]
    has_terms: list[bool]
    finished: int  # how many components are saved


class D2Task(Task, frozen=True):
    """Find the terms of the components start <= k < stop, or component `start` of the homotopy."""

    kind: str
    start: int = 0
    stop: int = 0
    is_check: bool = False

    @property
    def components(self) -> range:
        return range(self.start, self.stop)

    @property
    def is_calibration(self) -> bool:
        return self.kind == CALIBRATE

    @property
    def id(self) -> str:
        if self.is_calibration:
            return CALIBRATE
        last = f"-{self.stop - 1}" if len(self.components) > 1 else ""
        return f"{'check/' * self.is_check}{self.kind}/s{self.start}{last}"

    @property
    def piece(self) -> PieceKey:
        return int(self.kind == HOMOTOPY), self.start

    def is_named_by(self, text: str) -> bool:
        """`s7` also means the terms of any range that has component 7."""
        return super().is_named_by(text) or any(text == f"s{k}" for k in self.components)


def homotopy_task(k: int) -> D2Task:
    return D2Task(HOMOTOPY, k, k + 1)


class DiscardD2(Discard, frozen=True, tag="Discard"):
    """Delete the components from `start` on, and the terms of those with start <= k < stop."""

    start: int
    stop: int

    def reaches(self, task: D2Task) -> bool:
        return self.start <= task.start and (task.kind == HOMOTOPY or task.start < self.stop)


class LawsInspected(Inspected, frozen=True, tag="Inspected"):
    """A piece has been saved. A component may have broken a law, together with those below it."""

    broken_law: str = ""


class D2Workload(Workload):
    """d2 out of a box. Component k gives d2 out of filtration k."""

    name = "d2"
    plan_type, task_type = D2Plan, D2Task
    event_types, command_types = (LawsInspected,), (DiscardD2,)
    calibration = D2Task(CALIBRATE)
    plan: D2Plan

    def __init__(self, plan: D2Plan, state: RunState) -> None:
        super().__init__(plan, state)
        self.count, self.finished = len(plan.costs), plan.finished
        self._has_terms = {0} | {k for k, has in enumerate(plan.has_terms) if has}
        sizes = [nbytes / TASK_BYTES for nbytes in plan.term_bytes]
        self._lots = Lots(plan.costs, sizes, self._lacking_terms())
        saved = [D2Task(TERMS, k, k + 1) for k in sorted(self._has_terms - {0})]
        for task in (*saved, *map(homotopy_task, range(plan.finished))):
            state.finished[task.piece] = FinishedPiece(task, [])

    def _lacking_terms(self) -> set[int]:
        """The components still to come whose terms are neither saved nor being found."""
        tasks = [piece.task for piece in self.state.open_pieces.values()]
        claimed = {k for task in tasks if task.kind == TERMS for k in task.components}
        return set(range(self.finished, self.count)) - self._has_terms - claimed

    @property
    def is_done(self) -> bool:
        return self.finished == self.count

    @property
    def next_is_ready(self) -> bool:
        """Whether the next component can begin."""
        is_open = homotopy_task(self.finished).piece in self.state.open_pieces
        return self.finished in self._has_terms and not (is_open or self.is_done)

    @property
    def ready_count(self) -> int:
        return self.next_is_ready + len(self._lots.waiting)

    def open_next(self) -> PendingTask:
        if self.next_is_ready:
            return self.open(homotopy_task(self.finished))
        return self.open_terms()

    def open_terms(self) -> PendingTask:
        """Begin the first terms that wait."""
        lots, workers = self._lots, len(self.state.workers)
        share = sum(lots.costs) / workers / TASKS_PER_WORKER
        taken = lots.next_range(max(share, LEAST_LOTS * lots.costs[-1]))
        return self.open(D2Task(TERMS, taken.start, taken.stop))

    def open(self, task: D2Task) -> PendingTask:
        """Begin a piece that is ready."""
        if task.kind == TERMS:
            self._lots.claim(task.components)
        else:
            assert self.next_is_ready and task == homotopy_task(self.finished), "it is ready"
        piece = OpenPiece(task=task, setbacks=self.state.setbacks[task.piece])
        self.state.open(piece)
        return self.state.post(task, piece)

    def release(self, piece: OpenPiece) -> None:
        self._lots.waiting = self._lacking_terms()

    def finish(self, piece: OpenPiece) -> Iterable[Finding]:
        if piece.task.kind == TERMS:
            self._has_terms.update(piece.task.components)
        else:
            self.finished += 1
        return ()

    def handle(self, event: LawsInspected) -> Iterable[Finding]:
        if not event.broken_law:
            return ()
        lowest = self.finished - 1 - LAW_REACH
        pieces = self.state.finished.values()
        return [Doubt(x) for x in pieces if x.task.stop > lowest and x.task.start < self.finished]

    def change_course(self, piece: OpenPiece, task: Any, cause: Cause) -> bool:
        return cause is Cause.MEMORY and self._lots.shorten(piece.task.components)

    def check_task(self, finished: FinishedPiece, redo: bool) -> Task | None:
        """Terms have no spot check but the last, since the next two lifts test them whole."""
        task: D2Task = finished.task
        is_checked = redo or task.kind == HOMOTOPY or self.is_unconfirmed(task)
        return replace(task, is_check=True) if is_checked else None

    def reads(self, task: D2Task, finished: D2Task) -> bool:
        wanted = task.start - (finished.kind == HOMOTOPY)
        return task.kind == HOMOTOPY and wanted in finished.components

    def is_unconfirmed(self, task: D2Task) -> bool:
        return task.stop == self.count

    def discard_from(self, task: D2Task, reason: str) -> Discard:
        return DiscardD2(task.start, task.stop if task.kind == TERMS else task.start, reason=reason)

    def undo(self, discard: DiscardD2) -> None:
        self.finished = min(self.finished, discard.start)
        self._has_terms.difference_update(range(discard.start, discard.stop))
        self._lots.waiting = self._lacking_terms()

    def progress(self) -> tuple[float, float]:
        """The terms of a component are taken to cost as much as the component itself."""
        done, cost_of = range(self.finished), self._lots.cost_of
        return cost_of(done) + cost_of(self._has_terms.union(done)), 2 * sum(self.plan.costs)

    def status(self) -> dict[str, Any]:
        terms = len(self._has_terms.union(range(self.finished)))
        text = f"d2 out of {self.finished} of {self.count} filtrations, and the terms of {terms}"
        return {
            "stem": self.plan.stem,
            "max_s": self.count - 1,
            "filtrations": self.finished,
            "range": f"d2 to stem {self.plan.stem}, s <= {self.count - 1}",
            "details": {"finished": text},
        }

    def validate(self) -> None:
        super().validate()
        assert self._lots.waiting == self._lacking_terms()
        saved = [piece.task for piece in self.state.finished.values()]
        assert sum(task.kind == HOMOTOPY for task in saved) == self.finished
        terms = [k for task in saved if task.kind == TERMS for k in task.components]
        assert [0, *sorted(terms)] == sorted(self._has_terms)


class ComponentsFirst(OneEach):
    """Let no check hold up the components, which nothing can make up for.

    They stay with one worker. Its next matrices will be half as wide, and another would have to
    build the tables for lifts and have its first components checked. So in a small fleet the next
    component waits for that worker, for as long as the others have terms to find.
    """

    workload: D2Workload

    def schedule(self) -> None:
        workload, state = self.workload, self.state
        last = state.finished.get(homotopy_task(workload.finished - 1).piece)
        authors = last.authors if last else []
        if workload.next_is_ready and self.idle() and not self._waits_for(authors):
            pending = workload.open_next()
            for worker in sorted(self.idle(), key=lambda worker: worker.name not in authors):
                if state.may_run(pending, worker):
                    state.start(pending, worker)
                    break
        for pending in list(state.ready.values()):
            self.try_to_start(pending)
        while self.idle() and workload.ready_count:
            waits = self._waits_for(authors)
            self.try_to_start(workload.open_terms() if waits else workload.open_next())

    def _waits_for(self, authors: list[str]) -> bool:
        """Whether the next component is left for one of these workers, which is busy."""
        workers, workload = self.state.workers, self.workload
        if len(workers) > SMALL_FLEET or workload.ready_count <= workload.next_is_ready:
            return False
        known = (workers[name] for name in authors if name in workers)
        return any(worker.attempts and worker.standing is Standing.ACTIVE for worker in known)
