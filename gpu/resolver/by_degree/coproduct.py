"""How the signatures act from the left, in a form that is the same for every coset.

Write a monomial as ρ + r, for a signature ρ and a coset r. Dually ξ^r is invariant under B, so the
coefficient of Sq(ρ + r) in σ·Sq(T) is zero unless T = S + r for some monomial S, the *shift*. Then
it is the coefficient of Sq(ρ) in σ·Sq(S), whatever r is. So for any elements y_σ of the algebra,

    the coefficient of Sq(ρ + r) in Σ σ·y_σ  =  Σ over S of the coefficient of Sq(S + r) in y_(ρ,S),

where y_(ρ,S) is the sum of those y_σ for which σ·Sq(S) contains Sq(ρ). Such a set of signatures is
a *combination*. A(3) has 1,786 shifts, 162,858 pairs (ρ, S), and 9,134 combinations.
"""

import numpy as np

from steenrod.algebra.actions import ROWS, START
from steenrod.algebra.mod2 import Mod2Algebra
from steenrod.arrays import Ints, starts
from steenrod.resolution.subalgebra import Subalgebra
from steenrod.resolution.tables import NO_RENUMBERING

MOST_OF_ONE_DEGREE = 63  # signatures, since a set of them is a word


class SignatureCoproduct:
    """The pairs (ρ, S) through degree `top`.

    The signatures of one degree are numbered by level, and then as in their class. A set of them
    has a bit for each. A signature σ stands for its PBW monomial, and ρ for its Milnor monomial.
    """

    def __init__(self, algebra: Mod2Algebra, subalgebra: Subalgebra, top: int) -> None:
        self.top = top = min(top, subalgebra.top)
        inner_first = [g for g in reversed(subalgebra.generators) if algebra.degrees[g] <= top]
        monomials, first = algebra.monomials(algebra.generators, top)
        signatures, first_signature = algebra.monomials(tuple(inner_first), top)
        self.counts = np.diff(first_signature)  # the signatures of each degree
        assert self.counts.max() <= MOST_OF_ONE_DEGREE
        degrees = algebra.total_weights(signatures, algebra.degrees)
        signatures = signatures[
            np.lexsort((algebra.total_weights(signatures, algebra.levels), degrees))
        ]
        numbers = np.arange(len(signatures)) - first_signature[degrees]

        found = _signatures_in_products(algebra, inner_first, monomials, first, signatures, numbers)
        is_shift = found.any(axis=0)
        self.shifts, found = monomials[is_shift], found[:, is_shift]
        self.shift_degrees = algebra.total_weights(self.shifts, algebra.degrees)

        combinations, separations, keys, pairs = [], [], [], []
        for degree, rows in enumerate(np.split(found, first_signature[1:-1])):
            sets = _transposed(rows.T, int(self.counts.max()))  # by S and ρ
            shift, rho = np.nonzero(sets)
            distinct, which = np.unique(sets[shift, rho], return_inverse=True)
            combinations.append(distinct)
            separations.append(_inverse(sets[0, : len(rows)]))
            keys.append(shift * (top + 1) + degree)
            pairs.append(rho | which << 32)
        self.combinations = np.concatenate(combinations)  # by the degree of their signatures
        self.first_combination = starts(np.array(list(map(len, combinations))))
        # For each σ, the ρ of its degree whose coefficients in Σ σ·y_σ add up to that of 1 in y_σ.
        self.separations, self.first_signature = np.concatenate(separations), first_signature
        # Each pair has the number of ρ, and in its upper half that of its combination.
        key = np.concatenate(keys)
        self.pairs = np.concatenate(pairs)[np.argsort(key, kind="stable")]
        sizes = np.bincount(key, minlength=len(self.shifts) * (top + 1))
        self.pair_counts = sizes.reshape(-1, top + 1)  # by S, and by the degree of σ
        self.first_pair = starts(sizes)[:-1].reshape(-1, top + 1)


def _signatures_in_products(
    algebra: Mod2Algebra,
    inner_first: list[int],
    monomials: Ints,
    first: Ints,
    signatures: Ints,
    numbers: Ints,
) -> Ints:
    """For each signature σ and each monomial S, the set of the ρ that occur in σ·Sq(S)."""
    found, names = np.zeros((len(monomials), 1), np.int64), np.zeros(1, np.int64)
    by_word = np.argsort(monomials)
    found[by_word[np.searchsorted(monomials, signatures, sorter=by_word)], 0] = 1 << numbers
    for generator in reversed(inner_first):  # each is one more factor on the right of σ
        targets, sources = _action_pairs(algebra, generator, monomials, first)
        longer = np.zeros_like(found)
        np.bitwise_xor.at(longer, sources, found[targets])
        found, names = np.hstack([found, longer]), np.append(names, names | 1 << generator)
    by_name = np.argsort(names)
    return found.T[by_name[np.searchsorted(names, signatures, sorter=by_name)]]


def _action_pairs(algebra: Mod2Algebra, generator: int, monomials: Ints, first: Ints) -> Ints:
    """The targets and the sources of a generator's action tables, as places among all monomials."""
    step, pairs = int(algebra.degrees[generator]), []
    for degree in range(step, len(first) - 1):
        here = monomials[first[degree] : first[degree + 1]]
        table, directory = algebra.left_actions(
            np.array([generator]), degree, here, first, NO_RENUMBERING
        )
        table, rows = table[directory[generator, START] // 4 :], directory[generator, ROWS]
        targets, bounds = table[: 2 * rows + 2].reshape(-1, 2).T
        sources = table[bounds[0] : bounds[-1]] + first[degree - step]
        pairs.append([np.repeat(targets[:-1], np.diff(bounds)) + first[degree], sources])
    return np.hstack(pairs)


def _transposed(sets: Ints, bits: int) -> Ints:
    """Bit j of entry (i, k) of the result is bit k of entry (i, j)."""
    result = np.zeros((len(sets), bits), np.int64)
    for j, column in enumerate(sets.T):
        result |= (column[:, None] >> np.arange(bits) & 1) << j
    return result


def _inverse(rows: Ints) -> Ints:
    """The inverse of a triangular matrix, whose row i has bit i and no higher one."""
    result = 1 << np.arange(len(rows))
    for i, row in enumerate(rows.tolist()):
        assert row >> i == 1, "a PBW monomial is its Milnor monomial plus higher levels"
        result[i] ^= np.bitwise_xor.reduce(result[:i][row >> np.arange(i) & 1 == 1])
    return result
