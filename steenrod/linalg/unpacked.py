"""The product and the pivot transform of small matrices that hold a byte for each entry."""

from steenrod.arrays import Bits, Ints, Words, pack, unpack, word_count
from steenrod.linalg.matrix import zero_rows
from steenrod.linalg.systems import CpuArithmetic


def _padded(matrix: Bits) -> Words:
    rows = zero_rows(*matrix.shape)
    rows[:, : word_count(matrix.shape[1])] = pack(matrix)
    return rows


def product(left: Bits, right: Bits) -> Bits:
    if left.shape[1] != len(right):
        raise ValueError(f"cannot multiply shapes {left.shape} and {right.shape}")
    result = zero_rows(len(left), right.shape[1])
    CpuArithmetic().add_product(result, _padded(left), _padded(right))
    return unpack(result, right.shape[1])


def pivoted(matrix: Bits) -> tuple[Bits, Ints]:
    """The transformed matrix, and the row paired with each column. See pivot.py."""
    rows, columns = _padded(matrix), matrix.shape[1]
    pivot_rows = CpuArithmetic().pivot_transform(rows, columns)
    return unpack(rows, columns), pivot_rows
