"""Make factorisations ready for solves, by adding the generators of their own degree."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from steenrod.arrays import Ints
from steenrod.device.backend import Buffer
from steenrod.device.jobs import JobKind
from steenrod.device.views import matrix_stride
from steenrod.jit.records import table_of
from steenrod.resolution.expand.own_rows import read_own_rows
from steenrod.resolution.factor import solver_jobs
from steenrod.resolution.factor.factorisation import Factorisation
from steenrod.resolution.factor.factoriser import NOTHING_GIVEN, Factoriser
from steenrod.resolution.factor.solver_jobs import (
    Update,
    UpdateBatch,
    table_words,
)


def ready_for_solves(
    factoriser: Factoriser, degrees: list[int], columns: Mapping[int, Ints] = NOTHING_GIVEN
) -> list[Factorisation]:
    """The factorisations of these degrees, each with its `solver`. See `Factoriser.get`."""
    differential = factoriser.differential
    assert max(degrees) < differential.tables.top, "the degree beyond the box keeps no inverse"
    with differential.building():
        result = factoriser.get(degrees, columns, with_cycles=False)
        if unready := [each for each in result if each.solver_tables is None]:
            try:
                with differential.backend.phase("eliminate"):
                    _add_generators(factoriser, unready)
            except BaseException:  # their inverses may be half updated
                differential.forget(*[factoriser.item(each.degree) for each in unready])
                raise
    return result


def _lay_out(
    factoriser: Factoriser, factorisations: list[Factorisation]
) -> tuple[list[Update], list[Buffer]]:
    """An `Update` for each factorisation and one that holds the totals, and their solver tables."""
    backend, ranks = factoriser.differential.backend, factoriser.differential.ranks.tolist()
    updates, buffers = [], []
    column = lane = table = expression = taken = 0
    for each in factorisations:
        rank, columns, lanes = ranks[each.degree], len(each.columns), len(each.lanes)
        buffers.append(backend.allocate(table_words(columns, rank + lanes)))
        shape = each.degree, rank, columns, lanes, each.inverse.address, buffers[-1].address
        updates.append(Update(*shape, column, lane, table, expression, taken))
        column, lane, table = column + columns, lane + lanes, table + buffers[-1].words
        expression += rank * matrix_stride(columns)
        taken += columns * matrix_stride(rank)
    return [*updates, Update(0, 0, 0, 0, 0, 0, column, lane, table, expression, taken)], buffers


def _add_generators(factoriser: Factoriser, factorisations: list[Factorisation]) -> None:
    differential = factoriser.differential
    backend = differential.backend
    updates, buffers = _lay_out(factoriser, factorisations)
    totals = updates[-1]
    batch = UpdateBatch(
        updates=table_of(updates, Update),
        columns=np.concatenate([each.columns for each in factorisations]),
        pivot_rows=np.concatenate([each.pivot_rows for each in factorisations]),
        lanes=np.concatenate([each.lanes for each in factorisations]),
    )
    tables = solver_jobs.list_tables(batch, factoriser.cosets, differential.target_ranks)

    # Read each generator's row of the matrix off its differential, and multiply it by the inverse.
    described, rows = backend.upload(tables), backend.allocate(totals.first_expression_word)
    matrices = [
        (u.degree, described.at(u.first_table_word), u.columns, rows.at(u.first_expression_word))
        for u in updates[:-1]
    ]
    read_own_rows(differential, matrices)
    work = backend.allocate(totals.first_expression_word + totals.first_taken_word, zero=True)
    backend.run(JobKind.MULTIPLY, solver_jobs.plan_expressions(batch, rows.address, work.address))

    # Let each generator take a column that had no pivot, and update the inverse to match.
    expressions = backend.download(work.address, totals.first_expression_word)
    left_over = solver_jobs.take_columns(batch, tables, expressions)
    backend.write(work.address, expressions)
    for update, following in pairwise(updates):
        backend.write(update.tables, tables[update.first_table_word : following.first_table_word])
    taken_columns = work.at(totals.first_expression_word)
    selections, products = solver_jobs.plan_updates(batch, work.address, taken_columns)
    backend.run(JobKind.PERMUTE, selections)
    backend.run(JobKind.MULTIPLY, products)
    for each, buffer, counts in zip(factorisations, buffers, left_over.tolist(), strict=True):
        (each.homology, each.spare_generators), each.solver_tables = counts, buffer
