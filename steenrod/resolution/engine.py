"""The engine for the classical p = 2. It runs algorithm.py, and keeps what windows share."""

import threading
import weakref
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import Future

import numpy as np

from steenrod.algebra.mod2 import Mod2Algebra
from steenrod.arrays import Words
from steenrod.device.backend import Backend
from steenrod.errors import InputError, ResidualError
from steenrod.grading import Bidegree, Box
from steenrod.modules.module import Module
from steenrod.resolution import algorithm
from steenrod.resolution.appetite import leaving_room_for_solvers, window_bytes
from steenrod.resolution.bordered.steps import BorderedFactors
from steenrod.resolution.box_engine import BoxEngine
from steenrod.resolution.cover import cover, lift_from_module
from steenrod.resolution.differential import OF_ONE_DEGREE, Differential, Filtration
from steenrod.resolution.factor.factoriser import Offload
from steenrod.resolution.factor.on_device import DeviceFactors
from steenrod.resolution.factors import Factors, Inexactness, wrong_generators
from steenrod.resolution.finished import Differentials, Finished
from steenrod.resolution.quotient.on_host import HostFactors
from steenrod.resolution.quotient.projection import Projection, QuotientComplex
from steenrod.resolution.quotient.starred import StarredFactors
from steenrod.resolution.rule import RULE, subalgebra_at, subalgebra_for_lifts
from steenrod.resolution.subalgebra import UNLIMITED, Subalgebra, subalgebra_named
from steenrod.resolution.summands import (
    Decomposition,
    MixedGeneratorError,
    SummandResolution,
    summand_of_each_cell,
    summand_on,
)
from steenrod.resolution.sweep.state import LaneSweep
from steenrod.resolution.tables import AlgebraTables
from steenrod.resolution.windows import Window, first_degree_in_use

__all__ = ["Engine", "Offload"]

TABLES_AT_ONCE = 16  # degrees: enough to share between threads, and no task waits for more


class Engine(BoxEngine[Module]):
    """Resolves a module over the mod 2 Steenrod algebra or a subalgebra, on lanes of bits."""

    takes_sums_apart = True  # That needs the differentials of every lower filtration.
    shares_free_rows = False  # whether other workers want those of F_s after each of its windows

    def __init__(
        self,
        module: Module,
        box: Box,
        finished: Finished,
        backend: Backend,
        whole: "Engine | None" = None,
    ) -> None:
        """`whole` is given if the module is a summand of another engine's module."""
        super().__init__(module, box, finished, backend)
        self.rule: str = getattr(finished, "rule", RULE)
        self.offload: Offload | None = None
        self._bottom: int = whole._bottom if whole else module.bottom
        top = max(box.stem - self._bottom, 0) + 2  # the highest relative degree of any step
        self.tables: AlgebraTables = (
            whole.tables if whole else AlgebraTables(backend, Mod2Algebra(module.profile), top)
        )
        self._filtrations: list[Filtration] = []
        self._quotients: dict[str, QuotientComplex] = {}  # by the name of a starred ideal
        self._lock = threading.Lock()
        weakref.finalize(self, backend.cache.drop_later, self._filtrations)
        self._summands: list[Engine] = []
        may_split = self.takes_sums_apart and not whole and not module.killed
        if may_split and (cells := summand_of_each_cell(module)).any():
            self._decomposition = Decomposition(module, cells, finished, self.tables)
            for number in range(self._decomposition.count):
                summand = summand_on(module, np.flatnonzero(cells == number).tolist())
                part = SummandResolution(self._decomposition, number)
                self._summands.append(Engine(summand, box, part, backend, whole=self))

    def start_tables(self, stem: int) -> Future[object]:
        """Start to build the action tables beside the first tasks.

        If that fails, a task that needs them tries again.
        """
        actions, top = self.tables.actions, stem - self.module.bottom + 2
        tops = range(top % TABLES_AT_ONCE, top + 1, TABLES_AT_ONCE)
        return self.backend.submit(lambda: list(map(actions.through, tops)))

    def resolve_window(self, window: Window) -> Differentials:
        if window.s and (summands := self._summands):
            try:
                return self._resolve_by_summand(window, summands)
            except MixedGeneratorError:
                self._summands = []
        return super().resolve_window(window)

    def wanted_share(self, window: Window) -> float:
        """The part of the memory with which a window that is ready would rebuild nothing."""
        if window.s < 2:
            return 0.0
        subalgebra = self.subalgebra(window.subalgebra)
        wanted = window_bytes(self.below(window), subalgebra, subalgebra.is_on_host)
        return wanted / max(self.tables.spare_bytes, 1) / max(len(self._summands), 1)

    @property
    def ranks_found(self) -> dict[Bidegree, int]:
        """The ranks that this engine's zero steps gave, to be compared with the saved ranks."""
        found: Counter[Bidegree] = Counter()
        for engine in self._summands:
            found.update(engine.ranks_found)
        for filtration in self._filtrations:
            for t, rank in filtration.ranks_found.copy().items():
                found[Bidegree(filtration.s, t)] = rank
        return dict(found)

    def needed_ranks(self, window: Window) -> tuple[int, ...]:
        """How many generators each degree of the window needs, by the zero step alone."""
        if window.s == 0 or self._is_killed_in(window):
            return tuple(map(len, self.resolve_window(window).values()))
        found = self.factors_below(window).zero_step(self.so_far(window), window.degrees)
        return tuple(len(found.get(t, ())) for t in window.degrees)

    def inexactness(self, window: Window) -> dict[int, Inexactness]:
        """Compare the cycles of F_(s-1) with the image of F_s, in some finished degrees."""
        above = Differential.finished(self.tables, self.filtration(window.s), window.stop - 1)
        found = self.factors_below(window).inexactness(above, window.degrees)
        if self._is_killed_in(window):  # a cofibre is meant to miss one cycle
            homology, spare = found[window.start]
            found[window.start] = Inexactness(homology - 1, spare)
        return found

    def lift(self, s: int, boundaries: Mapping[int, Words]) -> dict[int, Words]:
        """For elements y of F_(s-1) in each degree t, find elements u of F_s with d u = y.

        Here an element has a block for every generator through degree t. For s = 0, y lies in M.
        """
        for t in boundaries:
            self.finished.rank(s, t)
            self._check_inside(s, t)
        by_subalgebra: dict[str, dict[int, Words]] = {}
        result = {}
        for t, rows in boundaries.items():
            if t < self.module.bottom + s:
                if rows.any():
                    raise ResidualError(
                        f"an element to lift into {Bidegree(s, t)} is not a boundary"
                    )
                result[t] = np.zeros((len(rows), 0), np.uint64)
            elif s == 0:
                result[t] = lift_from_module(self.module, self.finished, self.tables, t, rows)
            else:
                name = subalgebra_for_lifts(self.module, s, t, self.rule).name
                by_subalgebra.setdefault(name, {})[t] = rows
        for name, group in by_subalgebra.items():
            differential = Differential.finished(self.tables, self.filtration(s), max(group))
            factors = self._factors(differential, self.subalgebra(name))
            found = algorithm.lift(LaneSweep(factors, group, lifting=True))
            result.update(_in_every_degree(found, list(group), differential, with_units=True))
        return result

    def release(self, s: int, frontier: int) -> None:
        for engine in self._summands:
            engine.release(s, frontier)
        for quotient in self._quotients.copy().values():
            quotient.release(s, frontier, is_last=s == self.box.max_s)
        below, cache = self.filtration(s - 1), self.backend.cache
        if frontier > self.box.stem + s:
            cache.drop_all(below)
            cache.drop_all(below.below)  # a bordered factorisation may have read it again
            return
        items = [item for item in cache.items_of(below) if item.kind in OF_ONE_DEGREE]
        for name in {item.subalgebra for item in items}:
            first = first_degree_in_use(frontier, self.subalgebra(name)) - below.origin
            cache.drop(below, *[i for i in items if i.subalgebra == name and i.degree < first])

    def subalgebra(self, name: str) -> Subalgebra:
        return subalgebra_named(name, self.module.profile)

    def filtration(self, s: int) -> Filtration:
        with self._lock:
            while len(self._filtrations) <= s:
                below = self._filtrations[-1] if self._filtrations else None
                self._filtrations.append(
                    Filtration(self.finished, self.module, self._bottom, below)
                )
        return self._filtrations[s]

    def below(self, window: Window) -> Differential:
        """The differential on F_(s-1), for a window of F_s."""
        self._check_inside(window.s, window.stop - 1)
        return Differential.below(self.tables, self.filtration(window.s - 1), window)

    def so_far(self, window: Window) -> Differential:
        """The differential on F_s, before a window of it is resolved."""
        subalgebra = self.subalgebra(window.subalgebra)
        if len(window.degrees) > subalgebra.window:
            raise InputError(f"{window} is longer than its subalgebra allows")
        return Differential.so_far(self.tables, self.filtration(window.s), window, subalgebra)

    def factors_below(self, window: Window) -> Factors:
        """The matrices of d on B\\F_(s-1), for a window of F_s."""
        return self._factors(self.below(window), self.subalgebra(window.subalgebra))

    def _factors(self, differential: Differential, subalgebra: Subalgebra) -> Factors:
        if subalgebra.is_on_host:
            return HostFactors(differential, subalgebra)
        if subalgebra.is_starred:
            quotient = self._quotient_by(subalgebra)
            return StarredFactors(differential, subalgebra, self.offload, quotient)
        if subalgebra.larger is not None:
            return BorderedFactors(differential, subalgebra, shares_free_rows=self.shares_free_rows)
        return DeviceFactors(differential, subalgebra, self.offload)

    def _quotient_by(self, ideal: Subalgebra) -> QuotientComplex:
        def build() -> AlgebraTables:
            assert ideal.quotient is not None
            return AlgebraTables(self.backend, Mod2Algebra(ideal.quotient), self.tables.top)

        tables = self.tables.memo("quotient algebra", ideal.name, build)
        with self._lock:
            if ideal.name not in self._quotients:
                projection = Projection(self.finished, self.module, self._bottom, (), tables)
                self._quotients[ideal.name] = QuotientComplex(projection, self.box)
            return self._quotients[ideal.name]

    def _resolve(self, window: Window) -> Differentials:
        below = self.factors_below(window)
        with leaving_room_for_solvers(below.differential, below.subalgebra):
            found = new_differentials(below, self.so_far(window), window.degrees)
        return window_result(window, below, found)

    def _cover(self, t: int) -> Words:
        return cover(self.module, t)

    def _note_ranks(self, s: int, found: Mapping[int, Words]) -> None:
        self.filtration(s).ranks_found.update((t, len(rows)) for t, rows in found.items())

    def _resolve_without_killed(self, window: Window) -> Words:
        assert self.module.killed
        (s, t, values), module = self.module.killed, self.module.uncut
        engine = Engine(module, self.box, self.finished, self.backend, whole=self)
        name = subalgebra_at(module, s, t, self.rule).name
        rows = engine.resolve_window(Window(s, t, t + 1, name))[t].copy()
        if len(rows) != len(values):
            raise wrong_generators(Bidegree(s, t))
        nonzero = np.flatnonzero(values)
        rows[nonzero] ^= rows[nonzero[-1]].copy()
        return np.delete(rows, nonzero[-1], axis=0)

    def _resolve_by_summand(self, window: Window, summands: list["Engine"]) -> Differentials:
        subalgebra, found = self.subalgebra(window.subalgebra), []
        for engine in summands:
            engine.offload = self.offload
            found.append(engine.resolve_window(window))
        if window.stop > self.box.stem + window.s:
            self._decomposition.forget(window.s - 1)
        merged = self._decomposition.merged
        return Differentials(
            {
                t: merged(window.s, t, subalgebra, [each[t] for each in found])
                for t in window.degrees
            }
        )

    def _can_halve(self, window: Window) -> bool:
        return self.subalgebra(window.subalgebra).window != UNLIMITED


def new_differentials(below: Factors, so_far: Differential, degrees: range) -> dict[int, Words]:
    """Run algorithm.py on lanes of bits. The ranks are noted before the sweep, which may fail."""

    def sweep_from(leading_parts: Mapping[int, Words]) -> LaneSweep:
        so_far.filtration.ranks_found.update((t, len(leading_parts.get(t, ()))) for t in degrees)
        return LaneSweep(below, leading_parts)

    return algorithm.resolve_window(below, so_far, degrees, sweep_from)


def window_result(window: Window, below: Factors, found: Mapping[int, Words]) -> Differentials:
    """The result of a window, given the differentials of those degrees that have generators."""
    return Differentials(_in_every_degree(found, list(window.degrees), below.differential, False))


def _in_every_degree(
    found: Mapping[int, Words], degrees: list[int], differential: Differential, with_units: bool
) -> dict[int, Words]:
    """Elements of the differential's source.

    A degree that has none gets an empty array of its width.
    """
    widths = differential.element_words(with_units).tolist()
    return {
        t: found[t] if t in found else np.zeros((0, widths[t - differential.origin]), np.uint64)
        for t in degrees
    }
