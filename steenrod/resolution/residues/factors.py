"""The matrices of d on B\\F_s as rows of residues: the jobs that make and eliminate them.

Their columns go in the order of the rows below, so a row's pivot is its last nonzero column. In a
zero step they also keep the columns that are not free rows, so that the host need not know which
those are. The elimination marks them as EXCLUDED.
"""

from typing import NamedTuple

import numpy as np

from steenrod.arrays import Int32s, Ints
from steenrod.device.job_list import add_job, borrow, download_list, flush, take, upload_list
from steenrod.device.residue_jobs import ChangeBasis, EliminateRows, ResidueJobKind, stride_for
from steenrod.jit.decorators import kernel, portable
from steenrod.resolution.pbw import COLUMN, PLACE, PbwBasis, list_row_lanes
from steenrod.resolution.residues.free import LAYOUT, LENGTH, NO, RANK, WITH_UNITS, YES, ZERO
from steenrod.resolution.residues.multiples import (
    ADDRESS,
    DEPTH,
    PENDING,
    PieceMultiples,
    PieceRows,
    build_blocks,
    count_through,
    missing_blocks,
    row_sum,
    update_ranks,
    write_lanes,
)
from steenrod.resolution.zero_step import zero_steps

# What is kept of an elimination, as in an `EliminateRows`. ROW_LANES lists the lane of each row.
ROW_LANES, PIVOTS, COMBINATIONS = range(3)
CYCLE = 2  # after the column and the place of a new generator: the address of its leading part


class PieceMatrices(NamedTuple):
    """How to make the matrices of one differential under one subalgebra."""

    multiples: PieceMultiples
    rows: PieceRows  # in the basis of cosets
    are_blocks: bool  # if so, the multiples are in that basis too, and a matrix is one of them
    scratch: Ints  # an arena to borrow from
    most_bytes: int  # for the matrices that are eliminated together


@portable
def _row_count(matrices: PieceMatrices, column: int, place: int) -> int:
    return ZERO + matrices.multiples.lanes.starts[-1, column, place]


@kernel
def _expand(jobs: Ints, matrices: PieceMatrices, pieces: Ints, anew: bool) -> tuple[Ints, int, int]:
    """Make as many of the first matrices as fit, and at least one. Unless `anew`, they are blocks.

    Returns the pieces with a depth and an address; and two addresses to borrow, of as much memory
    again and of an int32 for each row and column.
    """
    count, total, sides, space = 0, 0, 0, matrices.rows.space
    planned = np.empty((len(pieces), 4), np.int64)
    while count < len(pieces) and 2 * total <= matrices.most_bytes:
        c, a = pieces[count, COLUMN], pieces[count, PLACE]
        planned[count, COLUMN], planned[count, PLACE] = c, a
        planned[count, DEPTH], planned[count, ADDRESS] = len(matrices.multiples.lanes.stages), total
        total += _row_count(matrices, c, a) * stride_for(space[c, a, LENGTH])
        count, sides = count + 1, sides + _row_count(matrices, c, a) + space[c, a, LENGTH]
    work = borrow(matrices.scratch, total * (1 + anew) + 4 * sides + 8)
    for i in range(count):
        block = matrices.multiples.blocks[planned[i, COLUMN], planned[i, PLACE]]
        planned[i, ADDRESS] = planned[i, ADDRESS] + work + total if anew else block
    if anew:
        write_lanes(jobs, matrices.multiples, matrices.rows, planned[:count], NO)
    return planned[:count], work, work + total * (1 + anew)


@kernel
def _row_lanes(matrices: PieceMatrices, cosets: PbwBasis, pieces: Ints) -> Int32s:
    """The lane of each row, for each of some matrices in turn."""
    starts, total = matrices.multiples.lanes.starts, 0
    for i in range(len(pieces)):
        total += starts[-1, pieces[i, COLUMN], pieces[i, PLACE]]
    lanes, row = np.zeros(total + (total & 1), np.int32), 0
    for i in range(len(pieces)):
        list_row_lanes(cosets, starts, pieces[i, COLUMN], pieces[i, PLACE], lanes[row:])
        row += starts[-1, pieces[i, COLUMN], pieces[i, PLACE]]
    return lanes


@kernel
def factorise(
    jobs: Ints, matrices: PieceMatrices, cosets: PbwBasis, solvers: Ints, pieces: Ints
) -> None:
    """Eliminate those of some counted matrices that have rows, and are not yet in `solvers`."""
    multiples, space, count = matrices.multiples, matrices.rows.space, 0
    wanted = np.empty((len(pieces), 2), np.int64)
    for i in range(len(pieces)):
        c, a = pieces[i, COLUMN], pieces[i, PLACE]
        if solvers[c, a, PIVOTS] == 0 and _row_count(matrices, c, a):
            wanted[count, COLUMN], wanted[count, PLACE], solvers[c, a, PIVOTS] = c, a, PENDING
            count += 1
    wanted = wanted[:count]
    build_blocks(jobs, multiples, missing_blocks(multiples, wanted, not matrices.are_blocks))
    while len(wanted):
        planned, work, _ = _expand(jobs, matrices, wanted, not matrices.are_blocks)
        wanted, lanes = wanted[len(planned) :], _row_lanes(matrices, cosets, planned)
        row_list = take(multiples.arena, 4 * len(lanes))
        upload_list(jobs, row_list, lanes)
        for i in range(len(planned)):
            c, a = planned[i, COLUMN], planned[i, PLACE]
            rows, columns = _row_count(matrices, c, a), space[c, a, LENGTH]
            pivots = take(multiples.arena, 4 * (rows + columns))
            combinations = take(multiples.arena, rows * stride_for(rows))
            job = EliminateRows(
                planned[i, ADDRESS], row_list, rows, columns, work, pivots, combinations, ZERO
            )
            add_job(jobs, ResidueJobKind.ELIMINATE_ROWS, job)
            solvers[c, a, ROW_LANES], solvers[c, a, PIVOTS] = row_list, pivots
            solvers[c, a, COMBINATIONS] = combinations
            row_list, work = row_list + 4 * rows, work + rows * stride_for(columns)
        flush(jobs)


class CycleSource(NamedTuple):
    """What the zero step of F_s reads of the matrices of F_(s-1)."""

    solvers: Ints
    columns: Ints  # the space of their columns
    quotient_psi: int  # as in a `ChangeBasis`, if B is an ideal
    one: int  # the address of a byte that is 1


@kernel
def _keep_as_blocks(
    jobs: Ints, above: PieceMatrices, below: CycleSource, planned: Ints, found: Ints
) -> None:
    """Put the leading parts of new generators before the rows of their matrices.

    That is all that later zero steps over a quotient algebra read of their differentials.
    """
    multiples, space, first = above.multiples, above.rows.space, 0
    generators, blocks = multiples.lanes.generators, multiples.blocks
    for i in range(len(planned)):
        c, a = planned[i, COLUMN], planned[i, PLACE]
        stride, rank = stride_for(space[c, a, LENGTH]), generators[c, a, RANK]
        blocks[c, a] = take(multiples.arena, _row_count(above, c, a) * stride)
        for x in range(rank):
            part = ChangeBasis(
                blocks[c, a] + x * stride,
                found[first + x, CYCLE],
                ZERO + 1,
                space[c, a, LENGTH],
                space[c, a, LAYOUT],
                below.quotient_psi,
            )
            add_job(jobs, ResidueJobKind.CHANGE_BASIS, part)
        first += rank
    for i in range(len(planned)):
        c, a = planned[i, COLUMN], planned[i, PLACE]
        stride, rank = stride_for(space[c, a, LENGTH]), generators[c, a, RANK]
        target, size = blocks[c, a] + rank * stride, (_row_count(above, c, a) - rank) * stride
        copy = row_sum(target, planned[i, ADDRESS], size, below.one, ZERO)
        add_job(jobs, ResidueJobKind.MULTIPLY_ROWS, copy)
    flush(jobs)


class _ZeroSteps(NamedTuple):
    jobs: Ints
    above: PieceMatrices
    below: CycleSource
    missing: Ints  # the blocks that the matrices need, as from `missing_blocks`
    built: Ints  # its one entry counts those that are built


@portable
def _eliminate(task: _ZeroSteps, pieces: Ints) -> tuple[list[Int32s], Ints]:
    (jobs, above, below, missing, built), last = task, pieces[-1, COLUMN] + pieces[-1, PLACE]
    space, first, at = above.rows.space, built[0], 0
    while built[0] < len(missing) and missing[built[0], COLUMN] + missing[built[0], PLACE] < last:
        built[0] += 1
    build_blocks(jobs, above.multiples, missing[first : built[0]])
    count_through(above.multiples.lanes, pieces)
    planned, work, pivots = _expand(jobs, above, pieces, YES)
    places = np.empty((len(planned), 2), np.int64)
    for i in range(len(planned)):
        c, a = planned[i, COLUMN], planned[i, PLACE]
        rows, columns = _row_count(above, c, a), space[c, a, LENGTH]
        excluded = below.solvers[c, a, PIVOTS] + 4 * below.columns[c, a, LENGTH]
        job = EliminateRows(
            planned[i, ADDRESS], ZERO, rows, columns, work, pivots + 4 * at, ZERO, excluded
        )
        add_job(jobs, ResidueJobKind.ELIMINATE_ROWS, job)
        places[i, 0], places[i, 1] = at, at + columns
        work, at = work + rows * stride_for(columns), at + rows + columns
    pivot_rows = download_list(jobs, pivots, at)
    return [pivot_rows[places[i, 0] : places[i, 1]] for i in range(len(places))], planned


@portable
def _add_generators(task: _ZeroSteps, planned: Ints, missed: list[Ints]) -> Ints:
    (jobs, above, below, _, _), count = task, 0
    for rows in missed:
        count += len(rows)
    found, count = np.empty((count, 3), np.int64), 0
    for i, rows in enumerate(missed):
        c, a = planned[i, COLUMN], planned[i, PLACE]
        stride = stride_for(above.rows.space[c, a, WITH_UNITS])
        for k in range(len(rows) - 1, -1, -1):
            found[count, COLUMN], found[count, PLACE] = c, a
            found[count, CYCLE] = below.solvers[c, a, COMBINATIONS] + rows[k] * stride
            count += 1
        above.multiples.lanes.generators[c, a, RANK] = len(rows)
    update_ranks(above.multiples.lanes, planned)
    if above.are_blocks:
        _keep_as_blocks(jobs, above, below, planned, found)
    return found


@kernel
def new_generators(
    jobs: Ints, above: PieceMatrices, below: CycleSource, pieces: Ints
) -> list[Ints]:
    """Tables with the COLUMN, the PLACE and the CYCLE of each new generator in some pieces.

    The pieces are sorted as for `zero_steps`, and must have been factorised below. Unless their
    matrices `are_blocks`, none may need the new generators of another.
    """
    multiples, stages = above.multiples, above.multiples.lanes.stages
    for i in range(len(pieces) if above.are_blocks else 0):
        multiples.blocks[pieces[i, COLUMN], pieces[i, PLACE]] = PENDING
    missing, built = missing_blocks(multiples, pieces, YES), np.zeros(1, np.int64)
    task, leading = _ZeroSteps(jobs, above, below, missing, built), len(stages) * above.are_blocks
    return zero_steps(task, pieces, stages[:leading], _eliminate, _add_generators)
