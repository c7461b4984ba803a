"""The blocks of ../pbw.py as rows of residues, with a row for each product u d(g).

A block is built when it is first needed, and only to the depth that anything will need.
"""

from typing import NamedTuple

import numpy as np

from steenrod.arrays import WORD_BYTES, Int32s, Ints
from steenrod.device.job_list import add_job, flush, take
from steenrod.device.residue_jobs import (
    ActOnRows,
    GatherRows,
    MultiplyRows,
    ResidueJobKind,
    stride_for,
)
from steenrod.jit.decorators import kernel, portable
from steenrod.resolution.pbw import COLUMN, PLACE, count_lanes, products_at, read_pbw_stage
from steenrod.resolution.residues.free import (
    LAYOUT,
    LENGTH,
    RANK,
    ROW_BYTES,
    ROWS,
    YES,
    ZERO,
    PieceModule,
)
from steenrod.resolution.zero_step import round_length

DEPTH, ADDRESS = range(2, 4)  # after the column and the place of a block that is to be filled
PENDING = -1  # in place of the address of a block that is about to be built


class PieceLanes(NamedTuple):
    """How many lanes u g each piece has."""

    stages: Ints  # [PbwStage]
    generators: Ints  # the `grid` of F_s
    least: Ints  # [column]: there are no lanes below this place, here or in an earlier column
    counted: Ints  # [column]: `starts` is complete below this place
    starts: Int32s  # as in ../pbw.py


class PieceRows(NamedTuple):
    """The rows of F_(s-1) in one basis."""

    space: Ints
    actions: Ints  # [generator]: as in an `ActOnRows`, into this basis
    positions: int  # as in a `GatherRows`, in the basis of saved differentials


class PieceMultiples(NamedTuple):
    """The blocks of one differential."""

    lanes: PieceLanes
    rows: PieceRows
    saved: Ints  # the space of the saved differentials
    shift: int  # of their coefficients, and of the exponents of a monomial
    depths: Ints  # [column, place], or -1 where no block is needed
    blocks: Ints  # [column, place]: the address, or 0
    arena: Ints


@portable
def row_sum(target: int, source: int, nbytes: int, one: int, accumulate: int) -> MultiplyRows:
    """The job that copies some rows, or adds them. `one` is the address of a byte that is 1."""
    return MultiplyRows(target, one, ZERO, source, ZERO, ZERO + 1, ZERO + 1, nbytes, accumulate)


@portable
def row_action(
    actions: int,
    rows: int,
    space: Ints,
    target: tuple[int, int, int],
    source_space: Ints,
    source: tuple[int, int, int],
    accumulate: int,
) -> ActOnRows:
    """The job that multiplies some rows. Each end is a piece of a space, and then an address."""
    (column, place, into), (c, a, out_of) = target, source
    lengths = space[column, place, LENGTH], source_space[c, a, LENGTH]
    layouts = space[column, place, LAYOUT], source_space[c, a, LAYOUT]
    return ActOnRows(into, out_of, rows, *lengths, *layouts, actions, accumulate)


def no_lanes(stages: Ints, free: PieceModule, least: Ints) -> PieceLanes:
    """The lanes of a free module, before any but those of its finished generators are counted."""
    starts = np.zeros((len(stages) + 1, *free.grid.shape[:2]), np.int32)
    update_ranks(
        lanes := PieceLanes(stages, free.grid, least, least.copy(), starts), free.ranks.listed
    )
    return lanes


@kernel
def update_ranks(lanes: PieceLanes, pieces: Ints) -> None:
    """Give lanes to the generators of some pieces, unless they have them."""
    _, generators, _, _, starts = lanes
    for i in range(len(pieces)):
        c, a = pieces[i, COLUMN], pieces[i, PLACE]
        more = generators[c, a, RANK] - starts[0, c, a]
        for stage in range(len(starts) if more else 0):
            starts[stage, c, a] += more


@kernel
def count_through(lanes: PieceLanes, pieces: Ints) -> None:
    """Count the lanes of some pieces. The generators that multiply into them must be known."""
    stages, _, _, counted, starts = lanes
    for i in range(len(pieces)):
        column, place = pieces[i, COLUMN], pieces[i, PLACE]
        first = column + 1
        while first and counted[first - 1] <= place:
            first -= 1
        for c in range(first, column + 1):
            count_lanes(stages, starts, c, counted[c], place + 1)
            counted[c] = place + 1


@kernel
def missing_blocks(multiples: PieceMultiples, pieces: Ints, for_matrices: bool) -> Ints:
    """The blocks to build for those of some pieces, or for their matrices. They become PENDING.

    They are sorted by the sum of column and place, so that each comes after its sources.
    """
    (stages, _, least, _, _), blocks, last = multiples.lanes, multiples.blocks, -1
    is_wanted, is_whole = np.zeros(blocks.shape, np.bool_), np.zeros(blocks.shape, np.bool_)
    for i in range(len(pieces)):
        c, a = pieces[i, COLUMN], pieces[i, PLACE]
        is_wanted[c, a], is_whole[c, a], last = not for_matrices, for_matrices, max(last, c + a)
    found, first = np.empty((blocks.size, 2), np.int64), blocks.size
    for total in range(last, -1, -1):
        for c in range(max(total + 1 - blocks.shape[1], 0), min(total + 1, len(blocks))):
            a, depth = total - c, len(stages) * is_whole[c, total - c]
            if is_wanted[c, a] and blocks[c, a] == 0:
                first, depth = first - 1, max(depth, multiples.depths[c, a])
                found[first, COLUMN], found[first, PLACE], blocks[c, a] = c, a, PENDING
            for number in range(depth):
                _, across, along, _, _ = read_pbw_stage(stages, number)
                if c >= across and a - along >= least[c - across]:
                    is_wanted[c - across, a - along] = True
    return found[first:]


@kernel
def write_lanes(
    jobs: Ints, multiples: PieceMultiples, rows: PieceRows, pieces: Ints, in_rounds: bool
) -> None:
    """Fill some blocks in the basis of `rows`.

    `in_rounds`, the pieces are sorted, and the later ones may need the earlier.
    """
    stages, generators, _, _, starts = multiples.lanes
    space, sources, blocks = rows.space, multiples.rows.space, multiples.blocks
    for i in range(len(pieces)):
        c, a, address = pieces[i, COLUMN], pieces[i, PLACE], pieces[i, ADDRESS]
        if generators[c, a, RANK] and space[c, a, LENGTH]:
            own = GatherRows(
                target=address,
                rows=generators[c, a, RANK],
                length=space[c, a, LENGTH],
                layout=space[c, a, LAYOUT],
                source=generators[c, a, ROWS] + WORD_BYTES,
                source_stride=generators[c, a, ROW_BYTES],
                source_layout=multiples.saved[c, a, LAYOUT],
                source_shift=multiples.shift,
                positions=rows.positions,
                factor=ZERO + 1,
            )
            add_job(jobs, ResidueJobKind.GATHER_ROWS, own)
    length, next_round = round_length(stages), 0
    for i in range(len(pieces)):
        c, a, address = pieces[i, COLUMN], pieces[i, PLACE], pieces[i, ADDRESS]
        if in_rounds and c + a >= next_round:
            flush(jobs)
            next_round = c + a + length
        depth = pieces[i, DEPTH] if space[c, a, LENGTH] else 0
        for stage in range(depth):
            first, count, generator, column, place = products_at(stages, starts, stage, c, a)
            if count:
                target = c, a, address + first * stride_for(space[c, a, LENGTH])
                source = column, place, blocks[column, place]
                job = row_action(
                    rows.actions[generator], count, space, target, sources, source, ZERO
                )
                add_job(jobs, ResidueJobKind.ACT_ON_ROWS, job)
    flush(jobs)


@kernel
def build_blocks(jobs: Ints, multiples: PieceMultiples, pieces: Ints) -> None:
    """Build some of the `missing_blocks`."""
    lanes, planned = multiples.lanes, np.empty((len(pieces), 4), np.int64)
    count_through(lanes, pieces)
    for i in range(len(pieces)):
        c, a = pieces[i, COLUMN], pieces[i, PLACE]
        depth = multiples.depths[c, a]
        size = lanes.starts[depth, c, a] * stride_for(multiples.rows.space[c, a, LENGTH])
        multiples.blocks[c, a] = planned[i, ADDRESS] = take(multiples.arena, size)
        planned[i, COLUMN], planned[i, PLACE], planned[i, DEPTH] = c, a, depth
    write_lanes(jobs, multiples, multiples.rows, planned, YES)


def build_for(jobs: Ints, multiples: PieceMultiples, pieces: Ints, for_matrices: bool) -> None:
    """Build whatever is missing of the blocks of some pieces, or of those their matrices need."""
    build_blocks(jobs, multiples, missing_blocks(multiples, pieces, for_matrices))
