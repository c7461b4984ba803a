"""The multiples v d(g), tabulated for one band of targets, each degree to its own depth.

A *part* is the matrix for one degree of the targets h and one degree m of the coefficients. It has
a row for each v g, in the order of `lane_starts`, and in that row a run of words for each h.
"""

from typing import NamedTuple

import numpy as np

from gpu.resolver.job_tables import groups, offsets_of
from gpu.resolver.seeding.depths import TargetBand, term_counts
from steenrod.algebra.actions import ROWS, START
from steenrod.arrays import WORD_BYTES, Ints
from steenrod.device.backend import Buffer
from steenrod.device.job_tables import job_table
from steenrod.device.jobs import Act, JobKind, Transpose
from steenrod.device.lanes import Multiples
from steenrod.resolution.expand.multiples import uploaded_differentials
from steenrod.resolution.sweep.contractor import ContractionProblem


class BandTable(NamedTuple):
    """Where the parts lie. Both arrays go by the degree of h within the band, and then by m."""

    addresses: Ints
    strides: Ints
    memory: tuple[Buffer, ...]


def tabulate_differentials(problem: ContractionProblem, band: TargetBand) -> BandTable:
    """The table for contractions with d."""
    differential = problem.differential
    uploaded, size = uploaded_differentials(differential), differential.last + 1
    rows = Multiples(*uploaded.known_products(differential.last).multiples.T)
    lower = np.arange(band.lowest, band.lowest + len(band.counts))[:, None]
    totals = np.minimum(lower + np.arange(size), size - 1)
    words = differential.block_starts[totals, lower]
    words[0] += band.skipped * differential.tables.block_words[:size]
    addresses = np.asarray(rows.address)[totals] + WORD_BYTES * words
    plain = BandTable(addresses, np.asarray(rows.stride)[totals], uploaded.buffers)
    return _deepen(problem, band, plain)


def tabulate_unit(problem: ContractionProblem, depths: Ints) -> BandTable:
    """The table for ψ, which holds the PBW monomials v in the Milnor basis."""
    unit = problem.differential.backend.upload(np.ones(1, np.int64))
    ones = np.ones((1, len(depths)), np.int64)
    plain = BandTable(unit.address * ones, ones, (unit,))
    return _deepen(problem, TargetBand(0, 0, np.ones(1, np.int64), depths), plain)


def _deepen(problem: ContractionProblem, band: TargetBand, plain: BandTable) -> BandTable:
    """Extend the parts of depth 0. They are turned into lanes, multiplied, and turned back."""
    tables, backend = problem.differential.tables, problem.differential.backend
    terms, size = term_counts(problem), len(problem.counts)
    totals = np.arange(band.lowest, band.lowest + len(band.counts))[:, None] + np.arange(size)
    is_deep = (totals < size) & (band.counts[:, None] > 0) & (band.depths > 0)
    is_deep &= (tables.dimensions[:size] > 0) & (np.arange(size) >= problem.stages.first_seeded)
    is_deep &= terms[band.depths, np.minimum(totals, size - 1)] > 0
    place, degree = np.nonzero(is_deep)
    if not len(place):
        return plain
    part_number = np.full(is_deep.shape, -1)
    part_number[place, degree] = np.arange(len(place))
    total, copies, depth = totals[place, degree], band.counts[place], band.depths[degree]
    rows, words, lanes = tables.dimensions[degree], tables.block_words[degree], terms[depth, total]

    part_offsets, table_words = offsets_of(lanes * copies * words)
    buffer = backend.allocate(table_words)
    parts = buffer.address + WORD_BYTES * part_offsets
    stride = np.where(lanes > 64, 2 * groups(lanes, 128), 1)  # as the sparse kernel likes them
    step = rows * stride
    block_offsets, scratch_words = offsets_of(2 * groups(copies * step, 2))
    directory = tables.actions.through(size - 1)
    with backend.scratch(scratch_words) as scratch:
        backend.zero(scratch, scratch_words)
        blocks = scratch + WORD_BYTES * block_offsets
        into_lanes = job_table(
            Transpose,
            copies=copies,
            accumulate=0,
            target=blocks,
            target_rows=rows,
            target_stride=stride,
            target_step=step,
            target_index=0,
            source=plain.addresses[place, degree],
            source_rows=terms[0, total],
            source_stride=plain.strides[place, degree],
            source_step=words,
            source_index=0,
        )
        backend.run(JobKind.TRANSPOSE, into_lanes)
        for number, (generator, gain, _) in enumerate(problem.stages.table[: depth.max()]):
            source = np.where(degree >= gain, part_number[place, np.maximum(degree - gain, 0)], -1)
            action = directory[degree, generator]
            is_wanted = (depth > number) & (source >= 0) & (action[:, ROWS] > 0)
            target = np.flatnonzero(is_wanted & (terms[number, total[source]] > 0))
            source = source[target]
            jobs = job_table(
                Act,
                table=action[target, START],
                rows=action[target, ROWS],
                width=terms[number, total[source]],
                copies=copies[target],
                target=blocks[target],
                target_stride=stride[target],
                target_step=step[target],
                target_bit=terms[number, total[target]],
                source=blocks[source],
                source_stride=stride[source],
                source_step=step[source],
                source_bit=0,
            )
            backend.run(JobKind.ACT, jobs, np.array([0, len(target)]))
        into_rows = job_table(
            Transpose,
            copies=copies,
            accumulate=0,
            target=parts,
            target_rows=lanes,
            target_stride=copies * words,
            target_step=words,
            target_index=0,
            source=blocks,
            source_rows=rows,
            source_stride=stride,
            source_step=step,
            source_index=0,
        )
        backend.run(JobKind.TRANSPOSE, into_rows)
    plain.addresses[place, degree], plain.strides[place, degree] = parts, copies * words
    return plain._replace(memory=(*plain.memory, buffer))
