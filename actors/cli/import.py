"""`actors import`: make a save from another program's resolution."""

from pathlib import Path
from typing import Annotated

import typer

from actors.cli.export import OnlyMaxS, OnlyStem
from actors.console.options import Device, DeviceName, Memory, Over, Threads
from actors.console.output import note


def command(
    path: Annotated[
        Path, typer.Argument(metavar="PATH", help="A directory of Bruner's or sseq's files.")
    ],
    save: Annotated[Path, typer.Option("--save", metavar="DIR", help="The new save.")],
    module: Annotated[
        str, typer.Option("--module", metavar="MODULE", help="The module that it resolves.")
    ] = "S_2",
    over: Over = None,
    stem: OnlyStem = None,
    max_s: OnlyMaxS = None,
    sample: Annotated[
        bool, typer.Option("--sample", help="Check d∘d by a random test, which is far quicker.")
    ] = False,
    device: Device = DeviceName.auto,
    threads: Threads = None,
    memory: Memory = None,
) -> None:
    """Make a save from another program's resolution, which `actors resolve` can then extend.

    It is refused unless d∘d = 0 and it is exact and minimal.
    """
    from actors.api.devices import choose_device
    from actors.console.progress import Progress
    from steenrod.algebra.profile import STEENROD
    from steenrod.formats.importing import import_resolution
    from steenrod.modules.algebras import describe_algebra
    from steenrod.modules.lookup import load_module
    from steenrod.save.reader import Save

    resolved = load_module(module, over)
    if resolved.profile != STEENROD:
        note(f"Ext over {describe_algebra(resolved.profile)}")
    with choose_device(device, threads, memory) as chosen, Progress("import", 1) as bar:
        backend, kernels, multiplier = chosen.backend, chosen.check_kernels, chosen.multiplier
        report = import_resolution(
            path, save, resolved, backend, kernels, multiplier, stem, max_s, not sample, bar.update
        )
    for line in report.describe_coverage():
        note(line)
    made = Save(save)
    note(
        f"Imported a resolution of {made.name} with {sum(made.ranks().values()):,} generators. "
        "It is exact and minimal. "
        f"{save} is complete through stem {made.box.stem} and filtration {made.box.max_s}."
    )
