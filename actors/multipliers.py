"""Choosing where Milnor products are computed."""

from actors.devices import check_request, open_card
from gpu.milnor.multiplier import CudaMultiplier
from steenrod.cpu.cores import available_cores
from steenrod.milnor.free import Multiplier
from steenrod.milnor.multiplier import CpuMultiplier


def open_multiplier(device: str = "auto", threads: int | None = None) -> Multiplier:
    check_request(device, threads, None)
    card = open_card(device)
    return CpuMultiplier(threads or available_cores()) if card is None else CudaMultiplier(card)
