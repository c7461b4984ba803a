"""One device as the engine uses it: what each task finds, builds, copies and pushes out."""

from typing import NamedTuple

from msgspec.structs import replace

from actors.core.tasks import Kind, Task
from actors.planning.holdings import Holdings, Need, members, stems_between
from actors.planning.prices import (
    CONTRACTING,
    NO_MASKS,
    TABLE_SHARE,
    WHOLE,
    CachedPrices,
    Masks,
    Prices,
)

SPILL_SHARE = 3 / 8  # of a card's host: half of the budget that a process takes there
# Bytes a second, both ASSUMED: from pageable memory over PCIe, and back into fresh pages.
UPLOAD_RATE, DOWNLOAD_RATE = 10e9, 2.5e9


class Seconds(NamedTuple):
    sweeping: float  # all that the device does but elimination
    reducing: float
    hosting: float = 0.0  # the action tables, and copies between a card and its host

    @property
    def total(self) -> float:
        return self.sweeping + self.reducing + self.hosting


class Device:
    def __init__(
        self, prices: Prices, memory: float = float("inf"), slots: int = 1, host_memory: float = 0
    ) -> None:
        """Only a card has a host."""
        self._prices, self._slots = prices, slots
        self.held = Holdings(prices.room_in(memory), SPILL_SHARE * host_memory)
        self._received: dict[int, int] = {}  # by row: the differentials below this stem
        self._action_seconds = 0.0  # spent so far
        self._sweeping = self._reducing = 0.0  # of the task in hand

    def receive(self, task: Task) -> float:
        """The bytes that must be sent for the task."""
        prices, nbytes = self._prices, self._prices.bytes_of_arguments(task)
        for s, through in prices.rows_read(task):
            if (received := self._received.get(s, 0)) < through:
                nbytes += prices.row_bytes[s][through] - prices.row_bytes[s][received]
                self._received[s] = through
        return nbytes

    def run(self, task: Task, masks: Masks = NO_MASKS) -> Seconds:
        prices, held = self._prices, self.held
        cached, needs = prices.cached[task.subalgebra], prices.needs(task, masks)
        self._sweeping, self._reducing = prices.own_seconds(task), 0.0
        held.uploaded = held.downloaded = 0.0
        if task.degrees or task.kind is Kind.SWEEP:
            held.prefer_lower_rows()
        for need in needs:
            missing = held.missing(need)
            if need.tabulated and (missing or task.kind in CONTRACTING):
                self._tabulate(cached, need)
            if cached.subalgebra.quotient is not None:
                self._pay(cached, need.key[0], missing, need.masks)
                if need.lasting:
                    held.remember(need.key, need.stems)
            elif need.kernels:
                self._fetch(cached, need, need.kernels, need.kernels)
        if needs and cached.subalgebra.quotient is None:
            for stems in self._read_by_solves(task, cached, needs[0]):
                self._fetch(cached, needs[0], stems, kernels=0)
        if task.kind in WHOLE:
            self.release(task.s, prices.stems_of(task)[1])
        copying = held.uploaded / UPLOAD_RATE + held.downloaded / DOWNLOAD_RATE
        return Seconds(self._sweeping, self._reducing, copying + self._extend_actions(task))

    def release(self, s: int, stem: int) -> None:
        """Row s is finished below this stem, so the worker frees what row s - 1 kept for that."""
        for name, cached in self._prices.cached.items():
            spent = max(stem + 1 - cached.subalgebra.top, 0)
            self.held.release((s - 1, name), spent if stem < self._prices.stems else None)

    def _read_by_solves(self, task: Task, cached: CachedPrices, need: Need) -> list[int]:
        """All at once if they fit together, and else as each level reads them."""
        if task.kind is Kind.SOLVE:
            return [need.stems]
        start, stop = self._prices.stems_of(task)
        generators = self._prices.generators[task.s]
        if task.kind not in WHOLE or generators[start] == generators[stop]:
            return []
        stems = need.stems & stems_between(0, stop)
        if cached.bytes_of(need.key[0], stems, kernels=0) < self.held.budget / 2:
            return [stems]
        return [
            stems_between(max(start + 1 - most, 0), stop + 1 - least)
            for least, most in cached.subalgebra.level_degrees.values()
            if 0 < least <= stop
        ]

    def _extend_actions(self, task: Task) -> float:
        before = self._action_seconds
        self._action_seconds = max(before, self._prices.action_tables(task))
        return self._action_seconds - before

    def _tabulate(self, cached: CachedPrices, need: Need) -> None:
        held, s = self.held, need.key[0]
        before = held.tabulated.get(need.key, 0)
        stop = max(before, need.tabulated)
        self._sweeping += cached.tabulate[s][stop] - cached.tabulate[s][before]
        most = held.budget / self._slots * TABLE_SHARE
        held.put_table(need.key, stop, min(cached.table_bytes[s][stop], most))

    def _fetch(self, cached: CachedPrices, need: Need, stems: int, kernels: int) -> None:
        """Have these factorisations on the device. Solves ask for no kernels, and drop them."""
        held, key, s = self.held, need.key, need.key[0]
        missing = held.missing(replace(need, stems=stems, kernels=kernels))
        # The engine remembers the mask of each matrix that it has ever made.
        masks = need.masks | held.made[s - 1, key[1]] >> 1
        self._pay(cached, s, missing, masks)
        changed = missing | stems & ~held.factored[key] | stems & held.kernels[key] & ~kernels
        held.touch(key, stems & ~changed)
        held.note_made(key, missing, masks)
        for n in members(changed):
            stem = 1 << n
            nbytes = cached.bytes_of(s, stem, held.masked[key], kernels)
            passing = cached.passing(s, stem, masks) if missing & stem else 0.0
            held.put(key, n, nbytes, bool(kernels), passing, not missing & stem)

    def _pay(self, cached: CachedPrices, s: int, stems: int, masks: int) -> None:
        if stems:
            expanding, reducing, _ = cached.building(s, stems, masks)
            self._sweeping, self._reducing = self._sweeping + expanding, self._reducing + reducing
