"""Many products by Hopper's wgmma in one launch, with both factors gathered row by row.

It is gpu/linalg/gemm_wgmma.py with other copies: the copy engine moves only rectangles, so here
each thread of the first warpgroup copies 16 bytes of some listed rows. Both factors have rows of
one length, which is a multiple of 1,024 bits.
"""

from gpu.cuda.intrinsics import (
    WARP,
    atomic_xor,
    barrier,
    block_x,
    grid_width,
    load_pair,
    load_quad,
    shared_address,
    shuffle,
    statement,
    thread_index,
)
from gpu.cuda.kernels import cooperative
from gpu.linalg.gemm_wgmma import (
    A_BYTES,
    CONSUMERS,
    SHARED_BYTES,
    STAGE_BYTES,
    STAGES,
    THREADS,
    TILE_WORDS,
    count_tile,
    word_of_row,
)
from gpu.linalg.hopper import (
    ARCHITECTURES,
    ROW_BYTES,
    SWIZZLE_PERIOD,
    WARPGROUP,
    barrier_init,
    barrier_wait,
)
from gpu.resolver.by_degree.lists import TILE_COLUMNS, TILE_ROWS, ProductTile, read_tile
from steenrod.jit.decorators import portable
from steenrod.jit.memory import load_i32

STEP_BITS = 8 * ROW_BYTES
COPIERS = ROW_BYTES // 16  # threads for one row
LEFT_ROWS, RIGHT_ROWS = (size * COPIERS // WARPGROUP for size in (TILE_ROWS, TILE_COLUMNS))

_release_registers = statement("setmaxnreg.dec.sync.aligned.u32 56;")
_claim_registers = statement("setmaxnreg.inc.sync.aligned.u32 224;")
# (shared destination, row, bytes in a row, address in row 0)
_copy_from_row = statement(
    "{ .reg .b64 source; mad.wide.u32 source, $1, $2, $3;"
    " cp.async.cg.shared.global.L2::256B [$0], [source], 16; }",
    "rrrl",
)
_arrive_after_copies = statement("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [$0];", "r")


@portable
def _copy_four(place: int, row: int, rows: tuple[int, ...], pitch: int, first: int) -> None:
    """Copy from the four rows in two words of a list, to `row` rows after a thread's first place.

    The swizzle adds the row's last three bits to the number of each 16 bytes.
    """
    place = (place ^ 16 * (row & 4)) + row * ROW_BYTES
    _copy_from_row(place, rows[0], pitch, first)
    _copy_from_row((place ^ 16) + ROW_BYTES, rows[0] >> 32, pitch, first)
    _copy_from_row((place ^ 32) + 2 * ROW_BYTES, rows[1], pitch, first)
    _copy_from_row((place ^ 48) + 3 * ROW_BYTES, rows[1] >> 32, pitch, first)


@portable
def _first_place(row: int) -> int:
    return row * ROW_BYTES + 16 * ((thread_index() ^ row) & 7)


@portable
def _copy_tiles(tiles: int, count: int, left: int, right: int, steps: int, stages: int) -> None:
    group, pitch, turn = thread_index() >> 3, steps * ROW_BYTES, 0
    number = block_x()
    while number < count:  # a range would divide, in registers that this warpgroup lacks
        tile, number = read_tile(tiles, number), number + grid_width()
        lefts = tile.left_rows + 4 * LEFT_ROWS * group
        rights = tile.columns + 4 * RIGHT_ROWS * group
        a, b = load_quad(lefts) + load_quad(lefts + 32), load_quad(rights) + load_pair(rights + 32)
        has_rows = LEFT_ROWS * group < tile.rows
        for step in range(steps):
            slot, byte = turn % STAGES, step * ROW_BYTES + 16 * (thread_index() & 7)
            stage, landed = stages + slot * STAGE_BYTES, stages + STAGES * STAGE_BYTES + 8 * slot
            # On a new barrier, waiting for parity 1 returns at once.
            barrier_wait(landed + 8 * STAGES, (turn // STAGES & 1) ^ 1)
            place = stage + A_BYTES + _first_place(RIGHT_ROWS * group)
            _copy_four(place, 0, b[0:2], pitch, right + byte)
            _copy_four(place, 4, b[2:4], pitch, right + byte)
            _copy_four(place, 8, b[4:6], pitch, right + byte)
            if has_rows:
                place = stage + _first_place(LEFT_ROWS * group)
                _copy_four(place, 0, a[0:2], pitch, left + byte)
                _copy_four(place, 4, a[2:4], pitch, left + byte)
                _copy_four(place, 8, a[4:6], pitch, left + byte)
                _copy_four(place, 12, a[6:8], pitch, left + byte)
            _arrive_after_copies(landed)
            turn += 1


@portable
def _add_strip(parities: tuple[int, ...], tile: ProductTile, top: int) -> None:
    first = top + 16 * (thread_index() >> 5 & 3) + ((thread_index() & WARP - 1) >> 2)
    rows = load_i32(tile.result_rows, first), load_i32(tile.result_rows, first + 8)
    words, quarter = (word_of_row(parities, 0), word_of_row(parities, 1)), thread_index() & 3
    if words[0] and rows[0]:
        atomic_xor(tile.result, (rows[0] - 1) * tile.result_stride + quarter, words[0])
    if words[1] and rows[1]:
        atomic_xor(tile.result, (rows[1] - 1) * tile.result_stride + quarter, words[1])


@portable
def _gathered_product(tiles: int, count: int, left: int, right: int, steps: int) -> None:
    stages = (shared_address(0) + SWIZZLE_PERIOD - 1) & -SWIZZLE_PERIOD
    full = stages + STAGES * STAGE_BYTES
    group = shuffle(thread_index() >> 7, 0)  # tells the assembler that the warp agrees on it
    if thread_index() == 0:
        for slot in range(STAGES):
            barrier_init(full + 8 * slot, WARPGROUP)
            barrier_init(full + 8 * (STAGES + slot), CONSUMERS * WARPGROUP // WARP)
    barrier()
    if group == 0:
        _release_registers()
        _copy_tiles(tiles, count, left, right, steps, stages)
    else:
        _claim_registers()
        my_row, turn = (group - 1) * 128, 0
        for number in range(block_x(), count, grid_width()):
            upper, lower = count_tile(stages, my_row, turn, steps, True)
            tile, turn = read_tile(tiles, number), turn + steps
            _add_strip(upper, tile, my_row)
            _add_strip(lower, tile, my_row + 64)


assert TILE_COLUMNS == 64 * TILE_WORDS and A_BYTES == TILE_ROWS * ROW_BYTES
GATHERED_PRODUCT = cooperative(
    _gathered_product, THREADS, SHARED_BYTES, architectures=ARCHITECTURES
)
