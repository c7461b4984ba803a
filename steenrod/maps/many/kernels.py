"""The kernels that only many maps need, on a CPU. They seed by the method of the Four Russians."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from steenrod.arrays import Ints, round_up, word_count
from steenrod.device.backend import Backend
from steenrod.device.tuning import MB
from steenrod.device.views import after
from steenrod.jit.decorators import kernel, portable_variant
from steenrod.jit.memory import load_i64
from steenrod.jit.records import address_of, keep_alive
from steenrod.jit.vectors import vector_operations
from steenrod.linalg.product import BLOCK_ROWS
from steenrod.maps.many.rows import Matrices
from steenrod.maps.many.seeding import (
    WIDE_WORDS,
    ManySeeds,
    first_seed,
    list_terms,
    pack_coefficients,
    read_block,
    read_map,
    read_seeds,
    share_of,
)

LIST, PACK = range(2)
LEAST_SHARED = 1 << 13  # items of work: fewer are done sooner than another thread wakes


class SeedCounts(NamedTuple):
    """What the host knows of `ManySeeds`."""

    first_result: Ints
    outer_counts: Ints  # how many w there are of each degree
    tables: Matrices
    heights: Ints  # the bits in a row of each table

    def pairs(self, elements: Ints, outer: Ints) -> Ints:
        """Entry (t, e) is elements[t + e] times outer[e]."""
        return sliding_window_view(np.append(elements, 0 * elements[1:]), len(elements)) * outer

    @property
    def seeds(self) -> Ints:
        """Entry (t, e) counts the seeds of block t whose w has degree e."""
        return self.pairs(self.first_result[:, -1], self.outer_counts)

    @property
    def words(self) -> int:
        """The size of all the seeds."""
        return int(self.seeds.sum(axis=1) @ self.tables.strides)


class MapKernels(Protocol):
    """A device's kernels for seeding.py. `task` is the address of a record from that file."""

    piece_bytes: int  # the best size for the scratch of Horner's rule
    product_rows: int  # the most rows in one job of a matrix product
    # What a sweep costs, counted in the steps of a matrix product that take as long: for each bit
    # of the blocks that Horner's rule would have with nothing tabulated, and for each call.
    sweep_bit_cost: float
    sweep_call_cost: float

    def list_terms(self, task: int, threads: int) -> None: ...

    def pack_coefficients(self, task: int, threads: int) -> None: ...

    def seed(self, task: int, counts: SeedCounts) -> None: ...


def _summing(words: int) -> Callable[[ManySeeds, int, int, Ints, int], None]:
    """The function that writes one map's seeds in one block, so many words at a time."""
    splat, load, store, _, _ = vector_operations(words)
    entry = 8 * words

    def tabulate(tables: int, rows: int, stride: int, terms: int) -> None:
        """The 16 sums of each four rows."""
        for group in range(16 * word_count(terms)):
            table = tables + 16 * entry * group
            store(table, splat(0))
            for i in range(min(4, terms - 4 * group)):
                row = load(after(rows, (4 * group + i) * stride))
                for known in range(1 << i):
                    store(table + entry * (known + (1 << i)), load(table + entry * known) ^ row)

    def add_up(target: int, tables: int, coefficients: int, length: int) -> None:
        total = splat(0)
        for word in range(length):
            bits = load_i64(coefficients, word)
            if bits:
                table = tables + 256 * entry * word
                for group in range(16):
                    total ^= load(table + entry * (16 * group + (bits >> 4 * group & 15)))
        store(target, total)

    portable_variant(tabulate, words)
    portable_variant(add_up, words)

    def seed_map(task: ManySeeds, t: int, number: int, lanes: Ints, tables: int) -> None:
        block, f = read_block(task.blocks, t), read_map(task.maps, number)
        row, terms = share_of(task, task.first_term, t, number)
        length, stride = word_count(terms), block.stride
        for column in range(0, stride, words):
            tabulate(tables, after(block.table, row * stride + column), stride, terms)
            for e in range(min(f.last + 1 - t, f.columns)):
                first, count = share_of(task, task.first_result, t + e, number)
                if not count:
                    continue
                place = (t + e + f.shift) * f.columns + e
                coefficients = load_i64(f.coefficients, place) if terms else 0
                for w in range(load_i64(task.outer_first, e), load_i64(task.outer_first, e + 1)):
                    target = after(block.sums, (lanes[w] + first) * stride + column)
                    for _ in range(count):
                        add_up(target, tables, coefficients, length)
                        target, coefficients = after(target, stride), after(coefficients, length)

    return portable_variant(seed_map, words)


_seed_narrow, _seed_wide = _summing(1), _summing(WIDE_WORDS)


@kernel
def _seed_blocks(address: int, share: int, shares: int) -> None:
    task = read_seeds(address, 0)
    lanes = np.empty(load_i64(task.outer_first, task.size), np.int64)
    tables = np.empty(0, np.int64)
    for t in range(task.size):
        stride = read_block(task.blocks, t).stride
        for w in range(load_i64(task.outer_first, task.size - t) if stride else 0):
            lanes[w] = first_seed(task, t, w)
        for number in range((share + t) % shares, task.map_count if stride else 0, shares):
            if read_map(task.maps, number).last < t:
                continue
            words = 256 * WIDE_WORDS * word_count(share_of(task, task.first_term, t, number)[1])
            if len(tables) < words + 8:
                tables = np.empty(2 * words + 8, np.int64)
            if stride < WIDE_WORDS:
                _seed_narrow(task, t, number, lanes, round_up(address_of(tables), 64))
            else:
                _seed_wide(task, t, number, lanes, round_up(address_of(tables), 64))
    keep_alive(tables)


@kernel
def _run_threads(kind: int, task: int, first: int, stop: int) -> None:
    for thread in range(first, stop):
        if kind == LIST:
            list_terms(thread, task)
        else:
            pack_coefficients(thread, task)


class CpuMapKernels:
    """The `MapKernels` of a CPU, which use the threads of its backend."""

    product_rows = BLOCK_ROWS
    sweep_bit_cost, sweep_call_cost = 1000.0, 5e10

    def __init__(self, backend: Backend) -> None:
        self._backend, self.piece_bytes = backend, 64 * MB * backend.threads

    def list_terms(self, task: int, threads: int) -> None:
        self._in_ranges(LIST, task, threads)

    def pack_coefficients(self, task: int, threads: int) -> None:
        self._in_ranges(PACK, task, threads)

    def seed(self, task: int, counts: SeedCounts) -> None:
        shares = self._shares(counts.words)
        self._backend.parallel_for(shares, lambda i: _seed_blocks(task, i, shares))

    def _shares(self, items: int) -> int:
        return self._backend.threads if items >= LEAST_SHARED else 1

    def _in_ranges(self, kind: int, task: int, threads: int) -> None:
        shares = self._shares(threads)
        bounds = [threads * i // shares for i in range(shares + 1)]
        self._backend.parallel_for(shares, lambda i: _run_threads(kind, task, *bounds[i : i + 2]))
