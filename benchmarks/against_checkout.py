"""Whole commands on the CPU, interleaved with the same commands of another checkout.

    python benchmarks/against_checkout.py OTHER [CASE ...] [--rounds 5] [--one-core]

OTHER is a folder that holds another version's source. Each line gives the medians of the wall
times, and the median of the ratios within a round. The outputs of the two must agree.

With --one-core the two run at once on the same core, and their CPU times are compared. A machine
whose speed varies then slows both alike, so that a difference of a few percent shows.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

HERE = Path(__file__).resolve().parents[1]


class Case(NamedTuple):
    """Commands, in which SAVE stands for a save. The first makes it, unless it is the only one."""

    commands: tuple[str, ...]
    is_cold: bool = False  # whether the compile cache starts empty

    @property
    def starts_from_a_save(self) -> bool:
        return len(self.commands) > 1 and not self.is_cold


def sphere(stem: int, options: str = "") -> str:
    return f"resolve S_2 --stem {stem} --save SAVE {options}"


CASES = {
    "cold": Case((sphere(30), "products SAVE --indecomposables", "d2 SAVE --ranks"), is_cold=True),
    "warm": Case((sphere(30),)),
    "resolve": Case((sphere(140, "--threads 1"),)),
    "ring": Case((sphere(120), "products SAVE --max-t 120 --threads 1 --indecomposables")),
    "d2": Case((sphere(102), "d2 SAVE --stem 100 --ranks --threads 1")),
    "d2-120": Case((sphere(122), "d2 SAVE --stem 120 --ranks --threads 1")),
}


Clock = Callable[[], float]
Timings = list[tuple[float, str]]


def cpu_time_of_commands() -> float:
    times = os.times()
    return times.children_user + times.children_system


def run(
    checkout: Path, command: str, save: Path, cache: Path | None, clock: Clock
) -> tuple[float, str]:
    """The seconds that a command takes, and its digest or else its table."""
    words = [str(save) if word == "SAVE" else word for word in command.split()]
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    if cache:
        environment["NUMBA_CACHE_DIR"] = str(cache)
    arguments, start = [sys.executable, "-P", "-m", "actors", *words], clock()
    output = subprocess.run(arguments, env=environment, capture_output=True, text=True, check=True)
    digest = re.search(r"digest +(\w+)", output.stdout)
    return clock() - start, digest[1] if digest else output.stdout


def one_round(case: Case, made: Path, clock: Clock, checkout: Path) -> Timings:
    with tempfile.TemporaryDirectory() as folder:
        save, cache = Path(folder, "save"), Path(folder, "cache") if case.is_cold else None
        if not case.starts_from_a_save:
            return [run(checkout, command, save, cache, clock) for command in case.commands]
        shutil.copytree(made, save)
        return [run(checkout, case.commands[1], save, None, clock)]


def all_rounds(other: Path, case: Case, count: int, at_once: bool) -> list[list[Timings]]:
    """For each round, the timings of the other version and those of this one."""
    clock, rounds = cpu_time_of_commands if at_once else time.perf_counter, []
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1 + at_once) as pool:
        made = Path(folder, "save")  # by the other version, which this one must be able to read
        if case.starts_from_a_save:
            run(other, case.commands[0], made, None, clock)
        for number in range(count):
            order = -1 if number % 2 else 1  # neither version always starts first
            timings = pool.map(partial(one_round, case, made, clock), (other, HERE)[::order])
            rounds.append(list(timings)[::order])
    return rounds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path)
    parser.add_argument("cases", nargs="*", default=["warm", "resolve", "ring", "d2"])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--one-core", action="store_true")
    given = parser.parse_args()
    if given.one_core:
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    for case in map(CASES.__getitem__, given.cases):
        rounds = all_rounds(given.other.resolve(), case, given.rounds, given.one_core)
        for number, command in enumerate(case.commands[-len(rounds[0][0]) :]):
            pairs = [(other[number], this[number]) for other, this in rounds]
            assert all(other[1] == this[1] for other, this in pairs), (
                f"{command}: the outputs differ"
            )
            other, this = (median(pair[side][0] for pair in pairs) for side in (0, 1))
            ratio = median(pair[0][0] / pair[1][0] for pair in pairs)
            print(
                f"{command}: {this:.2f} s against {other:.2f} s, {ratio:.2f} times as fast",
                flush=True,
            )


if __name__ == "__main__":
    main()
