"""Solving d u = y in a finished resolution. That is a sweep whose residual starts as -y."""

import weakref
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from steenrod.arrays import Bits, Ints, starts
from steenrod.device.job_list import Arena
from steenrod.device.residue_jobs import stride_for
from steenrod.modp.rows import unpacked
from steenrod.modp.subalgebras import candidates, chosen
from steenrod.resolution import algorithm
from steenrod.resolution.pbw import COLUMN, PLACE
from steenrod.resolution.residues.engine import ModpEngine
from steenrod.resolution.residues.free import LENGTH, PieceModule
from steenrod.resolution.residues.matrices import PieceDifferential, PieceFactors
from steenrod.resolution.residues.saved import check_widths
from steenrod.resolution.residues.sweep import WORDS, PieceSweep


class PieceLifter:
    """Lifts into one filtration s >= 1, anywhere in the box of an engine."""

    def __init__(self, engine: ModpEngine, s: int) -> None:
        self._engine, self._s, tables, last = engine, s, engine.tables, engine.box.stem + s
        grading, basis = engine.module.grading, engine.tables.monomials().basis
        shape = grading.last_column(s) + len(basis.dimensions), grading.place(0, last) + 1
        self._saved = engine.saved.through(s, last), engine.saved.through(s - 1, last - 1)
        source, target = (PieceModule(engine.backend, each.table, shape) for each in self._saved)
        least = np.minimum.accumulate(source.lowest_places())
        columns, places = np.indices(shape).reshape(2, -1)
        is_inside = (grading.degree(columns, places) <= last) & (places >= least[columns])
        pieces = np.stack([columns[is_inside], places[is_inside]], axis=1)
        self._choices = np.full(shape, -1)
        self._choices[*pieces.T] = chosen(engine.module, s, pieces[:, 0], grading.degree(*pieces.T))
        self._differential = PieceDifferential(tables, source, target, least, pieces)
        self._owner = owner = object()  # of this lifter's values in the cache
        weakref.finalize(self, engine.backend.cache.drop_later, [owner])

    @contextmanager
    def _under(self, choice: int) -> Iterator[tuple[PieceFactors, tuple[Ints, Ints]]]:
        """The matrices under a subalgebra, and the spaces of a sweep.

        They are in the cache only between uses, since a failure may leave them half built.
        """
        differential, tables = self._differential, self._engine.tables
        kept = tables.backend.cache.get(self._owner, choice)
        tables.backend.cache.drop(self._owner, choice)
        if kept is None:
            check_widths(differential, self._saved[0], self._s)
            subalgebra, arena = candidates(tables.module.algebra)[choice], Arena(tables.backend)
            pieces = np.argwhere(self._choices == choice).copy()
            whole, cosets = (
                differential.space(differential.source, each.basis, pieces, arena)
                for each in (tables.monomials(), tables.monomials(subalgebra))
            )
            kept = PieceFactors(differential, subalgebra, pieces), (whole, cosets), arena
        yield kept[:2]
        tables.backend.cache.put(self._owner, choice, kept)

    def lift(self, pieces: Ints, boundaries: list[Bits]) -> list[Bits]:
        """For the elements y of F_(s-1) in each (column, place), elements u of F_s with d u = y.

        Each has a byte for each coefficient, as in rows.py, and some y in each piece is not zero.
        A u has unit coefficients too, and may end in spare zeros.
        """
        choices, result = self._choices[pieces[:, COLUMN], pieces[:, PLACE]], dict[int, Bits]()
        order = np.lexsort((pieces[:, PLACE], pieces[:, COLUMN]))
        for choice in np.unique(choices).tolist():
            numbers = order[choices[order] == choice].tolist()
            if choice < 0:  # F_s is zero there
                degrees = self._engine.module.grading.degree(*pieces[numbers].T[:2])
                raise algorithm.not_a_boundary(self._s, degrees)
            with self._under(choice) as (factors, spaces):
                rows = [boundaries[i] for i in numbers]
                found = self._lift(factors, spaces, pieces[numbers, :2], rows)
            result.update(zip(numbers, found, strict=True))
        return [result[i] for i in range(len(pieces))]

    def _lift(
        self, factors: PieceFactors, spaces: tuple[Ints, Ints], pieces: Ints, boundaries: list[Bits]
    ) -> list[Bits]:
        p, counts, residual = self._engine.module.prime, np.array(list(map(len, boundaries))), []
        lengths = self._differential.target_rows.space[*pieces.T, LENGTH].tolist()
        for rows, stride in zip(boundaries, map(stride_for, lengths), strict=True):
            residual.append(np.pad((p - rows) % p, [(0, 0), (0, stride - rows.shape[1])]).ravel())
        each = np.repeat(np.column_stack([pieces, 0 * counts]), counts, axis=0)
        found = algorithm.lift(PieceSweep(factors, self._s, spaces, each, np.concatenate(residual)))
        ends = starts(found.elements[:, WORDS])[counts.cumsum()[:-1]]
        parts = zip(np.split(found.words, ends), counts, strict=True)
        return [unpacked(p, rows.reshape(count, -1)) for rows, count in parts]
