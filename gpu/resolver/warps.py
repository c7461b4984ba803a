"""The host's side of items.py: the kernel of each kind of job, and how many warps a job gets."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpu.cuda.intrinsics import WARP
from gpu.cuda.kernels import Kernel
from gpu.resolver import residue_rows, rows
from gpu.resolver.act import ACT, act_threads
from gpu.resolver.residue_elimination import ELIMINATE_ROWS, elimination_items
from gpu.resolver.residue_rows import coefficient_items
from gpu.resolver.seed import SUM_PRODUCTS, Sums, read_sums, sum_items
from gpu.resolver.transpose import TRANSPOSE, transpose_items
from steenrod.arrays import Ints, ceil_div, round_up, word_count
from steenrod.device.jobs import RECORDS, JobKind, Transpose, read_act, read_seed, transposition
from steenrod.device.residue_jobs import RESIDUE_RECORDS, ResidueJobKind
from steenrod.device.views import after, strided
from steenrod.jit.decorators import brief_kernel, portable_variant
from steenrod.jit.records import address_of, new_table, reader, write
from steenrod.jit.switch import switch

# A thread of the sparse kernel takes 4 rows in a table with more items than this. That saves
# searches for its job, but makes a small launch last longer.
MANY_ITEMS = 1 << 24


class TableKernel(NamedTuple):
    """A kernel that runs a whole job table in one launch, and how it counts the items of a job."""

    kernel: Kernel
    items: Callable[[Any], int]


# A table of SEED_PRODUCTS is first turned into one of `Sums`. The backend runs the other kinds.
KERNELS: dict[int, TableKernel] = {
    JobKind.ACT: TableKernel(ACT, act_threads),
    JobKind.TRANSPOSE: TableKernel(TRANSPOSE, transpose_items),
    JobKind.SEED_PRODUCTS: TableKernel(SUM_PRODUCTS, sum_items),
    JobKind.GATHER: TableKernel(rows.GATHER, rows.gather_items),
    JobKind.PERMUTE: TableKernel(rows.PERMUTE, rows.permute_items),
    JobKind.SELECT_ROWS: TableKernel(rows.SELECT_ROWS, rows.selection_items),
    ResidueJobKind.LAY_OUT_ROW: TableKernel(residue_rows.LAY_OUT_ROW, residue_rows.lay_out_items),
    ResidueJobKind.ACT_ON_ROWS: TableKernel(residue_rows.ACT_ON_ROWS, residue_rows.row_act_items),
    ResidueJobKind.MULTIPLY_ROWS: TableKernel(
        residue_rows.MULTIPLY_ROWS, residue_rows.row_product_items
    ),
    ResidueJobKind.GATHER_ROWS: TableKernel(residue_rows.GATHER_ROWS, coefficient_items),
    ResidueJobKind.SCATTER_ROWS: TableKernel(residue_rows.SCATTER_ROWS, coefficient_items),
    ResidueJobKind.CHANGE_BASIS: TableKernel(residue_rows.CHANGE_BASIS, coefficient_items),
    ResidueJobKind.PACK_ROWS: TableKernel(residue_rows.PACK_ROWS, residue_rows.packing_items),
    ResidueJobKind.ELIMINATE_ROWS: TableKernel(ELIMINATE_ROWS, elimination_items),
}
EVERY_RECORD = [*RECORDS.values(), *RESIDUE_RECORDS.values()]  # by the number of its kind


def _counter(kind: int) -> Callable[[int, int], int]:
    read = read_sums if kind == JobKind.SEED_PRODUCTS else reader(EVERY_RECORD[kind])
    items = KERNELS[kind].items
    return portable_variant(lambda jobs, number: items(read(jobs, number)), int(kind))


_items = switch("items", {kind: _counter(kind) for kind in KERNELS})


@brief_kernel
def assign_warps(kind: int, jobs: Ints) -> tuple[Ints, int]:
    """The first warp of each job, and last the number of warps.

    Also returns how many items each thread takes, or for `Act` the log of that.
    """
    first, total = np.empty(len(jobs) + 1, np.int64), 0
    for number in range(len(jobs)):
        first[number + 1] = _items(kind, (address_of(jobs), number))
        total += first[number + 1]
    is_act, each = kind == JobKind.ACT.value, 4 if kind == JobKind.SELECT_ROWS.value else 1
    log_rows, first[0] = 2 * (total > MANY_ITEMS), 0
    for number in range(len(jobs)):
        items = first[number + 1]
        if is_act and log_rows:
            items = act_threads(read_act(jobs, number), log_rows)
        first[number + 1] = first[number] + ceil_div(items, WARP * each)
    return first, log_rows if is_act else each


@brief_kernel
def sums_words(seeds: Ints) -> int:
    """The memory that the sums of these seeds take before they are transposed."""
    total = 0
    for number in range(len(seeds)):
        seed = read_seed(address_of(seeds), number)
        total += seed.lanes * word_count(seed.rows)
    return total


@brief_kernel
def plan_sums(seeds: Ints, part: int, parts: int, address: int) -> tuple[Ints, Ints, int]:
    """The jobs that sum one part of each seed's lanes and that transpose them, and their words."""
    sums, transposes, used = new_table(Sums, len(seeds)), new_table(Transpose, len(seeds)), 0
    for number in range(len(seeds)):
        seed = read_seed(seeds, number)
        words, share = word_count(seed.rows), round_up(seed.lanes // parts + 1, 64)
        first = part * share
        lanes = max(min(seed.lanes - first, share), 0)
        summed = strided(after(address, used), lanes, words)
        block = strided(after(seed.target, word_count(first)), seed.rows, seed.target_stride)
        write(sums, number, Sums(seed.degree, words, first, lanes, summed.address))
        write(transposes, number, transposition(block, summed))
        used += lanes * words
    return sums, transposes, used
