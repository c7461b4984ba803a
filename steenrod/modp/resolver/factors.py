"""The matrix of d on B\\F_s in one piece: its elimination, and the zero step.

Its rows u g go by generator and then as the cosets do, and so do its columns. ψ is triangular in
that order. So the last nonzero column of a cycle is a free row, and each free row that is not the
pivot of a row of the next matrix needs a new generator.
"""

from typing import NamedTuple

import numpy as np

from steenrod.arrays import Bits, Int32s, Ints
from steenrod.device.job_list import add_job, borrow, download_list, flush, take, upload_list
from steenrod.device.residue_jobs import (
    NO_PIVOT,
    ChangeBasis,
    EliminateRows,
    ResidueJobKind,
    stride_for,
)
from steenrod.jit.decorators import kernel, portable
from steenrod.modp.resolver.free import (
    COLUMN,
    LAYOUT,
    LENGTH,
    LISTED_RANK,
    NO,
    PLACE,
    RANK,
    WITH_UNITS,
    YES,
    ZERO,
    MonomialBasis,
    PieceRanks,
)
from steenrod.modp.resolver.multiples import (
    ADDRESS,
    DEPTH,
    PENDING,
    PieceMultiples,
    PieceRows,
    build_blocks,
    count_lanes,
    lane_of,
    lanes_before,
    missing_blocks,
    round_length,
    row_sum,
    write_lanes,
)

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


class PieceCosets(NamedTuple):
    """The monomials of signature zero. In a piece they go by falling May weight, then by word."""

    basis: MonomialBasis
    factors: Bits  # for each, the stage of each of its factors from the innermost, and then END


@portable
def _row_count(matrices: PieceMatrices, column: int, place: int) -> int:
    lanes = matrices.multiples.lanes
    return lanes_before(lanes.generators, lanes.starts, column, place, len(lanes.stages))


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
def _row_lanes(
    matrices: PieceMatrices, free: PieceRanks, cosets: PieceCosets, pieces: Ints
) -> Int32s:
    """The lane of each row, for each of some matrices in turn."""
    stages, generators, _, _, starts = matrices.multiples.lanes
    (dimensions, first, _), factors, listed = cosets.basis, cosets.factors, free.listed
    total = 0
    for i in range(len(pieces)):
        total += _row_count(matrices, pieces[i, COLUMN], pieces[i, PLACE])
    lanes, row = np.zeros(total + (total & 1), np.int32), 0
    for i in range(len(pieces)):
        column, place = pieces[i, COLUMN], pieces[i, PLACE]
        for c in range(max(column + 1 - len(dimensions), 0), column + 1):
            for key in range(free.column_first[c], free.column_first[c + 1]):
                a, rank = listed[key, PLACE], listed[key, LISTED_RANK]
                if a > place:
                    break
                count = dimensions[column - c, place - a] if place - a < first.shape[1] else 0
                for k in range(count):
                    u = first[column - c, place - a] + k
                    lane = lane_of(stages, generators, starts, factors, u, c, a)
                    for generator in range(rank):
                        lanes[row + generator * count + k] = lane + generator
                row += rank * count
    return lanes


@kernel
def factorise(
    jobs: Ints,
    matrices: PieceMatrices,
    free: PieceRanks,
    cosets: PieceCosets,
    solvers: Ints,
    pieces: Ints,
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
        wanted, lanes = wanted[len(planned) :], _row_lanes(matrices, free, cosets, planned)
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


@kernel
def _zero_steps_of(
    jobs: Ints, above: PieceMatrices, below: CycleSource, pieces: Ints, found: Ints
) -> tuple[int, int]:
    """List the new generators of the first few of some independent pieces. Count both."""
    space, generators, solvers = above.rows.space, above.multiples.lanes.generators, below.solvers
    planned, work, pivots = _expand(jobs, above, pieces, YES)
    at = count = 0
    for i in range(len(planned)):
        c, a = planned[i, COLUMN], planned[i, PLACE]
        rows, columns = _row_count(above, c, a), space[c, a, LENGTH]
        excluded = solvers[c, a, PIVOTS] + 4 * below.columns[c, a, LENGTH]
        job = EliminateRows(
            planned[i, ADDRESS], ZERO, rows, columns, work, pivots + 4 * at, ZERO, excluded
        )
        add_job(jobs, ResidueJobKind.ELIMINATE_ROWS, job)
        work, at = work + rows * stride_for(columns), at + rows + columns
    pivot_rows, at = download_list(jobs, pivots, at), 0
    for i in range(len(planned)):
        c, a = planned[i, COLUMN], planned[i, PLACE]
        rows, columns, before = _row_count(above, c, a), space[c, a, LENGTH], count
        stride = stride_for(space[c, a, WITH_UNITS])
        for row in range(columns - 1, -1, -1):
            if pivot_rows[at + row] == NO_PIVOT:
                found[count, COLUMN], found[count, PLACE] = c, a
                found[count, CYCLE] = solvers[c, a, COMBINATIONS] + row * stride
                count += 1
        generators[c, a, RANK], at = count - before, at + rows + columns
    if above.are_blocks:
        _keep_as_blocks(jobs, above, below, planned, found)
    return len(planned), count


@kernel
def zero_steps(jobs: Ints, above: PieceMatrices, below: CycleSource, pieces: Ints) -> Ints:
    """The new generators of some pieces, which are sorted by the sum of their column and place.

    Each has its COLUMN, its PLACE and its CYCLE. The pieces must have been factorised below.
    """
    multiples, most = above.multiples, 0
    for i in range(len(pieces)):
        most += above.rows.space[pieces[i, COLUMN], pieces[i, PLACE], LENGTH]
        if above.are_blocks:
            multiples.blocks[pieces[i, COLUMN], pieces[i, PLACE]] = PENDING
    missing = missing_blocks(multiples, pieces, YES)
    found, count = np.empty((most, 3), np.int64), 0
    length = round_length(multiples.lanes.stages) if above.are_blocks else 1 << 30
    while len(pieces):
        # A round needs only the blocks of earlier rounds, which may be those of its new generators.
        start, stop, built = pieces[0, COLUMN] + pieces[0, PLACE], 0, 0
        while stop < len(pieces) and pieces[stop, COLUMN] + pieces[stop, PLACE] < start + length:
            stop += 1
        while (
            built < len(missing) and missing[built, COLUMN] + missing[built, PLACE] < start + length
        ):
            built += 1
        build_blocks(jobs, multiples, missing[:built])
        count_lanes(multiples.lanes, pieces[:stop])
        done, more = _zero_steps_of(jobs, above, below, pieces[:stop], found[count:])
        pieces, missing, count = pieces[done:], missing[built:], count + more
    return found[:count]
