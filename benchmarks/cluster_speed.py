"""`resolve` on one thread, against one and two one-thread workers over TCP.

python benchmarks/cluster_speed.py [--stem 140] [--policy P]

"wall" runs from starting the first process to the exit of the coordinator, so it includes every
import. "working" runs from the first saved window to the last event.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from cluster_processes import Processes, actors, digest, log_lines, tally

ONE_THREAD = "--device", "cpu", "--threads", 1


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
    lines = log_lines(save)
    first = next(x for x in lines if any(c["type"] == "Commit" for c in x.get("commands", ())))
    working = lines[-1]["event"]["now"] - first["event"]["now"]
    print(f"{workers} over TCP: wall {seconds:.2f} s, working {working:.2f} s, {tally(save)}")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stem", type=int, default=140)
    parser.add_argument("--keep", type=Path, help="an empty folder in which to leave the saves")
    arguments, options = parser.parse_known_args()
    with TemporaryDirectory() as folder:
        saves = [(arguments.keep or Path(folder)) / name for name in ("alone", "one", "two")]
        on_cluster(Path(folder) / "compiling", min(arguments.stem, 70), 1, options)
        print("that was to fill the compile cache")
        began = time.perf_counter()
        actors("resolve", "S_2", "--stem", arguments.stem, "--save", saves[0], *ONE_THREAD)
        alone = time.perf_counter() - began
        print(f"resolve: wall {alone:.2f} s")
        one, two = (on_cluster(saves[k], arguments.stem, k, options) for k in (1, 2))
        assert len(set(map(digest, saves))) == 1, "the digests differ"
    print(f"one worker costs {one / alone - 1:+.0%}; two are {one / two:.2f} times as fast as one")


if __name__ == "__main__":
    main()
