"""Saves at odd primes and over A/τ, through the commands and the Python API."""

import itertools
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import actors
import steenrod
from steenrod import InputError, P, Q, open_save
from steenrod.modp.linear import echelon_pivots
from steenrod.modp.rows import packed, unpacked
from steenrod.save.reader import Save
from steenrod.save.writer import SaveWriter

REFUSAL = "only for the classical|not supported here|only the E2 page"
# A change to either of these needs a new rule.
DIGESTS = {"S_3": "b6f2df43025577ef", "Ctau": "6f4c78c32f3375e9"}


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    return actors.resolve("S_3", 90, save=tmp_path_factory.mktemp("three"), threads=1)


@pytest.fixture(scope="module")
def tau(tmp_path_factory):
    return actors.resolve("Ctau", 24, save=tmp_path_factory.mktemp("tau"), threads=1)


def test_default_filtrations_and_digests(three, tau):
    assert (three.max_s, tau.max_s) == (24, 26)
    assert {"S_3": three.digest()[:16], "Ctau": tau.digest()[:16]} == DIGESTS
    assert three.rank(87, 22) == tau.rank(24, 24) == 1


def test_extending_with_two_threads_gives_the_same_digest(three, tmp_path, cli):
    assert cli("resolve", "S_3", "--stem", 41, "--save", tmp_path, "--threads", 1).code == 0
    done = cli("resolve", "S_3", "--stem", 90, "--save", tmp_path, "--threads", 2)
    assert three.digest() in done.out and "A at p = 3" in done.err
    assert json.loads(cli("info", tmp_path, "--json").out)["algebra"] == "A at p = 3"
    for other in ["S_2"], ["S_5"], ["S_3", "--over", "P"], ["RP_inf"]:
        assert "over another algebra" in cli("resolve", *other, "--stem", 5, "--save", tmp_path).err


def test_ranks_by_weight(tau, three, cli):
    lines = cli("ranks", tau.directory, "--weights", "--stem", 3, "--max-s", 1).out.split()
    assert lines == ["n,s,w,rank", "0,0,0,1", "0,1,0,1", "1,1,1,1", "3,1,2,1"]
    assert tau.weights(5, 2) == [] and tau.weights(8, 3) == [5]  # c0
    assert "has no weights" in cli("ranks", three.directory, "--weights").err


def test_products_that_need_no_chain_map(three, tau):
    assert three.product_with("a0", 0, 5).all() and three.product_with("a0", 11, 2).all()
    assert three.h_product(0, 10, 2).all()  # h0 b0
    assert three.product_with("b0", 0, 0).all() and three.product_with("b0", 10, 2).all()
    assert three.product_with("b1", 0, 0).shape == (1, 1)
    assert tau.h_product(1, 20, 20).all() and tau.h_product(2, 3, 1).all()
    with pytest.raises(InputError, match="a0, h0, h1"):
        three.product_with("g0", 0, 0)


def test_products_with_b0_commute_with_those_of_filtration_one(three):
    for (n, s), name, step in (
        (place, *each) for place in three.ranks(70, 18) for each in [("a0", 0), ("h0", 3)]
    ):
        one = three.product_with(name, n, s).astype(int) @ three.product_with("b0", n + step, s + 1)
        other = three.product_with("b0", n, s).astype(int) @ three.product_with(name, n + 10, s + 2)
        assert np.array_equal(one % 3, other % 3)


def test_differentials_are_milnor_elements_and_square_to_zero(three):
    assert list(three.differential(0, 1).values()) == [Q(0, prime=3)]
    assert list(three.differential(10, 2).values()) == [-P(2, prime=3)]
    assert repr(three.differential(0, 0)) == "{'x0': 1}"
    totals = {}
    for g, a in three.differential(36, 4).items():
        for h, b in three.differential(*g).items():
            totals[h] = totals.get(h, 0) + a * b
    assert totals and not any(totals.values())


@pytest.mark.parametrize(
    "module",
    ["L9@3", "Ceta^Ctau", "D(C3)+S_3[2]", "ell@5", "C2@tau+Ctau[1,3] --over P", "S_3 --over E(1)"],
)
def test_verify_passes(module, tmp_path, cli):
    done = cli("resolve", *module.split(), "--stem", 22, "--save", tmp_path, "--threads", 1)
    assert done.code == 0 and "warning" not in done.err
    checked = cli("verify", tmp_path, "--deep", "--threads", 1)
    assert checked.code == 0 and "Euler characteristic" in checked.out


def test_an_empty_range(tmp_path, cli):
    assert cli("resolve", "S_3[9]", "--stem", 2, "--save", tmp_path).code == 0
    assert (
        cli("verify", tmp_path, "--deep").code == 0 and cli("ranks", tmp_path).out == "n,s,rank\n"
    )


def test_the_first_save_of_format_2_opens_and_extends(three, tmp_path):
    shutil.copytree(Path(__file__).with_name("version_2"), tmp_path / "save")
    assert open_save(tmp_path / "save").digest() == three.digest(12, 3)
    extended = actors.resolve("S_3", 40, 8, save=tmp_path / "save", threads=1)
    assert extended.digest() == three.digest(40, 8)


def rewritten(ext, directory, place, change):
    """A copy of a save, in which one bidegree is changed and still passes its checksum."""
    old = Save(ext.directory)
    with SaveWriter.start(directory, old.any_module, old.box) as save:
        for s, t in sorted(old.ranks()):
            rows = old.differentials(s, t)
            save.add(s, t, change(rows) if (s, t) == place else rows)


def doubled_coefficient(rows):
    values = unpacked(3, rows)
    values[0, np.flatnonzero(values[0])[0]] ^= 3
    return packed(3, rows[:, 0], values)


@pytest.mark.parametrize(
    ("place", "change", "finding"),
    [((4, 40), doubled_coefficient, "d∘d is not zero"), ((4, 40), lambda rows: rows[1:], "Euler")],
)
def test_verify_finds_a_fault_and_resolve_repairs_it(three, tmp_path, cli, place, change, finding):
    rewritten(three, tmp_path, place, change)
    checked = cli("verify", tmp_path, "--deep", "--threads", 1)
    assert checked.code == 1 and finding in checked.out
    assert three.digest() in cli("resolve", "S_3", "--stem", 90, "--save", tmp_path).out


@pytest.mark.parametrize("which", ["three", "tau"])
def test_what_is_built_only_at_two_is_refused_by_name(which, request, tmp_path, cli):
    ext = request.getfixturevalue(which)
    shutil.copytree(ext.directory, save := tmp_path / "save")
    name, algebra = ext.module.name, "A at p = 3" if which == "three" else "A/τ"
    for arguments in (
        ["d2", save],
        ["export", save, "--format", "sseq", "-o", tmp_path / "out"],
        ["tensor", "C2", "--sphere", save, "--stem", 5],
    ):
        outcome = cli(*arguments)
        assert outcome.code == 2 and f"is over {algebra}" in outcome.err, (arguments, outcome)
    assert "d2 is built only for" in cli("d2", save).err
    for arguments in (
        ["plan", name, "--stem", 9, "--ranks-only"],
        ["tensor", name, "--sphere", save, "--stem", 5],
        ["import", tmp_path, "--module", name, "--save", tmp_path / "new"],
        ["module", "diagram", name, "-o", tmp_path / "cells.svg"],
        ["spectral", save],
        ["map", "mahowald", save],
        ["map", "kahn-priddy", save],
        ["map", "change-of-algebra", save, save],
        ["map", "between", save, save],
        ["chart", save, "--page", 3, "-o", tmp_path / "page.svg"],
    ):
        outcome = cli(*arguments)
        assert outcome.code == 2 and re.search(REFUSAL, outcome.err), (arguments, outcome)
    module, unit = ext.module, actors.products(ext)["h0"]
    for call in (
        lambda: actors.d2(ext),
        lambda: actors.products(ext).relations(),
        lambda: actors.spectral_sequence(ext),
        lambda: actors.induced_map(ext, ext, {"x0": "x0"}),
        lambda: actors.change_of_algebra(ext, ext),
        lambda: actors.ext_between(ext, ext),
        lambda: steenrod.cell_diagram(module),
        lambda: steenrod.submodule(steenrod.lazy_module(module), "x0"),
        lambda: steenrod.submodule(module, "x0"),
        lambda: steenrod.cofibre(module, "h0"),
        lambda: steenrod.tensor_ranks(module, save, 5),
    ):
        with pytest.raises(InputError, match=REFUSAL):
            call()
    for function in steenrod.cofibre, steenrod.mahowald_invariant:
        with pytest.raises(InputError):
            function(unit)
    assert open_save(save).digest() == ext.digest()


def test_a_range_that_is_too_large_is_refused_and_leaves_nothing(tmp_path, cli):
    for name, stem, limit in (
        ("S_13", 9000, "bidegrees"),
        ("Ctau", 400, "monomials"),
        ("S_3", 2001, "2000"),
    ):
        outcome = cli("resolve", name, "--stem", stem, "--max-s", 250, "--save", tmp_path / "save")
        assert outcome.code == 2 and limit in outcome.err and not (tmp_path / "save").exists()


def test_the_examples_in_the_manual_run():
    page = (Path(__file__).parents[2] / "docs/algebras.md").read_text()
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})


def test_a_run_at_two_imports_no_kernel_of_the_other_algebras():
    program = (
        "import actors, sys; actors.resolve('S_2', 3, threads=1, progress=False);"
        "assert not [m for m in sys.modules if 'resolution.residues' in m or 'composing' in m]"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(("name", "s", "t"), [("a0", 1, 1), ("h0", 1, 4), ("b0", 2, 12)])
def test_a_cofibre_has_the_ranks_of_the_long_exact_sequence(three, tmp_path, cli, name, s, t):
    fields = {"p": 3, "gens": {"x": 0}, "actions": [], "cofiber": {"s": s, "t": t, "idx": 0}}
    (path := tmp_path / "cone.json").write_text(json.dumps(fields))
    cone = actors.resolve(path, 75, 20, save=tmp_path / "save", threads=1)

    def rank_out_of(n, k):
        matrix = three.product_with(name, n, k) if three.rank(n, k) else np.zeros((0, 0))
        return len(echelon_pivots(matrix, 3))

    for n, k in itertools.product(range(76), range(21)):
        source = n - (t - s) - 1, k - s + 1
        cokernel = three.rank(n, k) - rank_out_of(n - (t - s), k - s)
        assert cone.rank(n, k) == cokernel + three.rank(*source) - rank_out_of(*source)
    checked = cli("verify", tmp_path / "save", "--deep", "--threads", 1)
    assert checked.code == 0 and "Euler characteristic in 76 degrees" in checked.out
    path.write_text(json.dumps(fields | {"cofiber": {"s": s, "t": t + 2}}))
    with pytest.raises(InputError, match="has rank 0"):
        actors.resolve(path, 20, threads=1)


def cone_file(folder, module, s, t):
    fields = json.loads(steenrod.write_module(module)) | {"cofiber": {"s": s, "t": t, "idx": 0}}
    (path := folder / "cone.json").write_text(json.dumps(fields))
    return path


V1 = {"a": 0, "b": 1, "c": 5, "d": 6}, ["b a = b", "P1 b = c", "b c = d"]


def test_the_cofibre_of_v1_on_the_moore_spectrum_is_v1(tmp_path):
    cone = actors.resolve(cone_file(tmp_path, steenrod.load_module("C3"), 1, 5), 80, threads=1)
    assert cone.ranks() == actors.resolve(steenrod.modp_module(*V1, prime=3), 80, threads=1).ranks()


def test_the_cofibre_of_a_self_map_has_its_long_exact_sequence(tmp_path, cli):
    module = steenrod.modp_module(*V1, prime=3)
    path, base = cone_file(tmp_path, module, 2, 12), actors.resolve(module, 90, 22, threads=1)
    for stem in 12, 90:  # The first range ends among the further cells.
        cone = actors.resolve(path, stem, 20, save=tmp_path / "save", threads=1)

    def rank_of_b0(n, s):
        return len(echelon_pivots(base.product_with("b0", n, s), 3)) if base.rank(n, s) else 0

    for n, s in itertools.product(range(91), range(21)):
        kernel = base.rank(n - 11, s - 1) - rank_of_b0(n - 11, s - 1)
        assert cone.rank(n, s) == base.rank(n, s) - rank_of_b0(n - 10, s - 2) + kernel
    checked = cli("verify", tmp_path / "save", "--deep", "--threads", 1)
    assert checked.code == 0 and "Euler characteristic in 91 degrees" in checked.out


@pytest.mark.parametrize(
    ("name", "s", "t", "message"),
    [("Calpha", 1, 1, "may not extend"), ("S_3+S_3[1]", 1, 4, "bottom cell generates")],
)
def test_a_self_map_that_is_in_doubt_is_refused(tmp_path, name, s, t, message):
    with pytest.raises(InputError, match=message):
        actors.resolve(cone_file(tmp_path, steenrod.load_module(name), s, t), 20, threads=1)


def test_a_table_with_weights_is_compared_by_weight(tau, tmp_path, cli):
    table, text = tmp_path / "ranks.csv", cli("ranks", tau.directory, "--weights").out
    bidegrees = [tuple(line.split(",")[:2]) for line in text.split()]
    assert len(set(bidegrees)) < len(bidegrees)
    table.write_text(text)
    assert cli("verify", tau.directory, "--against", table).code == 0
    table.write_text(text.replace("\n8,3,5,1\n", "\n8,3,4,1\n"))
    outcome = cli("verify", tau.directory, "--against", table)
    assert outcome.code == 1 and "weights [5] in the save and [4]" in outcome.out


def test_a_range_beyond_the_tables_is_refused_before_any_work(tmp_path, cli):
    for command in ("plan",), ("resolve", "--save", tmp_path / "save"):
        outcome = cli(*command, "Ctau", "--stem", 240, "--max-s", 3)
        assert outcome.code == 2 and re.search("16,384 monomials.* stem below 228", outcome.err)
    assert not (tmp_path / "save").exists()
