"""The products u d(g), for the generators g of F_s and the PBW monomials u in some stages.

Those of one piece are a block, with a row for each u g, which is called its lane. The generators of
the piece itself come first. Then, for each stage P from the innermost, come the lanes whose
outermost factor is P. Those are P times the first lanes of a lower block. A block is built when it
is first needed, and only through as many stages as anything will need, which is its *depth*.
"""

from typing import NamedTuple

import numpy as np

from steenrod.arrays import WORD_BYTES, Bits, Int32s, Ints
from steenrod.device.job_list import add_job, flush, take
from steenrod.device.residue_jobs import (
    ActOnRows,
    GatherRows,
    MultiplyRows,
    ResidueJobKind,
    stride_for,
)
from steenrod.jit.decorators import kernel, portable
from steenrod.jit.records import reader
from steenrod.modp.resolver.free import (
    COLUMN,
    LAYOUT,
    LENGTH,
    PLACE,
    RANK,
    ROW_BYTES,
    ROWS,
    YES,
    ZERO,
)

DEPTH, ADDRESS = range(2, 4)  # after the column and the place of a block that is to be filled
END = 255  # of a list of stages
PENDING = -1  # in place of the address of a block that is about to be built


class PieceStage(NamedTuple):
    """An algebra generator, as a stage of a product."""

    generator: int
    column: int
    place: int
    height: int
    level: int


read_stage = reader(PieceStage)


class PieceLanes(NamedTuple):
    """How many lanes u g each piece has."""

    stages: Ints  # [PieceStage]
    generators: Ints  # the `grid` of F_s
    least: Ints  # [column]: there are no lanes below this place, here or in an earlier column
    counted: Ints  # [column]: `starts` is complete below this place
    starts: Int32s  # [column, place, stage]: the lanes before a stage, less the piece's generators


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
    shift: int  # of their coefficients
    depths: Ints  # [column, place], or -1 where no block is needed
    blocks: Ints  # [column, place]: the address, or 0
    arena: Ints


@portable
def row_sum(target: int, source: int, nbytes: int, one: int, accumulate: int) -> MultiplyRows:
    """The job that copies some rows, or adds them. `one` is the address of a byte that is 1."""
    return MultiplyRows(target, one, ZERO, source, ZERO, ZERO + 1, ZERO + 1, nbytes, accumulate)


def no_lanes(stages: Ints, generators: Ints, least: Ints) -> PieceLanes:
    starts = np.zeros((*generators.shape[:2], len(stages) + 1), np.int32)
    return PieceLanes(stages, generators, least, least.copy(), starts)


@portable
def lanes_before(generators: Ints, starts: Int32s, column: int, place: int, stage: int) -> int:
    if column < 0 or place < 0:
        return 0
    return generators[column, place, RANK] + starts[column, place, stage]


@portable
def lane_of(
    stages: Ints, generators: Ints, starts: Int32s, factors: Bits, u: int, column: int, place: int
) -> int:
    """The lane of u g, for the first generator g of a piece. factors[u] lists the stages of u."""
    lane = i = 0
    while factors[u, i] != END:
        step = read_stage(stages, factors[u, i])
        column, place = column + step.column, place + step.place
        lane += generators[column, place, RANK] + starts[column, place, factors[u, i]]
        i += 1
    return lane


@kernel
def count_lanes(lanes: PieceLanes, pieces: Ints) -> None:
    """Count the lanes of some pieces. The generators that multiply into them must be known."""
    stages, generators, _, counted, starts = lanes
    for i in range(len(pieces)):
        column, place = pieces[i, COLUMN], pieces[i, PLACE]
        first = column + 1
        while first and counted[first - 1] <= place:
            first -= 1
        for c in range(first, column + 1):
            for a in range(counted[c], place + 1):
                count = 0
                for stage in range(len(stages)):
                    _, across, along, height, _ = read_stage(stages, stage)
                    # All but those in which this generator has its highest exponent.
                    count += lanes_before(generators, starts, c - across, a - along, stage + 1)
                    count -= lanes_before(
                        generators, starts, c - height * across, a - height * along, stage
                    )
                    starts[c, a, stage + 1] = count
            counted[c] = place + 1


@kernel
def deepen_sources(stages: Ints, least: Ints, depths: Ints, matrices: Ints) -> None:
    """Raise the depths so that every block can be built, and every matrix where that is not 0."""
    for c in range(len(depths) - 1, -1, -1):
        for a in range(depths.shape[1] - 1, least[c] - 1, -1):
            for stage in range(len(stages) if matrices[c, a] else depths[c, a]):
                _, across, along, height, _ = read_stage(stages, stage)
                if c >= across and a >= along:
                    needed = stage + (height > 2)
                    depths[c - across, a - along] = max(depths[c - across, a - along], needed)


@kernel
def missing_blocks(multiples: PieceMultiples, pieces: Ints, for_matrices: bool) -> Ints:
    """The blocks to build for those of some pieces, or for their matrices. They become PENDING.

    They are sorted by the sum of column and place, so that each comes after its sources.
    """
    stages, least, blocks = multiples.lanes.stages, multiples.lanes.least, multiples.blocks
    found, count, done = np.empty((blocks.size, 2), np.int64), 0, 0
    for i in range(0 if for_matrices else len(pieces)):
        c, a = pieces[i, COLUMN], pieces[i, PLACE]
        if blocks[c, a] == 0:
            found[count, COLUMN], found[count, PLACE], blocks[c, a] = c, a, PENDING
            count += 1
    matrices, ends = len(pieces) if for_matrices else 0, np.zeros(sum(blocks.shape), np.int64)
    while done < matrices + count:
        if done < matrices:
            column, place, depth = pieces[done, COLUMN], pieces[done, PLACE], len(stages)
        else:
            column, place = found[done - matrices, COLUMN], found[done - matrices, PLACE]
            depth = multiples.depths[column, place]
            ends[column + place + 1] += 1
        for stage in range(depth):
            step = read_stage(stages, stage)
            c, a = column - step.column, place - step.place
            if c >= 0 and a >= least[c] and blocks[c, a] == 0:
                found[count, COLUMN], found[count, PLACE], blocks[c, a] = c, a, PENDING
                count += 1
        done += 1
    for i in range(1, len(ends)):
        ends[i] += ends[i - 1]
    result = np.empty((count, 2), np.int64)
    for i in range(count):
        c, a = found[i, COLUMN], found[i, PLACE]
        result[ends[c + a], COLUMN], result[ends[c + a], PLACE] = c, a
        ends[c + a] += 1
    return result


@portable
def round_length(stages: Ints) -> int:
    """Pieces are independent if the sums of their column and place differ by less than this."""
    length = 1 << 30
    for stage in range(len(stages)):
        length = min(length, read_stage(stages, stage).column + read_stage(stages, stage).place)
    return length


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
            count = starts[c, a, stage + 1] - starts[c, a, stage]
            if count:
                generator, across, along, _, _ = read_stage(stages, stage)
                first = lanes_before(generators, starts, c, a, stage)
                products = ActOnRows(
                    target=address + first * stride_for(space[c, a, LENGTH]),
                    source=blocks[c - across, a - along],
                    rows=ZERO + count,
                    length=space[c, a, LENGTH],
                    source_length=sources[c - across, a - along, LENGTH],
                    layout=space[c, a, LAYOUT],
                    source_layout=sources[c - across, a - along, LAYOUT],
                    actions=rows.actions[generator],
                    accumulate=ZERO,
                )
                add_job(jobs, ResidueJobKind.ACT_ON_ROWS, products)
    flush(jobs)


@kernel
def build_blocks(jobs: Ints, multiples: PieceMultiples, pieces: Ints) -> None:
    """Build some of the `missing_blocks`."""
    lanes, planned = multiples.lanes, np.empty((len(pieces), 4), np.int64)
    count_lanes(lanes, pieces)
    for i in range(len(pieces)):
        c, a = pieces[i, COLUMN], pieces[i, PLACE]
        depth = multiples.depths[c, a]
        count = lanes_before(lanes.generators, lanes.starts, c, a, depth)
        address = take(multiples.arena, count * stride_for(multiples.rows.space[c, a, LENGTH]))
        planned[i, COLUMN], planned[i, PLACE], planned[i, DEPTH], planned[i, ADDRESS] = (
            c,
            a,
            depth,
            address,
        )
        multiples.blocks[c, a] = address
    write_lanes(jobs, multiples, multiples.rows, planned, YES)


def build_for(jobs: Ints, multiples: PieceMultiples, pieces: Ints, for_matrices: bool) -> None:
    """Build whatever is missing of the blocks of some pieces, or of those their matrices need."""
    build_blocks(jobs, multiples, missing_blocks(multiples, pieces, for_matrices))
