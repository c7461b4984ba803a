"""A resolution at an odd prime or over A/τ on a cluster: each task takes all steps of a window."""

import hashlib
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import asdict, replace

from actors.core.commands import Commit, Decision
from actors.core.events import Done, Event
from actors.core.settings import Settings
from actors.workloads.interface import Parcel, ResultStore, WrongResultError
from actors.workloads.resolution import stages
from actors.workloads.resolution.calibration import digest_of, resolve_known_range
from actors.workloads.resolution.feed import ReceivedResolution, ResolutionFeed
from actors.workloads.resolution.log_types import (
    Abandon,
    DiscardBidegrees,
    StageDone,
    WindowInspected,
)
from actors.workloads.resolution.messages import BoxToResolve, StageReport
from actors.workloads.resolution.plan import plan_for
from actors.workloads.resolution.saving import discard_from_save, holds_intact, save_window
from actors.workloads.resolution.stages import WindowTask
from actors.workloads.resolution.window_sums import WindowSums
from actors.workloads.resolution.workload import Resolution
from steenrod.checks.modp_quick import bidegree_fault, piece_defects
from steenrod.either import AnyModule
from steenrod.grading import Bidegree, Box
from steenrod.modp.module import ModpModule
from steenrod.resolution.finished import checksum_of
from steenrod.save.modp_ext import ModpResolution
from steenrod.save.writer import SaveWriter

if TYPE_CHECKING:
    from steenrod.device.backend import Backend
    from steenrod.resolution.residues.engine import ModpEngine

# What each new kind of worker must get right: the sphere at p = 3. A test compares the digest with
# that of a range whose ranks are those of a naive resolver.
KNOWN_RANGE, KNOWN_DIGEST = Box(60, 6), "03fc013ba7d8db6fce08830b3f20ec5d"


def settings_for(module: AnyModule, settings: Settings) -> Settings:
    """The settings that apply to a module."""
    if not isinstance(module, ModpModule):
        return settings
    return replace(settings, known_digest=settings.known_digest and KNOWN_DIGEST)


def known_range_digest(backend: "Backend") -> str:
    return digest_of(resolve_known_range(backend, "S_3", KNOWN_RANGE), KNOWN_RANGE)


class PieceStore(ResultStore):
    """The coordinator's side. The Euler characteristic is tested at the start and at the end."""

    workload = Resolution.name

    def __init__(self, save: SaveWriter, box: Box) -> None:
        self.save, self.box = save, box
        self.directory, self.title = save.directory, save.name
        identity = f"{save.any_module.fingerprint} {save.rule}"
        self.run_id = hashlib.sha256(identity.encode()).hexdigest()[:12]
        self.warnings = [f"redoing {len(save.dropped)} damaged or wrong bidegrees"] * bool(
            save.dropped
        )
        if (t := self._first_unbalanced()) is not None:
            reason = f"the Euler characteristic of degree t={t} is wrong"
            discard_from_save(save, DiscardBidegrees(0, t, slope=0, reason=reason))
            self.warnings.append(f"{reason}: redoing that degree and all later ones")
        self.plan = plan_for(save.any_module, box, save.rule, save)
        self.problem = BoxToResolve(self.plan.module, save.rule, box.stem, box.max_s)
        self._resolution = ModpResolution(save, box.stem)
        self._sums = WindowSums(self._resolution.prime)
        self._checksum = ""  # of the window that was saved last

    def new_feed(self, budget: int) -> ResolutionFeed:
        # A worker frees its caches by itself, so it is told of no frontier.
        return ResolutionFeed(self.save, self.box, budget, lambda s: self.save.bottom + s)

    def arguments(self, task: WindowTask) -> Parcel:
        return Parcel()

    def appraise(self, task: WindowTask, result: Parcel, done: Done) -> StageDone:
        count = task.stop - task.start if task.stage.sweeps else 0
        if [array.ndim for array in result.arrays] != [2] * count:
            raise WrongResultError(f"its result for {task.id} has the wrong shape")
        by_degree = dict(enumerate(result.arrays, task.start))
        if by_degree and checksum_of(by_degree) != result.digest:
            raise WrongResultError(f"its result for {task.id} does not match its own checksum")
        if count and not self._sums.fits(task, result.arrays):
            raise WrongResultError(f"its generators for {task.id} are not those of another part")
        if count and self._sums.is_last(task):
            self._resolution.forget()
            for t, rows in enumerate(self._sums.sum_with(task, result.arrays), task.start):
                if len(rows) and (fault := bidegree_fault(self._resolution, task.s, t, rows)):
                    raise WrongResultError(f"at {Bidegree(task.s, t)}, {fault}")
        return StageDone(**asdict(done), ranks=tuple(map(len, result.arrays)))

    def merge(self, task: WindowTask, result: Parcel) -> None:
        self._sums.merge(task, result.arrays)

    def commit(self, commit: Commit, result: Parcel, peak_memory: int | None) -> None:
        task: WindowTask = commit.task
        by_degree = dict(enumerate(self._sums.sum_with(task, result.arrays), task.start))
        self._checksum = checksum_of(by_degree) if task.parts > 1 else result.digest
        save_window(self.save, commit, by_degree, peak_memory)
        self._sums.forget(task.s, task.start)

    def inspect(self, now: float, task: WindowTask, result: Parcel) -> WindowInspected:
        if not holds_intact(self.save, task, self._checksum):
            return WindowInspected(now, task.s, task.start, intact=False)
        is_last = (task.s, task.stop - 1 - task.s) == (self.box.max_s, self.box.stem)
        return WindowInspected(
            now, task.s, task.start, (), self._first_unbalanced() if is_last else None
        )

    def obey(self, now: float, command: Decision) -> Event | None:
        if isinstance(command, Abandon):
            self._sums.forget(command.s, command.start)
        elif isinstance(command, DiscardBidegrees):
            discard_from_save(self.save, command)
        return None

    def flush(self) -> None:
        self.save.flush()

    def _first_unbalanced(self) -> int | None:
        return min((t for t, defect in piece_defects(self.save).items() if defect), default=None)


class PieceTasks:
    """A worker's side."""

    def __init__(
        self, module: ModpModule, box: Box, received: ReceivedResolution, backend: "Backend"
    ) -> None:
        self._module, self._box, self._received, self._backend = module, box, received, backend

    @cached_property
    def _engine(self) -> "ModpEngine":
        """It is made inside a task, because that can fail for want of memory."""
        from steenrod.resolution.residues.engine import (
            ModpEngine,  # The coordinator needs no Numba.
        )

        return ModpEngine(self._module, self._box, self._received, self._backend)

    def run(self, task: WindowTask) -> Parcel:
        if task.stage is stages.CALIBRATE:
            return Parcel(StageReport(), digest=known_range_digest(self._backend))
        found = self._engine.part(task.part, task.parts).resolve_window(task.window)
        if task.stage is not stages.CHECK:
            return Parcel(StageReport(), [found[t] for t in task.window.degrees], found.checksum)
        for t, rows in found.items():
            held = self._received.differentials(task.s, t)
            if (len(rows) or len(held)) and not np.array_equal(rows, held):
                fault = "a second computation gives another answer"
                raise WrongResultError(f"at {Bidegree(task.s, t)}, {fault}")
        return Parcel(StageReport())
