"""A worker's side of products."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from actors.workloads.derived.runner import DerivedRunner
from actors.workloads.interface import WorkerDevice
from actors.workloads.products.packing import unpack_wanted
from actors.workloads.products.workload import ProductsTask
from actors.workloads.resolution.calibration import KNOWN_RANGE, resolve_known_range
from actors.workloads.resolution.feed import ReceivedResolution
from actors.workloads.resolution.messages import BoxToResolve
from protocol.messages import typed
from steenrod.arrays import Words
from steenrod.grading import Box
from steenrod.maps.horner.many_maps import Composer
from steenrod.maps.many.lifter import ManyLifter
from steenrod.maps.resolutions import FreeResolution
from steenrod.maps.wanted import WantedProducts, as_rows
from steenrod.modules.lookup import load_module
from steenrod.modules.module import Module
from steenrod.resolution.finished import Finished
from steenrod.resolution.stages import StagedEngine
from steenrod.ring.work import MapCosts, cut_into_batches

LIFTER_SHARE = 1 / 4  # of the budget, for the rows that pass through the host to be swept
# The known range has the products of d0 with d0, e0 and g.
KNOWN_PRODUCTS = WantedProducts(
    np.array([(4, 18)]), as_rows([1], 1), np.array([(0, 4, t, 0) for t in (18, 21, 24)])
)


class ProductsRunner(DerivedRunner):
    """Lift chain maps from the first resolution of the problem into the last, of the sphere."""

    def __init__(self, problem: Any, device: WorkerDevice) -> None:
        problems = typed(problem, list[BoxToResolve])
        modules = [Module.from_json(each.module) for each in problems]
        boxes = [Box(each.stem, each.max_s) for each in problems]
        pairs = zip(modules, problems, strict=True)
        super().__init__([ReceivedResolution(module.bottom, x.rule) for module, x in pairs])
        self._first = modules[0], boxes[0], self.received[0]
        self._sphere = modules[-1], boxes[-1], self.received[-1]
        self._device = device
        self._share = int(LIFTER_SHARE * device.backend.memory)
        self._ready: tuple[ManyLifter, FreeResolution, MapCosts] | None = None

    def drop_caches(self) -> None:
        self._ready = None

    def compute(self, task: ProductsTask, given: Sequence[Words]) -> list[Words]:
        if self._ready is None:
            lifter = self._lifter(*self._sphere)
            source = lifter.target if len(self.received) == 1 else _resolution(*self._first)
            self._ready = lifter, source, MapCosts(source, lifter.target, lifter.kind)
        (lifter, source, costs), wanted = self._ready, unpack_wanted(given)
        with self._device.set_aside(self._share):
            batches = cut_into_batches(costs, wanted, lifter.batch_bytes, lifter.source_bytes)
            return [np.concatenate([lifter.all_products(source, x).ravel() for x in batches])]

    def known_range(self) -> list[Words]:
        sphere = load_module("S_2"), KNOWN_RANGE, resolve_known_range(self._device.backend)
        return [self._lifter(*sphere).all_products(_resolution(*sphere), KNOWN_PRODUCTS).ravel()]

    def _lifter(self, module: Module, box: Box, finished: Finished) -> ManyLifter:
        engine = StagedEngine(module, box, finished, self._device.backend)
        composer = Composer(engine.tables, self._device.map_kernels)
        return ManyLifter(_resolution(module, box, finished), engine.lift, composer, self._share)


def _resolution(module: Module, box: Box, finished: Finished) -> FreeResolution:
    return FreeResolution(finished, module.profile, module.bottom, [box.stem] * (box.max_s + 1))
