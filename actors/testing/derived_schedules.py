"""Seeded fault schedules for d2 and for products, as the tests and the campaign run them."""

import shutil
from dataclasses import asdict
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from actors.api.d2 import d2
from actors.api.products import products
from actors.api.resolving import resolve
from actors.cluster.phases import Extras
from actors.core.commands import RunOutcome
from actors.replay import Replay
from actors.testing.cluster import FakeCluster
from actors.testing.faults import Faults
from actors.testing.hardware import Lie
from steenrod.grading import Box
from steenrod.modules.lookup import load_module
from steenrod.modules.module import Module
from steenrod.ring.region import Region
from steenrod.ring.store import stored_names, stored_table
from steenrod.save.reader import Save
from steenrod.secondary import store

BOXES = {"d2": Box(34, 10), "products": Box(48, 12)}
HARSHER = 3  # than for a resolution, which has many more tasks for a fault to strike
ONE_THREAD: dict[str, Any] = {"device": "cpu", "threads": 1, "progress": False}
_SCRATCH = cache(TemporaryDirectory)


def results_in(directory: Path, box: Box, extras: Extras) -> dict[str, object]:
    """What a save holds of the resolution, of d2 and its homotopy, and of products and names."""
    save = Save(directory)
    found: dict[str, object] = {"digest": save.digest(box)}
    if extras.d2:
        found["d2"] = stored = store.stored_filtrations(save)
        found["homotopy"] = [
            {t: x.tobytes() for t, x in store.component(save, k, box.stem, 1 + d.choices).items()}
            for k, d in sorted(stored.items())
        ]
    if extras.products:
        region, ring = Region.of_box(save.bottom, box), None
        if not save.module.is_sphere:
            ring = stored_table(Save(directory / "sphere"), region.moved_to(0))
        table = stored_table(save, region, ring).base
        found["products"] = table.region, table.values, table.on_cells, stored_names(save)
    return found


@cache
def one_machine_results(module: Module, box: Box, extras: Extras) -> dict[str, object]:
    """`results_in` a save that `actors resolve`, `actors d2` and `actors products` have filled."""
    with TemporaryDirectory() as folder:
        ext = resolve(module, box.stem, box.max_s, save=folder, **ONE_THREAD)
        if extras.d2:
            d2(ext, **ONE_THREAD)
        if extras.products:
            products(ext, **ONE_THREAD)
        return results_in(Path(folder), box, extras)


async def expect_one_machine_results(fake: FakeCluster) -> None:
    """Assert that the run ends on the results of one machine, and that its log replays."""
    stop = await fake.finish()
    assert stop.outcome is RunOutcome.DONE, stop.reason
    assert isinstance(fake.module, Module)
    found = results_in(fake.directory, fake.box, fake.extras)
    for name, expected in one_machine_results(fake.module, fake.box, fake.extras).items():
        assert found[name] == expected, f"the {name} differ from one machine's"
    core = Replay(fake.log_file, validate=True).run().core
    assert core and core.state.stopped == stop, "the replay reaches the same end"


@cache
def _resolved(workload: str) -> Path:
    """A save with the resolution alone, so that all of a schedule's faults strike the workload."""
    box, folder = BOXES[workload], Path(_SCRATCH().name) / workload
    resolve("S_2", box.stem, box.max_s + 2 * (workload == "d2"), save=folder, **ONE_THREAD)
    return folder


def resolved_cluster(
    workload: str, directory: Path, seed: int = 0, faults: Faults | None = None, **settings: Any
) -> FakeCluster:
    """A cluster that is to add d2 or products to a resolution of the sphere."""
    shutil.copytree(_resolved(workload), directory, dirs_exist_ok=True)
    settings[workload] = True
    return FakeCluster(directory, load_module("S_2"), BOXES[workload], seed, faults, **settings)


async def run_derived_schedule(workload: str, directory: Path, seed: int) -> FakeCluster:
    """Run a cluster under the faults that a seed draws, and assert that it ends rightly."""
    drawn = asdict(Faults.drawn(seed))
    faults = Faults(drawn.pop("seconds"), **{name: HARSHER * rate for name, rate in drawn.items()})
    async with resolved_cluster(workload, directory, seed, faults) as fake:
        for i in range(fake.dice.randint(1, 4)):
            slots, input_bytes = fake.dice.randint(1, 3), fake.dice.choice((0, 1 << 30))
            fake.add_worker(
                f"w{i}", description=f"card {i % 2}", slots=slots, input_bytes=input_bytes
            )
        await expect_one_machine_results(fake)
    errors = [error for process in fake.processes.values() for error in process.errors]
    assert not errors, f"an actor gave up: {errors!r}"
    return fake


async def run_derived_with_liar(workload: str, directory: Path, seed: int) -> FakeCluster:
    """Run a cluster in which one worker flips a bit in its results, and assert the same."""
    lie: Lie = "products" if workload == "products" else "terms" if seed % 2 else "homotopy"
    async with resolved_cluster(workload, directory, seed) as fake:
        fake.add_worker("liar", lie=lie)
        fake.add_worker("honest")
        await expect_one_machine_results(fake)
    return fake
