"""What is true in a simulation, and hidden from the policy.

The policy has the growth law and the cost model, as in a real run. The ranks are drawn at random
around that law, and the times around that model.
"""

from dataclasses import dataclass

import numpy as np

from actors.planning.algebras import counts_for, likely_ranks
from actors.planning.estimate import RunToPrice
from actors.planning.prices import Prices
from actors.workloads.resolution.log_types import StageDone
from actors.workloads.resolution.plan import UNKNOWN
from actors.workloads.resolution.stages import Data, WindowTask
from steenrod.either import module_from_json
from steenrod.errors import InputError

RANK_SHAPE = 8  # A rank is multiplied by a gamma variate of this shape, and so strays by about 35%.
DIGEST = "right"  # No simulated worker is ever wrong.


@dataclass(frozen=True)
class Noise:
    """How the workers of a simulation stray from the cost model."""

    seed: int = 0
    spread: float = 0.2  # the standard deviation of the logarithm of a task's time
    failures: float = 0.0  # how many workers are expected to die in the time of the lower bound
    stragglers: float = 0.0  # the share of tasks that run far too slowly

    def __post_init__(self) -> None:
        limits = {"noise": (self.spread, 2), "failures": (self.failures, 100)}
        for option, (value, most) in (limits | {"stragglers": (self.stragglers, 1)}).items():
            if not 0 <= value <= most:
                raise InputError(f"--{option} must be between 0 and {most}")


class SimulatedResolution:
    """A box whose ranks have been drawn, so that fleets and policies can be compared on it."""

    def __init__(self, run: RunToPrice, seed: int = 0) -> None:
        # The core picks windows to check by their degrees, and a shift must not change the picks.
        self.plan, self.model = run.plan.from_degree_zero(), run.model
        known = np.array(run.known, np.int64)
        expected = likely_ranks(module_from_json(self.plan.module), known)
        factors = np.random.default_rng(seed).gamma(RANK_SHAPE, 1 / RANK_SHAPE, known.shape)
        factors[(known != UNKNOWN) | (expected == expected.round())] = (
            1  # Cells and towers are sure.
        )
        # Rounding the running sum keeps a filtration's first generators, on which its sizes hang.
        totals = np.floor(np.cumsum(expected * factors, axis=1) + 0.5)
        drawn = np.diff(totals, axis=1, prepend=0)
        self.ranks: list[list[int]] = drawn.astype(int).tolist()
        counts = counts_for(self.plan, self.model.kind, drawn)
        self.prices = Prices(counts, self.model.seconds, self.model.overheads)

    def answer(
        self, now: float, worker: str, attempt: int, task: WindowTask, seconds: float
    ) -> StageDone:
        """The event with which an attempt at a task ends."""
        gives = task.stage.gives
        degrees = task.degrees if gives is Data.COLUMNS else range(task.start, task.stop)
        ranks = tuple(self.ranks[task.s][t - task.s] for t in degrees)
        levels = None
        if gives is Data.LEADING_PARTS and task.s and any(ranks):
            possible = self.prices.cached[task.subalgebra].subalgebra.level_degrees
            stop = self.prices.stems_of(task)[1]
            levels = tuple(level for level, (least, _) in possible.items() if 0 < least < stop)
        return StageDone(now, worker, attempt, seconds, DIGEST, ranks=ranks, levels=levels)
