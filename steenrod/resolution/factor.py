"""Factor: one elimination for each B, row and degree.

The matrix is that of d on B\\F_s, without the generators of the degree itself. Its pivot transform
gives the inverse, with which a solve is one matrix product, and a basis of the kernel.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from steenrod.arrays import Ints, Words, pack, unpack, word_count
from steenrod.compiled.records import table_of
from steenrod.resolution.backend import Buffer
from steenrod.resolution.cosets import basis_lanes, free_rows
from steenrod.resolution.expand import Rows, expand, row_count
from steenrod.resolution.factorisation import Factorisation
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


class Factoriser:
    """The factorisations of one frame under one subalgebra."""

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
        self, degrees: list[int], below: list[Factorisation] | None = None, kernels: bool = True
    ) -> list[Factorisation]:
        """The factorisations of these degrees. With `below`, their columns are its free rows."""
        row, cache, name = self.frame.row, self.frame.backend.cache, self.subalgebra.name
        # The row below counts its degrees from one lower.
        lower: dict[int, Factorisation | None] = dict.fromkeys(degrees)
        lower.update((factorisation.degree - 1, factorisation) for factorisation in below or [])

        def will_do(known: Factorisation | None) -> bool:
            return bool(known and (known.masked or not below) and (known.kernel or not kernels))

        cached = [cache.get(row, (name, degree)) for degree in degrees]
        if all(map(will_do, cached)):  # without waiting for a task that builds others
            return cached
        with self.frame.building():
            found = {degree: cache.get(row, (name, degree)) for degree in degrees}
            for degree in [] if kernels else degrees:
                if not found[degree] and (restore := cache.get_spilled(row, (name, degree))):
                    found[degree] = self.keep_for_solves(restore())
            missing = [degree for degree, known in found.items() if not will_do(known)]
            # An expansion cannot be cut finer than by target generator.
            largest = self.frame.tables.dimensions[missing] * self.starts[-1, missing] // 8
            for run in _runs(largest.tolist(), self.frame.tables.working_bytes // 4):
                for factorisation in self._build(missing[run], lower):
                    found[factorisation.degree] = factorisation
                    cache.put(row, (name, factorisation.degree), factorisation)
        return list(found.values())

    def keep_for_solves(self, factorisation: Factorisation) -> Factorisation:
        """Cache it without its kernel, which only the zero step before the solves needs."""
        backend, kept = self.frame.backend, replace(factorisation, kernel=None)
        key = self.subalgebra.name, kept.degree
        backend.cache.put(self.frame.row, key, kept, kept.spill(backend))
        return kept

    def _build(
        self, degrees: list[int], lower: dict[int, Factorisation | None]
    ) -> list[Factorisation]:
        backend = self.frame.backend
        lanes = [basis_lanes(self.cosets, self.starts, degree) for degree in degrees]
        masks = [self._mask(degree, lower[degree]) for degree in degrees]
        columns = [
            self._all_columns(degree) if mask is None else mask
            for degree, mask in zip(degrees, masks, strict=True)
        ]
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
                masked, is_free = masks[i] is not None, np.zeros(matrix.rows, np.bool_)
                is_free[free[i]] = True
                self.frame.row.free_rows[self.subalgebra.name, degree] = pack(is_free)
                result.append(
                    Factorisation(
                        degree, lanes[i], columns[i], masked, pivots[i], free[i], inverse, kernel
                    )
                )
            backend.select_rows(table_of(jobs, SelectRows))
        del buffers
        return result

    def _mask(self, degree: int, lower: Factorisation | None) -> Ints | None:
        """The columns that determine a cycle, if they are known: the free rows below."""
        if lower is not None:
            return lower.free_rows
        row = self.frame.row.below
        bits = row.free_rows.get((self.subalgebra.name, degree + 1)) if row else None
        return None if bits is None else np.flatnonzero(unpack(bits, 64 * len(bits)))[::-1].copy()

    def _all_columns(self, degree: int) -> Ints:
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
