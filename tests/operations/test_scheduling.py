"""The longest-chain policy, in the simulator and in the fake cluster."""

import json
from collections import defaultdict
from functools import cache
from itertools import compress, product

import msgspec
import pytest
from msgspec.structs import replace

from actors.core.commands import Assign, RunOutcome
from actors.core.settings import CHECK_FIRST
from actors.journal import read_journal
from actors.planning.cache_model import CacheModel
from actors.planning.estimate import RunToPrice, run_to_price
from actors.planning.fleet import Cards, Fleet, FleetNetwork
from actors.planning.model import NO_OVERHEADS, builtin_model, models_json
from actors.registry import RESOLUTION
from actors.replay import Replay
from actors.scheduling import opening
from actors.scheduling.simulation.clock import SharedResource, SimulatedClock
from actors.scheduling.simulation.simulator import Simulation, is_a_check
from actors.scheduling.simulation.truth import Noise, SimulatedResolution
from actors.testing.cluster import FakeCluster
from actors.testing.faults import Faults
from actors.testing.schedules import BOX, expect_right_ending, one_machine_digest
from actors.workloads.resolution.log_types import Abandon
from actors.workloads.resolution.stages import Kind
from actors.workloads.resolution.workload import Resolution
from steenrod.algebra.monomials import GENERATOR_DEGREE, GENERATOR_SLOT
from steenrod.algebra.profile import Profile
from steenrod.checks.composite import COORDINATES
from steenrod.grading import Box
from steenrod.modules.lookup import load_module
from steenrod.resolution.rule import RULES, first_valid
from steenrod.resolution.subalgebra import subalgebra_named
from steenrod.save.reader import Save
from steenrod.save.writer import SaveWriter

FAST, SLOW = Cards("fast", "64G", 2), Cards("slow", "64G", 3, sweep_speed=0.05, reduce_speed=0.05)


@cache
def truth_of(stem=80):
    """A small box whose sweeps are long and have no overheads, as those of a large one are."""
    problem = run_to_price(load_module("S_2"), Box.checked(stem, 10), "cpu")
    seconds = dict.fromkeys(problem.model.seconds, 0.0)
    seconds |= {"windows": 0.01, "state": 1e-5, "ideal_state": 1e-5, "tabulate": 1e-5}
    model = msgspec.structs.replace(problem.model, seconds=seconds, overheads=NO_OVERHEADS)
    return SimulatedResolution(RunToPrice(problem.plan, problem.known, model))


class ObservedSimulation(Simulation):
    """Keeps every assignment and forecast, and checks the core's tables as it goes."""

    def __init__(self, *workers, policy="longest-chain", truth=None, **noise):
        fleet = Fleet(workers, "cpu")
        super().__init__(truth or truth_of(), fleet, RESOLUTION.policies[policy], Noise(**noise))
        self.assigned, self.forecasts, self.most_at_once, self.fullest = [], [], 0, 0
        self.result = self.run()
        self.makespan = self.result["makespan"]

    def _send(self, worker, assign):
        state = self.core.state
        if not is_a_check(assign.task):
            self.assigned.append((state.now, assign))
        running = [attempt.task for attempt in state.workers[worker.name].attempts.values()]
        running = [task for task in running if not is_a_check(task)]
        if len(running) > 1:
            self.most_at_once = max(self.most_at_once, len(running))
            self.fullest = max(self.fullest, sum(map(self._prices.working_bytes, running)))
        super()._send(worker, assign)

    def _tick(self):
        super()._tick()
        self.forecasts.append((self.core.state.now, self.core.policy.forecast()))
        if len(self.forecasts) % 100 == 0:
            self.core.workload.validate()


def test_sharing_a_device_delays_each_job_by_the_overlap():
    clock, ends = SimulatedClock(), {}
    device = SharedResource(clock)
    device.use(4, lambda: ends.update(long=clock.now))
    clock.after(1, lambda: device.use(1, lambda: ends.update(short=clock.now)))
    while len(ends) < 2:
        clock.step()
    assert ends == {"short": 3, "long": 5}


def test_jobs_wait_in_turn_for_a_slot():
    clock, ends = SimulatedClock(), []
    device = SharedResource(clock, capacity=1)
    for seconds in (4, 2, 1):
        device.use(seconds, lambda: ends.append(clock.now))
    while len(ends) < 3:
        clock.step()
    assert ends == [4, 6, 7]


def test_one_worker_repeats_nothing():
    run = ObservedSimulation(Cards("only", "64G"), spread=0)
    assert run.makespan == pytest.approx(run.result["work"], rel=0.01)


@pytest.mark.parametrize(
    ("threads", "speed", "most"), [(1, 1e6, 2), (2, 1e6, 0), (1, 1e-3, 0)], ids=str
)
def test_only_one_thread_with_brief_tasks_is_sent_a_task_ahead(threads, speed, most):
    plan, model = truth_of().plan, truth_of().model.with_threads(threads).scaled(1 / speed)
    truth = SimulatedResolution(RunToPrice(plan, plan.ranks, model))
    assert ObservedSimulation(Cards("only", "64G"), truth=truth, spread=0).most_at_once == most


def test_a_busy_thread_is_sent_its_next_task_as_it_answers():
    problem = run_to_price(load_module("S_2"), Box.checked(80), "cpu")
    run = ObservedSimulation(Cards("only", "64G"), truth=SimulatedResolution(problem), spread=0)
    idle, round_trip = run.makespan * (1 - run.result["busy"]["only"]), 2 * FleetNetwork().latency
    assert idle < run.result["tasks"] * round_trip / 3  # some tasks must wait for the last


def test_it_beats_first_come_and_not_the_lower_bound():
    fleet = Cards("fast", "64G", 6)
    ours, theirs = ObservedSimulation(fleet), ObservedSimulation(fleet, policy="first-come")
    assert ours.result["lower_bound"] < ours.makespan < 0.7 * theirs.makespan
    windows = {(assign.task.s, assign.task.start) for _, assign in ours.assigned}
    assert len(windows) > len(theirs.assigned)  # they were cut


def test_slow_cards_are_found_out_and_kept_off_the_critical_path():
    alone, mixed = ObservedSimulation(FAST), ObservedSimulation(FAST, SLOW)
    assert mixed.makespan < 1.1 * alone.makespan
    assert ObservedSimulation(FAST, SLOW, policy="first-come").makespan > 2 * alone.makespan
    estimates = mixed.core.policy.fleet.workers
    assert estimates["slow-0"].pace / estimates["fast-0"].pace == pytest.approx(20, rel=0.5)


def test_a_full_card_still_takes_the_long_sweeps_that_need_little_room():
    truth = SimulatedResolution(run_to_price(load_module("S_2"), Box.checked(400, 21), "cuda"))
    fast = Cards("fast", "118G", slots=2)
    slow = Cards("slow", "38G", sweep_speed=0.18, reduce_speed=0.25, slots=2)
    alone, mixed = (
        ObservedSimulation(fast, truth=truth),
        ObservedSimulation(fast, slow, truth=truth),
    )
    assert mixed.makespan < 1.1 * alone.makespan


def test_sweeps_are_split_only_for_idle_workers():
    def contractions(count):
        run = ObservedSimulation(Cards("fast", "64G", count))
        return [assign.task for _, assign in run.assigned if assign.task.kind is Kind.CONTRACT]

    assert contractions(1) == []
    assert max(task.parts for task in contractions(8)) > 2


def test_relaying_tabulates_each_filtration_about_once(monkeypatch):
    fleet = Cards("fast", "64G", 4)
    relayed = ObservedSimulation(fleet).result
    monkeypatch.setattr(Resolution, "may_relay", lambda *_: False)
    fused = ObservedSimulation(fleet).result
    assert "image" in relayed["tasks_by_kind"] and "image" not in fused["tasks_by_kind"]
    assert relayed["work_done"] < fused["work_done"]


def test_a_fleet_with_workers_to_spare_is_no_slower():
    assert (
        ObservedSimulation(Cards("fast", "64G", 80)).makespan
        < 1.1 * ObservedSimulation(Cards("fast", "64G", 8)).makespan
    )


def test_no_window_drops_the_kernels_of_an_earlier_one(monkeypatch):
    def repeated():
        plan, model = truth_of().plan, truth_of().model
        dear = replace(model, seconds=model.seconds | {"eliminate": 1e-5})
        ObservedSimulation(
            Cards("fast", "64G", 6),
            truth=SimulatedResolution(RunToPrice(plan, plan.ranks, dear)),
            spread=1,
        )
        return sum(dropped)

    dropped, missing = [], CacheModel.missing

    def watch(held, need):
        dropped.append(
            bool(need.kernels & held.factored[need.key] & ~held.kernels[need.key])
            and need.key[1].startswith("A")
        )
        return missing(held, need)

    monkeypatch.setattr(CacheModel, "missing", watch)
    in_turn = repeated()
    monkeypatch.setattr(opening.WindowOpener, "would_overtake", lambda *_: False)
    assert in_turn < (repeated() - in_turn) / 4


def test_a_worker_pays_for_its_start_and_its_checks():
    def run(**overheads):
        plan, model = (
            truth_of().plan,
            replace(truth_of().model, overheads=replace(NO_OVERHEADS, **overheads)),
        )
        cards = Cards("only", "64G", share_with_coordinator=True)
        return ObservedSimulation(
            cards,
            truth=SimulatedResolution(RunToPrice(plan, plan.ranks, model)),
            spread=0,
            policy="row-by-row",
        )

    plain = run()
    tasks, entries = plain.result["tasks"], truth_of().prices.counts.action_entries[-1]
    assert plain.result["tasks_by_kind"]["check"] >= CHECK_FIRST
    assert run(loading=3, calibration=2).makespan == pytest.approx(plain.makespan + 5)
    assert run(action_entry=1e-3).makespan == pytest.approx(plain.makespan + 1e-3 * entries)
    assert run(coordination=1).makespan == pytest.approx(plain.makespan + tasks)
    assert run(coordinate=1).makespan > plain.makespan + COORDINATES


def test_a_card_is_not_busy_with_the_checks_that_its_host_makes():
    problem = run_to_price(load_module("S_2"), Box.checked(60), "cuda")
    model = replace(problem.model, overheads=replace(NO_OVERHEADS, coordinate=1))
    truth = SimulatedResolution(RunToPrice(problem.plan, problem.known, model))
    run = ObservedSimulation(Cards("card", "64G", slots=2), truth=truth, spread=0)
    assert run.result["busy"]["card"] * run.makespan == pytest.approx(run.result["work_done"])


def test_stragglers_are_run_again():
    calm = ObservedSimulation(Cards("fast", "64G", 4), spread=0.1).result["reruns"]
    assert calm <= 1  # a window can have far more generators than the policy expects
    assert ObservedSimulation(Cards("fast", "64G", 4), stragglers=0.05).result["reruns"] > 3


def test_slots_are_filled_only_as_far_as_memory_allows():
    assert ObservedSimulation(Cards("roomy", "64G", slots=3)).most_at_once == 3
    tight = ObservedSimulation(Cards("tight", "100K", slots=3))
    assert tight.most_at_once > 1
    assert tight.fullest < 2 * 100 * 1024  # the policy knows the ranks only roughly


def test_large_tasks_go_to_the_card_that_holds_them():
    small = Cards("small", "100K", 3)
    helped = ObservedSimulation(small, Cards("large", "64G")).result["oversized"]
    assert helped < ObservedSimulation(small).result["oversized"] / 3


def test_the_forecast_is_near_the_truth_by_the_middle_of_a_run():
    run = ObservedSimulation(FAST, SLOW)
    now, forecast = next(pair for pair in run.forecasts if pair[0] > run.makespan / 2)
    assert now + forecast == pytest.approx(run.makespan, rel=0.2)
    assert run.forecasts[0][1] is None


@pytest.mark.parametrize("seed", range(3))
def test_a_run_ends_whatever_fails(seed):
    run = ObservedSimulation(FAST, SLOW, seed=seed, failures=10, stragglers=0.02, spread=0.8)
    assert run.result["failures"] > 3
    assert run.core.workload.dag.remaining == 0


def test_the_command_repeats_itself_for_one_seed(cli, deploy):
    def simulate(seed):
        fleet = deploy / "fleets" / "reference.toml"
        return cli("simulate", "--stem", 50, "--fleet", fleet, "--seed", seed, "--json").out

    first = simulate(1)
    assert first == simulate(1) != simulate(2)
    assert json.loads(first)["makespan"] > json.loads(first)["lower_bound"] > 0


@pytest.mark.parametrize("bad", ["--noise=nan", "--failures=-1", "--policy=magic", "--stem=5000"])
def test_bad_noise_is_refused(cli, deploy, bad):
    fleet = deploy / "fleets" / "reference.toml"
    assert cli("simulate", "--stem", 20, "--fleet", fleet, bad).code == 2


def dear_matrices():
    """By these prices every window is worth relaying, and every matrix is worth a worker."""
    models = [builtin_model(kind) for kind in ("cpu", "cuda")]
    dear = [replace(model, seconds=model.seconds | {"eliminate": 1e-2}) for model in models]
    return {"policy": "longest-chain", "cost_models": models_json(*dear)}


async def test_the_policy_routes_each_solve_to_the_matrices_that_it_needs(tmp_path):
    module, box = load_module("S_2"), Box(44, 4)
    async with FakeCluster(tmp_path, module, box, **dear_matrices()) as fake:
        for i in range(4):
            fake.add_worker(f"w{i}")
        await expect_right_ending(fake)
    decided = [command for _, entry in read_journal(fake.log_file) for command in entry.commands]
    tasks = [command.task for command in decided if isinstance(command, Assign)]
    assert any(task.kind is Kind.SOLVE and task.parts > 1 for task in tasks)
    assert not any(isinstance(command, Abandon) for command in decided)


@pytest.mark.parametrize("name", ["A(0)", "A(1)", "A(2)", "A(3)", "F(2)*", "F'(2)"])
def test_the_degrees_of_a_level_are_those_of_its_signatures(name):
    subalgebra = subalgebra_named(name, Profile.of([5, 4, 3, 2, 1]))
    degrees, generators = defaultdict(list), subalgebra.generators
    for bits in product((0, 1), repeat=len(generators)):
        chosen = list(compress(generators, bits))
        degrees[GENERATOR_SLOT[chosen].sum()].append(GENERATOR_DEGREE[chosen].sum())
    assert subalgebra.level_degrees == {level: (min(d), max(d)) for level, d in degrees.items()}


@pytest.mark.parametrize("seed", range(4))
async def test_a_cluster_takes_long_windows_under_a_starred_ideal(tmp_path, monkeypatch, seed):
    module, box = load_module("S_2"), Box(27, 9)
    monkeypatch.setitem(RULES, "on host", first_valid("F(2)", "F'(3)", "A(1)", "A(0)"))
    monkeypatch.setitem(RULES, "far out", first_valid("F(2)*", "F'(3)*", "A(1)", "A(0)"))
    SaveWriter.start(tmp_path / "run", module, box, "far out").close()
    settings = (dear_matrices() if seed % 2 else {}) | {"known_digest": None}
    async with FakeCluster(tmp_path / "run", module, box, seed, Faults(), **settings) as fake:
        for i in range(3):
            fake.add_worker(f"w{i}")
        assert (await fake.finish()).outcome is RunOutcome.DONE
    assert Save(fake.directory).digest(box) == one_machine_digest(module, box, "on host")
    decided = [command for _, entry in read_journal(fake.log_file) for command in entry.commands]
    assert not any(isinstance(command, Abandon) for command in decided)
    tasks = [command.task for command in decided if isinstance(command, Assign)]
    starred = [task for task in tasks if task.subalgebra.endswith("*")]
    assert max(task.stop - task.start for task in starred) > 4


@pytest.mark.parametrize("seed", range(4))
async def test_real_actors_under_faults_reach_the_digest_and_replay(tmp_path, monkeypatch, seed):
    module, faults = load_module("S_2"), Faults.drawn(seed)
    settings = dear_matrices() if seed % 2 else {"policy": "longest-chain"}
    async with FakeCluster(tmp_path, module, BOX, seed, faults, **settings) as fake:
        for i, device in enumerate(("NVIDIA H200", "4 CPU threads", "1 CPU thread")):
            fake.add_worker(f"w{i}", description=device, slots=i + 1, has_card=i == 0)
        stop = await fake.finish()
    assert stop.outcome is RunOutcome.DONE, stop.reason
    assert Save(tmp_path).digest(BOX) == one_machine_digest(module, BOX)
    Replay(fake.log_file, validate=True).run()
    monkeypatch.setattr("actors.replay.VERSION", "a later one")
    assert Replay(fake.log_file, validate=True).run().recorded


@pytest.mark.parametrize("command", ["plan", "simulate"])
@pytest.mark.parametrize("shift", [-30, 4000])
def test_a_shift_of_the_module_changes_no_figure(cli, deploy, command, shift):
    def figures(shift):
        fleet = deploy / "fleets" / "reference.toml"
        result = cli(command, f"C2[{shift}]", "--stem", 70 + shift, "--fleet", fleet, "--json")
        assert result.code == 0, result.err
        return json.loads(result.out) | {"module": "", "stem": 0}

    assert figures(shift) == figures(0)
