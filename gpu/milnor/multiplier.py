"""Linear maps applied on a GPU."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpu.milnor.kernels import multiply_pairs, slice_lanes, unslice_lanes
from gpu.runtime import Buffer, Device
from steenrod.algebra.basis import MilnorBasis
from steenrod.arrays import word_count
from steenrod.compiled.records import table_of
from steenrod.milnor.free import Application, Elements
from steenrod.milnor.lanes import Split
from steenrod.milnor.multiplier import basis_through
from steenrod.milnor.plan import Plan, Tile

TILE_WORDS = 1 << 19  # monomials times words of lanes: slices stay near 4 MB for each unit of depth


class _Tables(NamedTuple):
    basis: MilnorBasis
    words: Buffer
    index_table: Buffer


class CudaMultiplier:
    """A `Multiplier`. Besides the inputs and results of a call, the card holds the basis, which is
    0.2 GB through degree 400, and the slices of one split."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self._tables: _Tables | None = None

    def apply(self, applications: Sequence[Application]) -> list[Elements]:
        if not applications:
            return []
        device, plan = self.device, Plan(applications)
        tables = self._tables
        if tables is None or tables.basis.profile != plan.profile or tables.basis.top < plan.top:
            basis = basis_through(plan.profile, plan.top)
            self._tables = _Tables(basis, device.upload(basis.words), device.upload(basis.index))
            tables = self._tables
        data, results = device.upload(plan.data), self._zeros(plan.result_size)
        for tile in plan.tiles(64 * (TILE_WORDS // np.maximum(plan.dimensions, 1)).clip(1)):
            self._run_tile(plan, tile, tables, data, results)
        return plan.results(device.download(results.address, plan.result_size, np.uint64))

    def _zeros(self, words: int) -> Buffer:
        buffer = self.device.allocate(8 * words)
        self.device.zero(buffer.address, 8 * words)
        return buffer

    def _run_tile(
        self, plan: Plan, tile: Tile, tables: _Tables, data: Buffer, results: Buffer
    ) -> None:
        depths = plan.depths(tile)
        if not depths.any():
            return
        device, width = self.device, word_count(tile.lanes)
        dimensions = plan.dimensions[: tile.degree + 1].tolist()
        lanes = device.upload(plan.lanes[tile.first :][: tile.lanes])
        sums = self._zeros(dimensions[-1] * width)
        slices = device.allocate(8 * plan.slice_rows(depths) * width)
        splits = []
        for low in np.flatnonzero(depths).tolist():
            high, depth = tile.degree - low, int(depths[low])
            left = low, dimensions[low], slices.address
            right = high, dimensions[high], slices.address + 8 * dimensions[low] * depth * width
            splits.append(Split(data.address, lanes.address, width, depth, *left, *right))
        table = device.upload(table_of(splits, Split))
        monomials = (tables.words.address + 8 * tables.basis.first).tolist()
        for number, split in enumerate(splits):
            rows = (split.left_dimension + split.right_dimension) * split.depth
            device.zero(slices.address, 8 * rows * width)
            device.run(slice_lanes, tile.lanes, table.address, number)
            factors = monomials[split.left_degree], monomials[split.right_degree]
            threads = split.left_dimension * split.right_dimension * width
            output = tables.index_table.address, sums.address
            device.run(multiply_pairs, threads, table.address, number, *factors, *output)
        sliced = sums.address, width, dimensions[-1], lanes.address, tile.lanes
        device.run(unslice_lanes, tile.lanes * word_count(dimensions[-1]), *sliced, results.address)
