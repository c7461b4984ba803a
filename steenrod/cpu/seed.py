"""The first step of Horner's rule: fill each lane, and transpose the lanes into their block."""

import numpy as np

from steenrod.compiled.jit import kernel, portable
from steenrod.compiled.memory import load_i64, lowest_bit, store_i64
from steenrod.compiled.records import address_of, keep_alive
from steenrod.compiled.vectors import VECTOR_BYTES, load, splat, store
from steenrod.cpu.rows import read_span
from steenrod.cpu.sharing import Work, next_job
from steenrod.cpu.transpose import (
    BAND,
    TILE_COLUMNS,
    TILE_WORDS,
    aligned,
    tile_column,
    transpose_tile,
)
from steenrod.resolution.jobs import Seed, read_seed, words_for
from steenrod.resolution.lanes import (
    Horner,
    bits_at,
    first_block,
    first_coefficient,
    read_horner,
    read_multiples,
    read_slot,
    run_at,
    seed_unit_lanes,
)


@portable
def _list_terms(horner: Horner, job: Seed, first: int, count: int, terms: int, ends: int) -> None:
    """The addresses of the vectors that each of `count` lanes sums. Lane i stops at ends[i + 1]."""
    lane, listed = 0, 0
    while lane < count:
        run = run_at(horner, job.degree, first + lane)
        number, end_slot = run.slot, min(run.end_slot, run.slot + count - lane)
        while number < end_slot:
            slot = read_slot(horner.slots, number)
            element_degree, target_degree = slot.degree, slot.degree - run.degree
            degree = job.degree + target_degree
            multiples = read_multiples(horner.multiples, degree)
            coefficients, step = first_coefficient(horner, run, degree, element_degree)
            blocks = first_block(horner, multiples, degree, target_degree)
            while number < end_slot and slot.degree == element_degree:
                block = blocks + 8 * slot.generator * words_for(job.rows)
                for row in range(0, multiples.rows, 64):
                    bit = coefficients + slot.element * step + row
                    chosen = bits_at(horner.corrections, bit, multiples.rows - row)
                    while chosen:
                        store_i64(
                            terms, listed, block + 8 * multiples.stride * (row + lowest_bit(chosen))
                        )
                        listed += 1
                        chosen &= chosen - 1
                lane, number = lane + 1, number + 1
                store_i64(ends, lane, listed)
                slot = read_slot(horner.slots, number)


@portable
def _sum_terms(tile: int, terms: int, ends: int, lanes: int, offset: int) -> None:
    term = load_i64(ends, 0)
    for lane in range(lanes):
        total = splat(0)
        end = load_i64(ends, lane + 1)
        while term != end:
            total ^= load(load_i64(terms, term) + offset)
            term += 1
        store(tile + lane * VECTOR_BYTES, total)
    for lane in range(lanes, 64):
        store(tile + lane * VECTOR_BYTES, splat(0))


@kernel
def run_product_seeds(work: Work) -> None:
    number = next_job(work, -1)
    horner, most = read_horner(work.context, 0), 0
    for degree in range(horner.degree_count):
        most = max(most, read_multiples(horner.multiples, degree).rows)
    scratch, ends = np.empty(TILE_WORDS, np.int64), np.zeros(BAND + 1, np.int64)
    terms, tile = np.empty(BAND * most, np.int64), aligned(scratch)
    while number >= 0:
        job = read_seed(work.jobs, number)
        for band in range(0, job.lanes, BAND):
            count = min(BAND, job.lanes - band)
            _list_terms(horner, job, band, count, address_of(terms), address_of(ends))
            for row in range(0, job.rows, TILE_COLUMNS):
                for lane in range(0, count, 64):
                    lane_ends = address_of(ends) + 8 * lane
                    _sum_terms(tile, address_of(terms), lane_ends, min(64, count - lane), row >> 3)
                    transpose_tile(tile)
                    target = job.target + 8 * (row * job.target_stride + (band + lane >> 6))
                    for j in range(min(TILE_COLUMNS, job.rows - row)):
                        store_i64(target, j * job.target_stride, tile_column(tile, j))
        number = next_job(work, number)
    keep_alive((scratch, ends, terms))


@kernel
def run_unit_seeds(work: Work) -> None:
    horner, number = read_horner(work.context, 0), next_job(work, -1)
    while number >= 0:
        span = read_span(work.jobs, number)
        seed_unit_lanes(horner, span.address, span.first, span.stop)
        number = next_job(work, number)
