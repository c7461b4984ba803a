"""The kernels on residues, on the CPU and on a card, against NumPy and against each other."""

from contextlib import closing

import numpy as np
import pytest

from gpu.backend import CudaBackend
from gpu.selftest.residues import resolutions_agree
from steenrod.cpu.backend import CpuBackend
from steenrod.device.backend import host_address
from steenrod.device.commands import QueueFunction
from steenrod.device.residue_jobs import (
    EXCLUDED,
    NO_PIVOT,
    EliminateRows,
    MultiplyRows,
    ResidueJobKind,
    field_word,
    stride_for,
)
from steenrod.either import load_module
from steenrod.grading import Box
from steenrod.modp.rows import columns_of, unpacked
from steenrod.resolution.residues.engine import ModpEngine
from steenrod.resolution.residues.lifting import PieceLifter
from tests.gpu.emulator import EmulatedDevice
from tests.modp.runs import resolved

PRIMES = [2, 3, 5, 7, 11, 13]


@pytest.fixture(params=["cpu", "emulated", "card"])
def backend(request):
    if request.param == "cpu":
        opened = CpuBackend(2, 1 << 30)
    else:
        is_real = request.param == "card"
        opened = CudaBackend(
            request.getfixturevalue("cuda_device") if is_real else EmulatedDevice(), 1
        )
    with closing(opened):
        yield opened


def run(backend, kind, p, job):
    table = np.array([job])
    with backend.command_queue(residues=True) as queue:
        send = QueueFunction(queue.function)
        assert send(queue.owner, kind, host_address(table), 1, field_word(p), 0)


def put(backend, rows):
    spare = stride_for(rows.shape[1]) - rows.shape[1]
    return backend.upload(np.pad(rows, [(0, 0), (0, spare)]).astype(np.uint8))


def get(backend, buffer, rows, length):
    found = backend.download(buffer.address, buffer.words).view(np.uint8)
    found = found.reshape(rows, stride_for(length))
    assert not found[:, length:].any()
    return found[:, :length].astype(np.int64)


@pytest.mark.parametrize("p", PRIMES)
def test_products(backend, p):
    rng = np.random.default_rng(p)
    for rows, inner, length, accumulate in (1, 1, 1, 0), (6, 300, 170, 1), (3, 33, 2100, 0):
        left, right, old = (
            rng.integers(0, p, shape) for shape in ((rows, inner), (inner, length), (rows, length))
        )
        left[0], right[:, 0] = p - 1, p - 1  # the largest sums
        chosen = rng.integers(-2, inner, inner).astype(np.int32)
        held = put(backend, old), put(backend, left), put(backend, right), backend.upload(chosen)
        target, first, second, row_list = (buffer.address for buffer in held)
        shape = rows, inner, length
        job = MultiplyRows(target, first, stride_for(inner), second, row_list, *shape, accumulate)
        run(backend, ResidueJobKind.MULTIPLY_ROWS, p, job)
        expected = (left * (chosen >= 0)) @ right[chosen.clip(0)] + old * accumulate
        assert np.array_equal(get(backend, held[0], rows, length), expected % p)


def reduced_in_order(matrix, p):
    """The pivot of each row, and the combinations, by the definition."""
    rows, columns = matrix.shape
    work, pivots = np.hstack([matrix, np.eye(rows, dtype=np.int64)]), []
    for i, row in enumerate(work):
        pivots.append(column := max(np.flatnonzero(row[:columns]), default=NO_PIVOT))
        if column >= 0:
            row[:] = row * pow(int(row[column]), -1, p) % p
            work[:] = (work - np.outer(work[:, column] * (np.arange(rows) != i), row)) % p
    return np.array(pivots), work[:, columns:]


@pytest.mark.parametrize(
    ("p", "rows", "columns", "rank"),
    [*((p, 21, 37, 9) for p in PRIMES), (3, 530, 9, 3), (5, 7, 1200, 5), (2, 3, 0, 0)],
)
def test_elimination(backend, p, rows, columns, rank):
    rng = np.random.default_rng([p, rows])
    basis = rng.integers(0, p, (rank, columns))
    basis *= np.arange(columns) <= rng.integers(0, columns or 1, (rank, 1))
    matrix, order = rng.integers(0, p, (rows, rank)) @ basis % p, rng.permutation(rows)
    pivots, combinations = reduced_in_order(matrix[order], p)
    excluded = rng.integers(-1, 1, columns + 1).astype(np.int32)
    pivot_rows = np.where(excluded[:columns] < 0, NO_PIVOT, EXCLUDED)
    pivot_rows[pivots[pivots >= 0]] = np.flatnonzero(pivots >= 0)
    given = put(backend, matrix), backend.upload(order.astype(np.int32)), backend.upload(excluded)
    work, found = backend.allocate(given[0].words), backend.allocate(rows + columns)
    square = put(backend, np.ones((rows, rows), np.int64))
    for address in square.address, 0:
        source, row_list, others = (buffer.address for buffer in given)
        places = work.address, found.address, address, others
        job = EliminateRows(source, row_list, rows, columns, *places)
        run(backend, ResidueJobKind.ELIMINATE_ROWS, p, job)
        listed = backend.download(found.address, found.words).view(np.int32)[: rows + columns]
        assert listed.tolist() == [*pivot_rows, *pivots]
    assert np.array_equal(get(backend, square, rows, rows), combinations)


@pytest.mark.parametrize("problem", [("S_3", 38, 4), ("Ctau", 13, 4), ("C7", 90, 2)])
def test_a_card_finds_the_same_differentials(device, problem):
    assert resolutions_agree(device, *problem)


def test_a_card_lifts_as_the_cpu_does(device):
    """The differential of a generator lifts to that generator."""
    sphere, box, s = load_module("S_3"), Box(40, 2), 2
    finished, found = resolved(sphere, box), []
    degrees = [t for t in box.degrees(s, 0) if finished.rank(s, t) == 1]
    rows = [finished.differentials(s, t) for t in degrees]
    columns = np.concatenate(list(map(columns_of, rows)))
    pieces = np.stack([columns, sphere.grading.place(columns, np.array(degrees))], axis=1)
    for backend in CudaBackend(device, 1), CpuBackend(1):
        with closing(backend):
            lifter = PieceLifter(ModpEngine(sphere, box, finished, backend), s)
            lifts = lifter.lift(pieces, [np.trim_zeros(unpacked(3, y)[0], "b")[None] for y in rows])
            found.append([u.tolist() for u in lifts])
    assert found[0] == found[1] and len(degrees) > 5
    assert all(u.sum() == 1 for u in lifts)
