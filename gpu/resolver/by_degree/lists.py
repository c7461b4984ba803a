"""The lists from which the product kernel finds its operands, and the places of its results.

There is one product for each shift S of coproduct.py. Its left factor has a row for each pair
(ρ, S) and each element x. Its right factor has a row of the table for each coset r and each target
h. The lists hold int32s, and are filled to whole tiles.
"""

from typing import NamedTuple

from gpu.cuda.kernels import per_thread
from gpu.resolver.items import job_and_item
from steenrod.algebra.basis import position
from steenrod.jit.decorators import portable
from steenrod.jit.memory import divide, load_i64, store_i32
from steenrod.jit.records import field_count, reader, write_at
from steenrod.jit.search import last_start_within

TILE_ROWS, TILE_COLUMNS = 256, 192


class PairRows(NamedTuple):
    """The rows of one product whose elements x have one degree. They go by pair, and then by x."""

    pairs: int  # the address of the first, as in `SignatureCoproduct`
    elements: int
    first_left: int  # the row of the combinations at which those for these x start
    first_result: int  # likewise in the residual
    place: int  # of the first in the lists


class ShiftProduct(NamedTuple):
    """The product of one shift, for the target generators of one band."""

    shift: int
    degree: int  # of the r h, which are the columns of the result
    first_column: int  # that the list has: a multiple of 64
    start: int  # the band's own columns are start <= j < stop
    stop: int
    columns: int  # the address of the list of the table's rows
    rows: int
    left_rows: int  # the address of the list of the left factor's rows
    result_rows: int  # the address of a list: one more than the row of the residual, or 0
    result: int
    result_stride: int


class TableRows(NamedTuple):
    """How to find the row of the table for a column. All but the first two are addresses."""

    degree: int
    zero_row: int
    first_rows: int  # [degree of h]: where the first generator of that degree would start
    column_starts: int  # [degree of r h, degree of h]
    degree_count: int  # the row length of that table
    dimensions: int
    coset_first: int
    cosets: int
    index_table: int


class ProductTile(NamedTuple):
    """One tile of a product. The lists and the result start where the tile does."""

    rows: int  # how many are left from there on
    left_rows: int
    columns: int
    result_rows: int
    result: int
    result_stride: int


TILE_WORDS = field_count(ProductTile)
_read_pair_rows, _read_product = reader(PairRows), reader(ShiftProduct)
_read_table_rows, read_tile = reader(TableRows), reader(ProductTile)


@portable
def _list_rows(thread: int, jobs: int, starts: int, count: int, lefts: int, results: int) -> None:
    number, item = job_and_item(thread, starts, count)
    job = _read_pair_rows(jobs, number)
    index, element = divide(item, job.elements)
    pair = load_i64(job.pairs, index)
    store_i32(lefts, job.place + item, job.first_left + (pair >> 32) * job.elements + element)
    row = job.first_result + (pair & 0xFFFFFFFF) * job.elements + element
    store_i32(results, job.place + item, row + 1)


@portable
def _list_columns(thread: int, jobs: int, starts: int, count: int, address: int) -> None:
    number, item = job_and_item(thread, starts, count)
    job, table = _read_product(jobs, number), _read_table_rows(address, 0)
    column, row = job.first_column + item, table.zero_row
    if job.start <= column < job.stop:
        by_target = table.column_starts + 8 * job.degree * table.degree_count
        lower = last_start_within(by_target, 0, job.degree + 1, column)
        first = load_i64(table.coset_first, job.degree - lower)
        cosets = load_i64(table.coset_first, job.degree - lower + 1) - first
        generator, coset = divide(column - load_i64(by_target, lower), cosets)
        row = load_i64(table.first_rows, lower)
        row += generator * load_i64(table.dimensions, table.degree - lower)
        row += position(table.index_table, load_i64(table.cosets, first + coset) + job.shift)
    store_i32(job.columns, item, row)


@portable
def _list_tiles(thread: int, jobs: int, starts: int, count: int, tiles: int) -> None:
    """Tiles with the same columns follow one another, so the table is read from memory once."""
    number, item = job_and_item(thread, starts, count)
    job = _read_product(jobs, number)
    across, down = divide(item, (job.rows + TILE_ROWS - 1) // TILE_ROWS)
    row, column = down * TILE_ROWS, across * TILE_COLUMNS
    tile = ProductTile(
        rows=job.rows - row,
        left_rows=job.left_rows + 4 * row,
        columns=job.columns + 4 * column,
        result_rows=job.result_rows + 4 * row,
        result=job.result + ((job.first_column + column) >> 3),
        result_stride=job.result_stride,
    )
    write_at(tiles + 8 * TILE_WORDS * thread, tile)


LIST_ROWS, LIST_COLUMNS = per_thread(_list_rows), per_thread(_list_columns)
LIST_TILES = per_thread(_list_tiles)
