"""`actors plan`: estimate the time, memory and disk of a run."""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from actors.cli.planning_options import CensusPaths, ModelFile, RanksFile
from actors.console.options import (
    DeviceName,
    Json,
    MaxS,
    Memory,
    ModuleName,
    Over,
    RanksOnly,
    Stem,
    Threads,
)
from actors.console.sizes import format_bytes, format_seconds
from steenrod.errors import InputError

if TYPE_CHECKING:
    from actors.planning.model import CostModel


def command(
    name: ModuleName,
    stem: Stem,
    max_s: MaxS = None,
    over: Over = None,
    fleet_file: Annotated[
        Path | None, typer.Option("--fleet", metavar="FILE", help="Plan for these workers.")
    ] = None,
    device: Annotated[
        DeviceName, typer.Option(help="auto is the device of the fleet or the census, or the CPU.")
    ] = DeviceName.auto,
    threads: Threads = None,
    memory: Memory = None,
    ranks_only: RanksOnly = False,
    census: CensusPaths = None,
    ranks: RanksFile = None,
    model: ModelFile = None,
    save_model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the constants that were used.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Estimate time, memory and disk, before running."""
    import psutil

    from actors.planning.estimate import estimate, run_to_price
    from actors.planning.fleet import read_fleet
    from steenrod.either import box_for
    from steenrod.save.growing import any_module_for_run

    module = any_module_for_run(name, over, stem, census[-1] if census else None)
    box = box_for(module, stem, max_s)
    fleet = read_fleet(fleet_file) if fleet_file else None
    if fleet and (threads or memory or device not in ("auto", fleet.device)):
        raise InputError(
            "the fleet file gives the devices: leave out --device, --threads, --memory"
        )
    on_card = (fleet.device if fleet else device) == "cuda"
    run = run_to_price(
        module, box, "cuda" if on_card else "cpu", census or (), model, ranks, ranks_only
    )
    if (fleet or device != "auto") and on_card != (run.model.kind == "cuda"):
        raise InputError(f"those constants describe {run.model.device}, another kind of device")
    if save_model:
        _save_model(save_model, run.model)
    if not (fleet or census or model):
        threads = threads or psutil.cpu_count(logical=False) or 1
    if threads:
        run = replace(run, model=run.model.with_threads(threads))
    result = estimate(run, fleet, memory)
    workers, kind = fleet.size if fleet else 0, run.model.kind
    print(
        json.dumps(result, indent=2)
        if as_json
        else _render(result, workers, kind == "cuda", memory)
    )


def _save_model(path: Path, model: "CostModel") -> None:
    """Write a model file. Of the files that exist, only a model is replaced."""
    from actors.planning.model import read_model
    from steenrod.files import replace_file

    if path.is_file() and path.stat().st_size:
        try:
            read_model(path)
        except InputError:
            raise InputError(f"{path} exists and is no cost model. Choose another name.") from None
    try:
        replace_file(path, model.to_json().encode())
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def _render(plan: dict[str, Any], workers: int, on_card: bool, budget: int | None) -> str:
    time = f"about {format_seconds(plan['seconds'])} on {plan['device']}"
    if workers:
        time = (
            f"at least {format_seconds(plan['seconds'])} on {workers} workers, worth "
            f"{plan['speed']:.1f} x {plan['device']}. `actors simulate` tells how much more"
        )
    memory = f"up to {format_bytes(plan['peak_memory'])}"
    memory += f"; the largest step needs {format_bytes(plan['least_memory'])}"
    if on_card and budget and plan["table_memory"] >= budget:
        tables = format_bytes(plan["table_memory"])
        memory += f", and DOES NOT FIT: the card itself must hold {tables} of action tables"
    elif plan["fits"] is False:
        memory += ", and DOES NOT FIT" + " the card: its host must hold that" * on_card
    lines = [
        f"{plan['module']} to stem {plan['stem']} and filtration {plan['max_s']}: "
        f"about {plan['generators']:,} generators" + ", for the ranks only" * plan["ranks_only"],
        f"time      {time}",
        f"memory    {memory}",
        f"          with under {format_bytes(plan['sweep_memory'])}, a sweep makes matrices again",
        f"disk      {format_bytes(plan['disk'])}",
        f"work W    {format_seconds(plan['work'])} on {plan['device']}",
        f"chain D   {format_seconds(plan['chain'])}",
        f"cards     {plan['cards_worth_using']} such devices are worth using",
        f"model     {plan['model']}",
    ]
    if plan["assumed_speeds"]:
        lines.append(f"assumed   the speeds of {', '.join(plan['assumed_speeds'])}")
    return "\n".join(lines)
