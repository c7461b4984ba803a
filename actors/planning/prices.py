"""The time, memory and traffic of any task, on a worker that holds some of what it needs."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from actors.core.tasks import Kind, Task, rows_read_by
from actors.planning.growth import Floats
from actors.planning.holdings import ALL, Key, Need, runs, stems_between
from actors.planning.model import Overheads
from actors.planning.sizes import below
from actors.planning.work import ACTION_BYTES, Cached, Work

Table = Sequence[Sequence[float]]

Masks = Mapping[Key, int]  # the stems whose masks the coordinator has, for relayed tasks
NO_MASKS: Masks = {}
NO_OVERHEADS = Overheads()

TABLE_SHARE = 1 / 5  # of the budget: the engine tabulates fewer generators rather than take more
UNMASKED = 2  # without the factorisation below it, a matrix has twice the columns
BUILDING = 2  # the room that it takes besides while it is made, in matrices
STEP_LEVELS = 2  # a task that is only part of a window plans for as long as so many levels do

WHOLE = Kind.FUSED, Kind.SWEEP  # these run every level
CONTRACTING = *WHOLE, Kind.CONTRACT
LEADING = Kind.FUSED, Kind.LEAD, Kind.IMAGE

# The terms of each kind of task: those for each degree, and those for the window.
LEAD = ("degrees",), ("windows",)
CONTRACT = ("state", "ideal_state", "seeds"), ("levels", "passes", "ideal_passes")
SOLVE = ("solves",), ("inverses",)
FINISH = "psi", "bits"


class ByBidegree(NamedTuple):
    """Seconds, if each bidegree builds only its own matrix."""

    sweeping: Floats
    reducing: Floats
    divisible: Floats  # the part of `sweeping` that several workers can share
    window: Floats  # paid besides, by a window that ends here
    sweep: Floats  # and by one that has a generator too


def as_table(table: Floats) -> Table:
    """A scheduler reads single entries, for which a view is twice as quick as an array."""
    return [row.data for row in np.ascontiguousarray(table)]


def sums_of(table: Floats) -> Table:
    """Entry n is the sum of the stems below n."""
    sums = np.zeros((len(table), table.shape[1] + 1))
    np.cumsum(table, axis=1, out=sums[:, 1:])
    return as_table(sums)


def _sum_over(sums: Sequence[float], stems: int) -> float:
    """As over `runs`, which would take twice as long."""
    total = 0.0
    while stems:
        stop = stems.bit_length()
        start = (stems ^ (1 << stop) - 1).bit_length()
        total += sums[stop] - sums[start]
        stems &= (1 << start) - 1
    return total


def _expanding(cached: Cached, seconds: Mapping[str, float]) -> Floats:
    if cached.subalgebra.quotient is not None:  # the host goes through these one by one
        return cached.quotient * seconds["quotient"] + seconds["degrees"]
    return cached.expand * seconds["expand"] + cached.entries * seconds["entries"]


class CachedPrices:
    """Of what a worker keeps under one subalgebra. All but `expand_batch` are sums."""

    def __init__(self, cached: Cached, seconds: Mapping[str, float]) -> None:
        self.subalgebra = cached.subalgebra
        self.tabulate = sums_of(cached.tabulate * seconds["tabulate"])
        self.table_bytes = sums_of(cached.tabulate / 8)
        self.expand = sums_of(_expanding(cached, seconds))
        self.expand_batch = as_table(cached.expand_batch * seconds["expand"])
        self.eliminate = sums_of(cached.eliminate * seconds["eliminate"])
        self.factor_bytes = sums_of(cached.factor_bytes)
        self.inverse_bytes = sums_of(cached.inverse_bytes)
        self.kernel_bytes = sums_of(cached.kernel_bytes)
        self.afresh = sums_of(  # all three, without a mask
            cached.tabulate * seconds["tabulate"]
            + _expanding(cached, seconds)
            + cached.eliminate * seconds["eliminate"] * UNMASKED
        )

    def building(self, s: int, stems: int, masks: int) -> tuple[float, float, float]:
        """The seconds to expand these matrices and to eliminate them, and the bytes they leave."""
        expand, eliminate, sizes = self.expand[s], self.eliminate[s], self.factor_bytes[s]
        expanding = reducing = nbytes = 0.0
        for start, stop in runs(stems):
            expanding += expand[stop] - expand[start] + self.expand_batch[s][stop - 1]
            reducing += eliminate[stop] - eliminate[start]
            nbytes += sizes[stop] - sizes[start]
        if not stems & ~masks:
            return expanding, reducing, nbytes
        reducing += (UNMASKED - 1) * _sum_over(eliminate, stems & ~masks)
        return expanding, reducing, self.bytes_of(s, stems, masks)

    def bytes_of(self, s: int, stems: int, masks: int = ALL, kernels: int = ALL) -> float:
        """An inverse is square in the columns, and a kernel has a row of them for each cycle."""
        inverses = self.inverse_bytes[s]
        nbytes = _sum_over(inverses, stems)
        if unmasked := stems & ~masks:
            nbytes += (UNMASKED**2 - 1) * _sum_over(inverses, unmasked)
        return (
            nbytes + self.kernel_bytes_of(s, stems & kernels, masks) if stems & kernels else nbytes
        )

    def kernel_bytes_of(self, s: int, stems: int, masks: int) -> float:
        nbytes = _sum_over(self.kernel_bytes[s], stems)
        if unmasked := stems & ~masks:
            nbytes += (UNMASKED - 1) * _sum_over(self.kernel_bytes[s], unmasked)
        return nbytes

    def passing(self, s: int, stems: int, masks: int) -> float:
        """The room that the largest of these matrices takes besides, while it is made."""
        is_masked = masks >> stems.bit_length() - 1 & 1
        return BUILDING * self.largest(s, stems) * (1 if is_masked else UNMASKED)

    def largest(self, s: int, stems: int) -> float:
        stop = stems.bit_length()
        return self.factor_bytes[s][stop] - self.factor_bytes[s][stop - 1]


class _Phase(NamedTuple):
    by_degree: Table  # as sums
    by_window: Table  # by its last stem


class Prices:
    def __init__(
        self, work: Work, seconds: Mapping[str, float], overheads: Overheads = NO_OVERHEADS
    ) -> None:
        def phase(by_degree: tuple[str, ...], by_window: tuple[str, ...]) -> _Phase:
            return _Phase(sums_of(self._weigh(*by_degree)), as_table(self._weigh(*by_window)))

        self.work, self._seconds, self.overheads = work, seconds, overheads
        self.action_seconds: list[float] = (work.action_entries * overheads.action_entry).tolist()
        sizes = work.sizes
        self._bottom, self.stems = work.plan.bottom, sizes.stems
        self._lead, self._contract, self._solve = phase(*LEAD), phase(*CONTRACT), phase(*SOLVE)
        self._finish = sums_of(self._weigh(*FINISH))
        self._sweep = phase((*CONTRACT[0], *SOLVE[0], *FINISH), (*CONTRACT[1], *SOLVE[1]))
        self.step_seconds = STEP_LEVELS * seconds["levels"]
        self.cached = {name: CachedPrices(c, seconds) for name, c in work.cached.items()}
        self._levels = as_table(work.levels)
        self.generators = sums_of(sizes.ranks)
        self.row_bytes = sums_of(sizes.differential_bytes)
        self._residual_bytes = sums_of(sizes.ranks * below(sizes.targets) / 8)

    def _weigh(self, *terms: str) -> Floats:
        return np.sum([self.work.tables[term] * self._seconds[term] for term in terms], axis=0)

    def stems_of(self, task: Task) -> tuple[int, int]:
        origin = self._bottom + task.s
        return task.start - origin, task.stop - origin

    def room_in(self, memory: float) -> float:
        """What the action tables leave of a budget. A run that they do not fit would fail."""
        return max(memory - ACTION_BYTES * float(self.work.action_entries[-1]), 1.0)

    def action_tables(self, task: Task) -> float:
        """The seconds to build all of them that the task needs."""
        return self.action_seconds[task.stop - task.s - self._bottom - 1] if task.s else 0.0

    def levels(self, task: Task) -> int:
        return int(self._levels[task.s][self.stems_of(task)[1] - 1])

    @cached_property
    def whole_box(self) -> float:
        """A rough total, by which two devices' prices can be compared."""
        costs = self.by_bidegree()
        return float((costs.sweeping + costs.reducing + (costs.window + costs.sweep) / 8).sum())

    def quotients_afresh(self) -> Floats:
        """What a window that ends here pays besides, if it has a quotient and a cold worker."""
        total = np.zeros_like(self.work.levels)
        for name, used in self.work.regions.items():
            if (cached := self.work.cached[name]).subalgebra.quotient is not None:
                total[: len(used)] += used * np.cumsum(_expanding(cached, self._seconds), axis=1)
        return total[:, : self.stems]

    def by_bidegree(self) -> ByBidegree:
        work, seconds = self.work, self._seconds
        sweeping = self._weigh(*LEAD[0], *CONTRACT[0], *SOLVE[0], *FINISH)
        reducing, batches = np.zeros_like(sweeping), np.zeros_like(sweeping)
        for name, used in work.regions.items():
            cached, rows = work.cached[name], slice(len(used))
            expand = _expanding(cached, seconds)
            sweeping[rows] += used * (expand + cached.tabulate * seconds["tabulate"])
            reducing[rows] += used * cached.eliminate * seconds["eliminate"]
            batches[rows] += used * cached.expand_batch * seconds["expand"]
        window, sweep = self._weigh(*LEAD[1]) + batches, self._weigh(*CONTRACT[1], *SOLVE[1])
        tables = sweeping, reducing, self._weigh(*CONTRACT[0]), window, sweep
        return ByBidegree(*(table[:, : self.stems] for table in tables))

    def own_seconds(self, task: Task) -> float:
        """Without what a worker could have cached."""
        s, kind, origin = task.s, task.kind, self._bottom + task.s
        start, stop = task.start - origin, task.stop - origin
        seconds = 0.0 if kind is Kind.FUSED else self.step_seconds
        if kind is Kind.MASK or (kind is Kind.LEAD and task.degrees):
            return seconds
        if kind in LEADING:
            sums, by_window = self._lead
            seconds += (sums[s][stop] - sums[s][start]) / task.parts + by_window[s][stop - 1]
        if kind in WHOLE:
            sums, by_window = self._sweep
            # The chance that the window has a generator, and so a sweep.
            swept = min(self.generators[s][stop] - self.generators[s][start], 1)
            seconds += sums[s][stop] - sums[s][start] + swept * by_window[s][stop - 1]
        elif kind in (Kind.CONTRACT, Kind.SOLVE):
            sums, by_window = self._contract if kind is Kind.CONTRACT else self._solve
            shared = (sums[s][stop] - sums[s][start]) / task.parts
            fixed = by_window[s][stop - 1] / (task.parts if task.degrees else 1)
            seconds += (shared + fixed) / self._levels[s][stop - 1]
        elif kind is Kind.FINISH:
            seconds += self._finish[s][stop] - self._finish[s][start]
        return seconds

    def contraction(self, s: int, start: int, stop: int) -> tuple[float, float]:
        """Of one level of these degrees: what each part pays, and what the parts share."""
        (sums, by_window), origin = self._contract, self._bottom + s
        levels = self._levels[s][stop - origin - 1]
        fixed = self.step_seconds + by_window[s][stop - origin - 1] / levels
        return fixed, (sums[s][stop - origin] - sums[s][start - origin]) / levels

    def needs(self, task: Task, masks: Masks = NO_MASKS) -> list[Need]:
        s, kind, name, origin = task.s, task.kind, task.subalgebra, self._bottom + task.s
        if s == 0 or kind is Kind.FINISH:
            return []
        start, stop = task.start - origin, task.stop - origin
        subalgebra, key = self.cached[name].subalgebra, (s - 1, name)
        if kind is Kind.CONTRACT:
            return [Need(key, 0, stop + 1, False, 0)]
        window = stems_between(start, stop)
        if subalgebra.quotient is not None:  # its solves reach down to the first stem
            below = Need(key, stems_between(0, stop + 1), stop + 1, False, ALL, 0, False)
            own = Need((s, name), window, 0, True, ALL, window)
            return [below] if kind is Kind.SOLVE else [below, own]
        known = stop - subalgebra.window if stop > subalgebra.window else 0
        given = masks.get(key, 0) if task.degrees or kind is Kind.SWEEP else 0
        if task.degrees:
            stems = 0
            for t in task.degrees:
                stems |= 1 << t + 1 - origin
            if kind is Kind.IMAGE:
                return [Need((s, name), stems >> 1, known, True, ALL, stems >> 1)]
            return [Need(key, stems, known + 1, False, given, 0 if kind is Kind.SOLVE else stems)]
        reach = 0 if kind is Kind.LEAD else subalgebra.top
        stems = stems_between(start + 1 - reach if start >= reach else 0, stop + 1)
        below = Need(key, stems, stop + 1, False, given, 0 if kind is Kind.SOLVE else window << 1)
        if kind in (Kind.SOLVE, Kind.SWEEP):
            return [below]
        return [below, Need((s, name), window, known, True, ALL, window)]

    def most_working_bytes(self, task: Task) -> float:
        """A bound on `working_bytes` that is quick to find: all of two rows."""
        s, stop = task.s, task.stop - task.s - self._bottom
        factored, rows = self.cached[task.subalgebra].factor_bytes, self.row_bytes
        own = factored[s][stop] + rows[s][stop] + self._residual_bytes[s][stop]
        return own + factored[s - 1][stop + 1] + rows[s - 1][stop] if s else own

    def working_bytes(self, task: Task) -> float:
        """What the task must hold at once if it is to build nothing twice."""
        cached = self.cached[task.subalgebra]
        factored = sum(cached.bytes_of(n.key[0], n.stems, ALL, n.kernels) for n in self.needs(task))
        rows = sum(self.row_bytes[s][through] for s, through in self.rows_read(task))
        return factored + rows + self._corrections(task) + self.residual(task)

    def bytes_of_arguments(self, task: Task) -> float:
        if task.kind is Kind.SOLVE:
            return self.residual(task) + self._masks(task)
        if task.kind is Kind.CONTRACT:
            return self._corrections(task) / self.levels(task)
        if task.kind is Kind.IMAGE:
            return self._masks(task)
        return self._corrections(task) if task.kind is Kind.FINISH else 0.0

    def bytes_of_result(self, task: Task) -> float:
        if task.kind is Kind.CONTRACT:
            return self.residual(task) / task.parts
        if task.kind in (Kind.SOLVE, Kind.LEAD):
            return self._corrections(task) / self.levels(task) / (1 if task.degrees else task.parts)
        if task.kind in (Kind.MASK, Kind.IMAGE):
            return self._masks(task) if task.kind is Kind.MASK else 0.0
        return 0.0 if task.kind in (Kind.CHECK, Kind.CALIBRATE) else self._corrections(task)

    def rows_read(self, task: Task) -> list[tuple[int, int]]:
        """Each with the stem below which it is read."""
        start, stop = self.stems_of(task)
        own = stop if task.kind is Kind.CHECK else start
        return [(s, own if s == task.s else stop) for s in rows_read_by(task)]

    def _masks(self, task: Task) -> float:
        """A bit for each row of a matrix, which has about twice as many rows as columns."""
        stop = self.stems_of(task)[1]
        largest = self.cached[task.subalgebra].largest(task.s, 1 << stop - 1)
        return len(task.degrees) * (16 * largest) ** 0.5 / 8

    def residual(self, task: Task) -> float:
        start, stop = self.stems_of(task)
        return self._residual_bytes[task.s][stop] - self._residual_bytes[task.s][start]

    def _corrections(self, task: Task) -> float:
        """Those of all levels are the differentials in another basis."""
        start, stop = self.stems_of(task)
        return self.row_bytes[task.s][stop] - self.row_bytes[task.s][start]
