"""The mod 2 Steenrod algebra, with its sub-Hopf algebras and their quotients."""

import numpy as np

from steenrod.algebra.actions import action_tables
from steenrod.algebra.algebra import Algebra
from steenrod.algebra.basis import index_table, monomials_in
from steenrod.algebra.monomials import GENERATOR_DEGREE, GENERATOR_SLOT
from steenrod.algebra.profile import Profile
from steenrod.arrays import Int32s, Ints
from steenrod.jit.decorators import kernel
from steenrod.jit.memory import lowest_bit


@kernel
def _total_weights(monomials: Ints, weights: Ints) -> Ints:
    result = np.zeros(len(monomials), np.int64)
    for i, monomial in enumerate(monomials):
        while monomial:
            result[i] += weights[lowest_bit(monomial)]
            monomial &= monomial - 1
    return result


class Mod2Algebra(Algebra):
    """The span of the Milnor monomials of a profile. A monomial has a bit for each generator."""

    degrees, levels, may_weights = GENERATOR_DEGREE, GENERATOR_SLOT, 2 * GENERATOR_SLOT - 1
    columns, places, heights = np.zeros_like(degrees), degrees, np.full_like(degrees, 2)
    exponent_shift = 0

    def __init__(self, profile: Profile) -> None:
        self.profile, self.generators = profile, profile.generators
        self.dimensions, self.index_table = profile.dimensions, index_table(profile)

    def total_weights(self, monomials: Ints, weights: Ints) -> Ints:
        return _total_weights(monomials, weights)

    def monomials(self, generators: tuple[int, ...], top: int) -> tuple[Ints, Ints]:
        """The monomials in these generators through degree `top`, and where each degree starts.

        Within a degree, the last generator listed is the most significant.
        """
        return monomials_in(generators, top)

    def left_actions(
        self, generators: Ints, degree: int, targets: Ints, first: Ints, order: Ints
    ) -> tuple[Int32s, Ints]:
        """The `action_tables` of some generators into some monomials of one degree."""
        mask = self.profile.mask
        return action_tables(generators, degree, targets, self.index_table, mask, first, order)
