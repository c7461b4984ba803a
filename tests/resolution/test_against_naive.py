"""The fast resolver against the naive one, which shares no code with it."""

import csv

import numpy as np
import pytest

import actors
from steenrod.algebra.profile import STEENROD
from steenrod.errors import ResidualError
from steenrod.grading import Box
from steenrod.modules.lookup import load_module
from steenrod.resolution import rule
from steenrod.resolution.subalgebra import A3_BELOW_MAY_BOUND, subalgebra_named
from tests import naive
from tests.resolution import runs
from tests.saves import oracle as naive_run

FAMILIES = (
    "A(0)",
    "A(0)+1",
    "A(1)",
    "A(1)+1",
    "A(1)+2",
    "A(2)",
    "F(1)",
    "F'(2)",
    "F''(2)",
    "F(2)",
    "F'(3)",
    "F''(3)",
    "F(3)",
    "F(2)*",
    "F'(3)*",
)


def nonzero(ranks):
    return {place: rank for place, rank in ranks.items() if rank}


def assert_is_a_resolution(engine, oracle):
    """The right ranks, and d d = 0 by the oracle's own product, in the engine's basis."""
    assert runs.ranks(engine) == nonzero(oracle.ranks())
    values = {}
    for s, t in runs.bidegrees(engine):
        rows = oracle.from_words(s - 1, t, engine.finished.differentials(s, t))
        values.setdefault(s, []).extend(rows)
        assert all(rows)
        assert s == 0 or not any(oracle.apply(s - 2, values[s - 1], row) for row in rows)


def test_the_sphere():
    assert_is_a_resolution(runs.sphere(35), naive.sphere(35))


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize(("module_name", "stem"), [("S_2", 35), ("RPm3_2", 28)])
def test_each_family_up_to_its_boundary(monkeypatch, name, module_name, stem):
    """The family is used wherever it is valid, and the trivial subalgebra across the boundary."""
    monkeypatch.setitem(rule.RULES, "only", rule.first_valid(name))
    module = load_module(module_name)
    box = Box.checked(stem, None, module.bottom)
    engine = runs.run(module, box, rule="only")
    used = {rule.subalgebra_at(module, s, t, "only").name for s, t in runs.bidegrees(engine) if s}
    assert used == {name, "trivial"}
    assert_is_a_resolution(engine, naive_run(module_name, stem)[2])


@pytest.mark.parametrize("name", ["A(0)", "A(1)", "A(2)"])
@pytest.mark.parametrize(("module_name", "stem"), [("S_2", 35), ("RPm3_2", 28)])
def test_a_finite_subalgebra_one_filtration_higher(monkeypatch, name, module_name, stem):
    monkeypatch.setitem(rule.RULES, "only", rule.one_higher(rule.first_valid("F(4)*"), -1, name))
    module = load_module(module_name)
    engine = runs.run(module, Box.checked(stem, None, module.bottom), rule="only")
    assert_is_a_resolution(engine, naive_run(module_name, stem)[2])


def test_tor_over_a3_ends_where_the_rule_says():
    """The range holds all that May's bound leaves room for, and does not rely on the table."""
    last_s, a3 = len(A3_BELOW_MAY_BOUND) - 1, subalgebra_named("A(3)", STEENROD)
    ranks = actors.resolve("S_2", 14 * last_s, max_s=last_s, over="A(3)", ranks_only=True).ranks()
    ends = [max(n + s for n, row in nonzero(ranks) if row == s) for s in range(last_s + 1)]
    assert ends == sorted(ends)  # so what holds in one filtration holds in those below it
    for s, end in enumerate(ends):
        assert a3.has_no_tor(s, end + 1, 0) and not a3.has_no_tor(s, end, 0)


def test_one_filtration_higher_gives_the_same_ranks_and_lifts_boundaries(monkeypatch):
    higher = rule.one_higher(rule.RULES["horner-2"], -1, "A(3)", "A(2)", "A(1)")
    monkeypatch.setitem(rule.RULES, "higher", higher)
    module, box = load_module("S_2"), Box(125, 6)
    engine = runs.run(module, box, rule="higher")
    assert runs.ranks(engine) == runs.ranks(runs.sphere(125, 6))
    beyond = [
        (s, t, chosen.name)
        for s, t in runs.bidegrees(engine)
        if s and engine.finished.rank(s, t) and (chosen := higher(module, s, t)).generators
        if not rule.is_valid_for(module, chosen, s, t)
    ]
    assert {"A(3)", "A(2)"} <= {name for *_, name in beyond}
    for s, t, _ in beyond:
        lifted = engine.lift(s, {t: engine.finished.differentials(s, t)})[t]
        assert lifted[:, -len(lifted) :].any()  # a generator's d is no decomposable's


@pytest.mark.parametrize("name", ["A(1)", "A(2)", "F(1)", "F'(2)", "F(2)"])
def test_a_family_fails_beyond_its_boundary(monkeypatch, name):
    """So the comparison above can fail: an invalid subalgebra gives a wrong rank or a residual."""
    module, trivial = load_module("S_2"), rule.first_valid()
    family = subalgebra_named(name, module.profile)
    monkeypatch.setitem(
        rule.RULES, "invalid", lambda m, s, t: family if s == 2 else trivial(m, s, t)
    )
    try:
        found = runs.ranks(runs.run(module, Box(20, 6), rule="invalid"))
    except ResidualError:
        return
    assert found != nonzero(naive.sphere(20, 6).ranks())


@pytest.mark.parametrize("over", ["A(1)", "A(2)", "A(3)", "E(2)", "0,0,inf", "()"])
def test_over_a_subalgebra(over):
    module = load_module("C2", over)
    engine = runs.run(module, Box(26, 12))
    assert_is_a_resolution(engine, naive.of_module(module, 26, 12))


def test_more_than_64_generators_in_a_bidegree():
    one = load_module("C2")
    many = one
    for _ in range(69):
        many += one
    expected = {place: 70 * rank for place, rank in runs.ranks(runs.run(one, Box(14, 5))).items()}
    assert runs.ranks(runs.run(many, Box(14, 5))) == expected


@pytest.mark.parametrize("s", [0, 1, 2, 3, 5, 9])
def test_lifts(s):
    """Boundaries of random elements are lifted, in every degree of a row at once."""
    engine, oracle, rng = runs.sphere(35), naive.sphere(35), np.random.default_rng(s)
    degrees = range(s, s + 35)
    d = [
        row
        for t in degrees
        for row in oracle.from_words(s - 1, t, engine.finished.differentials(s, t))
    ]
    wanted = {}
    for t in degrees:
        elements = [{x for x in oracle.basis(s, t) if rng.random() < 0.3} for _ in range(2)]
        wanted[t] = [oracle.apply(s - 1, d, element) for element in elements]
    lifts = engine.lift(s, {t: oracle.to_words(s - 1, t, rows) for t, rows in wanted.items()})
    for t in degrees:
        assert [oracle.apply(s - 1, d, u) for u in oracle.from_words(s, t, lifts[t])] == wanted[t]


def test_what_is_no_boundary_is_not_lifted():
    oracle = naive.sphere(35)
    with pytest.raises(ResidualError, match="not a boundary"):
        runs.sphere(35).lift(2, {21: oracle.to_words(1, 21, [{(0, (20,))}])})


def test_the_published_ranks(shared_data):
    with open(shared_data / "sphere_ranks.csv") as file:
        rows = [tuple(map(int, row)) for row in list(csv.reader(file))[1:]]
    assert runs.ranks(runs.sphere(80)) == {(n, s): r for n, s, r in rows if n <= 80 and s <= 42}
