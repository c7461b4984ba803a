"""A worker's side of a resolution: it has an engine take the steps of each stage."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from msgspec.structs import replace

from actors.workloads.interface import Parcel, TaskRunner, WrongResultError
from actors.workloads.resolution import stages
from actors.workloads.resolution.by_pieces import PieceTasks
from actors.workloads.resolution.calibration import digest_of, resolve_known_range
from actors.workloads.resolution.feed import ReceivedResolution
from actors.workloads.resolution.messages import (
    AnyInput,
    BoxToResolve,
    FrontierInput,
    StageArguments,
    StageReport,
)
from actors.workloads.resolution.stages import Data, WindowTask
from protocol.messages import typed
from steenrod.arrays import Words
from steenrod.checks.composite import FiltrationCheck
from steenrod.device.backend import Backend
from steenrod.either import module_from_json
from steenrod.grading import Bidegree, Box
from steenrod.modp.module import ModpModule
from steenrod.modules.module import Module
from steenrod.resolution.engine import Offload
from steenrod.resolution.finished import Differentials, checksum_of
from steenrod.resolution.ranks_engine import QuotientEngines
from steenrod.resolution.skipping import ideal_at
from steenrod.resolution.stages import Patch, Share, StagedEngine
from steenrod.resolution.windows import Window


class ResolutionRunner(TaskRunner):
    """Run tasks on one backend, over the part of the resolution that the worker has been sent."""

    def __init__(self, problem: Any, backend: Backend, offload: Offload | None) -> None:
        problem = typed(problem, BoxToResolve)
        self.module, self.box = module_from_json(problem.module), Box(problem.stem, problem.max_s)
        self.received = ReceivedResolution(self.module.bottom, problem.rule)
        self._backend, self._offload = backend, offload
        self._engine: StagedEngine | None = None
        self.ideals = problem.ideals
        self._frontiers: dict[int, int] = {}  # by filtration, those that the engine has yet to hear
        self._lock = threading.Lock()
        self._by_pieces: PieceTasks | None = None
        self.drop_caches()

    def take(self, parcel: Parcel) -> None:
        body = typed(parcel.body, AnyInput)
        if isinstance(body, FrontierInput):
            self._frontiers[body.s] = body.t
        else:
            self.received.take(body, parcel.arrays)

    def drop_caches(self) -> None:
        self._engine = None
        if isinstance(module := self.module, ModpModule):
            self._by_pieces = PieceTasks(module, self.box, self.received, self._backend)
        else:
            self._quotients = QuotientEngines(
                module, self.box, self.received, self._backend, self.ideals
            )

    @property
    def _classical(self) -> Module:
        assert isinstance(self.module, Module), "only the classical p = 2 has stages"
        return self.module

    def run(self, task: WindowTask, arguments: Parcel) -> Parcel:
        if self._by_pieces:
            return self._by_pieces.run(task)
        if task.stage is stages.CALIBRATE:
            return Parcel(StageReport(), digest=digest_of(resolve_known_range(self._backend)))
        if task.stage is stages.CHECK:
            self._check(task)
            return Parcel(StageReport())
        engine, stage = self._current_engine(), task.stage
        if ideal_at(self.ideals, task.s):
            return self._without_sweep(task.window)
        if not (stage.masks or stage.images):
            return self._take_steps(engine, task, arguments)
        if not engine.subalgebra(task.subalgebra).is_ideal:
            result = self._take_steps(engine, task, arguments)
            return result._replace(body=replace(result.body, cycles=_cycles(engine, task)))
        # Over a quotient, the zero step is cheap enough to take twice.
        counts: dict[str, Any] = {}
        with suppress(MemoryError):  # The task itself may still fit, with the host's memory.
            counts = _recount(engine, task.window)
        result = self._take_steps(engine, task, arguments)
        return result._replace(body=replace(result.body, **counts))

    def _without_sweep(self, window: Window) -> Parcel:
        """A whole window of a ranks-only run, with the ranks that its zero steps counted."""
        engine = self._quotients.at(window.s)
        result = _differentials(window, engine.resolve_window(window))
        counted = engine.filtrations[window.s].ranks_found
        return result._replace(body=StageReport(recount=tuple(counted[t] for t in window.degrees)))

    def _take_steps(self, engine: StagedEngine, task: WindowTask, arguments: Parcel) -> Parcel:
        window, given = task.window, typed(arguments.body, StageArguments)
        share, arrays = _share(task, given, arguments.arrays)
        # A task of a relayed window does all that its degrees allow, and not one of equal parts.
        part, parts = (0, 1) if share else (task.part, task.parts)
        match task.stage:
            case stages.FUSED:
                return _differentials(window, engine.resolve_window(window))
            case stages.MASK if share:
                return Parcel(StageReport(), engine.masks(window, share))
            case stages.IMAGE if share:
                return Parcel(StageReport(), engine.images(window, share))
            case stages.SWEEP if share:
                return _differentials(window, engine.sweep(window, share))
            case stages.LEAD | stages.RELAYED_LEAD:
                return _lead(engine, window, share)
            case stages.CONTRACT:
                patch = engine.contract(window, given.ranks, task.level, arrays[0], part, parts)
                return _patch(patch)
            case stages.SOLVE:
                patch = engine.solve(window, given.ranks, task.level, arrays[0], part, parts, share)
                return _patch(patch)
        corrections = dict(zip(given.levels, arrays, strict=True))
        return _differentials(window, engine.finish(window, given.ranks, corrections))

    def _current_engine(self) -> StagedEngine:
        """The engine, which is made inside a task because that can fail for want of memory."""
        with self._lock:
            engine = self._engine
            if engine is None:
                engine = StagedEngine(self._classical, self.box, self.received, self._backend)
                engine.offload, self._engine = self._offload, engine
            while self._frontiers:
                s, frontier = self._frontiers.popitem()
                (self._quotients.at(s) if ideal_at(self.ideals, s) else engine).release(s, frontier)
            return engine

    def _check(self, task: WindowTask) -> None:
        """Make the spot check. If the task names a subalgebra, also compute the window again."""
        s, received = task.s, self.received
        spot_check = FiltrationCheck(received, self._classical, s, task.stop - 1)
        is_swept = not ideal_at(self.ideals, s)
        for t in task.window.degrees if is_swept else ():
            if received.rank(s, t) and (fault := spot_check.spot_fault(t)):
                raise WrongResultError(f"at {Bidegree(s, t)}, {fault}")
        if not task.subalgebra:
            return
        try:
            engine = self._current_engine() if is_swept else self._quotients.at(s)
            again = engine.resolve_window(task.window)
        except MemoryError:
            return  # The window needed a larger card, or was split. The spot check must do.
        for t in task.window.degrees:
            if checksum_of({t: received.differentials(s, t)}) != checksum_of({t: again[t]}):
                fault = "a second computation gives another answer"
                raise WrongResultError(f"at {Bidegree(s, t)}, {fault}")


def _share(
    task: WindowTask, given: StageArguments, arrays: Sequence[Words]
) -> tuple[Share | None, Sequence[Words]]:
    """What a task of a relayed window is told, if it is one, and the arrays that follow that."""
    if not task.is_shared:
        return None, arrays
    count = len(given.masked)
    masks, rest = dict(zip(given.masked, arrays[:count], strict=True)), arrays[count:]
    has_columns = task.stage.takes is Data.COLUMNS
    columns = dict(zip(task.window.degrees, rest, strict=True)) if has_columns else {}
    return Share(task.degrees, masks, columns), rest


def _cycles(engine: StagedEngine, task: WindowTask) -> tuple[tuple[int, int, int], ...]:
    """For each matrix that a task has factored: its filtration, its degree, and its free rows."""
    factored = [task.s - 1] * task.stage.masks + [task.s] * task.stage.images
    return tuple(
        (s, t, int(np.bitwise_count(engine.filtration(s).free_rows[task.subalgebra, t]).sum()))
        for s in factored
        for t in task.degrees or task.window.degrees
    )


def _recount(engine: StagedEngine, window: Window) -> dict[str, Any]:
    """The fields of a StageReport that come from a zero step over a quotient."""
    if window.s == 0:
        return {"recount": engine.needed_ranks(window)}
    ranks, counts = engine.recount(window)
    cycles = tuple((window.s - 1, t, z) for t, z in enumerate(counts, window.start))
    return {"recount": tuple(ranks), "cycles": cycles}


def _differentials(window: Window, found: Differentials) -> Parcel:
    return Parcel(StageReport(), [found[t] for t in window.degrees], found.checksum)


def _patch(patch: Patch) -> Parcel:
    return Parcel(StageReport(offset=int(patch.start)), [patch.words])


def _lead(engine: StagedEngine, window: Window, share: Share | None) -> Parcel:
    lead = engine.lead(window, share)
    if lead.differentials is not None:
        return _differentials(window, lead.differentials)
    levels = tuple(map(int, lead.levels))
    report = StageReport(
        levels=levels,
        level_words=tuple(engine.correction_words(window, lead.ranks, level) for level in levels),
        ranks=tuple(map(int, lead.ranks)),
        residual_words=int(lead.residual_words),
    )
    return Parcel(report, [lead.corrections])
