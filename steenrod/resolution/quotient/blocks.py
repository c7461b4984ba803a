"""The differential over a small quotient algebra, expanded one degree at a time on the host.

A block is laid out as in expand/products.py, with its rows in the order that pbw.py gives to rows.
Every lower block is kept, so a new one is a single step from them.
"""

from typing import NamedTuple

import numpy as np

from steenrod.arrays import Bits, Ints, Words
from steenrod.cpu.act import MASK_WORDS, act
from steenrod.device.jobs import action_into, left_multiplication
from steenrod.device.views import (
    View,
    add_bit,
    after,
    get_bit,
    lane_stride,
    lanes_from,
    stacked,
    strided,
)
from steenrod.jit.decorators import brief_kernel, kernel, portable
from steenrod.jit.records import address_of, keep_alive
from steenrod.resolution.cosets import Cosets, basis_size, in_one_column
from steenrod.resolution.pbw import count_lanes, products_at

GUARD_WORDS = 16  # the sparse kernel may read this far on either side of a block


class QuotientBlocks(NamedTuple):
    """The blocks of one differential. Each array goes by relative degree."""

    starts: Ints  # from `lane_starts`
    target_ranks: Ints
    addresses: Ints


@portable
def block_at(blocks: QuotientBlocks, degree: int, rows: int) -> View:
    return strided(blocks.addresses[degree], rows, lane_stride(blocks.starts[-1, degree]))


@kernel
def build_block(
    cosets: Cosets, directory: Ints, blocks: QuotientBlocks, degree: int, own: Bits
) -> Ints:
    """Make the block of one degree, enter it in `blocks`, and return its memory.

    `own` has a row for each generator of that degree, which is its leading part.
    """
    starts, dimensions = in_one_column(blocks.starts), cosets.dimensions
    starts[0, 0, degree] = len(own)
    count_lanes(cosets.stages, starts, 0, degree, degree + 1)
    rows = basis_size(dimensions, blocks.target_ranks, degree) + blocks.target_ranks[degree]
    memory = np.zeros(rows * lane_stride(starts[-1, 0, degree]) + 2 * GUARD_WORDS, np.int64)
    blocks.addresses[degree] = address_of(memory[GUARD_WORDS:])
    block = block_at(blocks, degree, rows)
    for lane in range(len(own)):
        for row in range(own.shape[1]):
            add_bit(after(block.address, row * block.stride), lane, int(own[lane, row] != 0))

    masks = np.empty(MASK_WORDS, np.int64)
    for depth in range(len(cosets.stages)):
        first, lanes, generator, _, below = products_at(cosets.stages, starts, depth, 0, degree)
        if lanes == 0:
            continue
        lower_block = block_at(blocks, below, rows)
        target_at, source_at = block.address, lower_block.address
        # Only ψ has a unit coefficient. Other blocks may be older than the targets of `below`.
        for lower in range(max(below, 1)):
            rank, action = (
                blocks.target_ranks[lower],
                action_into(directory, degree - lower, generator),
            )
            target = stacked(target_at, dimensions[degree - lower], block.stride)
            source = stacked(source_at, dimensions[below - lower], lower_block.stride)
            if rank and action.rows:
                job = left_multiplication(action, source, lanes_from(target, first), lanes, rank)
                act(job, address_of(masks))
            target_at, source_at = (
                after(target_at, rank * target.step),
                after(source_at, rank * source.step),
            )
    keep_alive(masks)
    return memory


@brief_kernel
def leading_parts(
    cosets: Cosets, positions: Ints, block_words: Ints, ranks: Ints, degree: int, rows: Words
) -> Bits:
    """The parts of signature zero of some differentials, with a byte for each basis element.

    `positions` gives the place of each coset in the Milnor basis of the whole algebra.
    """
    result = np.zeros((len(rows), basis_size(cosets.dimensions, ranks, degree)), np.uint8)
    for i in range(len(rows)):
        column, block = 0, address_of(rows[i])
        for lower in range(degree):
            bits = positions[cosets.first[degree - lower] : cosets.first[degree - lower + 1]]
            for _ in range(ranks[lower]):
                for bit in bits:
                    result[i, column] = get_bit(block, bit)
                    column += 1
                block = after(block, block_words[degree - lower])
    return result
