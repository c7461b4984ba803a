"""A contraction by ../horner.py on rows of residues: where its blocks lie, and its jobs.

A lane is a row, which is a whole element of F_(s-1), and the results are the residuals of the
elements x. A correction is a sum of terms σ w v g, and the products v d(g) are tabulated. So matrix
products seed the lanes.
"""

from typing import NamedTuple

import numpy as np

from steenrod.arrays import Ints
from steenrod.device.job_list import add_job, flush
from steenrod.device.residue_jobs import MultiplyRows, ResidueJobKind, stride_for
from steenrod.jit.decorators import kernel
from steenrod.resolution.horner import (
    COUNT,
    LEFT,
    NEVER,
    SEEDED,
    PartialSums,
    block_at,
    first_lane,
    read_stage_product,
    stage_products,
)
from steenrod.resolution.pbw import COLUMN, PLACE, lane_of, read_pbw_stage
from steenrod.resolution.residues.free import LENGTH, ZERO
from steenrod.resolution.residues.multiples import PieceMultiples, row_action, row_sum

# The table of elements has a row for each piece. After the COUNT come the addresses of two blocks.
RESIDUAL, IN_PBW = range(3, 5)


class OuterFactors(NamedTuple):
    """The monomials w in the generators outside B that are not tabulated, by ascending place."""

    tabulated: int
    pieces: Ints
    exponents: Ints  # of all the generators outside B


class PieceContraction(NamedTuple):
    """All that the contractions of a sweep need, besides their `PartialSums`."""

    multiples: PieceMultiples
    outer: OuterFactors
    opens: Ints  # as for `stage_products`
    corrections: Ints  # [block]: the address of its group of corrections
    one: int  # the address of a byte that is 1


@kernel
def _seed(
    jobs: Ints, sums: PartialSums, task: PieceContraction, seeded: Ints, addresses: Ints
) -> None:
    """Fill the blocks with these numbers: for each w, its coefficients times the multiples."""
    multiples, (tabulated, ws, exponents), _, corrections, _ = task
    (stages, _, _, _, starts), space, shift = multiples.lanes, multiples.rows.space, multiples.shift
    own_stages, outer, blocks, numbers, lanes, _ = sums
    for block in seeded:
        c, a, level = blocks[block, COLUMN], blocks[block, PLACE], blocks[block, LEFT]
        length = space[c, a, LENGTH]
        for w in range(len(ws)):
            if a + ws[w, PLACE] >= numbers.shape[1]:
                break
            column, place = c + ws[w, COLUMN], a + ws[w, PLACE]
            group = block_at(numbers, column, place, level)
            if group < 0 or lanes[group, outer] == 0:
                continue
            monomial = exponents[w], shift, -tabulated
            lane = first_lane(own_stages, numbers, lanes, monomial, (c, a, level))
            product = MultiplyRows(
                target=addresses[block] + lane * stride_for(length),
                left=corrections[group] + lane_of(stages, starts, exponents[w], shift, (c, a)),
                left_stride=stride_for(ZERO + starts[-1, column, place]),
                right=multiples.blocks[c, a],
                row_list=ZERO,
                rows=lanes[group, outer],
                inner=ZERO + starts[tabulated, c, a],
                length=length,
                accumulate=ZERO,
            )
            add_job(jobs, ResidueJobKind.MULTIPLY_ROWS, product)


@kernel
def contract(
    jobs: Ints, sums: PartialSums, task: PieceContraction, elements: Ints, level: int, memory: int
) -> int:
    """Contract a level in the memory at an address, and return how many bytes that takes.

    With the address 0 it only counts. No block is cleared, and above level 0 the blocks of the
    results are the residuals themselves.
    """
    stages, _, blocks, _, lanes, order = sums
    space, actions, _ = task.multiples.rows
    multiples = task.multiples.lanes.starts[task.outer.tabulated]  # how many each piece has
    born, (addresses, seeded) = np.full(len(order), NEVER), np.full((2, len(order)), -1)
    count, used, moment = 0, 0, -1
    for block in order:
        c, a = blocks[block, COLUMN], blocks[block, PLACE]
        if level and block < len(elements):
            addresses[block], born[block] = elements[block, RESIDUAL], SEEDED
        elif blocks[block, LEFT] == level and multiples[c, a] and space[c, a, LENGTH]:
            addresses[block], born[block], seeded[count] = memory + used, SEEDED, block
            count, used = count + 1, used + lanes[block, 0] * stride_for(space[c, a, LENGTH])
    if memory:
        _seed(jobs, sums, task, seeded[:count], addresses)
    products = stage_products(sums, level, born, task.opens)
    for i in range(len(products)):
        product = read_stage_product(products, i)
        c, a = blocks[product.source, COLUMN], blocks[product.source, PLACE]
        column, place = blocks[product.target, COLUMN], blocks[product.target, PLACE]
        stride = stride_for(space[column, place, LENGTH])
        if addresses[product.target] < 0:
            addresses[product.target] = memory + used
            used += (product.target_lane + product.lanes) * stride
        if memory:
            if product.moment != moment:
                flush(jobs)
            skipped, moment = product.source_lane * stride_for(space[c, a, LENGTH]), product.moment
            source = c, a, addresses[product.source] + skipped
            target = column, place, addresses[product.target] + product.target_lane * stride
            action = actions[read_pbw_stage(stages, product.stage).generator]
            job = row_action(action, product.lanes, space, target, space, source, product.adds)
            add_job(jobs, ResidueJobKind.ACT_ON_ROWS, job)
    flush(jobs)
    for i in range(len(elements) if memory and level == 0 else 0):
        if born[i] != NEVER:
            length = space[blocks[i, COLUMN], blocks[i, PLACE], LENGTH]
            size = elements[i, COUNT] * stride_for(length)
            add = row_sum(elements[i, RESIDUAL], addresses[i], size, task.one, ZERO + 1)
            add_job(jobs, ResidueJobKind.MULTIPLY_ROWS, add)
    flush(jobs)
    return used
