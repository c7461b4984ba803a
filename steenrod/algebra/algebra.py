"""What the resolver's mathematics knows about the algebra that it works over."""

from abc import ABC, abstractmethod

from steenrod.arrays import Ints


class Algebra(ABC):
    """A connected graded algebra with a PBW basis, given as data about its algebra generators.

    Each array is indexed by the number of a generator. A monomial is one word, in a form that only
    the algebra can read. The grading is by pieces (column, place), which add in a product. At the
    classical p = 2 there is one column, and the place is the degree.
    """

    columns: Ints
    places: Ints
    heights: Ints  # the exponent of a generator in a monomial is less than its height
    levels: Ints  # a correction disturbs only its own signature and those of a higher total level
    may_weights: Ints  # a PBW monomial is its Milnor monomial plus terms of a higher total weight
    exponent_shift: int  # any exponent fits in 2 to this power of bits

    @abstractmethod
    def total_weights(self, monomials: Ints, weights: Ints) -> Ints:
        """For each monomial, the sum over the generators of exponent times weight."""
