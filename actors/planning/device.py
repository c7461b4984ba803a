"""A model of one device as the engine uses it: what each task finds, builds, copies and evicts."""

from typing import NamedTuple

from msgspec.structs import replace

from actors.planning.cache_model import CacheModel, CacheNeed, first_stem_in_use
from actors.planning.cached_prices import CachedPrices
from actors.planning.prices import NO_MASKS, KnownMasks, Prices
from actors.planning.stem_sets import members, stems_between
from actors.workloads.resolution.stages import WindowTask
from steenrod.device.tuning import HOST_MEMORY_SHARE, MULTIPLES_SHARE, SPILL_SHARE

# The share of its host's memory that a card may fill with the factorisations that it evicts.
SPILLED_SHARE_OF_HOST = HOST_MEMORY_SHARE * SPILL_SHARE
# Bytes a second, from pageable memory over PCIe, and back into fresh pages. Both are assumed.
UPLOAD_RATE, DOWNLOAD_RATE = 10e9, 2.5e9


class DeviceSeconds(NamedTuple):
    """The time of some work, in the parts by which the speeds of devices differ."""

    sweeping: float  # all that the device does but elimination
    eliminating: float
    hosting: float = 0.0  # the action tables, and copies between a card and its host

    @property
    def total(self) -> float:
        return self.sweeping + self.eliminating + self.hosting


class DeviceModel:
    """A device that runs `capacity` tasks at once. Only a card has `host_memory`."""

    def __init__(
        self,
        prices: Prices,
        memory: float = float("inf"),
        capacity: int = 1,
        host_memory: float = 0,
    ) -> None:
        self._prices, self._capacity = prices, capacity
        self.cache = CacheModel(prices.room_in(memory), SPILLED_SHARE_OF_HOST * host_memory)
        self._received: dict[int, int] = {}  # By filtration, it has the differentials below this.
        self._action_seconds = 0.0  # spent on action tables so far
        self._sweeping = self._eliminating = 0.0  # spent on the present task so far

    def receive(self, task: WindowTask) -> float:
        """Take what a task must be sent, and return its bytes."""
        prices, nbytes = self._prices, self._prices.bytes_of_arguments(task)
        for s, stop in prices.differentials_read(task):
            if (received := self._received.get(s, 0)) < stop:
                nbytes += (
                    prices.differential_bytes[s][stop] - prices.differential_bytes[s][received]
                )
                self._received[s] = stop
        return nbytes

    def run(self, task: WindowTask, masks: KnownMasks = NO_MASKS) -> DeviceSeconds:
        """Leave the cache as the task would, and return the task's time."""
        prices, cache = self._prices, self.cache
        cached, needs = prices.cached[task.subalgebra], prices.needs(task, masks)
        self._sweeping, self._eliminating = prices.own_seconds(task), 0.0
        cache.uploaded = cache.downloaded = 0.0
        if task.is_shared:
            cache.prefer_lower_filtrations()
        for need in needs:
            missing = cache.missing(need)
            if need.tabulated and (missing or task.stage.contracts):
                self._tabulate(cached, need)
            if cached.subalgebra.is_on_host:
                self._build(cached, need.key[0], missing, need.masks)
                if need.lasting:
                    cache.put_quotient(need.key, need.stems)
            elif need.kernels:
                self._fetch(cached, need, need.kernels, need.kernels)
        if needs and not cached.subalgebra.is_on_host:
            for stems in self._read_by_solves(task, cached, needs[0]):
                self._fetch(cached, needs[0], stems, kernels=0)
        if task.stage.sweeps:
            self.release(task.s, prices.stems_of(task)[1])
        copying = cache.uploaded / UPLOAD_RATE + cache.downloaded / DOWNLOAD_RATE
        return DeviceSeconds(
            self._sweeping, self._eliminating, copying + self._extend_actions(task)
        )

    def release(self, s: int, frontier: int) -> None:
        """Free what F_(s-1) kept for the stems of F_s below this one, which are finished."""
        is_finished = frontier >= self._prices.stems
        for name, cached in self._prices.cached.items():
            stop = None if is_finished else first_stem_in_use(frontier, cached.subalgebra)
            self.cache.release((s - 1, name), stop)

    def _read_by_solves(self, task: WindowTask, cached: CachedPrices, need: CacheNeed) -> list[int]:
        """The sets of stems that its solves read: all at once if they fit, or else by level."""
        if not task.stage.sweeps:
            return [need.stems] if task.stage.solves else []
        start, stop = self._prices.stems_of(task)
        generators = self._prices.generators[task.s]
        if generators[start] == generators[stop]:
            return []
        stems = need.stems & stems_between(0, stop)
        if cached.bytes_of(need.key[0], stems, kernels=0) < self.cache.budget / 2:
            return [stems]
        return [
            stems_between(max(start + 1 - most, 0), stop + 1 - least)
            for least, most in cached.subalgebra.level_degrees.values()
            if 0 < least <= stop
        ]

    def _extend_actions(self, task: WindowTask) -> float:
        before = self._action_seconds
        self._action_seconds = max(before, self._prices.action_tables(task))
        return self._action_seconds - before

    def _tabulate(self, cached: CachedPrices, need: CacheNeed) -> None:
        cache, s = self.cache, need.key[0]
        before = cache.tabulated.get(need.key, 0)
        stop = max(before, need.tabulated)
        self._sweeping += cached.tabulate[s][stop] - cached.tabulate[s][before]
        most = cache.budget / self._capacity * MULTIPLES_SHARE
        cache.put_multiples(need.key, stop, min(cached.multiples_bytes[s][stop], most))

    def _fetch(self, cached: CachedPrices, need: CacheNeed, stems: int, kernels: int) -> None:
        """Have these factorisations on the device. A solve asks for no cycles, and drops them."""
        cache, key, s = self.cache, need.key, need.key[0]
        missing = cache.missing(replace(need, stems=stems, kernels=kernels))
        # The engine remembers the mask of each matrix that it has ever made.
        masks = need.masks | (cache.made[s - 1, key[1]] >> 1)
        self._build(cached, s, missing, masks)
        on_host, losing_cycles = stems & ~cache.factored[key], stems & cache.kernels[key] & ~kernels
        changed = missing | on_host | losing_cycles
        cache.touch(key, stems & ~changed)
        cache.note_made(key, missing, masks)
        for n in members(changed):
            stem = 1 << n
            nbytes = cached.bytes_of(s, stem, cache.masked[key], kernels)
            scratch = cached.scratch(s, stem, masks) if missing & stem else 0.0
            cache.put(key, n, nbytes, bool(kernels), scratch, is_old=not missing & stem)

    def _build(self, cached: CachedPrices, s: int, stems: int, masks: int) -> None:
        if stems:
            expanding, eliminating, _ = cached.building(s, stems, masks)
            self._sweeping += expanding
            self._eliminating += eliminating
