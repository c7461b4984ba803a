"""Action tables as a CPU reads them: a flat list of (target, source) pairs.

Most rows have one or two sources and a few lanes, so a loop over each row's sources would cost more
than the work in it. A table is an int32 array of groups. Each is its number of pairs, its first
target, and the pairs; a number 0 ends the table. A group lists every row's first source, then every
second one, and so on, so that neighbouring pairs do not wait for each other's target.
"""

import numpy as np

from steenrod.algebra.actions import GROUP_BITS, ROWS, START, Int32s, table_row
from steenrod.arrays import Ints
from steenrod.compiled.jit import kernel, portable
from steenrod.compiled.memory import load_i32, load_u32
from steenrod.compiled.records import address_of

MOST_SOURCES = 1 << (32 - GROUP_BITS)  # the Steenrod algebra passes this near degree 750
HEADER_BYTES, PAIR_BYTES = 8, 4


@portable
def read_group(group: int) -> tuple[int, int, int]:
    """The first target of the group at this address, and where its pairs start and stop."""
    pairs = group + HEADER_BYTES
    return load_i32(group, 1), pairs, pairs + PAIR_BYTES * load_i32(group, 0)


@portable
def read_pair(address: int) -> tuple[int, int]:
    """The target, counted from its group's first, and the source."""
    pair = load_u32(address, 0)
    return pair & (1 << GROUP_BITS) - 1, pair >> GROUP_BITS


@portable
def _write_group(result: Int32s, used: int, table: int, first: int, stop: int) -> int:
    first_target = table_row(table, first)[0] & -(1 << GROUP_BITS)
    count, term = 0, 0
    while first < stop:
        for row in range(first, stop):
            target, start, end = table_row(table, row)
            if start + term < end:
                source = load_i32(table, start + term)
                result[used + 2 + count] = source << GROUP_BITS | target - first_target
                count += 1
            elif row == first:  # short rows come first
                first += 1
        term += 1
    result[used], result[used + 1] = count, first_target
    return used + 2 + count


@kernel
def as_pairs(tables: Int32s, directory: Ints) -> tuple[Int32s, Ints]:
    """Convert what `action_tables` gives."""
    result, used = np.zeros(len(tables) + 2, np.int32), 0
    moved = directory.copy()
    for generator in range(len(directory)):
        table, rows = address_of(tables) + directory[generator, START], directory[generator, ROWS]
        moved[generator, START], first = 4 * used, 0
        for row in range(1, rows + 1):
            group = table_row(table, first)[0] >> GROUP_BITS
            if row == rows or table_row(table, row)[0] >> GROUP_BITS != group:
                used, first = _write_group(result, used, table, first, row), row
        used += rows > 0
    return result[: used + 2], moved
