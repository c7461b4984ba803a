"""Seeded fault schedules in the fake cluster. Each must end on the one-machine digest and replay.

python benchmarks/cluster_faults.py 1000
python benchmarks/cluster_faults.py 1 --first 417 --keep /tmp/run     # look into one seed
"""

import argparse
import asyncio
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from actors.journal import read_journal
from actors.testing.schedules import run_schedule, run_with_liar


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--keep", type=Path, help="leave each seed's save and log under this")
    parser.add_argument("--liar", action="store_true", help="a lying worker, and no other fault")
    arguments = parser.parse_args()
    run = run_with_liar if arguments.liar else run_schedule
    injected: Counter[str] = Counter()
    decided: Counter[str] = Counter()
    failures, began = 0, time.process_time()
    for seed in range(arguments.first, arguments.first + arguments.count):
        with TemporaryDirectory() as scratch:
            directory = (arguments.keep or Path(scratch)) / str(seed)
            try:
                fake = asyncio.run(run(directory, seed))
            except Exception as error:
                failures += 1
                print(f"seed {seed} FAILED: {error!r}", flush=True)
                continue
            injected += fake.dice.injected
            for entry in filter(None, (entry for _, entry in read_journal(fake.log_file))):
                decided.update(type(command).__name__ for command in entry.commands)
    seconds = time.process_time() - began
    print(f"{arguments.count - failures} of {arguments.count} passed, in {seconds:.0f} s of CPU")
    print("faults:   ", dict(sorted(injected.items())))
    print("decisions:", dict(sorted(decided.items())))
    raise SystemExit(bool(failures))


if __name__ == "__main__":
    main()
