"""The two record runs of the sphere, with their checks. Each should fit half an hour of an H200.

    python -m benchmarks.record ranks DIR [--stem 400] [--device cuda]
    python -m benchmarks.record full DIR [--stem 350] [--device cuda] [--against TABLE]

`ranks` is the ranks-only run, which is compared with the published figures. `full` is the full
resolution, which gets `verify --deep`. Both are compared with the project's table of ranks, as far
as that reaches. To compare the two runs, give `full` the table that `ranks` wrote.

The saves go into DIR/saves, and need up to 30 GiB. What is worth keeping is small, and goes into
DIR/results as soon as it is known: the table of ranks, the census, and `record.log` with every
command, its output and its time. If the script is stopped, the same command resumes.
"""

import argparse
import shlex
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.projections import RANKS
from steenrod.checks.rank_table import read_rank_table

STEMS, MAX_S = {"ranks": 400, "full": 350}, 202
# From the authors of sseq: the generators with s >= 1, and the largest rank with its (n, s).
PUBLISHED = {400: (253_204, 49, (376, 24))}
WARM_UP_STEM = 200  # reaches the kernels of large sweeps, so that little is compiled later


class Record:
    """Runs commands in the folder of the saves, and keeps what they print."""

    def __init__(self, directory: Path, device: str) -> None:
        self.saves, self.results, self.device = directory / "saves", directory / "results", device
        self.saves.mkdir(parents=True, exist_ok=True)
        self.results.mkdir(exist_ok=True)

    def note(self, line: str) -> None:
        print(line, flush=True)
        with open(self.results / "record.log", "a") as log:
            print(line, file=log)

    def actors(self, *arguments: object, output: str | None = None) -> None:
        """Run a command, and log each line as it is printed, or write them all to `output`."""
        words, began = list(map(str, arguments)), time.perf_counter()
        self.note(f"$ actors {shlex.join(words)}")
        command = [sys.executable, "-u", "-m", "actors", *words]
        with subprocess.Popen(
            command, cwd=self.saves, stdout=subprocess.PIPE, text=True
        ) as running:
            if output:
                (self.results / output).write_text(running.stdout.read())
            else:
                for line in running.stdout:
                    self.note(line.rstrip())
        self.note(f"exit code {running.returncode} after {time.perf_counter() - began:.1f} s")
        if running.returncode:
            raise SystemExit(running.returncode)

    def resolve(self, save: str, stem: int, *options: str) -> None:
        box = "--stem", stem, "--max-s", MAX_S
        self.actors("resolve", "S_2", *box, *options, "--save", save, "--device", self.device)

    def compare_with_published(self, table: str, stem: int) -> None:
        by_degree = read_rank_table(self.results / table)
        ranks = {(t - s, s): rank for (s, t), rank in by_degree.items() if s}
        place = max(ranks, key=ranks.__getitem__)
        found = sum(ranks.values()), ranks[place], place
        self.note("{:,} generators with s >= 1, and the largest rank is {}, at {}".format(*found))
        if PUBLISHED.get(stem, found) != found:
            raise SystemExit(f"the published figures are {PUBLISHED[stem]}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("route", choices=STEMS)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--stem", type=int)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--against", type=lambda text: Path(text).resolve(), default=RANKS)
    given = parser.parse_args()
    if not given.against.is_file():
        parser.error(f"there is no table {given.against}")
    stem, is_full = given.stem or STEMS[given.route], given.route == "full"
    record, save = Record(given.directory, given.device), f"{given.route}-{stem}"
    table = f"sphere-{stem}-full.csv" if is_full else f"sphere-{stem}.csv"

    record.resolve(f"warm-up-{save}", min(WARM_UP_STEM, stem))
    record.resolve(save, stem, *([] if is_full else ["--ranks-only"]))
    record.actors("ranks", save, output=table)
    record.actors("census", save, output=f"census-{save}.csv")
    record.compare_with_published(table, stem)
    deep = ["--deep", "--device", given.device] if is_full else []
    record.actors("verify", save, "--against", given.against, *deep)


if __name__ == "__main__":
    main()
