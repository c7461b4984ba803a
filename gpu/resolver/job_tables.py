"""Launching job tables that NumPy writes, and the arithmetic of their sizes."""

from typing import NamedTuple

import numpy as np

from gpu.cuda.kernels import Kernel
from gpu.cuda.runtime import CudaDevice
from steenrod.arrays import WORD_BYTES, Ints, starts


class Launch(NamedTuple):
    """A job table, and how many threads or blocks each job takes."""

    jobs: Ints
    sizes: Ints

    def run(self, device: CudaDevice, kernel: Kernel, *arguments: int) -> None:
        """Queue a kernel of the jobs, the start of each, their number, and these arguments."""
        bounds = starts(self.sizes)
        if total := int(bounds[-1]):
            table = device.upload(np.append(self.jobs, bounds))
            given = table.address, table.address + WORD_BYTES * self.jobs.size, len(self.jobs)
            if kernel.cooperates:
                device.launch(kernel, (total, 1), *given, *arguments)
            else:
                device.run(kernel, total, *given, *arguments)


def groups(counts: Ints, size: Ints | int) -> Ints:
    """How many groups of this size hold each of these counts."""
    return np.floor_divide(counts + size - 1, size, dtype=np.int64)


def offsets_of(sizes: Ints) -> tuple[Ints, int]:
    """Where things of these sizes start if they follow one another, and their total."""
    return np.cumsum(sizes) - sizes, int(sizes.sum())
