"""Slow, obvious linear algebra over F2, and the matrices that the fast code is tried on."""

import numpy as np


def pack(bits):
    """Rows of words, padded with zeros to a multiple of 8 words."""
    rows, columns = bits.shape
    padded = np.zeros((rows, max(1, -(-columns // 512)) * 512), np.uint8)
    padded[:, :columns] = bits
    return np.packbits(padded, axis=1, bitorder="little").view(np.int64)


def product(a, b):
    return ((a.astype(np.float32) @ b.astype(np.float32)) % 2).astype(np.uint8)


def pivot_transform(bits):
    """Row by row, each reduced by earlier rows only: the other order from the fast code's."""
    rows, columns = bits.shape
    values = [int.from_bytes(row.tobytes(), "little") for row in pack(bits)]
    leading = {}  # column: a reduced row that leads there, and which pivot rows sum to it
    pivot_rows = np.full(columns, -1)

    def express(value):
        rest = origins = 0
        while value:
            low = value & -value
            reduced, used = leading.get(low, (low, 0))
            rest |= 0 if used else low
            value, origins = value ^ reduced, origins ^ used
        return rest, origins

    for row, value in enumerate(values):
        rest, origins = express(value)
        if rest:
            low = rest & -rest
            leading[low] = rest, origins ^ low
            pivot_rows[low.bit_length() - 1] = row
    for column, row in enumerate(pivot_rows):
        if row >= 0:
            values[row] = 1 << column
    result = pack(np.zeros((rows, columns), np.uint8))
    for row, value in enumerate(values):
        result[row] = np.frombuffer(sum(express(value)).to_bytes(result.strides[0], "little"), "i8")
    return result, pivot_rows


def random_bits(rng, rows, columns, density=0.5):
    return (rng.random((rows, columns)) < density).astype(np.uint8)


def awkward_bits(rng, rows, columns, kind):
    """A dense matrix, a sparse one, or one with dependent rows and columns all through it."""
    if kind == "dense":
        return random_bits(rng, rows, columns)
    if kind == "sparse":
        return random_bits(rng, rows, columns, 2 / max(2, columns))
    rank = min(rows, columns) * 2 // 3
    left, right = random_bits(rng, rows, rank, 0.1), random_bits(rng, rank, columns)
    left &= np.arange(rank) * rows <= np.arange(rows)[:, None] * rank
    right &= np.arange(columns) >= rng.integers(0, max(1, columns), (rank, 1))
    return product(left, right)


KINDS = ("dense", "sparse", "dependent")
