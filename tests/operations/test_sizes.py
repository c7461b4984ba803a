"""The counts that the cost model rests on, against slow and obvious ones."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from actors.planning import classical_counts, tensor_seeding
from actors.planning.algebras import counts_for
from actors.planning.bounds import longest_chain
from actors.planning.census import census_of
from actors.planning.growth import expected_ranks
from actors.planning.model import builtin_model
from actors.planning.prices import Prices
from actors.planning.sizes import ResolutionSizes, times
from actors.planning.stem_sets import runs
from actors.scheduling.critical_path import longest_paths
from actors.workloads.resolution.plan import UNKNOWN, plan_for
from gpu.backend import CudaBackend
from steenrod.algebra.profile import STEENROD
from steenrod.grading import Box
from steenrod.modules.lookup import load_module
from steenrod.resolution.rule import RULE, subalgebra_at
from steenrod.resolution.subalgebra import subalgebra_named
from steenrod.save.reader import Save
from tests import naive

SPHERE = load_module("S_2")


def unknown(stem):
    return np.full((stem // 2 + 3, stem + 1), UNKNOWN)


def test_the_census_counts_the_monomials_of_signature_zero(small_save):
    save = Save(small_save)

    def dimension(s, t, k):  # of A(k)\F_s, without the generators of degree t
        def outside(r):
            return all(x % (1 << max(k + 1 - i, 0)) == 0 for i, x in enumerate(r))

        degrees = range(s, t)
        return sum(save.rank(s, e) * sum(map(outside, naive.basis(t - e))) for e in degrees)

    entries = [e for e in census_of(save) if e.n > 40 and e.subalgebra in ("A(1)", "A(2)")]
    assert len(entries) > 10
    for e in entries:
        k, t = int(e.subalgebra[2]), e.n + e.s
        assert (e.rows, e.columns) == (dimension(e.s, t, k), dimension(e.s - 1, t, k))
        assert e.signatures == {1: 8, 2: 64}[k]
        assert e.generators == save.rank(e.s, t)


def test_the_bytes_of_differentials_are_those_of_a_real_save(small_save):
    save = Save(small_save)
    ranks = np.array([[save.rank(s, n + s) for n in range(46)] for s in range(25)], float)
    expected = ResolutionSizes(STEENROD, ranks).differential_bytes[:, :46].sum()
    assert expected == sum(entry.bytes for entry in census_of(save) if entry.s)


@pytest.mark.parametrize(("stem", "published"), [(100, 1978), (300, 77402), (400, 253204)])
def test_the_growth_law_meets_the_published_totals(stem, published):
    assert expected_ranks(SPHERE, unknown(stem)).sum() == pytest.approx(published, rel=0.03)


def test_known_ranks_are_kept_and_scale_the_rest():
    law, known = expected_ranks(SPHERE, unknown(160)), unknown(160)
    known[:, :120] = np.round(3 * law[:, :120])
    ranks = expected_ranks(SPHERE, known)
    assert (ranks[:, :120] == known[:, :120]).all()
    assert ranks[:, 120:].sum() == pytest.approx(3 * law[:, 120:].sum(), rel=0.05)


@pytest.mark.parametrize(("name", "stems"), [("S_2", [0]), ("C2", []), ("Ceta", [0, 2])])
def test_towers_stand_on_the_homology_of_sq1(name, stems):
    assert np.flatnonzero(expected_ranks(load_module(name), unknown(40))[-1]).tolist() == stems


@given(st.integers(0, 2**80))
def test_runs_of_bits(mask):
    found = runs(mask)
    assert sum((1 << stop) - (1 << start) for start, stop in found) == mask
    assert not any(mask >> stop & 1 for _, stop in found)


def test_chains_are_the_longest_paths():
    random = np.random.default_rng(0)
    along = random.random((5, 9))
    upward = along * random.integers(1, 4, along.shape)

    @cache
    def longest(s, n):
        if s == 5 or n == 9:
            return 0
        return max(along[s, n] + longest(s, n + 1), upward[s, n] + longest(s + 1, n))

    assert np.allclose(
        longest_paths(along, upward), [[longest(s, n) for n in range(10)] for s in range(6)]
    )


def test_the_lower_bound_s_chain_follows_the_dag():
    box = Box.checked(60)
    prices = Prices(counts_for(plan_for(SPHERE, box, RULE), "cpu"), builtin_model("cpu").seconds)
    costs = prices.by_bidegree()
    seconds = costs.sweeping + costs.eliminating + costs.window
    seconds += costs.sweep * np.minimum(prices.counts.sizes.ranks[:, :61], 1)
    for s in range(1, box.max_s + 1):  # the matrix below that lies beyond the box
        cached = prices.cached[subalgebra_at(SPHERE, s, 60 + s).name]
        seconds[s, 60] += sum(cached.building(s - 1, 1 << 61, masks=0)[:2])

    @cache
    def finish(s, n):
        reach = subalgebra_at(SPHERE, s, n + s).window
        needed = [(s, m) for m in range(n - reach + 1)] + [(s - 1, m) for m in range(n + 1) if s]
        return seconds[s, n] + max((finish(*b) for b in needed), default=0)

    slow = max(finish(s, n) for s in range(box.max_s + 1) for n in range(61))
    assert longest_chain(prices, 1, 1, 1) == pytest.approx(slow)


def test_a_card_s_large_contractions_go_to_the_tensor_cores(monkeypatch):
    plan = plan_for(SPHERE, Box.checked(320, 24), RULE)
    tensor = counts_for(plan, "cuda").tables
    monkeypatch.setattr(classical_counts, "LEAST_BITS", float("inf"))
    plain = counts_for(plan, "cuda").tables
    moved = tensor["tensor_state"] > 0
    assert moved[23, 320] and tensor["degree_tables"][18, 320] and not tensor["state"][18, 320]
    assert not moved[:, :200].any() and not plain["tensor_state"].any()
    assert (tensor["state"] == plain["state"] * ~moved).all()
    assert (tensor["seeds"] == plain["seeds"] * ~moved).all()
    assert 2 * tensor["tensor_state"].sum() < plain["state"][moved].sum()
    assert tensor["tensor_tables"].max() <= 2 * tensor_seeding.TABLE_BITS
    assert 8 * CudaBackend.least_tensor_bytes == tensor_seeding.LEAST_BITS


def test_a_table_with_no_room_seeds_what_horner_s_rule_would_without_one(monkeypatch):
    monkeypatch.setattr(tensor_seeding, "TABLE_BITS", 0)
    sizes = ResolutionSizes(STEENROD, expected_ranks(SPHERE, unknown(90)))
    subalgebra, s, n = subalgebra_named("A(2)", STEENROD), 9, 88
    seeding = tensor_seeding.TensorSeeding(subalgebra, 93, depth=4)
    counts = seeding.contraction(sizes.ranks[s - 1], sizes.targets[s - 1], n, 1.0)

    def state(depth):
        stages = [g for g in STEENROD.generators if g not in subalgebra.outside[:depth]]
        return times(sizes.targets, stages)[s - 1, n + 1]

    assert counts.table_bits == 0 and counts.state == pytest.approx(state(0) / state(4), rel=0.02)
