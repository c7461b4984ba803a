"""The products v d(g) for v in the few innermost generators, tabulated once for a row.

Those generators have the narrowest lanes in an expansion, and the largest state in a contraction.
With this table both start several stages on. The rows of one degree are laid out by `lane_starts`,
and each is stored as a differential is.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from steenrod.arrays import Ints
from steenrod.compiled.jit import kernel
from steenrod.compiled.records import write
from steenrod.resolution.backend import Buffer
from steenrod.resolution.expand import Block, Rows, Seeds, expand
from steenrod.resolution.frame import Frame
from steenrod.resolution.jobs import TRANSPOSE_FIELDS, strided, transposition
from steenrod.resolution.lanes import Multiples
from steenrod.resolution.subalgebra import Subalgebra
from steenrod.resolution.tables import lane_starts

SHARE_OF_MEMORY = 5  # two rows' tables are live at once


@dataclass(frozen=True)
class Table:
    """The multiples in the degrees below len(records). It keeps their memory alive."""

    depth: int
    records: Ints
    buffers: tuple[Buffer, ...] = ()

    @classmethod
    def empty(cls, depth: int) -> "Table":
        return cls(depth, np.zeros((0, len(Multiples._fields)), np.int64))

    def extended(self, records: Ints, buffer: Buffer) -> "Table":
        return Table(self.depth, np.concatenate([self.records, records]), (*self.buffers, buffer))

    def through(self, degree: int) -> "Table":
        return Table(self.depth, self.records[: max(degree + 1, 0)], self.buffers)

    def seeds(self, last: int) -> Seeds:
        records = np.zeros((last + 1, self.records.shape[1]), np.int64)
        records[: len(self.records)] = self.records[: last + 1]
        return Seeds(self.depth, records)


def batches(sizes: list[int], budget: int) -> Iterator[slice]:
    """Consecutive runs whose sizes sum to at most the budget, or that have one member."""
    first, total = 0, 0
    for i, size in enumerate(sizes):
        if total + size > budget and i > first:
            yield slice(first, i)
            first, total = i, 0
        total += size
    if sizes:
        yield slice(first, len(sizes))


def _reserve(frame: Frame, counts: Ints, degrees: range) -> tuple[Ints, Buffer]:
    strides = frame.block_starts.diagonal()[degrees.start : degrees.stop]
    counts = counts[degrees.start : degrees.stop]
    ends = np.cumsum(counts * strides)
    buffer = frame.backend.allocate(ends[-1])
    return np.stack(
        [buffer.address + 8 * (ends - counts * strides), strides, counts], axis=1
    ), buffer


def differentials(frame: Frame) -> Table:
    """The table for no generators at all: the row's differentials, on the device."""
    cache = frame.backend.cache
    with frame.row.lock:
        table = cache.get(frame.row, "differentials") or Table.empty(0)
        degrees = range(len(table.records), frame.known + 1)
        if degrees:
            records, buffer = _reserve(frame, frame.ranks, degrees)
            for degree, record in zip(degrees, map(Multiples._make, records.tolist()), strict=True):
                if record.rows:
                    frame.backend.write(record.address, frame.checked_differentials(degree))
            table = table.extended(records, buffer)
            cache.put(frame.row, "differentials", table)
    return table.through(frame.known)


@kernel
def _plan_rows(
    block: Block, degree: int, target: int, ranks: Ints, dimensions: Ints, starts: Ints
) -> Ints:
    """The jobs that turn a block's lanes into rows."""
    jobs, count, source = np.empty((degree, TRANSPOSE_FIELDS), np.int64), 0, block.address
    for lower in range(degree):
        rows = dimensions[degree - lower]
        if rows and ranks[lower] and block.lanes:
            into = strided(
                target + 8 * starts[lower], block.lanes, starts[degree], step=(rows + 63) >> 6
            )
            job = transposition(
                into, strided(source, rows, block.stride, step=rows * block.stride), ranks[lower]
            )
            write(jobs, count, job)
            count += 1
        source += 8 * ranks[lower] * rows * block.stride
    return jobs[:count]


def _tabulate(frame: Frame, table: Table, generators: Ints, counts: Ints, stop: int) -> Table:
    backend, tables = frame.backend, frame.tables
    missing = range(len(table.records), stop)
    own = differentials(frame)
    seeds, rows = own.seeds(frame.last), Rows(tables.dimensions, tables.actions.through(frame.last))
    # A row of lanes takes a whole word, however few the lanes.
    sizes = 8 * frame.block_starts.diagonal() * (counts + 64)
    budget = min(4 * backend.expand_bytes, tables.working_bytes // 8)
    for batch in batches(sizes[missing.start : stop].tolist(), budget):
        degrees = missing[batch]
        records, buffer = _reserve(frame, counts, degrees)
        _lanes, blocks = expand(frame, generators, seeds, list(degrees), rows)
        jobs = []
        for degree, block, record in zip(
            degrees, blocks, map(Multiples._make, records.tolist()), strict=True
        ):
            first = Multiples(*seeds.multiples[degree].tolist())
            words = int(frame.ranks[degree]) * record.stride
            if words:
                backend.copy(record.address, first.address, words)
            starts, target = frame.block_starts[degree], record.address + 8 * words
            jobs.append(
                _plan_rows(block, degree, target, frame.target_ranks, tables.dimensions, starts)
            )
        backend.transpose(np.concatenate(jobs))
        table = table.extended(records, buffer)
    return table


def multiples(frame: Frame, subalgebra: Subalgebra, through: int) -> Table:
    """The table through this degree, for as many generators as memory allows."""
    if not subalgebra.generators:  # nothing is expanded, and there is only one level to contract
        return differentials(frame)
    backend, cosets = frame.backend, frame.tables.cosets(subalgebra)
    counts = lane_starts(cosets.generator_degrees[: backend.tabulated_generators], frame.ranks)
    sizes = 8 * counts @ frame.block_starts.diagonal()
    depth = int(np.count_nonzero(sizes[1:] <= frame.tables.working_bytes // SHARE_OF_MEMORY))
    key = "multiples", subalgebra.name
    with frame.row.lock, backend.phase("tabulate"):
        table = backend.cache.get(frame.row, key)
        if table is None or table.depth > depth:
            backend.cache.drop(frame.row, key)
            table = Table.empty(depth)
        if table.depth == 0:
            return differentials(frame)
        generators, counts = cosets.generators[: table.depth], counts[table.depth]
        if len(table.records) <= through:
            table = _tabulate(frame, table, generators, counts, through + 1)
            backend.cache.put(frame.row, key, table.through(frame.known))
    if through <= frame.known:
        return table
    # The frame leaves out the generators of its last degree, whose own rows come first.
    last = Multiples(*table.records[through].tolist())
    own = last.rows - counts[through]
    records = table.records[: through + 1].copy()
    records[through] = Multiples(last.address + 8 * own * last.stride, last.stride, last.rows - own)
    return Table(table.depth, records, table.buffers)
