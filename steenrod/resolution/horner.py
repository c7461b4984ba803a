"""Contract: sum u v over PBW monomials u and Milnor vectors v, by Horner's rule.

There is a block for each degree of v and each level that the rest of u must still supply. Stage l
multiplies the lanes that have generator l by it, and adds them to the lanes without it in a higher
block. All slots share the lanes of a block (see lanes.py), so one pass over an action table serves
every target generator at once.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from steenrod.algebra.actions import ROWS, START
from steenrod.arrays import Ints
from steenrod.compiled.jit import kernel
from steenrod.compiled.records import address_of, write
from steenrod.resolution.jobs import (
    ACT_FIELDS,
    SEED_FIELDS,
    TRANSPOSE_FIELDS,
    Act,
    Seed,
    Transpose,
    lane_stride,
)
from steenrod.resolution.lanes import Horner, read_stage
from steenrod.resolution.slots import Slots
from steenrod.resolution.tables import AlgebraTables

NEVER = 1 << 30
FEWEST_SLOTS = 4


class Stages(NamedTuple):
    """What one contraction does: its [Stage] table, and the degrees whose blocks are seeded."""

    table: Ints
    first_seeded: int
    stop_seeded: int


class _State(NamedTuple):
    lanes: Ints  # [stage, level, degree]: how many lanes a block has before that stage
    live_from: Ints  # [level, degree]: the first stage before which the block holds anything
    offsets: Ints  # [level, degree]
    seeded_words: int  # the seeded blocks come first
    words: int
    moves: int


@kernel
def _lay_out(stages: Stages, level: int, first_slot: Ints, dimensions: Ints) -> _State:
    count, size = len(stages.table), len(first_slot) - 1
    lanes = np.zeros((count + 1, level + 1, size), np.int64)
    for degree in range(size):
        lanes[count, 0, degree] = first_slot[degree + 1] - first_slot[degree]
    for number in range(count - 1, -1, -1):
        stage = read_stage(address_of(stages.table), number)
        for left in range(level + 1):
            for degree in range(size):
                lanes[number, left, degree] = lanes[number + 1, left, degree]
            if left >= stage.level:
                for degree in range(size - stage.degree):
                    lanes[number, left, degree] += lanes[
                        number + 1, left - stage.level, degree + stage.degree
                    ]

    live_from, offsets = (
        np.full((level + 1, size), NEVER, np.int64),
        np.zeros((level + 1, size), np.int64),
    )
    words = moves = 0
    for degree in range(stages.first_seeded, min(stages.stop_seeded, size)):
        if lanes[0, level, degree] and dimensions[degree]:
            live_from[level, degree], offsets[level, degree] = 0, words
            words += dimensions[degree] * lane_stride(lanes[0, level, degree]) + 7 & -8
    seeded_words = words
    for number in range(count):
        stage = read_stage(address_of(stages.table), number)
        for left in range(level + 1 - stage.level):
            for degree in range(stage.degree, size):
                width = lanes[number + 1, left, degree]
                if (
                    width
                    and live_from[left + stage.level, degree - stage.degree] <= number
                    and dimensions[degree]
                ):
                    moves += 1
                    if live_from[left, degree] == NEVER:
                        live_from[left, degree], offsets[left, degree] = number + 1, words
                        words += dimensions[degree] * lane_stride(width) + 7 & -8
    return _State(lanes, live_from, offsets, seeded_words, words, moves)


@kernel
def _plan_stages(stages: Ints, state: _State, address: int, directory: Ints) -> tuple[Ints, Ints]:
    lanes, live_from = state.lanes, state.live_from
    jobs, first, planned = (
        np.empty((state.moves, ACT_FIELDS), np.int64),
        np.zeros(len(stages) + 1, np.int64),
        0,
    )
    for number in range(len(stages)):
        stage = read_stage(address_of(stages), number)
        for degree in range(lanes.shape[2] - 1, stage.degree - 1, -1):
            for left in range(lanes.shape[1] - stage.level):
                target, source = (left, degree), (left + stage.level, degree - stage.degree)
                width, rows = (
                    lanes[number + 1, left, degree],
                    directory[degree, stage.generator, ROWS],
                )
                if width and rows and live_from[source] <= number:
                    job = Act(
                        table=directory[degree, stage.generator, START],
                        rows=rows,
                        width=width,
                        copies=1,
                        target=address + 8 * state.offsets[target],
                        target_stride=lane_stride(lanes[live_from[target], left, degree]),
                        target_step=0,
                        target_bit=0,
                        source=address + 8 * state.offsets[source],
                        source_stride=lane_stride(lanes[live_from[source], source[0], source[1]]),
                        source_step=0,
                        source_bit=lanes[number + 1, source[0], source[1]],
                    )
                    write(jobs, planned, job)
                    planned += 1
        first[number + 1] = planned
    return jobs[:planned], first


@kernel
def _plan_ends(
    state: _State, address: int, dimensions: Ints, first_slot: Ints, slot_offsets: int, output: int
) -> tuple[Ints, Ints]:
    """The jobs that seed the blocks, and those that add the finished lanes to their slots."""
    size, seeded, finished = state.lanes.shape[2], 0, 0
    seeds, sums = (
        np.empty((size, SEED_FIELDS), np.int64),
        np.empty((size, TRANSPOSE_FIELDS), np.int64),
    )
    for degree in range(size):
        rows, lanes = dimensions[degree], state.lanes[0, -1, degree]
        if state.live_from[-1, degree] == 0:
            write(
                seeds,
                seeded,
                Seed(
                    degree, rows, lanes, address + 8 * state.offsets[-1, degree], lane_stride(lanes)
                ),
            )
            seeded += 1
    for degree in range(size - 1, -1, -1):
        stage, slots = state.live_from[0, degree], state.lanes[-1, 0, degree]
        if slots and stage != NEVER:
            job = Transpose(
                1, 1,
                output, slots, 1, 0, slot_offsets + 8 * first_slot[degree],
                address + 8 * state.offsets[0, degree], dimensions[degree], lane_stride(state.lanes[stage, 0, degree]), 0, 0,
            )  # fmt: skip
            write(sums, finished, job)
            finished += 1
    return seeds[:seeded], sums[:finished]


def contract(
    tables: AlgebraTables,
    horner: Horner,
    stages: Stages,
    seed: Callable[[int, Ints], None],
    slots: Slots,
    span: range,
    output: int,
) -> None:
    """Add the sum to a range of slots of the array at address `output`, in pieces that fit."""
    if not span:
        return
    backend = tables.backend
    first_slot = np.minimum(np.maximum(slots.first, span.start), span.stop)
    state = _lay_out(stages, horner.level, first_slot, tables.dimensions)
    budget = max(min(backend.contract_bytes, tables.working_bytes // 4) // 8, 1)
    # With few slots a block is one word wide whatever they are, and cutting gains nothing.
    if state.words > budget and len(span) > FEWEST_SLOTS:
        parts = [
            part for part in slots.cut(span, min(-(-state.words // budget), len(span))) if part
        ]
        if len(parts) > 1:
            for part in parts:
                contract(tables, horner, stages, seed, slots, part, output)
            return
    if state.words == 0:
        return
    _layout, (lane_counts, first) = backend.upload_together(state.lanes, first_slot)
    lowest = int(slots.first.searchsorted(span.start, "right")) - 1
    horner = horner._replace(
        lane_counts=lane_counts,
        first_slot=first,
        slots=slots.records_address,
        target_stop=horner.degree_count - lowest,
    )
    piece = backend.upload(np.array(horner, np.int64))
    directory = tables.actions.through(horner.degree_count - 1)
    with backend.scratch(state.words) as address:
        seeds, sums = _plan_ends(
            state, address, tables.dimensions, first_slot, slots.offsets_address, output
        )
        seed(piece.address, seeds)
        backend.zero(address + 8 * state.seeded_words, state.words - state.seeded_words)
        backend.act(*_plan_stages(stages.table, state, address, directory))
        backend.transpose(sums)
