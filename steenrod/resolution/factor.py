"""Factor: one elimination for each finite B, row and degree.

The matrix is that of d on B\\F_s, without the generators of the degree itself. Its pivot transform
gives the inverse, with which a solve is one matrix product, and a basis of the kernel.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from steenrod.arrays import Ints, Words, word_count
from steenrod.compiled.records import table_of
from steenrod.resolution.backend import Backend, Buffer
from steenrod.resolution.cosets import basis_lanes, free_rows, write_cycle
from steenrod.resolution.expand import Rows, expand, row_count
from steenrod.resolution.frame import Frame
from steenrod.resolution.jobs import (
    Matrix,
    SelectRows,
    Transpose,
    matrix_stride,
    strided,
    transposition,
)
from steenrod.resolution.multiples import Table, multiples
from steenrod.resolution.subalgebra import Subalgebra
from steenrod.resolution.tables import lane_starts


class Offload(NamedTuple):
    """Another machine that does the pivot transforms of large matrices, or declines with None."""

    above_rows: int
    reduce: Callable[[Words, int], tuple[Words, Ints] | None]


class Solver(NamedTuple):
    """What a solve needs of one degree. A row of `inverse` belongs to each of the `columns`."""

    columns: int
    column_count: int
    inverse: int
    stride: int
    origin: int  # for each lane of the answer, the bit of the product that holds it


@dataclass
class Factorisation:
    degree: int
    lanes: Ints  # of each row
    columns: Ints  # each column's place in the basis of B\F_(s-1)
    masked: bool  # the columns are only the free rows of the factorisation below
    pivot_rows: Ints
    free_rows: Ints
    inverse: Buffer
    kernel: Buffer  # a row for each free row
    solver: Solver | None = None  # set, in solvers.py, once the degree's own generators are added
    solver_tables: Buffer | None = None
    homology: int = 0  # the columns that even those leave without a pivot

    @property
    def stride(self) -> int:
        return matrix_stride(len(self.columns))

    def cycles(self, backend: Backend, numbers: Ints, own_rank: int) -> Words:
        """These kernel vectors, in the lanes of a degree that has `own_rank` generators."""
        result = np.zeros((len(numbers), word_count(len(self.lanes) + own_rank)), np.uint64)
        lanes = self.lanes + own_rank
        for target, number in zip(result, numbers.tolist(), strict=True):
            expression = backend.download(
                self.kernel.address + 8 * number * self.stride, self.stride
            )
            write_cycle(target, self.free_rows[number], expression, self.pivot_rows, lanes)
        return result


class Factoriser:
    """The factorisations of one frame under one finite subalgebra."""

    def __init__(self, frame: Frame, subalgebra: Subalgebra, offload: Offload | None) -> None:
        self.frame, self.subalgebra, self._offload = frame, subalgebra, offload
        self.cosets = frame.tables.cosets(subalgebra)
        self.starts = lane_starts(self.cosets.generator_degrees, frame.ranks)

    def batches(self, degrees: list[int]) -> list[list[int]]:
        """Groups of degrees whose matrices fit in memory together, with all their copies."""
        frame = self.frame
        columns = lane_starts(self.cosets.generator_degrees, frame.target_ranks)[-1, degrees]
        sizes = (self.starts[-1, degrees] + columns) * (columns + 512) // 8
        return [degrees[batch] for batch in _runs(sizes.tolist(), frame.tables.working_bytes // 3)]

    def get(
        self, degrees: list[int], below: list[Factorisation] | None = None
    ) -> list[Factorisation]:
        """The factorisations of these degrees. With `below`, their columns are its free rows."""
        row, cache, name = self.frame.row, self.frame.backend.cache, self.subalgebra.name
        with row.lock:
            found = {degree: cache.get(row, (name, degree)) for degree in degrees}
            missing = [
                d for d, known in found.items() if known is None or (below and not known.masked)
            ]
            if missing:
                # The row below counts its degrees from one lower.
                lower = {d: cache.get(row.below, (name, d + 1)) for d in missing}
                lower.update(
                    (factorisation.degree - 1, factorisation) for factorisation in below or []
                )
                for factorisation in self._build(missing, lower):
                    found[factorisation.degree] = factorisation
                    cache.put(row, (name, factorisation.degree), factorisation)
        return list(found.values())

    def _build(
        self, degrees: list[int], lower: dict[int, Factorisation | None]
    ) -> list[Factorisation]:
        backend = self.frame.backend
        lanes = [basis_lanes(self.cosets, self.starts, degree) for degree in degrees]
        columns = [self._columns(degree, lower[degree]) for degree in degrees]
        buffers, matrices = self._matrices(degrees, lanes, columns)
        with backend.phase("eliminate"):
            pivots = self._pivot(matrices)
            free = [
                free_rows(pivot, matrix.rows)
                for pivot, matrix in zip(pivots, matrices, strict=True)
            ]
            _indices, addresses = backend.upload_together(*pivots, *free)
            result, jobs = [], []
            for i, (degree, matrix) in enumerate(zip(degrees, matrices, strict=True)):
                inverse = backend.allocate(matrix.columns * matrix.stride)
                kernel = backend.allocate(len(free[i]) * matrix.stride)
                jobs += [
                    SelectRows(
                        matrix.columns, matrix.stride, addresses[i], inverse.address, matrix.address
                    ),
                    SelectRows(
                        len(free[i]),
                        matrix.stride,
                        addresses[len(degrees) + i],
                        kernel.address,
                        matrix.address,
                    ),
                ]
                masked = lower[degree] is not None
                result.append(
                    Factorisation(
                        degree, lanes[i], columns[i], masked, pivots[i], free[i], inverse, kernel
                    )
                )
            backend.select_rows(table_of(jobs, SelectRows))
        del buffers
        return result

    def _columns(self, degree: int, lower: Factorisation | None) -> Ints:
        if lower is not None:  # a cycle is determined by its coordinates off the pivot rows
            return lower.free_rows
        count = row_count(self.frame.target_ranks, self.cosets.dimensions, degree)
        return np.arange(count - 1, -1, -1)

    def _matrices(
        self, degrees: list[int], lanes: list[Ints], columns: list[Ints]
    ) -> tuple[list[Buffer], list[Matrix]]:
        frame, backend = self.frame, self.frame.backend
        through = max(degrees) - self.subalgebra.window
        table = (
            multiples(frame, self.subalgebra, through)
            if frame.target_ranks.any()
            else Table.empty(0)
        )
        with backend.phase("expand"):
            final = Rows(
                self.cosets.dimensions,
                frame.tables.coset_actions(self.subalgebra).through(frame.last),
            )
            _lanes, blocks = expand(
                frame, self.cosets.generators, table.seeds(frame.last), degrees, final
            )
            _indices, addresses = backend.upload_together(
                *map(_inverse_permutation, lanes), *columns
            )
            buffers, matrices, jobs = [], [], []
            for i, block in enumerate(blocks):
                count, stride = len(columns[i]), matrix_stride(len(columns[i]))
                buffers.append(backend.allocate(block.lanes * stride, zero=True))
                matrices.append(Matrix(buffers[-1].address, block.lanes, count, stride))
                target = strided(buffers[-1].address, block.lanes, stride, index=addresses[i])
                job = transposition(
                    target,
                    strided(block.address, count, block.stride, index=addresses[len(blocks) + i]),
                )
                jobs.append(job)
            backend.transpose(table_of(jobs, Transpose))
        return buffers, matrices

    def _pivot(self, matrices: list[Matrix]) -> list[Ints]:
        remote = [self._pivot_elsewhere(matrix) for matrix in matrices]
        here = [matrix for matrix, pivots in zip(matrices, remote, strict=True) if pivots is None]
        local = iter(self.frame.backend.pivot(here))
        return [next(local) if pivots is None else pivots for pivots in remote]

    def _pivot_elsewhere(self, matrix: Matrix) -> Ints | None:
        if self._offload is None or matrix.rows <= self._offload.above_rows or not matrix.columns:
            return None
        backend, words = self.frame.backend, word_count(matrix.columns)
        padded = backend.download(matrix.address, matrix.rows * matrix.stride).reshape(
            matrix.rows, -1
        )
        answer = self._offload.reduce(np.ascontiguousarray(padded[:, :words]), matrix.columns)
        if answer is None or not _is_plausible(matrix, *answer):
            return None
        padded[:, :words] = answer[0]
        backend.write(matrix.address, padded)
        return np.array(answer[1], np.int64)


def _runs(sizes: list[int], budget: int) -> Iterator[slice]:
    """Consecutive runs whose sizes sum to at most the budget, or that have one member."""
    first, total = 0, 0
    for i, size in enumerate(sizes):
        if total + size > budget and i > first:
            yield slice(first, i)
            first, total = i, 0
        total += size
    if sizes:
        yield slice(first, len(sizes))


def _is_plausible(matrix: Matrix, transformed: Words, pivot_rows: Ints) -> bool:
    """Kernels use these numbers as addresses, so those from elsewhere are checked first."""
    if transformed.shape != (matrix.rows, word_count(matrix.columns)) or pivot_rows.shape != (
        matrix.columns,
    ):
        return False
    chosen = pivot_rows[pivot_rows != -1]
    stray_bits = (
        matrix.columns % 64 and (transformed[:, -1] >> np.uint64(matrix.columns % 64)).any()
    )
    in_range = ((chosen >= 0) & (chosen < matrix.rows)).all()
    return bool(in_range and not stray_bits and len(np.unique(chosen)) == len(chosen))


def _inverse_permutation(permutation: Ints) -> Ints:
    result = np.empty_like(permutation)
    result[permutation] = np.arange(len(permutation))
    return result
