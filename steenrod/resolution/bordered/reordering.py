"""The matrix X, which writes the PBW monomials of L's order in those of B's order, modulo B⁺A.

Expansions and contractions are fastest with the generators of lowest degree innermost, and those
are the inner ones. But M is block triangular only with the inner generators outermost. So X turns
the rows of an expansion into those of M, and then turns each answer back.
"""

import threading

import numpy as np

from steenrod.arrays import Ints
from steenrod.device.backend import Buffer
from steenrod.device.jobs import JobKind, Matrix
from steenrod.device.lanes import Multiples
from steenrod.resolution.bordered.planning import (
    add_products,
    identity_matrix,
    new_matrix,
    product_job,
    run_jobs,
    transpose_job,
)
from steenrod.resolution.cosets import Cosets, cosets_in, lane_starts
from steenrod.resolution.expand.matrices import list_rows
from steenrod.resolution.expand.products import KnownProducts, MapShape, RowBasis, expand_map
from steenrod.resolution.subalgebra import Subalgebra
from steenrod.resolution.tables import AlgebraTables, unit_ranks

DEGREES_AT_ONCE = 16


class Reordering:
    """X and its transpose in each degree, as far as they have been needed.

    Rows and columns are both in the order of the cosets of B.
    """

    def __init__(self, tables: AlgebraTables, subalgebra: Subalgebra) -> None:
        assert subalgebra.larger is not None
        self._tables, self._plain = tables, subalgebra.plain
        self._cosets, degrees = tables.cosets(self._plain), tables.algebra.degrees
        order = [*subalgebra.larger.outside, *reversed(subalgebra.inner)]
        generators = np.array([g for g in order if degrees[g] <= tables.top], np.int64)
        monomials, first = self._cosets.monomials, self._cosets.first
        self._reordered = cosets_in(tables.algebra, generators, monomials, first)
        one, _ = identity_matrix(tables.backend, 1)
        self._buffers, self._lock, self._last = [one], threading.Lock(), 0
        self._addresses = np.zeros((2, tables.top + 1), np.int64)
        self._addresses[:, 0] = one.address

    @classmethod
    def of(cls, tables: AlgebraTables, subalgebra: Subalgebra) -> "Reordering":
        found: Reordering = tables.memo("X", subalgebra.name, lambda: cls(tables, subalgebra))
        return found

    def through(self, top: int) -> Ints:
        """The addresses of X and those of its transpose, by degree, complete through this one."""
        with self._lock:
            while self._last < top:
                degrees = range(self._last + 1, min(self._last + DEGREES_AT_ONCE, top) + 1)
                if nonzero := [degree for degree in degrees if self._cosets.dimensions[degree]]:
                    self._build(nonzero)
                self._last = degrees[-1]
        return self._addresses

    def _build(self, degrees: list[int]) -> None:
        backend = self._tables.backend
        old, new = self._psi(self._cosets, degrees), self._psi(self._reordered, degrees)
        # ψ is triangular, so its pivots are its diagonal, and its pivot transform is its inverse.
        for pivots in backend.pivot([matrix for _, matrix in old]):
            assert np.array_equal(pivots, np.arange(len(pivots)))
        for degree, (_, inverse), (_, psi) in zip(degrees, old, new, strict=True):
            buffer, x = new_matrix(backend, psi.rows, psi.rows)
            other, transpose = new_matrix(backend, psi.rows, psi.rows)
            add_products(backend, [product_job(x, psi, inverse)])
            run_jobs(backend, JobKind.TRANSPOSE, [transpose_job(transpose, x)])
            self._buffers += [buffer, other]
            self._addresses[:, degree] = x.address, transpose.address

    def _psi(self, cosets: Cosets, degrees: list[int]) -> list[tuple[Buffer, Matrix]]:
        """The PBW monomials of one order, in the Milnor basis of B\\A.

        They are the expansion of the identity of A. An expansion wants a map that raises the degree
        of each coefficient, so here every degree of the algebra counts as one higher.
        """
        tables, backend, last = self._tables, self._tables.backend, degrees[-1]

        def raised(dimensions: Ints, directory: Ints) -> RowBasis:
            return RowBasis(*(np.insert(each, 0, 0, axis=0) for each in (dimensions, directory)))

        every_row = raised(tables.dimensions, tables.actions.through(last))
        basis = raised(cosets.dimensions, tables.coset_actions(self._plain).through(last))
        targets = unit_ranks(last + 1)
        ranks, block_starts = np.roll(targets, 1), np.zeros((last + 2, last + 2), np.int64)
        values = np.zeros((last + 2, len(Multiples._fields)), np.int64)
        values[1] = Multiples(self._buffers[0].address, 1, 1)
        shape, higher = MapShape(ranks, targets, block_starts, every_row), np.array(degrees) + 1
        known = KnownProducts(np.zeros(last + 2, np.int64), values)
        _lanes, blocks = expand_map(tables, shape, cosets, known, higher.tolist(), basis)
        first, _, rows = list_rows(cosets, lane_starts(cosets.generator_degrees, ranks), higher)
        listed = backend.upload(rows)
        result = [new_matrix(backend, block.rows, block.rows) for block in blocks]
        jobs = [
            transpose_job(matrix, Matrix(*block), target_list=listed.at(start))
            for (_, matrix), block, start in zip(result, blocks, first[:-1].tolist(), strict=True)
        ]
        run_jobs(backend, JobKind.TRANSPOSE, jobs)
        return result
