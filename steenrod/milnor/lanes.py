"""Many sums of Milnor products at once, bit-sliced. Both backends run this plan.

A lane is one coefficient of one result: the sum over x of a_x b_x, where a_x is the coefficient of
x in an element and b_x that of a target generator in f(x). Lanes of one degree form tiles. For each
split of that degree between a and b, a tile's factors are transposed so that a word holds one
monomial of 64 lanes. A pair of monomials is then multiplied once for the whole tile.

All inputs are copied into one array, `data`, and records refer to its words by number.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from steenrod.arrays import Ints, Words, starts
from steenrod.compiled.jit import kernel, portable
from steenrod.compiled.memory import load_i64, lowest_bit, store_i64
from steenrod.milnor.free import Application, Elements, FreeModule

# A free module: where its tables are. COUNTS[u] is the number of generators below bottom + u.
BOTTOM, SPAN, COUNTS, OFFSETS = range(4)
# A list of elements.
MODULE, LENGTH, DEGREES, STARTS, WORDS = range(5)
# A job: one map applied to one list.
ELEMENTS, IMAGES, FIRST, SHIFT, RESULT_STARTS = range(5)
# A lane. TARGET numbers the generator within its degree, and RESULT is a word of the results.
JOB, ELEMENT, TARGET, RESULT = range(4)
LANE_WORDS = 4


class Tile(NamedTuple):
    degree: int
    first: int  # lane
    lanes: int


class Split(NamedTuple):
    """One split of one tile. A slice is indexed by monomial, then by x, then by word of lanes."""

    data: int  # address
    lanes: int  # address of the tile's first lane
    width: int  # words of lanes
    depth: int  # the most generators x that any lane has in this split
    left_degree: int
    left_dimension: int
    left: int  # address of the slice of the a_x
    right_degree: int
    right_dimension: int
    right: int


@intrinsic
def xor_into(typingctx: Any, address: Any, index: Any, value: Any) -> Any:
    """XOR into a word. On a GPU it is atomic; on the CPU each thread has its own words."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = builder.gep(builder.inttoptr(args[0], ir.IntType(64).as_pointer()), [args[1]])
        if builder.module.triple.startswith("nvptx"):
            builder.atomic_rmw("xor", pointer, args[2], "monotonic")
        else:
            builder.store(builder.xor(builder.load(pointer), args[2]), pointer)
        return context.get_dummy_value()

    return types.void(types.int64, types.int64, types.int64), codegen


@portable
def _count_below(data: int, module: int, degree: int) -> int:
    u = min(max(degree - load_i64(data, module + BOTTOM), 0), load_i64(data, module + SPAN))
    return load_i64(data, load_i64(data, module + COUNTS) + u)


@portable
def _offset(data: int, module: int, t: int, degree: int) -> int:
    """Where the blocks of the generators of a degree start, in a row of degree t."""
    bottom, span = load_i64(data, module + BOTTOM), load_i64(data, module + SPAN)
    entry = (t - bottom) * (span + 1) + degree - bottom
    return load_i64(data, load_i64(data, module + OFFSETS) + entry)


@portable
def _degree(data: int, elements: int, i: int) -> int:
    return load_i64(data, load_i64(data, elements + DEGREES) + i)


@portable
def _block(data: int, elements: int, i: int, degree: int, number: int, words: int) -> int:
    """The address of the coefficient, in element i, of a generator; 0 if the row stops short."""
    row = load_i64(data, elements + STARTS) + i
    offset = _offset(data, load_i64(data, elements + MODULE), _degree(data, elements, i), degree)
    start = load_i64(data, row) + offset + number * words
    inside = start + words <= load_i64(data, row + 1)
    return data + 8 * (load_i64(data, elements + WORDS) + start) if inside else 0


@portable
def _sources(data: int, job: int, degree: int) -> tuple[int, int]:
    """The range of the generators x of one degree that have an image."""
    module = load_i64(data, load_i64(data, job + ELEMENTS) + MODULE)
    first = load_i64(data, job + FIRST)
    stop = first + load_i64(data, load_i64(data, job + IMAGES) + LENGTH)
    low, high = _count_below(data, module, degree), _count_below(data, module, degree + 1)
    return max(low, first), min(high, stop)


@portable
def _scatter(block: int, dimension: int, column: int, stride: int, bit: int) -> bool:
    """Set a lane's bit at each monomial of a coefficient. False if there is none."""
    found = False
    for w in range(dimension + 63 >> 6):
        word = load_i64(block, w)
        while word:
            monomial = 64 * w + lowest_bit(word)
            word &= word - 1
            if monomial < dimension:  # a damaged row may have padding
                xor_into(column, monomial * stride, bit)
                found = True
    return found


@portable
def slice_lane(split: Split, lane: int) -> None:
    """Add one lane's factors to the slices, which start as zero."""
    data, record = split.data, split.lanes + 8 * LANE_WORDS * lane
    job, element = load_i64(record, JOB), load_i64(record, ELEMENT)
    elements, images = load_i64(data, job + ELEMENTS), load_i64(data, job + IMAGES)
    x_degree = _degree(data, elements, element) - split.left_degree
    low, high = _sources(data, job, x_degree)
    y_degree = x_degree - load_i64(data, job + SHIFT) - split.right_degree
    x_base = _count_below(data, load_i64(data, elements + MODULE), x_degree)
    left_words, right_words = split.left_dimension + 63 >> 6, split.right_dimension + 63 >> 6
    stride, bit = split.depth * split.width, 1 << (lane & 63)
    for x in range(low, high):
        image = x - load_i64(data, job + FIRST)
        a = _block(data, elements, element, x_degree, x - x_base, left_words)
        b = _block(data, images, image, y_degree, load_i64(record, TARGET), right_words)
        column = 8 * ((x - low) * split.width + (lane >> 6))
        if a and b and _scatter(b, split.right_dimension, split.right + column, stride, bit):
            _scatter(a, split.left_dimension, split.left + column, stride, bit)


@portable
def unslice_word(
    sums: int, width: int, dimension: int, lanes: int, lane: int, w: int, results: int
) -> None:
    """Move word w of a lane's coefficient from the sliced sums to the results."""
    word = np.int64(0)
    for i in range(min(64, dimension - 64 * w)):
        word |= (load_i64(sums, (64 * w + i) * width + (lane >> 6)) >> (lane & 63) & 1) << i
    store_i64(results, load_i64(lanes, LANE_WORDS * lane + RESULT) + w, word)


@kernel
def _list_lanes(data: int, jobs: Ints, dimensions: Ints, cursors: Ints, lanes: Ints) -> None:
    """Write each lane at the cursor of its degree. With no room in `lanes`, only count."""
    for job in jobs:
        elements = load_i64(data, job + ELEMENTS)
        target = load_i64(data, load_i64(data, job + IMAGES) + MODULE)
        for element in range(load_i64(data, elements + LENGTH)):
            t = _degree(data, elements, element) - load_i64(data, job + SHIFT)
            result = load_i64(data, load_i64(data, job + RESULT_STARTS) + element)
            for u in range(load_i64(data, target + BOTTOM), t + 1):
                rank = _count_below(data, target, u + 1) - _count_below(data, target, u)
                for y in range(rank if rank and dimensions[t - u] else 0):
                    lane = cursors[t - u]
                    cursors[t - u] += 1
                    if len(lanes):
                        lanes[lane, JOB], lanes[lane, ELEMENT] = job, element
                        lanes[lane, TARGET], lanes[lane, RESULT] = y, result
                    result += dimensions[t - u] + 63 >> 6


@kernel
def _fill_depths(data: int, lanes: Ints, depths: Ints) -> None:
    last_job, last_degree = -1, 0
    for lane in range(len(lanes)):
        job = lanes[lane, JOB]
        degree = _degree(data, load_i64(data, job + ELEMENTS), lanes[lane, ELEMENT])
        if job != last_job or degree != last_degree:
            last_job, last_degree = job, degree
            for left_degree in range(len(depths)):
                low, high = _sources(data, job, degree - left_degree)
                depths[left_degree] = max(depths[left_degree], high - low)


class _Packer:
    """Lays arrays and records end to end. What many jobs share is stored once."""

    def __init__(self) -> None:
        self.parts: list[Ints] = []
        self.size = 0
        self._placed: dict[int, int] = {}

    def add(self, values: Ints | Sequence[int]) -> int:
        self.parts.append(np.asarray(values, np.int64))
        self.size += len(values)
        return self.size - len(values)

    def module(self, module: FreeModule, top: int) -> int:
        if id(module) not in self._placed:
            offsets = module.offsets(top)
            counts = module.degrees.searchsorted(module.bottom + np.arange(len(offsets) + 1))
            record = [module.bottom, len(offsets), self.add(counts), self.add(offsets.ravel())]
            self._placed[id(module)] = self.add(record)
        return self._placed[id(module)]

    def elements(self, elements: Elements, top: int) -> int:
        if id(elements.words) not in self._placed:
            self._placed[id(elements.words)] = self.add(elements.words.view(np.int64))
        tables = self.add(elements.degrees), self.add(elements.starts)
        module, words = self.module(elements.module, top), self._placed[id(elements.words)]
        return self.add([module, len(elements), *tables, words])


class Plan:
    """The lanes of some applications, by degree. The results take `result_size` words."""

    def __init__(self, applications: Sequence[Application]) -> None:
        self.profile = applications[0][1].module.profile
        self.dimensions = self.profile.dimensions.copy()
        tops = self._checked_tops(applications)
        packer, jobs, size = _Packer(), [], 0
        self._layouts = []
        for f, elements in applications:
            target, degrees = f.images.module, elements.degrees - f.shift
            images = packer.elements(f.images, tops[target])
            rows = starts(target.row_words(degrees))
            record = [packer.elements(elements, tops[elements.module]), images, f.first, f.shift]
            jobs.append(packer.add([*record, packer.add(size + rows)]))
            self._layouts.append((target, degrees, rows, size))
            size += int(rows[-1])
        self.data = np.concatenate(packer.parts)
        self.result_size = size

        arguments = self.data.ctypes.data, np.array(jobs, np.int64), self.dimensions
        self._counts = np.zeros_like(self.dimensions)
        _list_lanes(*arguments, self._counts, np.empty((0, LANE_WORDS), np.int64))
        self.lanes = np.empty((self._counts.sum(), LANE_WORDS), np.int64)
        if len(self.lanes):
            _list_lanes(*arguments, starts(self._counts), self.lanes)
        self.top = int(np.flatnonzero(self._counts).max(initial=0))

    def _checked_tops(self, applications: Sequence[Application]) -> dict[FreeModule, int]:
        """The highest degree that each module needs. The kernels trust what is checked here."""
        tops: dict[FreeModule, int] = {}
        for f, elements in applications:
            source, target = elements.module, f.images.module
            degrees = source.degrees[f.first : f.first + len(f.images)]
            if f.first < 0 or not np.array_equal(degrees - f.shift, f.images.degrees):
                raise ValueError("the images do not have the degrees of their generators")
            if not source.profile == target.profile == self.profile:
                raise ValueError("the modules are over different algebras")
            top = int(elements.degrees.max(initial=source.bottom))
            tops[source] = max(tops.get(source, source.bottom), top)
            target_top = top - f.shift if len(elements) else target.bottom
            tops[target] = max(tops.get(target, target.bottom), target_top)
        return tops

    def tiles(self, most_lanes: Ints) -> Iterator[Tile]:
        """The dearest first. The limit is given for each degree."""
        first = starts(self._counts).tolist()
        for degree in range(self.top, -1, -1):
            stop, step = first[degree + 1], int(most_lanes[degree])
            for lane in range(first[degree], stop, step):
                yield Tile(degree, lane, min(step, stop - lane))

    def depths(self, tile: Tile) -> Ints:
        """The depth of each split, by the degree of the left factor; 0 if it has no products."""
        depths, dimensions = np.zeros(tile.degree + 1, np.int64), self.dimensions[: tile.degree + 1]
        _fill_depths(self.data.ctypes.data, self.lanes[tile.first :][: tile.lanes], depths)
        return depths * (dimensions * dimensions[::-1] > 0)

    def slice_rows(self, depths: Ints) -> int:
        """How many rows of lanes the two slices of any split need together."""
        dimensions = self.dimensions[: len(depths)]
        return int((depths * (dimensions + dimensions[::-1])).max())

    def results(self, words: Words) -> list[Elements]:
        return [
            Elements(target, degrees, rows, words[start : start + rows[-1]])
            for target, degrees, rows, start in self._layouts
        ]
