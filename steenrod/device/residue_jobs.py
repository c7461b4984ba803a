"""The kinds of job on residues mod p, which the odd primes and A/τ use.

A *row* is an element of a free module in one piece, with a byte for each coefficient. It is filled
with zeros to `stride_for` its length, and the rows of a block follow one another. A row's *layout*
is a list of segments, one for each piece that has generators. Addresses and lengths count bytes.
"""

from enum import IntEnum
from typing import NamedTuple

from steenrod.device.jobs import JobKind
from steenrod.jit.decorators import portable
from steenrod.jit.memory import divide, load_i32, load_i64, load_u8, store_i32
from steenrod.jit.records import reader

ROW_ALIGNMENT = 32
FACTOR_BITS = 4  # an entry of a table has an index above a residue
FACTOR_MASK = (1 << FACTOR_BITS) - 1
BYTE_SHIFT = 3  # a coefficient takes 2 to the power `shift` of bits
NO_PIVOT, EXCLUDED = -1, -2


class LayOutRow(NamedTuple):
    """Write the layout of a piece, from numbers `first` to `stop` of a list of generators.

    That list has the column, the place and the rank of each piece with generators. `basis` has the
    dimension and the first monomial of each piece of the algebra, with `places` to a column.
    """

    target: int
    column: int
    place: int
    generators: int
    first: int
    stop: int
    basis: int
    places: int


class ActOnRows(NamedTuple):
    """Multiply some rows by an algebra generator, and write the products or add them.

    `actions` lists the address of the action table into each piece of the algebra, or 0.
    """

    target: int
    source: int
    rows: int
    length: int
    source_length: int
    layout: int
    source_layout: int
    actions: int
    accumulate: int


class MultiplyRows(NamedTuple):
    """The target becomes, or gains, left * right. Both it and `right` have rows of this `length`.

    If there is a `row_list`, column k of `left` goes with row row_list[k], unless that is negative.
    """

    target: int
    left: int
    left_stride: int
    right: int
    row_list: int
    rows: int
    inner: int
    length: int
    accumulate: int


class GatherRows(NamedTuple):
    """Fill rows in the basis of cosets with some coefficients of rows in the whole basis.

    `positions` gives each coset its place in a segment of the source, and a residue to multiply by.
    Without it the two bases are the same. All is also multiplied by `factor`.
    """

    target: int
    rows: int
    length: int
    layout: int
    source: int
    source_stride: int
    source_layout: int
    source_shift: int
    positions: int
    factor: int


class ScatterRows(NamedTuple):
    """Copy each nonzero coefficient of some rows in the basis of cosets to two places.

    Coefficient j goes to place lanes[j] in a row of `by_lane`, and into a row of the target at the
    place that a `GatherRows` would read.
    """

    source: int
    rows: int
    length: int
    layout: int
    lanes: int
    by_lane: int
    target: int
    target_stride: int
    target_layout: int
    positions: int


class ChangeBasis(NamedTuple):
    """Replace each monomial in some rows by its image. `images` lists the address of each."""

    target: int
    source: int
    rows: int
    length: int
    layout: int
    images: int


class PackRows(NamedTuple):
    """Write rows of `words` words, which have a `header` word and then the packed coefficients."""

    target: int
    words: int
    shift: int
    header: int
    source: int
    rows: int
    length: int


class EliminateRows(NamedTuple):
    """Copy the rows in `row_list`, or all in order, to `work`, and reduce each by the earlier ones.

    A row's pivot is its last nonzero column. `pivots` gets the pivot row of each column, and then
    the pivot of each row. A column without one gets EXCLUDED if its entry in `excluded` is not
    negative. If there are `combinations`, their row i says which rows add up to reduced row i,
    where a pivot row has 1 at its own pivot and 0 at the others. All lists are of int32s.
    """

    source: int
    row_list: int
    rows: int
    columns: int
    work: int
    pivots: int
    combinations: int
    excluded: int


class ResidueJobKind(IntEnum):
    """Every backend has a kernel for each of these. They are numbered after `JobKind`."""

    LAY_OUT_ROW = len(JobKind)
    ACT_ON_ROWS = len(JobKind) + 1
    MULTIPLY_ROWS = len(JobKind) + 2
    GATHER_ROWS = len(JobKind) + 3
    SCATTER_ROWS = len(JobKind) + 4
    CHANGE_BASIS = len(JobKind) + 5
    PACK_ROWS = len(JobKind) + 6
    ELIMINATE_ROWS = len(JobKind) + 7


RESIDUE_RECORDS: dict[ResidueJobKind, type[tuple[int, ...]]] = {
    ResidueJobKind.LAY_OUT_ROW: LayOutRow,
    ResidueJobKind.ACT_ON_ROWS: ActOnRows,
    ResidueJobKind.MULTIPLY_ROWS: MultiplyRows,
    ResidueJobKind.GATHER_ROWS: GatherRows,
    ResidueJobKind.SCATTER_ROWS: ScatterRows,
    ResidueJobKind.CHANGE_BASIS: ChangeBasis,
    ResidueJobKind.PACK_ROWS: PackRows,
    ResidueJobKind.ELIMINATE_ROWS: EliminateRows,
}
read_lay_out, read_row_act, read_row_product = map(reader, (LayOutRow, ActOnRows, MultiplyRows))
read_row_gather, read_row_scatter = map(reader, (GatherRows, ScatterRows))
read_basis_change, read_packing, read_elimination = map(
    reader, (ChangeBasis, PackRows, EliminateRows)
)


class RowSegment(NamedTuple):
    """The coefficients of the generators of one piece. Each has `dimension` of them.

    A layout has the number of its segments, then these records, and last one whose `key` and
    `offset` are larger than any. All are int32s.
    """

    key: int  # the number of the generators' piece, the same in every layout of their module
    offset: int
    piece: int  # of the algebra
    dimension: int
    rank: int
    first: int  # the number of the first monomial


_FIELDS, _KEY, _OFFSET, _BEYOND = len(RowSegment._fields), 0, 1, (1 << 31) - 1


def field_word(p: int) -> int:
    """What every kernel is told about F_p: the prime, and above it a reciprocal."""
    return p | (1 << 32) // p + 1 << 8


@portable
def prime_of(field: int) -> int:
    return field & 255


@portable
def residue(total: int, field: int) -> int:
    """A number from 0 to 2^28, mod p."""
    return total - prime_of(field) * (total * (field >> 8) >> 32)


@portable
def inverses(field: int) -> int:
    """A word that has the inverse of each residue, in FACTOR_BITS bits."""
    word, p = 0, prime_of(field)
    for value in range(1, p):
        for other in range(1, p):
            word |= other * (residue(value * other, field) == 1) << FACTOR_BITS * value
    return word


@portable
def terms_to_a_byte(p: int) -> int:
    """How many products of residues can be added to a residue within a byte."""
    return divide(256 - p, (p - 1) * (p - 1))[0]


@portable
def stride_for(length: int) -> int:
    return (length + ROW_ALIGNMENT - 1) & -ROW_ALIGNMENT


@portable
def layout_bytes(segments: int) -> int:
    return 4 + 4 * _FIELDS * (segments + 1)


@portable
def segment_number(layout: int, i: int) -> RowSegment:
    at = layout + 4 + 4 * _FIELDS * i
    return RowSegment(
        load_i32(at, 0),
        load_i32(at, 1),
        load_i32(at, 2),
        load_i32(at, 3),
        load_i32(at, 4),
        load_i32(at, 5),
    )


@portable
def _last_within(layout: int, field: int, value: int) -> RowSegment:
    low, count = 0, load_i32(layout, 0)
    while count > 1:
        half = count >> 1
        low += half * (load_i32(layout, 1 + _FIELDS * (low + half) + field) <= value)
        count -= half
    return segment_number(layout, low)


@portable
def segment_at(layout: int, offset: int) -> RowSegment:
    """The segment that holds a coefficient."""
    return _last_within(layout, _OFFSET, offset)


@portable
def segment_with(layout: int, key: int) -> RowSegment:
    """The segment with a key, or another if there is none."""
    return _last_within(layout, _KEY, key)


@portable
def next_with(layout: int, key: int, i: int) -> int:
    """The number of the first segment from i on whose key is at least this."""
    while load_i32(layout, 1 + _FIELDS * i + _KEY) < key:
        i += 1
    return i


@portable
def _write_segment(layout: int, i: int, segment: RowSegment) -> None:
    at = layout + 4 + 4 * _FIELDS * i
    store_i32(at, 0, segment.key)
    store_i32(at, 1, segment.offset)
    store_i32(at, 2, segment.piece)
    store_i32(at, 3, segment.dimension)
    store_i32(at, 4, segment.rank)
    store_i32(at, 5, segment.first)


@portable
def lay_out_row(job: LayOutRow) -> None:
    count = offset = 0
    for key in range(job.first, job.stop):
        place = job.place - load_i64(job.generators, 3 * key + 1)
        if 0 <= place < job.places:
            piece = (job.column - load_i64(job.generators, 3 * key)) * job.places + place
            dimension, first = load_i64(job.basis, 2 * piece), load_i64(job.basis, 2 * piece + 1)
            if dimension:
                rank = load_i64(job.generators, 3 * key + 2)
                segment = RowSegment(key, offset, piece, dimension, rank, first)
                _write_segment(job.target, count, segment)
                count, offset = count + 1, offset + rank * dimension
    _write_segment(job.target, count, RowSegment(_BEYOND, _BEYOND, 0, 0, 0, 0))
    store_i32(job.target, 0, count)


@portable
def position_of(positions: int, segment: RowSegment, i: int) -> tuple[int, int]:
    """Where monomial i of a segment lies in the whole basis, and the residue that goes with it."""
    entry = load_i32(positions, segment.first + i) if positions else i << FACTOR_BITS | 1
    return entry >> FACTOR_BITS, entry & FACTOR_MASK


@portable
def coefficient(row: int, i: int, shift: int) -> int:
    return load_u8(row, i << shift >> 3) >> (i << shift & 7) & (1 << (1 << shift)) - 1


@portable
def packed_word(job: PackRows, row: int, word: int) -> int:
    """One word of the target of a `PackRows`."""
    if word == 0:
        return job.header
    count, value = 64 >> job.shift, 0
    first = (word - 1) * count
    source = job.source + row * stride_for(job.length) + first
    for i in range(min(count, job.length - first)):
        value |= load_u8(source, i) << (i << job.shift)
    return value
