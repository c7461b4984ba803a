"""One thread for each word that is written. See steenrod/secondary/jobs.py."""

from gpu.runtime import Device, per_thread
from steenrod.compiled.jit import portable
from steenrod.compiled.memory import load_i32, load_i64
from steenrod.secondary.entries import (
    enumerated_entry,
    locate,
    mask_entry,
    outer_sum,
    result_entry,
    store_planes,
    substituted_entry,
)
from steenrod.secondary.jobs import (
    Batch,
    add_multiple,
    blocks_of,
    read_composite,
    read_job,
    read_tables,
    states_of,
    terms_of,
    unpack_term,
    width_of,
    words_between,
)


@portable
def _masks(thread: int, tables: int, lane_gaps: int, masks: int) -> None:
    mask_entry(thread, tables, lane_gaps, masks)


@portable
def _substitute(thread: int, substitution: int) -> None:
    substituted_entry(thread, substitution)


@portable
def _enumerate(thread: int, address: int, first: int, stop: int, level: int, state: int) -> None:
    enumerated_entry(thread, address, first, stop, level, state)


@portable
def _first_diagonal(
    thread: int, address: int, first: int, stop: int, starts: int, state: int
) -> None:
    result_entry(thread, address, first, stop, starts, state)


@portable
def _outer_product(
    thread: int, address: int, first: int, stop: int, level: int, state: int
) -> None:
    composite = read_composite(address, 0)
    tables = read_tables(composite.tables, 0)
    number, degree, place = locate(composite, tables, first, stop, level, thread)
    job = read_job(composite.jobs, number)
    width = width_of(tables, level, job.degree - degree)
    low, high = outer_sum(composite, job, degree, place // width, place % width)
    plane = words_between(states_of(composite, level), first, stop)
    store_planes(composite, state, plane, thread, low, high)


@portable
def _diagonal(
    thread: int, address: int, first: int, stop: int, level: int, source: int, state: int
) -> None:
    composite = read_composite(address, 0)
    tables = read_tables(composite.tables, 0)
    number, degree, place = locate(composite, tables, first, stop, level - 1, thread)
    total = read_job(composite.jobs, number).degree
    width = width_of(tables, level - 1, total - degree)
    tail, left = place // width, place % width
    source += 8 * words_between(states_of(composite, level), first, number)
    source_plane = words_between(states_of(composite, level), first, stop)
    blocks = blocks_of(tables, level, total)
    first_term, stop_term = terms_of(tables, level, tail)
    low, high = 0, 0
    for term in range(first_term, stop_term):
        coefficient, drop, source_tail, left_map = unpack_term(tables, term)
        entry = load_i64(blocks, degree - drop) + load_i32(left_map, left)
        entry += source_tail * width_of(tables, level, total - degree + drop)
        ones, twos = -(coefficient & 1), -(coefficient >> 1)
        other = load_i64(source, source_plane + entry) if ones and composite.planes == 2 else 0
        low, high = add_multiple(low, high, load_i64(source, entry), other, ones, twos)
    plane = words_between(states_of(composite, level - 1), first, stop)
    store_planes(composite, state, plane, thread, low, high)


MASKS, SUBSTITUTE, ENUMERATE = per_thread(_masks), per_thread(_substitute), per_thread(_enumerate)
OUTER_PRODUCT, DIAGONAL = per_thread(_outer_product), per_thread(_diagonal)
FIRST_DIAGONAL = per_thread(_first_diagonal)


class CudaKernels:
    batch_words = 1 << 27

    def __init__(self, device: Device) -> None:
        self._run = device.run
        device.prepare([MASKS, SUBSTITUTE, OUTER_PRODUCT, DIAGONAL, FIRST_DIAGONAL])

    def masks(self, words: int, tables: int, lane_gaps: int, masks: int) -> None:
        self._run(MASKS, words, tables, lane_gaps, masks)

    def substitute(self, words: int, substitution: int) -> None:
        self._run(SUBSTITUTE, words, substitution)

    def outer_product(self, words: int, batch: Batch, level: int, state: int) -> None:
        self._run(OUTER_PRODUCT, words, *batch, level, state)

    def diagonal(self, words: int, batch: Batch, level: int, source: int, state: int) -> None:
        self._run(DIAGONAL, words, *batch, level, source, state)

    def enumerate_matrices(self, words: int, batch: Batch, level: int, state: int) -> None:
        self._run(ENUMERATE, words, *batch, level, state)

    def first_diagonal(self, words: int, batch: Batch, first_words: int, state: int) -> None:
        self._run(FIRST_DIAGONAL, words, *batch, first_words, state)
