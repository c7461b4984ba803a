"""The sparse kernel.

A thread takes the same 256 lanes of a few target rows, or one word of them if the block is narrow.
Those rows lie 32 apart in the action table. The sources of a row are summed as they lie, and only
their sum is shifted to the target's lanes.
"""

from collections.abc import Callable

import numpy as np

from gpu.cuda.intrinsics import WARP
from gpu.cuda.kernels import Kernel
from gpu.cuda.word_runs import index_at, row_at, word_run
from gpu.resolver.items import locate
from steenrod.device.jobs import Act, read_act
from steenrod.jit.decorators import portable, portable_variant
from steenrod.jit.memory import divide

WIDE_WORDS = 4


@portable
def _shape(job: Act) -> tuple[int, int]:
    """The bits to which a thread's lanes are aligned, and the log of how many it takes.

    Wide rows are read 16 bytes at a time, so they must start at multiples of that.
    """
    words = job.source_stride | job.target_stride | job.source_step | job.target_step
    is_wide = job.width > 64 and (words & 1) | ((job.source | job.target) & 15) == 0
    return (128, 6 + WIDE_WORDS // 2) if is_wide else (64, 6)


@portable
def _threads_across(job: Act) -> int:
    alignment, log = _shape(job)
    return (((job.target_bit & (alignment - 1)) + job.width - 1) >> log) + 1


@portable
def _threads_down(job: Act, log_rows: int) -> int:
    tiles = job.rows >> (5 + log_rows)
    return WARP * tiles + min(job.rows - (tiles << (5 + log_rows)), WARP)


@portable
def act_threads(job: Act, log_rows: int = 0) -> int:
    """How many threads a job takes, if each has up to 2^log_rows rows."""
    return job.copies * _threads_down(job, log_rows) * _threads_across(job) if job.width else 0


def _row_loop(size: int, extra: int, is_unrolled: bool) -> Callable[..., None]:
    """The work of one thread, on `size` words of a target and `extra` more of each source."""
    load_target, load, add, mask_of, update = word_run(size, extra)

    def act_on_rows(
        job: Act, first: int, last: int, target: int, source: int, shift: int, first_bit: int
    ) -> None:
        """`first` and `last` bound the addresses of the rows' pairs in the action table."""
        mask, pitch = mask_of(first_bit, first_bit + job.width), 8 * job.source_stride
        row, start, stop = index_at(first), index_at(first + 4), index_at(first + 12)
        while True:  # each step looks up what the next one needs, so that their waits overlap
            at, entry = row_at(target, row, 8 * job.target_stride), row_at(job.table, start, 4)
            count, one, two = np.int32(stop - start), index_at(entry), index_at(entry + 4)
            old, first = load_target(at), first + 8 * WARP
            is_last = np.int32(last - first) < 0
            if not is_last:
                row, start, stop = index_at(first), index_at(first + 4), index_at(first + 12)
            total = load(row_at(source, one, pitch))
            if count & 1 == 0:
                total, entry = add(total, load(row_at(source, two, pitch))), entry + 4
            pairs = np.int32((count - 1) >> 1)
            if pairs:
                one, two = index_at(entry + 4), index_at(entry + 8)
                while is_unrolled and pairs >= 2:
                    three, four = index_at(entry + 12), index_at(entry + 16)
                    a, b = load(row_at(source, one, pitch)), load(row_at(source, two, pitch))
                    c, d = load(row_at(source, three, pitch)), load(row_at(source, four, pitch))
                    entry, pairs = entry + 16, np.int32(pairs - 2)
                    one, two = index_at(entry + 4), index_at(entry + 8)
                    total = add(add(add(total, a), b), add(c, d))
                while pairs:
                    a, b = load(row_at(source, one, pitch)), load(row_at(source, two, pitch))
                    entry, pairs = entry + 8, np.int32(pairs - 1)
                    one, two = index_at(entry + 4), index_at(entry + 8)
                    total = add(add(total, a), b)
            update(at, old, total, shift, mask)
            if is_last:
                return

    return portable_variant(act_on_rows, f"{size}_{extra}")


_wide, _wide_shifted = _row_loop(WIDE_WORDS, 0, True), _row_loop(WIDE_WORDS, 2, False)
_narrow, _narrow_shifted = _row_loop(1, 0, True), _row_loop(1, 1, True)


@portable
def _act(thread: int, jobs: int, first_warps: int, low: int, high: int, log_rows: int) -> None:
    number, item = locate(thread, first_warps, low, high, 1)
    job = read_act(jobs, number)
    down, across = divide(item, _threads_across(job))
    copy, down = divide(down, _threads_down(job, log_rows))
    if copy >= job.copies:
        return
    row, (alignment, log) = ((down & -WARP) << log_rows) + (down & (WARP - 1)), _shape(job)
    first_bit = (job.target_bit & (alignment - 1)) - (across << log)  # counted from this thread's
    shift = (job.source_bit - job.target_bit) & (alignment - 1)
    target = job.target + 8 * copy * job.target_step + ((job.target_bit - first_bit) >> 3)
    source = job.source + 8 * copy * job.source_step + ((job.source_bit - first_bit - shift) >> 3)
    last = job.table + 8 * (min(row + (WARP << log_rows), job.rows) - 1)
    arguments = job, job.table + 8 * row, last, target, source, shift, first_bit
    if alignment == 64:
        if shift:
            _narrow_shifted(*arguments)
        else:
            _narrow(*arguments)
    elif shift:
        _wide_shifted(*arguments)
    else:
        _wide(*arguments)


ACT = Kernel(_act, block=128, blocks_per_processor=6)
