"""Keeping some lanes of many rows, in their order, with a few operations for each word.

A *piece* takes the chosen bits of one source word that belong to one target word. It closes the
gaps between them by moves of 1, 2, 4, … 32 places, and no bit ever lands on another that is wanted.
"""

from typing import NamedTuple

import numpy as np

from gpu.cuda.intrinsics import QUAD_BYTES, load_quad
from gpu.cuda.kernels import Kernel
from gpu.cuda.runtime import CudaDevice
from gpu.resolver.items import job_and_item
from gpu.resolver.job_tables import Launch, groups
from gpu.resolver.transpose import for_each
from steenrod.arrays import WORD_BYTES, Bits, Ints, starts
from steenrod.device.job_tables import job_table
from steenrod.jit.decorators import kernel, portable
from steenrod.jit.memory import divide, load_i64, shift_down, store_i64
from steenrod.jit.records import reader

ROWS_PER_THREAD = 16
MOVES = 6
# A piece has its source word, with its first target bit in the upper half. Then come its bits after
# the moves, and where bits land in each move.
PIECE_WORDS = 2 + MOVES


class SelectLanes(NamedTuple):
    """Fill each target row, which has so many `words`, with the chosen lanes, and then zeros."""

    rows: int
    words: int
    first_piece: int  # the address of a list, for each word and one more
    pieces: int  # the address of the first of all
    target: int
    source: int
    source_stride: int


_read_job = reader(SelectLanes)


@kernel
def _plan_selections(
    chosen: Bits, bounds: Ints, first_words: Ints, gaps: Ints
) -> tuple[Ints, Ints]:
    """The first piece of each target word, and the pieces, for several selections at once.

    Selection i is chosen[bounds[i]:bounds[i + 1]], and its target words start at first_words[i].
    """
    pieces = np.zeros((len(chosen) // 32 + 2 * len(bounds), PIECE_WORDS), np.int64)
    first_piece, count = np.empty(first_words[-1] + 1, np.int64), 0
    for number in range(len(bounds) - 1):
        kept, word, place = gaps[number], -1, 0
        for empty in range((kept + 63) >> 6):
            first_piece[first_words[number] + empty] = count
        for lane in range(bounds[number + 1] - bounds[number]):
            if not chosen[bounds[number] + lane]:
                continue
            if kept & 63 == 0:
                first_piece[first_words[number] + (kept >> 6)] = count
            if kept & 63 == 0 or lane >> 6 != word:
                word, place, count = lane >> 6, 0, count + 1
                pieces[count - 1, 0] = word | (kept & 63) << 32
            pieces[count - 1, 1] |= 1 << place
            bit = lane & 63
            for move in range(MOVES):
                step = (bit - place) & 1 << move
                bit -= step
                pieces[count - 1, 2 + move] |= (step >> move) << bit
            kept, place = kept + 1, place + 1
        for word in range(first_words[number] + ((kept + 63) >> 6), first_words[number + 1] + 1):
            first_piece[word] = count
    return first_piece, pieces[:count]


@portable
def _moved(word: int, landing: int, places: int) -> int:
    return word ^ ((word ^ shift_down(word, places)) & landing)


@portable
def _add_piece(context: tuple[SelectLanes, int, tuple[int, ...], tuple[int, ...]], i: int) -> int:
    job, first_row, piece, so_far = context
    row = min(first_row + i, job.rows - 1)
    word = load_i64(job.source, row * job.source_stride + (piece[0] & 0xFFFFFFFF))
    word = _moved(_moved(_moved(word, piece[2], 1), piece[3], 2), piece[4], 4)
    word = _moved(_moved(_moved(word, piece[5], 8), piece[6], 16), piece[7], 32)
    return so_far[i] | (word & piece[1]) << (piece[0] >> 32)


@portable
def _store(context: tuple[SelectLanes, int, int, tuple[int, ...]], i: int) -> int:
    job, first_row, word, values = context
    if first_row + i < job.rows:
        store_i64(job.target, (first_row + i) * job.words + word, values[i])
    return 0


@portable
def _same(value: int, _: int) -> int:
    return value


_add_pieces, _store_all = for_each(_add_piece, ROWS_PER_THREAD), for_each(_store, ROWS_PER_THREAD)
_repeated = for_each(_same, ROWS_PER_THREAD)


@portable
def _select_lanes(thread: int, jobs: int, first_threads: int, count: int) -> None:
    """A thread takes one word of several rows."""
    number, item = job_and_item(thread, first_threads, count)
    job = _read_job(jobs, number)
    group, word = divide(item, job.words)
    first_row, values = group * ROWS_PER_THREAD, _repeated(thread & 0, 0)
    for index in range(load_i64(job.first_piece, word), load_i64(job.first_piece, word + 1)):
        address = job.pieces + 8 * PIECE_WORDS * index
        piece = load_quad(address) + load_quad(address + QUAD_BYTES)
        values = _add_pieces((job, first_row, piece, values), 0)
    _store_all((job, first_row, word, values), 0)


SELECT_LANES = Kernel(_select_lanes, block=128, blocks_per_processor=4)


def select_lanes(
    device: CudaDevice,
    chosen: Bits,
    bounds: Ints,
    selections: Ints,
    *,
    words: Ints,
    gaps: Ints,
    rows: Ints,
    target: Ints,
    source: Ints,
    source_stride: Ints | int,
) -> None:
    """Queue a job for each of the `selections`.

    Selection i is chosen[bounds[i]:bounds[i + 1]], and its target rows have words[i] words. They
    start with gaps[i] zeros.
    """
    first_words = starts(words)
    first_piece, pieces = _plan_selections(chosen, bounds, first_words, gaps)
    plan = device.upload(np.append(pieces, first_piece))
    jobs = job_table(
        SelectLanes,
        rows=rows,
        words=words[selections],
        first_piece=plan.address + WORD_BYTES * (pieces.size + first_words[selections]),
        pieces=plan.address,
        target=target,
        source=source,
        source_stride=source_stride,
    )
    Launch(jobs, groups(rows, ROWS_PER_THREAD) * words[selections]).run(device, SELECT_LANES)
