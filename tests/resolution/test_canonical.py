"""The differentials depend on the rule alone: not on device, threads, memory, windows or parts."""

import hashlib

import numpy as np
import pytest

from gpu.backend import CudaBackend
from steenrod.cpu import backend as cpu
from steenrod.cpu.backend import CpuBackend
from steenrod.device.cache import Cache, Spill
from steenrod.errors import InputError, OutOfMemoryError, ResidualError, SteenrodError
from steenrod.grading import Box
from steenrod.linalg.pivot import pivot_transform
from steenrod.linalg.product import Multiply
from steenrod.modules.lookup import load_module
from steenrod.resolution.differential import Differential
from steenrod.resolution.engine import Engine, Offload
from steenrod.resolution.expand import matrices
from steenrod.resolution.factor import solver_jobs
from steenrod.resolution.factor.on_device import DeviceFactors
from steenrod.resolution.finished import InMemory
from steenrod.resolution.rule import RULES, first_valid, subalgebra_at
from steenrod.resolution.stages import StagedEngine
from steenrod.resolution.tables import AlgebraTables
from steenrod.resolution.windows import Window, prerequisites, windows
from tests.gpu.emulator import EmulatedDevice
from tests.resolution import runs

SPHERE, BOX = load_module("S_2"), Box(80, 42)
LOW = Box(80, 9)  # it reaches A(3)


def assert_canonical(engine):
    expected = runs.contents(runs.sphere(80))
    assert all(record == expected[place] for place, record in runs.contents(engine).items())


@pytest.mark.parametrize(
    ("name", "choices"), [("horner-2", "ca8ffb2357c15fc8"), ("horner-3", "ac6f40b1c29ddff0")]
)
def test_the_released_rules_do_not_change(name, choices):
    """Saves are extended, so these hashes hold for as long as a rule has its name."""
    places = [(s, n + s) for s in range(260) for n in range(0, 513, 3)]
    names = [subalgebra_at(SPHERE, s, t, name).name for s, t in places]
    assert hashlib.sha256(" ".join(names).encode()).hexdigest()[:16] == choices
    words = b"".join(rows for _, rows in runs.contents(runs.sphere(80)).values())
    assert hashlib.sha256(words).hexdigest()[:16] == "14f7cd06fb44ccdc"


@pytest.mark.parametrize("device", ["cpu", "emulated"])
def test_an_ideal_gives_the_same_on_the_backend_as_on_the_host(monkeypatch, device):
    for mark in ("", "*"):
        chosen = first_valid("F'(2)", "A(2)", f"F(2){mark}", f"F'(3){mark}")
        monkeypatch.setitem(RULES, f"band{mark}", chosen)
    box = Box(70, 20) if device == "cpu" else Box(36, 9)
    backend = CpuBackend(1) if device == "cpu" else CudaBackend(EmulatedDevice(), 1)
    found, expected = runs.run(SPHERE, box, backend, "band*"), runs.run(SPHERE, box, rule="band")
    assert runs.contents(found) == runs.contents(expected)
    assert runs.ranks(found).items() <= runs.ranks(runs.sphere(80)).items()


def test_threads(monkeypatch):
    monkeypatch.setattr(cpu, "SHARED_ELIMINATION", 256)  # so that even small ones are shared
    assert_canonical(runs.run(SPHERE, Box(62, 14), CpuBackend(3)))


@pytest.mark.parametrize("longest", [1, 3])
def test_short_windows(longest):
    assert_canonical(runs.run(SPHERE, Box(66, 8), longest=longest))


def test_a_tight_budget():
    roomy = runs.run(SPHERE, LOW).backend
    tight = CpuBackend(1)
    tight.memory = 3 * roomy.peak_bytes // 5
    assert_canonical(runs.run(SPHERE, LOW, tight))
    assert tight.peak_bytes <= tight.memory


@pytest.mark.parametrize("depth", [0, 2, 7])
def test_any_tabulation_and_small_pieces(depth):
    backend = CpuBackend(1)
    backend.tabulated_generators, backend.expand_bytes, backend.contract_bytes = depth, 9000, 40000
    backend.tabulate_bytes = 0
    assert_canonical(runs.run(SPHERE, Box(56, 14), backend))


def test_a_hopeless_budget_is_refused_before_any_work():
    with pytest.raises(OutOfMemoryError, match="raise --memory"):
        Engine(SPHERE, Box(400, 5), InMemory(), CpuBackend(1, 1 << 30))


def test_the_emulated_card():
    backend = CudaBackend(EmulatedDevice(), 1)
    backend.expand_bytes = backend.contract_bytes = 400_000
    assert_canonical(runs.run(SPHERE, Box(76, 3), backend))
    assert_canonical(runs.run(SPHERE, Box(48, 26), backend))


@pytest.mark.parametrize(("name", "over"), [("RPm3_2", None), ("Joker", "A(3)"), ("tmf", None)])
def test_modules_on_the_emulated_card(name, over):
    module, box = load_module(name, over), Box(36, 10)
    on_card = runs.run(module, box, CudaBackend(EmulatedDevice(), 1))
    assert runs.contents(on_card) == runs.contents(runs.run(module, box))


def test_what_does_not_fit_the_card_goes_to_the_host():
    backend = CudaBackend(EmulatedDevice(), 1)
    backend.memory = 260_000
    assert_canonical(runs.run(SPHERE, Box(36, 8), backend))
    assert backend.overflow.peak_bytes > 0
    assert backend.peak_bytes <= backend.memory


def test_a_step_that_the_host_cannot_take_either_is_refused():
    backend = CudaBackend(EmulatedDevice(), 1)
    backend.memory, backend.overflow.budget = 260_000, 1000
    with pytest.raises(OutOfMemoryError, match="use a larger machine"):
        runs.run(SPHERE, Box(36, 8), backend)


@pytest.mark.parametrize("card", ["emulated", "card"])
def test_matrices_and_rows_in_the_hosts_memory(card, request, monkeypatch):
    device = EmulatedDevice() if card == "emulated" else request.getfixturevalue("cuda_device")
    monkeypatch.setattr(AlgebraTables, "outgrows_card", lambda tables, words: words > 300)
    backend, evicted = CudaBackend(device, 1), []
    evict = backend.cache.evict_from_host
    monkeypatch.setattr(backend.cache, "evict_from_host", lambda: evicted.append(1) or evict())
    assert_canonical(runs.run(SPHERE, Box(50, 8), backend))
    assert not evicted
    backend.cache.clear()
    backend.overflow.budget = backend.overflow.peak_bytes * 9 // 10
    assert_canonical(runs.run(SPHERE, Box(50, 8), backend))
    assert evicted


def test_matrices_made_in_parts(monkeypatch):
    monkeypatch.setattr(matrices, "LARGEST_WHOLE", 0)
    monkeypatch.setattr(matrices, "LARGEST_PART", 2**-24)
    backend, parts, only = CpuBackend(1), [], Differential.only
    backend.memory = 1 << 30
    monkeypatch.setattr(Differential, "only", lambda d, part: parts.append(part) or only(d, part))
    assert_canonical(runs.run(SPHERE, Box(60, 8), backend, longest=1))
    assert sum(part.start > 0 for part in parts) > 20


def test_inverses_spill_to_the_host_and_come_back(monkeypatch):
    backend, found = CudaBackend(EmulatedDevice(), 1), []
    get_spilled, solvers = backend.cache.get_spilled, DeviceFactors.solvers

    def watch(*key):
        found.append(get_spilled(*key))
        return found[-1]

    def evict_first(steps, degrees):
        while backend.make_room():
            pass
        return solvers(steps, degrees)

    monkeypatch.setattr(backend.cache, "get_spilled", watch)
    monkeypatch.setattr(DeviceFactors, "solvers", evict_first)
    assert_canonical(runs.run(SPHERE, Box(66, 5), backend))
    assert sum(map(bool, found)) > 50


def test_the_spill_keeps_to_its_room():
    cache = Cache()
    cache.spill_bytes = 25
    for item in range(4):
        cache.put("row", item, "on the card", Spill(10 if item < 3 else 30, lambda: "on the host"))
    while cache.evict_oldest():
        pass
    kept = [cache.get_spilled("row", item) for item in range(4)]
    assert kept == [None, "on the host", "on the host", None]


def test_the_card(cuda_device):
    assert_canonical(runs.run(SPHERE, BOX, CudaBackend(cuda_device)))


def in_parts(engine, window):
    def merged(words, task, level, given, parts):
        for part in range(parts):
            start, patch = task(window, lead.ranks, level, given, part, parts)
            words[start : start + len(patch)] ^= patch
        return words

    lead = engine.lead(window)
    if lead.differentials is not None:
        return lead.differentials
    corrections = {0: lead.corrections}
    residual = merged(
        np.zeros(lead.residual_words, np.uint64), engine.contract, 0, lead.corrections, 3
    )
    for level in lead.levels:
        blank = np.zeros(engine.correction_words(window, lead.ranks, level), np.uint64)
        corrections[level] = merged(blank, engine.solve, level, residual, 2)
        merged(residual, engine.contract, level, corrections[level], 3)
    assert not residual.any()
    return engine.finish(window, lead.ranks, corrections)


def test_split_tasks():
    assert_canonical(runs.run(SPHERE, Box(44, 12), task=in_parts, engine_type=StagedEngine))


def only(places):
    known = InMemory()
    for place in places:
        known.add(*place, runs.sphere(80).finished.differentials(*place))
    return known


def test_a_window_needs_only_its_prerequisites():
    for window in windows(SPHERE, BOX, runs.nothing_finished)[::9]:
        needed = [(s, t) for s, top in prerequisites(window, SPHERE) for t in range(s, top + 1)]
        found = Engine(SPHERE, BOX, only(needed), CpuBackend(1)).resolve_window(window)
        for t in window.degrees:
            assert np.array_equal(found[t], runs.sphere(80).finished.differentials(window.s, t))


WINDOW = Window(5, 58, 66, "A(2)")


def test_an_inverse_that_was_left_half_updated_is_not_used(monkeypatch):
    backend, plan, failed = CpuBackend(1), solver_jobs.plan_updates, []

    def fail_in_the_first_update(*arguments):
        permutes, multiplies = plan(*arguments)
        if not failed:
            failed.append(True)
            for job in map(Multiply._make, multiplies.tolist()):
                backend.zero(job.target, job.rows * job.target_stride)
            raise OutOfMemoryError("no room")
        return permutes, multiplies

    engine = Engine(SPHERE, BOX, runs.sphere(80).finished, backend)
    monkeypatch.setattr(solver_jobs, "plan_updates", fail_in_the_first_update)
    for t, rows in engine.resolve_window(WINDOW).items():
        assert np.array_equal(rows, engine.finished.differentials(5, t))
    assert failed


def test_a_wrong_bit_below_leaves_a_residual():
    known = only(runs.bidegrees(runs.sphere(80)))
    wrong = known.differentials(4, 48).copy()
    wrong[0, 0] ^= np.uint64(2)
    known.add(4, 48, wrong)
    with pytest.raises(ResidualError, match="left a residual"):
        Engine(SPHERE, BOX, known, CpuBackend(1)).resolve_window(WINDOW)


def test_a_record_of_the_wrong_size_is_not_read():
    known = only(runs.bidegrees(runs.sphere(80)))
    known.add(4, 48, known.differentials(4, 48)[:, :-1])
    with pytest.raises(SteenrodError, match="do not fit"):
        Engine(SPHERE, BOX, known, CpuBackend(1)).resolve_window(WINDOW)


def test_a_window_that_is_too_long_is_refused():
    with pytest.raises(InputError, match="longer than"):
        runs.sphere(80).resolve_window(WINDOW._replace(stop=67))


@pytest.mark.parametrize("is_honest", [True, False])
def test_reductions_done_elsewhere(is_honest):
    shipped = []

    def reduce(matrix, columns):
        shipped.append(columns)
        padded = np.zeros((len(matrix), matrix.shape[1] + 7 & -8), np.uint64)
        padded[:, : matrix.shape[1]] = matrix
        pivots = pivot_transform(padded.ctypes.data, len(matrix), columns, padded.shape[1])
        return padded[:, : matrix.shape[1]], pivots if is_honest else pivots + 10**6

    engine = Engine(SPHERE, BOX, runs.sphere(80).finished, CpuBackend(1))
    engine.offload = Offload(10, reduce)
    for t, rows in engine.resolve_window(WINDOW).items():
        assert np.array_equal(rows, engine.finished.differentials(5, t))
    assert shipped


def test_an_engine_remembers_the_ranks_of_its_zero_steps():
    engine = runs.sphere(80)
    assert engine.ranks_found == {
        place: engine.finished.rank(*place) for place in runs.bidegrees(engine)
    }


@pytest.mark.parametrize("name", ["A(1)", "F(2)"])
@pytest.mark.parametrize("fault", ["lost", "extra"])
def test_the_next_filtration_notices_a_wrong_number_of_generators(name, fault):
    place = (3, 22) if name == "A(1)" else (7, 23)
    assert subalgebra_at(SPHERE, *place).name == name

    def faulty(engine, window):
        found = dict(engine.resolve_window(window))
        if window.s == place[0] and place[1] in found:
            rows = found[place[1]]
            found[place[1]] = rows[1:] if fault == "lost" else np.concatenate([rows, rows])
        return found

    with pytest.raises(ResidualError):
        runs.run(SPHERE, Box(30, 8), task=faulty)
