"""Linear maps applied on each device, against the textbook product and the coproduct."""

import random
import re
from types import SimpleNamespace

import numpy as np
import pytest

from actors.api.devices import Cpu, Gpu
from gpu.selftest.milnor import CompositeTrial, crowded_trial, varied_trials
from steenrod.algebra.profile import STEENROD, Profile
from steenrod.errors import OutOfMemoryError
from steenrod.maps.free import Elements, FreeMap, FreeModule
from tests import naive
from tests.gpu.emulator import EmulatedDevice


@pytest.fixture(params=["one thread", "two threads", "emulated", "card"])
def multiplier(request):
    if request.param == "card":
        device = Gpu(request.getfixturevalue("cuda_device"))
    elif request.param == "emulated":
        device = Gpu(EmulatedDevice())
    else:
        device = Cpu(1 if request.param == "one thread" else 2)
    with device:
        yield device.multiplier


def random_application(rng, heights, top, count):
    """A random map and random elements, with the rows that the textbook product gives."""
    profile = STEENROD if heights is None else Profile.of(heights)
    shift, low = rng.randrange(-3, 4), rng.randrange(-5, 5)
    oracle = naive.Resolution(-1, 1, heights=heights)
    oracle.degrees[1] = sorted(low + rng.randrange(top // 2) for _ in range(9))
    oracle.degrees[0] = sorted(
        low - shift + rng.randrange(-2, top) for _ in range(rng.randrange(7))
    )

    def draw(s, t, short):
        terms = [term for term in oracle.basis(s, t) if term[1] or not short]
        return set(rng.sample(terms, min(len(terms), rng.randrange(12))))

    def pack(s, degrees, elements, short):
        rows = {}
        for t in set(degrees):
            chosen = [x for x, degree in zip(elements, degrees, strict=True) if degree == t]
            rows[t] = oracle.to_words(s, t, chosen, through=t - short)
        return Elements.from_rows(FreeModule(profile, oracle.degrees[s]), rows)

    first, stop, short = rng.randrange(3), rng.randrange(7, 10), rng.randrange(2)
    image_degrees = [t - shift for t in oracle.degrees[1][first:stop]]
    images = [draw(0, t, short) for t in image_degrees]
    values = [set()] * first + images + [set()] * (9 - stop)
    degrees = sorted(low + rng.randrange(-1, top) for _ in range(count))
    elements = [draw(1, t, short) for t in degrees]
    results = [oracle.apply(0, values, x) for x in elements]
    f = FreeMap(pack(0, image_degrees, images, short), first, shift)
    expected = pack(0, [t - shift for t in degrees], results, short=0)
    return (f, pack(1, degrees, elements, short)), expected


def assert_matches(multiplier, cases):
    results = multiplier.apply([application for application, _ in cases])
    assert any(result.words.any() for result in results)
    for result, (_, expected) in zip(results, cases, strict=True):
        assert np.array_equal(result.degrees, expected.degrees)
        assert np.array_equal(result.starts, expected.starts)
        assert np.array_equal(result.words, expected.words)


@pytest.mark.parametrize("heights", [None, (3, 2, 1), (0, 1, 1), (1, 1, 1, 1)])
def test_random_maps_match_the_textbook(multiplier, heights):
    rng = random.Random(1)
    cases = [random_application(rng, heights, 48, rng.randrange(10)) for _ in range(12)]
    assert_matches(multiplier, cases)


def test_more_lanes_than_one_tile(multiplier, monkeypatch):
    monkeypatch.setattr("gpu.checks.milnor.TILE_WORDS", 50)
    rng = random.Random(2)
    assert_matches(multiplier, [random_application(rng, None, 8, 150) for _ in range(4)] * 40)


def test_nothing_to_do(multiplier):
    assert multiplier.apply([]) == []
    empty = Elements.from_rows(FreeModule(STEENROD, []), {})
    assert multiplier.apply([(FreeMap(empty), empty)])[0].by_degree() == {}


def test_images_of_the_wrong_degree_are_refused(multiplier):
    unit = Elements.from_rows(FreeModule(STEENROD, [0]), {0: np.ones((1, 1), np.uint64)})
    with pytest.raises(ValueError, match="degrees"):
        multiplier.apply([(FreeMap(unit, shift=1), unit)])


def test_high_degrees_and_deep_slices_match_the_coproduct(multiplier):
    for trial in varied_trials(np.random.default_rng(1)):
        result = trial.run(multiplier)
        assert trial.is_right(result, coordinates=40)
        assert not trial.is_right(np.roll(result, 1), coordinates=40)


@pytest.fixture(params=["the bound", "the budget"])
def cramped(request, monkeypatch):
    """Makes a multiplier that is held to some bytes: by its own bound, or by its backend."""

    def make(nbytes):
        nbytes -= 4000  # for the guard bytes around each buffer
        if request.param == "the budget":
            device = Gpu(EmulatedDevice())
            device.backend.memory = nbytes
            return device.multiplier
        monkeypatch.setattr("gpu.checks.milnor.MEMORY", nbytes)
        return Gpu(EmulatedDevice()).multiplier

    return make


@pytest.mark.parametrize("kind", [Cpu, lambda: Gpu(EmulatedDevice())], ids=["cpu", "emulated"])
def test_the_multiplier_makes_do_with_what_the_backend_has_left(kind):
    trial = CompositeTrial(([1] * 61, [0] * 3, 60), 30, (5, 5), np.random.default_rng(4))
    with kind() as roomy, kind() as device:
        expected = trial.run(roomy.multiplier)
        device.backend.memory = roomy.backend.peak_bytes
        _taken = device.backend.allocate(device.backend.memory // 16)
        assert trial.is_right(expected) and np.array_equal(trial.run(device.multiplier), expected)
        assert _taken.nbytes < device.backend.peak_bytes <= roomy.backend.peak_bytes


def test_a_long_batch_is_cut(cramped):
    rng, multiplier = random.Random(3), cramped(250_000)
    assert_matches(multiplier, [random_application(rng, None, 48, 9) for _ in range(12)])
    assert multiplier.backend.device.driver.peak <= 250_000


@pytest.mark.parametrize(
    ("degrees", "elements"),
    [
        pytest.param(([1] * 61, [0] * 3, 100), 30, id="deep slices"),
        pytest.param(([30], [0, 0, 5], 60), 4001, id="many elements"),
        pytest.param((list(range(90, 101)) * 2, [0] * 250, 100), 1, id="long images"),
        pytest.param(([3, 60, 120], [0], 125), 2, id="a large basis"),
    ],
)
def test_one_application_is_cut(cramped, degrees, elements):
    middle, target, t = degrees
    trial = CompositeTrial((sorted(middle), target, t), elements, (5, 5), np.random.default_rng(4))
    roomy = Gpu(EmulatedDevice()).multiplier
    expected = trial.run(roomy)
    assert trial.is_right(expected) and roomy.backend.device.driver.peak > 700_000
    multiplier = cramped(600_000)
    assert np.array_equal(trial.run(multiplier), expected)
    assert multiplier.backend.device.driver.peak <= 600_000


def test_a_product_that_cannot_be_cut_is_refused(cramped):
    trial = CompositeTrial(([100, 100], [0], 200), 2, (5, 5), np.random.default_rng(5))
    with pytest.raises(OutOfMemoryError, match=r"degree 200 needs \d+ MiB.*--device cpu"):
        trial.run(cramped(250_000))


def test_pieces_of_the_real_size(cuda_device):
    trial = crowded_trial(3 << 30, np.random.default_rng(6))
    with Gpu(cuda_device) as device:
        assert trial.is_right(trial.run(device.multiplier))


def test_a_basis_too_large_for_the_host_is_refused(multiplier, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=1 << 30))
    with pytest.raises(OutOfMemoryError, match="basis through degree 607 takes 2"):
        CompositeTrial(([300], [0], 600), 1, (1, 1), np.random.default_rng(7)).run(multiplier)


def test_the_benchmark_reports_the_memory_of_a_card(cli, monkeypatch):
    card = EmulatedDevice()
    monkeypatch.setattr("actors.bench.milnor.open_card", lambda device: card)
    monkeypatch.setattr("gpu.cuda.compiler.toolkit_version", lambda: (13, 0))
    monkeypatch.setattr("gpu.checks.milnor.MEMORY", 16_000_000)
    outcome = cli("bench", "milnor", "--degree", 61, "--repeats", 1)
    peak = int(re.search(r"peak of device memory: (\d+) MB", outcome.err)[1])
    assert 8 <= peak == round(card.driver.peak / 1e6) <= 16


def test_the_benchmark_runs(cli):
    outcome = cli("bench", "milnor", "--degree", 61, "--repeats", 1, "--device", "cpu")
    rows = [line.split(",") for line in outcome.out.splitlines()[1:]]
    assert [row[:2] for row in rows] == [["61", "textbook"], ["61", "cpu"]], outcome.err
