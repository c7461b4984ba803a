"""A resolution modulo an ideal, as a complex over the quotient algebra."""

import weakref
from collections.abc import Sequence

import numpy as np

from steenrod.algebra.basis import index_table, positions
from steenrod.arrays import Words
from steenrod.errors import ResidualError
from steenrod.grading import Bidegree, Box
from steenrod.modules.module import Module
from steenrod.resolution.differential import FACTORISATION, Differential, Filtration
from steenrod.resolution.finished import Finished
from steenrod.resolution.quotient.rows import project
from steenrod.resolution.skipping import ideal_at, profile_modulo
from steenrod.resolution.subalgebra import subalgebra_named
from steenrod.resolution.tables import AlgebraTables
from steenrod.resolution.windows import Window


class Projection:
    """A finished resolution, with its differentials modulo an ideal."""

    def __init__(
        self,
        finished: Finished,
        module: Module,
        bottom: int,
        ideals: Sequence[str],
        tables: AlgebraTables,
    ) -> None:
        """`tables` are those of the quotient. `ideals` say how `finished` has each filtration."""
        self.module, self.bottom, self.tables = module, bottom, tables
        self._finished, self._ideals, self.rank = finished, ideals, finished.rank

    def differentials(self, s: int, t: int) -> Words:
        rows, tables = self._finished.differentials(s, t), self.tables
        held = profile_modulo(ideal_at(self._ideals, s), self.module.profile)
        if held.generators == tables.algebra.generators:
            return rows
        targets = range(self.bottom + s - 1, t)
        ranks = np.array([self.rank(s - 1, lower) for lower in targets], np.int64)
        block_words, by_target = (held.dimensions + 63) >> 6, slice(len(ranks), 0, -1)
        if len(rows) and rows.shape[1] != ranks @ block_words[by_target]:
            place = Bidegree(s, t)
            raise ResidualError(f"the differentials of {place} do not fit the ranks below them")
        monomials, first = tables.basis
        places = tables.memo("places", str(held), lambda: positions(index_table(held), monomials))
        result = np.zeros((len(rows), ranks @ tables.block_words[by_target]), np.uint64)
        project(
            np.require(rows, requirements=["C", "A", "W"]),
            ranks,
            places,
            first,
            block_words,
            result,
        )
        return result


class QuotientComplex:
    """The filtrations of a projection, which own what its zero steps keep in the cache."""

    def __init__(self, projection: Projection, box: Box) -> None:
        module, bottom = projection.module, projection.bottom
        self.tables, self._box = projection.tables, box
        self.trivial = subalgebra_named("trivial", self.tables.algebra.profile)
        self.filtrations = [Filtration(projection, module, bottom, None)]
        while len(self.filtrations) <= box.max_s:
            self.filtrations.append(Filtration(projection, module, bottom, self.filtrations[-1]))
        weakref.finalize(self, self.tables.backend.cache.drop_later, self.filtrations)

    def below(self, window: Window) -> Differential:
        """The differential on F_(s-1), for a window of F_s."""
        return Differential.below(self.tables, self.filtrations[window.s - 1], window)

    def so_far(self, window: Window) -> Differential:
        """The differential on F_s, before a window of it is resolved."""
        return Differential.so_far(self.tables, self.filtrations[window.s], window, self.trivial)

    def release(self, s: int, frontier: int, is_last: bool) -> None:
        """Free what was kept for the sake of F_s, which is finished below the degree `frontier`.

        If it `is_last` of the filtrations that use this quotient, its own matrices go at its end.
        """
        below, cache = self.filtrations[s - 1], self.tables.backend.cache
        if frontier > self._box.stem + s:
            cache.drop_all(below)
            if is_last:
                cache.drop_all(self.filtrations[s])
        for item in cache.items_of(below):
            if item.kind == FACTORISATION and below.origin + item.degree < frontier:
                cache.drop(below, item)
