"""Products in Ext on one machine, for the command line and for Python."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import astuple
from functools import cache, partial
from typing import TYPE_CHECKING

from actors.api.derived import Resolved, named_box, opened, resolve_missing, writer_for
from actors.api.devices import ComputeDevice, choose_device
from actors.api.lifting import open_lifter
from actors.api.resolving import Machine, checked_machine, resolve
from actors.console.interrupts import interruptible
from actors.console.output import note
from actors.console.progress import showing
from steenrod.errors import InputError, NotComputedError, whole_number
from steenrod.grading import MAX_FILTRATION, Bidegree, Box
from steenrod.maps.lifter import Lifter, least_lifter_bytes
from steenrod.modules.algebras import algebra_name
from steenrod.modules.lookup import load_module
from steenrod.results.ext import Ext
from steenrod.results.products import Products
from steenrod.ring.build import TableBuilder
from steenrod.ring.following import FollowedTable
from steenrod.ring.names import is_ring
from steenrod.ring.region import Region
from steenrod.ring.store import finished_boxes
from steenrod.ring.table import ProductTable
from steenrod.ring.work import table_bytes
from steenrod.save.errors import SaveInUseError, SaveWriteError
from steenrod.save.reader import Save
from steenrod.save.writer import SaveWriter

if TYPE_CHECKING:
    from steenrod.maps.many.lifter import ManyLifter

SPHERE_FOLDER = "sphere"


@interruptible()
def products(
    ext: Resolved,
    stem: int | None = None,
    max_s: int | None = None,
    *,
    max_t: int | None = None,
    sphere: Resolved | None = None,
    device: str = "auto",
    threads: int | None = None,
    memory: int | str | None = None,
    progress: bool = True,
) -> Products:
    """The ring Ext of F2, or Ext of a module as a module over it, as `actors products` finds it.

    `ext` is a result of `resolve` or a save, where the products are kept. It is extended to a
    `stem` or `max_s` that it lacks. A module also needs a resolution of the sphere: without
    `sphere`, one is computed in a folder of the module's save.
    """
    machine, ext = checked_machine(device, threads, memory), opened(ext)
    held, is_named = Save(ext.directory), stem is not None or max_s is not None
    held.module  # noqa: B018  # this refuses a save over any other algebra
    sphere = None if sphere is None else opened(sphere)
    box, max_t = named_box(held, stem, max_s), _checked_degree(held, max_t)
    wanted = Region.of_box(held.bottom, box, max_t)
    finished = wanted.finished_in(held)

    # All that can be refused is refused here, before anything is written.
    if sphere is not None:
        _check_sphere(Save(sphere.directory), held, wanted if is_named else finished)
    must_extend = is_named and finished != wanted
    if must_extend or device == "cuda" or not _has_products(held, finished):
        with choose_device(*astuple(machine)) as chosen:
            _require_memory(chosen, held, finished)
            if must_extend:
                with writer_for(held, wanted.box) as save:
                    resolve_missing(save, wanted.box, chosen.backend, progress)

    region = asked_region(held.refreshed() if must_extend else held, stem, max_s, max_t)
    if not is_ring(held) and sphere is None:
        sphere = _resolved_sphere(ext, _acting_region(region).box, machine, progress)
    table = _filled_table(ext, held, sphere, region, machine, progress)
    followed = FollowedTable(table, follows=not is_named and max_t is None)
    return Products(followed, partial(lifter_for, machine=machine), ext, sphere)


def asked_region(save: Save, stem: int | None, max_s: int | None, max_t: int | None) -> Region:
    """The finished part of a range. A stem or filtration that the user names must be there."""
    box = save.part(stem, max_s)
    wanted = Region.of_box(save.bottom, box, _checked_degree(save, max_t))
    region = wanted.finished_in(save)
    if stem is not None or max_s is not None or not region.stems:
        for bidegree in wanted if region != wanted else ():
            save.rank(*bidegree)  # raises at the first that is missing
    return region


def _checked_degree(save: Save, max_t: int | None) -> int | None:
    return None if max_t is None else whole_number(max_t, "the last degree", save.bottom)


def _acting_region(region: Region) -> Region:
    """The part of the ring that acts within a module's region. It has at least the unit."""
    return region.moved_to(0) if region.stems else Region(0, (0,))


def _check_sphere(sphere: Save, module: Save, region: Region) -> None:
    """Raise an error unless the ring of this save can act on that region of the module."""
    if is_ring(module):
        raise InputError(f"{module.directory} is a save of the sphere, so it needs no other")
    if not is_ring(sphere) or sphere.profile != module.profile:
        raise InputError(
            f"{sphere.directory} is a save of {sphere.name} over {algebra_name(sphere.profile)}, "
            f"where one of S_2 over {algebra_name(module.profile)} is needed"
        )
    if (needed := _acting_region(region)).finished_in(sphere) != needed:
        raise NotComputedError(
            f"the sphere is needed for {needed}. Extend {sphere.directory} by `actors resolve` "
            f"with --stem {needed.box.stem} --max-s {needed.box.max_s}, or ask for fewer stems."
        )


def _has_products(save: Save, region: Region) -> bool:
    """Whether an earlier run went as far. Then this one need not load the compiler."""
    corner = Bidegree.at_stem(region.box.stem, region.box.max_s)
    return any(corner in box for box in finished_boxes(save))


def _require_memory(device: ComputeDevice, save: Save, region: Region) -> None:
    """Raise an error unless the products of a finished region fit the budget."""
    nbytes = least_lifter_bytes(region.resolution(save)) + table_bytes(save, region)
    device.require(f"computing the products of {save.name} for {region}", 0, nbytes)


def _resolved_sphere(ext: Ext, box: Box, machine: Machine, verbose: bool) -> Ext:
    """The sphere over a module's algebra, in a folder of its save if that can be written."""
    module = load_module("S_2").over(ext.module.profile)
    folder = ext.directory / SPHERE_FOLDER if os.access(ext.directory, os.W_OK) else None
    max_s = min(box.max_s + 1, MAX_FILTRATION)  # names by cell need one more than products do
    return resolve(module, box.stem, max_s, save=folder, progress=verbose, **vars(machine))


def _filled_table(
    ext: Ext, held: Save, sphere: Ext | None, region: Region, machine: Machine, verbose: bool
) -> ProductTable:
    """The table of the ring or, if there is a `sphere`, of the module over that one's ring."""
    ring_region = region if sphere is None else _acting_region(region)
    with ExitStack() as stack:

        @cache
        def lifter() -> "ManyLifter":
            save = held.refreshed()
            ring_save = save if sphere is None else Save(sphere.directory)
            source, reserved = region.resolution(save), table_bytes(save, region)
            return stack.enter_context(
                open_lifter(source, ring_save, ring_region, machine, reserved)
            )

        def build(resolved: Ext, region: Region, ring: ProductTable | None) -> ProductTable:
            with (
                _writable(resolved, verbose) as save,
                showing(f"products of {save.name}", verbose) as display,
            ):
                table = ProductTable(save, region, ring)
                TableBuilder(table, lifter, display.update).run()
                return table

        ring = build(sphere or ext, ring_region, None)
        return ring if sphere is None else build(ext, region, ring)


@contextmanager
def _writable(ext: Ext, verbose: bool) -> Iterator[Save]:
    """The save of a result, open for writing if that is possible."""
    try:
        writer = SaveWriter.open(ext.directory)
    except (SaveInUseError, SaveWriteError):
        if verbose:
            note(f"{ext.directory} is in use or read-only, so new products will not be kept")
    else:
        with writer:
            yield writer
        return
    yield Save(ext.directory)


def lifter_for(table: ProductTable, machine: Machine) -> AbstractContextManager[Lifter]:
    """A lifter for the chain maps of the classes of a full table."""
    source = table.region.resolution(table.save)
    return open_lifter(source, table.ring.save, table.ring.region, machine)
