"""Cofibres of classes in Ext, against the long exact sequence and a public table."""

import csv
import json
import random

import pytest

import actors
from actors.testing.cluster import FakeCluster
from actors.testing.schedules import expect_right_ending
from steenrod import InputError, Module, cofibre, load_module, tensor_ranks, write_module
from steenrod.checks.ranks import euler_defect
from steenrod.grading import Box
from steenrod.linalg.span import Span
from steenrod.modules.files.module_files import parse_module
from steenrod.save.reader import Save
from tests.modules.random_modules import assert_is_a_module, random_module
from tests.modules.test_infinite import SAMPLES, resolve


def sphere_file(**fields):
    return json.dumps({"p": 2, "gens": {"x": 0}, "actions": [], **fields})


def assert_fits_the_long_exact_sequence(products, x, save=None):
    """Ext of the cofibre is the cokernel of multiplication by x, and its kernel moved."""
    ext, ring = products.ext, products.ring

    def rank_of_product(n, s):
        rows = (a * x for a in (ring.basis(n - x.n, s - x.s) if n >= x.n and s >= x.s else []))
        return len(Span(row.cocycle.vector for row in rows if row))

    result = resolve(cofibre(x), ext.stem, ext.max_s - 1, save=save)
    for n in range(ext.module.bottom, ext.stem + 1):
        for s in range(ext.max_s):
            kernel = ring.ext.rank(n - x.n - 1, s - x.s + 1) - rank_of_product(n - 1, s + 1)
            assert result.rank(n, s) == ext.rank(n, s) - rank_of_product(n, s) + kernel, (n, s)


@pytest.fixture(scope="module")
def sphere():
    return actors.products(resolve("S_2", 40, 23), threads=1, progress=False)


@pytest.mark.parametrize("name", ["h0^7", "c0", "h4", "h0^4 h4 + h1 d0"])
def test_cofibres_of_classes_of_the_sphere(name, sphere, cli, tmp_path):
    assert_fits_the_long_exact_sequence(sphere, sphere[name], tmp_path)
    assert cli("verify", tmp_path, "--full", "--threads", 1).code == 0
    save = Save(tmp_path)
    assert {euler_defect(save, save.module, t) for t in range(41)} - {None} == {0}


@pytest.mark.parametrize("seed", [0, 2])
def test_cofibres_of_random_classes_of_random_modules(seed):
    module, rng = random_module(seed), random.Random(seed)
    products = actors.products(resolve(module, module.bottom + 16, 7), threads=1, progress=False)
    ranks = products.ext.ranks(module.bottom + 9, 3)
    for s in sorted({s for _, s in ranks}):
        n = max((n for n, own in ranks if own == s), key=lambda n: (ranks[n, s], rng.random()))
        vector = rng.randrange(1, 1 << ranks[n, s])
        x = products.from_coordinates(n, s, [vector >> i & 1 for i in range(ranks[n, s])])
        assert_fits_the_long_exact_sequence(products, x)
        built = cofibre(x)
        assert built == Module.from_json(built.to_json())
        assert_is_a_module(built)
    assert built == cofibre(module, str(x)) == parse_module(write_module(built))


def test_the_cofibre_of_h0_squared_matches_the_public_table(shared_data):
    with open(shared_data / "modules" / "C4_ranks.csv") as file:
        table = {(int(r["n"]), int(r["s"])): int(r["rank"]) for r in csv.DictReader(file)}
    assert resolve("cofibre(S_2, h0^2)", 50, 27).ranks() == {k: r for k, r in table.items() if r}


def test_a_class_of_filtration_one_gives_a_module():
    for i, name in enumerate(["C2", "Ceta", "Cnu", "Csigma"]):
        assert load_module(f"cofibre(S_2, h_{i})") == load_module(name)
    assert load_module("cofiber(tmf, h2)^C2") == load_module("tmf^Cnu^C2")


def test_the_key_of_sseq(tmp_path):
    ext = resolve(SAMPLES / "cofiber.json", 10)
    assert [ext.rank(0, s) for s in range(6)] == [1, 1, 1, 0, 0, 0]
    shifted = parse_module(sphere_file(cofiber={"s": 2, "t": 2, "idx": 0}, shift=5))
    assert shifted == load_module("cofibre(S_2, h0^2)[5]")
    assert parse_module(sphere_file(cofibre={"s": 2, "class": "h0*h0"})) == shifted.shift(-5)


def test_a_cofibre_is_resumed_and_extended(tmp_path):
    for stem, max_s in (7, 2), (8, 3), (8, 4), (30, 12):
        ext = resolve("cofibre(S_2, c0)", stem, max_s, save=tmp_path)
    assert ext.digest() == resolve("cofibre(S_2, c0)", 30, 12).digest()
    with pytest.raises(InputError, match="another module"):
        resolve("S_2", 5, save=tmp_path)


def test_the_sphere_acts_on_a_cofibre():
    products = actors.products(resolve("cofibre(S_2, h0^2)", 8), threads=1, progress=False)
    bottom = products.generator(0, 0)
    assert products.ring["h0"] * bottom and not products.ring["h0^2"] * bottom


async def test_a_cluster_resolves_a_cofibre(tmp_path):
    async with FakeCluster(tmp_path, load_module("cofibre(S_2, h1^2)"), Box(24, 7), 0) as fake:
        fake.add_worker("a")
        fake.add_worker("b")
        await expect_right_ending(fake)


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ({"s": 5, "t": 20, "idx": 1}, 'depends on the basis.*"class".* h0\\^4 h4'),
        ({"s": 2, "t": 2, "idx": 1}, "rank 1 .* no class number 1"),
        ({"s": 2, "t": 2}, 'no "idx"'),
        ({"s": 2, "t": 9999, "idx": 0}, "between 0 and 127"),
        ({"s": 2, "t": 2, "indx": 0}, 'correct it to "idx"'),
        ({"s": 3, "class": "h0^2"}, "has s = 2, and not 3"),
        ({"idx": 0, "class": "h0^2"}, "keep only one"),
        ({"class": "h0 h1"}, "is zero"),
        ({"class": "h0 +"}, r"h0 \+"),
    ],
)
def test_keys_that_are_refused(key, message):
    with pytest.raises(InputError, match=message):
        parse_module(sphere_file(cofiber=key))


def test_the_cofibre_of_a_self_map_is_not_taken_for_that_of_one_cell():
    moore = json.loads(write_module(load_module("C2")))
    with pytest.raises(InputError, match="self map"):
        parse_module(json.dumps(moore | {"cofiber": {"s": 4, "t": 12, "idx": 0}}))
    one_cell = cofibre("C2", "x_(8, 4, 0)")
    assert parse_module(write_module(one_cell)) == one_cell


def test_a_chain_complex_is_not_taken_for_a_module(cli, tmp_path):
    c4 = cofibre("S_2", "h0^2")
    ext, c2 = resolve(c4, 4, save=tmp_path / "c4"), load_module("C2")
    attempts = [
        c4.dual,
        lambda: c2.smash(c4),
        lambda: c2 + c4,
        lambda: c4.over("A(1)"),
        lambda: c4.skeleton(3),
        lambda: cofibre(c4, "h1"),
        lambda: write_module(c4, "bruner"),
        lambda: tensor_ranks(c4, tmp_path / "c4", 3),
        lambda: actors.d2(ext),
        lambda: actors.induced_map(ext, ext, {"x0": "x0"}),
    ]
    for attempt in attempts:
        with pytest.raises(InputError, match="chain complex"):
            attempt()
    with pytest.raises(InputError, match="needs one of S_2"):
        tensor_ranks("C2", tmp_path / "c4", 2)
