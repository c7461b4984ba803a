"""d2 and products as workloads: the cluster ends on what one machine computes."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import actors
from actors.core.commands import Assign, Commit
from actors.core.events import Done, Joined, Started
from actors.core.machine import Core
from actors.core.settings import Settings
from actors.core.status import render
from actors.journal import read_journal
from actors.replay import Replay, story
from actors.testing import hardware
from actors.testing.cluster import FakeCluster
from actors.testing.derived_schedules import (
    BOXES,
    ONE_THREAD,
    expect_one_machine_results,
    resolved_cluster,
    run_derived_schedule,
    run_derived_with_liar,
)
from actors.version import VERSION
from actors.workloads.d2.packing import Stacks
from actors.workloads.d2.runner import D2Runner
from actors.workloads.d2.workload import ComponentsFirst, D2Plan, D2Workload
from actors.workloads.derived.runner import checksum
from actors.workloads.products.packing import unpack_vectors
from actors.workloads.products.store import ProductsStore
from steenrod.errors import OutOfMemoryError, SteenrodError
from steenrod.grading import Box
from steenrod.maps.wanted import as_integers, as_rows
from steenrod.modules.lookup import load_module

WORKLOADS = "d2", "products"


def said(fake, event):
    return [message for message in fake.messages if message["event"] == event]


def saved_tasks(fake, workload):
    """The tasks whose results were saved in the last phase that had this workload."""
    tasks, current = [], None
    for _, entry in read_journal(fake.log_file):
        if entry.format:
            current = entry.workload
            tasks = [] if current == workload else tasks
        tasks += [x.task for x in entry.commands if isinstance(x, Commit) and current == workload]
    return tasks


@pytest.fixture
def computed_anew(monkeypatch):
    """No fake worker finds its result remembered, so each needs what it was sent."""
    monkeypatch.setattr(hardware, "_RESULTS", {})


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("workload", WORKLOADS)
async def test_a_fault_schedule_ends_on_the_result_of_one_machine(tmp_path, workload, seed):
    fake = await run_derived_schedule(workload, tmp_path, seed)
    assert fake.dice.injected


@pytest.mark.parametrize(("workload", "seed"), [("d2", 1), ("d2", 2), ("products", 0)])
async def test_a_liar_is_caught(tmp_path, workload, seed):
    fake = await run_derived_with_liar(workload, tmp_path, seed)
    assert said(fake, "discarded")
    assert "liar" in {message["worker"] for message in said(fake, "quarantined")}


async def test_the_last_component_and_its_terms_are_computed_twice(tmp_path):
    """No later lift would notice if they were wrong."""
    async with resolved_cluster("d2", tmp_path) as fake:
        fake.add_worker("a")
        await expect_one_machine_results(fake)
    commands = [x for _, entry in read_journal(fake.log_file) for x in entry.commands]
    checks = [x.task for x in commands if isinstance(x, Assign) and x.task.is_check]
    last = {task.kind for task in checks if task.stop == BOXES["d2"].max_s + 1}
    assert last == {"terms", "homotopy"}


@pytest.mark.parametrize(
    ("name", "box"),
    [("S_2", Box(30, 7)), ("RP1_16", Box(14, 4)), ("tmf", Box(20, 5)), ("S_2[-3]", Box(2, 0))],
)
async def test_all_phases_from_nothing_with_workers_that_keep_little(
    tmp_path, computed_anew, name, box
):
    async with FakeCluster(tmp_path, load_module(name), box, d2=True, products=True) as fake:
        fake.add_worker("a", input_bytes=0)
        fake.add_worker("b", input_bytes=0, slots=2)
        await expect_one_machine_results(fake)
    assert len(said(fake, "the run is done")) == 2 and fake.locator.find() is None
    assert not said(fake, "task failed")


@pytest.mark.parametrize("name", ["S_2", "C2"])
async def test_names_that_need_a_chain_map_are_found_by_the_coordinator(tmp_path, name):
    """From stem 67 on, some usual names are defined by a Sq^0 that is found by lifting."""
    async with FakeCluster(tmp_path, load_module(name), Box(72, 7), products=True) as fake:
        fake.add_worker("w")
        await expect_one_machine_results(fake)
    assert (tmp_path / "sphere").exists() == (name != "S_2")


async def test_d2_is_checked_against_the_ring_of_its_run(tmp_path, monkeypatch):
    def broken(table, stacks):
        yield f"a pair is wrong among {len(table.generators)} and {len(stacks)}"

    monkeypatch.setattr("steenrod.secondary.laws._broken_for_pairs", broken)
    sphere, box = load_module("S_2"), Box(20, 6)
    async with FakeCluster(tmp_path, sphere, box, d2=True, products=True) as fake:
        fake.add_worker("a")
        with pytest.raises(SteenrodError, match=f"a pair is wrong among .* and {21 * 7}"):
            await fake.finish()
    assert not said(fake, "discarded")


async def test_the_loop_runs_while_the_classes_are_named(tmp_path, monkeypatch):
    loop, conclude, answers = asyncio.get_running_loop(), ProductsStore.conclude, []

    def asking_the_loop(store):
        answers.append(asyncio.run_coroutine_threadsafe(asyncio.sleep(0, "alive"), loop).result(20))
        conclude(store)

    monkeypatch.setattr(ProductsStore, "conclude", asking_the_loop)
    async with resolved_cluster("products", tmp_path) as fake:
        loop.set_default_executor(ThreadPoolExecutor(1))
        fake.add_worker("w")
        await expect_one_machine_results(fake)
    assert answers == ["alive"]


async def test_a_smaller_range_is_extended_and_a_finished_one_is_left(tmp_path):
    ext = actors.resolve("S_2", 20, 12, save=tmp_path, **ONE_THREAD)
    actors.d2(ext, 20, 10, **ONE_THREAD)
    for is_new in (True, False):
        async with FakeCluster(tmp_path, load_module("S_2"), BOXES["d2"], d2=True) as fake:
            fake.add_worker("a")
            await expect_one_machine_results(fake)
        assert bool(saved_tasks(fake, "d2")) == is_new


@pytest.mark.parametrize("workload", WORKLOADS)
async def test_work_is_shared_and_the_log_replays_under_a_later_version(tmp_path, workload):
    async with resolved_cluster(workload, tmp_path) as fake:
        fake.add_worker("a")
        fake.add_worker("b")
        await expect_one_machine_results(fake)
        status = fake.coordinator.status()
    assert status["progress"] == pytest.approx(1) and f"S_2 {workload} to stem" in render(status)
    assert all(worker["tasks_done"] for worker in status["workers"])
    task = saved_tasks(fake, workload)[-1]
    assert any(f"{task.id} is saved" in step for step in story(Replay(fake.log_file), task.id))
    fake.log_file.write_text(fake.log_file.read_text().replace(f'"{VERSION}"', '"0.0"'))
    assert Replay(fake.log_file, validate=True).run().recorded


@pytest.mark.parametrize("workload", WORKLOADS)
async def test_a_task_that_does_not_fit_is_cut(tmp_path, workload):
    def too_long(task):
        return OutOfMemoryError("too long") if task.stop - task.start > 1 else None

    async with resolved_cluster(workload, tmp_path) as fake:
        fake.add_worker("small", error=too_long)
        await expect_one_machine_results(fake)
    assert said(fake, "task failed") and not said(fake, "quarantined")


@pytest.mark.parametrize("workload", WORKLOADS)
async def test_a_worker_that_is_wrong_on_the_known_range_is_turned_away(tmp_path, workload):
    async with resolved_cluster(workload, tmp_path) as fake:
        fake.add_worker("broken", description="other card", lie="everything")
        fake.add_worker("sound")
        await expect_one_machine_results(fake)
    assert "known range" in str(fake.processes["broken"].errors[0])


@pytest.mark.parametrize("workload", WORKLOADS)
@pytest.mark.parametrize("fault", ["checksum", "shape"])
async def test_a_damaged_result_is_not_saved(tmp_path, monkeypatch, workload, fault):
    run, spoilt = hardware._FaultyDerivedRunner.run, []

    def spoil_one(self, task, arguments):
        result = run(self, task, arguments)
        if spoilt or not result.arrays:
            return result
        spoilt.append(task)
        arrays = [np.append(array, np.uint64(0)) for array in result.arrays]
        return result._replace(arrays=arrays, digest=checksum(arrays) * (fault == "shape"))

    monkeypatch.setattr(hardware._FaultyDerivedRunner, "run", spoil_one)
    async with resolved_cluster(workload, tmp_path) as fake:
        fake.add_worker("a")
        await expect_one_machine_results(fake)
    (failure,) = said(fake, "task failed")
    assert fault in failure["detail"]


async def test_a_broken_law_has_its_components_computed_again(tmp_path, monkeypatch, computed_anew):
    """d2 of h0 h4 is lost once, with no spot checks to find that."""
    compute, spoilt = D2Runner.compute, []

    def spoil_one(self, task, given):
        found = compute(self, task, given)
        if task.id == "homotopy/s2" and not spoilt:
            spoilt.append(task)
            Stacks.unpack(found[0]).by_degree[17 + 1][0, 0, -1] ^= np.uint64(1)
        return found

    monkeypatch.setattr(D2Runner, "compute", spoil_one)
    monkeypatch.setattr(hardware._FaultyDerivedRunner, "run", lambda self, *x: self._runner.run(*x))
    async with resolved_cluster("d2", tmp_path, check_first=0, check_fraction=0) as fake:
        fake.add_worker("a")
        await expect_one_machine_results(fake)
    assert "Leibniz" in fake.log_file.read_text()
    assert "check/homotopy/s2 failed" in said(fake, "discarded")[0]["reason"]


async def test_an_obstructed_module_fails_with_the_reason(tmp_path):
    async with FakeCluster(tmp_path, load_module("cofibre(S_2, h4)"), Box(16, 2), d2=True) as fake:
        fake.add_worker("a")
        stop = await fake.finish()
    assert stop.outcome == "failed" and "every secondary structure is obstructed" in stop.reason


@pytest.mark.parametrize(("workers", "last_is_moved"), [(2, False), (4, True)])
def test_in_a_small_fleet_a_component_waits_for_the_last_ones_author(workers, last_is_moved):
    started = Started(0, D2Plan(9, [0, *[1] * 30, 0], [0] * 32, [False] * 32, 0), Settings())
    core, running = Core(started, D2Workload, ComponentsFirst), {}

    def handle(event):
        running.update((x.worker, x) for x in core.handle(event) if isinstance(x, Assign))

    def finish(name):
        handle(Done(0, name, running.pop(name).attempt))

    handle(started)
    for number in range(workers):
        handle(Joined(0, f"w{number}"))
    finish("w0")  # component 0, after which it takes terms
    assert running["w1"].task.start == 1 and running["w0"].task.kind == "terms"
    finish("w1")
    assert (running["w1"].task.id == "homotopy/s1") == last_is_moved
    while len(running) > 1:  # The others finish everything but the stalled worker's terms.
        finish(next(name for name in running if name != "w0"))
    assert core.workload.finished == running["w0"].task.start > 1


def test_packing_is_undone():
    random = np.random.default_rng(0)
    shapes = {-3: (2, 1, 0), 7: (2, 3, 5)}
    stacks = {t: random.integers(2**63, size=x).astype(np.uint64) for t, x in shapes.items()}
    layers, again = Stacks.unpack(Stacks(2, stacks).packed())
    assert layers == 2 and all(np.array_equal(again[t], stacks[t]) for t in shapes)
    vectors, ranks = [1, 1 << 64, 0], np.array([1, 65, 64])
    assert as_integers(unpack_vectors(as_rows(vectors, 65).ravel(), ranks, 2)) == vectors
    with pytest.raises(ValueError, match="too long"):
        unpack_vectors(as_rows([2], 1).ravel(), ranks[:1], 1)


@pytest.mark.parametrize("command", ["coordinator", "submit"])
@pytest.mark.parametrize(
    ("module", "reason"), [("RP_inf", "all the cells"), ("cofibre(S_2, h0^2)", "chain complex")]
)
def test_what_has_no_d2_is_refused_before_any_work(tmp_path, cli, command, module, reason):
    result = cli(command, module, "--stem", 10, "--save", tmp_path / "run", "--d2")
    assert result.code == 2 and reason in result.err
    assert not (tmp_path / "run").exists()


def test_submit_passes_the_options_to_the_coordinator(tmp_path, cli):
    options = "--stem", 10, "--save", tmp_path, "--dry-run"
    assert "--d2 --products" in cli("submit", "S_2", *options, "--d2", "--products").out
    assert "--d2" not in cli("submit", "S_2", *options).out
