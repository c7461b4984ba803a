"""The coordinator's side of a resolution: the save, and the checks that need only ranks."""

import hashlib
from operator import mul

from msgspec.structs import asdict, replace

from actors.core.commands import Commit, Decision
from actors.core.events import Done, Event
from actors.workloads.interface import Parcel, ResultStore, WrongResultError
from actors.workloads.resolution.by_pieces import PieceStore
from actors.workloads.resolution.cycle_counts import CycleCounts
from actors.workloads.resolution.feed import ResolutionFeed
from actors.workloads.resolution.log_types import (
    Abandon,
    DiscardBidegrees,
    ExamineResidual,
    ResidualTested,
    StageDone,
    WindowInspected,
)
from actors.workloads.resolution.messages import BoxToResolve, StageReport
from actors.workloads.resolution.partial_results import PartialResults
from actors.workloads.resolution.plan import plan_for
from actors.workloads.resolution.saving import discard_from_save, holds_intact, save_window
from actors.workloads.resolution.stages import Data, WindowTask
from actors.workloads.resolution.workload import Resolution
from protocol.messages import typed
from steenrod.algebra.profile import STEENROD
from steenrod.arrays import word_count
from steenrod.checks.ranks import euler_defect, is_outlier
from steenrod.errors import SteenrodError
from steenrod.grading import Box
from steenrod.resolution.finished import checksum_of
from steenrod.resolution.skipping import READ_ABOVE, SWEPT, ideal_at, profile_modulo
from steenrod.resolution.subalgebra import subalgebra_named
from steenrod.save.ranks_only import disagreements
from steenrod.save.ranks_writer import STARTING_AGAIN, RanksWriter, tidy_up
from steenrod.save.writer import SaveWriter


class ResolutionStore(ResultStore):
    """Fill a box of a save. What it holds is first tested by the Euler characteristic."""

    workload = Resolution.name

    def __init__(self, save: SaveWriter, box: Box) -> None:
        self.save, self.box = save, box
        self.directory, self.title = save.directory, save.name
        identity = f"{save.module.fingerprint} {save.rule}"
        self.run_id = hashlib.sha256(identity.encode()).hexdigest()[:12]
        self._partial = PartialResults(save.profile)
        self._cycle_counts = CycleCounts(save)
        self._disputed: list[tuple[int, int]] = []  # by the counts of the window saved last
        self._block_words = {
            ideal: list(map(word_count, profile_modulo(ideal, save.profile).dimensions.tolist()))
            for ideal in {SWEPT, *save.ideals}
        }
        self._frontiers: dict[int, int] = {}  # by filtration, a degree below which it is finished
        self._balanced: set[int] = set()  # the degrees whose Euler characteristic is right
        self.warnings = []
        if save.dropped:
            self.warnings.append(f"redoing {len(save.dropped)} damaged or wrong bidegrees")
        if (t := self._first_unbalanced(0, box.degrees(0, save.bottom))) is not None:
            reason = f"the Euler characteristic of degree t={t} is wrong"
            discard_from_save(save, DiscardBidegrees(0, t, slope=0, reason=reason))
            self.warnings.append(f"{reason}: redoing that degree and all later ones")
        if isinstance(save, RanksWriter) and not save.make_resumable():
            self.warnings.append(STARTING_AGAIN)
        self.plan = plan_for(save.module, box, save.rule, save)
        if isinstance(save, RanksWriter) and (released := save.released()):
            # A run on one machine has left these, and they cannot be computed again to compare.
            unchecked = range(min(max(released) + READ_ABOVE, box.max_s) + 1)
            self.plan = replace(self.plan, imported=tuple(box.stem + s for s in unchecked))
        self.problem = BoxToResolve(
            self.plan.module, save.rule, box.stem, box.max_s, self.plan.ideals
        )

    def new_feed(self, budget: int) -> ResolutionFeed:
        return ResolutionFeed(self.save, self.box, budget, self._frontier)

    def arguments(self, task: WindowTask) -> Parcel:
        return self._partial.arguments(task)

    def appraise(self, task: WindowTask, result: Parcel, done: Done) -> StageDone:
        report, arrays = typed(result.body, StageReport), result.arrays
        if not self._partial.fits(task, report, arrays):
            raise WrongResultError(f"its result for {task.id} has the wrong shape")
        ranks, gives = report.ranks, task.stage.gives
        if gives is Data.COLUMNS:
            ranks = tuple(map(len, arrays))
        elif gives in (Data.DIFFERENTIALS, Data.LEADING_PARTS) and report.levels is None:
            ranks = tuple(map(len, arrays))
            self._check_differentials(task, result)
        if gives in (Data.DIFFERENTIALS, Data.LEADING_PARTS) and not self._ranks_fit(
            task, report, ranks
        ):
            raise WrongResultError(f"its ranks for {task.id} are not those of its zero step")
        return StageDone(**asdict(done), ranks=ranks, levels=report.levels)

    def merge(self, task: WindowTask, result: Parcel) -> None:
        self._partial.merge(task, typed(result.body, StageReport), result.arrays)

    def commit(self, commit: Commit, result: Parcel, peak_memory: int | None) -> None:
        task: WindowTask = commit.task
        save_window(self.save, commit, dict(enumerate(result.arrays, task.start)), peak_memory)
        cycles = self._partial.cycles_with(task, typed(result.body, StageReport))
        self._disputed = self._cycle_counts.add(task, cycles)
        self._partial.forget(task.s, task.start)
        frontier = self._frontier(task.s)
        self._partial.release_masks(
            task.s, frontier if frontier <= self.box.stem + task.s else None
        )

    def inspect(self, now: float, task: WindowTask, result: Parcel) -> WindowInspected:
        save, degrees = self.save, range(task.start, task.stop)
        if not holds_intact(save, task, result.digest):
            return WindowInspected(now, task.s, task.start, intact=False)
        outliers = tuple(t for t in degrees if is_outlier(save, save.module, task.s, t))
        unbalanced = self._first_unbalanced(task.s, degrees)
        return WindowInspected(now, task.s, task.start, outliers, unbalanced, tuple(self._disputed))

    def obey(self, now: float, command: Decision) -> Event | None:
        match command:
            case ExamineResidual(s, start):
                return ResidualTested(now, s, start, self._partial.residual_is_zero(s, start))
            case Abandon(s, start):
                self._partial.forget(s, start)
                self._partial.forget_masks()
            case DiscardBidegrees():
                discard_from_save(self.save, command)
                self._partial.forget_masks()
                self._cycle_counts.discard(command)
                self._frontiers.clear()
                self._balanced.clear()
        return None

    def flush(self) -> None:
        self.save.flush()

    def conclude(self) -> None:
        if disputed := next(disagreements(self.save), None):
            raise SteenrodError(
                f"another run in the save {self.directory} has another rank at {disputed}. "
                "`actors resolve` with the same arguments tells whether this one is right."
            )
        tidy_up(self.save)

    def _frontier(self, s: int) -> int:
        """The first degree of F_s that is not finished, or the first beyond the box."""
        t = self._frontiers.get(s, self.save.bottom + s)
        while t <= self.box.stem + s and self.save.is_finished(s, t):
            t += 1
        self._frontiers[s] = t
        return t

    def _ranks_fit(self, task: WindowTask, report: StageReport, ranks: tuple[int, ...]) -> bool:
        if not subalgebra_named(task.subalgebra, self.save.profile).is_ideal:
            return self._cycle_counts.fit(task, self._partial.cycles_with(task, report), ranks)
        return report.recount in (None, ranks)

    def _check_differentials(self, task: WindowTask, result: Parcel) -> None:
        by_degree = dict(enumerate(result.arrays, task.start))
        for t, rows in by_degree.items():
            if len(rows) and not 0 < rows.shape[1] == self._words_of_a_differential(task.s, t):
                raise WrongResultError(f"its result for {task.id} has the wrong shape")
        if checksum_of(by_degree) != result.digest:
            raise WrongResultError(f"its result for {task.id} does not match its own checksum")

    def _words_of_a_differential(self, s: int, t: int) -> int:
        save = self.save
        if s == 0:
            return word_count(save.module.dimension(t))
        degrees = range(save.bottom + s - 1, t)
        ranks = (save.rank(s - 1, lower) for lower in degrees)
        block_words = self._block_words[ideal_at(save.ideals, s)]
        return sum(map(mul, ranks, block_words[len(degrees) : 0 : -1]))

    def _first_unbalanced(self, s: int, degrees: range) -> int | None:
        """The first of these degrees of F_s whose ranks are all known, and cannot all be right."""
        for t in degrees:
            if t in self._balanced or self._is_surely_incomplete(s, t):
                continue
            defect = euler_defect(self.save, self.save.module, t)
            if defect:
                return t
            if defect == 0:
                self._balanced.add(t)
        return None

    def _is_surely_incomplete(self, s: int, t: int) -> bool:
        """Whether F_0 or F_(s+1) lacks a rank in degree t that no vanishing line supplies."""
        save = self.save
        return not save.is_finished(0, t) or (
            t - save.bottom >= 3 * (s + 1)
            and save.profile == STEENROD
            and not save.is_finished(s + 1, t)
        )


def store_for(save: SaveWriter, box: Box) -> ResolutionStore | PieceStore:
    """The coordinator's side for a save over whichever algebra."""
    return (ResolutionStore if save.manifest.is_classical else PieceStore)(save, box)
