"""The matrices of a differential over a quotient algebra, in rising degrees, on the device.

Sq1 survives in every quotient, so each degree needs the generators of the one before it. But the
rows of recent generators are few. So the others are expanded for a batch of degrees at once.
"""

from collections.abc import Callable
from contextlib import ExitStack

import numpy as np

from steenrod.arrays import WORD_BYTES, Ints, Words, cut_by_size
from steenrod.device.backend import Buffer
from steenrod.device.jobs import JobKind, Matrix, Transpose, transposition
from steenrod.device.lanes import Multiples
from steenrod.device.views import matrix_stride, strided
from steenrod.jit.records import table_of
from steenrod.resolution.cosets import basis_lanes, lane_starts
from steenrod.resolution.differential import Differential
from steenrod.resolution.expand.multiples import uploaded_differentials
from steenrod.resolution.expand.products import ExpandedBlock, MapShape, RowBasis, expand_map
from steenrod.resolution.subalgebra import Subalgebra

LONGEST_BATCH = 8  # degrees
BATCH_SHARE = 1 / 4  # of a task's memory


class GrowingMatrices:
    """Makes the matrices of some relative degrees in turn, and takes new generators in between."""

    def __init__(self, differential: Differential, trivial: Subalgebra, degrees: list[int]) -> None:
        tables, last = differential.tables, differential.last
        self.differential, self.ranks = differential, differential.ranks.copy()
        self._cosets, self._degrees = tables.cosets(trivial), degrees
        self._basis = RowBasis(self._cosets.dimensions, tables.coset_actions(trivial).through(last))
        self._every_row = RowBasis(tables.dimensions, tables.actions.through(last))
        table = uploaded_differentials(differential)
        self._known, self._buffers = table.known_products(last), list(table.buffers)
        self._batch: dict[int, ExpandedBlock] = {}
        self._batch_memory = ExitStack()
        self._batch_ranks = self._batch_starts = self.ranks

    def close(self) -> None:
        """Give back the memory of the last batch."""
        self._batch = {}
        self._batch_memory.close()

    def add_generators(self, degree: int, differentials: Words) -> None:
        """Take the generators of a degree whose matrix has been made."""
        self._buffers.append(buffer := self.differential.backend.upload(differentials))
        self.ranks[degree], words = differentials.shape
        self._known.multiples[degree] = Multiples(buffer.address, words, len(differentials))

    def matrix(self, degree: int, rows: Ints, columns: Ints) -> tuple[Buffer, Matrix]:
        """The matrix of one degree, with only these rows and columns, and its buffer."""
        backend, stride = self.differential.backend, matrix_stride(len(columns))
        words = (len(rows) + 1) * stride  # a spare row takes those that are left out
        if len(rows) and len(columns) and degree not in self._batch:
            self._start_batch(degree)
        on_host = self.differential.tables.outgrows_card(words)
        buffer = backend.allocate(words, zero=True, on_host=on_host)
        matrix = Matrix(buffer.address, len(rows), len(columns), stride)
        if not (len(rows) and len(columns)):
            return buffer, matrix
        blocks = [self._batch[degree]]
        lanes = basis_lanes(self._cosets, self._batch_starts, degree)
        if (recent := self.ranks - self._batch_ranks)[:degree].any():
            _recent_buffer, more = self._expand(recent, [degree])
            starts = lane_starts(self._cosets.generator_degrees, recent)
            lanes = np.concatenate([lanes, len(lanes) + basis_lanes(self._cosets, starts, degree)])
            blocks += more
        row_of_lane = np.full(len(lanes), len(rows))
        row_of_lane[lanes[rows]] = np.arange(len(rows))
        lists = columns, *np.split(row_of_lane, [blocks[0].lanes])
        _lists, (column_list, *row_lists) = backend.upload_together(*lists)
        jobs = [
            transposition(
                strided(matrix.address, block.lanes, stride, 0, row_list),
                strided(block.address, len(columns), block.stride, 0, column_list),
            )
            for block, row_list in zip(blocks, row_lists, strict=False)
        ]
        backend.run(JobKind.TRANSPOSE, table_of(jobs, Transpose))
        return buffer, matrix

    def _start_batch(self, first: int) -> None:
        differential, steps = self.differential, self._cosets.generator_degrees
        self.close()
        self._batch_ranks, self._batch_starts = self.ranks.copy(), lane_starts(steps, self.ranks)
        degrees = [degree for degree in self._degrees if degree >= first][:LONGEST_BATCH]
        bits = self._batch_starts[-1] * lane_starts(steps, differential.target_ranks)[-1]
        budget = int(differential.tables.working_bytes * BATCH_SHARE)
        degrees = degrees[cut_by_size(bits[degrees] // 8, budget)[0]]
        _, blocks = self._expand(self._batch_ranks, degrees, self._scratch)
        self._batch = dict(zip(degrees, blocks, strict=True))

    def _scratch(self, words: int) -> Buffer:
        """Zeros for a batch, in memory that is reused."""
        backend = self.differential.backend
        address = self._batch_memory.enter_context(backend.scratch(words))
        backend.zero(address, words)
        return Buffer(address, WORD_BYTES * words, None, [])

    def _expand(
        self, ranks: Ints, degrees: list[int], zeros: Callable[[int], Buffer] | None = None
    ) -> tuple[Buffer, list[ExpandedBlock]]:
        differential, size = self.differential, degrees[-1] + 1
        targets, block_starts = differential.target_ranks[:size], differential.block_starts
        shape = MapShape(ranks[:size], targets, block_starts, self._every_row)
        tables = differential.tables
        return expand_map(tables, shape, self._cosets, self._known, degrees, self._basis, zeros)
