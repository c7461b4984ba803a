"""The multiples v d(g), tabulated for one band of targets, each degree to its own depth.

A *part* is the matrix for one degree of the targets h and one degree m of the coefficients. It has
a row for each v g, in the order of `lane_starts`, and in that row a run of words for each h.
"""

from typing import NamedTuple

import numpy as np

from gpu.resolver.job_tables import groups, offsets_of
from gpu.resolver.seeding.depths import TargetBand, term_counts
from steenrod.arrays import WORD_BYTES, Ints, word_count
from steenrod.device.backend import Buffer
from steenrod.device.commands import CommandQueue, Scratch, clear, run, run_stages
from steenrod.device.jobs import (
    Act,
    JobKind,
    Transpose,
    action_into,
    left_multiplication,
    transposition,
)
from steenrod.device.lanes import Multiples, read_stage
from steenrod.device.views import View, lanes_from, stacked, strided
from steenrod.jit.decorators import kernel, portable
from steenrod.jit.records import new_table, write
from steenrod.resolution.expand.multiples import uploaded_differentials
from steenrod.resolution.sweep.contractor import ContractionProblem


class BandTable(NamedTuple):
    """Where the parts lie. Both arrays go by the degree of h within the band, and then by m."""

    addresses: Ints
    strides: Ints
    memory: tuple[Buffer, ...]


class _DeepParts(NamedTuple):
    """The parts that have a depth above 0. Each field has an element for each of them."""

    place: Ints  # the degree of h, counted from the band's lowest
    degree: Ints  # m
    total: Ints  # the degree of v g
    depth: Ints
    copies: Ints  # how many h there are
    monomials: Ints  # of degree m
    plain: Ints  # the address of the part at depth 0
    plain_stride: Ints
    block: Ints  # its address while it is in lanes
    block_stride: Ints
    address: Ints


@portable
def _block(parts: _DeepParts, i: int) -> View:
    return stacked(parts.block[i], parts.monomials[i], parts.block_stride[i])


@kernel
def _plan_stages(
    parts: _DeepParts, stages: Ints, terms: Ints, directory: Ints
) -> tuple[Ints, Ints]:
    """The jobs that multiply by each algebra generator in turn, and where each stage starts."""
    numbers = np.full((parts.place.max() + 1, terms.shape[1]), -1)
    for i in range(len(parts.place)):
        numbers[parts.place[i], parts.degree[i]] = i
    jobs, first = new_table(Act, parts.depth.sum()), np.zeros(parts.depth.max() + 1, np.int64)
    planned = 0
    for stage in range(len(first) - 1):
        generator, gain, _ = read_stage(stages, stage)
        for i, degree in enumerate(parts.degree):
            if parts.depth[i] <= stage or degree < gain:
                continue
            source = numbers[parts.place[i], degree - gain]
            action = action_into(directory, degree, generator)
            lanes = terms[stage, parts.total[source]] if source >= 0 else 0
            if action.rows and lanes:
                factors, copies = _block(parts, source), parts.copies[i]
                products = lanes_from(_block(parts, i), terms[stage, parts.total[i]])
                job = left_multiplication(action, factors, products, lanes, copies)
                write(jobs, planned, job)
                planned += 1
        first[stage + 1] = planned
    return jobs[:planned], first


@kernel
def _tabulate(
    queue: CommandQueue,
    scratch: Scratch,
    parts: _DeepParts,
    stages: Ints,
    terms: Ints,
    directory: Ints,
) -> None:
    """Turn the parts of depth 0 into lanes, multiply them, and turn them back."""
    count = len(parts.place)
    into_lanes, into_rows = new_table(Transpose, count), new_table(Transpose, count)
    for i, copies in enumerate(parts.copies):
        words, total = word_count(parts.monomials[i]), parts.total[i]
        plain = strided(parts.plain[i], terms[0, total], parts.plain_stride[i], words)
        deep = strided(parts.address[i], terms[parts.depth[i], total], copies * words, words)
        write(into_lanes, i, transposition(_block(parts, i), plain, copies))
        write(into_rows, i, transposition(deep, _block(parts, i), copies))
    clear(queue, scratch.address, scratch.words)
    run(queue, JobKind.TRANSPOSE, into_lanes)
    jobs, first = _plan_stages(parts, stages, terms, directory)
    run_stages(queue, jobs, first)
    run(queue, JobKind.TRANSPOSE, into_rows)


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
    """Extend the parts of depth 0 to the depths of the band."""
    tables, backend = problem.differential.tables, problem.differential.backend
    terms, size = term_counts(problem), len(problem.counts)
    totals = np.arange(band.lowest, band.lowest + len(band.counts))[:, None] + np.arange(size)
    is_deep = (totals < size) & (band.counts[:, None] > 0) & (band.depths > 0)
    is_deep &= (tables.dimensions[:size] > 0) & (np.arange(size) >= problem.stages.first_seeded)
    is_deep &= terms[band.depths, np.minimum(totals, size - 1)] > 0
    place, degree = np.nonzero(is_deep)
    if not len(place):
        return plain
    total, copies, depth = totals[place, degree], band.counts[place], band.depths[degree]
    rows, words, lanes = tables.dimensions[degree], tables.block_words[degree], terms[depth, total]

    part_offsets, table_words = offsets_of(lanes * copies * words)
    buffer = backend.allocate(table_words)
    parts = buffer.address + WORD_BYTES * part_offsets
    stride = np.where(lanes > 64, 2 * groups(lanes, 128), 1)  # as the sparse kernel likes them
    block_offsets, scratch_words = offsets_of(2 * groups(copies * rows * stride, 2))
    directory = tables.actions.through(size - 1)
    with backend.planning(scratch_words) as (queue, scratch):
        blocks = scratch.address + WORD_BYTES * block_offsets
        sources = plain.addresses[place, degree], plain.strides[place, degree]
        deep = _DeepParts(
            place, degree, total, depth, copies, rows, *sources, blocks, stride, parts
        )
        _tabulate(queue, scratch, deep, problem.stages.table, terms, directory)
    plain.addresses[place, degree], plain.strides[place, degree] = parts, copies * words
    return plain._replace(memory=(*plain.memory, buffer))
