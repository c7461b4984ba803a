"""The matrices of one differential over a quotient algebra, and the tables of that algebra."""

import threading
from typing import Any

import numpy as np

from steenrod.algebra.basis import positions
from steenrod.algebra.mod2 import Mod2Algebra
from steenrod.arrays import LINE_WORDS, Bits, Ints, pack, round_up, unpack, word_count
from steenrod.device.tuning import QUOTIENTS_REMEMBERED
from steenrod.device.views import lane_stride
from steenrod.grading import Bidegree
from steenrod.jit.records import field_count
from steenrod.linalg.unpacked import product
from steenrod.resolution.cosets import basis_lanes, basis_size, lane_starts
from steenrod.resolution.differential import QUOTIENT_MATRICES, Cached, Differential, Filtration
from steenrod.resolution.factors import Solvers, no_solvers, wrong_generators
from steenrod.resolution.quotient.blocks import (
    GUARD_WORDS,
    QuotientBlocks,
    build_block,
    leading_parts,
)
from steenrod.resolution.quotient.elimination import (
    HostFactorisation,
    eliminate_block,
    keep,
    place_solvers,
)
from steenrod.resolution.quotient.zero_steps import HostDifferential, QuotientPsi
from steenrod.resolution.subalgebra import Subalgebra
from steenrod.resolution.tables import ActionTables, AlgebraTables, unit_ranks

ROWS_FOR_A_THREAD = 300  # a smaller matrix is eliminated sooner than another thread wakes
NO_GENERATORS = np.zeros((0, 0), np.uint8)


class QuotientTables:
    """The tables of a quotient algebra, which grow on demand."""

    def __init__(self, tables: AlgebraTables, subalgebra: Subalgebra) -> None:
        assert subalgebra.quotient is not None
        algebra = Mod2Algebra(subalgebra.quotient)
        self._lock = threading.Lock()
        self.cosets = cosets = tables.cosets(subalgebra)
        self.positions = positions(tables.algebra.index_table, cosets.monomials)
        # Rows of blocks are in the order of the cosets, which is not that of the Milnor basis.
        first = np.repeat(cosets.first[:-1], cosets.dimensions)
        order = np.empty_like(first)
        order[first + positions(algebra.index_table, cosets.monomials)] = (
            np.arange(len(first)) - first
        )
        targets = cosets.monomials, cosets.first
        self.actions = ActionTables(
            tables.backend, algebra, cosets.generators, targets, order, on_host=True
        )
        unit = unit_ranks(tables.top)
        blocks = QuotientBlocks(
            lane_starts(cosets.generator_degrees, unit), unit, np.zeros_like(unit)
        )
        self._psi = QuotientPsi(blocks, np.zeros_like(first))
        self._psi_memory: list[Ints] = []

    def psi(self, through: int) -> QuotientPsi:
        cosets, directory, psi = self.cosets, self.actions.through(through), self._psi
        with self._lock:
            for degree in range(len(self._psi_memory), through + 1):
                own = NO_GENERATORS if degree else np.ones((1, 1), np.uint8)
                self._psi_memory.append(build_block(cosets, directory, psi.blocks, degree, own))
                if degree:
                    lanes = basis_lanes(cosets, psi.blocks.starts, degree)
                    psi.lanes[cosets.first[degree] : cosets.first[degree + 1]] = lanes
        return psi


class QuotientMatrices:
    """The blocks of a differential through a relative degree, and some of their factorisations."""

    def __init__(self, differential: Differential, subalgebra: Subalgebra, through: int) -> None:
        self.differential, tables, size = differential, differential.tables, differential.last + 1
        self.quotient: QuotientTables = tables.memo(
            "quotient", subalgebra.name, lambda: QuotientTables(tables, subalgebra)
        )
        self.cosets = self.quotient.cosets
        self.directory = self.quotient.actions.through(differential.last)
        starts = lane_starts(self.cosets.generator_degrees, differential.ranks)
        self.blocks = QuotientBlocks(starts, differential.target_ranks, np.zeros(size, np.int64))
        self.factorisations = np.zeros((size, field_count(HostFactorisation)), np.int64)
        self.complete = differential.known  # through this degree the blocks have all generators
        self.foreseen: dict[int, Bits] = {}  # the leading parts that the zero steps found
        self.memory: list[Any] = []  # what keeps the addresses valid
        self._images: dict[int, Bits] = {}
        self._item = Cached(QUOTIENT_MATRICES, subalgebra.name)
        self.on_host = differential.backend.can_overflow  # so a card's cache does not evict it
        first = self._inherit() + 1
        self.memory.append(differential.backend.charge(self._expected_bytes(first)))
        for degree in range(first, through + 1):
            self._build(degree)

    @property
    def compiled(self) -> HostDifferential:
        """The same data, in the form that compiled code takes."""
        return HostDifferential(self.blocks, self.factorisations)

    def factorisation(self, degree: int) -> HostFactorisation:
        return HostFactorisation(*self.factorisations[degree].tolist())

    def _inherit(self) -> int:
        """Take over what an earlier window of this filtration made, and return its last degree."""
        differential, earlier = self.differential, self.differential.recall(self._item)
        if earlier is None:
            return 0
        stop = min(earlier.complete, differential.known) + 1
        if len(
            wrong := np.flatnonzero(earlier.blocks.starts[0, :stop] != differential.ranks[:stop])
        ):
            raise wrong_generators(
                Bidegree(differential.filtration.s, differential.origin + int(wrong[0]))
            )
        for degree, leading in earlier.foreseen.items():
            if (
                degree < stop
                and (self._leading_parts(degree)[:, : leading.shape[1]] != leading).any()
            ):
                if (t := differential.origin + degree) in differential.filtration.ranks_found:
                    raise wrong_generators(Bidegree(differential.filtration.s, t))
                return 0  # the zero step was only a check, and imported generators can differ
        self.blocks.addresses[:stop] = earlier.blocks.addresses[:stop]
        self.factorisations[:stop] = earlier.factorisations[:stop]
        self.memory += earlier.memory
        return stop - 1

    def remember(self) -> None:
        """Keep these for the next window and for F_(s+1). They must not change from now on."""
        differential = self.differential
        differential.keep(self._item, self)
        older: Filtration | None = differential.filtration
        for _ in range(QUOTIENTS_REMEMBERED):
            older = older and older.below
        differential.backend.cache.drop(older, self._item)

    def _expected_bytes(self, first: int) -> int:
        """What the degrees from `first` on will take: a block and a factorisation for each.

        Where generators are still to be found, a matrix will have about half as many rows as
        columns.
        """
        starts = self.blocks.starts
        columns = lane_starts(self.cosets.generator_degrees, self.differential.target_ranks)[-1]
        rows = np.maximum(starts[-1], columns // 2)
        return int(columns[first:] @ rows[first:] // 4 + (columns * starts[0]).max())

    def _leading_parts(self, degree: int) -> Bits:
        differential = self.differential
        if not differential.ranks[degree]:
            return NO_GENERATORS
        rows, block_words = (
            differential.checked_differentials(degree),
            differential.tables.block_words,
        )
        places, ranks = self.quotient.positions, differential.target_ranks
        return leading_parts(self.cosets, places, block_words, ranks, degree, rows)

    def _build(self, degree: int) -> None:
        if self.differential.filtration.s == 0:
            self._build_augmentation(degree)
        else:
            own = self._leading_parts(degree)
            self.memory.append(build_block(self.cosets, self.directory, self.blocks, degree, own))

    def _build_augmentation(self, degree: int) -> None:
        """Make a block of F_0 -> M, whose rows are the cells of the module."""
        differential, starts = self.differential, self.blocks.starts
        module, t = differential.filtration.module, differential.origin + degree
        if not (dimension := module.dimension(t)):
            return
        images = np.zeros((starts[-1, degree], dimension), np.uint8)
        if rank := differential.ranks[degree]:
            images[:rank] = unpack(differential.filtration.differentials(degree), dimension)
        for depth, step in enumerate(self.cosets.generator_degrees.tolist()):
            if degree - step in self._images:
                action = module.action(1 << int(self.cosets.generators[depth]), t - step)
                lower = self._images[degree - step][: starts[depth, degree - step]]
                images[starts[depth, degree] : starts[depth + 1, degree]] = product(lower, action)
        self._images[degree] = images
        block = np.zeros((dimension + GUARD_WORDS, lane_stride(len(images))), np.uint64)
        block[:dimension, : word_count(len(images))] = pack(images.T)
        self.memory.append(block)
        self.blocks.addresses[degree] = block.ctypes.data

    def factor(self, degrees: range) -> None:
        """Eliminate those of these degrees that are missing, the large ones on all idle threads."""
        rows = self.blocks.starts[-1]
        missing = [degree for degree in reversed(degrees) if not self.factorisation(degree).solver]
        large = [degree for degree in missing if rows[degree] > ROWS_FOR_A_THREAD]
        self.differential.backend.parallel_for(len(large), lambda i: self._factor(large[i]))
        for degree in missing:
            if rows[degree] <= ROWS_FOR_A_THREAD:
                self._factor(degree)

    def _factor(self, degree: int) -> None:
        differential, cosets = self.differential, self.cosets
        count = basis_size(cosets.dimensions, differential.target_ranks, degree)
        if differential.filtration.s == 0:
            count = differential.filtration.module.dimension(differential.origin + degree)
        eliminated = eliminate_block(cosets, self.blocks, degree, np.arange(count - 1, -1, -1))
        self.memory.append(keep(cosets, self.blocks, degree, eliminated, self.factorisations))

    def solvers(self) -> Solvers:
        """Put the solvers of every degree whose generators are known on the device."""
        differential, backend = self.differential, self.differential.backend
        self.factor(range(1, differential.known + 1))
        known = self.factorisations[: differential.known + 1]
        words: Any = round_up(HostFactorisation(*known.T).solver_words, LINE_WORDS)
        buffer, table = backend.allocate(words.sum()), no_solvers(differential)
        with backend.command_queue() as queue:
            place_solvers(queue, known, buffer.address, table)
        return Solvers(table, buffer)
