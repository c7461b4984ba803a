"""What the kernels for many maps read, and the steps that a CPU and a card share.

A map f sends an element g = Σ c w v x to Σ w (Σ c v f(x)). The inner sum, for one pair (w, g), is
a *seed* of Horner's rule. Its *terms* are the multiples v f(x) of one degree t, by v and then by x.
The terms of all maps lie in a table, map after map, each as one row of bits. The coefficients c of
one seed are a row of bits too, so the seed is the sum of the rows of the table that they select.

A comment in brackets marks the address of a table, and gives its record or its indices.
"""

from typing import NamedTuple

from steenrod.arrays import word_count
from steenrod.device.views import after, bits_at
from steenrod.jit.decorators import portable
from steenrod.jit.memory import divide, load_i64, lowest_bit, shift_down, store_i64
from steenrod.jit.records import reader
from steenrod.jit.search import last_start_within

WIDE_WORDS = 4  # a row of more than two words is summed so many at a time, and padded to that


class SeededMap(NamedTuple):
    """One map, with the elements to which it is applied."""

    coefficients: int  # [degree of g, degree of w]: where those start. They go by w, and then by g.
    columns: int  # the row length of that table
    ranks: int  # [degree]: the generators x of the source
    shift: int  # the degree of x less that of f(x)
    last: int  # the highest degree of an f(g), or -1


class SeededBlock(NamedTuple):
    """One degree of `ManySeeds`. Its table and its sums have `stride` words for each lane."""

    images: int  # [lane of an f(x)]: its row among the images that are held
    terms: int  # [lane of a v f(x)]: its row of the table, which is the last if it is not needed
    table: int
    sums: int
    stride: int


class ManySeeds(NamedTuple):
    """All the seeds of some maps. The tables named `first` have the indices [t, map]."""

    size: int  # the number of degrees
    map_count: int
    maps: int  # [SeededMap]
    blocks: int  # [SeededBlock]
    first_held: int  # among the rows of all the images that are held
    first_image: int  # among the lanes of the f(x)
    first_term: int  # among the rows of the table, where zeros fill up each map's to 64
    first_result: int  # among the lanes of the f(g)
    lanes: int  # [stage, t]: those of Horner's rule
    inner_degrees: int  # these are as in `SplitMonomials`
    inner_count: int
    outer_degrees: int
    outer_words: int
    outer_first: int
    places: int


class CoefficientPacking(NamedTuple):
    """Rearranging coefficients for `SeededMap`, from a block of lanes for each of their degrees.

    A block has a row for each PBW monomial. Its lanes go as `coefficient_places` lists them
    by source.
    """

    size: int  # the number of degrees of g
    columns: int  # the number of degrees of a coefficient
    first_thread: int  # [degree of g, degree of w]
    coefficients: int  # as in `SeededMap`
    first_lane: int  # [degree of g, degree of the coefficient], or -1 if it is left out
    counts: int  # [degree]: the elements g
    ranks: int  # [degree]: the generators x
    terms: int  # [degree]
    blocks: int  # [degree of the coefficient]
    strides: int  # [degree of the coefficient]
    inner_degrees: int  # these are as in `SplitMonomials`
    inner_count: int
    outer_degrees: int
    outer_words: int
    outer_first: int
    places: int


read_map, read_block = reader(SeededMap), reader(SeededBlock)
read_seeds, _read_packing = reader(ManySeeds), reader(CoefficientPacking)


@portable
def share_of(task: ManySeeds, table: int, t: int, number: int) -> tuple[int, int]:
    """Where a map's part of degree t starts, and its size, by a table such as `first_term`."""
    first = load_i64(table, t * (task.map_count + 1) + number)
    return first, load_i64(table, t * (task.map_count + 1) + number + 1) - first


@portable
def total_of(task: ManySeeds, table: int, t: int) -> int:
    """The size of the parts of all the maps in degree t, by a table such as `first_term`."""
    return load_i64(table, t * (task.map_count + 1) + task.map_count)


@portable
def first_seed(task: ManySeeds, t: int, w: int) -> int:
    """The first lane in block t of the state that awaits the outer monomial number w."""
    lane, remaining = 0, load_i64(task.outer_words, w)
    while remaining:
        stage = lowest_bit(remaining)
        remaining &= remaining - 1
        lane += load_i64(task.lanes, (stage + 1) * task.size + t)
        t += load_i64(task.outer_degrees, stage)
    return lane


@portable
def list_terms(thread: int, address: int) -> None:
    """Fill one map's part of `images` and `terms`, in one `SeededBlock` of a `ManySeeds`."""
    task = read_seeds(address, 0)
    t, number = divide(thread, task.map_count)
    block, f = read_block(task.blocks, t), read_map(task.maps, number)
    first, count = share_of(task, task.first_image, t, number)
    for x in range(count):
        store_i64(block.images, first + x, share_of(task, task.first_held, t, number)[0] + x)
    row, terms = share_of(task, task.first_term, t, number)
    lane, unused = 0, total_of(task, task.first_term, t)
    for v in range(task.inner_count if t <= f.last + _highest_inner(task) else 0):
        lower = t - load_i64(task.inner_degrees, v)
        if lower >= 0:
            first, count = share_of(task, task.first_image, lower, number)
            for x in range(count):
                store_i64(block.terms, lane + first + x, row + x if terms else unused)
            lane += total_of(task, task.first_image, lower)
        if terms and lower + f.shift >= 0:
            row += load_i64(f.ranks, lower + f.shift)


@portable
def _highest_inner(task: ManySeeds) -> int:
    return load_i64(task.inner_degrees, task.inner_count - 1)


@portable
def pack_coefficients(thread: int, address: int) -> None:
    """Write the coefficients of one seed, as the `CoefficientPacking` at this address says."""
    task = _read_packing(address, 0)
    job = last_start_within(task.first_thread, 0, task.size * task.columns, thread)
    degree, outer = divide(job, task.columns)
    pair = thread - load_i64(task.first_thread, job)
    ordinal, g = divide(pair, load_i64(task.counts, degree))
    words = word_count(load_i64(task.terms, degree - outer))
    target = after(load_i64(task.coefficients, job), pair * words)
    places = after(task.places, (load_i64(task.outer_first, outer) + ordinal) * task.inner_count)
    pending = filled = 0
    for v in range(task.inner_count):
        own = outer + load_i64(task.inner_degrees, v)
        rank = load_i64(task.ranks, degree - own) if own <= degree else 0
        lane = load_i64(task.first_lane, job + own - outer) if own < task.columns else -1
        row = 0
        if lane >= 0:
            stride = load_i64(task.strides, own)
            row = after(load_i64(task.blocks, own), load_i64(places, v) * stride)
        for x in range(0, rank, 64):
            count = min(rank - x, 64)
            bits = bits_at(row, lane + g * rank + x, count) if lane >= 0 else 0
            pending |= bits << filled
            if filled + count >= 64:
                store_i64(target, 0, pending)
                target, pending = after(target, 1), shift_down(shift_down(bits, 1), 63 - filled)
            filled = (filled + count) & 63
    if filled:
        store_i64(target, 0, pending)
