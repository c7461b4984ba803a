"""One map f applied to many elements g, as d2 applies its maps to all of a differential.

All the columns then have the same lanes. So each block is seeded by one matrix product, of the
table with the coefficients of the g, and nothing is transposed on the way.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np

from steenrod.arrays import WORD_BYTES, Ints
from steenrod.device.views import lane_strides, matrix_strides
from steenrod.maps.horner.basis import MapBasis
from steenrod.maps.horner.contraction import MapContraction, StateLayout, Step, run_steps
from steenrod.maps.horner.factor import PbwFactor
from steenrod.maps.horner.jobs import MapJob
from steenrod.maps.horner.layout import Columns, PlacedMap, Space, column_sizes
from steenrod.maps.horner.matrices import Matrices, convolved
from steenrod.maps.horner.plan import Seeding, plan_seeds

# A product with no more lanes than this is too thin for the tensor cores.
MOST_LIGHT_LANES = 256


class Shape(NamedTuple):
    """What decides the size of the composite of f with some elements, whatever its columns."""

    basis: MapBasis
    rows: Ints  # of the space, in each degree
    middles: Ints  # the ranks of the source of f
    sources: Ints  # the ranks of the elements that are wanted
    reach: int  # the highest degree of a coefficient of f
    # The columns of a piece lie between two multiples of this degree, and share the matrices of
    # twice as many blocks. It must exceed the degree of every coefficient.
    span: int

    def table_strides(self, terms: Ints, lanes: Ints) -> Ints:
        """The strides of a table that has so many terms, and seeds so many lanes."""
        is_heavy = self.basis.kernels.needs_whole_lines & (lanes > MOST_LIGHT_LANES)
        return np.where(is_heavy, matrix_strides(terms), lane_strides(terms))

    def best_depth(self, targets: Ints) -> int:
        """How many generators to tabulate, for these ranks of columns, by estimated times."""
        basis = self.basis
        terms = basis.term_counts(self.middles)[: basis.kernels.most_tabulated + 1]
        lanes = basis.lane_counts(self.sources)[: len(terms)]
        seeding = lane_strides(lanes) * (1 + terms / basis.kernels.terms_per_step)
        per_row = self.table_strides(terms, lanes) + seeding
        return int(np.argmin(per_row @ convolved(targets, self.rows)))

    def column_words(self, depth: int) -> Ints:
        """The words of the table and the state for one column, by its degree."""
        terms = self.basis.term_counts(self.middles)[depth]
        lanes = self.basis.lane_counts(self.sources)[depth]
        per_row = self.table_strides(terms, lanes) + lane_strides(lanes) * 3 // 2
        return column_sizes(per_row, self.rows)


class OneMapComposite:
    """Applies a map to these elements, in some columns, within `most_words` if it can be."""

    def __init__(
        self,
        elements: PbwFactor,
        space: Space,
        shape: Shape,
        depth: int,
        columns: Columns,
        most_words: int,
    ) -> None:
        self._elements, self._shape, basis = elements, shape, shape.basis
        self._contraction = MapContraction(basis, space, columns, depth, shape.reach)
        self._terms = basis.term_counts(shape.middles)[depth]
        strides = shape.table_strides(self._terms, basis.lane_counts(shape.sources)[depth])
        self._table, self._table_words = self._contraction.lay_out_table(strides)
        first = columns.lowest // shape.span * shape.span
        self._degrees = range(first, min(first + 2 * shape.span, len(columns.ranks)))
        self._states = list(self._cut(self._degrees, most_words - self._table_words))
        elements.keep_only(depth, self._degrees, [state.lanes for state in self._states])

    @contextmanager
    def planned(self, f: PlacedMap, results: Sequence[PlacedMap]) -> Iterator[Iterator[Step]]:
        """The steps that add f of the elements to the results. They may be repeated."""
        backend, table_words = self._shape.basis.backend, self._table_words
        state_words = max((state.words for state in self._states), default=0)
        with backend.scratch(table_words + state_words) as address:
            backend.zero(address, table_words)
            self._contraction.tabulate(f, table := self._table.at(address))
            yield self._steps(table, address + WORD_BYTES * table_words, results)

    def run(self, f: PlacedMap, results: Sequence[PlacedMap]) -> None:
        """Add f of the elements to the results, each of which takes its own part of the space."""
        with self.planned(f, results) as steps:
            run_steps(steps)

    def _cut(self, degrees: range, most_words: int) -> Iterator[StateLayout]:
        """The elements of these degrees, in groups whose states fit or that have one degree."""
        sources = np.zeros_like(self._shape.sources)
        sources[degrees.start : degrees.stop] = self._shape.sources[degrees.start : degrees.stop]
        if not len(used := np.flatnonzero(sources)):
            return
        state = self._contraction.lay_out_state(sources)
        if state.words <= most_words or len(used) == 1:
            yield state
            return
        middle = int(used[len(used) * 7 // 8])  # the last eighth is about half of the work
        yield from self._cut(range(degrees.start, middle), most_words)
        yield from self._cut(range(middle, degrees.stop), most_words)

    def _steps(self, table: Matrices, address: int, results: Sequence[PlacedMap]) -> Iterator[Step]:
        """Seed and evaluate the state of each group in turn, at this address."""
        contraction, basis, depth = self._contraction, self._shape.basis, self._contraction.depth
        for state in self._states:
            blocks, reach = state.blocks[depth].at(address), int(contraction.reaches[depth])
            matrices = self._elements.matrices(depth, self._degrees, state.lanes)
            seeding = Seeding(blocks, table, matrices, self._terms, state.lanes[depth], reach)
            products, sums = plan_seeds(contraction.rows, seeding)
            yield partial(basis.backend.zero, address, state.seeded_words)
            yield partial(basis.kernels.multiply, products)
            if len(sums):
                yield partial(basis.kernels.run, MapJob.SEED_CARRIES, sums)
            yield from contraction.evaluate(state, address, results)
