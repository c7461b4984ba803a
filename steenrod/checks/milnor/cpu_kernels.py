"""The steps of lanes.py as kernels for the CPU. One thread works on a whole tile."""

import numpy as np

from steenrod.algebra.basis import position
from steenrod.arrays import WORD_BYTES, Ints, word_count
from steenrod.checks.milnor.lanes import DegreeSplit, lane_slicer, unslice_word
from steenrod.jit.decorators import kernel, portable
from steenrod.jit.memory import load_i64, store_i64
from steenrod.jit.records import address_of
from steenrod.jit.vectors import VECTOR_BYTES, VECTOR_WORDS, load, splat, store
from steenrod.maps.product import over_terms

PRODUCT_ROWS = 2  # of scratch, for the lanes in which one pair of monomials occurs


@portable
def _xor_into(address: int, i: int, bits: int) -> None:
    store_i64(address, i, load_i64(address, i) ^ bits)


_slice_lane = lane_slicer(_xor_into, "cpu")


@portable
def _add_lanes(term: int, context: tuple[int, int, int, int]) -> None:
    index, sums, lanes, row_bytes = context
    row = sums + position(index, term) * row_bytes
    for at in range(0, row_bytes, VECTOR_BYTES):
        store(row + at, load(row + at) ^ load(lanes + at))


_add_lanes_to_terms = over_terms(_add_lanes)


@portable
def _any(address: int, words: int) -> bool:
    found = np.int64(0)
    for w in range(words):
        found |= load_i64(address, w)
    return found != 0


@portable
def _clear(start: int, stop: int) -> None:
    for at in range(start, stop, VECTOR_BYTES):
        store(at, splat(0))


@portable
def _multiply(
    split: DegreeSplit, lefts: int, rights: int, index: int, sums: int, lanes: int
) -> None:
    """Add the products of one split to the sums. `lanes` is PRODUCT_ROWS rows of scratch."""
    row_bytes = WORD_BYTES * split.width
    stride, union = split.depth * row_bytes, lanes + row_bytes
    for r in range(split.left_dimension):
        left = split.left + r * stride
        if not _any(left, split.depth * split.width):
            continue
        for s in range(split.right_dimension):
            right, seen = split.right + s * stride, splat(0)
            for first in range(0, row_bytes, VECTOR_BYTES):
                total = splat(0)
                for x in range(split.depth):
                    at = first + x * row_bytes
                    total ^= load(left + at) & load(right + at)
                store(lanes + first, total)
                seen |= total
            store(union, seen)
            if _any(union, VECTOR_WORDS):
                context = index, sums, lanes, row_bytes
                _add_lanes_to_terms(load_i64(lefts, r), load_i64(rights, s), context)


@kernel
def multiply_tile(
    data: Ints,
    lanes: Ints,
    width: int,
    depths: Ints,
    basis: tuple[Ints, Ints, Ints],
    scratch: int,
    results: Ints,
) -> None:
    """Write the coefficients of a tile to the results.

    `basis` is the monomials, where each degree starts among them, and their index table. The
    scratch has rows of `width` words: the sums, then PRODUCT_ROWS, then the slices of any split.
    """
    monomials, first, index = basis
    degree, records, row_bytes = len(depths) - 1, address_of(lanes), WORD_BYTES * width
    dimension = first[degree + 1] - first[degree]
    sums, product = scratch, scratch + dimension * row_bytes
    left = product + PRODUCT_ROWS * row_bytes
    _clear(sums, product)
    for low in range(degree + 1):
        high, depth = degree - low, depths[low]
        if depth == 0:
            continue
        lefts, rights = first[low + 1] - first[low], first[high + 1] - first[high]
        right = left + lefts * depth * row_bytes
        _clear(left, right + rights * depth * row_bytes)
        split = DegreeSplit(
            address_of(data), records, width, depth, low, lefts, left, high, rights, right
        )
        for lane in range(len(lanes)):
            _slice_lane(split, lane)
        left_basis = address_of(monomials) + WORD_BYTES * first[low]
        right_basis = address_of(monomials) + WORD_BYTES * first[high]
        _multiply(split, left_basis, right_basis, address_of(index), sums, product)
    for w in range(word_count(dimension)):
        for lane in range(len(lanes)):
            unslice_word(sums, width, dimension, records, lane, w, address_of(results))
