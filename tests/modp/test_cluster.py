"""The cluster at an odd prime and over A/τ."""

from collections import Counter
from functools import partial, reduce

import numpy as np
import pytest

from actors.core.commands import Assign, Merge
from actors.journal import read_journal
from actors.replay import Replay
from actors.testing.cluster import FakeCluster
from actors.testing.faults import Faults
from actors.testing.schedules import expect_right_ending
from actors.version import VERSION
from actors.workloads.resolution.by_pieces import KNOWN_DIGEST, KNOWN_RANGE, known_range_digest
from actors.workloads.resolution.window_sums import added
from steenrod import lazy_module, load_module
from steenrod.either import engine_for, windows_for
from steenrod.grading import Box
from steenrod.modp.rows import packed
from tests.modp.naive import naive_ranks
from tests.modp.runs import ranks_of, resolved, shared_backend


def test_the_known_range():
    sphere = load_module("S_3")
    assert ranks_of(sphere, KNOWN_RANGE) == naive_ranks(sphere, KNOWN_RANGE.stem, KNOWN_RANGE.max_s)
    assert known_range_digest(shared_backend()) == KNOWN_DIGEST


@pytest.mark.parametrize(
    ("name", "box", "seed", "policy"),
    [
        ("C3", Box(80, 6), 1, "erratic"),
        ("Ctau", Box(24, 6), 2, "erratic"),
        ("S_3", Box(50, 7), 3, "erratic"),
        ("Ctau", Box(24, 6), 4, "longest-chain"),
        ("L1_4@5", Box(90, 5), 5, "longest-chain"),
        ("L2_inf@3", Box(36, 5), 6, "erratic"),
    ],
)
async def test_a_cluster_with_faults_ends_on_the_digest_of_one_machine(
    tmp_path, name, box, seed, policy
):
    module, faults = lazy_module(name).build(box.stem + 1), Faults.drawn(seed)
    async with FakeCluster(tmp_path, module, box, seed, faults, policy=policy) as fake:
        for number in range(3):
            fake.add_worker(f"w{number}", slots=2)
        await expect_right_ending(fake)


@pytest.mark.parametrize("lie", ["differentials", "ranks"])
async def test_a_lying_worker_is_found_out(tmp_path, lie):
    async with FakeCluster(tmp_path, load_module("S_3"), Box(50, 6)) as fake:
        fake.add_worker("liar", lie=lie)
        fake.add_worker("honest")
        await expect_right_ending(fake)


@pytest.mark.parametrize("prime", [2, 3, 5, 13])
def test_packed_rows_add_as_their_coefficients_do(prime):
    columns, (left, right) = np.arange(3), np.random.default_rng(0).integers(0, prime, (2, 3, 150))
    total = added(prime, packed(prime, columns, left), packed(prime, columns, right))
    assert np.array_equal(total, packed(prime, columns, (left + right) % prime))


@pytest.mark.parametrize(
    ("name", "box"), [("S_3", Box(130, 7)), ("C2^Ctau", Box(32, 7)), ("L1_4@5", Box(280, 4))]
)
def test_the_parts_of_a_window_add_up_to_it(name, box):
    module = load_module(name)
    finished, shared_out = resolved(module, box), 0
    engine = engine_for(module, box, finished, shared_backend())
    for window in windows_for(module, box, lambda s, t: False, ""):
        parts = [engine.part(part, 3).resolve_window(window) for part in range(3)]
        for t in (t for t in window.degrees if finished.rank(window.s, t)):
            total = reduce(partial(added, module.prime), (part[t] for part in parts))
            assert np.array_equal(total, finished.differentials(window.s, t))
            shared_out += any(part[t][:, 1:].any() for part in parts[1:])
    assert shared_out


async def test_parts_that_are_run_or_delivered_twice_are_added_once(tmp_path):
    async with FakeCluster(
        tmp_path, load_module("S_3"), Box(90, 8), 7, Faults(duplicate=0.01)
    ) as fake:
        for number in range(3):
            fake.add_worker(f"w{number}", slots=2)
        await expect_right_ending(fake)
    commands = [
        each for _, entry in read_journal(fake.log_file) if entry for each in entry.commands
    ]
    given, merged = (
        Counter(each.task for each in commands if isinstance(each, kind))
        for kind in (Assign, Merge)
    )
    assert any(given[task] > 1 for task in merged) and {task.kind for task in merged} == {"part"}
    log = fake.log_file.read_text()
    fake.log_file.write_text(log.replace(f'"version":"{VERSION}"', '"version":"0.0.1"'))
    replayed = Replay(fake.log_file, validate=True).run()
    assert replayed.recorded and replayed.core.state.stopped.outcome == "done"
