"""The resolver at odd primes and over A/τ, against the naive one and against published tables."""

import contextlib
import csv
import random
from collections import Counter

import numpy as np
import pytest

from steenrod import load_module
from steenrod.cpu.backend import CpuBackend
from steenrod.device import tuning
from steenrod.errors import ResidualError
from steenrod.grading import Box
from steenrod.modp import subalgebras
from steenrod.modp.files import read_modp_module
from steenrod.modp.rows import columns_of
from steenrod.resolution.residues import engine, window
from tests.modp.naive import naive_ranks
from tests.modp.runs import SPHERES, checksums, random_module, ranks_of, resolved

BOXES = {2: (13, 5), 3: (32, 5), 5: (70, 4)}


@pytest.mark.parametrize("prime", BOXES)
def test_random_modules(prime):
    """tests/campaigns/modp_modules.py runs a hundred of each, and further."""
    stems, max_s = BOXES[prime]
    for seed in range(6):
        module = random_module(prime, seed)
        assert not any(module.operators.failures())
        box = Box(module.bottom + stems, max_s)
        assert ranks_of(module, box) == naive_ranks(module, box.stem, max_s), seed


@pytest.mark.parametrize(
    ("name", "over", "stem", "max_s"),
    [
        ("S_3", "P", 90, 6),
        ("S_3", "A(1)", 40, 12),
        ("C3", "A(2)", 45, 6),
        ("S_3", "0,inf;Q1...", 60, 4),
        ("S_5", "E(Q0,Q2)", 100, 4),
        ("L9@3", "E(1)", 20, 5),
        ("S_13", None, 340, 4),
        ("C11", None, 240, 3),
        ("Ctau", "A(2)", 18, 8),
        ("CP5@tau", "P", 22, 4),
        ("S_3+C3[1]+Calpha[2]", None, 26, 4),
    ],
)
def test_other_algebras_and_sums(name, over, stem, max_s):
    module = load_module(name, over)
    assert ranks_of(module, Box(stem, max_s)) == naive_ranks(module, stem, max_s)


def test_a_module_that_the_number_of_qs_does_not_split():
    """Four Bocksteins, with a P1 back and forth between each two, close a loop with one P1."""
    cells = {"a0": 0, "b0": 1, "a1": 1, "b1": 2, "a2": 2, "b2": 3, "a3": 3, "b3": 4}
    cells |= {"c1": -3, "c2": -2, "c3": -1}
    actions = [f"b a{k} = b{k}" for k in range(4)] + ["P1 a0 = b3"]
    actions += [f"P1 c{k} = b{k - 1} + a{k}" for k in (1, 2, 3)]
    text = f'{{"p": 3, "gens": {cells}, "actions": {actions}}}'.replace("'", '"')
    module = read_modp_module(text, "loop", 3, None)
    assert not module.grading.is_split
    assert ranks_of(module, Box(26, 5)) == naive_ranks(module, 26, 5)


@pytest.mark.parametrize(("name", "stem", "max_s"), [("Ctau", 26, 9), ("Calpha", 80, 5)])
def test_each_subalgebra_is_right_wherever_it_is_valid(monkeypatch, name, stem, max_s):
    """Each is preferred in turn, so it is used up to its line and the trivial one beyond that."""
    module, box = load_module(name), Box(stem, max_s)
    expected, every = naive_ranks(module, stem, max_s), subalgebras.candidates(module.algebra)
    for subalgebra in every:
        for user in subalgebras, window:
            monkeypatch.setattr(user, "candidates", lambda _, own=subalgebra: (own, every[-1]))
        assert ranks_of(module, box) == expected, subalgebra.name


@pytest.mark.parametrize("name", ["A(1)", "F(1,2)"])
def test_a_subalgebra_is_wrong_a_little_past_its_line(monkeypatch, name):
    module, box = load_module("S_3"), Box(60, 7)
    expected, every = ranks_of(module, box), subalgebras.candidates(module.algebra)
    own, is_valid = next(b for b in every if b.name == name), subalgebras.ModpSubalgebra.is_valid
    for user in subalgebras, window:
        monkeypatch.setattr(user, "candidates", lambda _: (own, every[-1]))
    step = -4 if own.is_ideal else 4
    monkeypatch.setattr(
        subalgebras.ModpSubalgebra,
        "is_valid",
        lambda b, module, s, columns, t: is_valid(b, module, s, columns, t + step * (s > 1)),
    )
    with contextlib.suppress(ResidualError):
        assert ranks_of(module, box) != expected


@pytest.mark.parametrize("prime", [2, 3, 5])
def test_ext_over_the_reduced_powers_is_the_part_with_no_qs(prime):
    whole, box = load_module(SPHERES[prime]), Box(30 * (prime - 1) * 2, 6)
    finished, powers = resolved(whole, box), resolved(whole.over("P"), box)
    for s in range(box.max_s + 1):
        for t in box.degrees(s, 0):
            assert np.sum(columns_of(finished.differentials(s, t)) == 0) == powers.rank(s, t)


@pytest.mark.parametrize(("name", "stem"), [("Ctau", 36), ("C3", 110)])
def test_windows_and_memory_change_no_differential(name, stem):
    module, box = load_module(name), Box(stem, 12)
    expected = checksums(module, box, resolved(module, box))
    assert checksums(module, box, resolved(module, box, longest=3)) == expected
    small = CpuBackend(1, 6 << 20)
    assert checksums(module, box, resolved(module, box, backend=small)) == expected


@pytest.mark.parametrize(("name", "stem"), [("C2^Ctau", 24), ("L9@3", 56)])
def test_the_cuts_and_the_tables_change_no_differential(monkeypatch, name, stem):
    """Each generator gets a sweep of its own, each matrix a launch, and nothing is tabulated."""
    module, box = load_module(name), Box(stem, 6)
    expected = checksums(module, box, resolved(module, box))
    monkeypatch.setitem(tuning.SWEEP_BYTES, "cpu", 1)
    monkeypatch.setitem(tuning.ELIMINATE_BYTES, "cpu", 1)
    monkeypatch.setattr(tuning, "TABULATED_STAGES", {True: 0, False: 0})
    assert checksums(module, box, resolved(module, box)) == expected


def test_a_lack_of_memory_at_any_moment_changes_no_differential(monkeypatch):
    module, box, backend = load_module("S_3"), Box(70, 5), CpuBackend(1, 1 << 30)
    expected = checksums(module, box, resolved(module, box))
    allocate, resolve, dice = backend.allocate, engine.ModpEngine.resolve_window, random.Random(0)
    countdown, refusals = [0], []

    def refusing(words):
        countdown[0] -= 1
        if countdown[0] == 0:
            refusals.append(words)
            raise backend.too_large("a step", words)
        return allocate(words)

    def with_one_refusal(self, task):
        countdown[0] = dice.randrange(1, 40)
        return resolve(self, task)

    monkeypatch.setattr(backend, "allocate", refusing)
    monkeypatch.setattr(engine.ModpEngine, "resolve_window", with_one_refusal)
    for _ in range(4):
        assert checksums(module, box, resolved(module, box, backend=backend)) == expected
    assert len(refusals) > 10


@pytest.mark.parametrize(
    ("name", "table", "stem", "max_s"),
    [
        ("S_3", "modules/S_3_ranks.csv", 170, 45),
        ("Calpha", "modules/Calpha_ranks.csv", 130, 35),
        ("S_7", "modules/S_7_ranks.csv", 700, 60),
        ("Ctau", "ctau_ranks.csv", 60, 62),
    ],
)
def test_published_tables(shared_data, name, table, stem, max_s):
    expected = Counter()
    for line in csv.DictReader((shared_data / table).read_text().splitlines()):
        *place, rank = map(int, line.values())
        if place[0] <= stem and place[1] <= max_s:
            expected[tuple(place)] += rank
    assert ranks_of(load_module(name), Box(stem, max_s)) == expected
