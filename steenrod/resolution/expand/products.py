"""The products u d(g), for every PBW monomial u in a list of algebra generators.

These are the blocks of pbw.py as lanes of bits, with a row for each basis element of F_(s-1). The
blocks that are asked for, the *results*, need only the rows of signature zero. The *inner* blocks
from which they are made need every row.

The generators of F_(s-1), the targets, are independent. So the work is cut into pieces by them.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from steenrod.arrays import LINE_WORDS, WORD_BYTES, Ints, round_up, word_count
from steenrod.device.backend import Buffer
from steenrod.device.commands import CommandQueue, Scratch, clear, run, run_stages
from steenrod.device.jobs import (
    Act,
    JobKind,
    Transpose,
    action_into,
    left_multiplication,
    transposition,
)
from steenrod.device.lanes import read_multiples
from steenrod.device.views import View, after, lane_stride, lanes_from, stacked, strided
from steenrod.jit.decorators import kernel, portable
from steenrod.jit.records import new_table, write
from steenrod.resolution.cosets import Cosets, in_one_column, lane_starts
from steenrod.resolution.differential import Differential
from steenrod.resolution.pbw import deepen_sources, products_at
from steenrod.resolution.tables import AlgebraTables

_LEAST_DEGREE = np.ones(1, np.int64)  # of a lane, since a minimal d raises the relative degree


class ExpandedBlock(NamedTuple):
    """The lanes u d(g) with u != 1 in one degree."""

    address: int
    rows: int
    lanes: int
    stride: int


class KnownProducts(NamedTuple):
    """The products that are tabulated already. Both fields go by degree."""

    depths: Ints  # with how many of the first algebra generators
    multiples: Ints  # [Multiples]


class RowBasis(NamedTuple):
    """The monomials that the rows of a block stand for, and the action tables into them."""

    dimensions: Ints
    directory: Ints


class MapShape(NamedTuple):
    """The shape of a map of free modules. The first three fields are as in `Differential`."""

    ranks: Ints
    target_ranks: Ints
    block_starts: Ints
    every_row: RowBasis  # the basis of the target on one generator


class _LaneLayout(NamedTuple):
    stages: Ints  # [PbwStage]
    starts: Ints  # from `lane_starts`
    depths: Ints  # of the inner block of each degree, or -1 if there is none
    target_ranks: Ints
    block_starts: Ints


class _Expansion(NamedTuple):
    layout: _LaneLayout
    known: KnownProducts
    inner_basis: RowBasis
    result_basis: RowBasis
    results: Ints  # the address of the result in each degree, or 0


class _TargetPiece(NamedTuple):
    """A run of target generators, whose inner blocks fit the scratch memory together."""

    counts: Ints  # how many target generators of each degree belong to it
    skipped: Ints  # and how many come before them
    offsets: Ints  # the first word of each inner block, and last the total


class _BlockFamily(NamedTuple):
    """The inner blocks of a piece, or its part of the results. Each array goes by degree."""

    basis: RowBasis
    addresses: Ints  # [degree, degree of the targets]
    strides: Ints
    first_depth: Ints  # a block needs the products with the generators first_depth..stop_depth
    stop_depth: Ints
    left_out: Ints  # how many of the first lanes it does not have


def _lane_layout(shape: MapShape, cosets: Cosets, known: Ints, wanted: Ints) -> _LaneLayout:
    """The lanes for results in the degrees where `wanted` is not 0, from the `known` depths."""
    starts, depths = (
        lane_starts(cosets.generator_degrees, shape.ranks),
        np.full((1, len(wanted)), -1),
    )
    deepen_sources(cosets.stages, _LEAST_DEGREE, depths, wanted[None], known)
    return _LaneLayout(cosets.stages, starts, depths[0], shape.target_ranks, shape.block_starts)


@portable
def _inner_stride(layout: _LaneLayout, degree: int) -> int:
    depth = layout.depths[degree]
    return lane_stride(layout.starts[depth, degree]) if depth >= 0 else 0


@portable
def _block(family: _BlockFamily, degree: int, target_degree: int) -> View:
    """The rows of one block for the targets of one degree, with a copy for each target."""
    rows = family.basis.dimensions[degree - target_degree]
    return stacked(family.addresses[degree, target_degree], rows, family.strides[degree])


@kernel
def _next_piece(
    layout: _LaneLayout, dimensions: Ints, first: int, budget: int
) -> tuple[_TargetPiece, int]:
    """Take as many target generators from number `first` on as fit `budget` words, but at least
    one.

    Returns their piece, and the number of the next target generator.
    """
    size = len(layout.depths)
    piece = _TargetPiece(
        np.zeros(size, np.int64), np.zeros(size, np.int64), np.zeros(size + 1, np.int64)
    )
    before, taken = 0, 0
    for lower, rank in enumerate(layout.target_ranks):
        skipped = max(first - before, 0)
        before += rank
        if skipped >= rank:
            continue
        words = 0
        for degree in range(lower + 1, size):
            words += dimensions[degree - lower] * _inner_stride(layout, degree)
        count = min(rank - skipped, max(budget // max(words, 1), 0 if taken else 1))
        piece.counts[lower], piece.skipped[lower] = count, skipped
        for degree in range(lower + 1, size):
            rows = count * dimensions[degree - lower]
            piece.offsets[degree + 1] += rows * _inner_stride(layout, degree)
        taken, budget = taken + count, budget - count * words
        if skipped + count < rank:
            break
    for degree in range(size):
        words = round_up(piece.offsets[degree + 1], LINE_WORDS)
        piece.offsets[degree + 1] = piece.offsets[degree] + words
    return piece, first + taken


@kernel
def _inner_blocks(task: _Expansion, piece: _TargetPiece, scratch: int) -> _BlockFamily:
    layout, basis, size = task.layout, task.inner_basis, len(task.results)
    addresses, strides = np.zeros((size, size), np.int64), np.zeros(size, np.int64)
    for degree in range(size):
        strides[degree], word = _inner_stride(layout, degree), piece.offsets[degree]
        for lower in range(degree):
            addresses[degree, lower] = after(scratch, word)
            word += piece.counts[lower] * basis.dimensions[degree - lower] * strides[degree]
    left_out = np.zeros(size, np.int64)
    return _BlockFamily(basis, addresses, strides, task.known.depths, layout.depths, left_out)


@kernel
def _result_blocks(task: _Expansion, piece: _TargetPiece) -> _BlockFamily:
    layout, basis, size = task.layout, task.result_basis, len(task.results)
    addresses, strides = np.empty((size, size), np.int64), np.zeros(size, np.int64)
    first_depth, stop_depth = np.zeros(size, np.int64), np.zeros(size, np.int64)
    for degree, result in enumerate(task.results):
        if result:
            strides[degree] = lane_stride(layout.starts[-1, degree] - layout.starts[0, degree])
            stop_depth[degree], word = len(layout.stages), 0
            for lower in range(degree):
                step = basis.dimensions[degree - lower] * strides[degree]
                addresses[degree, lower] = after(result, word + piece.skipped[lower] * step)
                word += layout.target_ranks[lower] * step
    return _BlockFamily(basis, addresses, strides, first_depth, stop_depth, layout.starts[0])


@kernel
def _plan_known_lanes(task: _Expansion, piece: _TargetPiece, inner: _BlockFamily) -> Ints:
    """The jobs that transpose the known products into the first lanes of the inner blocks."""
    layout = task.layout
    target_degrees: Any = np.flatnonzero(piece.counts)
    jobs, planned = new_table(Transpose, len(layout.depths) * len(target_degrees)), 0
    for degree in range(len(layout.depths) - 1, -1, -1):
        if not inner.strides[degree]:
            continue
        multiples = read_multiples(task.known.multiples, degree)
        lanes = layout.starts[min(layout.depths[degree], task.known.depths[degree]), degree]
        for lower in target_degrees:
            if lanes and lower < degree and inner.basis.dimensions[degree - lower]:
                block = _block(inner, degree, lower)
                words = word_count(block.rows)
                first = layout.block_starts[degree, lower] + piece.skipped[lower] * words
                products = strided(after(multiples.address, first), lanes, multiples.stride, words)
                write(jobs, planned, transposition(block, products, piece.counts[lower]))
                planned += 1
    return jobs[:planned]


@kernel
def _plan_products(
    layout: _LaneLayout, piece: _TargetPiece, inner: _BlockFamily, results: _BlockFamily
) -> tuple[Ints, Ints]:
    """The jobs that fill the other lanes, and where the stage of each algebra generator starts."""
    target_degrees: Any = np.flatnonzero(piece.counts)
    size = len(layout.depths)
    most = len(target_degrees) * (inner.stop_depth.sum() + size + results.stop_depth.sum())
    jobs, planned = new_table(Act, most), 0
    stages, starts = np.zeros(len(layout.stages) + 1, np.int64), in_one_column(layout.starts)
    for depth in range(len(layout.stages)):
        for family in (inner, results):
            for degree in range(size - 1, 0, -1):
                if not family.first_depth[degree] <= depth < family.stop_depth[degree]:
                    continue
                wanted = products_at(layout.stages, starts, depth, 0, degree)
                first, lanes, generator, _, source = wanted
                first_lane = first - family.left_out[degree]
                for lower in target_degrees:
                    if lower >= source or not lanes:
                        break
                    action = action_into(family.basis.directory, degree - lower, generator)
                    if action.rows:
                        factors = _block(inner, source, lower)
                        products = lanes_from(_block(family, degree, lower), first_lane)
                        job = left_multiplication(
                            action, factors, products, lanes, piece.counts[lower]
                        )
                        write(jobs, planned, job)
                        planned += 1
        stages[depth + 1] = planned
    return jobs[:planned], stages


@kernel
def _run_pieces(
    queue: CommandQueue, scratch: Scratch, task: _Expansion, first: int, budget: int
) -> tuple[int, int]:
    """Expand from target generator `first` on, up to a piece that needs more scratch.

    Returns that piece's first generator and its words, which are 0 if all is done.
    """
    while first < task.layout.target_ranks.sum():
        piece, stop = _next_piece(task.layout, task.inner_basis.dimensions, first, budget)
        if piece.offsets[-1] > scratch.words:
            return first, piece.offsets[-1]
        inner = _inner_blocks(task, piece, scratch.address)
        clear(queue, scratch.address, piece.offsets[-1])
        run(queue, JobKind.TRANSPOSE, _plan_known_lanes(task, piece, inner))
        jobs, stages = _plan_products(task.layout, piece, inner, _result_blocks(task, piece))
        run_stages(queue, jobs, stages)
        first = stop
    return first, 0


def expand(
    differential: Differential,
    cosets: Cosets,
    known: KnownProducts,
    degrees: list[int],
    basis: RowBasis,
) -> tuple[Buffer, list[ExpandedBlock]]:
    """The block of each of these relative degrees, with the rows of `basis`, and their buffer."""
    tables = differential.tables
    every_row = RowBasis(tables.dimensions, tables.actions.through(differential.last))
    ranks = differential.ranks, differential.target_ranks
    shape = MapShape(*ranks, differential.block_starts, every_row)
    return expand_map(tables, shape, cosets, known, degrees, basis)


def expand_map(
    tables: AlgebraTables,
    shape: MapShape,
    cosets: Cosets,
    known: KnownProducts,
    degrees: list[int],
    basis: RowBasis,
    zeros: Callable[[int], Buffer] | None = None,
) -> tuple[Buffer, list[ExpandedBlock]]:
    """Like `expand`, for any map of free modules. `known` has its values on the generators.

    `zeros` may give the buffer of the blocks, for so many words.
    """
    backend, last = tables.backend, len(shape.ranks) - 1
    results = np.zeros(last + 1, np.int64)
    results[degrees] = 1
    layout = _lane_layout(shape, cosets, known.depths, results)
    heights = np.convolve(shape.target_ranks, basis.dimensions[1 : last + 1]).tolist()
    widths, shapes, offsets = (layout.starts[-1] - layout.starts[0]).tolist(), [], [0]
    for degree in degrees:
        rows, stride = heights[degree - 1] if degree else 0, lane_stride(widths[degree])
        shapes.append((rows, widths[degree], stride))
        offsets.append(offsets[-1] + round_up(rows * stride, LINE_WORDS))
    buffer = zeros(offsets[-1]) if zeros else backend.allocate(offsets[-1], zero=True)
    addresses = list(map(buffer.at, offsets[:-1]))
    blocks = [ExpandedBlock(at, *sizes) for at, sizes in zip(addresses, shapes, strict=True)]
    if offsets[-1] == 0:
        return buffer, blocks

    results[degrees] = addresses
    task = _Expansion(layout, known, shape.every_row, basis, results)
    budget = min(backend.expand_bytes, tables.working_bytes // 4) // WORD_BYTES
    first, words = 0, max(min(backend.spare_words, budget), 1)
    while words:
        with backend.planning(words) as (queue, scratch):
            first, words = _run_pieces(queue, scratch, task, first, budget)
    return buffer, blocks


@contextmanager
def inner_blocks(
    tables: AlgebraTables, shape: MapShape, cosets: Cosets, known: KnownProducts, first: int
) -> Iterator[tuple[Ints, Ints]]:
    """The inner blocks of the last degree alone, for the target generators from number `first` on.

    This gives the address and the stride of each, by degree.
    """
    wanted = np.zeros_like(shape.ranks)
    wanted[-1], everything = 1, np.iinfo(np.int64).max
    layout = _lane_layout(shape, cosets, known.depths, wanted)
    task = _Expansion(layout, known, shape.every_row, shape.every_row, np.zeros_like(wanted))
    piece = _next_piece(layout, shape.every_row.dimensions, first, everything)[0]
    words = int(piece.offsets[-1])
    with tables.backend.scratch(words) as address:
        with tables.backend.command_queue() as queue:
            _run_pieces(queue, Scratch(address, words), task, first, everything)
        yield address + WORD_BYTES * piece.offsets, _inner_blocks(task, piece, address).strides
