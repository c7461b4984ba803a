"""The zero steps and factorisations for a B whose nonzero signatures span an ideal.

Then B\\F is a complex over the quotient algebra. A new generator's leading part is all that later
zero steps need of it, so a window of any length shares one sweep. The quotient is small, and this
runs on the host whatever the backend. The trivial B is the case of the zero ideal.
"""

import threading
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from steenrod.algebra.basis import index_table, positions
from steenrod.arrays import Bits, Ints, Words, pack, unpack
from steenrod.compiled.records import table_of
from steenrod.errors import OutOfMemoryError
from steenrod.modules.module import Module
from steenrod.resolution.backend import Buffer
from steenrod.resolution.cosets import basis_lanes
from steenrod.resolution.cover import product
from steenrod.resolution.expand import row_count
from steenrod.resolution.factor import Solver
from steenrod.resolution.frame import Frame
from steenrod.resolution.jobs import COLUMN_FIELDS, lane_stride
from steenrod.resolution.quotient_kernels import (
    GUARD_WORDS,
    Blocks,
    Psi,
    Reduced,
    build_block,
    new_cycles,
    pack_solver,
    reduce_block,
    restrict,
)
from steenrod.resolution.subalgebra import Subalgebra
from steenrod.resolution.tables import ActionTables, AlgebraTables, lane_starts

NO_GENERATORS = np.zeros((0, 0), np.uint8)


class Quotient:
    """The tables of a quotient algebra, grown on demand."""

    def __init__(self, tables: AlgebraTables, subalgebra: Subalgebra) -> None:
        assert subalgebra.quotient is not None
        self._lock = threading.Lock()
        self.cosets = cosets = tables.cosets(subalgebra)
        self.positions = positions(index_table(tables.profile), cosets.words)
        first = np.repeat(cosets.first[:-1], cosets.dimensions)
        order = np.empty_like(first)
        order[first + positions(index_table(subalgebra.quotient), cosets.words)] = (
            np.arange(len(first)) - first
        )
        targets = cosets.words, cosets.first
        self.actions = ActionTables(
            tables.backend, subalgebra.quotient, cosets.generators, targets, order, on_host=True
        )
        unit = np.zeros(tables.top + 1, np.int64)
        unit[0] = 1
        blocks = Blocks(lane_starts(cosets.generator_degrees, unit), unit, np.zeros_like(unit))
        self._psi, self._psi_memory = Psi(blocks, np.zeros_like(first)), []

    def psi(self, through: int) -> Psi:
        cosets, directory = self.cosets, self.actions.through(through)
        with self._lock:
            for degree in range(len(self._psi_memory), through + 1):
                own = NO_GENERATORS if degree else np.ones((1, 1), np.uint8)
                self._psi_memory.append(
                    build_block(cosets, directory, self._psi.blocks, degree, own)
                )
                if degree:
                    lanes = basis_lanes(cosets, self._psi.blocks.starts, degree)
                    self._psi.lanes[cosets.first[degree] : cosets.first[degree + 1]] = lanes
        return self._psi


class Solvers(NamedTuple):
    table: Ints  # [Solver], by degree
    buffer: Buffer


class _Matrices:
    """The blocks of a frame's differential, built one degree after another."""

    def __init__(self, frame: Frame, subalgebra: Subalgebra, module: Module) -> None:
        self.frame, self._module = frame, module
        self.quotient: Quotient = frame.tables.memo(
            "quotient", subalgebra.name, lambda: Quotient(frame.tables, subalgebra)
        )
        self.cosets, self._directory = (
            self.quotient.cosets,
            self.quotient.actions.through(frame.last),
        )
        starts = lane_starts(self.cosets.generator_degrees, frame.ranks)
        self.blocks = Blocks(starts, frame.target_ranks, np.zeros(frame.last + 1, np.int64))
        self._memory: dict[int, Ints | Words] = {}
        self._images: dict[int, Bits] = {}
        columns = lane_starts(self.cosets.generator_degrees, frame.target_ranks)[-1]
        needed = int(columns @ np.maximum(starts[-1], columns // 2)) // 2
        if needed > frame.backend.host_memory:
            raise OutOfMemoryError(
                f"row {frame.row.s} needs about {needed / 2**20:,.0f} MB of the host for the"
                f" subalgebra {subalgebra.name}: raise --memory, or ask for a smaller stem"
            )

    def build(self, degree: int, own: Bits) -> None:
        self._memory[degree] = build_block(self.cosets, self._directory, self.blocks, degree, own)

    def build_known(self, degree: int) -> None:
        frame, own = self.frame, NO_GENERATORS
        if frame.row.s == 0:
            return self._build_augmentation(degree)
        if frame.ranks[degree]:
            rows = frame.checked_differentials(degree)
            own = restrict(
                self.cosets,
                self.quotient.positions,
                frame.tables.block_words,
                frame.target_ranks,
                degree,
                rows,
            )
        return self.build(degree, own)

    def _build_augmentation(self, degree: int) -> None:
        module, frame, starts = self._module, self.frame, self.blocks.starts
        t = frame.row.origin + degree
        if dimension := module.dimension(t):
            images = np.zeros((starts[-1, degree], dimension), np.uint8)
            if frame.ranks[degree]:
                images[: frame.ranks[degree]] = unpack(frame.row.differentials(degree), dimension)
            for depth, step in enumerate(self.cosets.generator_degrees.tolist()):
                if degree - step in self._images:
                    action = module.action(1 << int(self.cosets.generators[depth]), t - step)
                    lower = self._images[degree - step][: starts[depth, degree - step]]
                    images[starts[depth, degree] : starts[depth + 1, degree]] = product(
                        lower, action
                    )
            self._images[degree] = images
            block = np.zeros((dimension + GUARD_WORDS, lane_stride(len(images))), np.uint64)
            block[:dimension, : (len(images) + 63) >> 6] = pack(images.T)
            self._memory[degree], self.blocks.addresses[degree] = block, block.ctypes.data

    def reduce(self, degree: int, columns: Ints | None = None) -> Reduced:
        frame = self.frame
        if columns is None:
            count = row_count(frame.target_ranks, self.cosets.dimensions, degree)
            if frame.row.s == 0:
                count = self._module.dimension(frame.row.origin + degree)
            columns = np.arange(count - 1, -1, -1)
        return reduce_block(self.cosets, self.blocks, degree, columns)


class _SolverPack:
    def __init__(self, matrices: _Matrices) -> None:
        self._matrices, self._arrays, self._words = matrices, [np.zeros(0, np.int64)], 0
        self._solvers = [Solver(0, 0, 0, 0, 0)] * (matrices.frame.last + 1)

    def add(self, degree: int, reduced: Reduced) -> None:
        packed, columns_at, origins_at = pack_solver(
            self._matrices.cosets, self._matrices.blocks, degree, reduced
        )
        start, count = 8 * self._words, (origins_at - columns_at) // COLUMN_FIELDS
        self._solvers[degree] = Solver(
            start + 8 * columns_at, count, start, reduced.matrix.shape[1], start + 8 * origins_at
        )
        self._arrays.append(packed)
        self._words += len(packed)

    def upload(self) -> Solvers:
        buffer = self._matrices.frame.backend.upload(np.concatenate(self._arrays))
        base = buffer.address
        return Solvers(table_of(self._solvers, Solver) + Solver(base, 0, base, 0, base), buffer)


def _cache_key(frame: Frame, subalgebra: Subalgebra) -> tuple[str, str, int, int]:
    return "solvers", subalgebra.name, frame.last, frame.known


def quotient_solvers(frame: Frame, subalgebra: Subalgebra, module: Module) -> Solvers:
    """The solvers of every degree whose generators the frame knows."""
    solvers = frame.backend.cache.get(frame.row, _cache_key(frame, subalgebra))
    if solvers is None:
        with frame.backend.phase("quotient"):
            matrices = _Matrices(frame, subalgebra, module)
            solver_pack = _SolverPack(matrices)
            for degree in range(1, frame.known + 1):
                matrices.build_known(degree)
                solver_pack.add(degree, matrices.reduce(degree))
            solvers = solver_pack.upload()
        frame.backend.cache.put(frame.row, _cache_key(frame, subalgebra), solvers)
    return solvers


def _zero_steps(
    lower: _Matrices, upper: _Matrices, first: int, solver_pack: _SolverPack | None
) -> Iterator[tuple[int, Reduced, Reduced]]:
    """The two reduced matrices of each degree from `first` on, in the lower frame's numbering."""
    for degree in range(1, lower.frame.last + 1):
        lower.build_known(degree)
        upper.build_known(degree - 1)
        if solver_pack or degree >= first:
            reduced = lower.reduce(degree)
            if solver_pack and degree <= lower.frame.known:
                solver_pack.add(degree, reduced)
            if degree >= first:
                yield degree, reduced, upper.reduce(degree - 1, reduced.free_rows)


def quotient_cycles(
    below: Frame, own: Frame, subalgebra: Subalgebra, module: Module
) -> dict[int, Words]:
    """The leading parts of the generators that `own` does not know, by degree in `below`."""
    with below.backend.phase("quotient"):
        lower, upper = _Matrices(below, subalgebra, module), _Matrices(own, subalgebra, module)
        solver_pack = _SolverPack(lower) if subalgebra.generators else None
        psi, cycles = lower.quotient.psi(own.last), {}
        for degree, reduced, image in _zero_steps(lower, upper, own.known + 2, solver_pack):
            if len(image.columns) > len(image.lanes) - len(image.free_rows):
                cycles[degree], milnor = new_cycles(
                    lower.cosets, psi, lower.blocks, degree, reduced, image.pivot_rows
                )
                upper.build(degree - 1, milnor)
        if solver_pack:
            below.backend.cache.put(below.row, _cache_key(below, subalgebra), solver_pack.upload())
    return cycles


def quotient_homology(
    below: Frame, own: Frame, subalgebra: Subalgebra, module: Module, first: int
) -> dict[int, int]:
    """The dimension of cycles modulo boundaries, in each degree of `below` from `first` on."""
    lower, upper = _Matrices(below, subalgebra, module), _Matrices(own, subalgebra, module)
    steps = _zero_steps(lower, upper, first, None)
    return {degree: int(np.count_nonzero(image.pivot_rows < 0)) for degree, _, image in steps}
