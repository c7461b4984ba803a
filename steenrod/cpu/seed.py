"""The first step of Horner's rule: fill each lane, and transpose the lanes into their block."""

from typing import NamedTuple

import numpy as np

from steenrod.arrays import Ints
from steenrod.compiled.jit import kernel
from steenrod.compiled.memory import load_i64, lowest_bit, store_i64
from steenrod.compiled.records import address_of, keep_alive, reader, write
from steenrod.compiled.vectors import VECTOR_BYTES, VECTOR_WORDS, load, splat, store, store_part
from steenrod.cpu.intrinsics import chosen_words, load_unaligned, opaque, sum_of_words
from steenrod.cpu.sharing import next_job
from steenrod.cpu.transpose import (
    BAND,
    TILE_COLUMNS,
    TILE_WORDS,
    aligned,
    tile_column,
    transpose_tile,
)
from steenrod.resolution.jobs import Seed, bits_below, read_seed, words_for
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


class _Lane(NamedTuple):
    coefficients: int  # the bit at which they start
    terms: int  # how many there are
    block: int  # the address of the first term
    stride: int


_read_lane = reader(_Lane)
_LANE_FIELDS = len(_Lane._fields)
FEW_WORDS = 3  # up to this, masked sums with no branch beat a loop over the set bits


@kernel
def _describe(
    horner: Horner, job: Seed, first: int, count: int, records: Ints, packed_at: Ints
) -> None:
    """Fill in the lanes from `first` on. With `packed_at`, their terms are those of `_pack`."""
    lane, words = 0, words_for(job.rows)
    while lane < count:
        run = run_at(horner, job.degree, first + lane)
        number, end_slot = run.slot, min(run.end_slot, run.slot + count - lane)
        while number < end_slot:
            slot = read_slot(horner.slots, number)
            element_degree, target_degree = slot.degree, slot.degree - run.degree
            degree = job.degree + target_degree
            multiples = read_multiples(horner.multiples, degree)
            coefficients, step = first_coefficient(horner, run, degree, element_degree)
            if words <= FEW_WORDS:
                stride = multiples.rows + 7 & -8
                blocks, block_bytes = packed_at[target_degree], 8 * words * stride
            else:
                stride = multiples.stride
                blocks, block_bytes = (
                    first_block(horner, multiples, degree, target_degree),
                    8 * words,
                )
            while number < end_slot and slot.degree == element_degree:
                block = blocks + slot.generator * block_bytes
                write(
                    records,
                    lane,
                    _Lane(coefficients + slot.element * step, multiples.rows, block, stride),
                )
                lane, number = lane + 1, number + 1
                slot = read_slot(horner.slots, number)


@kernel
def _pack(horner: Horner, job: Seed, packed_at: Ints) -> Ints:
    """Copy the terms of a block of few words, so that each word of them is contiguous."""
    packed, total = np.empty(0, np.int64), 0
    for is_copying in range(2):
        if is_copying:
            packed, total = np.empty(total + VECTOR_WORDS, np.int64), 0
        for target_degree in range(min(horner.degree_count - job.degree, horner.target_stop)):
            degree = job.degree + target_degree
            multiples = read_multiples(horner.multiples, degree)
            first = first_block(horner, multiples, degree, target_degree)
            columns = (first_block(horner, multiples, degree, target_degree + 1) - first) >> 3
            stride = multiples.rows + 7 & -8
            if is_copying:
                packed_at[target_degree] = aligned(packed) + 8 * total
                for row in range(multiples.rows):
                    for column in range(columns):
                        word = load_i64(first, row * multiples.stride + column)
                        store_i64(packed_at[target_degree], column * stride + row, word)
            total += columns * stride
    return packed


@kernel
def _seed_few_words(
    corrections: int, job: Seed, first: int, count: int, records: Ints, tile: int
) -> None:
    """The tile holds one word of each lane of the band: lane 64 j + i is word j of its row i."""
    for word in range(words_for(job.rows)):
        for number in range(count):
            lane, total = _read_lane(address_of(records), number), splat(0)
            for start in range(0, lane.terms, 56):
                bit = lane.coefficients + start
                chosen = load_unaligned(corrections + (bit >> 3)) >> (bit & 7) & bits_below(
                    lane.terms - start
                )
                terms = lane.block + 8 * (word * lane.stride + start)
                stop = terms + 8 * min(56, lane.terms - start)
                while terms < stop:
                    total ^= chosen_words(load(terms), chosen)
                    terms, chosen = opaque(terms + VECTOR_BYTES), chosen >> VECTOR_WORDS
            store_i64(tile, (number & 63) * VECTOR_WORDS + (number >> 6), sum_of_words(total))
        for number in range(count, count + 63 & -64):
            store_i64(tile, (number & 63) * VECTOR_WORDS + (number >> 6), 0)
        transpose_tile(tile)
        for row in range(min(64, job.rows - 64 * word)):
            target = job.target + 8 * ((64 * word + row) * job.target_stride + (first >> 6))
            store_part(target, load(tile + row * VECTOR_BYTES), words_for(count))


@kernel
def _seed_many_words(
    corrections: int,
    job: Seed,
    first: int,
    count: int,
    records: Ints,
    tile: int,
    terms: Ints,
    ends: Ints,
) -> None:
    """List each lane's terms once, then sum them a vector at a time."""
    listed = 0
    for number in range(count):
        lane = _read_lane(address_of(records), number)
        for start in range(0, lane.terms, 64):
            chosen = bits_at(corrections, lane.coefficients + start, lane.terms - start)
            while chosen:
                store_i64(
                    address_of(terms),
                    listed,
                    lane.block + 8 * lane.stride * (start + lowest_bit(chosen)),
                )
                listed, chosen = listed + 1, chosen & chosen - 1
        ends[number + 1] = listed
    for row in range(0, job.rows, TILE_COLUMNS):
        term = 0
        for group in range(0, count, 64):
            for number in range(64):
                total, end = splat(0), load_i64(address_of(ends), min(group + number + 1, count))
                while term != end:
                    total ^= load(load_i64(address_of(terms), term) + (row >> 3))
                    term = opaque(term + 1)
                store(tile + number * VECTOR_BYTES, total)
            transpose_tile(tile)
            target = job.target + 8 * (row * job.target_stride + (first + group >> 6))
            for j in range(min(TILE_COLUMNS, job.rows - row)):
                store_i64(target, j * job.target_stride, tile_column(tile, j))


@kernel
def run_product_seeds(jobs: Ints, progress: Ints, address: int) -> None:
    number = next_job(progress, -1, len(jobs))
    if number < 0:  # the tables behind `address` may be gone
        return
    horner, most = read_horner(address, 0), 0
    for degree in range(horner.degree_count):
        most = max(most, read_multiples(horner.multiples, degree).rows)
    scratch, ends = np.empty(TILE_WORDS, np.int64), np.zeros(BAND + 1, np.int64)
    terms, packed_at = np.empty(BAND * most, np.int64), np.empty(horner.degree_count, np.int64)
    records, tile = np.empty((BAND, _LANE_FIELDS), np.int64), aligned(scratch)
    while number >= 0:
        job = read_seed(address_of(jobs), number)
        is_narrow = words_for(job.rows) <= FEW_WORDS
        packed = _pack(horner, job, packed_at) if is_narrow else terms
        for first in range(0, job.lanes, BAND):
            count = min(BAND, job.lanes - first)
            _describe(horner, job, first, count, records, packed_at)
            if is_narrow:
                _seed_few_words(horner.corrections, job, first, count, records, tile)
            else:
                _seed_many_words(horner.corrections, job, first, count, records, tile, terms, ends)
        keep_alive(packed)
        number = next_job(progress, number, len(jobs))
    keep_alive(scratch)


@kernel
def seed_units(address: int, target: int, first: int, stop: int) -> None:
    seed_unit_lanes(read_horner(address, 0), target, first, stop)
