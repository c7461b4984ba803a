"""The scheduler against the lower bound and against first-come, in simulation.

python benchmarks/scheduling_fleet.py 300 400 512
python benchmarks/scheduling_fleet.py 400 --workers 1 2 3 6 12
"""

import argparse
import time
from pathlib import Path

from actors.planning.estimate import run_to_price
from actors.planning.fleet import Fleet, read_fleet
from actors.registry import RESOLUTION
from actors.scheduling.simulation.simulator import Simulation
from actors.scheduling.simulation.truth import Noise, SimulatedResolution
from steenrod.grading import Box
from steenrod.modules.lookup import load_module

REFERENCE = Path(__file__).resolve().parents[1] / "deploy" / "fleets" / "reference.toml"


def show(
    label: str, truth: SimulatedResolution, fleet: Fleet, policy: str = "longest-chain"
) -> None:
    began = time.process_time()
    run = Simulation(truth, fleet, RESOLUTION.policy_named(policy), Noise()).run()
    busy = ", ".join(f"{name} {share:.0%}" for name, share in run["busy"].items())
    print(
        f"  {label}: {run['makespan']:,.0f} s, "
        f"{run['makespan'] / run['lower_bound']:.2f} x the bound "
        f"(W/P {run['work'] / run['speed']:,.0f} s, D {run['chain']:,.0f} s), "
        f"efficiency {run['efficiency']:.0%}, "
        f"{run['work_done'] / run['work']:.2f} W done, "
        f"busy {busy}, {run['tasks']:,} tasks, {run['oversized']} oversized, "
        f"{time.process_time() - began:.0f} s of CPU",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stems", type=int, nargs="+")
    parser.add_argument("--fleet", type=Path, default=REFERENCE)
    parser.add_argument("--workers", type=int, nargs="+", help="sizes to give the fleet")
    parser.add_argument("--model", type=Path)
    given = parser.parse_args()
    fleet = read_fleet(given.fleet)
    for stem in given.stems:
        priced = run_to_price(load_module("S_2"), Box.checked(stem), fleet.device, (), given.model)
        print(f"stem {stem}, {priced.model.source}")
        truth = SimulatedResolution(priced)
        for size in given.workers or [fleet.size]:
            for policy in ("longest-chain", "first-come"):
                show(f"{size} workers, {policy}", truth, fleet.resized(size), policy)


if __name__ == "__main__":
    main()
