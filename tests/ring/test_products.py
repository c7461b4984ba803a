"""Products, Massey products and induced maps, against known values and naive chain maps."""

import csv
import random
from functools import cache
from itertools import product as cartesian

import numpy as np
import pytest

from actors.api.maps import induced_map
from actors.api.products import products
from actors.api.resolving import resolve
from steenrod.algebra.profile import STEENROD
from steenrod.errors import InputError, NotComputedError, OutOfMemoryError
from steenrod.linalg.span import Span
from steenrod.maps.chain_maps import as_vectors
from steenrod.resolution.engine import Engine
from steenrod.ring.names import usual_names
from tests.gpu.emulator import EmulatedDevice
from tests.saves import naive_save, oracle

QUIETLY = {"device": "cpu", "threads": 1, "progress": False}


@cache
def ext(name, stem):
    return resolve(name, stem, **QUIETLY)


@cache
def sphere():
    return products(ext("S_2", 54), **QUIETLY)


def classes(found, stems=range(-5, 60)):
    places = (place for place in cartesian(stems, range(30)) if found.is_computed(*place))
    return [found.generator(n, s, i) for n, s in places for i in range(len(found.basis(n, s)))]


def yoneda_products(resolution, sphere, s, t, x):
    """{(k, degree, a): coordinates of a x}, from a chain map lifted by the naive resolver."""
    f = [{(0, ())} if g == x else set() for g in range(len(resolution.degrees[s]))]
    result = {}
    for k in range(resolution.max_s - s + 1):
        if k:
            boundaries = [sphere.apply(k - 1, f, dg) for dg in resolution.d[s + k]]
            pairs = zip(resolution.degrees[s + k], boundaries, strict=True)
            f = [sphere.solve(k, degree - t, y) if y else set() for degree, y in pairs]
        for a, degree in enumerate(sphere.degrees[k]):
            if degree + t - s - k <= resolution.stem:
                values = tuple(
                    int((a, ()) in f[g]) for g in resolution.generators(s + k, degree + t)
                )
                result[k, degree, sphere.generators(k, degree).index(a)] = values
    return result


@pytest.mark.parametrize(
    ("name", "over", "stem"),
    [
        ("S_2", None, 32),
        ("RPm3_5", None, 17),
        ("C2[2]", None, 24),
        ("S_2", "A(2)", 30),
        ("Joker", "A(1)", 20),
        ("S_2", "E(2)", 14),
    ],
)
def test_every_product_is_the_naive_yoneda_product(tmp_path, name, over, stem):
    module, box, resolution = oracle(name, stem, 10, over)
    unit = "S_2", stem - module.bottom, box.max_s, over
    other = None if name == "S_2" else naive_save(tmp_path / "unit", *unit)
    found = products(naive_save(tmp_path / "m", name, stem, 10, over), sphere=other, **QUIETLY)
    nonzero = 0
    for s in range(box.max_s + 1):
        for x, t in enumerate(resolution.degrees[s]):
            right = found.generator(t - s, s, resolution.generators(s, t).index(x))
            table = yoneda_products(resolution, oracle(*unit)[2], s, t, x)
            for (k, degree, i), expected in table.items():
                assert (found.ring.generator(degree - k, k, i) * right).coordinates == expected
                nonzero += k > 1 and any(expected)
    assert nonzero > 20


def test_indecomposables_and_h_ranks_match_the_reference(shared_data, cli):
    def reference(name, keep):
        with open(shared_data / name) as file:
            header, *rows = csv.reader(file)
        return [",".join(row) for row in [header, *(row for row in rows if keep(*map(int, row)))]]

    directory = ext("S_2", 54).directory
    expected = reference("sphere_indecomposables.csv", lambda n, s, count: n <= 54)
    assert cli("products", directory, "--indecomposables").out.split() == expected
    expected = reference("sphere_hi_ranks.csv", lambda n, s, i, _: n + 2**i <= 55 and s < 29)
    rows = cli("products", directory, "--ranks").out.split()
    assert [row for row in rows if row.split(",")[2] not in "45"] == expected


def test_standard_names_go_to_indecomposables(shared_data):
    with open(shared_data / "sphere_indecomposables.csv") as file:
        known = {(int(row["n"]), int(row["s"])) for row in csv.DictReader(file)}
    places = {name: b for name, (b, _) in usual_names(STEENROD).items() if b.t <= 200}
    assert {name for name, b in places.items() if (b.n, b.s) not in known} == set()


@pytest.mark.parametrize(
    "equation",
    [
        "h1^3 = h0^2 h2",
        "h2^3 = h1^2 h3",
        "c0^2 = h1^2 d0",
        "h2 d0 = h0 e0",
        "h2 e0 = h0 g",
        "e0^2 = d0 g",
        "Ph1^2 = h1 P2h1",
        "h2 Ph2 = h0^2 d0",
        "d0 j = e0 i",
        "Pd0^2 = d0 P2d0",
    ],
)
def test_known_relations(equation):
    left, right = (sphere()[side] for side in equation.split("="))
    assert left == right != 0


def test_commutative_and_associative():
    rng, low, nonzero = random.Random(1), classes(sphere(), range(1, 27)), 0
    while nonzero < 100:
        a, b, c = rng.choice(low), rng.choice(low), rng.choice(low)
        if sphere().is_computed(a.n + b.n + c.n, a.s + b.s + c.s):
            assert a * b == b * a and (a * b) * c == a * (b * c) == (a * c) * b
            nonzero += bool(a * b)


def test_presentations_that_are_known():
    ko = products(ext("ko", 24), **QUIETLY)
    assert [str(x) for x in ko.indecomposables()] == ["h0", "h1", "a", "b"]
    relations = [f"{monomial} = {value}" for monomial, value in ko.relations()]
    assert relations == ["h0 h1 = 0", "h1^3 = 0", "h1 a = 0", "a^2 = h0^2 b"]
    assert len(products(ext("tmf", 50), **QUIETLY).indecomposables()) == 13
    free = products(resolve("S_2[3]", 20, **QUIETLY), **QUIETLY)
    assert [str(x) for x in free.indecomposables()] == ["1[3]"] and free.relations() == []


def test_every_class_reads_back_from_its_text():
    for x in classes(sphere()):
        assert sphere()[str(x)] == x
    for monomial, value in sphere().relations():
        assert sphere()[monomial] == value and str(value) != monomial


@pytest.mark.parametrize(
    ("bracket", "value"),
    [
        ("h0, h1, h0", "h1^2"),
        ("h1, h0, h1", "h0 h2"),
        ("h2, h1, h2", "h1 h3"),
        ("h1, h0, h2^2", "c0"),
        ("h3, h0^4, h1", "Ph1"),
        ("h0^3 h3, h0, c0", "Pc0"),
        ("d0, h0^4, h3", "Pd0"),
        ("h0^3 h3, h0, h0^3 h3", "h0^7 h4"),
        ("h0^2, h3^2, h2", "x18_4"),
    ],
)
def test_known_massey_products(bracket, value):
    found = sphere().massey(*bracket.split(","))
    assert sphere()[value] in found and 0 not in found


@pytest.mark.parametrize(
    "four", ["h0, h2^2, h1^2, c0", "h1, h2, h0 h2, h1", "h1^2, h2^2, h0, c0", "h2, h1, h2, h1"]
)
def test_massey_products_juggle(four):
    ring = sphere()
    a, b, c, d = (ring[text] for text in four.split(","))
    assert ring.massey(a, b, c).value * d == a * ring.massey(b, c, d).value != 0
    assert ring.massey(a, b, c).value in ring.massey(c, b, a)


def test_indeterminacy_and_brackets_in_a_module():
    ring = sphere()
    bracket = ring.massey("h0", "h2^2", "c0")
    assert bracket.indeterminacy == (ring["h0^4 h4"],)
    assert str(bracket).endswith(" modulo (h0^4 h4)")
    members = [x in bracket for x in (0, ring["h0"], ring["h0^4 h4"], "h1 d0 + h0^4 h4")]
    assert members == [False, False, False, True]
    assert 0 in ring.massey("h0", "h0 h1", "h2")
    moore = products(ext("C2", 20), sphere=ring.ext, **QUIETLY)
    assert str(moore.massey("h1", "h0", "m0_0")) == "h1[1]"
    assert moore["h0 m2_1"] == moore["h1^2 m0_0"] != 0


def test_induced_maps_make_the_long_exact_sequence():
    unit, moore = ext("S_2", 54), ext("C2", 20)
    (cell,), (bottom, top) = unit.module.cell_names, moore.module.cell_names
    include = induced_map(moore, unit, {bottom: cell}, device="cpu")
    collapse = induced_map(unit, moore, {cell: [top]}, device="cpu")

    def rank(matrix):
        return len(Span(as_vectors(matrix)).basis)

    assert set(include) == set(collapse) == set(cartesian(range(21), range(13)))
    for n, s in include:
        assert not (include[n, s] @ collapse[n, s] % 2).any()
        assert rank(include[n, s]) + rank(collapse[n, s]) == moore.rank(n, s)
        assert rank(include[n, s]) == unit.rank(n, s) - rank(unit.h_product(0, n, s - 1))
    identity = induced_map(moore, moore, {bottom: bottom, top: top}, device="cpu")
    assert all(np.array_equal(m, np.eye(len(m))) for m in identity.values())
    for images, message in [
        ({top: cell}, "does not commute with Sq1"),
        ({top: cell, bottom: cell}, "different amounts"),
        ({bottom: 3}, "no cell 3"),
        ([bottom], "as a dict"),
        ({"nowhere": cell}, "no cell 'nowhere'"),
    ]:
        with pytest.raises(InputError, match=message):
            induced_map(moore, unit, images)


@pytest.mark.parametrize(
    ("ask", "error", "message"),
    [
        (lambda r: r["g^3"], NotComputedError, "n=60"),
        (lambda r: r["h0 h1"] * r["h0^29"], NotComputedError, "s=31"),
        (lambda r: r["h6"], NotComputedError, "n=63"),
        (lambda r: r.basis(55, 3), NotComputedError, "cover n <= 54"),
        (lambda r: r.massey("h5", "h0^16", "i"), NotComputedError, "n=55"),
        (lambda r: r.massey("h0", "h1", "h1"), InputError, r"\(h1\)\(h1\) = h1\^2 is not zero"),
        (lambda r: 1 in r.massey("h0", "h1", "h0"), InputError, "no class of"),
        (lambda r: r["B2"], InputError, "it is x48_7, or that plus h0"),
        (lambda r: r["h0^"], InputError, "cannot read"),
        (lambda r: r[""], InputError, "cannot read"),
        (lambda r: r["h0 + h1"], InputError, "cannot add"),
        (lambda r: r.generator(2, 1), InputError, "rank 0"),
        (lambda r: r["h0"] * products(ext("ko", 24), **QUIETLY)["h0"], InputError, "`ring`"),
        (lambda r: products(r.ext, -1), InputError, "the stem must be"),
        (lambda r: products(ext("C2", 20), sphere=ext("ko", 24)), InputError, "over A is needed"),
        (lambda r: products(ext("C2", 20), sphere=ext("S_2", 9)), NotComputedError, "--stem 20"),
    ],
)
def test_what_cannot_be_answered_says_why(ask, error, message):
    with pytest.raises(error, match=message):
        ask(sphere())


def summary(found):
    return [(str(a), str(x), y.coordinates) for a, x, y in found.nonzero_products()]


def test_lifts_that_do_not_fit_are_cut_up(tmp_path, monkeypatch):
    expected = summary(products(naive_save(tmp_path / "roomy", stem=32, max_s=10), **QUIETLY))
    lift, room = Engine.lift, 2

    def cramped(self, s, rows):
        if sum(map(len, rows.values())) > room:
            raise OutOfMemoryError("no room")
        return lift(self, s, rows)

    monkeypatch.setattr(Engine, "lift", cramped)
    monkeypatch.setattr("steenrod.maps.many.lifter.INVERSE_SHARE", 0)
    assert (
        summary(products(naive_save(tmp_path / "tight", stem=32, max_s=10), **QUIETLY)) == expected
    )
    room = 0
    with pytest.raises(OutOfMemoryError):
        products(naive_save(tmp_path / "full"), **QUIETLY)


def test_the_emulated_card_gives_the_same_ring(tmp_path, monkeypatch):
    expected = summary(products(naive_save(tmp_path / "cpu", stem=32, max_s=10), **QUIETLY))
    card = EmulatedDevice()
    monkeypatch.setattr("actors.api.devices.open_card", lambda device: card)
    assert summary(products(naive_save(tmp_path / "gpu", stem=32, max_s=10), **QUIETLY)) == expected
    assert card.driver.launches > 100


def test_a_card_gives_the_same_ring(cuda_device):
    found = products(resolve("S_2", 54, **QUIETLY), device="cuda", progress=False)
    assert summary(found) == summary(sphere())
    assert str(found.massey("d0", "h0^4", "h3")) == "Pd0"
