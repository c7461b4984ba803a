"""The time, memory and traffic of any task, apart from what its worker may have cached."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from actors.planning.cache_model import CacheKey, CacheNeed, first_stem_in_use
from actors.planning.cached_prices import CachedPrices, making_seconds
from actors.planning.counts import ACTION_BYTES, BITS_PER_BYTE, OperationCounts
from actors.planning.growth import Floats
from actors.planning.model import NO_OVERHEADS, Overheads
from actors.planning.stem_sets import ALL, StemTable, as_table, stems_between, sums_of
from actors.workloads.resolution.stages import FUSED, PART, Data, Kind, WindowTask
from steenrod.modp.subalgebras import BY_PIECE
from steenrod.resolution.skipping import ideal_at

# For each filtration and subalgebra, the set of stems whose masks the coordinator has.
KnownMasks = Mapping[CacheKey, int]
NO_MASKS: KnownMasks = {}

PLANNING_LEVELS = 2  # A task that is only part of a window plans for as long as so many levels do.
TYPICAL_WINDOW = 8  # degrees


class StepTerms(NamedTuple):
    """The terms of the cost model that a step pays for each degree, and once for its window."""

    by_degree: tuple[str, ...]
    by_window: tuple[str, ...] = ()


# A window that goes by pieces keeps nothing, and so pays here for what others find in the cache.
ZERO_STEP = StepTerms(
    ("degrees", "generators", "batches", "expand", "entries", "eliminate"),
    ("windows", "pieces", "tabulate"),
)
CONTRACT = StepTerms(
    ("state", "ideal_state", "seeds", "tensor_state", "tensor_seeds"),
    ("levels", "passes", "ideal_passes", "tensor_tables", "degree_tables"),
)
SOLVE = StepTerms(("solves",), ("inverses",))
FINISH = StepTerms(("psi", "tensor_psi", "bits"))
SWEEP = StepTerms(
    CONTRACT.by_degree + SOLVE.by_degree + FINISH.by_degree, CONTRACT.by_window + SOLVE.by_window
)


class StepSeconds(NamedTuple):
    """The seconds of a step: sums over lower stems, and what a window that ends at a stem pays."""

    by_degree: StemTable
    by_window: StemTable


class BidegreeSeconds(NamedTuple):
    """The seconds of each bidegree, if it builds only its own matrix."""

    sweeping: Floats  # all but elimination
    eliminating: Floats
    divisible: Floats  # the part of `sweeping` that several workers can share
    window: Floats  # what a window that ends here pays besides
    sweep: Floats  # what it pays further, if it has a generator


class Prices:
    """The counts of a box, weighed by the seconds that one device takes for each term."""

    def __init__(
        self,
        counts: OperationCounts,
        seconds: Mapping[str, float],
        overheads: Overheads = NO_OVERHEADS,
    ) -> None:
        self.counts, self._seconds, self.overheads = counts, seconds, overheads
        sizes = counts.sizes
        self._bottom, self.stems = counts.plan.bottom, sizes.stems
        self._zero_step, self._contract, self._solve, self._sweep = (
            StepSeconds(
                sums_of(self._weigh(terms.by_degree)), as_table(self._weigh(terms.by_window))
            )
            for terms in (ZERO_STEP, CONTRACT, SOLVE, SWEEP)
        )
        self._finish = sums_of(self._weigh(FINISH.by_degree))
        self._levels = as_table(counts.levels)
        self.planning_seconds = PLANNING_LEVELS * seconds["levels"]
        self.action_bytes = ACTION_BYTES * float(counts.action_entries[-1])
        # By stem, the seconds to build the action tables that far.
        self.action_seconds: list[float] = (counts.action_entries * overheads.action_entry).tolist()
        self.cached = {name: CachedPrices(each, seconds) for name, each in counts.cached.items()}
        # These three are sums over lower stems.
        self.generators = sums_of(sizes.ranks)
        self.differential_bytes = sums_of(sizes.differential_bytes)
        self._residual_bytes = sums_of(sizes.residual_bytes)

    def _weigh(self, terms: tuple[str, ...]) -> Floats:
        return np.sum([self.counts.tables[term] * self._seconds[term] for term in terms], axis=0)

    def stems_of(self, task: WindowTask) -> tuple[int, int]:
        """The start and the stop of the task's window, as stems."""
        origin = self._bottom + task.s
        return task.start - origin, task.stop - origin

    def levels(self, task: WindowTask) -> int:
        """How many levels the sweep of its window has, level 0 included."""
        return int(self._levels[task.s][self.stems_of(task)[1] - 1])

    # The whole box.

    def by_bidegree(self) -> BidegreeSeconds:
        counts, seconds = self.counts, self._seconds
        sweeping = self._weigh(ZERO_STEP.by_degree + SWEEP.by_degree)
        eliminating, batches = np.zeros_like(sweeping), np.zeros_like(sweeping)
        for name, used in counts.regions.items():
            cached, filtrations = counts.cached[name], slice(len(used))
            expand, eliminate = making_seconds(cached, seconds)
            sweeping[filtrations] += used * (expand + cached.tabulate * seconds["tabulate"])
            eliminating[filtrations] += used * eliminate
            batches[filtrations] += used * cached.expand_batch * seconds["expand"]
        window, sweep = self._weigh(ZERO_STEP.by_window) + batches, self._weigh(SWEEP.by_window)
        tables = sweeping, eliminating, self._weigh(CONTRACT.by_degree), window, sweep
        return BidegreeSeconds(*(table[:, : self.stems] for table in tables))

    @cached_property
    def whole_box(self) -> float:
        """A rough total, by which the prices of two devices can be compared."""
        each = self.by_bidegree()
        windows = (each.window + each.sweep) / TYPICAL_WINDOW
        return float((each.sweeping + each.eliminating + windows).sum())

    def quotients_afresh(self) -> Floats:
        """What a window over a quotient pays besides, on a worker that has nothing cached."""
        total = np.zeros_like(self.counts.levels)
        for name, used in self.counts.regions.items():
            if (cached := self.counts.cached[name]).subalgebra.is_on_host:
                expand, _ = making_seconds(cached, self._seconds)
                on_host = ~cached.amount("staircases").any(axis=1, keepdims=True)
                total[: len(used)] += used * on_host * np.cumsum(expand, axis=1)
        return total[:, : self.stems]

    # The time of a task.

    def own_seconds(self, task: WindowTask) -> float:
        """The seconds of a task on a worker that has all its multiples and factorisations."""
        s, stage, origin = task.s, task.stage, self._bottom + task.s
        start, stop = task.start - origin, task.stop - origin
        if stage is PART:
            whole = self.own_seconds(replace(task, kind=Kind.FUSED, parts=1))
            return whole - self.last_sweeps(task) * (1 - 1 / task.parts)
        seconds = 0.0 if stage is FUSED else self.planning_seconds
        if stage.images:
            sums, by_window = self._zero_step
            seconds += (sums[s][stop] - sums[s][start]) / task.parts + by_window[s][stop - 1]
        if stage.sweeps:
            sums, by_window = self._sweep
            chance_of_a_generator = min(self.generators[s][stop] - self.generators[s][start], 1)
            fixed = chance_of_a_generator * by_window[s][stop - 1]
            seconds += sums[s][stop] - sums[s][start] + fixed
        elif stage.is_of_a_level:
            sums, by_window = self._contract if stage.contracts else self._solve
            shared = (sums[s][stop] - sums[s][start]) / task.parts
            fixed = by_window[s][stop - 1] / (task.parts if task.degrees else 1)
            seconds += (shared + fixed) / self._levels[s][stop - 1]
        elif stage.finishes:
            seconds += self._finish[s][stop] - self._finish[s][start]
        return seconds

    def last_sweeps(self, task: WindowTask) -> float:
        """The seconds that the parts of a window share: the sweeps that no later piece needs."""
        (start, stop), sums = self.stems_of(task), self._sweep.by_degree[task.s]
        return sums[stop] - sums[max(start, stop - self.counts.independent_stems)]

    def contraction(self, task: WindowTask) -> tuple[float, float]:
        """The seconds to contract one level: what each part pays, and what the parts share."""
        (sums, by_window), (start, stop), s = self._contract, self.stems_of(task), task.s
        levels = self._levels[s][stop - 1]
        fixed = self.planning_seconds + by_window[s][stop - 1] / levels
        return fixed, (sums[s][stop] - sums[s][start]) / levels

    def action_tables(self, task: WindowTask) -> float:
        """The seconds to build all the action tables that a task needs."""
        return self.action_seconds[task.stop - task.s - self._bottom - 1] if task.s else 0.0

    # What it needs of the cache.

    def needs(self, task: WindowTask, masks: KnownMasks = NO_MASKS) -> list[CacheNeed]:
        """What a task reads of the caches of F_(s-1) and of F_s, in that order.

        Degree t is stem n in F_s, and stem n + 1 in F_(s-1).
        """
        s, stage, name, origin = task.s, task.stage, task.subalgebra, self._bottom + task.s
        if s == 0 or name == BY_PIECE or not (stage.reads_below or stage.reads_own):
            return []
        start, stop = task.start - origin, task.stop - origin
        subalgebra, lower, own = self.cached[name].subalgebra, (s - 1, name), (s, name)
        if stage.contracts and not stage.solves:
            return [CacheNeed(lower, 0, stop + 1, masks=0)]
        window = stems_between(start, stop)
        if ideal_at(self.counts.plan.ideals, s):  # It needs only the cycles of its own degrees.
            return [
                CacheNeed(lower, window << 1, 0, ALL),
                CacheNeed(own, window, 0, ALL, own=True),
            ]
        if subalgebra.is_on_host:  # Its solves reach down to the first stem.
            needs = [CacheNeed(lower, stems_between(0, stop + 1), stop + 1, ALL, lasting=False)]
            return needs + [CacheNeed(own, window, 0, ALL, window, own=True)] * stage.images
        # Its matrices use the generators below this stem.
        known = max(stop - subalgebra.least_coset_degree, 0)
        given = masks.get(lower, 0) if task.is_shared else 0
        needs_cycles = stage.masks or stage.leads
        if task.degrees:
            stems = 0
            for t in task.degrees:
                stems |= 1 << (t + 1 - origin)
            if stage.images:
                return [CacheNeed(own, stems >> 1, known, ALL, stems >> 1, own=True)]
            return [CacheNeed(lower, stems, known + 1, given, stems if needs_cycles else 0)]
        first = first_stem_in_use(start, subalgebra) if stage.solves else start + 1
        stems, kernels = stems_between(first, stop + 1), (window << 1) if needs_cycles else 0
        needs = [CacheNeed(lower, stems, stop + 1, given, kernels)]
        if stage.images:
            needs.append(CacheNeed(own, window, known, ALL, window, own=True))
        return needs

    # Its memory and traffic.

    def room_in(self, memory: float) -> float:
        """What the action tables leave of a budget. A run that they do not fit would fail."""
        return max(memory - self.action_bytes, 1.0)

    def working_bytes(self, task: WindowTask) -> float:
        """What a task must hold at once, if it is to build nothing twice."""
        cached, needs = self.cached[task.subalgebra], self.needs(task)
        factored = sum(
            cached.bytes_of(need.key[0], need.stems, ALL, need.kernels) for need in needs
        )
        read = sum(self.differential_bytes[s][stop] for s, stop in self.differentials_read(task))
        return factored + read + self._correction_bytes(task) + self.residual_bytes(task)

    def most_working_bytes(self, task: WindowTask) -> float:
        """A bound on `working_bytes` that is quick to find: all of two filtrations."""
        s, stop = task.s, task.stop - task.s - self._bottom
        factored, read = self.cached[task.subalgebra].factor_bytes, self.differential_bytes
        own = factored[s][stop] + read[s][stop] + self._residual_bytes[s][stop]
        return own + factored[s - 1][stop + 1] + read[s - 1][stop] if s else own

    def differentials_read(self, task: WindowTask) -> list[tuple[int, int]]:
        """Each filtration whose differentials a task reads, with the stem below which it does."""
        start, stop = self.stems_of(task)
        own = stop if task.stage.verifies else start
        return [(s, own if s == task.s else stop) for s in task.filtrations_read]

    def bytes_of_arguments(self, task: WindowTask) -> float:
        match task.stage.takes:
            case Data.MASKS:
                return self._mask_bytes(task)
            case Data.RESIDUAL:
                return self.residual_bytes(task) + self._mask_bytes(task)
            case Data.CORRECTIONS:
                return self._correction_bytes(task) / self.levels(task)
            case Data.ALL_CORRECTIONS:
                return self._correction_bytes(task)
        return 0.0

    def bytes_of_result(self, task: WindowTask) -> float:
        match task.stage.gives:
            case Data.MASKS:
                return self._mask_bytes(task)
            case Data.RESIDUAL:
                return self.residual_bytes(task) / task.parts
            case Data.LEADING_PARTS | Data.CORRECTIONS:
                parts = 1 if task.degrees else task.parts
                return self._correction_bytes(task) / self.levels(task) / parts
            case Data.DIFFERENTIALS | Data.SUMMANDS:
                return self._correction_bytes(task)
        return 0.0

    def residual_bytes(self, task: WindowTask) -> float:
        start, stop = self.stems_of(task)
        return self._residual_bytes[task.s][stop] - self._residual_bytes[task.s][start]

    def _correction_bytes(self, task: WindowTask) -> float:
        """The corrections of all levels are the differentials in another basis."""
        start, stop = self.stems_of(task)
        return self.differential_bytes[task.s][stop] - self.differential_bytes[task.s][start]

    def _mask_bytes(self, task: WindowTask) -> float:
        """A mask has a bit for each row of a matrix, which has twice as many rows as columns."""
        stop = self.stems_of(task)[1]
        entries = BITS_PER_BYTE * self.cached[task.subalgebra].largest(task.s, 1 << (stop - 1))
        return len(task.degrees) * (2 * entries) ** 0.5 / BITS_PER_BYTE
