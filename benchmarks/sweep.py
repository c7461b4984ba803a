"""The sweep and the ψ of one window on a Hopper card, in each way, kernel by kernel.

    python -m benchmarks.sweep 300:16 400:28 [--every 5] [--memory 40G] [--ways degrees tensor]

Each argument is a stem and a filtration. The ranks are extrapolated and the bits are random, so
there is no residual to check. Instead the two ways of seeding must cancel each other. Those time
only the contractions, and the sweep by degrees also its solves, with random pivots and inverses.
At the end come the rates that the costliest kernels reached in all those windows.
"""

import argparse
import itertools

import numpy as np

from actors.api.devices import open_backend
from actors.bench.resolve import best_bandwidth
from actors.console.sizes import parse_bytes
from benchmarks.kernel_clock import KernelTotals, best_tensor_rate, timed
from benchmarks.stem400 import RandomResolution
from steenrod.algebra.mod2 import Mod2Algebra
from steenrod.algebra.profile import STEENROD
from steenrod.arrays import word_count
from steenrod.device.views import matrix_stride
from steenrod.modules.lookup import load_module
from steenrod.resolution.cosets import lane_starts
from steenrod.resolution.differential import Differential, Filtration
from steenrod.resolution.expand.multiples import uploaded_differentials
from steenrod.resolution.factor.factorisation import Factorisation
from steenrod.resolution.factor.on_device import DeviceFactors
from steenrod.resolution.factor.solver_jobs import lane_origins
from steenrod.resolution.rule import subalgebra_at
from steenrod.resolution.sweep.steps import SweepSteps
from steenrod.resolution.tables import AlgebraTables

SEEDING = {"rows": float("inf"), "tensor": 0}  # each way with its `least_tensor_bytes`
WAYS = "degrees", *SEEDING


def random_window(tables, stem, s):
    """The arguments of `SweepSteps` for the last window of a filtration."""
    sphere, finished, below, t = load_module("S_2"), RandomResolution(s + 1, stem), None, stem + s
    for _ in range(s):
        below = Filtration(finished, sphere, 0, below)
    subalgebra = subalgebra_at(sphere, s, t).plain
    counts = {u: finished.rank(s, u) for u in range(t + 1 - min(subalgebra.window, 16), t + 1)}
    return Differential(tables, below, through=t, sources=t - 1, targets=t - 2), subalgebra, counts


def random_corrections(backend, words):
    """Half of the rows of a real matrix are not pivots, so a quarter of the bits are set."""
    corrections = backend.allocate(words)
    noise = np.bitwise_and(*np.random.SFC64(0).random_raw((2, 1 << 22)))
    for first in range(0, words, len(noise)):
        backend.write(corrections.at(first), noise[: words - first])
    return corrections


class RandomFactors(DeviceFactors):
    """Half of the rows are pivots, and half of the columns are kept."""

    def __init__(self, differential, subalgebra):
        super().__init__(differential, subalgebra, None)
        self._made, rng, backend = {}, np.random.default_rng(0), differential.backend
        steps = differential.tables.cosets(subalgebra).generator_degrees
        lanes, targets = (
            lane_starts(steps, r) for r in (differential.ranks, differential.target_ranks)
        )
        inverse = random_corrections(backend, targets.max() * matrix_stride(targets.max()) // 3)
        for e in range(max(differential.last - subalgebra.top - 16, 0), differential.last):
            rows, columns = lanes[-1, e] - lanes[0, e], targets[-1, e] - targets[0, e]
            pivots, kept = (rng.permutation(n)[: min(rows, columns) // 2] for n in (rows, columns))
            origins = lane_origins(pivots, np.arange(rows), lanes[0, e])
            solver = backend.upload(np.append(np.zeros(6 * len(kept), np.int32), origins))
            shape = np.arange(rows), np.sort(kept)[::-1], True, pivots, pivots[:0]
            self._made[e] = Factorisation(e, *shape, inverse, None, solver)

    def ready(self, batch):
        return [self._made[degree] for degree in batch]


def by_degrees(differential, subalgebra, counts):
    backend, factors = differential.backend, RandomFactors(differential, subalgebra)
    lanes = lane_starts(factors._factoriser.cosets.generator_degrees, differential.ranks)[-1]
    leading_parts = {
        t: np.zeros((count, word_count(lanes[t - differential.origin])), np.uint64)
        for t, count in counts.items()
    }
    steps, backend.least_seconds_saved = SweepSteps(differential, subalgebra, counts), -np.inf
    corrections = random_corrections(backend, steps.correction_words)
    with timed(backend.device, "degrees, all of the sweep"):
        assert steps.offer_whole(factors, leading_parts, corrections.address, 0) is not None


def compare(tables, stem, s, every, ways):
    backend, window = tables.backend, random_window(tables, stem, s)
    sweep, elements = SweepSteps(*window), []
    levels = [0, *sweep.levels][every // 2 :: every]
    print(f"stem {stem}, s = {s}, {window[1].name}, levels {levels}", flush=True)
    uploaded_differentials(window[0])
    if "degrees" in ways and window[1].name == "A(3)":
        by_degrees(*window)
    corrections = random_corrections(backend, sweep.correction_words)
    residual, entries = backend.allocate(sweep.residual.words, zero=True), sweep.residual.count
    for way in filter(ways.__contains__, SEEDING):
        sweep, backend.least_tensor_bytes = SweepSteps(*window), SEEDING[way]
        for title, some in ("tables and the first level", levels[:1]), ("other levels", levels[1:]):
            with timed(backend.device, f"{way}, {title}"):
                for level in some:
                    sweep.contract(level, range(entries), corrections.address, residual.address)
        assert backend.is_zero(residual.address, residual.words) == bool(elements), "they differ"
        with timed(backend.device, f"{way}, psi"):
            elements.append(sweep.psi(corrections.address))
    for one, other in itertools.pairwise(elements):
        assert all(np.array_equal(rows, other[t]) for t, rows in one.items())
    backend.cache.clear()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("windows", nargs="+", type=lambda text: tuple(map(int, text.split(":"))))
    parser.add_argument("--every", type=int, default=1, help="take only so many of the levels")
    parser.add_argument("--memory", type=parse_bytes)
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS)
    arguments = parser.parse_args()
    backend, top = open_backend("cuda", memory=arguments.memory), max(arguments.windows)[0] + 2
    backend.exact_phases = True  # so that every launch passes through Python
    tables = AlgebraTables(backend, Mod2Algebra(STEENROD), top)
    tables.actions.through(top)
    compare(tables, 120, 3, 10, arguments.ways)  # this loads the kernels
    ceilings = best_bandwidth(backend), best_tensor_rate(backend.device)
    with KernelTotals(backend) as totals:
        for stem, s in arguments.windows:
            compare(tables, stem, s, arguments.every, arguments.ways)
    totals.print_rates(*ceilings)


if __name__ == "__main__":
    main()
