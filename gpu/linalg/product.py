"""C ^= A B on the card, with the arguments of `steenrod.linalg.product.multiply`.

Addresses of B and C, and of A for `gemm`, are multiples of 64 bytes. Nothing here waits.
"""

import contextlib

import numpy as np

from gpu.intrinsics import QUAD_BITS, QUAD_BYTES, atomic_xor, load_quad
from gpu.linalg.jobs import TILE_COLUMNS, Job, Window
from gpu.linalg.quads import ZERO, xor
from gpu.linalg.tiers import launch_gemm
from gpu.linalg.transpose import transpose
from gpu.runtime import Device, per_thread
from steenrod.arrays import Ints
from steenrod.compiled.jit import kernel, portable
from steenrod.compiled.memory import load_i64, lowest_bit, shift_down
from steenrod.errors import OutOfMemoryError
from steenrod.linalg.product import multiply

C, C_STRIDE, A, A_STRIDE, B, B_STRIDE, ROWS, INNER, WORDS, FIRST_THREAD, FIELDS = range(11)

GEMM_WORK = 1 << 35  # rows x inner x columns from which transposing B pays
GEMM_ROWS = 32
TRANSPOSE_BYTES = 256 << 20  # the most scratch memory that `gemm` takes, but for very deep B
LINE_QUADS = 4  # neighbouring threads read one line of the cache
ENOUGH_THREADS = 1 << 19


def gemm(
    device: Device,
    c: int,
    c_stride: int,
    a: int,
    a_stride: int,
    b: int,
    b_stride: int,
    rows: int,
    inner: int,
    words: int,
) -> None:
    """One product by the card's GEMM tier. Raises OutOfMemoryError before C is touched."""
    if device.shares_host_memory:
        multiply(c, c_stride, a, a_stride, b, b_stride, rows, inner, words)
    elif rows and inner and words:
        depth, tiles = -(-inner // QUAD_BITS) * QUAD_BITS, -(-words // 4)
        tile_bytes = TILE_COLUMNS * depth // 8
        step = max(1, min(tiles, TRANSPOSE_BYTES // tile_bytes))
        scratch = device.allocate(step * tile_bytes)
        job = Job(c, c_stride, a, a_stride, scratch.address, rows, inner, tiles * TILE_COLUMNS)
        table = device.upload(np.array(job, np.int64))
        for tile in range(0, tiles, step):
            window = Window(0, depth, tile * TILE_COLUMNS, 0, min(step, tiles - tile))
            source, columns = b + tile * QUAD_BYTES, window.tiles * TILE_COLUMNS
            transpose(device, scratch.address, depth // 64, source, b_stride, inner, columns)
            launch_gemm(device, table.address, [job], window)


@portable
def _add_rows(thread: int, table: int, count: int, depth: int) -> None:
    """Add up one quad of the rows of B that `depth` bits of a row of A select."""
    job = table
    while count > 1:
        middle = job + 8 * FIELDS * (count >> 1)
        job = middle if load_i64(middle, FIRST_THREAD) <= thread else job
        count -= count >> 1
    thread -= load_i64(job, FIRST_THREAD)
    rows, inner, words = load_i64(job, ROWS), load_i64(job, INNER), load_i64(job, WORDS)
    # Rows vary fastest but for the quads of a line, so that a block shares what it reads of B.
    piece, row = divmod(thread // LINE_QUADS, rows)
    line, part = divmod(piece, (inner + depth - 1) // depth)
    left = 4 * (line * LINE_QUADS + thread % LINE_QUADS)
    if left >= words:
        return
    a, pitch = load_i64(job, A) + 8 * row * load_i64(job, A_STRIDE), 8 * load_i64(job, B_STRIDE)
    total = ZERO
    for first in range(part * depth, min(inner, (part + 1) * depth), 64):
        word = load_i64(a, first >> 6) & shift_down(-1, max(0, first + 64 - inner))
        b = load_i64(job, B) + first * pitch + 8 * left
        while word:
            total = xor(total, load_quad(b + lowest_bit(word) * pitch))
            word &= word - 1
    target = load_i64(job, C) + 8 * (row * load_i64(job, C_STRIDE) + left)
    for index in range(4):
        if total[index]:
            atomic_xor(target, index, total[index])


ADD_ROWS = per_thread(_add_rows)


@kernel
def _plan(jobs: Ints, table: Ints, heavy: Ints, heavy_work: int) -> tuple[int, int, int, int]:
    """Fill in the table of light jobs and the list of heavy ones. Also gives depth and threads."""
    light = heavies = shallow_threads = 0
    for index in range(len(jobs)):
        rows, inner, words = jobs[index, ROWS], jobs[index, INNER], jobs[index, WORDS]
        aligned = jobs[index, A] % 64 == 0 and jobs[index, A_STRIDE] % 8 == 0
        if aligned and rows >= GEMM_ROWS and rows * inner * words >= heavy_work // 64:
            heavy[heavies] = index
            heavies += 1
        elif rows > 0 and inner > 0 and words > 0:
            for field in range(FIRST_THREAD):
                table[light, field] = jobs[index, field]
            shallow_threads += rows * (inner // 64 + 1) * (words // 4 + 1)
            light += 1
    depth, threads = 64 * max(1, min(32, shallow_threads // ENOUGH_THREADS)), 0
    for index in range(light):
        table[index, FIRST_THREAD] = threads
        lines = (table[index, WORDS] + 4 * LINE_QUADS - 1) // (4 * LINE_QUADS)
        parts = (table[index, INNER] + depth - 1) // depth
        threads += table[index, ROWS] * LINE_QUADS * lines * parts
    return light, heavies, depth, threads


def multiply_jobs(device: Device, jobs: Ints, heavy_work: int = GEMM_WORK) -> None:
    """Many products, a row of `jobs` each. They may add to one C, but none may read another's.

    Light ones share a launch. Heavy ones go to `gemm`, where its scratch memory is free.
    """
    jobs = np.ascontiguousarray(jobs, np.int64)
    table, heavy = np.empty((len(jobs), FIELDS), np.int64), np.empty(len(jobs), np.int64)
    light, heavies, depth, threads = _plan(jobs, table, heavy, heavy_work)
    if light:
        uploaded = device.upload(table[:light])
        device.run(ADD_ROWS, threads, uploaded.address, light, depth)
    for index in heavy[:heavies]:
        with contextlib.suppress(OutOfMemoryError):
            gemm(device, *jobs[index].tolist())
            continue
        multiply_jobs(device, jobs[index : index + 1], np.iinfo(np.int64).max)
