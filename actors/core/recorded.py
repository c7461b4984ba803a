"""Replaying a log whose policy has since changed: its choices are read from the log.

The core still checks that each choice was allowed, and derives every other decision.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from actors.core import sweeps
from actors.core.commands import Abandon, Assign, Command
from actors.core.policy import Policy
from actors.core.state import Job, Sweep
from actors.core.tasks import Kind, Task


class Recorded(Policy):
    logged: Sequence[Command] = ()  # the commands of the event in hand

    def agrees(self, decided: Sequence[Command]) -> bool:
        """A window that never had a worker is in the log only if it was abandoned."""
        logged = [c for c in self.logged if type(c) is not Abandon]
        if logged != [c for c in decided if type(c) is not Abandon]:
            return False
        return all(command in self.logged for command in decided)

    def schedule(self) -> None:
        board = self.board
        for command in self.logged:
            if type(command) is Assign and command.attempt > board.attempts_made:
                job, worker = self._job(command.task), board.workers[command.worker]
                assert board.may_run(job, worker), "the worker may run the task"
                board.start(job, worker)

    def shares(self, sweep: Sweep, kind: Kind, level: int) -> list[tuple[int, ...]]:
        return [tuple(range(sweep.start, sweep.stop))]  # until the log says more

    def _job(self, task: Task) -> Job:
        board = self.board
        if task.kind is Kind.CHECK:
            return board.ready[task]
        if (task.s, task.start) not in board.sweeps:
            self._open(task)
        sweep = board.sweeps[task.s, task.start]
        if task not in sweep.jobs:
            self._cut_stage(sweep, task)
        return sweep.jobs[task]

    def _open(self, task: Task) -> None:
        """Earlier windows of its row may have been open too, and waiting for a worker."""
        board, dag, s, skipped = self.board, self.board.dag, task.s, []
        while (opening := dag.openings[s]).start < task.start:
            skipped.append((opening.start, min(opening.stop, task.start)))
            dag.claim(s, *skipped[-1])
        if task.kind is Kind.MASK:
            sweeps.relay(board, s, task.stop)
        else:
            board.open(s, task.stop, task.kind is Kind.LEAD)
        for start, stop in skipped:
            dag.release(s, start, stop)

    def _cut_stage(self, sweep: Sweep, task: Task) -> None:
        """Only an assignment says how its stage was cut, and which matrices that part uses."""
        board, first = self.board, next(iter(sweep.jobs))
        if (first.kind, first.parts) != (task.kind, task.parts):
            kinds = first.kind, task.kind
            assert kinds == (Kind.LEAD, Kind.SWEEP) or first.kind is task.kind, "it is the stage"
            assert sweep.relayed or task.kind in (Kind.SOLVE, Kind.CONTRACT), "it has parts"
            assert len(sweep.jobs) == first.parts and task.parts <= sweeps.MAX_PARTS, "none is done"
            board.halt(sweep)
            sweeps.post_parts(board, sweep, task.kind, first.level, task.parts)
        if task not in sweep.jobs:
            (job,) = (job for other, job in sweep.jobs.items() if other.part == task.part)
            assert sweep.relayed and not job.attempts, "the part has not begun"
            board.withdraw(job)
            board.post(replace(job.task, degrees=task.degrees), sweep.setbacks, sweep)
