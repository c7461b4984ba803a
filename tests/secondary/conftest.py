"""Every kind of device that the kernels of d2 run on."""

import pytest

from actors.api.devices import Cpu, Gpu
from tests.gpu.emulator import EmulatedDevice


@pytest.fixture(params=["cpu", "three threads", "emulated card", "card"])
def hardware(request, monkeypatch):
    """A backend and its kernels, set to cut even small work into parts and pieces."""
    if "card" in request.param:
        is_real = request.param == "card"
        device = Gpu(request.getfixturevalue("cuda_device") if is_real else EmulatedDevice())
    else:
        device = Cpu(1 if request.param == "cpu" else 3)
    monkeypatch.setattr("steenrod.secondary.horner.kernels.JOBS_FOR_A_THREAD", 1)
    monkeypatch.setattr("steenrod.secondary.horner.contraction.LEAST_NARROWED", 1)
    with device:
        device.d2_kernels.piece_bytes = 200_000  # some pieces have many columns, and some have one
        yield device.backend, device.d2_kernels
