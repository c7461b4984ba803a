"""How much of a device's memory a window would like, estimated from the ranks below it."""

from contextlib import AbstractContextManager, nullcontext

import numpy as np

from steenrod.resolution.cosets import lane_starts
from steenrod.resolution.differential import Differential
from steenrod.resolution.subalgebra import Subalgebra

# What a window uses at once, besides the solvers: so many times its largest matrix with every
# column, and so many times the differentials below it.
MATRICES, DIFFERENTIALS = 3, 8
LEAST_LEFT = 0.4  # of a task's memory, however much its solvers take
SOLVER_SHARE = 1 / 6  # of that matrix: about half of its rows are kept, and half of its columns


def _matrix_bytes(below: Differential, subalgebra: Subalgebra) -> np.ndarray:
    steps = below.tables.algebra.degrees[list(subalgebra.outside)]
    rows, columns = (lane_starts(steps, each)[-1] for each in (below.ranks, below.target_ranks))
    return rows / 8 * columns


def solver_bytes(below: Differential, subalgebra: Subalgebra) -> int:
    """What the solvers of a sweep take together, if its highest degree is the last one."""
    if subalgebra.is_on_host:
        return 0
    reach = subalgebra.top + subalgebra.window
    return int(SOLVER_SHARE * _matrix_bytes(below, subalgebra)[-reach:].sum())


def window_bytes(below: Differential, subalgebra: Subalgebra, on_host: bool) -> int:
    """With this much, a window rebuilds nothing. Its matrices may be made `on_host`."""
    differentials = 8.0 * below.ranks @ below.block_starts.diagonal()
    matrix = 0 if on_host else _matrix_bytes(below, subalgebra).max()
    return int(MATRICES * matrix + DIFFERENTIALS * differentials) + solver_bytes(below, subalgebra)


def leaving_room_for_solvers(
    below: Differential, subalgebra: Subalgebra
) -> AbstractContextManager[None]:
    """Within this, a task on a card plans with what its solvers leave, so that they all stay."""
    backend = below.backend
    if not backend.can_overflow:
        return nullcontext()
    taken = solver_bytes(below, subalgebra) / max(below.tables.spare_bytes, 1)
    return backend.granting(max(backend.task_share - taken, backend.task_share * LEAST_LEFT))
