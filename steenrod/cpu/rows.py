"""The kernels that eliminate, and that move bits and rows about around a solve."""

from typing import NamedTuple

import numpy as np

from steenrod.arrays import word_count
from steenrod.cpu.sharing import SharedJobs, next_job
from steenrod.device.jobs import (
    gathered_bit,
    permuted_word,
    read_gather,
    read_multiply,
    read_permute,
    read_select_rows,
)
from steenrod.device.views import get_bit
from steenrod.jit.decorators import kernel
from steenrod.jit.hints import stay_out_of_line
from steenrod.jit.memory import load_i64, store_i64
from steenrod.jit.records import reader
from steenrod.jit.vectors import VECTOR_BYTES, load, splat, store
from steenrod.linalg.pivot import pivot_transform
from steenrod.linalg.product import multiply

CLEARED_TOGETHER = 1 << 14


class Elimination(NamedTuple):
    """The fields of a `Matrix`, and the address at which to list its pivot rows."""

    address: int
    rows: int
    columns: int
    stride: int
    pivot_rows: int


_read_elimination = reader(Elimination)


@kernel
def run_eliminations(work: SharedJobs) -> None:
    stay_out_of_line()
    number = next_job(work, -1)
    while number >= 0:
        job = _read_elimination(work.jobs, number)
        for column, row in enumerate(pivot_transform(*job[:4])):
            store_i64(job.pivot_rows, column, row)
        number = next_job(work, number)


@kernel
def run_clears(work: SharedJobs) -> None:
    """Clear the `work.context` words at the address `work.jobs`. Each job is a share of them."""
    number = next_job(work, -1)
    while number >= 0:
        first = number * CLEARED_TOGETHER
        for word in range(first, min(first + CLEARED_TOGETHER, work.context)):
            store_i64(work.jobs, word, 0)
        number = next_job(work, number)


@kernel
def run_gathers(work: SharedJobs) -> None:
    stay_out_of_line()
    bits, steps = np.empty(64, np.int64), np.empty(64, np.int64)
    number = next_job(work, -1)
    while number >= 0:
        job = read_gather(work.jobs, number)
        for i in range(job.signature_count):
            signature = load_i64(job.signatures, i)
            for word in range(job.target_stride):
                width = min(64, job.column_count - 64 * word)
                for j in range(width):
                    bits[j], steps[j] = gathered_bit(job, signature, 64 * word + j)
                for element in range(job.elements):
                    value = 0
                    for j in range(width):
                        bit = bits[j] + element * steps[j]
                        value |= get_bit(job.residual, bit) << j
                    store_i64(
                        job.target, (i * job.elements + element) * job.target_stride + word, value
                    )
        number = next_job(work, number)


@kernel
def run_permutes(work: SharedJobs) -> None:
    number = next_job(work, -1)
    while number >= 0:
        job = read_permute(work.jobs, number)
        for row in range(job.rows):
            source = job.source + 8 * row * job.source_stride
            for word in range(word_count(job.bits)):
                value = permuted_word(job, source, word)
                store_i64(job.target, row * job.target_stride + word, value)
        number = next_job(work, number)


@kernel
def run_row_selections(work: SharedJobs) -> None:
    number = next_job(work, -1)
    while number >= 0:
        job = read_select_rows(work.jobs, number)
        for row in range(job.rows):
            chosen, target = load_i64(job.chosen, row), job.target + 8 * row * job.stride
            source = job.source + 8 * chosen * job.stride
            whole = 8 * job.stride & -VECTOR_BYTES
            for offset in range(0, whole, VECTOR_BYTES):
                store(target + offset, splat(0) if chosen < 0 else load(source + offset))
            for word in range(whole >> 3, job.stride):  # a row of lanes may be shorter
                store_i64(target, word, 0 if chosen < 0 else load_i64(source, word))
            if chosen < 0:
                store_i64(target, row >> 6, 1 << (row & 63))
        number = next_job(work, number)


@kernel
def run_multiplications(work: SharedJobs) -> None:
    number = next_job(work, -1)
    while number >= 0:
        multiply(*read_multiply(work.jobs, number))
        number = next_job(work, number)
