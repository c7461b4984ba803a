"""Jobs on whole matrices in a device's memory."""

from collections.abc import Iterable

import numpy as np

from steenrod.arrays import Ints
from steenrod.device.backend import Backend, Buffer
from steenrod.device.jobs import RECORDS, JobKind, Matrix, SelectRows, Transpose, transposition
from steenrod.device.views import after, matrix_stride, strided
from steenrod.jit.records import table_of
from steenrod.linalg.product import Multiply


def matrix_at(address: int, rows: int, columns: int) -> Matrix:
    return Matrix(address, rows, columns, matrix_stride(columns))


def new_matrix(backend: Backend, rows: int, columns: int) -> tuple[Buffer, Matrix]:
    """A zero matrix, and the buffer that keeps it alive."""
    buffer = backend.allocate(rows * matrix_stride(columns), zero=True)
    return buffer, matrix_at(buffer.address, rows, columns)


def rows_of(matrix: Matrix, first: int, count: int) -> Matrix:
    return Matrix(after(matrix.address, first * matrix.stride), count, *matrix[2:])


def columns_of(matrix: Matrix, first: int, count: int) -> Matrix:
    """Some columns. The first must start a cache line."""
    return Matrix(after(matrix.address, first >> 6), matrix.rows, count, matrix.stride)


def product_job(target: Matrix, left: Matrix, right: Matrix) -> Multiply:
    """The job that adds left * right to the target. The right factor gives the widths."""
    places = target.address, target.stride, left.address, left.stride, right.address, right.stride
    return Multiply(*places, left.rows, right.rows, matrix_stride(right.columns))


def transpose_job(
    target: Matrix, source: Matrix, target_list: int = 0, source_list: int = 0
) -> Transpose:
    """The job that transposes the source into the target. Either may have a list of its rows."""
    return transposition(
        strided(target.address, target.rows, target.stride, index=target_list),
        strided(source.address, source.rows, source.stride, index=source_list),
    )


def run_jobs(backend: Backend, kind: JobKind, jobs: Iterable[tuple[int, ...]]) -> None:
    backend.run(kind, table_of(list(jobs), RECORDS[kind]))


def add_products(backend: Backend, jobs: Iterable[Multiply]) -> None:
    """Run some products, of which none may touch the target of another."""
    run_jobs(backend, JobKind.MULTIPLY, (j for j in jobs if j.rows and j.inner and j.words))


def selected_rows(backend: Backend, source: Matrix, chosen: Ints) -> tuple[Buffer, Matrix]:
    """A new matrix whose row i is row chosen[i] of the source, or e_i if that is -1."""
    buffer, listed = backend.allocate(len(chosen) * source.stride), backend.upload(chosen)
    if buffer.words:
        job = SelectRows(len(chosen), source.stride, listed.address, buffer.address, source.address)
        run_jobs(backend, JobKind.SELECT_ROWS, [job])
    return buffer, Matrix(buffer.address, len(chosen), source.columns, source.stride)


def identity_matrix(backend: Backend, size: int) -> tuple[Buffer, Matrix]:
    """The identity. A row of zeros follows it."""
    buffer, matrix = new_matrix(backend, size + 1, size)
    if size:
        listed = backend.upload(np.full(size, -1))
        job = SelectRows(size, matrix.stride, listed.address, matrix.address, matrix.address)
        run_jobs(backend, JobKind.SELECT_ROWS, [job])
    return buffer, matrix._replace(rows=size)
