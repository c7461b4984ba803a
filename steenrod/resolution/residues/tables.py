"""What is tabulated about an algebra with the basis Q(E) P(R), once for each engine."""

from collections.abc import Sequence
from functools import cached_property
from math import factorial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steenrod.arrays import WORD_BYTES, Int32s, Ints, starts
from steenrod.cpu.residues.act import as_shuffles
from steenrod.device.backend import Backend
from steenrod.device.residue_jobs import FACTOR_BITS
from steenrod.modp.actions import action_table
from steenrod.modp.algebra import AlgebraGenerator, monomials_in, poincare_series
from steenrod.modp.grading import PieceBasis
from steenrod.modp.module import ModpModule
from steenrod.modp.piece_algebra import PieceAlgebra
from steenrod.modp.subalgebras import ModpSubalgebra
from steenrod.resolution.horner import horner_stages
from steenrod.resolution.kept_tables import KeptTables
from steenrod.resolution.pbw import PbwBasis, exponent_words, row_order, stage_table
from steenrod.resolution.residues.contraction import OuterFactors
from steenrod.resolution.residues.corrections import PieceSignatures
from steenrod.resolution.residues.free import MonomialBasis

_LEAST_BYTES = 4  # for each monomial and each algebra generator
_LEAST_PERIODS = 16


class OrderedMonomials(NamedTuple):
    """The monomials in some generators, in the order of the coefficients of a row."""

    basis: MonomialBasis
    words: Ints
    degrees: Ints
    by_word: PieceBasis
    places: Ints  # for each monomial of `by_word`, where it is within its piece of `words`


class ModpTables(KeptTables):
    """The tables of a module's algebra through degree `top`. Each is built on first use."""

    def __init__(self, backend: Backend, module: ModpModule, top: int) -> None:
        self.module, self.layout, self.grading = module, module.algebra.layout, module.grading
        self.algebra = PieceAlgebra(module, top)
        self.generators = self.algebra.generators
        series = poincare_series(self.generators, top)
        module.check_degree(top)
        super().__init__(backend, top, int(series.sum()) * len(self.generators) * _LEAST_BYTES)

    def through(self, degree: int) -> "ModpTables":
        """Tables that reach this degree, and not much further."""
        top = max(1 << degree.bit_length(), _LEAST_PERIODS * self.layout.period)
        if top >= self.top:
            return self
        return self.memo("tables", str(top), lambda: ModpTables(self.backend, self.module, top))

    def keep(self, array: NDArray[np.integer]) -> int:
        """The address of a copy on the device, which lasts as long as these tables."""
        self.kept.append(buffer := self.backend.upload(array))
        return buffer.address

    @cached_property
    def one(self) -> int:
        """The address of a byte that is 1."""
        return self.keep(np.ones(1, np.int64))

    def pbw_basis(
        self, generators: Sequence[AlgebraGenerator], monomials: OrderedMonomials
    ) -> PbwBasis:
        """Some monomials as PBW monomials in these generators, which go from the innermost."""
        algebra, numbers, basis = self.algebra, self.algebra.numbers(generators), monomials.basis
        stages, exponents = (
            stage_table(algebra, numbers),
            exponent_words(algebra, numbers, monomials.words),
        )
        return PbwBasis(stages, exponents, algebra.exponent_shift, basis.first, basis.dimensions)

    def _numbered(self, dimensions: Ints) -> MonomialBasis:
        order = np.argsort(self.grading.degree(*np.indices(dimensions.shape)).ravel(), stable=True)
        first = np.empty_like(dimensions)
        first.ravel()[order] = starts(dimensions.ravel()[order])[:-1]
        return MonomialBasis(dimensions, first, self.keep(np.stack([dimensions, first], axis=2)))

    def monomials(self, subalgebra: ModpSubalgebra | None = None) -> OrderedMonomials:
        """The cosets of a subalgebra, or else the whole algebra in the order of a save."""

        def build() -> OrderedMonomials:
            generators = self.algebra.within(subalgebra.outside) if subalgebra else self.generators
            by_word = PieceBasis(generators, self.grading, self.top)
            words, basis = by_word.words, self._numbered(by_word.dimensions)
            first = basis.first.ravel()[by_word.pieces]
            order, places = first.argsort(stable=True), -first
            if subalgebra:
                order = order[row_order(self.algebra, words[order], basis.first.ravel())]
            places[order] += np.arange(len(order))
            degrees = self.grading.degree(*np.divmod(by_word.pieces, basis.first.shape[1]))
            return OrderedMonomials(
                basis, words[order], degrees[order] - self.grading.origin, by_word, places
            )

        return self.memo("monomials", subalgebra.name if subalgebra else "", build)

    def cosets(self, subalgebra: ModpSubalgebra) -> PbwBasis:
        def build() -> PbwBasis:
            return self.pbw_basis(subalgebra.outside, self.monomials(subalgebra))

        return self.memo("cosets", subalgebra.name, build)

    def stages(self, subalgebra: ModpSubalgebra, tabulated: int) -> Ints:
        """The stages of Horner's rule, after those that are tabulated."""

        def build() -> Ints:
            parts = subalgebra.outside[tabulated:], subalgebra.inside[::-1]
            outside, inside = map(self.algebra.numbers, parts)
            return horner_stages(self.algebra, outside, inside)

        return self.memo(f"stages {tabulated}", subalgebra.name, build)

    def outer_factors(self, subalgebra: ModpSubalgebra, tabulated: int) -> OuterFactors:
        def build() -> OuterFactors:
            basis = PieceBasis(subalgebra.outside[tabulated:], self.grading, self.top)
            pieces = np.stack(np.divmod(basis.pieces, basis.first.shape[1]), axis=1)
            order = np.argsort(pieces[:, 1], stable=True)
            outside = self.algebra.numbers(subalgebra.outside)
            exponents = exponent_words(self.algebra, outside, basis.words[order])
            return OuterFactors(tabulated, pieces[order], exponents)

        return self.memo(f"outer factors {tabulated}", subalgebra.name, build)

    def actions(self, subalgebra: ModpSubalgebra | None = None) -> Ints:
        """For each generator, the `actions` of a job into the `monomials` of the same argument.

        The sources are those monomials too if B is an ideal, and otherwise the whole algebra.
        """

        def build() -> Ints:
            targets, fields = self.monomials(subalgebra), self.algebra.fields
            own = targets if subalgebra and subalgebra.is_ideal else self.monomials()
            wanted = self.algebra.within(subalgebra.outside) if subalgebra else self.generators
            sources, shape = own.by_word, targets.basis.dimensions.shape
            result = np.zeros(len(self.generators), np.int64)

            def tabulate(number: int) -> None:
                g, runs = wanted[-1 - number], np.zeros((*shape, 4), np.int64)
                across, along = self.grading.piece_of(g)
                runs[..., 0], runs[..., 1] = targets.basis.first, targets.basis.dimensions
                lower = np.stack([sources.first, sources.dimensions], axis=2)
                runs[across:, along:, 2:] = lower[: shape[0] - across, : shape[1] - along]
                found = action_table(
                    fields,
                    g.power,
                    g.slot,
                    targets.words,
                    runs.reshape(-1, 4),
                    sources.words,
                    own.places,
                )
                result[self.generators.index(g)] = self._directory(*found, targets.basis)

            self.backend.parallel_for(len(wanted), tabulate)
            return result

        return self.memo("actions", subalgebra.name if subalgebra else "", build)

    def _directory(self, tables: Int32s, first: Ints, targets: MonomialBasis) -> int:
        """Put one generator's tables by rows on the device, in the form that its kernels read."""
        if self.backend.reads_terms:
            tables, first = as_shuffles(
                tables, first, targets.dimensions.ravel(), self.layout.prime
            )
        return self.keep(np.where(first < 0, 0, self.keep(tables) + tables.itemsize * first))

    def signatures(self, subalgebra: ModpSubalgebra) -> PieceSignatures:
        def build() -> PieceSignatures:
            generators, p = self.algebra.within(subalgebra.inside[::-1]), self.layout.prime
            words, degrees, columns = monomials_in(generators, self.top)
            columns *= self.grading.is_split
            algebra, swaps, scales = self.algebra, np.zeros_like(words), np.ones_like(words)
            levels = algebra.total_weights(words, algebra.levels)
            inverses = np.array([pow(factorial(e), -1, p) for e in range(p)])
            for g in generators:
                digits = self.layout.digits(g, words)
                scales = scales * inverses[digits] % p
                swaps ^= g.is_q * digits * (g.word - 1)  # the Q's of a coset that change the sign
            # Each monomial of the algebra is one signature plus one coset.
            cosets, whole = self.monomials(subalgebra), self.monomials()
            counts = cosets.degrees.searchsorted(self.top - degrees, side="right")
            first, own = starts(counts)[:-1], np.repeat(np.arange(len(words)), counts)
            others = cosets.words[np.arange(len(own)) - first[own]]
            entries = np.empty(len(own), np.int32)
            entries[np.argsort(words[own] + others)] = whole.places[np.argsort(whole.by_word.words)]
            is_odd = np.bitwise_count(others & swaps[own]) & 1
            entries = entries << FACTOR_BITS | np.where(is_odd, p - scales[own], scales[own])
            positions = self.keep(entries.astype(np.int32)) + WORD_BYTES // 2 * first
            places = (degrees - columns) // self.grading.step
            order = np.lexsort((places, levels))
            table = np.stack([columns, places, positions], axis=1)[order]
            exponents = exponent_words(algebra, algebra.numbers(generators), words[order])
            level_first = starts(np.bincount(levels))
            return PieceSignatures(table, level_first, exponents, algebra.exponent_shift)

        return self.memo("signatures", subalgebra.name, build)

    @property
    def cells(self) -> tuple[MonomialBasis, Ints]:
        """The module's basis and `actions`. It stands in for a free module below F_0."""
        return self.memo("cells", "", self._cells)

    def _cells(self) -> tuple[MonomialBasis, Ints]:
        module, columns = self.module, np.array(self.grading.cell_columns, np.int64)
        places = self.grading.place(columns, np.array(module.degrees, np.int64))
        dimensions = np.zeros((columns.max(initial=0) + 1, places.max(initial=0) + 1), np.int64)
        pieces, rows = (columns * dimensions.shape[1] + places).tolist(), []
        for piece in pieces:
            rows.append(int(dimensions.flat[piece]))
            dimensions.flat[piece] += 1
        basis, actions = self._numbered(dimensions), []
        for g in self.generators:
            by_piece: dict[int, list[list[int]]] = {}
            for cell, image in sorted(module.actions.get(g.word, {}).items()):
                for target, c in image.items():
                    if pieces[target] not in by_piece:
                        by_piece[pieces[target]] = [
                            [] for _ in range(dimensions.flat[pieces[target]])
                        ]
                    by_piece[pieces[target]][rows[target]].append(rows[cell] << FACTOR_BITS | c)
            tables, first = list[int](), np.full(dimensions.size, -1)
            for piece, entries in by_piece.items():
                first[piece] = len(tables)
                tables += (starts(np.array(list(map(len, entries)))) + len(entries) + 1).tolist()
                tables += [entry for row in entries for entry in row]
            actions.append(self._directory(np.array(tables, np.int32), first, basis))
        return basis, np.array(actions, np.int64)
