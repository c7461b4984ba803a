"""The left factors of the products: their rows of coefficients, and the lane that each row seeds.

A left factor is stored as the product reads it. It is cut into chunks of HELD_QUADS times 256
columns, and each chunk into groups of 16 rows. A group has the first 256 bits of each of its rows,
then the next 256 of each, and so on, in the order in which the threads of a warp give them to the
tensor cores. Bits past the end of a row are zero.
"""

from typing import NamedTuple

from gpu.cuda.intrinsics import QUAD_BITS, QUAD_BYTES
from gpu.cuda.kernels import per_thread
from gpu.resolver.items import job_and_item
from gpu.resolver.seed import monomial_of, run_at
from steenrod.arrays import ceil_div
from steenrod.device.lanes import (
    PbwMonomial,
    first_coefficient,
    layer,
    read_entry,
    read_horner,
    read_stage,
    unit_bit,
)
from steenrod.device.views import bits_at
from steenrod.jit.decorators import portable
from steenrod.jit.memory import divide, load_i64, lowest_bit, store_i32, store_i64
from steenrod.jit.records import reader

GROUP_ROWS = 16
GROUP_QUAD_BYTES = GROUP_ROWS * QUAD_BYTES
HELD_QUADS = 5  # as much of each column of the right factor fits the shared memory
NO_LANE = -1


class LeftFactor(NamedTuple):
    """The coefficients of some lanes of one degree, as they are after `depth` stages."""

    degree: int
    depth: int
    first_lane: int
    rows: int
    terms: int  # the bits of a row
    address: int
    # With d, two words for each row are written here: the stages of w, then |x| and the number of
    # x. For ψ, this lists the monomials v of the degree, with a bit for each stage.
    notes: int


class LaneList(NamedTuple):
    """The lane that each row of a left factor seeds in one block, for targets of one degree.

    An item of the list has the lane for the first target, and in its upper half the step to the
    next target. The items go by `place_in_list`, and are filled to whole groups with NO_LANE.
    """

    address: int
    rows: int
    notes: int  # 0 for ψ, where each row is its own lane
    degree: int  # of the block
    first_lane: int  # of those that are seeded together
    earlier: int  # [degree of x]: how many entries of the same degree come first, or NO_LANE


_read_factor, _read_list = reader(LeftFactor), reader(LaneList)


@portable
def quad_count(terms: int) -> int:
    return max((terms + QUAD_BITS - 1) // QUAD_BITS, 1)


@portable
def place_in_list(row: int) -> int:
    """A thread of the product has two rows that are 8 apart, so their items are neighbours."""
    return (row & -GROUP_ROWS) + 2 * (row & 7) + (row >> 3 & 1)


@portable
def first_quad_of(rows: int, terms: int, chunk: int, group: int) -> int:
    """How many quads of groups come before one group of one chunk."""
    held = min(quad_count(terms) - chunk * HELD_QUADS, HELD_QUADS)
    return chunk * HELD_QUADS * ceil_div(rows, GROUP_ROWS) + group * held


@portable
def place_in_factor(rows: int, terms: int, row: int, half: int) -> int:
    """Where one half word of a row lies in a left factor, counted in half words."""
    chunk, quad = (half >> 3) // HELD_QUADS, (half >> 3) % HELD_QUADS
    quad += first_quad_of(rows, terms, chunk, row // GROUP_ROWS)
    return quad * (GROUP_QUAD_BYTES // 4) + 16 * (row & 7) + 2 * (half & 7) + (row >> 3 & 1)


@portable
def _store_word(job: LeftFactor, row: int, word: int, value: int) -> None:
    store_i32(job.address, place_in_factor(job.rows, job.terms, row, 2 * word), value)
    store_i32(job.address, place_in_factor(job.rows, job.terms, row, 2 * word + 1), value >> 32)


@portable
def _collect_rows(thread: int, jobs: int, starts: int, count: int, address: int) -> None:
    """A thread takes one row. The lanes of this `Horner` are the pairs (w, x), with no target."""
    number, row = job_and_item(thread, starts, count)
    job, horner = _read_factor(jobs, number), read_horner(address, 0)
    run = run_at(horner, job.depth, job.degree, job.first_lane + row)
    store_i64(job.notes, 2 * row, run.stages)
    store_i64(job.notes, 2 * row + 1, run.degree << 32 | run.entry)
    bit, step = first_coefficient(horner, run.monomial, job.degree, run.degree)
    for word in range(4 * quad_count(job.terms)):
        value, remaining = 0, job.terms - 64 * word
        if remaining > 0:
            value = bits_at(horner.corrections, bit + run.entry * step + 64 * word, remaining)
        _store_word(job, row, word, value)


@portable
def _collect_psi_rows(thread: int, jobs: int, starts: int, count: int, address: int) -> None:
    """A thread takes one word of one row, whose bits lie apart in the corrections."""
    number, item = job_and_item(thread, starts, count)
    job, horner, value = _read_factor(jobs, number), read_horner(address, 0), 0
    word, row = divide(item, job.rows)
    if 64 * word < job.terms:
        run = run_at(horner, job.depth, job.degree, job.first_lane + row)
        entry, whole = read_entry(horner.entries, run.entry), run.monomial
        known = run.stages >> horner.outside_count  # the signature of `whole`, which seldom changes
        for term in range(64 * word, min(64 * word + 64, job.terms)):
            stages = run.stages | load_i64(job.notes, term)
            if stages >> horner.outside_count != known:
                whole, known = monomial_of(horner, stages), stages >> horner.outside_count
            outside = stages & ((1 << horner.outside_count) - 1)
            whole = PbwMonomial(
                outside, whole.signature_degree, whole.signature_class, whole.ordinal
            )
            first, step = first_coefficient(horner, whole, entry.degree - run.degree, entry.degree)
            value |= unit_bit(horner, entry, first, step) << (term & 63)
    _store_word(job, row, word, value)


@portable
def _list_lanes(thread: int, jobs: int, starts: int, count: int, address: int) -> None:
    number, row = job_and_item(thread, starts, count)
    job, horner, item = _read_list(jobs, number), read_horner(address, 0), NO_LANE
    if row < job.rows and not job.notes:
        item = row
    elif row < job.rows:
        stages, x = load_i64(job.notes, 2 * row), load_i64(job.notes, 2 * row + 1)
        earlier = load_i64(job.earlier, x >> 32)
        if earlier != NO_LANE:
            lane = earlier + (x & 0xFFFFFFFF) - job.first_lane
            degree, level = job.degree, horner.level
            while stages:  # pass the lanes that lack each generator of w
                number = lowest_bit(stages)
                stages &= stages - 1
                without = layer(number + 1, level, horner.outside_count, horner.level)
                lane += load_i64(horner.lane_counts, without * horner.degree_count + degree)
                stage = read_stage(horner.stages, number)
                degree, level = degree + stage.degree, level - stage.level
            item = load_i64(horner.elements, x >> 32) << 32 | lane
    store_i64(job.address, place_in_list(row), item)


COLLECT_ROWS = per_thread(_collect_rows, block=128)
COLLECT_PSI_ROWS = per_thread(_collect_psi_rows, block=128)
LIST_LANES = per_thread(_list_lanes, block=128)
