"""How to cut the stages of a relayed window: by where the factorisations are, and who idles."""

from heapq import nlargest
from itertools import islice

from actors.core.state import Sweep
from actors.core.tasks import Kind, Task
from actors.planning.holdings import members, stems_between
from actors.scheduling.offers import LINK_BYTES_PER_SECOND, MESSAGE_SECONDS
from actors.scheduling.survey import Survey

APART = 10  # a matrix gets a task of its own if it takes so many times a window's overhead
GAIN = 0.2  # of a sweep's time: the least that sharing its contractions must save
MOST_PARTS = 8  # past this the solves, which are not shared, take most of the time
CRITICAL = 0.8  # a chain that fills this much of the time left is shortened by sharing
LIKELIEST = 2  # of the workers with the most matrices, so many are priced for a whole sweep
DETOUR = 3  # a stage waits for its workers about so many times as long as for its messages


class Sharing:
    def __init__(self, survey: Survey) -> None:
        self._survey, self._roster = survey, survey.roster

    def shares(self, sweep: Sweep, kind: Kind, level: int) -> list[tuple[int, ...]]:
        if kind is Kind.IMAGE:
            return self._to_build(sweep, tuple(range(sweep.start, sweep.stop)))
        s, name = sweep.s - 1, sweep.span.subalgebra
        origin = self._survey.board.plan.bottom + s
        start, stop = sweep.start - origin, sweep.stop - origin
        if kind is Kind.LEAD and not self._pays_to_split(sweep, start, stop):
            return []
        if kind is Kind.SOLVE:
            least, most = self._survey.prices.cached[name].subalgebra.level_degrees[level]
            start, stop = max(start - most, 0), max(stop - least, 1)
        wanted, shares = stems_between(start, stop), []
        holders = self._roster.holders.get((s, name), {}).values()
        for kept in holders:
            if not wanted & ~kept.stems:
                return [tuple(range(origin + start, origin + stop))]
        for kept in reversed(holders):
            if held := kept.stems & wanted:
                shares.append(members(held, origin))
                wanted ^= held
        return shares + self._to_build(sweep, members(wanted, origin)) if wanted else shares

    def best_parts(self, sweep: Sweep) -> tuple[float, int]:
        """The seconds of one level's contraction in equal parts, and how many parts are best."""
        survey, pools = self._survey, self._roster.pools.values()
        fixed, divisible = survey.prices.contraction(sweep.s, sweep.start, sweep.stop)
        best = (fixed + divisible) * survey.fastest, 1
        if divisible * survey.fastest > 2 * DETOUR * MESSAGE_SECONDS:
            paces = sorted([seat.pace for pool in pools for seat in islice(pool.idle, MOST_PARTS)])
            for parts, pace in enumerate(paces[1:MOST_PARTS], 2):
                seconds = (fixed + divisible / parts) * pace + DETOUR * parts * MESSAGE_SECONDS
                best = min(best, (seconds, parts))
        return best

    def _to_build(self, sweep: Sweep, degrees: tuple[int, ...]) -> list[tuple[int, ...]]:
        survey, s = self._survey, sweep.s
        n = sweep.stop - 1 - survey.board.plan.bottom - s
        sums = survey.prices.cached[sweep.span.subalgebra].eliminate[s]
        is_large = sums[n + 1] - sums[n] > APART * survey.outlook.overheads[s][n]
        return [(t,) for t in degrees] if is_large else [degrees]

    def _pays_to_split(self, sweep: Sweep, start: int, stop: int) -> bool:
        """Either no worker has all the factorisations, or idle ones can share the contractions."""
        survey, s, name = self._survey, sweep.s, sweep.span.subalgebra
        prices, fastest, outlook = survey.prices, survey.fastest, survey.outlook
        saved, holders = self._saved_by_routing(s - 1, name, start, stop)
        whole = outlook.between(s, start - 1, stop - 1)
        if max(saved, GAIN * whole) * fastest < 8 * DETOUR * MESSAGE_SECONDS:
            return False
        window = Task(Kind.SWEEP, s, sweep.start, sweep.stop, name)
        detour = self._detour_seconds(window, holders)
        if saved * fastest > detour:
            return True
        if outlook.chains[s][start - 1] < CRITICAL * outlook.remaining / survey.speed:
            return False
        alone = sum(prices.contraction(s, sweep.start, sweep.stop)) * fastest
        gain = prices.levels(window) * (alone - self.best_parts(sweep)[0])
        return gain > detour + GAIN * whole * fastest

    def _detour_seconds(self, window: Task, holders: int) -> float:
        """What a split sweep loses: each level's residual goes up, and down to each holder."""
        prices = self._survey.prices
        messages = 2 * DETOUR * (prices.step_seconds * self._survey.fastest + MESSAGE_SECONDS)
        traffic = (1 + holders) * prices.residual(window) / LINK_BYTES_PER_SECOND
        return prices.levels(window) * (messages + traffic)

    def _saved_by_routing(self, s: int, name: str, start: int, stop: int) -> tuple[float, int]:
        """The seconds for which the best single worker would rebuild, and how many have a part."""
        cached, masks = self._survey.prices.cached[name], self._roster.masks.get((s, name), 0)
        wanted = stems_between(max(start - cached.subalgebra.top, 0), stop)
        holders, anywhere = [], 0
        for kept in reversed(self._roster.holders.get((s, name), {}).values()):
            if held := kept.stems & wanted:
                if held == wanted:
                    return 0.0, 1
                holders.append(held)
                anywhere |= held
        expanding, reducing, nbytes = cached.building(s, wanted, masks)
        saved = expanding + reducing
        if nbytes > max(pool.budget for pool in self._roster.pools.values()) / 2:
            return saved, len(holders)  # it would be built again at each level
        for stems in nlargest(LIKELIEST, holders, key=int.bit_count):
            expanding, reducing, _ = cached.building(s, anywhere ^ stems, masks)
            saved = min(saved, expanding + reducing)
        return saved if holders else 0.0, len(holders)
