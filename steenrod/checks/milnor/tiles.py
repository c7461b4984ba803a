"""Planning applications of linear maps as tiles of lanes. lanes.py explains those words."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from steenrod.arrays import Ints, Words, starts, word_count
from steenrod.checks.milnor.lanes import (
    CoefficientLane,
    PackedApplication,
    PackedElements,
    application_at,
    count_below,
    mapped_generators,
    read_lane,
)
from steenrod.jit.decorators import kernel
from steenrod.jit.memory import load_i64
from steenrod.jit.records import address_of, write
from steenrod.maps.free import Application, Elements, FreeModule

LANE_WORDS = len(CoefficientLane._fields)


class Tile(NamedTuple):
    """Lanes whose coefficients have one degree, as a table of `CoefficientLane`."""

    degree: int
    lanes: Ints


@kernel
def _list_lanes(
    data: int, applications: Ints, dimensions: Ints, cursors: Ints, lanes: Ints
) -> None:
    """Write each lane at the cursor of its degree. With no room in `lanes`, only count them."""
    for word in applications:
        f, elements, images = application_at(data, word)
        for element in range(elements.length):
            t = load_i64(data, elements.degrees + element) - f.shift
            result = load_i64(data, f.result_starts + element)
            for u in range(images.bottom, min(t + 1, images.bottom + images.span)):
                rank = count_below(data, images, u + 1) - count_below(data, images, u)
                for y in range(rank if rank and dimensions[t - u] else 0):
                    if len(lanes):
                        write(lanes, cursors[t - u], CoefficientLane(word, element, y, result))
                    cursors[t - u] += 1
                    result += word_count(dimensions[t - u])


@kernel
def _fill_depths(data: int, lanes: Ints, depths: Ints) -> None:
    last = -1, 0
    for number in range(len(lanes)):
        lane = read_lane(address_of(lanes), number)
        f, elements, images = application_at(data, lane.application)
        degree = load_i64(data, elements.degrees + lane.element)
        if (lane.application, degree) != last:
            last = lane.application, degree
            for left_degree in range(len(depths)):
                low, high = mapped_generators(data, f.first, elements, images, degree - left_degree)
                depths[left_degree] = max(depths[left_degree], high - low)


class _Packer:
    """Lays arrays and records end to end. What several applications share is stored once."""

    def __init__(self, tops: dict[FreeModule, int], lists: list[Elements]) -> None:
        self.parts: list[Ints] = []
        self._size = 0
        self._words: dict[int, int] = {}
        self._records: dict[Elements, int] = {}
        sharing = defaultdict(list)
        for elements in lists:
            sharing[id(elements.words)].append(elements)
        for key, group in sharing.items():
            low, high = min(x.starts[0] for x in group), max(x.starts[-1] for x in group)
            self._words[key] = self.add(group[0].words[low:high].view(np.int64)) - low
        self._layouts = {module: self._add_layout(module, top) for module, top in tops.items()}

    def add(self, values: Ints | Sequence[int]) -> int:
        """Append an array or a record, and return the word at which it starts."""
        self.parts.append(np.asarray(values, np.int64))
        self._size += len(values)
        return self._size - len(values)

    def add_elements(self, elements: Elements) -> int:
        if elements not in self._records:
            degrees, rows = self.add(elements.degrees), self.add(elements.starts)
            words, layout = self._words[id(elements.words)], self._layouts[elements.module]
            record = PackedElements(len(elements), degrees, rows, words, *layout)
            self._records[elements] = self.add(record)
        return self._records[elements]

    def _add_layout(self, module: FreeModule, top: int) -> tuple[int, int, int, int]:
        """Append a module's tables, and return the last four fields of `PackedElements`."""
        offsets = module.offsets(top)
        counts = module.degrees.searchsorted(module.bottom + np.arange(len(offsets) + 1))
        return module.bottom, len(offsets), self.add(counts), self.add(offsets.ravel())


class TilePlan:
    """The lanes of some applications, sorted by degree, and the `data` that they refer to.

    The results take `result_words` words, and `top` is the highest degree of any lane.
    """

    def __init__(self, applications: Sequence[Application]) -> None:
        self.profile = applications[0][1].module.profile
        self.dimensions = self.profile.dimensions.copy()
        lists = [x for f, elements in applications for x in (f.images, elements)]
        packer, records, size = _Packer(self._checked_tops(applications), lists), [], 0
        self._layouts = []
        for f, elements in applications:
            target, degrees = f.images.module, elements.degrees - f.shift
            rows = starts(target.row_words(degrees))
            inputs = packer.add_elements(elements), packer.add_elements(f.images)
            record = PackedApplication(*inputs, f.first, f.shift, packer.add(size + rows))
            records.append(packer.add(record))
            self._layouts.append((target, degrees, rows, size))
            size += int(rows[-1])
        self.data = np.concatenate(packer.parts)
        self.result_words = size

        arguments = self.data.ctypes.data, np.array(records, np.int64), self.dimensions
        self._counts = np.zeros_like(self.dimensions)
        _list_lanes(*arguments, self._counts, np.empty((0, LANE_WORDS), np.int64))
        self._lanes = np.empty((self._counts.sum(), LANE_WORDS), np.int64)
        if len(self._lanes):
            _list_lanes(*arguments, starts(self._counts), self._lanes)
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
        """The tiles, dearest first. `most_lanes` limits their size in each degree."""
        first = starts(self._counts).tolist()
        for degree in range(self.top, -1, -1):
            stop, step = first[degree + 1], int(most_lanes[degree])
            for lane in range(first[degree], stop, step):
                yield Tile(degree, self._lanes[lane : min(lane + step, stop)])

    def depths(self, tile: Tile) -> Ints:
        """The depth of each split, by the degree of the left factor, or 0 if it has no products."""
        depths, dimensions = np.zeros(tile.degree + 1, np.int64), self.dimensions[: tile.degree + 1]
        _fill_depths(self.data.ctypes.data, tile.lanes, depths)
        return depths * (dimensions * dimensions[::-1] > 0)

    def slice_rows(self, depths: Ints) -> int:
        """The most rows of lanes that the two slices of one split take together."""
        dimensions = self.dimensions[: len(depths)]
        return int((depths * (dimensions + dimensions[::-1])).max())

    def results(self, words: Words) -> list[Elements]:
        """The images of each application, as views of the words that the lanes were written to."""
        return [
            Elements(target, degrees, rows, words[start : start + rows[-1]])
            for target, degrees, rows, start in self._layouts
        ]
