"""Expand: the elements u d(g), for every PBW monomial u in a list of generators.

The block of degree e has a row for each basis element of F_(s-1), and a lane for each u g, laid out
by `lane_starts`. The lanes whose outermost generator is P are P times a prefix of the lanes |P|
degrees lower. Target generators are independent, so the work is cut into pieces by them.
"""

from typing import NamedTuple

import numpy as np

from steenrod.algebra.actions import ROWS, START
from steenrod.algebra.monomials import GENERATOR_DEGREE
from steenrod.arrays import Ints
from steenrod.compiled.jit import kernel, portable
from steenrod.compiled.records import address_of, write
from steenrod.resolution.backend import Buffer
from steenrod.resolution.frame import Frame
from steenrod.resolution.jobs import ACT_FIELDS, TRANSPOSE_FIELDS, Act, Transpose, lane_stride
from steenrod.resolution.lanes import read_multiples
from steenrod.resolution.tables import lane_starts


class Block(NamedTuple):
    """The lanes u d(g) with u != 1 in one degree."""

    address: int
    rows: int
    lanes: int
    stride: int


class Seeds(NamedTuple):
    """The products with the first `depth` generators, which are known already."""

    depth: int
    multiples: Ints  # [Multiples], by degree


class Rows(NamedTuple):
    """The basis of the algebra that a block's rows use, and the action tables into it."""

    dimensions: Ints
    directory: Ints


class _Layout(NamedTuple):
    generators: Ints
    starts: Ints  # from `lane_starts`
    depths: Ints  # how many generators the block of each degree covers, or -1 if it is not needed
    target_ranks: Ints
    block_starts: Ints


class _Piece(NamedTuple):
    counts: Ints  # how many target generators of each degree belong to it
    skipped: Ints  # and how many come before them
    offsets: Ints  # the first word of each block, and last the total


@kernel
def _depths(generators: Ints, starts: Ints, seed_depth: int, wanted: Ints) -> Ints:
    depths = np.full(starts.shape[1], -1, np.int64)
    for degree in range(len(depths) - 1, 0, -1):
        first, stop = (0, len(generators)) if wanted[degree] else (seed_depth, depths[degree])
        for depth in range(first, stop):
            lower = degree - GENERATOR_DEGREE[generators[depth]]
            if lower > 0 and starts[depth, lower]:
                depths[lower] = max(depths[lower], depth)
    return depths


@portable
def _stride(layout: _Layout, degree: int) -> int:
    depth = layout.depths[degree]
    return lane_stride(layout.starts[depth, degree]) if depth >= 0 else 0


@kernel
def _next_piece(layout: _Layout, dimensions: Ints, first: int, budget: int) -> tuple[_Piece, int]:
    """As many target generators from number `first` on as fit `budget` words, but at least one."""
    size = len(layout.depths)
    piece = _Piece(np.zeros(size, np.int64), np.zeros(size, np.int64), np.zeros(size + 1, np.int64))
    before, taken = 0, 0
    for lower, rank in enumerate(layout.target_ranks):
        skipped = max(first - before, 0)
        before += rank
        if skipped >= rank:
            continue
        words = 0
        for degree in range(lower + 1, size):
            words += dimensions[degree - lower] * _stride(layout, degree)
        count = min(rank - skipped, max(budget // max(words, 1), 0 if taken else 1))
        piece.counts[lower], piece.skipped[lower] = count, skipped
        for degree in range(lower + 1, size):
            piece.offsets[degree + 1] += (
                count * dimensions[degree - lower] * _stride(layout, degree)
            )
        taken, budget = taken + count, budget - count * words
        if skipped + count < rank:
            break
    for degree in range(size):
        piece.offsets[degree + 1] = piece.offsets[degree] + (piece.offsets[degree + 1] + 7 & -8)
    return piece, first + taken


@kernel
def _plan(
    layout: _Layout,
    piece: _Piece,
    state: int,
    seeds: Seeds,
    inner: Rows,
    final: Rows,
    results: Ints,
) -> tuple[Ints, Ints, Ints]:
    """The jobs that seed a piece, those that multiply, and where their stages start."""
    size, starts = len(layout.depths), layout.starts
    lowers = np.flatnonzero(piece.counts)
    # The address of the rows of each target degree, in each block and in each result.
    inner_at, final_at = (
        np.zeros((size, len(lowers)), np.int64),
        np.zeros((size, len(lowers)), np.int64),
    )
    transposes, seeded = np.empty((size * len(lowers), TRANSPOSE_FIELDS), np.int64), 0
    most_acts = 0
    for degree in range(size):
        stride, address = _stride(layout, degree), state + 8 * piece.offsets[degree]
        multiples = read_multiples(address_of(seeds.multiples), degree)
        count = starts[min(layout.depths[degree], seeds.depth), degree] if stride else 0
        for i, lower in enumerate(lowers):
            rows = inner.dimensions[degree - lower] if lower < degree else 0
            inner_at[degree, i] = address
            if rows and count:
                words = (rows + 63) >> 6
                first_word = layout.block_starts[degree, lower] + piece.skipped[lower] * words
                job = Transpose(
                    piece.counts[lower], 0,
                    address, rows, stride, rows * stride, 0,
                    multiples.address + 8 * first_word, count, multiples.stride, words, 0,
                )  # fmt: skip
                write(transposes, seeded, job)
                seeded += 1
            address += 8 * piece.counts[lower] * rows * stride
        most_acts += max(layout.depths[degree], 0) * len(lowers)
        if results[degree]:
            most_acts += len(layout.generators) * len(lowers)
            row_bytes, address, i = (
                8 * lane_stride(starts[-1, degree] - starts[0, degree]),
                results[degree],
                0,
            )
            for lower in range(degree):
                if piece.counts[lower]:
                    final_at[degree, i] = (
                        address
                        + piece.skipped[lower] * final.dimensions[degree - lower] * row_bytes
                    )
                    i += 1
                address += layout.target_ranks[lower] * final.dimensions[degree - lower] * row_bytes

    acts, planned = np.empty((most_acts, ACT_FIELDS), np.int64), 0
    stages = np.zeros(len(layout.generators) + 1, np.int64)
    for depth, generator in enumerate(layout.generators):
        for degree in range(size - 1, GENERATOR_DEGREE[generator], -1):
            source = degree - GENERATOR_DEGREE[generator]
            for is_result in range(2):
                needed = (
                    results[degree] != 0
                    if is_result
                    else seeds.depth <= depth < layout.depths[degree]
                )
                if not needed or starts[depth, source] == 0:
                    continue
                basis, at = (final, final_at) if is_result else (inner, inner_at)
                left_out = starts[0, degree] if is_result else 0
                stride = (
                    lane_stride(starts[-1, degree] - left_out)
                    if is_result
                    else _stride(layout, degree)
                )
                source_stride = _stride(layout, source)
                for i, lower in enumerate(lowers):
                    if lower >= source or basis.directory[degree - lower, generator, ROWS] == 0:
                        continue
                    job = Act(
                        table=basis.directory[degree - lower, generator, START],
                        rows=basis.directory[degree - lower, generator, ROWS],
                        width=starts[depth, source],
                        copies=piece.counts[lower],
                        target=at[degree, i],
                        target_stride=stride,
                        target_step=basis.dimensions[degree - lower] * stride,
                        target_bit=starts[depth, degree] - left_out,
                        source=inner_at[source, i],
                        source_stride=source_stride,
                        source_step=inner.dimensions[source - lower] * source_stride,
                        source_bit=0,
                    )
                    write(acts, planned, job)
                    planned += 1
        stages[depth + 1] = planned
    return transposes[:seeded], acts[:planned], stages


def row_count(ranks: Ints, dimensions: Ints, degree: int) -> int:
    """The dimension in one degree of the free module on the generators below that degree."""
    return int(ranks[:degree] @ dimensions[degree:0:-1])


def expand(
    frame: Frame, generators: Ints, seeds: Seeds, degrees: list[int], final: Rows
) -> tuple[Buffer, list[Block]]:
    """The block of each of these degrees, with only the `final` rows, and the buffer they lie in."""
    backend, tables = frame.backend, frame.tables
    starts = lane_starts(GENERATOR_DEGREE[generators], frame.ranks)
    blocks, words = [], 0
    for degree in degrees:
        lanes = int(starts[-1, degree] - starts[0, degree])
        rows = row_count(frame.target_ranks, final.dimensions, degree)
        blocks.append(Block(8 * words, rows, lanes, lane_stride(lanes)))
        words += rows * blocks[-1].stride + 7 & -8
    buffer = backend.allocate(words, zero=True)
    blocks = [block._replace(address=buffer.address + block.address) for block in blocks]
    if words == 0:
        return buffer, blocks

    results = np.zeros(frame.last + 1, np.int64)
    results[degrees] = [block.address for block in blocks]
    depths = _depths(generators, starts, seeds.depth, results)
    layout = _Layout(generators, starts, depths, frame.target_ranks, frame.block_starts)
    inner = Rows(tables.dimensions, tables.actions.through(frame.last))
    budget = min(backend.expand_bytes, tables.working_bytes // 4) // 8
    first, count = 0, frame.target_ranks.sum()
    while first < count:
        piece, first = _next_piece(layout, tables.dimensions, first, budget)
        with backend.scratch(piece.offsets[-1]) as state:
            transposes, acts, stages = _plan(layout, piece, state, seeds, inner, final, results)
            backend.zero(state, piece.offsets[-1])
            backend.transpose(transposes)
            backend.act(acts, stages)
    return buffer, blocks
