"""The kernels on rows of residues, but for elimination. See steenrod/device/residue_jobs.py.

A word holds eight residues, which are multiplied and added together while each sum fits a byte.
"""

from gpu.cuda.intrinsics import WARP
from gpu.cuda.kernels import Kernel, per_thread
from gpu.resolver.items import locate
from steenrod.arrays import ceil_div
from steenrod.device.residue_jobs import (
    FACTOR_BITS,
    FACTOR_MASK,
    ActOnRows,
    ChangeBasis,
    GatherRows,
    LayOutRow,
    MultiplyRows,
    PackRows,
    ScatterRows,
    coefficient,
    lay_out_row,
    packed_word,
    position_of,
    prime_of,
    read_basis_change,
    read_lay_out,
    read_packing,
    read_row_act,
    read_row_gather,
    read_row_product,
    read_row_scatter,
    residue,
    segment_at,
    segment_with,
    stride_for,
    terms_to_a_byte,
)
from steenrod.jit.decorators import portable
from steenrod.jit.memory import (
    divide,
    load_i32,
    load_i64,
    load_u8,
    shift_down,
    store_i64,
    store_u8,
)

TOGETHER = 4  # rows, which share the loads of a table or of a right factor
ACT_ROWS = 4 * TOGETHER  # for one thread, which share the search for their segment
_ACT_SPAN = 4 * WARP
_ONES, _EVEN = 0x0101010101010101, 0x00FF00FF00FF00FF


@portable
def word_residues(word: int, field: int) -> int:
    """Each byte of a word, mod p. The quotients by Barrett's method can be one too small."""
    p, reciprocal = prime_of(field), field >> 32
    if p == 2:
        return word & _ONES
    even, odd = (word & _EVEN) * reciprocal, (shift_down(word, 8) & _EVEN) * reciprocal
    word -= (shift_down(even, 8) & _EVEN | odd & ~_EVEN) * p
    return word - (shift_down(word + (128 - p) * _ONES, 7) & _ONES) * p


@portable
def lay_out_items(job: LayOutRow) -> int:
    return 1


@portable
def _lay_out(
    thread: int, jobs: int, warps: int, low: int, high: int, each: int, field: int
) -> None:
    number, item = locate(thread, warps, low, high, each)
    if item == 0:
        lay_out_row(read_lay_out(jobs, number))


@portable
def row_act_items(job: ActOnRows) -> int:
    """An item is a few coefficients, WARP apart, of several rows."""
    return ceil_div(job.rows, ACT_ROWS) * ceil_div(job.length, _ACT_SPAN) * WARP


@portable
def _put(job: ActOnRows, row: int, at: int, total: int, field: int) -> None:
    if row < job.rows and (total or not job.accumulate):
        at += row * stride_for(job.length)
        total += load_u8(job.target, at) if job.accumulate else 0
        store_u8(job.target, at, residue(total, field))


@portable
def _act_on_coefficient(
    job: ActOnRows, group: int, at: int, sources: int, table: int, start: int, stop: int, field: int
) -> None:
    """Sum some entries of a table, for one coefficient of a group of rows."""
    stride, row = stride_for(job.source_length), group * ACT_ROWS
    while row < min((group + 1) * ACT_ROWS, job.rows):
        a = b = c = d = 0
        more, k = job.rows - 1 - row, start  # beyond the last row, that one is read again
        second, third, fourth = min(more, 1) * stride, min(more, 2) * stride, min(more, 3) * stride
        while k < stop:
            entry, k = load_i32(table, k), k + 1
            first, factor = sources + row * stride + (entry >> FACTOR_BITS), entry & FACTOR_MASK
            a, b = a + factor * load_u8(first, 0), b + factor * load_u8(first, second)
            c, d = c + factor * load_u8(first, third), d + factor * load_u8(first, fourth)
        _put(job, row, at, a, field)
        _put(job, row + 1, at, b, field)
        _put(job, row + 2, at, c, field)
        _put(job, row + 3, at, d, field)
        row += TOGETHER


@portable
def _act(thread: int, jobs: int, warps: int, low: int, high: int, each: int, field: int) -> None:
    number, item = locate(thread, warps, low, high, each)
    job = read_row_act(jobs, number)
    group, span = divide(item >> 5, ceil_div(job.length, _ACT_SPAN))
    at = span * _ACT_SPAN + (item & WARP - 1)
    last = min(at + _ACT_SPAN, stride_for(job.length))
    # What is known of the segment that ends at `end`.
    offset = end = dimension = table = sources = source_dimension = 0
    while at < last:
        if at >= end:
            table = 0
            if at < job.length and job.source_length:
                segment = segment_at(job.layout, at)
                offset, dimension = segment.offset, segment.dimension
                end, table = offset + segment.rank * dimension, load_i64(job.actions, segment.piece)
                if table:
                    source = segment_with(job.source_layout, segment.key)
                    sources, source_dimension = job.source + source.offset, source.dimension
                    table *= source.offset < job.source_length
        start = stop = h = 0
        if table:
            h, monomial = divide(at - offset, dimension)
            start, stop = load_i32(table, monomial), load_i32(table, monomial + 1)
        if start < stop or not job.accumulate:
            own = sources + h * source_dimension
            _act_on_coefficient(job, group, at, own, table, start, stop, field)
        at += WARP


@portable
def row_product_items(job: MultiplyRows) -> int:
    """An item is one word of several rows."""
    return ceil_div(job.rows, TOGETHER) * (stride_for(job.length) >> 3)


@portable
def _put_word(job: MultiplyRows, row: int, word: int, value: int, field: int) -> None:
    if row < job.rows:
        word += row * (stride_for(job.length) >> 3)
        if job.accumulate:
            value = word_residues(value + load_i64(job.target, word), field)
        store_i64(job.target, word, value)


@portable
def _multiply(
    thread: int, jobs: int, warps: int, low: int, high: int, each: int, field: int
) -> None:
    number, item = locate(thread, warps, low, high, each)
    job = read_row_product(jobs, number)
    if item >= row_product_items(job):
        return
    words, most = stride_for(job.length) >> 3, terms_to_a_byte(prime_of(field))
    group, word = divide(item, words)
    row, step = group * TOGETHER, job.left_stride
    left, more = job.left + row * step, job.rows - 1 - row
    second, third, fourth = min(more, 1) * step, min(more, 2) * step, min(more, 3) * step
    a = b = c = d = k = 0
    while k < job.inner:
        stop = min(k + most, job.inner)
        while k < stop:
            chosen = load_i32(job.row_list, k) if job.row_list else k
            right = load_i64(job.right, chosen * words + word) if chosen >= 0 else 0
            a, b = a + right * load_u8(left, k), b + right * load_u8(left, second + k)
            c, d = c + right * load_u8(left, third + k), d + right * load_u8(left, fourth + k)
            k += 1
        a, b = word_residues(a, field), word_residues(b, field)
        c, d = word_residues(c, field), word_residues(d, field)
    _put_word(job, row, word, a, field)
    _put_word(job, row + 1, word, b, field)
    _put_word(job, row + 2, word, c, field)
    _put_word(job, row + 3, word, d, field)


@portable
def coefficient_items(job: GatherRows | ScatterRows | ChangeBasis) -> int:
    return job.rows * stride_for(job.length)


@portable
def _in_whole_basis(layout: int, whole_layout: int, positions: int, at: int) -> tuple[int, int]:
    """Where a coefficient of a coset lies in the whole basis, and the residue that goes with it."""
    segment = segment_at(layout, at)
    whole = segment_with(whole_layout, segment.key)
    h, monomial = divide(at - segment.offset, segment.dimension)
    position, factor = position_of(positions, segment, monomial)
    return whole.offset + h * whole.dimension + position, factor


@portable
def _gather(thread: int, jobs: int, warps: int, low: int, high: int, each: int, field: int) -> None:
    number, item = locate(thread, warps, low, high, each)
    job, value = read_row_gather(jobs, number), 0
    row, at = divide(item, stride_for(job.length))
    if at < job.length:
        position, factor = _in_whole_basis(job.layout, job.source_layout, job.positions, at)
        value = factor * coefficient(
            job.source + row * job.source_stride, position, job.source_shift
        )
    store_u8(job.target, item, residue(value * job.factor, field))


@portable
def _scatter(
    thread: int, jobs: int, warps: int, low: int, high: int, each: int, field: int
) -> None:
    number, item = locate(thread, warps, low, high, each)
    job = read_row_scatter(jobs, number)
    value = load_u8(job.source, item)
    if value:
        row, at = divide(item, stride_for(job.length))
        position = _in_whole_basis(job.layout, job.target_layout, job.positions, at)[0]
        store_u8(job.target, row * job.target_stride + position, value)
        store_u8(job.by_lane, item - at + load_i32(job.lanes, at), value)


@portable
def _change(thread: int, jobs: int, warps: int, low: int, high: int, each: int, field: int) -> None:
    number, item = locate(thread, warps, low, high, each)
    job, total = read_basis_change(jobs, number), 0
    at = divide(item, stride_for(job.length))[1]
    if at < job.length:
        segment = segment_at(job.layout, at)
        monomial = divide(at - segment.offset, segment.dimension)[1]
        for k in range(segment.dimension):
            factor = load_u8(job.source, item - monomial + k)
            if factor:
                total += factor * load_u8(load_i64(job.images, segment.first + k), monomial)
    store_u8(job.target, item, residue(total, field))


@portable
def packing_items(job: PackRows) -> int:
    return job.rows * job.words


@portable
def _pack(thread: int, jobs: int, warps: int, low: int, high: int, each: int, field: int) -> None:
    number, item = locate(thread, warps, low, high, each)
    job = read_packing(jobs, number)
    if item < packing_items(job):
        row, word = divide(item, job.words)
        store_i64(job.target, item, packed_word(job, row, word))


ACT_ON_ROWS, MULTIPLY_ROWS = (
    Kernel(each, block=128, blocks_per_processor=6) for each in (_act, _multiply)
)
LAY_OUT_ROW = per_thread(_lay_out)
GATHER_ROWS, SCATTER_ROWS = map(per_thread, (_gather, _scatter))
CHANGE_BASIS, PACK_ROWS = map(per_thread, (_change, _pack))
