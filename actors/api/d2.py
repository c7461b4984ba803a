"""Computing d2 on one machine, for the command line and for Python."""

import tempfile
from contextlib import suppress
from dataclasses import astuple
from typing import TYPE_CHECKING

from actors.api.derived import Resolved, named_box, opened, resolve_missing, through, writer_for
from actors.api.devices import ComputeDevice, choose_device
from actors.api.resolving import Machine, checked_machine
from actors.console.interrupts import interruptible
from actors.console.output import note
from actors.console.progress import showing
from steenrod.errors import NotComputedError, ResidualError
from steenrod.grading import Box
from steenrod.results.d2 import D2, checked_structure
from steenrod.save.errors import DamagedSaveError
from steenrod.save.reader import Save
from steenrod.save.writer import SaveWriter
from steenrod.secondary import store
from steenrod.secondary.reach import ranges_needed, require_d2

if TYPE_CHECKING:
    from steenrod.secondary.memory import MemoryNeed
    from steenrod.secondary.structure import Structures


@interruptible()
def d2(
    save: Resolved,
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
    return d2_in_range(save, stem, max_s, checked_machine(device, threads, memory), progress)


def d2_in_range(
    save: Resolved,
    stem: int | None,
    max_s: int | None,
    machine: Machine,
    verbose: bool,
    structure: int | None = None,
) -> D2:
    """Like `d2`. A `structure` that the module does not have is refused before any work."""
    held = Save(opened(save).directory)
    require_d2(held.module_for("d2"))
    box = named_box(held, stem, max_s)
    if not store.holds(held, box):
        with choose_device(*astuple(machine)) as device:
            D2Run(held, box, device, verbose).add_to_save(structure)
        held = Save(held.directory)
    return D2(held, box, follows=stem is None and max_s is None)


class D2Run:
    """The work of adding d2 out of a box to a save."""

    def __init__(self, held: Save, box: Box, device: ComputeDevice, verbose: bool) -> None:
        from steenrod.secondary.memory import degree_needed, product_need

        self._held, self._box, self._device, self._verbose = held, box, device, verbose
        self._range, self._low_range = ranges_needed(held.module, box)
        self._top = degree_needed(held.module, box)
        self._products = product_need(device.backend, self._top)
        self._description = f"d2 of {held.name} {through(box)}"

    def add_to_save(self, structure: int | None = None) -> None:
        """Whatever can be refused is refused before the save is opened for writing."""
        held = self._held
        self._device.require(self._description, *self._products)
        structures, digest = self._structures_without_writing()
        checked_structure(held.name, structures.choices, structure)
        self._require_memory(held, structures.choices)
        with writer_for(held, self._box) as save:
            for needed in (self._range, self._low_range):
                resolve_missing(save, needed, self._device.backend, self._verbose)
            if save.digest(self._low_range) != digest:  # it was imported, or has been repaired
                structures = self._structures(save)
            self._lift(save, structures)

    def _require_memory(self, save: Save, choices: int) -> int:
        """Check the budget, and return the bytes that the host needs."""
        from steenrod.secondary.memory import d2_need

        need = d2_need(save, self._box, self._top, choices)
        what = self._description
        if choices:
            what += f", for its 2^{choices} secondary structures,"
        self._require(what, need)
        return need.host

    def _require(self, what: str, need: "MemoryNeed") -> None:
        """Check that the budget has room for this beside the products."""
        products = self._products
        self._device.require(what, need.buffers + products.buffers, need.host + products.host)

    def _structures_without_writing(self) -> tuple["Structures", str]:
        """The secondary structures, and the digest of the resolution in which they are given.

        If the save lacks the filtrations that they need, those are resolved in a temporary one.
        """
        held, box = self._held, self._low_range
        with suppress(NotComputedError, DamagedSaveError):
            digest = held.digest(box)
            return self._structures(held), digest
        with (
            tempfile.TemporaryDirectory(prefix="steenrod-") as folder,
            SaveWriter.start(folder, held.module, box, held.rule) as scratch,
        ):
            resolve_missing(scratch, box, self._device.backend, self._verbose)
            return self._structures(scratch), scratch.digest(box)

    def _structures(self, save: Save) -> "Structures":
        from steenrod.secondary.structure import secondary_structures, structures_need

        device, need = self._device, structures_need(save.module, save)
        self._require(self._description, need)
        with device.set_aside(need.host), showing("secondary structures", self._verbose):
            return secondary_structures(save.module, save, device.backend, device.map_kernels)

    def _lift(self, save: SaveWriter, structures: "Structures") -> None:
        from steenrod.secondary.homotopy import D2Builder
        from steenrod.secondary.steps import D2Steps

        device, box = self._device, self._box
        host_bytes = self._require_memory(save, structures.choices)
        if self._verbose:
            note(f"computing d2 {through(box)} on {device.backend.description}")
        kernels = device.backend, device.map_kernels
        builder = D2Builder(save, box, structures, D2Steps(save.module, box, save, *kernels))
        with device.set_aside(host_bytes), showing("d2", self._verbose) as display:
            try:
                builder.run(display.update)
            except ResidualError as error:
                raise ResidualError(
                    f"{error}, so the save or this machine is faulty. Run `actors verify --deep` "
                    f"on {save.directory}; `actors resolve` then repairs it."
                ) from error
