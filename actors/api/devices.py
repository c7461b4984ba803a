"""Choosing what computes. This is the one place that tells a CPU from a card.

Numba and CUDA are imported only when something is asked of a device, since reading results needs
neither.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from functools import cache, cached_property
from typing import TYPE_CHECKING, Self, TypeVar

from actors.console.output import note
from actors.console.sizes import MAX_THREADS, format_bytes
from steenrod.errors import InputError, OutOfMemoryError, SteenrodError, whole_number

if TYPE_CHECKING:
    from gpu.backend import CudaBackend
    from gpu.cuda.runtime import CudaDevice
    from steenrod.checks.functional.launching import CheckKernels
    from steenrod.cpu.backend import CpuBackend
    from steenrod.device.backend import Backend
    from steenrod.linalg.systems import Arithmetic
    from steenrod.maps.free import Multiplier
    from steenrod.maps.horner.kernels import MapKernels

DEVICES = ("auto", "cpu", "cuda")
# If one of these exists, the user may expect a card to be used. The last two are those of WSL.
SIGNS_OF_A_CARD = ("/dev/nvidiactl", "/dev/dxg", "/usr/lib/wsl/lib/libcuda.so.1")

SomeBackend = TypeVar("SomeBackend", bound="Backend")

_note_once = cache(note)  # one command may choose its device several times


class ComputeDevice(ABC):
    """A CPU or a card, and every way to compute on it. Each is made when it is first used.

    The multiplier and the kernels work with the backend's threads and within its budget.
    Use the device in a `with`, which closes the backend.
    """

    def __init__(self, threads: int | None = None, memory: int | None = None) -> None:
        self._threads, self._memory = threads, memory
        self._opened = ExitStack()

    @cached_property
    @abstractmethod
    def backend(self) -> "Backend":
        """What owns the memory, and runs the resolver's job tables."""

    @cached_property
    @abstractmethod
    def multiplier(self) -> "Multiplier":
        """What applies maps by the Milnor product, as the check on Horner's rule."""

    @cached_property
    @abstractmethod
    def map_kernels(self) -> "MapKernels":
        """The kernels that compose maps by Horner's rule, for chain maps and for d2."""

    @cached_property
    @abstractmethod
    def check_kernels(self) -> "CheckKernels":
        """The kernels that test d∘d = 0."""

    @cached_property
    @abstractmethod
    def arithmetic(self) -> "Arithmetic":
        """Products and elimination of matrices that lie on the host."""

    @abstractmethod
    def require(self, what: str, buffer_bytes: int, host_bytes: int) -> int:
        """Check that some work fits the budget, and return how many bytes it leaves to spare.

        It needs `buffer_bytes` from the backend, and `host_bytes` for arrays on the host. The
        OutOfMemoryError starts with `what`.
        """

    @abstractmethod
    def set_aside(self, nbytes: int) -> AbstractContextManager[object]:
        """Within this, the backend leaves so much of the host's memory to the caller's arrays."""

    def _open(self, backend: SomeBackend, host_bytes: int) -> SomeBackend:
        """Close the backend with this device, and let compiling use the host as a run would."""
        from steenrod.device.host import available_cores
        from steenrod.jit.ahead import AHEAD

        AHEAD.allow(self._threads or available_cores(), host_bytes)
        return self._opened.enter_context(closing(backend))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._opened.close()


class Cpu(ComputeDevice):
    """The threads of this machine."""

    @cached_property
    def backend(self) -> "CpuBackend":
        from steenrod.cpu.backend import CpuBackend

        backend = CpuBackend(self._threads, self._memory)
        return self._open(backend, backend.budget)

    @cached_property
    def multiplier(self) -> "Multiplier":
        from steenrod.checks.milnor.multiplier import CpuMultiplier

        return CpuMultiplier(self.backend)

    @cached_property
    def map_kernels(self) -> "MapKernels":
        from steenrod.maps.horner.cpu_kernels import CpuMapKernels

        return CpuMapKernels(self.backend)

    @cached_property
    def check_kernels(self) -> "CheckKernels":
        from steenrod.checks.functional.launching import CpuCheckKernels

        return CpuCheckKernels(self.backend)

    @cached_property
    def arithmetic(self) -> "Arithmetic":
        from steenrod.linalg.systems import CpuArithmetic

        return CpuArithmetic()

    def require(self, what: str, buffer_bytes: int, host_bytes: int) -> int:
        if (spare := self.backend.memory - buffer_bytes - host_bytes) < 0:
            raise self.backend.too_large(what, buffer_bytes + host_bytes)
        return spare

    @contextmanager
    def set_aside(self, nbytes: int) -> Iterator[None]:
        from steenrod.arrays import WORD_BYTES

        # The buffer counts against the budget. It is never touched, so it takes no real memory.
        _buffer = self.backend.allocate(nbytes // WORD_BYTES)
        yield


class Gpu(ComputeDevice):
    """A card, and the threads of its host, which plan the work."""

    def __init__(
        self, card: "CudaDevice", threads: int | None = None, memory: int | None = None
    ) -> None:
        super().__init__(threads, memory)
        self.card = card

    @cached_property
    def backend(self) -> "CudaBackend":
        from gpu.backend import CudaBackend

        backend = CudaBackend(self.card, self._threads, self._memory)
        return self._open(backend, backend.host_memory)

    @cached_property
    def multiplier(self) -> "Multiplier":
        from gpu.checks.milnor import CudaMultiplier

        return CudaMultiplier(self.backend)

    @cached_property
    def map_kernels(self) -> "MapKernels":
        from gpu.maps.horner import CudaMapKernels

        return CudaMapKernels(self.backend)

    @cached_property
    def check_kernels(self) -> "CheckKernels":
        from gpu.checks.launching import CudaCheckKernels

        return CudaCheckKernels(self.backend)

    @cached_property
    def arithmetic(self) -> "Arithmetic":
        from gpu.linalg.arithmetic import CudaArithmetic

        return CudaArithmetic(self.card)

    def require(self, what: str, buffer_bytes: int, host_bytes: int) -> int:
        backend = self.backend
        if buffer_bytes > backend.memory:
            raise backend.too_large(what, buffer_bytes)
        if host_bytes > backend.host_memory:
            raise OutOfMemoryError(
                f"{what} needs {format_bytes(host_bytes)} of the host's memory, where it can have "
                f"{format_bytes(backend.host_memory)}: ask for a smaller range"
            )
        return min(backend.memory - buffer_bytes, backend.host_memory - host_bytes)

    def set_aside(self, nbytes: int) -> AbstractContextManager[object]:
        return nullcontext()  # the backend's budget is for the card


def choose_device(
    device: str = "auto", threads: int | None = None, memory: int | None = None
) -> ComputeDevice:
    """The device that `--device`, `--threads` and `--memory` ask for."""
    check_request(device, threads, memory)
    card = open_card(device)
    return Cpu(threads, memory) if card is None else Gpu(card, threads, memory)


def check_request(device: str, threads: int | None, memory: int | None) -> None:
    """Raise an InputError if these cannot describe a device."""
    if device not in DEVICES:
        raise InputError(f"the device must be one of {', '.join(DEVICES)}, not {device!r}")
    if threads is not None:
        whole_number(threads, "the number of threads", 1, MAX_THREADS)
    if memory is not None:
        whole_number(memory, "the memory, unless it is a size such as '16G',", 1)


def open_card(device: str) -> "CudaDevice | None":
    """The card to use, or None for the CPU.

    If there is no usable card, `cuda` raises an error that says why. `auto` says why on stderr,
    unless nothing suggests that the machine has one.
    """
    if device == "cpu":
        return None
    from gpu.cuda.runtime import open_device

    try:
        return open_device()
    except SteenrodError as error:
        if device == "cuda":
            raise
        if any(map(os.path.exists, SIGNS_OF_A_CARD)):
            _note_once(f"using the CPU, since the GPU is unusable: {error}")
        return None


def open_backend(
    device: str = "auto", threads: int | None = None, memory: int | None = None
) -> "Backend":
    """The backend of `choose_device`, for a caller that needs nothing else and will close it."""
    return choose_device(device, threads, memory).backend
