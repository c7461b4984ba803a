"""What the GEMM kernels of every tier are told to do.

A job is C ^= A B, with B given transposed. A launch takes a table of jobs and one `Window` that
cuts the same columns out of each, so that one table serves every step of an elimination.
Addresses are in bytes and strides in words.
"""

from typing import NamedTuple

from gpu.intrinsics import QUAD_BITS, QUAD_BYTES, atomic_xor, shared_word, thread_index
from steenrod.compiled.jit import portable
from steenrod.compiled.memory import load_i64

TILE_COLUMNS = QUAD_BITS
BAND = 16  # rows of tiles swept together, so that concurrent blocks share operands in the cache


class Job(NamedTuple):
    c: int
    c_stride: int
    a: int
    a_stride: int
    transposed: int  # B's columns in the window, in whole tiles, padded with zeros both ways
    rows: int
    inner: int  # an elimination advances this on the card: it has no pivot from here on
    columns: int
    # For an elimination only:
    pivots: int = 0  # the row paired with each column
    paired: int = 0  # a byte for each row
    basis: int = 0  # what each unit vector of the current panel has become


JOB_WORDS = len(Job._fields)
INNER = Job._fields.index("inner")


class Window(NamedTuple):
    """`depth` columns of A from `first`; `tiles` tiles of C from `start`, with a gap at `first`."""

    first: int
    depth: int  # a multiple of 256, and the length of a row of the transposed B
    start: int
    gap: int
    tiles: int


@portable
def job_address(jobs: int, index: int) -> int:
    return jobs + 8 * JOB_WORDS * index


@portable
def load_job(jobs: int, index: int) -> Job:
    at = job_address(jobs, index)
    return Job(
        c=load_i64(at, 0),
        c_stride=load_i64(at, 1),
        a=load_i64(at, 2),
        a_stride=load_i64(at, 3),
        transposed=load_i64(at, 4),
        rows=load_i64(at, 5),
        inner=load_i64(at, 6),
        columns=load_i64(at, 7),
        pivots=load_i64(at, 8),
        paired=load_i64(at, 9),
        basis=load_i64(at, 10),
    )


@portable
def tile_column(tile: int, first: int, start: int, gap: int) -> int:
    column = start + TILE_COLUMNS * tile
    return column + gap if column >= first else column


@portable
def tile_position(index: int, down: int, across: int) -> tuple[int, int]:
    """The row and column of a tile, numbered down each band and then across."""
    band = index // (BAND * across)
    offset, height = index - band * BAND * across, min(BAND, down - band * BAND)
    column = offset // height
    return band * BAND + offset - column * height, column


@portable
def add_tile(job: Job, top: int, column: int, tile: int, height: int, threads: int) -> None:
    """Add to C a tile that lies in shared memory. Atomics do not wait for the old value."""
    for index in range(thread_index(), height * QUAD_BYTES // 8, threads):
        row, word = top + (index >> 2), shared_word(tile + 8 * index)
        if word and row < job.rows:
            atomic_xor(job.c, row * job.c_stride + (column >> 6) + (index & 3), word)
