"""The zero steps over a quotient algebra whose matrices are large. They keep no inverse.

If u·g is a free row, so is P·u·g for each algebra generator P that is not in u: it leads P times
the cycle of u·g. Such rows are about half of all, and are left out of the elimination. Their cycles
are decomposable, so no new generator needs one.
"""

from contextlib import closing
from typing import NamedTuple

import numpy as np

from steenrod.arrays import Bits, Ints, Words, pack, unpack, word_count
from steenrod.device.backend import Buffer, host_address
from steenrod.device.views import matrix_stride
from steenrod.grading import Bidegree
from steenrod.resolution.cosets import basis_lanes, basis_size, lane_starts
from steenrod.resolution.differential import FACTORISATION, Cached, Differential
from steenrod.resolution.factors import Factors, Inexactness, Solvers, no_solvers, wrong_generators
from steenrod.resolution.pbw import PLACE
from steenrod.resolution.quotient.expansion import GrowingMatrices
from steenrod.resolution.quotient.matrices import QuotientTables
from steenrod.resolution.quotient.rows import milnor_forms, multiples_of_free_rows, write_cycles
from steenrod.resolution.quotient.staircase import SLAB_COLUMNS, eliminate, select_rows
from steenrod.resolution.subalgebra import Subalgebra
from steenrod.resolution.tables import AlgebraTables
from steenrod.resolution.zero_step import as_pieces, zero_steps


class Cycles(NamedTuple):
    """The cycles of one degree, as its elimination leaves them."""

    is_free: Words  # a bit for each row
    pivot_rows: Ints  # for each column, or -1
    tested: Ints  # the free rows that were eliminated, in order
    relations: Buffer  # each of those in terms of the pivot rows


class _MonomialTables:
    """The `divisors` and the `milnor_forms` that the kernels of rows.py take."""

    def __init__(self, tables: AlgebraTables, trivial: Subalgebra) -> None:
        quotient = tables.memo("quotient", trivial.name, lambda: QuotientTables(tables, trivial))
        cosets = quotient.cosets
        words = word_count(int(cosets.dimensions.max()))
        self.forms = np.zeros((len(cosets.outside), words), np.uint64)
        milnor_forms(cosets, quotient.psi(tables.top), quotient.positions, self.forms)
        places = np.arange(len(cosets.outside)) - np.repeat(cosets.first[:-1], cosets.dimensions)
        order, bits = np.argsort(cosets.outside), 1 << np.arange(len(cosets.generators))[:, None]
        found = order[np.searchsorted(cosets.outside, cosets.outside & ~bits, sorter=order)]
        self.divisors = np.where(cosets.outside & bits, places[found], -1)


class PrunedFactors(Factors):
    """The matrices of a differential whose tables are those of the quotient, so that B is trivial.

    Then a sweep solves nothing. It only tests that the leading parts are cycles.
    """

    cycle_counts: dict[int, int]  # by degree t, the dimensions of the cycles in the last zero step

    def __init__(self, differential: Differential, trivial: Subalgebra) -> None:
        super().__init__(differential, trivial)
        tables = differential.tables
        self._cosets = tables.cosets(trivial)
        self._monomials: _MonomialTables = tables.memo(
            "monomials", trivial.name, lambda: _MonomialTables(tables, trivial)
        )
        self._starts = lane_starts(self._cosets.generator_degrees, differential.ranks)
        self.foreseen: dict[int, Words] = {}  # by t, the differentials that later degrees relied on

    def zero_step(self, above: Differential, degrees: range) -> dict[int, Words]:
        relative, found = [t - above.origin for t in degrees], dict[int, Words]()
        below = dict(zip(degrees, self._cycles(degrees), strict=True))
        self.cycle_counts = {t: int(np.bitwise_count(c.is_free).sum()) for t, c in below.items()}

        def pivots(upper: GrowingMatrices, pieces: Ints) -> tuple[list[Ints], tuple[int, Ints]]:
            t = int(pieces[0, PLACE])
            columns = _last_first(unpack(below[t].is_free, 64 * len(below[t].is_free)))
            return [self._eliminate(upper, t - above.origin, columns).pivot_rows], (t, columns)

        def add(upper: GrowingMatrices, step: tuple[int, Ints], missed: list[Ints]) -> None:
            t, columns = step
            if len(missed[0]):
                found[t], self.foreseen[t] = self._cycles_of(below[t], t, columns[missed[0]])
                upper.add_generators(t - above.origin, self.foreseen[t])

        with closing(GrowingMatrices(above, self.subalgebra, relative)) as upper:
            zero_steps(upper, as_pieces(degrees), self._cosets.stages, pivots, add)
        return found

    def inexactness(self, above: Differential, degrees: range) -> dict[int, Inexactness]:
        raise NotImplementedError("only a save with all its differentials is checked for exactness")

    def batches(self, degrees: list[int]) -> list[list[int]]:
        return []

    def solvers(self, batch: list[int]) -> Solvers:
        return Solvers(no_solvers(self.differential), None)

    def _item(self, degree: int) -> Cached:
        return Cached(FACTORISATION, self.subalgebra.name, degree)

    def _cycles(self, degrees: range) -> list[Cycles]:
        """The cycles in these degrees t. Most are in the cache, from the zero steps of F_s."""
        differential, below = self.differential, self.differential.filtration.below
        relative = [t - differential.origin for t in degrees]
        found = {degree: differential.recall(self._item(degree)) for degree in relative}
        if missing := [degree for degree in relative if found[degree] is None]:
            masks = below.free_rows if below else {}
            with closing(GrowingMatrices(differential, self.subalgebra, missing)) as matrices:
                for degree in missing:
                    count = basis_size(self._cosets.dimensions, differential.target_ranks, degree)
                    mask = masks.get((self.subalgebra.name, differential.origin + degree))
                    kept = np.ones(count, np.uint8) if mask is None else unpack(mask, count)
                    found[degree] = self._eliminate(matrices, degree, _last_first(kept))
        return list(found.values())

    def _eliminate(self, matrices: GrowingMatrices, degree: int, columns: Ints) -> Cycles:
        differential, name = matrices.differential, self.subalgebra.name
        backend, known = differential.backend, differential.filtration.free_rows
        t = differential.origin + degree
        masks = [known.get((name, t - step)) for step in self._cosets.generator_degrees.tolist()]
        addresses = np.array([0 if m is None else host_address(m) for m in masks], np.int64)
        is_free = multiples_of_free_rows(
            self._cosets, self._monomials.divisors, matrices.ranks, degree, addresses
        )
        rows = np.flatnonzero(is_free == 0)
        with backend.phase("expand"):
            buffer, matrix = matrices.matrix(degree, rows, columns)
        # Where the rows and the columns of the generators of each degree end.
        row_ends, column_ends = (
            np.cumsum(ranks[:degree] * self._cosets.dimensions[degree:0:-1])
            for ranks in (matrices.ranks, differential.target_ranks)
        )

        def first_row(column: int) -> int:
            return int(
                rows.searchsorted(row_ends[column_ends.searchsorted(columns[column], "right")])
            )

        # A card eliminates a matrix that lies in the host's memory in slabs of its own.
        width = max(len(columns), 1) if buffer.on_host else SLAB_COLUMNS[backend.kind]
        with backend.phase("eliminate"):
            pivots, tested, relations = eliminate(backend, matrix, first_row, width)
        is_free[rows[tested]] = 1
        cycles = Cycles(pack(is_free), np.append(rows, -1)[pivots], rows[tested], relations)
        known[name, t] = cycles.is_free
        differential.keep(self._item(degree), cycles)
        return cycles

    def _cycles_of(self, cycles: Cycles, t: int, free_rows: Ints) -> tuple[Words, Words]:
        """The cycles of these free rows, as rows of lanes and in the Milnor basis."""
        differential, backend = self.differential, self.differential.backend
        degree, stride = t - differential.origin, matrix_stride(len(cycles.pivot_rows))
        numbers = np.searchsorted(cycles.tested, free_rows)
        if (np.append(cycles.tested, -1)[numbers] != free_rows).any():  # a decomposable is missed
            raise wrong_generators(Bidegree(differential.filtration.s + 1, t))
        chosen = select_rows(backend, cycles.relations.address, stride, numbers)
        relations = backend.download(chosen.address, chosen.words).reshape(len(numbers), stride)
        ranks = differential.ranks[:degree]
        lanes = basis_lanes(self._cosets, self._starts, degree) + self._starts[0, degree]
        as_lanes = np.zeros((len(numbers), word_count(self._starts[-1, degree])), np.uint64)
        words = ranks @ differential.tables.block_words[degree:0:-1]
        milnor = np.zeros((len(numbers), words), np.uint64)
        forms, pivots = self._monomials.forms, cycles.pivot_rows
        write_cycles(
            self._cosets, forms, ranks, lanes, pivots, free_rows, relations, as_lanes, milnor
        )
        return as_lanes, milnor


def _last_first(bits: Bits) -> Ints:
    return np.flatnonzero(bits)[::-1].copy()
