"""A contraction: the composite g ↦ Σ a_x f(x) of a `PbwFactor` and a map f into a space.

Columns are independent of each other, so they are taken a few at a time. For those, the *table* has
a lane for each multiple v f(x). Its product with the left factor's matrices seeds the *state*, and
Horner's rule applies each u there. The first lanes of the state are then the composite. Nothing is
transposed on the way, since all the columns have the same lanes.

The stages use fewer and fewer lanes, so the state moves to narrower rows whenever that halves it.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np

from steenrod.arrays import WORD_BYTES, Ints, starts
from steenrod.device.jobs import JobKind
from steenrod.device.views import lane_strides, matrix_strides
from steenrod.secondary.horner.jobs import D2Job
from steenrod.secondary.horner.layout import Columns, MapBlocks, PlacedMap, block_offsets
from steenrod.secondary.horner.left import PbwAlgebra, PbwFactor
from steenrod.secondary.horner.plan import (
    BlockRows,
    ColumnStage,
    Seeding,
    first_rows,
    plan_seeds,
    plan_stage,
    plan_transposes,
)
from steenrod.secondary.horner.spaces import Space

# A product with no more lanes than this is too thin for the tensor cores.
MOST_LIGHT_LANES = 256
# A state with fewer words than this lies in the cache however wide its rows are.
LEAST_NARROWED = 1 << 15
FEWEST_NARROWED_STAGES = 4  # fewer would not pay for the move

Step = Callable[[], None]


class Shape(NamedTuple):
    """What decides the size of a contraction, whatever its columns."""

    algebra: PbwAlgebra
    rows: Ints  # of the space, in each degree
    middles: Ints  # the ranks of the x
    sources: Ints  # the ranks of the g that are wanted
    reach: int  # the highest degree of a coefficient of f
    # The columns of a piece lie between two multiples of this degree, and share the matrices of
    # twice as many blocks. It must exceed the degree of every coefficient.
    span: int

    def table_strides(self, terms: Ints, lanes: Ints) -> Ints:
        """The strides of a table that has so many terms, and seeds so many lanes."""
        is_heavy = self.algebra.kernels.has_tensor_cores & (lanes > MOST_LIGHT_LANES)
        return np.where(is_heavy, matrix_strides(terms), lane_strides(terms))

    def best_depth(self, targets: Ints) -> int:
        """How many generators to tabulate, for these ranks of columns, by estimated times."""
        algebra, size = self.algebra, len(targets)
        terms = algebra.term_counts(self.middles)[: algebra.kernels.most_tabulated + 1]
        lanes = algebra.lane_counts(self.sources)[: len(terms)]
        seeding = lane_strides(lanes) * (1 + terms / algebra.kernels.terms_per_step)
        per_row = self.table_strides(terms, lanes) + seeding
        return int(np.argmin(per_row @ np.convolve(targets, self.rows)[:size]))

    def column_words(self, depth: int) -> Ints:
        """The words of the table and the state for one column, by its degree."""
        terms = self.algebra.term_counts(self.middles)[depth]
        lanes = self.algebra.lane_counts(self.sources)[depth]
        per_row = self.table_strides(terms, lanes) + lane_strides(lanes) * 3 // 2
        return np.convolve(per_row[::-1], self.rows)[: len(per_row)][::-1]


def cut_columns(
    ranks: Ints, words: Ints, most_words: int, span: int, start: int = 0
) -> list[range]:
    """Cut the columns from number `start` on into pieces. `words` is for one column, by degree.

    A piece has at most so many words or else one column, and does not cross a multiple of `span`.
    """
    degrees, pieces = np.arange(len(ranks)).repeat(ranks), []
    ends = starts(words[degrees])
    while start < len(degrees):
        stop = min(
            ends.searchsorted(ends[start] + most_words, "right") - 1,
            degrees.searchsorted((degrees[start] // span + 1) * span),
        )
        pieces.append(range(start, max(int(stop), start + 1)))
        start = pieces[-1].stop
    return pieces


class MapContraction:
    """The contraction of a left factor into some columns, within `most_words` if it can be."""

    def __init__(
        self,
        left: PbwFactor,
        space: Space,
        shape: Shape,
        depth: int,
        columns: Columns,
        most_words: int,
    ) -> None:
        self._left, self._shape, self._depth = left, shape, depth
        self._algebra = algebra = shape.algebra
        self._rows = BlockRows(columns, space, first_rows(columns.ranks, space.rows))
        self._heights, size = columns.heights(space.rows), len(columns.ranks)
        # Before stage l, the rows of a degree above reaches[l] are zero.
        self._reaches = shape.reach + starts(algebra.degrees)
        self._live_from = self._reaches.searchsorted(np.arange(size) - columns.highest)
        self._terms = algebra.term_counts(shape.middles)[: depth + 1]
        is_live = self._live_from <= depth
        strides = shape.table_strides(self._terms[depth], algebra.lane_counts(shape.sources)[depth])
        self._table_strides = strides * is_live * (self._heights > 0)
        self._table_offsets = block_offsets(self._heights, self._table_strides)
        first = columns.lowest // shape.span * shape.span
        self._degrees = range(first, min(first + 2 * shape.span, size))
        self._groups = list(self._cut(self._degrees, most_words - int(self._table_offsets[-1])))
        left.keep_only(depth, self._degrees, [group.lanes for group in self._groups])

    @contextmanager
    def planned(self, right: PlacedMap, results: Sequence[PlacedMap]) -> Iterator[Iterator[Step]]:
        """The steps that add the composite with `right` to the results. They may be repeated."""
        table_words = int(self._table_offsets[-1])
        state_words = max((group.words for group in self._groups), default=0)
        with self._algebra.backend.scratch(table_words + state_words) as address:
            yield self._steps(address, address + WORD_BYTES * table_words, right, results)

    def run(self, right: PlacedMap, results: Sequence[PlacedMap]) -> None:
        """Add the composite with `right` to the results, each of which takes its own rows."""
        with self.planned(right, results) as steps:
            for step in steps:
                step()

    def _cut(self, degrees: range, most_words: int) -> Iterator["_Group"]:
        """The sources of these degrees, in groups whose states fit or that have one degree."""
        sources = np.zeros_like(self._shape.sources)
        sources[degrees.start : degrees.stop] = self._shape.sources[degrees.start : degrees.stop]
        if not len(used := np.flatnonzero(sources)):
            return
        if (group := self._lay_out(sources)).words <= most_words or len(used) == 1:
            yield group
            return
        middle = int(used[len(used) * 7 // 8])  # the last eighth is about half of the work
        yield from self._cut(range(degrees.start, middle), most_words)
        yield from self._cut(range(middle, degrees.stop), most_words)

    def _lay_out(self, sources: Ints) -> "_Group":
        lanes, blocks = self._algebra.lane_counts(sources), np.arange(len(sources))
        stages = np.arange(self._depth, len(lanes))[:, None]
        widths = lanes[np.maximum(stages, self._live_from).clip(None, len(lanes) - 1), blocks]
        strides = lane_strides(widths) * (self._live_from < len(lanes)) * (self._heights > 0)
        sizes = (strides @ self._heights).tolist()
        layouts = {self._depth: (strides[0], block_offsets(self._heights, strides[0]))}
        words = first_words = int(layouts[self._depth][1][-1])
        current = sizes[0]
        for number, size in enumerate(sizes[:-FEWEST_NARROWED_STAGES]):
            if 2 * size <= current and current >= LEAST_NARROWED:
                offsets = block_offsets(self._heights, strides[number])
                offsets += first_words * (len(layouts) % 2)
                layouts[self._depth + number] = strides[number], offsets
                words, current = max(words, int(offsets[-1])), size
        return _Group(lanes, layouts, words)

    def _steps(
        self, table_address: int, state_address: int, right: PlacedMap, results: Sequence[PlacedMap]
    ) -> Iterator[Step]:
        backend, rows, depth = self._algebra.backend, self._rows, self._depth
        table = MapBlocks(
            table_address + WORD_BYTES * self._table_offsets[:-1], self._table_strides
        )
        yield partial(backend.zero, table_address, int(self._table_offsets[-1]))
        jobs = plan_transposes(rows, table, right, self._shape.middles, True)
        yield partial(backend.run, JobKind.TRANSPOSE, jobs)
        terms, zeros = self._terms, 0 * self._heights
        for number, widths in enumerate(np.diff(terms, axis=0)):
            yield from self._stage(table, number, widths, terms[number], zeros, zeros)
        for lanes, layouts, _ in self._groups:
            strides, offsets = layouts[depth]
            state = MapBlocks(state_address + WORD_BYTES * offsets[:-1], strides)
            matrices = self._left.matrices(depth, self._degrees, lanes)
            reach = int(self._reaches[depth])
            seeding = Seeding(state, table, matrices, terms[depth], lanes[depth], reach)
            products, sums = plan_seeds(rows, seeding)
            yield partial(backend.zero, state_address, int(offsets[-1]))
            yield partial(self._algebra.kernels.multiply, products)
            if len(sums):
                yield partial(self._algebra.kernels.run, D2Job.SEED_CARRIES, sums)
            # The lanes that a stage multiplies come after those that lack its generator.
            for number, widths in enumerate(lanes[depth + 1 :], depth):
                if number > depth and number in layouts:
                    strides, offsets = layouts[number]
                    wide, state = (
                        state,
                        MapBlocks(state_address + WORD_BYTES * offsets[:-1], strides),
                    )
                    jobs = np.stack([self._heights, *state, *wide], axis=1)[strides > 0]
                    yield partial(self._algebra.kernels.run, D2Job.NARROW_ROWS, jobs)
                yield from self._stage(state, number, widths, zeros, widths, lanes[-1])
            for result in results:
                jobs = plan_transposes(rows, state, result, lanes[-1], False)
                yield partial(backend.run, JobKind.TRANSPOSE, jobs)

    def _stage(self, blocks: MapBlocks, number: int, *lanes: Ints) -> Iterator[Step]:
        """The multiplications by one algebra generator, on the arrays of a `ColumnStage`."""
        algebra = self._algebra
        fields = algebra.generators[number], algebra.degrees[number], self._reaches[number]
        linear, first, carrying = plan_stage(self._rows, blocks, ColumnStage(*fields, *lanes))
        yield partial(algebra.backend.run, JobKind.ACT, linear, first)
        if len(carrying):
            yield partial(algebra.kernels.run, D2Job.ACT_WITH_CARRIES, carrying)


class _Group(NamedTuple):
    """Some of the g, which have a state of their own."""

    lanes: Ints  # as from `PbwAlgebra.lane_counts`
    # From each of these stages on, the strides of the blocks, and their offsets as from
    # `block_offsets`. Every other layout lies after the first, and the rest lie in its place.
    layouts: dict[int, tuple[Ints, Ints]]
    words: int
