"""The model of one device's caches, against the engine's own."""

import pytest

from actors.planning.algebras import counts_for
from actors.planning.bounds import total_work
from actors.planning.device import DeviceModel
from actors.planning.model import builtin_model
from actors.planning.prices import Prices
from actors.planning.stem_sets import members
from actors.scheduling.simulation.checks import spot_check_counts
from actors.workloads.resolution.plan import plan_for
from actors.workloads.resolution.stages import Kind, WindowTask
from steenrod.checks.composite import COORDINATES, FiltrationCheck
from steenrod.cpu.backend import CpuBackend
from steenrod.grading import Box
from steenrod.modules.lookup import load_module
from steenrod.resolution.differential import FACTORISATION, Cached
from steenrod.resolution.engine import Engine
from steenrod.resolution.rule import RULE
from steenrod.resolution.windows import Window
from steenrod.save.reader import Save

SPHERE = load_module("S_2")


def prices_of(save):
    plan = plan_for(SPHERE, Box.checked(45, 8), save.rule, save)
    return Prices(counts_for(plan, "cpu"), builtin_model("cpu").seconds)


def factorisation(engine, n):
    return engine.backend.cache.get(engine.filtration(3), Cached(FACTORISATION, "A(1)", n + 1))


def test_a_sweep_leaves_the_kernels_that_the_engine_leaves(small_save):
    save, task = Save(small_save), WindowTask(Kind.FUSED, 4, 42, 46, "A(1)")
    prices, backend = prices_of(save), CpuBackend(1)
    engine, device = Engine(SPHERE, Box.checked(45, 8), save, backend), DeviceModel(prices)
    assert len(engine.resolve_window(task.window)[45])
    device.run(task)
    real = {n: factorisation(engine, n) for n in range(46)}
    backend.close()
    with_kernel = tuple(n for n, kept in real.items() if kept and kept.relations)
    assert members(device.cache.kernels[3, "A(1)"]) == with_kernel == (42,)


def test_neither_keeps_an_inverse_beyond_the_box(small_save):
    save, backend = Save(small_save), CpuBackend(1)
    engine, cached = Engine(SPHERE, Box.checked(45, 8), save, backend), prices_of(save).cached
    engine.needed_ranks(Window(4, 49, 50, "A(1)"))
    engine.needed_ranks(Window(4, 48, 49, "A(1)"))
    for n, is_kept in ((45, True), (46, False)):
        real = factorisation(engine, n)
        assert bool(real.inverse.nbytes) == is_kept
        assert bool(cached["A(1)"].bytes_of(3, 1 << n, kernels=0)) == is_kept
        assert real.relations.nbytes and cached["A(1)"].kernel_bytes_of(3, 1 << n, masks=0)
    backend.close()


def test_a_card_copies_back_what_it_would_otherwise_build_again():
    plan = plan_for(SPHERE, Box.checked(400, 28), RULE)
    prices, memory = Prices(counts_for(plan, "cuda"), builtin_model("cuda").seconds), 118 << 30
    whole, alone = total_work(prices), total_work(prices, memory)
    spilling = total_work(prices, memory, host_memory=8 * memory)
    assert whole.hosting == alone.hosting == 0 < spilling.hosting
    assert whole.eliminating < spilling.eliminating < alone.eliminating


def test_a_spot_check_is_counted_as_the_check_counts_itself(small_save):
    save = Save(small_save)
    check = FiltrationCheck(save, SPHERE, 6, 46)
    costs = [check.coordinate_cost(t) for t in range(42, 47) if save.rank(6, t)]
    coordinates, looks = spot_check_counts(prices_of(save), WindowTask(Kind.CHECK, 6, 42, 47))
    assert coordinates == COORDINATES * len(costs) > 0
    assert looks == pytest.approx(COORDINATES * sum(costs), rel=0.05)
