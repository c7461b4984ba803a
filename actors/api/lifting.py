"""Lifting into the resolution in a save, which products, maps and d2 share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple
from typing import TYPE_CHECKING

from actors.api.devices import ComputeDevice, choose_device
from actors.api.resolving import Machine
from steenrod.arrays import Words
from steenrod.errors import ResidualError
from steenrod.grading import Box
from steenrod.maps.chain_maps import RowsByDegree
from steenrod.maps.lifter import Lift, least_lifter_bytes
from steenrod.maps.resolutions import FreeResolution
from steenrod.ring.region import Region
from steenrod.save.reader import Save

if TYPE_CHECKING:
    from steenrod.maps.many.lifter import ManyLifter
    from steenrod.resolution.engine import Engine

LIFTER_SHARE = 1 / 4  # of the budget, for differentials and chain maps; the rest is for the lifts


def lift_into(save: Save, box: Box, device: ComputeDevice) -> Lift:
    """The function that solves d u = y in a finished box of a save."""
    return _engine_and_lift(save, box, device)[1]


def _engine_and_lift(save: Save, box: Box, device: ComputeDevice) -> tuple["Engine", Lift]:
    from steenrod.resolution.engine import Engine

    engine = Engine(save.module, box, save, device.backend)

    def lift(s: int, boundaries: RowsByDegree) -> dict[int, Words]:
        try:
            with device.backend.phase("lifts"):
                return engine.lift(s, boundaries)
        except ResidualError as error:
            raise ResidualError(
                f"{error}, so a save or this machine is faulty. Run `actors verify --deep` on each "
                f"save in use, such as {save.directory}; `actors resolve` then repairs it."
            ) from error

    return engine, lift


@contextmanager
def open_lifter(
    source: FreeResolution, target: Save, region: Region, machine: Machine, reserved: int = 0
) -> Iterator["ManyLifter"]:
    """A lifter of maps from `source` into a region of a save. The caller holds `reserved` bytes."""
    from steenrod.maps.horner.many_maps import Composer
    from steenrod.maps.many.lifter import ManyLifter

    with choose_device(*astuple(machine)) as device:
        least = reserved + least_lifter_bytes(source)
        share = int(LIFTER_SHARE * device.require("lifting these chain maps", 0, least))
        engine, lift = _engine_and_lift(target, region.box, device)
        composer = Composer(engine.tables, device.map_kernels)
        with device.set_aside(least + share):
            yield ManyLifter(region.resolution(target), lift, composer, share)
