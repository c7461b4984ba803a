"""What is kept of a bordered factorisation for solves, and the solves themselves.

To solve c M = r, first look ahead: r Φ S⁻¹ gives the coefficients of the border's pivot rows. What
those leave of r lies in the span of the blocks' pivot rows, and one forward substitution finds the
other coefficients. Only `_substitute` reads M above its diagonal.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from steenrod.arrays import WORD_BYTES, Ints, word_count
from steenrod.device.backend import Backend, Buffer
from steenrod.device.cache import Spill
from steenrod.device.job_tables import job_table
from steenrod.device.jobs import Column, JobKind, Matrix
from steenrod.device.views import matrix_stride, matrix_strides
from steenrod.jit.records import field_count
from steenrod.linalg.product import Multiply
from steenrod.resolution.bordered.blocks import DiagonalBlock
from steenrod.resolution.bordered.factorisation import BandedRows, BorderedFactorisation
from steenrod.resolution.bordered.layout import ColumnBand, CosetBasis
from steenrod.resolution.bordered.planning import (
    add_products,
    columns_of,
    identity_matrix,
    matrix_at,
    new_matrix,
    product_job,
    rows_of,
    run_jobs,
    selected_rows,
    transpose_job,
)
from steenrod.resolution.cosets import Cosets, basis_lanes, lane_starts
from steenrod.resolution.differential import Differential
from steenrod.resolution.expand.own_rows import read_own_rows

_COLUMN_WORDS = field_count(Column)


class BorderedSolver(NamedTuple):
    """M in one degree, with the generators of that degree as its last rows."""

    basis: CosetBasis  # of the rows
    bands: list[ColumnBand]
    width: int  # the positions in a row
    border: int  # how many columns it has
    missed_columns: Ints  # the numbers of those that even the generators leave without a pivot
    spare_generators: int  # how many gave no column a pivot
    above_diagonal: BandedRows
    look_ahead: Buffer  # Φ S⁻¹
    border_rows: Buffer  # for each column of the border, its pivot row in M, or zero
    # Three lists: the [Column] at each position; the pivot row of each position, and then of each
    # column of the border; and the row of each lane. They name rows as `CosetBasis.by_coset` does.
    tables: Buffer

    @property
    def lanes(self) -> int:
        return int(self.basis.first[-1])

    @property
    def on_host(self) -> bool:
        return self.above_diagonal.memory.on_host

    def spill(self, backend: Backend) -> Spill | None:
        """How to keep it on the host."""
        if self.on_host:
            return None
        buffers = self.above_diagonal.memory, self.look_ahead, self.border_rows, self.tables

        def download() -> Callable[[], BorderedSolver]:
            arrays = [backend.download(buffer.address, buffer.words) for buffer in buffers]
            rest, shapes = self[: -len(buffers)], self.above_diagonal.shapes

            def restore() -> BorderedSolver:
                above, *others = map(backend.upload, arrays)
                return BorderedSolver._make([*rest, BandedRows(above, shapes), *others])

            return restore

        return Spill(sum(buffer.nbytes for buffer in buffers), download)


def make_solver(
    differential: Differential, cosets: Cosets, factorisation: BorderedFactorisation
) -> BorderedSolver:
    """Add the generators of the degree itself, and invert S on its pivot rows."""
    backend, layout = differential.backend, factorisation.layout
    degree, width, size = layout.degree, len(layout.columns), len(layout.border)
    basis = CosetBasis(cosets, differential.ranks, degree)
    tables = backend.allocate((_COLUMN_WORDS + 1) * width + size + basis.first[-1])
    lower, generator, coset = CosetBasis(cosets, differential.target_ranks, degree).parts(
        layout.columns
    )
    monomials = cosets.monomials[cosets.first[degree - lower] + coset]
    backend.write(tables.address, np.stack([monomials, degree - lower, generator], axis=1))

    chosen = np.sort(factorisation.border_pivots[factorisation.border_pivots >= 0])
    count = len(chosen) + len(basis.own)
    _rows, rows = new_matrix(backend, count + 1, width)  # the last stays zero
    factorisation.copy_free_rows(backend, rows, chosen)
    own = rows_of(rows, len(chosen), len(basis.own))
    read_own_rows(differential, [(degree, tables.address, width, own.address)])
    _schur, schur = new_matrix(backend, count, size)
    add_products(backend, [product_job(schur, rows_of(rows, 0, count), factorisation.phi)])
    (pivots,) = backend.pivot([schur])
    _inverse, inverse = selected_rows(backend, schur, pivots)
    look_ahead, product = new_matrix(backend, width, size)
    add_products(backend, [product_job(product, factorisation.phi, inverse)])
    border_rows, _ = selected_rows(backend, rows, np.where(pivots < 0, count, pivots))

    # The number -1 stands for no row. Its coefficients go to a spare row after the last.
    places = np.append(basis.by_coset(), basis.first[-1])
    border_pivots = np.concatenate([layout.free_rows[chosen], basis.own, [-1]])[pivots]
    lanes = basis_lanes(cosets, lane_starts(cosets.generator_degrees, differential.ranks), degree)
    numbers = np.concatenate([basis.own, np.empty_like(lanes)])
    numbers[len(basis.own) + lanes] = np.arange(len(lanes))
    lists = places[np.concatenate([layout.pivot_rows, border_pivots, numbers])]
    backend.write(tables.at(_COLUMN_WORDS * width), lists)
    return BorderedSolver(
        basis=basis,
        bands=layout.bands,
        width=width,
        border=size,
        missed_columns=layout.columns[layout.border[pivots < 0]],
        spare_generators=count - int(np.count_nonzero(pivots >= 0)),
        above_diagonal=factorisation.above_diagonal,
        look_ahead=look_ahead,
        border_rows=border_rows,
        tables=tables,
    )


class BorderedSolve:
    """Some right-hand sides in one degree, and the memory in which they are solved.

    The caller fills in `sides`. If they are rows of M itself, `cycles_of` gives their numbers, and
    then each answer is the cycle of that row.
    """

    def __init__(
        self,
        backend: Backend,
        solver: BorderedSolver,
        count: int,
        answers: int,
        cycles_of: Ints | None = None,
    ) -> None:
        self.solver, self.cycles_of = solver, cycles_of
        self.answers = Matrix(answers, count, solver.lanes, word_count(solver.lanes))
        shapes = [(count, solver.width), (count, solver.width + solver.border)]
        shapes += [(solver.lanes + 1, count)] * 2
        sizes = [rows * matrix_stride(columns) for rows, columns in shapes]
        self._memory = backend.allocate(sum(sizes), zero=True)
        # The last two hold the answers as lanes, in the PBW basis of L and in that of B.
        self.sides, self.coefficients, self.lanes, self.reordered = (
            matrix_at(self._memory.at(sum(sizes[:i])), *shape) for i, shape in enumerate(shapes)
        )


def run_solves(
    backend: Backend,
    solves: list[BorderedSolve],
    blocks: Mapping[int, DiagonalBlock],
    x_transposed: Ints,
) -> None:
    """Write the answers as rows of lanes. All the degrees share each command."""
    ahead, boundaries = [], []
    for each in solves:
        solver = each.solver
        found = columns_of(each.coefficients, solver.width, solver.border)
        look_ahead = matrix_at(solver.look_ahead.address, solver.width, solver.border)
        border_rows = matrix_at(solver.border_rows.address, solver.border, solver.width)
        ahead.append(product_job(found, each.sides, look_ahead))
        boundaries.append(product_job(each.sides, found, border_rows))
    add_products(backend, ahead)
    add_products(backend, boundaries)
    _substitute(backend, solves, blocks)
    _write_answers(backend, solves, x_transposed)


def _substitute(
    backend: Backend, solves: list[BorderedSolve], blocks: Mapping[int, DiagonalBlock]
) -> None:
    """In each band in turn, add what the earlier coefficients give there, and divide by D."""
    stored = [list(each.solver.above_diagonal.matrices()) for each in solves]
    for number in range(max(map(len, stored))):
        sums, quotients = [], []
        for each, matrices in zip(solves, stored, strict=True):
            if number < len(matrices):
                band = each.solver.bands[number]
                side = columns_of(each.sides, band.position, band.columns)
                found = columns_of(each.coefficients, band.position, band.columns)
                sums.append(product_job(side, each.coefficients, matrices[number]))
                quotients.append(product_job(found, side, blocks[band.block_degree].inverse))
        add_products(backend, sums)
        add_products(backend, quotients)


def _write_answers(backend: Backend, solves: list[BorderedSolve], x_transposed: Ints) -> None:
    """Multiply the coefficients by X. As lanes, all the generators of a degree take one job."""
    into_lanes, products, out_of_lanes, held = [], [], [], []
    for each in solves:
        solver, basis, stride = each.solver, each.solver.basis, each.lanes.stride
        count, pivot_list = (
            each.coefficients.columns,
            solver.tables.at(_COLUMN_WORDS * solver.width),
        )
        into_lanes.append(
            transpose_job(rows_of(each.lanes, 0, count), each.coefficients, target_list=pivot_list)
        )
        if each.cycles_of is not None:
            unit, identity = identity_matrix(backend, len(each.cycles_of))
            listed = backend.upload(basis.by_coset()[each.cycles_of])
            own_rows = rows_of(each.lanes, 0, identity.rows)
            into_lanes.append(transpose_job(own_rows, identity, target_list=listed.address))
            held += [unit, listed]
        lower = np.flatnonzero(basis.ranks * basis.dimensions)
        sizes, words = basis.dimensions[lower], basis.ranks[lower] * stride
        offsets = WORD_BYTES * stride * basis.first[lower]
        jobs = job_table(
            Multiply,
            target=each.reordered.address + offsets,
            target_stride=words,
            left=x_transposed[basis.degree - lower],
            left_stride=matrix_strides(sizes),
            right=each.lanes.address + offsets,
            right_stride=words,
            rows=sizes,
            inner=sizes,
            words=words,
        )
        products.append(jobs)
        lanes, lane_list = rows_of(each.reordered, 0, solver.lanes), pivot_list + WORD_BYTES * count
        out_of_lanes.append(transpose_job(each.answers, lanes, source_list=lane_list))
    run_jobs(backend, JobKind.TRANSPOSE, into_lanes)
    backend.run(JobKind.MULTIPLY, np.concatenate(products))
    run_jobs(backend, JobKind.TRANSPOSE, out_of_lanes)
