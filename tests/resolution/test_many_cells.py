"""Modules with many cells: summands, groups of generators, and the budget."""

import tracemalloc

import numpy as np
import pytest

from steenrod.cpu.backend import CpuBackend
from steenrod.errors import OutOfMemoryError
from steenrod.grading import Box
from steenrod.modules.lookup import load_module
from steenrod.resolution import summands
from steenrod.resolution.engine import Engine
from steenrod.resolution.sweep import state
from steenrod.resolution.windows import windows
from tests import naive
from tests.resolution import runs

PIECES = "S_2", "C2", "Ceta", "Joker", "RP1_4", "C2^C2"


@pytest.mark.parametrize("seed", range(4))
def test_summands_give_the_differentials_of_the_whole(monkeypatch, seed):
    rng = np.random.default_rng(seed)
    expression = "+".join(f"({rng.choice(PIECES)})[{rng.integers(-2, 4)}]" for _ in range(5))
    module, box = load_module(expression, "A(2)" if seed == 3 else None), Box(36, 9)
    whole = runs.run(module, box)
    monkeypatch.setattr(summands, "FEWEST_CELLS", 1)
    apart = runs.run(module, box)
    assert not whole._summands and len(apart._summands) >= 5
    assert runs.contents(apart) == runs.contents(whole)
    assert apart.ranks_found == whole.ranks_found


def test_generators_that_mix_summands_are_resolved_whole(monkeypatch):
    monkeypatch.setattr(summands, "FEWEST_CELLS", 1)
    module, box = load_module("S_2+S_2"), Box(12, 6)
    engine = runs.run(module, Box(12, 0))
    engine.finished.add(0, 0, np.array([[3], [2]], np.uint64))
    engine = Engine(module, box, engine.finished, CpuBackend(1))
    for window in windows(module, box, lambda s, t: s == 0):
        for t, rows in engine.resolve_window(window).items():
            engine.finished.add(window.s, t, rows)
    expected = {place: 2 * rank for place, rank in naive.sphere(12, 6).ranks().items() if rank}
    assert runs.ranks(engine) == expected


def test_groups_of_generators_give_the_same_differentials(monkeypatch):
    module, box = load_module("C2^C2^Ceta"), Box(24, 8)
    together = runs.run(module, box)
    monkeypatch.setattr(state, "ENTRIES_SHARE", 200 * state.ENTRY_BYTES / (1 << 30))
    backend = CpuBackend(1)
    backend.memory = 1 << 30
    assert runs.contents(runs.run(module, box, backend)) == runs.contents(together)


@pytest.mark.parametrize("megabytes", [8, 24])
def test_the_budget_holds_for_all_arrays(megabytes):
    module, backend = load_module("^".join(["C2"] * 9)), CpuBackend(1)
    runs.run(module, Box(6, 3))  # loads the kernels
    backend.memory = megabytes << 20
    tracemalloc.start()
    try:
        saved = sum(
            len(data) for _, data in runs.contents(runs.run(module, Box(12, 6), backend)).values()
        )
    except OutOfMemoryError:
        assert megabytes < 24
        saved = 0
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < backend.memory + 2 * saved + (4 << 20)
