"""A small range of Ext, computed on one thread and thrown away, to find a class that is named."""

import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import cast

from steenrod.cpu.backend import CpuBackend
from steenrod.errors import InputError
from steenrod.grading import Bidegree, Box
from steenrod.maps.element import MilnorElement
from steenrod.maps.horner.cpu_kernels import CpuMapKernels
from steenrod.maps.horner.many_maps import Composer
from steenrod.maps.many.lifter import ManyLifter
from steenrod.modules.attaching import AttachingClass
from steenrod.modules.module import Module
from steenrod.resolution.engine import Engine
from steenrod.resolution.windows import windows
from steenrod.results.classes import ExtClass
from steenrod.results.ext import Ext, open_save
from steenrod.results.products import Products
from steenrod.ring.build import TableBuilder
from steenrod.ring.expressions import parse
from steenrod.ring.following import FollowedTable
from steenrod.ring.region import Region
from steenrod.ring.table import ProductTable
from steenrod.save.reader import Save
from steenrod.save.writer import SaveWriter

_LIFTER_BYTES = 256 << 20


def check_spelling(name: str) -> None:
    """Refuse text that is no class in any range, before any work is done."""
    parse(name)


@contextmanager
def small_ext(module: Module, box: Box) -> Iterator[Ext]:
    """The module's Ext in a box, in the basis that `resolve` gives."""
    with tempfile.TemporaryDirectory(prefix="steenrod-") as folder:
        with closing(CpuBackend(1)) as backend, SaveWriter.start(Path(folder), module, box) as save:
            engine = Engine(module, box, save, backend)
            for window in windows(module, box, save.is_finished):
                for t, rows in engine.resolve_window(window).items():
                    save.add(window.s, t, rows)
        yield open_save(folder)


@contextmanager
def small_products(module: Module, box: Box) -> Iterator[Products]:
    """The module's Ext in a box, with the names that `products` gives."""
    unit = Module("S_2", (0,), ("x0",), {}, module.profile)
    ring_box = Box(box.stem - module.bottom, box.max_s)
    taller = Box(ring_box.stem, box.max_s + 1)  # for the names by cell
    with (
        small_ext(module, box) as ext,
        nullcontext(ext) if module.is_sphere else small_ext(unit, taller) as sphere,
        closing(CpuBackend(1)) as backend,
    ):
        ring_save, ring_region = Save(sphere.directory), Region.of_box(0, ring_box)
        engine = Engine(ring_save.module, ring_box, ring_save, backend)
        composer = Composer(engine.tables, CpuMapKernels(backend))
        lifter = ManyLifter(ring_region.resolution(ring_save), engine.lift, composer, _LIFTER_BYTES)
        table = ProductTable(ring_save, ring_region, None)
        TableBuilder(table, lambda: lifter, lambda *_: None).run()
        if sphere is not ext:
            table = ProductTable(Save(ext.directory), Region.of_box(module.bottom, box), table)
            TableBuilder(table, lambda: lifter, lambda *_: None).run()
        followed, acting = FollowedTable(table, follows=False), None if sphere is ext else sphere
        yield Products(followed, lambda _: nullcontext(lifter), ext, acting)


def attaching_class(ext: Ext, x: ExtClass, name: str) -> AttachingClass:
    """What its cofibre needs to know of a class in `ext`."""
    if not x:
        return AttachingClass(name, 0, 0, ())
    place, coordinates = Bidegree.at_stem(x.n, x.s), x.coordinates
    if x.s >= 2 and len(coordinates) > 1 and Save(ext.directory).manifest.imported:
        raise InputError(
            f"the save {ext.directory} was imported, so the basis at {place} is another program's: "
            "give the module and the name of the class"
        )
    return class_of_generators(ext, place, coordinates, name)


def class_of_generators(
    ext: Ext, place: Bidegree, coordinates: tuple[int, ...], name: str
) -> AttachingClass:
    """The class that has these values on the generators of a bidegree."""
    if place.s >= 2:
        return AttachingClass(name, *place, coordinates)
    cells = {cell: k for k, cell in enumerate(ext.module.cell_names)}
    stems = range(ext.module.bottom, place.n + 1)
    lowest = [g for n in stems for g in ext.generators(n, 0)]
    generators = [sum(1 << cells[str(cell)] for cell in ext.differential(*g)) for g in lowest]
    numbers: dict[object, int] = {g: k for k, g in enumerate(lowest)}
    relations = [
        frozenset(
            (numbers[g], monomial)
            for g, coefficient in ext.differential(*relation).items()
            for monomial in cast(MilnorElement, coefficient).words
        )
        for n in (stems if place.s else ())
        for relation in ext.generators(n, 1)
    ]
    return AttachingClass(name, *place, coordinates, tuple(generators), tuple(relations))
