"""The corrections of one level of a sweep.

The correction of an element x at a signature σ lies in B\\F in the piece |x| - |σ|. Those in one
piece are a *group*, with a row for each pair (σ, x), in the order of the lanes of Horner's rule.
Each is stored twice: by the lanes u g for the contraction, and as part of x in the PBW basis.
"""

from typing import NamedTuple

import numpy as np

from steenrod.arrays import Ints
from steenrod.device.job_list import add_job, clear_bytes, flush
from steenrod.device.residue_jobs import (
    BYTE_SHIFT,
    GatherRows,
    MultiplyRows,
    ResidueJobKind,
    ScatterRows,
    stride_for,
)
from steenrod.jit.decorators import kernel
from steenrod.jit.records import new_table, reader, write
from steenrod.resolution.horner import COUNT, LEFT, PartialSums, first_lane
from steenrod.resolution.pbw import COLUMN, PLACE
from steenrod.resolution.residues.contraction import IN_PBW, RESIDUAL
from steenrod.resolution.residues.factors import COMBINATIONS, CYCLE, PIVOTS, ROW_LANES
from steenrod.resolution.residues.free import LAYOUT, LENGTH, WITH_UNITS, ZERO

POSITIONS = 2


class PieceSignatures(NamedTuple):
    """The monomials σ of B, by level and then by place."""

    # COLUMN, PLACE, and the POSITIONS of each coset T: where σ + T lies, and 1 over its
    # coefficient in PBW(σ) T, which is ±σ!.
    table: Ints
    level_first: Ints
    exponents: Ints  # of the generators of B, from the innermost
    shift: int  # of those


class PieceSolving(NamedTuple):
    """All that the solves of a sweep need. The spaces are in the whole basis or in the cosets."""

    signatures: PieceSignatures
    solvers: Ints
    source: Ints
    source_cosets: Ints
    target: Ints
    target_cosets: Ints
    least: Ints  # as in `PieceLanes`
    groups: Ints  # [block of Horner's rule]: the address that `place_groups` gave its corrections
    pbw_length: int  # LENGTH, or WITH_UNITS if an x may involve generators of its own degree
    p: int


class _CorrectionRun(NamedTuple):
    """Some rows of a group, which belong to one signature and one piece of elements."""

    positions: int
    element: int  # the number of that piece
    first: int  # the first x within it
    rows: int
    group: int
    row: int  # the first within the group
    answers: int  # where they lie as they were solved for, in the order of the matrix's rows


_read_run = reader(_CorrectionRun)


@kernel
def place_groups(
    sums: PartialSums, task: PieceSolving, level: int, memory: int
) -> tuple[int, int, int]:
    """Place the groups of a level from an address on.

    Returns their bytes, the bytes of their right-hand sides, and their rows.
    """
    blocks, used, sides, total = sums.blocks, ZERO, ZERO, ZERO
    for group in range(len(blocks)):
        c, a, rows = blocks[group, COLUMN], blocks[group, PLACE], sums.lanes[group, sums.outer]
        if blocks[group, LEFT] == level and task.source_cosets[c, a, WITH_UNITS]:
            task.groups[group] = memory + used
            used += rows * stride_for(task.source_cosets[c, a, WITH_UNITS])
            sides, total = sides + rows * stride_for(task.target_cosets[c, a, LENGTH]), total + rows
    return used, sides, total


@kernel
def _store(jobs: Ints, sums: PartialSums, task: PieceSolving, elements: Ints, runs: Ints) -> None:
    blocks, cosets, whole, solvers = sums.blocks, task.source_cosets, task.source, task.solvers
    for i in range(len(runs)):
        run = _read_run(runs, i)
        c, a = blocks[run.group, COLUMN], blocks[run.group, PLACE]
        column, place = elements[run.element, COLUMN], elements[run.element, PLACE]
        length, stride = cosets[c, a, WITH_UNITS], stride_for(whole[column, place, task.pbw_length])
        job = ScatterRows(
            source=run.answers,
            rows=run.rows,
            length=length,
            layout=cosets[c, a, LAYOUT],
            lanes=solvers[c, a, ROW_LANES],
            by_lane=task.groups[run.group] + run.row * stride_for(length),
            target=elements[run.element, IN_PBW] + run.first * stride,
            target_stride=stride,
            target_layout=whole[column, place, LAYOUT],
            positions=run.positions,
        )
        add_job(jobs, ResidueJobKind.SCATTER_ROWS, job)
    flush(jobs)


@kernel
def lead(
    jobs: Ints, sums: PartialSums, task: PieceSolving, elements: Ints, cycles: Ints, memory: int
) -> None:
    """Take the cycles of some new generators as the corrections of level 0."""
    clear_bytes(jobs, memory, place_groups(sums, task, ZERO, memory)[0])
    runs, done = new_table(_CorrectionRun, len(cycles)), 0
    positions = task.signatures.table[0, POSITIONS]
    for i in range(len(elements)):
        for x in range(elements[i, COUNT]):
            write(runs, done, _CorrectionRun(positions, i, x, 1, i, x, cycles[done, CYCLE]))
            done += 1
    _store(jobs, sums, task, elements, runs)


@kernel
def solve(
    jobs: Ints, sums: PartialSums, task: PieceSolving, elements: Ints, level: int, memory: int
) -> None:
    """Find the corrections that cancel the residual at a level.

    The memory holds them, then the same as they are solved for, and then the right-hand sides.
    """
    stages, inside, blocks, numbers, lanes, _ = sums
    table, level_first, exponents, shift = task.signatures
    cosets, columns = task.source_cosets, task.target_cosets
    whole, solvers = task.target, task.solvers
    size, _, most = place_groups(sums, task, level, memory)
    clear_bytes(jobs, memory, size)
    sides, at = np.empty(len(blocks), np.int64), memory + 2 * size
    for group in range(len(blocks)):
        c, a = blocks[group, COLUMN], blocks[group, PLACE]
        if blocks[group, LEFT] == level and cosets[c, a, WITH_UNITS]:
            sides[group], at = at, at + lanes[group, inside] * stride_for(columns[c, a, LENGTH])
    runs, count = new_table(_CorrectionRun, most), 0
    for i in range(len(elements)):
        column, place, rows = elements[i, COLUMN], elements[i, PLACE], elements[i, COUNT]
        for number in range(level_first[level], level_first[level + 1]):
            c, a = column - table[number, COLUMN], place - table[number, PLACE]
            if a < task.least[column]:
                break
            if c < 0 or cosets[c, a, WITH_UNITS] == 0:
                continue
            group, length = numbers[c, a, level] - 1, columns[c, a, LENGTH]
            signature = exponents[number], shift, inside
            row = first_lane(stages, numbers, lanes, signature, (c, a, level))
            answers = task.groups[group] + size + row * stride_for(cosets[c, a, WITH_UNITS])
            run = _CorrectionRun(table[number, POSITIONS], i, 0, rows, group, row, answers)
            write(runs, count, run)
            count += 1
            if length:
                side = GatherRows(
                    target=sides[group] + row * stride_for(length),
                    rows=rows,
                    length=length,
                    layout=columns[c, a, LAYOUT],
                    source=elements[i, RESIDUAL],
                    source_stride=stride_for(whole[column, place, LENGTH]),
                    source_layout=whole[column, place, LAYOUT],
                    source_shift=ZERO + BYTE_SHIFT,
                    positions=table[number, POSITIONS],
                    factor=task.p - 1,
                )
                add_job(jobs, ResidueJobKind.GATHER_ROWS, side)
    for group in range(len(blocks)):
        c, a = blocks[group, COLUMN], blocks[group, PLACE]
        if blocks[group, LEFT] == level and cosets[c, a, WITH_UNITS] and lanes[group, inside]:
            product = MultiplyRows(
                target=task.groups[group] + size,
                left=sides[group],
                left_stride=stride_for(columns[c, a, LENGTH]),
                right=solvers[c, a, COMBINATIONS],
                row_list=solvers[c, a, PIVOTS],
                rows=lanes[group, inside],
                inner=columns[c, a, LENGTH],
                length=cosets[c, a, WITH_UNITS],
                accumulate=ZERO,
            )
            add_job(jobs, ResidueJobKind.MULTIPLY_ROWS, product)
    _store(jobs, sums, task, elements, runs[:count])
