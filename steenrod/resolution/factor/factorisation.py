"""What is kept of one elimination."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from steenrod.arrays import Ints, Words, starts, word_count
from steenrod.device.backend import Backend, Buffer
from steenrod.device.cache import Spill
from steenrod.device.jobs import Column, JobKind, SelectRows
from steenrod.device.views import matrix_stride
from steenrod.jit.records import field_count, table_of
from steenrod.resolution.cosets import write_cycle
from steenrod.resolution.factors import Solver

_ON_DEVICE = "inverse", "relations", "solver_tables"


@dataclass
class Factorisation:
    """The pivot transform of d on B\\F_s in one degree, without the generators of that degree."""

    degree: int  # relative
    lanes: Ints  # the lane of each row
    columns: Ints  # the place of each column in the basis of B\F_(s-1)
    masked: bool  # whether the columns are only the free rows of the factorisation below
    pivot_rows: Ints  # for each column, or -1
    free_rows: Ints
    inverse: Buffer  # a row for each column
    relations: (
        Buffer | None
    )  # each free row in terms of the pivot rows, until the zero step is past
    # solvers.py sets these when it adds the generators of the degree itself.
    solver_tables: Buffer | None = None  # the [Column] table, and then the origins of a `Solver`
    homology: int = 0  # the columns that even those generators leave without a pivot
    spare_generators: int = 0  # the generators that gave no column a pivot

    @property
    def stride(self) -> int:
        return matrix_stride(len(self.columns))

    @property
    def on_host(self) -> bool:
        return self.inverse.on_host

    @property
    def missed_columns(self) -> Ints:
        """The columns without a pivot. If it is `masked`, each needs a new generator."""
        return np.flatnonzero(self.pivot_rows < 0)

    @property
    def solver(self) -> Solver:
        assert self.solver_tables is not None
        tables, count = self.solver_tables, len(self.columns)
        origins = tables.at(field_count(Column) * count)
        return Solver(tables.address, count, self.inverse.address, self.stride, origins)

    def spill(self, backend: Backend) -> Spill | None:
        """How to keep it on the host, less its relations. It must be ready for solves."""
        assert self.solver_tables is not None
        if self.on_host:
            return None
        buffers = self.inverse, self.solver_tables

        def download() -> Callable[[], Factorisation]:
            inverse, tables = (backend.download(b.address, b.words) for b in buffers)
            rest = {name: value for name, value in vars(self).items() if name not in _ON_DEVICE}
            return lambda: Factorisation(
                **rest,
                inverse=backend.upload(inverse),
                relations=None,
                solver_tables=backend.upload(tables),
            )

        return Spill(self.inverse.nbytes + self.solver_tables.nbytes, download)


def cycles_of(
    backend: Backend, wanted: Sequence[tuple[Factorisation, Ints]], ranks: Ints
) -> list[Words]:
    """For some factorisations, the cycles of the free rows with some numbers, as rows of lanes.

    The first lanes are those of the generators of the degree itself, which `ranks` counts, and stay
    zero. One download serves all, since each would wait its turn on a card.
    """
    if not wanted:
        return []
    first_words = starts(np.array([len(numbers) * each.stride for each, numbers in wanted]))
    chosen = backend.allocate(first_words[-1])
    _lists, lists = backend.upload_together(*(numbers for _, numbers in wanted))
    jobs, results = [], []
    for (each, numbers), listed, word in zip(wanted, lists, first_words.tolist(), strict=False):
        assert each.relations is not None
        places = listed, chosen.at(word), each.relations.address
        jobs += [SelectRows(len(numbers), each.stride, *places)] * (each.stride > 0)
    backend.run(JobKind.SELECT_ROWS, table_of(jobs, SelectRows))
    parts = np.split(backend.download(chosen.address, chosen.words), first_words[1:-1])
    for (each, numbers), part in zip(wanted, parts, strict=True):
        own = int(ranks[each.degree])
        lanes, relations = each.lanes + own, part.reshape(len(numbers), each.stride)
        results.append(np.zeros((len(numbers), word_count(len(lanes) + own)), np.uint64))
        for target, row, relation in zip(
            results[-1], each.free_rows[numbers], relations, strict=True
        ):
            write_cycle(target, row, relation, each.pivot_rows, lanes)
    return results
