"""Linear maps applied by the Milnor product on a card, within a bounded part of its memory."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpu.backend import CudaBackend
from gpu.checks.milnor_kernels import multiply_pairs, slice_lanes, unslice_lanes
from steenrod.algebra.basis import MilnorBasis
from steenrod.arrays import WORD_BYTES, Ints, word_count
from steenrod.checks.milnor.lanes import DegreeSplit
from steenrod.checks.milnor.tiles import Tile, TilePlan
from steenrod.device.backend import Buffer
from steenrod.errors import OutOfMemoryError
from steenrod.jit.records import table_of
from steenrod.maps.free import Application, Elements
from steenrod.maps.milnor_basis import basis_through
from steenrod.maps.pieces import apply_in_halves, can_be_cut

MEMORY = 1 << 30  # with the driver's context, this stays under 2 GB
BASIS_SHARE = 0.25  # of MEMORY: the whole Steenrod algebra through degree 424
TILE_WORDS = 1 << 19  # monomials times words of lanes: slices stay near 4 MB for each unit of depth


class _BasisOnCard(NamedTuple):
    """The card keeps the monomials of the degrees below `resident`, and the index table."""

    host: MilnorBasis
    resident: int
    monomials: Buffer
    index_table: Buffer


class _TileMemory(NamedTuple):
    """The sizes in words, or the addresses, of all that a batch needs. Its tiles take turns."""

    data: int
    results: int
    lanes: int
    sums: int
    slices: int
    splits: int
    left_basis: int  # the monomials of one split, if they are not resident
    right_basis: int


class CudaMultiplier:
    """A `Multiplier` that takes at most MEMORY bytes from a backend.

    A batch that needs more, or more than the backend can spare, is worked in pieces.
    """

    def __init__(self, backend: CudaBackend) -> None:
        self.backend = backend
        self._most_bytes = min(MEMORY, backend.memory)
        self._basis: _BasisOnCard | None = None

    def apply(self, applications: Sequence[Application]) -> list[Elements]:
        if not applications:
            return []
        backend, plan = self.backend, TilePlan(applications)
        basis = self._basis_for(plan)
        most_lanes = 64 * (TILE_WORDS // np.maximum(plan.dimensions, 1)).clip(1)
        tiles = [(t, depths) for t in plan.tiles(most_lanes) if (depths := plan.depths(t)).any()]
        sizes = _sizes(plan, tiles, basis.resident)
        nbytes = WORD_BYTES * sum(sizes)
        room = self._most_bytes - basis.monomials.nbytes - basis.index_table.nbytes
        if nbytes <= room and (buffers := self._allocate(sizes)):
            at = _TileMemory(*(buffer.address for buffer in buffers))
            backend.write(at.data, plan.data)
            backend.zero(at.results, sizes.results)
            for tile, depths in tiles:
                self._run_tile(plan, tile, depths, basis, at)
            return plan.results(backend.download(at.results, sizes.results))
        if not can_be_cut(applications):
            raise OutOfMemoryError(
                f"One Milnor product of degree {plan.top} needs {-(-nbytes >> 20)} MiB of the "
                f"{backend.description}, where it can have at most {room >> 20} MiB. "
                "Use --device cpu."
            )
        of_images = sizes.slices + len(applications[0][0].images.own_words)
        del plan, tiles, basis
        return apply_in_halves(self, applications, by_images=2 * of_images > sum(sizes))

    def _allocate(self, sizes: _TileMemory) -> list[Buffer] | None:
        try:
            return [self.backend.allocate(words) for words in sizes]
        except OutOfMemoryError:
            return None

    def _basis_for(self, plan: TilePlan) -> _BasisOnCard:
        held = self._basis.host if self._basis else None
        if held is None or held.profile != plan.profile or held.top < plan.top:
            self._basis = None  # frees the old one first
        if self._basis is None:
            basis, upload = basis_through(plan.profile, plan.top), self.backend.upload
            words = BASIS_SHARE * self._most_bytes // WORD_BYTES
            resident = int(basis.first.searchsorted(words, side="right")) - 1
            monomials = upload(basis.words[: basis.first[resident]])
            self._basis = _BasisOnCard(basis, resident, monomials, upload(basis.index))
        return self._basis

    def _monomials(self, basis: _BasisOnCard, degree: int, spare: int) -> int:
        """The address of the basis of a degree. If it is not resident, it is put at `spare`."""
        if degree < basis.resident:
            return basis.monomials.address + WORD_BYTES * int(basis.host.first[degree])
        self.backend.write(spare, basis.host[degree])
        return spare

    def _run_tile(
        self, plan: TilePlan, tile: Tile, depths: Ints, basis: _BasisOnCard, at: _TileMemory
    ) -> None:
        backend, run = self.backend, self.backend.device.run
        lanes, dimension = len(tile.lanes), int(plan.dimensions[tile.degree])
        width, splits = word_count(lanes), _splits(plan, tile, depths, at)
        backend.write(at.lanes, tile.lanes)
        backend.write(at.splits, table_of(splits, DegreeSplit))
        backend.zero(at.sums, dimension * width)
        for number, split in enumerate(splits):
            rows = (split.left_dimension + split.right_dimension) * split.depth
            backend.zero(at.slices, rows * width)
            run(slice_lanes, lanes, at.splits, number)
            lefts = self._monomials(basis, split.left_degree, at.left_basis)
            rights = self._monomials(basis, split.right_degree, at.right_basis)
            threads = split.left_dimension * split.right_dimension * width
            index = basis.index_table.address
            run(multiply_pairs, threads, at.splits, number, lefts, rights, index, at.sums)
        threads = lanes * word_count(dimension)
        run(unslice_lanes, threads, at.sums, width, dimension, at.lanes, lanes, at.results)


def _splits(plan: TilePlan, tile: Tile, depths: Ints, at: _TileMemory) -> list[DegreeSplit]:
    """The splits of a tile that have products. The right slice follows the left one."""
    width, dimensions = word_count(len(tile.lanes)), plan.dimensions[: tile.degree + 1].tolist()
    return [
        DegreeSplit(
            data=at.data,
            lanes=at.lanes,
            width=width,
            depth=depth,
            left_degree=low,
            left_dimension=dimensions[low],
            left=at.slices,
            right_degree=tile.degree - low,
            right_dimension=dimensions[tile.degree - low],
            right=at.slices + WORD_BYTES * dimensions[low] * depth * width,
        )
        for low, depth in enumerate(depths.tolist())
        if depth
    ]


def _sizes(plan: TilePlan, tiles: list[tuple[Tile, Ints]], resident: int) -> _TileMemory:
    lanes = sums = slices = splits = lefts = rights = 0
    for tile, depths in tiles:
        width, dimensions = word_count(len(tile.lanes)), plan.dimensions[: tile.degree + 1]
        lanes = max(lanes, tile.lanes.size)
        sums = max(sums, int(dimensions[-1]) * width)
        slices = max(slices, plan.slice_rows(depths) * width)
        splits = max(splits, len(depths) * len(DegreeSplit._fields))
        if tile.degree >= resident:
            lefts = max(lefts, int(dimensions[depths > 0].max()))
            rights = max(rights, int(dimensions[::-1][depths > 0].max()))
    return _TileMemory(
        len(plan.data), plan.result_words, lanes, sums, slices, splits, lefts, rights
    )
