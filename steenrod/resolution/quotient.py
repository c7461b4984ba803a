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

ROWS_FOR_A_THREAD = 300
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
        self._psi = Psi(blocks, np.zeros_like(first))
        self._psi_memory: list[Ints] = []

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

    def reduce_all(
        self, degrees: range, with_solvers: bool
    ) -> tuple[dict[int, Reduced], Solvers | None]:
        """Build every block, then reduce these on all idle threads, since they are independent."""
        frame, reduced, packed = self.frame, {}, {}
        for degree in range(1, frame.last + 1):
            self.build_known(degree)

        def reduce(degree: int) -> None:
            reduced[degree] = self.reduce(degree)
            if with_solvers and degree <= frame.known:
                packed[degree] = pack_solver(self.cosets, self.blocks, degree, reduced[degree])

        large = [
            degree
            for degree in reversed(degrees)
            if self.blocks.starts[-1, degree] > ROWS_FOR_A_THREAD
        ]
        frame.backend.parallel_for(len(large), lambda i: reduce(large[i]))
        for degree in degrees:
            if degree not in reduced:
                reduce(degree)
        if not with_solvers:
            return reduced, None
        arrays = [np.zeros(0, np.int64), *(array for array, _, _ in packed.values())]
        buffer = frame.backend.upload(np.concatenate(arrays))
        solvers, address = [Solver(0, 0, 0, 0, 0)] * (frame.last + 1), buffer.address
        for degree, (array, columns_at, origins_at) in packed.items():
            count, stride = (
                (origins_at - columns_at) // COLUMN_FIELDS,
                reduced[degree].matrix.shape[1],
            )
            solvers[degree] = Solver(
                address + 8 * columns_at, count, address, stride, address + 8 * origins_at
            )
            address += array.nbytes
        return reduced, Solvers(table_of(solvers, Solver), buffer)


def _cache_key(frame: Frame, subalgebra: Subalgebra) -> tuple[str, str, int, int]:
    return "solvers", subalgebra.name, frame.last, frame.known


def quotient_solvers(frame: Frame, subalgebra: Subalgebra, module: Module) -> Solvers:
    """The solvers of every degree whose generators the frame knows."""
    solvers = frame.backend.cache.get(frame.row, _cache_key(frame, subalgebra))
    if solvers is None:
        with frame.backend.phase("quotient"):
            matrices = _Matrices(frame, subalgebra, module)
            _, solvers = matrices.reduce_all(range(1, frame.known + 1), with_solvers=True)
        frame.backend.cache.put(frame.row, _cache_key(frame, subalgebra), solvers)
    assert solvers is not None
    return solvers


def _images(
    upper: _Matrices, kernels: dict[int, Reduced], first: int
) -> Iterator[tuple[int, Reduced]]:
    """The upper matrix on the kernel's columns, in each degree of the lower frame from `first`."""
    for degree in range(1, upper.frame.last + 2):
        upper.build_known(degree - 1)
        if degree >= first:
            yield degree, upper.reduce(degree - 1, kernels[degree].free_rows)


def quotient_cycles(
    below: Frame, own: Frame, subalgebra: Subalgebra, module: Module
) -> dict[int, Words]:
    """The leading parts of the generators that `own` does not know, by degree in `below`."""
    with below.backend.phase("quotient"):
        lower, upper = _Matrices(below, subalgebra, module), _Matrices(own, subalgebra, module)
        first, has_levels = own.known + 2, bool(subalgebra.generators)
        kernels, solvers = lower.reduce_all(
            range(1 if has_levels else first, below.last + 1), has_levels
        )
        if solvers:
            below.backend.cache.put(below.row, _cache_key(below, subalgebra), solvers)
        psi, cycles = lower.quotient.psi(own.last), {}
        for degree, image in _images(upper, kernels, first):
            if len(image.columns) > len(image.lanes) - len(image.free_rows):
                cycles[degree], milnor = new_cycles(
                    lower.cosets, psi, lower.blocks, degree, kernels[degree], image.pivot_rows
                )
                upper.build(degree - 1, milnor)
    return cycles


def quotient_homology(
    below: Frame, own: Frame, subalgebra: Subalgebra, module: Module, first: int
) -> dict[int, int]:
    """The dimension of cycles modulo boundaries, in each degree of `below` from `first` on."""
    kernels, _ = _Matrices(below, subalgebra, module).reduce_all(
        range(first, below.last + 1), with_solvers=False
    )
    images = _images(_Matrices(own, subalgebra, module), kernels, first)
    return {degree: int(np.count_nonzero(image.pivot_rows < 0)) for degree, image in images}
