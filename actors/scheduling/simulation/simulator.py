"""A run of the real core, in which only the workers and the network are imitated."""

import math
import random
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from actors.core import events
from actors.core.commands import Assign, RunOutcome
from actors.core.machine import Core
from actors.core.policy import Policy
from actors.core.settings import CHECK_FIRST, CHECK_FRACTION, Settings
from actors.planning.bounds import lower_bound
from actors.planning.cache_model import CacheKey
from actors.planning.device import DeviceModel
from actors.planning.fleet import Cards, Fleet
from actors.planning.model import models_json
from actors.planning.stem_sets import ALL
from actors.scheduling.simulation.checks import check_seconds
from actors.scheduling.simulation.clock import Action, SharedResource, SimulatedClock
from actors.scheduling.simulation.truth import DIGEST, Noise, SimulatedResolution
from actors.workloads.resolution.log_types import ExamineResidual, ResidualTested
from actors.workloads.resolution.stages import IMAGE, Data, WindowTask
from actors.workloads.resolution.workload import Resolution
from steenrod.errors import SteenrodError

TICKS = 1000  # in a run that meets the lower bound
DOWNTIME = 0.05  # A failed worker is back after this share of the lower bound.
STRAGGLER_SLOWDOWN = 20
HOST_THREADS = 8  # beside a card


@dataclass
class _Totals:
    """What the report counts."""

    tasks: Counter[str] = field(default_factory=Counter)  # by kind
    reruns: int = 0  # second attempts at a task that was still running
    failures: int = 0
    oversized: int = 0  # tasks that needed more memory than their worker had
    bytes_moved: float = 0.0
    work_done: float = 0.0  # in seconds of the model's device, like W
    busy: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))


@dataclass
class _LockedStems:
    """What a running task is building, and the tasks beside it that must wait for that."""

    stems: dict[int, int]  # by filtration; only an image leaves the rest of its own unlocked
    waiting: list[Action] = field(default_factory=list)


@dataclass
class _SimulatedWorker:
    """One life of one worker."""

    name: str
    cards: Cards
    time: SharedResource
    device: DeviceModel
    is_alive: bool = True
    has_loaded: bool = False  # its compiled code
    locked: dict[int, _LockedStems] = field(default_factory=dict)  # by attempt
    frontiers: dict[int, int] = field(default_factory=dict)  # by filtration, as it was last told


class Simulation:
    """Play out a resolution on a fleet. `run` returns what `actors simulate --json` prints."""

    def __init__(
        self,
        truth: SimulatedResolution,
        fleet: Fleet,
        policy: type[Policy],
        noise: Noise,
        may_split: bool = True,
    ) -> None:
        self._truth, self._fleet, self._noise = truth, fleet, noise
        self._prices, self._random = truth.prices, random.Random(noise.seed)
        self._clock, self._on_cards = SimulatedClock(), truth.model.kind == "cuda"
        self._downlink, self._uplink = SharedResource(self._clock), SharedResource(self._clock)
        self._workers: dict[str, _SimulatedWorker] = {}
        self._masks: defaultdict[CacheKey, int] = defaultdict(int)
        self._bound, self._totals = lower_bound(truth.prices, fleet), _Totals()
        settings = Settings(
            cost_models=models_json(truth.model),
            lease_seconds=math.inf,
            known_digest=DIGEST,
            check_first=CHECK_FIRST,
            check_fraction=CHECK_FRACTION,
            may_split=may_split,
        )
        self._started = events.Started(0.0, truth.plan, settings)
        self.core = Core(self._started, Resolution, policy)

    def run(self) -> dict[str, Any]:
        self._tell(self._started)
        for cards in self._fleet.workers:
            for number in range(cards.count):
                self._join(f"{cards.name}-{number}", cards)
        self._tick()
        self._plan_a_failure()
        while not (stop := self.core.state.stopped):
            self._clock.step()
        if stop.outcome is not RunOutcome.DONE:
            raise SteenrodError(f"the simulated run failed: {stop.reason}")
        return self._report()

    def _report(self) -> dict[str, Any]:
        """The fields that docs/planning.md lists. Scripts rely on them, so only add to them."""
        bound, totals, makespan = self._bound, self._totals, self._clock.now
        workers = self._fleet.workers
        return {
            "makespan": makespan,
            "lower_bound": bound.seconds,
            "work": bound.work,
            "speed": bound.speed,
            "chain": bound.chain,
            "efficiency": bound.work / bound.speed / makespan,
            "work_done": totals.work_done,
            "busy": {each.name: totals.busy[each.name] / each.count / makespan for each in workers},
            "tasks": totals.tasks.total(),
            "tasks_by_kind": dict(totals.tasks),
            "reruns": totals.reruns,
            "failures": totals.failures,
            "oversized": totals.oversized,
            "bytes_moved": round(totals.bytes_moved),
            "model": self._truth.model.source,
            "assumed_speeds": [each.name for each in workers if each.assumed],
        }

    def _tell(self, event: events.Event) -> None:
        for command in self.core.handle(event):
            # A cancelled task needs nothing here: as on a real worker, it runs on to its end.
            if type(command) is Assign:
                self._send(self._workers[command.worker], command)
            elif type(command) is ExamineResidual:
                self._tell(ResidualTested(event.now, command.s, command.start, zero=True))

    def _tick(self) -> None:
        self._tell(events.Tick(self._clock.now))
        state = self.core.state
        assert state.attempts or state.stopped or not state.free, "the policy has not stalled"
        self._clock.after(max(self._bound.seconds, self._clock.now) / TICKS, self._tick)

    def _join(self, name: str, cards: Cards) -> None:
        memory, model, clock = cards.memory_bytes, self._truth.model, self._clock
        host_memory = cards.host_bytes if self._on_cards else 0
        device = DeviceModel(self._prices, memory, cards.slots, host_memory)
        self._workers[name] = _SimulatedWorker(
            name, cards, SharedResource(clock, cards.slots), device
        )
        threads = HOST_THREADS if self._on_cards else model.threads
        hardware = cards.slots, memory, threads, self._on_cards
        self._tell(events.Joined(clock.now, name, cards.name, "", *hardware))

    def _plan_a_failure(self) -> None:
        if self._noise.failures:
            wait = self._bound.seconds * self._random.expovariate(self._noise.failures)
            self._clock.after(wait, self._fail)

    def _fail(self) -> None:
        worker = self._random.choice(list(self._workers.values()))
        if worker.is_alive:
            worker.is_alive = False
            self._totals.failures += 1
            self._tell(events.Left(self._clock.now, worker.name))
            downtime = DOWNTIME * self._bound.seconds
            self._clock.after(downtime, partial(self._join, worker.name, worker.cards))
        self._plan_a_failure()

    # The life of an attempt.

    def _send(self, worker: _SimulatedWorker, assign: Assign) -> None:
        task, totals = assign.task, self._totals
        attempt = self.core.state.attempts.get(assign.attempt)
        totals.tasks[task.kind.value] += 1
        totals.reruns += bool(attempt and len(attempt.pending.attempts) > 1)
        self._tell_frontiers(worker)
        run = self._check(worker, assign) if is_a_check(task) else self._compute(worker, assign)
        self._carry(self._downlink, worker.device.receive(task), run)

    def _check(self, worker: _SimulatedWorker, assign: Assign) -> Action:
        """The action that runs a check. Beside a card, the host makes it."""
        seconds = self._with_noise(worker, check_seconds(self._prices, assign.task))
        use = self._clock.after if self._on_cards else worker.time.use
        return partial(use, seconds, partial(self._reply, worker, assign, seconds))

    def _compute(self, worker: _SimulatedWorker, assign: Assign) -> Action:
        """The action that runs a task, once the tasks that build what it needs have ended."""
        task, totals, prices, cards = assign.task, self._totals, self._prices, worker.cards
        needs, cache = prices.needs(task, self._masks), worker.device.cache
        earlier = [
            locked
            for locked in worker.locked.values()
            if any(need.stems & locked.stems.get(need.key[0], 0) for need in needs)
        ]
        missing = filter(cache.missing, needs)
        stems = {need.key[0]: need.stems if task.stage is IMAGE else ALL for need in missing}
        worker.locked[assign.attempt] = _LockedStems(stems)
        overflows = cache.overflows
        sweeping, eliminating, hosting = work = worker.device.run(task, self._masks)
        totals.work_done += work.total
        expected = sweeping / cards.sweep_speed + eliminating / cards.reduce_speed + hosting
        seconds = self._with_noise(worker, expected)
        totals.oversized += prices.working_bytes(task) > cache.budget or cache.overflows > overflows
        if task.stage is IMAGE:
            self._masks[needs[0].key] |= needs[0].stems
        reply = partial(self._reply, worker, assign, seconds)
        run = _at_last_of(1 + len(earlier), partial(worker.time.use, seconds, reply))
        for locked in earlier:
            locked.waiting.append(run)
        return run

    def _tell_frontiers(self, worker: _SimulatedWorker) -> None:
        """Tell a worker how far the filtrations above those that it holds have come."""
        assert isinstance(self.core.workload, Resolution)
        filtrations = self.core.workload.dag.filtrations
        for s in {s + 1 for s in worker.device.cache.filtrations() if s + 1 < len(filtrations)}:
            frontier = filtrations[s].frontier - filtrations[s].first
            if worker.frontiers.get(s) != frontier:
                worker.frontiers[s] = frontier
                worker.device.release(s, frontier)

    def _with_noise(self, worker: _SimulatedWorker, seconds: float) -> float:
        """The seconds that a worker really takes, for a task that should take so many."""
        noise, overheads = self._noise, self._prices.overheads
        seconds += 0 if worker.has_loaded else overheads.loading
        seconds += overheads.coordination if worker.cards.share_with_coordinator else 0
        worker.has_loaded = True
        seconds *= self._random.lognormvariate(-(noise.spread**2) / 2, noise.spread)
        return seconds * (STRAGGLER_SLOWDOWN if self._random.random() < noise.stragglers else 1)

    def _reply(self, worker: _SimulatedWorker, assign: Assign, seconds: float) -> None:
        if locked := worker.locked.pop(assign.attempt, None):
            for run in locked.waiting:
                run()
        if worker.is_alive:
            if not (self._on_cards and is_a_check(assign.task)):
                self._totals.busy[worker.cards.name] += seconds
            nbytes = self._prices.bytes_of_result(assign.task)
            self._carry(self._uplink, nbytes, partial(self._arrive, worker, assign, seconds))

    def _arrive(self, worker: _SimulatedWorker, assign: Assign, seconds: float) -> None:
        if worker.is_alive:
            now = self._clock.now
            self._tell(self._truth.answer(now, worker.name, assign.attempt, assign.task, seconds))

    def _carry(self, link: SharedResource, nbytes: float, then: Action) -> None:
        network = self._fleet.network
        self._totals.bytes_moved += nbytes
        arrive = partial(self._clock.after, network.latency, then)
        link.use(nbytes / network.bytes_per_second, arrive)


def is_a_check(task: WindowTask) -> bool:
    """Whether a task checks a window or a worker, and so is no part of the resolution."""
    return task.stage.gives is Data.NOTHING


def _at_last_of(count: int, action: Action) -> Action:
    """An action that does the given one when it has been called so many times."""
    calls = iter(range(count - 1, -1, -1))
    return lambda: None if next(calls) else action()
