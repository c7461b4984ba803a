"""One degree of the classical algorithm over a small quotient algebra, compiled for the host.

A block is laid out as in expand.py, with rows in the canonical order of cosets.py. Every lower
block is kept, so a new one is a single step from them.
"""

from typing import NamedTuple

import numpy as np

from steenrod.algebra.actions import ROWS, START
from steenrod.arrays import Bits, Ints, Words, word_count
from steenrod.compiled.jit import kernel, portable
from steenrod.compiled.memory import bit_count, load_i64, store_i64
from steenrod.compiled.records import address_of, keep_alive
from steenrod.cpu.act import MASK_WORDS, act
from steenrod.cpu.transpose import TILE_WORDS, aligned, transpose
from steenrod.linalg.pivot import pivot_transform
from steenrod.resolution.cosets import basis_lanes, describe_columns, free_rows, write_cycle
from steenrod.resolution.jobs import (
    Act,
    lane_stride,
    matrix_stride,
    strided,
    transposition,
)
from steenrod.resolution.solvers import lane_origins
from steenrod.resolution.tables import Cosets

GUARD_WORDS = 16


class Blocks(NamedTuple):
    """The matrices of one differential, by degree."""

    starts: Ints  # from `lane_starts`
    target_ranks: Ints
    addresses: Ints


class Psi(NamedTuple):
    """The blocks of the identity map on one generator, and the lane of each coset in them."""

    blocks: Blocks
    lanes: Ints


class Reduced(NamedTuple):
    matrix: Words  # after the pivot transform
    pivot_rows: Ints
    columns: Ints
    lanes: Ints  # of the rows but those of the degree's own generators, which come last
    free_rows: Ints


@portable
def _row_count(cosets: Cosets, ranks: Ints, degree: int) -> int:
    count = 0
    for lower in range(degree + 1):
        count += ranks[lower] * cosets.dimensions[degree - lower]
    return count


@kernel
def build_block(cosets: Cosets, directory: Ints, blocks: Blocks, degree: int, own: Bits) -> Ints:
    """Register and return the block of one degree, whose own generators have the rows `own`."""
    starts, dimensions = blocks.starts, cosets.dimensions
    starts[0, degree] = len(own)
    for depth, step in enumerate(cosets.generator_degrees):
        starts[depth + 1, degree] = starts[depth, degree] + (
            starts[depth, degree - step] if step <= degree else 0
        )
    stride = lane_stride(starts[-1, degree])
    memory = np.zeros(
        _row_count(cosets, blocks.target_ranks, degree) * stride + 2 * GUARD_WORDS, np.int64
    )
    block = blocks.addresses[degree] = address_of(memory) + 8 * GUARD_WORDS
    for lane in range(len(own)):
        for row in range(own.shape[1]):
            memory[GUARD_WORDS + row * stride + (lane >> 6)] |= np.int64(own[lane, row]) << (
                lane & 63
            )

    masks = np.empty(MASK_WORDS, np.int64)
    for depth, generator in enumerate(cosets.generators):
        below = degree - cosets.generator_degrees[depth]
        if below < 0 or starts[depth, below] == 0:
            continue
        target, source, source_stride = (
            block,
            blocks.addresses[below],
            lane_stride(starts[-1, below]),
        )
        for lower in range(below + 1):
            rank = blocks.target_ranks[lower]
            step, source_step = (
                dimensions[degree - lower] * stride,
                dimensions[below - lower] * source_stride,
            )
            if rank and directory[degree - lower, generator, ROWS]:
                job = Act(
                    table=directory[degree - lower, generator, START],
                    rows=directory[degree - lower, generator, ROWS],
                    width=starts[depth, below],
                    copies=rank,
                    target=target,
                    target_stride=stride,
                    target_step=step,
                    target_bit=starts[depth, degree],
                    source=source,
                    source_stride=source_stride,
                    source_step=source_step,
                    source_bit=0,
                )
                act(job, address_of(masks))
            target, source = target + 8 * rank * step, source + 8 * rank * source_step
    keep_alive(masks)
    return memory


@kernel
def restrict(
    cosets: Cosets, positions: Ints, block_words: Ints, ranks: Ints, degree: int, rows: Words
) -> Bits:
    """The part of signature zero of some differentials. `positions` places the cosets in A."""
    result = np.zeros((len(rows), _row_count(cosets, ranks, degree)), np.uint8)
    for i in range(len(rows)):
        column, block = 0, address_of(rows) + 8 * i * rows.shape[1]
        for lower in range(degree):
            for _ in range(ranks[lower]):
                for bit in positions[
                    cosets.first[degree - lower] : cosets.first[degree - lower + 1]
                ]:
                    result[i, column] = load_i64(block, bit >> 6) >> (bit & 63) & 1
                    column += 1
                block += 8 * block_words[degree - lower]
    return result


@kernel
def reduce_block(cosets: Cosets, blocks: Blocks, degree: int, columns: Ints) -> Reduced:
    lanes, own, count = (
        basis_lanes(cosets, blocks.starts, degree),
        blocks.starts[0, degree],
        blocks.starts[-1, degree],
    )
    row_of_lane = np.empty(count, np.int64)
    for row in range(count):
        row_of_lane[lanes[row] + own if row < len(lanes) else row - len(lanes)] = row
    stride, tile = matrix_stride(len(columns)), np.empty(TILE_WORDS, np.int64)
    matrix = np.zeros((count, stride), np.uint64)
    target = strided(address_of(matrix), count, stride, index=address_of(row_of_lane))
    job = transposition(
        target,
        strided(
            blocks.addresses[degree], len(columns), lane_stride(count), index=address_of(columns)
        ),
    )
    transpose(job, aligned(tile))
    keep_alive((tile, row_of_lane))
    pivot_rows = pivot_transform(address_of(matrix), count, len(columns), stride)
    return Reduced(matrix, pivot_rows, columns, lanes, free_rows(pivot_rows, len(lanes)))


@kernel
def new_cycles(
    cosets: Cosets, psi: Psi, below: Blocks, degree: int, lower: Reduced, pivot_rows: Ints
) -> tuple[Words, Bits]:
    """The kernel vectors of the columns with no pivot: as lanes, and in the Milnor basis."""
    numbers, own = np.flatnonzero(pivot_rows < 0), below.starts[0, degree]
    cycles = np.zeros((len(numbers), word_count(below.starts[-1, degree])), np.uint64)
    milnor = np.zeros((len(numbers), len(lower.lanes)), np.uint8)
    lanes, part = lower.lanes + own, np.empty(word_count(int(cosets.dimensions.max())), np.int64)
    for i, number in enumerate(numbers):
        free_row = lower.free_rows[number]
        write_cycle(cycles[i], free_row, lower.matrix[free_row], lower.pivot_rows, lanes)
        cycle, row = address_of(cycles) + 8 * i * cycles.shape[1], 0
        for k in range(degree, 0, -1):
            count, stride = cosets.dimensions[k], lane_stride(cosets.dimensions[k])
            for _ in range(below.starts[0, degree - k]):
                for word in range(word_count(count)):
                    part[word] = 0
                for j in range(count):
                    lane, place = lanes[row + j], psi.lanes[cosets.first[k] + j]
                    part[place >> 6] |= (load_i64(cycle, lane >> 6) >> (lane & 63) & 1) << (
                        place & 63
                    )
                for j in range(count):
                    total = 0
                    for word in range(word_count(count)):
                        total ^= part[word] & load_i64(psi.blocks.addresses[k], j * stride + word)
                    milnor[i, row + j] = bit_count(total) & 1
                row += count
    return cycles, milnor


@kernel
def pack_solver(
    cosets: Cosets, blocks: Blocks, degree: int, reduced: Reduced
) -> tuple[Ints, int, int]:
    """The inverse, the pivot columns and the origins in one array, and where the last two start."""
    paired, own = np.flatnonzero(reduced.pivot_rows >= 0), blocks.starts[0, degree]
    columns = describe_columns(
        cosets, blocks.target_ranks, degree, reduced.columns[paired]
    ).reshape(-1)
    lanes = np.empty(len(reduced.matrix), np.int64)
    for row in range(len(lanes)):
        lanes[row] = (
            reduced.lanes[row] + own if row < len(reduced.lanes) else row - len(reduced.lanes)
        )
    origins = lane_origins(reduced.pivot_rows, lanes, 0)
    stride = reduced.matrix.shape[1]
    columns_at = len(paired) * stride
    origins_at = columns_at + len(columns)
    packed = np.zeros(origins_at + len(origins) // 2 + 7 & -8, np.int64)
    for i, column in enumerate(paired):
        for word in range(stride):
            packed[i * stride + word] = reduced.matrix[reduced.pivot_rows[column], word]
    for i, value in enumerate(columns):
        packed[columns_at + i] = value
    for i in range(len(origins) // 2):
        store_i64(address_of(packed), origins_at + i, load_i64(address_of(origins), i))
    keep_alive(origins)
    return packed, columns_at, origins_at
