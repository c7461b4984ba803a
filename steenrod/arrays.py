"""Array types, and bit rows: column j is bit j % 64 of word j // 64, and padding is zero."""

import numpy as np
from numpy.typing import NDArray

Words = NDArray[np.uint64]
Ints = NDArray[np.int64]
Int32s = NDArray[np.int32]
Bits = NDArray[np.uint8]


WORD_BYTES = 8
LINE_WORDS = 8  # a cache line, and the widest vector of a CPU


def word_count(bits: int) -> int:
    """How many words hold this many bits."""
    return (bits + 63) >> 6


def ceil_div(count: int, size: int) -> int:
    """How many groups of this size hold `count` things."""
    return (count + size - 1) // size


def round_up(count: int, power_of_two: int) -> int:
    return (count + power_of_two - 1) & -power_of_two


def pack(bits: NDArray[np.integer] | NDArray[np.bool_]) -> Words:
    """Pack the last axis of an array of zeros and ones."""
    packed = np.zeros((*bits.shape[:-1], 8 * word_count(bits.shape[-1])), np.uint8)
    packed[..., : (bits.shape[-1] + 7) >> 3] = np.packbits(bits, axis=-1, bitorder="little")
    return packed.view(np.uint64)


def unpack(words: Words, count: int) -> Bits:
    """The first `count` bits of each row, as zeros and ones."""
    as_bytes = np.ascontiguousarray(words).view(np.uint8)
    return np.unpackbits(as_bytes, axis=-1, count=count, bitorder="little")


def starts(sizes: NDArray[np.integer]) -> Ints:
    """Where each of these consecutive blocks starts, and last the total."""
    result = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=result[1:])
    return result


def row_starts(sizes: Ints) -> Ints:
    """The `starts` of each row of a table of sizes."""
    result = np.zeros((len(sizes), sizes.shape[1] + 1), np.int64)
    np.cumsum(sizes, axis=1, out=result[:, 1:])
    return result


def cut_by_size(sizes: NDArray[np.number], most: float) -> list[slice]:
    """Runs of items whose sizes add up to at most `most`. A larger item is a run by itself."""
    totals, runs, start = np.append(0, sizes.cumsum()), [], 0
    while start < len(sizes):
        stop = max(int(totals.searchsorted(totals[start] + most, "right")) - 1, start + 1)
        runs.append(slice(start, stop))
        start = stop
    return runs
