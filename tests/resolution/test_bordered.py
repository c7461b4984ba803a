"""The bordered factorisation, forced at small stems."""

import hashlib
from functools import cache

import numpy as np
import pytest

from actors.core.commands import Assign, RunOutcome
from actors.core.events import Failed
from actors.journal import read_journal
from actors.testing.cluster import FakeCluster
from actors.testing.faults import Faults
from actors.testing.schedules import one_machine_digest
from actors.workloads.local import run_locally
from actors.workloads.resolution.stages import Kind
from gpu.backend import CudaBackend
from steenrod.algebra.monomials import GENERATORS, to_word
from steenrod.arrays import unpack
from steenrod.cpu.backend import CpuBackend
from steenrod.errors import InputError, ResidualError
from steenrod.grading import Box
from steenrod.modules.lookup import load_module
from steenrod.resolution import summands
from steenrod.resolution.bordered import columns
from steenrod.resolution.bordered.steps import BorderedFactors
from steenrod.resolution.engine import Engine
from steenrod.resolution.expand import matrices
from steenrod.resolution.finished import InMemory
from steenrod.resolution.rule import RULES, bordering, first_valid, subalgebra_at
from steenrod.resolution.stages import Share, StagedEngine
from steenrod.resolution.subalgebra import subalgebra_named
from steenrod.resolution.tables import AlgebraTables
from steenrod.resolution.windows import Window, prerequisites
from steenrod.save.reader import Save
from steenrod.save.writer import SaveWriter
from tests import naive
from tests.gpu.emulator import EmulatedDevice
from tests.resolution import runs
from tests.resolution.test_against_naive import assert_is_a_resolution
from tests.resolution.test_canonical import in_parts
from tests.resolution.test_relay import zero_steps
from tests.saves import oracle as naive_run

SPHERE, BOX = load_module("S_2"), Box(66, 5)
WINDOW = Window(5, 64, 72, "A(2):A(3)")  # the last of its filtration
FORCED = {
    "forced": bordering(first_valid("A(2)", "A(1)", "A(0)"), -1, "A(2):A(3)"),
    "everywhere": first_valid("A(2):A(3)", "A(1):A(2)", "A(0):A(1)"),
    "late": bordering(RULES["horner-2"], 30, "A(2):A(3)", "A(1):A(2)"),
}


@pytest.fixture(autouse=True)
def forced_rules(monkeypatch):
    for name, rule in FORCED.items():
        monkeypatch.setitem(RULES, name, rule)


@cache
def forced():
    """Shared between tests: do not change the result."""
    return runs.run(SPHERE, BOX, rule="forced")


def fresh(backend=None, finished=None):
    engine = Engine(SPHERE, BOX, finished or forced().finished, backend or CpuBackend(1))
    engine.rule = "forced"
    return engine


def assert_gives_the_same(found, window=WINDOW):
    assert any(map(len, found.values()))
    for t in window.degrees:
        assert np.array_equal(found[t], forced().finished.differentials(window.s, t))


def test_the_rule_differs_from_its_predecessor_only_beyond_stem_300():
    changed = {
        (n, subalgebra_at(SPHERE, s, n + s, "horner-2").name, new.name)
        for s in range(0, 260)
        for n in (*range(0, 301, 5), 301, 512)
        if (new := subalgebra_at(SPHERE, s, n + s, "horner-3"))
        != subalgebra_at(SPHERE, s, n + s, "horner-2")
    }
    changes = ("A(2)", "A(2):A(3)"), ("A(2)", "A(3)"), ("F'(3)*", "A(2):A(3)")
    assert changed == {(n, *change) for n in (301, 512) for change in changes}


def test_the_differentials_do_not_change():
    """Saves are extended, so this holds for as long as a released rule names A(2):A(3)."""
    words = b"".join(rows for _, rows in runs.contents(forced()).values())
    assert hashlib.sha256(words).hexdigest()[:16] == "f822f19dbf165804"
    assert runs.ranks(forced()).items() <= runs.ranks(runs.sphere(80)).items()


def test_a_crowded_device_takes_the_filtrations_in_turn_with_the_same_result(monkeypatch):
    monkeypatch.setattr("steenrod.resolution.bordered.steps.CROWDING", 1 << 60)
    seen, first = [], BorderedFactors._upper_first
    monkeypatch.setattr(
        BorderedFactors, "_upper_first", lambda *given: seen.append(first(*given)) or seen[-1]
    )
    assert runs.contents(runs.run(SPHERE, BOX, rule="forced")) == runs.contents(forced())
    assert seen[-1]


def test_the_larger_subalgebra_must_be_larger():
    with pytest.raises(InputError, match="no subalgebra"):
        subalgebra_named("A(2):A(2)", SPHERE.profile)


@pytest.mark.parametrize(("name", "stem"), [("S_2", 35), ("RPm3_2", 28)])
def test_against_the_naive_resolver(name, stem):
    module = load_module(name)
    engine = runs.run(module, Box.checked(stem, None, module.bottom), rule="everywhere")
    assert_is_a_resolution(engine, naive_run(name, stem)[2])


@pytest.mark.parametrize("over", ["A(2)", "A(3)"])
def test_over_a_subalgebra(over):
    module = load_module("C2", over)
    engine = runs.run(module, Box(34, 4), rule="everywhere")
    assert_is_a_resolution(engine, naive.of_module(module, 34, 4))


@pytest.mark.parametrize(
    ("name", "s", "t"), [("A(2):A(3)", 2, 37), ("A(1):A(2)", 3, 33), ("A(1):A(2)", 5, 36)]
)
def test_the_free_rows_are_those_of_a_dense_elimination(name, s, t):
    """The dense matrix is made by Milnor's formula, and has all its columns."""
    oracle, subalgebra = naive.sphere(35), subalgebra_named(name, SPHERE.profile)
    engine = Engine(SPHERE, Box(35, 6), oracle.finished(), CpuBackend(1))
    engine.factors_below(Window(s + 1, t, t + 1, name)).factorisations([t - s + 1])
    in_b, inner = (sum(1 << g for g in each) for each in (subalgebra.generators, subalgebra.inner))
    signatures = [each.monomial for each in subalgebra.inner_signatures]

    def canonical(term):
        word = to_word(term[1])
        weight = sum(2 * slot - 1 for bit, (_, slot) in enumerate(GENERATORS) if word >> bit & 1)
        return term[0], -weight, word

    rows = [x for x in oracle.basis(s, t) if x[1] and not to_word(x[1]) & in_b]
    rows.sort(key=canonical)
    columns = {x: i for i, x in enumerate(oracle.basis(s - 1, t)) if not to_word(x[1]) & in_b}
    span, is_free = naive.Span(), {}
    for row in sorted(rows, key=lambda x: -signatures.index(to_word(x[1]) & inner)):
        vector = sum(1 << columns[x] for x in oracle.boundary(s, [row]) if x in columns)
        is_free[row] = not span.add(vector)[0]
    found = unpack(engine.filtration(s).free_rows[name, t], len(rows)).tolist()
    assert found == [is_free[row] for row in rows] and 0 < sum(found) < len(rows)


@pytest.mark.parametrize("s", [1, 2, 4])
def test_lifts(s):
    oracle, rng, degrees = naive.sphere(35), np.random.default_rng(s), range(s + 26, s + 35)
    engine = Engine(SPHERE, Box(35, 5), oracle.finished(), CpuBackend(1))
    engine.rule, wanted = "everywhere", {}
    for t in degrees:
        elements = [{x for x in oracle.basis(s, t) if rng.random() < 0.3} for _ in range(2)]
        wanted[t] = [oracle.boundary(s, element) for element in elements]
    lifts = engine.lift(s, {t: oracle.to_words(s - 1, t, rows) for t, rows in wanted.items()})
    for t in degrees:
        assert [oracle.boundary(s, u) for u in oracle.from_words(s, t, lifts[t])] == wanted[t]
    if s > 1:
        with pytest.raises(ResidualError, match="not a boundary"):
            engine.lift(s, {s + 33: oracle.to_words(s - 1, s + 33, [{(0, (34,))}])})


def test_threads_and_short_windows():
    engine = runs.run(SPHERE, Box(52, 4), CpuBackend(3), "forced", longest=3)
    assert runs.contents(engine).items() <= runs.contents(forced()).items()


def test_a_window_needs_only_its_prerequisites():
    known = InMemory()
    for s, top in prerequisites(WINDOW, SPHERE):
        for t in range(s, top + 1):
            known.add(s, t, forced().finished.differentials(s, t))
    assert_gives_the_same(fresh(finished=known).resolve_window(WINDOW))


def test_a_tight_budget():
    roomy, tight = fresh(), CpuBackend(1)
    roomy.resolve_window(WINDOW)
    tight.memory = roomy.backend.peak_bytes // 2
    assert_gives_the_same(fresh(tight).resolve_window(WINDOW))
    assert tight.peak_bytes <= tight.memory


def test_matrices_made_in_parts(monkeypatch):
    monkeypatch.setattr(matrices, "LARGEST_WHOLE", 0)
    monkeypatch.setattr(matrices, "LARGEST_PART", 2**-24)
    monkeypatch.setattr(columns, "MOST_PART_BYTES", 1)
    monkeypatch.setattr(BorderedFactors, "_cut", lambda _, degrees, *sizes: [[e] for e in degrees])
    assert_gives_the_same(fresh(CpuBackend(1, 1 << 30)).resolve_window(WINDOW))


@pytest.mark.parametrize("on_card", [False, True])
def test_several_degrees_share_each_part_of_an_expansion(monkeypatch, on_card):
    monkeypatch.setattr(columns, "MOST_PART_BYTES", 200)
    backend = CudaBackend(EmulatedDevice(), 1) if on_card else None
    assert_gives_the_same(fresh(backend).resolve_window(WINDOW))


def test_a_split_window():
    assert_gives_the_same(
        in_parts(StagedEngine(SPHERE, BOX, forced().finished, CpuBackend(1)), WINDOW)
    )


def test_a_relayed_window():
    lower, upper = (StagedEngine(SPHERE, BOX, forced().finished, CpuBackend(1)) for _ in range(2))
    masks, columns = zero_steps(WINDOW, lower, upper)
    assert_gives_the_same(lower.sweep(WINDOW, Share((), {}, columns)))
    assert all(name == "A(3)" for name, _ in upper.filtration(4).free_rows)
    halves = [lower.lead(WINDOW, Share(WINDOW.degrees[i::2], {}, columns)) for i in range(2)]
    assert all(half.corrections.any() for half in halves)
    whole = lower.lead(WINDOW).corrections
    assert np.array_equal(halves[0].corrections ^ halves[1].corrections, whole)
    with pytest.raises(InputError, match="mask that fits"):
        upper.images(WINDOW, Share((), {t: mask[1:] for t, mask in masks.items()}, {}))
    with pytest.raises(InputError, match="no free row"):
        lower.sweep(WINDOW, Share((), {}, {t: rows + 10**6 for t, rows in columns.items()}))


def test_what_a_finished_filtration_kept_is_freed():
    engine = fresh()
    engine.resolve_window(Window(4, 67, 71, "A(2):A(3)"))
    held = [bool(engine.backend.cache.items_of(engine.filtration(s))) for s in range(5)]
    assert held == [False] * 4 + [True]


@pytest.mark.parametrize("card", ["emulated", "card"])
@pytest.mark.parametrize("place", ["on the card", "on the host", "spilled"])
def test_a_card(card, place, request, monkeypatch):
    device = EmulatedDevice() if card == "emulated" else request.getfixturevalue("cuda_device")
    backend, window = CudaBackend(device, 1), Window(3, 40, 48, "A(2):A(3)")
    engine = fresh(backend)
    if place == "on the host":
        monkeypatch.setattr(AlgebraTables, "outgrows_card", lambda tables, words: words > 30)
    assert_gives_the_same(engine.resolve_window(window), window)
    assert (backend.overflow.peak_bytes > 0) == (place == "on the host")
    if place == "spilled":
        below = engine.factors_below(window)
        expected = below._solvers([44])[0]
        while backend.make_room():
            pass
        restored = below._known_solver(44)
        assert restored is not None and restored.tables is not expected.tables
        assert_gives_the_same(engine.resolve_window(window), window)


def test_summands_give_the_differentials_of_the_whole(monkeypatch):
    module, box = load_module("S_2+C2[1]+Ceta[-1]+S_2[2]"), Box(24, 5)
    whole = runs.run(module, box, rule="everywhere")
    monkeypatch.setattr(summands, "FEWEST_CELLS", 1)
    apart = runs.run(module, box, rule="everywhere")
    assert len(apart._summands) == 4 and runs.contents(apart) == runs.contents(whole)


@pytest.mark.parametrize("fault", ["lost", "extra"])
def test_a_wrong_number_of_generators_is_noticed(fault):
    """Both by the check of exactness, and by the sweeps of the next filtration."""

    def faulty(engine, window):
        found = dict(engine.resolve_window(window))
        if window.s == 3 and 22 in found:
            found[22] = found[22][1:] if fault == "lost" else np.concatenate([found[22]] * 2)
        return found

    engine = runs.run(SPHERE, Box(19, 3), rule="everywhere", task=faulty)
    window = Window(3, 20, 23, "A(1):A(2)")
    assert engine.needed_ranks(window) == (1, 1, 1)
    at_fault = (1, 0) if fault == "lost" else (0, 1)
    assert engine.inexactness(window) == {20: (0, 0), 21: (0, 0), 22: at_fault}
    with pytest.raises(ResidualError, match="not exact and minimal"):
        engine.factors_below(Window(4, 23, 24, "A(1):A(2)")).solvers([20])


def test_a_save_is_extended_by_its_own_rule(tmp_path):
    """The rule "late" is to stem 30 what horner-3 is to stem 300."""
    early, box, digests = Box(30, 6), Box(40, 6), {}
    for own, asked in (("late", "horner-2"), ("horner-2", "late")):
        for part, rule in ((Box(33, 6), own), (box, asked)):
            with SaveWriter.start(tmp_path / own, SPHERE, part, rule) as save:
                run_locally(Engine(SPHERE, part, save, CpuBackend(1)), save, part)
                digests[own] = save.digest(early), save.digest(part)
        assert digests[own][1] == one_machine_digest(SPHERE, box, own)
    assert digests["late"][0] == digests["horner-2"][0]
    assert digests["late"][1] != digests["horner-2"][1]


@pytest.mark.parametrize("seed", range(2))
async def test_a_cluster(tmp_path, seed):
    box = Box(22, 5)
    SaveWriter.start(tmp_path / "run", SPHERE, box, "everywhere").close()
    async with FakeCluster(
        tmp_path / "run", SPHERE, box, seed, Faults(), known_digest=None
    ) as fake:
        for i in range(3):
            fake.add_worker(f"w{i}")
        assert (await fake.finish()).outcome is RunOutcome.DONE
    assert Save(fake.directory).digest(box) == one_machine_digest(SPHERE, box, "everywhere")
    entries = [entry for _, entry in read_journal(fake.log_file)]
    assert {entry.event.cause for entry in entries if isinstance(entry.event, Failed)} <= {
        "cancelled"
    }
    tasks = [each.task for entry in entries for each in entry.commands if isinstance(each, Assign)]
    kinds = {task.kind for task in tasks if ":" in task.subalgebra}
    assert {Kind.FUSED, Kind.IMAGE, Kind.SOLVE} <= kinds


def test_the_corner_blocks_show_the_generators_that_the_whole_matrix_does(monkeypatch):
    seen, by_corners = [], BorderedFactors._missed_by_corners

    def noted(*given):
        seen.append(by_corners(*given))
        return seen[-1]

    monkeypatch.setattr(BorderedFactors, "_missed_by_corners", noted)
    box = Box(60, 12)
    short = runs.run(SPHERE, box, rule="everywhere")
    assert sum(len(columns) for found in seen for columns in found.values()) > 50
    assert not all(seen)
    whole = runs.run(SPHERE, box, rule="everywhere", engine_type=StagedEngine)
    assert runs.contents(short) == runs.contents(whole)
