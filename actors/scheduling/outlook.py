"""The work that is left, seen whole: how long windows should be, and which are urgent."""

import numpy as np

from actors.core.plan import UNKNOWN
from actors.planning.growth import Floats
from actors.planning.prices import Prices

GRAINS = 10  # each a third of the last
LEAST_PAYLOAD = 1.0  # no window is cut to cost less than this many times its overhead
CHAIN_WEIGHT = 0.5  # how much of the longest chain shows in a makespan, beyond work over speed


class Outlook:
    """All times are seconds of the cost model's device, and tables are indexed [s][n - bottom].

    Shorter windows let more rows run at once, but each pays a window's overhead. So they are cut
    to the grain, in seconds, that promises the earliest finish for a fleet of this speed.
    """

    def __init__(self, prices: Prices, ranks: list[list[int]], speed: float, budget: float) -> None:
        """`speed` is that of the whole fleet over that of its fastest worker."""
        plan = prices.work.plan
        self.prices, self.speed = prices, speed
        left = np.array(ranks) == UNKNOWN
        costs = prices.by_bidegree(budget)
        by_degree, by_window = (costs.sweeping + costs.reducing) * left, costs.window * left
        longest = np.ones_like(by_degree)
        for s, spans in enumerate(plan.spans):
            for span in spans:
                first = span.start - plan.bottom - s
                longest[s, first : first + span.stop - span.start] = span.stop - span.start
        marginal = np.maximum(by_degree, 1e-12)
        shortest = np.clip(np.ceil(LEAST_PAYLOAD * by_window / marginal), 1, longest)
        coarsest = float((marginal * longest).max())

        def cut_to(grain: float) -> tuple[float, Floats, Floats, Floats]:
            widths = np.clip(np.floor(grain / marginal), shortest, longest)
            seconds = by_degree + by_window / widths
            chains = _chains(seconds, seconds * widths)
            finish = seconds.sum() / speed + CHAIN_WEIGHT * (1 - 1 / speed) * chains.max()
            return finish, widths, seconds, chains

        options = (cut_to(1.01 * coarsest / 3**step) for step in range(GRAINS))
        _, widths, seconds, chains = min(options, key=lambda option: option[0])
        self._widths: list[list[int]] = widths.astype(int).tolist()
        self.seconds: list[list[float]] = seconds.tolist()
        self.overheads: list[list[float]] = by_window.tolist()
        self.chains: list[list[float]] = chains.tolist()
        self.remaining = float(seconds.sum())

    def finished(self, s: int, start: int, stop: int) -> float:
        """Take these stems off the remaining work, and return their seconds."""
        seconds = sum(self.seconds[s][start:stop])
        self.remaining = max(self.remaining - seconds, 0)
        return seconds

    def cut(self, s: int, start: int, stop: int) -> int:
        """Where a window should end that could reach `stop`. Its pieces are about equally long."""
        widths, length = self._widths[s], stop - start
        if widths[stop - 1] >= length:
            return stop
        width = next(w for w in range(1, length) if widths[start + w] <= w)
        return start + length // -(-length // width)

    def chain_after(self, s: int, stop: int) -> float:
        """What must still run, one task after another, once row s has reached this stem."""
        return max(self.chains[s][stop], self.chains[s + 1][stop - 1])


def _chains(along: Floats, upward: Floats) -> Floats:
    """The longest path from each bidegree to the last, with a row and a stem of zeros beyond.

    A step along a row costs one degree's share. A step up waits for a whole window.
    """
    rows, stems = along.shape
    chains = np.zeros((rows + 1, stems + 1))
    for s in reversed(range(rows)):
        to_end = np.cumsum(along[s, ::-1])
        leaving = (upward[s] + chains[s + 1, :-1])[::-1]
        chains[s, :-1] = (to_end + np.maximum.accumulate(leaving - to_end))[::-1]
    return chains
