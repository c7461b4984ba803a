"""The record run on one card: ranks only to stem 400, and then a checked full run to stem 350.

    python -m benchmarks.record DIR [--stem 400] [--full-stem 350] [--device cuda]

DIR gets the saves, the table of ranks, the census of each run, and `record.log` with every command,
its output and its time. It needs about 30 GiB. If it is stopped, the same command resumes.
The kernels' rates come from `python -m benchmarks.sweep 350:18 350:30 --ways degrees tensor`.
"""

import argparse
import shlex
import subprocess
import sys
import time
from pathlib import Path

from steenrod.checks.rank_table import read_rank_table

MAX_S = 202
# From the authors of sseq: the generators with s >= 1, and the largest rank with its (n, s).
PUBLISHED = {400: (253_204, 49, (376, 24))}
WARM_UP_STEM = 200  # reaches the kernels of large sweeps, so that little is compiled later


def note(directory: Path, text: str) -> None:
    print(text, flush=True)
    with open(directory / "record.log", "a") as log:
        print(text, file=log)


def actors(directory: Path, *arguments: object, output: str | None = None) -> None:
    """Run a command in the directory, and log what it prints or write that to a file there."""
    words, began = list(map(str, arguments)), time.perf_counter()
    note(directory, f"$ actors {shlex.join(words)}")
    command = [sys.executable, "-m", "actors", *words]
    done = subprocess.run(command, cwd=directory, stdout=subprocess.PIPE, text=True)
    if output:
        (directory / output).write_text(done.stdout)
    else:
        note(directory, done.stdout.rstrip())
    note(directory, f"exit code {done.returncode} after {time.perf_counter() - began:.1f} s")
    if done.returncode:
        raise SystemExit(done.returncode)


def compare_with_published(directory: Path, table: str, stem: int) -> None:
    ranks = {(t - s, s): rank for (s, t), rank in read_rank_table(directory / table).items() if s}
    place = max(ranks, key=ranks.__getitem__)
    found = sum(ranks.values()), ranks[place], place
    note(directory, "{:,} generators with s >= 1, and the largest rank is {}, at {}".format(*found))
    if PUBLISHED.get(stem, found) != found:
        raise SystemExit(f"the published figures are {PUBLISHED[stem]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--stem", type=int, default=400)
    parser.add_argument("--full-stem", type=int, default=350)
    parser.add_argument("--device", default="cuda")
    given = parser.parse_args()
    directory, table, device = (
        given.directory,
        f"sphere-{given.stem}.csv",
        ("--device", given.device),
    )
    directory.mkdir(parents=True, exist_ok=True)

    def resolve(save: str, stem: int, *options: str) -> None:
        box = "--stem", stem, "--max-s", MAX_S
        actors(directory, "resolve", "S_2", *box, *options, "--save", save, *device)
        actors(directory, "census", save, output=f"census-{save}.csv")

    resolve("warm-up", min(WARM_UP_STEM, given.full_stem))
    resolve("ranks", given.stem, "--ranks-only")
    actors(directory, "ranks", "ranks", output=table)
    compare_with_published(directory, table, given.stem)
    resolve("full", given.full_stem)
    actors(directory, "verify", "full", "--deep", "--against", table, *device)


if __name__ == "__main__":
    main()
