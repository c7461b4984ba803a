"""A whole run on one machine, for the command line and for Python."""

import os
import shutil
import tempfile
import weakref
from contextlib import ExitStack, closing
from dataclasses import astuple, dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from actors.api.completing import complete_box
from actors.api.devices import check_request, open_backend
from actors.console.interrupts import interruptible
from actors.console.sizes import parse_bytes
from steenrod.either import AnyModule, AnyModuleArgument, box_for
from steenrod.errors import InputError
from steenrod.grading import Box
from steenrod.modules.algebras import AlgebraArgument
from steenrod.results.ext import Ext
from steenrod.save.growing import any_module_for_run
from steenrod.save.ranks_writer import writer_for_run
from steenrod.save.reader import Save

if TYPE_CHECKING:
    from steenrod.device.backend import Backend


@dataclass(frozen=True)
class Machine:
    """What a user lets a run use. `memory` is in bytes, and None stands for the default."""

    device: str = "auto"
    threads: int | None = None
    memory: int | None = None


def checked_machine(device: str, threads: int | None, memory: int | str | None) -> Machine:
    """The machine that a user's arguments describe, or an error that says what is wrong."""
    budget = parse_bytes(memory) if isinstance(memory, str) else memory
    check_request(device, threads, budget)
    return Machine(device, threads, budget)


@interruptible()
def resolve(
    module: AnyModuleArgument,
    stem: int,
    max_s: int | None = None,
    *,
    save: str | os.PathLike[str] | None = None,
    over: AlgebraArgument | None = None,
    device: str = "auto",
    threads: int | None = None,
    memory: int | str | None = None,
    progress: bool = True,
    ranks_only: bool = False,
) -> Ext:
    """Compute Ext of a module, as `actors resolve` does.

    With `save`, the same call resumes and a larger one extends. Without it, the result lives in a
    temporary directory for as long as the returned object does. With `ranks_only`, it has only the
    ranks, the h_i products and the chart, which takes less time and far less disk.
    """
    machine = checked_machine(device, threads, memory)
    if not isinstance(save, str | os.PathLike | None):
        raise InputError(f"the save must be the path of a directory, not {save!r}")
    module = any_module_for_run(module, over, stem, save)
    box = box_for(module, stem, max_s)
    with ExitStack() as cleanup:
        if save is None:
            save = tempfile.mkdtemp(prefix="steenrod-")
            cleanup.callback(shutil.rmtree, save, ignore_errors=True)
        run = resolve_into(Path(save), module, box, machine, progress, ranks_only)
        result = Ext(Save(run.save.home if run.save.manifest.is_ranks_only else save))
        weakref.finalize(result, cleanup.pop_all().close)
    return result


@dataclass(frozen=True)
class FinishedRun:
    """What `resolve_into` leaves."""

    save: Save  # closed, and still good for reading
    device: str | None  # what computed, or None if there was nothing to do


def resolve_into(
    directory: Path,
    module: AnyModule,
    box: Box,
    machine: Machine,
    verbose: bool,
    ranks_only: bool = False,
) -> FinishedRun:
    """Create, resume, extend or repair a save, until it holds the box."""
    with ExitStack() as backends:

        @cache
        def get_backend() -> "Backend":
            return backends.enter_context(closing(open_backend(*astuple(machine))))

        if machine.device == "cuda":
            get_backend()  # a card that was asked for is missed even if there is nothing to do
        with writer_for_run(directory, module, box, ranks_only) as (save, to_fill):
            has_computed = complete_box(save, to_fill, get_backend, verbose)
        return FinishedRun(save, get_backend().description if has_computed else None)
