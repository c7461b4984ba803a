"""What no schedule can beat: the total work, and the longest chain."""

from typing import NamedTuple

import numpy as np

from actors.core.plan import UNKNOWN
from actors.core.tasks import Kind, Task
from actors.planning.device import Device, Seconds
from actors.planning.fleet import Fleet
from actors.planning.prices import Prices


class Bounds(NamedTuple):
    work: float  # W: seconds on the model's device, with whole windows and nothing repeated
    speed: float  # P: how many such devices the fleet is worth
    chain: float  # D: seconds of the longest chain, at the finest split

    @property
    def seconds(self) -> float:
        return max(self.work / self.speed, self.chain)


def unfinished_windows(prices: Prices) -> list[Task]:
    plan, tasks = prices.work.plan, []
    for s, spans in enumerate(plan.spans):
        for span in spans:
            degrees = range(span.start, span.stop)
            if missing := [t for t in degrees if plan.ranks[s][t - s - plan.bottom] == UNKNOWN]:
                tasks.append(Task(Kind.FUSED, s, missing[0], missing[-1] + 1, span.subalgebra))
    return tasks


def total_work(prices: Prices, memory: float = float("inf"), host_memory: float = 0) -> Seconds:
    """One device, row by row. With little memory it copies some things, or builds them again."""
    device = Device(prices, memory, host_memory=host_memory)
    by_window = [device.run(task) for task in unfinished_windows(prices)]
    return Seconds(*map(sum, zip(Seconds(0.0, 0.0), *by_window, strict=True)))


def longest_chain(prices: Prices, sweep_speed: float, reduce_speed: float, sharing: float) -> float:
    """Every window is one degree long and finds all that others make, and transfers are free.

    Its contractions are shared at the speed `sharing`, and the rest runs at the other two. The last
    of a row also makes the matrix of the row below that lies beyond the box, without a mask.
    """
    plan = prices.work.plan
    sweeping, reducing, divisible, window, sweep = prices.by_bidegree()
    window = window + sweep * np.minimum(prices.work.sizes.ranks[:, : sweep.shape[1]], 1)
    seconds = (sweeping - divisible + window) / sweep_speed + reducing / reduce_speed
    seconds += divisible / sharing
    for s, spans in enumerate(plan.spans[1:], 1):
        cached = prices.cached[spans[-1].subalgebra]
        expanding, eliminating, _ = cached.building(s - 1, 1 << prices.stems, 0)
        seconds[s, -1] += expanding / sweep_speed + eliminating / reduce_speed
    seconds[np.array(plan.ranks) != UNKNOWN] = 0
    reached = np.array(prices.action_seconds)  # when the row below is finished through each stem
    for s, spans in enumerate(plan.spans):
        for span in spans:
            start, stop = span.start - plan.bottom - s, span.stop - plan.bottom - s
            for n in range(start, stop):
                own_row = reached[n - span.reach] if n >= span.reach else 0
                finish = max(reached[n], own_row) + seconds[s, n]
                reached[n] = max(finish, reached[n - 1] if n else 0)
    return float(reached.max(initial=0))


def bounds_of(prices: Prices, fleet: Fleet) -> Bounds:
    work = total_work(prices)
    speed = sum(
        cards.count
        * work.total
        / (work.sweeping / cards.sweep_speed + work.reducing / cards.reduce_speed + work.hosting)
        if work.total
        else cards.count
        for cards in fleet.workers
    )
    chain = longest_chain(
        prices,
        max(cards.sweep_speed for cards in fleet.workers),
        max(cards.reduce_speed for cards in fleet.workers),
        sum(cards.count * cards.sweep_speed for cards in fleet.workers),
    )
    return Bounds(work.total, speed, chain)
