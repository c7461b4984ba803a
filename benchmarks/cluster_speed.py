"""`resolve` on one thread, against one and two one-thread workers over TCP.

python benchmarks/cluster_speed.py [--stem 140] [--rounds 3] [--policy P]

A time runs from starting the first process to the exit of `resolve` or of the coordinator, so it
includes every import. Each round does the three in turn, and gives one value of each ratio.
"""

import argparse
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from cluster_processes import Processes, actors, digest, tally

ONE_THREAD = "--device", "cpu", "--threads", 1
WARM_UP_STEM = 70  # reaches every kernel, so that no timed run compiles


def alone(save: Path, stem: int) -> float:
    began = time.perf_counter()
    actors("resolve", "S_2", "--stem", stem, "--save", save, *ONE_THREAD)
    return time.perf_counter() - began


def on_cluster(save: Path, stem: int, workers: int, options: list[str]) -> float:
    with Processes(save.parent) as fleet:
        began = time.perf_counter()
        problem = "S_2", "--stem", stem, "--save", save
        fleet.start("coordinator", "coordinator", *problem, "--listen", "127.0.0.1:0", *options)
        for i in range(workers):
            fleet.start(f"w{i}", "worker", f"@{save}/address", *ONE_THREAD, "--name", f"w{i}")
        fleet.finish("coordinator")
        seconds = time.perf_counter() - began
        fleet.finish()
    return seconds


def one_round(folder: Path, stem: int, options: list[str]) -> list[float]:
    """The seconds of `resolve`, of one worker and of two."""
    folder.mkdir(parents=True)
    saves = [folder / name for name in ("alone", "one", "two")]
    times = [alone(saves[0], stem), *(on_cluster(saves[k], stem, k, options) for k in (1, 2))]
    assert len(set(map(digest, saves))) == 1, "the digests differ"
    busy = [sum(each["seconds"] for each in tally(save).values()) for save in saves[1:]]
    print(f"{describe(times)}; in tasks {busy[0]:.2f} and {busy[1]:.2f} s", flush=True)
    return times


def describe(times: list[float]) -> str:
    return "resolve {:.2f} s, one worker {:.2f} s, two {:.2f} s".format(*times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stem", type=int, default=140)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="an empty folder in which to leave the saves")
    given, options = parser.parse_known_args()
    with TemporaryDirectory() as scratch:
        on_cluster(Path(scratch) / "compiling", min(given.stem, WARM_UP_STEM), 1, options)
        folder = given.keep or Path(scratch)
        rounds = [one_round(folder / str(i), given.stem, options) for i in range(given.rounds)]
    print("medians:", describe([median(column) for column in zip(*rounds, strict=True)]))
    cost = median(one / resolve - 1 for resolve, one, _ in rounds)
    gain = median(one / two for _, one, two in rounds)
    print(f"one worker costs {cost:+.0%}; two are {gain:.2f} times as fast as one")


if __name__ == "__main__":
    main()
