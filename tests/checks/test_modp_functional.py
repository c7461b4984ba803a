"""The random test of d∘d at odd primes and over A/τ, against the whole product."""

import random
from contextlib import closing
from itertools import product

import numpy as np
import pytest
from numba import njit

from actors import resolve
from steenrod.checks.modp_deep import verify_modp
from steenrod.checks.modp_functional import trials
from steenrod.checks.modp_functional.check import ModpFunctionalCheck
from steenrod.cpu.backend import CpuBackend
from steenrod.modp.algebra import PRIMES
from steenrod.modp.milnor import ModpElement
from steenrod.modp.rows import packed, unpacked
from steenrod.save.modp_ext import ModpResolution
from steenrod.save.reader import Save

CASES = [
    ("S_3", None, 75),
    ("L1_6@3", None, 40),
    ("S_3", "P", 90),
    ("Calpha", "A(2)", 60),
    ("S_3", "E(Q0,Q2)", 60),
    ("C5", None, 130),
    ("S_7", None, 200),
    ("S_13", None, 400),
    ("Ctau", None, 26),
    ("C2^Ctau", "A(2)", 20),
]


@pytest.fixture(scope="module")
def backend():
    with closing(CpuBackend(2)) as backend:
        yield backend


class Altered(Save):
    """A save in which `amount` is added to one coefficient of the first generator of a bidegree."""

    def __init__(self, save, place, number, amount):
        vars(self).update(vars(save))
        self._change = place, number, amount

    def differentials(self, s, t):
        rows, (place, number, amount) = super().differentials(s, t), self._change
        if (s, t) != place:
            return rows
        p = self.any_module.prime
        values = unpacked(p, rows)
        values[0, number] = (values[0, number] + amount) % p
        return packed(p, rows[:, 0], values)


def resolved(directory, name, over, stem):
    options = {"over": over, "max_s": 5, "device": "cpu", "threads": 1, "progress": False}
    return Save(resolve(name, stem, save=directory, **options).directory)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_one_wrong_coefficient_gets_the_verdict_of_the_whole_product(case, tmp_path, backend):
    save, rng = resolved(tmp_path, *case), random.Random(0)
    resolution, report = ModpResolution(save), verify_modp(save, backend, seed=0)
    assert (report.problems, report.skipped) == ([], 0) and report.miss_chance < 1e-7
    assert report.checked == sum(rank > 0 for (s, _), rank in save.ranks().items() if s)
    places, found = [b for b, rank in save.ranks().items() if rank and b.s], 0
    for seed in range(4):
        s, t = place = rng.choice(places)
        number = rng.randrange(resolution.length(s, int(resolution.columns(s, t)[0]), t))
        wrong = Altered(save, place, number, rng.randrange(1, resolution.prime))
        problems = verify_modp(wrong, backend, seed=seed).problems
        assert problems == verify_modp(wrong, backend, full=True).problems
        found += bool(problems)
    assert found


@pytest.mark.parametrize("case", [("S_3", None, 70), ("Ctau", None, 24)], ids=str)
def test_every_coefficient_of_a_generator_is_seen(case, tmp_path, backend):
    """Adding a·g to d(x) must show exactly if a·d(g) is not zero."""
    save, rng = resolved(tmp_path, *case), np.random.default_rng(0)
    resolution = ModpResolution(save)
    t = max(t for (s, t), rank in save.ranks().items() if rank and s == 3)
    column = int(resolution.columns(3, t)[0])
    check = ModpFunctionalCheck(resolution, {3: t})
    table = check.pair_table(check.packing.random_multiples(len(check.powers), rng))
    weights, seen = check.packing.random_multiples(len(resolution.generators(1).degrees), rng), 0
    below = resolution.generators(2)
    blocks = below.blocks(save.any_module.grading, resolution.basis, column, t)
    for k, c, place, start in zip(*blocks, strict=False):
        image = resolution.differential(2, int(below.degrees[k]), int(below.numbers[k]))
        for i, word in enumerate(resolution.basis.words_at(c, place).tolist()):
            monomial = ModpElement.of(resolution.prime, [(word, 1)])
            is_seen = any(monomial * coefficient for coefficient in image.values())
            resolution.save = Altered(save, (3, t), start + i, 1)
            assert check.values(3, table, weights, backend).any() == is_seen
            resolution.save, seen = save, seen + is_seen
    assert seen > 10


@njit
def difference(packing, a, b):
    return trials.add(packing, a, trials.signed(packing, b, True))


@pytest.mark.parametrize("p", PRIMES)
def test_the_trials_of_a_word_add_separately(p):
    packing = trials.Packing.of(p)
    multiples = packing.random_multiples(20, np.random.default_rng(p)).tolist()

    for own in multiples:
        for a, b in product(range(p), repeat=2):
            assert difference(packing, own[a], own[b]) == own[(a - b) % p]
