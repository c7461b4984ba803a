"""The four kinds of job that contractions need beside the resolver's, for CPU and CUDA alike.

Each job has three nested ranges of items, which are independent of each other.
"""

from enum import Enum
from typing import NamedTuple

from steenrod.algebra.actions import table_row
from steenrod.algebra.basis import position
from steenrod.arrays import WORD_BYTES, ceil_div, word_count
from steenrod.device.views import after, bits_at, bits_below
from steenrod.jit.decorators import portable
from steenrod.jit.memory import load_i32, load_i64, lowest_bit, shift_down, store_i64
from steenrod.jit.records import reader

ARRANGED_LANES = 512  # in one item
SUMMED_WORDS = 4

ItemShape = tuple[int, int, int]


class Arrange(NamedTuple):
    """Fill a matrix of zeros with the coefficients that seed one block, as in `SeedMatrices`.

    A comment in brackets marks the address of a table, and gives its record or its indices.
    """

    degree: int
    lanes: int
    target: int
    target_stride: int
    inner: int  # [InnerMonomial]
    inner_count: int
    stages: int  # [OuterStage]
    stage_count: int
    lane_counts: int  # [stage, degree]
    size: int  # the number of degrees
    top: int  # the highest degree of a coefficient
    coefficients: int  # [CoefficientLanes], by the degree of a coefficient
    first_lanes: int  # [degree of a middle generator, degree of a coefficient]
    index_table: int


class InnerMonomial(NamedTuple):
    """A tabulated PBW monomial v, and the middle generators x for which v x has the degree."""

    monomial: int
    middle_degree: int
    middle_rank: int


class OuterStage(NamedTuple):
    """An algebra generator that is not tabulated."""

    generator: int
    degree: int


class CoefficientLanes(NamedTuple):
    """All the coefficients of one degree, with a row for each monomial and a lane for each."""

    address: int
    stride: int


class SeedCarries(NamedTuple):
    """Add to the target the second binary digit of each entry of left × right, as integers.

    `step` is in rows, and leads from one copy of the target and the left factor to the next. Rows
    of the right factor must be zero from `words` to the next multiple of SUMMED_WORDS.
    """

    copies: int
    step: int
    rows: int
    words: int
    inner: int
    target: int
    target_stride: int
    left: int
    left_stride: int
    right: int
    right_stride: int


class ActWithCarries(NamedTuple):
    """An `Act` that also adds its carries to the rows that lie `low_rows` before the target's."""

    table: int
    rows: int
    width: int
    copies: int
    target: int
    target_stride: int
    target_step: int
    target_bit: int
    source: int
    source_stride: int
    source_step: int
    source_bit: int
    low_rows: int


class NarrowRows(NamedTuple):
    """Each row of the target becomes the first words of that row of the source."""

    rows: int
    target: int
    target_stride: int
    source: int
    source_stride: int


class MapJob(Enum):
    """The kinds of job that only contractions of maps have, each with its record."""

    ARRANGE = Arrange
    SEED_CARRIES = SeedCarries
    ACT_WITH_CARRIES = ActWithCarries
    NARROW_ROWS = NarrowRows


read_arrange, read_seed_carries = reader(Arrange), reader(SeedCarries)
read_act_with_carries, read_narrow_rows = reader(ActWithCarries), reader(NarrowRows)
_read_inner, _read_stage = reader(InnerMonomial), reader(OuterStage)
_read_lanes = reader(CoefficientLanes)


@portable
def _outer_monomial(job: Arrange, lane: int) -> tuple[int, int, int]:
    """Decode the lane of a pair (w, g): the outer monomial, the degree of g, and its number."""
    monomial, degree = 0, job.degree
    for number in range(job.stage_count):
        without = load_i64(job.lane_counts, (number + 1) * job.size + degree)
        stage, has_it = _read_stage(job.stages, number), lane >= without
        lane, degree = lane - without * has_it, degree + stage.degree * has_it
        monomial |= has_it << stage.generator
    return monomial, degree, lane


@portable
def _add_bits(target: int, target_bit: int, source: int, source_bit: int, count: int) -> None:
    while count > 0:
        word, taken = target_bit >> 6, min(count, 64 - (target_bit & 63))
        bits = bits_at(source, source_bit, taken) << (target_bit & 63)
        store_i64(target, word, load_i64(target, word) ^ bits)
        target_bit, source_bit, count = target_bit + taken, source_bit + taken, count - taken


@portable
def arrange_shape(job: Arrange) -> ItemShape:
    return 1, 1, ceil_div(job.lanes, ARRANGED_LANES)


@portable
def arrange(job: Arrange, _copy: int, _row: int, part: int) -> None:
    """Fill some lanes of every row, copying the run of each outer monomial at once."""
    lane, stop = ARRANGED_LANES * part, min(ARRANGED_LANES * (part + 1), job.lanes)
    while lane < stop:
        outer, degree, first = _outer_monomial(job, lane)
        rank = load_i64(job.lane_counts, job.stage_count * job.size + degree)
        count, row = min(rank - first, stop - lane), job.target
        for number in range(job.inner_count):
            inner = _read_inner(job.inner, number)
            e = degree - inner.middle_degree
            if 0 < e <= job.top:
                lanes = _read_lanes(job.coefficients, e)
                place = position(job.index_table, outer | inner.monomial)
                source = after(lanes.address, place * lanes.stride)
                bit = load_i64(job.first_lanes, inner.middle_degree * (job.top + 1) + e) + first
                for x in range(inner.middle_rank):
                    _add_bits(
                        after(row, x * job.target_stride), lane, source, bit + x * rank, count
                    )
            row = after(row, inner.middle_rank * job.target_stride)
        lane += count


@portable
def _add_word(row: int, word: int, value: int) -> None:
    if value:
        store_i64(row, word, load_i64(row, word) ^ value)


@portable
def seed_carries_shape(job: SeedCarries) -> ItemShape:
    return job.copies, job.rows, ceil_div(job.words, SUMMED_WORDS)


@portable
def seed_carries(job: SeedCarries, copy: int, row: int, part: int) -> None:
    row += copy * job.step
    left, right = after(job.left, row * job.left_stride), after(job.right, SUMMED_WORDS * part)
    low0 = low1 = low2 = low3 = high0 = high1 = high2 = high3 = 0
    for word in range(word_count(job.inner)):
        chosen = load_i64(left, word)
        while chosen:
            term = after(right, (64 * word + lowest_bit(chosen)) * job.right_stride)
            a, b, c, d = load_i64(term, 0), load_i64(term, 1), load_i64(term, 2), load_i64(term, 3)
            high0, high1 = high0 ^ (low0 & a), high1 ^ (low1 & b)
            high2, high3 = high2 ^ (low2 & c), high3 ^ (low3 & d)
            low0, low1, low2, low3 = low0 ^ a, low1 ^ b, low2 ^ c, low3 ^ d
            chosen &= chosen - 1
    target = after(job.target, row * job.target_stride + SUMMED_WORDS * part)
    _add_word(target, 0, high0)
    _add_word(target, 1, high1)
    _add_word(target, 2, high2)
    _add_word(target, 3, high3)


@portable
def act_with_carries_shape(job: ActWithCarries) -> ItemShape:
    return job.copies, job.rows, word_count((job.target_bit & 63) + job.width)


@portable
def act_with_carries(job: ActWithCarries, copy: int, row: int, word: int) -> None:
    lead = (job.target_bit & 63) - 64 * word  # the job's first lane, counted from this word
    mask, shift = bits_below(lead + job.width) & ~bits_below(lead), (job.source_bit - lead) & 63
    target_row, start, stop = table_row(job.table, row)
    place = copy * job.target_step + target_row * job.target_stride + (job.target_bit >> 6) + word
    sources = after(job.source, copy * job.source_step + ((job.source_bit - lead) >> 6))
    total, carries = load_i64(job.target, place), 0
    for entry in range(start, stop):
        source = sources + WORD_BYTES * job.source_stride * load_i32(job.table, entry)
        term = shift_down(load_i64(source, 0), shift) | (load_i64(source, 1) << 1 << (63 - shift))
        carries ^= total & term & mask
        total ^= term & mask
    store_i64(job.target, place, total)
    place -= job.low_rows * job.target_stride
    store_i64(job.target, place, load_i64(job.target, place) ^ carries)


@portable
def narrow_rows_shape(job: NarrowRows) -> ItemShape:
    return 1, job.rows, job.target_stride


@portable
def narrow_rows(job: NarrowRows, _copy: int, row: int, word: int) -> None:
    value = load_i64(job.source, row * job.source_stride + word)
    store_i64(job.target, row * job.target_stride + word, value)
