"""The cluster at an odd prime and over A/τ."""

import pytest

from actors.testing.cluster import FakeCluster
from actors.testing.faults import Faults
from actors.testing.schedules import expect_right_ending
from actors.workloads.resolution.by_pieces import KNOWN_DIGEST, KNOWN_RANGE, known_range_digest
from steenrod import load_module
from steenrod.grading import Box
from tests.modp.naive import naive_ranks
from tests.modp.runs import ranks_of, shared_backend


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
    ],
)
async def test_a_cluster_with_faults_ends_on_the_digest_of_one_machine(
    tmp_path, name, box, seed, policy
):
    module, faults = load_module(name), Faults.drawn(seed)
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
