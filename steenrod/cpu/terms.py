"""Action tables as a CPU reads them: flat lists of a target and four, two or one of its sources.

Most rows have a few sources and a few lanes, so a loop over each row's sources would cost more than
the work in it. A table is a list of groups, each a header and its lists, and ends with a header of
zeros. Targets and sources count from the group's first, in 16 bits.

A fourth list has all the same terms again, as pieces of diagonals, for rows so narrow that eight
fit a vector. Neighbouring monomials mostly differ only in r_1 and r_2, so they tend to have
neighbouring sources, and a piece has about three terms.
"""

from typing import NamedTuple

import numpy as np

from steenrod.algebra.actions import ROWS, START, Int32s, table_row
from steenrod.arrays import Ints
from steenrod.compiled.jit import kernel, portable
from steenrod.compiled.memory import load_i32, load_u8, load_u16, store_i32, store_u8, store_u16
from steenrod.compiled.records import address_of, write

TARGET_BITS, SOURCE_BITS = 11, 15  # that the rows of a group, and their sources, may differ in
DIAGONAL_ROWS, DIAGONAL_BYTES = 8, 4
_HEADER_BYTES = 24


class Group(NamedTuple):
    """The lists lie between these addresses."""

    first_target: int
    first_source: int
    fours: int
    twos: int
    ones: int
    diagonals: int
    stop: int


class Diagonal(NamedTuple):
    """Row `target + i` has the source `source + i`, for each bit i of `chosen`."""

    target: int  # a multiple of DIAGONAL_ROWS
    source: int  # it can be negative
    chosen: int


_DIAGONAL_FIELDS = len(Diagonal._fields)
_SOURCE, _CHOSEN = map(Diagonal._fields.index, ("source", "chosen"))


@portable
def read_group(address: int) -> Group:
    """The one at the start of a table, or at the `stop` of another."""
    header = address + 3 & -4
    lists = header + _HEADER_BYTES
    twos, ones = lists + load_i32(header, 2), lists + load_i32(header, 3)
    diagonals, stop = lists + load_i32(header, 4), lists + load_i32(header, 5)
    return Group(load_i32(header, 0), load_i32(header, 1), lists, twos, ones, diagonals, stop)


@portable
def read_diagonal(entry: int) -> Diagonal:
    target, source = DIAGONAL_ROWS * load_u8(entry, 2), load_u16(entry, 0) - DIAGONAL_ROWS
    return Diagonal(target, source, load_u8(entry, 3))


@portable
def _write_diagonal(entry: int, diagonal: Diagonal) -> None:
    store_u16(entry, 0, diagonal.source + DIAGONAL_ROWS)
    store_u8(entry, 2, diagonal.target // DIAGONAL_ROWS)
    store_u8(entry, 3, diagonal.chosen)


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
def _write_diagonals(entry: int, targets: Ints, ends: Ints, sources: Ints, latest: Ints) -> int:
    """In rounds of one for each vector of targets, so that none waits for the one before it.

    `latest` is scratch, indexed by source. Its spare end takes the negative ones.
    """
    row_of_target = np.full(targets.max() + DIAGONAL_ROWS, -1)
    for row, target in enumerate(targets):
        row_of_target[target] = row
    found, rounds = np.empty((ends[-1], _DIAGONAL_FIELDS), np.int64), np.empty(ends[-1], np.int64)
    round_starts, count = np.zeros(ends[-1] + 1, np.int64), 0
    for target in range(0, targets.max() + 1, DIAGONAL_ROWS):
        first = count
        for i in range(DIAGONAL_ROWS):
            row = row_of_target[target + i]
            for place in range(ends[row], ends[row + 1] if row >= 0 else 0):
                source = sources[place] - i
                number = latest[source]
                if not (first <= number < count and found[number, _SOURCE] == source):
                    number, count = count, count + 1
                    write(found, number, Diagonal(target, source, 0))
                    latest[source], rounds[number] = number, number - first
                    round_starts[number - first + 1] += 1
                found[number, _CHOSEN] ^= 1 << i
    round_starts = np.cumsum(round_starts[: count + 1])
    for number in range(count):
        target, source, chosen = found[number]
        address = entry + DIAGONAL_BYTES * round_starts[rounds[number]]
        _write_diagonal(address, Diagonal(target, source, chosen))
        round_starts[rounds[number]] += 1
    return entry + DIAGONAL_BYTES * count


@kernel
def _write_group(header: int, table: int, first: int, stop: int, page: int, latest: Ints) -> int:
    """Some rows' sources that agree with `page` in their high bits. Returns the next header."""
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
        sizes[1] += (count >> 1 & 1) * entry_bytes(2)
        sizes[2] += (count & 1) * entry_bytes(1)
    if kept == 0:
        return header
    store_i32(header, 0, first_target)
    store_i32(header, 1, first_source)
    for i in range(3):
        store_i32(header, 2 + i, sizes[: i + 1].sum())

    _, _, fours, twos, ones, diagonals, _ = read_group(header)
    end = _write_diagonals(diagonals, targets, ends, sources, latest)
    store_i32(header, 5, end - fours)
    for i, target in enumerate(targets):
        place = ends[i]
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
    # At worst every source is alone in its entry, and on its diagonal.
    headers = len(directory) * (1 + pages * ((dimension >> TARGET_BITS) + 1))
    result = np.empty(2 * len(tables) + headers * (_HEADER_BYTES // 4 + 1), np.int32)
    address = address_of(result)
    latest = np.zeros(min(dimension, 1 << SOURCE_BITS) + DIAGONAL_ROWS, np.int64)
    for generator in range(len(directory)):
        table, rows = address_of(tables) + directory[generator, START], directory[generator, ROWS]
        moved[generator, START], first = address - address_of(result), 0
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
