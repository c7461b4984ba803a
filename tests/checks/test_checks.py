import copy
import random
from collections import Counter
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

from steenrod.algebra.monomials import to_word
from steenrod.algebra.profile import STEENROD, Profile
from steenrod.checks.composite import NOT_ZERO, FiltrationCheck
from steenrod.checks.coordinate import Coordinate, composite_coordinates, monomial_at
from steenrod.checks.deep import verify_deep
from steenrod.checks.minimality import FOLDED_WORDS, minimality_fault
from steenrod.checks.ranks import euler_defect, is_outlier
from steenrod.errors import InputError
from steenrod.grading import Bidegree, Box
from steenrod.maps.free import FreeModule
from steenrod.modules.lookup import load_module
from steenrod.resolution.finished import InMemory
from tests import naive

MODULES = [("S_2", None), ("C2", None), ("RPm3_5", None), ("Joker", "A(2)"), ("ko", None)]
STEM = 22
BOX = Box.checked(STEM)


@cache
def resolved(name="S_2", over=None):
    module = load_module(name, over)
    return module, naive.of_module(module, STEM)


def spoiled(oracle, s, g, term):
    result = copy.copy(oracle)
    result.d = copy.deepcopy(oracle.d)
    result.d[s][g] ^= {term}
    return result


def random_flips(oracle, count):
    """One coefficient changed at a time, with the generator's d∘d if that is no longer zero."""
    rng = random.Random(1)
    while count:
        s = rng.randrange(1, 6)
        g = rng.randrange(len(oracle.d[s]))
        t = oracle.degrees[s][g]
        term = rng.choice([term for term in oracle.basis(s - 1, t) if term[1]])
        if residue := oracle.boundary(s - 1, [term]):
            count -= 1
            yield spoiled(oracle, s, g, term), s, g, residue


@pytest.mark.parametrize("heights", [None, (3, 2, 1), (0, 2, 1)])
def test_monomials_are_found_by_position(heights):
    profile = Profile.of(heights) if heights else STEENROD
    for degree in range(40):
        expected = [to_word(r) for r in naive.basis(degree, heights)]
        assert [monomial_at(profile, degree, i) for i in range(len(expected))] == expected


@pytest.mark.parametrize("case", MODULES)
def test_a_true_resolution_passes(case):
    module, oracle = resolved(*case)
    finished = oracle.finished()
    report = verify_deep(finished, module, BOX)
    assert (report.problems, report.skipped) == ([], 0)
    assert report.checked == sum(s > 0 for _, s in oracle.ranks())
    assert 0 < report.miss_chance < 2e-9
    for n, s in oracle.ranks():
        assert FiltrationCheck(finished, module, s, n + s).spot_fault(n + s) is None
        assert not is_outlier(finished, module, s, n + s)
    last = STEM if module.profile == STEENROD else module.bottom + BOX.max_s
    assert {euler_defect(finished, module, t) for t in range(module.bottom, last + 1)} == {0}
    assert euler_defect(finished, module, STEM + 1) is None


@pytest.mark.parametrize("case", MODULES)
def test_one_wrong_bit_is_caught_and_every_coordinate_is_right(case):
    module, oracle = resolved(*case)
    for wrong, s, g, residue in random_flips(oracle, 8):
        finished, t = wrong.finished(), wrong.degrees[s][g]
        report = verify_deep(finished, module, BOX)
        assert min(report.problems)[0] == Bidegree(s, t)
        if min(report.problems)[1] != NOT_ZERO:
            continue  # the only term was removed
        assert FiltrationCheck(finished, module, s, t).spot_fault(t, coordinates=10**6) == NOT_ZERO
        row, number = FiltrationCheck(finished, module, s, t), oracle.generators(s, t).index(g)
        basis = [(y, r) for y, r in oracle.basis(s - 2, t) if naive.degree(r) > 1] if s > 1 else []
        if basis:
            upper, places = (
                finished.differentials(s, t),
                [Coordinate(y, to_word(r)) for y, r in basis],
            )
            sums = composite_coordinates(upper, t, row.middle, row.lower, places)
            assert list(sums[:, number]) == list(sums.sum(1)) == [term in residue for term in basis]


def test_every_single_wrong_bit_gets_the_verdict_of_the_whole_product():
    """All the coefficients of three generators, and with them every place in a row."""
    module, oracle = resolved()
    box, verdicts = Box(17, 5), Counter()
    for s, t in (2, 16), (3, 20), (5, 20):
        g = oracle.generators(s, t)[-1]
        for term in (term for term in oracle.basis(s - 1, t) if term[1]):
            finished = spoiled(oracle, s, g, term).finished()
            problems = verify_deep(finished, module, box, seed=sum(verdicts.values())).problems
            assert problems == verify_deep(finished, module, box, full=True).problems
            is_cycle = not oracle.boundary(s - 1, [term])
            assert ((Bidegree(s, t), NOT_ZERO) in problems) != is_cycle
            verdicts[is_cycle] += 1
    assert verdicts[True] and verdicts[False] > 50


def test_the_test_is_new_each_time_unless_its_seed_is_given():
    module, oracle = resolved()
    finished, box = oracle.finished(), Box(8, 4)
    first, second = (verify_deep(finished, module, box) for _ in range(2))
    assert first.seed != second.seed and f"--seed {first.seed}" in first.describe_coverage()[0]
    assert verify_deep(finished, module, box, seed=first.seed) == first
    twice = verify_deep(finished, module, box, effort=1.5)
    assert twice.miss_chance == first.miss_chance**2 and "2 random" in twice.describe_coverage()[0]
    assert len(set(twice.run_rounds(lambda random, _: [random.random()], 0.5, print))) == 2
    assert verify_deep(finished, module, box, full=True).miss_chance == 0


def test_long_rows_are_independent_even_if_their_folds_are_not():
    target = FreeModule(STEENROD, [0] * 200)
    rows = np.zeros((2, 200), np.uint64)
    rows[0, [-1, -1 - FOLDED_WORDS]] = rows[1, 0] = 1
    assert minimality_fault(target, 1, rows) is None
    assert "dependent" in minimality_fault(target, 1, np.vstack([rows, rows[0] ^ rows[1]]))


@pytest.mark.parametrize(
    ("s", "t", "change", "message"),
    [
        (0, 0, lambda rows: rows[:0], "do not cover"),
        (0, 0, lambda rows: rows.repeat(2, axis=0), "more generators"),
        (0, 0, lambda rows: rows * 3, "outside"),
        (3, 11, lambda rows: rows.repeat(2, axis=0), "dependent"),
        (3, 11, lambda rows: rows * 0, "dependent"),
        (3, 11, lambda rows: rows | np.uint64(1 << 63), "no monomial"),
        (3, 11, lambda rows: np.hstack([rows, rows[:, :1]]), "words"),
    ],
)
def test_what_is_not_minimal_is_named(s, t, change, message):
    module, oracle = resolved()
    finished = oracle.finished()
    finished.add(s, t, change(finished.differentials(s, t)))
    report = verify_deep(finished, module, BOX)
    assert [bidegree for bidegree, _ in report.problems] == [(s, t)]
    assert message in report.problems[0][1] and report.skipped > 0
    assert message in FiltrationCheck(finished, module, s, t).spot_fault(t)


def test_a_lost_or_spurious_generator_shows_in_the_ranks():
    module, oracle = resolved()
    finished = oracle.finished()
    finished.add(3, 11, finished.differentials(3, 11)[:0])
    finished.add(4, 18, finished.differentials(4, 18).repeat(9, axis=0))
    defects = {t: euler_defect(finished, module, t) for t in range(STEM + 1)}
    assert {t: defect for t, defect in defects.items() if defect} == {11: 1, 18: 8}
    assert is_outlier(finished, module, 4, 18)


def test_an_unfinished_resolution_is_checked_as_far_as_it_goes():
    module, oracle = resolved()
    whole, part = oracle.finished(), InMemory()
    assert verify_deep(part, module, BOX).checked == 0
    for s in range(BOX.max_s + 1):
        for t in BOX.degrees(s, 0):
            if (s, t) != (3, 14):
                part.add(s, t, whole.differentials(s, t))
    report = verify_deep(part, module, BOX)
    assert report.problems == []
    assert report.skipped == sum(s >= 3 and n >= 11 for n, s in oracle.ranks())
    assert euler_defect(part, module, 14) is None


@pytest.mark.parametrize("options", [{"effort": 0}, {"effort": float("nan")}, {"seed": -1}])
def test_bad_options(options):
    with pytest.raises(InputError):
        verify_deep(InMemory(), load_module("S_2"), BOX, **options)


def test_a_filtration_that_fits_is_read_once_after_its_check_of_minimality():
    module, oracle = resolved()
    finished, reads = oracle.finished(), Counter()
    counting = SimpleNamespace(
        rank=finished.rank,
        differentials=lambda *at: reads.update([at]) or finished.differentials(*at),
    )
    assert verify_deep(counting, module, BOX).problems == []
    assert {count for (s, _), count in reads.items() if s > 1} == {2}


@pytest.mark.parametrize("share", [0, 1e-8, 1e-7, 1e-6])
def test_the_verdict_does_not_depend_on_how_the_save_is_streamed(monkeypatch, share):
    module, oracle = resolved()
    finished = next(random_flips(oracle, 1))[0].finished()
    expected = verify_deep(finished, module, BOX, full=True).problems
    monkeypatch.setattr("steenrod.checks.functional.check.CHUNK_SHARE", share)
    monkeypatch.setattr("steenrod.checks.functional.check.VALUES_SHARE", 10 * share)
    assert verify_deep(finished, module, BOX).problems == expected != []
