"""Action tables as a CPU reads them: flat lists of a target and four, two or one of its sources.

Most rows have a few sources and a few lanes, so a loop over each row's sources would cost more than
the work in it. A table is a list of groups, each a header and its three lists, and ends with a
header of zeros. Targets and sources count from the group's first, in 16 bits.
"""

from typing import NamedTuple

import numpy as np

from steenrod.algebra.actions import ROWS, START, Int32s, table_row
from steenrod.arrays import Ints
from steenrod.compiled.jit import kernel, portable
from steenrod.compiled.memory import load_i32, store_i32, store_u16
from steenrod.compiled.records import address_of

TARGET_BITS, SOURCE_BITS = 12, 16  # that the rows of a group, and their sources, may differ in
_HEADER_BYTES = 20


class Group(NamedTuple):
    """The lists lie between these addresses."""

    first_target: int
    first_source: int
    fours: int
    twos: int
    ones: int
    stop: int


@portable
def read_group(address: int) -> Group:
    """The one at the start of a table, or at the `stop` of another."""
    header = address + 3 & -4
    lists = header + _HEADER_BYTES
    twos, ones, stop = load_i32(header, 2), load_i32(header, 3), load_i32(header, 4)
    return Group(
        load_i32(header, 0), load_i32(header, 1), lists, lists + twos, lists + ones, lists + stop
    )


@portable
def entry_bytes(terms: int) -> int:
    return 2 * (1 + terms)


@portable
def _write_entry(address: int, target: int, sources: Ints, first: int, terms: int) -> int:
    store_u16(address, 0, target & (1 << TARGET_BITS) - 1)
    for term in range(terms):
        store_u16(address, 1 + term, sources[first + term])
    return address + entry_bytes(terms)


@kernel
def _write_group(header: int, table: int, first: int, stop: int, page: int) -> int:
    """Some rows' sources that agree with `page` in their high bits. Returns the next header."""
    sources = np.empty(table_row(table, stop - 1)[2] - table_row(table, first)[1], np.int64)
    ends, sizes, kept = np.zeros(stop - first + 1, np.int64), np.zeros(3, np.int64), 0
    for i in range(stop - first):
        _, start, end = table_row(table, first + i)
        for entry in range(start, end):
            sources[kept] = load_i32(table, entry)
            kept += sources[kept] >> SOURCE_BITS == page
        ends[i + 1], count = kept, kept - ends[i]
        sizes[0] += (count >> 2) * entry_bytes(4)
        sizes[1] += (count >> 1 & 1) * entry_bytes(2)
        sizes[2] += (count & 1) * entry_bytes(1)
    if kept == 0:
        return header
    store_i32(header, 0, table_row(table, first)[0] & -(1 << TARGET_BITS))
    store_i32(header, 1, page << SOURCE_BITS)
    for i in range(3):
        store_i32(header, 2 + i, sizes[: i + 1].sum())

    _, _, fours, twos, ones, end = read_group(header)
    for i in range(stop - first):
        target, place = table_row(table, first + i)[0], ends[i]
        while ends[i + 1] - place >= 4:
            fours, place = _write_entry(fours, target, sources, place, 4), place + 4
        if ends[i + 1] - place >= 2:
            twos, place = _write_entry(twos, target, sources, place, 2), place + 2
        if ends[i + 1] > place:
            ones = _write_entry(ones, target, sources, place, 1)
    return end + 3 & -4


@kernel
def as_terms(tables: Int32s, directory: Ints, dimension: int) -> tuple[Int32s, Ints]:
    """Convert what `action_tables` gives, where all targets and sources are below `dimension`."""
    pages, moved = (dimension >> SOURCE_BITS) + 1, directory.copy()
    # At worst every source is alone in its entry.
    headers = len(directory) * (1 + pages * ((dimension >> TARGET_BITS) + 1))
    result = np.empty(len(tables) + headers * (_HEADER_BYTES // 4 + 1), np.int32)
    address = address_of(result)
    for generator in range(len(directory)):
        table, rows = address_of(tables) + directory[generator, START], directory[generator, ROWS]
        moved[generator, START], first = address - address_of(result), 0
        for row in range(1, rows + 1):
            group = table_row(table, first)[0] >> TARGET_BITS
            if row == rows or table_row(table, row)[0] >> TARGET_BITS != group:
                for page in range(pages):
                    address = _write_group(address, table, first, row, page)
                first = row
        for field in range(_HEADER_BYTES // 4):
            store_i32(address, field, 0)
        address += _HEADER_BYTES
    return result[: (address - address_of(result)) // 4], moved
