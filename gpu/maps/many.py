"""The kernels that only many maps need, on a card. steenrod/maps/many/seeding.py has the words."""

from contextlib import suppress

import numpy as np

from gpu.backend import CudaBackend
from gpu.cuda.intrinsics import load_quad, store_quad
from gpu.cuda.kernels import per_thread
from gpu.cuda.tensor_cores import MMA_ARCHITECTURES
from gpu.linalg.quads import ZERO, xor
from gpu.maps.tensor_seeds import BLOCK_WARPS, GROUP, SPAN, TENSOR_SEEDS
from steenrod.arrays import ceil_div, row_starts, starts, word_count
from steenrod.device.tuning import MB
from steenrod.device.views import after
from steenrod.errors import OutOfMemoryError
from steenrod.jit.decorators import portable
from steenrod.jit.memory import divide, load_i64, lowest_bit, store_i64
from steenrod.jit.search import last_start_within
from steenrod.maps.many.kernels import SeedCounts
from steenrod.maps.many.rows import Matrices, rounded, transpose_each, words_of
from steenrod.maps.many.seeding import (
    WIDE_WORDS,
    first_seed,
    list_terms,
    pack_coefficients,
    read_block,
    read_map,
    read_seeds,
    share_of,
    total_of,
)

LINE_QUADS = 4  # neighbouring threads read one line of the cache


@portable
def _list_terms(thread: int, task: int) -> None:
    list_terms(thread, task)


@portable
def _pack_coefficients(thread: int, task: int) -> None:
    pack_coefficients(thread, task)


@portable
def _sum_words(target: int, rows: int, stride: int, coefficients: int, length: int) -> None:
    total = 0
    for word in range(length):
        bits = load_i64(coefficients, word)
        while bits:
            total ^= load_i64(rows, (64 * word + lowest_bit(bits)) * stride)
            bits &= bits - 1
    store_i64(target, 0, total)


@portable
def _sum_quads(target: int, rows: int, stride: int, coefficients: int, length: int) -> None:
    total = ZERO
    for word in range(length):
        bits = load_i64(coefficients, word)
        while bits:
            total = xor(total, load_quad(after(rows, (64 * word + lowest_bit(bits)) * stride)))
            bits &= bits - 1
    store_quad(target, total)


@portable
def _seed(thread: int, address: int, first_thread: int) -> None:
    """Sum one word or one quad of one seed.

    The seeds vary fastest but for the parts of a line, so that a block shares what it reads.
    """
    task = read_seeds(address, 0)
    job = last_start_within(first_thread, 0, task.size * task.size, thread)
    t, e = divide(job, task.size)
    block, first_w = read_block(task.blocks, t), load_i64(task.outer_first, e)
    words = WIDE_WORDS if block.stride >= WIDE_WORDS else 1
    across = min(divide(block.stride, words)[0], LINE_QUADS)
    item, part = divide(thread - load_i64(first_thread, job), across)
    item, result = divide(item, total_of(task, task.first_result, t + e))
    line, ordinal = divide(item, load_i64(task.outer_first, e + 1) - first_w)
    column = (line * across + part) * words
    if column >= block.stride:
        return
    firsts = after(task.first_result, (t + e) * (task.map_count + 1))
    number = last_start_within(firsts, 0, task.map_count, result)
    f, (first, count) = (
        read_map(task.maps, number),
        share_of(task, task.first_result, t + e, number),
    )
    row, terms = share_of(task, task.first_term, t, number)
    length = word_count(terms)
    coefficients = load_i64(f.coefficients, (t + e + f.shift) * f.columns + e) if terms else 0
    coefficients = after(coefficients, (ordinal * count + result - first) * length)
    lane = first_seed(task, t, first_w + ordinal) + result
    target = after(block.sums, lane * block.stride + column)
    rows = after(block.table, row * block.stride + column)
    if words == 1:
        _sum_words(target, rows, block.stride, coefficients, length)
    else:
        _sum_quads(target, rows, block.stride, coefficients, length)


LIST_TERMS, PACK_COEFFICIENTS = per_thread(_list_terms), per_thread(_pack_coefficients)
SEED_MAPS = per_thread(_seed)


class CudaMapKernels:
    """The `MapKernels` of a card."""

    piece_bytes, product_rows = 4096 * MB, 1 << 20
    sweep_bit_cost, sweep_call_cost = 2500.0, 5e13
    tensor_kernel = TENSOR_SEEDS
    least_tensor_words = 1 << 22  # of seeds: fewer do not pay for transposing the table

    def __init__(self, backend: CudaBackend) -> None:
        self._backend, self._run = backend, backend.device.run
        self.has_tensor_cores = (
            backend.device.architecture in MMA_ARCHITECTURES
            and backend.device.forced_tier != "plain"
        )
        backend.device.prepare([LIST_TERMS, PACK_COEFFICIENTS, SEED_MAPS])

    def list_terms(self, task: int, threads: int) -> None:
        self._run(LIST_TERMS, threads, task)

    def pack_coefficients(self, task: int, threads: int) -> None:
        self._run(PACK_COEFFICIENTS, threads, task)

    def seed(self, task: int, counts: SeedCounts) -> None:
        if self.has_tensor_cores and counts.words >= self.least_tensor_words:
            with suppress(OutOfMemoryError):
                return self._seed_on_tensor_cores(task, counts)
        strides = counts.tables.strides
        parts = np.where(strides < WIDE_WORDS, strides, strides // WIDE_WORDS)
        padded = np.where(parts < LINE_QUADS, parts, rounded(parts, LINE_QUADS))
        first_thread = starts((counts.seeds * padded[:, None]).ravel())
        table = self._backend.upload(first_thread)
        return self._run(SEED_MAPS, int(first_thread[-1]), task, table.address)

    def _seed_on_tensor_cores(self, task: int, counts: SeedCounts) -> None:
        backend, heights = self._backend, counts.heights
        first_group = row_starts(rounded(np.diff(counts.first_result), GROUP) // GROUP)
        warps = counts.pairs(first_group[:, -1], (counts.outer_counts + 1) // 2)
        first_warp = starts((warps * (rounded(heights, SPAN) // SPAN)[:, None]).ravel())
        turned, words = Matrices.from_zero(heights, words_of(counts.tables.rows))
        with backend.scratch(words) as scratch:
            transpose_each(backend, turned := turned.at(scratch), counts.tables)
            _buffer, addresses = backend.upload_together(
                first_warp, first_group, np.stack(turned, 1)
            )
            total = int(first_warp[-1])
            grid = ceil_div(total, BLOCK_WARPS), 1
            backend.device.launch(self.tensor_kernel, grid, task, *addresses, total)
