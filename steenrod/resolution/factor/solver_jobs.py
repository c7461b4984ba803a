"""The compiled parts of making a batch of factorisations ready for solves.

The inverse expresses a vector in the pivot rows and in the unit vectors of the other columns. A
generator's row takes the place of one such unit vector, which is an update of low rank.
"""

from typing import NamedTuple

import numpy as np

from steenrod.arrays import Int32s, Ints, Words, round_up
from steenrod.device.jobs import Column, Permute, column_selection, matrix_product
from steenrod.device.views import View, after, matrix_stride, strided
from steenrod.jit.decorators import brief_kernel, portable
from steenrod.jit.memory import store_i32
from steenrod.jit.records import address_of, field_count, new_table, reader, write
from steenrod.linalg.product import Multiply
from steenrod.resolution.cosets import Cosets, describe_columns

_COLUMN_WORDS = field_count(Column)


class Update(NamedTuple):
    """One factorisation, and the places at which its parts start in the arrays of its batch."""

    degree: int
    rank: int  # the number of generators of that degree
    columns: int
    lanes: int
    inverse: int  # these two are addresses on the device
    tables: int
    first_column: int
    first_lane: int
    first_table_word: int
    first_expression_word: int  # for a row for each generator, as wide as the inverse
    first_taken_word: int  # for the columns of the inverse that the generators take


class UpdateBatch(NamedTuple):
    updates: Ints  # [Update], and one more whose parts start at the ends
    columns: Ints
    pivot_rows: Ints
    lanes: Ints


_read_update = reader(Update)


def table_words(columns: int, lanes: int) -> int:
    """The size of a solver's tables, which hold its [Column] records and then its int32 origins."""
    return _COLUMN_WORDS * columns + (lanes + 1) // 2


@brief_kernel
def exchange(expressions: Words, open_columns: Ints) -> Int32s:
    """Pair each generator with a column that has no pivot, or with -1 if there is none for it.

    Row i of `expressions` is generator i times the inverse. It is turned into what must be added
    to each row of the inverse that has a bit in the generator's column.
    """
    rows, paired = expressions.view(np.int64), np.full(len(expressions), -1, np.int32)
    is_taken = np.zeros(len(open_columns), np.bool_)
    for i in range(len(rows)):
        for k, column in enumerate(open_columns):
            word, bit = column >> 6, 1 << (column & 63)
            if rows[i, word] & bit and not is_taken[k]:
                paired[i], is_taken[k] = column, True
                for other in range(len(rows)):
                    if other != i and rows[other, word] & bit:
                        for w in range(rows.shape[1]):
                            rows[other, w] ^= rows[i, w]
                        rows[other, word] ^= bit
                break
    for i, column in enumerate(paired):
        if column >= 0:
            rows[i, column >> 6] ^= 1 << (column & 63)
    return paired


@brief_kernel
def lane_origins(pivot_rows: Ints, lanes: Ints, own_rank: int) -> Int32s:
    """For each lane, the column whose pivot row it is, or -1. The result fills whole words."""
    origins = np.full(round_up(own_rank + len(lanes), 2), -1, np.int32)
    for column, row in enumerate(pivot_rows):
        if row >= 0:
            origins[own_rank + lanes[row]] = column
    return origins


@portable
def _origins(tables: int, update: Update) -> int:
    """The address of a solver's origins, given that of its tables."""
    return after(tables, _COLUMN_WORDS * update.columns)


@portable
def _inverse(update: Update) -> View:
    return strided(update.inverse, update.columns, matrix_stride(update.columns))


@portable
def _generator_rows(address: int, update: Update) -> View:
    """One factorisation's part of an array that has a row for each generator of the batch."""
    return strided(
        after(address, update.first_expression_word), update.rank, matrix_stride(update.columns)
    )


@brief_kernel
def list_tables(batch: UpdateBatch, cosets: Cosets, target_ranks: Ints) -> Ints:
    """The solvers' tables, in which no generator has taken a column yet."""
    count = len(batch.updates) - 1
    tables = np.empty(_read_update(batch.updates, count).first_table_word, np.int64)
    for i in range(count):
        update = _read_update(batch.updates, i)
        table = tables[update.first_table_word :]
        chosen = batch.columns[update.first_column :][: update.columns]
        for j, word in enumerate(
            describe_columns(cosets, target_ranks, update.degree, chosen).flat
        ):
            table[j] = word
        pivot_rows = batch.pivot_rows[update.first_column :][: update.columns]
        lanes = batch.lanes[update.first_lane :][: update.lanes]
        for j, column in enumerate(lane_origins(pivot_rows, lanes, update.rank)):
            store_i32(_origins(address_of(table), update), j, column)
    return tables


@brief_kernel
def plan_expressions(batch: UpdateBatch, rows: int, expressions: int) -> Ints:
    """The jobs that multiply the generators' rows by the inverses."""
    jobs = new_table(Multiply, len(batch.updates) - 1)
    for i in range(len(jobs)):
        update = _read_update(batch.updates, i)
        target, left = _generator_rows(expressions, update), _generator_rows(rows, update)
        write(jobs, i, matrix_product(target, left, _inverse(update)))
    return jobs


@brief_kernel
def take_columns(batch: UpdateBatch, tables: Ints, expressions: Words) -> Ints:
    """Run `exchange` for each factorisation, and enter its generators in the tables.

    Returns a pair for each: how many columns still have no pivot, and how many generators took
    none.
    """
    left_over = np.empty((len(batch.updates) - 1, 2), np.int64)
    for i in range(len(left_over)):
        update = _read_update(batch.updates, i)
        pivot_rows = batch.pivot_rows[update.first_column :][: update.columns]
        open_columns, stride = np.flatnonzero(pivot_rows < 0), matrix_stride(update.columns)
        rows = expressions[update.first_expression_word :][: update.rank * stride]
        origins, taken = _origins(address_of(tables[update.first_table_word :]), update), 0
        for row, column in enumerate(exchange(rows.reshape(update.rank, stride), open_columns)):
            store_i32(origins, row, column)
            taken += column >= 0
        left_over[i, 0], left_over[i, 1] = len(open_columns) - taken, update.rank - taken
    return left_over


@brief_kernel
def plan_updates(batch: UpdateBatch, expressions: int, taken: int) -> tuple[Ints, Ints]:
    """The jobs that copy out the taken columns of each inverse, and those that then update it."""
    count = len(batch.updates) - 1
    selections, products = new_table(Permute, count), new_table(Multiply, count)
    for i in range(count):
        update = _read_update(batch.updates, i)
        inverse, origins = _inverse(update), _origins(update.tables, update)
        rows = update.columns if update.rank else 0
        columns = strided(after(taken, update.first_taken_word), rows, matrix_stride(update.rank))
        write(selections, i, column_selection(columns, inverse, origins, update.rank))
        write(products, i, matrix_product(inverse, columns, _generator_rows(expressions, update)))
    return selections, products
