"""d2 as users get it: known answers, the laws that it obeys, and the command."""

import csv
import random
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import actors
from actors.api.d2 import d2
from actors.api.products import products
from steenrod import InputError, Module, NotComputedError, SteenrodError, load_module, open_save
from steenrod.grading import Bidegree
from steenrod.resolution import rule
from steenrod.resolution.bordered.steps import BorderedFactors
from steenrod.resolution.engine import Engine
from steenrod.save.reader import Save
from steenrod.save.writer import SaveWriter
from steenrod.secondary import checkpoints, store
from steenrod.secondary.laws import broken_laws
from steenrod.secondary.quotients import QuotientLift
from steenrod.secondary.reach import IDEALS, ideal_of_component
from steenrod.secondary.terms import SecondaryTerms
from tests import saves

STEM = 64
QUIET = {"device": "cpu", "threads": 2, "progress": False}


@pytest.fixture(scope="module")
def sphere(tmp_path_factory):
    directory = tmp_path_factory.mktemp("sphere")
    actors.resolve("S_2", STEM, save=directory, **QUIET)
    return directory, d2(directory, **QUIET)


def of_module(module, stem, max_s=None):
    return d2(actors.resolve(module, stem, max_s, **QUIET), **QUIET)


def table(path, result):
    rows = [tuple(map(int, row)) for row in list(csv.reader(path.read_text().splitlines()))[1:]]
    return {(n, s): rank for n, s, rank in rows if n <= result.stem and s <= result.max_s}


def test_the_sphere_agrees_with_the_published_chart(sphere, shared_data):
    assert sphere[1].ranks() == table(shared_data / "sphere_d2_ranks.csv", sphere[1])


def test_the_moore_spectrum_agrees_with_sseq(shared_data):
    result = of_module("C2", 60, 31)
    assert result.ranks() == table(shared_data / "modules" / "C2_d2_ranks.csv", result)


def test_the_first_differentials(sphere):
    assert [cell for cell in sphere[1].ranks() if cell[0] <= 20] == [
        (15, 1),
        (17, 4),
        (18, 4),
        (18, 5),
    ]


@pytest.mark.parametrize("i", [4, 5, 6])
def test_the_hopf_invariant_one_differentials(sphere, i):
    ext, n = open_save(sphere[0]), 2**i - 1
    expected = ext.h_product(i - 1, n // 2, 1) @ ext.h_product(0, n - 1, 2) % 2
    assert expected.any()
    assert np.array_equal(sphere[1].matrix(n, 1), expected)


def test_d2_squares_to_zero(sphere):
    result = sphere[1]
    composable = [(n, s) for n, s in result.ranks() if (n - 1, s + 2) in result.ranks()]
    assert composable
    for n, s in composable:
        assert not (result.matrix(n, s) @ result.matrix(n - 1, s + 2) % 2).any()


def test_the_leibniz_rule(sphere):
    directory, result = sphere
    ext, ring = open_save(directory), products(directory, **QUIET)

    def differential(x):
        total = 0
        for j in np.flatnonzero(np.array(x.coordinates, int) @ result.matrix(x.n, x.s) % 2):
            total += ring.generator(x.n - 1, x.s + 2, j)
        return total

    classes = [ring.generator(*g) for cell in ext.ranks(STEM, 14) for g in ext.generators(*cell)]
    pairs = [(a, b) for a in classes for b in classes if a.n and b.n and a.n + b.n <= STEM]
    nonzero = 0
    for a, b in random.Random(8).sample(pairs, 4000):
        terms = [term for term in (differential(a) * b, a * differential(b)) if term]
        assert differential(a * b) == sum(terms), (a, b)
        nonzero += bool(terms)
    assert nonzero > 30


def with_fault(directory, n, s):
    """The laws that fail once the first entry of d2 out of (n, s) is wrong."""
    stacks = dict(store.StoredStacks(save := Save(directory)))
    stacks[s, n + s][0, 0, 0] ^= 1
    return list(broken_laws(save, stacks))


@pytest.mark.parametrize(
    ("n", "s", "message"),
    [
        *((2**i - 1, 1, f"d2(h_{i}) is not h_0 h_{i - 1}^2") for i in (4, 5, 6)),
        (18, 5, "d2 breaks the Leibniz rule for h_0 at (n=18, s=4)"),
        (16, 6, "d2 d2 is not zero at (n=17, s=4)"),
    ],
)
def test_a_wrong_value_breaks_a_law(sphere, n, s, message):
    assert message in with_fault(sphere[0], n, s)


@pytest.mark.parametrize("i", [7, 8])
def test_the_far_hopf_classes_are_checked_too(i):
    """A stand-in for the sphere that has only 1, h_i, h_(i-1), its square, and h_0 times that."""
    half, target = 1 << (i - 1), (3, (1 << i) + 1)
    classes = {(0, 0), (1, 2 * half), (1, half), (2, 2 * half), target}

    def rank(s, t):
        return int((s, t) in classes)

    def h_product(j, s, t):
        return np.ones((rank(s, t), rank(s + 1, t + (1 << j))), np.uint8)

    def problems(value):
        stacks = {Bidegree(0, 0): np.zeros((1, 1, 0), np.uint8)}
        stacks[Bidegree(1, 2 * half)] = np.full((1, 1, 1), value, np.uint8)
        return list(broken_laws(save, stacks))

    module = load_module("S_2")
    save = SimpleNamespace(module=module, profile=module.profile, bottom=0, rank=rank)
    save.h_product, save.index = h_product, SimpleNamespace(values={})
    assert (problems(1), problems(0)) == ([], [f"d2(h_{i}) is not h_0 h_{i - 1}^2"])


def test_the_ring_finds_a_fault_that_the_other_laws_miss(sphere, tmp_path):
    shutil.copytree(sphere[0], tmp_path, dirs_exist_ok=True)
    products(tmp_path, **QUIET)
    assert d2(tmp_path, **QUIET).ranks() == sphere[1].ranks()
    n, s = 46, 7
    problems = with_fault(tmp_path, n, s)
    assert problems and all("product of indecomposables" in each for each in problems)
    with SaveWriter.open(tmp_path) as save:
        stacks = {b.t: x for b, x in store.StoredStacks(save).items() if b.s == s}
        stacks[n + s][0, 0, 0] ^= 1
        store.add_d2(save, s, STEM, 0, stacks.items())
    with pytest.raises(SteenrodError, match="product of indecomposables"):
        d2(tmp_path, **QUIET)


def test_a_structure_of_no_spectrum_is_pointed_out(tmp_path, cli):
    """Structure 3 attaches each cell by degree 4 to the one below."""
    actors.resolve(Module.from_actions({"a": 0, "b": 1, "c": 2}), 2, 4, save=tmp_path, **QUIET)
    warned = [
        "d2 d2" in cli("d2", tmp_path, "--device", "cpu", "--structure", k).err for k in range(4)
    ]
    assert warned == [False, False, False, True]
    refused = cli("d2", tmp_path, "--e3", "--structure", 3)
    assert (refused.code, refused.out) == (1, "") and "no E3 page" in refused.err


def test_the_ranks_of_e3_are_those_of_the_homology(sphere, cli):
    shown, e2 = cli("d2", sphere[0], "--e3", "--stem", 19, "--max-s", 7), open_save(sphere[0])
    header, *rows = shown.out.splitlines()
    found = {(n, s): rank for n, s, rank in (map(int, row.split(",")) for row in rows)}
    lost = {(15, 1), (14, 3), (17, 4), (16, 6), (18, 4), (17, 6), (18, 5), (17, 7)}
    expected = {at: rank - (at in lost) for at, rank in e2.ranks(18, 7).items()}
    assert header == "n,s,rank" and found == {at: rank for at, rank in expected.items() if rank}
    assert "beyond stem 18 and filtration 7, E3" in shown.err
    assert "d2 d2 = 0" in shown.err and "for 4 <= i <= 4" in shown.err
    assert cli("d2", sphere[0], "--e3", "--ranks").code == 2


def test_e3_may_depend_on_the_structure():
    result = of_module(load_module("S_2") + load_module("S_2[1]"), 1, 3)
    assert result.e3_ranks() == {(0, 0): 1, (0, 1): 1, (0, 2): None, (0, 3): None}
    assert result.e3_ranks(structure=1) == {(0, 0): 1, (0, 1): 1}
    assert len(result.e3_ranks(structure=0)) == 4


def test_past_the_edge_is_not_zero(sphere):
    result = sphere[1]
    assert result.rank(STEM, result.max_s) == result.rank(-1, 0) == result.rank(0, -2) == 0
    for n, s in ((STEM + 1, 3), (0, result.max_s + 1)):
        with pytest.raises(NotComputedError, match="has not been computed"):
            result.rank(n, s)
    with pytest.raises(InputError, match="whole number"):
        result.matrix(1.5, 1)
    with pytest.raises(InputError, match="from 0 to 0"):
        result.ranks(structure=1)


def test_the_cofibre_of_h4_is_obstructed():
    with pytest.raises(SteenrodError, match=r"obstructed at \(n=14, s=3\)"):
        of_module(Module.from_actions({"a": 0, "b": 16}, ["Sq16 a = b"]), 5)


def test_two_cells_may_be_a_wedge_or_a_moore_spectrum_mod_4():
    result = of_module(load_module("S_2") + load_module("S_2[1]"), 1, 4)
    assert result.choices == 1
    assert result.ranks() == {(1, s): None for s in range(5)}
    assert result.ranks(structure=0) == {}
    assert result.ranks(structure=1) == {(1, s): 1 for s in range(5)}
    for ask in (result.rank, result.matrix):
        with pytest.raises(NotComputedError, match="depends on the secondary structure"):
            ask(1, 0)


def test_the_class_that_transfers_to_h4_supports_a_differential():
    assert of_module("RP1_30", 15, 1).rank(15, 0) == 1


@pytest.mark.parametrize("name", ["S_2", "C2[-4]", "RP1_4"])
@pytest.mark.parametrize("stem", [0, 1, 2])
def test_tiny_ranges(name, stem):
    assert of_module(name, stem, 0).ranks() == {}


def test_the_zero_module():
    assert of_module(Module.from_actions({}), 5).ranks() == {}


def all_of(directory, box):
    stacks = store.StoredStacks(Save(directory))
    return {b: stacks[b].tolist() for b in saves.bidegrees(box)}


def test_a_run_resumes_and_extends_without_repeating_a_lift(sphere, tmp_path, monkeypatch):
    """Only the lifts over a quotient are done again, once, for a larger stem."""
    asked, stops = [], {2, 5, 9}

    def interrupt(owner, name, for_stem):
        lift = getattr(owner, name)

        def interrupted(self, s, boundaries):
            if s in stops:
                stops.remove(s)
                raise KeyboardInterrupt
            asked.extend((s, t, for_stem and Save(tmp_path).box.stem) for t in boundaries)
            return lift(self, s, boundaries)

        monkeypatch.setattr(owner, name, interrupted)

    interrupt(Engine, "lift", False)
    interrupt(QuotientLift, "__call__", True)
    actors.resolve("S_2", 30, 7, save=tmp_path, **QUIET)
    for finished in 1, 4:
        with pytest.raises(KeyboardInterrupt):
            d2(tmp_path, **QUIET)
        assert max(b.s for b in store.stored_d2(Save(tmp_path))) == finished
    d2(tmp_path, **QUIET)
    with pytest.raises(KeyboardInterrupt):
        d2(tmp_path, 48, **QUIET)
    d2(tmp_path, 48, **QUIET)
    assert len(asked) == len(set(asked)) > 50
    box = Save(tmp_path).box
    assert (box.stem, box.max_s) == (48, 26)
    assert all_of(tmp_path, box) == all_of(sphere[0], box)


def test_neither_quotients_nor_the_budget_change_the_result(sphere, tmp_path, monkeypatch):
    assert {ideal_of_component(load_module("S_2"), STEM, k) for k in range(30)} == {"", *IDEALS}
    monkeypatch.setattr("steenrod.secondary.reach.IDEALS", ())
    box = Save(actors.resolve("S_2", 48, save=tmp_path, **QUIET).directory).box
    d2(tmp_path, memory="24M", **QUIET)
    assert store.homotopy(Save(tmp_path), 20, 20, 1) is not None
    assert all_of(tmp_path, box) == all_of(sphere[0], box)


def test_a_quotient_serves_exactly_where_it_leaves_the_resolution_exact():
    """Tor_k over the ideal of F'(3) starts in degree 14 k, above the bottom cell."""
    for name, bottom in ("S_2", 0), ("C2[-5]", -5):
        found = [ideal_of_component(load_module(name), bottom + n, 4) for n in (19, 20, 24, 51, 52)]
        assert found == ["F'(2)", "F(2)", "F'(3)", "F'(3)", ""]


def test_lifts_work_with_the_bordered_factorisation(sphere, tmp_path, monkeypatch):
    monkeypatch.setitem(
        rule.RULES, rule.RULE, rule.bordering(rule.RULES["horner-2"], 0, "A(2):A(3)")
    )
    actors.resolve("S_2", STEM, 8, save=tmp_path, **QUIET)
    solvers, asked = BorderedFactors.solvers, []
    monkeypatch.setattr(BorderedFactors, "solvers", lambda *x: asked.append(x) or solvers(*x))
    assert d2(tmp_path, STEM, 6, **QUIET).ranks() == d2(sphere[0], STEM, 6, **QUIET).ranks()
    assert asked


@pytest.mark.parametrize("damaged", [False, True])
def test_the_terms_go_on_from_their_checkpoint(sphere, tmp_path, monkeypatch, damaged):
    """The run is stopped twice among the terms and once in a lift, and repeats no column."""
    add, lift, columns, stops = SecondaryTerms._add_terms, Engine.lift, [], set()

    def counting(terms, s, piece, *arguments):
        if len(columns) in stops:
            stops.remove(len(columns))
            raise KeyboardInterrupt
        columns.append(piece.ranks.sum())
        add(terms, s, piece, *arguments)

    def lifting(engine, s, boundaries):
        if -s in stops:
            stops.remove(-s)
            raise KeyboardInterrupt
        return lift(engine, s, boundaries)

    monkeypatch.setattr(SecondaryTerms, "_add_terms", counting)
    monkeypatch.setattr(Engine, "lift", lifting)
    monkeypatch.setattr(checkpoints, "SECONDS", 0)
    monkeypatch.setattr("steenrod.secondary.terms.PIECE_SHARE", 0)
    box = Save(actors.resolve("S_2", 36, 5, save=tmp_path, **QUIET).directory).box
    d2(actors.resolve("S_2", 36, 5, **QUIET), **QUIET)
    needed, folder = sum(columns), tmp_path / checkpoints.FOLDER
    stops.update({len(columns) // 2, len(columns) - 2, -2})
    columns.clear()
    for _ in range(3):
        with pytest.raises(KeyboardInterrupt):
            d2(tmp_path, **QUIET)
    if damaged:
        saves.flip(folder / checkpoints.FILE, 40)
    d2(tmp_path, **QUIET)
    assert sum(columns) > needed if damaged else sum(columns) == needed
    assert all_of(tmp_path, box) == all_of(sphere[0], box) and not folder.exists()


def test_a_checkpoint_of_other_terms_is_ignored(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "SECONDS", 0)
    ours, others = (checkpoints.Checkpoint(tmp_path, x.lower, float) for x in "ab")
    ours.note(4, 0.5, lambda: np.arange(3, dtype=np.uint64))
    assert (ours.recall()[0], ours.recall()[1].tolist(), others.recall()) == (4, [0, 1, 2], None)


def test_damaged_and_discarded_results_are_recomputed(sphere, tmp_path):
    shutil.copytree(sphere[0], tmp_path, dirs_exist_ok=True)
    values = Save(tmp_path).index.values
    for key in (("d2", "4"), ("d2 homotopy", "6 22"), (store.QUOTIENT_STORE, f"9 {STEM}")):
        saves.flip(tmp_path / "data.bin", values[key].offset)
    with SaveWriter.open(tmp_path) as save:
        save.discard(25, 80)
    assert (4, 21) not in store.stored_d2(Save(tmp_path))
    d2(tmp_path, **QUIET)
    box = Save(tmp_path).box
    assert all_of(tmp_path, box) == all_of(sphere[0], box)


def test_the_command_prints_stored_results_without_the_compiler(sphere):
    script = (
        "import sys; from actors.cli import run; "
        "sys.exit(run(sys.argv[1:]) or 'numba' in sys.modules)"
    )
    arguments = [sys.executable, "-c", script, "d2", sphere[0], "--stem", "17"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert done.stdout == "d2 x_(15, 1, 0) = x_(14, 3, 0)\nd2 x_(17, 4, 0) = x_(16, 6, 0)\n"
    assert "beyond stem 17" in done.stderr


def test_the_command_shows_what_depends_on_the_structure(tmp_path, cli):
    actors.resolve("CP1_3", 6, 0, save=tmp_path, **QUIET)
    shown = cli("d2", tmp_path, "--ranks", "--device", "cpu")
    assert (shown.code, shown.out) == (0, "n,s,rank\n6,0,?\n")
    assert "first at (n, s) = (6, 0)" in shown.err
    assert "k0 (x_(5, 2, 0))" in cli("d2", tmp_path).out
    chosen = {cli("d2", tmp_path, "--ranks", "--structure", k).out for k in (0, 1)}
    assert chosen == {"n,s,rank\n", "n,s,rank\n6,0,1\n"}
    assert cli("d2", tmp_path, "--structure", 2).code == 2


@pytest.mark.parametrize(
    ("name", "flags", "code", "message"),
    [
        ("S_2", ("--stem", 500), 1, "raise --memory"),
        ("S_2", ("--stem", 200, "--memory", "1G"), 1, "raise --memory"),
        ("S_2", ("--stem", -1), 2, "the stem must be"),
    ],
)
def test_what_cannot_be_done_is_refused_and_changes_nothing(
    tmp_path, cli, name, flags, code, message
):
    saves.naive_save(tmp_path, name, 6)
    before = saves.contents(tmp_path)
    refused = cli("d2", tmp_path, "--device", "cpu", *flags)
    assert (refused.code, refused.out) == (code, "")
    assert message in refused.err
    assert saves.contents(tmp_path) == before
