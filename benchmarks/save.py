"""What the save costs: write the records of a finished save again, and time that alone.

    python benchmarks/save.py [SAVE]

With no save, the records are made up, shaped like the sphere to stem 300. They go to TMPDIR.
"""

import sys
import tempfile
import time

import numpy as np

from steenrod.grading import Box
from steenrod.modules.lookup import load_module
from steenrod.resolution.finished import InMemory, block_starts, generator_degrees
from steenrod.save.index import Census
from steenrod.save.reader import Save
from steenrod.save.writer import SaveWriter


def made_up_records(module, box):
    noise, finished = np.random.default_rng(0).integers(0, 2**63, 1 << 22, np.uint64), InMemory()
    for s in range(box.max_s + 1):
        below = generator_degrees(finished, 0, s - 1, box.stem + s - 1) if s else None
        for t in box.degrees(s, 0):
            rank = max(t - 3 * s, 0) ** 2 * min(s, 16) // 44_000 if s else int(t == 0)
            words = block_starts(module.profile, below[below < t], t)[-1] if s else 1
            finished.add(s, t, noise[: rank * words].reshape(rank, words))
            yield s, t, finished.differentials(s, t)


def measure(module, box, records):
    census = Census("A(2)", 0, 0.0123456789, "a host", "2 CPU threads", 1 << 30)
    with tempfile.TemporaryDirectory() as directory:
        wall, cpu = time.perf_counter(), time.process_time()
        with SaveWriter.start(directory, module, box) as writer:
            for s, t, differentials in records:
                writer.add(s, t, differentials, census)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        size = sum(differentials.nbytes for *_, differentials in records)
        print(f"{module.name}: {len(records):,} bidegrees, {size / 1e6:,.1f} MB")
        print(f"  write {wall:.3f} s, with {cpu:.3f} s of CPU")
        began = time.perf_counter()
        save = Save(directory)
        opened = time.perf_counter()
        assert not save.damaged_records()
        print(f"  open {opened - began:.3f} s, check all {time.perf_counter() - opened:.3f} s")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        source = Save(sys.argv[1])
        records = [(s, t, source.differentials(s, t)) for s, t in source.ranks()]
        measure(source.module, source.box, records)
    else:
        sphere, box = load_module("S_2"), Box.checked(300)
        measure(sphere, box, list(made_up_records(sphere, box)))
