"""`actors simulate`: play out a run on a modelled fleet."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from actors.cli.planning_options import CensusPaths, ModelFile, RanksFile
from actors.console.options import Json, MaxS, ModuleName, Over, RanksOnly, Stem
from actors.console.sizes import format_bytes, format_seconds
from steenrod.errors import InputError


def command(
    stem: Stem,
    fleet_file: Annotated[Path, typer.Option("--fleet", metavar="FILE", help="The workers.")],
    name: ModuleName = "S_2",
    max_s: MaxS = None,
    over: Over = None,
    policy: Annotated[
        str, typer.Option(metavar="P", help="longest-chain, first-come or row-by-row.")
    ] = "longest-chain",
    workers: Annotated[
        int | None,
        typer.Option(metavar="K", min=1, max=1000, help="Resize the fleet, in proportion."),
    ] = None,
    ranks_only: RanksOnly = False,
    census: CensusPaths = None,
    ranks: RanksFile = None,
    model: ModelFile = None,
    noise: Annotated[
        float, typer.Option(help="How far times stray from their estimates, as a share.")
    ] = 0.2,
    failures: Annotated[
        float, typer.Option(help="Workers that die, in the time of the lower bound.")
    ] = 0.0,
    stragglers: Annotated[
        float, typer.Option(help="The share of tasks that run 20 times too slowly.")
    ] = 0.0,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same run.")] = 0,
    as_json: Json = False,
) -> None:
    """Run the coordinator's core on a virtual clock, over a fleet file."""
    from actors.planning.estimate import run_to_price
    from actors.planning.fleet import read_fleet
    from actors.registry import RESOLUTION
    from actors.scheduling.simulation.simulator import Simulation
    from actors.scheduling.simulation.truth import Noise, SimulatedResolution
    from steenrod.either import box_for
    from steenrod.save.growing import any_module_for_run

    chosen, random_events = (
        RESOLUTION.policy_named(policy),
        Noise(seed, noise, failures, stragglers),
    )
    module = any_module_for_run(name, over, stem, census[-1] if census else None)
    box = box_for(module, stem, max_s)
    fleet = read_fleet(fleet_file)
    fleet = fleet.resized(workers or fleet.size)
    run = run_to_price(module, box, fleet.device, census or (), model, ranks, ranks_only)
    if run.model.kind != fleet.device:
        raise InputError(f"the fleet is of {fleet.device} devices, not of {run.model.device}")
    simulation = Simulation(SimulatedResolution(run, seed), fleet, chosen, random_events)
    result = {"policy": policy} | simulation.run()
    print(json.dumps(result, indent=2) if as_json else _render(result))


def _render(run: dict[str, Any]) -> str:
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in run["tasks_by_kind"].items())
    busy = ", ".join(f"{name} {share:.0%}" for name, share in run["busy"].items())
    lines = [
        f"makespan     {format_seconds(run['makespan'])} with {run['policy']}, "
        f"{run['makespan'] / run['lower_bound']:.2f} times the lower bound",
        f"lower bound  {format_seconds(run['lower_bound'])}: W {format_seconds(run['work'])}, "
        f"P {run['speed']:.1f}, D {format_seconds(run['chain'])}",
        f"efficiency   {run['efficiency']:.0%}, with {run['work_done'] / run['work']:.2f} W done",
        f"busy         {busy}",
        f"tasks        {kinds}; {run['reruns']:,} run twice, {run['failures']:,} workers lost",
        f"traffic      {format_bytes(run['bytes_moved'])}",
        f"model        {run['model']}",
    ]
    if run["assumed_speeds"]:
        lines.append(f"assumed      the speeds of {', '.join(run['assumed_speeds'])}")
    if run["oversized"]:
        lines.append(f"warning      {run['oversized']:,} tasks did not fit their worker's memory")
    return "\n".join(lines)
