"""Matrices of bits in a device's memory, as planners and kernels refer to them.

An address counts bytes. Everything else here counts words or bits, so that a planner never needs
to convert between the two except through `after`.
"""

from typing import NamedTuple

import numpy as np

from steenrod.arrays import LINE_WORDS, WORD_BYTES, Ints, round_up, word_count
from steenrod.jit.decorators import portable
from steenrod.jit.memory import load_i64, shift_down, store_i64

# The stride of rows that have only 32 bits, for a backend that has `half_word_rows`. Such a block
# is padded as by `block_size`. It may be in any job with one copy, but as the target of a
# `Transpose` it has no index and does not accumulate.
HALF_WORD = -1


class View(NamedTuple):
    """The rows of one matrix, or of several matrices of one shape, which are called its copies."""

    address: int
    rows: int
    stride: int  # the words from one row to the next
    step: int  # the words from one copy to the next
    row_list: int  # 0, or the address of int64s that say how many strides along each row lies
    first_lane: int  # the bit of each row at which the view starts


@portable
def strided(address: int, rows: int, stride: int, step: int = 0, index: int = 0) -> View:
    """A view of whole rows. `index` becomes its `row_list`."""
    return View(int(address), int(rows), int(stride), int(step), int(index), 0)


@portable
def stacked(address: int, rows: int, stride: int) -> View:
    """A view of copies that follow one another with no gap."""
    return strided(address, rows, stride, rows * stride)


@portable
def scattered(places: int, rows: int, origin: int = 0) -> View:
    """A view of rows that lie anywhere. `places` lists how many words after `origin` each is."""
    return strided(origin, rows, 1, 0, places)


@portable
def lanes_from(view: View, lane: int) -> View:
    """The same rows without their lanes before this one."""
    return View(view.address, view.rows, view.stride, view.step, view.row_list, int(lane))


@portable
def after(address: int, words: int) -> int:
    """The address that lies this many words after another."""
    return address + WORD_BYTES * words


@portable
def lane_stride(lanes: int) -> int:
    """The words in a row of lanes: a whole number of the vectors that the CPU uses for it."""
    words = word_count(lanes)
    if words <= 2:
        return words
    return round_up(words, 4 if words <= 20 else LINE_WORDS)


@portable
def least_stride(lanes: int, half_word_rows: bool) -> int:
    """Like `lane_stride`, but HALF_WORD where that is enough and the backend allows it."""
    return HALF_WORD if half_word_rows and lanes <= 32 else lane_stride(lanes)


@portable
def matrix_stride(columns: int) -> int:
    """The words in a row of a matrix that is eliminated or multiplied."""
    return round_up(word_count(columns), LINE_WORDS)


def matrix_strides(columns: Ints) -> Ints:
    """The `matrix_stride` for each of these numbers of columns."""
    return (((columns + 63) >> 6) + LINE_WORDS - 1) & -LINE_WORDS


def lane_strides(lanes: Ints) -> Ints:
    """The `lane_stride` for each of these numbers of lanes."""
    words = (lanes + 63) >> 6
    wider = np.where(words <= 20, (words + 3) & -4, matrix_strides(lanes))
    return np.where(words <= 2, words, wider)


@portable
def row_bytes(stride: int) -> int:
    return WORD_BYTES // 2 if stride == HALF_WORD else WORD_BYTES * stride


@portable
def block_size(rows: int, stride: int) -> int:
    """The words that a block of these rows takes, rounded up to whole cache lines."""
    return round_up(rows * row_bytes(stride), LINE_WORDS * WORD_BYTES) >> 3


@portable
def row_address(first: int, stride: int, row_list: int, row: int) -> int:
    """Where a row of whole words lies, given three fields of its `View`."""
    return after(first, stride * (load_i64(row_list, row) if row_list else row))


@portable
def bits_below(count: int) -> int:
    """A word with its lowest `count` bits set, for any integer count."""
    return -1 if count >= 64 else (1 << max(count, 0)) - 1


@portable
def get_bit(address: int, bit: int) -> int:
    return (load_i64(address, bit >> 6) >> (bit & 63)) & 1


@portable
def add_bit(address: int, bit: int, value: int) -> None:
    """Add a value of 0 or 1 to one bit of the row at this address."""
    store_i64(address, bit >> 6, load_i64(address, bit >> 6) ^ (value << (bit & 63)))


@portable
def bits_at(address: int, bit: int, count: int) -> int:
    """Up to 64 bits from any position. The word after them must be readable."""
    low, high = load_i64(address, bit >> 6), load_i64(address, (bit >> 6) + 1)
    return (shift_down(low, bit & 63) | (high << 1 << (63 - (bit & 63)))) & bits_below(count)
