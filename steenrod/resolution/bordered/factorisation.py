"""The rank profile of M, from its diagonal blocks and a thin Schur complement."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from steenrod.arrays import WORD_BYTES, Ints
from steenrod.device.backend import Backend, Buffer
from steenrod.device.job_tables import job_table
from steenrod.device.jobs import JobKind, Matrix, SelectRows
from steenrod.device.views import after, matrix_stride, matrix_strides
from steenrod.linalg.product import Multiply
from steenrod.resolution.bordered.blocks import DiagonalBlock, DiagonalBlocks, free_bits
from steenrod.resolution.bordered.columns import BandColumns, expand_columns
from steenrod.resolution.bordered.layout import (
    BorderedLayout,
    BorderedShape,
    ColumnBand,
    CosetBasis,
    block_degrees,
)
from steenrod.resolution.bordered.planning import (
    add_products,
    identity_matrix,
    matrix_at,
    new_matrix,
    product_job,
    rows_of,
    run_jobs,
    selected_rows,
    transpose_job,
)
from steenrod.resolution.bordered.reordering import Reordering
from steenrod.resolution.cosets import lane_starts
from steenrod.resolution.differential import Differential
from steenrod.resolution.expand.matrices import list_rows
from steenrod.resolution.subalgebra import Subalgebra


class BandedRows(NamedTuple):
    """Some rows of M. Each band is a matrix of its own, with only the rows that can meet it."""

    memory: Buffer
    shapes: list[tuple[int, int]]  # the rows and the columns of each band

    @classmethod
    def reserve(
        cls, differential: Differential, bands: list[ColumnBand], heights: list[int]
    ) -> "BandedRows":
        shapes = [(height, band.columns) for height, band in zip(heights, bands, strict=True)]
        words = sum(rows * matrix_stride(columns) for rows, columns in shapes)
        on_host = differential.tables.outgrows_card(words)
        return cls(differential.backend.allocate(words, on_host=on_host), shapes)

    def matrices(self) -> Iterator[Matrix]:
        word = 0
        for rows, columns in self.shapes:
            yield (matrix := matrix_at(self.memory.at(word), rows, columns))
            word += rows * matrix.stride


class BorderedFactorisation(NamedTuple):
    """M in one degree, without the generators of that degree."""

    layout: BorderedLayout
    above_diagonal: BandedRows  # the blocks' pivot rows, each at the position of its pivot
    free: BandedRows  # the other rows
    phi: Matrix  # a row for each position, and a column for each of the border
    phi_memory: Buffer
    border_pivots: Ints  # for each column of the border, its pivot row among the free rows, or -1

    @property
    def on_host(self) -> bool:
        return self.free.memory.on_host or self.above_diagonal.memory.on_host

    @property
    def missed_columns(self) -> Ints:
        """The numbers of the columns that have no pivot, in their order."""
        missed: Ints = self.layout.columns[self.layout.border[self.border_pivots < 0]]
        return missed

    def copy_free_rows(self, backend: Backend, target: Matrix, chosen: Ints) -> None:
        """Copy these of the free rows into the first rows of a matrix that is zero."""
        zero, tables = backend.allocate(1, zero=True), []
        for band, matrix in zip(self.layout.bands, self.free.matrices(), strict=True):
            rows = np.flatnonzero(chosen >= band.first_free)
            targets = target.address + WORD_BYTES * (rows * target.stride + (band.position >> 6))
            sources = matrix.address + WORD_BYTES * matrix.stride * (chosen[rows] - band.first_free)
            one_row = {"rows": 1, "stride": matrix.stride, "chosen": zero.address}
            tables.append(job_table(SelectRows, **one_row, target=targets, source=sources))
        if tables:
            backend.run(JobKind.SELECT_ROWS, np.concatenate(tables))


def factorise(
    differential: Differential, subalgebra: Subalgebra, degrees: list[int]
) -> list[BorderedFactorisation]:
    """Expand and factor these relative degrees. The filtration is told their free rows."""
    assert subalgebra.larger is not None
    backend, cosets = differential.backend, differential.tables.cosets(subalgebra.plain)
    # A block of one of these very degrees needs no expansion of its own, as it is a corner of M.
    diagonal = DiagonalBlocks(differential, subalgebra.larger)
    corners = [degree for degree in degrees if diagonal.cached(degree) is None]
    blocks = diagonal.get(block_degrees(subalgebra, degrees) - set(corners))
    block_columns = diagonal.columns(corners) | {e: block.columns for e, block in blocks.items()}
    with backend.phase("reorder"):
        x = Reordering.of(differential.tables, subalgebra).through(degrees[-1])[0]
        shapes = [BorderedShape(differential, subalgebra, degree) for degree in degrees]
        numbers = {shape.degree: shape.bands(block_columns) for shape in shapes}
    expanded = expand_columns(differential, subalgebra.plain, numbers)
    starts = lane_starts(cosets.generator_degrees, differential.ranks)
    rows = {degree: list_rows(cosets, starts, np.array([degree]))[2] for degree in degrees}
    with backend.phase("reorder"):
        copies = {
            e: _corner(backend, expanded[e], rows[e], shape, len(block_columns[e]))
            for e, shape in zip(degrees, shapes, strict=True)
            if e in corners
        }
    blocks |= diagonal.eliminate({e: matrix for e, (_, matrix) in copies.items()}, block_columns)
    del copies
    with backend.phase("reorder"):
        layouts = [shape.layout(numbers[shape.degree], blocks) for shape in shapes]
        parts = [
            _reorder(differential, shape.row_basis, x, layout, expanded.pop(e), rows[e])
            for e, shape, layout in zip(degrees, shapes, layouts, strict=True)
        ]
    with backend.phase("eliminate"):
        thin = [
            _back_substitute(backend, layout, blocks, *part)
            for layout, part in zip(layouts, parts, strict=True)
        ]
        pivots = backend.pivot([schur for _, (_, schur) in thin])
    result = []
    for layout, part, ((memory, phi), _), paired in zip(layouts, parts, thin, pivots, strict=True):
        result.append(BorderedFactorisation(layout, *part, phi, memory, paired))
        taken = np.concatenate([layout.pivot_rows, layout.free_rows[paired[paired >= 0]]])
        place = subalgebra.name, differential.origin + layout.degree
        differential.filtration.free_rows[place] = free_bits(layout.rows, taken)
    return result


def _corner(
    backend: Backend, expanded: list[BandColumns], rows: Ints, shape: BorderedShape, columns: int
) -> tuple[Buffer, Matrix]:
    """Copy out the block of σ = 1, on whose rows X is the identity.

    `rows` gives the row of M for each lane of the expansion.
    """
    kept = shape.first_block_rows()
    buffer, block = new_matrix(backend, len(kept) + 1, columns)  # a spare row takes the others
    if len(kept) and columns:
        places = np.full(len(rows), len(kept))
        places[kept] = np.arange(len(kept))
        listed = backend.upload(places[rows])
        job = transpose_job(rows_of(block, 0, len(rows)), expanded[0].lanes, listed.address)
        run_jobs(backend, JobKind.TRANSPOSE, [job])
    return buffer, rows_of(block, 0, len(kept))


def _reorder(
    differential: Differential,
    basis: CosetBasis,
    x: Ints,
    layout: BorderedLayout,
    expanded: list[BandColumns],
    rows: Ints,
) -> tuple[BandedRows, BandedRows]:
    """Multiply an expansion by X, a band at a time, and sort its rows into pivot and free rows.

    `rows` gives the row of M for each lane of the expansion.
    """
    backend, bands, count = differential.backend, layout.bands, len(layout.free_rows)
    above = BandedRows.reserve(differential, bands, [band.earlier for band in bands])
    free = BandedRows.reserve(differential, bands, [count - band.first_free for band in bands])
    # X has a block for each generator. The row after the last stays zero.
    lower = np.repeat(np.arange(basis.degree), (basis.ranks * (basis.dimensions > 0))[:-1])
    sizes = basis.dimensions[lower]
    first, left = np.cumsum(sizes) - sizes, x[basis.degree - lower]
    pivot_rows = np.where(layout.pivot_rows < 0, layout.rows, layout.pivot_rows)
    lists = pivot_rows, layout.free_rows, rows
    _lists, (pivot_list, free_list, row_list) = backend.upload_together(*lists)
    widest = max((matrix_stride(band.columns) for band in bands), default=0)
    stored = zip(bands, expanded, above.matrices(), free.matrices(), strict=True)
    with backend.scratch((2 * layout.rows + 1) * widest) as scratch:
        for band, columns, pivots, others in stored:
            stride = pivots.stride
            backend.zero(scratch, (2 * layout.rows + 1) * stride)
            right = matrix_at(after(scratch, (layout.rows + 1) * stride), layout.rows, band.columns)
            run_jobs(backend, JobKind.TRANSPOSE, [transpose_job(right, columns.lanes, row_list)])
            jobs = job_table(
                Multiply,
                target=scratch + WORD_BYTES * stride * first,
                target_stride=stride,
                left=left,
                left_stride=matrix_strides(sizes),
                right=right.address + WORD_BYTES * stride * first,
                right_stride=stride,
                rows=sizes,
                inner=sizes,
                words=stride,
            )
            backend.run(JobKind.MULTIPLY, jobs)
            listed = free_list + WORD_BYTES * band.first_free
            selections = [
                SelectRows(pivots.rows, stride, pivot_list, pivots.address, scratch),
                SelectRows(others.rows, stride, listed, others.address, scratch),
            ]
            run_jobs(backend, JobKind.SELECT_ROWS, selections)
    return above, free


def _back_substitute(
    backend: Backend,
    layout: BorderedLayout,
    blocks: Mapping[int, DiagonalBlock],
    above: BandedRows,
    free: BandedRows,
) -> tuple[tuple[Buffer, Matrix], tuple[Buffer, Matrix]]:
    """Find Φ, from the last band to the first, and the free rows of S = M Φ."""
    size = len(layout.border)
    _unit, identity = identity_matrix(backend, size)
    units = np.full(len(layout.columns), size)
    units[layout.border] = np.arange(size)
    # In each band, D Φ must equal `sides`: the identity on the border, and what later bands add.
    _sides, sides = selected_rows(backend, identity, units)
    for band in layout.bands:  # Only the columns σ h lie outside the blocks.
        units[band.position :][: len(blocks[band.block_degree].columns)] = size
    phi_memory, phi = selected_rows(backend, identity, units)
    schur_memory, schur = new_matrix(backend, len(layout.free_rows), size)
    stored = zip(layout.bands, above.matrices(), free.matrices(), strict=True)
    for band, pivots, others in reversed(list(stored)):
        inverse = blocks[band.block_degree].inverse
        found = rows_of(phi, band.position, band.columns)
        side = rows_of(sides, band.position, inverse.rows)
        add_products(backend, [product_job(found, inverse, side)])
        met = rows_of(schur, band.first_free, others.rows)
        add_products(backend, [product_job(sides, pivots, found), product_job(met, others, found)])
    return (phi_memory, phi), (schur_memory, schur)
