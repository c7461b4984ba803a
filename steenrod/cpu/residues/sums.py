"""Sums of multiples of rows of residues: products, changes of basis and elimination."""

from typing import Any

import numpy as np

from steenrod.device.residue_jobs import (
    EXCLUDED,
    FACTOR_BITS,
    FACTOR_MASK,
    NO_PIVOT,
    EliminateRows,
    inverses,
    prime_of,
    read_basis_change,
    read_elimination,
    read_row_product,
    residue,
    segment_number,
    stride_for,
    terms_to_a_byte,
)
from steenrod.jit.decorators import kernel, portable
from steenrod.jit.hints import stay_out_of_line
from steenrod.jit.memory import (
    load_i32,
    load_i64,
    load_u8,
    lowest_bit,
    store_i32,
    store_i64,
    store_u8,
)
from steenrod.jit.octets import (
    VECTOR,
    copy_bytes,
    less_if_possible,
    load_vector,
    low_bits,
    nonzero_bytes,
    odd_remainder,
    plus,
    store_vector,
    times,
    zero_vector,
)
from steenrod.jit.records import address_of, keep_alive

_STRIP = 2048  # so many columns of a product are finished together, while they are in the cache


@portable
def _reduced(total: Any, p: int) -> Any:
    """A vector of residues plus one of products of two residues, mod p."""
    if p == 2:
        return low_bits(total, 1)
    if p == 3:
        return less_if_possible(less_if_possible(total, 3), 3)
    return odd_remainder(total, p)


@portable
def _remainder(total: Any, p: int) -> Any:
    return low_bits(total, 1) if p == 2 else odd_remainder(total, p)


@portable
def fill_with_zeros(target: int, nbytes: int) -> None:
    for at in range(target, target + nbytes, VECTOR):
        store_vector(at, zero_vector())


@portable
def _add_terms(target: int, terms: int, count: int, start: int, stop: int, p: int) -> None:
    """Add to some columns of a row. Each term is the address of a row, and a factor."""
    most, at = terms_to_a_byte(p), start
    while at + 4 * VECTOR <= stop:
        a, b = load_vector(target, at), load_vector(target, at + VECTOR)
        c, d = load_vector(target, at + 2 * VECTOR), load_vector(target, at + 3 * VECTOR)
        k = 0
        while k < count:
            last = min(k + most, count)
            while k < last:
                row, factor, k = load_i64(terms, 2 * k) + at, load_i64(terms, 2 * k + 1), k + 1
                a = plus(a, times(load_vector(row, 0), factor))
                b = plus(b, times(load_vector(row, VECTOR), factor))
                c = plus(c, times(load_vector(row, 2 * VECTOR), factor))
                d = plus(d, times(load_vector(row, 3 * VECTOR), factor))
            a, b, c, d = _remainder(a, p), _remainder(b, p), _remainder(c, p), _remainder(d, p)
        store_vector(target + at, a)
        store_vector(target + at + VECTOR, b)
        store_vector(target + at + 2 * VECTOR, c)
        store_vector(target + at + 3 * VECTOR, d)
        at += 4 * VECTOR
    while at < stop:
        a, k = load_vector(target, at), 0
        while k < count:
            last = min(k + most, count)
            while k < last:
                row, factor, k = load_i64(terms, 2 * k), load_i64(terms, 2 * k + 1), k + 1
                a = plus(a, times(load_vector(row, at), factor))
            a = _remainder(a, p)
        store_vector(target + at, a)
        at += VECTOR


@portable
def nonzero_among(row: int, first: int, length: int) -> int:
    """A bit for each nonzero byte of the vector at `first`, in a row of this length."""
    return nonzero_bytes(row, first) & (1 << min(length - first, VECTOR)) - 1


@kernel
def run_row_products(jobs: int, first: int, stop: int, field: int) -> None:
    stay_out_of_line()
    p, longest = prime_of(field), 0
    for number in range(first, stop):
        longest = max(longest, read_row_product(jobs, number).inner)
    memory = np.empty(2 * longest + 2, np.int64)
    terms = address_of(memory)
    for number in range(first, stop):
        job = read_row_product(jobs, number)
        stride = stride_for(job.length)
        for start in range(0, stride, _STRIP):
            end = min(start + _STRIP, stride)
            for i in range(job.rows):
                left, target, count = job.left + i * job.left_stride, job.target + i * stride, 0
                for base in range(0, job.inner, VECTOR):
                    bits = nonzero_among(left, base, job.inner)
                    while bits:
                        k, bits = base + lowest_bit(bits), bits & bits - 1
                        row = load_i32(job.row_list, k) if job.row_list else k
                        store_i64(terms, 2 * count, job.right + row * stride)
                        store_i64(terms, 2 * count + 1, load_u8(left, k))
                        count += row >= 0
                if not job.accumulate:
                    fill_with_zeros(target + start, end - start)
                if count:
                    _add_terms(target, terms, count, start, end, p)
    keep_alive(memory)


@kernel
def run_basis_changes(jobs: int, first: int, stop: int, field: int) -> None:
    stay_out_of_line()
    p, longest = prime_of(field), 0
    for number in range(first, stop):
        longest = max(longest, stride_for(read_basis_change(jobs, number).length))
    memory = np.empty(3 * longest + VECTOR, np.int64)
    terms = address_of(memory)
    sums = terms + 16 * longest
    result = sums + longest  # a segment's last vector may reach beyond the row
    for number in range(first, stop):
        job = read_basis_change(jobs, number)
        stride = stride_for(job.length)
        for row in range(job.rows):
            fill_with_zeros(result, stride)
            i, segment = 0, segment_number(job.layout, 0)
            while segment.offset < job.length:
                width = stride_for(segment.dimension)
                for h in range(segment.rank):
                    at, count = segment.offset + h * segment.dimension, 0
                    source = job.source + row * stride + at
                    for base in range(0, segment.dimension, VECTOR):
                        bits = nonzero_among(source, base, segment.dimension)
                        while bits:
                            k, bits = base + lowest_bit(bits), bits & bits - 1
                            store_i64(terms, 2 * count, load_i64(job.images, segment.first + k))
                            store_i64(terms, 2 * count + 1, load_u8(source, k))
                            count += 1
                    if count:
                        fill_with_zeros(sums, width)
                        _add_terms(sums, terms, count, 0, width, p)
                        for base in range(0, width, VECTOR):
                            store_vector(result + at + base, load_vector(sums, base))
                i += 1
                segment = segment_number(job.layout, i)
            copy_bytes(job.target + row * stride, result, stride)
    keep_alive(memory)


@portable
def _add_row(target: int, source: int, length: int, factor: int, p: int) -> None:
    at = 0
    while at < length:
        total = plus(load_vector(target, at), times(load_vector(source, at), factor))
        store_vector(target + at, _reduced(total, p))
        at += VECTOR


@portable
def _last_nonzero(row: int, stride: int) -> int:
    at = stride - VECTOR
    while at >= 0 and nonzero_bytes(row, at) == 0:
        at -= VECTOR
    if at < 0:
        return NO_PIVOT
    at += VECTOR - 1
    while load_u8(row, at) == 0:
        at -= 1
    return at


@portable
def _eliminate(job: EliminateRows, others: int, inverse_table: int, field: int, p: int) -> None:
    stride, width, combinations = stride_for(job.columns), stride_for(job.rows), job.combinations
    for i in range(job.rows):
        source = job.source + stride * (load_i32(job.row_list, i) if job.row_list else i)
        for at in range(0, stride, VECTOR):
            store_vector(job.work + i * stride + at, load_vector(source, at))
    if combinations:
        fill_with_zeros(combinations, job.rows * width)
        for i in range(job.rows):
            store_u8(combinations, i * width + i, 1)
    for j in range(job.columns):
        is_excluded = job.excluded and load_i32(job.excluded, j) >= 0
        store_i32(job.pivots, j, EXCLUDED if is_excluded else NO_PIVOT)
    for i in range(job.rows):
        row = job.work + i * stride
        column = _last_nonzero(row, stride)
        store_i32(job.pivots, job.columns + i, column)
        if column < 0:
            continue
        store_i32(job.pivots, column, i)
        extra = (inverse_table >> FACTOR_BITS * load_u8(row, column) & FACTOR_MASK) - 1
        if extra:
            _add_row(row, row, column + 1, extra, p)
            if combinations:
                _add_row(combinations + i * width, combinations + i * width, i + 1, extra, p)
        count = 0
        for j in range(0 if combinations else i + 1, job.rows):
            store_i64(others, count, j)
            count += (load_u8(job.work, j * stride + column) != 0) & (j != i)
        for k in range(count):
            j = load_i64(others, k)
            factor = residue(p - load_u8(job.work, j * stride + column), field)
            _add_row(job.work + j * stride, row, column + 1, factor, p)
            if combinations:
                _add_row(combinations + j * width, combinations + i * width, i + 1, factor, p)


@kernel
def run_row_eliminations(jobs: int, first: int, stop: int, field: int) -> None:
    stay_out_of_line()
    p, inverse_table = prime_of(field), inverses(field)
    for number in range(first, stop):
        job = read_elimination(jobs, number)
        others = np.empty(job.rows + 1, np.int64)
        # The compiler makes a loop of its own for each of these cases.
        if p == 2:
            _eliminate(job, address_of(others), inverse_table, field, 2)
        elif p == 3:
            _eliminate(job, address_of(others), inverse_table, field, 3)
        else:
            _eliminate(job, address_of(others), inverse_table, field, p)
        keep_alive(others)
