"""Whole `actors resolve` commands on the CPU, interleaved with any other command.

    python benchmarks/against_baseline.py --stem 140 --threads 1 2 [--baseline COMMAND]

Each line gives the wall time, the peak memory and the digest, which must not vary. The medians
come last.
"""

import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from statistics import median


def measure(command: list[str]) -> tuple[float, int, str]:
    start = time.perf_counter()
    process = subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    )
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{shlex.join(command)} failed")
    return time.perf_counter() - start, usage.ru_maxrss >> 10, output


def resolve(stem: int, threads: int) -> tuple[float, int, str]:
    with tempfile.TemporaryDirectory() as folder:
        options = f"--stem {stem} --threads {threads} --device cpu --save".split()
        seconds, peak, output = measure(
            [sys.executable, "-m", "actors", "resolve", "S_2", *options, folder]
        )
    return seconds, peak, re.search(r"digest +(\w{16})", output)[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stem", type=int, default=140)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--baseline")
    arguments = parser.parse_args()
    resolve(80, 1)  # warms the cache
    digests, times = set(), defaultdict(list)
    for _ in range(arguments.rounds):
        for threads in arguments.threads:
            seconds, peak, digest = resolve(arguments.stem, threads)
            digests.add(digest)
            times[f"threads {threads}"].append(seconds)
            print(f"threads {threads}: {seconds:.1f} s, {peak} MB, {digest}", flush=True)
        if arguments.baseline:
            seconds, peak, _ = measure(shlex.split(arguments.baseline))
            times["baseline"].append(seconds)
            print(f"baseline: {seconds:.1f} s, {peak} MB", flush=True)
    print("; ".join(f"{name}: median {median(each):.2f} s" for name, each in times.items()))
    if len(digests) > 1:
        sys.exit("the digests differ")


if __name__ == "__main__":
    main()
