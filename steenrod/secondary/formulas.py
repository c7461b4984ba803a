"""The direct route: the secondary Steenrod algebra's two formulas, as sums of composites.

The kernel of B0 -> A is the free right A-module on 2 and on the Y_(k,l) with k < l. The algebra is
due to Baues, and these formulas to Nassau.
"""

from collections.abc import Iterator
from functools import cache
from itertools import combinations
from typing import NamedTuple

from steenrod.algebra.monomials import SLOT_SHIFT
from steenrod.grading import Bidegree
from steenrod.secondary.composer import Composer, Pair
from steenrod.secondary.jobs import Term
from steenrod.secondary.maps import Generators, LaneMap
from steenrod.secondary.route import ROWS_BELOW, Band, Images, OnShare, not_a_complex
from steenrod.secondary.tables import top_level

Exponents = list[tuple[int, int]]  # a sum of multiples c e_i, as pairs (c, i). e_0 is zero.


class Relations(NamedTuple):
    """d d in B0, with each term of d lifted to coefficient 1."""

    odd: LaneMap  # d d in A, which must be zero
    two: LaneMap
    y: dict[tuple[int, int], LaneMap]


class DirectRoute:
    """A `Route` that lifts each Milnor monomial to coefficient 1. It checks the faster one."""

    version = "1"

    def __init__(self, composer: Composer) -> None:
        self._composer = composer

    def best_length(self, band: Band) -> int:
        return 1

    def secondary_terms(self, band: Band, on_share: OnShare | None = None) -> Images:
        composer = self._composer
        found: Images = {}
        for i, wanted in enumerate(band.wanted):
            s = band.lowest + i + ROWS_BELOW
            rows = [*map(Generators, (*band.rows[i : i + ROWS_BELOW], wanted))]
            third, second, first = (
                composer.differential(band.finished, s - ROWS_BELOW + k, rows[k], rows[k - 1])
                for k in (1, 2, 3)
            )
            below = relations(composer, second, third)
            if not composer.is_zero(below.odd):
                raise not_a_complex(s - 1)
            [terms] = composer.compose(secondary_terms(composer, first, below))
            found |= {Bidegree(s, t): images for t, images in composer.download(terms).items()}
        return found

    def change_of_lift(self, band: Band) -> Images:
        return {}


def relations(composer: Composer, first: LaneMap, second: LaneMap) -> Relations:
    """In Sq(R) Sq(S), the coefficient of Y_(m,n) is the sum over k <= m of

    Sq(R - 2^k e_(m-k) - 2^k e_(n-k)) Sq(S - e_(k+1)).
    """
    odd, two = composer.compose([(first, second)], modulus=4)
    right = cache(lambda k: _contract(composer, second, [(1, k + 1)]))
    y = {}
    for m, n in y_indices(int(two.layout.degrees.max(initial=0))):
        lefts = [
            _contract(composer, first, [(1 << k, m - k), (1 << k, n - k)]) for k in range(m + 1)
        ]
        [y[m, n]] = composer.compose([(left, right(k)) for k, left in enumerate(lefts)])
    return Relations(odd, two, y)


def secondary_terms(composer: Composer, first: LaneMap, below: Relations) -> list[Pair]:
    """The composites that sum to A(d, d d), by A(a, r b) = A(a, r) b."""
    pairs = [(_contract(composer, first, [(1, 1)]), below.two)]
    for (low, high), coefficients in below.y.items():
        raised_by = y_degree(low, high) - 1
        terms = _a_terms(low, high, composer.top)
        pairs.append((composer.substitute(first, terms, -raised_by), coefficients))
    return pairs


def y_degree(low: int, high: int) -> int:
    return (1 << low) + (1 << high) - 1


def y_indices(top: int) -> Iterator[tuple[int, int]]:
    return (pair for pair in combinations(range(top.bit_length()), 2) if y_degree(*pair) <= top)


def _degree(exponents: Exponents) -> int:
    return sum(count * ((1 << slot) - 1) for count, slot in exponents)


def _term(required: Exponents, added: Exponents) -> Term:
    """Sq(T) comes from Sq(T - required + added), if T has every bit of `required`."""
    change = [(-count, slot) for count, slot in required] + added
    tail_change = [(count, slot) for count, slot in change if slot > 1]
    return Term(
        required_tail=sum(count << int(SLOT_SHIFT[slot]) for count, slot in required if slot > 1),
        required_first=sum(count for count, slot in required if slot == 1),
        tail_change=sum(count << int(SLOT_SHIFT[slot]) for count, slot in tail_change),
        tail_degree_change=_degree(tail_change),
    )


def _contract(composer: Composer, source: LaneMap, taken: Exponents) -> LaneMap:
    """Replace each Sq(R) by Sq(R - taken)."""
    return composer.substitute(source, [_term([], taken)], _degree(taken))


@cache
def _a_terms(low: int, high: int, top: int) -> list[Term]:
    """A(Sq(R), Y_(k,l)) is the sum over p >= q >= l of

    Sq(e_p + e_q) Sq(R - 2^k e_(p-k) - 2^l e_(q-l)).

    For p > q the product has one Milnor matrix, and for p = q it has two.
    """
    found: list[tuple[Exponents, Exponents]] = []
    for p in range(high, top_level(top) + 1):
        for q in range(high, p + 1):
            taken = [(1 << low, p - low), (1 << high, q - high)]
            if p > q:
                found.append(([(1, p), (1, q)], taken))
            else:
                found += [([(2, p)], taken), ([(1, p + 1)], [*taken, (1, 1)])]
    return [_term(required, added) for required, added in found if _degree(required) <= top]
