"""The compiled command queue of a card, against the one that calls back into Python."""

import pytest

from gpu import recorder
from gpu.backend import CudaBackend
from steenrod.device.jobs import JobKind
from steenrod.errors import SteenrodError
from steenrod.grading import Box
from steenrod.modules.lookup import load_module
from tests.gpu.emulator import EmulatedDevice
from tests.resolution import runs

SPHERE, BOX = load_module("S_2"), Box(44, 8)


def commands_in_python(device, monkeypatch, **settings):
    """Resolve, and count the commands that compiled planners had Python execute."""
    for name, value in settings.items():
        monkeypatch.setattr(recorder, name, value)
    backend, passed_on, queue = CudaBackend(device, 1), [], recorder.Recorder.queue

    def counting(self, execute):
        return queue(self, lambda command: (passed_on.append(command.kind), execute(command)))

    monkeypatch.setattr(recorder.Recorder, "queue", counting)
    found = runs.contents(runs.run(SPHERE, BOX, backend))
    assert found.items() <= runs.contents(runs.sphere(80)).items()
    return passed_on


def test_no_small_command_returns_to_python(device, monkeypatch):
    assert commands_in_python(device, monkeypatch) == []
    assert {*recorder.KERNELS[: len(JobKind)], recorder.COPY_WORDS} <= device.launched


def test_large_commands_keep_their_place_and_the_ring_laps(device, monkeypatch):
    passed_on = commands_in_python(device, monkeypatch, MOST_SEGMENT_WORDS=512, MOST_SUMS_WORDS=64)
    assert JobKind.SEED_PRODUCTS in passed_on and len(set(passed_on)) >= 2
    assert JobKind.ACT not in passed_on  # its tables are cut into runs of 39 jobs


def test_a_failed_launch_is_reported(monkeypatch):
    device = EmulatedDevice()
    backend, launch = CudaBackend(device, 1), device.driver.cuLaunchKernel

    def failing(function, *rest):
        if device.driver.kernels[function] is recorder.COPY_WORDS:
            raise SteenrodError("the launch failed")
        launch(function, *rest)

    monkeypatch.setattr(device.driver, "cuLaunchKernel", failing)
    with pytest.raises(SteenrodError, match="the launch failed"):
        runs.run(SPHERE, BOX, backend)
