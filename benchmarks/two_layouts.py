"""Time the two layouts on one problem, which is the classical sphere at p = 2.

    python -m benchmarks.two_layouts [STEM [MAX_S]]

The reduced powers of A/τ are the classical algebra with doubled degrees, so rows of residues can
resolve it too. Their range is the largest that lies within that of the bit lanes, and the ranks of
the two are compared.
"""

import sys
import time

import actors
from steenrod import Ext


def timed(name: str, stem: int, max_s: int, over: str | None) -> tuple[Ext, float]:
    for last in 40, stem:  # the first run loads the kernels
        began = time.process_time()
        ext = actors.resolve(name, last, max_s, over=over, device="cpu", threads=1, progress=False)
    return ext, time.process_time() - began


def main(stem: int = 130, max_s: int = 12) -> None:
    bits, with_bits = timed("S_2", stem, max_s, None)
    rows, with_rows = timed("Ctau", 2 * stem, max_s, "P")
    halved = {((n - s) // 2, s): rank for (n, s), rank in rows.ranks().items() if rank}
    assert halved == {
        (n, s): r for (n, s), r in bits.ranks().items() if r and 2 * n + s <= 2 * stem
    }
    print(f"lanes of bits: {with_bits:.1f} s of CPU; rows of residues: {with_rows:.1f} s")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
