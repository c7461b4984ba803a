"""The kernels on residues in a whole resolution, on a card and on the CPU."""

from contextlib import closing

from gpu.backend import CudaBackend
from gpu.cuda.runtime import CudaDevice
from steenrod.cpu.backend import CpuBackend
from steenrod.device.backend import Backend
from steenrod.either import engine_for, load_module, windows_for
from steenrod.grading import Box
from steenrod.resolution.finished import InMemory


def window_checksums(backend: Backend, name: str, box: Box) -> list[str]:
    """Resolve the module with this name in memory, and return the checksum of each window."""
    module, finished, checksums = load_module(name), InMemory(), []
    engine = engine_for(module, box, finished, backend)
    for window in windows_for(module, box, lambda s, t: False, ""):
        found = engine.resolve_window(window)
        checksums.append(found.checksum)
        for t, rows in found.items():
            finished.add(window.s, t, rows)
    return checksums


def resolutions_agree(device: CudaDevice, name: str, stem: int, max_s: int) -> bool:
    """Whether the card finds the differentials that the CPU finds."""
    box = Box(stem, max_s)
    with closing(CudaBackend(device, 1)) as card, closing(CpuBackend(1)) as host:
        return window_checksums(card, name, box) == window_checksums(host, name, box)
