"""The card's time in each kernel, and the rates that the costliest kernels of a sweep reach."""

import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import numpy as np

from gpu.resolver.by_degree.contraction import DegreeContractor
from gpu.resolver.by_degree.product import GATHERED_PRODUCT
from gpu.resolver.job_tables import Launch
from gpu.resolver.seeding.product import SEED_PRODUCT, SeedProduct
from gpu.resolver.warps import KERNELS
from gpu.selftest.ceiling import CeilingTrial
from steenrod.device.jobs import Act, JobKind, Transpose

SECONDS = Counter()  # by kernel, in all the blocks that `timed` has seen


def name_of(kernel):
    return kernel.body.__name__.strip("_")


@contextmanager
def timed(device, title):
    """Print the wall time of the block, and the card's time in each kernel."""
    launch, events = type(device).launch, []

    def timed_launch(stream, kernel, *arguments):
        start = stream.event()
        launch(stream, kernel, *arguments)
        events.append((name_of(kernel), start, stream.event()))

    device.synchronize()
    began = time.perf_counter()
    with patch.object(type(device), "launch", timed_launch):
        yield
    device.synchronize()
    wall, seconds = time.perf_counter() - began, Counter()
    for name, start, stop in events:
        seconds[name] += stop.seconds_since(start)
    SECONDS.update(seconds)
    kernels = ", ".join(f"{name} {value:.3f}" for name, value in seconds.most_common())
    print(f"  {title}: {wall:.3f} s, {len(events)} launches: {kernels}", flush=True)


class KernelTotals(ExitStack):
    """Counts the useful work in the job tables of a backend whose commands all pass through Python.

    A row of the sparse kernel at least reads one source, and reads and writes its target. A
    transposition reads each bit once and writes it once. A product takes two operations for each
    term of each bit of its result.
    """

    def __init__(self, backend):
        super().__init__()
        self._bytes, self._operations = Counter(), Counter()
        launch, run, multiply = backend._launch, Launch.run, DegreeContractor._multiply
        SECONDS.clear()

        def counted_launch(kind, jobs, *rest, **stages):
            if kind == JobKind.ACT:
                job = Act(*jobs.T.astype(float))
                self._bytes[kind] += 3 * (job.copies * job.rows) @ job.width / 8
            elif kind == JobKind.TRANSPOSE:
                job = Transpose(*jobs.T.astype(float))
                self._bytes[kind] += 2 * (job.copies * job.target_rows) @ job.source_rows / 8
            launch(kind, jobs, *rest, **stages)

        def counted_run(table, device, kernel, *arguments):
            if kernel is SEED_PRODUCT:
                job = SeedProduct(*table.jobs.T.astype(float))
                self._operations[name_of(kernel)] += 2 * 32 * (job.rows * job.terms) @ job.halves
            run(table, device, kernel, *arguments)

        def counted_multiply(contractor, degree, band, table, first_rows, products):
            cosets = contractor._layout.columns_each[products["degree"], :degree]
            bits = products["rows"].astype(float) @ (cosets @ band.counts)
            self._operations[name_of(GATHERED_PRODUCT)] += 2 * bits * band.chosen.sum()
            multiply(contractor, degree, band, table, first_rows, products)

        self.enter_context(patch.object(DegreeContractor, "_multiply", counted_multiply))
        self.enter_context(patch.object(backend, "_launch", counted_launch))
        self.enter_context(patch.object(Launch, "run", counted_run))

    def print_rates(self, bandwidth, tensor_rate):
        print(f"A copy reads and writes {bandwidth / 1e9:,.0f} GB/s.")
        print(f"The wgmma instruction alone reaches {tensor_rate / 1e12:,.0f} TOPS.")
        for kind, moved in self._bytes.items():
            seconds = SECONDS[name := name_of(KERNELS[kind].kernel)]
            rate = moved / seconds
            print(f"{name}: {seconds:.2f} s, {rate / 1e9:,.0f} GB/s, {rate / bandwidth:.0%}")
        for name, operations in self._operations.items():
            rate = operations / SECONDS[name]
            print(
                f"{name}: {SECONDS[name]:.2f} s, {rate / 1e12:,.0f} TOPS, {rate / tensor_rate:.0%}"
            )


def best_tensor_rate(device):
    """Operations a second of the wgmma instruction with no loads, at the best of five runs."""
    trial = CeilingTrial(device, 1 << 46, np.random.default_rng(0))
    seconds = min(device.time(trial.run) for _ in range(5))
    assert trial.is_right()
    return trial.operations / seconds
