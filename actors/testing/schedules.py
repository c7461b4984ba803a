"""One seeded fault schedule from start to finish, as the tests and the campaign run it."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from actors.core.commands import RunOutcome
from actors.registry import DEFAULT_POLICY
from actors.replay import Replay
from actors.testing.cluster import FakeCluster
from actors.testing.faults import Faults
from actors.testing.hardware import shared_backend
from actors.workloads.local import run_locally
from steenrod.either import AnyModule, engine_for, load_module
from steenrod.grading import Box
from steenrod.save.reader import Save
from steenrod.save.writer import SaveWriter

BOX = Box(24, 7)
BOXES = {"S_2": BOX, "S_3": Box(90, 7), "Ctau": BOX}  # by module
POLICIES = ("erratic", "erratic", "first-come", DEFAULT_POLICY)


@cache
def one_machine_digest(module: AnyModule, box: Box, rule: str | None = None) -> str:
    """The digest of a box, resolved in this process without a cluster."""
    with TemporaryDirectory() as directory, SaveWriter.start(directory, module, box, rule) as save:
        run_locally(engine_for(module, box, save, shared_backend()), save, box)
        return save.digest(box)


async def run_schedule(directory: Path, seed: int, name: str = "S_2") -> FakeCluster:
    """Run a cluster under the faults that a seed draws, and assert that it ends rightly."""
    async with _cluster(directory, seed, Faults.drawn(seed), name) as fake:
        for i in range(fake.dice.randint(1, 4)):
            fake.add_worker(f"w{i}", description=f"card {i % 2}", slots=fake.dice.randint(1, 3))
        fake.add_rref_server("rref")
        await expect_right_ending(fake)
    errors = [error for process in fake.processes.values() for error in process.errors]
    assert not errors, f"an actor gave up: {errors!r}"
    return fake


async def run_with_liar(directory: Path, seed: int, name: str = "S_2") -> FakeCluster:
    """Run a cluster in which one worker returns wrong differentials, and assert the same."""
    async with _cluster(directory, seed, Faults(), name) as fake:
        fake.add_worker("liar", lie="differentials")
        fake.add_worker("honest")
        await expect_right_ending(fake)
    return fake


async def expect_right_ending(fake: FakeCluster) -> None:
    """Assert that the run ends on the one-machine digest, and that its log replays."""
    stop = await fake.finish()
    assert stop.outcome is RunOutcome.DONE, stop.reason
    expected = one_machine_digest(fake.module, fake.box)
    assert Save(fake.directory).digest(fake.box) == expected, "the digest is wrong"
    core = Replay(fake.log_file, validate=True).run().core
    assert core and core.state.stopped == stop, "the replay reaches the same end"


def _cluster(directory: Path, seed: int, faults: Faults, name: str) -> FakeCluster:
    policy = POLICIES[seed % len(POLICIES)]
    return FakeCluster(directory, load_module(name), BOXES[name], seed, faults, policy=policy)
