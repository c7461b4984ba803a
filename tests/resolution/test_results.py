"""The rank table that the project publishes."""

from pathlib import Path

import pytest

from steenrod.checks.rank_table import read_rank_table
from tests.resolution import runs


@pytest.fixture(scope="module")
def table():
    return read_rank_table(Path(__file__).parents[2] / "results" / "sphere-400.csv")


@pytest.mark.parametrize(("stem", "published"), [(300, 77_402), (400, 253_204)])
def test_it_has_the_published_number_of_generators(table, stem, published):
    assert sum(rank for (s, t), rank in table.items() if s and t - s <= stem) == published


def test_it_has_the_published_largest_rank(table):
    assert {(t - s, s): rank for (s, t), rank in table.items() if rank >= 49} == {(376, 24): 49}


def test_the_resolver_still_gives_its_low_stems(table):
    low = {(t - s, s): rank for (s, t), rank in table.items() if t - s <= 80 and s <= 42}
    assert runs.ranks(runs.sphere(80)) == low


def test_it_agrees_with_lins_table(table, shared_data):
    def covered(ranks):
        return {(s, t): rank for (s, t), rank in ranks.items() if t <= 261 and s <= 202}

    assert covered(table) == covered(read_rank_table(shared_data / "sphere_ranks.csv"))
