"""The kept columns of some matrices M, expanded a few target generators at a time.

An expansion gives every column of M as a row of lanes, and about half of them are dropped at once.
So the whole of it is never held, and more degrees can share its inner blocks. Each band has a
buffer of its own, since a full card seldom has tens of gigabytes in one piece.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from steenrod.arrays import WORD_BYTES, Ints, cut_by_size
from steenrod.device.backend import Buffer
from steenrod.device.jobs import JobKind, Matrix, SelectRows
from steenrod.device.views import after, lane_stride
from steenrod.resolution.bordered.layout import CosetBasis
from steenrod.resolution.bordered.planning import run_jobs
from steenrod.resolution.differential import Differential
from steenrod.resolution.expand.matrices import expand_cosets, table_for_expanding
from steenrod.resolution.expand.products import ExpandedBlock
from steenrod.resolution.subalgebra import Subalgebra

PART_SHARE, MOST_PART_BYTES = 1 / 16, 2 << 30  # of a task's memory, for one part of the expansion


class BandColumns(NamedTuple):
    """The columns of one band."""

    numbers: Ints
    lanes: Matrix  # a row for each column, and a lane for each row of M
    memory: Buffer


def expand_columns(
    differential: Differential, subalgebra: Subalgebra, numbers: dict[int, list[Ints]]
) -> dict[int, list[BandColumns]]:
    """For some relative degrees, the columns with the given numbers in each band."""
    backend, tables, degrees = differential.backend, differential.tables, list(numbers)
    cosets = tables.cosets(subalgebra)
    # On a card the sweeps have tables of their own, and the memory is better spent on more degrees.
    table = table_for_expanding(differential, subalgebra, degrees, not backend.can_overflow)
    found, first_columns = {}, {}
    sizes = np.zeros_like(differential.target_ranks)  # of the expansion, by the targets' degree
    for degree, bands in numbers.items():
        lanes = CosetBasis(cosets, differential.ranks, degree).size
        found[degree] = _reserve(differential, bands, lanes)
        first_columns[degree] = CosetBasis(cosets, differential.target_ranks, degree).first
        sizes[:degree] += WORD_BYTES * lane_stride(lanes) * np.diff(first_columns[degree][:-1])
    with backend.phase("expand"):
        for part in cut_by_size(sizes, min(tables.working_bytes * PART_SHARE, MOST_PART_BYTES)):
            buffer, blocks = expand_cosets(differential.into(part), subalgebra, table, degrees)
            jobs, lists = [], []
            for degree, block in zip(degrees, blocks, strict=True):
                first = int(first_columns[degree][min(part.start, degree)])
                for rows, target in _runs_within(found[degree], first, block):
                    lists.append(rows)
                    jobs.append(SelectRows(len(rows), block.stride, 0, target, block.address))
            if jobs:
                _lists, addresses = backend.upload_together(*lists)
                listed = (job._replace(chosen=at) for job, at in zip(jobs, addresses, strict=True))
                run_jobs(backend, JobKind.SELECT_ROWS, listed)
            del buffer
    return found


def _reserve(differential: Differential, bands: list[Ints], lanes: int) -> list[BandColumns]:
    stride, reserved = lane_stride(lanes), []
    on_host = differential.tables.outgrows_card(sum(map(len, bands)) * stride)
    for numbers in bands:
        memory = differential.backend.allocate(len(numbers) * stride, on_host=on_host)
        matrix = Matrix(memory.address, len(numbers), lanes, stride)
        reserved.append(BandColumns(numbers, matrix, memory))
    return reserved


def _runs_within(
    bands: list[BandColumns], first: int, block: ExpandedBlock
) -> Iterator[tuple[Ints, int]]:
    """The runs of columns that a block has, if its rows are the columns from number `first` on.

    Each is given by the block's rows, and by the address to which they go.
    """
    for band in bands if block.stride else ():
        rows = band.numbers - first
        is_within = (rows >= 0) & (rows < block.rows)
        ends = np.flatnonzero(np.diff(is_within, prepend=False, append=False))
        for start, stop in ends.reshape(-1, 2).tolist():
            yield rows[start:stop], after(band.lanes.address, start * block.stride)
