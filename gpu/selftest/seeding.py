"""Seeding on the tensor cores, against NumPy and against the CPU's resolver."""

from contextlib import closing

import numpy as np

from gpu.backend import CudaBackend
from gpu.cuda.kernels import Kernel
from gpu.cuda.runtime import CudaDevice
from gpu.resolver.seeding.product import (
    MOST_ROWS,
    READ_AHEAD_BYTES,
    SEED_PRODUCT,
    TILE_HALVES,
    SeedProduct,
)
from gpu.resolver.seeding.rows import (
    GROUP_ROWS,
    NO_LANE,
    place_in_factor,
    place_in_list,
    quad_count,
)
from steenrod.arrays import Words, ceil_div, pack, round_up, unpack, word_count
from steenrod.cpu.backend import CpuBackend
from steenrod.device.backend import Backend
from steenrod.grading import Box
from steenrod.modules.lookup import load_module
from steenrod.resolution.engine import Engine
from steenrod.resolution.finished import InMemory
from steenrod.resolution.windows import windows

SPAN = 2


def product_agrees(
    device: CudaDevice,
    rows: int,
    terms: int,
    monomials: int,
    targets: int,
    kernel: Kernel = SEED_PRODUCT,
) -> bool:
    """Whether one random product comes out right, with its rows sent to random lanes."""
    rng, padded_rows, words = (
        np.random.default_rng(),
        round_up(rows, GROUP_ROWS),
        word_count(monomials),
    )
    left = np.zeros((padded_rows, 256 * quad_count(terms)), np.uint8)
    left[:, :terms] = rng.integers(0, 2, (padded_rows, terms))
    right = rng.integers(0, 2, (terms, targets, 64 * words))
    lanes = rng.permutation(rows)
    row, half = np.indices((padded_rows, left.shape[1] // 32))
    items, grouped = (
        np.full(padded_rows, NO_LANE),
        np.empty(row.size + READ_AHEAD_BYTES // 4, np.uint32),
    )
    items[list(map(place_in_list, range(rows)))] = rows << 32 | lanes
    grouped[np.vectorize(place_in_factor)(rows, terms, row, half)] = pack(left).view(np.uint32)
    inputs = [device.upload(each) for each in (grouped, items, pack(right))]
    slice_count, slice_lanes = ceil_div(monomials, 32), round_up(rows * targets, 64)
    slices = device.allocate(4 * slice_count * slice_lanes)
    job = SeedProduct(
        left=inputs[0].address,
        rows=rows,
        terms=terms,
        lanes=inputs[1].address,
        right=inputs[2].address,
        right_stride=targets * words,
        halves=2 * targets * words,
        halves_each=2 * words,
        slices=slices.address,
        slice_count=slice_count,
        slice_lanes=slice_lanes,
        span=SPAN,
    )
    table, first_blocks = device.upload(np.array(job)), device.upload(np.zeros(1, np.int64))
    blocks = ceil_div(job.halves, SPAN * TILE_HALVES) * ceil_div(rows, MOST_ROWS)
    device.launch(kernel, (blocks, 1), table.address, first_blocks.address, 1)
    halves = device.download(slices.address, slice_count * slice_lanes, np.uint32)
    by_lane = halves.reshape(slice_count, slice_lanes).T[: rows * targets]
    found = unpack(by_lane.reshape(targets, rows, slice_count)[:, lanes], monomials)
    factors = left[:rows, :terms].astype(np.float32), right.transpose(1, 0, 2).astype(np.float32)
    return np.array_equal(found, np.matmul(*factors)[..., :monomials] % 2)


def _differentials(backend: Backend, box: Box) -> list[Words]:
    sphere, finished, found = load_module("S_2"), InMemory(), []
    with closing(backend):
        engine = Engine(sphere, box, finished, backend)
        for window in windows(sphere, box, lambda s, t: False):
            for t, rows in engine.resolve_window(window).items():
                finished.add(window.s, t, rows)
                found.append(rows)
    return found


def resolves_as_the_cpu_does(backend: Backend, box: Box) -> bool:
    """Whether the sphere has the same differentials on both. This closes the backend."""
    found, expected = _differentials(backend, box), _differentials(CpuBackend(1), box)
    return all(map(np.array_equal, found, expected))


def sweeps_agree(device: CudaDevice) -> bool:
    """Whether the sphere comes out as on the CPU, if every sweep is seeded on the tensor cores."""
    on_card = CudaBackend(device, 1)
    on_card.least_tensor_bytes = 0
    return resolves_as_the_cpu_does(on_card, Box(100, 12))
