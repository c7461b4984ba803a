"""Left multiplication by each generator P^s_t, as a sparse matrix over the Milnor basis.

Sq(T) occurs in P^s_t Sq(S) once for each solution of sum 2^j x_j = 2^s with x_j a submask of
T_(t+j), where S = T - sum_(j >= 0) x_j e_(t+j) + sum_(j >= 1) x_j e_j.

The table of one generator and one degree is an int32 array. It starts with a pair for each nonzero
row: the target, and where in the array its sources start. A last pair closes the list, and the
sources follow. The rows of a group of neighbouring targets are sorted by their number of sources,
which keeps a GPU's warps together.
"""

import numpy as np

from steenrod.algebra.basis import position
from steenrod.algebra.monomials import (
    GENERATOR_DEGREE,
    GENERATOR_POWER,
    GENERATOR_SLOT,
    GENERATORS,
    SLOTS,
)
from steenrod.arrays import Int32s, Ints
from steenrod.jit.decorators import kernel, portable
from steenrod.jit.memory import load_i32, store_i32
from steenrod.jit.records import address_of, keep_alive

GENERATOR_COUNT = len(GENERATORS)
START, ROWS = 0, 1  # the columns of a directory
MOST_SOURCES = 1 << 23  # for 32-bit places. The Steenrod algebra passes this near degree 750.
SORTED_TOGETHER = 1 << 9
LONG_ROW = 31


@portable
def table_row(table: int, row: int) -> tuple[int, int, int]:
    """The target of a row, and the range of its sources in the table at this address."""
    return load_i32(table, 2 * row), load_i32(table, 2 * row + 1), load_i32(table, 2 * row + 3)


@kernel
def _doubled(array: Int32s) -> Int32s:
    result = np.empty(2 * len(array), np.int32)
    for i in range(len(array)):
        result[i] = array[i]
    return result


@portable
def list_sources(s: int, t: int, target: int, index: int, mask: int, at: int, room: int) -> int:
    """How many S the target has under P^s_t. The positions of the first `room` go to the int32s
    at the address `at`.

    This is an odometer over x_1, x_2, ..., and x_0 is whatever they leave of 2^s. Each x_j is kept
    in the word `taken`, in the place of T_(t+j).
    """
    own_shift = (t - 1) * (2 * SLOTS + 2 - t) >> 1  # this is SLOT_SHIFT[t]
    own = target >> own_shift & (1 << SLOTS + 1 - t) - 1
    left, source, taken, count = 1 << s, target, 0, 0
    while True:
        monomial = source - (left << own_shift)
        if left & ~own == 0 and monomial & ~mask == 0:
            if count < room:
                store_i32(at, count, position(index, monomial))
            count += 1
        j, width, low = 1, SLOTS - t, 0
        high = own_shift + width + 1
        while True:
            if j > s or target >> high == 0:
                return count
            available, x = target >> high & (1 << width) - 1, taken >> high & (1 << width) - 1
            step = ((x - available) & available) - x
            if step << j > left:
                step = -x
            taken, left = taken + (step << high), left - (step << j)
            source += (step << low) - (step << high)
            if x + step:
                break
            j, width, low, high = j + 1, width - 1, low + SLOTS + 1 - j, high + width


@kernel
def _sources(generator: int, targets: Ints, index: Ints, mask: int, ends: Ints) -> Int32s:
    """The positions of every S for each target in turn. Those of target i end at ends[i + 1]."""
    s, t = GENERATOR_POWER[generator], GENERATOR_SLOT[generator]
    sources, i = np.empty(4 * len(targets) + 16, np.int32), 0
    while i < len(targets):
        at, room = address_of(sources) + 4 * ends[i], len(sources) - ends[i]
        count = list_sources(s, t, targets[i], address_of(index), mask, at, room)
        if count > room:
            sources = _doubled(sources)
        else:
            ends[i + 1] = ends[i] + count
            i += 1
    return sources


@kernel
def lay_out_rows(table: Int32s, rows: int, lengths: Int32s) -> None:
    """Write the rows of a table, and replace the length of each target by its first entry.

    `rows` counts the lengths that are not zero.
    """
    order, counts = np.empty(SORTED_TOGETHER, np.int32), np.empty(LONG_ROW + 2, np.int32)
    at, entry, listed, places = (
        address_of(table),
        2 * rows + 2,
        address_of(order),
        address_of(counts),
    )
    for first in range(0, len(lengths), SORTED_TOGETHER):
        own, size, used = (
            address_of(lengths) + 4 * first,
            min(SORTED_TOGETHER, len(lengths) - first),
            0,
        )
        for i in range(size):
            used += load_i32(own, i) > 0
        if not used:
            continue
        counts.fill(0)
        for i in range(size):
            counts[np.uint32(min(load_i32(own, i), LONG_ROW) + 1)] += 1
        for length in range(LONG_ROW):
            counts[length + 1] += counts[length]
        for i in range(size):
            length = min(load_i32(own, i), LONG_ROW)
            store_i32(listed, load_i32(places, length), i)
            store_i32(places, length, load_i32(places, length) + 1)
        for k in range(size - used, size):
            i = load_i32(listed, k)
            store_i32(at, 0, first + i)
            store_i32(at, 1, entry)
            length = load_i32(own, i)
            store_i32(own, i, entry)
            at, entry = at + 8, entry + length
    table[2 * rows], table[2 * rows + 1] = 0, entry
    keep_alive((order, counts))


@kernel
def _write_table(table: Int32s, rows: int, sources: Int32s, ends: Ints, renumber: Ints) -> None:
    places = np.empty(len(ends) - 1, np.int32)
    for i in range(len(places)):
        places[i] = ends[i + 1] - ends[i]
    lay_out_rows(table, rows, places)
    for row in range(rows):
        i, entry = table[2 * row], table[2 * row + 1]
        for source in sources[ends[i] : ends[i + 1]]:
            table[entry] = renumber[source] if len(renumber) else source
            entry += 1


@kernel
def action_tables(
    generators: Ints, degree: int, targets: Ints, index: Ints, mask: int, first: Ints, order: Ints
) -> tuple[Int32s, Ints]:
    """The tables of these generators into the given monomials of one degree, and their directory.

    Sources lie in the profile with this `index` and `mask`. They are numbered by position, or, if
    `order` is not empty, by order[first[their degree] + position].
    """
    directory = np.zeros((GENERATOR_COUNT, 2), np.int64)
    tables, used = np.empty(64 * len(targets) + 256, np.int32), 0
    ends = np.zeros(len(targets) + 1, np.int64)
    for generator in generators:
        if GENERATOR_DEGREE[generator] > degree:
            continue
        sources = _sources(generator, targets, index, mask, ends)
        rows = 0
        for i in range(len(targets)):
            rows += ends[i + 1] > ends[i]
        size = 2 * rows + 2 + ends[-1]
        while used + size > len(tables):
            tables = _doubled(tables)
        renumber = order[first[degree - GENERATOR_DEGREE[generator]] :] if len(order) else order
        _write_table(tables[used:], rows, sources, ends, renumber)
        directory[generator, START], directory[generator, ROWS] = 4 * used, rows
        used += size + size % 2
    return tables[:used], directory
