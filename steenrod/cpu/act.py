"""The sparse kernel: left multiplication by one generator, on rows of lanes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from steenrod.arrays import Ints
from steenrod.compiled.jit import kernel, portable
from steenrod.compiled.memory import load_i64, rotate_up, store_i64
from steenrod.compiled.records import address_of, keep_alive, reader, write
from steenrod.compiled.vectors import VECTOR_WORDS, vector_operations
from steenrod.cpu.hints import prefetch, stay_out_of_line
from steenrod.cpu.pairs import PAIR_BYTES, read_group, read_pair
from steenrod.cpu.sharing import Work, next_job, wait_for
from steenrod.resolution.jobs import Act, bits_below, read_act

MASK_WORDS = 2 * VECTOR_WORDS
BUNDLE_ROWS = 2048  # a few microseconds


@portable
def _within_a_word(job: Act, target_stride: int, source_stride: int) -> None:
    lead = job.target_bit & 63
    mask, turn = bits_below(job.width) << lead, lead - (job.source_bit & 7)
    first_target, pair, stop = read_group(job.table)
    while pair != stop:
        targets = job.target + 8 * (first_target * target_stride + (job.target_bit >> 6))
        sources = job.source + (job.source_bit >> 3)
        for _ in range(job.copies):
            for address in range(pair, stop, PAIR_BYTES):
                target, source = read_pair(address)
                lanes = rotate_up(load_i64(sources, source * source_stride), turn) & mask
                word = target * target_stride
                store_i64(targets, word, load_i64(targets, word) ^ lanes)
            targets, sources = targets + 8 * job.target_step, sources + 8 * job.source_step
        first_target, pair, stop = read_group(stop)


def _with_vectors_of(words: int) -> Callable[[Act, int], None]:
    splat, load, store, _, _ = vector_operations(words)
    bits = 64 * words

    @portable
    def act_on_pairs(job: Act, masks: int) -> None:
        # Target vectors are aligned, so that none reaches into another row. Sources are shifted.
        lead = job.target_bit & bits - 1
        last = (lead + job.width - 1) // bits
        shift = (job.source_bit - lead) & 7
        for word in range(words):
            store_i64(masks, word, ~bits_below(lead - 64 * word))
            store_i64(masks, words + word, bits_below(lead + job.width - last * bits - 64 * word))
        first_mask, last_mask = load(masks), load(masks + 8 * words)
        if last == 0:
            last_mask &= first_mask

        def add(target, source, mask):  # type: ignore[no-untyped-def]
            # The two loads overlap in all but a byte, and agree where they do.
            lanes = load(source) >> shift | load(source + 1) << 8 - shift
            store(target, load(target) ^ lanes & mask)

        first_target, pair, stop = read_group(job.table)
        while pair != stop:
            row = first_target * job.target_stride
            targets = job.target + 8 * (row + (job.target_bit - lead >> 6))
            sources = job.source + (job.source_bit - lead >> 3)
            for _ in range(job.copies):
                for address in range(pair, stop, PAIR_BYTES):
                    target, source = read_pair(address)
                    target = targets + 8 * job.target_stride * target
                    source = sources + 8 * job.source_stride * source
                    mask = first_mask
                    for _ in range(last):
                        add(target, source, mask)
                        target, source, mask = target + 8 * words, source + 8 * words, splat(-1)
                    add(target, source, last_mask)
                targets, sources = targets + 8 * job.target_step, sources + 8 * job.source_step
            first_target, pair, stop = read_group(stop)

    act_on_pairs.__qualname__ += str(words)  # Numba names symbols by this
    return act_on_pairs


_by_one, _by_two, _by_four, _by_eight = map(_with_vectors_of, (1, 2, 4, 8))


@kernel
def act(job: Act, masks: int) -> None:
    """Run one job, on a table of pairs. `masks` is the address of MASK_WORDS words of scratch."""
    stay_out_of_line()
    first, last = job.target_bit >> 6, (job.target_bit + job.width - 1) >> 6
    if first == last and (job.source_bit & 7) + job.width <= 64:
        # Most pairs are in blocks of one word, which are worth loops with no multiplications.
        if job.target_stride == job.source_stride == 1:
            _within_a_word(job, 1, 1)
        elif job.target_stride == 1:
            _within_a_word(job, 1, job.source_stride)
        else:
            _within_a_word(job, job.target_stride, job.source_stride)
    elif first == last:
        _by_one(job, masks)
    elif first >> 1 == last >> 1:
        _by_two(job, masks)
    elif first >> 2 == last >> 2 or job.target_stride & 7:
        _by_four(job, masks)
    else:
        _by_eight(job, masks)


class Bundle(NamedTuple):
    """Jobs of one stage that a thread claims together, since most take less time than a claim."""

    first: int
    stop: int
    waits_for: int  # the bundles of the earlier stages


_read_bundle = reader(Bundle)
BUNDLE_FIELDS = len(Bundle._fields)


@kernel
def plan_bundles(jobs: int, count: int, stages: int) -> Ints:
    bundles = np.empty((count, BUNDLE_FIELDS), np.int64)
    planned = earlier = stage = first = work = 0
    for number in range(count):
        while load_i64(stages, stage + 1) <= number:
            stage, earlier = stage + 1, planned
        job = read_act(jobs, number)
        work += job.copies * job.rows * (1 + (job.width >> 8))
        if work >= BUNDLE_ROWS or number + 1 == load_i64(stages, stage + 1):
            write(bundles, planned, Bundle(first, number + 1, earlier))
            planned, first, work = planned + 1, number + 1, 0
    return bundles[:planned]


@portable
def _prefetch_start(job: Act) -> None:
    """Most jobs are over before the processor has noticed what they read."""
    for offset in range(0, 256, 64):
        prefetch(job.table + offset)
        prefetch(job.target + offset)
        prefetch(job.source + offset)


@kernel
def run_acts(work: Work) -> None:
    """Here `jobs` is a [Bundle] table, and `context` the [Act] table."""
    masks = np.empty(MASK_WORDS, np.int64)
    number, waited_for = next_job(work, -1), 0
    last_job = _read_bundle(work.jobs, work.job_count - 1).stop - 1
    while number >= 0:
        bundle = _read_bundle(work.jobs, number)
        if bundle.waits_for > waited_for:
            waited_for = bundle.waits_for
            wait_for(work, waited_for)
        for job in range(bundle.first, bundle.stop):
            _prefetch_start(read_act(work.context, min(job + 1, last_job)))
            act(read_act(work.context, job), address_of(masks))
        number = next_job(work, number)
    keep_alive(masks)
