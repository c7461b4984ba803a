"""The work that is left, seen whole: how long windows should be, and which are urgent."""

from itertools import product

import numpy as np

from actors.core.dag import Dag
from actors.planning.growth import Floats
from actors.planning.prices import Prices, as_table, sums_of

GRAINS = 7  # each a quarter of the last
PAYLOADS = 1.0, 0.1  # the least work in a window that is cut, as a multiple of its overhead
# How much of the longest chain shows in a makespan, for each further worker and at most. In a large
# fleet it is more than all of it, since the chain also waits for cold caches.
CHAIN_WEIGHT, HEAVIEST_CHAIN = 0.05, 2.0
LAST_PIECE = 1 / 18  # of the stems: what takes half the time of a window that spans a row
LONGEST_FINITE = 16  # a longer window is of an ideal
FLEET_CHANGE = 1.4  # a factor in its speed that calls for other windows

Grain = tuple[float, float]  # the seconds of a window, and the payload


class Outlook:
    """All times are seconds of the cost model's device, and tables are indexed [s][n - bottom].

    Shorter windows let more rows run at once, but each pays a window's overhead. So they are cut
    to the grain, in seconds, that promises the earliest finish for a fleet of this speed.
    """

    def __init__(self, prices: Prices, dag: Dag) -> None:
        self._dag, costs = dag, prices.by_bidegree()
        left = self._left()
        self._by_degree = (costs.sweeping + costs.reducing) * left
        self._by_window = (costs.window + costs.sweep + prices.quotients_afresh()) * left
        self._marginal = np.maximum(self._by_degree, 1e-12)
        self._sums = np.pad(np.cumsum(self._by_degree, axis=1), ((0, 0), (1, 0)))
        self._places = np.arange(self._sums.size).reshape(self._sums.shape)[:, 1:]  # in the sums
        self._longest = np.ones_like(self._by_degree)
        for s, spans in enumerate(prices.work.plan.spans):
            origin = prices.work.plan.bottom + s
            for span in spans:
                self._longest[s, span.start - origin : span.stop - origin] = span.stop - span.start
        coarsest = 1.01 * float((self._marginal * self._longest).max())
        self._grains: dict[Grain, tuple[float, float]] = {}  # the work, and the longest chain
        for grain in product((coarsest / 4**i for i in range(GRAINS)), PAYLOADS):
            _, seconds, chains = self._cut_to(*grain)
            self._grains[grain] = seconds.sum(), chains.max()
        self.overheads = as_table(self._by_window)
        self._speed, self._grain = 0.0, (0.0, 0.0)
        self.suit(1.0)

    def suit(self, speed: float) -> bool:
        """`speed` is that of the whole fleet over that of its fastest worker.

        Returns whether the grain has changed.
        """
        if self._speed / FLEET_CHANGE < speed < self._speed * FLEET_CHANGE:
            return False
        self._speed, weight = speed, min(CHAIN_WEIGHT * (speed - 1), HEAVIEST_CHAIN)
        finish = {grain: w / speed + weight * d for grain, (w, d) in self._grains.items()}
        grain = min(finish, key=finish.__getitem__)
        if is_new := grain != self._grain:
            self._adopt(grain)
        return is_new

    def urgency(self, s: int, n: int) -> float:
        """The longest chain from here, and the fleet's time for all that waits for this."""
        return self.chains[s][n] + self._beyond[s][n] / self._speed

    def _adopt(self, grain: Grain) -> None:
        widths, seconds, chains = self._cut_to(*grain)
        self._grain, self._widths, self.chains = grain, as_table(widths), as_table(chains)
        self._before, self.remaining = sums_of(seconds), float((seconds * self._left()).sum())
        self._beyond = as_table(seconds[::-1, ::-1].cumsum(axis=0).cumsum(axis=1)[::-1, ::-1])

    def between(self, s: int, start: int, stop: int) -> float:
        return self._before[s][stop] - self._before[s][start]

    def finished(self, s: int, start: int, stop: int) -> float:
        """Take these stems off the remaining work, and return their seconds."""
        seconds = self.between(s, start, stop)
        self.remaining -= seconds if seconds < self.remaining else self.remaining
        return seconds

    def cut(self, s: int, start: int, stop: int) -> int:
        """Where a window should end that could reach `stop`. Its pieces are about equally long."""
        widths, length = self._widths[s], stop - start
        if widths[stop - 1] >= length:
            # Rows that are one window each would run one after another. In two they overlap.
            is_whole_row = stop == len(widths) and length > LONGEST_FINITE and length > stop // 4
            return stop - round(LAST_PIECE * stop) if is_whole_row and self._speed > 1 else stop
        width = 1
        while widths[start + width] > width:
            width += 1
        return start + length // -(-length // width)

    def _left(self) -> Floats:
        return 1.0 - np.array([np.frombuffer(row.done, np.uint8) for row in self._dag.rows])

    def _cut_to(self, grain: float, payload: float) -> tuple[Floats, Floats, Floats]:
        by_window, marginal, longest = self._by_window, self._marginal, self._longest
        shortest = np.maximum(np.ceil(payload * by_window / marginal), 1)
        widths = np.minimum(np.maximum(np.floor(grain / marginal), shortest), longest)
        seconds = self._by_degree + by_window / widths
        starts = self._places - np.minimum(widths, np.arange(1, widths.shape[1] + 1)).astype(int)
        windows = self._sums[:, 1:] - self._sums.take(starts) + by_window
        return widths, seconds, _chains(seconds, windows)


def _chains(along: Floats, upward: Floats) -> Floats:
    """The longest path from each bidegree to the last, with a row and a stem of zeros beyond.

    A step along a row costs one degree's share. A step up waits for a whole window.
    """
    rows, stems = along.shape
    to_end = np.cumsum(along[:, ::-1], axis=1)
    leaving, chains = upward[:, ::-1] - to_end, np.zeros((rows + 1, stems + 1))
    for s in reversed(range(rows)):
        chains[s, 1:] = to_end[s] + np.maximum.accumulate(leaving[s] + chains[s + 1, 1:])
    return chains[:, ::-1]
