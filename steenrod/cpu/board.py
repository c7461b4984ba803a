"""The board on which threads post job tables, and which idle threads watch.

A table lasts about a millisecond, less than it can take to wake a thread and hand it the GIL. So
helpers stay inside one compiled loop, and go back to sleep only when nothing has been posted for a
while.
"""

import numpy as np

from steenrod.arrays import Ints
from steenrod.compiled.jit import kernel, portable
from steenrod.compiled.memory import store_i64
from steenrod.compiled.records import address_of, reader, write
from steenrod.cpu.act import run_acts
from steenrod.cpu.rows import (
    run_clears,
    run_gathers,
    run_multiplications,
    run_permutes,
    run_row_selections,
)
from steenrod.cpu.seed import run_product_seeds, run_unit_seeds
from steenrod.cpu.sharing import LINE_BYTES, Work, fetch_add, load_shared, wait_for, yield_core
from steenrod.cpu.transpose import run_transposes

ACTS, TRANSPOSES, PRODUCT_SEEDS, UNIT_SEEDS, GATHERS, PERMUTES, SELECTIONS, PRODUCTS, CLEARS = (
    range(9)
)
_WORK, _IS_OPEN, _VISITORS, _CLAIMED, _DONE = range(5)  # the lines of a notice
IDLE_LOOKS = 20_000  # several milliseconds

_read_work = reader(Work)


def new_board(notices: int) -> Ints:
    return np.zeros((notices, _DONE + 1, LINE_BYTES // 8), np.int64)


@portable
def _line(board: Ints, notice: int, line: int) -> int:
    return address_of(board) + (notice * board.shape[1] + line) * LINE_BYTES


@portable
def _run(work: Work) -> None:
    if work.kind == ACTS:
        run_acts(work)
    elif work.kind == TRANSPOSES:
        run_transposes(work)
    elif work.kind == PRODUCT_SEEDS:
        run_product_seeds(work)
    elif work.kind == UNIT_SEEDS:
        run_unit_seeds(work)
    elif work.kind == GATHERS:
        run_gathers(work)
    elif work.kind == PERMUTES:
        run_permutes(work)
    elif work.kind == SELECTIONS:
        run_row_selections(work)
    elif work.kind == PRODUCTS:
        run_multiplications(work)
    else:
        run_clears(work)


@portable
def _visit(board: Ints, notice: int) -> int:
    """Become a visitor of the notice and return it, if it has unclaimed jobs; or else -1."""
    if not load_shared(_line(board, notice, _IS_OPEN)):
        return -1
    fetch_add(_line(board, notice, _VISITORS), 1)
    if load_shared(_line(board, notice, _IS_OPEN)):  # still, so its owner will wait for us
        work = _read_work(_line(board, notice, _WORK), 0)
        if load_shared(work.claimed) < work.job_count:
            return notice
    fetch_add(_line(board, notice, _VISITORS), -1)
    return -1


@kernel
def serve(board: Ints, place: int, kind: int, jobs: Ints, context: int) -> None:
    """Post a table as notice `place` and finish it. Or, with `kind` -1, be helper number `place`.

    A helper leaves when the number at address `context` is no longer above its own. Both roles are
    one kernel because each would otherwise hold its own compiled copy of all the others.
    """
    is_helper, idle = kind < 0, 0
    if not is_helper:
        work = Work(
            kind,
            address_of(jobs),
            len(jobs),
            context,
            _line(board, place, _CLAIMED),
            _line(board, place, _DONE),
        )
        write(board[place, _WORK], 0, work)
        store_i64(work.claimed, 0, 0)
        store_i64(work.done, 0, 0)
        fetch_add(_line(board, place, _IS_OPEN), 1)
    while not is_helper or (idle < IDLE_LOOKS and place < load_shared(context)):
        notice = _visit(board, idle % len(board)) if is_helper else place
        if notice < 0:
            idle += 1
            if idle % len(board) == 0:
                yield_core()
            continue
        work = _read_work(_line(board, notice, _WORK), 0)
        _run(work)
        if is_helper:
            fetch_add(_line(board, notice, _VISITORS), -1)
            idle = 0
        else:
            wait_for(work, work.job_count)
            fetch_add(_line(board, place, _IS_OPEN), -1)
            while load_shared(_line(board, place, _VISITORS)):
                yield_core()
            return
