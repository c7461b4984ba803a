"""Operations on a few neighbouring words in one thread's registers, for the sparse kernel.

That kernel is limited by its instructions as much as by memory, and most of those would be 64-bit
arithmetic on numbers that fit 32 bits. These say so to the compiler.
"""

from typing import Any, NamedTuple

from llvmlite import ir
from numba import types

from gpu.cuda.intrinsics import I32, I64, PAIR, aggregate, elements, global_pointer, lowered


@lowered(types.int64, types.int64)
def index_at(builder: Any, address: Any) -> Any:
    """The uint32 at an address."""
    return builder.zext(builder.load(global_pointer(builder, address, I32), align=4), I64)


@lowered(types.int64, types.int64, types.int64, types.int64)
def row_at(builder: Any, first: Any, row: Any, pitch: Any) -> Any:
    """first + row * pitch, where the last two fit 32 bits."""
    row, pitch = (builder.zext(builder.trunc(each, I32), I64) for each in (row, pitch))
    return builder.add(first, builder.mul(row, pitch))


class WordRun(NamedTuple):
    """The operations on a target's run of words, and on the run of a source that covers it."""

    load_target: Any  # (address)
    load_source: Any  # (address)
    add: Any  # (source, source)
    mask: Any  # (first bit, stop bit): those bits of a target
    update: Any  # (address, target, source, shift, mask): add the shifted source under the mask


def word_run(size: int, extra: int) -> WordRun:
    """For a target of one word, or of pairs that are aligned, and a source with `extra` more."""
    target, source = (types.UniTuple(types.int64, count) for count in (size, size + extra))
    unit = min(size, 2)

    def place(builder: Any, address: Any, word: int) -> Any:
        kind = PAIR if unit == 2 else I64
        return global_pointer(builder, builder.add(address, I64(8 * word)), kind)

    def load(builder: Any, address: Any, count: int) -> Any:
        starts = range(0, count, unit)
        found = [builder.load(place(builder, address, i), align=8 * unit) for i in starts]
        if unit == 2:
            found = [builder.extract_element(pair, I32(i)) for pair in found for i in (0, 1)]
        return aggregate(builder, found)

    def add(builder: Any, one: Any, other: Any) -> Any:
        words = map(builder.xor, elements(builder, one), elements(builder, other))
        return aggregate(builder, list(words))

    def mask(builder: Any, first: Any, stop: Any) -> Any:
        ends = [[_bits_below(builder, end, word) for end in (first, stop)] for word in range(size)]
        return aggregate(builder, [builder.xor(*pair) for pair in ends])

    def update(builder: Any, address: Any, old: Any, total: Any, shift: Any, wanted: Any) -> None:
        masks, values = elements(builder, wanted), elements(builder, total)
        values = _shifted(builder, values, shift, extra) if extra else values
        new = list(map(builder.xor, elements(builder, old), map(builder.and_, values, masks)))
        # A word that has none of the lanes may be another job's.
        has_lanes = [builder.icmp_unsigned("!=", each, I64(0)) for each in masks]
        for i in range(0, size, unit):
            is_whole = builder.and_(has_lanes[i], has_lanes[i + unit - 1])
            with builder.if_then(is_whole):
                builder.store(
                    _pair(builder, new[i : i + unit]), place(builder, address, i), 8 * unit
                )
            for word in range(i, i + unit) if unit == 2 else ():
                with builder.if_then(builder.xor(has_lanes[word], is_whole)):
                    alone = global_pointer(builder, builder.add(address, I64(8 * word)), I64)
                    builder.store(new[word], alone, 8)

    number = types.int64
    return WordRun(
        lowered(target, number)(lambda builder, address: load(builder, address, size)),
        lowered(source, number)(lambda builder, address: load(builder, address, size + extra)),
        lowered(source, source, source)(add),
        lowered(target, number, number)(mask),
        lowered(types.void, number, target, source, number, target)(update),
    )


def _pair(builder: Any, words: list[Any]) -> Any:
    """Two words as one value, or one word as it is."""
    if len(words) == 1:
        return words[0]
    first = builder.insert_element(PAIR(ir.Undefined), words[0], I32(0))
    return builder.insert_element(first, words[1], I32(1))


def _bits_below(builder: Any, end: Any, word: int) -> Any:
    count = builder.sub(end, I64(64 * word))
    count = builder.select(builder.icmp_signed("<", count, I64(0)), I64(0), count)
    some = builder.sub(builder.shl(I64(1), count), I64(1))
    return builder.select(builder.icmp_signed(">=", count, I64(64)), I64(-1), some)


def _shifted(builder: Any, words: list[Any], shift: Any, extra: int) -> list[Any]:
    """The words that start `shift` bits into these, which is less than `extra` words."""

    def joined(low: Any, high: Any) -> Any:
        return builder.or_(builder.zext(low, I64), builder.shl(builder.zext(high, I64), I64(32)))

    halves = [builder.trunc(builder.lshr(word, I64(at)), I32) for word in words for at in (0, 32)]
    for step in range(extra, 0, -1):
        is_far = builder.icmp_unsigned("!=", builder.and_(shift, I64(32 * step)), I64(0))
        pairs = zip(halves, halves[step:], strict=False)
        halves = [builder.select(is_far, far, near) for near, far in pairs]
    rest = builder.and_(shift, I64(31))
    halves = [
        builder.trunc(builder.lshr(each, rest), I32) for each in map(joined, halves, halves[1:])
    ]
    return list(map(joined, halves[::2], halves[1::2]))
