"""Horner's rule for a sum of products w v, of PBW monomials w and vectors v, over any algebra.

A partial sum, or *lane*, is a vector that must still be multiplied by some w, and then added to one
of the results. A *block* holds the lanes of one piece whose w has one level, the level that is
*left*. The stages are the algebra generators from the innermost: first those outside B, which count
as level 0, and then those of B.

The lanes of a block go by the exponent in w of the first stage, then of the second, and so on, and
last by their result. So those with one exponent are a run. The stage of P takes the exponents from
the highest down. It multiplies each run by P, and adds it to the run with one P less in a higher
block. That leaves only the lanes whose w has no P, which are the first.

This file says which lanes are multiplied into which. A layout gives the blocks memory, seeds them,
and writes a job for each product.
"""

from typing import NamedTuple

import numpy as np

from steenrod.algebra.algebra import Algebra
from steenrod.arrays import Int32s, Ints
from steenrod.jit.decorators import kernel, portable
from steenrod.jit.records import new_table, reader, write
from steenrod.resolution.pbw import COLUMN, PLACE, innermost, read_pbw_stage, stage_table

LEFT = COUNT = 2  # after its piece, a block has the level that is left, and results their number
SEEDED, NEVER = -1, 1 << 30  # two moments at which a block may first hold anything


class PartialSums(NamedTuple):
    """The blocks of Horner's rule. The first ones are those of the results."""

    stages: Ints  # [PbwStage]
    outer: int  # so many stages, the first ones, are outside B
    blocks: Ints  # the COLUMN, the PLACE and the level LEFT of each
    numbers: Int32s  # [column, place, level left]: 1 more than the number of a block, or 0
    lanes: Ints  # [block, stage]: how many there are before that stage
    order: Ints  # the blocks by falling piece. Those of one piece share their action tables.


class StageProduct(NamedTuple):
    """Multiply some lanes of one block by the generator of a stage, into another block."""

    moment: int  # the products of one moment are independent, and follow those of the last
    stage: int
    lanes: int
    source: int
    source_lane: int
    target: int
    target_lane: int  # the first product into a block has its last lanes that are ever read
    adds: int  # if not, nothing has been written to these lanes of the target


read_stage_product = reader(StageProduct)


def horner_stages(algebra: Algebra, outside: Ints, inside: Ints, by_level: bool = True) -> Ints:
    """The stages for the generators outside and inside B, each listed from the innermost.

    Unless `by_level`, all the levels go in one contraction, as level 0.
    """
    return np.concatenate([stage_table(algebra, outside), stage_table(algebra, inside, by_level)])


@kernel
def count_sums(
    stages: Ints, outer: int, levels: tuple[int, int], results: Ints, least: Ints
) -> PartialSums:
    """The blocks for contractions from the first to the last of these levels.

    `results` has the COLUMN, the PLACE and the COUNT of the results in some pieces, from which the
    lanes are counted backwards. No vector lies below the `least` place of its column.
    """
    (lowest, highest), count = levels, len(results)
    columns = places = most = 0
    for i in range(count):
        columns, places = max(columns, results[i, COLUMN] + 1), max(places, results[i, PLACE] + 1)
    for c in range(columns):
        most += max(places - least[c], 0) * (highest + 1)
    numbers = np.zeros((columns, places, highest + 1), np.int32)
    blocks, lanes = np.empty((most, 3), np.int64), np.empty((most, len(stages) + 1), np.int64)
    for i in range(count):
        c, a = results[i, COLUMN], results[i, PLACE]
        blocks[i, COLUMN], blocks[i, PLACE], blocks[i, LEFT], numbers[c, a, 0] = c, a, 0, i + 1
        lanes[i, :], lanes[i, -1] = 0, results[i, COUNT]
    active, listed = np.empty(most + 1, np.int64), 0  # the blocks that have lanes after a stage
    for number in range(len(stages) - 1, -1, -1):
        _, across, along, height, step = read_pbw_stage(stages, number)
        if number in (len(stages) - 1, outer - 1):
            listed = 0
            for block in range(count):
                active[listed] = block
                listed += number >= outer or blocks[block, LEFT] >= lowest
        for block in active[:listed]:
            c, a, left = blocks[block, COLUMN], blocks[block, PLACE], blocks[block, LEFT]
            later = lanes[block, number + 1]
            lanes[block, number] += later
            for _ in range(1, height):
                c, a, left = c - across, a - along, left + step
                if c < 0 or a < least[c] or left > highest:
                    break
                if numbers[c, a, left] == 0:
                    blocks[count, COLUMN], blocks[count, PLACE], blocks[count, LEFT] = c, a, left
                    lanes[count, :], active[listed], listed = 0, count, listed + 1
                    numbers[c, a, left] = count = count + 1
                lanes[numbers[c, a, left] - 1, number] += later
    order, listed = active, 0
    for c in range(columns - 1, -1, -1):
        for a in range(places - 1, least[c] - 1, -1):
            for left in range(highest + 1):
                order[listed] = numbers[c, a, left] - 1
                listed += numbers[c, a, left] > 0
    return PartialSums(stages, outer, blocks[:count], numbers, lanes[:count], order[:count])


@portable
def block_at(numbers: Int32s, column: int, place: int, left: int) -> int:
    """The number of a block, or -1."""
    if left < 0 or column >= numbers.shape[0] or place >= numbers.shape[1]:
        return -1
    return numbers[column, place, left] - 1


@portable
def first_lane(
    stages: Ints,
    numbers: Int32s,
    lanes: Ints,
    w: tuple[int, int, int],
    block: tuple[int, int, int],
) -> int:
    """Where the lanes of a monomial w start in the block of a (column, place, level left).

    w is given as its exponents, their shift, and the number of the stage of the first.
    """
    (exponents, shift, first_stage), (column, place, left), lane = w, block, 0
    while exponents:
        number, exponents = innermost(exponents, shift)
        lane += lanes[numbers[column, place, left] - 1, first_stage + number + 1]
        stage = read_pbw_stage(stages, first_stage + number)
        column, place, left = column + stage.column, place + stage.place, left - stage.level
    return lane


@kernel
def stage_products(sums: PartialSums, level: int, born: Ints, opens: Ints) -> Ints:
    """The [StageProduct] table of the contraction of one level.

    `born` has SEEDED for each block that holds anything at the start, and NEVER for the others.
    `opens` has the first stage that may multiply into each piece, or NEVER if the piece is zero.
    """
    stages, outer, blocks, numbers, lanes, order = sums
    sources, counts = np.empty((2, len(order) + 1), np.int64), np.zeros(2, np.int64)
    for block in order:  # those that can have lanes outside B, and those that can inside
        sources[0, counts[0]] = sources[1, counts[1]] = block
        counts[0] += blocks[block, LEFT] == level
        counts[1] += blocks[block, LEFT] <= level and lanes[block, outer] > 0
    most = planned = moment = 0
    for number in range(len(stages)):
        most += (read_pbw_stage(stages, number).height - 1) * counts[int(number >= outer)]
    products = new_table(StageProduct, most)
    for number in range(len(stages)):
        _, across, along, height, step = read_pbw_stage(stages, number)
        is_inside, start = int(number >= outer), moment
        if along >= numbers.shape[1] or step > level:
            continue
        for exponent in range(height - 1, 0, -1):
            for i in range(counts[is_inside]):
                source = sources[is_inside, i]
                if born[source] >= moment or lanes[source, number] == lanes[source, number + 1]:
                    continue
                c, a, left = blocks[source, COLUMN], blocks[source, PLACE], blocks[source, LEFT]
                # The run has as many lanes as the block in which it ends up has after this stage.
                end = block_at(
                    numbers, c + exponent * across, a + exponent * along, left - exponent * step
                )
                if end < 0 or lanes[end, number + 1] == 0 or opens[c + across, a + along] > number:
                    continue
                target, before = numbers[c + across, a + along, left - step] - 1, 0
                for e in range(1, exponent):
                    passed = numbers[c + e * across, a + e * along, left - e * step] - 1
                    before += lanes[passed, number + 1]
                born[target] = min(born[target], moment)
                product = StageProduct(
                    moment=moment,
                    stage=number,
                    lanes=lanes[end, number + 1],
                    source=source,
                    source_lane=lanes[source, number + 1] + before,
                    target=target,
                    target_lane=before,
                    adds=int(born[target] < start),
                )
                write(products, planned, product)
                planned += 1
            moment += 1
    return products[:planned]
