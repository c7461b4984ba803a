"""The kernels that seed many maps on a card, without its tensor cores."""

from gpu.cuda.intrinsics import load_quad, store_quad
from gpu.cuda.kernels import per_thread
from gpu.linalg.quads import ZERO, xor
from steenrod.arrays import word_count
from steenrod.device.views import after
from steenrod.jit.decorators import portable
from steenrod.jit.memory import divide, load_i64, lowest_bit, store_i64
from steenrod.jit.search import last_start_within
from steenrod.maps.horner.many_jobs import (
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
