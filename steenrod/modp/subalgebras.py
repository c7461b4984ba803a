"""The subalgebras B that filter a step, where each is valid, and which one each piece uses.

The differentials depend on that choice and on nothing else that could vary. So it is a fixed
formula in the module and the piece, and a save records its name. Never edit a released rule.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from steenrod.arrays import Ints, starts
from steenrod.modp.algebra import AlgebraGenerator, ModpAlgebra
from steenrod.modp.module import ModpModule

MODP_RULE = "pieces-1"
BY_PIECE = "by piece"  # what a window names as its subalgebra
_NEVER = 1 << 40

Membership = Callable[[int, int], bool]  # of (power, slot), where Q_k is (-1, k + 1)


@dataclass(frozen=True)
class ModpSubalgebra:
    """B inside the algebra `ambient`.

    If it `is_ideal`, the nonzero signatures span a two-sided ideal, and it is valid in low degrees.
    Otherwise it is finite, and valid in high ones.
    """

    name: str
    ambient: ModpAlgebra
    inside: tuple[AlgebraGenerator, ...]  # in the order of a PBW monomial, from the left
    is_ideal: bool

    @cached_property
    def outside(self) -> tuple[AlgebraGenerator, ...]:
        """The other generators, innermost in a PBW monomial first."""
        return tuple(g for g in self.ambient.generators if g not in self.inside)

    def is_valid(self, module: ModpModule, s: int, columns: Ints, t: Ints) -> NDArray[np.bool_]:
        """For some pieces of F_s, whether Tor_(s-1) over B vanishes wherever a sweep needs it."""
        if not self.inside:
            return np.ones(len(t), np.bool_)
        if self.is_ideal:  # F_0 maps to the module, which is not filtered by signature
            return (t < _bound(module, self.inside, s - 1, True, True)[columns]) & (s > 1)
        if module.known_through is not None:
            return _is_beyond_every_cell(module, self.inside, s - 1, columns, t) & (s > 1)
        return t > _bound(module, self.inside, s - 1, False, True)[columns]


def _subalgebra(name: str, ambient: ModpAlgebra, has: Membership, ideal: bool) -> ModpSubalgebra:
    inside = (g for g in ambient.generators if has(g.power, g.slot))
    order = sorted(inside, key=lambda g: (g.power + g.slot, g.power))
    return ModpSubalgebra(name, ambient, tuple(order), ideal)


def finite(ambient: ModpAlgebra, n: int) -> ModpSubalgebra:
    """A(n): the P^s_t with s + t <= n, and Q_0 to Q_n."""
    return _subalgebra(f"A({n})", ambient, lambda s, t: s + t <= n, ideal=False)


def ideal(ambient: ModpAlgebra, k: int, m: int) -> ModpSubalgebra:
    """F(k, m): the P^s_t with t > k, and the Q's from Q_m on. It needs m <= k + 1."""
    return _subalgebra(f"F({k},{m})", ambient, lambda s, t: t > (m if s < 0 else k), ideal=True)


def larger_ideal(ambient: ModpAlgebra, k: int) -> ModpSubalgebra:
    """F'(k, k): that is F(k, k) with the P^s_k for s >= 1. It needs k >= 2."""
    return _subalgebra(f"F'({k},{k})", ambient, lambda s, t: t > k - (s > 0), ideal=True)


@cache
def candidates(ambient: ModpAlgebra) -> tuple[ModpSubalgebra, ...]:
    """The rule: a piece uses the first of these that is valid. The last is trivial."""
    trivial = _subalgebra("trivial", ambient, lambda s, t: False, ideal=True)
    listed = [
        ideal(ambient, 1, 2),
        finite(ambient, 3),
        finite(ambient, 2),
        larger_ideal(ambient, 2),
        finite(ambient, 1),
        finite(ambient, 0),
    ]
    return (*(each for each in listed if each.inside), trivial)


def chosen(module: ModpModule, s: int, columns: Ints, t: Ints) -> Ints:
    """For some pieces of F_s, the number among the `candidates` of the B that each uses."""
    return np.argmax(
        [b.is_valid(module, s, columns, t) for b in candidates(module.algebra)], axis=0
    )


def lowest_degrees(module: ModpModule, s: int) -> Ints:
    """For each column, a degree t below which F_s has no generator."""
    return _bound(module, module.algebra.generators, s, True, False)


def _bound(
    module: ModpModule, generators: Sequence[AlgebraGenerator], s: int, lowest: bool, shifted: bool
) -> Ints:
    """For each column, the lowest or highest degree of Tor_s over a subalgebra of the module.

    If `shifted`, any signature may be added to that degree.
    """
    sign, grading = 1 if lowest else -1, module.grading
    result = np.full(grading.last_column(2 * s + 2) + 2 * module.algebra.layout.slots, _NEVER)
    cells = list(zip(grading.cell_columns, module.degrees, strict=True))
    by_filtration = [(s, dict(cells[::-sign]))]  # the lowest or highest cell of each column
    # A cofibre has further cells, a filtration below its class, in columns that are not known.
    for cell in module.left_out:
        if s >= cell.s - 1:
            columns = range(grading.last_column(cell.s) + 1)
            by_filtration.append((s - cell.s + 1, dict.fromkeys(columns, cell.t)))
    for filtration, degrees in by_filtration:
        sphere = sign * _sphere_bound(tuple(generators), filtration, lowest, shifted)
        if not grading.is_split:
            sphere = sphere.min(keepdims=True)
        for column, t in degrees.items():
            part = result[column : column + len(sphere)]
            np.minimum(part, sphere[: len(part)] + sign * t, out=part)
    return sign * result


def _is_beyond_every_cell(
    module: ModpModule, generators: tuple[AlgebraGenerator, ...], s: int, columns: Ints, t: Ints
) -> NDArray[np.bool_]:
    """For some pieces, whether no cell could give Tor_s over a subalgebra there, less a signature.

    An infinite module has no top cell for a piece to lie above. Only cells through degree t - s
    play a part here, so that every truncation gives the same answer.
    """
    lowest, highest = (_sphere_bound(generators, s, each, True) for each in (True, False))
    if not module.grading.is_split:
        lowest, highest = lowest.min(keepdims=True), highest.max(keepdims=True)
    cell_columns, result = np.array(module.grading.cell_columns), np.ones(len(t), np.bool_)
    for column in set(module.grading.cell_columns):
        degrees, q = np.array(module.degrees)[cell_columns == column], columns - column
        has_tor = (q >= 0) & (q < len(lowest))
        first = degrees.searchsorted(t - highest[q * has_tor])
        result &= ~has_tor | (first >= degrees.searchsorted(t - lowest[q * has_tor], "right"))
    return result


@cache
def _sphere_bound(
    generators: tuple[AlgebraGenerator, ...], s: int, lowest: bool, shifted: bool
) -> Ints:
    """The same for the module F_p, by the number of Q's. It is a bound from May's E_1.

    That has a polynomial class in filtration 1 for each Q_k. For each P^s_t it has an exterior
    class in filtration 1, and a polynomial one in filtration 2 of p times the degree. Degrees are
    negated while the highest is sought.
    """
    sign = 1 if lowest else -1
    qs = np.sort([sign * g.degree for g in generators if g.is_q]).astype(np.int64)
    powers = np.sort([sign * g.degree for g in generators if not g.is_q]).astype(np.int64)
    height = max((g.height for g in generators if not g.is_q), default=0)
    of_powers = np.full(s + 1, _NEVER)  # by filtration
    for count, degree in enumerate(starts(powers)[: s + 1].tolist()):
        part = of_powers[count::2] if len(powers) else of_powers[:1]
        steps = np.arange(len(part)) * height * (powers[0] if len(powers) else 0)
        np.minimum(part, degree + steps, out=part)
    tor = of_powers[::-1] + np.arange(s + 1) * qs[0] if len(qs) else of_powers[-1:]
    result = np.full(len(tor) + len(qs), _NEVER)
    for count, degree in enumerate(starts(qs).tolist() if shifted else [0]):
        part = result[count : count + len(tor)]
        np.minimum(part, tor + degree, out=part)
    if shifted and not lowest:
        result += (height - 1) * powers.sum()
    return sign * result
