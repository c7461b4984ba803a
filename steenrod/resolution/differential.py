"""The free module F_s and its differential, as far as one task may know them.

Arrays are indexed by the *relative degree*: t less the lowest degree in which F_(s-1) can be
nonzero. So they are only as long as the range of stems, however high the filtration is.
"""

import copy
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from steenrod.arrays import Ints, Words
from steenrod.device.cache import Spill
from steenrod.errors import ResidualError
from steenrod.grading import Bidegree
from steenrod.jit.decorators import brief_kernel
from steenrod.modules.module import Module
from steenrod.resolution.finished import Finished
from steenrod.resolution.rule import is_valid_for
from steenrod.resolution.subalgebra import Subalgebra
from steenrod.resolution.tables import AlgebraTables
from steenrod.resolution.windows import Window

DIFFERENTIALS, MULTIPLES, FACTORISATION, QUOTIENT_MATRICES, SOLVERS = range(5)
DIAGONAL_BLOCK, BORDERED_SOLVER, DEEP_MULTIPLES = range(5, 8)
OF_ONE_DEGREE = FACTORISATION, DIAGONAL_BLOCK, BORDERED_SOLVER  # freed as the windows move on


class Cached(NamedTuple):
    """The name under which a filtration keeps something in the backend's cache."""

    kind: int  # one of the constants above
    subalgebra: str = ""
    degree: int = 0  # relative
    known: int = 0  # for SOLVERS, the last degree that they cover


class Filtration:
    """The finished part of F_s. It owns the entries for F_s in the backend's cache."""

    def __init__(
        self, finished: Finished, module: Module, bottom: int, below: "Filtration | None"
    ) -> None:
        self.s: int = below.s + 1 if below else 0
        self.module, self.below = module, below
        self.origin = bottom + self.s - 1  # the degree t whose relative degree is 0
        self.lock = threading.RLock()
        # The free rows of each factorisation as bits, by subalgebra and t. They outlive the cache.
        self.free_rows: dict[tuple[str, int], Words] = {}
        self.ranks_found: dict[int, int] = {}  # by t, from the zero steps that this engine took
        self._finished = finished
        self._ranks = np.zeros(1, np.int64)

    def ranks(self, through: int) -> Ints:
        """The ranks through the degree t = `through`, by relative degree."""
        known = self._ranks
        if missing := range(self.origin + len(known), through + 1):
            more = [self._finished.rank(self.s, t) for t in missing]
            known = self._ranks = np.concatenate([known, np.array(more, np.int64)])
        return known[: max(through + 1 - self.origin, 0)]

    def differentials(self, degree: int) -> Words:
        """The finished differentials of one relative degree."""
        return self._finished.differentials(self.s, self.origin + degree)

    def is_resolved_by(self, subalgebra: Subalgebra, t: int) -> bool:
        """Whether the zero step under this subalgebra gives the right generators in degree t."""
        return is_valid_for(self.module, subalgebra, self.s, t)


@brief_kernel
def _block_starts(target_ranks: Ints, block_words: Ints) -> Ints:
    size = len(target_ranks)
    result = np.zeros((size, size), np.int64)
    for degree in range(size):
        for lower in range(degree):
            size_of_blocks = target_ranks[lower] * block_words[degree - lower]
            result[degree, lower + 1] = result[degree, lower] + size_of_blocks
    return result


class Differential:
    """The map d: F_s -> F_(s-1) through some degree, on the generators through some degree.

    Later generators are left out even if they happen to be finished, so that nothing depends on
    how far other tasks have come.
    """

    def __init__(
        self,
        tables: AlgebraTables,
        filtration: Filtration,
        through: int,
        sources: int,
        targets: int,
    ) -> None:
        """Cover the degrees t <= `through`, with the generators of F_s through degree `sources`
        and those of F_(s-1) through degree `targets`."""
        self.tables, self.backend, self.filtration = tables, tables.backend, filtration
        self.origin = filtration.origin
        self.last, self.known = through - self.origin, max(sources - self.origin, 0)  # relative
        self.ranks, self.target_ranks = np.zeros((2, self.last + 1), np.int64)
        self.ranks[: self.known + 1] = filtration.ranks(self.origin + self.known)
        if filtration.below:
            below = filtration.below.ranks(targets)[self.origin - filtration.below.origin :]
            self.target_ranks[: len(below)] = below

    @classmethod
    def finished(cls, tables: AlgebraTables, filtration: Filtration, t: int) -> "Differential":
        """The differential through degree t, with all of its generators."""
        return cls(tables, filtration, through=t, sources=t, targets=t - 1)

    @classmethod
    def below(cls, tables: AlgebraTables, filtration: Filtration, window: Window) -> "Differential":
        """The differential whose cycles a window of the next filtration must hit.

        The resolution is minimal, so no cycle involves a generator of its own degree.
        """
        t = window.stop - 1
        return cls(tables, filtration, through=t, sources=t - 1, targets=t - 2)

    @classmethod
    def so_far(
        cls, tables: AlgebraTables, filtration: Filtration, window: Window, subalgebra: Subalgebra
    ) -> "Differential":
        """The differential on the generators that the zero step of its own window may rely on."""
        t = window.stop - 1
        sources = max(t - subalgebra.window, filtration.origin)
        if subalgebra.is_ideal:
            sources = window.start - 1
        return cls(tables, filtration, through=t, sources=sources, targets=t - 1)

    def only(self, degrees: slice) -> "Differential":
        """The restriction to the generators of these relative degrees."""
        part = copy.copy(self)
        part.ranks = np.zeros_like(self.ranks)
        part.ranks[degrees] = self.ranks[degrees]
        return part

    def into(self, degrees: slice) -> "Differential":
        """The projection onto the targets of these relative degrees. Its `block_starts` stay."""
        part = copy.copy(self)
        part.block_starts, part.target_ranks = self.block_starts, np.zeros_like(self.target_ranks)
        part.target_ranks[degrees] = self.target_ranks[degrees]
        return part

    @cached_property
    def block_starts(self) -> Ints:
        """Entry (e, f) is the word at which the targets of degree f start, in a d(x) of degree e.

        Entry (e, e) is the length of that d(x).
        """
        return _block_starts(self.target_ranks, self.tables.block_words)

    def element_words(self, with_units: bool) -> Ints:
        """The length of an element of F_s in each relative degree.

        Unless `with_units`, it has no blocks for the generators of its own degree.
        """
        block_words = self.tables.block_words[: self.last + 1].copy()
        block_words[0] = with_units
        return np.convolve(self.ranks, block_words)

    def checked_differentials(self, degree: int) -> Words:
        """The differentials of one relative degree. Kernels trust their size, so it is checked."""
        rows = np.require(self.filtration.differentials(degree), np.uint64, ["C", "A", "W"])
        if rows.shape != (self.ranks[degree], self.block_starts[degree, degree]):
            bidegree = Bidegree(self.filtration.s, self.origin + degree)
            raise ResidualError(f"the differentials of {bidegree} do not fit the ranks below them")
        return rows

    def recall(self, item: Cached) -> Any:
        """What the filtration has in the cache under this name, or None."""
        return self.backend.cache.get(self.filtration, item)

    def keep(self, item: Cached, value: Any, spill: Spill | None = None) -> None:
        self.backend.cache.put(self.filtration, item, value, spill)

    def forget(self, *items: Cached) -> None:
        self.backend.cache.drop(self.filtration, *items)

    @contextmanager
    def building(self) -> Iterator[None]:
        """One task at a time builds a filtration's cached values, so that none is built twice."""
        lock = self.filtration.lock
        if not lock.acquire(blocking=False):
            with self.backend.resting():
                lock.acquire()
        try:
            yield
        finally:
            lock.release()
