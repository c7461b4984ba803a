"""Many maps at once: against the textbook product, and against one chain map at a time."""

import random
from functools import cache

import numpy as np
import pytest

from actors.api.devices import Cpu, Gpu
from actors.api.resolving import resolve
from gpu.cuda.intrinsics import shuffle, thread_index
from gpu.maps.tensor_seeds import TENSOR_SEEDS, seed_kernel
from gpu.selftest.maps import VARIED_SHAPES, maps_agree
from steenrod.algebra.mod2 import Mod2Algebra
from steenrod.algebra.profile import STEENROD, Profile
from steenrod.checks.milnor.multiplier import CpuMultiplier
from steenrod.errors import ResidualError
from steenrod.grading import Bidegree
from steenrod.jit.decorators import portable
from steenrod.jit.memory import bit_count
from steenrod.linalg.equations import combination
from steenrod.maps.chain_maps import ChainMap, Cocycle, as_vectors
from steenrod.maps.horner.many_maps import Composer
from steenrod.maps.horner.multiplier import HornerMultiplier
from steenrod.maps.lifter import Lifter
from steenrod.maps.many.lifter import ManyLifter
from steenrod.maps.wanted import WantedProducts, as_integers, as_rows
from steenrod.resolution.bordered.steps import BorderedFactors
from steenrod.resolution.engine import Engine
from steenrod.resolution.rule import RULES, first_valid
from steenrod.resolution.tables import AlgebraTables
from steenrod.ring.region import Region
from steenrod.save.reader import Save
from tests.gpu import fibers
from tests.gpu.emulator import EmulatedDevice
from tests.maps.test_multiplier import assert_matches, random_application


@pytest.fixture(params=["one thread", "two threads", "emulated", "card"])
def device(request, monkeypatch):
    monkeypatch.setattr("steenrod.maps.horner.cpu_kernels.LEAST_SHARED", 0)
    monkeypatch.setattr("steenrod.maps.horner.contraction.LEAST_NARROWED", 1)
    monkeypatch.setattr("steenrod.maps.horner.contraction.MOST_JOBS", 2000)
    if request.param == "card":
        chosen = Gpu(request.getfixturevalue("cuda_device"), memory=4 << 30)
    elif request.param == "emulated":
        chosen = Gpu(EmulatedDevice())
    else:
        chosen = Cpu(1 if request.param == "one thread" else 2)
    with chosen:
        yield chosen


def multiplier_on(device, profile=STEENROD):
    tables = AlgebraTables(device.backend, Mod2Algebra(profile), 70)
    return HornerMultiplier(Composer(tables, device.map_kernels))


@pytest.mark.parametrize("heights", [None, (3, 2, 1), (1, 1, 1)])
def test_random_maps_match_the_textbook(device, heights):
    rng, profile = random.Random(1), STEENROD if heights is None else Profile.of(heights)
    cases = [random_application(rng, heights, top, 12) for top in (6, 20, 40) for _ in range(3)]
    assert_matches(multiplier_on(device, profile), cases)


@pytest.mark.parametrize("piece_bytes", [1 << 30, 1 << 19, 1])
def test_dense_maps_with_one_target_match_the_milnor_product(device, piece_bytes):
    """Small pieces cut the maps apart, and then the target."""
    device.map_kernels.many_maps_bytes = piece_bytes
    assert maps_agree(device.backend, device.map_kernels, VARIED_SHAPES)


@portable
def shift_in_by_shuffles(row, other, column, low, high):
    """What the tensor cores' instruction does."""
    lane = thread_index() & 31
    low, high = low >> 2, high >> 2
    for quarter in range(4):
        a, b = shuffle(row, lane & 28 | quarter), shuffle(other, lane & 28 | quarter)
        for i in range(2):
            c = shuffle(column, 8 * (lane & 3) + 4 * i + quarter)
            low ^= (bit_count(a & c) & 1) << 30 + i
            high ^= (bit_count(b & c) & 1) << 30 + i
    return low, high


@pytest.mark.skipif(not fibers.SUPPORTED, reason="fibers need glibc")
def test_seeding_for_the_tensor_cores_with_a_stand_in():
    with Gpu(EmulatedDevice()) as gpu:
        kernels = gpu.map_kernels
        kernels.has_tensor_cores, kernels.least_tensor_words = True, 0
        kernels.tensor_kernel = seed_kernel("_on_fibers", shift_in_by_shuffles)
        assert maps_agree(gpu.backend, kernels, [(0, 48, 1), (-2, 14, 20)])
        assert kernels.tensor_kernel in gpu.card.launched


def test_a_card_seeds_on_its_tensor_cores(cuda_device):
    with Gpu(cuda_device, memory=4 << 30) as gpu:
        gpu.map_kernels.least_tensor_words = 0
        assert maps_agree(gpu.backend, gpu.map_kernels, [*VARIED_SHAPES, (0, 69, 20)])
        assert (TENSOR_SEEDS in cuda_device.launched) == gpu.map_kernels.has_tensor_cores


@cache
def sphere():
    return resolve("S_2", 62, 14, device="cpu", threads=1, progress=False)


def lifter_on(device):
    save = Save(sphere().directory)
    engine = Engine(save.module, save.box, save, device.backend)
    composer, target = Composer(engine.tables, device.map_kernels), Region.finished(save)
    lifter = ManyLifter(target.resolution(save), engine.lift, composer, 1 << 14)
    return lifter, engine


@cache
def random_products():
    """Some products, with the values that the Milnor product and the sweep give."""
    rng, save = random.Random(3), Save(sphere().directory)
    places = sorted(b for b, rank in save.ranks().items() if rank and b.s and b.n)
    classes = [Bidegree(1, 2), *rng.sample([b for b in places if b.n < 45 and b.s < 9], 14)]
    vectors, rows, values = [rng.randrange(1, 1 << save.rank(*b)) for b in classes], [], []
    with Cpu(1) as cpu:
        many, engine = lifter_on(cpu)
        lifter = Lifter(many.target, engine.lift, CpuMultiplier(), 1 << 26)
        for i, (x, vector) in enumerate(zip(classes, vectors, strict=True)):
            stem, top = 62 - x.n - rng.randrange(4), 14 - x.s - rng.randrange(3)
            f = ChainMap.of_class(many.target, many.target, Cocycle(x, vector), [stem] * (top + 1))
            lifter.complete([f])
            for a in (a for a in places if a.n <= stem and a.s <= top):
                if save.rank(a.s + x.s, a.t + x.t):
                    rows.append((i, *a, generator := rng.randrange(save.rank(*a))))
                    values.append(combination(as_vectors(f.on_ext(a)), 1 << generator))
    return WantedProducts(np.array(classes), as_rows(vectors, 64), np.array(rows)), values


@pytest.mark.parametrize("solved_by", ["sweeps", "quasi-inverses", "both"])
def test_products_are_those_of_one_chain_map_at_a_time(device, monkeypatch, solved_by):
    wanted, expected = random_products()
    share = {"sweeps": 0, "quasi-inverses": 1, "both": 200_000 / device.backend.memory}[solved_by]
    monkeypatch.setattr("steenrod.maps.many.lifter.INVERSE_SHARE", share)
    device.map_kernels.sweep_call_cost = 1e20
    lifter, _ = lifter_on(device)
    assert as_integers(lifter.all_products(lifter.target, wanted)) == expected
    assert sum(map(bool, expected)) > 100
    phases = device.backend.phase_seconds
    assert ("sweep" in phases) == (solved_by != "quasi-inverses")
    assert ("products with quasi-inverses" in phases) == (solved_by != "sweeps")


@pytest.mark.parametrize("converted_bytes", [1, 1 << 30])
def test_a_batch_reads_only_its_own_filtrations_once_each(monkeypatch, converted_bytes):
    """A worker is sent no others."""
    wanted, expected = random_products()
    number = wanted.classes[:, 0].argmax()
    part = wanted.part(number, number + 1)
    part = part._replace(products=part.products[is_low := part.products[:, 1] <= 3])
    monkeypatch.setattr("steenrod.maps.many.lifter.CONVERTED_BYTES", converted_bytes)
    with Cpu(1) as cpu:
        lifter, read = lifter_on(cpu)[0], []
        rows_of = lifter._milnor_rows
        lifter._milnor_rows = lambda source, s, top: read.append(s) or rows_of(source, s, top)
        found = as_integers(lifter.all_products(lifter.target, part))
    assert found == np.array(expected[wanted.span(number, number + 1)])[is_low].tolist()
    assert read == [part.classes[0, 0] + k for k in (1, 2, 3)]


def test_lifts_go_through_bordered_factorisations(monkeypatch):
    wanted, expected = random_products()
    monkeypatch.setitem(RULES, "bordered", first_valid("A(2):A(3)", "A(1):A(2)", "A(0):A(1)"))
    monkeypatch.setattr("steenrod.maps.many.lifter.INVERSE_SHARE", 0)
    used, solvers = set(), BorderedFactors.solvers

    def watched(factors, batch):
        used.add(factors.subalgebra.name)
        return solvers(factors, batch)

    monkeypatch.setattr(BorderedFactors, "solvers", watched)
    with Cpu(1) as cpu:
        lifter, engine = lifter_on(cpu)
        engine.rule = "bordered"
        assert as_integers(lifter.all_products(lifter.target, wanted)) == expected
    assert used == {"A(2)", "A(1)", "A(0)"}


def test_a_quasi_inverse_notices_what_is_no_boundary(device, monkeypatch):
    lifter, _ = lifter_on(device)
    read = lifter.target.finished.differentials

    def spoilt(s, t):
        rows = read(s, t).copy()
        rows[:, -2:-1] ^= np.uint64((s, t) == (7, 30))
        return rows

    monkeypatch.setattr(lifter.target.finished, "differentials", spoilt)
    device.map_kernels.sweep_call_cost = 1e20
    with pytest.raises(ResidualError, match="verify --deep"):
        lifter.all_products(lifter.target, random_products()[0])
