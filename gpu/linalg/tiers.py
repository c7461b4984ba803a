"""Which GEMM kernel a card uses, and how each is launched."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from gpu.cuda.launch_list import KernelLaunch
from gpu.cuda.runtime import CudaDevice
from gpu.linalg import gemm_mma, gemm_plain
from gpu.linalg.gemm_mma import GEMM_MMA
from gpu.linalg.gemm_plain import GEMM_PLAIN
from gpu.linalg.gemm_wgmma import GEMM_WGMMA, launch_wgmma
from gpu.linalg.jobs import TILE_COLUMNS, GemmColumns, GemmJob, job_address
from steenrod.errors import InputError

TIERS = {"wgmma": GEMM_WGMMA, "mma": GEMM_MMA, "plain": GEMM_PLAIN}  # the fastest first

# wgmma takes one job a launch and a long time over each tile, so it needs large, deep products.
WGMMA_DEPTH = 4096
WGMMA_AREA = 1 << 24
LONGEST_SPAN = 16


def available_tiers(device: CudaDevice) -> list[str]:
    return [name for name, kernel in TIERS.items() if device.architecture in kernel.architectures]


@contextmanager
def forced(device: CudaDevice, tier: str | None) -> Iterator[None]:
    """Send every GEMM on the device to one tier, whatever its shape.

    Only the shallow products of an elimination stay in a `batch_tier`.
    """
    if tier is not None and tier not in available_tiers(device):
        names = ", ".join(available_tiers(device))
        raise InputError(f"The {device.name} has no GEMM tier '{tier}'. It has: {names}.")
    previous, device.forced_tier = device.forced_tier, tier
    try:
        yield
    finally:
        device.forced_tier = previous


def batch_tier(device: CudaDevice) -> str:
    """The fastest tier that takes many small jobs in one launch."""
    return "mma" if "mma" in available_tiers(device) and device.forced_tier != "plain" else "plain"


def batch_launch(
    tier: str, processors: int, jobs: int, rows: int, window: GemmColumns
) -> KernelLaunch:
    """The launch in a `batch_tier` for so many jobs, of which the tallest has so many rows."""
    if tier == "plain":
        down = -(-rows // gemm_plain.TILE_ROWS)
        return KernelLaunch(GEMM_PLAIN, (down * window.tiles, jobs), (*window, down))
    # A long span hides the start of each block, but there must be blocks for several waves.
    tiles = -(-rows // gemm_mma.TILE_ROWS)
    per_processor = tiles * window.tiles * jobs / processors
    span = max(1, min(round(per_processor**0.5), LONGEST_SPAN * 1024 // window.depth))
    span = min(span, LONGEST_SPAN)
    down = -(-tiles // span)
    return KernelLaunch(GEMM_MMA, (down * window.tiles, jobs), (*window, down, span))


def launch_gemm(
    device: CudaDevice, table: int, jobs: Sequence[GemmJob], window: GemmColumns
) -> None:
    """Queue these jobs, whose copy on the card is at `table`."""
    rows = [job.rows for job in jobs]
    area = sum(rows) * window.tiles * TILE_COLUMNS
    is_large = window.depth >= WGMMA_DEPTH and area >= WGMMA_AREA * len(jobs)
    tier = device.forced_tier or (available_tiers(device)[0] if is_large else batch_tier(device))
    if tier == "wgmma":
        for index, job in enumerate(jobs):
            launch_wgmma(device, job_address(table, index), job, window)
        return
    batch_launch(tier, device.processors, len(jobs), max(rows), window).queue(device, table)
