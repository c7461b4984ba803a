"""A contraction: the composite g ↦ Σ c w v f(x), for some columns, by Horner's rule.

1. `tabulate` fills the *table*, which has a lane for each multiple v f(x).
2. The caller seeds the *state*, which has a lane for each pair (w, g), with the sums Σ c v f(x).
3. `evaluate` applies each w. The first lanes of the state are then the composite.

Columns are independent of each other, so they can be taken a few at a time. The stages use fewer
and fewer lanes, so the state moves to narrower rows whenever that halves it.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from steenrod.arrays import WORD_BYTES, Ints, starts
from steenrod.device.jobs import JobKind
from steenrod.device.views import lane_strides
from steenrod.maps.horner.basis import MapBasis
from steenrod.maps.horner.jobs import MapJob
from steenrod.maps.horner.layout import Columns, PlacedMap, Space
from steenrod.maps.horner.matrices import Matrices, convolved
from steenrod.maps.horner.plan import (
    BlockRows,
    LaneStages,
    first_rows,
    plan_stages,
    plan_transposes,
)

# A state with fewer words than this lies in the cache however wide its rows are.
LEAST_NARROWED = 1 << 15
FEWEST_NARROWED_STAGES = 4  # fewer would not pay for the move
MOST_JOBS = 1 << 18  # in a job table of several stages

Step = Callable[[], None]


def run_steps(steps: Iterable[Step]) -> None:
    for step in steps:
        step()


class StateLayout(NamedTuple):
    """How the state of Horner's rule lies in `words` words, counted from the address 0."""

    lanes: Ints  # as from `MapBasis.lane_counts`
    # The blocks from each of these stages on. Every other layout lies after the first, and the
    # rest lie in its place.
    blocks: dict[int, Matrices]
    seeded_words: int  # those of the first layout
    words: int


class MapContraction:
    """Horner's rule in some columns of a space, with the first `depth` generators tabulated.

    No coefficient of the map f has a degree above `reach`.
    """

    def __init__(
        self, basis: MapBasis, space: Space, columns: Columns, depth: int, reach: int
    ) -> None:
        self.basis, self.depth = basis, depth
        self.rows = BlockRows(columns, space, first_rows(columns.ranks, space.rows))
        self.heights = convolved(columns.ranks, space.rows)  # the rows of each block
        # Before stage j, the rows of a degree above reaches[j] are zero.
        self.reaches = reach + starts(basis.degrees)
        self._live_from = self.reaches.searchsorted(np.arange(len(self.heights)) - columns.highest)

    def lay_out_table(self, strides: Ints) -> tuple[Matrices, int]:
        """The table's blocks from the address 0, and their words. Those that stay 0 have none."""
        is_live = (self._live_from <= self.depth) & (self.heights > 0)
        return Matrices.from_zero(self.heights, strides * is_live)

    def lay_out_state(self, sources: Ints) -> StateLayout:
        """The state for elements g with these ranks."""
        lanes, heights = self.basis.lane_counts(sources), self.heights
        stages = np.maximum(np.arange(self.depth, len(lanes))[:, None], self._live_from)
        widths = lanes[np.minimum(stages, len(lanes) - 1), np.arange(len(sources))]
        strides = lane_strides(widths) * ((self._live_from < len(lanes)) & (heights > 0))
        sizes = (strides @ heights).tolist()
        first, seeded_words = Matrices.from_zero(heights, strides[0])
        blocks, words, current = {self.depth: first}, seeded_words, sizes[0]
        for number, size in enumerate(sizes[:-FEWEST_NARROWED_STAGES]):
            if 2 * size <= current and current >= LEAST_NARROWED:
                narrow, narrow_words = Matrices.from_zero(heights, strides[number])
                start = seeded_words * (len(blocks) % 2)
                blocks[self.depth + number] = narrow.at(WORD_BYTES * start)
                words, current = max(words, start + narrow_words), size
        return StateLayout(lanes, blocks, seeded_words, words)

    def tabulate(self, f: PlacedMap, table: Matrices) -> None:
        """Fill a table of zeros with the multiples of the images of f, as in `term_counts`."""
        counts = f.images.rows
        jobs = plan_transposes(self.rows, table, f, counts, True)
        self.basis.backend.run(JobKind.TRANSPOSE, jobs)
        run_steps(self._stages(table, self.basis.term_counts(counts), True, 0, self.depth))

    def evaluate(
        self, state: StateLayout, address: int, results: Sequence[PlacedMap]
    ) -> Iterator[Step]:
        """The steps from a seeded state at this address to the results. They may be repeated.

        Each result takes its own part of the space.
        """
        blocks = state.blocks[self.depth].at(address)
        for start, stop in pairwise([*state.blocks, len(self.basis.generators)]):
            if start > self.depth:
                wide, blocks = blocks, state.blocks[start].at(address)
                fields = self.heights, *blocks[::2], *wide[::2]  # the addresses and the strides
                jobs = np.stack(fields, axis=1)[blocks.strides > 0]
                yield partial(self.basis.kernels.run, MapJob.NARROW_ROWS, jobs)
            yield from self._stages(blocks, state.lanes, False, start, stop)
        for result in results:
            yield self.into_rows(blocks, state.lanes[-1], result)

    def into_rows(self, blocks: Matrices, counts: Ints, result: PlacedMap) -> Step:
        """The step that turns the first counts[m] lanes of each block m into images of a map."""
        jobs = plan_transposes(self.rows, blocks, result, counts, False)
        return partial(self.basis.backend.run, JobKind.TRANSPOSE, jobs)

    def _stages(
        self, blocks: Matrices, lanes: Ints, grows: bool, start: int, stop: int
    ) -> Iterator[Step]:
        """The multiplications by the algebra generators with the numbers start <= j < stop."""
        basis, (columns, space, _) = self.basis, self.rows
        stages = LaneStages(basis.generators, basis.degrees, self.reaches, lanes, grows)
        each = len(space.linear) * len(space.rows) * np.count_nonzero(columns.ranks)
        # The jobs that carry have another kernel, which must run before the next stage.
        together = 1 if len(space.carrying) else MOST_JOBS // int(each + 1) + 1
        for first in range(start, stop, together):
            linear, bounds, carrying = plan_stages(
                self.rows, blocks, stages, first, min(first + together, stop)
            )
            yield partial(basis.backend.run, JobKind.ACT, linear, bounds)
            if len(carrying):
                yield partial(basis.kernels.run, MapJob.ACT_WITH_CARRIES, carrying)
