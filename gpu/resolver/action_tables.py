"""The action tables of steenrod/algebra/actions.py, built on the card, the same word for word.

The sources of each target are counted first. That gives the size of every table, and the order of
its rows. Then they are found again, and written.
"""

from typing import NamedTuple

import numpy as np

from gpu.cuda.kernels import per_thread
from gpu.cuda.runtime import CudaDevice
from gpu.resolver.items import job_and_item
from gpu.resolver.job_tables import Launch, groups, offsets_of
from steenrod.algebra.actions import LONG_ROW, ROWS, SORTED_TOGETHER, START, list_sources, table_row
from steenrod.algebra.mod2 import Mod2Algebra
from steenrod.algebra.monomials import GENERATOR_POWER, GENERATOR_SLOT
from steenrod.arrays import WORD_BYTES, Ints, starts
from steenrod.device.backend import Backend, Buffer
from steenrod.device.job_tables import job_table
from steenrod.jit.decorators import portable
from steenrod.jit.memory import load_i32, load_i64, store_i32
from steenrod.jit.records import reader

LENGTHS = LONG_ROW + 1  # by which rows are sorted


class ActionJob(NamedTuple):
    """The table of P^power_slot into one degree. The last three are addresses."""

    power: int
    slot: int
    target_count: int
    rows: int
    first_group: int
    targets: int
    lengths: int  # for each target, how many sources it has
    table: int


_read_job = reader(ActionJob)


@portable
def _count_sources(thread: int, jobs: int, first: int, count: int, index: int, mask: int) -> None:
    number, i = job_and_item(thread, first, count)
    job = _read_job(jobs, number)
    found = list_sources(job.power, job.slot, load_i64(job.targets, i), index, mask, index, 0)
    store_i32(job.lengths, i, found)


@portable
def _count_group(thread: int, jobs: int, first: int, count: int, tallies: int, sums: int) -> None:
    """For each length, find how many rows and sources of the group come before those rows."""
    number, group = job_and_item(thread, first, count)
    job, mine = _read_job(jobs, number), tallies + WORD_BYTES * LENGTHS * thread
    for i in range(group * SORTED_TOGETHER, min((group + 1) * SORTED_TOGETHER, job.target_count)):
        length = load_i32(job.lengths, i)
        if length:
            _tally(mine, length)
    rows = sources = 0
    for length in range(LENGTHS):
        more = load_i32(mine, 2 * length), load_i32(mine, 2 * length + 1)
        store_i32(mine, 2 * length, rows)
        store_i32(mine, 2 * length + 1, sources)
        rows, sources = rows + more[0], sources + more[1]
    store_i32(sums, 2 * thread, rows)
    store_i32(sums, 2 * thread + 1, sources)


@portable
def _tally(tallies: int, length: int) -> tuple[int, int]:
    """Count one more row of this length. Returns the rows and the sources counted before."""
    place = 2 * min(length, LONG_ROW)
    rows, sources = load_i32(tallies, place), load_i32(tallies, place + 1)
    store_i32(tallies, place, rows + 1)
    store_i32(tallies, place + 1, sources + length)
    return rows, sources


@portable
def _place_rows(thread: int, jobs: int, first: int, count: int, tallies: int, sums: int) -> None:
    """`sums` has, for each group, the rows and the sources of all the groups before it."""
    number, group = job_and_item(thread, first, count)
    job, mine = _read_job(jobs, number), tallies + WORD_BYTES * LENGTHS * thread
    first_row = load_i64(sums, 2 * thread) - load_i64(sums, 2 * job.first_group)
    before = load_i64(sums, 2 * job.first_group + 1) - 2 * job.rows - 2
    for i in range(group * SORTED_TOGETHER, min((group + 1) * SORTED_TOGETHER, job.target_count)):
        length = load_i32(job.lengths, i)
        if length:
            row, entry = _tally(mine, length)
            store_i32(job.table, 2 * (first_row + row), i)
            entry += load_i64(sums, 2 * thread + 1) - before
            store_i32(job.table, 2 * (first_row + row) + 1, entry)
    if (group + 1) * SORTED_TOGETHER >= job.target_count:
        store_i32(job.table, 2 * job.rows, 0)
        store_i32(job.table, 2 * job.rows + 1, load_i64(sums, 2 * thread + 3) - before)


@portable
def _write_sources(thread: int, jobs: int, first: int, count: int, index: int, mask: int) -> None:
    number, row = job_and_item(thread, first, count)
    job = _read_job(jobs, number)
    i, start, stop = table_row(job.table, row)
    target, place = load_i64(job.targets, i), job.table + 4 * start
    list_sources(job.power, job.slot, target, index, mask, place, stop - start)


COUNT_SOURCES, COUNT_GROUP = per_thread(_count_sources), per_thread(_count_group, block=64)
PLACE_ROWS, WRITE_SOURCES = per_thread(_place_rows, block=64), per_thread(_write_sources)


def build_action_tables(
    backend: Backend,
    device: CudaDevice,
    algebra: Mod2Algebra,
    generators: Ints,
    targets: tuple[Ints, Ints],
    degrees: range,
) -> tuple[Buffer, Ints]:
    """The tables into some degrees, and their part of the directory. See `ActionTables`."""
    monomials, first = targets[0], targets[1][degrees.start : degrees.stop + 1]
    directory = np.zeros((len(degrees), len(algebra.degrees), 2), np.int64)
    is_wanted = algebra.degrees[generators] <= np.array(degrees)[:, None]
    place, which = np.nonzero(is_wanted & (np.diff(first) > 0)[:, None])
    generator, counts = generators[which], np.diff(first)[place]
    if not len(counts):
        return backend.allocate(0), directory
    group_counts = groups(counts, SORTED_TOGETHER)
    first_groups, group_count = starts(group_counts), int(group_counts.sum())
    _given, (listed, index) = backend.upload_together(
        monomials[first[0] : first[-1]], algebra.index_table
    )
    first_lengths, length_count = offsets_of(counts)
    lengths, sums = backend.allocate(length_count // 2 + 1), backend.allocate(group_count)
    tallies = backend.allocate(LENGTHS * group_count, zero=True)

    def jobs(rows: Ints | int, table: Ints | int) -> Ints:
        return job_table(
            ActionJob,
            power=GENERATOR_POWER[generator],
            slot=GENERATOR_SLOT[generator],
            target_count=counts,
            rows=rows,
            first_group=first_groups[:-1],
            targets=listed + WORD_BYTES * (first[place] - first[0]),
            lengths=lengths.address + 4 * first_lengths,
            table=table,
        )

    Launch(jobs(0, 0), counts).run(device, COUNT_SOURCES, index, algebra.profile.mask)
    Launch(jobs(0, 0), group_counts).run(device, COUNT_GROUP, tallies.address, sums.address)
    by_group = backend.download(sums.address, group_count).view(np.int32).reshape(-1, 2)
    before = np.pad(np.cumsum(by_group, axis=0, dtype=np.int64), ((1, 0), (0, 0)))
    rows, sources = np.diff(before[first_groups], axis=0).T
    offsets, words = offsets_of(rows + 1 + groups(sources, 2))
    buffer, running = backend.allocate(words), backend.upload(before)
    tables = buffer.address + WORD_BYTES * offsets
    placed = jobs(rows, tables)
    Launch(placed, group_counts).run(device, PLACE_ROWS, tallies.address, running.address)
    Launch(placed, rows).run(device, WRITE_SOURCES, index, algebra.profile.mask)
    directory[place, generator, START], directory[place, generator, ROWS] = tables, rows
    return buffer, directory
