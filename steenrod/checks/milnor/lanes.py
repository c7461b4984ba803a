"""Many sums of Milnor products at once: the records and steps that the CPU and a card both use.

To apply a map f to an element Σ a_x x is to find, for each generator y of the target, the sum over
x of a_x b_x, where b_x is the coefficient of y in f(x). Each such sum has a *lane*, and lanes of
one degree form a *tile*.

For each way to split that degree between a and b, a tile's factors are transposed into two
*slices*, in which a word holds one monomial's bit for 64 lanes. A pair of monomials is then
multiplied once for the whole tile.

All inputs lie in one array, `data`. A field that names a table or a record is its word there.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from steenrod.arrays import WORD_BYTES, word_count
from steenrod.jit.decorators import portable, portable_variant
from steenrod.jit.memory import load_i64, lowest_bit, store_i64
from steenrod.jit.records import reader


class PackedElements(NamedTuple):
    """Some `Elements` inside `data`, and the layout of their module."""

    length: int
    degrees: int
    starts: int
    words: int
    bottom: int
    span: int
    counts: int  # entry u is the number of generators below degree bottom + u
    offsets: int  # `FreeModule.offsets`, which has `span` rows


class PackedApplication(NamedTuple):
    """A `FreeMap` and the elements to which it is applied, inside `data`."""

    elements: int
    images: int
    first: int
    shift: int
    result_starts: int  # entry i is the word of the results at which the image of element i starts


class CoefficientLane(NamedTuple):
    """The lane that holds one target generator's coefficient in the image of one element."""

    application: int
    element: int
    target: int  # the number of the generator within its degree
    result: int  # the word of the results at which the coefficient starts


class DegreeSplit(NamedTuple):
    """One split of a tile's degree. A slice is indexed by monomial, by x, and by word of lanes."""

    data: int  # the address of `data`
    lanes: int  # the address of the tile's first `CoefficientLane`
    width: int  # the words that hold a bit for each lane
    depth: int  # the most generators x that any lane has in this split
    left_degree: int
    left_dimension: int
    left: int  # the address of the slice of the a_x
    right_degree: int
    right_dimension: int
    right: int  # the address of the slice of the b_x


_read_elements, _read_application = reader(PackedElements), reader(PackedApplication)
read_lane = reader(CoefficientLane)


@portable
def application_at(
    data: int, word: int
) -> tuple[PackedApplication, PackedElements, PackedElements]:
    """The application at this word of `data`, its elements, and the images of its map."""
    application = _read_application(data + WORD_BYTES * word, 0)
    elements = _read_elements(data + WORD_BYTES * application.elements, 0)
    return application, elements, _read_elements(data + WORD_BYTES * application.images, 0)


@portable
def count_below(data: int, elements: PackedElements, degree: int) -> int:
    """The number of generators below a degree, in the module of these elements."""
    return load_i64(data, elements.counts + min(max(degree - elements.bottom, 0), elements.span))


@portable
def mapped_generators(
    data: int, first: int, elements: PackedElements, images: PackedElements, degree: int
) -> tuple[int, int]:
    """The range of the generators x of one degree that have an image, from number `first` on."""
    low, high = count_below(data, elements, degree), count_below(data, elements, degree + 1)
    return max(low, first), min(high, first + images.length)


@portable
def _block(data: int, rows: PackedElements, i: int, degree: int, number: int, words: int) -> int:
    """The address of a generator's coefficient in element i, or 0 if the row stops short of it."""
    t = load_i64(data, rows.degrees + i)
    entry = (t - rows.bottom) * (rows.span + 1) + degree - rows.bottom
    start = load_i64(data, rows.starts + i) + load_i64(data, rows.offsets + entry) + number * words
    inside = start + words <= load_i64(data, rows.starts + i + 1)
    return data + WORD_BYTES * (rows.words + start) if inside else 0


def lane_slicer(
    xor_into: Callable[[int, int, int], None], device: str
) -> Callable[[DegreeSplit, int], None]:
    """Make `slice_lane(split, number)`, which adds one lane's factors to slices that start as zero.

    `xor_into(address, i, bits)` adds to a word, atomically if each lane has its own thread.
    """

    def _scatter(block: int, dimension: int, column: int, stride: int, bit: int) -> bool:
        """Set a lane's bit at each monomial of a coefficient, and return whether there is any."""
        found = False
        for w in range(word_count(dimension)):
            word = load_i64(block, w)
            while word:
                monomial = 64 * w + lowest_bit(word)
                word &= word - 1
                if monomial < dimension:  # a damaged row may have bits in its padding
                    xor_into(column, monomial * stride, bit)
                    found = True
        return found

    scatter = portable_variant(_scatter, device)

    def slice_lane(split: DegreeSplit, number: int) -> None:
        data, lane = split.data, read_lane(split.lanes, number)
        f, elements, images = application_at(data, lane.application)
        x_degree = load_i64(data, elements.degrees + lane.element) - split.left_degree
        y_degree = x_degree - f.shift - split.right_degree
        low, high = mapped_generators(data, f.first, elements, images, x_degree)
        x_base = count_below(data, elements, x_degree)
        a_words, b_words = word_count(split.left_dimension), word_count(split.right_dimension)
        stride, bit = split.depth * split.width, 1 << (number & 63)
        for x in range(low, high):
            a = _block(data, elements, lane.element, x_degree, x - x_base, a_words)
            b = _block(data, images, x - f.first, y_degree, lane.target, b_words)
            column = WORD_BYTES * ((x - low) * split.width + (number >> 6))
            if a and b and scatter(b, split.right_dimension, split.right + column, stride, bit):
                scatter(a, split.left_dimension, split.left + column, stride, bit)

    return portable_variant(slice_lane, device)


@portable
def unslice_word(
    sums: int, width: int, dimension: int, lanes: int, number: int, w: int, results: int
) -> None:
    """Move word w of a lane's coefficient from the slice of the sums to the results."""
    word = np.int64(0)
    for i in range(min(64, dimension - 64 * w)):
        bits = load_i64(sums, (64 * w + i) * width + (number >> 6))
        word |= ((bits >> (number & 63)) & 1) << i
    store_i64(results, read_lane(lanes, number).result + w, word)
