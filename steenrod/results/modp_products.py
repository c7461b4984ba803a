"""Products and Massey products at an odd prime or over A/τ, for Python users."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NoReturn

import numpy as np

from steenrod.arrays import Ints
from steenrod.errors import InputError, whole_number
from steenrod.grading import Bidegree, Box
from steenrod.modp.linear import echelon
from steenrod.modp.module import only_mod_2
from steenrod.modules.messages import quoted
from steenrod.results.ext import Ext, checked_bidegree
from steenrod.ring import modp_ring
from steenrod.save.modp_ext import ModpResolution

if TYPE_CHECKING:
    from steenrod.device.backend import Backend

_FACTOR = re.compile(
    r"\s*\*?\s*(?:([0-9]{1,9})|([xm])(-?[0-9]{1,7})_([0-9]{1,4})(?:_([0-9]{1,6}))?"
    r"|([abh])_?([0-9]{1,2}))(?![0-9_])(?:\s*\^\s*([0-9]{1,4}))?\s*"
)


@dataclass(frozen=True, eq=False, repr=False)
class ModpClass:
    """A class in Ext, given by its `coordinates` on the duals of the resolution's generators."""

    parent: "ModpProducts"
    n: int
    s: int
    coordinates: tuple[int, ...]

    @property
    def bidegree(self) -> Bidegree:
        return Bidegree.at_stem(self.n, self.s)

    def __bool__(self) -> bool:
        return any(self.coordinates)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ModpClass):
            return other == 0 and not self
        return self.parent.is_like(other.parent) and self._key == other._key

    @property
    def _key(self) -> tuple[int, ...]:
        return (self.n, self.s, *self.coordinates) if self else ()

    def __hash__(self) -> int:
        return hash(self._key or 0)

    def __add__(self, other: "ModpClass | int") -> "ModpClass":
        if other == 0:
            return self
        if not isinstance(other, ModpClass):
            return NotImplemented
        if not self:
            return other
        if not self.parent.is_like(other.parent) or self.bidegree != other.bidegree:
            raise InputError(f"{self} and {other} do not lie in the same group")
        return self.parent.from_coordinates(
            self.n, self.s, map(int.__add__, self.coordinates, other.coordinates)
        )

    __radd__ = __add__

    def __neg__(self) -> "ModpClass":
        return -1 * self

    def __sub__(self, other: "ModpClass") -> "ModpClass":
        return self + -other

    def __mul__(self, other: "ModpClass | int") -> "ModpClass":
        if isinstance(other, ModpClass):
            return other.parent.multiply(self, other)
        factor = whole_number(other, "a coefficient")
        return self.parent.from_coordinates(self.n, self.s, [factor * c for c in self.coordinates])

    def __rmul__(self, other: int) -> "ModpClass":
        return self * other

    def __pow__(self, exponent: int) -> "ModpClass":
        result = self.parent.ring.generator(0, 0)
        for _ in range(whole_number(exponent, "an exponent", 0)):
            result = self * result
        return result

    def __repr__(self) -> str:
        return self.parent.text_of(self)


@dataclass(frozen=True)
class ModpMasseyProduct:
    """The set of all `value` plus a combination of the classes in `indeterminacy`."""

    value: ModpClass
    indeterminacy: list[ModpClass] = field(hash=False)

    def __contains__(self, x: ModpClass | str | int) -> bool:
        parent = self.value.parent
        difference = self.value if x == 0 else self.value - parent.as_class(x)
        rows = np.array([each.coordinates for each in (*self.indeterminacy, difference)])
        return len(echelon(rows, parent.prime)[1]) == len(self.indeterminacy)

    def __repr__(self) -> str:
        spanning = ", ".join(map(str, self.indeterminacy))
        return f"{self.value} modulo ({spanning})" if spanning else str(self.value)


class ModpProducts:
    """The ring Ext(F_p), or Ext of a module as a module over it. See docs/algebras.md.

    Each product is computed when it is asked for, and nothing is added to the save.
    """

    def __init__(
        self,
        ext: Ext,
        box: Box,
        ring: "ModpProducts | None",
        open_backend: Callable[[], AbstractContextManager["Backend"]],
    ) -> None:
        self.ext, self.ring, self._open_backend = ext, ring or self, open_backend
        self._box, self._resolution = box, ModpResolution(ext._save)
        self.prime = self._resolution.prime

    def is_like(self, other: "ModpProducts") -> bool:
        """Whether coordinates mean the same in both."""
        return self._resolution.module == other._resolution.module

    def from_coordinates(self, n: int, s: int, coordinates: Iterable[int]) -> ModpClass:
        """The class with these coefficients of the duals of the generators in a bidegree."""
        vector = tuple(whole_number(c, "a coordinate") % self.prime for c in coordinates)
        if len(vector) != (rank := self._rank(checked_bidegree(n, s))):
            raise InputError(f"{checked_bidegree(n, s)} has rank {rank}, not {len(vector)}")
        return ModpClass(self, n, s, vector)

    def generator(self, n: int, s: int, i: int = 0) -> ModpClass:
        """The class that is dual to a generator of the resolution: a dot of the chart."""
        rank = self._rank(place := checked_bidegree(n, s))
        if not 0 <= whole_number(i, "the number of a generator") < rank:
            raise InputError(f"{place} has rank {rank}, so it has no generator {i}")
        return self.from_coordinates(n, s, [int(j == i) for j in range(rank)])

    def _rank(self, place: Bidegree) -> int:
        return self._resolution.save.rank(*place)

    def _at(self, place: Bidegree, vector: Ints) -> ModpClass:
        return self.from_coordinates(place.n, place.s, vector.tolist())

    # Names.

    def _named(self, name: str) -> ModpClass:
        matrix = self._resolution.product(name, 0, 0)
        return self._at(self._resolution.factors[name], matrix[0])

    @cached_property
    def _names(self) -> dict[Bidegree, list[str]]:
        names: dict[Bidegree, list[str]] = {}
        for name, place in self._resolution.factors.items() if self.ring is self else ():
            names.setdefault(place, []).append(name)
        return names

    def text_of(self, x: ModpClass) -> str:
        """A text that gives the class back: a multiple of a named class, or a sum of generators."""
        for name in self._names.get(x.bidegree, ()) if x else ():
            for c in range(1, self.prime):
                if c * self._named(name) == x:
                    return name if c == 1 else f"{c} {name}"
        stem = f"{'x' if self.ring is self else 'm'}{x.n}_{x.s}"
        names = [f"{stem}_{i}" for i in range(len(x.coordinates))] if x.coordinates[1:] else [stem]
        terms = zip(x.coordinates, names, strict=False)
        return " + ".join(name if c == 1 else f"{c} {name}" for c, name in terms if c) or "0"

    def __getitem__(self, text: str) -> ModpClass:
        """A class such as "h0 b0^2 - 2 x23_5"."""
        if not isinstance(text, str):
            raise InputError(f'a class is written as text, such as "h0 b0", not {quoted(text)}')
        terms = re.split(r"(?<=[^-+\sxm])\s*(?=[-+])", text.replace("−", "-").strip())
        total, *others = map(self._term, terms)
        return sum(others, total)

    def _term(self, text: str) -> ModpClass:
        factors, position = list[ModpClass](), int(text[:1] in ("+", "-"))
        scale = -1 if text[:1] == "-" else 1
        while position < len(text) or position == int(text[:1] in ("+", "-")):
            if not (match := _FACTOR.match(text, position)):
                raise InputError(
                    f"{quoted(text)} is not a product of classes: write, for example, 2 h0 b0^2, "
                    "or x23_5 for the generator in stem 23 and filtration 5"
                )
            number, letter, n, s, i, family, index, exponent = match.groups()
            position, count = match.end(), int(exponent or 1)
            if number:
                scale *= pow(int(number), count, self.prime)
            elif family:
                factors += [self.ring._named(family + index)] * count
            else:
                owner = self.ring if letter == "x" else self
                if i is None and owner._rank(checked_bidegree(int(n), int(s))) > 1:
                    raise InputError(f"there are several classes {letter}{n}_{s}: add _0 or _1")
                factors += [owner.generator(int(n), int(s), int(i or 0))] * count
        result = factors.pop() if factors else self.ring.generator(0, 0)
        while factors:
            result = factors.pop() * result
        return scale * result

    def as_class(self, x: object) -> ModpClass:
        return x if isinstance(x, ModpClass) else self[x]  # type: ignore[index]

    # Products.

    def _acting(self, x: ModpClass) -> modp_ring.Cochain:
        if not self.ring.is_like(x.parent):
            raise InputError(f"{x} is not in the ring that acts here: a module's class comes last")
        return modp_ring.Cochain(x.bidegree, np.array(x.coordinates, np.int64))

    def _with(self, work: Callable[[modp_ring.Multiplying], Ints]) -> Ints:
        with self._open_backend() as backend:
            return work(modp_ring.Multiplying(self._resolution, self.ring._resolution, backend))

    def multiply(self, a: ModpClass, x: ModpClass) -> ModpClass:
        """The product of a class of the ring and a class of this Ext."""
        left, place = self._acting(a), Bidegree(a.s + x.s, a.bidegree.t + x.bidegree.t)
        if not self._rank(place) or not a or not x:
            return self._at(place, np.zeros(self._rank(place), np.int64))
        if self.ring is self and a.n > x.n:  # the chain map of the later class is the shorter
            return (-1) ** (a.n * x.n) * self.multiply(x, a)
        right = modp_ring.Cochain(x.bidegree, np.array(x.coordinates, np.int64))
        return self._at(place, left.vector @ self._with(lambda m: m.products(left.place, right)))

    def massey(
        self, a: ModpClass | str, b: ModpClass | str, c: ModpClass | str
    ) -> ModpMasseyProduct:
        """The Massey product ⟨a, b, c⟩. Only c may lie in a module."""
        first, second, third = map(self.as_class, (a, b, c))
        if not self.is_like(third.parent):
            return third.parent.massey(first, second, third)
        left, middle = self._acting(first), self._acting(second)
        for x, y in (first, second), (second, third):
            if x * y:
                raise InputError(f"the Massey product is not defined: ({x}) ({y}) is {x * y}")
        right = modp_ring.Cochain(third.bidegree, np.array(third.coordinates, np.int64))
        n, s = first.n + second.n + third.n + 1, first.s + second.s + third.s - 1
        place = Bidegree.at_stem(n, s)
        if not self._rank(place):
            return ModpMasseyProduct(self.from_coordinates(n, s, ()), [])
        value = self._with(lambda m: m.bracket(left, middle, right))
        multiples = [first * x for x in self._generators(n - first.n, s - first.s)]
        multiples += [x * third for x in self.ring._generators(n - third.n, s - third.s)]
        rows = np.array([x.coordinates for x in multiples], np.int64).reshape(-1, len(value))
        basis, pivots = echelon(rows, self.prime)
        spanning = [self._at(place, row) for row in basis]
        return ModpMasseyProduct(self._at(place, value - value[pivots] @ basis), spanning)

    def _generators(self, n: int, s: int) -> Iterator[ModpClass]:
        return (self.generator(n, s, i) for i in range(self._rank(Bidegree.at_stem(n, s))))

    @cached_property
    def _table(self) -> modp_ring.ModpTable:
        with self._open_backend() as backend:
            return modp_ring.Multiplying(self._resolution, self.ring._resolution, backend).table(
                self._box
            )

    def indecomposables(self) -> list[ModpClass]:
        """A minimal set of generators in the range, by stem and filtration, without the unit."""
        return [self.generator(place.n, place.s, i) for place, i in self._table.generators]

    def nonzero_products(self) -> Iterator[tuple[ModpClass, ModpClass, ModpClass]]:
        """Yield (a, x, a x), for each generator a of the ring's resolution and indecomposable x."""
        for (place, i), factor, matrix in self._table.products:
            x, target = (
                self.generator(place.n, place.s, i),
                Bidegree(place.s + factor.s, place.t + factor.t),
            )
            for j in np.flatnonzero(matrix.any(axis=1)).tolist():
                yield self.ring.generator(factor.n, factor.s, j), x, self._at(target, matrix[j])

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        module = self._resolution.module
        raise only_mod_2(module.name, module.algebra, "a presentation of the ring")

    basis = relations = names = define = forget = massey_table = _refuse

    def __repr__(self) -> str:
        return f"<ModpProducts of {self.ext.module.name} to stem {self._box.stem}>"
