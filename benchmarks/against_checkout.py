"""Whole commands on the CPU, interleaved with the same commands of another checkout.

    python benchmarks/against_checkout.py OTHER [CASE ...] [--rounds 5]

OTHER is a folder that holds another version's source. Each line gives the medians of the wall
times, and the median of the ratios within a round. The outputs of the two must agree.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

HERE = Path(__file__).resolve().parents[1]


class Case(NamedTuple):
    """Commands, in which SAVE stands for a save. The first makes it, unless it is the only one."""

    commands: tuple[str, ...]
    is_cold: bool = False  # whether the compile cache starts empty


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


def run(checkout: Path, command: str, save: Path, cache: Path | None) -> tuple[float, str]:
    """The seconds that a command takes, and its digest or else its table."""
    words = [str(save) if word == "SAVE" else word for word in command.split()]
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    if cache:
        environment["NUMBA_CACHE_DIR"] = str(cache)
    arguments, start = [sys.executable, "-P", "-m", "actors", *words], time.perf_counter()
    output = subprocess.run(arguments, env=environment, capture_output=True, text=True, check=True)
    digest = re.search(r"digest +(\w+)", output.stdout)
    return time.perf_counter() - start, digest[1] if digest else output.stdout


def one_round(checkout: Path, case: Case, made: Path) -> list[tuple[float, str]]:
    with tempfile.TemporaryDirectory() as folder:
        save, cache = Path(folder, "save"), Path(folder, "cache") if case.is_cold else None
        if case.is_cold or len(case.commands) == 1:
            return [run(checkout, command, save, cache) for command in case.commands]
        if not made.exists():
            run(checkout, case.commands[0], made, None)
        shutil.copytree(made, save)
        return [run(checkout, case.commands[1], save, None)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path)
    parser.add_argument("cases", nargs="*", default=["warm", "resolve", "ring", "d2"])
    parser.add_argument("--rounds", type=int, default=5)
    given = parser.parse_args()
    for case in map(CASES.__getitem__, given.cases):
        with tempfile.TemporaryDirectory() as folder:
            made = Path(folder, "save")  # by the other version, which this one must be able to read
            rounds, checkouts = [], (given.other.resolve(), HERE)
            for number in range(given.rounds):
                order = -1 if number % 2 else 1  # neither version always runs first
                rounds.append([one_round(each, case, made) for each in checkouts[::order]][::order])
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
