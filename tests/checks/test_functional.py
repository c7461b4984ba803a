"""The random test of d∘d, against the whole product."""

import random
from contextlib import closing

import numpy as np
import pytest

from gpu.backend import CudaBackend
from gpu.checks.launching import CudaCheckKernels
from gpu.selftest.functional import FunctionalTrial, functional_agrees
from steenrod.algebra.profile import STEENROD, Profile
from steenrod.checks.functional import check, field
from steenrod.checks.functional.launching import CpuCheckKernels
from steenrod.cpu.backend import CpuBackend
from steenrod.errors import OutOfMemoryError
from tests.gpu.emulator import EmulatedDevice

PROFILES = [
    STEENROD,
    *map(Profile.of, [(1,), (2, 1), (3, 2, 1), (4, 3, 2, 1), (1, 1, 1, 1), (0, 2, 1), (1, 2, 1)]),
]


@pytest.fixture(scope="module", params=["cpu", "emulated", "card"])
def kernels(request):
    if request.param == "cpu":
        with closing(CpuBackend(2)) as backend:
            yield CpuCheckKernels(backend)
    else:
        is_real = request.param == "card"
        device = request.getfixturevalue("cuda_device") if is_real else EmulatedDevice()
        with closing(CudaBackend(device, 1)) as backend:
            kernels = CudaCheckKernels(backend)
            kernels.pairing_threads = 64
            yield kernels


def random_trial(profile, seed, span=44):
    rng = np.random.default_rng(seed)
    bottom = int(rng.integers(-9, 9))
    degrees = [
        sorted((bottom + np.append(rng.integers(s, span, count), [s, s + 1])).tolist())
        for s, count in enumerate((25, 30, 20))
    ]
    return FunctionalTrial(profile, degrees, rng)


def test_the_trial_of_the_doctor(kernels):
    assert functional_agrees(kernels, np.random.default_rng(0))


@pytest.mark.parametrize("depth", [1, 2, 3, 7])
@pytest.mark.parametrize("profile", PROFILES, ids=lambda profile: str(profile.heights[:4]))
def test_the_value_is_that_of_the_whole_product(kernels, monkeypatch, profile, depth):
    monkeypatch.setattr(check, "depth_for", lambda *_: depth)
    trial = random_trial(profile, depth)
    expected = trial.expected()
    assert trial.run(kernels) == expected and (any(expected) or profile.heights[0] < 2)


def test_work_that_is_cut_as_finely_as_can_be_gives_the_same(kernels, monkeypatch):
    trial = random_trial(STEENROD, 5)
    for share in 0, 1e-6:
        for name in "VALUES_SHARE", "STAGE_SHARE", "CHUNK_SHARE":
            monkeypatch.setattr(check, name, share)
        assert trial.run(kernels) == trial.expected()


def test_it_keeps_to_the_budget_or_says_what_it_needs():
    rng = np.random.default_rng(1)
    trial = FunctionalTrial(STEENROD, ([0], [1] * 150 + [9] * 150, [60, 90]), rng)
    with closing(CpuBackend(1)) as roomy, closing(CpuBackend(1, 24 << 20)) as tight:
        assert trial.run(CpuCheckKernels(tight)) == trial.run(CpuCheckKernels(roomy))
        assert roomy.peak_bytes > 2 * tight.memory
    with closing(CpuBackend(1, 1 << 20)) as tiny, pytest.raises(OutOfMemoryError, match="--memory"):
        trial.run(CpuCheckKernels(tiny))


def test_the_modulus_makes_a_field():
    rng = random.Random(2)
    moduli = [field.Functional.draw(np.random.default_rng(seed)).modulus for seed in range(8)]
    assert len(set(moduli)) == 8
    for modulus in moduli:
        power, inverse = (element := rng.randrange(1, 1 << 32)), 1
        for _ in range(31):
            power = field.product(power, power, modulus)
            inverse = field.product(inverse, power, modulus)
        assert field.product(inverse, element, modulus) == 1
    # The product of two irreducible polynomials of degree 16 also divides z^(2^32) - z.
    assert not field.is_irreducible(field.product(0x1002B, 0x1002D, 0))


def test_the_bound_counts_the_most_algebra_generators_in_a_monomial():
    assert field.miss_chance(STEENROD, 6, 1) == 3 / 2**32  # Sq(3, 1)
    assert field.miss_chance(STEENROD, 402, 32) == 19 / 2**32
    assert field.miss_chance(Profile.of((2, 1)), 402, 65) == 3 / 2**32 + 2 / 134215680
