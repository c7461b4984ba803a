"""One differential under one subalgebra: its multiples, its matrices and their eliminations."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import numpy as np

from steenrod.arrays import Ints
from steenrod.device import tuning
from steenrod.device.job_list import Arena, job_list
from steenrod.modp.subalgebras import ModpSubalgebra
from steenrod.resolution.horner import NEVER
from steenrod.resolution.pbw import COLUMN, PLACE, PbwStage, deepen_sources, tabulated_depth
from steenrod.resolution.residues.corrections import POSITIONS
from steenrod.resolution.residues.factors import (
    CycleSource,
    PieceMatrices,
    factorise,
    new_generators,
)
from steenrod.resolution.residues.free import (
    LENGTH,
    MonomialBasis,
    PieceModule,
    PieceRegion,
    UnitModule,
)
from steenrod.resolution.residues.multiples import (
    PieceLanes,
    PieceMultiples,
    PieceRows,
    count_through,
    no_lanes,
    update_ranks,
)
from steenrod.resolution.residues.psi import psi_table
from steenrod.resolution.residues.tables import ModpTables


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
        self.pieces, self._arena = pieces, Arena(tables.backend)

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
        return PieceRows(self.space(self.target, basis, self.pieces, self._arena), actions, 0)

    @cached_property
    def opens(self) -> Ints:
        """The argument of `stage_products` that says in which pieces the target is zero."""
        return np.where(self.target_rows.space[..., LENGTH], 0, NEVER)


class _Filtered:
    """A differential under a subalgebra, for the steps at some pieces."""

    def __init__(
        self, differential: PieceDifferential, subalgebra: ModpSubalgebra, pieces: Ints
    ) -> None:
        self.differential, self.subalgebra, self._pieces = differential, subalgebra, pieces
        self.tables = tables = differential.tables
        self.outside, self._arena = tables.cosets(subalgebra).stages, Arena(tables.backend)
        self._shape = tuple(pieces[:, :2].max(axis=0) + 1)
        self.lanes: PieceLanes = no_lanes(self.outside, differential.source, differential.least)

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
        none_known = np.zeros(depths.shape[1], np.int64)
        deepen_sources(self.outside, differential.least, depths, matrices, none_known)
        saved, shift = differential.target_rows.space, self.tables.algebra.exponent_shift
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
    for stage in map(PbwStage._make, stages.tolist()):
        for _ in range(1, stage.height):
            moved = part[stage.column :, stage.place :]
            part[: moved.shape[0], : moved.shape[1]] |= moved.copy()
    result = np.zeros_like(marked)
    result[first:] = part
    return result


class PieceFactors(_Filtered):
    """The differential whose cycles are sought. All its generators are known.

    If it `is_frugal`, the only multiples that seed its contractions are the d(g).
    """

    def __init__(
        self,
        differential: PieceDifferential,
        subalgebra: ModpSubalgebra,
        pieces: Ints,
        is_frugal: bool = False,
    ) -> None:
        super().__init__(differential, subalgebra, pieces)
        count_through(self.lanes, np.array([self._shape]) - 1)
        inside = self.tables.stages(subalgebra, len(subalgebra.outside))
        self._solved = _spread(self._marked(), inside)
        self._is_frugal = is_frugal
        self.solvers = np.zeros((*self._shape, 3), np.int64)

    @cached_property
    def tabulated(self) -> int:
        """The depth of the multiples that seed the contractions."""
        c, a = np.nonzero(_spread(self._solved, self.outside))
        most = 0 if self._is_frugal else tuning.TABULATED_STAGES[self.subalgebra.is_ideal]
        sizes = (
            self.lanes.starts[: most + 1, c, a] @ self.differential.target_rows.space[c, a, LENGTH]
        )
        return tabulated_depth(sizes, self.tables.working_bytes)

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
        with self.differential.planning("eliminate") as jobs:
            factorise(jobs, matrices, self.tables.cosets(self.subalgebra), self.solvers, pieces)
        del scratch

    def zero_step(self, above: "PieceImages", pieces: Ints) -> Ints:
        """The COLUMN, PLACE and CYCLE of each new generator in some pieces, in that order."""
        tables = self.tables
        pieces = pieces[above.coset_rows.space[pieces[:, COLUMN], pieces[:, PLACE], LENGTH] > 0]
        pieces = pieces[np.argsort(pieces.sum(axis=1), stable=True)]
        self.factorise(pieces)
        # Pieces under other subalgebras may have gained generators.
        update_ranks(above.lanes, above.differential.pieces)
        psi = psi_table(tables, self.subalgebra, True).images() if above._is_quotient else 0
        source = CycleSource(self.solvers, self.coset_rows.space, psi, tables.one)
        matrices = above._matrices(above._for_matrices, scratch := Arena(tables.backend))
        with above.differential.planning("zero step") as jobs:
            rounds = new_generators(jobs, matrices, source, pieces)
        del scratch
        found = np.concatenate([np.zeros((0, 3), np.int64), *rounds])
        return found[np.lexsort((found[:, PLACE], found[:, COLUMN]))]


class PieceImages(_Filtered):
    """The differential that is being found. Its zero steps add generators to it."""

    @cached_property
    def _for_matrices(self) -> PieceMultiples:
        if self._is_quotient:
            return self._on_quotient(self._marked())
        depths = np.full(self._shape, -1)
        return self._multiples(self.differential.target_rows, depths, self._marked())
