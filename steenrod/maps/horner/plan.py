"""The job tables of a contraction."""

from typing import NamedTuple

import numpy as np

from steenrod.arrays import Ints, word_count
from steenrod.device.jobs import Act, Action, Transpose, action_into, transposition
from steenrod.device.views import after, strided
from steenrod.jit.decorators import kernel, portable
from steenrod.jit.records import new_table, write
from steenrod.linalg.product import Multiply
from steenrod.maps.horner.jobs import ActWithCarries, SeedCarries
from steenrod.maps.horner.layout import Columns, PlacedMap, RowRange, Space
from steenrod.maps.horner.matrices import Matrices


class BlockRows(NamedTuple):
    """Which row of a contraction's blocks belongs to which column and basis element."""

    columns: Columns
    space: Space
    first: Ints  # entry (m, e): the first row of block m whose basis element has degree e or less


class LaneStages(NamedTuple):
    """Multiplications by one algebra generator after another, from blocks into higher blocks.

    Entry (j, m) of `lanes` counts those of block m before stage j. If they grow, a stage appends
    the products of all the lanes. Otherwise it adds those of the last lanes to the first ones.
    """

    generators: Ints
    degrees: Ints
    reaches: Ints  # by stage: the highest degree e in which its sources can be nonzero
    lanes: Ints
    grows: bool


@kernel
def first_rows(ranks: Ints, rows: Ints) -> Ints:
    """The field `first` of `BlockRows`, for columns of these ranks."""
    first = np.zeros((len(ranks), len(rows)), np.int64)
    for m in range(len(ranks)):
        for e in range(min(m, len(rows) - 1), 0, -1):
            first[m, e - 1] = first[m, e] + ranks[m - e] * rows[e]
    return first


@portable
def _row(rows: BlockRows, blocks: Matrices, m: int, e: int, row: int) -> int:
    """The address of a row of degree e in block m, for the first column that has one."""
    return after(blocks.addresses[m], (rows.first[m, e] + row) * blocks.strides[m])


@portable
def _blocks_with(rows: BlockRows, e: int) -> range:
    """The blocks that may have rows of degree e."""
    return range(rows.columns.lowest + e, min(rows.columns.highest + e + 1, len(rows.first)))


@portable
def _act(
    rows: BlockRows, blocks: Matrices, stages: LaneStages, action: Action, j: int, m: int, e: int
) -> Act:
    """The job of stage j that multiplies into the rows of degree e in block m."""
    step, heights, lanes = stages.degrees[j], rows.space.rows, stages.lanes
    stride, source_stride = blocks.strides[m], blocks.strides[m - step]
    return Act(
        table=action.address,
        rows=action.rows,
        width=lanes[j, m - step] if stages.grows else lanes[j + 1, m],
        copies=rows.columns.ranks[m - e],
        target=_row(rows, blocks, m, e, 0),
        target_stride=stride,
        target_step=heights[e] * stride,
        target_bit=lanes[j, m] if stages.grows else 0,
        source=_row(rows, blocks, m - step, e - step, 0),
        source_stride=source_stride,
        source_step=heights[e - step] * source_stride,
        source_bit=0 if stages.grows else lanes[j + 1, m - step],
    )


@portable
def _with_carries(job: Act, head: RowRange, e: int, lower: int) -> ActWithCarries:
    """The same multiplication from degree `lower` into degree e, within the head of a space."""
    return ActWithCarries(
        table=job.table,
        rows=job.rows,
        width=job.width,
        copies=job.copies,
        target=after(job.target, head.first[e] * job.target_stride),
        target_stride=job.target_stride,
        target_step=job.target_step,
        target_bit=job.target_bit,
        source=after(job.source, head.first[lower] * job.source_stride),
        source_stride=job.source_stride,
        source_step=job.source_step,
        source_bit=job.source_bit,
        low_rows=head.heights[e],
    )


@kernel
def plan_stages(
    rows: BlockRows, blocks: Matrices, stages: LaneStages, start: int, stop: int
) -> tuple[Ints, Ints, Ints]:
    """The `Act` jobs of the stages start <= j < stop, their bounds, and the `ActWithCarries` jobs.

    The bounds part the stages, and within a stage the directories of the space.
    """
    space, ranks, kinds = rows.space, rows.columns.ranks, len(rows.space.linear)
    most, carries = (stop - start) * len(space.rows) * np.count_nonzero(ranks), len(space.carrying)
    linear, carrying = new_table(Act, kinds * most), new_table(ActWithCarries, most * (carries > 0))
    bounds, count, carry_count = np.zeros((stop - start) * kinds + 1, np.int64), 0, 0
    for j in range(start, stop):
        step = stages.degrees[j]
        for kind in range(kinds + (carries > 0)):
            directory = space.linear[kind] if kind < kinds else space.carrying
            # What adds nothing to the head is wasted on lanes that no stage multiplies again.
            is_for_later = space.only_head_is_wanted and kind == 0 and not stages.grows
            for e in range(step, min(stages.reaches[j] + step + 1, len(space.rows))):
                action = action_into(directory, e, stages.generators[j])
                for m in _blocks_with(rows, e):
                    if not (action.rows and ranks[m - e]):
                        continue
                    job = _act(rows, blocks, stages, action, j, m, e)
                    if job.width <= is_for_later * stages.lanes[-1, m]:
                        continue
                    if kind < kinds:
                        write(linear, count, job)
                        count += 1
                    else:
                        write(carrying, carry_count, _with_carries(job, space.head, e, e - step))
                        carry_count += 1
            bounds[(j - start) * kinds + min(kind + 1, kinds)] = count
    return linear[:count], bounds, carrying[:carry_count]


class Seeding(NamedTuple):
    """The products that seed one map: in each block, the state gains the table times a matrix."""

    state: Matrices
    table: Matrices
    matrices: Matrices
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
    rows: BlockRows, blocks: Matrices, f: PlacedMap, counts: Ints, into_lanes: bool
) -> Ints:
    """The jobs that copy counts[m] images of f into the first lanes of each block m, or back."""
    columns, space, part = rows.columns, rows.space, f.part
    jobs, count = new_table(Transpose, len(space.rows) * np.count_nonzero(columns.ranks)), 0
    for m in range(columns.lowest, len(counts)):
        stride, address = blocks.strides[m], f.images.addresses[m]
        for e in range(min(m, len(space.rows) - 1) if counts[m] and stride else -1, -1, -1):
            height, words, rank = part.heights[e], word_count(part.heights[e]), columns.ranks[m - e]
            if rank and height:
                skipped = columns.skipped * (f.has_all_targets and m - e == columns.lowest)
                start = after(address, skipped * words)
                images = strided(start, counts[m], f.images.strides[m], words, f.row_lists[m])
                if len(f.by_degree):
                    step = counts[m] * words
                    start = after(f.by_degree[m - e, e], skipped * step)
                    images = strided(start, counts[m], words, step)
                first = _row(rows, blocks, m, e, part.first[e])
                lanes = strided(first, height, stride, space.rows[e] * stride)
                if into_lanes:
                    write(jobs, count, transposition(lanes, images, rank))
                else:
                    write(jobs, count, transposition(images, lanes, rank, f.is_added_to))
                count += 1
            address = after(address, f.targets[m - e] * words)
    return jobs[:count]
