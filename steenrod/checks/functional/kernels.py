"""The kernels that evaluate φ, which a CPU and a card share. Each takes the address of one record.

An entry of a vector is an element of the field, in a half word. The two main kernels work through
a range of tiles. A thread of a CPU takes a run of neighbouring tiles at a time. A thread of a card
takes as many entries as one tile has, spread out so that its warp reads neighbours.
"""

from typing import Any, NamedTuple

from steenrod.checks.functional.numbering import (
    ABSENT,
    first_number,
    monomial_numbered,
    place_in_degree,
)
from steenrod.checks.functional.plan import NUMBER_BITS, TILE
from steenrod.checks.functional.records import (
    Blocks,
    FirstPass,
    LaterPass,
    Pairing,
    PairTable,
    Renumbering,
    StageTables,
    SummandTables,
)
from steenrod.jit.decorators import portable
from steenrod.jit.hints import unvectorised
from steenrod.jit.memory import (
    divide,
    load_i32,
    load_i64,
    load_u32,
    lowest_bit,
    store_i32,
    store_i64,
)
from steenrod.jit.records import reader
from steenrod.jit.search import last_start_within
from steenrod.maps.product import over_terms

TILE_WORDS, TILE_BYTES = TILE // 2, 4 * TILE
RUN_TILES, WARP_TILES = 64, 32
# A weight has two tables of multiples, which take so many bits at a time. A card's warp reads one
# line of its cache in a step, so it is best served by tables that fit one.
CPU_WIDTH, CARD_WIDTH = 8, 5
_CPU_BYTES, _CARD_BYTES = (4 * -(-32 // width) << width for width in (CPU_WIDTH, CARD_WIDTH))
WEIGHT_BYTES = _CPU_BYTES + _CARD_BYTES
_LOW_BITS = 1 << 32 | 1
_ALL_BUT_TOP_BITS = 0x7FFFFFFF * _LOW_BITS

_renumbering, _pair_table, _stage = map(reader, (Renumbering, PairTable, StageTables))
_summand, _blocks, _first_pass = map(reader, (SummandTables, Blocks, FirstPass))
_later_pass, _pairing = map(reader, (LaterPass, Pairing))


@portable
def _times(weight: int, value: int, on_card: bool) -> int:
    """The product of an element with the weight whose multiples are at this address."""
    width, table = (CARD_WIDTH, weight + _CPU_BYTES) if on_card else (CPU_WIDTH, weight)
    result = 0
    for part in range((32 + width - 1) // width):
        result ^= load_u32(
            table, (part << width) + ((value >> (part * width)) & ((1 << width) - 1))
        )
    return result


@portable
def renumber(entry: int, record: int) -> None:
    job = _renumbering(record, 0)
    shift = last_start_within(job.firsts, 0, job.shifts, entry)
    monomial, degree = monomial_numbered(job.before, entry - load_i64(job.firsts, shift))
    degree += load_i64(job.degrees, shift)
    # An exponent that falls below zero borrows from the next slot, which spoils the degree.
    place = place_in_degree(job.after, monomial + load_i64(job.words, shift), degree)
    if place != ABSENT and not job.within_degree:
        place += first_number(job.after, degree)
    store_i32(job.table, entry, place)


@portable
def _add_weight(term: int, context: tuple[int, int, int]) -> None:
    entry, weights, depth = context
    value, digits = 1, term << depth
    while digits:
        value = _times(weights + WEIGHT_BYTES * lowest_bit(digits), value, False)
        digits &= digits - 1
    store_i32(entry, 0, load_u32(entry, 0) ^ value)


_add_weights = over_terms(_add_weight)


@portable
def tabulate_pair(entry: int, record: int) -> None:
    job = _pair_table(record, 0)
    degree = last_start_within(job.starts, 0, job.top + 1, entry // TILE)
    length = TILE * load_i64(job.tiles, job.top - degree)
    s, p = divide(entry - TILE * load_i64(job.starts, degree), length)
    store_i32(job.table, entry, 0)
    if p < first_number(job.numbering, job.top - degree + 1):
        left = monomial_numbered(job.numbering, p)[0]
        right = monomial_numbered(job.numbering, first_number(job.numbering, degree) + s)[0]
        # These factors are those of the whole coproduct, with every exponent times 2^depth.
        context = job.table + 4 * entry, job.weights, job.depth
        _add_weights(left >> job.depth, right >> job.depth, context)


class _ThreadSpan(NamedTuple):
    """Some entries of one vector: every `stride`-th after the first `lane` of the tile `tile`."""

    generator: int
    degree: int  # as in the pass
    vector: int
    last: int  # the highest degree of an entry of the vector
    address: int  # of the vector
    tile: int
    lane: int
    stride: int
    tiles: int  # as many entries as these have


@portable
def _span(job: Any, stage: StageTables, first: int, stop: int, on_card: bool) -> _ThreadSpan:
    g = last_start_within(job.firsts, 0, job.generators, first)
    degree, within = load_i64(job.degrees, g), first - load_i64(job.firsts, g)
    layout = stage.layouts + 8 * degree * (stage.groups + 1)
    group = last_start_within(layout, 0, stage.groups, within)
    last = stage.top - degree - load_i64(stage.reserves, group)
    length = load_i64(stage.tiles, last)
    number, tile = divide(within - load_i64(layout, group), length)
    vector = load_i64(stage.first_vectors, group) + number
    address = job.target + TILE_BYTES * (first - tile)
    if on_card:
        lane = tile & (WARP_TILES - 1)
        tile, stride, tiles = tile - lane, min(WARP_TILES, length - tile + lane), 1
    else:
        lane, stride, tiles = 0, 1, min(length - tile, stop - first, RUN_TILES)
    return _ThreadSpan(g, degree, vector, last, address, tile, lane, stride, tiles)


@portable
def first_stage(first: int, stop: int, record: int, sums: Any, part: Any, on_card: bool) -> int:
    """Fill some tiles from `first` on, and say how many. `sums` and `part` are scratch.

    The generators y of one degree are weighted by the powers of z, and the last of them by 1.
    """
    job = _first_pass(record, 0)
    stage, pairs = _stage(job.stage, 0), _pair_table(job.pairs, 0)
    span = _span(job, stage, first, stop, on_card)
    words, begin = TILE_WORDS * span.tiles, 8 * (TILE_WORDS * span.tile + span.lane)
    row, blocks = load_i64(job.rows, span.generator), load_i64(job.blocks, span.generator)
    shift, degree = load_i64(stage.degrees, span.vector), 0
    places = job.places + 4 * load_i64(job.first_places, span.vector)
    for k in range(words):
        sums[k] = 0
    while shift + degree <= min(span.degree, job.last):
        found = _blocks(blocks, shift + degree)
        if found.blocks and found.words:
            low = first_number(pairs.numbering, degree)
            count = first_number(pairs.numbering, degree + 1) - low
            vectors = pairs.table + TILE_BYTES * load_i64(pairs.starts, degree) + begin
            length = TILE_BYTES * load_i64(stage.tiles, stage.top - degree)
            for k in range(words):
                part[k] = 0
            for y in range(found.blocks):
                if y:
                    for k in range(words):
                        carries = ((part[k] >> 31) & _LOW_BITS) * pairs.modulus
                        part[k] = ((part[k] & _ALL_BUT_TOP_BITS) << 1) ^ carries
                block = row + 8 * (found.start + y * found.words)
                for start in range(0, count, 64):
                    chosen = _bits_at(block, places + 4 * (low + start), count - start)
                    while chosen:
                        vector = vectors + length * (start + lowest_bit(chosen))
                        chosen &= chosen - 1
                        for k in range(words):
                            part[k] ^= load_i64(vector, k * span.stride)
            for k in range(words):
                sums[k] ^= part[k]
        degree += 1 << pairs.depth
    for k in range(words):
        store_i64(span.address + begin, k * span.stride, sums[k])
    return span.tiles


@portable
def _bits_at(block: int, places: int, count: int) -> int:
    """The word of a block's bits at the first 64 of these places, which may be ABSENT."""
    bits = 0
    for i in range(min(count, 64)):
        place = load_i32(places, i)
        if place != ABSENT:
            bits |= ((load_u32(block, place >> 5) >> (place & 31)) & 1) << i
    return bits


@portable
def _source(job: LaterPass, span: _ThreadSpan, name: int) -> tuple[int, int]:
    """The address and the length of a vector of the stage before."""
    stage, group = _stage(job.earlier_stage, 0), name >> NUMBER_BITS
    tiles = load_i64(stage.tiles, stage.top - span.degree - load_i64(stage.reserves, group))
    first = load_i64(job.earlier_firsts, span.generator) + (name - (group << NUMBER_BITS)) * tiles
    first += load_i64(stage.layouts, span.degree * (stage.groups + 1) + group)
    return job.source + TILE_BYTES * first, TILE * tiles


@portable
def _entry(vector: int, number: int, length: int, on_card: bool) -> int:
    """One entry, or 0 past the end. A CPU is slower if it branches, or gathers several at once."""
    if on_card:
        return load_u32(vector, number) if number < length else 0
    return unvectorised(load_u32(vector, min(number, length))) * (number < length)


@portable
def later_stage(first: int, stop: int, record: int, sums: Any, on_card: bool) -> int:
    """Multiply by one factor, for some tiles from `first` on. Say how many.

    A quotient is past the end of its vector if it is ABSENT, and may be so in a tile's padding.
    """
    job = _later_pass(record, 0)
    stage = _stage(job.stage, 0)
    span, one = _span(job, stage, first, stop, on_card), stage.summands - 1
    entries, begin = TILE * span.tiles, 4 * (TILE * span.tile + span.lane)
    room = span.degree - load_i64(stage.degrees, span.vector)
    names = stage.sources + 8 * span.vector * stage.summands
    for k in range(entries):
        sums[k] = 0
    for i in range(1, one):
        summand = _summand(stage.summand_table, i)
        fits = summand.xi_degree <= span.last and summand.eta_degree <= room
        if fits and load_i64(names, i) != ABSENT:
            vector, length = _source(job, span, load_i64(names, i))
            for k in range(entries):
                quotient = load_u32(summand.quotients + begin, k * span.stride)
                sums[k] ^= _entry(vector, quotient, length, on_card)
    # The first summand is w times the new generator, and the last is 1. Just one reaches an entry.
    vector, length = _source(job, span, load_i64(names, one))
    by_first = _summand(stage.summand_table, 0).quotients + begin
    by_last = _summand(stage.summand_table, one).quotients + begin
    for k in range(entries):
        without, same = load_u32(by_first, k * span.stride), load_u32(by_last, k * span.stride)
        value = _entry(vector, min(without, same), length, on_card)
        weighted = value * (without < same)
        sums[k] = _times(stage.weight, sums[k] ^ weighted, on_card) ^ value ^ weighted
    for k in range(entries):  # apart, so that no load has to wait for a store
        store_i32(span.address + begin, k * span.stride, sums[k])
    return span.tiles


@portable
def pair(thread: int, record: int) -> None:
    job = _pairing(record, 0)
    x, share = divide(thread, job.shares)
    row, blocks = load_i64(job.rows, x), load_i64(job.blocks, x)
    total = 0
    for degree in range(1, job.last + 1):
        found, low = _blocks(blocks, degree), first_number(job.numbering, degree)
        first = (share - found.start) & (job.shares - 1)
        for word in range(first, found.blocks * found.words, job.shares):
            g, within = divide(word, found.words)
            vector = load_i64(job.vectors, found.generator + g)
            chosen = load_i64(row, found.start + word) if vector else 0
            while chosen:
                total ^= load_u32(vector, low + 64 * within + lowest_bit(chosen))
                chosen &= chosen - 1
    store_i64(job.sums, thread, total)
