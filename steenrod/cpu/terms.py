"""Action tables as a CPU reads them: flat lists of a target and four, two or one of its sources.

Most rows have a few sources and a few lanes, so a loop over each row's sources would cost more than
the work in it. A table starts with how many sources it spans. Then come groups, each a header and
its lists, and last a header of zeros. Targets and sources count from the group's first, in 16 bits.
A fourth list has the same terms again, as in diagonals.py.
"""

from typing import NamedTuple

import numpy as np

from steenrod.algebra.actions import ROWS, START, table_row
from steenrod.arrays import Int32s, Ints, round_up
from steenrod.cpu.diagonals import DIAGONAL_ROWS, write_diagonals
from steenrod.jit.decorators import kernel, portable
from steenrod.jit.memory import load_i32, store_i32, store_u16
from steenrod.jit.records import address_of

TARGET_BITS, SOURCE_BITS = 11, 15  # that the rows of a group, and their sources, may differ in
_HEADER_BYTES = 24


class TermGroup(NamedTuple):
    """The terms for a range of targets and sources. Its lists lie between the last five fields."""

    first_target: int
    first_source: int
    fours: int
    twos: int
    ones: int
    diagonals: int
    stop: int


@portable
def read_group(address: int) -> TermGroup:
    """The group that follows the `stop` of another."""
    header = round_up(address, 4)
    lists = header + _HEADER_BYTES
    twos, ones = lists + load_i32(header, 2), lists + load_i32(header, 3)
    diagonals, stop = lists + load_i32(header, 4), lists + load_i32(header, 5)
    return TermGroup(load_i32(header, 0), load_i32(header, 1), lists, twos, ones, diagonals, stop)


@portable
def first_group(table: int) -> TermGroup:
    return read_group(table + 4)


@portable
def source_count(table: int) -> int:
    return load_i32(table, 0)


@portable
def entry_bytes(terms: int) -> int:
    return 2 * (1 + terms)


@portable
def _write_entry(address: int, target: int, sources: Ints, first: int, terms: int) -> int:
    store_u16(address, 0, target)
    for term in range(terms):
        store_u16(address, 1 + term, sources[first + term])
    return address + entry_bytes(terms)


@kernel
def _write_group(header: int, table: int, first: int, stop: int, page: int, latest: Ints) -> int:
    """Write the terms of some rows whose sources have the high bits `page`.

    Returns the next header. `latest` is scratch for the diagonals, or empty if none are wanted.
    """
    sources = np.empty(table_row(table, stop - 1)[2] - table_row(table, first)[1], np.int64)
    ends, sizes, kept = np.zeros(stop - first + 1, np.int64), np.zeros(3, np.int64), 0
    targets, first_target = np.empty(stop - first, np.int64), table_row(table, first)[0]
    first_target, first_source = first_target & -(1 << TARGET_BITS), page << SOURCE_BITS
    for i in range(stop - first):
        target, start, end = table_row(table, first + i)
        targets[i] = target - first_target
        for entry in range(start, end):
            sources[kept] = load_i32(table, entry) - first_source
            kept += sources[kept] >> SOURCE_BITS == 0
        ends[i + 1], count = kept, kept - ends[i]
        sizes[0] += (count >> 2) * entry_bytes(4)
        sizes[1] += ((count >> 1) & 1) * entry_bytes(2)
        sizes[2] += (count & 1) * entry_bytes(1)
    if kept == 0:
        return header
    store_i32(header, 0, first_target)
    store_i32(header, 1, first_source)
    for i in range(3):
        store_i32(header, 2 + i, sizes[: i + 1].sum())

    _, _, fours, twos, ones, diagonals, _ = read_group(header)
    end = write_diagonals(diagonals, targets, ends, sources, latest) if len(latest) else diagonals
    store_i32(header, 5, end - fours)
    for i in range(stop - first):
        target, place = targets[i], ends[i]
        while ends[i + 1] - place >= 4:
            fours, place = _write_entry(fours, target, sources, place, 4), place + 4
        if ends[i + 1] - place >= 2:
            twos, place = _write_entry(twos, target, sources, place, 2), place + 2
        if ends[i + 1] > place:
            ones = _write_entry(ones, target, sources, place, 1)
    return round_up(end, 4)


@portable
def _last_source(table: int, rows: int) -> int:
    last = -1
    for entry in range(2 * rows + 2, table_row(table, rows - 1)[2] if rows else 0):
        last = max(last, load_i32(table, entry))
    return last


@kernel
def as_terms(
    tables: Int32s, directory: Ints, dimension: int, for_half_words: bool = True
) -> tuple[Int32s, Ints]:
    """Convert what `action_tables` gives, where all targets and sources are below `dimension`.

    The diagonals are left out unless the tables are also `for_half_words`.
    """
    pages, moved = (dimension >> SOURCE_BITS) + 1, directory.copy()
    # At worst every source is alone in its entry, and on its diagonal.
    headers = len(directory) * (1 + pages * ((dimension >> TARGET_BITS) + 1))
    result = np.empty(2 * len(tables) + headers * (_HEADER_BYTES // 4 + 1), np.int32)
    address = address_of(result)
    latest = np.zeros(for_half_words * (min(dimension, 1 << SOURCE_BITS) + DIAGONAL_ROWS), np.int64)
    for generator in range(len(directory)):
        table, rows = address_of(tables) + directory[generator, START], directory[generator, ROWS]
        moved[generator, START], first = address - address_of(result), 0
        store_i32(address, 0, _last_source(table, rows) + 1)
        address += 4
        for row in range(1, rows + 1):
            group = table_row(table, first)[0] >> TARGET_BITS
            if row == rows or table_row(table, row)[0] >> TARGET_BITS != group:
                for page in range(pages):
                    address = _write_group(address, table, first, row, page, latest)
                first = row
        for field in range(_HEADER_BYTES // 4):
            store_i32(address, field, 0)
        address += _HEADER_BYTES
    return result[: (address - address_of(result)) // 4], moved
