"""The tables of projections and of simulated fleets in the docs, from the built-in cost model.

python -m benchmarks.projections            prints them, in about four minutes
python -m benchmarks.projections --write    also replaces them in the docs
"""

import argparse
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from actors.console.sizes import format_bytes, format_seconds, parse_bytes
from actors.planning.estimate import RunToPrice, estimate, run_to_price
from actors.planning.fleet import Cards, Fleet, FleetNetwork, read_fleet
from actors.planning.model import NO_OVERHEADS
from actors.registry import DEFAULT_POLICY, RESOLUTION
from actors.scheduling.simulation.simulator import Simulation
from actors.scheduling.simulation.truth import Noise, SimulatedResolution
from steenrod.files import read_text, replace_file
from steenrod.grading import Box
from steenrod.modules.lookup import load_module

ROOT = Path(__file__).resolve().parents[1]
RANKS = max((ROOT / "results").glob("sphere-[0-9]*.csv"))
REFERENCE = read_fleet(ROOT / "deploy" / "fleets" / "reference.toml")
BUDGETS = {"16 GB": "13G", "48 GB": "38G", "80 GB": "71G", "141 GB": "131G"}  # for the resolver

Table = Iterator[list[str]]  # its header, and then its rows


@cache
def priced(stem: int, ranks_only: bool = False) -> RunToPrice:
    return run_to_price(load_module("S_2"), Box.checked(stem), "cuda", (), None, RANKS, ranks_only)


def simulated(
    run: RunToPrice, fleet: Fleet, policy: str = DEFAULT_POLICY, may_split: bool = True
) -> dict[str, Any]:
    chosen = RESOLUTION.policy_named(policy)
    return Simulation(SimulatedResolution(run), fleet, chosen, Noise(), may_split).run()


def projections() -> Table:
    yield [
        *("Stem", "Route", "Nothing rebuilt", "80 GB card", "141 GB card", "Reference fleet"),
        *("Action tables", "Largest step", "Largest sweep", "Disk"),
    ]
    for stem, ranks_only in (400, True), (400, False), (512, True), (512, False):
        run = priced(stem, ranks_only)
        plans = [estimate(run, None, parse_bytes(BUDGETS[card])) for card in ("80 GB", "141 GB")]
        plan, bound = plans[0], estimate(run, REFERENCE, None)
        on_fleet = f"No room; with it, over {format_seconds(bound['seconds'])}"
        if bound["fits"]:
            on_fleet = format_seconds(simulated(run, REFERENCE)["makespan"])
        yield [
            str(stem),
            "Ranks only" if ranks_only else "Full",
            format_seconds(plan["work"]),
            *(format_seconds(each["seconds"]) if each["fits"] else "No room" for each in plans),
            on_fleet,
            *(format_bytes(plan[f"{key}_memory"]) for key in ("table", "least", "sweep")),
            format_bytes(plan["disk"]),
        ]


def policies() -> Table:
    yield ["Stem", "Lower bound", "`longest-chain`", "`first-come`"]
    for stem in 300, 400:
        runs = [simulated(priced(stem), REFERENCE, each) for each in (DEFAULT_POLICY, "first-come")]
        bound = runs[0]["lower_bound"]
        times = (f"{run['makespan']:,.0f} s, {run['makespan'] / bound:.1f} times" for run in runs)
        yield [str(stem), f"{bound:,.0f} s", *times]


def hindrances() -> Table:
    """What separates a run from its bound: each hindrance is lifted alone, and then all are."""
    run, fleet, free = priced(400), REFERENCE, FleetNetwork(gigabits=1e6, latency=0)
    prompt = RunToPrice(run.plan, run.known, replace(run.model, overheads=NO_OVERHEADS))
    roomy = replace(fleet, workers=tuple(replace(cards, memory="1000T") for cards in fleet.workers))
    yield ["Fleet", "Time", "W/P", "D", "Work done", "H200 busy", "L40S busy"]
    for label, case in {
        "As it is": (run, fleet),
        "Without the L40S": (run, replace(fleet, workers=fleet.workers[:1])),
        "No start-up or checks": (prompt, fleet),
        "Free transfers": (run, replace(fleet, network=free)),
        "Unlimited memory": (run, roomy),
        "All three": (prompt, replace(roomy, network=free)),
    }.items():
        result = simulated(*case)
        seconds = result["makespan"], result["work"] / result["speed"], result["chain"]
        busy = [f"{share:.0%}" for share in result["busy"].values()]
        done = f"{result['work_done'] / result['work']:.2f} W"
        yield [label, *(f"{each:,.0f} s" for each in seconds), done, *[*busy, ""][:2]]


def relaying() -> Table:
    yield ["Stem", "Eight cards of", "Whole windows only", "With relayed and split windows"]
    for stem, card in (
        (300, "16 GB"),
        (300, "48 GB"),
        (300, "80 GB"),
        (400, "48 GB"),
        (400, "80 GB"),
    ):
        cards = Cards(card, BUDGETS[card], 8, slots=1 if card == "16 GB" else 2, host_memory="128G")
        runs = (simulated(priced(stem), Fleet((cards,)), may_split=each) for each in (False, True))
        yield [str(stem), card, *(f"{run['makespan']:,.0f} s" for run in runs)]


PAGES = {
    projections: "performance.md",
    policies: "performance.md",
    hindrances: "scheduling.md",
    relaying: "scheduling.md",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true")
    is_writing = parser.parse_args().write
    print(f"{priced(300).model.source}, with the ranks of {RANKS.name}\n")
    for make, page in PAGES.items():
        header, *rows = (f"| {' | '.join(cells)} |\n" for cells in make())
        table = "".join([header, "|" + "---|" * (header.count("|") - 1) + "\n", *rows])
        print(table, flush=True)
        if is_writing:
            path = ROOT / "docs" / page
            text, found = re.subn(rf"{re.escape(header)}(\|.*\n)*", table, read_text(path))
            if found != 1:
                raise SystemExit(f"{page} has {found} tables with that header")
            replace_file(path, text.encode())


if __name__ == "__main__":
    main()
