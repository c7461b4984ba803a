"""Launching the kernels that check d∘d on a card."""

from gpu.backend import CudaBackend
from gpu.checks.kernels import KERNELS
from steenrod.checks.functional.launching import CheckStep
from steenrod.device.backend import Backend


class CudaCheckKernels:
    """The `CheckKernels` of a card."""

    most_pairs, batch_bytes, pairing_threads = 1 << 25, 1 << 30, 1 << 18

    def __init__(self, backend: CudaBackend) -> None:
        self.backend: Backend = backend
        self._device = backend.device
        self._device.prepare(KERNELS.values())

    def run(self, step: CheckStep, count: int, record: int) -> None:
        self._device.run(KERNELS[step], count, record)
