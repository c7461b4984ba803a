"""Left multiplication by each algebra generator on B0 and on pairs, as sparse operators on A.

A pair (h, r) is an element of A and a relation. Both spaces are sums of *parts*, which are shifted
copies of A. The relations have a part for each Y_(k,l), and then one for 2. The last part is the
*head*: the low binary digit in B0, or the h of a pair.

Over a quotient of A that keeps the first l slots whole, the same rules hold with only the Y_(k,j)
for j <= l. The others give h nothing that survives in the quotient.
"""

from collections.abc import Collection, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from steenrod.algebra.monomials import GENERATORS
from steenrod.algebra.profile import Profile
from steenrod.arrays import Ints
from steenrod.secondary.algebra import y_degree, y_indices
from steenrod.secondary.operators import Lowering, OperatorName, Times

TWO, LOW, H = "2", "low", "h"

Part = str | tuple[int, int]  # TWO, LOW, H, or the (k, l) of a Y


class ActionRule(NamedTuple):
    """The target part gains a composite of the source. The last of the chain is applied first."""

    target: Part
    source: Part
    chain: tuple[OperatorName, ...]


def parts_through(algebra: Profile, top: int) -> dict[Part, range]:
    """The parts in order, and the degrees in which each can matter to h through degree `top`.

    No operation of degree below 2^l - 2^k takes Y_(k,l) to anything but other Y.
    """
    ys: dict[Part, range] = {
        (low, high): degrees
        for low, high in y_indices(algebra, top)
        if (degrees := range(y_degree(low, high), top + 1 - (1 << high) + (1 << low)))
    }
    return {**ys, TWO: range(top + 1), LOW: range(top + 1), H: range(1, top + 1)}


def part_heights(algebra: Profile, degrees: range, top: int) -> Ints:
    """The dimension in each degree through `top` of a part that has these degrees."""
    return np.pad(algebra.dimensions[: len(degrees)], (degrees.start, top + 1 - degrees.stop))


def rules_of(generator: int, parts: Collection[Part]) -> list[ActionRule]:
    """How an algebra generator maps these parts to each other."""
    ys = [part for part in parts if isinstance(part, tuple)]
    return [rule for rule in _rules(ys, *GENERATORS[generator]) if rule.target in parts]


def _rules(ys: list[tuple[int, int]], s: int, t: int) -> Iterator[ActionRule]:
    """How P = Sq(2^s e_t) maps parts to parts. A target may be one that is left out."""
    whole = 1 << s
    for part in TWO, LOW, H:
        yield ActionRule(part, part, (Times(whole, t),))

    # Sq(R) Y_(k,l) is the sum of the Y_(k+i,l+j) Sq(R - 2^k e_i - 2^l e_j), where Y is symmetric
    # and Y_(l,l) = 2 Sq(e_(l+1)).
    for (low, high), i, j in product(ys, (0, t), (0, t)):
        rest, moved = whole - (bool(i) << low) - (bool(j) << high), (low + i, high + j)
        if rest >= 0 and low + i == high + j:
            yield ActionRule(TWO, (low, high), (Times(1, high + 1), Times(rest, t)))
        elif rest >= 0:
            yield ActionRule((min(moved), max(moved)), (low, high), (Times(rest, t),))

    # The product of two monomials in B0.
    yield ActionRule(TWO, LOW, (Times(whole, t, bit=1),))
    for k in range(s + 1):
        yield ActionRule((k, k + t), LOW, (Times(whole - (1 << k), t), Lowering(k + 1)))

    # (h, r) goes to (P h + A(P, r), P r).
    if t == 1:
        yield ActionRule(H, TWO, (Times(whole - 1, 1),))
    for low, high in ys:
        if low <= s and low + t >= high:
            front = [Times(2, high)] if low + t == high else [Times(1, low + t), Times(1, high)]
            yield ActionRule(H, (low, high), (*front, Times(whole - (1 << low), t)))
