"""A table of products whose indecomposables are the classes that have names.

A usual name such as f0 may be a sum of generators of the resolution. So the table that was
computed is written again on other indecomposables, which takes no chain map.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from heapq import merge
from itertools import chain, repeat

from steenrod.errors import NotComputedError, SteenrodError
from steenrod.grading import Bidegree, Box
from steenrod.linalg.equations import LinearSystem, combination
from steenrod.linalg.span import Span
from steenrod.maps.chain_maps import Cocycle
from steenrod.ring.evaluate import Evaluator
from steenrod.ring.names import cell_label, usual_names
from steenrod.ring.table import Indecomposable, Monomial, ProductTable, plus
from steenrod.ring.user_names import read_user_names
from steenrod.save.reader import Save


def named_table(table: ProductTable, with_user_names: bool = True) -> "NamedTable":
    """A full table as users see it. It is the same object as last time, if the names are too."""
    base = table.base
    ring = None if base.ring is base else named_table(base.ring, with_user_names)
    names = usable_user_names(base.save, base) if with_user_names else ({}, {})
    last = base.renamed
    if not (isinstance(last, NamedTable) and last.made_from == (ring, names)):
        last = base.renamed = NamedTable(base, ring, names)
    return last


UserNames = tuple[dict[str, Cocycle], dict[str, str]]


def usable_user_names(save: Save, table: ProductTable | None = None) -> UserNames:
    """The users' names whose classes lie in the table, or the save, and why the others do not."""
    usable, reasons = {}, {}
    for name, (x, digest) in read_user_names(save).items():
        box = Box(x.bidegree.n, x.bidegree.s)
        if not (x.bidegree in table.region if table else save.is_complete(box)):
            reasons[name] = (
                f"{name} lies in {x.bidegree}, which is not computed. Resolve further, or ask for "
                "more of the save."
            )
        elif x.vector >> save.rank(*x.bidegree) or digest != (
            table.digest(x.bidegree) if table else save.digest(box)
        ):
            reasons[name] = (
                f"{name} was named in another resolution than {save.directory} now holds, so its "
                "class is not known. Forget the name, and define it again."
            )
        else:
            usable[name] = x
    return usable, reasons


class NamedTable(ProductTable):
    """The products of `base`, on named indecomposables.

    In each bidegree those are chosen first among the users' names, then among the usual names or
    the names by cell, and last among the indecomposables of `base`.
    """

    def __init__(self, base: ProductTable, ring: "NamedTable | None", names: UserNames) -> None:
        super().__init__(base.save, base.region, ring)
        self.base, self.made_from, self.on_cells = base, (ring, names), base.on_cells
        self._digests = base._digests
        self.aliases, reasons = names
        self._usual, self.unusable = ({}, {}) if ring else _usual_classes(base)
        self.unusable |= reasons
        self._offered: defaultdict[Bidegree, list[tuple[str, int]]] = defaultdict(list)
        for name, (bidegree, vector) in chain(self.aliases.items(), self._usual.items()):
            self._offered[bidegree].append((name, vector))
        for i, h in self.generators.items():
            given = [name for name, vector in self._offered[h.bidegree] if vector]
            self.generators[i] = h._replace(name=given[0]) if given else h
        # What `base` knows of a candidate a_j m holds here too, unless a_j or m is another class.
        self._changed: list[int] = [] if ring is None else ring._changed  # those j
        self._of_changed: defaultdict[Bidegree, list[Monomial]] = defaultdict(list)
        for bidegree in base.basis:
            if bidegree in self.region:
                self._choose_named_basis(bidegree)

    @cached_property
    def readable(self) -> dict[str, Cocycle]:
        return self.base.named | self._usual | self.aliases

    def times(self, j: int, x: Cocycle) -> Cocycle:
        if j < self.h_count:
            return self.base.times(j, x)
        _, bidegree, vector = self.ring.generators[j]
        return self.base.multiply(Cocycle(bidegree, vector), x)

    def multiply(self, a: Cocycle, x: Cocycle) -> Cocycle:
        return self.base.multiply(a, x)

    def _choose_named_basis(self, bidegree: Bidegree) -> None:
        numbered = [self.base.generators[m[0]] for m in _new_monomials(self.base, bidegree)]
        span, basis = self._choose_decomposables(bidegree, self.rank(bidegree) - len(numbered))
        if numbered:
            by_cell = self._generators_by_cell(bidegree, Span(span.basis.values()))
            last = [(generator.name, generator.vector) for generator in numbered]
            for name, vector in [*self._offered[bidegree], *by_cell, *last]:
                if span.add(vector):
                    basis.append(self._add_indecomposable(Indecomposable(name, bidegree, vector)))
        for monomial in basis:
            if monomial and monomial[0] >= self.h_count and not self._is_as_in_base(monomial):
                self._note_changed(monomial, bidegree)

    def _is_as_in_base(self, monomial: Monomial) -> bool:
        return self.values.get(monomial, 0) == self.base.values.get(monomial)

    def _note_changed(self, monomial: Monomial, bidegree: Bidegree) -> None:
        """Let the candidates of a basis monomial that is not as in `base` be multiplied out."""
        if self.ring is self and len(monomial) == 1:
            self._changed.append(monomial[0])
        for j, factor in self.factors_within(bidegree):
            if j > monomial[0]:
                break
            if j >= self.h_count and j not in self._changed:
                self._of_changed[plus(bidegree, factor.bidegree)].append((j, *monomial))

    def _lifted_candidates(self, bidegree: Bidegree) -> Iterator[tuple[Monomial, int]]:
        def source(j: int) -> Bidegree:
            factor = self.ring.generators[j].bidegree
            return Bidegree(bidegree.s - factor.s, bidegree.t - factor.t)

        known = (
            (candidate, vector)
            for candidate, vector in self.base.nonzero_candidates(bidegree)
            if self._is_as_in_base(candidate[1:]) and candidate[0] not in self._changed
        )
        by_changed = (
            ((j, *monomial), 0)
            for j in self._changed
            for monomial in self.basis.get(source(j), ())
            if monomial and j <= monomial[0]
        )
        of_changed = zip(sorted(self._of_changed.pop(bidegree, ())), repeat(0))
        for candidate, vector in merge(known, by_changed, of_changed):
            j, rest = candidate[0], candidate[1:]
            yield candidate, vector or self.times(j, Cocycle(source(j), self.values[rest])).vector

    def _generators_by_cell(self, bidegree: Bidegree, span: Span) -> Iterator[tuple[str, int]]:
        """Classes y[cell] that complete the decomposables to a basis, lowest cells first."""
        module, ring = self.save.module, self.ring
        for cell, pairs in sorted(self.on_cells.get(bidegree, {}).items()):
            place = Bidegree(bidegree.s, bidegree.t - module.degrees[cell])
            leading, values = [y for y, _ in pairs], [x for _, x in pairs]
            system = LinearSystem(leading)
            for y in [*(ring.values[monomial] for monomial in ring.basis[place]), *leading]:
                chosen, rest = system.solve(y)
                if not rest and span.add(x := combination(values, chosen)):
                    self.cell_generators[cell, Cocycle(place, y)] = Cocycle(bidegree, x)
                    text = ring.text_of(Cocycle(place, y))
                    yield f"{f'({text})' if '+' in text else text}[{cell_label(module, cell)}]", x


def _new_monomials(table: ProductTable, bidegree: Bidegree) -> list[Monomial]:
    """The basis monomials of a bidegree that are indecomposables, other than the h_i."""
    return [m for m in table.basis.get(bidegree, []) if len(m) == 1 and m[0] >= table.h_count]


def _usual_classes(ring: ProductTable) -> UserNames:
    """The classes of the usual names in the range, and why those that lack one do."""
    evaluator, reasons = Evaluator(ring), {}
    for name, (bidegree, equations) in usual_names(ring.save.profile).items():
        if bidegree not in ring.region or not (new := _new_monomials(ring, bidegree)):
            continue
        rank, monomials = ring.rank(bidegree), ring.basis[bidegree]
        if rank == 1:
            evaluator.extra[name] = Cocycle(bidegree, 1)
        elif equations:
            decomposables = Span(ring.values[m] for m in monomials if m not in new)
            vectors = (v for v in range(1 << rank) if v not in decomposables)
            try:
                _solve(evaluator, name, equations, [Cocycle(bidegree, v) for v in vectors])
            except NotComputedError:
                evaluator.extra.pop(name, None)
                reasons[name] = (
                    f"{name} is defined by {equations}, which is not computed: the products of "
                    f"{ring.save.name} cover {ring.region}. Resolve further, or ask for more of "
                    "the save."
                )
    return evaluator.extra, reasons


def _solve(evaluator: Evaluator, name: str, equations: str, classes: list[Cocycle]) -> None:
    """Give the name to the one of these classes that satisfies the equations."""
    differences, solutions = equations.replace("=", "+").split(","), []
    for x in classes:
        evaluator.extra[name] = x
        if not sum(evaluator.evaluate(text).value.vector for text in differences):
            solutions.append(x)
    if len(solutions) != 1:
        raise SteenrodError(
            f"{len(solutions)} indecomposable classes satisfy {equations}, where one should, so "
            "the save or this machine is faulty. Run `actors verify --deep` on the save."
        )
    evaluator.extra[name] = solutions[0]
