"""The products that a task is to find, and their values, as flat arrays."""

from collections.abc import Sequence

import numpy as np

from steenrod.arrays import Ints, Words
from steenrod.maps.wanted import WantedProducts, low_bits


def pack_wanted(wanted: WantedProducts) -> list[Words]:
    return [np.ascontiguousarray(array).ravel().view(np.uint64) for array in wanted]


def unpack_wanted(arrays: Sequence[Words]) -> WantedProducts:
    classes, products = arrays[0].view(np.int64).reshape(-1, 2), arrays[2].view(np.int64)
    return WantedProducts(classes, arrays[1].reshape(len(classes), -1), products.reshape(-1, 4))


def unpack_vectors(words: Words, ranks: Ints, width: int) -> Words:
    """Raises ValueError unless the words are rows of this width, with vectors of these lengths."""
    rows = words.reshape(len(ranks), width)
    if (rows & ~low_bits(ranks, width)).any():
        raise ValueError("a vector is too long")
    return rows
