"""Workers of earlier releases."""

import pytest

from actors.cluster import worker
from actors.testing.cluster import FakeCluster
from actors.testing.schedules import BOX, expect_right_ending
from steenrod.modules.lookup import load_module
from steenrod.resolution.rule import RULE, oldest_equivalent, subalgebra_at


async def test_a_worker_with_only_the_first_rule_joins_a_new_run(tmp_path, monkeypatch):
    monkeypatch.setattr(worker, "RULES", {"horner-1"})
    async with FakeCluster(tmp_path, load_module("S_2"), BOX) as fake:
        fake.add_worker("old")
        await expect_right_ending(fake)


@pytest.mark.parametrize(("name", "over"), [("S_2", None), ("RPm3_2", None), ("S_2", "A(3)")])
@pytest.mark.parametrize("stems", [300, 301])
def test_an_older_rule_is_named_exactly_if_it_makes_the_same_choices(name, over, stems):
    module = load_module(name, over)
    stem = module.bottom + stems
    same = all(
        subalgebra_at(module, s, n + s, RULE) == subalgebra_at(module, s, n + s, "horner-1")
        for s in range(stems // 2)
        for n in range(stem - 3, stem + 1)
    )
    assert (oldest_equivalent(RULE, module, stem) == "horner-1") == same
