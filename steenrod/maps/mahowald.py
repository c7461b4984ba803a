"""Algebraic Mahowald invariants, from the sphere's resolution F alone.

A class α of the sphere maps to Ext of the stunted projective space that starts at the cell -k. Take
the least k for which it is not zero there. Then it comes from the bottom cell, and the classes that
it comes from are its invariant.

By duality those groups are Ext(F2, N), where N has the cells x^j for j < k. So α is the cochain
α·x^0 on F_s. Coboundaries are added to clear it on the generators of one degree after another. What
is left in the first degree where that fails is the invariant.
"""

from functools import lru_cache

import numpy as np

from steenrod.algebra.monomials import SLOT_SHIFT, SLOT_WIDTH, SLOTS
from steenrod.arrays import Ints, pack
from steenrod.grading import Bidegree
from steenrod.linalg.span import Span, set_bits
from steenrod.maps.chain_maps import Cocycle, as_vectors
from steenrod.maps.milnor_basis import basis_through
from steenrod.maps.resolutions import FreeResolution
from steenrod.resolution.finished import block_starts


def mahowald_coset(sphere: FreeResolution, x: Cocycle) -> tuple[Cocycle, Span] | None:
    """One value of the invariant of a nonzero class, and its indeterminacy.

    It is None if the invariant lies beyond the resolution.
    """
    s, t = x.bidegree
    if s == 0:
        return x, Span()
    digits = lru_cache(None)(lambda degree: _digits(basis_through(sphere.profile, degree)[degree]))
    # An equation has a bit for each generator of F_(s-1), above the bit of its right side.
    equations, below = Span(), sphere.module(s - 1).degrees
    for degree in np.unique(sphere.module(s).degrees).tolist():
        targets = below[below < degree]
        acting = [
            pack((digits(degree - e) >= 0) & ((digits(degree - e) & ~(e - t)) == 0))
            for e in targets.tolist()
        ]
        terms = sphere.finished.differentials(s, degree) & np.concatenate(acting)
        blocks = block_starts(sphere.profile, targets, degree)[:-1]
        sums = np.bitwise_count(np.bitwise_xor.reduceat(terms, blocks, axis=1)) & 1
        given = x.vector if degree == t else 0
        rows = [
            equations.reduce((row << 1) | ((given >> g) & 1))
            for g, row in enumerate(as_vectors(sums.astype(np.uint8)))
        ]
        for row in rows:
            equations.add(row)
        if 1 in equations:
            value, *changes = _columns(rows, len(targets) + 1)
            indeterminacy = Span(changes)
            return Cocycle(Bidegree(s, degree), indeterminacy.reduce(value)), indeterminacy
    return None


def _digits(monomials: Ints) -> Ints:
    """For each Sq(r_1, r_2, ...), the sum of the r_i, or -1 if two of them share a binary digit.

    The monomial is not zero on x^j exactly if j has all the binary digits of that sum.
    """
    slots = range(1, SLOTS + 1)
    exponents = np.array([(monomials >> SLOT_SHIFT[i]) & ((1 << SLOT_WIDTH[i]) - 1) for i in slots])
    sums = exponents.sum(axis=0)
    return np.where(sums == np.bitwise_or.reduce(exponents), sums, -1)


def _columns(rows: list[int], count: int) -> list[int]:
    columns = [0] * count
    for i, row in enumerate(rows):
        for j in set_bits(row):
            columns[j] |= 1 << i
    return columns
