"""Adding d of the corrections of one level to the residual, by Horner's rule.

The state has a block for each piece π and each level that is still to come. A row of it, or lane,
is an element of F_(s-1) in π. It must still be multiplied by a PBW monomial w of that level, and
then added to the residual of an element x in the piece π + |w|.

Lanes go by the exponent in w of the first stage's generator, then of the second, and so on, and
last by x. So the lanes with one exponent are a run, which a stage multiplies into another run.

A correction is a sum of terms σ w v g, and the products v d(g) are tabulated. So matrix products
seed the lanes. The stages of w come first, and count as level 0. Then come those of σ.
"""

from typing import NamedTuple

import numpy as np

from steenrod.arrays import Bits, Int32s, Ints
from steenrod.device.job_list import add_job, flush
from steenrod.device.residue_jobs import ActOnRows, MultiplyRows, ResidueJobKind, stride_for
from steenrod.jit.decorators import kernel, portable
from steenrod.modp.resolver.free import COLUMN, LAYOUT, LENGTH, PLACE, ZERO
from steenrod.modp.resolver.multiples import (
    END,
    PieceMultiples,
    PieceRows,
    lane_of,
    lanes_before,
    read_stage,
    row_sum,
)

# The table of elements has a row for each piece. Two of its fields are the addresses of blocks.
COUNT, RESIDUAL, IN_PBW = range(2, 5)
# The table of blocks. Its first rows are those of the elements. `corrections.py` sets CORRECTIONS.
LEFT, CORRECTIONS, _ADDRESS, _NEXT, _BORN = range(2, 7)
# A block is born when it first holds anything. Each stage takes _EXPONENTS moments.
_EXPONENTS, _NEVER = 16, 1 << 30


class PieceHorner(NamedTuple):
    """The blocks of a sweep."""

    stages: Ints  # [PieceStage]
    outer: int  # so many stages, the first ones, are outside B
    blocks: Ints
    numbers: Int32s  # [level, column, place]: 1 more than the number of a block, or 0
    lanes: Int32s  # [block, stage]: how many there are before that stage


class OuterFactors(NamedTuple):
    """The monomials w in the generators outside B that are not tabulated, by ascending place."""

    tabulated: int
    pieces: Ints
    factors: Bits  # as for a coset


@kernel
def lay_out_blocks(
    stages: Ints, outer: int, levels: int, elements: Ints, least: Ints
) -> PieceHorner:
    """Count the lanes, backwards from the elements. None lies below the `least` places."""
    columns, places, most = elements[:, COLUMN].max() + 1, elements[:, PLACE].max() + 1, 0
    for c in range(columns):
        most += max(places - least[c], 0) * (levels + 1)
    numbers = np.zeros((levels + 1, columns, places), np.int32)
    blocks, count = np.empty((most, _BORN + 1), np.int64), len(elements)
    lanes = np.empty((most, len(stages) + 1), np.int32)
    for i in range(count):
        c, a = elements[i, COLUMN], elements[i, PLACE]
        blocks[i, COLUMN], blocks[i, PLACE], blocks[i, LEFT], numbers[0, c, a] = c, a, 0, i + 1
        lanes[i, :], lanes[i, -1] = 0, elements[i, COUNT]
    for stage in range(len(stages) - 1, -1, -1):
        _, across, along, height, step = read_stage(stages, stage)
        for block in range(count):
            c, a, left = blocks[block, COLUMN], blocks[block, PLACE], blocks[block, LEFT]
            for _ in range(height):
                if c < 0 or a < least[c] or left > levels:
                    break
                if numbers[left, c, a] == 0:
                    blocks[count, COLUMN], blocks[count, PLACE], blocks[count, LEFT] = c, a, left
                    lanes[count, :] = 0
                    numbers[left, c, a] = count = count + 1
                lanes[numbers[left, c, a] - 1, stage] += lanes[block, stage + 1]
                c, a, left = c - across, a - along, left + step
    return PieceHorner(stages, outer, blocks[:count], numbers, lanes[:count])


@portable
def block_at(numbers: Int32s, left: int, column: int, place: int) -> int:
    """The number of a block, or -1."""
    if left < 0 or column >= numbers.shape[1] or place >= numbers.shape[2]:
        return -1
    return numbers[left, column, place] - 1


@portable
def first_lane(
    stages: Ints,
    numbers: Int32s,
    lanes: Int32s,
    factors: Bits,
    w: int,
    first_stage: int,
    start: tuple[int, int, int],
) -> int:
    """Where the lanes of monomial number w start, in the block of a (level, column, place)."""
    (left, column, place), lane, i = start, 0, 0
    while factors[w, i] != END:
        stage = first_stage + factors[w, i]
        lane += lanes[numbers[left, column, place] - 1, stage + 1]
        step = read_stage(stages, stage)
        left, column, place, i = left - step.level, column + step.column, place + step.place, i + 1
    return lane


@kernel
def _seed(
    jobs: Ints, state: PieceHorner, multiples: PieceMultiples, outer: OuterFactors, seeded: Ints
) -> None:
    """Fill the blocks with these numbers: for each w, its coefficients times the multiples."""
    (stages, generators, _, _, starts), space = multiples.lanes, multiples.rows.space
    (own_stages, inside, blocks, numbers, lanes), (tabulated, ws, factors) = state, outer
    for block in seeded:
        c, a, level = blocks[block, COLUMN], blocks[block, PLACE], blocks[block, LEFT]
        inner, length = lanes_before(generators, starts, c, a, tabulated), space[c, a, LENGTH]
        for w in range(len(ws)):
            if a + ws[w, PLACE] >= numbers.shape[2]:
                break
            column, place = c + ws[w, COLUMN], a + ws[w, PLACE]
            group = block_at(numbers, level, column, place)
            if group < 0 or lanes[group, inside] == 0:
                continue
            lane = first_lane(own_stages, numbers, lanes, factors, w, -tabulated, (level, c, a))
            coefficients = lane_of(stages, generators, starts, factors, w, c, a)
            product = MultiplyRows(
                target=blocks[block, _ADDRESS] + lane * stride_for(length),
                left=blocks[group, CORRECTIONS] + coefficients,
                left_stride=stride_for(
                    lanes_before(generators, starts, column, place, len(stages))
                ),
                right=multiples.blocks[c, a],
                row_list=ZERO,
                rows=ZERO + lanes[group, inside],
                inner=inner,
                length=length,
                accumulate=ZERO,
            )
            add_job(jobs, ResidueJobKind.MULTIPLY_ROWS, product)


@portable
def _add_live(blocks: Ints, newest: Ints, live: Ints, count: int, block: int) -> int:
    """Put a block first in the list of its piece. Return how many pieces have such a list."""
    c, a = blocks[block, COLUMN], blocks[block, PLACE]
    blocks[block, _NEXT], newest[c, a] = newest[c, a] - 1, block + 1
    live[count] = block
    return count + (blocks[block, _NEXT] < 0)


@kernel
def _run_stage(
    jobs: Ints,
    state: PieceHorner,
    rows: PieceRows,
    lists: tuple[Ints, Ints],
    now: tuple[int, int, int],
    memory: tuple[int, int],
) -> tuple[int, int]:
    """Multiply the lanes that have one exponent at one stage.

    `now` has the stage, the exponent and the number of pieces with blocks. `memory` has an address
    and the bytes in use. Returns the new number and bytes. The blocks of a piece go together, since
    they share their action tables.
    """
    (stages, _, blocks, numbers, lanes), (space, actions, _) = state, rows
    (newest, live), (stage, exponent, count), (address, used) = lists, now, memory
    generator, across, along, height, step = read_stage(stages, stage)
    start, moment = _EXPONENTS * stage, _EXPONENTS * stage + height - exponent
    for i in range(count):
        c, a = blocks[live[i], COLUMN], blocks[live[i], PLACE]
        if c + exponent * across >= numbers.shape[1] or a + exponent * along >= numbers.shape[2]:
            continue
        length, following = space[c + across, a + along, LENGTH], newest[c, a] - 1
        while length and following >= 0:
            source, following = following, blocks[following, _NEXT]
            left = blocks[source, LEFT]
            if lanes[source, stage] == lanes[source, stage + 1] or blocks[source, _BORN] == moment:
                continue
            last = block_at(
                numbers, left - exponent * step, c + exponent * across, a + exponent * along
            )
            if last < 0 or lanes[last, stage + 1] == 0:
                continue
            target, first = numbers[left - step, c + across, a + along] - 1, 0
            for e in range(1, exponent):
                first += lanes[
                    numbers[left - e * step, c + e * across, a + e * along] - 1, stage + 1
                ]
            if blocks[target, _BORN] == _NEVER:
                blocks[target, _ADDRESS], blocks[target, _BORN] = address + used, moment
                count = _add_live(blocks, newest, live, count, target)
                used += (first + lanes[last, stage + 1]) * stride_for(length)
            if address:
                skipped = (lanes[source, stage + 1] + first) * stride_for(space[c, a, LENGTH])
                products = ActOnRows(
                    target=blocks[target, _ADDRESS] + first * stride_for(length),
                    source=blocks[source, _ADDRESS] + skipped,
                    rows=ZERO + lanes[last, stage + 1],
                    length=length,
                    source_length=space[c, a, LENGTH],
                    layout=space[c + across, a + along, LAYOUT],
                    source_layout=space[c, a, LAYOUT],
                    actions=actions[generator],
                    accumulate=ZERO + (blocks[target, _BORN] < start),
                )
                add_job(jobs, ResidueJobKind.ACT_ON_ROWS, products)
    flush(jobs)
    return count, used


@kernel
def contract(
    jobs: Ints,
    state: PieceHorner,
    multiples: PieceMultiples,
    outer: OuterFactors,
    elements: Ints,
    level: int,
    memory: int,
    one: int,
) -> int:
    """Contract a level in the memory at an address, and return how many bytes that takes.

    With the address 0 it only counts. `one` is the address of a byte that is 1. No block is
    cleared: the stage that first reaches one writes all the lanes that are ever read.
    """
    stages, _, blocks, numbers, lanes = state
    (_, generators, _, _, starts), space = multiples.lanes, multiples.rows.space
    live, newest = np.empty(len(blocks) + 1, np.int64), np.zeros(numbers.shape[1:], np.int64)
    count = used = ZERO
    for block in range(len(blocks)):
        c, a, blocks[block, _BORN] = blocks[block, COLUMN], blocks[block, PLACE], _NEVER
        if level and block < len(elements):
            blocks[block, _ADDRESS], blocks[block, _BORN] = elements[block, RESIDUAL], -1
        is_seeded = blocks[block, LEFT] == level and space[c, a, LENGTH] > 0
        if is_seeded and lanes_before(generators, starts, c, a, outer.tabulated):
            blocks[block, _ADDRESS], blocks[block, _BORN] = memory + used, -1
            count = _add_live(blocks, newest, live, count, block)
            used += lanes[block, 0] * stride_for(space[c, a, LENGTH])
    if memory:
        _seed(jobs, state, multiples, outer, live[:count])
    for stage in range(len(stages) if level else state.outer):
        for exponent in range(read_stage(stages, stage).height - 1, 0, -1):
            now = stage, exponent, count
            count, used = _run_stage(
                jobs, state, multiples.rows, (newest, live), now, (memory, used)
            )
    flush(jobs)
    for i in range(len(elements) if memory and level == 0 else 0):
        if blocks[i, _BORN] != _NEVER:
            length = space[blocks[i, COLUMN], blocks[i, PLACE], LENGTH]
            size = elements[i, COUNT] * stride_for(length)
            job = row_sum(elements[i, RESIDUAL], blocks[i, _ADDRESS], size, one, ZERO + 1)
            add_job(jobs, ResidueJobKind.MULTIPLY_ROWS, job)
    flush(jobs)
    return used
