"""The DAG inside a window that is not fused, in which each stage waits for all of the last.

A split sweep's stages are: lead, contract of level 0, then solve and contract for each later level,
the test of the residual, and finish. A relayed window begins with mask and image instead, and goes
on either with one sweep task or as a split sweep.
"""

from actors.core.board import Board
from actors.core.commands import ExamineResidual
from actors.core.state import Sweep
from actors.core.tasks import Kind, Task

MAX_PARTS = 1024


def relay(board: Board, s: int, stop: int) -> None:
    """For a policy: open the next window of row s so that each row's matrices can stay put."""
    assert board.may_relay(s), "the window can be relayed"
    sweep = board.claim(s, stop)
    sweep.relayed, sweep.ranks = True, (0,) * (stop - sweep.start)
    begin_stage(board, sweep, Kind.MASK)


def begin_stage(board: Board, sweep: Sweep, kind: Kind, level: int = 0) -> None:
    window = sweep.s, sweep.start, sweep.stop, sweep.span.subalgebra
    if sweep.relayed and kind not in (Kind.CONTRACT, Kind.FINISH):
        shares = board.policy.shares(sweep, kind, level)
        if kind is Kind.LEAD and not (shares and any(sweep.ranks)):
            board.post(Task(Kind.SWEEP, *window), sweep.setbacks, sweep)
            return
        # A wrong set of solves leaves a residual, but a missing zero step would pass unseen.
        assert kind is Kind.SOLVE or sorted(sum(shares, ())) == [*range(sweep.start, sweep.stop)]
        for part, degrees in enumerate(shares):
            task = Task(kind, *window, level, part, len(shares), degrees)
            board.post(task, sweep.setbacks, sweep)
        return
    parts = 1
    if kind is not Kind.FINISH:
        parts = max(board.policy.parts(sweep, kind, level), sweep.setbacks.least_parts)
        parts = min(parts, MAX_PARTS)
    post_parts(board, sweep, kind, level, parts)


def post_parts(board: Board, sweep: Sweep, kind: Kind, level: int, parts: int) -> None:
    for part in range(parts):
        task = Task(
            kind, sweep.s, sweep.start, sweep.stop, sweep.span.subalgebra, level, part, parts
        )
        board.post(task, sweep.setbacks, sweep)


def note_ranks(sweep: Sweep, image: Task, ranks: tuple[int, ...]) -> None:
    known = list(sweep.ranks)
    for t, rank in zip(image.degrees, ranks, strict=True):
        known[t - sweep.start] = rank
    sweep.ranks = tuple(known)


def advance(board: Board, sweep: Sweep, merged: Task) -> None:
    """Begin the next stage if this task was the last of its own."""
    if sweep.jobs:
        return
    if merged.kind is Kind.MASK:
        begin_stage(board, sweep, Kind.IMAGE)
    elif merged.kind is Kind.IMAGE:
        begin_stage(board, sweep, Kind.LEAD)
    elif merged.kind in (Kind.LEAD, Kind.SOLVE):
        begin_stage(board, sweep, Kind.CONTRACT, merged.level)
    elif sweep.levels:
        begin_stage(board, sweep, Kind.SOLVE, sweep.levels.pop(0))
    else:
        board.commands.append(ExamineResidual(sweep.s, sweep.start))
