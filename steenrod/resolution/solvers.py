"""Make factorisations ready for solves, by adding the generators of their own degree.

The inverse expresses a vector in the pivot rows and in the unit vectors of the other columns. A
generator's row takes the place of one such unit vector, which is an update of low rank.
"""

import numpy as np
from numpy.typing import NDArray

from steenrod.algebra.basis import index_table, position
from steenrod.arrays import Ints, Words, starts, word_count
from steenrod.compiled.jit import brief_kernel
from steenrod.compiled.memory import load_i64
from steenrod.compiled.records import address_of, table_of
from steenrod.resolution.cosets import describe_columns
from steenrod.resolution.factor import Factoriser
from steenrod.resolution.factorisation import Factorisation
from steenrod.resolution.jobs import Multiply, Permute, matrix_stride, read_column


@brief_kernel
def read_columns(
    rows: Words, columns: Ints, block_starts: Ints, degree: int, dimensions: Ints, index: Ints
) -> Words:
    """The entries in these columns of differentials of one degree."""
    result = np.zeros((len(rows), matrix_stride(len(columns))), np.int64)
    for j in range(len(columns)):
        column = read_column(address_of(columns), j)
        block = block_starts[degree - column.degree] + column.generator * word_count(
            dimensions[column.degree]
        )
        bit = 64 * block + position(address_of(index), column.monomial)
        for i in range(len(rows)):
            word = load_i64(address_of(rows), i * rows.shape[1] + (bit >> 6))
            result[i, j >> 6] |= (word >> (bit & 63) & 1) << (j & 63)
    return result.view(np.uint64)


@brief_kernel
def exchange(expressions: Words, open_columns: Ints) -> NDArray[np.int32]:
    """Pair each row with a column that has no pivot, or with -1, and turn it into the update."""
    rows, paired = expressions.view(np.int64), np.full(len(expressions), -1, np.int32)
    is_taken = np.zeros(len(open_columns), np.bool_)
    for i in range(len(rows)):
        for k, column in enumerate(open_columns):
            word, bit = column >> 6, 1 << (column & 63)
            if rows[i, word] & bit and not is_taken[k]:
                paired[i], is_taken[k] = column, True
                for other in range(len(rows)):
                    if other != i and rows[other, word] & bit:
                        for w in range(rows.shape[1]):
                            rows[other, w] ^= rows[i, w]
                        rows[other, word] ^= bit
                break
    for i, column in enumerate(paired):
        if column >= 0:
            rows[i, column >> 6] ^= 1 << (column & 63)
    return paired


@brief_kernel
def lane_origins(pivot_rows: Ints, lanes: Ints, own_rank: int) -> NDArray[np.int32]:
    """For each lane, the column whose pivot row it is, or -1. The length is even."""
    origins = np.full((own_rank + len(lanes) + 1) & -2, -1, np.int32)
    for column, row in enumerate(pivot_rows):
        if row >= 0:
            origins[own_rank + lanes[row]] = column
    return origins


def _add_generators(
    factoriser: Factoriser, pending: list[tuple[Factorisation, Ints]]
) -> list[NDArray[np.int32]]:
    """Update the inverses, and return the column that each generator took."""
    frame, backend, tables = factoriser.frame, factoriser.frame.backend, factoriser.frame.tables
    index = index_table(tables.profile)
    rows = [
        read_columns(
            frame.checked_differentials(f.degree),
            columns,
            frame.block_starts[f.degree],
            f.degree,
            tables.dimensions,
            index,
        )
        for f, columns in pending
    ]
    first = starts(np.array([row.size for row in rows])).tolist()
    _given, addresses = backend.upload_together(*rows)
    products = backend.allocate(first[-1], zero=True)
    jobs = [
        Multiply(
            products.address + 8 * first[i],
            f.stride,
            addresses[i],
            f.stride,
            f.inverse.address,
            f.stride,
            len(rows[i]),
            len(f.columns),
            f.stride,
        )
        for i, (f, _) in enumerate(pending)
    ]
    backend.multiply(table_of(jobs, Multiply))
    updates = backend.download(products.address, first[-1])

    paired, padded = [], []
    for i, (f, _) in enumerate(pending):
        expressions = updates[first[i] : first[i + 1]].reshape(rows[i].shape)
        paired.append(exchange(expressions, np.flatnonzero(f.pivot_rows < 0)))
        padded.append(np.resize(paired[-1], len(paired[-1]) + 1 & -2))
    _updates, addresses = backend.upload_together(updates, *padded)
    selections, permutes, jobs = [], [], []
    for i, (f, _) in enumerate(pending):
        count, rank = len(f.columns), len(rows[i])
        selections.append(backend.allocate(count * matrix_stride(rank), zero=True))
        selection = selections[-1].address, matrix_stride(rank)
        permutes.append(
            Permute(count, rank, addresses[1 + i], *selection, f.inverse.address, f.stride)
        )
        update = addresses[0] + 8 * first[i], f.stride
        jobs.append(
            Multiply(f.inverse.address, f.stride, *selection, *update, count, rank, f.stride)
        )
    backend.permute(table_of(permutes, Permute))
    backend.multiply(table_of(jobs, Multiply))
    return paired


def ready_for_solves(
    factoriser: Factoriser, degrees: list[int], below: list[Factorisation] | None = None
) -> list[Factorisation]:
    """The factorisations of these degrees, each with its `solver`."""
    frame, backend = factoriser.frame, factoriser.frame.backend
    with frame.building():
        result = factoriser.get(degrees, below, kernels=False)
        pending = [
            (f, describe_columns(factoriser.cosets, frame.target_ranks, f.degree, f.columns))
            for f in result
            if f.solver_tables is None
        ]
        if not pending:
            return result
        with backend.phase("eliminate"):
            # Allocate first: an inverse must not be left updated but unmarked.
            buffers = [
                backend.allocate(c.size + (len(f.lanes) + frame.ranks[f.degree] + 1) // 2)
                for f, c in pending
            ]
            growing = [
                (f, columns) for f, columns in pending if frame.ranks[f.degree] and len(columns)
            ]
            paired = _add_generators(factoriser, growing) if growing else []
            taken = {f.degree: columns for (f, _), columns in zip(growing, paired, strict=True)}
            for (f, columns), buffer in zip(pending, buffers, strict=True):
                origins = lane_origins(f.pivot_rows, f.lanes, frame.ranks[f.degree])
                if f.degree in taken:
                    origins[: len(taken[f.degree])] = taken[f.degree]
                backend.write(
                    buffer.address, np.concatenate([columns.reshape(-1), origins.view(np.int64)])
                )
                f.homology = len(columns) - int(np.count_nonzero(origins >= 0))
                f.solver_tables = buffer
    return result
