"""Products in Ext over whichever algebra a save has."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple
from functools import partial, wraps
from typing import TYPE_CHECKING, Any

from actors.api import products as classical
from actors.api.derived import Resolved, opened
from actors.api.devices import choose_device
from actors.api.resolving import Machine, checked_machine, resolve
from steenrod.errors import InputError
from steenrod.grading import Box
from steenrod.modp.builtin import sphere_over
from steenrod.modp.module import ModpModule, only_mod_2
from steenrod.modp.names import full_name
from steenrod.results.ext import Ext
from steenrod.results.modp_products import ModpProducts
from steenrod.results.products import Products

if TYPE_CHECKING:
    from steenrod.device.backend import Backend


@wraps(classical.products)
def products(ext: Resolved, *arguments: Any, **options: Any) -> Products | ModpProducts:
    is_classical = not isinstance((ext := opened(ext)).module, ModpModule)
    return (classical.products if is_classical else modp_products)(ext, *arguments, **options)


def modp_products(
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
) -> ModpProducts:
    """What `products` does at an odd prime or over A/τ."""
    module = (ext := opened(ext)).module
    assert isinstance(module, ModpModule)
    # These products are composed on the host, and their lifts are too small to gain from a card.
    machine = checked_machine("cpu" if device == "auto" else device, threads, memory)
    if max_t is not None:
        raise only_mod_2(module.name, module.algebra, "a range by internal degree")
    unit, backend = sphere_over(module.algebra), partial(_backend, machine)
    given = None if sphere is None else opened(sphere)
    if given is not None and (module == unit or given.module != unit):
        raise InputError(
            f"{given.directory} is not needed, or it is not a save of the sphere over "
            f"{full_name(module.algebra)}"
        )
    box = Box(ext.stem, ext.max_s)
    if stem is not None or max_s is not None:
        is_inside = stem is None or stem <= ext.stem
        box = ext._part(ext._save, stem, max_s) if is_inside else module.box(stem, max_s)  # type: ignore[arg-type]
        ext = _holding(ext, box, machine, progress)
    if module == unit:
        return ModpProducts(ext, box, None, backend)
    acting = Box(max(box.stem - module.bottom, 0), box.max_s)
    if given is None:
        folder = (
            ext.directory / classical.SPHERE_FOLDER if os.access(ext.directory, os.W_OK) else None
        )
        given = resolve(unit, *astuple(acting), save=folder, progress=progress, **vars(machine))
    given.ranks(*astuple(acting))  # raises if it lacks any of that
    return ModpProducts(ext, box, ModpProducts(given, acting, None, backend), backend)


def _holding(ext: Ext, box: Box, machine: Machine, progress: bool) -> Ext:
    """The same `Ext`, once its save holds a box as well as its own range."""
    if not ext._save.is_complete(box):
        larger = max(box.stem, ext.stem), max(box.max_s, ext.max_s)
        resolve(ext.module, *larger, save=ext.directory, progress=progress, **vars(machine))
    return ext


@contextmanager
def _backend(machine: Machine) -> Iterator["Backend"]:
    with choose_device(*astuple(machine)) as device:
        yield device.backend
