"""The backend that runs job tables on a card. The host only plans, and runs ahead of the card."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu.cuda.intrinsics import WARP
from gpu.cuda.runtime import EVERYTHING, CudaDevice
from gpu.cuda.tensor_cores import MMA_ARCHITECTURES
from gpu.linalg.against_cpu import elimination_agrees
from gpu.linalg.elimination import pivot_transforms
from gpu.linalg.placement import pivot_on_host, suits_the_host
from gpu.linalg.product import multiply_jobs
from gpu.linalg.slabs import NARROWEST, pivot_in_slabs, slab_bytes, slab_width
from gpu.overflow import Overflow
from gpu.recorder import Recorder
from gpu.resolver import rows, warps
from gpu.resolver.action_tables import build_action_tables
from gpu.resolver.by_degree.product import GATHERED_PRODUCT
from gpu.resolver.by_degree.sweep import SweepByDegree, is_possible, seconds_saved
from gpu.resolver.seed import SEED_UNITS
from gpu.resolver.seeding.contractor import TensorContractor
from gpu.resolver.seeding.depths import seeded_bytes
from steenrod.algebra.mod2 import Mod2Algebra
from steenrod.arrays import WORD_BYTES, Ints, Words, ceil_div, word_count
from steenrod.cpu.backend import CpuBackend
from steenrod.device.backend import GUARD_BYTES, Backend, Buffer, Result
from steenrod.device.commands import CLEAR, DOWNLOAD, UPLOAD, Command, CommandQueue, host_table
from steenrod.device.jobs import JobKind, Matrix, Seed
from steenrod.device.tuning import MB
from steenrod.device.views import after
from steenrod.errors import OutOfMemoryError, SteenrodError
from steenrod.jit.records import field_count
from steenrod.resolution.sweep.contractor import ContractionProblem, Contractor, WholeSweep

CONTEXT_BYTES = 600 * MB  # the driver's own share of a budget
POOL_SHARE = 0.85  # the rest is for fragmentation, job tables and the elimination's scratch
MOST_HELD_BACK = 8 << 30
KEPT_SCRATCH_SHARE = 1 / 7  # of the memory: the most scratch that outlasts the cache
TEST_SHAPE = (600, 600, 500)  # the rows, columns and rank of the matrix that tests a card
SUMS_BYTES = 1024 * MB
BYTES_FOR_TWO_TASKS = 32 << 30  # then one task's host work fills the waits of the other


class CudaBackend(Backend):
    can_overflow = True
    least_tensor_bytes = 8 << 30  # with less to seed in a sweep, planning would outlast the work
    least_seconds_saved = 0.0  # for a sweep to go by degrees

    def __init__(
        self, device: CudaDevice, threads: int | None = None, memory: int | None = None
    ) -> None:
        device.limit(EVERYTHING)
        free = device.free_memory
        allowed = free if memory is None else min(free, max(memory - CONTEXT_BYTES, memory // 2))
        usable = max(int(POOL_SHARE * allowed), allowed - MOST_HELD_BACK)
        super().__init__("cuda", free if allowed == free else memory or free, usable)
        self.device, self.description = device, device.name
        self._host = CpuBackend(threads)
        self.host_memory, self.pool = self._host.memory, self._host.pool
        self.threads = self._host.threads
        self.overflow = Overflow(device, self.cache, self.host_memory)
        self.concurrent_tasks = min(2 if self.memory > BYTES_FOR_TWO_TASKS else 1, self.pool.size)
        self.most_tasks = min(self.concurrent_tasks**2, self.pool.size)
        self._per_thread, self._is_tested = threading.local(), False
        if memory:
            device.limit(allowed)
        device.prepare()
        self._idle_recorders: list[Recorder] = []

    @contextmanager
    def command_queue(self, residues: bool = False) -> Iterator[CommandQueue]:
        """A compiled queue, unless every command is to be timed or the card has no room for one."""
        recorder = None if self.exact_phases else self._take_recorder()
        try:
            with recorder.queue(self.execute) if recorder else super().command_queue() as queue:
                yield queue
        finally:
            if recorder:
                self._idle_recorders.append(recorder)

    def _take_recorder(self) -> Recorder | None:
        with suppress(IndexError):
            return self._idle_recorders.pop()
        with suppress(OutOfMemoryError):
            return Recorder(self.device, self.memory)
        return None

    def _place(self, nbytes: int, on_host: bool) -> Buffer:
        if not on_host:
            try:
                return super()._place(nbytes, on_host)
            except OutOfMemoryError:
                if not self.device.may_overflow:
                    raise
        return self.overflow.allocate(nbytes)

    def make_room(self) -> bool:
        """Give up some memory that is held only for reuse, and the largest scratch buffer last.

        One target generator of low degree can need 10 GB of scratch. The free memory of a full card
        lies in fragments, so asking for that again would evict nearly the whole cache.
        """
        with self.cache.lock:
            idle = self._idle_scratch
            if not 0 < WORD_BYTES * self.spare_words <= self.memory * KEPT_SCRATCH_SHARE:
                return super().make_room()
            if len(idle) > 1:
                idle[:] = [max(idle, key=lambda buffer: buffer.nbytes)]
                return True
            return self.cache.evict_oldest() or super().make_room()

    def charge(self, nbytes: int) -> object:
        return self._host.charge(nbytes)

    def overflowing(self) -> AbstractContextManager[None]:
        return self.device.overflowing()

    def _reserve(self, nbytes: int) -> tuple[int, Any] | None:
        try:
            memory = self.device.allocate_on_card(nbytes + 2 * GUARD_BYTES)
        except OutOfMemoryError:
            return None
        return memory.address + GUARD_BYTES, memory

    def write(self, address: int, array: NDArray[Any]) -> None:
        self.device.write(address, array)

    def download(self, address: int, words: int) -> Words:
        return self.device.download(address, words, np.uint64)

    def zero(self, address: int, words: int) -> None:
        self.device.zero(address, WORD_BYTES * words)

    def copy(self, target: int, source: int, words: int) -> None:
        self.device.copy(target, source, WORD_BYTES * words)

    def is_zero(self, address: int, words: int) -> bool:
        flag, threads = self.allocate(1, zero=True), ceil_div(words, rows.WORDS_TESTED_PER_THREAD)
        self.device.run(rows.FLAG_NONZERO, threads, address, words, threads, flag.address)
        return not self.download(flag.address, 1)[0]

    def execute(self, command: Command) -> None:
        kind, address, length, context, stage_count = command
        if kind == CLEAR:
            self.zero(address, length)
            return
        if kind == UPLOAD:
            self.write(context, host_table(address, length))
            return
        if kind == DOWNLOAD:
            self.device.read(context, host_table(address, length))
            return
        jobs = host_table(address, length, field_count(warps.EVERY_RECORD[kind]))
        if kind >= len(JobKind):
            self._launch(kind, jobs, context)
        elif kind == JobKind.ACT:
            self._launch(kind, jobs, stages=host_table(context, stage_count + 1))
        elif kind == JobKind.SEED_PRODUCTS:
            self._seed_products(context, jobs)
        elif kind == JobKind.SEED_UNITS:
            for job in map(Seed._make, jobs.tolist()):
                self.device.run(SEED_UNITS, word_count(job.lanes), context, job.target, job.lanes)
        elif kind == JobKind.MULTIPLY:
            multiply_jobs(self.device, jobs)
        else:
            self._launch(kind, jobs)

    def _seed_products(self, horner: int, seeds: Ints) -> None:
        """Sum the lanes and transpose them into their blocks, in parts of a bounded size."""
        most = min(SUMS_BYTES, self.memory // 16)
        parts = max(ceil_div(WORD_BYTES * warps.sums_words(seeds), most), 1)
        with self.scratch(warps.plan_sums(seeds, 0, parts, 0)[2]) as address:  # the largest part
            for part in range(parts):
                sums, transposes, _ = warps.plan_sums(seeds, part, parts, address)
                self._launch(JobKind.SEED_PRODUCTS, sums, horner)
                self._launch(JobKind.TRANSPOSE, transposes)

    def action_tables(
        self, algebra: Mod2Algebra, generators: Ints, targets: tuple[Ints, Ints], degrees: range
    ) -> tuple[Buffer, Ints]:
        return build_action_tables(self, self.device, algebra, generators, targets, degrees)

    def contractor(self, problem: ContractionProblem) -> Contractor | None:
        """Seed on the tensor cores, if the card has them and the contractions are large enough."""
        device = self.device
        if device.architecture not in MMA_ARCHITECTURES or device.forced_tier == "plain":
            return None
        if device.may_overflow or seeded_bytes(problem) < self.least_tensor_bytes:
            return None
        try:
            return TensorContractor(problem, device)
        except OutOfMemoryError:
            return None

    def sweep(self, sweep: WholeSweep) -> bool | None:
        """Sweep by degrees, if the card can and that is faster."""
        device = self.device
        if device.architecture not in GATHERED_PRODUCT.architectures or device.may_overflow:
            return None
        if device.forced_tier not in (None, "wgmma") or not is_possible(sweep):
            return None
        if seconds_saved(sweep) < self.least_seconds_saved:
            return None
        try:
            by_degree = SweepByDegree(sweep, device)
        except OutOfMemoryError:
            return None
        return by_degree.run()

    def pivot(self, matrices: list[Matrix]) -> list[Ints]:
        if matrices and self.device.is_on_host(matrices[0].address):  # then they all are
            return list(map(self._pivot_in_slabs, matrices))
        while True:
            try:
                return self._pivot_where_faster(matrices)
            except OutOfMemoryError:
                if not self.make_room():
                    raise

    def _pivot_where_faster(self, matrices: list[Matrix]) -> list[Ints]:
        """Eliminate on the card or on the host.

        A tier is forced to test it, so then it gets all.
        """
        device = self.device
        if device.forced_tier or not suits_the_host(matrices):
            if self.task_share == 1 or self.exact_phases:
                return pivot_transforms(device, matrices)
            with device.beside() as side:  # most of its launches leave the card nearly empty
                return pivot_transforms(side, matrices)
        if not self._is_tested:
            # A cluster tests a new card on small problems, which never reach its elimination.
            if not elimination_agrees(device, (TEST_SHAPE,)):
                raise SteenrodError(f"The {device.name} eliminates wrongly. Run `actors doctor`.")
            self._is_tested = True
        return pivot_on_host(device, matrices)

    def _pivot_in_slabs(self, matrix: Matrix) -> Ints:
        most = int(self.memory * self.task_share / 2)
        while True:
            width = slab_width(matrix.rows, matrix.columns, most)
            try:
                # Slabs in the host's memory are the last resort.
                place = self._place if width == NARROWEST else super()._place
                scratch = place(slab_bytes(matrix.rows, width), False)
            except OutOfMemoryError:
                if width == NARROWEST:
                    raise
                most //= 2
            else:
                return pivot_in_slabs(self.device, matrix, width, scratch.address)

    def synchronize(self) -> None:
        self.device.synchronize()

    def parallel_for(self, count: int, function: Callable[[int], None]) -> None:
        self._host.parallel_for(count, function)

    def submit(self, task: Callable[[], Result]) -> Future[Result]:
        return self._host.submit(task)

    def close(self) -> None:
        self._host.close()
        self._idle_recorders = []
        super().close()
        self.device.limit(EVERYTHING)

    def _launch(self, kind: int, jobs: Ints, *arguments: int, stages: Ints | None = None) -> None:
        """Launch a kernel once for each stage of a job table."""
        kernel, (starts, each) = warps.KERNELS[kind].kernel, warps.assign_warps(int(kind), jobs)
        bounds = [0, len(jobs)] if stages is None else stages.tolist()
        first_warps = [starts.item(bound) for bound in bounds]
        if first_warps[-1] == 0:
            return
        table = np.concatenate([starts, jobs.ravel()])
        # The stream orders this write after the kernels that read the thread's previous table.
        memory = getattr(self._per_thread, "table", None)
        if memory is None or memory.nbytes < table.nbytes:
            memory = self._per_thread.table = self.device.allocate(2 * table.nbytes)
        self.device.write(memory.address, table)
        addresses = after(memory.address, len(starts)), memory.address
        for (low, high), (first, stop) in zip(pairwise(bounds), pairwise(first_warps), strict=True):
            if stop > first:
                self.device.run(
                    kernel, WARP * (stop - first), *addresses, low, high, each, *arguments
                )
