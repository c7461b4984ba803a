"""A contraction by ../horner.py on lanes of bits: where its blocks lie, and its jobs.

The results are the entries of a matrix over the algebra, and a block has a row for each monomial of
its degree. All the entries share its lanes, as device/lanes.py describes, so one pass over an
action table serves them all.

A block may be seeded as it would be after some of the stages, whose number is its *depth*. Those
stages then leave it out as a target. Where one of them still needs it as a source, for a block of
less depth, the lanes that it multiplies are seeded beside the others.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steenrod.arrays import LINE_WORDS, Ints, round_up
from steenrod.device.commands import CommandQueue, Scratch, clear, run, run_stages, upload
from steenrod.device.jobs import (
    Act,
    JobKind,
    Seed,
    Transpose,
    action_into,
    left_multiplication,
    transposition,
)
from steenrod.device.lanes import Horner, layer
from steenrod.device.views import (
    View,
    after,
    block_size,
    lanes_from,
    least_stride,
    scattered,
    strided,
)
from steenrod.jit.decorators import kernel, portable
from steenrod.jit.records import new_table, write
from steenrod.resolution.horner import (
    COUNT,
    LEFT,
    NEVER,
    SEEDED,
    PartialSums,
    count_sums,
    read_stage_product,
    stage_products,
)
from steenrod.resolution.pbw import COLUMN, PLACE, read_pbw_stage

_LEVEL, _FIRST_ENTRY, _LANE_COUNTS = map(
    Horner._fields.index, ("level", "first_entry", "lane_counts")
)


class HornerStages(NamedTuple):
    """The stages of a contraction, and the degrees whose blocks are seeded before the first."""

    pbw: Ints  # [PbwStage]
    table: Ints  # [HornerStage]: the same, as the seeding kernels read them
    outside_count: int
    first_seeded: int
    stop_seeded: int
    depths: Ints  # by degree
    half_word_rows: bool  # as in `Backend`


class Contraction(NamedTuple):
    """All that the contractions of a sweep need, whatever the level and the range of entries."""

    horner: Ints  # a `Horner` record, but for the fields that vary between pieces
    stages: HornerStages
    seeds_units: bool  # for ψ, which multiplies the generators themselves and not their d(g)
    dimensions: Ints
    directory: Ints  # of the action tables
    first_entry: Ints  # these two are as in `EntryLayout`
    entry_offsets: int
    output: int


class HornerBlocks(NamedTuple):
    """Where the blocks lie. A block is named by its level still to come, and its degree."""

    lanes: Ints  # [layer, degree]: how many lanes a block has before that stage
    blocks: Ints  # as in `PartialSums`
    products: Ints  # [StageProduct]
    is_seeded: NDArray[np.bool_]  # by degree
    offsets: Ints  # [level, degree]
    strides: Ints  # [level, degree], or 0 if the block never holds anything
    beside: Ints  # [stage, degree]: the first lane that is seeded for that stage alone, or 0
    seeded_words: int  # the seeded blocks come first
    words: int


@portable
def _block(state: HornerBlocks, address: int, left: int, degree: int, rows: int) -> View:
    return strided(after(address, state.offsets[left, degree]), rows, state.strides[left, degree])


@kernel
def _count(stages: HornerStages, level: int, first_entry: Ints) -> tuple[PartialSums, Ints]:
    """The partial sums for the entries of each degree, and their lanes by layer and degree."""
    count, outside, size = len(stages.pbw), stages.outside_count, len(first_entry) - 1
    entries, listed = np.empty((size, 3), np.int64), 0
    for degree in range(size):
        entries[listed, COLUMN], entries[listed, PLACE] = 0, degree
        entries[listed, COUNT] = first_entry[degree + 1] - first_entry[degree]
        listed += entries[listed, COUNT] > 0
    sums = count_sums(stages.pbw, outside, (level, level), entries[:listed], np.zeros(1, np.int64))
    lanes = np.zeros((layer(count, level, outside, level) + 1, size), np.int64)
    for block in range(len(sums.blocks)):
        degree, left = sums.blocks[block, PLACE], sums.blocks[block, LEFT]
        for number in range(0 if left == level else outside, count + 1):
            lanes[layer(number, left, outside, level), degree] = sums.lanes[block, number]
    return sums, lanes


def count_lanes(stages: HornerStages, level: int, first_entry: Ints) -> Ints:
    """The `lanes` of a `HornerBlocks`."""
    return _count(stages, level, first_entry)[1]


@kernel
def lay_out_blocks(
    stages: HornerStages, level: int, first_entry: Ints, dimensions: Ints
) -> HornerBlocks:
    """Give each block its place, in the order in which they first hold anything."""
    sums, lanes = _count(stages, level, first_entry)
    outside, size, depths, words = stages.outside_count, len(first_entry) - 1, stages.depths, 0
    offsets, strides = np.zeros((level + 1, size), np.int64), np.zeros((level + 1, size), np.int64)
    born, is_seeded = np.full(len(sums.blocks), NEVER), np.zeros(size, np.bool_)
    beside = np.zeros((depths[0], size), np.int64)  # no block is deeper than the first
    for degree in range(stages.first_seeded, min(stages.stop_seeded, size)):
        width = lanes[layer(depths[degree], level, outside, level), degree]
        for number in range(depths[degree]):
            higher = degree + read_pbw_stage(stages.pbw, number).place
            if higher < size and depths[higher] <= number:
                moving = lanes[layer(number + 1, level, outside, level), higher]
                if moving:
                    beside[number, degree] = round_up(max(width, 1), 64)
                    width = beside[number, degree] + moving
        if width and dimensions[degree]:
            born[sums.numbers[0, degree, level] - 1], is_seeded[degree] = SEEDED, True
            stride = least_stride(width, stages.half_word_rows)
            offsets[level, degree], strides[level, degree] = words, stride
            words += block_size(dimensions[degree], stride)
    seeded_words, opens = words, np.empty((1, size), np.int64)
    for degree in range(size):
        opens[0, degree] = depths[degree] if dimensions[degree] else NEVER
    products = stage_products(sums, level, born, opens)
    for i in range(len(products)):
        product = read_stage_product(products, i)
        degree, left = sums.blocks[product.target, PLACE], sums.blocks[product.target, LEFT]
        if not product.adds:
            stride = least_stride(product.lanes, stages.half_word_rows)
            offsets[left, degree], strides[left, degree] = words, stride
            words += block_size(dimensions[degree], stride)
    return HornerBlocks(
        lanes, sums.blocks, products, is_seeded, offsets, strides, beside, seeded_words, words
    )


@kernel
def _plan_stages(task: Contraction, state: HornerBlocks, address: int) -> tuple[Ints, Ints]:
    """The jobs for the products, and where those of each stage start."""
    stages, dimensions, blocks, planned = task.stages, task.dimensions, state.blocks, 0
    jobs, first = new_table(Act, len(state.products)), np.zeros(len(stages.pbw) + 1, np.int64)
    for i in range(len(jobs)):
        product = read_stage_product(state.products, i)
        lower, degree = blocks[product.source, PLACE], blocks[product.target, PLACE]
        generator = read_pbw_stage(stages.pbw, product.stage).generator
        action, lane = action_into(task.directory, degree, generator), product.source_lane
        if action.rows:
            if stages.depths[lower] > product.stage:
                lane = state.beside[product.stage, lower]
            source = _block(state, address, blocks[product.source, LEFT], lower, dimensions[lower])
            target = _block(
                state, address, blocks[product.target, LEFT], degree, dimensions[degree]
            )
            job = left_multiplication(action, lanes_from(source, lane), target, product.lanes)
            write(jobs, planned, job)
            first[product.stage + 1] = planned = planned + 1
    for number in range(len(stages.pbw)):
        first[number + 1] = max(first[number + 1], first[number])
    return jobs[:planned], first


@kernel
def _plan_seeds(task: Contraction, state: HornerBlocks, address: int) -> Ints:
    """The jobs that seed the blocks, if they all have depth 0."""
    level, size, seeded = len(state.offsets) - 1, state.lanes.shape[1], 0
    seeds = new_table(Seed, size)
    for degree in range(size):
        if state.is_seeded[degree]:
            lanes = state.lanes[layer(0, level, task.stages.outside_count, level), degree]
            block = _block(state, address, level, degree, task.dimensions[degree])
            write(seeds, seeded, Seed(degree, block.rows, lanes, block.address, block.stride))
            seeded += 1
    return seeds[:seeded]


@kernel
def _plan_results(task: Contraction, state: HornerBlocks, address: int, first_entry: Ints) -> Ints:
    """The jobs that add the finished lanes of each degree to its entries, from the first given."""
    level, size, finished = len(state.offsets) - 1, state.lanes.shape[1], 0
    counts = state.lanes[layer(len(task.stages.table), 0, task.stages.outside_count, level)]
    sums = new_table(Transpose, size)
    for degree in range(size - 1, -1, -1):
        if counts[degree] and state.strides[0, degree]:
            block = _block(state, address, 0, degree, task.dimensions[degree])
            places = after(task.entry_offsets, first_entry[degree])
            entries = scattered(places, counts[degree], task.output)
            write(sums, finished, transposition(entries, block, accumulate=1))
            finished += 1
    return sums[:finished]


@kernel
def finish_seeded(
    queue: CommandQueue, task: Contraction, state: HornerBlocks, address: int, first_entry: Ints
) -> None:
    """Run the stages on blocks that have been seeded, and add the results to their entries."""
    clear(queue, after(address, state.seeded_words), state.words - state.seeded_words)
    jobs, stages = _plan_stages(task, state, address)
    run_stages(queue, jobs, stages)
    run(queue, JobKind.TRANSPOSE, _plan_results(task, state, address, first_entry))


@kernel
def contract(
    queue: CommandQueue, scratch: Scratch, task: Contraction, level: int, first: int, stop: int
) -> int:
    """Add the sum to the entries first..stop, if the scratch is enough. Returns the words it needs.

    The scratch holds the `Horner` record, the two tables that vary between pieces, and the blocks.
    """
    first_entry = np.empty_like(task.first_entry)
    for degree, entry in enumerate(task.first_entry):
        first_entry[degree] = min(max(entry, first), stop)
    state = lay_out_blocks(task.stages, level, first_entry, task.dimensions)
    if state.words == 0:
        return 0
    lanes_at = len(task.horner) + len(first_entry)
    blocks_at = round_up(lanes_at + state.lanes.size, LINE_WORDS)
    if blocks_at + state.words > scratch.words:
        return blocks_at + state.words

    description = np.concatenate((task.horner, first_entry, state.lanes.reshape(-1)))
    description[_LEVEL] = level
    description[_FIRST_ENTRY] = after(scratch.address, len(task.horner))
    description[_LANE_COUNTS] = after(scratch.address, lanes_at)
    upload(queue, scratch.address, description)
    blocks = after(scratch.address, blocks_at)
    seeding = JobKind.SEED_UNITS if task.seeds_units else JobKind.SEED_PRODUCTS
    run(queue, seeding, _plan_seeds(task, state, blocks), scratch.address)
    finish_seeded(queue, task, state, blocks, first_entry)
    return blocks_at + state.words
