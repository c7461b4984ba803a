"""Every kernel builds for the cards that we support, with no card and no driver."""

import copy
import re

import pytest

from gpu.cuda import compiler
from gpu.cuda.intrinsics import atomic_add
from gpu.cuda.kernels import all_kernels, cooperative
from gpu.linalg import hopper
from gpu.linalg.gemm_wgmma import GEMM_WGMMA
from gpu.linalg.panel import LIFT
from gpu.linalg.tiers import TIERS
from gpu.linalg.transpose import TRANSPOSE
from gpu.resolver.by_degree.product import GATHERED_PRODUCT
from gpu.resolver.seeding.product import SEED_PRODUCT
from gpu.selftest.ceiling import WGMMA_ALONE
from steenrod.errors import SteenrodError
from steenrod.jit.decorators import portable

SMALLEST_SHARED_MEMORY = {70: 96 << 10, 80: 163 << 10, 89: 99 << 10, 90: 227 << 10}


@pytest.fixture(scope="module")
def toolkit():
    try:
        return compiler.toolkit_version()
    except SteenrodError as error:
        pytest.skip(str(error))


def faults(log):
    """Spills, arrays left in memory, and the assembler's warnings that it serialised a wgmma."""
    usage = re.findall(r"(\d+) bytes (stack frame|spill stores|spill loads)", log)
    assert usage, "the assembler's report has changed its form"
    return [kind for size, kind in usage if int(size)] + re.findall(r"C75\d\d", log)


def check_build(kernel, architecture):
    built = compiler.binary(kernel, architecture)
    assert built.cubin.startswith(b"\x7fELF") and built.entry.encode() in built.cubin
    assert f"for 'sm_{architecture}" in built.log
    assert kernel.shared_bytes <= SMALLEST_SHARED_MEMORY[architecture]
    # The Milnor product's bound on memory leaves no room for a stack in each resident thread.
    is_lean = kernel.name.startswith(("gpu.maps.", "gpu.checks.milnor"))
    if is_lean or kernel in (*TIERS.values(), GATHERED_PRODUCT):
        assert faults(built.log) == [], kernel.name


@pytest.mark.parametrize("kernel", all_kernels(), ids=lambda kernel: kernel.name)
def test_kernel_builds(toolkit, kernel):
    for architecture in filter(kernel.architectures.__contains__, (80, 89, 90)):
        check_build(kernel, architecture)


def test_all_but_the_tensor_core_kernels_build_for_a_v100(toolkit):
    if toolkit[0] != 12:
        pytest.skip("only the cu12 extra compiles for sm_70")
    for kernel in all_kernels():
        if kernel not in (
            TIERS["wgmma"],
            TIERS["mma"],
            WGMMA_ALONE,
            SEED_PRODUCT,
            GATHERED_PRODUCT,
        ):
            assert 70 in kernel.architectures, kernel.name
            check_build(kernel, 70)


def test_the_gate_notices_a_gemm_that_is_short_of_registers(toolkit):
    crowded = copy.copy(TIERS["plain"])
    crowded.blocks_per_processor = 6
    assert "spill stores" in faults(compiler.build(crowded, 80).log)


def test_the_gate_notices_a_wgmma_that_the_assembler_had_to_fence(toolkit):
    counter = hopper.accumulator(8)
    zero, add = counter.zero, counter.add

    @portable
    def unfenced(total, turns):
        counts = zero()
        for turn in range(turns):
            counts = add(counts, 0, 1024)
            atomic_add(total, turn, counts[0])

    log = compiler.build(cooperative(unfenced, hopper.WARPGROUP), 90).log
    assert any(fault.startswith("C75") for fault in faults(log))


def test_the_cache_is_filled_in_parallel_and_survives_damage(toolkit, tmp_path, monkeypatch):
    monkeypatch.setattr(compiler, "cache_root", lambda: tmp_path / "steenrod-actors")
    compiler.precompile([TRANSPOSE, LIFT, GEMM_WGMMA], 80, processes=2)
    files = sorted((tmp_path / "steenrod-actors" / "cuda").iterdir())
    assert [file.name.split("-")[0] for file in files] == ["_lift", "_transpose"]
    with monkeypatch.context() as patch:
        patch.delattr(compiler, "build")
        intact = compiler.binary(LIFT, 80)
    files[0].write_bytes(files[0].read_bytes()[:-1] + b"!")
    assert compiler.binary(LIFT, 80).log.count("registers") == intact.log.count("registers") == 1
    assert compiler.read_entry(files[0]) is not None
