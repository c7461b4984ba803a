"""A monomial basis of Ext and the products that determine all others, after Weinan Lin.

Number the ring's indecomposables a_0, a_1, ...: the h_i first, and then by degree and filtration.
A monomial is the ascending tuple of its factors' numbers; in a module, a generator comes last.
The *candidates* are the a_j m with m in the basis and j no later than any factor of m. In each
bidegree the basis is the first independent candidates, completed by new indecomposables.

Any other product comes down to candidates: if m = a_k m' with k < j, then a_j m = a_k (a_j m').
So a chain map for m is needed only as far as its own first factor, and not at all if that is an
h_i, whose products are read off the differentials.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from steenrod.arrays import Ints, Words
from steenrod.errors import InputError, NotComputedError
from steenrod.grading import Bidegree, Box
from steenrod.linalg.span import Span, set_bits
from steenrod.maps.chain_maps import Cocycle
from steenrod.maps.wanted import as_integers
from steenrod.ring.names import format_sum, numbered_names
from steenrod.ring.region import Region
from steenrod.save.reader import Save

Monomial = tuple[int, ...]
# For each cell, pairs (y, x) in which the class y of the sphere on that cell detects the class x.
# The y are a basis of those that survive the algebraic Atiyah-Hirzebruch spectral sequence.
OnCells = dict[int, list[tuple[int, int]]]

FIRST_MODULE_GENERATOR = 1 << 30
# The key of a candidate a_j m is j, and then in so many bits the place of m in `liftable`.
_PLACE_BITS = 32


class Indecomposable(NamedTuple):
    """A generator of the ring or module, with its coordinates."""

    name: str
    bidegree: Bidegree
    vector: int

    @property
    def generator(self) -> int:
        """The generator of the resolution to which it is dual, if it belongs to a `base`."""
        return self.vector.bit_length() - 1


def plus(first: Bidegree, second: Bidegree) -> Bidegree:
    """The bidegree of a product."""
    return Bidegree(first.s + second.s, first.t + second.t)


class ProductTable:
    """The products in a region: of the ring itself, or of a module over the table `ring`.

    To fill it, call `choose_basis` on each bidegree by ascending degree, and `record` each
    candidate that needs a chain map before the degree in which it lands. Its indecomposables are
    then duals of single generators of the resolution, with names such as x18_4. Users see the
    table that `named_table` makes of it, of which it is the `base`.
    """

    def __init__(self, save: Save, region: Region, ring: "ProductTable | None" = None) -> None:
        self.save, self.region, self.ring = save, region, ring or self
        self.h_count = save.profile.heights[0]
        self.generators: dict[int, Indecomposable] = {}
        if ring is None:
            for i in range(self.h_count):
                self.generators[i] = Indecomposable(f"h{i}", Bidegree(1, 1 << i), 1)
        # The same, as the s, t and generator of each, and its place in `liftable`.
        self.factor_rows = [(*h.bidegree, 0, -1) for h in self.generators.values()]
        self.basis: dict[Bidegree, list[Monomial]] = {}
        self.values: dict[Monomial, int] = {}  # of the basis monomials
        self.liftable: list[tuple[Monomial, Bidegree]] = []  # those that have no factor h_i
        self._places: dict[Monomial, int] = {}  # in that list
        self._lifted: dict[int, int] = {}  # by key, their candidates that are not zero
        self._landing: defaultdict[tuple[int, int], list[int]] = defaultdict(list)  # those keys
        self._coordinates: dict[Bidegree, Span] = {}
        self._products: dict[tuple[int, Monomial], int] = {}
        self._digests: dict[Bidegree, str] = {}
        self.base = self
        self.renamed: ProductTable | None = None  # the last result of `named_table`
        self.aliases: dict[str, Cocycle] = {}  # the names that users gave
        self.unusable: dict[str, str] = {}  # names whose class is not known, each with the reason
        self.on_cells: dict[Bidegree, OnCells] = {}
        self.cell_generators: dict[tuple[int, Cocycle], Cocycle] = {}  # y[cell], by (cell, y)
        self.squares: dict[tuple[int, Cocycle], int] = {}  # Sq^i(x) by (i, x), x indecomposable

    def require(self, bidegree: Bidegree) -> Bidegree:
        """The bidegree, or a NotComputedError if it is outside the region."""
        if bidegree not in self.region:
            raise NotComputedError(
                f"{bidegree} is not computed: the products of {self.save.name} cover "
                f"{self.region}. Resolve further, or ask for more of the save."
            )
        return bidegree

    def dual(self, bidegree: Bidegree, i: int) -> Cocycle:
        """The class that is dual to the i-th generator of the resolution in a bidegree."""
        if not 0 <= i < (rank := self.rank(self.require(bidegree))):
            raise InputError(f"{bidegree} has rank {rank}, so it has no generator {i}")
        return Cocycle(bidegree, 1 << i)

    def rank(self, bidegree: Bidegree) -> int:
        return self.save.rank(*bidegree)

    @cached_property
    def ranks(self) -> Ints:
        """The `ranks` of the region."""
        return self.region.ranks(self.save)

    def digest(self, bidegree: Bidegree) -> str:
        """A hash of the differentials that fix the generators of a bidegree.

        Coordinates in that bidegree mean the same in two saves if this is the same.
        """
        if bidegree not in self._digests:
            self._digests[bidegree] = self.save.digest(Box(bidegree.n, bidegree.s))
        return self._digests[bidegree]

    @cached_property
    def named(self) -> dict[str, Cocycle]:
        """The indecomposables in the region, by name. The table must be full."""
        inside = (g for g in self.generators.values() if g.bidegree in self.region)
        return {name: Cocycle(bidegree, vector) for name, bidegree, vector in inside}

    @cached_property
    def readable(self) -> dict[str, Cocycle]:
        """Every name that may be typed. The table must be full."""
        return self.named

    def record(self, factors: Ints, places: Ints, bidegrees: Ints, vectors: Words) -> None:
        """Take note of candidates a_j m: each j, place of m in `liftable`, (s, t) and value."""
        nonzero = np.flatnonzero(vectors.any(axis=1))
        nonzero = nonzero[np.lexsort(bidegrees[nonzero].T)]
        keys, bidegrees = (factors << _PLACE_BITS | places)[nonzero].tolist(), bidegrees[nonzero]
        self._lifted.update(zip(keys, as_integers(vectors[nonzero]), strict=True))
        first = np.flatnonzero(np.diff(bidegrees, axis=0, prepend=-1).any(axis=1))
        bounds = pairwise([*first.tolist(), len(keys)])
        for (s, t), (start, stop) in zip(bidegrees[first].tolist(), bounds, strict=True):
            self._landing[s, t] += keys[start:stop]

    def choose_basis(self, bidegree: Bidegree) -> list[Monomial]:
        """Choose and return the basis of a bidegree, with any new indecomposables."""
        rank = self.rank(bidegree)
        span, basis = self._choose_decomposables(bidegree, rank)
        if len(basis) < rank:
            fresh = [1 << i for i in range(rank) if span.add(1 << i)]
            for name, x in zip(numbered_names(self.save, bidegree, len(fresh)), fresh, strict=True):
                basis.append(self._add_indecomposable(Indecomposable(name, bidegree, x)))
        for monomial in basis:
            if monomial and monomial[0] >= self.h_count:
                self._places[monomial] = place = len(self.liftable)
                if len(monomial) == 1:
                    self.factor_rows.append(
                        (*bidegree, self.generators[monomial[0]].generator, place)
                    )
                self.liftable.append((monomial, bidegree))
        return basis

    def _choose_decomposables(self, bidegree: Bidegree, most: int) -> tuple[Span, list[Monomial]]:
        """Start the basis of a bidegree with the first independent candidates, and their span."""
        span, basis = Span(), self.basis.setdefault(bidegree, [])
        for monomial, vector in self._candidates(bidegree) if most else ():
            if span.add(vector):
                self.values[monomial] = vector
                basis.append(monomial)
                if len(basis) == most:
                    break
        return span, basis

    def _candidates(self, bidegree: Bidegree) -> Iterator[tuple[Monomial, int]]:
        """The candidates of a bidegree in ascending order, less some that are zero or repeat."""
        s, t = bidegree
        if self.ring is self and s == t == 0:
            yield (), 1
        for i, *masks in self.save.index.records[bidegree].products:
            for monomial in self.basis[Bidegree(s - 1, t - (1 << i))]:
                if not monomial or i <= monomial[0]:
                    yield (i, *monomial), _parities(masks, self.values[monomial])
        yield from self._lifted_candidates(bidegree)

    def _lifted_candidates(self, bidegree: Bidegree) -> Iterator[tuple[Monomial, int]]:
        keys = sorted(self._landing.get(bidegree, ()), reverse=True)
        first_with_value = dict(zip(map(self._lifted.__getitem__, keys), keys, strict=True))
        return map(self._candidate, sorted(first_with_value.values()))

    def nonzero_candidates(self, bidegree: Bidegree) -> Iterator[tuple[Monomial, int]]:
        """Those of a bidegree that took a chain map, in ascending order, with their values."""
        return map(self._candidate, sorted(self._landing.get(bidegree, ())))

    def _candidate(self, key: int) -> tuple[Monomial, int]:
        j, place = divmod(key, 1 << _PLACE_BITS)
        return (j, *self.liftable[place][0]), self._lifted[key]

    def _add_indecomposable(self, indecomposable: Indecomposable) -> Monomial:
        number = len(self.generators) + (0 if self.ring is self else FIRST_MODULE_GENERATOR)
        self.generators[number], self.values[number,] = indecomposable, indecomposable.vector
        return (number,)

    def factors_within(self, bidegree: Bidegree) -> Iterator[tuple[int, Indecomposable]]:
        """The ring's indecomposables that keep a bidegree inside the region."""
        room = self.region.max_t - bidegree.t
        for j, factor in self.ring.generators.items():
            if j >= self.h_count and factor.bidegree.t > room:
                return
            if plus(bidegree, factor.bidegree) in self.region:
                yield j, factor

    def expand(self, x: Cocycle) -> list[Monomial]:
        """The basis monomials whose sum is x."""
        if not x.vector:
            return []
        basis = self.basis[x.bidegree]
        if x.bidegree not in self._coordinates:
            self._coordinates[x.bidegree] = _tagged_span([self.values[m] for m in basis])
        chosen = self._coordinates[x.bidegree].reduce(x.vector << len(basis))
        return [basis[i] for i in set_bits(chosen)]

    def times(self, j: int, x: Cocycle) -> Cocycle:
        """The product a_j x, which must lie in the region."""
        target, vector = plus(x.bidegree, self.ring.generators[j].bidegree), 0
        if x.vector and self.rank(target):
            if j < self.h_count:
                for i, *masks in self.save.index.records[target].products:
                    vector = _parities(masks, x.vector) if i == j else vector
            else:
                for monomial in self.expand(x):
                    vector ^= self._times_monomial(j, monomial, target)
        return Cocycle(target, vector)

    def multiply(self, a: Cocycle, x: Cocycle) -> Cocycle:
        """The product of a class of the ring with a class of this table."""
        vector = 0
        for monomial in self.ring.expand(a):
            vector ^= self._times_all(monomial, x).vector
        return Cocycle(plus(a.bidegree, x.bidegree), vector)

    def _times_all(self, factors: Monomial, x: Cocycle) -> Cocycle:
        for j in reversed(factors):
            x = self.times(j, x)
        return x

    def _times_monomial(self, j: int, monomial: Monomial, target: Bidegree) -> int:
        if (j, monomial) not in self._products:
            cut, (s, t) = bisect_left(monomial, j), target
            for k in monomial[:cut]:
                factor = self.ring.generators[k].bidegree
                s, t = s - factor.s, t - factor.t
            value = self.ring.generators[j].vector
            if rest := monomial[cut:]:
                value = self._lifted.get(j << _PLACE_BITS | self._places[rest], 0)
            inner = Cocycle(self.require(Bidegree(s, t)), value)
            self._products[j, monomial] = self._times_all(monomial[:cut], inner).vector
        return self._products[j, monomial]

    def relations(self) -> Iterator[tuple[Monomial, Cocycle]]:
        """The reduced Gröbner basis: each least monomial outside the basis, and its value."""
        standard = {monomial for basis in self.basis.values() for monomial in basis}
        in_ring = {monomial for basis in self.ring.basis.values() for monomial in basis}
        for bidegree, basis in self.basis.items():
            for monomial in filter(None, basis):
                for j, _ in self.factors_within(bidegree):
                    if j > monomial[0]:
                        break
                    whole = (j, *monomial)
                    # Its divisors lack one factor. Without a module's generator, it is in the ring.
                    divisors = (whole[:i] + whole[i + 1 :] for i in range(1, len(monomial)))
                    least = whole[:-1] in in_ring and all(each in standard for each in divisors)
                    if least and whole not in standard:
                        yield whole, self.times(j, Cocycle(bidegree, self.values[monomial]))

    def text(self, monomials: list[Monomial]) -> str:
        """A sum of monomials, as users read and type it."""

        def name(j: int) -> str:
            return (self.ring if j < FIRST_MODULE_GENERATOR else self).generators[j].name

        return format_sum([name(j) for j in monomial] for monomial in monomials)

    def text_of(self, x: Cocycle) -> str:
        """A class as a sum of basis monomials."""
        return self.text(self.expand(x))


def _tagged_span(vectors: list[int]) -> Span:
    """A span in which low bits are added to each vector, to say which given ones sum to it."""
    return Span((vector << len(vectors)) | (1 << i) for i, vector in enumerate(vectors))


def _parities(masks: list[int], vector: int) -> int:
    """The vector whose bit i says whether this one has an odd number of bits in masks[i]."""
    result = 0
    for mask in reversed(masks):
        result = result + result + ((mask & vector).bit_count() & 1)
    return result
