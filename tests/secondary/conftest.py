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
    monkeypatch.setattr("steenrod.maps.horner.cpu_kernels.JOBS_FOR_A_THREAD", 1)
    monkeypatch.setattr("steenrod.maps.horner.contraction.LEAST_NARROWED", 1)
    monkeypatch.setattr("steenrod.secondary.operators.RUN", 20)
    with device:
        device.map_kernels.one_map_bytes = 200_000  # a piece may have many columns, or one
        yield device.backend, device.map_kernels
