import csv
import re
import threading

import pytest

from actors.bench import resolve as bench
from steenrod.cpu.backend import CpuBackend


@pytest.fixture(autouse=True)
def small_copies(monkeypatch):
    monkeypatch.setattr(bench, "COPY_WORDS", 3000)


def test_the_benchmark_reports_phases_kernels_and_bandwidth(cli):
    result = cli("bench", "resolve", "--stem", 40, "--device", "cpu", "--threads", 2)
    assert result.code == 0, result.err
    rows = {(row["by"], row["name"]) for row in csv.DictReader(result.out.splitlines())}
    assert rows >= {("phase", "sweep"), ("kernel", "act"), ("subalgebra", "A(1)"), ("all", "")}
    assert re.search(r"at least [\d.]+ GB/s, \d+% of the \d+ GB/s of a copy", result.err)


def test_the_bandwidth_of_a_cpu_is_also_measured_on_all_its_threads(monkeypatch):
    backend, together, targets = CpuBackend(3), threading.Barrier(3, timeout=60), set()

    def copy(target, source, words):
        if words == 1000:
            together.wait()
            targets.add(target)

    monkeypatch.setattr(backend, "copy", copy)
    bench.best_bandwidth(backend)
    backend.close()
    assert sorted(target - min(targets) for target in targets) == [0, 8000, 16000]
