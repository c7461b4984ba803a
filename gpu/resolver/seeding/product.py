"""Multiplying the coefficients by the multiples, and turning the results into lanes.

A block of threads transposes 256 columns of a part of the table into its shared memory, and streams
the rows of the left factor past them. A result is stored in *slices*: each has 32 monomials, as
one half word for each lane.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from gpu.cuda.intrinsics import (
    QUAD_BYTES,
    WARP,
    barrier,
    block_x,
    copy_waiter,
    load_pair,
    load_quad,
    set_shared_word,
    start_copy,
    thread_index,
    transposed_halves,
)
from gpu.cuda.kernels import Kernel, cooperative, per_thread
from gpu.cuda.tensor_cores import (
    MMA_ARCHITECTURES,
    PAIR_BYTES,
    WIDE_GROUPS,
    add_wide_counts,
    no_wide_counts,
    wide_parities,
)
from gpu.resolver.items import job_and_item
from gpu.resolver.seeding.rows import (
    GROUP_QUAD_BYTES,
    GROUP_ROWS,
    HELD_QUADS,
    first_quad_of,
    place_in_list,
    quad_count,
)
from gpu.resolver.transpose import for_each, read_columns
from steenrod.arrays import ceil_div, word_count
from steenrod.device.jobs import transposition
from steenrod.device.views import bits_below, strided
from steenrod.jit.decorators import portable, portable_variant
from steenrod.jit.memory import divide, load_i64, load_u32, shift_down, store_i32, store_i64
from steenrod.jit.records import reader
from steenrod.jit.search import last_start_within

THREADS = 4 * WARP  # two warps across a tile, and two down
TILE_HALVES = 8  # half words of columns
MOST_ROWS = 2048  # for one block of threads
SIDE_BYTES = PAIR_BYTES * WIDE_GROUPS // 2  # one quad of the columns that one warp takes
HELD_QUAD_BYTES = 2 * SIDE_BYTES
# After the columns, shared memory has a ring for the rows. Each slot has 16 bytes for each thread.
RING, SLOTS, SLOT_BYTES = HELD_QUADS * HELD_QUAD_BYTES, 4, 16 * THREADS
READ_AHEAD_BYTES = SLOTS * GROUP_QUAD_BYTES  # past the end of a left factor

_await_oldest_slot, _await_all_slots = copy_waiter(SLOTS - 1), copy_waiter(0)


class SeedProduct(NamedTuple):
    """A left factor times a part of the table. The columns are counted in half words."""

    left: int
    rows: int
    terms: int
    lanes: int  # the address of a `LaneList`'s items
    right: int
    right_stride: int
    halves: int  # for all the targets
    halves_each: int
    slices: int  # the address of the first
    slice_count: int
    slice_lanes: int
    span: int  # how many tiles of columns one block of threads takes


class SlicedSeed(NamedTuple):
    """Slices that become the lanes of a block. Each has room for whole words of lanes."""

    slices: int
    rows: int
    lanes: int
    target: int
    target_stride: int


_read_product, _read_sliced = reader(SeedProduct), reader(SlicedSeed)


@portable
def _hold_column(context: tuple[int, tuple[int, ...]], i: int) -> int:
    """Column i of a half word goes to group i // 2, so that a thread's 32 results are adjacent."""
    first, words = context
    set_shared_word(first + (i >> 2) * PAIR_BYTES + (i & 1) * 64 + (i & 2) * 4, words[i])
    return 0


_hold_columns = for_each(_hold_column, 32)


@portable
def _hold(job: SeedProduct, tile: int, first_quad: int) -> None:
    """Transpose a tile's next HELD_QUADS into shared memory. What lies past its ends is junk."""
    half, source = (
        thread_index() & (TILE_HALVES - 1),
        strided(job.right, job.terms, job.right_stride),
    )
    stop = min(word_count(job.terms) - 4 * first_quad, 4 * HELD_QUADS)
    if tile * TILE_HALVES + half < job.halves:
        for word in range(thread_index() // TILE_HALVES, stop, THREADS // TILE_HALVES):
            turned = transposition(source, source)
            words = read_columns(turned, 4 * first_quad + word, tile * TILE_HALVES + half)
            first = (word >> 2) * HELD_QUAD_BYTES + (half >> 2) * SIDE_BYTES
            _hold_columns((first + (half & 3) * 128 + (word & 3) * 16, words), 0)


@portable
def _fetch(address: int, slot: int) -> tuple[int, int]:
    """Start on the next quad of the rows. Returns the next address, and the slot that is ready."""
    start_copy(RING + slot, address)
    _await_oldest_slot()
    return address + GROUP_QUAD_BYTES, (slot + SLOT_BYTES) & (SLOTS * SLOT_BYTES - 1)


@portable
def _put(slice_address: int, item: int, target: int, value: int, accumulate: bool) -> None:
    if item >= 0:
        lane = (item + (item >> 32) * target) & 0xFFFFFFFF
        store_i32(slice_address, lane, value ^ (load_u32(slice_address, lane) if accumulate else 0))


def product_kernel(name: str, zero: Any, add: Any, parities: Any) -> Kernel:
    """The kernel, given the three operations on a wide tile. Tests give ones for the CPU."""

    def stream(job: SeedProduct, tile: int, chunk: int, groups: tuple[int, int]) -> None:
        lane, side = thread_index() & (WARP - 1), thread_index() >> 5 & 1
        middle = (groups[0] + groups[1] + 1) >> 1
        first, stop = (middle, groups[1]) if thread_index() >> 6 else (groups[0], middle)
        if tile * TILE_HALVES + 4 * side >= job.halves or first == stop:
            return
        half = tile * TILE_HALVES + 4 * side + (lane & 3)
        target, number = divide(half, job.halves_each)
        is_wanted = half < job.halves and number < job.slice_count
        slice_address, columns = (
            job.slices + 4 * number * job.slice_lanes,
            side * SIDE_BYTES + 16 * lane,
        )
        end = (
            columns + min(quad_count(job.terms) - chunk * HELD_QUADS, HELD_QUADS) * HELD_QUAD_BYTES
        )
        left = job.left + first_quad_of(job.rows, job.terms, chunk, first) * GROUP_QUAD_BYTES
        left, slot = left + 16 * lane, 16 * thread_index()
        for _ in range(SLOTS - 1):
            left, slot = _fetch(left, slot)
        counts, listed = zero(), job.lanes + 8 * place_in_list(first * GROUP_ROWS + (lane >> 2))
        last, before = listed + 8 * GROUP_ROWS * (stop - first), parities(counts)
        while listed != last:  # the counts run on, since only the change in their parity matters
            items, place = load_pair(listed), columns
            while True:
                left, slot = _fetch(left, slot)
                counts = add(counts, RING + slot, place)
                place += HELD_QUAD_BYTES
                if (place ^ end) & 0xFFFFFFFF == 0:
                    break
            found = parities(counts)
            if is_wanted:
                _put(slice_address, items[0], target, found[0] ^ before[0], chunk > 0)
                _put(slice_address, items[1], target, found[1] ^ before[1], chunk > 0)
            listed, before = listed + 8 * GROUP_ROWS, found
        _await_all_slots()

    stream_rows: Callable[..., None] = portable_variant(stream, name)

    def multiply(jobs: int, starts: int, count: int) -> None:
        number = last_start_within(starts, 0, count, block_x())
        job = _read_product(jobs, number)
        tiles = ceil_div(job.halves, TILE_HALVES)
        down, across = divide(block_x() - load_i64(starts, number), ceil_div(tiles, job.span))
        last_row = min((down + 1) * MOST_ROWS, job.rows)
        groups = down * (MOST_ROWS // GROUP_ROWS), ceil_div(last_row, GROUP_ROWS)
        for tile in range(across * job.span, min((across + 1) * job.span, tiles)):
            for chunk in range(ceil_div(quad_count(job.terms), HELD_QUADS)):
                _hold(job, tile, chunk * HELD_QUADS)
                barrier()
                stream_rows(job, tile, chunk, groups)
                barrier()

    shared_bytes = RING + SLOTS * SLOT_BYTES
    return cooperative(
        portable_variant(multiply, name), THREADS, shared_bytes, 4, MMA_ARCHITECTURES
    )


@portable
def _paired(low: int, high: int) -> tuple[int, int]:
    """Given two words of two lanes each, the words that pair up their first and second lanes."""
    return (low & 0xFFFFFFFF) | (high << 32), shift_down(low, 32) | (high & -(1 << 32))


@portable
def _eight_lanes(address: int) -> tuple[int, ...]:
    """Eight lanes of a slice in the low halves of words, and those 32 further on in the high."""
    low, high = load_quad(address), load_quad(address + 4 * QUAD_BYTES)
    first = _paired(low[0], high[0]) + _paired(low[1], high[1])
    return first + _paired(low[2], high[2]) + _paired(low[3], high[3])


@portable
def _write_row(context: tuple[SlicedSeed, int, int, tuple[int, ...]], i: int) -> int:
    job, first_row, word, words = context
    if first_row + i < job.rows:
        value = words[i] & bits_below(job.lanes - 64 * word)
        store_i64(job.target, (first_row + i) * job.target_stride + word, value)
    return 0


_write_rows = for_each(_write_row, 32)


@portable
def _into_lanes(thread: int, jobs: int, starts: int, count: int) -> None:
    """A thread takes 64 lanes of one slice."""
    number, item = job_and_item(thread, starts, count)
    job = _read_sliced(jobs, number)
    slice_number, word = divide(item, word_count(job.lanes))
    first = job.slices + 4 * 64 * item
    lanes = _eight_lanes(first) + _eight_lanes(first + QUAD_BYTES)
    more = _eight_lanes(first + 2 * QUAD_BYTES) + _eight_lanes(first + 3 * QUAD_BYTES)
    _write_rows((job, 32 * slice_number, word, transposed_halves(lanes + more)), 0)


SEED_PRODUCT = product_kernel("", no_wide_counts, add_wide_counts, wide_parities)
INTO_LANES = per_thread(_into_lanes, block=128)
