"""How the jobs of a table are assigned to threads.

A job is a number of independent items. It gets whole warps, and each thread of a warp takes a few
items, 32 apart. A table of the first warp of each job lets a thread find its own by bisection.
"""

from gpu.cuda.intrinsics import WARP
from steenrod.jit.decorators import portable
from steenrod.jit.memory import load_i64
from steenrod.jit.search import last_start_within


@portable
def locate(thread: int, first_warps: int, low: int, high: int, each: int) -> tuple[int, int]:
    """The job, among low <= job < high, of a thread that takes `each` items, and its first item."""
    warp = load_i64(first_warps, low) + (thread >> 5)
    low = last_start_within(first_warps, low, high, warp)
    return low, (warp - load_i64(first_warps, low)) * WARP * each + (thread & (WARP - 1))


@portable
def job_and_item(thread: int, starts: int, count: int) -> tuple[int, int]:
    """For a kernel with one item to a thread, whose table gives the first thread of each job."""
    number = last_start_within(starts, 0, count, thread)
    return number, thread - load_i64(starts, number)
