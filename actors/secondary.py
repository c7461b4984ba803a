"""Computing d2 on one machine, for the command line and for Python."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from typing import TYPE_CHECKING

from actors.cli.output import note
from actors.devices import check_request, open_backend
from actors.local import run_locally
from actors.progress import Progress, stop_on_signal
from actors.sizes import parse_bytes
from steenrod.errors import InputError
from steenrod.ext import Ext
from steenrod.grading import Box
from steenrod.save.reader import Save
from steenrod.save.writer import SaveWriter
from steenrod.secondary import store
from steenrod.secondary.result import D2

if TYPE_CHECKING:
    from steenrod.resolution.backend import Backend
    from steenrod.secondary.jobs import Kernels


def d2(
    save: Ext | str | os.PathLike[str],
    stem: int | None = None,
    max_s: int | None = None,
    *,
    device: str = "auto",
    threads: int | None = None,
    memory: int | str | None = None,
    progress: bool = True,
) -> D2:
    """The Adams d2 out of a range, by default the save's, as `actors d2` computes it.

    What the save lacks, of d2 or of the resolution, is computed and added to it.
    """
    budget = parse_bytes(memory) if isinstance(memory, str) else memory
    check_request(device, threads, budget)
    if not isinstance(save, Ext | str | os.PathLike):
        raise InputError(f"expected a result of `resolve` or the path of a save, not {save!r}")
    held = Save(save.directory if isinstance(save, Ext) else save)
    box = held.part(stem, max_s)
    if box.stem > held.box.stem:
        box = Box.checked(box.stem, max_s, held.bottom)
    if not store.holds(held, box):
        with closing(open_backend(device, threads, budget)) as backend:
            add_d2(held, box, backend, progress)
        held = Save(held.directory)
    return D2(held, box)


def add_d2(held: Save, box: Box, backend: "Backend", talk: bool, direct: bool = False) -> None:
    from steenrod.resolution.engine import Engine
    from steenrod.secondary.composer import Composer
    from steenrod.secondary.formulas import DirectRoute
    from steenrod.secondary.homotopy import compute_rows, degree_needed, ranges_needed
    from steenrod.secondary.horner.route import HornerRoute
    from steenrod.secondary.reach import check_reach

    module = held.module
    ranges = ranges_needed(module, box)
    check_reach(top := degree_needed(module, box), backend.memory)
    with _showing("preparing", talk):
        kernels = kernels_for(backend)
        composer = Composer(backend, kernels, top, direct)
        route = DirectRoute(composer) if direct else HornerRoute(backend, kernels, top)
    say: Callable[[str], None] = note if talk else lambda message: None
    is_larger = box.stem >= held.box.stem and box.max_s >= held.box.max_s
    saved_box = box if is_larger else held.box
    with SaveWriter.start(held.directory, module, saved_box, held.rule) as save:
        for needed in ranges:
            if missing := sum(1 for _ in save.missing(needed)):
                say(f"resolving {missing:,} more bidegrees, {_through(needed)}")
                engine = Engine(module, needed, save, backend)
                with _showing("resolving", talk) as display, stop_on_signal() as stop:
                    if not run_locally(engine, save, needed, display.update, stop.is_set):
                        raise KeyboardInterrupt
        say(f"computing d2 {_through(box)} on {backend.description}")
        engine = Engine(module, ranges[0], save, backend)
        with _showing("d2", talk) as display:
            compute_rows(save, box, composer, route, engine.lift, display.update)


def _through(box: Box) -> str:
    return f"to stem {box.stem} and filtration {box.max_s}"


def kernels_for(backend: "Backend") -> "Kernels":
    from steenrod.cpu.backend import CpuBackend

    if isinstance(backend, CpuBackend):
        from steenrod.secondary.cpu import CpuKernels

        return CpuKernels(backend.crew.size, backend.parallel_for)
    from gpu.backend import CudaBackend
    from gpu.secondary.kernels import CudaKernels

    assert isinstance(backend, CudaBackend)
    return CudaKernels(backend.device)


@contextmanager
def _showing(title: str, talk: bool) -> Iterator[Progress]:
    display = Progress(title)
    with display if talk else nullcontext():
        yield display
