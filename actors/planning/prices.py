"""The time, memory and traffic of any task, on a worker that holds some of what it needs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from actors.core.tasks import Kind, Task
from actors.planning.growth import Floats
from actors.planning.sizes import below, recent
from actors.planning.work import Cached, Work

Table = list[list[float]]  # plain lists, since a scheduler reads single entries

TABLE_SHARE = 1 / 5  # of the budget: the engine tabulates fewer generators rather than take more
FACTOR_SHARE = 1 - 2 * TABLE_SHARE
UNMASKED = 2  # without the factorisation below it, a matrix has twice the columns
LEVELS_PER_REBUILD = 3  # a level uses about a third of the factorisations that its sweep does

# The terms of each kind of task: those for each degree, and those for the window.
LEAD = ("degrees",), ("windows", "quotient")
CONTRACT = ("state", "ideal_state", "seeds"), ("levels", "passes", "ideal_passes")
SOLVE = ("solves",), ("inverses",)
FINISH = "psi", "bits"


class Seconds(NamedTuple):
    sweeping: float  # all but elimination
    reducing: float

    @property
    def total(self) -> float:
        return self.sweeping + self.reducing


class ByBidegree(NamedTuple):
    """Seconds, if each bidegree builds only its own matrix."""

    sweeping: Floats
    reducing: Floats
    divisible: Floats  # the part of `sweeping` that several workers can share
    window: Floats  # paid besides, by a window that ends here
    sweep: Floats  # and by one that has a generator too


@dataclass(slots=True)
class HeldRow:
    factored: dict[str, int] = field(default_factory=dict)  # by subalgebra: bit n for stem n
    tabulated: dict[str, int] = field(default_factory=dict)  # by subalgebra: the stems below this
    nbytes: float = 0.0


@dataclass(slots=True)
class Holdings:
    """One worker's caches, as its past tasks have left them."""

    budget: float = float("inf")
    rows: dict[int, HeldRow] = field(default_factory=dict)  # least recently used first
    received: dict[int, int] = field(default_factory=dict)  # differentials, below this stem


_NOTHING = HeldRow()


class _Need(NamedTuple):
    """Of row s, the factorisations of stems start to stop, and the products below a stem."""

    s: int
    start: int
    stop: int
    tabulated: int

    @property
    def mask(self) -> int:
        return (1 << self.stop) - (1 << self.start)


def _sums(table: Floats) -> Table:
    """Entry n is the sum of the stems below n."""
    return np.pad(np.cumsum(table, axis=1), ((0, 0), (1, 0))).tolist()


def _runs(mask: int) -> Iterator[tuple[int, int]]:
    while mask:
        lowest = mask & -mask
        carried = mask + lowest
        yield lowest.bit_length() - 1, (carried & -carried).bit_length() - 1
        mask &= carried


class _CachedPrices:
    def __init__(self, cached: Cached, seconds: Mapping[str, float]) -> None:
        self.subalgebra = cached.subalgebra
        self.tabulate = _sums(cached.tabulate * seconds["tabulate"])
        self.expand = _sums(cached.expand * seconds["expand"] + cached.entries * seconds["entries"])
        self.expand_batch = (cached.expand_batch * seconds["expand"]).tolist()
        self.eliminate = _sums(cached.eliminate * seconds["eliminate"])
        self.table_bytes = _sums(cached.tabulate / 8)
        self.factor_bytes = _sums(cached.factor_bytes)


class _Phase(NamedTuple):
    by_degree: Table  # as sums
    by_window: Table  # by its last stem


class Prices:
    def __init__(self, work: Work, seconds: Mapping[str, float]) -> None:
        def phase(by_degree: tuple[str, ...], by_window: tuple[str, ...]) -> _Phase:
            return _Phase(_sums(self._weigh(*by_degree)), self._weigh(*by_window).tolist())

        self.work, self._seconds = work, seconds
        sizes = work.sizes
        self._bottom, self._stems = work.plan.bottom, sizes.stems
        self._lead, self._contract, self._solve = phase(*LEAD), phase(*CONTRACT), phase(*SOLVE)
        self._finish = _sums(self._weigh(*FINISH))
        self._cached = {name: _CachedPrices(c, seconds) for name, c in work.cached.items()}
        self._levels = work.levels.tolist()
        self._generators = _sums(sizes.ranks)
        self._differential_bytes = _sums(sizes.differential_bytes)
        self._residual_bytes = _sums(sizes.ranks * below(sizes.targets) / 8)

    def _weigh(self, *terms: str) -> Floats:
        return np.sum([self.work.tables[term] * self._seconds[term] for term in terms], axis=0)

    def stems_of(self, task: Task) -> tuple[int, int]:
        origin = self._bottom + task.s
        return task.start - origin, task.stop - origin

    def levels(self, task: Task) -> int:
        return int(self._levels[task.s][self.stems_of(task)[1] - 1])

    @cached_property
    def whole_box(self) -> float:
        """A rough total, by which two devices' prices can be compared."""
        costs = self.by_bidegree()
        return float((costs.sweeping + costs.reducing + (costs.window + costs.sweep) / 8).sum())

    def by_bidegree(self, budget: float = float("inf")) -> ByBidegree:
        work, seconds = self.work, self._seconds
        sweeping = self._weigh(*LEAD[0], *CONTRACT[0], *SOLVE[0], *FINISH)
        reducing, batches = np.zeros_like(sweeping), np.zeros_like(sweeping)
        for name, used in work.regions.items():
            cached, rows = work.cached[name], slice(len(used))
            expand = cached.expand * seconds["expand"] + cached.entries * seconds["entries"]
            sweeping[rows] += used * (expand + cached.tabulate * seconds["tabulate"])
            reducing[rows] += used * cached.eliminate * seconds["eliminate"]
            batches[rows] += used * cached.expand_batch * seconds["expand"]
            reach = min(cached.subalgebra.top + 1, used.shape[1])
            overflows = below(recent(cached.factor_bytes, reach)) > budget * FACTOR_SHARE
            rebuild = recent(expand + UNMASKED * cached.eliminate * seconds["eliminate"], reach)
            repeats = np.maximum(work.levels[rows] / LEVELS_PER_REBUILD, 1)
            batches[rows] += used * overflows * repeats * below(rebuild)
        window, sweep = self._weigh(*LEAD[1]) + batches, self._weigh(*CONTRACT[1], *SOLVE[1])
        tables = sweeping, reducing, self._weigh(*CONTRACT[0]), window, sweep
        return ByBidegree(*(table[:, : self._stems] for table in tables))

    def seconds(self, task: Task, held: Holdings) -> Seconds:
        sweeping, reducing = self.own_seconds(task), 0.0
        cached, room = self._cached[task.subalgebra], held.budget * FACTOR_SHARE
        for need in self._needs(task):
            s, name, repeats = need.s, task.subalgebra, 1.0
            row = held.rows.get(s, _NOTHING)
            missing = need.mask & ~row.factored.get(name, 0)
            tabulated = row.tabulated.get(name, 0)
            if cached.factor_bytes[s][need.stop] - cached.factor_bytes[s][need.start] > room:
                missing = need.mask
                if task.kind is Kind.FUSED:
                    repeats = max(self.levels(task) / LEVELS_PER_REBUILD, 1)
            if tabulated < need.tabulated:
                sweeping += cached.tabulate[s][need.tabulated] - cached.tabulate[s][tabulated]
            for start, stop in _runs(missing):
                expand = cached.expand[s][stop] - cached.expand[s][start]
                sweeping += repeats * (expand + cached.expand_batch[s][stop - 1])
                eliminate = cached.eliminate[s][stop] - cached.eliminate[s][start]
                reducing += repeats * eliminate * (1 if s == task.s else UNMASKED)
        return Seconds(sweeping, reducing)

    def own_seconds(self, task: Task) -> float:
        """Without what a worker could have cached."""
        s, kind, (start, stop) = task.s, task.kind, self.stems_of(task)
        fused = kind is Kind.FUSED
        # The chance that the window has a generator, and so a sweep.
        swept = min(self._generators[s][stop] - self._generators[s][start], 1) if fused else 1
        stages = 1 if fused else self._levels[s][stop - 1]
        seconds = 0.0
        if fused or kind is Kind.LEAD:
            sums, by_window = self._lead
            seconds += sums[s][stop] - sums[s][start] + by_window[s][stop - 1]
        for stage, (sums, by_window) in (
            (Kind.CONTRACT, self._contract),
            (Kind.SOLVE, self._solve),
        ):
            if fused or kind is stage:
                shared = (sums[s][stop] - sums[s][start]) / task.parts
                seconds += (shared + swept * by_window[s][stop - 1]) / stages
        if fused or kind is Kind.FINISH:
            seconds += self._finish[s][stop] - self._finish[s][start]
        return seconds

    def _needs(self, task: Task) -> list[_Need]:
        s, kind, (start, stop) = task.s, task.kind, self.stems_of(task)
        if s == 0 or kind is Kind.FINISH:
            return []
        subalgebra = self._cached[task.subalgebra].subalgebra
        if subalgebra.quotient is not None or kind is Kind.CONTRACT:
            return [_Need(s - 1, 0, 0, stop + 1)]
        reach = 0 if kind is Kind.LEAD else subalgebra.top
        needs = [_Need(s - 1, max(start + 1 - reach, 0), stop + 1, stop + 1)]
        if kind is not Kind.SOLVE:
            needs.append(_Need(s, start, stop, max(stop - subalgebra.window, 0)))
        return needs

    def hold(self, task: Task, held: Holdings) -> None:
        """Note what the task leaves in a worker's caches, and what it pushes out."""
        name, cached = task.subalgebra, self._cached[task.subalgebra]
        start, stop = self.stems_of(task)
        for s, through in ((task.s - 1, stop), (task.s, start)):
            held.received[s] = max(held.received.get(s, 0), through)
        for need in self._needs(task):
            row = held.rows[need.s] = held.rows.pop(need.s, HeldRow())
            kept = row.factored.get(name, 0) | need.mask
            if need.s != task.s and task.kind is Kind.FUSED:
                kept = kept >> need.start << need.start
            row.factored[name] = kept
            row.tabulated[name] = max(row.tabulated.get(name, 0), need.tabulated)
            sums, tables = cached.factor_bytes[need.s], cached.table_bytes[need.s]
            row.nbytes = sum(sums[b] - sums[a] for a, b in _runs(kept))
            row.nbytes += min(tables[row.tabulated[name]], held.budget * TABLE_SHARE)
        if task.kind is Kind.FUSED and stop == self._stems:
            held.rows.pop(task.s - 1, None)
        while len(held.rows) > 2 and sum(row.nbytes for row in held.rows.values()) > held.budget:
            del held.rows[next(iter(held.rows))]

    def working_bytes(self, task: Task) -> float:
        """What the task must hold at once if it is to build nothing twice."""
        s, stop = task.s, self.stems_of(task)[1]
        sums = self._cached[task.subalgebra].factor_bytes
        factored = sum(sums[n.s][n.stop] - sums[n.s][n.start] for n in self._needs(task))
        rows = self._differential_bytes[s][stop] + self._differential_bytes[max(s - 1, 0)][stop]
        return factored + rows + self.bytes_of_result(task) + self._residual(task)

    def bytes_to_send(self, task: Task, held: Holdings) -> float:
        start, stop = self.stems_of(task)
        total = 0.0
        for s, through in ((task.s - 1, stop), (task.s, start)):
            if s >= 0 and (received := held.received.get(s, 0)) < through:
                total += (
                    self._differential_bytes[s][through] - self._differential_bytes[s][received]
                )
        if task.kind is Kind.SOLVE:
            total += self._residual(task)
        elif task.kind is Kind.CONTRACT:
            total += self._corrections(task) / self.levels(task)
        elif task.kind is Kind.FINISH:
            total += self._corrections(task)
        return total

    def bytes_of_result(self, task: Task) -> float:
        if task.kind is Kind.CONTRACT:
            return self._residual(task) / task.parts
        if task.kind in (Kind.SOLVE, Kind.LEAD):
            return self._corrections(task) / self.levels(task) / task.parts
        return self._corrections(task)

    def _residual(self, task: Task) -> float:
        start, stop = self.stems_of(task)
        return self._residual_bytes[task.s][stop] - self._residual_bytes[task.s][start]

    def _corrections(self, task: Task) -> float:
        """Those of all levels are the differentials in another basis."""
        start, stop = self.stems_of(task)
        return self._differential_bytes[task.s][stop] - self._differential_bytes[task.s][start]
