"""The jobs of steenrod/secondary/horner/jobs.py on a card, with a thread for each item."""

from collections.abc import Callable
from typing import Any

from gpu.cuda.kernels import Kernel, per_thread
from gpu.cuda.runtime import CudaDevice
from steenrod.arrays import Ints, starts
from steenrod.device.backend import Backend
from steenrod.device.jobs import JobKind
from steenrod.device.tuning import MB
from steenrod.jit.decorators import portable
from steenrod.jit.memory import divide, load_i64
from steenrod.jit.search import last_start_within
from steenrod.secondary.horner import jobs
from steenrod.secondary.horner.jobs import D2Job, Shape


@portable
def _item(shape: Shape, number: int) -> Shape:
    """The last index varies fastest, so that neighbouring threads read neighbouring words."""
    rest, part = divide(number, shape[2])
    copy, row = divide(rest, shape[1])
    return copy, row, part


@portable
def _arrange(thread: int, table: int, first_threads: int, count: int) -> None:
    number = last_start_within(first_threads, 0, count, thread)
    jobs.arrange(jobs.read_arrange(table, number), 0, 0, thread - load_i64(first_threads, number))


@portable
def _seed_carries(thread: int, table: int, first_threads: int, count: int) -> None:
    number = last_start_within(first_threads, 0, count, thread)
    job, item = jobs.read_seed_carries(table, number), thread - load_i64(first_threads, number)
    copy, row, part = _item(jobs.seed_carries_shape(job), item)
    jobs.seed_carries(job, copy, row, part)


@portable
def _act_with_carries(thread: int, table: int, first_threads: int, count: int) -> None:
    number = last_start_within(first_threads, 0, count, thread)
    job, item = jobs.read_act_with_carries(table, number), thread - load_i64(first_threads, number)
    copy, row, word = _item(jobs.act_with_carries_shape(job), item)
    jobs.act_with_carries(job, copy, row, word)


@portable
def _narrow_rows(thread: int, table: int, first_threads: int, count: int) -> None:
    number = last_start_within(first_threads, 0, count, thread)
    job, item = jobs.read_narrow_rows(table, number), thread - load_i64(first_threads, number)
    row, word = divide(item, job.target_stride)
    jobs.narrow_rows(job, 0, row, word)


ARRANGE, SEED_CARRIES = per_thread(_arrange, block=64), per_thread(_seed_carries)
ACT_WITH_CARRIES, NARROW_ROWS = per_thread(_act_with_carries), per_thread(_narrow_rows)
# The shapes are found for whole columns of a table at once.
_KERNELS: dict[D2Job, tuple[Kernel, Callable[[Any], Any]]] = {
    D2Job.ARRANGE: (ARRANGE, jobs.arrange_shape),
    D2Job.SEED_CARRIES: (SEED_CARRIES, jobs.seed_carries_shape),
    D2Job.ACT_WITH_CARRIES: (ACT_WITH_CARRIES, jobs.act_with_carries_shape),
    D2Job.NARROW_ROWS: (NARROW_ROWS, jobs.narrow_rows_shape),
}


class CudaD2Kernels:
    """The `D2Kernels` of a card."""

    piece_bytes, most_tabulated, has_tensor_cores, terms_per_step = 8192 * MB, 10, True, 1000.0

    def __init__(self, device: CudaDevice, backend: Backend) -> None:
        self._device, self._backend = device, backend
        device.prepare(kernel for kernel, _ in _KERNELS.values())

    def run(self, kind: D2Job, table: Ints) -> None:
        kernel, shape = _KERNELS[kind]
        copies, rows, parts = shape(kind.value(*table.T))
        first_threads = starts(copies * rows * parts)
        if threads := int(first_threads[-1]):
            _buffer, addresses = self._backend.upload_together(table, first_threads)
            self._device.run(kernel, threads, *addresses, len(table))

    def multiply(self, table: Ints) -> None:
        self._backend.run(JobKind.MULTIPLY, table)
