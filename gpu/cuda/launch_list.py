"""Launches that are listed once, and queued many times by compiled code.

From Python each launch holds the GIL for longer than a small kernel runs, so several threads could
not keep their streams busy.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpu.cuda.kernels import Kernel
from gpu.cuda.runtime import CudaDevice
from steenrod.arrays import Ints
from steenrod.device.views import after
from steenrod.jit.decorators import kernel
from steenrod.jit.records import address_of, keep_alive
from steenrod.jit.threads import call_c_function


class KernelLaunch(NamedTuple):
    """A cooperative kernel, its grid of blocks, and all its arguments but the first."""

    kernel: Kernel
    grid: tuple[int, int]
    arguments: tuple[int, ...]

    def queue(self, device: CudaDevice, first_argument: int) -> None:
        device.launch(self.kernel, self.grid, first_argument, *self.arguments)


@kernel
def _queue(launch: int, stream: int, kernels: Ints, grids: Ints, arguments: Ints) -> int:
    """Call the driver's function `launch` for each row of `grids`, and return its last status.

    Such a row has a kernel's number, a width and a height. A row of `kernels` has that kernel's
    handle, its threads in a block and its bytes of shared memory.
    """
    pointers, zero, one = np.empty_like(arguments[0]), np.int64(0), np.int64(1)
    status = zero
    for i in range(len(grids)):
        number, width, height = grids[i]
        function, threads, shared_bytes = kernels[number]
        for place in range(len(pointers)):
            pointers[place] = after(address_of(arguments[i]), place)
        shape = width, height, one, threads, one, one, shared_bytes
        call = (function,) + shape + (stream, address_of(pointers), zero)  # noqa: RUF005
        status = call_c_function(launch, call) & 0xFFFFFFFF
        if status:
            break
    keep_alive(pointers)
    return int(status)


class LaunchList:
    """Some launches that have the same first argument, which is given when they are queued."""

    def __init__(self, launches: Sequence[KernelLaunch]) -> None:
        self._kernels = list(dict.fromkeys(each.kernel for each in launches))
        self._grids = np.array([(self._kernels.index(k), *grid) for k, grid, _ in launches])
        self._arguments = np.zeros((len(launches), max(k.arity for k in self._kernels)), np.int64)
        for row, each in zip(self._arguments, launches, strict=True):
            row[1 : each.kernel.arity] = each.arguments

    def queue(self, device: CudaDevice, first_argument: int) -> None:
        kernels = np.array([(device.function(k), k.block, k.shared_bytes) for k in self._kernels])
        driver, arguments = device.driver, self._arguments.copy()
        arguments[:, 0] = first_argument
        device.launched.update(self._kernels)
        launch = driver.address_of("cuLaunchKernel")
        if status := _queue(launch, device.stream, kernels, self._grids, arguments):
            raise driver.error("cuLaunchKernel", status)
