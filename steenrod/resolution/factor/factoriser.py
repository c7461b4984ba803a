"""One elimination for each B, filtration and degree, which is cached for as long as it is needed.

The matrix is that of d on B\\F_s, without the generators of the degree itself. Its pivot transform
gives the inverse, with which a solve is one matrix product, and a basis of the cycles.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from steenrod.arrays import Ints, Words, cut_by_size, starts, unpack, word_count
from steenrod.device.backend import Buffer
from steenrod.device.jobs import JobKind, Matrix
from steenrod.errors import InputError
from steenrod.jit.records import table_of
from steenrod.resolution.cosets import basis_size, lane_starts
from steenrod.resolution.differential import FACTORISATION, Cached, Differential
from steenrod.resolution.expand.matrices import list_rows, make_matrices
from steenrod.resolution.factor.elimination_jobs import list_free_rows, plan_selections
from steenrod.resolution.factor.factorisation import Factorisation
from steenrod.resolution.subalgebra import Subalgebra

NOTHING_GIVEN: Mapping[int, Any] = {}


class Offload(NamedTuple):
    """Another machine that does the pivot transforms of large matrices, or declines with None."""

    above_rows: int
    reduce: Callable[[Words, int], tuple[Words, Ints] | None]


class Factoriser:
    """The factorisations of one differential under one subalgebra. Degrees are relative.

    A cycle is determined by its coordinates on the free rows of the matrix below. Where those are
    known, the other columns are dropped, which about halves a matrix. `masks` gives them as bits,
    by internal degree t, where another machine has found them.
    """

    def __init__(
        self,
        differential: Differential,
        subalgebra: Subalgebra,
        offload: Offload | None,
        masks: Mapping[int, Words] = NOTHING_GIVEN,
    ) -> None:
        self.differential, self.subalgebra = differential, subalgebra
        self._offload, self._masks = offload, masks
        self.cosets = differential.tables.cosets(subalgebra)
        self.starts = lane_starts(self.cosets.generator_degrees, differential.ranks)

    def item(self, degree: int) -> Cached:
        """The name of a factorisation in the cache."""
        return Cached(FACTORISATION, self.subalgebra.name, degree)

    def batches(self, degrees: list[int]) -> list[list[int]]:
        """Cut the degrees into runs whose matrices fit in memory together, with their copies."""
        sizes = self._matrix_bytes[degrees]
        return [
            degrees[run] for run in cut_by_size(sizes, self.differential.tables.working_bytes // 3)
        ]

    @cached_property
    def _matrix_bytes(self) -> Ints:
        columns = lane_starts(self.cosets.generator_degrees, self.differential.target_ranks)[-1]
        return (self.starts[-1] + columns) * (columns + 512) // 8

    def get(
        self,
        degrees: list[int],
        columns: Mapping[int, Ints] = NOTHING_GIVEN,
        with_cycles: bool = True,
    ) -> list[Factorisation]:
        """The factorisations of these degrees, from the cache if they are there.

        If `columns` gives the free rows below, by degree, the results have just those columns.
        Unless `with_cycles`, the results may have dropped their relations.
        """
        differential = self.differential

        def will_do(known: Factorisation | None) -> bool:
            if known is None:
                return False
            return bool((known.masked or not columns) and (known.relations or not with_cycles))

        cached = [differential.recall(self.item(degree)) for degree in degrees]
        if all(map(will_do, cached)):  # without waiting for a task that builds others
            return cached
        with differential.building():
            found = {degree: differential.recall(self.item(degree)) for degree in degrees}
            for degree in degrees:
                if not (found[degree] or with_cycles):
                    found[degree] = self._from_spill(degree)
            missing = [degree for degree, known in found.items() if not will_do(known)]
            # An expansion cannot be cut finer than by target generator.
            largest = differential.tables.dimensions[missing] * self.starts[-1, missing] // 8
            for run in cut_by_size(largest, differential.tables.working_bytes // 4):
                found.update((built.degree, built) for built in self.build(missing[run], columns))
        return list(found.values())

    def build(
        self, degrees: list[int], columns: Mapping[int, Ints] = NOTHING_GIVEN
    ) -> list[Factorisation]:
        """Expand and eliminate these degrees, whatever the cache has, and cache the results."""
        differential, backend = self.differential, self.differential.backend
        below = [columns[e] if e in columns else self._free_rows_below(e) for e in degrees]
        chosen = [
            np.arange(self._column_count(degree) - 1, -1, -1) if free is None else free
            for degree, free in zip(degrees, below, strict=True)
        ]
        first_row, lanes, rows = list_rows(self.cosets, self.starts, np.array(degrees))
        buffer, matrices = make_matrices(differential, self.subalgebra, degrees, rows, chosen)
        with backend.phase("eliminate"):
            pivots, table = self._eliminate(matrices), table_of(matrices, Matrix)
            first_free, free, first_word, bits = list_free_rows(table, np.concatenate(pivots))
            # Nothing is solved in the degree beyond the box, whose inverse would be the largest.
            top = differential.tables.top
            kept = [rows[: None if e < top else 0] for e, rows in zip(degrees, pivots, strict=True)]
            first_kept = starts(np.array(list(map(len, kept))))
            inverses = self._select(buffer, matrices, first_kept, np.concatenate(kept))
            relations = self._select(buffer, matrices, first_free, free)
        masked = [free is not None for free in below]
        fields = _split(lanes, first_row), chosen, masked, pivots, _split(free, first_free)
        results = list(map(Factorisation, degrees, *fields, inverses, relations))
        for result, is_free in zip(results, _split(bits, first_word), strict=True):
            t = differential.origin + result.degree
            differential.filtration.free_rows[self.subalgebra.name, t] = is_free
            differential.keep(self.item(result.degree), result)
        return results

    def keep_for_solves(self, factorisation: Factorisation) -> Factorisation:
        """Cache a factorisation without its relations, which only the zero step needs."""
        kept = replace(factorisation, relations=None)
        self.differential.keep(self.item(kept.degree), kept, kept.spill(self.differential.backend))
        return kept

    def _from_spill(self, degree: int) -> Factorisation | None:
        differential = self.differential
        restore = differential.backend.cache.get_spilled(differential.filtration, self.item(degree))
        return self.keep_for_solves(restore()) if restore else None

    def _select(
        self, held: Buffer, matrices: list[Matrix], first: Ints, rows: Ints
    ) -> list[Buffer]:
        """Copy rows[first[i]:first[i + 1]] of each matrix i into a buffer of their own."""
        backend = self.differential.backend
        buffers = [
            backend.allocate((stop - start) * matrix.stride, on_host=held.on_host)
            for matrix, (start, stop) in zip(matrices, pairwise(first.tolist()), strict=True)
        ]
        listed, targets = backend.upload(rows), np.array([buffer.address for buffer in buffers])
        jobs = plan_selections(table_of(matrices, Matrix), first, listed.address, targets)
        backend.run(JobKind.SELECT_ROWS, jobs)
        return buffers

    def _free_rows_below(self, degree: int) -> Ints | None:
        """The free rows of the matrix below, last first, if they are known."""
        t, below = self.differential.origin + degree, self.differential.filtration.below
        bits = self._masks.get(t)
        if bits is None and below:
            bits = below.free_rows.get((self.subalgebra.name, t))
        if bits is None:
            return None
        count = self._column_count(degree)
        # The mask may also have the columns Sq1 g, for generators g that this differential omits.
        if self.subalgebra.is_ideal:
            bits = bits[: word_count(count)]
        if bits.shape != (word_count(count),):
            raise InputError(f"a mask of {bits.size} words does not fit {count} columns")
        return np.flatnonzero(unpack(bits, count))[::-1].copy()

    def _column_count(self, degree: int) -> int:
        return basis_size(self.cosets.dimensions, self.differential.target_ranks, degree)

    def _eliminate(self, matrices: list[Matrix]) -> list[Ints]:
        remote = [self._eliminate_elsewhere(matrix) for matrix in matrices]
        here = [matrix for matrix, pivots in zip(matrices, remote, strict=True) if pivots is None]
        local = iter(self.differential.backend.pivot(here))
        return [next(local) if pivots is None else pivots for pivots in remote]

    def _eliminate_elsewhere(self, matrix: Matrix) -> Ints | None:
        if self._offload is None or matrix.rows <= self._offload.above_rows or not matrix.columns:
            return None
        backend, words = self.differential.backend, word_count(matrix.columns)
        padded = backend.download(matrix.address, matrix.rows * matrix.stride).reshape(
            matrix.rows, -1
        )
        answer = self._offload.reduce(np.ascontiguousarray(padded[:, :words]), matrix.columns)
        if answer is None or not _is_plausible(matrix, *answer):
            return None
        padded[:, :words] = answer[0]
        backend.write(matrix.address, padded)
        return np.array(answer[1], np.int64)


def _is_plausible(matrix: Matrix, transformed: Words, pivot_rows: Ints) -> bool:
    """Whether an answer from another machine is safe to use. Kernels turn it into addresses."""
    shapes = (matrix.rows, word_count(matrix.columns)), (matrix.columns,)
    if (transformed.shape, pivot_rows.shape) != shapes:
        return False
    chosen, last_bits = pivot_rows[pivot_rows != -1], matrix.columns % 64
    has_stray_bits = last_bits and (transformed[:, -1] >> np.uint64(last_bits)).any()
    in_range = ((chosen >= 0) & (chosen < matrix.rows)).all()
    return bool(in_range and not has_stray_bits and len(np.unique(chosen)) == len(chosen))


def _split(array: NDArray[Any], first: Ints) -> list[NDArray[Any]]:
    return [array[start:stop] for start, stop in pairwise(first.tolist())]
