"""Time long runs at odd primes and over A/τ, and compare Cτ with published totals.

    python -m benchmarks.other_algebras DIR [MODULE:STEM[:MAX_S] ...] [--device D] [--threads K]

By default it runs Ctau:140:70, S_3:500 and S_5:2000 on the CPU within 8 GB. The saves are kept in
DIR, and a run that finds one resumes it. Times leave out compiling.
"""

import argparse
import resource
import time
from functools import partial
from pathlib import Path

import actors
from steenrod import Ext
from steenrod.modp.linear import echelon_pivots

RANGES = ["Ctau:140:70", "S_3:500", "S_5:2000"]
# Reported by the authors of sseq, for n <= N and s <= N/2: classes, and the ranks of h0 to h3.
PUBLISHED = {100: (19317, 1380, 16529, 1066, 451), 140: (82967, 4285, 73820, 3709, 1648)}


def totals(ext: Ext, stem: int) -> tuple[int, ...]:
    """The number of classes, and the total rank of each h_i, within a box."""
    ranks, products = ext.ranks(stem, stem // 2), [0] * 4
    for n, s in sorted(ranks, key=lambda place: place[::-1]):
        for i in range(4):
            if (n + 2**i - 1, s + 1) in ranks:
                products[i] += len(echelon_pivots(ext.h_product(i, n, s).astype(int), 2))
    return sum(ranks.values()), *products


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("ranges", nargs="*", default=RANGES)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--memory", default="8G")
    options = parser.parse_args()
    resolve = partial(
        actors.resolve, device=options.device, threads=options.threads, memory=options.memory
    )
    resolve("S_3", 60, progress=False)
    for name, *limits in (each.split(":") for each in options.ranges):
        stem, max_s = int(limits[0]), int(limits[1]) if limits[1:] else None
        began, used = time.monotonic(), time.process_time()
        ext = resolve(name, stem, max_s, save=options.directory / f"{name}-{stem}")
        seconds, used = time.monotonic() - began, time.process_time() - used
        print(
            f"{ext}: {sum(ext.ranks().values()):,} generators in {seconds:.0f} s, {used:.0f} s of "
            f"CPU, digest {ext.digest()[:8]}, the host's peak so far "
            f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB",
            flush=True,
        )
        for last, expected in PUBLISHED.items() if name == "Ctau" else ():
            if last <= stem and last // 2 <= (stem if max_s is None else max_s):
                print(f"  stem {last}: {totals(ext, last)}, published {expected}", flush=True)


if __name__ == "__main__":
    main()
