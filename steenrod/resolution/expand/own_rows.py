"""The rows that the generators of a degree add to its matrix, read off their differentials."""

import numpy as np

from steenrod.arrays import Ints
from steenrod.device.jobs import Gather, JobKind
from steenrod.device.lanes import read_multiples
from steenrod.device.views import after, matrix_stride
from steenrod.jit.decorators import brief_kernel
from steenrod.jit.records import new_table, write
from steenrod.resolution.differential import Differential
from steenrod.resolution.expand.multiples import uploaded_differentials


@brief_kernel
def _plan_gathers(
    wanted: Ints, differentials: Ints, blocks: Ints, one: int, index_table: int, block_words: int
) -> Ints:
    """A job for each generator, which reads d of it as a residual at the signature `one`."""
    count = 0
    for i in range(len(wanted)):
        count += read_multiples(differentials, wanted[i, 0]).rows
    jobs, count = new_table(Gather, count), 0
    for i in range(len(wanted)):
        values = read_multiples(differentials, wanted[i, 0])
        columns, width, target = wanted[i, 1], wanted[i, 2], wanted[i, 3]
        for row in range(values.rows):
            job = Gather(
                target=after(target, row * matrix_stride(width)),
                target_stride=matrix_stride(width),
                elements=1,
                signatures=one,
                signature_count=1,
                signature_degree=0,
                columns=columns,
                column_count=width,
                residual=after(values.address, row * values.stride),
                blocks=blocks[i],
                block_words=block_words,
                index_table=index_table,
            )
            write(jobs, count, job)
            count += 1
    return jobs


def read_own_rows(differential: Differential, matrices: list[tuple[int, int, int, int]]) -> None:
    """Write the row of each generator x of some degrees: the part of d(x) in the given columns.

    Each matrix is given by its relative degree, the address and the length of its [Column] table,
    and the address for its rows.
    """
    wanted = [each for each in matrices if differential.ranks[each[0]] and each[2]]
    if not wanted:
        return
    backend, uploaded = differential.backend, uploaded_differentials(differential)
    blocks = [differential.block_starts[degree, degree::-1].copy() for degree, *_ in wanted]
    _buffer, (one, *addresses) = backend.upload_together(np.zeros(1, np.int64), *blocks)
    tables = np.array(wanted, np.int64), uploaded.records, np.array(addresses, np.int64)
    backend.run(JobKind.GATHER, _plan_gathers(*tables, one, *differential.tables.index_addresses))
