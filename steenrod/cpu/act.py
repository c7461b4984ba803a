"""The sparse kernel: left multiplication by one generator, on rows of lanes."""

from collections.abc import Callable

import numpy as np

from steenrod.algebra.actions import table_row
from steenrod.compiled.jit import kernel, portable
from steenrod.compiled.memory import load_i32, load_i64, store_i64
from steenrod.compiled.records import address_of, keep_alive
from steenrod.compiled.vectors import VECTOR_WORDS, vector_operations
from steenrod.cpu.sharing import Work, next_job, wait_for
from steenrod.resolution.jobs import Act, bits_below, read_act

MASK_WORDS = 2 * VECTOR_WORDS


def _with_vectors_of(words: int) -> Callable[[Act, int], None]:
    splat, load, store, _, _ = vector_operations(words)
    bits = 64 * words

    @portable
    def act_on_rows(job: Act, masks: int) -> None:
        # Target vectors are aligned, so that none reaches into another row. Sources are shifted.
        lead = job.target_bit & bits - 1
        last = (lead + job.width - 1) // bits
        shift = (job.source_bit - lead) & 63
        for word in range(words):
            store_i64(masks, word, ~bits_below(lead - 64 * word))
            store_i64(masks, words + word, bits_below(lead + job.width - last * bits - 64 * word))
        first_mask, last_mask = load(masks), load(masks + 8 * words)
        if last == 0:
            last_mask &= first_mask

        def product(source, start, stop):  # type: ignore[no-untyped-def]
            low, high = splat(0), splat(0)
            while True:  # a row is never empty, and this form keeps LLVM from unrolling
                address = source + 8 * job.source_stride * load_i32(job.table, start)
                low ^= load(address)
                if shift:
                    high ^= load(address + 8)
                start += 1
                if start == stop:
                    return low >> shift | high << (-shift & 63)

        for copy in range(job.copies):
            targets = job.target + 8 * (copy * job.target_step + (job.target_bit - lead >> 6))
            sources = job.source + 8 * (copy * job.source_step + (job.source_bit - lead >> 6))
            for row in range(job.rows):
                number, start, stop = table_row(job.table, row)
                target, source = targets + 8 * job.target_stride * number, sources
                mask = first_mask
                for _ in range(last):
                    store(target, load(target) ^ product(source, start, stop) & mask)
                    target, source, mask = target + 8 * words, source + 8 * words, splat(-1)
                store(target, load(target) ^ product(source, start, stop) & last_mask)

    act_on_rows.__qualname__ += str(words)  # Numba names symbols by this
    return act_on_rows


_by_one, _by_two, _by_four, _by_eight = map(_with_vectors_of, (1, 2, 4, 8))


@kernel
def act(job: Act, masks: int) -> None:
    """Run one job. `masks` is the address of MASK_WORDS words of scratch."""
    first, last = job.target_bit >> 6, (job.target_bit + job.width - 1) >> 6
    if first == last:
        _by_one(job, masks)
    elif first >> 1 == last >> 1:
        _by_two(job, masks)
    elif first >> 2 == last >> 2 or job.target_stride & 7:
        _by_four(job, masks)
    else:
        _by_eight(job, masks)


@kernel
def run_acts(work: Work) -> None:
    masks = np.empty(MASK_WORDS, np.int64)
    stage, job = 0, next_job(work, -1)
    while job >= 0:
        while load_i64(work.context, stage + 1) <= job:
            stage += 1
            wait_for(work, load_i64(work.context, stage))
        act(read_act(work.jobs, job), address_of(masks))
        job = next_job(work, job)
    keep_alive(masks)
