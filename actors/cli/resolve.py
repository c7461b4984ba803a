"""`actors resolve`."""

import re
import shlex
import shutil
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from actors.console.options import (
    Device,
    DeviceName,
    MaxS,
    Memory,
    ModuleName,
    Over,
    RanksOnly,
    Stem,
    Threads,
)
from actors.console.output import note
from actors.console.sizes import format_seconds
from steenrod.grading import Box

if TYPE_CHECKING:
    from steenrod.either import AnyModule
    from steenrod.save.reader import Save

CHART_STEMS, CHART_FILTRATIONS = 48, 18

SaveTo = Annotated[
    Path | None,
    typer.Option(
        "--save", metavar="DIR", help="Where to keep the result.  [default: saves/MODULE]"
    ),
]


def command(
    name: ModuleName,
    stem: Stem,
    max_s: MaxS = None,
    directory: SaveTo = None,
    device: Device = DeviceName.auto,
    threads: Threads = None,
    memory: Memory = None,
    over: Over = None,
    ranks_only: RanksOnly = False,
) -> None:
    """Compute Ext of a module on this machine.

    The same command resumes after any interruption, and repairs a save that is damaged or wrong.
    A larger range extends the save.
    """
    began = time.monotonic()
    from actors.api.resolving import Machine, resolve_into
    from steenrod.either import box_for, description_of_algebra, lazy_module, name_of_algebra
    from steenrod.save.growing import module_for_run

    module_in = partial(module_for_run, lazy_module(name, over), stem)
    directory = directory or _default_directory(module_in)
    module = module_in(directory)
    box = box_for(module, stem, max_s)
    if over is not None or name_of_algebra(module) != "A":
        note(f"over {description_of_algebra(module)}")
    if box.stem < module.bottom:
        note(f"this range is empty, since the module's bottom cell is in stem {module.bottom}")
    machine = Machine(device.value, threads, memory)
    run = resolve_into(directory, module, box, machine, verbose=True, ranks_only=ranks_only)
    save = run.save
    generators = sum(rank for bidegree, rank in save.ranks().items() if bidegree in box)
    print(_text_chart(save, box), end="\n\n")
    print(f"{module.name} to stem {box.stem} and filtration {box.max_s}: {generators:,} generators")
    if run.device:
        print(f"time     {format_seconds(time.monotonic() - began)} on {run.device}")
    else:
        print("time     none: the save already held this range")
    if save.manifest.is_ranks_only:
        print(f"digest   {save.digest()}, of the ranks-only run to stem {save.box.stem}")
    else:
        print(f"digest   {save.digest(box)}")
    print(f"save     {directory}")
    print(f"next     actors chart {shlex.quote(str(directory))} -o chart.html")


def _default_directory(module_in: Callable[[Path | None], "AnyModule"]) -> Path:
    """A directory named after the module. A module that was edited since gets one of its own."""
    from steenrod.either import name_of_algebra
    from steenrod.save import manifest

    module = module_in(None)
    algebra = re.sub("/τ| at p = .*", "", name_of_algebra(module))
    name = module.name if algebra == "A" or module.induced else f"{module.name}_over_{algebra}"
    directory = Path("saves", re.sub(r"[^\w+-]+", "_", name, flags=re.ASCII)[:80].strip("_") or "M")
    # A truncation's fingerprint changes with the stem, so any of the other folders may be its own.
    for folder in directory, *sorted(directory.parent.glob(f"{directory.name}-{'[0-9a-f]' * 8}")):
        if manifest.exists(folder) and manifest.read_manifest(folder)[0].accepts(module_in(folder)):
            return folder
    if manifest.exists(directory):
        return directory.with_name(f"{directory.name}-{module.fingerprint[:8]}")
    return directory


def _text_chart(save: "Save", box: Box) -> str:
    """The lower left corner of the chart, as far as it fits the terminal."""
    from steenrod.charts import text
    from steenrod.charts.grid import Grid

    first = min(save.bottom, box.stem)
    width = max(min((shutil.get_terminal_size().columns - 6) // 2, CHART_STEMS), 8)
    stems = range(first, min(first + width, box.stem + 1))
    filtrations = range(min(CHART_FILTRATIONS, box.max_s + 1))
    ranks = {(n, s): save.rank(s, n + s) for n in stems for s in filtrations}
    return text.ranks(Grid(stems, filtrations, save.bottom, ranks))
