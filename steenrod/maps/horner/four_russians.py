"""The seeding of many maps on a CPU, by the method of the Four Russians."""

from collections.abc import Callable

import numpy as np

from steenrod.arrays import Ints, round_up, word_count
from steenrod.device.views import after
from steenrod.jit.decorators import kernel, portable_variant
from steenrod.jit.memory import load_i64
from steenrod.jit.records import address_of, keep_alive
from steenrod.jit.vectors import vector_operations
from steenrod.maps.horner.many_jobs import (
    WIDE_WORDS,
    ManySeeds,
    first_seed,
    read_block,
    read_map,
    read_seeds,
    share_of,
)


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
def seed_blocks(address: int, share: int, shares: int) -> None:
    """Write one of so many shares of the seeds that the `ManySeeds` at this address describes."""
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
