"""The scheduler against the lower bound and against first-come, in simulation.

python benchmarks/scheduling_fleet.py 300 400 512
python benchmarks/scheduling_fleet.py 400 --workers 1 2 3 6 12
"""

import argparse
import time
from pathlib import Path

from actors.planning.estimate import problem_of
from actors.planning.fleet import read_fleet
from actors.simulation.simulator import Simulation
from actors.simulation.world import Weather, World
from steenrod.grading import Box
from steenrod.modules.lookup import load_module

REFERENCE = Path(__file__).resolve().parents[1] / "deploy" / "fleets" / "reference.toml"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stems", type=int, nargs="+")
    parser.add_argument("--fleet", type=Path, default=REFERENCE)
    parser.add_argument("--workers", type=int, nargs="+", help="sizes to give the fleet")
    parser.add_argument("--model", type=Path)
    given = parser.parse_args()
    fleet = read_fleet(given.fleet)
    for stem in given.stems:
        box = Box.checked(stem)
        world = World(problem_of(load_module("S_2"), box, fleet.device, None, given.model))
        print(f"stem {stem}, {world.model.source}")
        for size in given.workers or [fleet.size]:
            for policy in ("longest-chain", "first-come"):
                began = time.process_time()
                run = Simulation(world, fleet.resized(size), policy, Weather()).run()
                busy = ", ".join(f"{name} {share:.0%}" for name, share in run["busy"].items())
                print(
                    f"  {size} workers, {policy}: {run['makespan']:,.0f} s, "
                    f"{run['makespan'] / run['lower_bound']:.2f} x the bound "
                    f"(W/P {run['work'] / run['speed']:,.0f} s, D {run['chain']:,.0f} s), "
                    f"efficiency {run['efficiency']:.0%}, "
                    f"{run['work_done'] / run['work']:.2f} W done, "
                    f"busy {busy}, {run['tasks']:,} tasks, {run['oversized']} oversized, "
                    f"{time.process_time() - began:.0f} s of CPU",
                    flush=True,
                )


if __name__ == "__main__":
    main()
