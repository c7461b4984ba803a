"""The matrices of d on B\\F_s, for a batch of degrees: expanded as lanes, and then transposed."""

from itertools import accumulate

import numpy as np

from steenrod.arrays import Ints, cut_by_size
from steenrod.device.backend import Buffer
from steenrod.device.jobs import JobKind, Matrix, Transpose, transposition
from steenrod.device.views import after, matrix_stride, strided
from steenrod.jit.decorators import brief_kernel, kernel
from steenrod.jit.records import new_table, reader, table_of, write
from steenrod.resolution.cosets import Cosets, basis_lanes, basis_size, lane_starts
from steenrod.resolution.differential import Differential
from steenrod.resolution.expand.multiples import MultiplesTable, multiples, uploaded_differentials
from steenrod.resolution.expand.products import ExpandedBlock, RowBasis, expand
from steenrod.resolution.subalgebra import Subalgebra

# A matrix is made whole if it takes at most this share of a task's memory, and otherwise in parts
# of the second share. An expansion takes about three times the size of its result.
LARGEST_WHOLE, LARGEST_PART = 1 / 2, 1 / 8

read_matrix, _read_block = reader(Matrix), reader(ExpandedBlock)


@kernel
def list_rows(cosets: Cosets, starts: Ints, degrees: Ints) -> tuple[Ints, Ints, Ints]:
    """List the rows of the matrices of these degrees, one matrix after another.

    Returns where each matrix starts in the lists, the lane of each row, and the row of each lane.
    """
    first = np.zeros(len(degrees) + 1, np.int64)
    for i, degree in enumerate(degrees):
        first[i + 1] = first[i] + starts[-1, degree] - starts[0, degree]
    lanes, rows = np.empty(first[-1], np.int64), np.empty(first[-1], np.int64)
    for i, degree in enumerate(degrees):
        for row, lane in enumerate(basis_lanes(cosets, starts, degree)):
            lanes[first[i] + row], rows[first[i] + lane] = lane, row
    return first, lanes, rows


def make_matrices(
    differential: Differential,
    subalgebra: Subalgebra,
    degrees: list[int],
    rows: Ints,
    columns: list[Ints],
    tabulate: bool = True,
) -> tuple[Buffer, list[Matrix]]:
    """The matrices of these relative degrees, with only the given columns, and their buffer.

    `rows` gives the row of each lane, as from `list_rows`. A table of multiples pays only if a
    sweep will use it too. Unless `tabulate`, none is made.
    """
    tables = differential.tables
    dimensions = tables.cosets(subalgebra).dimensions
    row_bytes = basis_size(dimensions, differential.target_ranks, degrees[-1]) / 8
    if len(degrees) == 1 and len(rows) * row_bytes > tables.working_bytes * LARGEST_WHOLE:
        return _make_in_parts(differential, subalgebra, degrees[0], columns[0], row_bytes)
    table = table_for_expanding(differential, subalgebra, degrees, tabulate)
    with tables.backend.phase("expand"):
        _lanes, blocks = expand_cosets(differential, subalgebra, table, degrees)
        buffer, matrices = _reserve(differential, [block.lanes for block in blocks], columns)
        _transpose(differential, matrices, blocks, rows, np.concatenate(columns))
    return buffer, matrices


def table_for_expanding(
    differential: Differential, subalgebra: Subalgebra, degrees: list[int], tabulate: bool = True
) -> MultiplesTable:
    """The multiples from which these degrees are expanded. See `make_matrices`."""
    if not differential.target_ranks.any():
        return MultiplesTable.empty(0)
    if not tabulate:
        return uploaded_differentials(differential)
    return multiples(differential, subalgebra, max(degrees) - subalgebra.least_coset_degree)


def _make_in_parts(
    differential: Differential, subalgebra: Subalgebra, degree: int, columns: Ints, row_bytes: float
) -> tuple[Buffer, list[Matrix]]:
    """Make one matrix, a few degrees of generators at a time. Their rows lie together in it."""
    tables, table = differential.tables, uploaded_differentials(differential)
    cosets = tables.cosets(subalgebra)
    heights = differential.ranks[:degree] * cosets.dimensions[degree:0:-1]
    with tables.backend.phase("expand"):
        buffer, (whole,) = _reserve(differential, [int(heights.sum())], [columns])
        for part in cut_by_size(heights, tables.working_bytes * LARGEST_PART / row_bytes):
            address = after(whole.address, whole.stride * int(heights[: part.start].sum()))
            matrix = whole._replace(address=address, rows=int(heights[part].sum()))
            restricted = differential.only(part)
            starts = lane_starts(cosets.generator_degrees, restricted.ranks)
            rows = list_rows(cosets, starts, np.array([degree]))[2]
            lanes, blocks = expand_cosets(restricted, subalgebra, table, [degree])
            _transpose(restricted, [matrix], blocks, rows, columns)
            del lanes
    return buffer, [whole]


def expand_cosets(
    differential: Differential, subalgebra: Subalgebra, table: MultiplesTable, degrees: list[int]
) -> tuple[Buffer, list[ExpandedBlock]]:
    """The block of each of these degrees, with a row for each column of its matrix."""
    tables, last = differential.tables, differential.last
    cosets = tables.cosets(subalgebra)
    basis = RowBasis(cosets.dimensions, tables.coset_actions(subalgebra).through(last))
    return expand(differential, cosets, table.known_products(last), degrees, basis)


def _reserve(
    differential: Differential, heights: list[int], columns: list[Ints]
) -> tuple[Buffer, list[Matrix]]:
    shapes = [
        (height, len(kept), matrix_stride(len(kept)))
        for height, kept in zip(heights, columns, strict=True)
    ]
    *starts, words = accumulate((height * stride for height, _, stride in shapes), initial=0)
    on_host = differential.tables.outgrows_card(words)
    buffer = differential.backend.allocate(words, zero=True, on_host=on_host)
    return buffer, [Matrix(buffer.at(at), *shape) for at, shape in zip(starts, shapes, strict=True)]


@brief_kernel
def _plan_transposes(matrices: Ints, blocks: Ints, rows: int, columns: int) -> Ints:
    """The jobs that turn blocks into matrices, given the addresses of the lists of rows and
    columns.
    """
    jobs = new_table(Transpose, len(matrices))
    for i in range(len(matrices)):
        matrix, block = read_matrix(matrices, i), _read_block(blocks, i)
        target = strided(matrix.address, matrix.rows, matrix.stride, index=rows)
        source = strided(block.address, matrix.columns, block.stride, index=columns)
        write(jobs, i, transposition(target, source))
        rows, columns = after(rows, matrix.rows), after(columns, matrix.columns)
    return jobs


def _transpose(
    differential: Differential,
    matrices: list[Matrix],
    blocks: list[ExpandedBlock],
    rows: Ints,
    columns: Ints,
) -> None:
    _buffer, lists = differential.backend.upload_together(rows, columns)
    jobs = _plan_transposes(table_of(matrices, Matrix), table_of(blocks, ExpandedBlock), *lists)
    differential.backend.run(JobKind.TRANSPOSE, jobs)
