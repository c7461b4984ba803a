"""What `actors doctor` checks. To add a check, list it in one of the three tables below.

A check returns whether its results were right. Its docstring is its name in the report.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from actors.api.devices import Cpu, Gpu
from actors.api.products import products
from actors.api.resolving import resolve
from gpu.cuda.kernels import all_kernels
from gpu.cuda.runtime import CudaDevice
from gpu.linalg.against_cpu import (
    elimination_agrees,
    gemm_agrees,
    slabs_agree,
    small_products_agree,
    staircase_agrees,
)
from gpu.linalg.tiers import TIERS, available_tiers, forced
from gpu.maps.horner import CudaMapKernels
from gpu.selftest.by_degree import gathered_product_agrees, sweeps_by_degree_agree
from gpu.selftest.ceiling import CeilingTrial
from gpu.selftest.functional import functional_agrees
from gpu.selftest.maps import VARIED_SHAPES, maps_agree
from gpu.selftest.matrices import ReductionTrial
from gpu.selftest.milnor import varied_trials
from gpu.selftest.residues import resolutions_agree
from gpu.selftest.secondary import formulas_agree
from gpu.selftest.seeding import product_agrees, sweeps_agree
from steenrod.checks.milnor.multiplier import CpuMultiplier
from steenrod.errors import SteenrodError
from steenrod.linalg import systems
from steenrod.linalg.matrix import BitMatrix

OK, FAILED, SKIPPED = "ok", "FAILED", "skipped"


class Finding(NamedTuple):
    verdict: str
    check: str
    detail: str = ""


def _cpu_linear_algebra() -> bool:
    """products and elimination, against NumPy"""
    rng, cpu = np.random.default_rng(), systems.CpuArithmetic()
    a, x = rng.integers(0, 2, (700, 600)), rng.integers(0, 2, (50, 700))
    b = BitMatrix(x @ a % 2)
    solution = np.asarray(systems.left_solution(BitMatrix(a), b, cpu, "row"))
    return systems.product(BitMatrix(x), BitMatrix(a), cpu) == b == BitMatrix(solution @ a % 2)


def _gemm(device: CudaDevice) -> bool:
    """GEMM and transposition"""
    return gemm_agrees(device, ((1, 1, 1), (300, 777, 1000), (9000, 200, 5000), (2100, 5300, 4100)))


def _elimination(device: CudaDevice) -> bool:
    """batched elimination"""
    shapes = (1, 1, 1), (100, 300, 90), (2500, 1100, 1500), (9000, 4500, 4400), (900, 9000, 800)
    trial = ReductionTrial(device, 9216, np.random.default_rng())
    trial.run()
    is_right = trial.is_right() and staircase_agrees(device, 3000, 17000)
    return is_right and elimination_agrees(device, shapes)


def _slabs(device: CudaDevice) -> bool:
    """elimination in the host's memory"""
    return slabs_agree(device, ((700, 1300, 600),), 512) and slabs_agree(
        device, ((9000, 11000, 8500),), 4608
    )


def _small_products(device: CudaDevice) -> bool:
    """many small products"""
    return small_products_agree(
        device, ((1, 1, 1), (3, 5000, 5000), (700, 40, 900), (90, 999, 999))
    )


def _cpu_milnor() -> bool:
    """Milnor products, against the coproduct"""
    trials = varied_trials(np.random.default_rng())
    return all(trial.is_right(trial.run(CpuMultiplier()), coordinates=64) for trial in trials)


def _milnor(device: CudaDevice) -> bool:
    """Milnor products"""
    trials, host = varied_trials(np.random.default_rng()), CpuMultiplier()
    with Gpu(device, threads=1) as gpu:
        return all(np.array_equal(trial.run(gpu.multiplier), trial.run(host)) for trial in trials)


def _cpu_functional() -> bool:
    """the random test of d∘d, against Milnor products"""
    with Cpu(threads=1) as cpu:
        return functional_agrees(cpu.check_kernels, np.random.default_rng())


def _functional(device: CudaDevice) -> bool:
    """the random test of d∘d"""
    with Gpu(device, threads=1) as gpu:
        return functional_agrees(gpu.check_kernels, np.random.default_rng())


def _d2(device: CudaDevice) -> bool:
    """the formulas of d2"""
    return formulas_agree(device, int(np.random.default_rng().integers(1 << 32)))


def _resolver(device: CudaDevice) -> bool:
    """the sphere to stem 70"""
    on_card, on_cpu = (resolve("S_2", 70, device=name, progress=False) for name in ("cuda", "cpu"))
    return on_card.digest() == on_cpu.digest()


def _other_algebras(device: CudaDevice) -> bool:
    """odd primes and A/τ"""
    ranges = ("S_3", 170, 14), ("Ctau", 50, 14), ("C5", 500, 6), ("S_13", 1000, 5)
    return all(resolutions_agree(device, *each) for each in ranges)


def _chain_maps(device: CudaDevice) -> bool:
    """many maps by Horner's rule, on the tensor cores if there are any"""
    with Gpu(device, threads=1) as gpu:
        kernels, seed = CudaMapKernels(gpu.backend), int(np.random.default_rng().integers(1 << 32))
        kernels.least_tensor_words = 0
        return maps_agree(gpu.backend, kernels, [*VARIED_SHAPES, (0, 69, 20)], seed)


def _ring(device: CudaDevice) -> bool:
    """the ring to stem 70"""
    rings = (
        products(resolve("S_2", 70, device=name, progress=False), device=name, progress=False)
        for name in ("cuda", "cpu")
    )
    on_card, on_cpu = ([(text, x.coordinates) for text, x in r.relations()] for r in rings)
    return on_card == on_cpu


def _seeding(device: CudaDevice) -> bool:
    """seeding on the tensor cores"""
    shapes = (1, 0, 1, 1), (70, 300, 700, 3), (2500, 2000, 45, 5), (33, 3300, 2100, 1)
    return all(product_agrees(device, *shape) for shape in shapes) and sweeps_agree(device)


def _by_degree(device: CudaDevice) -> bool:
    """the sweep by degrees"""
    shapes = (1, 1), (500, 1), (300, 7)
    agrees = all(gathered_product_agrees(device, *shape) for shape in shapes)
    return agrees and sweeps_by_degree_agree(device)


CPU_CHECKS: list[Callable[[], bool]] = [_cpu_linear_algebra, _cpu_milnor, _cpu_functional]
CARD_CHECKS: list[Callable[[CudaDevice], bool]] = [
    _small_products,
    _milnor,
    _functional,
    _d2,
    _resolver,
    _other_algebras,
    _chain_maps,
    _ring,
]
TIER_CHECKS: list[Callable[[CudaDevice], bool]] = [_gemm, _elimination, _slabs]  # for each tier


def _finding(check: Callable[..., bool], run: Callable[[], bool], suffix: str = "") -> Finding:
    name = f"{check.__doc__ or check.__name__}{suffix}"
    try:
        return Finding(OK, name) if run() else Finding(FAILED, name, "wrong result")
    except SteenrodError as error:
        return Finding(FAILED, name, str(error))


def examine_cpu() -> Iterator[Finding]:
    for check in CPU_CHECKS:
        yield _finding(check, check)


def _ceiling(device: CudaDevice) -> bool:
    """the wgmma instruction alone"""
    trial = CeilingTrial(device, 1 << 40, np.random.default_rng())
    trial.run()
    return trial.is_right()


def examine_card(device: CudaDevice) -> Iterator[Finding]:
    device.prepare(all_kernels())
    tiers = available_tiers(device)
    for tier in TIERS:
        if tier not in tiers:
            yield Finding(SKIPPED, f"the {tier} tier", f"sm_{device.architecture} lacks it")
    for tier in tiers:
        for check in TIER_CHECKS:
            with forced(device, tier):
                finding = _finding(check, partial(check, device), f", {tier} tier")
            yield finding
    special = [_seeding] * ("mma" in tiers) + [_ceiling, _by_degree] * ("wgmma" in tiers)
    for check in CARD_CHECKS + special:
        yield _finding(check, partial(check, device))
    for kernel in all_kernels():
        if device.architecture in kernel.architectures and kernel not in device.launched:
            yield Finding(SKIPPED, kernel.name, "no check launched this kernel")
