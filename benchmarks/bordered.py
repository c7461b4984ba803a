"""The bordered factorisation against the plain one. Each part checks its results.

    python benchmarks/bordered.py [--device cuda] [--stem 140] [--far 304 350] [--name 'A(2):A(3)']

The first part resolves the sphere twice, in the filtrations that use the subalgebra and those
below, and times that subalgebra's windows by phase. The second takes one degree of the first such
filtration at each far stem, on extrapolated ranks and random differentials. It times what a run
pays for that degree: the factorisation, the cycles, and the solves of all the sweeps that use it.

On a CPU this runs one thread and gives its CPU time. On a card it gives the time on the clock.
"""

import argparse
import hashlib
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
from stem400 import RandomResolution

from actors.api.devices import open_backend
from steenrod.algebra.mod2 import Mod2Algebra
from steenrod.algebra.profile import STEENROD
from steenrod.arrays import pack, unpack, word_count
from steenrod.device.backend import Backend
from steenrod.device.jobs import JobKind, Permute
from steenrod.grading import Box
from steenrod.modules.lookup import load_module
from steenrod.resolution.bordered.layout import CosetBasis
from steenrod.resolution.bordered.planning import (
    add_products,
    matrix_at,
    new_matrix,
    product_job,
    run_jobs,
)
from steenrod.resolution.bordered.reordering import Reordering
from steenrod.resolution.bordered.solver import BorderedSolve
from steenrod.resolution.bordered.steps import BorderedFactors
from steenrod.resolution.differential import DIAGONAL_BLOCK, Cached, Differential, Filtration
from steenrod.resolution.engine import Engine
from steenrod.resolution.expand.matrices import list_rows, make_matrices
from steenrod.resolution.expand.multiples import multiples
from steenrod.resolution.factor.factorisation import cycles_of
from steenrod.resolution.factor.factoriser import Factoriser
from steenrod.resolution.factor.solvers import ready_for_solves
from steenrod.resolution.finished import InMemory
from steenrod.resolution.rule import RULES, bordering, first_valid
from steenrod.resolution.subalgebra import Subalgebra, subalgebra_named
from steenrod.resolution.tables import AlgebraTables
from steenrod.resolution.windows import windows

SPHERE = load_module("S_2")


class PhaseClock:
    """Times a backend's phases. One within another counts for the inner one alone."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self._open, self._since = backend, ["other"], 0.0
        self._now = time.process_time if backend.kind == "cpu" else time.perf_counter
        self.seconds: dict[str, float] = defaultdict(float)
        backend.phase = self.phase

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        self._charge()
        self._open.append(name)
        yield
        self._charge()
        self._open.pop()

    def add_to(self, total: dict[str, float], work: Callable[[], object]) -> object:
        self._charge()
        self.seconds = total
        result = work()
        self._charge()
        self.seconds = defaultdict(float)
        return result

    def _charge(self) -> None:
        self._backend.synchronize()
        since, self._since = self._since, self._now()
        self.seconds[self._open[-1]] += self._since - since


def report(what: str, seconds: dict[str, float], note: str) -> None:
    phases = ", ".join(f"{name} {value:.3f}" for name, value in sorted(seconds.items()))
    print(f"  {what:9} {sum(seconds.values()):7.3f} s = {phases}; {note}", flush=True)


def resolve_twice(backend: Backend, clock: PhaseClock, subalgebra: Subalgebra, stem: int) -> None:
    RULES["forced"] = bordering(RULES["horner-2"], -1, subalgebra.name)
    every = windows(SPHERE, Box.checked(stem), lambda s, t: False, "forced")
    last = max(w.s for w in every if w.subalgebra == subalgebra.name and w.stop > stem + w.s)
    print(f"stem {stem}, s <= {last}: the windows of {subalgebra.plain.name}")
    box, ranks = Box(stem, last), []
    for rule in ("horner-2", "forced"):
        engine, digest = Engine(SPHERE, box, InMemory(), backend), hashlib.sha256()
        engine.rule, seconds = rule, defaultdict(float)
        for window in windows(SPHERE, box, lambda s, t: False, rule):
            counts = window.subalgebra.startswith(subalgebra.plain.name)
            total = seconds if counts else defaultdict(float)
            found = clock.add_to(total, lambda e=engine, w=window: e.resolve_window(w))
            for t, rows in found.items():
                engine.finished.add(window.s, t, rows)
                digest.update(rows.tobytes())
        ranks.append(engine.ranks_found)
        report(rule, seconds, f"checksum {digest.hexdigest()[:8]}")
        backend.cache.clear()
    assert ranks[0] == ranks[1], "the ranks differ"


def far_differential(tables: AlgebraTables, subalgebra: Subalgebra, stem: int) -> Differential:
    """A random differential. Below it, the later half of each generator's rows count as free."""
    rule = first_valid("A(3)", "A(2)", "A(1)")
    s = next(s for s in range(2, stem) if rule(SPHERE, s, stem + s) == subalgebra.plain)
    finished, filtration = RandomResolution(s + 1, stem), None
    for _ in range(s + 1):
        filtration = Filtration(finished, SPHERE, 0, filtration)
    differential = Differential.finished(tables, filtration, stem + s)
    for degree in range(max(differential.last - subalgebra.larger.top, 0), differential.last + 1):
        basis = CosetBasis(tables.cosets(subalgebra.larger), differential.target_ranks, degree)
        lower, generator, coset = basis.parts(np.arange(basis.size))
        is_free = 2 * coset + generator % 2 >= basis.dimensions[lower]
        place = subalgebra.larger.name, differential.origin + degree
        filtration.below.free_rows[place] = pack(is_free)
    return differential


def one_far_degree(
    tables: AlgebraTables, clock: PhaseClock, subalgebra: Subalgebra, stem: int
) -> None:
    backend, plain, dice = tables.backend, subalgebra.plain, np.random.default_rng(0)
    differential = far_differential(tables, subalgebra, stem)
    degree, factors = differential.last, BorderedFactors(differential, subalgebra)
    # What many degrees share is made beforehand. Each pays for one diagonal block.
    multiples(differential, plain, degree)
    Reordering.of(tables, subalgebra).through(degree)
    factors._blocks([degree])
    differential.forget(Cached(DIAGONAL_BLOCK, subalgebra.larger.name, degree))
    rank = max(int(differential.ranks[-8:].mean()), 1)
    calls = 3 * len(plain.level_degrees) // 2  # At each level, one or two windows solve here.
    count = max(plain.signature_count * rank // calls, 1)

    seconds = defaultdict(float)
    (made,) = clock.add_to(seconds, lambda: factors.factorisations([degree]))
    layout, blocks = made.layout, factors._blocks([degree])
    clock.add_to(seconds, lambda: factors._cycles(made, layout.free_rows[-rank:]))
    (solver,) = factors._solvers([degree])
    # The right-hand sides are sums of rows of the plain matrix, and the answers must give them.
    factoriser = Factoriser(differential, plain, None)
    _, lanes, rows = list_rows(factoriser.cosets, factoriser.starts, np.array([degree]))
    _held, (matrix,) = make_matrices(differential, plain, [degree], rows, [layout.columns])

    def times_matrix(bits: np.ndarray) -> np.ndarray:
        padded = np.pad(bits, ((0, 0), (0, -bits.shape[1] % 512)))
        given, (found, product) = (
            backend.upload(pack(padded)),
            new_matrix(backend, count, solver.width),
        )
        left = matrix_at(given.address, count, matrix.rows)
        add_products(backend, [product_job(product, left, matrix)])
        return backend.download(found.address, found.words).reshape(count, -1)

    sides = times_matrix(dice.integers(0, 2, (count, matrix.rows), np.uint8))
    given, answers = backend.upload(sides), backend.allocate(count * word_count(solver.lanes))

    def solve_bordered() -> None:
        for _ in range(calls):
            with backend.phase("solve"):
                solve = BorderedSolve(backend, solver, count, answers.address)
                backend.copy(solve.sides.address, given.address, given.words)
                factors._run([solve], blocks)

    clock.add_to(seconds, solve_bordered)
    found = unpack(
        backend.download(answers.address, answers.words).reshape(count, -1), solver.lanes
    )
    again = times_matrix(found[:, len(solver.basis.own) + lanes])
    positions = np.concatenate(
        [np.arange(b.position, b.position + b.columns) for b in layout.bands]
    )
    is_wrong = unpack(again ^ sides, solver.width)[:, positions]
    assert sides.any() and not is_wrong.any(), "the answers are wrong"
    columns = {degree: np.sort(layout.columns[positions])[::-1].copy()}
    missed, kept = len(made.missed_columns), solver.spill(backend).nbytes
    kept += blocks[degree].memory.nbytes
    shape = f"{layout.rows:,} x {len(positions):,}, border {solver.border:,}"
    print(f"stem {stem}, s = {differential.filtration.s}: {shape}, {calls} solves of {count} rows")
    report("bordered", seconds, f"keeps {kept / 1e6:,.0f} MB")

    seconds = defaultdict(float)
    (dense,) = clock.add_to(seconds, lambda: ready_for_solves(factoriser, [degree], columns))
    numbers = np.arange(min(rank, len(dense.free_rows)))
    clock.add_to(seconds, lambda: cycles_of(backend, [(dense, numbers)], differential.ranks))
    width = len(dense.columns)
    side = matrix_at(given.address, count, width)

    def solve_plain() -> None:
        for _ in range(calls):
            with backend.phase("solve"):
                _product, product = new_matrix(backend, count, width)
                inverse = matrix_at(dense.inverse.address, width, width)
                add_products(backend, [product_job(product, side, inverse)])
                target = answers.address, word_count(solver.lanes)
                job = Permute(count, solver.lanes, dense.solver.origin, *target, *product[::3])
                run_jobs(backend, JobKind.PERMUTE, [job])

    clock.add_to(seconds, solve_plain)
    assert len(dense.missed_columns) == missed, "the ranks of the matrices differ"
    report("plain", seconds, f"keeps {dense.inverse.nbytes / 1e6:,.0f} MB")
    backend.cache.clear()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--stem", type=int, default=140, help="0 skips the first part")
    parser.add_argument("--far", type=int, nargs="*", default=[304, 350])
    parser.add_argument("--name", default="A(2):A(3)")
    arguments = parser.parse_args()
    backend = open_backend(arguments.device, threads=1 if arguments.device == "cpu" else None)
    subalgebra, clock = subalgebra_named(arguments.name, STEENROD), PhaseClock(backend)
    backend.concurrent_tasks = 1
    tables = AlgebraTables(backend, Mod2Algebra(STEENROD), max([100, *arguments.far]) + 3)
    print(f"On {backend.description}. The first two measurements only load the kernels.")
    resolve_twice(backend, clock, subalgebra, 50)
    one_far_degree(tables, clock, subalgebra, 100)
    if arguments.stem:
        resolve_twice(backend, clock, subalgebra, arguments.stem)
    for stem in arguments.far:
        one_far_degree(tables, clock, subalgebra, stem)


if __name__ == "__main__":
    main()
