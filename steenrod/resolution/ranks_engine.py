"""The engine of a ranks-only run, which sweeps only in the filtrations that no quotient serves.

A filtration without sweeps is resolved over the quotient algebra, as a module over a small algebra
would be. Its differentials are laid out as in finished.py, but with the basis of that quotient.
"""

import threading
from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial

import numpy as np

from steenrod.algebra.mod2 import Mod2Algebra
from steenrod.device.backend import Backend
from steenrod.errors import NotComputedError
from steenrod.grading import Bidegree, Box
from steenrod.modules.module import Module
from steenrod.resolution.appetite import window_bytes
from steenrod.resolution.box_engine import overflowing, within_memory
from steenrod.resolution.engine import Engine, new_differentials, window_result
from steenrod.resolution.factors import wrong_generators
from steenrod.resolution.finished import Differentials, Finished
from steenrod.resolution.quotient.on_device import PrunedFactors
from steenrod.resolution.quotient.on_host import HostFactors
from steenrod.resolution.quotient.projection import Projection, QuotientComplex
from steenrod.resolution.skipping import SWEPT, ideal_at, is_on_host, profile_modulo
from steenrod.resolution.tables import AlgebraTables
from steenrod.resolution.windows import Window


class QuotientEngine:
    """Resolves the filtrations that one ideal serves."""

    def __init__(
        self,
        module: Module,
        box: Box,
        finished: Finished,
        backend: Backend,
        ideals: Sequence[str],
        ideal: str,
    ) -> None:
        self._module, self._box, self._ideals = module, box, ideals
        algebra = Mod2Algebra(profile_modulo(ideal, module.profile))
        self._tables = AlgebraTables(backend, algebra, max(box.stem - module.bottom, 0) + 2)
        projection = Projection(finished, module, module.bottom, ideals, self._tables)
        self._complex = QuotientComplex(projection, box)
        self.filtrations, self._trivial = self._complex.filtrations, self._complex.trivial

    def resolve_window(self, window: Window) -> Differentials:
        """The leading parts of the differentials in every degree of the window."""
        backend, resolve = self._tables.backend, partial(self._resolve, window)
        frugal = partial(overflowing, backend, resolve) if backend.can_overflow else None
        result = within_memory(resolve, frugal)
        self.release(window.s, window.stop)
        return result

    def wanted_share(self, window: Window) -> float:
        """As in `Engine`."""
        below = self._complex.below(window)
        on_host = is_on_host(self._module, self._box, window.s, window.subalgebra)
        return window_bytes(below, self._trivial, on_host) / max(self._tables.spare_bytes, 1)

    def _resolve(self, window: Window) -> Differentials:
        on_host = is_on_host(self._module, self._box, window.s, window.subalgebra)
        differential, so_far = self._complex.below(window), self._complex.so_far(window)
        below = (HostFactors if on_host else PrunedFactors)(differential, self._trivial)
        found = new_differentials(below, so_far, window.degrees)
        for t, rows in below.foreseen.items() if isinstance(below, PrunedFactors) else ():
            if not np.array_equal(rows, found[t]):
                raise wrong_generators(Bidegree(window.s, t))
        return window_result(window, below, found)

    def release(self, s: int, frontier: int) -> None:
        """Free what was kept for the sake of F_s, which is finished below the degree `frontier`."""
        ideals = self._ideals
        is_last = s == self._box.max_s or ideal_at(ideals, s + 1) != ideal_at(ideals, s)
        self._complex.release(s, frontier, is_last)


class QuotientEngines:
    """The engine of each ideal of a run, made when it is first needed."""

    def __init__(
        self, module: Module, box: Box, finished: Finished, backend: Backend, ideals: Sequence[str]
    ) -> None:
        self._arguments, self.ideals = (module, box, finished, backend, ideals), ideals
        self._engines: dict[str, QuotientEngine] = {}
        self._lock = threading.Lock()

    def at(self, s: int) -> QuotientEngine:
        """The engine of a filtration without sweeps."""
        with self._lock:
            if (ideal := ideal_at(self.ideals, s)) not in self._engines:
                self._engines[ideal] = QuotientEngine(*self._arguments, ideal)
            return self._engines[ideal]

    @property
    def ranks_found(self) -> dict[Bidegree, int]:
        return {
            Bidegree(filtration.s, t): rank
            for engine in self._engines.copy().values()
            for filtration in engine.filtrations
            for t, rank in filtration.ranks_found.copy().items()
        }


class RanksEngine:
    """Resolves a module within a box, given the ideal of each filtration, as in skipping.py."""

    def __init__(
        self, module: Module, box: Box, finished: Finished, backend: Backend, ideals: Sequence[str]
    ) -> None:
        self.backend, self._arguments = backend, (module, box, finished, backend)
        self._quotients = QuotientEngines(module, box, finished, backend, ideals)
        self._last_swept = min(list(ideals).count(SWEPT) - 1, box.max_s)
        self._sweeping: Engine | None = None
        self._swept_ranks: dict[Bidegree, int] = {}  # of a sweeping engine that was given up
        self._lock = threading.Lock()

    def start_tables(self, stem: int) -> Future[object]:
        if self._has_swept_all():
            return self.backend.submit(lambda: None)
        return self._sweeping_engine().start_tables(stem)

    def resolve_window(self, window: Window) -> Differentials:
        if window.s <= self._last_swept:
            return self._sweeping_engine().resolve_window(window)
        with self._lock:  # The tables of the whole algebra can be a third of a card.
            if self._sweeping and self._has_swept_all():
                self._swept_ranks |= self._sweeping.ranks_found
                self._sweeping = None
        return self._quotients.at(window.s).resolve_window(window)

    def wanted_share(self, window: Window) -> float:
        """As in `Engine`."""
        is_swept = window.s <= self._last_swept
        engine = self._sweeping_engine() if is_swept else self._quotients.at(window.s)
        return engine.wanted_share(window)

    @property
    def ranks_found(self) -> dict[Bidegree, int]:
        with self._lock:
            swept = self._swept_ranks | (self._sweeping.ranks_found if self._sweeping else {})
        return swept | self._quotients.ranks_found

    def _sweeping_engine(self) -> Engine:
        with self._lock:
            self._sweeping = self._sweeping or Engine(*self._arguments)
            return self._sweeping

    def _has_swept_all(self) -> bool:
        _, box, finished, _ = self._arguments
        try:
            finished.rank(self._last_swept, box.stem + self._last_swept)
        except NotComputedError:
            return False
        return True
