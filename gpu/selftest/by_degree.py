"""The sweep by degrees: its product against NumPy, and the sphere against the CPU's resolver."""

import numpy as np

from gpu.backend import CudaBackend
from gpu.cuda.kernels import Kernel
from gpu.cuda.runtime import CudaDevice
from gpu.resolver.by_degree.lists import TILE_COLUMNS, TILE_ROWS, ProductTile
from gpu.resolver.by_degree.product import GATHERED_PRODUCT, STEP_BITS
from gpu.selftest.seeding import resolves_as_the_cpu_does
from steenrod.arrays import pack, unpack
from steenrod.grading import Box


def gathered_product_agrees(
    device: CudaDevice, tiles: int, steps: int, kernel: Kernel = GATHERED_PRODUCT
) -> bool:
    """Whether tiles with random rows and columns add up to the right sums."""
    rng = np.random.default_rng()
    left, right = (rng.integers(0, 2, (rows, steps * STEP_BITS)) for rows in (300, 500))
    product = (left.astype(np.float32) @ right.T.astype(np.float32) % 2).astype(np.uint8)
    lefts, results = rng.integers(0, len(left), (2, tiles, TILE_ROWS), np.int32)
    columns = rng.integers(0, len(right), (tiles, TILE_COLUMNS), np.int32)
    heights = rng.integers(1, 2 * TILE_ROWS, tiles)
    results[np.arange(TILE_ROWS) >= heights[:, None]] = 0
    expected = np.zeros((len(left), TILE_COLUMNS), np.uint8)
    for tile in range(tiles):
        np.bitwise_xor.at(expected, results[tile], product[lefts[tile]][:, columns[tile]])
    found, lists = device.upload(pack(0 * expected[1:])), (lefts, columns, results)
    inputs = [device.upload(each) for each in (*lists, pack(left), pack(right))]
    places = [
        [held.address + each[:tile].nbytes for held, each in zip(inputs, lists, strict=False)]
        for tile in range(tiles)
    ]
    records = [
        ProductTile(height, rows, chosen, targets, found.address, TILE_COLUMNS // 64)
        for height, (rows, chosen, targets) in zip(heights, places, strict=True)
    ]
    table = device.upload(np.array(records))
    operands = table.address, tiles, inputs[3].address, inputs[4].address, steps
    device.launch(kernel, (device.processors, 1), *operands)
    words = device.download(found.address, found.nbytes // 8, np.uint64)
    return np.array_equal(unpack(words.reshape(len(left) - 1, -1), TILE_COLUMNS), expected[1:])


def sweeps_by_degree_agree(device: CudaDevice) -> bool:
    """Whether the sphere comes out as on the CPU, if every sweep goes by degrees that can."""
    on_card = CudaBackend(device, 1)
    on_card.least_seconds_saved = -np.inf
    return resolves_as_the_cpu_does(on_card, Box(110, 4))
