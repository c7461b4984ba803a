"""Several windows at once on a large card, each with its share of the memory."""

import itertools
import threading
from types import SimpleNamespace

import pytest

from actors.workloads.admission import Admission
from actors.workloads.local import run_locally
from gpu.backend import CudaBackend
from steenrod.either import engine_for
from steenrod.grading import Box
from steenrod.modules.lookup import load_module
from steenrod.resolution.engine import Engine
from steenrod.resolution.skipping import ideals_for
from steenrod.resolution.windows import Window
from steenrod.save.ranks_writer import RanksWriter
from steenrod.save.writer import SaveWriter
from tests.gpu.emulator import EmulatedDevice
from tests.resolution import runs

SPHERE, BOX = load_module("S_2"), Box(40, 12)


@pytest.fixture
def backend():
    backend = CudaBackend(EmulatedDevice(memory=80 << 30), 4)
    assert (backend.concurrent_tasks, backend.most_tasks) == (2, 4)
    yield backend
    backend.close()


def saved_ranks(save):
    return {(b.t - b.s, b.s): rank for b, rank in save.ranks().items() if rank}


def test_running_windows_never_want_more_than_the_memory(backend, tmp_path, monkeypatch):
    running, seen, lock, resolve = {}, [], threading.Lock(), Engine.resolve_window
    wanted = 0, 0.4, 1

    def watched(self, window):
        with lock:
            running[window] = wanted[window.s % 3]
            seen.append((window.s, backend.task_share, sum(running.values())))
        found = resolve(self, window)
        with lock:
            del running[window]
        return found

    monkeypatch.setattr(Engine, "resolve_window", watched)
    monkeypatch.setattr(Engine, "wanted_share", lambda self, window: wanted[window.s % 3])
    with SaveWriter.start(tmp_path / "save", SPHERE, BOX) as save:
        assert run_locally(Engine(SPHERE, BOX, save, backend), save, BOX)
        assert saved_ranks(save) == runs.ranks(runs.sphere(40, 12))
    assert {(s % 3, share) for s, share, _ in seen} == {(0, 0.25), (1, 0.5), (2, 1)}
    assert max(total for *_, total in seen) == 1


def test_a_filtration_that_waits_keeps_its_share_from_the_higher_ones(backend):
    admission = Admission(SimpleNamespace(backend=backend, wanted_share=lambda window: 0.4), BOX)

    def started(*filtrations, stem=BOX.stem):
        for s in filtrations:
            window = Window(s, s + stem, s + stem + 1, "A(0)")
            admission.add(SimpleNamespace(attempt=s, task=SimpleNamespace(window=window)))
        return [assign.attempt for assign, _ in admission.starting()]

    assert started(3) + started(4, 5, stem=20) == [3, 4]
    admission.finished(4)
    assert started() == []  # F_4 has more windows to come
    assert started(2) == [2]
    admission.finished(2)
    admission.finished(3)
    assert started(6) == [5]
    assert started(4) == [4]
    admission.finished(4)
    assert started() == [6]


@pytest.mark.parametrize("ranks_only", [False, True])
def test_a_run_stops_with_windows_waiting_and_resumes(backend, tmp_path, monkeypatch, ranks_only):
    ideals, asked = ideals_for(SPHERE, BOX) if ranks_only else (), itertools.count()
    writer = RanksWriter if ranks_only else SaveWriter
    with writer.start(tmp_path / "save", SPHERE, BOX, ideals=ideals) as save:
        engine = engine_for(SPHERE, BOX, save, backend)
        with monkeypatch.context() as patch:
            patch.setattr(Engine, "wanted_share", lambda self, window: 1)
            assert not run_locally(engine, save, BOX, should_stop=lambda: next(asked) > 12)
        assert run_locally(engine, save, BOX)
        assert saved_ranks(save) == runs.ranks(runs.sphere(40, 12))
