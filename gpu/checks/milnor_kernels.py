"""steenrod/checks/milnor/lanes.py as CUDA kernels. Threads meet only in atomic XORs."""

import numpy as np

from gpu.cuda.intrinsics import atomic_xor
from gpu.cuda.kernels import per_thread
from steenrod.algebra.basis import position
from steenrod.arrays import WORD_BYTES
from steenrod.checks.milnor.lanes import DegreeSplit, lane_slicer, unslice_word
from steenrod.jit.decorators import portable
from steenrod.jit.memory import load_i64
from steenrod.jit.records import reader
from steenrod.maps.product import over_terms

_read_split = reader(DegreeSplit)
_slice_lane = lane_slicer(atomic_xor, "cuda")


@portable
def _slice(thread: int, splits: int, number: int) -> None:
    _slice_lane(_read_split(splits, number), thread)


@portable
def _add_word(term: int, context: tuple[int, int, int, int]) -> None:
    index, column, width, lanes = context
    atomic_xor(column, position(index, term) * width, lanes)


_add_word_to_terms = over_terms(_add_word)


@portable
def _multiply(
    thread: int, splits: int, number: int, lefts: int, rights: int, index: int, sums: int
) -> None:
    """Multiply one pair of monomials, for one word of lanes.

    Words vary fastest, so that a warp of a wide tile walks through one product together.
    """
    split = _read_split(splits, number)
    pair = thread // split.width
    r = pair // split.right_dimension
    w, s = thread - pair * split.width, pair - r * split.right_dimension
    lanes = np.int64(0)
    for x in range(split.depth):
        left = load_i64(split.left, (r * split.depth + x) * split.width + w)
        lanes ^= left & load_i64(split.right, (s * split.depth + x) * split.width + w)
    if lanes:
        context = index, sums + WORD_BYTES * w, split.width, lanes
        _add_word_to_terms(load_i64(lefts, r), load_i64(rights, s), context)


@portable
def _unslice(
    thread: int, sums: int, width: int, dimension: int, lanes: int, count: int, results: int
) -> None:
    w = thread // count
    unslice_word(sums, width, dimension, lanes, thread - w * count, w, results)


slice_lanes = per_thread(_slice)
multiply_pairs = per_thread(_multiply, block=128)
unslice_lanes = per_thread(_unslice)
