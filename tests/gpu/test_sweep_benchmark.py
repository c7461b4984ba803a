"""The benchmark of a sweep builds the resolver's objects itself, so it has to keep up with them."""

import re

from benchmarks import kernel_clock, sweep
from gpu.backend import CudaBackend
from gpu.resolver.seeding import contractor
from steenrod.algebra.mod2 import Mod2Algebra
from steenrod.algebra.profile import STEENROD
from steenrod.resolution.tables import AlgebraTables
from tests.gpu.test_by_degree import BIT_BY_BIT, DeviceWithStandIn
from tests.gpu.test_seeding import ONE_BY_ONE


def test_it_times_every_way_and_gives_the_rates(monkeypatch, capsys):
    for module in contractor, kernel_clock:
        monkeypatch.setattr(module, "SEED_PRODUCT", ONE_BY_ONE)
    monkeypatch.setattr(kernel_clock, "GATHERED_PRODUCT", BIT_BY_BIT)
    backend = CudaBackend(DeviceWithStandIn(), 1)
    backend.exact_phases = True
    tables = AlgebraTables(backend, Mod2Algebra(STEENROD), 102)
    with kernel_clock.KernelTotals(backend) as totals:
        sweep.compare(tables, 100, 3, 4, sweep.WAYS)
    totals.print_rates(bandwidth=1e9, tensor_rate=1e9)
    printed = capsys.readouterr().out
    assert set(re.findall(r"^  (\w+),", printed, re.MULTILINE)) == set(sweep.WAYS)
    assert len(re.findall(r"^\w+: .* (GB/s|TOPS)", printed, re.MULTILINE)) == 4
