"""How to cut the stages of a window: by where the factorisations lie, and by who is idle."""

from heapq import nlargest
from itertools import islice

from msgspec.structs import replace

from actors.planning.cache_model import first_stem_in_use
from actors.planning.stem_sets import members, stems_between
from actors.scheduling.priced_task import LINK_BYTES_PER_SECOND, MESSAGE_SECONDS
from actors.scheduling.run_model import RunModel
from actors.workloads.resolution.stages import PART, Kind, Stage, WindowTask
from actors.workloads.resolution.workload import OpenWindow, StageCutter

LARGE_OVERHEADS = 10  # A matrix that takes so many times a window's overhead gets its own task.
LEAST_GAIN = 0.2  # Sharing the contractions of a sweep must save this share of its time.
MOST_PARTS = 8  # Past this the solves, which are not shared, take most of the time.
CRITICAL_SHARE = 0.8  # A chain that fills this share of the time left is shortened by sharing.
LIKELIEST_HOLDERS = 2  # So many of the workers with the most matrices are priced for a sweep.
STAGE_MESSAGES = 3  # A stage waits for its workers about as long as so many messages take.


def parts_of(task: WindowTask, model: RunModel) -> int:
    """Among how many idle workers to split a window that goes by pieces.

    Each repeats all but the last sweeps, so each further one must save its share of the time.
    """
    idle = sum(not worker.queue for worker in islice(model.best.idle, MOST_PARTS))
    whole = model.prices.own_seconds(replace(task, kind=Kind.FUSED))
    shared, parts = model.prices.last_sweeps(task), 1
    while parts < idle - len(model.state.ready):
        saved = shared / parts - shared / (parts + 1)
        if saved < LEAST_GAIN * (whole - shared + shared / parts):
            break
        if saved * model.fastest < STAGE_MESSAGES * MESSAGE_SECONDS:
            break
        parts += 1
    return parts


class PricedCutter(StageCutter):
    """Cut stages so that matrices are used where they lie, and large ones are made side by side."""

    def __init__(self, model: RunModel) -> None:
        self._model, self._fleet = model, model.fleet

    def parts(self, window: OpenWindow, stage: Stage, level: int) -> int:
        if stage is PART:
            return parts_of(window.task, self._model)
        return self._best_parts(window.task)[1] if stage.contracts else 1

    def shares(self, window: OpenWindow, stage: Stage, level: int) -> list[tuple[int, ...]]:
        task = window.task
        if stage.images:
            return self._to_build(task, tuple(range(task.start, task.stop)))
        # From here on, stems are those of F_(s-1).
        origin = self._model.workload.plan.bottom + task.s - 1
        start, stop = task.start - origin, task.stop - origin
        if stage.leads and not self._pays_to_split(task, start, stop):
            return []
        if stage.solves:
            least, most = self._model.prices.cached[task.subalgebra].subalgebra.level_degrees[level]
            start, stop = max(start - most, 0), max(stop - least, 1)
        wanted, shares = stems_between(start, stop), []
        holders = self._fleet.holders.get((task.s - 1, task.subalgebra), {}).values()
        for cached in holders:
            if not wanted & ~cached.stems:
                return [tuple(range(origin + start, origin + stop))]
        for cached in reversed(holders):
            if held := cached.stems & wanted:
                shares.append(members(held, origin))
                wanted ^= held
        return shares + self._to_build(task, members(wanted, origin)) if wanted else shares

    def _best_parts(self, task: WindowTask) -> tuple[float, int]:
        """The seconds of one level's contraction in the best number of parts, and that number."""
        model, groups = self._model, self._fleet.groups.values()
        fixed, divisible = model.prices.contraction(task)
        best = (fixed + divisible) * model.fastest, 1
        if divisible * model.fastest > 2 * STAGE_MESSAGES * MESSAGE_SECONDS:
            idle = [worker for group in groups for worker in islice(group.idle, MOST_PARTS)]
            paces = sorted([worker.pace for worker in idle])
            for parts, pace in enumerate(paces[1:MOST_PARTS], 2):
                waiting = STAGE_MESSAGES * parts * MESSAGE_SECONDS
                best = min(best, ((fixed + divisible / parts) * pace + waiting, parts))
        return best

    def _to_build(self, task: WindowTask, degrees: tuple[int, ...]) -> list[tuple[int, ...]]:
        """The shares for matrices that no worker has: one each if they are large."""
        model, n = self._model, self._model.prices.stems_of(task)[1] - 1
        sums = model.prices.cached[task.subalgebra].eliminate[task.s]
        is_large = sums[n + 1] - sums[n] > LARGE_OVERHEADS * model.path.overheads[task.s][n]
        return [(t,) for t in degrees] if is_large else [degrees]

    def _pays_to_split(self, task: WindowTask, start: int, stop: int) -> bool:
        """Whether no worker has all the factorisations, or idle ones can share the contractions."""
        model, s = self._model, task.s
        prices, fastest, path = model.prices, model.fastest, model.path
        saved, holders = self._saved_by_routing(s - 1, task.subalgebra, start, stop)
        whole = path.between(s, start - 1, stop - 1)
        if max(saved, LEAST_GAIN * whole) * fastest < 8 * STAGE_MESSAGES * MESSAGE_SECONDS:
            return False
        lost = self._lost_by_splitting(task, holders)
        if saved * fastest > lost:
            return True
        if path.chains[s][start - 1] < CRITICAL_SHARE * path.remaining / model.speed:
            return False
        alone = sum(prices.contraction(task)) * fastest
        gain = prices.levels(task) * (alone - self._best_parts(task)[0])
        return gain > lost + LEAST_GAIN * whole * fastest

    def _lost_by_splitting(self, task: WindowTask, holders: int) -> float:
        """The seconds in which each level's residual goes to the coordinator and to the holders."""
        prices = self._model.prices
        planning = prices.planning_seconds * self._model.fastest
        messages = 2 * STAGE_MESSAGES * (planning + MESSAGE_SECONDS)
        traffic = (1 + holders) * prices.residual_bytes(task) / LINK_BYTES_PER_SECOND
        return prices.levels(task) * (messages + traffic)

    def _saved_by_routing(self, s: int, name: str, start: int, stop: int) -> tuple[float, int]:
        """The seconds for which the best single worker would rebuild, and how many hold a part."""
        prices, masks = self._model.prices.cached[name], self._fleet.masks.get((s, name), 0)
        wanted = stems_between(first_stem_in_use(start - 1, prices.subalgebra), stop)
        holders, anywhere = [], 0
        for cached in reversed(self._fleet.holders.get((s, name), {}).values()):
            if held := cached.stems & wanted:
                if held == wanted:
                    return 0.0, 1
                holders.append(held)
                anywhere |= held
        expanding, eliminating, nbytes = prices.building(s, wanted, masks)
        saved = expanding + eliminating
        if nbytes > max(group.budget for group in self._fleet.groups.values()) / 2:
            return saved, len(holders)  # One worker would build them again at each level.
        for stems in nlargest(LIKELIEST_HOLDERS, holders, key=int.bit_count):
            expanding, eliminating, _ = prices.building(s, anywhere ^ stems, masks)
            saved = min(saved, expanding + eliminating)
        return saved if holders else 0.0, len(holders)
