"""Multiplying rows by an algebra generator, as a sum of shuffles of bytes.

A CPU's action table is a list of *shuffles*. Each takes one vector of the source, moves its bytes
about, multiplies them, and adds the result to one vector of the target. The table has their number
and the two places of each, as int32s, and from the next multiple of SHUFFLE_BYTES their vectors.
"""

import numpy as np

from steenrod.arrays import Int32s, Ints, round_up
from steenrod.cpu.residues.sums import fill_with_zeros
from steenrod.device.residue_jobs import (
    FACTOR_BITS,
    FACTOR_MASK,
    ActOnRows,
    next_with,
    prime_of,
    read_row_act,
    residue,
    segment_number,
    stride_for,
)
from steenrod.jit.decorators import kernel, portable
from steenrod.jit.hints import stay_out_of_line, unvectorised
from steenrod.jit.memory import divide, load_i32, load_i64, store_i32, store_i64, store_u8
from steenrod.jit.octets import (
    VECTOR,
    common_bits,
    different_bits,
    each_times,
    less_if_possible,
    load_vector,
    nonzero_bytes,
    odd_remainder,
    picked,
    plus,
    store_vector,
    zero_vector,
)
from steenrod.jit.records import address_of, keep_alive

SHUFFLE_BYTES = 2 * VECTOR  # the places to pick, and the factors
_STEP_BYTES = 32
_MOST_LOOKED_UP = 5  # up to this odd prime, all products fit a vector, and factors are times p
_FAR = 1 << 30


@portable
def _first_shuffle(count: int) -> int:
    return round_up(4 + 8 * count, SHUFFLE_BYTES)


@kernel
def _write_shuffles(table: Int32s, rows: int, scale: int, heads: int, shuffles: int) -> int:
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
                        store_u8(at, VECTOR, (entry & FACTOR_MASK) * scale)
            if heads:
                store_i32(heads, 2 * count, top + is_later)
                store_i32(heads, 2 * count + 1, least)
            count, is_later = count + 1, 1
    return count


@kernel
def as_shuffles(tables: Int32s, starts: Ints, rows: Ints, p: int) -> tuple[Int32s, Ints]:
    """Turn tables by rows into tables of shuffles. `starts` counts int32s, with -1 for none."""
    counts, result, nowhere = np.zeros_like(starts), np.full_like(starts, -1), int(np.int64(0))
    used, scale = 0, p if 2 < p <= _MOST_LOOKED_UP else 1
    for i in range(len(starts)):
        if starts[i] >= 0:
            counts[i] = _write_shuffles(tables[starts[i] :], rows[i], scale, nowhere, nowhere)
            result[i] = used >> 2
            used += _first_shuffle(counts[i]) + counts[i] * SHUFFLE_BYTES
    memory = np.zeros(used >> 2, np.int32)
    for i in range(len(starts)):
        if starts[i] >= 0:
            memory[result[i]], at = counts[i], address_of(memory) + 4 * result[i]
            _write_shuffles(
                tables[starts[i] :], rows[i], scale, at + 4, at + _first_shuffle(counts[i])
            )
    return memory, result


@portable
def _list_steps(job: ActOnRows, steps: int, room: int) -> int:
    """List the shuffles of a whole row, if there is room, and count them.

    A step has its place in the source and in the target, the place of what it adds to, and the
    shuffle. The first step of a vector adds to the zeros before the target, and so overwrites.
    """
    count = i = j = 0
    source = segment_number(job.source_layout, 0)
    while source.offset < job.source_length:
        i = next_with(job.layout, source.key, i)
        segment = segment_number(job.layout, i)
        table = load_i64(job.actions, segment.piece) if segment.key == source.key else 0
        if table:
            shuffles, into, out_of = load_i32(table, 0), segment.offset, source.offset
            at, count = steps + _STEP_BYTES * count, count + segment.rank * shuffles
            k, first = 0, table + _first_shuffle(shuffles)
            while at < steps + _STEP_BYTES * min(count, room):
                head = load_i32(table, 1 + 2 * k)
                store_i64(at, 0, out_of + load_i32(table, 2 + 2 * k))
                store_i64(at, 1, into + (head & -2))
                store_i64(at, 2, (into + head - 1 + VECTOR) * (head & 1) - VECTOR)
                store_i64(at, 3, first + k * SHUFFLE_BYTES)
                is_last = unvectorised(k + 1 == shuffles)  # without a branch
                into, out_of = (
                    into + is_last * segment.dimension,
                    out_of + is_last * source.dimension,
                )
                at, k = at + _STEP_BYTES, (k + 1) * (1 - is_last)
        j += 1
        source = segment_number(job.source_layout, j)
    return count


@portable
def _run_steps(steps: int, count: int, product: int, source: int, p: int) -> None:
    products = load_vector(product, -2 * VECTOR)
    for step in range(steps, steps + _STEP_BYTES * count, _STEP_BYTES):
        shuffle, before = load_i64(step, 3), load_vector(product, load_i64(step, 2))
        moved = picked(load_vector(source, load_i64(step, 0)), load_vector(shuffle, 0))
        factors = load_vector(shuffle, VECTOR)
        if p == 2:
            total = different_bits(before, common_bits(moved, factors))
        elif p <= _MOST_LOOKED_UP:
            total = less_if_possible(plus(before, picked(products, plus(moved, factors))), p)
        else:
            total = odd_remainder(plus(before, each_times(moved, factors)), p)
        store_vector(product + load_i64(step, 1), total)


@portable
def _is_zero(row: int, length: int) -> bool:
    at = 0
    while at < length and nonzero_bytes(row, at) == 0:
        at += VECTOR
    return at >= length


@kernel
def _run_acts(
    jobs: int, first: int, stop: int, p: int, steps: int, room: int, product: int
) -> tuple[int, int]:
    """Run jobs up to one that has more steps than there is room for. Return it, and their count."""
    stay_out_of_line()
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
            if listed != (job.layout, job.source_layout, job.actions):
                count, listed = (
                    _list_steps(job, steps, room),
                    (job.layout, job.source_layout, job.actions),
                )
                if count > room:
                    return number, count
            # The compiler makes a loop of its own for each of these cases.
            if p == 2:
                _run_steps(steps, count, product, source, 2)
            elif p <= _MOST_LOOKED_UP:
                _run_steps(steps, count, product, source, min(max(p, 3), _MOST_LOOKED_UP))
            else:
                _run_steps(steps, count, product, source, p)
            for at in range(0, stride, VECTOR):
                before = load_vector(target, at) if job.accumulate else zero_vector()
                total = plus(before, load_vector(product, at))
                store_vector(target + at, less_if_possible(total, p))
                store_vector(product + at, zero_vector())
    return stop, 0


@kernel
def run_row_acts(jobs: int, first: int, stop: int, field: int) -> None:
    p, longest = prime_of(field), 0
    for number in range(first, stop):
        longest = max(longest, stride_for(read_row_act(jobs, number).length))
    # Before the product of one row lie the table of products of residues, and zeros.
    memory, room = np.zeros(longest + 4 * VECTOR, np.uint8), longest
    product = round_up(address_of(memory), VECTOR) + 2 * VECTOR
    for i in range(p * p if p <= _MOST_LOOKED_UP else 0):
        store_u8(product - 2 * VECTOR, i, residue(divide(i, p)[0] * i, field))
    while first < stop:
        steps = np.empty(room * _STEP_BYTES, np.uint8)
        first, needed = _run_acts(jobs, first, stop, p, address_of(steps), room, product)
        keep_alive(steps)
        room = 2 * needed
    keep_alive(memory)
