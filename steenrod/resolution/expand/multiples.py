"""The multiples v d(g), for v in the few innermost algebra generators, tabulated once for each F_s.

Those generators have the narrowest lanes in an expansion, and the largest state in a contraction.
With this table both start several stages on. The multiples of one degree are in the order of
`lane_starts`, and each is stored as a differential is.
"""

from dataclasses import dataclass

import numpy as np

from steenrod.arrays import WORD_BYTES, Ints
from steenrod.bulk import map_in_bulk
from steenrod.device.backend import Buffer
from steenrod.device.lanes import Multiples
from steenrod.device.views import after
from steenrod.jit.decorators import brief_kernel
from steenrod.jit.records import new_table, table_of, write
from steenrod.resolution.cosets import Cosets, in_one_column, lane_starts
from steenrod.resolution.differential import DIFFERENTIALS, MULTIPLES, Cached, Differential
from steenrod.resolution.expand.products import KnownProducts
from steenrod.resolution.expand.tabulate import Tabulation, least_scratch, tabulate
from steenrod.resolution.pbw import tabulated_depth
from steenrod.resolution.subalgebra import Subalgebra


@dataclass(frozen=True)
class MultiplesTable:
    """The multiples by the first `depth` algebra generators. It keeps their memory alive."""

    depth: int
    records: Ints  # [Multiples], by relative degree, as far as they are tabulated
    buffers: tuple[Buffer, ...] = ()

    @classmethod
    def empty(cls, depth: int) -> "MultiplesTable":
        return cls(depth, table_of([], Multiples))

    def extended(self, records: Ints, buffer: Buffer) -> "MultiplesTable":
        return MultiplesTable(
            self.depth, np.concatenate([self.records, records]), (*self.buffers, buffer)
        )

    def through(self, degree: int) -> "MultiplesTable":
        return MultiplesTable(self.depth, self.records[: max(degree + 1, 0)], self.buffers)

    def known_products(self, last: int) -> KnownProducts:
        """The table as kernels read it, with a record for each degree through `last`."""
        records = np.zeros((last + 1, self.records.shape[1]), np.int64)
        records[: len(self.records)] = self.records[: last + 1]
        return KnownProducts(np.full(last + 1, self.depth), records)


@brief_kernel
def _lay_out(counts: Ints, block_starts: Ints, first: int, stop: int, address: int) -> Ints:
    records = new_table(Multiples, stop - first)
    for degree in range(first, stop):
        stride = block_starts[degree, degree]
        write(records, degree - first, Multiples(address, stride, counts[degree]))
        address = after(address, counts[degree] * stride)
    return records


def _reserve(
    differential: Differential, counts: Ints, degrees: range, zero: bool = False
) -> tuple[Ints, Buffer]:
    """Room for counts[e] multiples in each of these degrees e: their records, and their buffer."""
    block_starts = differential.block_starts
    sizes = counts[: degrees.stop] * block_starts.diagonal()[: degrees.stop]
    # The table grows a window at a time. Once it is too large, the further parts go to the host.
    on_host = differential.tables.outgrows_card(int(sizes.sum()))
    buffer = differential.backend.allocate(sizes[degrees.start :].sum(), zero, on_host)
    return _lay_out(counts, block_starts, degrees.start, degrees.stop, buffer.address), buffer


def uploaded_differentials(differential: Differential) -> MultiplesTable:
    """The table for no algebra generators at all, which holds just the d(g)."""
    with differential.building():
        table = differential.recall(Cached(DIFFERENTIALS)) or MultiplesTable.empty(0)
        if degrees := range(len(table.records), differential.known + 1):
            records, buffer = _reserve(differential, differential.ranks, degrees)

            def upload(degree: int) -> None:
                if (record := Multiples(*records[degree - degrees.start].tolist())).rows:
                    rows = differential.checked_differentials(degree)
                    differential.backend.write(record.address, rows)

            map_in_bulk(upload, degrees, buffer.nbytes)
            table = table.extended(records, buffer)
            differential.keep(Cached(DIFFERENTIALS), table)
    return table.through(differential.known)


def _extend(
    differential: Differential, table: MultiplesTable, cosets: Cosets, starts: Ints, stop: int
) -> MultiplesTable:
    """Tabulate the degrees that the table lacks below `stop`."""
    backend, tables = differential.backend, differential.tables
    missing, own = range(len(table.records), stop), uploaded_differentials(differential)
    records, buffer = _reserve(differential, starts[-1], missing, zero=True)
    for degree, (address, stride, _) in zip(missing, records.tolist(), strict=True):
        if words := int(differential.ranks[degree]) * stride:
            backend.copy(address, Multiples(*own.records[degree].tolist()).address, words)
    table = table.extended(records, buffer)
    task = Tabulation(
        stages=cosets.stages[: table.depth],
        starts=in_one_column(starts),
        multiples=table.records,
        first_new=missing.start,
        target_ranks=differential.target_ranks,
        block_starts=differential.block_starts,
        dimensions=tables.dimensions,
        directory=tables.actions.through(differential.last),
        half_word_rows=backend.half_word_rows,
    )
    words = min(backend.tabulate_bytes, tables.working_bytes // 8, 4 * buffer.nbytes) // WORD_BYTES
    words += least_scratch(int(tables.dimensions[:stop].max()))
    with backend.planning(words) as (queue, scratch):
        tabulate(queue, scratch, task)
    return table


def table_bytes(differential: Differential, subalgebra: Subalgebra, through: int) -> Ints:
    """The size of the table through this relative degree, at each depth that the device takes."""
    steps = differential.tables.cosets(subalgebra).generator_degrees
    counts = lane_starts(steps[: differential.backend.tabulated_generators], differential.ranks)
    words_each = differential.block_starts.diagonal()[: through + 1]
    return WORD_BYTES * counts[:, : through + 1] @ words_each


def multiples(differential: Differential, subalgebra: Subalgebra, through: int) -> MultiplesTable:
    """The table through this relative degree, for as many algebra generators as memory allows."""
    if not subalgebra.generators:  # nothing is expanded, and there is only one level to contract
        return uploaded_differentials(differential)
    sizes = table_bytes(differential, subalgebra, differential.last)
    depth = tabulated_depth(sizes, differential.tables.working_bytes)
    return cached_multiples(differential, subalgebra, MULTIPLES, through, depth)


def cached_multiples(
    differential: Differential, subalgebra: Subalgebra, kind: int, through: int, depth: int
) -> MultiplesTable:
    """Extend the cached table of this kind through a degree, or start again if it is too deep."""
    cosets, item = differential.tables.cosets(subalgebra), Cached(kind, subalgebra.name)
    with differential.building(), differential.backend.phase("tabulate"):
        table = differential.recall(item)
        if table is None or table.depth > depth:
            differential.forget(item)
            table = MultiplesTable.empty(depth)
        if table.depth == 0:
            return uploaded_differentials(differential)
        counts = lane_starts(cosets.generator_degrees[: table.depth], differential.ranks)
        if len(table.records) <= through:
            table = _extend(differential, table, cosets, counts, through + 1)
            differential.keep(item, table.through(differential.known))
    if through <= differential.known:
        return table
    # The table may have the generators of the last degree, which this differential leaves out.
    # Their own rows come first.
    last = Multiples(*table.records[through].tolist())
    own = last.rows - counts[-1, through]
    records = table.records[: through + 1].copy()
    records[through] = Multiples(
        after(last.address, own * last.stride), last.stride, last.rows - own
    )
    return MultiplesTable(table.depth, records, table.buffers)
