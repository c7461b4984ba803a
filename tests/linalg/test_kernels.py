from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from steenrod.linalg import unpacked
from steenrod.linalg.pivot import pivot_transform, pivot_transform_shared
from steenrod.linalg.product import multiply
from tests.linalg import reference
from tests.linalg.reference import KINDS, awkward_bits, pack, random_bits

SHAPES = [(0, 0), (0, 5), (5, 0), (1, 1), (3, 64), (64, 3), (130, 65), (70, 700), (1100, 513)]


@pytest.mark.parametrize("density", [0.5, 0.01])
@pytest.mark.parametrize(
    ("rows", "inner", "columns"),
    [(0, 9, 9), (9, 0, 9), (9, 9, 0), (1, 700, 700), (40, 67, 3700), (1100, 130, 600)],
)
def test_multiply_accumulates_the_product(rows, inner, columns, density):
    rng = np.random.default_rng(rows + inner)
    a, b = random_bits(rng, rows, inner + 40, density), random_bits(rng, inner, columns)
    b[64:128, :512] = 0
    c = random_bits(rng, rows, columns)
    packed = [pack(c), pack(a), pack(b)]
    operands = [value for m in packed for value in (m.ctypes.data, m.shape[1])]
    multiply(*operands, rows, inner, -(-columns // 64))
    assert np.array_equal(packed[0], pack(c ^ reference.product(a[:, :inner], b)))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("rows", "columns"), SHAPES)
def test_pivot_transform_matches_reduction_by_earlier_rows(rows, columns, kind):
    bits = awkward_bits(np.random.default_rng(rows), rows, columns, kind)
    matrix = pack(bits)
    pivot_rows = pivot_transform(matrix.ctypes.data, rows, columns, matrix.shape[1])
    expected, expected_rows = reference.pivot_transform(bits)
    assert np.array_equal(pivot_rows, expected_rows)
    assert np.array_equal(matrix, expected)


@pytest.mark.parametrize("kind", KINDS)
def test_threads_do_not_change_the_transform(kind):
    rows, columns = 2100, 2700
    bits = awkward_bits(np.random.default_rng(1), rows, columns, kind)
    bits[:, 1024:1536] = 0
    alone, shared = pack(bits), pack(bits)
    expected = pivot_transform(alone.ctypes.data, rows, columns, alone.shape[1])
    with ThreadPoolExecutor(3) as pool:
        pivot_rows = pivot_transform_shared(
            shared.ctypes.data,
            rows,
            columns,
            shared.shape[1],
            lambda count, work: list(pool.map(work, range(count))),
        )
    assert np.array_equal(pivot_rows, expected)
    assert np.array_equal(shared, alone)


@pytest.mark.parametrize(("rows", "columns"), SHAPES[:-1])
def test_unpacked_matrices_give_the_same(rows, columns):
    rng = np.random.default_rng(rows)
    bits, right = random_bits(rng, rows, columns), random_bits(rng, columns, 67)
    assert np.array_equal(unpacked.product(bits, right), reference.product(bits, right))
    transformed, pivot_rows = unpacked.pivoted(bits)
    expected, expected_rows = reference.pivot_transform(bits)
    assert np.array_equal(pack(transformed), expected)
    assert np.array_equal(pivot_rows, expected_rows)
