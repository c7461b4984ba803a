"""What a device must provide for d2 besides its backend, and the CPU's kernels for jobs.py."""

from typing import Protocol

from steenrod.arrays import Ints
from steenrod.device.backend import Backend
from steenrod.device.tuning import MB
from steenrod.jit.decorators import kernel
from steenrod.secondary.horner import jobs
from steenrod.secondary.horner.jobs import D2Job

JOBS_FOR_A_THREAD = 16  # fewer do not pay for waking it


class D2Kernels(Protocol):
    """Runs the jobs that only d2 has, in turn with the backend's."""

    piece_bytes: int  # the best size for the blocks of a contraction, memory permitting
    most_tabulated: int  # of the algebra generators
    has_tensor_cores: bool  # or other products that need a left factor of whole cache lines
    terms_per_step: float  # of a product, in the time that Horner's rule spends on as many lanes

    def run(self, kind: D2Job, table: Ints) -> None: ...


@kernel
def _arrange(table: Ints, share: int, shares: int) -> None:
    for number in range(share, len(table), shares):
        job = jobs.read_arrange(table, number)
        for part in range(jobs.arrange_shape(job)[2]):
            jobs.arrange(job, 0, 0, part)


@kernel
def _seed_carries(table: Ints, share: int, shares: int) -> None:
    for number in range(share, len(table), shares):
        job = jobs.read_seed_carries(table, number)
        copies, rows, parts = jobs.seed_carries_shape(job)
        for copy in range(copies):
            for part in range(parts):
                for row in range(rows):
                    jobs.seed_carries(job, copy, row, part)


@kernel
def _act_with_carries(table: Ints, share: int, shares: int) -> None:
    for number in range(share, len(table), shares):
        job = jobs.read_act_with_carries(table, number)
        copies, rows, words = jobs.act_with_carries_shape(job)
        for copy in range(copies):
            if words == 1:  # the usual case, for which the masks are found only once
                for row in range(rows):
                    jobs.act_with_carries(job, copy, row, 0)
                continue
            for row in range(rows):
                for word in range(words):
                    jobs.act_with_carries(job, copy, row, word)


@kernel
def _narrow_rows(table: Ints, share: int, shares: int) -> None:
    for number in range(share, len(table), shares):
        job = jobs.read_narrow_rows(table, number)
        for row in range(job.rows):
            jobs.narrow_rows(job, 0, row, 0)
            for word in range(1, job.target_stride):
                jobs.narrow_rows(job, 0, row, word)


_KERNELS = {
    D2Job.ARRANGE: _arrange,
    D2Job.SEED_CARRIES: _seed_carries,
    D2Job.ACT_WITH_CARRIES: _act_with_carries,
    D2Job.NARROW_ROWS: _narrow_rows,
}


class CpuD2Kernels:
    """The `D2Kernels` of a CPU, on the threads of its backend."""

    most_tabulated, has_tensor_cores, terms_per_step = 10, False, 32.0

    def __init__(self, backend: Backend) -> None:
        self._backend, self.piece_bytes = backend, 8 * MB * backend.threads

    def run(self, kind: D2Job, table: Ints) -> None:
        shares = min(self._backend.threads, len(table) // JOBS_FOR_A_THREAD)
        if shares > 1:
            self._backend.parallel_for(shares, lambda share: _KERNELS[kind](table, share, shares))
        else:
            _KERNELS[kind](table, 0, 1)
