"""The generators of a free module, piece by piece, and the rows that hold its elements."""

from typing import Any, NamedTuple

import numpy as np

from steenrod.arrays import Ints
from steenrod.device.backend import Backend
from steenrod.device.job_list import Arena, add_job, flush, take
from steenrod.device.residue_jobs import LayOutRow, ResidueJobKind, layout_bytes
from steenrod.jit.decorators import kernel
from steenrod.resolution.pbw import COLUMN, PLACE

LISTED_RANK = 2
RANK, ROWS, ROW_BYTES = range(3)  # of a module's grid
LENGTH, WITH_UNITS, LAYOUT = range(3)  # of a *space*, which describes the rows of each piece
# Numba gives a literal a type of its own, and would compile a callee once more for it.
ZERO: Any = np.int64(0)
YES: Any = np.bool_(True)
NO: Any = np.bool_(False)


class MonomialBasis(NamedTuple):
    """A basis of the algebra or of its cosets, or else the cells of the module.

    Its monomials are numbered by ascending degree.
    """

    dimensions: Ints  # [column, place]
    first: Ints  # [column, place]: the number of the piece's first monomial
    address: int  # of both, in pairs, on the device


class PieceRanks(NamedTuple):
    """The pieces of a free module that have generators, by column and then by place."""

    listed: Ints  # COLUMN, PLACE and LISTED_RANK
    column_first: Ints  # where each column starts in that list


class PieceRegion(NamedTuple):
    """The places start <= place < stop of each column."""

    start: Ints
    stop: Ints


@kernel
def _lay_out(
    jobs: Ints,
    arena: Ints,
    free: PieceRanks,
    listed: int,
    basis: MonomialBasis,
    region: PieceRegion,
) -> Ints:
    (columns, places), dimensions = basis.dimensions.shape, basis.dimensions
    space = np.zeros((len(region.start), region.stop.max(), 3), np.int64)
    lengths, counts = np.empty(space.shape[1], np.int64), np.empty(space.shape[1], np.int64)
    for column in range(len(space)):
        start, stop = region.start[column], region.stop[column]
        if start >= stop:
            continue
        first, last = free.column_first[max(column + 1 - columns, 0)], free.column_first[column + 1]
        lengths[:stop], counts[:stop] = 0, 0
        for key in range(first, last):
            c, a, rank = (
                free.listed[key, COLUMN],
                free.listed[key, PLACE],
                free.listed[key, LISTED_RANK],
            )
            for place in range(np.uint64(max(min(stop - a, places), 0))):
                dimension, at = dimensions[column - c, place], np.uint64(a) + place
                lengths[at] += rank * dimension
                counts[at] += dimension > 0
            if c == column and start <= a < stop:
                space[c, a, LENGTH] = -rank * dimensions[0, 0]
        for place in range(start, stop):
            if lengths[place]:
                space[column, place, LENGTH] += lengths[place]
                space[column, place, WITH_UNITS] = lengths[place]
                space[column, place, LAYOUT] = target = take(arena, layout_bytes(counts[place]))
                job = LayOutRow(target, column, place, listed, first, last, basis.address, places)
                add_job(jobs, ResidueJobKind.LAY_OUT_ROW, job)
    flush(jobs)
    return space


class PieceModule:
    """A free module, within a grid of pieces.

    `generators` is a table with the COLUMN, the PLACE, and the device's address and the bytes of
    the saved differential of each. Those of one piece are neighbours.
    """

    def __init__(self, backend: Backend, generators: Ints, shape: tuple[int, int]) -> None:
        keys = generators[:, COLUMN] * shape[1] + generators[:, PLACE]
        _, first, ranks = np.unique(keys, return_index=True, return_counts=True)
        pieces = generators[first]
        self.grid = np.zeros((*shape, 3), np.int64)  # RANK, ROWS and ROW_BYTES
        self.grid[pieces[:, COLUMN], pieces[:, PLACE]] = np.column_stack([ranks, pieces[:, -2:]])
        column_first = pieces[:, COLUMN].searchsorted(np.arange(shape[0] + 1))
        self.ranks = PieceRanks(np.column_stack([pieces[:, :2], ranks]), column_first)
        self._listed = backend.upload(self.ranks.listed)

    def lowest_places(self) -> Ints:
        """For each column the lowest place with a generator, or the end of the grid."""
        listed, first = self.ranks
        result = np.full(len(self.grid), self.grid.shape[1])
        result[first[:-1] < first[1:]] = listed[first[:-1][first[:-1] < first[1:]], PLACE]
        return result

    def space(self, jobs: Ints, arena: Arena, basis: MonomialBasis, region: PieceRegion) -> Ints:
        """For each piece of a region, the rows of its elements in this basis.

        They have a LENGTH, a longer one WITH_UNITS for the piece's own generators, and a LAYOUT.
        """
        return _lay_out(jobs, arena.state, self.ranks, self._listed.address, basis, region)


class UnitModule(PieceModule):
    """The free module on one generator in the piece (0, 0), whose differential is the identity."""

    def __init__(self, backend: Backend, shape: tuple[int, int]) -> None:
        self._identity = row = backend.upload(np.array([0, 1]))
        super().__init__(backend, np.array([[0, 0, row.address, row.nbytes]]), shape)

    def space(self, jobs: Ints, arena: Arena, basis: MonomialBasis, region: PieceRegion) -> Ints:
        space = super().space(jobs, arena, basis, region)
        space[..., LENGTH] = space[..., WITH_UNITS]
        return space
