"""Modules that are given by generators and relations.

If the relations lie in a finite subalgebra B, the module is induced from the finite module over B
that has the same presentation. By change of rings, the two have the same Ext. If that module is
large, it is expanded only as far as the stem needs.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from steenrod.arrays import Ints
from steenrod.errors import InputError
from steenrod.modp.algebra import ModpAlgebra, monomials_in, poincare_series
from steenrod.modp.grading import q_counts
from steenrod.modp.lazy import LazyModpModule
from steenrod.modp.linear import echelon
from steenrod.modp.listed import ModpTerm, joined_weights, with_weights
from steenrod.modp.milnor import Terms, monomial_product, product
from steenrod.modp.module import MAX_CELLS, ModpModule, check_size
from steenrod.modp.names import a_algebra, full_name
from steenrod.modules.limits import ModuleTooLargeError

MOST_ELEMENTS = 30_000  # of a basis of the free module over B, as far as it must be examined

Element = tuple[str, int]  # of that basis: the name of a generator, and a monomial


def _smallest_algebra(algebra: ModpAlgebra, words: Sequence[int]) -> ModpAlgebra:
    """The part of the algebra in the first A(n) that holds these monomials.

    If they have no Q's it is a part of P, and if they have only Q's it is exterior on those.
    """
    choices = (a_algebra(algebra.prime, n) for n in range(algebra.layout.slots + 1))
    holding = next((each for each in choices if all(map(each.has_monomial, words))), algebra)
    shared = [g for g in holding.generators if g in algebra.generators]
    used = [g for g in shared if any(algebra.layout.digit(g, word) for word in words)]
    if len({g.is_q for g in used}) == 1:
        shared = used if used[0].is_q else [g for g in shared if not g.is_q]
    return ModpAlgebra.spanned_by(algebra.prime, shared)


class Presentation:
    """The quotient of a free module by some sums of terms, each of one degree.

    It is expanded degree by degree, over the algebra `finite`, which is chosen unless it is given.
    """

    def __init__(
        self,
        algebra: ModpAlgebra,
        generators: Mapping[str, int],
        relations: Sequence[Sequence[ModpTerm]],
        finite: ModpAlgebra | None = None,
    ) -> None:
        self._algebra, self._generators = algebra, generators
        self._given = relations = list(filter(None, relations))
        self._words = [w for terms in relations for x in terms for w in x.monomials]
        self._finite = finite or _smallest_algebra(algebra, self._words)
        self._relations: defaultdict[int, list[dict[Element, int]]] = defaultdict(list)  # by degree
        for terms in relations:
            t = generators[terms[0].name] + sum(map(algebra.layout.degree, terms[0].monomials))
            self._relations[t].append(self._multiplied_out(terms))
        self._bottom = min(generators.values(), default=0)
        self._top = max(generators.values(), default=0)
        check_size(algebra.prime, len(generators), self._bottom, self._top)
        self._series = poincare_series(self._finite.generators, algebra.layout.max_degree).sum(0)
        self._monomials: list[list[int]] = []  # by degree
        self._done, self._examined = self._bottom - 1, 0
        self._basis: dict[int, dict[Element, int]] = {}
        self._spans: dict[int, Ints] = {}
        self._cells: dict[int, list[int]] = {}  # the elements of a degree's basis that are cells
        self._projections: dict[int, Ints] = {}

    def agrees_with(self, other: "Presentation") -> bool:
        """Whether the relations of each follow from those of the other."""
        finite = _smallest_algebra(self._algebra, self._words + other._words)
        pair = [Presentation(x._algebra, x._generators, x._given, finite) for x in (self, other)]
        last = max([*self._relations, *other._relations], default=self._bottom)
        for each in pair:
            each._expand_through(last)
        left, right = ({t: m.tolist() for t, m in x._projections.items()} for x in pair)
        return left == right

    def module(
        self, name: str, weights: Mapping[str, int] | None = None
    ) -> ModpModule | LazyModpModule:
        """The module, which is lazy unless a short expansion comes to its end."""
        while not self._has_ended and self._examined + self._next_dimension <= MAX_CELLS:
            self._expand()
        is_small = self._has_ended
        while not self._cells and not self._has_ended:  # relations may kill the lowest generators
            self._expand()
        if is_small or not self._cells:
            return self._whole(name, weights)
        counts = self._counts(weights)

        def build(through: int | None, over: ModpAlgebra | None) -> ModpModule:
            if through is None:
                module = self._whole(name, weights)
            else:
                module = self._truncation(name, max(through, min(self._cells)), counts)
            return module.over(over) if over else module

        return LazyModpModule(build)

    def _whole(self, name: str, weights: Mapping[str, int] | None) -> ModpModule:
        while not self._has_ended:
            self._expand()
        module = self._built(name, self._done)
        if lost := set(weights or ()) - set(module.cell_names):
            raise InputError(f"the relations express {min(lost)} by others: give those the weights")
        return with_weights(module, weights)

    def _truncation(self, name: str, through: int, counts: Mapping[str, int] | None) -> ModpModule:
        module, q_count = self._built(name, through), self._algebra.layout.q_count
        if counts is None:
            return replace(module, known_through=through)
        own = [counts[label] + q_count(word) for _, _, (label, word) in self._listed(through)]
        weights = tuple((t - c) // 2 for t, c in zip(module.degrees, own, strict=True))
        return replace(
            module,
            weights=weights if self._algebra.is_motivic else None,
            known_through=through,
            fixed_columns=tuple(c - min(counts.values()) for c in own),
        )

    def _counts(self, weights: Mapping[str, int] | None) -> dict[str, int] | None:
        """A number of Q's for each generator, with which every relation has just one, or None."""
        if weights and not self._algebra.is_motivic:
            raise InputError(f"a module over {full_name(self._algebra)} has no weights")
        names = sorted(self._generators, key=self._generators.__getitem__)
        degrees = [self._generators[name] for name in names]
        # Each relation counts as a further cell, which the generators reach by its monomials.
        reaching: dict[int, dict[int, dict[int, int]]] = {}
        for t, relations in self._relations.items():
            for relation in relations:
                for label, word in relation:
                    image = reaching.setdefault(word, {}).setdefault(names.index(label), {})
                    image[len(degrees)] = 1
                degrees.append(t)
        found = q_counts(self._algebra, degrees, reaching)
        if self._algebra.is_motivic:
            every = joined_weights(names, degrees, found, weights)
            return {name: t - 2 * w for name, t, w in zip(names, degrees, every, strict=False)}
        return None if found is None else dict(zip(names, found[0], strict=False))

    def _multiplied_out(self, terms: Sequence[ModpTerm]) -> dict[Element, int]:
        p, total = self._algebra.prime, defaultdict[Element, int](int)
        for coefficient, monomials, label in terms:
            value: Terms = {0: coefficient}
            for monomial in monomials:
                value = product(p, value, {monomial: 1})
            for word, c in value.items():
                total[label, word] += c
        return {element: c % p for element, c in total.items() if c % p}

    @property
    def _has_ended(self) -> bool:
        """Whether no generator is to come, and no indecomposable leads on from a cell."""
        reach = max((g.degree for g in self._finite.indecomposables), default=0)
        return self._done >= max(self._top, max(self._cells, default=self._top - reach) + reach)

    @property
    def _next_dimension(self) -> int:
        """That of the free module in the next degree."""
        rises = (self._done + 1 - t for t in self._generators.values())
        return sum(int(self._series[rise]) for rise in rises if 0 <= rise < len(self._series))

    def _expand_through(self, degree: int) -> None:
        while self._done < degree and not self._has_ended:
            self._expand()

    def _expand(self) -> None:
        """Find the cells of the next degree."""
        p, finite, t = self._algebra.prime, self._finite, self._done + 1
        check_size(p, 0, self._bottom, t)
        if self._examined + self._next_dimension > MOST_ELEMENTS:
            raise ModuleTooLargeError(
                f"the relations need {full_name(finite)}, over which the generators span more than "
                f"{MOST_ELEMENTS:,} dimensions through degree {t}, which is the limit"
            )
        if t - self._bottom >= len(self._monomials):
            top = min((t - self._bottom) * 5 // 4 + 8, finite.layout.max_degree)
            words, degrees, _ = monomials_in([g for g in finite.generators if g.degree <= top], top)
            self._monomials = [np.sort(words[degrees == d]).tolist() for d in range(top + 1)]
        elements = [
            (label, word)
            for label, start in self._generators.items()
            for word in (self._monomials[t - start] if start <= t else ())
        ]
        elements.sort(key=lambda element: element[1])
        self._basis[t] = basis = {element: i for i, element in enumerate(elements)}
        if basis:
            listed = np.zeros((len(self._relations.get(t, ())), len(basis)), np.int64)
            for row, relation in zip(listed, self._relations.get(t, ()), strict=True):
                row[[basis[element] for element in relation]] = list(relation.values())
            lower = [(g.word, t - g.degree) for g in finite.indecomposables]
            multiples = [self._spans[d] @ self._action(w, d) for w, d in lower if d in self._spans]
            span, pivots = echelon(np.vstack([listed, *multiples]), p)
            cells = sorted(set(range(len(basis))) - set(pivots))
            check_size(p, sum(map(len, self._cells.values())) + len(cells), self._bottom, t)
            self._spans[t] = span
            if cells:
                self._cells[t] = cells
                self._projections[t] = np.eye(len(basis), dtype=np.int64)[:, cells]
                self._projections[t][pivots] = -span[:, cells] % p
        self._done, self._examined = t, self._examined + len(basis)

    def _action(self, word: int, t: int, rows: Sequence[int] | None = None) -> Ints:
        """The matrix of a monomial on the free module in one degree, or some of its rows."""
        target, sources = self._basis[t + self._algebra.layout.degree(word)], list(self._basis[t])
        sources = sources if rows is None else [sources[i] for i in rows]
        matrix = np.zeros((len(sources), len(target)), np.int64)
        for i, (label, monomial) in enumerate(sources):
            for term, c in monomial_product(self._algebra.prime, word, monomial).items():
                matrix[i, target[label, term]] = c
        return matrix

    def _listed(self, through: int) -> list[tuple[int, int, Element]]:
        """The degree of each cell, its number in that degree, and the element that it is."""
        return [
            (t, i, element)
            for t, cells in self._cells.items()
            if t <= through
            for i, element in enumerate(map(list(self._basis[t]).__getitem__, cells))
        ]

    def _built(self, name: str, through: int) -> ModpModule:
        """The cells through a degree, with no weights."""
        self._expand_through(through)
        listed, finite = self._listed(through), self._finite
        names = tuple(f"{label}.{t}.{i}" if word else label for t, i, (label, word) in listed)
        first = {t: cell for cell, (t, i, _) in enumerate(listed) if i == 0}
        actions: dict[int, dict[int, dict[int, int]]] = {}
        for g in finite.generators:
            for t in (t for t in first if t + g.degree in first):
                images = self._action(g.word, t, self._cells[t]) @ self._projections[t + g.degree]
                for i, j in np.argwhere(images % finite.prime).tolist():
                    image = actions.setdefault(g.word, {}).setdefault(first[t] + i, {})
                    image[first[t + g.degree] + j] = int(images[i, j]) % finite.prime
        degrees = tuple(t for t, _, _ in listed)
        return ModpModule(name, finite, degrees, names, actions, None, finite != self._algebra)
