"""The work that is left, seen whole: how long windows should be, and which are urgent."""

import numpy as np

from actors.core.plan import UNKNOWN
from actors.planning.growth import Floats
from actors.planning.prices import Prices

GRAINS = 7  # each a quarter of the last
PAYLOADS = 1.0, 0.1  # the least work in a window that is cut, as a multiple of its overhead
# How much of the longest chain shows in a makespan, for each further worker and at most. In a large
# fleet it is more than all of it, since the chain also waits for busy workers and cold caches.
CHAIN_WEIGHT, HEAVIEST_CHAIN = 0.2, 2.0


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
        by_degree = (costs.sweeping + costs.reducing) * left
        by_window = (costs.window + costs.sweep) * left
        longest = np.ones_like(by_degree)
        for s, spans in enumerate(plan.spans):
            for span in spans:
                first = span.start - plan.bottom - s
                longest[s, first : first + span.stop - span.start] = span.stop - span.start
        sums = np.pad(np.cumsum(by_degree, axis=1), ((0, 0), (1, 0)))
        marginal = np.maximum(by_degree, 1e-12)
        coarsest = float((marginal * longest).max())

        def cut_to(grain: float, payload: float) -> tuple[float, Floats, Floats, Floats]:
            shortest = np.clip(np.ceil(payload * by_window / marginal), 1, longest)
            widths = np.clip(np.floor(grain / marginal), shortest, longest)
            seconds = by_degree + by_window / widths
            starts = np.maximum(np.arange(widths.shape[1]) + 1 - widths, 0).astype(int)
            windows = sums[:, 1:] - np.take_along_axis(sums, starts, axis=1) + by_window
            chains = _chains(seconds, windows)
            finish = (
                seconds.sum() / speed
                + min(CHAIN_WEIGHT * (speed - 1), HEAVIEST_CHAIN) * chains.max()
            )
            return finish, widths, seconds, chains

        options = (cut_to(1.01 * coarsest / 4**i, p) for i in range(GRAINS) for p in PAYLOADS)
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
