"""Elimination over F_p, with one block of threads for each matrix of a batch.

The rows are taken in order. Each warp finds a row's pivot for itself, so a zero row costs no
barrier. Then the warps share out the other rows, and clear the pivot's column in them.
"""

from gpu.cuda.intrinsics import WARP, ballot, barrier, block_x, shuffle, thread_index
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
def _last_nonzero(row: int, words: int, lane: int) -> tuple[int, int]:
    """The last nonzero column of a row and its entry, as a whole warp finds them."""
    while words > 0:
        word = load_i64(row, words - 1 - lane) if lane < words else 0
        found = ballot(word != 0)
        if found:
            word, column = shuffle(word, lowest_bit(found)), 8 * (words - 1 - lowest_bit(found))
            while shift_down(word, 8):
                word, column = shift_down(word, 8), column + 1
            return column, word
        words -= WARP
    return NO_PIVOT, 0


@portable
def _add_row(target: int, source: int, words: int, factor: int, lane: int, field: int) -> None:
    """Two words at a time, so that their waits overlap."""
    word = lane
    while word < words:
        other = word + WARP if word + WARP < words else word
        first = load_i64(target, word) + factor * load_i64(source, word)
        second = load_i64(target, other) + factor * load_i64(source, other)
        store_i64(target, word, word_residues(first, field))
        if other != word:
            store_i64(target, other, word_residues(second, field))
        word += 2 * WARP


@portable
def _eliminate(
    _threads: int, jobs: int, _warps: int, low: int, _high: int, _each: int, field: int
) -> None:
    job, thread, inverse_table = (
        read_elimination(jobs, low + block_x()),
        thread_index(),
        inverses(field),
    )
    stride, width, combinations = stride_for(job.columns), stride_for(job.rows), job.combinations
    warp, lane = thread >> 5, thread & WARP - 1
    _set_up(job, thread)
    barrier()
    for i in range(job.rows):
        row = job.work + i * stride
        column, lead = _last_nonzero(row, stride >> 3, lane)
        if thread == 0:
            store_i32(job.pivots, job.columns + i, column)
            if column >= 0:
                store_i32(job.pivots, column, i)
        if column < 0:
            continue
        scale = prime_of(field) - (inverse_table >> FACTOR_BITS * lead & FACTOR_MASK)
        for first in range(warp + (0 if combinations else i + 1), job.rows, THREADS):
            own = first + lane * _WARPS
            entry = load_u8(job.work, own * stride + column) if own < job.rows and own != i else 0
            waiting = ballot(entry != 0)
            while waiting:
                factor = residue(scale * shuffle(entry, lowest_bit(waiting)), field)
                j, waiting = first + lowest_bit(waiting) * _WARPS, waiting & waiting - 1
                _add_row(job.work + j * stride, row, (column >> 3) + 1, factor, lane, field)
                if combinations:
                    into, out_of = combinations + j * width, combinations + i * width
                    _add_row(into, out_of, (i >> 3) + 1, factor, lane, field)
        barrier()
    barrier()
    for i in range(warp, job.rows if combinations else 0, _WARPS):  # make each pivot 1
        column = load_i32(job.pivots, job.columns + i)
        lead = load_u8(job.work, i * stride + column) if column >= 0 else 1
        extra = (inverse_table >> FACTOR_BITS * lead & FACTOR_MASK) - 1
        if extra:
            row = combinations + i * width
            _add_row(row, row, width >> 3, extra, lane, field)


ELIMINATE_ROWS = cooperative(_eliminate, THREADS, blocks_per_processor=2)
