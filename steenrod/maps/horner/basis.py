"""The PBW monomials in which the algebra generator of lowest degree is innermost.

A contraction writes each as w v. The *inner* monomial v has the first `depth` algebra generators,
and the *outer* monomial w has the others. It applies a map f to elements g = Σ c w v x.
"""

from functools import cached_property

import numpy as np

from steenrod.arrays import Ints
from steenrod.maps.horner.kernels import MapKernels
from steenrod.maps.horner.layout import RowRange, Space
from steenrod.resolution.cosets import Cosets, cosets_in, lane_starts
from steenrod.resolution.pbw import exponent_words
from steenrod.resolution.tables import AlgebraTables


class MapBasis:
    """The PBW monomials of the algebra of `tables` through degree `top`, and the device's kernels.

    In PBW coordinates a monomial has the place of the Milnor monomial with the same generators.
    """

    def __init__(self, tables: AlgebraTables, kernels: MapKernels, top: int) -> None:
        self.tables, self.backend, self.kernels, self.top = tables, tables.backend, kernels, top
        every, degrees = np.array(tables.algebra.generators, np.int64), tables.algebra.degrees
        every = every[np.argsort(degrees[every])]
        self.generators = every[degrees[every] <= top]  # innermost first
        self.degrees = degrees[self.generators]
        self.dimensions = tables.dimensions[: top + 1]
        # The rows of the coefficients of a differential, of which none is a unit.
        self.positive = RowRange.leading(np.append(0, self.dimensions[1:]))

    @cached_property
    def space(self) -> Space:
        """The algebra itself, with the resolver's action tables."""
        rows, directory = self.dimensions, self.tables.actions.through(self.top)
        return Space(rows, RowRange.leading(rows), directory[None], directory[:0], False)

    def term_counts(self, middles: Ints) -> Ints:
        """Entry (depth, m) counts the multiples v x of degree m, given the ranks of the x."""
        return lane_starts(self.degrees, middles)

    def lane_counts(self, sources: Ints) -> Ints:
        """Entry (depth, m) counts the pairs (w, g) with |g| - |w| = m, given the ranks of the g."""
        return lane_starts(self.degrees[::-1].copy(), sources[::-1].copy())[::-1, ::-1].copy()

    def inner_monomials(self, depth: int) -> tuple[Ints, Ints]:
        """The monomials in the first `depth` generators, in order of lanes, and their degrees."""
        bits = (np.arange(1 << depth)[:, None] >> np.arange(depth)) & 1
        return bits @ (1 << self.generators[:depth]), bits @ self.degrees[:depth]

    def outer_monomials(self, depth: int) -> Cosets:
        """The monomials without the first `depth` generators: by degree, then in order of lanes."""
        algebra, generators = self.tables.algebra, self.generators[depth:]
        monomials, first = algebra.monomials(tuple(sorted(generators)), self.top)
        degrees = np.arange(len(first) - 1).repeat(np.diff(first))
        order = np.lexsort((exponent_words(algebra, generators, monomials), degrees))
        return cosets_in(algebra, generators, monomials[order], first)
