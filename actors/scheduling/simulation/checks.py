"""The seconds that a worker spends on checks: the known range, and spot checks of windows."""

import numpy as np
from msgspec.structs import replace

from actors.planning.device import DeviceModel
from actors.planning.prices import Prices
from actors.workloads.resolution.stages import CALIBRATE, Kind, WindowTask
from steenrod.checks.composite import COORDINATES, COST_OF_A_PLACEMENT
from steenrod.checks.coordinate import placement_counts
from steenrod.modp.subalgebras import BY_PIECE
from steenrod.resolution.skipping import ideal_at


def check_seconds(prices: Prices, task: WindowTask) -> float:
    """The seconds of a calibration or of a spot check. A window with none is redone."""
    overheads = prices.overheads
    if task.stage is CALIBRATE:
        return overheads.calibration
    if task.subalgebra == BY_PIECE or ideal_at(prices.counts.plan.ideals, task.s):
        return DeviceModel(prices).run(replace(task, kind=Kind.FUSED)).sweeping
    coordinates, looks = spot_check_counts(prices, task)
    return coordinates * overheads.coordinate + looks * overheads.look


def spot_check_counts(prices: Prices, task: WindowTask) -> tuple[float, float]:
    """The coordinates of a spot check, and their looks at a generator, as the check counts them."""
    profile, ranks, s = prices.counts.module.profile, prices.counts.sizes.ranks, task.s
    coordinates = looks = 0.0
    for n in range(*prices.stems_of(task)) if s >= 2 else ():
        targets, degrees = ranks[s - 2, : n + 1], np.s_[n + 2 : 1 : -1]
        if ranks[s, n] and (size := float(targets @ profile.dimensions[degrees])):
            drawn, placements = min(COORDINATES, size), targets @ placement_counts(profile)[degrees]
            per_degree = prices.generators[s - 1][n + 1] / (n + 1)
            coordinates += drawn
            looks += drawn * placements / size * (COST_OF_A_PLACEMENT + per_degree)
    return coordinates, float(looks)
