"""Choosing where Milnor products are computed."""

from actors.devices import check_request
from gpu.milnor.multiplier import CudaMultiplier
from gpu.runtime import open_device
from steenrod.cpu.crew import available_cores
from steenrod.errors import SteenrodError
from steenrod.milnor.free import Multiplier
from steenrod.milnor.multiplier import CpuMultiplier


def open_multiplier(device: str = "auto", threads: int | None = None) -> Multiplier:
    """The device is chosen as by `open_backend`."""
    check_request(device, threads, None)
    if device != "cpu":
        try:
            return CudaMultiplier(open_device())
        except SteenrodError:
            if device == "cuda":
                raise
    return CpuMultiplier(threads or available_cores())
