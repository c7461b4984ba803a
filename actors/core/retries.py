"""What to do when an attempt fails: try it smaller, try it elsewhere, or give up."""

from actors.core.board import Board
from actors.core.commands import Outcome
from actors.core.events import Failed
from actors.core.state import Job, Setbacks, Sweep, Worker
from actors.core.tasks import Cause, Kind
from actors.core.trust import Trust

MOST_PARTS_FOR_MEMORY = 64
FAILURES_BEFORE_DOUBTING_INPUT = 2
ERRORS_OF_A_BROKEN_WORKER = 5
LOSSES_THAT_STEER = range(2, 10)  # one loss says nothing about the task


def failed(trust: Trust, job: Job, worker: Worker, failure: Failed) -> None:
    board, setbacks, sweep = trust.board, job.setbacks, job.sweep
    if sweep is not None and failure.cause is Cause.MEMORY and _shrink(trust, job, sweep):
        return
    if sweep is not None and sweep.relayed and failure.cause is not Cause.RESIDUAL:
        setbacks.may_relay = False  # the fault may lie in what another worker gave this task
        board.abandon(sweep)
        return
    board.requeue(job)
    if sweep is not None and failure.cause is Cause.RESIDUAL:
        bad_residual(trust, sweep, worker.name, failure.detail)
        return
    if failure.cause is Cause.ERROR and worker.name not in setbacks.failed_on:
        worker.errors_in_a_row += 1
    if worker.errors_in_a_row >= ERRORS_OF_A_BROKEN_WORKER:
        worker.errors_in_a_row = 0
        trust.quarantine(worker.name, f"every task fails on it: {failure.detail}")
    setbacks.note_failure(worker)
    setbacks.failures += 1
    if _is_hopeless(board, setbacks):
        reason = f"{job.task.id} failed everywhere, last on {worker.name}: {failure.detail}"
        board.stop(Outcome.FAILED, reason)
    elif sweep is not None and setbacks.failures == FAILURES_BEFORE_DOUBTING_INPUT:
        trust.check_inputs(sweep)


def bad_residual(trust: Trust, sweep: Sweep, last: str | None, detail: str) -> None:
    """Redo the window whole, so that next time there is one worker to blame."""
    board, setbacks = trust.board, sweep.setbacks
    authors = list(dict.fromkeys([*sweep.authors, *([last] if last else [])]))
    setbacks.failures += 1
    setbacks.split = False
    for name in authors:
        trust.suspect(name)
    if len(authors) == 1 and (worker := board.workers.get(authors[0])):
        if worker.name not in setbacks.failed_on:
            setbacks.blamed.append(worker.name)
            trust.quarantine(worker.name, f"a nonzero residual at s={sweep.s}, t={sweep.start}")
        setbacks.note_failure(worker)
    if _is_hopeless(board, setbacks):
        where = f"s={sweep.s}, t={sweep.start} to {sweep.stop - 1}"
        board.stop(Outcome.FAILED, f"the sweep at {where} failed everywhere: {detail}")
    elif setbacks.failures == FAILURES_BEFORE_DOUBTING_INPUT:
        trust.check_inputs(sweep)
    else:
        board.abandon(sweep)


def lost(trust: Trust, job: Job, worker: Worker) -> None:
    """The worker vanished. A task that keeps taking workers with it may be killing them."""
    board = trust.board
    job.losses += 1
    board.requeue(job)
    if job.losses in LOSSES_THAT_STEER:
        job.setbacks.avoid.add(worker.name)
    if job.losses >= board.settings.max_losses:
        reason = f"{job.losses} workers were lost while running {job.task.id}: look at their logs"
        board.stop(Outcome.FAILED, reason)


def _is_hopeless(board: Board, setbacks: Setbacks) -> bool:
    """Each worker must have failed, though in a large fleet a few may speak for their kind."""
    most, failed_on = board.settings.max_failures, setbacks.failed_on
    kinds = list(failed_on.values()) if len(failed_on) >= most else []
    return setbacks.failures >= most and all(
        worker.name in failed_on or (worker.kind, worker.memory) in kinds
        for worker in board.workers.values()
    )


def _shrink(trust: Trust, job: Job, sweep: Sweep) -> bool:
    """Halve the window, and when it is one degree long cut its stages ever finer."""
    board, setbacks, task = trust.board, sweep.setbacks, job.task
    if sweep.stop - sweep.start > 1:
        board.dag.shorten(sweep.s, sweep.start, (sweep.stop - sweep.start) // 2)
    elif sweep.relayed:
        return False
    elif task.kind is Kind.FUSED and board.settings.may_split and setbacks.split is None:
        setbacks.split, setbacks.least_parts = True, 2
    elif task.kind in (Kind.SOLVE, Kind.CONTRACT) and task.parts < MOST_PARTS_FOR_MEMORY:
        setbacks.split, setbacks.least_parts = True, 4 * task.parts
    else:
        return False
    board.abandon(sweep)
    return True
