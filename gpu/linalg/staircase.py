"""Which rows an elimination can leave alone for a while.

In the resolver's matrices a row meets only the targets below its own generator, which are the last
columns. So the first rows are zero in the first columns, and no pivot there changes them.
"""

from collections.abc import Sequence

import numpy as np

from gpu.cuda.intrinsics import QUAD_BITS, QUAD_BYTES, load_quad
from gpu.cuda.kernels import per_thread
from gpu.cuda.runtime import CudaDevice
from gpu.linalg.jobs import GemmJob, load_job
from gpu.linalg.quads import is_nonzero
from steenrod.arrays import Ints, ceil_div
from steenrod.jit.decorators import portable
from steenrod.jit.memory import divide, store_u8

GROUP_ROWS = 256


@portable
def _mark_nonzero(thread: int, jobs: int, number: int, width: int, marks: int, groups: int) -> None:
    """A thread takes one row of one block of columns, and marks the group of that row."""
    job = load_job(jobs, number)
    block, row = divide(thread, job.rows)
    for first in range(block * width, min((block + 1) * width, job.columns), QUAD_BITS):
        if is_nonzero(load_quad(job.a + 8 * row * job.a_stride + first // QUAD_BITS * QUAD_BYTES)):
            store_u8(marks, block * groups + row // GROUP_ROWS, 1)
            return


MARK_NONZERO = per_thread(_mark_nonzero)


def zero_rows_above(device: CudaDevice, table: int, jobs: Sequence[GemmJob], width: int) -> Ints:
    """For each matrix and each block of columns, how many of the first rows are zero there and in
    every earlier block. That is a number of whole groups, and never all the rows."""
    blocks = ceil_div(max(job.columns for job in jobs), width)
    groups = ceil_div(max(job.rows for job in jobs), GROUP_ROWS)
    marks = device.allocate(len(jobs) * blocks * groups)
    device.zero(marks.address, marks.nbytes)
    for number, job in enumerate(jobs):
        threads, own = job.rows * ceil_div(job.columns, width), number * blocks * groups
        device.run(MARK_NONZERO, threads, table, number, width, marks.address + own, groups)
    found = device.download(marks.address, marks.nbytes, np.uint8).reshape(-1, blocks, groups)
    for each, job in zip(found, jobs, strict=True):
        each[:, (job.rows - 1) // GROUP_ROWS] = 1
    first_groups: Ints = np.minimum.accumulate(found.argmax(axis=2), axis=1)
    return GROUP_ROWS * first_groups
