"""Measure the `overheads` of a cost model: what a worker and its coordinator do besides windows.

python benchmarks/planning_overheads.py [--stem 140] [--device cpu] [--threads 1]

Use an idle machine, and copy what it prints into the model.
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import numpy as np
import psutil

from actors.cluster.hardware import open_hardware
from actors.core.commands import Assign
from actors.journal import LOG_FILE, read_journal
from actors.net.address import ADDRESS_FILE
from actors.planning.algebras import counts_for
from actors.planning.fitting import regress
from actors.planning.model import Overheads, builtin_model
from actors.planning.prices import Prices
from actors.scheduling.simulation.checks import spot_check_counts
from actors.workloads.resolution.calibration import resolve_known_range
from actors.workloads.resolution.plan import plan_for
from actors.workloads.resolution.stages import Kind, WindowTask
from steenrod.checks.composite import FiltrationCheck
from steenrod.grading import Box
from steenrod.resolution.engine import Engine
from steenrod.save.reader import Save


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def spot_check(save: Save, task: WindowTask) -> None:
    check = FiltrationCheck(save, save.module, task.s, task.stop - 1)
    for t in range(task.start, task.stop):
        if save.rank(task.s, t):
            check.spot_fault(t)


def coordinator_seconds(save: Path, stem: int, *device: str) -> float:
    """Do a run with one worker. Returns the coordinator's processor time, from when it listens."""
    address, actors = save / ADDRESS_FILE, [sys.executable, "-m", "actors"]
    run = "S_2", f"--stem={stem}", f"--save={save}", "--listen=127.0.0.1:0"
    with psutil.Popen([*actors, "coordinator", *run], stderr=subprocess.DEVNULL) as coordinator:
        while not address.exists():
            if coordinator.poll() is not None:
                raise SystemExit("the coordinator did not start")
            time.sleep(0.01)
        before = sum(coordinator.cpu_times()[:2])
        subprocess.run([*actors, "worker", f"@{address}", *device], check=True, capture_output=True)
        return sum(coordinator.cpu_times()[:2]) - before


def measure(folder: Path, given: argparse.Namespace) -> Overheads:
    device = f"--device={given.device}", f"--threads={given.threads}"
    coordinating, save = coordinator_seconds(folder, given.stem, *device), Save(folder)
    entries = [entry for _, entry in read_journal(folder / LOG_FILE) if entry]
    box = Box.checked(given.stem)
    with open_hardware(given.device, given.threads, None) as hardware:
        calibrate = partial(resolve_known_range, hardware.backend)
        first, again = timed(calibrate), timed(calibrate)
        engine = Engine(save.module, box, save, hardware.backend)
        tables = timed(lambda: engine.start_tables(box.stem).result())
    kind = hardware.backend.kind
    operations = counts_for(plan_for(save.module, box, save.rule, save), kind)
    prices = Prices(operations, builtin_model(kind).seconds)
    tasks = [c.task for entry in entries for c in entry.commands if isinstance(c, Assign)]
    checks = [task for task in tasks if task.kind is Kind.CHECK]
    checks = [task for task in checks if spot_check_counts(prices, task)[0]]
    for task in checks:  # reads their differentials, and loads the kernel
        spot_check(save, task)
    seconds = np.array([timed(partial(spot_check, save, task)) for task in checks])
    counts = np.array([spot_check_counts(prices, task) for task in checks])
    coordinate, look = regress(counts, seconds, np.array([1e-4, 1e-9]))
    by_entry, by_task = tables / operations.action_entries[-1], coordinating / len(tasks)
    measured = first - again, again, by_entry, coordinate, look, by_task
    return Overheads(*(float(f"{seconds:.3g}") for seconds in measured))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stem", type=int, default=140)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int, default=1)
    with TemporaryDirectory() as scratch:
        overheads = measure(Path(scratch) / "run", parser.parse_args())
    print(msgspec.json.format(msgspec.json.encode({"overheads": overheads})).decode())


if __name__ == "__main__":
    main()
