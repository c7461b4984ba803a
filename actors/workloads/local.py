"""A resolution on one machine: the coordinator's core, with threads in place of sockets."""

import platform
import resource
import sys
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from queue import Empty, SimpleQueue

from actors.core import commands, events
from actors.core.machine import Core
from actors.core.settings import Settings
from actors.core.tasks import Cause
from actors.workloads.admission import Admission
from actors.workloads.device_clock import DeviceClock
from actors.workloads.resolution.log_types import DiscardBidegrees, StageDone, WindowInspected
from actors.workloads.resolution.plan import plan_for
from actors.workloads.resolution.policies import LowestFirst
from actors.workloads.resolution.saving import discard_from_save, holds_intact, save_window
from actors.workloads.resolution.workload import Resolution
from steenrod.either import WindowEngine
from steenrod.errors import OutOfMemoryError, ResidualError
from steenrod.grading import Box
from steenrod.resolution.finished import Differentials
from steenrod.save.writer import SaveWriter

SETTINGS = Settings(drain_seconds=1e18, may_split=False, inspect=True, max_failures=2)
POLL_SECONDS = 0.2
BRIEF_SECONDS = 0.005  # A shorter task is not worth a system call to ask for the peak memory.
NOW = 0.0  # The core's clock stands still here, since no lease can run out.

OnProgress = Callable[[float, float, str], None]


def run_locally(
    engine: WindowEngine,
    save: SaveWriter,
    box: Box,
    on_progress: OnProgress | None = None,
    should_stop: Callable[[], bool] | None = None,
) -> bool:
    """Finish the box, and return True; or, if asked to stop, save what is running and return False.

    A window that does not reach the save as the engine computed it is computed again. Any error of
    the engine but a lack of memory is raised, once the other running windows have been saved.
    `on_progress(done, total, detail)` counts the estimated cost of what was missing at the start.
    """
    return _LocalRun(engine, save, box, on_progress).finish(should_stop or (lambda: False))


class _LocalRun:
    """The core with one worker, whose tasks run on the threads of the engine's backend."""

    def __init__(
        self, engine: WindowEngine, save: SaveWriter, box: Box, on_progress: OnProgress | None
    ) -> None:
        self._engine, self._save, self._on_progress = engine, save, on_progress
        self._name, self._clock = platform.node() or "local", DeviceClock()
        self._started = events.Started(
            NOW, plan_for(save.any_module, box, save.rule, save), SETTINGS
        )
        self._core = Core(self._started, Resolution, LowestFirst)
        self._at_start, total = self._core.workload.progress()
        self._done, self._total = 0.0, total - self._at_start
        self._answers: SimpleQueue[tuple[int, Future[tuple[Differentials, float]]]] = SimpleQueue()
        self._result = Differentials({})  # of the answer that the core is handling
        self._error: BaseException | None = None
        workload = self._core.workload
        assert isinstance(workload, Resolution)
        self._peak_memory, self._admission = peak_memory(), Admission(engine, workload.dag)

    def finish(self, should_stop: Callable[[], bool]) -> bool:
        core, backend = self._core, self._engine.backend
        self._tell(self._started)
        self._tell(events.Joined(NOW, self._name, backend.description, "", self._admission.places))
        while not (stop := core.state.stopped):
            if core.drain_until is None and should_stop():
                self._tell(events.Drain(NOW))
                continue
            if core.drain_until is None:
                for assign, share in self._admission.starting():
                    self._submit(assign, share)
            elif self._admission.is_idle:  # the windows that are left never started
                break
            try:
                attempt, future = self._answers.get(timeout=POLL_SECONDS)
            except Empty:
                continue
            self._admission.finished(attempt)
            self._report(attempt, future)
        if self._error:
            raise self._error
        if not stop or stop.outcome is not commands.RunOutcome.FAILED:
            return core.workload.is_done
        if core.trust.discards and max(core.trust.discards.values()) >= SETTINGS.max_failures:
            raise ResidualError(stop.reason)
        raise OutOfMemoryError(f"out of memory: {stop.reason}")

    def _report(self, attempt: int, future: Future[tuple[Differentials, float]]) -> None:
        failure = future.exception()
        if failure is None:
            self._result, seconds = future.result()
            ranks = tuple(len(self._result[t]) for t in sorted(self._result))
            self._tell(StageDone(NOW, self._name, attempt, seconds, ranks=ranks))
        elif isinstance(failure, MemoryError):
            self._tell(events.Failed(NOW, self._name, attempt, Cause.MEMORY, str(failure)))
        else:
            # There is nowhere else to try it. Keep what the other threads are doing, and report.
            self._error = self._error or failure
            if self._core.drain_until is None:
                self._tell(events.Drain(NOW))
            self._tell(events.Failed(NOW, self._name, attempt, Cause.ERROR, str(failure)))

    def _tell(self, event: events.Event) -> None:
        inspection = None
        for command in self._core.handle(event):
            if isinstance(command, commands.Assign):
                self._admission.add(command)
            elif isinstance(command, commands.Commit):
                inspection = self._commit(command)
            elif isinstance(command, DiscardBidegrees):
                discard_from_save(self._save, command)
                self._done = self._core.workload.progress()[0] - self._at_start
        if inspection:
            self._tell(inspection)

    def _submit(self, assign: commands.Assign, share: float) -> None:
        engine, clock = self._engine, self._clock

        def work() -> tuple[Differentials, float]:
            with engine.backend.granting(share):
                return clock.run(partial(engine.resolve_window, assign.task.window))

        future = engine.backend.submit(work)
        answers = self._answers
        future.add_done_callback(lambda done: answers.put((assign.attempt, done)))

    def _commit(self, commit: commands.Commit) -> WindowInspected:
        task, workload = commit.task, self._core.workload
        if commit.seconds > BRIEF_SECONDS:
            self._peak_memory = peak_memory()
        save_window(self._save, commit, self._result, self._peak_memory)
        intact = holds_intact(self._save, task, self._result.checksum)
        if self._on_progress and intact:
            assert isinstance(workload, Resolution)
            self._done += workload.dag.filtrations[task.s].cost(task.start, task.stop)
            self._on_progress(self._done, self._total, f"s={task.s}, n={task.stop - 1 - task.s}")
        return WindowInspected(NOW, task.s, task.start, intact=intact)


def peak_memory() -> int:
    """The most memory that this process has had, in bytes."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
