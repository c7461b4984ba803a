"""The zero step and the solves, for a subalgebra whose matrices get the bordered factorisation."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial

import numpy as np

from steenrod.arrays import Ints, Words, cut_by_size, word_count
from steenrod.device.jobs import Gather, JobKind
from steenrod.device.views import after
from steenrod.errors import InputError
from steenrod.grading import Bidegree
from steenrod.resolution.appetite import solver_bytes
from steenrod.resolution.bordered.blocks import DiagonalBlock, DiagonalBlocks
from steenrod.resolution.bordered.factorisation import BorderedFactorisation, factorise
from steenrod.resolution.bordered.layout import BorderedShape, block_degrees
from steenrod.resolution.bordered.planning import run_jobs
from steenrod.resolution.bordered.reordering import Reordering
from steenrod.resolution.bordered.solver import (
    BorderedSolve,
    BorderedSolver,
    make_solver,
    run_solves,
)
from steenrod.resolution.cosets import basis_size, lane_starts
from steenrod.resolution.differential import (
    BORDERED_SOLVER,
    FACTORISATION,
    MULTIPLES,
    Cached,
    Differential,
)
from steenrod.resolution.factor.factoriser import NOTHING_GIVEN
from steenrod.resolution.factors import Factors, Inexactness, Solvers, no_solvers, wrong_generators
from steenrod.resolution.subalgebra import Subalgebra
from steenrod.resolution.sweep.corrections import Solving

CROWDING = 4  # A filtration has the device to itself if so many times its solvers would not fit.
# The shares of a task's memory for the matrices that are expanded together: in a zero step, and in
# the middle of a sweep, which has its own state to hold.
ZERO_STEP_SHARE, SWEEP_SHARE = 2 / 3, 1 / 6
SOLVERS_SHARE = 1 / 3  # of a task's memory, for the solvers that a sweep holds at once


class BorderedFactors(Factors):
    """The matrices of d on B\\F_s, factored from those of L\\F_s. Degrees e are relative.

    A zero step needs a factorisation, which has every row of M. That step, or else the first solve
    in the degree, drops it from the cache, and keeps the solver, which lacks the free rows.

    `masks`, `only` and the three parts of a relayed zero step are as in `DeviceFactors`. Unless it
    `shares_free_rows` with other workers, a zero step need not factor the whole matrix above.
    """

    def __init__(
        self,
        differential: Differential,
        subalgebra: Subalgebra,
        masks: Mapping[int, Words] = NOTHING_GIVEN,
        only: Collection[int] = (),
        shares_free_rows: bool = True,
    ) -> None:
        assert subalgebra.larger is not None
        super().__init__(differential, subalgebra.plain)
        self._bordered, self._larger = subalgebra, subalgebra.larger
        self._masks, self._only, self._shares_free_rows = masks, only, shares_free_rows
        self._cosets = differential.tables.cosets(self.subalgebra)

    def zero_step(self, above: Differential, degrees: range) -> dict[int, Words]:
        upper, cycles = BorderedFactors(above, self._bordered), {}
        missed = {} if self._shares_free_rows else upper._missed_by_corners(degrees)
        missed = missed or self._upper_first(upper, degrees)
        for batch in self._factorisations(degrees):
            columns = missed or upper._without_pivot(list(batch))
            for t in batch:
                rows = upper._free_below(t, columns[t])
                if len(rows):
                    cycles[t] = self._cycles(batch[t], rows)
                # The free rows are over half of a factorisation, and its solver does without them.
                if self._known_solver(degree := t - self.differential.origin):
                    self.differential.forget(self._item(FACTORISATION, degree))
            batch.clear()
        return cycles

    def _upper_first(self, upper: "BorderedFactors", degrees: range) -> dict[int, Ints]:
        """If the two filtrations would crowd each other out, find the upper one's columns without a
        pivot now, and keep nothing else of it."""
        above, spare = upper.differential, self.differential.tables.spare_bytes
        if CROWDING * solver_bytes(self.differential, self.subalgebra) <= spare:
            return {}
        missed, table = dict[int, Ints](), Cached(MULTIPLES, self.subalgebra.name)
        self.differential.forget(table)
        for batch in upper._expanded_together([t - above.origin for t in degrees]):
            missed |= upper._without_pivot([above.origin + degree for degree in batch])
            above.forget(*[self._item(FACTORISATION, degree) for degree in batch])
        above.forget(table)
        return missed

    def _without_pivot(self, degrees: list[int]) -> dict[int, Ints]:
        batches = self._factorisations(degrees)
        return {t: each.missed_columns for batch in batches for t, each in batch.items()}

    def _missed_by_corners(self, degrees: range) -> dict[int, Ints]:
        """The columns without a pivot in the diagonal blocks of σ = 1, for these degrees t.

        The result is empty unless they show every new generator. One that they miss has d(x) = 0
        in L\\F, and so gives a class in Tor over L.
        """
        differential, origin = self.differential, self.differential.origin
        s, module = differential.filtration.s, differential.filtration.module
        if module.killed or not self._larger.has_no_tor(s, degrees.start, module.top):
            return {}
        with differential.building():
            corners = DiagonalBlocks(differential, self._larger).get([t - origin for t in degrees])
        return {
            origin + degree: BorderedShape(differential, self._bordered, degree).missed_by(corner)
            for degree, corner in corners.items()
        }

    def inexactness(self, above: Differential, degrees: range) -> dict[int, Inexactness]:
        known, name = self.differential.filtration.free_rows, self._bordered.name
        self.free_rows([t for t in degrees if (name, t) not in known])
        upper, found = BorderedFactors(above, self._bordered), {}
        for batch in upper._expanded_together([t - above.origin for t in degrees]):
            for degree, image in zip(batch, upper._solvers(batch), strict=True):
                missed = upper._free_below(above.origin + degree, image.missed_columns)
                found[above.origin + degree] = Inexactness(len(missed), image.spare_generators)
                above.forget(*(self._item(k, degree) for k in (FACTORISATION, BORDERED_SOLVER)))
        return found

    def batches(self, degrees: list[int]) -> list[list[int]]:
        # About half of the columns are kept, and as many rows.
        return self._cut(
            degrees, SOLVERS_SHARE, lambda rows, columns, gaps: (columns // 2 + gaps + 512) ** 2
        )

    def solvers(self, batch: list[int]) -> Solvers:
        solvers = dict(zip(batch, self._solvers(batch), strict=True))
        for degree, solver in solvers.items():
            self._check_exact(degree, solver)
            self.differential.forget(self._item(FACTORISATION, degree))
        solve_level = partial(self._solve_level, solvers, self._blocks(batch))
        return Solvers(no_solvers(self.differential), None, solve_level)

    def free_rows(self, degrees: list[int]) -> list[Words]:
        """The free rows of these degrees t, as bits."""
        known, name = self.differential.filtration.free_rows, self._bordered.name
        return [known[name, t] for batch in self._factorisations(degrees) for t in batch]

    def missed_columns(self, degrees: list[int]) -> list[Ints]:
        """For these degrees t, the free rows below whose cycles are not hit."""
        return [self._free_below(*each) for each in self._without_pivot(degrees).items()]

    def cycles(self, missed: Mapping[int, Words]) -> dict[int, Words]:
        """The cycles of some free rows of each degree t."""
        differential = self.differential
        lanes = lane_starts(self._cosets.generator_degrees, differential.ranks)[-1]
        cycles = {
            t: np.zeros((len(rows), word_count(lanes[t - differential.origin])), np.uint64)
            for t, rows in missed.items()
            if len(rows)
        }
        for batch in self._factorisations(list(cycles)):
            for t, factorisation in batch.items():
                rows = missed[t].astype(np.int64)
                if rows.ndim != 1 or not np.isin(rows, factorisation.layout.free_rows).all():
                    raise InputError("a relayed task was given a column that is no free row")
                cycles[t] = self._cycles(factorisation, rows)
        return cycles

    def factorisations(self, degrees: list[int]) -> list[BorderedFactorisation]:
        """The factorisations of a few degrees, from the cache if they are there."""
        differential = self.differential
        with differential.building():
            found = {e: differential.recall(self._item(FACTORISATION, e)) for e in degrees}
            if missing := [degree for degree, known in found.items() if known is None]:
                for made in factorise(differential, self._bordered, missing):
                    found[made.layout.degree] = made
                    differential.keep(self._item(FACTORISATION, made.layout.degree), made)
        return list(found.values())

    def _factorisations(
        self, degrees: Collection[int]
    ) -> Iterator[dict[int, BorderedFactorisation]]:
        """The factorisations of these degrees t, as many at a time as fit in memory."""
        origin = self.differential.origin
        for batch in self._expanded_together([t - origin for t in degrees]):
            yield {origin + each.layout.degree: each for each in self.factorisations(batch)}

    def _expanded_together(
        self, degrees: list[int], share: float = ZERO_STEP_SHARE
    ) -> list[list[int]]:
        """Cut the degrees into runs whose matrices fit in memory together.

        A run shares the inner blocks of one expansion, so four degrees cost little more than two.
        """

        def bits(rows: Ints, columns: Ints, gaps: Ints) -> Ints:
            return (rows + 512) * (2 * columns // 3 + gaps + 512)  # about half of them are kept

        return self._cut(degrees, share, bits)

    def _cut(
        self, degrees: list[int], share: float, bits: Callable[[Ints, Ints, Ints], Ints]
    ) -> list[list[int]]:
        """Cut by a size, which depends on the rows, the columns, and the gaps after the bands."""
        differential, bands = self.differential, len(self._bordered.inner_signatures)
        if self._only:
            degrees = [degree for degree in degrees if differential.origin + degree in self._only]
        rows, columns = (
            lane_starts(self._cosets.generator_degrees, ranks)[-1, degrees]
            for ranks in (differential.ranks, differential.target_ranks)
        )
        sizes = bits(rows, columns, 512 * np.minimum(columns, bands)) // 8
        room = int(differential.tables.working_bytes * share)
        return [degrees[run] for run in cut_by_size(sizes, room)]

    def _item(self, kind: int, degree: int) -> Cached:
        return Cached(kind, self._bordered.name, degree)

    def _blocks(self, degrees: list[int]) -> dict[int, DiagonalBlock]:
        wanted = block_degrees(self._bordered, degrees)
        with self.differential.building():
            return DiagonalBlocks(self.differential, self._larger).get(wanted)

    def _solvers(self, degrees: list[int]) -> list[BorderedSolver]:
        with self.differential.building():
            found = {degree: known for degree in degrees if (known := self._known_solver(degree))}
            missing = [degree for degree in degrees if degree not in found]
            for batch in self._expanded_together(missing, SWEEP_SHARE):
                made = map(self._new_solver, self.factorisations(batch))
                found.update(zip(batch, made, strict=True))
        return [found[degree] for degree in degrees]

    def _known_solver(self, degree: int) -> BorderedSolver | None:
        differential, item = self.differential, self._item(BORDERED_SOLVER, degree)
        if degree > differential.known:  # then it must lack the generators of that degree
            return None
        solver: BorderedSolver | None = differential.recall(item)
        restore = differential.backend.cache.get_spilled(differential.filtration, item)
        if solver is None and restore is not None:
            solver = restore()
            differential.keep(item, solver, solver.spill(differential.backend))
        return solver

    def _new_solver(self, factorisation: BorderedFactorisation) -> BorderedSolver:
        differential, degree = self.differential, factorisation.layout.degree
        with differential.backend.phase("eliminate"):
            solver = make_solver(differential, self._cosets, factorisation)
        if degree <= differential.known:
            spill = solver.spill(differential.backend)
            differential.keep(self._item(BORDERED_SOLVER, degree), solver, spill)
        return solver

    def _free_below(self, t: int, columns: Ints) -> Ints:
        """Those of these columns that are free rows of the matrix below, and so lead a cycle."""
        mask, degree = self._mask(t), t - self.differential.origin
        count = basis_size(self._cosets.dimensions, self.differential.target_ranks, degree)
        if mask is None or mask.shape != (word_count(count),):
            raise InputError(f"a task lacks a mask that fits {count} columns")
        return columns[mask.view(np.int64)[columns >> 6] >> (columns & 63) & 1 == 1]

    def _mask(self, t: int) -> Words | None:
        """The free rows of the matrix below as bits, if they are known."""
        below = self.differential.filtration.below
        return self._masks.get(t, below.free_rows.get((self._bordered.name, t)) if below else None)

    def _check_exact(self, degree: int, solver: BorderedSolver) -> None:
        """Check that the finished generators of a degree were those that its matrix lacked."""
        filtration, t = self.differential.filtration, self.differential.origin + degree
        if filtration.below is None or not filtration.is_resolved_by(self.subalgebra, t):
            return
        is_masked = self._mask(t) is not None
        if solver.spare_generators or (
            is_masked and len(self._free_below(t, solver.missed_columns))
        ):
            raise wrong_generators(Bidegree(filtration.s, t))

    def _cycles(self, factorisation: BorderedFactorisation, rows: Ints) -> Words:
        """The cycles of the free rows with these numbers, as rows of lanes."""
        backend, layout = self.differential.backend, factorisation.layout
        solver = self._known_solver(layout.degree) or self._new_solver(factorisation)
        places = np.empty(layout.rows, np.int64)
        places[layout.free_rows] = np.arange(len(layout.free_rows))
        blocks = self._blocks([layout.degree])
        answers = backend.allocate(len(rows) * word_count(solver.lanes))
        with backend.phase("eliminate"):
            solve = BorderedSolve(backend, solver, len(rows), answers.address, cycles_of=rows)
            factorisation.copy_free_rows(backend, solve.sides, places[rows])
            self._run([solve], blocks)
        return backend.download(answers.address, answers.words).reshape(len(rows), -1)

    def _solve_level(
        self,
        solvers: Mapping[int, BorderedSolver],
        blocks: Mapping[int, DiagonalBlock],
        task: Solving,
        level: int,
    ) -> None:
        """Write the corrections of a level, in the degrees of these solvers."""
        backend, classes, residual = self.differential.backend, task.classes, task.residual
        counts, solves, gathers = task.counts.tolist(), [], []
        for degree, solver in solvers.items():
            if not (rows := int(task.layout.rows[level, degree])) or not solver.width:
                continue
            answers = after(task.corrections, int(task.layout.starts[level, degree]))
            solves.append(BorderedSolve(backend, solver, rows, answers))
            sides, _, _, stride = solves[-1].sides
            for number in range(*classes.level_first[level : level + 2]):
                total = degree + classes.degrees[number]
                if total < len(counts) and counts[total]:
                    job = Gather(
                        target=sides,
                        target_stride=stride,
                        elements=counts[total],
                        signatures=after(classes.monomials, classes.first[number]),
                        signature_count=classes.first[number + 1] - classes.first[number],
                        signature_degree=classes.degrees[number],
                        columns=solver.tables.address,
                        column_count=solver.width,
                        residual=residual.address,
                        blocks=after(residual.blocks, total * len(counts)),
                        block_words=residual.block_words,
                        index_table=residual.index_table,
                    )
                    gathers.append(job)
                    sides = after(sides, job.signature_count * job.elements * stride)
        if solves:
            run_jobs(backend, JobKind.GATHER, gathers)
            self._run(solves, blocks)

    def _run(self, solves: list[BorderedSolve], blocks: Mapping[int, DiagonalBlock]) -> None:
        last = max(each.solver.basis.degree for each in solves)
        x = Reordering.of(self.differential.tables, self._bordered).through(last)
        run_solves(self.differential.backend, solves, blocks, x[1])
