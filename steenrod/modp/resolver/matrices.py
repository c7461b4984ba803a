"""One differential under one subalgebra: its multiples, its matrices and their eliminations."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import numpy as np

from steenrod.arrays import Ints
from steenrod.device import tuning
from steenrod.device.job_list import Arena, job_list
from steenrod.modp.resolver.corrections import POSITIONS
from steenrod.modp.resolver.factors import CycleSource, PieceMatrices, factorise, zero_steps
from steenrod.modp.resolver.free import (
    COLUMN,
    LENGTH,
    PLACE,
    RANK,
    MonomialBasis,
    PieceModule,
    PieceRegion,
    UnitModule,
)
from steenrod.modp.resolver.multiples import (
    PieceLanes,
    PieceMultiples,
    PieceRows,
    PieceStage,
    count_lanes,
    deepen_sources,
    no_lanes,
)
from steenrod.modp.resolver.psi import psi_table
from steenrod.modp.resolver.tables import ModpTables
from steenrod.modp.rows import coefficient_bits
from steenrod.modp.subalgebras import ModpSubalgebra


class PieceDifferential:
    """The map d from `source` to `target`, as far as the steps at some pieces need it.

    If `target` is a `UnitModule`, the map lands in the module. `least` is as in `PieceLanes`.
    """

    def __init__(
        self,
        tables: ModpTables,
        source: PieceModule,
        target: PieceModule,
        least: Ints,
        pieces: Ints,
    ) -> None:
        self.tables, self.source, self.target, self.least = tables, source, target, least
        self.is_augmentation = isinstance(target, UnitModule)
        self.shift = coefficient_bits(tables.layout.prime).bit_length() - 1
        self._pieces, self._arena = pieces, Arena(tables.backend)

    @contextmanager
    def planning(self, phase: str) -> Iterator[Ints]:
        backend = self.tables.backend
        with backend.phase(phase), job_list(backend, self.tables.layout.prime) as jobs:
            yield jobs

    def space(self, module: PieceModule, basis: MonomialBasis, pieces: Ints, arena: Arena) -> Ints:
        """The rows of a module in each piece from which some product leads to one of these."""
        stop = np.zeros(len(self.least), np.int64)
        np.maximum.at(stop, pieces[:, COLUMN], pieces[:, PLACE] + 1)
        for _ in self.tables.monomials().basis.dimensions[1:]:
            stop[:-1] = np.maximum(stop[:-1], stop[1:])
        with self.planning("tables") as jobs:
            return module.space(jobs, arena, basis, PieceRegion(self.least, stop))

    @cached_property
    def target_rows(self) -> PieceRows:
        """The rows of the target, in the basis of saved differentials."""
        tables = self.tables
        basis, actions = (
            tables.cells if self.is_augmentation else (tables.monomials().basis, tables.actions())
        )
        return PieceRows(self.space(self.target, basis, self._pieces, self._arena), actions, 0)


class _Filtered:
    """A differential under a subalgebra, for the steps at some pieces."""

    def __init__(
        self, differential: PieceDifferential, subalgebra: ModpSubalgebra, pieces: Ints
    ) -> None:
        self.differential, self.subalgebra, self._pieces = differential, subalgebra, pieces
        self.tables = tables = differential.tables
        self.outside, self._arena = tables.stages(subalgebra.outside), Arena(tables.backend)
        self._shape = tuple(pieces[:, :2].max(axis=0) + 1)
        self.lanes: PieceLanes = no_lanes(
            self.outside, differential.source.grid, differential.least
        )

    def _marked(self) -> Ints:
        grid = np.zeros(self._shape, np.int64)
        grid[self._pieces[:, COLUMN], self._pieces[:, PLACE]] = 1
        return grid

    @cached_property
    def coset_rows(self) -> PieceRows:
        """The rows of the target, in the basis of the columns of a matrix."""
        differential, tables, subalgebra = self.differential, self.tables, self.subalgebra
        if differential.is_augmentation:
            return differential.target_rows
        basis = tables.monomials(subalgebra).basis
        space = differential.space(differential.target, basis, self._pieces, self._arena)
        positions = int(tables.signatures(subalgebra).table[0, POSITIONS])
        return PieceRows(space, tables.actions(subalgebra), positions)

    def _multiples(self, rows: PieceRows, depths: Ints, matrices: Ints) -> PieceMultiples:
        """Blocks of at least these depths, and those that the marked matrices need."""
        differential, blocks = self.differential, np.zeros(self._shape, np.int64)
        deepen_sources(self.outside, differential.least, depths, matrices)
        saved, shift = differential.target_rows.space, differential.shift
        return PieceMultiples(self.lanes, rows, saved, shift, depths, blocks, self._arena.state)

    def _matrices(self, multiples: PieceMultiples, scratch: Arena) -> PieceMatrices:
        most = min(
            tuning.ELIMINATE_BYTES[self.tables.backend.kind], self.tables.working_bytes // 16
        )
        return PieceMatrices(multiples, self.coset_rows, self._is_quotient, scratch.state, most)

    @property
    def _is_quotient(self) -> bool:
        return self.subalgebra.is_ideal and not self.differential.is_augmentation

    def _on_quotient(self, marked: Ints) -> PieceMultiples:
        return self._multiples(self.coset_rows, np.where(marked, len(self.outside), -1), marked)


def _spread(marked: Ints, stages: Ints) -> Ints:
    """Mark each piece from which a monomial in these stages leads to a marked one."""
    first = max(int(marked.any(axis=1).argmax()) - int(stages[:, 1].sum()), 0)
    part = marked[first:].astype(np.bool_)
    for stage in map(PieceStage._make, stages.tolist()):
        for _ in range(1, stage.height):
            moved = part[stage.column :, stage.place :]
            part[: moved.shape[0], : moved.shape[1]] |= moved.copy()
    result = np.zeros_like(marked)
    result[first:] = part
    return result


class PieceFactors(_Filtered):
    """The differential whose cycles are sought. All its generators are known.

    The multiples that seed its contractions take at most `room` bytes, unless they are the d(g).
    """

    def __init__(
        self, differential: PieceDifferential, subalgebra: ModpSubalgebra, pieces: Ints, room: int
    ) -> None:
        super().__init__(differential, subalgebra, pieces)
        count_lanes(self.lanes, np.array([self._shape]) - 1)
        self.inside = self.tables.stages(subalgebra.inside[::-1], with_levels=True)
        self._solved, self._room = _spread(self._marked(), self.inside), room
        self.solvers = np.zeros((*self._shape, 3), np.int64)

    @cached_property
    def tabulated(self) -> int:
        """How many stages the multiples cover. That changes the cost, and not the result."""
        c, a = np.nonzero(_spread(self._solved, self.outside))
        lanes = self.lanes.starts[c, a] + self.lanes.generators[c, a, RANK, None]
        sizes = self.differential.target_rows.space[c, a, LENGTH] @ lanes
        most = tuning.TABULATED_STAGES[self.subalgebra.is_ideal]
        return int(np.count_nonzero(sizes[1 : most + 1] <= self._room))

    @cached_property
    def whole(self) -> PieceMultiples:
        """The products u d(g) in full."""
        depths = np.where(_spread(self._solved, self.outside[self.tabulated :]), self.tabulated, -1)
        matrices = self._solved * (not self._is_quotient)
        return self._multiples(self.differential.target_rows, depths, matrices)

    @cached_property
    def _for_matrices(self) -> PieceMultiples:
        return self._on_quotient(self._solved) if self._is_quotient else self.whole

    def factorise(self, pieces: Ints) -> None:
        """Eliminate the matrices of some pieces, unless that has been done."""
        matrices = self._matrices(self._for_matrices, scratch := Arena(self.tables.backend))
        free, cosets = self.differential.source.ranks, self.tables.cosets(self.subalgebra)
        with self.differential.planning("eliminate") as jobs:
            factorise(jobs, matrices, free, cosets, self.solvers, pieces)
        del scratch


class PieceImages(_Filtered):
    """The differential that is being found. Its zero steps add generators to it."""

    @cached_property
    def _for_matrices(self) -> PieceMultiples:
        if self._is_quotient:
            return self._on_quotient(self._marked())
        depths = np.full(self._shape, -1)
        return self._multiples(self.differential.target_rows, depths, self._marked())

    def zero_step(self, below: PieceFactors, pieces: Ints) -> Ints:
        """The COLUMN, PLACE and CYCLE of each new generator in some pieces, in that order."""
        tables = self.tables
        pieces = pieces[self.coset_rows.space[pieces[:, COLUMN], pieces[:, PLACE], LENGTH] > 0]
        pieces = pieces[np.argsort(pieces.sum(axis=1), stable=True)]
        below.factorise(pieces)
        psi = psi_table(tables, self.subalgebra, True).images() if self._is_quotient else 0
        source = CycleSource(below.solvers, below.coset_rows.space, psi, tables.one)
        matrices = self._matrices(self._for_matrices, scratch := Arena(tables.backend))
        with self.differential.planning("zero step") as jobs:
            found = zero_steps(jobs, matrices, source, pieces)
        del scratch
        return found[np.lexsort((found[:, PLACE], found[:, COLUMN]))]
