"""Seeding a small contraction. The sums are written a lane to a row, and transposed after."""

from typing import NamedTuple

from gpu.cuda.kernels import Kernel, per_thread
from gpu.resolver.items import locate
from steenrod.device.lanes import (
    Horner,
    PbwMonomial,
    block_start,
    first_coefficient,
    layer,
    read_entry,
    read_horner,
    read_multiples,
    read_stage,
    signature_of,
    unit_bit,
)
from steenrod.device.views import bits_at
from steenrod.jit.decorators import portable
from steenrod.jit.memory import divide, load_i64, lowest_bit, store_i64
from steenrod.jit.records import reader


class LaneRun(NamedTuple):
    """The lanes of a block that share a PBW monomial."""

    monomial: PbwMonomial
    stages: int  # bit l is set if the monomial has the generator of stage l
    degree: int  # of the entries
    entry: int  # of the lane asked for
    end_entry: int


@portable
def monomial_of(horner: Horner, stages: int) -> PbwMonomial:
    """The monomial that has the generator of stage l for each bit l of `stages`."""
    inside, degree = stages >> horner.outside_count, 0
    while inside:
        degree += read_stage(horner.stages, horner.outside_count + lowest_bit(inside)).degree
        inside &= inside - 1
    signature, outside = signature_of(horner, stages), stages & ((1 << horner.outside_count) - 1)
    return PbwMonomial(outside, degree, signature.signature_class, signature.ordinal)


@portable
def run_at(horner: Horner, depth: int, degree: int, lane: int) -> LaneRun:
    """Decode a lane of the block of this degree, as it is after `depth` stages."""
    level, stages = horner.level, 0
    for number in range(depth, horner.stage_count):
        row = layer(number + 1, level, horner.outside_count, horner.level)
        without = load_i64(horner.lane_counts, row * horner.degree_count + degree)
        if lane >= without:
            stage = read_stage(horner.stages, number)
            lane, stages = lane - without, stages | (1 << number)
            degree, level = degree + stage.degree, level - stage.level
    return LaneRun(
        monomial_of(horner, stages),
        stages,
        degree,
        load_i64(horner.first_entry, degree) + lane,
        load_i64(horner.first_entry, degree + 1),
    )


class Sums(NamedTuple):
    """Some lanes of the block of one degree, each `words` long. An item is four words of one."""

    degree: int
    words: int
    first_lane: int
    lanes: int
    target: int


read_sums = reader(Sums)


@portable
def sum_items(job: Sums) -> int:
    return job.lanes * ((job.words + 3) >> 2)


@portable
def _sum_products(
    thread: int, jobs: int, first_warps: int, low: int, high: int, each: int, address: int
) -> None:
    number, item = locate(thread, first_warps, low, high, each)
    job = read_sums(jobs, number)
    spread = (job.words + 3) >> 2
    lane, a = divide(item, spread)
    if lane >= job.lanes:
        return
    horner = read_horner(address, 0)
    run = run_at(horner, 0, job.degree, job.first_lane + lane)
    entry = read_entry(horner.entries, run.entry)
    target_degree = entry.degree - run.degree
    degree = job.degree + target_degree
    multiples = read_multiples(horner.multiples, degree)
    coefficients, step = first_coefficient(horner, run.monomial, degree, entry.degree)
    block = multiples.address + 8 * block_start(horner, degree, target_degree)
    block += 8 * entry.generator * job.words

    last = job.words - 1
    b, c, d = min(a + spread, last), min(a + 2 * spread, last), min(a + 3 * spread, last)
    sum_a = sum_b = sum_c = sum_d = 0
    for row in range(0, multiples.rows, 64):
        chosen = bits_at(
            horner.corrections, coefficients + entry.element * step + row, multiples.rows - row
        )
        while chosen:
            term = block + 8 * multiples.stride * (row + lowest_bit(chosen))
            chosen &= chosen - 1
            sum_a ^= load_i64(term, a)
            if last:
                sum_b ^= load_i64(term, b)
                sum_c ^= load_i64(term, c)
                sum_d ^= load_i64(term, d)
    target = job.target + 8 * lane * job.words
    store_i64(target, a, sum_a)
    if last:  # several threads may write the last word, all with the same value
        store_i64(target, b, sum_b)
        store_i64(target, c, sum_c)
        store_i64(target, d, sum_d)


@portable
def _seed_units(word: int, address: int, target: int, lanes: int) -> None:
    horner, lane, stop, bits = read_horner(address, 0), 64 * word, min(64 * word + 64, lanes), 0
    while lane < stop:
        run = run_at(horner, 0, 0, lane)
        element_degree, first, step = -1, 0, 0
        for number in range(run.entry, min(run.end_entry, run.entry + stop - lane)):
            entry = read_entry(horner.entries, number)
            if entry.degree != element_degree:
                element_degree = entry.degree
                first, step = first_coefficient(
                    horner, run.monomial, entry.degree - run.degree, entry.degree
                )
            bits |= unit_bit(horner, entry, first, step) << (lane & 63)
            lane += 1
    store_i64(target, word, bits)


SUM_PRODUCTS = Kernel(_sum_products, block=128, blocks_per_processor=8)
SEED_UNITS = per_thread(_seed_units, block=128)
