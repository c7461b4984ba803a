"""Replaying a log whose policy has since changed: its choices are read from the log.

The core still checks that each choice was allowed, and derives every other decision.
"""

from collections.abc import Sequence

from actors.core import sweeps
from actors.core.commands import Assign, Command
from actors.core.policy import Policy
from actors.core.state import Job
from actors.core.tasks import Kind, Task


class Recorded(Policy):
    logged: Sequence[Command] = ()  # the commands of the event in hand

    def schedule(self) -> None:
        board = self.board
        for command in self.logged[len(board.commands) :]:
            if type(command) is Assign:
                job, worker = self._job(command.task), board.workers[command.worker]
                assert board.may_run(job, worker), "the worker may run the task"
                board.start(job, worker)

    def _job(self, task: Task) -> Job:
        board = self.board
        if task.kind is Kind.CHECK:
            return board.ready[task]
        sweep = board.sweeps.get((task.s, task.start))
        if sweep is None:
            return board.open(task.s, task.stop, task.kind is Kind.LEAD)
        if task not in sweep.jobs:  # only now does the log say how the stage was cut
            first = next(iter(sweep.jobs))
            assert task.kind in (Kind.SOLVE, Kind.CONTRACT) and task.parts <= sweeps.MAX_PARTS
            assert len(sweep.jobs) == first.parts, "no part is done"
            board.halt(sweep)
            sweeps.post_parts(board, sweep, first.kind, first.level, task.parts)
        return sweep.jobs[task]
