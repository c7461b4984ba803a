"""The policy's picture of the run: the fleet, the prices, and the work that is left."""

from msgspec.structs import replace

from actors.core.records import WorkerRecord
from actors.planning.algebras import counts_for
from actors.planning.device import SPILLED_SHARE_OF_HOST
from actors.planning.model import DeviceKind, models_from_json
from actors.planning.prices import Prices
from actors.scheduling.critical_path import CriticalPath
from actors.scheduling.fleet_estimate import FleetEstimate
from actors.scheduling.worker_estimate import WorkerEstimate, WorkerGroup
from actors.workloads.resolution.workload import OpenWindow, Resolution

ATTEMPTS_PER_UPDATE = 32
SPARE_WORKERS = 32  # With so many of the fastest kind idle, a worker's time is worth nothing.
CROWDED_SHARE = 0.2  # Memory is short when factorisations fill this share of the fleet's.
REPRICING_FACTOR = 1.25  # The box is priced again if the generators are this far off the estimate.
FEWEST_GENERATORS = 200  # With fewer, that may be chance.
SETTLING_SHARE = 0.05  # So much of the work left must be seen, before the run's pace is believed.


class RunModel:
    """All prices are those of one kind of device, a card if there is one. Paces do the rest."""

    # These exist once a worker has joined.
    prices: Prices
    path: CriticalPath
    best: WorkerGroup  # the fastest, as of the last update

    def __init__(self, workload: Resolution) -> None:
        self.workload, self.state, self.dag = workload, workload.state, workload.dag
        self.fleet = FleetEstimate(self.state, len(self.dag.filtrations))
        self.fastest = 1.0  # the pace of the best worker
        self.speed = 1.0  # that of the whole fleet, in such workers
        self.memory = 0.0  # that of the whole fleet, in bytes; a slow worker's counts for less
        self.next_update = 0  # the number of attempts at which `update` is due
        self._models = models_from_json(self.state.settings.cost_models)
        self._kind: DeviceKind | None = None
        self._found = self._expected = 0.0  # generators, since the last pricing
        self._enough_generators = FEWEST_GENERATORS
        self._last_commit = self.state.now
        self._spent = self._ideal = 0.0  # seconds, and those that a perfect schedule would spend

    def add_worker(self, record: WorkerRecord) -> WorkerEstimate:
        fleet, kind = self.fleet, _kind_of(record)
        if self._kind is None or (kind, self._kind) == ("cuda", "cpu"):
            self._kind = kind
            self._price()
            for group in fleet.groups.values():
                group.reset_pace(self._prior_pace(group.example))
        if not fleet.workers:
            self._last_commit = self.state.now
        if (key := (record.device, record.memory)) not in fleet.groups:
            budget = self.prices.room_in(record.memory or float("inf"))
            spill = SPILLED_SHARE_OF_HOST * (record.memory or 0) if record.has_card else 0
            fleet.groups[key] = WorkerGroup(record, budget, spill, self._prior_pace(record))
            fleet.recount(self.prices)
        group = fleet.groups[key]
        worker = fleet.workers[record.name] = WorkerEstimate(record, group)
        group.workers[worker] = group.idle[worker] = None
        soon = self.state.attempts_made + len(fleet.workers) // 16
        self.next_update = min(self.next_update, soon)
        return worker

    def note_discard(self) -> None:
        """Take note that finished work has been undone, and that all caches are empty."""
        self.fleet.forget()
        if self._kind:
            self.path = CriticalPath(self.prices, self.dag)
            self.next_update = 0

    def note_commit(self, window: OpenWindow) -> None:
        s, now = window.task.s, self.state.now
        start, stop = self.prices.stems_of(window.task)
        self._ideal += self.path.take_finished(s, start, stop) * self.fastest / self.speed
        self._spent += now - self._last_commit
        self._last_commit = now
        self._found += sum(window.ranks)
        self._expected += self.prices.generators[s][stop] - self.prices.generators[s][start]

    def update(self) -> bool:
        """Catch up with the paces and the ranks. Returns whether windows are now cut otherwise."""
        workers = self.fleet.workers.values()
        self.next_update = self.state.attempts_made + max(ATTEMPTS_PER_UPDATE, 4 * len(workers))
        fewer, more = sorted((self._found, self._expected))
        if more > self._enough_generators and more > REPRICING_FACTOR * fewer:
            self._enough_generators = 4 * int(more)  # so that a run is priced only a few times
            self._price()
        for worker in workers:
            worker.pace = worker.timings.pace(worker.group.pace)
        self.best = min(self.fleet.groups.values(), key=lambda group: group.pace)
        self.fastest = min(worker.pace for worker in workers)
        self.speed = sum(self.fastest / worker.pace for worker in workers)
        self.memory = sum(worker.group.budget * self.fastest / worker.pace for worker in workers)
        return self.path.fit_to_fleet(self.speed)

    def has_spare_workers(self) -> bool:
        return len(self.best.idle) >= SPARE_WORKERS

    def is_short_of_memory(self) -> bool:
        return self.fleet.nbytes > CROWDED_SHARE * self.memory

    def forecast(self) -> float | None:
        """The lower bound on the time left, times how far the run has kept from that bound."""
        if not (self.fleet.workers and self._ideal):
            return None
        left = self.path.remaining * self.fastest / self.speed
        prior = SETTLING_SHARE * left
        slowness = (self._spent + prior) / (self._ideal + prior)
        chains, filtrations = self.path.chains, self.dag.filtrations
        chain = max(chains[s][each.frontier - each.first] for s, each in enumerate(filtrations))
        return max(left * slowness, chain * self.fastest)

    def _price(self) -> None:
        assert self._kind
        plan = replace(self.workload.plan, ranks=[each.ranks for each in self.dag.filtrations])
        model = self._models[self._kind]
        self.prices = Prices(counts_for(plan, self._kind), model.seconds, model.overheads)
        self.path = CriticalPath(self.prices, self.dag)
        self.fleet.recount(self.prices)
        self._found = self._expected = 0.0

    def _prior_pace(self, record: WorkerRecord) -> float:
        """The pace to expect of a worker, before any like it has been timed."""
        model = self._models[_kind_of(record)]
        pace = model.slowdown_with(record.threads)
        if model.kind != self._kind:
            pace *= Prices(self.prices.counts, model.seconds).whole_box / self.prices.whole_box
        return pace


def _kind_of(record: WorkerRecord) -> DeviceKind:
    return "cuda" if record.has_card else "cpu"
