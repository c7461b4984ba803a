"""The one-bit product of the tensor cores, `mma.sync` with `and.popc`.

One instruction counts the common bits of 16 rows and 8 columns, each 256 bits long. Thread 4 g + i
of a warp gives quarter i of the rows g and g + 8 and of the column g. It gets the counts of those
two rows against the columns 2 i and 2 i + 1.
"""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba import types

from gpu.cuda.intrinsics import I32, I64, aggregate, elements, emit, lowered, shared_pointer

MMA_ARCHITECTURES = range(80, 91)  # later cards only emulate the instruction
_FOUR = ir.LiteralStructType([I32] * 4)


def four_results(builder: Any, text: str, operands: Sequence[Any]) -> list[Any]:
    """Emit PTX that has four results. They and the operands have 32 bits."""
    result = emit(builder, text, ",".join(["=r"] * 4 + ["r"] * len(operands)), operands, _FOUR)
    return [builder.extract_value(result, index) for index in range(4)]


def mma(builder: Any, rows: list[Any], column: list[Any], counts: list[Any]) -> list[Any]:
    """Add to four counts. `rows` has the low halves of two rows' quarters, then the high halves."""
    text = (
        "mma.sync.aligned.m16n8k256.row.col.s32.b1.b1.s32.and.popc"
        " {$0,$1,$2,$3}, {$4,$5,$6,$7}, {$8,$9}, {$10,$11,$12,$13};"
    )
    return four_results(builder, text, rows + column + counts)


def parities_of(builder: Any, counts: Sequence[Any], start: Any = None) -> Any:
    """The word whose bit i is the parity of count i, for 32 counts.

    Fewer are shifted into the top of the half word `start`.
    """
    word, funnel = I32(0) if start is None else start, ir.FunctionType(I32, [I32, I32])
    for count in counts:
        word = builder.asm(funnel, "shf.r.wrap.b32 $0, $1, $2, 1;", "=r,r,r", [word, count], False)
    return builder.zext(word, I64)


# A wide tile has 16 rows, and 16 groups of 8 columns. In shared memory a thread has 16 bytes of the
# rows, in the order that `mma` takes, and 16 bytes of each pair of groups.
WIDE_GROUPS, PAIR_BYTES = 16, 512
_WideCounts = types.UniTuple(types.int32, 4 * WIDE_GROUPS)


@lowered(_WideCounts)
def no_wide_counts(builder: Any) -> Any:
    return ir.ArrayType(I32, _WideCounts.count)(None)


@lowered(_WideCounts, _WideCounts, types.int64, types.int64)
def add_wide_counts(builder: Any, packed: Any, rows: Any, columns: Any) -> Any:
    """Count over 256 more bits, given where the thread's rows and its first pair of groups lie."""

    def sixteen_bytes(place: Any) -> list[Any]:
        loaded = builder.load(shared_pointer(builder, place, ir.VectorType(I32, 4)), align=16)
        return [builder.extract_element(loaded, I32(index)) for index in range(4)]

    counts, two_rows = elements(builder, packed), sixteen_bytes(rows)
    for pair in range(WIDE_GROUPS // 2):
        two_columns = sixteen_bytes(builder.add(columns, I64(pair * PAIR_BYTES)))
        for member in 0, 1:
            at = slice(8 * pair + 4 * member, 8 * pair + 4 * member + 4)
            counts[at] = mma(
                builder, two_rows, two_columns[2 * member : 2 * member + 2], counts[at]
            )
    return aggregate(builder, counts)


@lowered(types.UniTuple(types.int64, 2), _WideCounts)
def wide_parities(builder: Any, packed: Any) -> Any:
    """For each of the thread's rows, 32 parities: those of its two columns in each group."""
    counts = elements(builder, packed)
    rows = [[counts[4 * (bit // 2) + 2 * row + bit % 2] for bit in range(32)] for row in (0, 1)]
    return aggregate(builder, [parities_of(builder, row) for row in rows])


@lowered(types.UniTuple(types.int64, 2), *[types.int64] * 5)
def shift_in_parities(builder: Any, row: Any, other: Any, column: Any, *so_far: Any) -> Any:
    """One instruction, on the thread's quarters of two rows and a column.

    Each row has a half word `so_far`, into whose top go the parities of the thread's two counts.
    """
    (a, c), (b, d), halves = (
        [builder.trunc(x, I32) for x in (word, builder.lshr(word, I64(32)))]
        for word in (row, other, column)
    )
    counts = mma(builder, [a, b, c, d], halves, [I32(0)] * 4)
    starts = (builder.trunc(word, I32) for word in so_far)
    pairs = zip((counts[:2], counts[2:]), starts, strict=True)
    return aggregate(builder, [parities_of(builder, own, start) for own, start in pairs])
