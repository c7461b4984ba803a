"""Saying, before a run starts, that it is not expected to fit."""

import shutil
from typing import TYPE_CHECKING

import numpy as np

from actors.console.sizes import format_bytes
from actors.planning.algebras import counts_for
from actors.planning.memory import disk_of, least_memory
from actors.planning.piece_counts import action_entries_of
from actors.workloads.resolution.plan import ResolutionPlan, plan_for
from steenrod.either import AnyModule
from steenrod.grading import Box
from steenrod.modp.module import ModpModule
from steenrod.save.reader import Save

if TYPE_CHECKING:
    from steenrod.device.backend import Backend

SMALL_TABLES = 5e6  # entries; the sphere's save at an odd prime then has a few hundred megabytes


def warnings_before(
    save: Save, box: Box, backend: "Backend | None" = None, plan: ResolutionPlan | None = None
) -> list[str]:
    """The warnings for a run that fills this box. `backend` is given if it has only one."""
    module = save.any_module
    if box.stem < module.bottom or _is_small(module, box):
        return []
    plan, warnings = plan or plan_for(module, box, save.rule, save), []
    needed = disk_of(counts_for(plan, "cpu"), backend is not None)
    if needed > (free := shutil.disk_usage(save.directory).free):
        warnings.append(
            f"the save is expected to grow by {format_bytes(needed)}, and its disk has "
            f"{format_bytes(free)} free. Choose another --save, or a smaller range."
        )
    if backend is not None:
        least = least_memory(plan, np.array(plan.ranks, np.int64))
        if least > max(backend.memory, backend.host_memory):
            shortage = backend.too_large("by an estimate, the largest step", least)
            warnings.append(f"{shortage}. A run that stops there keeps what it has finished.")
    return warnings


def _is_small(module: AnyModule, box: Box) -> bool:
    """Whether a run takes too little memory and disk to be worth the time of pricing it."""
    stems, cells = box.stem - module.bottom, len(module.degrees)
    if isinstance(module, ModpModule):
        return bool(cells * action_entries_of(module.algebra, stems + 1)[-1] <= SMALL_TABLES)
    return stems <= 60 and cells <= 64
