"""Multiplying rows by an algebra generator, as a sum of shuffles of bytes.

A CPU's action table is a list of *shuffles*. Each takes one vector of the source, moves its bytes
about, multiplies them, and adds the result to one vector of the target. The table has their number
and the two places of each, as int32s, and from the next multiple of SHUFFLE_BYTES their vectors.
"""

import numpy as np

from steenrod.arrays import Int32s, Ints, round_up
from steenrod.cpu.residues.sums import fill_with_zeros, reduced
from steenrod.device.residue_jobs import (
    FACTOR_BITS,
    FACTOR_MASK,
    ActOnRows,
    next_with,
    prime_of,
    read_row_act,
    segment_number,
    stride_for,
)
from steenrod.jit.decorators import kernel, portable
from steenrod.jit.hints import stay_out_of_line
from steenrod.jit.memory import load_i32, load_i64, store_i32, store_i64, store_u8
from steenrod.jit.octets import (
    VECTOR,
    common_bits,
    different_bits,
    each_times,
    less_if_possible,
    load_vector,
    nonzero_bytes,
    picked,
    plus,
    store_vector,
    zero_vector,
)
from steenrod.jit.records import address_of, keep_alive

SHUFFLE_BYTES = 2 * VECTOR  # the places to pick, and the factors
_STEP_WORDS = 4
_FAR = 1 << 30


@portable
def _first_shuffle(count: int) -> int:
    return round_up(4 + 8 * count, SHUFFLE_BYTES)


@kernel
def _write_shuffles(table: Int32s, rows: int, heads: int, shuffles: int) -> int:
    """Count the shuffles of one table by rows. With addresses, write them into zeros too."""
    count, cursors = 0, np.empty(VECTOR, np.int64)
    for top in range(0, rows, VECTOR):
        height, is_later = min(VECTOR, rows - top), 0
        for i in range(height):
            cursors[i] = table[top + i]
        while True:
            least = _FAR
            for i in range(height):
                if cursors[i] < table[top + i + 1]:
                    least = min(least, table[cursors[i]] >> FACTOR_BITS)
            if least == _FAR:
                break
            for i in range(height):
                entry = table[cursors[i]] if cursors[i] < table[top + i + 1] else _FAR
                if entry >> FACTOR_BITS < least + VECTOR:
                    cursors[i] += 1
                    if heads:
                        at = shuffles + count * SHUFFLE_BYTES + i
                        store_u8(at, 0, (entry >> FACTOR_BITS) - least)
                        store_u8(at, VECTOR, entry & FACTOR_MASK)
            if heads:
                store_i32(heads, 2 * count, top + is_later)
                store_i32(heads, 2 * count + 1, least)
            count, is_later = count + 1, 1
    return count


@kernel
def as_shuffles(tables: Int32s, starts: Ints, rows: Ints) -> tuple[Int32s, Ints]:
    """Turn tables by rows into tables of shuffles. `starts` counts int32s, with -1 for none."""
    counts, result, nowhere = np.zeros_like(starts), np.full_like(starts, -1), int(np.int64(0))
    used = 0
    for i in range(len(starts)):
        if starts[i] >= 0:
            counts[i] = _write_shuffles(tables[starts[i] :], rows[i], nowhere, nowhere)
            result[i] = used >> 2
            used += _first_shuffle(counts[i]) + counts[i] * SHUFFLE_BYTES
    memory = np.zeros(used >> 2, np.int32)
    for i in range(len(starts)):
        if starts[i] >= 0:
            memory[result[i]], at = counts[i], address_of(memory) + 4 * result[i]
            _write_shuffles(tables[starts[i] :], rows[i], at + 4, at + _first_shuffle(counts[i]))
    return memory, result


@portable
def _list_steps(job: ActOnRows, steps: int, room: int) -> int:
    """List the shuffles of a whole row, if there is room, and count them.

    A step has its place in the source and in the target, the place of what it adds to, and the
    shuffle. The first step of a vector adds to the zeros before the target, and so overwrites.
    """
    count = i = j = 0
    segment = segment_number(job.layout, 0)
    while segment.offset < job.length:
        table = load_i64(job.actions, segment.piece)
        if table:
            j = next_with(job.source_layout, segment.key, j)
            source, shuffles = segment_number(job.source_layout, j), load_i32(table, 0)
            if source.offset < job.source_length:
                at, count = steps + 8 * _STEP_WORDS * count, count + segment.rank * shuffles
                into, out_of, first = segment.offset, source.offset, _first_shuffle(shuffles)
                for _ in range(segment.rank if count <= room else 0):
                    for k in range(shuffles):
                        head = load_i32(table, 1 + 2 * k)
                        store_i64(at, 0, out_of + load_i32(table, 2 + 2 * k))
                        store_i64(at, 1, into + (head & -2))
                        store_i64(at, 2, into + head - 1 if head & 1 else -VECTOR)
                        store_i64(at, 3, table + first + k * SHUFFLE_BYTES)
                        at += 8 * _STEP_WORDS
                    into, out_of = into + segment.dimension, out_of + source.dimension
        i += 1
        segment = segment_number(job.layout, i)
    return count


@portable
def _run_steps(steps: int, count: int, product: int, source: int, p: int) -> None:
    for step in range(steps, steps + 8 * _STEP_WORDS * count, 8 * _STEP_WORDS):
        shuffle, before = load_i64(step, 3), load_vector(product, load_i64(step, 2))
        moved = picked(load_vector(source, load_i64(step, 0)), load_vector(shuffle, 0))
        if p == 2:
            total = different_bits(before, common_bits(moved, load_vector(shuffle, VECTOR)))
        else:
            total = reduced(plus(before, each_times(moved, load_vector(shuffle, VECTOR))), p)
        store_vector(product + load_i64(step, 1), total)


@portable
def _is_zero(row: int, length: int) -> bool:
    at = 0
    while at < length and nonzero_bytes(row, at) == 0:
        at += VECTOR
    return at >= length


@kernel
def run_row_acts(jobs: int, first: int, stop: int, field: int) -> None:
    stay_out_of_line()
    p, longest = prime_of(field), 0
    for number in range(first, stop):
        longest = max(longest, stride_for(read_row_act(jobs, number).length))
    memory, steps = np.zeros(longest + 3 * VECTOR, np.uint8), np.empty(1 << 12, np.int64)
    product = round_up(address_of(memory), VECTOR) + VECTOR
    count, listed = 0, (0, 0, 0)
    for number in range(first, stop):
        job = read_row_act(jobs, number)
        stride, source_stride = stride_for(job.length), stride_for(job.source_length)
        for row in range(job.rows):
            target, source = job.target + row * stride, job.source + row * source_stride
            if _is_zero(source, source_stride):
                if not job.accumulate:
                    fill_with_zeros(target, stride)
                continue
            while listed != (job.layout, job.source_layout, job.actions):
                count = _list_steps(job, address_of(steps), len(steps) // _STEP_WORDS)
                if count * _STEP_WORDS <= len(steps):
                    listed = job.layout, job.source_layout, job.actions
                else:
                    steps = np.empty(2 * count * _STEP_WORDS, np.int64)
            # The compiler makes a loop of its own for each of these cases.
            if p == 2:
                _run_steps(address_of(steps), count, product, source, 2)
            elif p == 3:
                _run_steps(address_of(steps), count, product, source, 3)
            else:
                _run_steps(address_of(steps), count, product, source, p)
            for at in range(0, stride, VECTOR):
                before = load_vector(target, at) if job.accumulate else zero_vector()
                total = plus(before, load_vector(product, at))
                store_vector(target + at, less_if_possible(total, p))
                store_vector(product + at, zero_vector())
    keep_alive((memory, steps))
