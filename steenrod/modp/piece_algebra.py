"""A module's algebra with the basis Q(E) P(R), as the resolver reads it."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from steenrod.algebra.algebra import Algebra
from steenrod.arrays import Ints
from steenrod.modp.actions import WordFields
from steenrod.modp.algebra import AlgebraGenerator
from steenrod.modp.module import ModpModule
from steenrod.modp.rows import coefficient_bits

_SPARE_SLOTS = 16


class PieceAlgebra(Algebra):
    """The algebra generators through degree `top`, graded by the pieces of a module."""

    def __init__(self, module: ModpModule, top: int) -> None:
        self.layout, self._top = module.algebra.layout, top
        self.generators = [g for g in module.algebra.generators if g.degree <= top]
        rows = [
            (*module.grading.piece_of(g), g.height, g.slot, g.may_weight) for g in self.generators
        ]
        table = np.array(rows, np.int64).reshape(-1, 5).T
        self.columns, self.places, self.heights, self.levels, self.may_weights = table
        self.exponent_shift = coefficient_bits(self.layout.prime).bit_length() - 1

    def within(self, generators: Sequence[AlgebraGenerator]) -> list[AlgebraGenerator]:
        """Those of some algebra generators that are not beyond the top degree."""
        return [g for g in generators if g.degree <= self._top]

    def numbers(self, generators: Sequence[AlgebraGenerator]) -> Ints:
        """The numbers of those that are `within` it."""
        return np.array([*map(self.generators.index, self.within(generators))], np.int64)

    def total_weights(self, monomials: Ints, weights: Ints) -> Ints:
        total = np.zeros_like(monomials)
        for number in np.flatnonzero(weights).tolist():
            total += weights[number] * self.layout.digits(self.generators[number], monomials)
        return total

    @cached_property
    def fields(self) -> WordFields:
        """What `action_table` needs to know."""
        layout, size = self.layout, self._top // self.layout.period + 1
        binomials = np.zeros((size, size), np.uint8)
        binomials[:, 0] = 1
        for r in range(1, size):
            binomials[r, 1:] = (binomials[r - 1, 1:] + binomials[r - 1, :-1]) % layout.prime
        shifts, masks = (
            np.array([0, *each, *[0] * _SPARE_SLOTS]) for each in (layout.shifts, layout.masks)
        )
        return WordFields(layout.prime, shifts, masks, binomials)
