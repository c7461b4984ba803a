"""Modules at odd primes and over A/τ: names, files and operations."""

import json
from pathlib import Path

import pytest

from steenrod import InputError, P, load_module, modp_module, write_module
from steenrod.grading import Box
from steenrod.modp.module import ModpModule
from tests.modp.runs import random_module, ranks_of

MOTIVIC = {"p": 2, "algebra": {"kind": "motivic_mod_tau"}}


@pytest.fixture
def load(tmp_path):
    def from_fields(over=None, suffix="", **fields):
        (path := tmp_path / "m.json").write_text(json.dumps({"p": 3} | fields))
        return load_module(f"{path}{suffix}", over)

    return from_fields


@pytest.mark.parametrize(
    "name",
    [
        "L1_40@3",
        "Lm7_12@5",
        "CPm3_20@3",
        "HP9@3",
        "L20@tau",
        "D(L12^Calpha)",
        "C3^L7^D(C3)",
        "D(CP9)^C2^Ctau",
        "D(L60)@5",
    ],
)
def test_built_in_modules_and_operations_keep_the_adem_relations(name):
    module = load_module(name)
    assert not any(module.operators.failures())
    assert ModpModule.from_json(module.to_json()) == module


@pytest.mark.parametrize("prime", [2, 3, 5])
def test_files_read_back(tmp_path, prime):
    for seed in range(8):
        module = random_module(prime, seed)
        for format in ["sseq", "bruner"][: 1 + (prime > 2)]:
            (path := tmp_path / "m").write_text(write_module(module, format))
            assert load_module(f"{path}@{prime}" if format == "bruner" else path) == module


def test_the_dual_of_a_moore_spectrum_and_the_order_of_a_smash():
    box = Box(30, 5)
    assert ranks_of(load_module("D(C3)[1]"), box) == ranks_of(load_module("C3"), box)
    assert ranks_of(load_module("L4^C3[1]"), box) == ranks_of(load_module("(C3^L4)[1]"), box)


@pytest.mark.parametrize(
    "line",
    ["P1 x = 2 y", "P^1 x = -y", "P(1) x = y + y", "P1*x=2*y", "2 P1 x = y", "P^0_1 x = 5y"],
)
def test_ways_to_write_an_action(load, line):
    module = load(gens={"x": 0, "y": 4}, actions=[line])
    assert list(module.actions.values()) == [{0: {1: 2}}]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"gens": {"x": 0, "y": 1, "z": 2}, "actions": ["b x = y", "b y = z"]}, "Adem relations"),
        ({"gens": {"x": 0, "y": 8}, "actions": ["P2 x = y"]}, "other actions make this 0"),
        ({"gens": {"x": 0, "y": 2}, "actions": ["P1 x = y"]}, "wrong degree"),
        ({"gens": {"x": 0, "y": 1}, "actions": ["Sq1 x = y"]}, "no Sq1 at p = 3"),
        ({"gens": {"x": 0}, "actions": ["b x = w"]}, "unknown generator 'w'"),
        ({"gens": {"x": 0, "y": 1}, "actions": ["b x = y", "b x = 2 y"]}, "make this y"),
        ({"gens": {"x": 0}, "actions": [], "p": 17}, "prime must be one of"),
        ({"gens": {"x": 0}, "actions": [], "p": 9}, "prime must be one of"),
        ({"gens": {"x": 0}, "actions": [], "cofiber": {"s": 2, "t": 9, "idx": 1}}, "only one"),
        ({"gens": {"x": 0}, "actions": [], "weights": {"x": 1}}, "has no weights"),
        ({"gens": {"x": 0}, "actions": [], "suffix": "@5"}, "needed at p = 5"),
        ({"gens": {"x": 0}, "actions": [], "relations": ["b x"], "type": "finite"}, "none of"),
        ({"gens": {"x": 0, "y": 3}, "actions": [], **MOTIVIC}, "y needs a weight"),
        ({"gens": {"x": 0}, "actions": [], **MOTIVIC, "p": None}, 'has no "p"'),
        ({"gens": {"x": 0}, "actions": [], **MOTIVIC, "p": 3}, 'only kind is "reduced_powers"'),
        ({"p": 2, "algebra": {"kind": "motivic"}}, 'only kind is "motivic_mod_tau"'),
        ({"p": 2, "algebra": {"kind": "reduced_powers"}}, 'only kind is "motivic_mod_tau"'),
        ({"gens": {"x": 0}, "actions": [], "p": 2, "generic": True}, "but the prime is 2"),
        (
            {"gens": {"x": 0, "y": 2}, "actions": ["Sq2 x = y"], "weights": {"x": 0, "y": 0}}
            | MOTIVIC,
            "actions make it",
        ),
    ],
)
def test_bad_files_are_refused(load, fields, message):
    with pytest.raises(InputError, match=message):
        load(**fields)


def test_algebras_in_files(load):
    cone = {"gens": {"x0": 0, "x4": 4}, "actions": ["P1 x0 = x4"]}
    assert load(**cone, algebra={"kind": "reduced_powers"}) == load_module("Calpha", "P")
    profile = {"truncated": False, "q_part": 2**32 - 2, "p_part": [0]}
    assert load(gens={"x": 0}, actions=[], profile=profile) == load_module("S_3", "0,inf;Q1...")
    eta = load(gens={"x": 0, "y": 2}, actions=["P1 x = y"], **MOTIVIC)
    assert eta == load_module("Ceta^Ctau") and eta.weights == (0, 1)
    assert load_module("Ctau[3,2]").weights == (2,)


def test_a_module_that_is_one_only_over_a_subalgebra(load):
    chain = {"gens": {"x": 0, "y": 1, "z": 6, "w": 5}, "actions": ["b x = y", "Q_1 x = w"]}
    with pytest.raises(InputError, match="other actions make this 0"):
        load(**chain)
    assert len(load("E(1)", **chain).actions) == 2


def test_a_presented_module_is_resolved_by_change_of_rings(load):
    ell = load(gens={"x": 0}, milnor_relations=["Q_0 x", "Q_1 x"], type="finitely presented module")
    assert ell.induced and ell == load_module("ell@3")
    larger = load(gens={"x": 0}, milnor_relations=["Q_0 x", "Q_1 x", "P3 x - P3 x"])
    assert len(larger.degrees) == 54 and ranks_of(larger, Box(24, 6)) == ranks_of(ell, Box(24, 6))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("C3^C5", "not at p = 3"),
        ("C3^Joker", "no built-in module Joker@3"),
        ("CP_inf@3", "infinitely many cells"),
        ("S_17", "prime must be one of"),
        ("S_3@5", "not at p = 5"),
        ("S@3+S@5", "two primes"),
        ("C3[1,1]", "has no weights"),
        ("L5000@3", "the limit is 1,024"),
        ("C3+", "is incomplete"),
        ("L1_9", "needs a prime"),
        ("C2[1,1]", "has weights"),
        ("sub(L9@3, x2)", r"sub\(...\) is built only"),
        ("skeleton(HZ@3, 4)", "skeleton of an infinite"),
    ],
)
def test_bad_expressions_are_refused(name, message):
    with pytest.raises(InputError, match=message):
        load_module(name)


@pytest.mark.parametrize("suffix", ["@3", "@tau"])
def test_a_skeleton_is_the_smaller_lens_space(cli, suffix):
    smaller = load_module(f"L11{suffix}")
    assert load_module(f"skeleton(L30{suffix}, 11)") == smaller
    assert load_module(f"skeleton(L30[2], 13)[-2]{suffix}") == smaller
    written = cli("module", "skeleton", f"L30{suffix}", 11).out
    assert json.loads(written)["actions"] == json.loads(write_module(smaller))["actions"]


def test_one_of_several_modules_sets_the_prime_of_all(cli):
    assert cli("module", "smash", "CP4", "C5").out == write_module(load_module("CP4^C5"))
    assert cli("module", "sum", "S_5", "Calpha").out == write_module(load_module("S_5+Calpha"))
    assert "not at p = 3" in cli("module", "sum", "C3", "C5").err


def test_a_path_is_a_file_whatever_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (path := Path("C3")).write_text(write_module(load_module("Ceta"), "bruner"))
    assert load_module(path) == load_module("Ceta")


def test_modules_of_different_primes_do_not_combine():
    two, three = load_module("C2"), load_module("C3")
    for combine in (lambda a, b: a + b, lambda a, b: a.smash(b)):
        for pair in (two, three), (three, two), (three, load_module("C5")):
            with pytest.raises(InputError):
                combine(*pair)


def test_a_built_in_name_is_refused_if_a_file_of_that_name_differs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    moore, file = load_module("C3"), tmp_path / "C3.json"
    for text in write_module(moore), '{"classes": []}':
        file.write_text(text)
        assert load_module("C3") == moore
    for other in "Ceta", "Calpha", "C5":
        file.write_text(write_module(load_module(other)))
        with pytest.raises(InputError, match="both a built-in module and a file"):
            load_module("C3")
        assert load_module("./C3.json") == load_module(other)


def test_a_file_of_bruners_lists_every_power_or_only_the_indecomposables(tmp_path):
    path, chain = tmp_path / "m.def", "4  0 4 8 8  0 4 1 1 1  1 4 1 1 2"
    path.write_text(chain)
    derived = load_module(f"{path}@3")
    path.write_text(f"{chain}  0 8 1 2 2")
    assert load_module(f"{path}@3") == derived
    path.write_text(f"{chain}  1 8 0")
    with pytest.raises(InputError, match="g0 is not listed"):
        load_module(f"{path}@3")
    with pytest.raises(InputError, match="@3"):
        load_module(path)


def test_a_module_and_its_operations_from_python():
    assert modp_module({"x": 0, "y": 8}, "P1 x = y", prime=5) == load_module("Calpha@5")
    eta = modp_module({"x": 0, "y": 2}, ["Sq2 x = y"], prime=2, weights={"y": 4}, over="A(1)")
    assert eta == load_module("Ceta[0,3]@tau", "A(1)")
    with pytest.raises(InputError, match="Adem relations fail"):
        modp_module({"x": 0, "y": 1, "z": 2}, ["b x = y", "b y = z"], prime=3)
    with pytest.raises(InputError, match="prime must be"):
        modp_module({"x": 0}, prime=9)
    p1 = P(1, prime=5)
    assert p1**5 == 0 and p1**4 == 24 * P(4, prime=5) != 0 and p1**0 == 6
    assert (p1**3).degree == 24 and (1 - p1).degree is None and len({p1**5, 0}) == 1
