"""The sweep by degrees gives the same differentials and lifts as the sweep by levels."""

import itertools

import numpy as np
import pytest

from gpu import backend as cuda_backend
from gpu.cuda.kernels import per_thread
from gpu.resolver.by_degree import contraction
from gpu.resolver.by_degree.coproduct import SignatureCoproduct
from gpu.resolver.by_degree.lists import TILE_COLUMNS, TILE_ROWS, read_tile
from gpu.resolver.by_degree.product import GATHERED_PRODUCT
from gpu.resolver.by_degree.selection import select_lanes
from gpu.selftest.by_degree import gathered_product_agrees, sweeps_by_degree_agree
from steenrod.algebra.mod2 import Mod2Algebra
from steenrod.algebra.profile import STEENROD
from steenrod.arrays import pack, unpack
from steenrod.device.views import add_bit
from steenrod.errors import ResidualError
from steenrod.grading import Box
from steenrod.jit.decorators import portable
from steenrod.jit.memory import bit_count, load_i32, load_i64
from steenrod.modules.lookup import load_module
from steenrod.resolution.rule import RULES, first_valid
from steenrod.resolution.subalgebra import subalgebra_named
from tests.gpu.emulator import EmulatedDevice
from tests.resolution import runs


@portable
def multiply_bit_by_bit(thread, count, left, right, steps, tiles):
    """What the product kernel does, the obvious way."""
    for number in range(count if thread == 0 else 0):
        tile, words = read_tile(tiles, number), 16 * steps
        for row in range(TILE_ROWS):
            result = load_i32(tile.result_rows, row)
            for column in range(TILE_COLUMNS if result else 0):
                a, b, total = load_i32(tile.left_rows, row), load_i32(tile.columns, column), 0
                for word in range(words):
                    total ^= load_i64(left, a * words + word) & load_i64(right, b * words + word)
                if bit_count(total) & 1:
                    add_bit(tile.result + 8 * (result - 1) * tile.result_stride, column, 1)


BIT_BY_BIT = per_thread(multiply_bit_by_bit)


class DeviceWithStandIn(EmulatedDevice):
    def __init__(self):
        super().__init__(architecture=90)

    def launch(self, kernel, grid, *arguments):
        if kernel is GATHERED_PRODUCT:
            self.run(BIT_BY_BIT, 1, *arguments[1:], arguments[0])
        else:
            super().launch(kernel, grid, *arguments)


@pytest.fixture
def backend():
    backend = cuda_backend.CudaBackend(DeviceWithStandIn(), 1)
    backend.least_seconds_saved = -np.inf
    yield backend
    assert BIT_BY_BIT in backend.device.launched


def test_the_stand_in_passes_the_check_of_the_product_kernel():
    assert gathered_product_agrees(DeviceWithStandIn(), 3, 2)


def test_on_a_card(cuda_device):
    if cuda_device.architecture not in GATHERED_PRODUCT.architectures:
        pytest.skip("this card has no wgmma")
    for tiles, steps in (1, 1), (500, 1), (300, 7):
        assert gathered_product_agrees(cuda_device, tiles, steps)
    assert sweeps_by_degree_agree(cuda_device)


@pytest.mark.parametrize("share", [0.02, 0.5, 1])
def test_selecting_lanes(device, share):
    rng, bounds, words = np.random.default_rng(0), np.array([0, 1, 700, 700, 1000]), 12
    chosen = (rng.random(1000) < share).astype(np.uint8)
    bits, gaps = rng.integers(0, 2, (37, 700)), np.array([127, 0, 5, 70])
    source, targets = device.upload(pack(bits)), [device.allocate(8 * 37 * words) for _ in range(4)]
    select_lanes(
        device,
        chosen,
        bounds,
        np.arange(4),
        words=np.full(4, words),
        gaps=gaps,
        rows=np.full(4, 37),
        target=np.array([target.address for target in targets]),
        source=np.full(4, source.address),
        source_stride=11,
    )
    for target, gap, (start, stop) in zip(targets, gaps, itertools.pairwise(bounds), strict=True):
        found = unpack(device.download(target.address, 37 * words, np.uint64).reshape(37, -1), 768)
        kept = bits[:, np.flatnonzero(chosen[start:stop])]
        assert np.array_equal(found, np.pad(kept, ((0, 0), (gap, 768 - gap - kept.shape[1]))))


def test_the_counts_that_the_docs_give():
    coproduct = SignatureCoproduct(Mod2Algebra(STEENROD), subalgebra_named("A(3)", STEENROD), 400)
    assert (len(coproduct.shifts), len(coproduct.pairs)) == (1786, 162858)
    assert len(coproduct.combinations) == 9134


@pytest.mark.parametrize(
    ("name", "box", "choices", "band_bytes"),
    [
        ("S_2", Box(88, 2), ("A(3)", "A(2)", "A(1)", "A(0)"), 1 << 30),
        ("S_2", Box(50, 4), ("A(2)", "A(1)", "A(0)"), 30_000),
        ("C2^Ceta[-3]", Box(20, 5), ("A(1)", "A(0)"), 1),
    ],
)
def test_the_differentials_are_the_same(backend, monkeypatch, name, box, choices, band_bytes):
    monkeypatch.setitem(RULES, "chosen", first_valid(*choices))
    monkeypatch.setattr(contraction, "MOST_BAND_BYTES", band_bytes)
    module = load_module(name)
    found, expected = runs.run(module, box, backend, "chosen"), runs.run(module, box, rule="chosen")
    assert runs.contents(found) == runs.contents(expected)


def test_lifts_are_the_same_and_a_wrong_bit_is_noticed(backend):
    sphere, box = load_module("S_2"), Box(44, 3)
    engines = runs.run(sphere, box, backend), runs.run(sphere, box)
    for s in (2, 3):
        boundaries = {t: engines[0].finished.differentials(s, t) for t in range(s + 28, s + 45)}
        boundaries = {t: rows.copy() for t, rows in boundaries.items() if len(rows)}
        found, expected = (engine.lift(s, boundaries) for engine in engines)
        assert found.keys() == expected.keys() == boundaries.keys()
        assert all(np.array_equal(rows, expected[t]) for t, rows in found.items())
    t = max(boundaries)
    wrong = boundaries[t] ^ (np.arange(boundaries[t].shape[1]) == 0).astype(np.uint64) * 0xFF
    for engine in engines:
        with pytest.raises(ResidualError):
            engine.lift(3, {t: wrong})
