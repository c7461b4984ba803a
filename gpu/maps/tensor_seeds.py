"""The seeds of many maps on the tensor cores. steenrod/maps/horner/many_jobs.py has the words.

A warp takes 16 seeds of one map: eight elements g, each with two outer monomials w of one degree.
It reads the table transposed, so that the terms of each column are whole words.
"""

from typing import Any, NamedTuple

from gpu.cuda.intrinsics import WARP, block_x, thread_index
from gpu.cuda.kernels import Kernel, cooperative
from gpu.cuda.tensor_cores import MMA_ARCHITECTURES, shift_in_parities
from steenrod.arrays import word_count
from steenrod.device.views import after
from steenrod.jit.decorators import portable_variant
from steenrod.jit.memory import divide, load_i64, store_i32
from steenrod.jit.records import reader
from steenrod.jit.search import last_start_within
from steenrod.maps.horner.many_jobs import first_seed, read_block, read_map, read_seeds, share_of

BLOCK_WARPS = 8
GROUP = 8  # elements
TILE, SPAN = 128, 512  # columns: those of one pass over the terms, and those of one warp


class TurnedTable(NamedTuple):
    """The transpose of one block's table."""

    address: int
    rows: int
    stride: int


_read_turned = reader(TurnedTable)


def seed_kernel(name: str, shift_in: Any) -> Kernel:
    """The kernel, given the instruction. Tests give one for the CPU."""

    def half_words(
        table: TurnedTable, tile: int, length: int, first: int, second: int
    ) -> tuple[int, int]:
        """The thread's 32 columns of its two seeds, whose coefficients lie at these addresses."""
        lane = thread_index() & (WARP - 1)
        column, steps = tile + 32 * (lane >> 3) + (lane >> 2 & 1), (table.rows - tile + 1) >> 1
        one, two, steps = 0, 0, min(steps, 16)
        for quad in range(0, length, 4):
            word, low, high = quad + (lane & 3), 0, 0
            a, b = (load_i64(first, word), load_i64(second, word)) if word < length else (0, 0)
            place = after(table.address, min(column, table.rows - 1) * table.stride + word)
            last = after(table.address, (table.rows - 1) * table.stride + word)
            for _ in range(steps):
                low, high = shift_in(a, b, load_i64(place, 0), low, high)
                place = min(after(place, 2 * table.stride), last)
            one, two = one ^ low, two ^ high
        return one >> 32 - 2 * steps, two >> 32 - 2 * steps

    columns = portable_variant(half_words, name)

    def seed(address: int, first_warp: int, first_group: int, tables: int, warps: int) -> None:
        """`first_warp` is by [t, degree of w], and `first_group` like the tables named `first`."""
        task, lane = read_seeds(address, 0), thread_index() & (WARP - 1)
        warp = block_x() * BLOCK_WARPS + (thread_index() >> 5)
        if warp >= warps:
            return
        job = last_start_within(first_warp, 0, task.size * task.size, warp)
        t, e = divide(job, task.size)
        first_w, stop_w = load_i64(task.outer_first, e), load_i64(task.outer_first, e + 1)
        groups = after(first_group, (t + e) * (task.map_count + 1))
        item, pair = divide(warp - load_i64(first_warp, job), (stop_w - first_w + 1) >> 1)
        span, group = divide(item, load_i64(groups, task.map_count))
        number = last_start_within(groups, 0, task.map_count, group)
        result, count = share_of(task, task.first_result, t + e, number)
        row, terms = share_of(task, task.first_term, t, number)

        # Past the last element or monomial, a thread repeats the last, and writes the same again.
        g = min((group - load_i64(groups, number)) * GROUP + (lane >> 2), count - 1)
        w, other = 2 * pair, min(2 * pair + 1, stop_w - first_w - 1)
        f, block, length = (
            read_map(task.maps, number),
            read_block(task.blocks, t),
            word_count(terms),
        )
        given = load_i64(f.coefficients, (t + e + f.shift) * f.columns + e) if terms else 0
        first, second = (
            after(given, (w * count + g) * length),
            after(given, (other * count + g) * length),
        )
        one = after(block.sums, (first_seed(task, t, first_w + w) + result + g) * block.stride)
        two = after(block.sums, (first_seed(task, t, first_w + other) + result + g) * block.stride)
        whole = _read_turned(tables, t)
        table = TurnedTable(after(whole.address, row >> 6), whole.rows, whole.stride)
        for tile in range(span * SPAN, min((span + 1) * SPAN, table.rows), TILE):
            low, high = columns(table, tile, length, first, second)
            half = (tile >> 5) + (lane & 3)
            if 32 * half < table.rows:
                store_i32(one, half, low)
                store_i32(two, half, high)

    body = portable_variant(seed, name)
    return cooperative(body, BLOCK_WARPS * WARP, 0, 3, MMA_ARCHITECTURES)


TENSOR_SEEDS = seed_kernel("", shift_in_parities)
