"""Infinite lens spaces and projective spaces, at odd primes and over A/τ."""

import itertools
import json

import pytest

import actors
import steenrod
from steenrod import InputError, lazy_module, load_module
from steenrod.grading import Box
from steenrod.modp import subalgebras
from steenrod.modp.module import ModpModule
from steenrod.resolution.residues import window
from tests.modp.naive import naive_ranks
from tests.modp.runs import checksums, ranks_of, resolved

CASES = [
    ("L_inf@3", None, 26, 5),
    ("Lm4_inf@3", None, 18, 4),  # the bottom cell has more Q's than the next
    ("CP0_inf@3", None, 30, 5),
    ("HPm2_inf@5", None, 60, 4),
    ("BC5", "A(1)", 50, 5),
    ("BSigma3", "P", 50, 4),
    ("BC3^BC3", None, 11, 3),
    ("D(C3^Calpha)^CP_inf[1]+C3[7]+L9_inf", None, 16, 3),
    ("ell^BC3", None, 24, 5),
    ("L2_inf@tau+CP_inf[3,4]+Ceta[5,-1]", None, 10, 4),
    ("CPm1_inf^C2@tau", "A(1)", 12, 5),
]


@pytest.mark.parametrize(("name", "over", "stem", "max_s"), CASES)
def test_every_truncation_gives_the_naive_ranks_and_the_same_differentials(name, over, stem, max_s):
    lazy = lazy_module(name, over)
    module, box = lazy.build(stem + 1), Box(stem, max_s)
    finished = resolved(module, box)
    assert ranks_of(module, box, finished) == naive_ranks(module, stem, max_s)
    assert ModpModule.from_json(module.to_json()) == module
    assert module.continues(lazy.build(module.bottom))
    for shorter in module.bottom, stem // 2:
        part, inside = lazy.build(shorter + 1), Box(shorter, max_s)
        assert module.continues(part) and not part.continues(module)
        assert checksums(part, inside, resolved(part, inside)) == checksums(part, inside, finished)


@pytest.mark.parametrize(
    ("name", "finite", "stem", "max_s"),
    [
        ("BC3", "L1_75@3", 64, 18),
        ("CPm2_inf@5", "CPm2_70@5", 130, 8),
        ("BC3^C3+Calpha", "L40^C3+Calpha", 36, 10),
        ("L0_inf[2,1]@tau", "L0_24[2,1]@tau", 20, 12),
    ],
)
def test_a_large_skeleton_has_the_same_ranks(name, finite, stem, max_s):
    box = Box(stem, max_s)
    assert ranks_of(lazy_module(name).build(stem + 1), box) == ranks_of(load_module(finite), box)
    assert steenrod.skeleton(name, 12) == load_module(finite).skeleton(12)


@pytest.mark.parametrize(("name", "stem", "max_s"), [("BSigma3", 70, 6), ("HP_inf@tau", 20, 7)])
def test_each_subalgebra_is_right_wherever_it_is_valid(monkeypatch, name, stem, max_s):
    module, box = lazy_module(name).build(stem + 1), Box(stem, max_s)
    every = subalgebras.candidates(module.algebra)
    found = []
    for subalgebra in every:
        for user in subalgebras, window:
            monkeypatch.setattr(user, "candidates", lambda _, own=subalgebra: (own, every[-1]))
        found.append(ranks_of(module, box))
    assert all(ranks == found[-1] for ranks in found)


@pytest.mark.parametrize(("prime", "stem", "max_s"), [(3, 60, 12), (5, 130, 9)])
def test_the_algebraic_kahn_priddy_theorem(prime, stem, max_s):
    """The transfer maps Ext of BC_p onto that of the sphere in positive stems, one filtration up.

    It is the connecting map of the cell in degree -1, so that cell removes the sphere's ranks.
    """
    box, sphere = Box(stem, max_s), ranks_of(load_module(f"S_{prime}"), Box(stem, max_s + 1))
    with_cell, without = (
        ranks_of(lazy_module(f"L{low}_inf@{prime}").build(stem + 1), box) for low in ("m1", "1")
    )
    # The cell in degree 0 splits off, and its tower cancels that of the cell in degree -1.
    for place in itertools.product(range(1, stem + 1), range(max_s + 1)):
        n, s = place
        expected = without.get(place, 0) + sphere.get(place, 0) - sphere.get((n, s + 1), 0)
        assert with_cell.get(place, 0) == expected, place


def test_a_save_is_extended_to_the_digest_of_one_run(tmp_path, cli):
    for stem in 20, 45, 30:
        assert cli("resolve", "BC3", "--stem", stem, "--save", tmp_path, "--threads", 1).code == 0
    ext = steenrod.open_save(tmp_path)
    assert ext.module.known_through == 46
    assert ext.digest() == actors.resolve(lazy_module("L_inf@3"), 45, threads=1).digest()
    assert cli("verify", tmp_path, "--deep", "--threads", 1).code == 0
    for other in "L1_46@3", "L1_90@3", "L2_inf@3", "BC5", "RP_inf", "BC3+S_3[40]":
        assert cli("resolve", other, "--stem", 30, "--save", tmp_path).code != 0
    with pytest.raises(InputError, match="built through degree 46"):
        actors.products(ext, 46)
    ring = actors.products(ext, threads=1)
    assert ring["h0 m1_0"] != 0 and ring["a0 m1_0"] == 0


@pytest.mark.parametrize(
    ("fields", "name"),
    [
        ({"p": 3, "type": "classifying space BCp", "min": 1}, "BC3"),
        ({"p": 2, "type": "classifying space BCp", "min": -1, "shift": 2}, "RPm1_inf[2]"),
        ({"p": 5, "type": "classifying space BCp", "min": -3, "max": 9}, "Lm3_9@5"),
        ({"p": 3, "type": "complex projective space", "min": 1, "max": 5}, "CP5@3"),
        ({"p": 3, "type": "Complex projective space", "min": 2, "shift": -4}, "CP2_inf[-4]@3"),
        ({"p": 2, "type": "complex projective space", "min": 1}, "CP_inf"),
    ],
)
def test_the_spaces_in_the_files_of_sseq(tmp_path, fields, name):
    (file := tmp_path / "space.json").write_text(json.dumps(fields))
    for over in None, "A(1)":
        assert lazy_module(file, over).build(30) == lazy_module(name, over).build(30)
    for key, value in ("exponent", 2), ("gens", {"x": 0}), ("max", -7):
        file.write_text(json.dumps({**fields, key: value}))
        with pytest.raises(InputError, match=f"{key}|below its bottom"):
            lazy_module(file).build(30)


def presented(folder, prime, generators, relations, **more):
    more |= {"algebra": {"kind": "motivic_mod_tau"}} if prime == 2 else {}
    fields = {"p": prime, "gens": generators, "milnor_relations": relations, **more}
    (file := folder / "presented.json").write_text(json.dumps(fields))
    return lazy_module(file)


@pytest.mark.parametrize(
    ("prime", "generators", "relations", "stem"),
    [
        (3, {"x": 0}, ["P9 x", "b P1 x"], 52),
        (3, {"z": -9, "x": 0, "y": 35}, ["z", "P9 x - b y", "P1 x", "Q_1 x"], 50),
        (3, {"x": 0}, ["P9 x", "P3 x", "Q_0 Q_1 Q_2 Q_3 x + P(19) x"], 80),  # with no pieces
        (2, {"x": 0, "y": 15}, ["Sq16 x + Sq1 y", "Sq2 x"], 19),
    ],
)
def test_a_large_presentation_is_expanded_as_far_as_it_is_needed(
    tmp_path, prime, generators, relations, stem
):
    lazy = presented(tmp_path, prime, generators, relations)
    part, module, box = lazy.build(9), lazy.build(stem + 1), Box(stem, 3)
    assert module.known_through == stem + 1 and module.continues(part)
    assert not any(module.operators.failures())
    finished = resolved(module, box)
    assert ranks_of(module, box, finished) == naive_ranks(module, stem, 3)
    assert checksums(part, Box(8, 3), finished) == checksums(
        part, Box(8, 3), resolved(part, Box(8, 3))
    )
    if len(generators) == 1:  # every relation is needed
        assert sum(n for (_, s), n in ranks_of(module, box, finished).items() if s == 1) == len(
            relations
        )


@pytest.mark.parametrize(
    ("prime", "relations", "stem"),
    [(3, ["Q_0 x", "Q_2 x"], 36), (3, ["P2 x"], 40), (2, ["Sq2 x"], 14), (2, ["Q_1 x"], 12)],
)
def test_change_of_rings_keeps_the_ranks(tmp_path, monkeypatch, prime, relations, stem):
    small, box = presented(tmp_path, prime, {"x": 0}, relations).build(), Box(stem, 5)
    monkeypatch.setattr("steenrod.modp.presented._smallest_algebra", lambda whole, _: whole)
    whole = presented(tmp_path, prime, {"x": 0}, relations).build(stem + 1)
    assert small.induced and not whole.induced
    assert ranks_of(small, box) == ranks_of(whole, box)


def test_a_presentation_takes_a_small_algebra_and_ends_early(tmp_path):
    assert presented(tmp_path, 13, {"x": 0}, ["b x", "Q_1 x"]).build(5) == load_module("ell@13")
    assert presented(tmp_path, 5, {"x": 0}, ["Q_3 x"]).build(5) == load_module("S_5", "E(Q3)")
    powers = [f"P{3**k} x" for k in range(4)]
    assert presented(tmp_path, 3, {"x": 0}, powers).build(5) == load_module("S_3", "P(3)")
    assert presented(tmp_path, 3, {"x": 0}, [*powers, "b x"]).build() == load_module("S_3", "A(4)")
    same = ["b x", "P1 b x - b P1 x"]
    assert presented(tmp_path, 3, {"x": 0}, ["Q_0 x", "Q_1 x"], adem_relations=same).build().induced
    with pytest.raises(InputError, match="define different modules"):
        presented(tmp_path, 3, {"x": 0}, ["Q_0 x", "Q_2 x"], adem_relations=same)
    with pytest.raises(InputError, match="out of reach"):
        actors.resolve(presented(tmp_path, 3, {"x": 0}, ["P27 x", "b x"]), 900)


def test_what_an_infinite_module_cannot_do(cli, tmp_path):
    for arguments, message in [
        (["module", "dual", "BC3"], "infinitely many cells"),
        (["resolve", "D(CP_inf@5)", "--stem", 5], "not bounded below"),
        (["resolve", "BC3^BC3", "--stem", 100], "stem 100 is out of reach"),
        (["resolve", "BC3^BC5", "--stem", 5], "not at p = 3"),
        (["resolve", "L_inf", "--stem", 5], "needs a prime"),
    ]:
        assert message in cli(*arguments).err
    assert "through degree 17: the module goes on" in cli("module", "show", "BC3").out
    for left, right in ("BC3", "RP_inf"), ("RP_inf", "BC3"), ("BC3", "BC5"):
        with pytest.raises(InputError, match=r"prime|classical"):
            lazy_module(left).smash(lazy_module(right)).build(5)
    assert (load_module("C3") + lazy_module("BC3")).build(9) == lazy_module("C3+BC3").build(9)
