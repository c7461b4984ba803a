"""Several windows at once on a large card, each with its share of the memory."""

import itertools
import threading
from types import SimpleNamespace

import pytest

from actors.workloads.admission import Admission
from actors.workloads.local import run_locally
from actors.workloads.resolution.dag import BidegreeDag
from actors.workloads.resolution.plan import plan_for
from gpu.backend import CudaBackend
from steenrod.either import engine_for
from steenrod.grading import Box
from steenrod.modules.lookup import load_module
from steenrod.resolution.engine import Engine
from steenrod.resolution.rule import RULE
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


@pytest.mark.parametrize(("last_share", "expected"), [(0.3, [0, 1, 2]), (0.6, [0, 1]), (0.9, [0])])
def test_higher_filtrations_leave_room_for_what_the_lowest_has_yet_to_do(
    backend, last_share, expected
):
    def wanted_share(window):
        return last_share if window.stop > BOX.stem else 0.3

    dag = BidegreeDag(plan_for(SPHERE, BOX, RULE))
    admission = Admission(SimpleNamespace(backend=backend, wanted_share=wanted_share), dag)
    for s in range(4):
        task = SimpleNamespace(window=Window(s, s, s + 1, "trivial"))
        admission.add(SimpleNamespace(attempt=s, task=task))
    assert [assign.attempt for assign, _ in admission.starting()] == expected
    for s in expected[1:]:  # Their filtrations go on, and so keep their shares.
        admission.finished(s)
    assert not list(admission.starting())
    admission.finished(0)
    assert len(list(admission.starting())) == 1  # rather than let the card stand idle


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
