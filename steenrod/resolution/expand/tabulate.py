"""Fill the new degrees of a table of multiples, one algebra generator P at a time.

The multiples whose outermost generator is P are P times the first multiples |P| degrees lower. All
their coefficients of one degree, whatever the multiple and the target generator, are transposed
into lanes, multiplied together, and transposed back.
"""

from typing import NamedTuple

import numpy as np

from steenrod.arrays import WORD_BYTES, Ints, ceil_div, word_count
from steenrod.device.commands import CommandQueue, Scratch, clear, run, run_stages, upload
from steenrod.device.jobs import (
    Act,
    JobKind,
    Transpose,
    action_into,
    left_multiplication,
    transposition,
)
from steenrod.device.lanes import read_multiples
from steenrod.device.views import after, block_size, lane_stride, least_stride, scattered, strided
from steenrod.jit.decorators import kernel, portable
from steenrod.jit.records import new_table, reader, write
from steenrod.resolution.pbw import products_at, read_pbw_stage

MOST_LANES = 512


class Tabulation(NamedTuple):
    stages: Ints  # [PbwStage]
    starts: Ints  # as in ../pbw.py
    multiples: Ints  # [Multiples], by degree
    first_new: int  # from this degree on the table holds only the differentials, and zeros
    target_ranks: Ints
    block_starts: Ints
    dimensions: Ints
    directory: Ints  # of the action tables
    half_word_rows: bool  # as in `Backend`


class _LanePiece(NamedTuple):
    """Some of the coefficients of one degree, and the words that they and their products take."""

    degree: int
    first_lane: int
    lanes: int
    source_words: int
    target_words: int


_read_piece = reader(_LanePiece)


def least_scratch(dimension: int) -> int:
    """The most words that one piece can need, if no degree of the algebra is larger than this."""
    return 2 * (dimension * lane_stride(MOST_LANES) + MOST_LANES) + 32


@portable
def _lower_degrees(task: Tabulation, step: int, degree: int) -> range:
    """The degrees of the multiples that have coefficients of this degree, and a new product."""
    return range(max(task.first_new - step, degree), len(task.multiples) - step)


@kernel
def _pieces(task: Tabulation, depth: int) -> Ints:
    """The [_LanePiece] table for the algebra generator with this number."""
    generator, _, step, _, _ = read_pbw_stage(task.stages, depth)
    counts, most = np.zeros(len(task.multiples), np.int64), 0
    for degree in range(1, len(counts) - step):
        if action_into(task.directory, degree + step, generator).rows:
            for lower in _lower_degrees(task, step, degree):
                products = products_at(task.stages, task.starts, depth, 0, lower + step)
                counts[degree] += products.lanes * task.target_ranks[lower - degree]
            most += ceil_div(counts[degree], MOST_LANES)
    pieces, planned = new_table(_LanePiece, most), 0
    for degree in range(len(counts) - 1, 0, -1):
        for first in range(0, counts[degree], MOST_LANES):
            lanes = min(counts[degree] - first, MOST_LANES)
            stride = least_stride(lanes, task.half_word_rows)
            source_words = block_size(task.dimensions[degree], stride)
            target_words = block_size(task.dimensions[degree + step], stride)
            write(pieces, planned, _LanePiece(degree, first, lanes, source_words, target_words))
            planned += 1
    return pieces


@kernel
def _locate(task: Tabulation, depth: int, piece: _LanePiece, places: Ints) -> None:
    """List where a piece's coefficients lie, and then their products, in words from address 0."""
    step, degree = read_pbw_stage(task.stages, depth).place, piece.degree
    source_words = word_count(task.dimensions[degree])
    target_words = word_count(task.dimensions[degree + step])
    lane = -piece.first_lane
    for lower in _lower_degrees(task, step, degree):
        products = products_at(task.stages, task.starts, depth, 0, lower + step)
        rank = task.target_ranks[lower - degree]
        count = products.lanes * rank
        if count and lane + count > 0 and lane < piece.lanes:
            source = read_multiples(task.multiples, lower)
            target = read_multiples(task.multiples, lower + step)
            sources = source.address // WORD_BYTES + task.block_starts[lower, lower - degree]
            targets = target.address // WORD_BYTES + task.block_starts[lower + step, lower - degree]
            targets += products.first * target.stride
            row, generator = divmod(max(-lane, 0), rank)
            for i in range(max(lane, 0), min(lane + count, piece.lanes)):
                places[i] = sources + row * source.stride + generator * source_words
                places[piece.lanes + i] = targets + row * target.stride + generator * target_words
                row, generator = (row + 1, 0) if generator + 1 == rank else (row, generator + 1)
        lane += count


@kernel
def _multiply(
    queue: CommandQueue, task: Tabulation, depth: int, pieces: Ints, scratch: int
) -> None:
    """Multiply these pieces. The scratch holds their lanes, then the products, then the places."""
    lanes = source_words = target_words = listed = 0
    for number in range(len(pieces)):
        piece = _read_piece(pieces, number)
        lanes += piece.lanes
        source_words += piece.source_words
        target_words += piece.target_words
    generator, _, step, _, _ = read_pbw_stage(task.stages, depth)
    source, target = scratch, after(scratch, source_words)
    clear(queue, target, target_words)
    places, places_address = np.empty(2 * lanes, np.int64), after(target, target_words)
    into_lanes, acts = new_table(Transpose, len(pieces)), new_table(Act, len(pieces))
    out_of_lanes = new_table(Transpose, len(pieces))
    for number in range(len(pieces)):
        piece = _read_piece(pieces, number)
        higher = piece.degree + step
        stride = least_stride(piece.lanes, task.half_word_rows)
        _locate(task, depth, piece, places[listed:])
        coefficients = scattered(after(places_address, listed), piece.lanes)
        products = scattered(after(places_address, listed + piece.lanes), piece.lanes)
        factor_lanes = strided(source, task.dimensions[piece.degree], stride)
        product_lanes = strided(target, task.dimensions[higher], stride)
        action = action_into(task.directory, higher, generator)
        write(into_lanes, number, transposition(factor_lanes, coefficients))
        write(acts, number, left_multiplication(action, factor_lanes, product_lanes, piece.lanes))
        write(out_of_lanes, number, transposition(products, product_lanes))
        source, target = after(source, piece.source_words), after(target, piece.target_words)
        listed += 2 * piece.lanes
    upload(queue, places_address, places)
    run(queue, JobKind.TRANSPOSE, into_lanes)
    run_stages(queue, acts, np.array([0, len(acts)]))
    run(queue, JobKind.TRANSPOSE, out_of_lanes)


@kernel
def tabulate(queue: CommandQueue, scratch: Scratch, task: Tabulation) -> None:
    """Fill the table, with as many pieces at a time as the scratch holds."""
    for depth in range(len(task.stages)):
        pieces, first, used = _pieces(task, depth), 0, 0
        for number in range(len(pieces)):
            piece = _read_piece(pieces, number)
            words = piece.source_words + piece.target_words + 2 * piece.lanes
            if used + words > scratch.words:
                _multiply(queue, task, depth, pieces[first:number], scratch.address)
                first, used = number, 0
            used += words
        _multiply(queue, task, depth, pieces[first:], scratch.address)
