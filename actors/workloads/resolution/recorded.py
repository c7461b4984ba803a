"""Following the log of another version, whose windows were cut and placed by another policy.

A log shows a window only when one of its tasks is assigned, or when it is abandoned. So that is
when the window is opened here.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from actors.core.commands import CancelAttempt, Decision
from actors.core.policy import Recorded, without_wording
from actors.core.records import PendingTask
from actors.workloads.resolution import stages
from actors.workloads.resolution.log_types import Abandon
from actors.workloads.resolution.stages import WindowTask
from actors.workloads.resolution.workload import MAX_PARTS, OpenWindow, Resolution


class RecordedWindows(Recorded):
    """Open and cut windows as the log says that they were."""

    workload: Resolution

    def expect(self, logged: Sequence[Decision]) -> None:
        super().expect(logged)
        abandoned = [(each.s, each.start) for each in logged if isinstance(each, Abandon)]
        for s, start in sorted(abandoned, reverse=True):  # so that none runs into the next
            if not self._window(s, start):
                with self._skipping_to(s, start):
                    self.workload.open(s)

    def agrees(self, decided: Sequence[Decision]) -> bool:
        """Windows are abandoned in the order in which they were opened, which may differ."""
        return _with_unordered_ends(decided) == _with_unordered_ends(self.logged)

    def find(self, task: WindowTask) -> PendingTask:
        if task in self.state.ready:
            return self.state.ready[task]
        if task.stage is stages.CHECK:
            return super().find(task)
        if not self._window(task.s, task.start):
            with self._skipping_to(task.s, task.start):
                if task.stage is stages.MASK:
                    self.workload.relay(task.s, task.stop)
                else:
                    is_split = task.stage in (stages.LEAD, stages.PART)
                    self.workload.open(task.s, task.stop, split=is_split)
        window = self._window(task.s, task.start)
        assert window is not None, "the window could be opened"
        if task not in window.pending:
            self._cut_stage(window, task)
        return window.pending[task]

    def _window(self, s: int, start: int) -> OpenWindow | None:
        return self.workload.open_window(s, start)

    @contextmanager
    def _skipping_to(self, s: int, start: int) -> Iterator[None]:
        """Make the window that starts here the next of F_s, as it was when it was opened.

        Earlier windows were open then, and waiting for a worker. A lack of memory may since have
        shortened the windows that are offered.
        """
        dag, own = self.workload.dag, self.workload.dag.filtrations[s]
        skipped = [t for t in range(own.frontier, start) if not own.claimed[t - own.first]]
        longest, own.longest = own.longest, {}
        for t in skipped:
            dag.claim(s, t, t + 1)
        dag.refresh(s)
        yield
        own.longest = longest
        for t in skipped:
            dag.release(s, t, t + 1)
        dag.refresh(s)

    def _cut_stage(self, window: OpenWindow, task: WindowTask) -> None:
        """Cut the present stage as this task shows that it was, and give the task its degrees."""
        state, first = self.state, next(iter(window.pending))
        if (first.kind, first.parts) != (task.kind, task.parts):
            are_leads = first.stage is stages.SWEEP and task.stage is stages.RELAYED_LEAD
            assert first.kind is task.kind or are_leads, "it is the present stage"
            can_be_cut = task.stage.is_of_a_level or task.stage is stages.PART
            assert window.is_relayed or can_be_cut, "the stage can be cut"
            assert len(window.pending) == first.parts and task.parts <= MAX_PARTS, "none is done"
            state.halt(window)
            self.workload.post_parts(window, task.stage, first.level, task.parts)
        if task not in window.pending:
            (pending,) = (each for other, each in window.pending.items() if other.part == task.part)
            assert window.is_relayed and not pending.attempts, "the part has not begun"
            state.withdraw(pending)
            state.post(replace(pending.task, degrees=task.degrees), window)


def _with_unordered_ends(commands: Sequence[Decision]) -> tuple[list[Decision], Counter[Decision]]:
    ends: Counter[Decision] = Counter(
        each for each in commands if isinstance(each, Abandon | CancelAttempt)
    )
    return without_wording([each for each in commands if each not in ends]), ends
