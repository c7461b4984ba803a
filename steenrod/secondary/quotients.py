"""The higher components of the homotopy, which are needed only over a small quotient of A.

Let Q be the quotient by one of the ideals of a ranks-only run. If Q ⊗ F is exact at F_k in every
degree of the range, then any solution of d h = h d + A(d, d d) in Q ⊗ F_k differs from the true one
by a boundary. That has no unit coefficient, and the next component can absorb it. The same holds in
each higher filtration, so none of them needs more of h, of d or of B0 than their images over Q.
"""

import weakref
from collections.abc import Mapping
from functools import cache

import numpy as np

from steenrod.algebra.basis import MilnorBasis, index_table, positions
from steenrod.algebra.monomials import GENERATOR_DEGREE
from steenrod.algebra.profile import STEENROD, Profile
from steenrod.arrays import Ints, Words
from steenrod.errors import ResidualError
from steenrod.grading import Bidegree
from steenrod.maps.resolutions import FreeResolution
from steenrod.modules.module import Module
from steenrod.resolution import algorithm
from steenrod.resolution.differential import Differential, Filtration
from steenrod.resolution.factor.on_device import DeviceFactors
from steenrod.resolution.quotient.rows import project
from steenrod.resolution.subalgebra import Subalgebra
from steenrod.resolution.sweep.state import LaneSweep
from steenrod.resolution.tables import AlgebraTables


@cache
def _projection_tables(large: Profile, small: Profile, top: int) -> tuple[Ints, Ints, Ints]:
    """The arguments of `project`, moved up a degree so that they cover unit coefficients too."""
    basis = MilnorBasis(small, top)
    block_words = (large.dimensions[: top + 1] + 63) >> 6
    places = positions(index_table(large), basis.words)
    return places, np.append(0, basis.first), np.append(0, block_words)


def projected(rows: Words, ranks: Ints, large: Profile, small: Profile, top: int) -> Words:
    """Elements over an algebra, as elements over a quotient of it.

    `ranks` are those of the free module, in the at most top + 1 degrees through that of the rows.
    """
    widths = [
        int(ranks[::-1] @ ((each.dimensions[: len(ranks)] + 63) >> 6)) for each in (large, small)
    ]
    if len(ranks) > top + 1 or rows.shape[1] != widths[0]:
        raise ResidualError("an element does not fit the ranks of its module")
    result = np.zeros((len(rows), widths[1]), np.uint64)
    given = np.require(rows, requirements=["C", "A", "W"])
    project(given, ranks, *_projection_tables(large, small, top), result)
    return result


class QuotientResolution:
    """A `Finished` over a quotient of A. It remembers the differentials that it has read."""

    def __init__(self, whole: FreeResolution, algebra: Profile, top: int) -> None:
        self._whole, self._algebra, self._top = whole, algebra, top
        self.rank = whole.finished.rank
        self._read: dict[int, dict[int, Words]] = {}

    def differentials(self, s: int, t: int) -> Words:
        if t not in (read := self._read.setdefault(s, {})):
            ranks = np.append(self.ranks_through(s - 1, t - 1), 0)
            rows = self._whole.finished.differentials(s, t)
            try:
                read[t] = projected(rows, ranks, STEENROD, self._algebra, self._top)
            except ResidualError:
                raise ResidualError(
                    f"the differentials of {Bidegree(s, t)} do not fit the ranks below them"
                ) from None
        return read[t]

    def ranks_through(self, s: int, t: int) -> Ints:
        """The ranks of F_s, from the lowest degree that it can have through t."""
        return self._whole.ranks(s)[: max(t - s - self._whole.bottom + 1, 0)]

    def forget_outside(self, filtrations: range) -> None:
        self._read = {s: rows for s, rows in self._read.items() if s in filtrations}


class QuotientLift:
    """Solves d u = y in Q ⊗ F, with the matrices of d itself. `tables` are those of Q."""

    def __init__(
        self, module: Module, finished: QuotientResolution, algebra: Profile, tables: AlgebraTables
    ) -> None:
        self._module, self._finished, self._tables = module, finished, tables
        # No subalgebra is valid over Q. One whose generator lies beyond the tables is trivial in
        # effect, and still has its multiples tabulated.
        beyond = tuple(g for g in algebra.generators if GENERATOR_DEGREE[g] > tables.top)
        self._trivial = Subalgebra("beyond the tables", algebra, beyond[-1:], None)
        self._filtrations: list[Filtration] = []
        weakref.finalize(self, tables.backend.cache.drop_later, self._filtrations)

    def __call__(self, s: int, boundaries: Mapping[int, Words]) -> dict[int, Words]:
        filtrations, module = self._filtrations, self._module
        while len(filtrations) <= s:
            below = filtrations[-1] if filtrations else None
            filtrations.append(Filtration(self._finished, module, module.bottom, below))
        differential = Differential.finished(self._tables, filtrations[s], max(boundaries))
        factors = DeviceFactors(differential, self._trivial, None)
        return algorithm.lift(LaneSweep(factors, boundaries, lifting=True))

    def release(self, s: int) -> None:
        """Free the matrices of F_s."""
        for filtration in self._filtrations[s : s + 1]:
            self._tables.backend.cache.drop_all(filtration)
