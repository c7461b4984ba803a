"""The side of a resolution that decides: which windows are ready, and which stage comes next."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from actors.core.commands import Merge, Warn
from actors.core.records import FinishedPiece, OpenPiece, PendingTask
from actors.core.run_state import RunState
from actors.core.tasks import Cause, PieceKey
from actors.core.workload import Blame, Doubt, Finding, Inconsistency, Workload
from actors.workloads.resolution import stages
from actors.workloads.resolution.dag import BidegreeDag
from actors.workloads.resolution.log_types import (
    Abandon,
    DiscardBidegrees,
    ExamineResidual,
    ResidualTested,
    StageDone,
    WindowInspected,
)
from actors.workloads.resolution.plan import UNKNOWN, FullWindow, ResolutionPlan
from actors.workloads.resolution.stages import Data, Kind, Stage, WindowTask, stage_named
from steenrod.algebra.monomials import MAX_DEGREE
from steenrod.modp.subalgebras import BY_PIECE
from steenrod.resolution.skipping import ideal_at

MAX_PARTS = 1024
MOST_PARTS_FOR_MEMORY = 64


class OpenWindow(OpenPiece, eq=False, kw_only=True):
    """A window that is being resolved. Its pending tasks are what is left of its present stage."""

    task: WindowTask
    is_relayed: bool = False
    ranks: tuple[int, ...] = ()  # known once its images or its lead are in
    levels: list[int] = field(default_factory=list)  # those that have not begun


class WindowLimits(Struct):
    """What the failures of a window have settled about the way in which it is tried next."""

    split: bool | None = None  # if not None, this overrides the policy
    least_parts: int = 1
    may_relay: bool = True


class StageCutter:
    """Cuts the stages of a window into tasks. This one makes one task of each stage."""

    def parts(self, window: OpenWindow, stage: Stage, level: int) -> int:
        """Into how many equal tasks to cut a window, or the contraction or solves of a level."""
        return 1

    def shares(self, window: OpenWindow, stage: Stage, level: int) -> list[tuple[int, ...]]:
        """For each task of a stage of a relayed window, the degrees whose matrices it is to use.

        Masks, images and leads must cover the window, and solves all that their level reads. To
        give no leads is to ask for the whole sweep in one task.
        """
        return [] if stage.leads else [tuple(window.task.window.degrees)]


class Resolution(Workload):
    """The resolution of a box. A policy calls `open` or `relay`, and may replace `cutter`."""

    name = "resolution"
    plan_type, task_type = ResolutionPlan, WindowTask
    event_types = StageDone, WindowInspected, ResidualTested
    command_types = ExamineResidual, Abandon, DiscardBidegrees
    calibration = WindowTask(Kind.CALIBRATE)
    plan: ResolutionPlan

    def __init__(self, plan: ResolutionPlan, state: RunState) -> None:
        plan.validate()
        super().__init__(plan, state)
        self.dag = BidegreeDag(plan)
        self.cutter = StageCutter()
        self._limits: defaultdict[PieceKey, WindowLimits] = defaultdict(WindowLimits)
        # By bidegree, the rank and the author of what went for a wrong Euler characteristic.
        self._unbalanced_ranks: dict[tuple[int, int], tuple[int, str]] = {}
        for s, full_windows in enumerate(plan.windows):
            for full in full_windows:
                self._list_saved(s, full)

    def _list_saved(self, s: int, full: FullWindow) -> None:
        """List its finished runs of degrees. Imported ones cannot be computed again to compare."""
        imported, start = self.plan.imported, None
        first = max(full.start, imported[s] + 1) if s < len(imported) else full.start
        for t in range(first, full.stop + 1):
            if t < full.stop and self.dag.rank(s, t) != UNKNOWN:
                start = t if start is None else start
            elif start is not None:
                task = WindowTask(Kind.FUSED, s, start, t, full.subalgebra)
                self.state.finished[task.piece], start = FinishedPiece(task, []), None

    # What is ready.

    @property
    def is_done(self) -> bool:
        return not self.dag.remaining

    @property
    def ready_count(self) -> int:
        return len(self.dag.whole)

    def open_window(self, s: int, start: int) -> OpenWindow | None:
        """The open window that starts at this bidegree, if there is one."""
        window: Any = self.state.open_pieces.get((s, start))
        return window

    def open_next(self) -> PendingTask:
        return self.open(next(iter(self.dag.whole)))

    def open(self, s: int, stop: int | None = None, split: bool = False) -> PendingTask:
        """Open the next window of F_s, as one task or as a split window, and return its first task.

        The window ends at `stop`, or as late as it can.
        """
        window = self._claim(s, self.dag.next[s].available if stop is None else stop)
        limits = self._limits.get(window.task.piece)
        if limits and limits.split is not None:
            split = limits.split
        is_split = split and self.state.settings.may_split
        if is_split and window.task.subalgebra == BY_PIECE:
            self._begin(window, stages.PART)
            return next(iter(window.pending.values()))
        return self.state.post(_part(window, stages.LEAD) if is_split else window.task, window)

    def may_relay(self, s: int) -> bool:
        """Whether the next window of F_s can be relayed. Over a quotient it has no masks."""
        upcoming = self.dag.next[s]
        if not self.state.settings.may_split or upcoming.full.reach > MAX_DEGREE:
            return False
        limits = self._limits.get((s, upcoming.start))
        return limits is None or (limits.may_relay and limits.split is None)

    def relay(self, s: int, stop: int) -> None:
        """Open the next window of F_s so that each factorisation can stay where it was made."""
        assert self.may_relay(s), "the window can be relayed"
        window = self._claim(s, stop)
        window.is_relayed, window.ranks = True, (0,) * (stop - window.task.start)
        self._begin(window, stages.MASK)

    def _claim(self, s: int, stop: int) -> OpenWindow:
        upcoming = self.dag.next[s]
        assert upcoming.start < stop <= upcoming.available, "its prerequisites are finished"
        task = WindowTask(Kind.FUSED, s, upcoming.start, stop, upcoming.full.subalgebra)
        window = OpenWindow(task=task, setbacks=self.state.setbacks[task.piece])
        if ideal_at(self.plan.ideals, s):  # It has no sweep to share out.
            self._limits[task.piece].split = False
        self.state.open(window)
        self.dag.claim(s, task.start, stop)
        return window

    def release(self, window: OpenWindow) -> None:
        task = window.task
        self.dag.release(task.s, task.start, task.stop)
        self.state.commands.append(Abandon(task.s, task.start))

    # From one stage to the next.

    def advance(self, window: OpenWindow, task: WindowTask, done: StageDone) -> bool:
        stage = task.stage
        if stage.gives is Data.COLUMNS:
            ranks = list(window.ranks)
            for t, rank in zip(task.degrees, done.ranks, strict=True):
                ranks[t - task.start] = rank
            window.ranks = tuple(ranks)
        elif stage.gives in (Data.LEADING_PARTS, Data.DIFFERENTIALS, Data.SUMMANDS):
            assert len(done.ranks) == task.stop - task.start, "there is a rank for each degree"
            window.ranks = done.ranks
            # A lead that leaves no sweep to do gives the differentials itself.
            is_whole = stage.gives is Data.DIFFERENTIALS or done.levels is None
            if (not window.pending) if stage is stages.PART else is_whole:
                return True
            window.levels = list(done.levels or ())
        self.state.commands.append(Merge(task))
        if not window.pending:
            assert stage.then is not None
            self._follow(window, stage_named(stage.then, window.is_relayed), task.level)
        return False

    def _follow(self, window: OpenWindow, stage: Stage, level: int) -> None:
        if not stage.solves:
            self._begin(window, stage, level)
        elif window.levels:
            self._begin(window, stage, window.levels.pop(0))
        else:
            self.state.commands.append(ExamineResidual(window.task.s, window.task.start))

    def _begin(self, window: OpenWindow, stage: Stage, level: int = 0) -> None:
        if window.is_relayed and not stage.contracts:
            self._post_shares(window, stage, level)
            return
        limits = self._limits.get(window.task.piece)
        parts = max(self.cutter.parts(window, stage, level), limits.least_parts if limits else 1)
        self.post_parts(window, stage, level, min(parts, MAX_PARTS))

    def post_parts(self, window: OpenWindow, stage: Stage, level: int, parts: int) -> None:
        """Post a stage as so many tasks, each of which does an equal part."""
        for part in range(parts):
            self.state.post(_part(window, stage, level, part, parts), window)

    def _post_shares(self, window: OpenWindow, stage: Stage, level: int) -> None:
        shares = self.cutter.shares(window, stage, level)
        if stage.leads and not (shares and any(window.ranks)):
            self.state.post(_part(window, stages.SWEEP), window)
            return
        # A missing solve leaves a residual, but a missing zero step would pass unseen.
        assert stage.solves or sorted(sum(shares, ())) == list(window.task.window.degrees)
        for part, degrees in enumerate(shares):
            self.state.post(_part(window, stage, level, part, len(shares), degrees), window)

    def finish(self, window: OpenWindow) -> list[Finding]:
        task = window.task
        self._limits.pop(task.piece, None)
        self.dag.finish(task.s, task.start, window.ranks)
        findings: list[Finding] = []
        for t, rank in enumerate(window.ranks, task.start) if self._unbalanced_ranks else ():
            old_rank, author = self._unbalanced_ranks.pop((task.s, t), (rank, ""))
            if old_rank != rank:
                reason = f"it gave rank {old_rank} at s={task.s}, t={t}, not {rank}"
                findings.append(Blame(author, reason))
        return findings

    def handle(self, event: ResidualTested | WindowInspected) -> Iterator[Finding]:
        if isinstance(event, WindowInspected):
            yield from self._inspected(event)
            return
        window = self.open_window(event.s, event.start)
        assert window is not None, "the window is open"
        if event.zero:
            self.post_parts(window, stages.FINISH, 0, 1)
        else:
            yield Inconsistency(window, "the merged residual is not zero")

    def change_course(self, window: OpenWindow, task: WindowTask | None, cause: Cause) -> bool:
        limits = self._limits[window.task.piece]
        if cause is Cause.RESIDUAL:
            limits.split = False  # Next time, there is one worker to blame.
            return False
        if cause is Cause.MEMORY and task is not None and self._shrink(window, task, limits):
            return True
        # The fault may lie in what another worker gave this task, or gave before it.
        if task is not None and task.stage is stages.PART and cause is Cause.ERROR:
            limits.split = False
            return True
        if window.is_relayed:
            limits.may_relay = False
        return window.is_relayed

    def _shrink(self, window: OpenWindow, task: WindowTask, limits: WindowLimits) -> bool:
        """Halve the window. When it is one degree long, cut its stages ever finer."""
        if task.stop - task.start > 1:
            self.dag.shorten(task.s, task.start, (task.stop - task.start) // 2)
        elif window.is_relayed:
            return False
        elif task == window.task and self.state.settings.may_split and limits.split is None:
            limits.split, limits.least_parts = True, 2
        elif task.stage.is_of_a_level and task.parts < MOST_PARTS_FOR_MEMORY:
            limits.split, limits.least_parts = True, 4 * task.parts
        else:
            return False
        return True

    # Checking and undoing.

    def check_task(self, finished: FinishedPiece, redo: bool) -> WindowTask | None:
        task: WindowTask = finished.task
        s, filtrations = task.s, self.dag.filtrations
        below = range(min(s, 2) + 1)
        if not finished.authors and any(filtrations[s - i].frontier < task.stop - i for i in below):
            return None  # Damage to the save has left a hole beneath it.
        if not redo and not any(self.dag.rank(s, t) for t in range(task.start, task.stop)):
            return None
        redo |= task.subalgebra == BY_PIECE or bool(ideal_at(self.plan.ideals, s))  # no spot check
        return WindowTask(Kind.CHECK, s, task.start, task.stop, task.subalgebra if redo else "")

    def reads(self, task: WindowTask, finished: WindowTask) -> bool:
        return task.s - 2 <= finished.s <= task.s and finished.start < task.stop

    def is_unconfirmed(self, task: WindowTask) -> bool:
        return task.s == len(self.dag.filtrations) - 1

    def _inspected(self, report: WindowInspected) -> Iterator[Finding]:
        for t in report.outliers:
            rank, place = self.dag.rank(report.s, t), f"n={t - report.s}, s={report.s}"
            self.state.commands.append(Warn(f"rank {rank} at {place} is far above its neighbours'"))
        if report.outliers:
            yield Doubt(self.state.finished[report.s, report.start])
        # A matrix is made from all the lower degrees of its filtration, so any may be at fault.
        for s, t in dict(sorted(report.disputed)).items():
            for finished in self.state.finished.values():
                if finished.task.s == s and finished.task.start <= t:
                    yield Doubt(finished)
        if report.unbalanced is not None:
            t = report.unbalanced
            # Nothing says which filtration is wrong. Whoever the new ranks contradict was.
            for finished in self.state.finished.values():
                task = finished.task
                if task.start <= t < task.stop and finished.authors:
                    self._unbalanced_ranks[task.s, t] = (
                        self.dag.rank(task.s, t),
                        finished.authors[-1],
                    )
                    self.state.setbacks[task.s, t].avoid.update(finished.authors)
            reason = f"the Euler characteristic of degree t={t} is wrong"
            yield DiscardBidegrees(0, t, slope=0, reason=reason)

    def discard_from(self, task: WindowTask, reason: str) -> DiscardBidegrees:
        return DiscardBidegrees(task.s, task.start, slope=1, reason=reason)

    def undo(self, discard: DiscardBidegrees) -> None:
        self.dag.discard(discard.s, discard.t, discard.slope)

    def remainder(self, task: WindowTask, discard: DiscardBidegrees) -> WindowTask | None:
        stop = int(discard.first_degree(task.s))
        return replace(task, stop=stop) if stop > task.start else None

    # How it stands.

    def progress(self) -> tuple[float, float]:
        return self.dag.progress()

    def status(self) -> dict[str, Any]:
        dag, max_s = self.dag, len(self.dag.filtrations) - 1
        frontier = [each.frontier - 1 - s for s, each in enumerate(dag.filtrations)]
        finished = dag.size - dag.remaining
        generators = sum(rank for each in dag.filtrations for rank in each.ranks if rank > 0)
        return {
            "stem": self.plan.stem,
            "max_s": max_s,
            "bidegrees": dag.size,
            "finished": finished,
            "generators": generators,
            "complete_stem": min(frontier),
            "frontier": frontier,
            "range": f"to stem {self.plan.stem}, s <= {max_s}",
            "details": {
                "finished": f"{finished} of {dag.size} bidegrees, {generators} generators",
                "frontier": _describe_frontier(frontier),
            },
        }

    def validate(self) -> None:
        super().validate()
        filtrations = self.dag.filtrations
        tasks = [window.task for window in self.state.open_pieces.values()]
        claimed = sum(each.claimed.count(1) - each.done.count(1) for each in filtrations)
        assert claimed == sum(task.stop - task.start for task in tasks)
        assert self.dag.remaining == sum(each.done.count(0) for each in filtrations)
        for task in tasks:
            own = filtrations[task.s]
            assert task.s == 0 or filtrations[task.s - 1].frontier >= task.stop - 1
            assert own.frontier >= task.stop - own.window_at[task.start - own.first].reach


def _part(
    window: OpenWindow,
    stage: Stage,
    level: int = 0,
    part: int = 0,
    parts: int = 1,
    degrees: tuple[int, ...] = (),
) -> WindowTask:
    whole = window.task
    place = whole.s, whole.start, whole.stop, whole.subalgebra
    return WindowTask(stage.kind, *place, level, part, parts, degrees)


def _describe_frontier(stems: list[int]) -> str:
    """Name the runs of filtrations that have reached the same stem: "s=0-3: 120, s=4: 96"."""
    firsts = [s for s, stem in enumerate(stems) if s == 0 or stem != stems[s - 1]]
    runs = zip(firsts, [*firsts[1:], len(stems)], strict=True)
    return ", ".join(f"s={a}{f'-{b - 1}' * (b > a + 1)}: {stems[a]}" for a, b in runs)
