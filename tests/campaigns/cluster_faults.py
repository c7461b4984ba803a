"""Seeded fault schedules in the fake cluster. Each must end on the one-machine result and replay.

python -m tests.campaigns.cluster_faults 1000 --jobs 16
python -m tests.campaigns.cluster_faults 300 --workload d2
python -m tests.campaigns.cluster_faults 1 --first 417 --keep /tmp/run     # look into one seed
"""

import argparse
import asyncio
import multiprocessing
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from actors.journal import read_journal
from actors.testing.derived_schedules import run_derived_schedule, run_derived_with_liar
from actors.testing.schedules import BOXES, run_schedule, run_with_liar


def tally(options: argparse.Namespace, seed: int) -> Counter[str]:
    """The faults that struck and the decisions that were made, and "passed" if it did."""
    run = partial(run_with_liar if options.liar else run_schedule, name=options.module)
    if options.workload != "resolution":
        derived = run_derived_with_liar if options.liar else run_derived_schedule
        run = partial(derived, options.workload)
    with TemporaryDirectory() as scratch:
        try:
            fake = asyncio.run(run((options.keep or Path(scratch)) / str(seed), seed))
        except Exception as error:
            print(f"seed {seed} FAILED: {error!r}", flush=True)
            return Counter()
        entries = [entry for _, entry in read_journal(fake.log_file) if entry]
    decided = Counter(type(command).__name__ for entry in entries for command in entry.commands)
    return fake.dice.injected + decided + Counter(passed=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument(
        "--workload", choices=("resolution", "d2", "products"), default="resolution"
    )
    parser.add_argument("--module", choices=BOXES, default="S_2", help="of a resolution")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, default=1, help="processes")
    parser.add_argument("--keep", type=Path, help="leave each seed's save and log under this")
    parser.add_argument("--liar", action="store_true", help="a lying worker, and no other fault")
    options, began = parser.parse_args(), time.perf_counter()
    seeds = range(options.first, options.first + options.count)
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        totals = sum(pool.map(partial(tally, options), seeds), Counter())
    passed = totals.pop("passed", 0)
    print(f"{passed} of {options.count} passed, in {time.perf_counter() - began:.0f} s")
    print(dict(sorted(totals.items())))
    raise SystemExit(passed != options.count)


if __name__ == "__main__":
    main()
