"""The job tables of a contraction."""

from typing import NamedTuple

import numpy as np

from steenrod.arrays import Ints, word_count
from steenrod.device.jobs import Act, Action, Transpose, action_into, transposition
from steenrod.device.views import after, strided
from steenrod.jit.decorators import kernel, portable
from steenrod.jit.records import new_table, write
from steenrod.linalg.product import Multiply
from steenrod.secondary.horner.jobs import ActWithCarries, SeedCarries
from steenrod.secondary.horner.layout import Columns, MapBlocks, PlacedMap
from steenrod.secondary.horner.spaces import Space


class BlockRows(NamedTuple):
    """The rows of the blocks."""

    columns: Columns
    space: Space
    first: Ints  # entry (m, e): the first row of block m whose basis element has degree e or less


class ColumnStage(NamedTuple):
    """The multiplication by one algebra generator. The arrays go by block."""

    generator: int
    degree: int
    reach: int  # the highest degree e in which the sources can be nonzero
    widths: Ints  # of the target
    target_bits: Ints
    source_bits: Ints
    finished: Ints  # so many of the first lanes are never multiplied again


@kernel
def first_rows(ranks: Ints, rows: Ints) -> Ints:
    """The field `first` of `BlockRows`, for columns of these ranks."""
    first = np.zeros((len(ranks), len(rows)), np.int64)
    for m in range(len(ranks)):
        for e in range(min(m, len(rows) - 1), 0, -1):
            first[m, e - 1] = first[m, e] + ranks[m - e] * rows[e]
    return first


@portable
def _row(rows: BlockRows, blocks: MapBlocks, m: int, e: int, row: int) -> int:
    """The address of a row of degree e in block m, for the first column that has one."""
    return after(blocks.addresses[m], (rows.first[m, e] + row) * blocks.strides[m])


@portable
def _blocks_with(rows: BlockRows, e: int) -> range:
    """The blocks that may have rows of degree e."""
    return range(rows.columns.lowest + e, min(rows.columns.highest + e + 1, len(rows.first)))


@portable
def _act(
    rows: BlockRows, blocks: MapBlocks, stage: ColumnStage, action: Action, m: int, e: int
) -> Act:
    """The job that multiplies into the rows of degree e in block m."""
    step, heights = stage.degree, rows.space.rows
    stride, source_stride = blocks.strides[m], blocks.strides[m - step]
    return Act(
        table=action.address,
        rows=action.rows,
        width=stage.widths[m],
        copies=rows.columns.ranks[m - e],
        target=_row(rows, blocks, m, e, 0),
        target_stride=stride,
        target_step=heights[e] * stride,
        target_bit=stage.target_bits[m],
        source=_row(rows, blocks, m - step, e - step, 0),
        source_stride=source_stride,
        source_step=heights[e - step] * source_stride,
        source_bit=stage.source_bits[m - step],
    )


@kernel
def plan_stage(rows: BlockRows, blocks: MapBlocks, stage: ColumnStage) -> tuple[Ints, Ints, Ints]:
    """The `Act` jobs of a stage, where those of each directory start, and its `ActWithCarries`."""
    space, ranks, head = rows.space, rows.columns.ranks, rows.space.head
    degrees = range(stage.degree, min(stage.reach + stage.degree + 1, len(space.rows)))
    most, count = len(space.rows) * np.count_nonzero(ranks), 0
    linear, first = (
        new_table(Act, len(space.linear) * most),
        np.zeros(len(space.linear) + 1, np.int64),
    )
    for number in range(len(space.linear)):
        is_for_later = space.only_head_is_wanted and number == 0
        for e in degrees:
            action = action_into(space.linear[number], e, stage.generator)
            for m in _blocks_with(rows, e):
                if (
                    action.rows
                    and ranks[m - e]
                    and stage.widths[m] > is_for_later * stage.finished[m]
                ):
                    write(linear, count, _act(rows, blocks, stage, action, m, e))
                    count += 1
        first[number + 1] = count
    carrying, count = new_table(ActWithCarries, most * (len(space.carrying) > 0)), 0
    for e in degrees if len(space.carrying) else range(0):
        action = action_into(space.carrying, e, stage.generator)
        for m in _blocks_with(rows, e):
            if action.rows and ranks[m - e] and stage.widths[m]:
                job = _act(rows, blocks, stage, action, m, e)
                with_carries = ActWithCarries(
                    table=job.table,
                    rows=job.rows,
                    width=job.width,
                    copies=job.copies,
                    target=after(job.target, head.first[e] * job.target_stride),
                    target_stride=job.target_stride,
                    target_step=job.target_step,
                    target_bit=job.target_bit,
                    source=after(job.source, head.first[e - stage.degree] * job.source_stride),
                    source_stride=job.source_stride,
                    source_step=job.source_step,
                    source_bit=job.source_bit,
                    low_rows=head.heights[e],
                )
                write(carrying, count, with_carries)
                count += 1
    return linear[: first[-1]], first, carrying[:count]


class Seeding(NamedTuple):
    """For each block, the product of the table and the left factor's matrix, and their sizes."""

    state: MapBlocks
    table: MapBlocks
    matrices: MapBlocks
    terms: Ints
    lanes: Ints
    reach: int  # the highest degree e in which the table can be nonzero


@kernel
def plan_seeds(rows: BlockRows, seeding: Seeding) -> tuple[Ints, Ints]:
    """The `Multiply` jobs that seed the state, and any `SeedCarries` jobs."""
    (state, table, matrices, terms, lanes, reach), space = seeding, rows.space
    carries = len(space.carrying) > 0
    columns, reach = rows.columns, min(reach, len(space.rows) - 1)
    products, product_count, carry_count = new_table(Multiply, len(terms)), 0, 0
    sums = new_table(SeedCarries, carries * (reach + 1) * np.count_nonzero(columns.ranks))
    for m in range(columns.lowest, min(columns.highest + reach + 1, len(terms))):
        if not (state.strides[m] and table.strides[m] and lanes[m]):
            continue
        highest, words = min(reach, m), word_count(lanes[m])
        product = Multiply(
            target=_row(rows, state, m, highest, 0),
            target_stride=state.strides[m],
            left=_row(rows, table, m, highest, 0),
            left_stride=table.strides[m],
            right=matrices.addresses[m],
            right_stride=matrices.strides[m],
            rows=rows.first[m, 0] + columns.ranks[m] * space.rows[0] - rows.first[m, highest],
            inner=terms[m],
            words=words,
        )
        write(products, product_count, product)
        product_count += 1
        for e in range(highest + 1 if carries and terms[m] > 1 else 0):
            if columns.ranks[m - e]:
                low, count = space.head.first[e], space.head.heights[e]
                job = SeedCarries(
                    copies=columns.ranks[m - e],
                    step=space.rows[e],
                    rows=count,
                    words=words,
                    inner=terms[m],
                    target=_row(rows, state, m, e, low - count),
                    target_stride=product.target_stride,
                    left=_row(rows, table, m, e, low),
                    left_stride=product.left_stride,
                    right=product.right,
                    right_stride=product.right_stride,
                )
                write(sums, carry_count, job)
                carry_count += 1
    return products[:product_count], sums[:carry_count]


@kernel
def plan_transposes(
    rows: BlockRows, blocks: MapBlocks, placed: PlacedMap, ranks: Ints, into_lanes: bool
) -> Ints:
    """The jobs that copy images into the first lanes of the blocks, or add those to the images.

    Only the degrees in which `ranks` has generators are taken.
    """
    layout, columns, space = placed.layout, rows.columns, rows.space
    jobs, count = new_table(Transpose, len(space.rows) * np.count_nonzero(columns.ranks)), 0
    for m in range(columns.lowest, len(ranks)):
        stride, address = blocks.strides[m], after(placed.address, layout.starts[m])
        for e in range(min(m, len(space.rows) - 1) if ranks[m] and stride else -1, -1, -1):
            height, words = layout.rows.heights[e], word_count(layout.rows.heights[e])
            if columns.ranks[m - e] and height:
                skipped = columns.skipped * (placed.has_all_targets and m - e == columns.lowest)
                images = strided(after(address, skipped * words), ranks[m], layout.widths[m], words)
                if len(placed.by_degree):
                    step = ranks[m] * words
                    start = after(placed.address, placed.by_degree[m - e, e] + skipped * step)
                    images = strided(start, ranks[m], words, step)
                first = _row(rows, blocks, m, e, layout.rows.first[e])
                lanes = strided(first, height, stride, space.rows[e] * stride)
                if into_lanes:
                    write(jobs, count, transposition(lanes, images, columns.ranks[m - e]))
                else:
                    write(jobs, count, transposition(images, lanes, columns.ranks[m - e], 1))
                count += 1
            address = after(address, layout.targets[m - e] * words)
    return jobs[:count]
