"""The DAG inside a split sweep, in which each stage waits for all the parts of the last.

The stages are: lead, contract of level 0, then solve and contract for each later level, the test
of the residual, and finish.
"""

from actors.core.board import Board
from actors.core.commands import ExamineResidual
from actors.core.state import Sweep
from actors.core.tasks import Kind, Task

MAX_PARTS = 1024


def begin_stage(board: Board, sweep: Sweep, kind: Kind, level: int = 0) -> None:
    parts = 1
    if kind is not Kind.FINISH:
        parts = max(board.policy.parts(sweep, kind, level), sweep.setbacks.least_parts)
        parts = min(parts, MAX_PARTS)
    for part in range(parts):
        task = Task(
            kind, sweep.s, sweep.start, sweep.stop, sweep.span.subalgebra, level, part, parts
        )
        board.post(task, sweep.setbacks, sweep)


def advance(board: Board, sweep: Sweep, merged: Task) -> None:
    """Begin the next stage if this task was the last of its own."""
    if sweep.jobs:
        return
    if merged.kind in (Kind.LEAD, Kind.SOLVE):
        begin_stage(board, sweep, Kind.CONTRACT, merged.level)
    elif sweep.levels:
        begin_stage(board, sweep, Kind.SOLVE, sweep.levels.pop(0))
    else:
        board.commands.append(ExamineResidual(sweep.s, sweep.start))
