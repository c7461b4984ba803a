"""A worker's side of d2."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from actors.workloads.d2.packing import Stacks
from actors.workloads.d2.workload import TERMS, D2Task
from actors.workloads.derived.runner import DerivedRunner
from actors.workloads.interface import WorkerDevice
from actors.workloads.resolution.calibration import KNOWN_RANGE, resolve_known_range
from actors.workloads.resolution.feed import ReceivedResolution
from actors.workloads.resolution.messages import BoxToResolve
from protocol.messages import typed
from steenrod.arrays import Words
from steenrod.grading import Box
from steenrod.modules.lookup import load_module
from steenrod.modules.module import Module
from steenrod.resolution.finished import Finished
from steenrod.secondary.memory import degree_needed, product_need
from steenrod.secondary.steps import D2Steps
from steenrod.secondary.structure import secondary_structures

HOST_SHARE = 1 / 8  # of the memory that the products leave, for terms or a component
KNOWN_D2_RANGE = Box(KNOWN_RANGE.stem, 6)


class D2Runner(DerivedRunner):
    """Find terms and components, over the filtrations that the worker has been sent."""

    def __init__(self, problem: Any, device: WorkerDevice) -> None:
        problem = typed(problem, BoxToResolve)
        self._module, self._box = Module.from_json(problem.module), Box(problem.stem, problem.max_s)
        super().__init__([ReceivedResolution(self._module.bottom, problem.rule)])
        self._device = device
        self._steps: D2Steps | None = None

    def drop_caches(self) -> None:
        self._steps = None

    def compute(self, task: D2Task, given: Sequence[Words]) -> list[Words]:
        """A component is given the one below it, and its terms if the save has them."""
        steps = self._steps or self._new_steps(self._module, self._box, self.received[0])
        self._steps = steps
        device, module, k = self._device, self._module, task.start
        need = product_need(device.backend, degree_needed(module, self._box))
        spare = device.require(f"d2 to stem {self._box.stem}", *need)
        with device.set_aside(int(HOST_SHARE * spare)):
            if task.kind == TERMS:
                sent = (steps.terms_to_send(each, task.stop - 1) for each in task.components)
                return [Stacks(1, {t: x[None] for t, x in each.items()}).packed() for each in sent]
            steps.release_below(k)
            if k == 0:
                kernels = device.backend, device.map_kernels
                structures = secondary_structures(module, self.received[0], *kernels)
                return [Stacks(1 + structures.choices, steps.first_component(structures)).packed()]
            (layers, below), *saved = map(Stacks.unpack, given)
            if saved:
                terms = steps.received_terms(k, {t: x[0] for t, x in saved[0].by_degree.items()})
            else:
                terms = steps.terms(k, k)
            return [Stacks(layers, steps.component(k, layers, below, terms)).packed()]

    def known_range(self) -> list[Words]:
        device, sphere, box = self._device, load_module("S_2"), KNOWN_D2_RANGE
        finished = resolve_known_range(device.backend)
        steps, units = self._new_steps(sphere, box, finished), []
        structures = secondary_structures(sphere, finished, device.backend, device.map_kernels)
        stacks = steps.first_component(structures)
        for k in range(1, box.max_s + 1):
            stacks = steps.component(k, 1, stacks, steps.terms(k, box.max_s))
            for t, stack in sorted(stacks.items()):
                units.append(stack[0, :, stack.shape[2] - finished.rank(k, t - 1) :].ravel())
        return [np.concatenate(units)]

    def _new_steps(self, module: Module, box: Box, finished: Finished) -> D2Steps:
        return D2Steps(module, box, finished, self._device.backend, self._device.map_kernels)
