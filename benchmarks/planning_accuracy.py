"""How near `actors plan` and `actors simulate` come to real runs. Use an idle machine.

python benchmarks/planning_accuracy.py DIR plan --pilot 140 --stem 200
python benchmarks/planning_accuracy.py DIR plan --module S_3 --pilot 380 --stem 500
python benchmarks/planning_accuracy.py DIR workers --stem 140

The saves are left in DIR, and one that is already there is measured by its census. The exit code is
1 if `plan` is 30% off in time or understates memory, or if the simulator is 20% off.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from actors.console.sizes import format_bytes
from actors.core.events import Joined
from actors.journal import LOG_FILE, read_journal
from actors.planning.census import census_of
from steenrod.save.reader import Save

WARM_UP_STEM = 60  # reaches every kernel, so that no later run compiles
FLEET = """
device = "cpu"
[network]
latency = 0.0013  # half of what a task's round trip adds on loopback
[[workers]]
name = "core"
count = {}
memory = "8G"
share_with_coordinator = {}
"""


def command(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "actors", *map(str, arguments)]


def actors(*arguments: object) -> str:
    done = subprocess.run(command(*arguments), capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return done.stdout


def resolved(folder: Path, module: str, stem: int, threads: int) -> Path:
    save, began = folder / f"{module}-stem{stem}-threads{threads}", time.monotonic()
    actors("resolve", module, "--stem", stem, "--save", save, "--device=cpu", "--threads", threads)
    print(f"resolve to stem {stem}: {time.monotonic() - began:.1f} s in all", flush=True)
    return save


def compare(what: str, predicted: float, real: float) -> float:
    print(f"{what}: predicted {predicted:.1f} s, real {real:.1f} s ({predicted / real - 1:+.0%})")
    return abs(predicted / real - 1)


def check_plan(folder: Path, module: str, pilot: int, stem: int, threads: int) -> bool:
    census = resolved(folder, module, pilot, threads)
    plan = json.loads(actors("plan", module, "--stem", stem, "--census", census, "--json"))
    real = census_of(Save(resolved(folder, module, stem, threads)))
    error = compare("time in tasks", plan["seconds"], sum(entry.seconds or 0 for entry in real))
    peak, disk = max(entry.memory or 0 for entry in real), sum(entry.bytes or 0 for entry in real)
    print(f"generators: {plan['generators']:,}, real {sum(entry.generators for entry in real):,}")
    print(f"memory: at most {format_bytes(plan['peak_memory'])}, real {format_bytes(peak)}")
    print(f"disk: {format_bytes(plan['disk'])}, real differentials {format_bytes(disk)}")
    return error <= 0.3 and plan["peak_memory"] >= peak


def check_simulation(folder: Path, module: str, stem: int, workers: int) -> bool:
    census, fleet = resolved(folder, module, stem, 1), folder / "fleet.toml"
    fleet.write_text(FLEET.format(workers, json.dumps(len(os.sched_getaffinity(0)) <= workers)))
    run = json.loads(
        actors("simulate", module, "--stem", stem, "--fleet", fleet, "--census", census, "--json")
    )
    save = folder / f"{module}-stem{stem}-workers{workers}"
    if not save.exists():
        worker = command("worker", f"@{save / 'address'}", "--device=cpu", "--threads=1")
        processes = [subprocess.Popen(worker, stderr=subprocess.DEVNULL) for _ in range(workers)]
        try:
            actors("coordinator", module, "--stem", stem, "--save", save, "--listen=127.0.0.1:0")
        finally:
            for process in processes:
                process.kill()
                process.wait()
    entries = [entry for _, entry in read_journal(save / LOG_FILE) if entry]
    first = next(entry for entry in entries if isinstance(entry.event, Joined))
    compare("time in tasks", run["work_done"], sum(e.seconds or 0 for e in census_of(Save(save))))
    real = entries[-1].event.now - first.event.now
    return compare("first worker to last window", run["makespan"], real) <= 0.2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("what", choices=("plan", "workers"))
    parser.add_argument("--stem", type=int, required=True)
    parser.add_argument("--module", default="S_2")
    parser.add_argument("--pilot", type=int, default=140)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--workers", type=int, default=2)
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as scratch:
        actors(
            "verify", resolved(Path(scratch), given.module, WARM_UP_STEM, given.threads), "--deep"
        )
    if given.what == "plan":
        met = check_plan(given.folder, given.module, given.pilot, given.stem, given.threads)
    else:
        met = check_simulation(given.folder, given.module, given.stem, given.workers)
    raise SystemExit(0 if met else "missed")


if __name__ == "__main__":
    main()
