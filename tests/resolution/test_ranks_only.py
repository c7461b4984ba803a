"""The route without sweeps, against the naive resolver and the full route."""

from itertools import product

import numpy as np
import pytest

from gpu.backend import CudaBackend
from steenrod.arrays import pack
from steenrod.cpu.backend import CpuBackend
from steenrod.device.jobs import Matrix
from steenrod.device.views import matrix_stride
from steenrod.either import windows_for
from steenrod.errors import ResidualError
from steenrod.grading import Box
from steenrod.linalg.pivot import pivot_transform
from steenrod.modules.lookup import load_module
from steenrod.resolution import skipping
from steenrod.resolution.finished import InMemory
from steenrod.resolution.quotient import expansion, staircase
from steenrod.resolution.ranks_engine import RanksEngine
from steenrod.resolution.rule import RULE
from steenrod.save.growing import any_module_for_run
from tests import naive
from tests.gpu.emulator import EmulatedDevice
from tests.resolution import runs
from tests.saves import oracle

SPHERE = load_module("S_2")


def resolve(module, box, backend=None, ideals=None, forget=False):
    """The differentials by bidegree. With `forget`, each window has an engine of its own."""
    finished, ideals = InMemory(), ideals or skipping.ideals_for(module, box)
    backend, engine, found = backend or CpuBackend(1), None, {}
    for window in windows_for(module, box, runs.nothing_finished, RULE, ideals):
        if engine is None or (forget and ideals[window.s]):
            engine = RanksEngine(module, box, finished, backend, ideals)
        for t, rows in engine.resolve_window(window).items():
            finished.add(window.s, t, rows)
            found[window.s, t] = rows
    return found


def ranks(found):
    return {(t - s, s): len(rows) for (s, t), rows in found.items() if len(rows)}


def same(first, second):
    return first.keys() == second.keys() and all(
        np.array_equal(first[place], second[place]) for place in first
    )


@pytest.fixture
def on_device(monkeypatch):
    """Even small matrices take the route of large ones, in short windows and batches."""
    monkeypatch.setattr(skipping, "HOST_STEMS", -1000)
    monkeypatch.setattr(skipping, "LONG_WINDOW", 16)
    monkeypatch.setattr(skipping, "LAST_STEMS", 16)
    monkeypatch.setattr(expansion, "LONGEST_BATCH", 5)


def test_the_first_filtration_of_each_ideal():
    ideals = skipping.ideals_for(SPHERE, Box(400, 202))
    assert [ideals.index(name) for name in skipping.IDEALS] == [82, 68, 32, 30]


@pytest.mark.parametrize(
    ("name", "stem", "over"),
    [
        ("S_2", 35, None),
        ("RPm3_2", 28, None),
        ("Joker", 20, None),
        ("C2", 26, "A(2)"),
        ("C2", 26, "A(3)"),
        ("C2", 26, "A(1)"),
    ],
)
def test_host_and_device_agree_with_the_naive_resolver(request, name, stem, over):
    module, box, expected = oracle(name, stem, None, over)
    on_host = resolve(module, box)
    assert ranks(on_host) == {place: rank for place, rank in expected.ranks().items() if rank}
    request.getfixturevalue("on_device")
    assert same(resolve(module, box), on_host)


@pytest.mark.parametrize("name", ["cofibre(S_2, h0^3)", "cofibre(S_2, h1^2)", "RP_inf", "C2[-7]"])
def test_modules_agree_with_the_full_route(on_device, name):
    module = any_module_for_run(name, None, 30)
    box = Box.checked(30, None, module.bottom)
    assert len(set(skipping.ideals_for(module, box))) >= len(skipping.IDEALS)
    assert ranks(resolve(module, box)) == runs.ranks(runs.run(module, box))


def test_the_sphere_agrees_with_the_full_route(on_device, monkeypatch):
    monkeypatch.setitem(staircase.SLAB_COLUMNS, "cpu", 512)
    assert ranks(resolve(SPHERE, Box.checked(80))) == runs.ranks(runs.sphere(80))


@pytest.mark.parametrize(("ideal", "slope", "s"), [("F''(2)", 7, 12), ("F''(3)", 15, 6)])
def test_an_ideal_serves_to_its_last_stem_and_no_further(on_device, ideal, slope, s):
    """One stem on, the class of Q_k^(s-1) in Tor over the ideal looks like a generator."""
    last, ideals = slope * (s - 1) - s - 1, [skipping.SWEPT] * s + [ideal] * 3
    assert skipping.ideals_for(SPHERE, Box(last, s))[s] == ideal
    assert skipping.ideals_for(SPHERE, Box(last + 1, s))[s] != ideal
    found, right = ranks(resolve(SPHERE, Box(last + 1, s + 2), ideals=ideals)), runs.sphere(80)
    for n, row in product(range(last + 1), range(s + 3)):
        assert found.get((n, row), 0) == right.finished.rank(row, n + row)
    assert found[last + 1, s] == right.finished.rank(s, last + 1 + s) + 1


def test_nothing_depends_on_what_is_cached(on_device):
    box = Box(44, 10)
    assert same(resolve(SPHERE, box, forget=True), resolve(SPHERE, box))


def test_a_card_gives_the_same_bits(on_device):
    box = Box(24, 6)
    assert same(resolve(SPHERE, box, CudaBackend(EmulatedDevice(), 1)), resolve(SPHERE, box))


@pytest.mark.parametrize(
    ("card", "rows", "columns"),
    [(False, 1500, 1700), (False, 1900, 1024), (False, 3, 1100), (False, 5, 0), (True, 300, 1030)],
)
def test_slabs_give_the_pivots_and_relations_of_the_whole(card, rows, columns):
    backend = CudaBackend(EmulatedDevice(), 1) if card else CpuBackend(1)
    rng, stride = np.random.default_rng(rows), matrix_stride(columns)
    first_rows = np.sort(rng.integers(0, rows + 1, columns))[::-1]
    bits = np.zeros((rows + 1, 64 * stride), np.uint8)
    bits[:rows, :columns] = rng.random((rows, columns)) < 0.02
    bits[:rows, :columns] &= np.arange(rows)[:, None] >= first_rows
    for row in range(2, rows, 3):
        bits[row] = bits[row - 1] ^ bits[rng.integers(row - 1)]
    whole = pack(bits)
    pivots = pivot_transform(whole.ctypes.data, rows, columns, stride)
    free = np.setdiff1d(np.arange(rows), pivots)
    buffer = backend.upload(pack(bits))
    matrix = Matrix(buffer.address, rows, columns, stride)
    found = staircase.eliminate(backend, matrix, lambda j: int(first_rows[j]), 512)
    assert (found.pivot_rows.tolist(), found.free_rows.tolist()) == (pivots.tolist(), free.tolist())
    relations = backend.download(found.relations.address, found.relations.words)
    assert np.array_equal(relations, whole[free].ravel())


def test_an_ideal_fails_below_its_first_filtration(on_device):
    """So the comparisons above can fail."""
    box = Box(35, 6)
    try:
        found = ranks(resolve(SPHERE, box, ideals=["", "", *["F(2)"] * 5]))
    except ResidualError:
        return
    assert found != {place: rank for place, rank in naive.sphere(35, 6).ranks().items() if rank}


def test_a_large_direct_sum_is_swept():
    many = load_module(" + ".join(["C2"] * 20))
    assert set(skipping.ideals_for(many, Box(20, 12))) == {skipping.SWEPT}
