"""The subalgebras B that filter a step of the resolution, and where each may be used."""

import re
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

from steenrod.algebra.monomials import GENERATOR_DEGREE, GENERATORS, MAX_DEGREE, SLOTS
from steenrod.algebra.profile import STEENROD, Profile
from steenrod.errors import InputError

UNLIMITED = 1 << 20

# Q0; Q1, Sq2; Q2, P^1_2, Sq4; ... Every initial part generates a sub-Hopf algebra. Inside B this is
# also the order of a PBW monomial, Q0 leftmost: any other spills a correction into its own level.
CHAIN = tuple(sorted(STEENROD.generators, key=lambda bit: (sum(GENERATORS[bit]), GENERATORS[bit])))

# For s from 0 to 31, how far below May's bound 15 s the last degree t of Ext^s over A(3) lies. The
# class v_3^16 attains that bound. A test resolves over A(3), and compares.
A3_BELOW_MAY_BOUND = (0, 7, 14, 9, 12, 7, 14, 21, 8, 11, 14, 17, 12, 15, 18, 21) * 2

_NAME = re.compile(r"(A|F|F'|F'')\((\d)\)(?:\+(\d))?(\*)?")
_BORDERED_NAME = re.compile(r"(A\(\d\)):(A\(\d\))")


def _degree(generator: int) -> int:
    return int(GENERATOR_DEGREE[generator])


class InnerSignature(NamedTuple):
    """A monomial in the generators that a larger subalgebra has and B lacks."""

    level: int
    degree: int
    monomial: int


@dataclass(frozen=True)
class Subalgebra:
    """B inside the algebra of the profile `ambient`.

    If the nonzero signatures span an ideal, the zero steps are taken in the algebra that remains,
    the `quotient`. Its matrices are made on the host unless B `is_starred`. The differentials are
    the same either way.

    With a `larger` subalgebra, the matrices of B get the bordered factorisation, which is made from
    the smaller matrices of that one. That changes the order of the rows, and so the differentials.
    """

    name: str
    ambient: Profile
    generators: tuple[int, ...]
    quotient: Profile | None
    larger: "Subalgebra | None" = None
    is_starred: bool = False

    @property
    def is_ideal(self) -> bool:
        return self.quotient is not None

    @property
    def is_on_host(self) -> bool:
        """Whether its matrices are made and eliminated on the host, whatever the backend is."""
        return self.is_ideal and not self.is_starred

    @cached_property
    def plain(self) -> "Subalgebra":
        """B itself, without the `larger` one. Tables and sweeps depend on nothing more."""
        return subalgebra_named(self.name.partition(":")[0], self.ambient)

    @cached_property
    def inner(self) -> tuple[int, ...]:
        """The generators that only the `larger` subalgebra has, leftmost first."""
        return self.larger.generators[len(self.generators) :] if self.larger else ()

    @cached_property
    def inner_signatures(self) -> list[InnerSignature]:
        """By rising level. A bordered matrix has its columns in this order."""
        found = [InnerSignature(0, 0, 0)]
        for g in self.inner:
            found += [
                InnerSignature(level + GENERATORS[g][1], degree + _degree(g), monomial | 1 << g)
                for level, degree, monomial in found
            ]
        return sorted(found)

    @cached_property
    def outside(self) -> tuple[int, ...]:
        """The other generators, innermost in a PBW monomial first."""
        return tuple(sorted(set(self.ambient.generators) - set(self.generators), key=_degree))

    @cached_property
    def top(self) -> int:
        return sum(map(_degree, self.generators))

    @cached_property
    def slope(self) -> int:
        """The generator degree that bounds Tor over B: the least for an ideal, else the largest."""
        if not self.is_ideal:
            return max(map(_degree, self.generators), default=0)
        return min(map(_degree, self.generators), default=UNLIMITED)

    @cached_property
    def least_coset_degree(self) -> int:
        """The first positive degree in which B\\A is not zero."""
        return _degree(self.outside[0]) if self.outside else UNLIMITED

    @cached_property
    def window(self) -> int:
        """How many consecutive degrees can share one sweep."""
        return UNLIMITED if self.is_ideal else self.least_coset_degree

    @cached_property
    def level_degrees(self) -> dict[int, tuple[int, int]]:
        """For each level that has a signature, in turn, the least and the greatest degree."""
        found = {0: (0, 0)}
        for generator in self.generators:
            step, degree = GENERATORS[generator][1], _degree(generator)
            for level, (least, most) in list(found.items()):
                low, high = found.get(level + step, (least + degree, most + degree))
                found[level + step] = min(low, least + degree), max(high, most + degree)
        return dict(sorted(found.items()))

    @cached_property
    def signature_count(self) -> int:
        return self.signatures_through(MAX_DEGREE)

    def signatures_through(self, degree: int) -> int:
        counts = [1] + [0] * min(degree, self.top)
        for step in map(_degree, self.generators):
            for d in range(len(counts) - 1, step - 1, -1):
                counts[d] += counts[d - step]
        return sum(counts)

    def is_valid(self, s: int, t: int, bottom: int, top: int) -> bool:
        """Whether Tor over B vanishes wherever step (s, t) needs it, for cells in bottom..top."""
        if not self.generators:
            return self.is_ideal or t > top
        if not self.is_ideal:
            return t - top - self.top > self.slope * (s - 1)
        return t - bottom < self.slope * (s - 1)

    def has_no_tor(self, s: int, t: int, top: int) -> bool:
        """Whether Tor over a finite B vanishes in degree t through filtration s, for cells through
        degree `top`."""
        is_tabulated = self.name == "A(3)" and self.ambient == STEENROD
        below = A3_BELOW_MAY_BOUND[s] if is_tabulated and s < len(A3_BELOW_MAY_BOUND) else 0
        return t - top > self.slope * s - below

    def finds_generators(self, s: int, t: int, top: int) -> bool:
        """Whether a finite B gives the right generators at (s, t), for cells through degree `top`.

        That reaches higher filtrations than `is_valid`, but does not serve for lifts. The zero
        step is right if Tor_s and Tor_(s-1) vanish in degree t, and a sweep needs only Tor_(s-2).
        """
        return s > 2 and self.has_no_tor(s, t, top) and self.has_no_tor(s - 2, t - self.top, top)


def is_bordered(name: str) -> bool:
    """Whether the subalgebra of this name has a `larger` one."""
    return ":" in name


@cache
def subalgebra_named(name: str, ambient: Profile) -> Subalgebra:
    """`trivial`, `F(k)`, `F'(k)`, `F''(k)`, `A(k)`, or `A(k)+j`.

    `A(k)+j` has j more generators of the chain.
    `F(k)*` and `F'(k)*` are starred: their matrices are made on the backend.
    `A(k):A(l)` is A(k) with the `larger` subalgebra A(l).
    """
    if pair := _BORDERED_NAME.fullmatch(name):
        plain, larger = (subalgebra_named(part, ambient) for part in pair.groups())
        if plain.name < larger.name:
            return replace(plain, name=name, larger=larger)
    match = _NAME.fullmatch(name)
    if name == "trivial":
        kept = STEENROD
    elif match is None:
        raise InputError(f"there is no subalgebra named {name!r}")
    elif match[1] == "A":
        k = int(match[2])
        chain = CHAIN[: (k + 1) * (k + 2) // 2 + int(match[3] or 0)]
        inside = tuple(g for g in chain if g in ambient.generators)
        return Subalgebra(name, ambient, inside, None)
    else:
        kept = Profile.of([SLOTS] * (int(match[2]) - 1) + [match[1].count("'") or SLOTS])
    inside = tuple(g for g in CHAIN if g in ambient.generators and g not in kept.generators)
    return Subalgebra(name, ambient, inside, kept & ambient, is_starred=bool(match and match[4]))
