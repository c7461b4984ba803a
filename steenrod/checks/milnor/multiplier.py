"""Linear maps applied by the Milnor product on a CPU."""

from collections.abc import Sequence

import numpy as np

from steenrod.arrays import ceil_div
from steenrod.checks.milnor.cpu_kernels import PRODUCT_ROWS, multiply_tile
from steenrod.checks.milnor.tiles import TilePlan
from steenrod.cpu.backend import CpuBackend
from steenrod.errors import OutOfMemoryError
from steenrod.jit.vectors import VECTOR_WORDS
from steenrod.maps.free import Application, Elements
from steenrod.maps.milnor_basis import basis_through
from steenrod.maps.pieces import apply_in_halves, can_be_cut

VECTOR_LANES = 64 * VECTOR_WORDS
MOST_VECTORS = 8  # enough to hide the enumeration, few enough for the slices to stay in cache
TILE_MONOMIALS = 1 << 16  # times vectors: this narrows the tiles of very high degrees


class CpuMultiplier:
    """A `Multiplier` that uses a backend's threads and memory, by default one thread.

    It may be called from several threads. A batch whose slices do not fit is worked in pieces.
    """

    def __init__(self, backend: CpuBackend | None = None) -> None:
        self.backend = backend or CpuBackend(1)

    def apply(self, applications: Sequence[Application]) -> list[Elements]:
        if not applications:
            return []
        for most_vectors in (MOST_VECTORS, 1):
            try:
                return self._apply(TilePlan(applications), most_vectors)
            except OutOfMemoryError:
                if most_vectors == 1 and not can_be_cut(applications):
                    raise
        return apply_in_halves(self, applications, by_images=True)

    def _apply(self, plan: TilePlan, most_vectors: int) -> list[Elements]:
        basis = basis_through(plan.profile, plan.top)
        tables = basis.words, basis.first, basis.index
        vectors = (TILE_MONOMIALS // np.maximum(plan.dimensions, 1)).clip(1, most_vectors)
        tiles = list(plan.tiles(vectors * VECTOR_LANES))
        results = np.zeros(plan.result_words, np.int64)

        def run(number: int) -> None:
            tile = tiles[number]
            if (depths := plan.depths(tile)).any():
                width = ceil_div(len(tile.lanes), VECTOR_LANES) * VECTOR_WORDS
                rows = int(plan.dimensions[tile.degree]) + PRODUCT_ROWS + plan.slice_rows(depths)
                with self.backend.scratch(rows * width) as scratch:
                    multiply_tile(plan.data, tile.lanes, width, depths, tables, scratch, results)

        self.backend.parallel_for(len(tiles), run)
        return plan.results(results.view(np.uint64))
