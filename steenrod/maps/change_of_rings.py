"""A resolution over a sub-Hopf algebra B, seen over a larger one C.

C is free as a right B-module, on the monomials that have no algebra generator in B. These are the
*cosets*. So if F is a minimal resolution of N over B, then C ⊗ F is one of C ⊗ N over C, with the
tensor products over B. It has the same generators, and the same coefficients in its differentials.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from steenrod.algebra.monomials import GENERATOR_DEGREE, MAX_DEGREE
from steenrod.algebra.profile import Profile
from steenrod.arrays import Ints, Words, pack, starts, unpack
from steenrod.errors import ResidualError
from steenrod.linalg.equations import LinearSystem
from steenrod.linalg.span import set_bits
from steenrod.maps.chain_maps import RowsByDegree
from steenrod.maps.lifter import Lift
from steenrod.maps.milnor_basis import basis_through
from steenrod.maps.product import product_terms
from steenrod.maps.resolutions import FreeResolution
from steenrod.modules.algebras import algebra_name, generators_through
from steenrod.modules.limits import check_size
from steenrod.modules.module import Module
from steenrod.modules.operators import monomial_degree
from steenrod.resolution.finished import Finished, generator_degrees


class Terms(NamedTuple):
    """Term i is `monomials[i]` times generator `generators[i]`, in element `elements[i]`."""

    elements: Ints
    generators: Ints
    monomials: Ints


class RowLayout(NamedTuple):
    """The rows in which each generator has a coefficient of degree `gaps[i]` in an algebra.

    A coefficient above degree `top` is zero, and takes no room.
    """

    profile: Profile
    gaps: Ints
    top: int = MAX_DEGREE

    def _block_starts(self) -> Ints:
        return starts(((self.profile.dimensions[self.gaps] + 63) >> 6) * (self.gaps <= self.top))

    def terms(self, rows: Words) -> Terms:
        """The terms of some rows."""
        elements, words = np.nonzero(rows)
        which, bits = np.nonzero(unpack(rows[elements, words][:, None], 64))
        elements, words, blocks = elements[which], words[which], self._block_starts()
        generators = blocks.searchsorted(words, "right") - 1
        gaps = self.gaps[generators]
        basis = basis_through(self.profile, int(gaps.max(initial=0)))
        places = basis.first[gaps] + 64 * (words - blocks[generators]) + bits
        return Terms(elements, generators, basis.words[places])

    def rows(self, count: int, terms: Terms) -> Words:
        """So many rows, which are the sums of these terms."""
        is_outside = (terms.monomials & ~self.profile.mask) != 0
        if is_outside.any() or (self.gaps[terms.generators] > self.top).any():
            raise ResidualError(f"a coefficient lies outside {algebra_name(self.profile)}")
        blocks, places = self._block_starts(), basis_through(self.profile, 0).positions
        words, bits = np.divmod(places(terms.monomials), 64)
        rows = np.zeros((count, blocks[-1]), np.uint64)
        where = terms.elements, blocks[terms.generators] + words
        np.bitwise_xor.at(rows, where, np.uint64(1) << bits.astype(np.uint64))
        return rows


class InducedResolution:
    """The finished part of C ⊗ F. Its rows leave out the coefficients above degree `top`."""

    def __init__(
        self, finished: Finished, bottom: int, small: Profile, large: Profile, top: int = MAX_DEGREE
    ) -> None:
        self._finished, self._bottom = finished, bottom
        self._small, self._large, self._top = small, large, top

    def rank(self, s: int, t: int) -> int:
        return self._finished.rank(s, t)

    def differentials(self, s: int, t: int) -> Words:
        """For s = 0 these lie in N, whose cells are the first of their degree in C ⊗ N."""
        rows = self._finished.differentials(s, t)
        if s == 0:
            return rows
        gaps = t - generator_degrees(self._finished, self._bottom, s - 1, t - 1)
        terms = RowLayout(self._small, gaps).terms(rows)
        return RowLayout(self._large, gaps, self._top).rows(len(rows), terms)


def induced_resolution(resolution: FreeResolution, large: Profile) -> FreeResolution:
    """The same resolution over an algebra that contains its own."""
    if resolution.profile == large:
        return resolution
    finished = InducedResolution(resolution.finished, resolution.bottom, resolution.profile, large)
    return FreeResolution(finished, large, resolution.bottom, resolution.stems)


class RightCosets:
    """Writes the elements of C as sums of x·b, with x a coset and b a monomial of B."""

    def __init__(self, small: Profile, large: Profile) -> None:
        self.small, self.large = small, large
        self.product, self.split = cache(self._product), cache(self._split)
        self._systems: dict[int, LinearSystem] = {}

    def in_degree(self, degree: int) -> list[int]:
        """The cosets of one degree."""
        monomials = basis_through(self.large, degree)[degree]
        return monomials[(monomials & self.small.mask) == 0].tolist()

    def _product(self, left: int, right: int) -> Ints:
        return product_terms(left, np.array([right], np.int64))

    def _split(self, monomial: int) -> Ints:
        """The terms x·b of a monomial, each as the monomial that has the generators of both."""
        degree, mask = monomial_degree(monomial), self.small.mask
        basis = basis_through(self.large, degree)

        def as_vector(terms: Ints) -> int:
            return sum(1 << place for place in basis.positions(terms).tolist())

        if degree not in self._systems:
            products = (self._product(m & ~mask, m & mask) for m in basis[degree].tolist())
            self._systems[degree] = LinearSystem(list(map(as_vector, products)))
        pairs, _ = self._systems[degree].solve(as_vector(np.array([monomial], np.int64)))
        return basis[degree][list(set_bits(pairs))]


class InducedModule:
    """The `module` C ⊗ N through a degree. Its cells are the `pairs` of a coset and a cell of N."""

    def __init__(self, cosets: RightCosets, base: Module, through: int) -> None:
        self.cosets, self.base, self._through = cosets, base, through
        by_degree = [cosets.in_degree(e) for e in range(through - base.bottom + 1)]
        count = sum(len(x) for degree in base.degrees for x in by_degree[: through - degree + 1])
        check_size(count, base.bottom, through)
        self.pairs = [
            (x, cell)
            for t in range(base.bottom, through + 1)
            for e, each in enumerate(by_degree)
            for x in each
            for cell in base.cells(t - e)
        ]
        self._numbers = {pair: number for number, pair in enumerate(self.pairs)}
        degrees = tuple(monomial_degree(x) + base.degrees[cell] for x, cell in self.pairs)
        bits = generators_through(cosets.large, through - base.bottom)
        actions = {bit: operator for bit in bits if (operator := self._action(bit, degrees))}
        self.module = Module(base.name, degrees, tuple(map(str, self.pairs)), actions, cosets.large)

    def _action(self, bit: int, degrees: Sequence[int]) -> dict[int, int]:
        """How an algebra generator P acts: if P x = Σ x' b, then P (x ⊗ n) = Σ x' ⊗ b n."""
        cosets, mask, operator = self.cosets, self.cosets.small.mask, {}
        for number, (x, cell) in enumerate(self.pairs):
            if degrees[number] + GENERATOR_DEGREE[bit] > self._through:
                break
            image = 0
            for monomial in cosets.product(1 << bit, x).tolist():
                for pair in cosets.split(monomial).tolist():
                    for target in set_bits(self.base.operator(pair & mask).get(cell, 0)):
                        image ^= 1 << self._numbers[pair & ~mask, target]
            if image:
                operator[number] = image
        return operator

    def by_coset(self, t: int, rows: Words) -> dict[int, Words]:
        """Write elements of degree t as Σ x ⊗ n_x, and return the rows n_x for each coset x."""
        cells = self.module.cells(t)
        bits, columns = unpack(rows, len(cells)), defaultdict(list)
        for column, number in enumerate(cells):
            columns[self.pairs[number][0]].append(column)
        return {x: pack(bits[:, own]) for x, own in columns.items() if bits[:, own].any()}


class InducedLift:
    """Solves d u = y in C ⊗ F. If y is Σ x ⊗ y_x over the cosets, each y_x is lifted in F.

    `lift` does that, and F is finished through `stem`.
    """

    def __init__(self, finished: Finished, stem: int, induced: InducedModule, lift: Lift) -> None:
        self._finished, self._stem, self._lift = finished, stem, lift
        self._induced, self._cosets = induced, induced.cosets

    def __call__(self, s: int, boundaries: RowsByDegree) -> dict[int, Words]:
        given, owners = defaultdict(list), defaultdict(list)
        for t, rows in boundaries.items():
            parts = self._by_coset(s - 1, t, rows) if s else self._induced.by_coset(t, rows)
            for x, part in parts.items():
                given[t - monomial_degree(x)].append(part)
                owners[t - monomial_degree(x)].append((t, x))
        layouts = {t: self._layout(self._cosets.large, s, t) for t in boundaries}
        nothing = Terms(*np.zeros((3, 0), np.int64))
        result = {t: layouts[t].rows(len(rows), nothing) for t, rows in boundaries.items()}
        lifted = self._lift(s, {degree: np.concatenate(rows) for degree, rows in given.items()})
        for degree, rows in lifted.items():
            layout, start = self._layout(self._cosets.small, s, degree), 0
            for t, x in owners[degree]:
                count = len(result[t])
                terms = layout.terms(rows[start : start + count])
                products = _expanded(terms, partial(self._cosets.product, x))
                result[t] ^= layouts[t].rows(count, products)
                start += count
        return result

    def _layout(self, profile: Profile, s: int, t: int) -> RowLayout:
        bottom, through = self._induced.base.bottom, min(t, self._stem + s)
        return RowLayout(profile, t - generator_degrees(self._finished, bottom, s, through))

    def _by_coset(self, s: int, t: int, rows: Words) -> dict[int, Words]:
        """Write elements of C ⊗ F_s as Σ x ⊗ y_x, and return the rows y_x for each coset x."""
        small, large = self._cosets.small, self._cosets.large
        terms = _expanded(self._layout(large, s, t).terms(rows), self._cosets.split)
        cosets, parts = terms.monomials & ~small.mask, {}
        for x in np.unique(cosets).tolist():
            elements, generators, pairs = (field[cosets == x] for field in terms)
            layout = self._layout(small, s, t - monomial_degree(x))
            part = layout.rows(len(rows), Terms(elements, generators, pairs & small.mask))
            if part.any():
                parts[x] = part
        return parts


def _expanded(terms: Terms, replacement: Callable[[int], Ints]) -> Terms:
    """The terms that come of putting a sum of monomials in place of each monomial."""
    sums = [replacement(monomial) for monomial in terms.monomials.tolist()]
    counts = np.array([len(each) for each in sums], np.int64)
    monomials = np.concatenate([np.zeros(0, np.int64), *sums])
    return Terms(terms.elements.repeat(counts), terms.generators.repeat(counts), monomials)
