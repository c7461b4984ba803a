"""Elimination over F_p, with one block of threads for each matrix of a batch.

The rows are taken in order. Each warp finds a row's pivot for itself, so a zero row costs no
barrier. Then the warps share out the other rows, and clear the pivot's column in them.
"""

from gpu.cuda.intrinsics import (
    QUAD_BYTES,
    WARP,
    ballot,
    barrier,
    block_x,
    load_quad,
    shuffle,
    store_quad,
    thread_index,
)
from gpu.cuda.kernels import cooperative
from gpu.resolver.residue_rows import word_residues
from steenrod.device.residue_jobs import (
    EXCLUDED,
    FACTOR_BITS,
    FACTOR_MASK,
    NO_PIVOT,
    EliminateRows,
    inverses,
    prime_of,
    read_elimination,
    residue,
    stride_for,
)
from steenrod.jit.decorators import portable
from steenrod.jit.memory import (
    bit_count,
    divide,
    load_i32,
    load_i64,
    load_u8,
    lowest_bit,
    shift_down,
    store_i32,
    store_i64,
)

THREADS = 512
_WARPS = THREADS // WARP


@portable
def elimination_items(job: EliminateRows) -> int:
    return THREADS


@portable
def _set_up(job: EliminateRows, thread: int) -> None:
    words, width = stride_for(job.columns) >> 3, stride_for(job.rows) >> 3
    for item in range(thread, job.rows * words, THREADS):
        row, word = divide(item, words)
        source = load_i32(job.row_list, row) if job.row_list else row
        store_i64(job.work, item, load_i64(job.source, source * words + word))
    for item in range(thread, job.rows * width if job.combinations else 0, THREADS):
        row, word = divide(item, width)
        store_i64(job.combinations, item, (word == row >> 3) << 8 * (row & 7))
    for column in range(thread, job.columns, THREADS):
        is_excluded = job.excluded and load_i32(job.excluded, column) >= 0
        store_i32(job.pivots, column, EXCLUDED if is_excluded else NO_PIVOT)


@portable
def _last_nonzero(row: int, quads: int, lane: int) -> tuple[int, int]:
    """The last nonzero column of a row and its entry, as a whole warp finds them."""
    while quads > 0:
        word = column = 0
        if lane < quads:
            a, b, c, d = load_quad(row + QUAD_BYTES * (quads - 1 - lane))
            word, column = (d, 24) if d else (c, 16) if c else (b, 8) if b else (a, 0)
        found = ballot(word != 0)
        if found:
            for bits in 32, 16, 8:
                if shift_down(word, bits):
                    word, column = shift_down(word, bits), column + (bits >> 3)
            both = shuffle(column << 8 | word, lowest_bit(found))
            return QUAD_BYTES * (quads - 1 - lowest_bit(found)) + (both >> 8), both & 255
        quads -= WARP
    return NO_PIVOT, 0


@portable
def _sum(word: int, other: int, factor: int, field: int) -> int:
    """Eight residues, plus a nonzero multiple of eight others."""
    if prime_of(field) == 2:
        return word ^ other
    word += factor * other
    if prime_of(field) == 3:  # a byte is at most 6, and 11/32 is near enough to 1/3
        return word - 3 * (11 * word >> 5 & 0x0303030303030303)
    return word_residues(word, field)


@portable
def _add_quad(target: int, source: int, factor: int, field: int) -> None:
    (a, b, c, d), (w, x, y, z) = load_quad(target), load_quad(source)
    if w | x | y | z:
        a, b = _sum(a, w, factor, field), _sum(b, x, factor, field)
        store_quad(target, (a, b, _sum(c, y, factor, field), _sum(d, z, factor, field)))


@portable
def _clear(job: EliminateRows, i: int, column: int, first: int, factor: int, field: int) -> None:
    """Add multiples of row i to some of a warp's rows. Each lane has the factor of one of them.

    The quads of all those rows and of their combinations are shared out, so that waits overlap.
    """
    lane, waiting = thread_index() & WARP - 1, ballot(factor != 0)
    own = (column >> 5) + 1
    quads = own + ((i >> 5) + 1 if job.combinations else 0)
    quad, total = lane, bit_count(waiting) * quads
    while total > 0:
        while quad >= quads and waiting:
            quad, waiting = quad - quads, waiting & waiting - 1
        owner = lowest_bit(waiting) & WARP - 1
        chosen, row = shuffle(factor, owner), first + owner * _WARPS
        if waiting:
            start = job.work if quad < own else job.combinations - QUAD_BYTES * own
            stride = stride_for(job.columns if quad < own else job.rows)
            start += QUAD_BYTES * quad
            _add_quad(start + row * stride, start + i * stride, chosen, field)
        quad, total = quad + WARP, total - WARP


@portable
def _eliminate(
    _threads: int, jobs: int, _warps: int, low: int, _high: int, _each: int, field: int
) -> None:
    job, thread = read_elimination(jobs, low + block_x()), thread_index()
    stride, width, inverse_table = stride_for(job.columns), stride_for(job.rows), inverses(field)
    warp, lane = thread >> 5, thread & WARP - 1
    _set_up(job, thread)
    barrier()
    for i in range(job.rows):
        column, lead = _last_nonzero(job.work + i * stride, stride >> 5, lane)
        if thread == 0:
            store_i32(job.pivots, job.columns + i, column)
            if column >= 0:
                store_i32(job.pivots, column, i)
        if column < 0:
            continue
        scale = prime_of(field) - (inverse_table >> FACTOR_BITS * lead & FACTOR_MASK)
        for first in range(warp + (0 if job.combinations else i + 1), job.rows, THREADS):
            own = first + lane * _WARPS
            entry = load_u8(job.work, own * stride + column) if own < job.rows and own != i else 0
            _clear(job, i, column, first, residue(scale * entry, field), field)
        barrier()
    barrier()
    for i in range(warp, job.rows if job.combinations else 0, _WARPS):  # make each pivot 1
        column = load_i32(job.pivots, job.columns + i)
        lead = load_u8(job.work, i * stride + column) if column >= 0 else 1
        extra = (inverse_table >> FACTOR_BITS * lead & FACTOR_MASK) - 1
        row = job.combinations + i * width
        for at in range(row + QUAD_BYTES * lane, row + (width if extra else 0), QUAD_BYTES * WARP):
            _add_quad(at, at, extra, field)


ELIMINATE_ROWS = cooperative(_eliminate, THREADS, blocks_per_processor=2)
