"""GEMM by Hopper's wgmma, for one large product at a time.

Persistent blocks sweep the tiles. One warpgroup of a block only issues copies; each of the other
two owns two strips of 64 rows.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from gpu.cuda.intrinsics import (
    I32,
    I64,
    WARP,
    aggregate,
    atomic_xor,
    barrier,
    block_x,
    elements,
    grid_width,
    lowered,
    shared_address,
    shuffle,
    statement,
    thread_index,
)
from gpu.cuda.kernels import cooperative
from gpu.cuda.runtime import CudaDevice
from gpu.linalg.hopper import (
    ARCHITECTURES,
    MAP_BYTES,
    ROW_BYTES,
    SWIZZLE_PERIOD,
    WARPGROUP,
    accumulator,
    acquire_tensor_map,
    barrier_arrive,
    barrier_expect,
    barrier_init,
    barrier_wait,
    copy_tile,
    fence_async_proxy,
    tensor_map,
    wgmma_commit,
    wgmma_fence,
    wgmma_wait,
)
from gpu.linalg.jobs import INNER, TILE_COLUMNS, GemmColumns, GemmJob, tile_position
from steenrod.jit.decorators import portable
from steenrod.jit.memory import load_i64

CONSUMERS = 2
THREADS = WARPGROUP * (1 + CONSUMERS)
TILE_ROWS, TILE_WIDTH = 128 * CONSUMERS, 192
TILE_WORDS = TILE_WIDTH // 64
STAGES = 4
A_BYTES = TILE_ROWS * ROW_BYTES
STAGE_BYTES = A_BYTES + TILE_WIDTH * ROW_BYTES
SHARED_BYTES = SWIZZLE_PERIOD + STAGES * (STAGE_BYTES + 16)

Counts, _no_counts, _pin, _count = accumulator(TILE_WIDTH)
# Every thread starts with 168 registers, and the producer hands most of its share over.
_release_registers = statement("setmaxnreg.dec.sync.aligned.u32 40;")
_claim_registers = statement("setmaxnreg.inc.sync.aligned.u32 232;")


@lowered(types.UniTuple(types.int64, 2 * TILE_WORDS), Counts)
def _parities(builder: Any, packed: Any) -> Any:
    """Pack the parities of two rows' counts, with this thread's two bits at the bottom of each
    byte.

    Register 4g + 2h + e holds row lane // 4 + 8h and column 8g + 2 (lane % 4) + e.
    """
    counts = elements(builder, packed)

    def pick(x: Any, y: Any, selector: int) -> Any:
        text = f"prmt.b32 $0, $1, $2, {selector};"
        return builder.asm(ir.FunctionType(I32, [I32, I32]), text, "=r,r,r", [x, y], False)

    def low_bits(register: int) -> Any:
        w, x, y, z = counts[register : register + 16 : 4]
        return builder.and_(pick(pick(w, x, 0x40), pick(y, z, 0x40), 0x5410), I32(0x01010101))

    def half(register: int) -> Any:
        odd = builder.shl(low_bits(register + 1), I32(1))
        return builder.zext(builder.or_(low_bits(register), odd), I64)

    starts = [32 * word + 2 * h for h in (0, 1) for word in range(TILE_WORDS)]
    words = [builder.or_(half(at), builder.shl(half(at + 16), I64(32))) for at in starts]
    return aggregate(builder, words)


@portable
def word_of_row(parities: tuple[int, ...], half: int) -> int:
    """The four threads of a row merge their bits. Three get a word each, and the last gets 0."""
    lane = thread_index() & WARP - 1
    quarter, mine = lane & 3, 0
    for index in range(TILE_WORDS):
        word = parities[half * TILE_WORDS + index] << 2 * quarter
        word |= shuffle(word, lane ^ 1)
        word |= shuffle(word, lane ^ 2)
        mine = word if index == quarter else mine
    return mine


@portable
def _add_strip(
    parities: tuple[int, ...], c: int, stride: int, top: int, left: int, rows: int, words: int
) -> None:
    lane = thread_index() & WARP - 1
    for half in range(2):
        mine, word = word_of_row(parities, half), left + (lane & 3)
        row = top + 16 * (thread_index() >> 5 & 3) + 8 * half + (lane >> 2)
        if mine and row < rows and word < words:
            atomic_xor(c, row * stride + word, mine)


@portable
def count_tile(
    stages: int, my_row: int, first_turn: int, steps: int, after_plain_copies: bool
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Multiply the next stages as they land. Returns the parities of a consumer's two strips."""
    upper, lower, full = _no_counts(), _no_counts(), stages + STAGES * STAGE_BYTES
    for turn in range(first_turn, first_turn + steps):
        slot = turn % STAGES
        stage = stages + slot * STAGE_BYTES
        a, b = stage + my_row * ROW_BYTES, stage + A_BYTES
        barrier_wait(full + 8 * slot, turn // STAGES & 1)
        if after_plain_copies:
            fence_async_proxy()
        wgmma_fence()
        upper = _count(upper, a, b)
        lower = _count(lower, a + 64 * ROW_BYTES, b)
        wgmma_commit()
        wgmma_wait()  # meanwhile the other consumer keeps the tensor cores busy
        upper, lower = _pin(upper), _pin(lower)
        if thread_index() & WARP - 1 == 0:
            barrier_arrive(full + 8 * (STAGES + slot))
    return _parities(upper), _parities(lower)


@portable
def _gemm_wgmma(
    job: int, first: int, maps: int, c: int, stride: int, rows: int, words: int, depth: int
) -> None:
    steps = (min(depth, load_i64(job, INNER) - first) + 8 * ROW_BYTES - 1) // (8 * ROW_BYTES)
    if steps <= 0:
        return
    down, across = (rows + TILE_ROWS - 1) // TILE_ROWS, (words + TILE_WORDS - 1) // TILE_WORDS
    stages = (shared_address(0) + SWIZZLE_PERIOD - 1) & -SWIZZLE_PERIOD
    full = stages + STAGES * STAGE_BYTES  # a stage's copies have landed
    empty = full + 8 * STAGES  # every consumer has finished reading a stage
    thread = thread_index()
    group = shuffle(thread >> 7, 0)  # tells the assembler that the warp agrees on it
    if thread == 0:
        for slot in range(STAGES):
            barrier_init(full + 8 * slot, 1)
            barrier_init(empty + 8 * slot, CONSUMERS * WARPGROUP // WARP)
        fence_async_proxy()
    barrier()

    turn = 0  # stages so far: the slot is turn % STAGES, and the phase is turn // STAGES
    if group == 0:
        _release_registers()
        if thread == 0:
            acquire_tensor_map(maps)
            acquire_tensor_map(maps + MAP_BYTES)
            for tile in range(block_x(), down * across, grid_width()):
                row, column = tile_position(tile, down, across)
                for step in range(steps):
                    slot, byte = turn % STAGES, step * ROW_BYTES
                    stage, landed = stages + slot * STAGE_BYTES, full + 8 * slot
                    # On a new barrier, waiting for parity 1 returns at once.
                    barrier_wait(empty + 8 * slot, (turn // STAGES & 1) ^ 1)
                    barrier_expect(landed, STAGE_BYTES)
                    copy_tile(stage, maps, byte, row * TILE_ROWS, landed)
                    copy_tile(stage + A_BYTES, maps + MAP_BYTES, byte, column * TILE_WIDTH, landed)
                    turn += 1
    else:
        _claim_registers()
        my_row = (group - 1) * 128
        for tile in range(block_x(), down * across, grid_width()):
            upper_bits, lower_bits = count_tile(stages, my_row, turn, steps, False)
            turn += steps
            row, column = tile_position(tile, down, across)
            top, left = row * TILE_ROWS + my_row, column * TILE_WORDS
            _add_strip(upper_bits, c, stride, top, left, rows, words)
            _add_strip(lower_bits, c, stride, top + 64, left, rows, words)


GEMM_WGMMA = cooperative(_gemm_wgmma, THREADS, SHARED_BYTES, architectures=ARCHITECTURES)


def launch_wgmma(device: CudaDevice, address: int, job: GemmJob, window: GemmColumns) -> None:
    """Queue the job, whose copy on the card is at `address`: once on each side of the gap."""
    first, depth, start, gap, tiles = window
    stop = min(start + tiles * TILE_COLUMNS + gap, job.columns)
    a, a_pitch, pitch = job.a + first // 8, 8 * job.a_stride, depth // 8
    sides = (start, min(first, stop), 0), (max(start, first + gap), stop, gap)
    for left, right, skipped in sides:
        if left < right and first // 8 < a_pitch:
            b = job.transposed + (left - skipped - start) * pitch
            a_bytes = min(pitch, a_pitch - first // 8)
            a_map = tensor_map(device.driver, a, job.rows, a_bytes, a_pitch, TILE_ROWS)
            b_map = tensor_map(device.driver, b, right - left, pitch, pitch, TILE_WIDTH)
            c = job.c + left // 8, job.c_stride, job.rows, -(-(right - left) // 64)
            with device.parameters(np.concatenate([a_map, b_map])) as maps:
                device.launch(GEMM_WGMMA, (device.processors, 1), address, first, maps, *c, depth)
