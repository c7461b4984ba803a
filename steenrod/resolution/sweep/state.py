"""A sweep on lanes of bits, which owns its corrections and its residual."""

from collections.abc import Mapping

import numpy as np

from steenrod.arrays import WORD_BYTES, Words
from steenrod.device.backend import Buffer
from steenrod.errors import InputError
from steenrod.grading import Bidegree
from steenrod.resolution.factors import Factors
from steenrod.resolution.sweep.steps import NO_SOLVERS, SweepStep, SweepSteps, level_zero
from steenrod.resolution.sweeping import CONTRACT, SOLVE, Sweep

# What an entry takes on the host besides its words: its record and its place, in three copies.
# That limits a group for modules with many cells, where a bidegree has thousands of generators.
ENTRY_BYTES = 96
ENTRIES_SHARE = 1 / 8  # of a task's memory


class LaneSweep(Sweep[dict[int, Words]]):
    """A sweep from the `given` leading parts of each degree t, or if `lifting` from boundaries."""

    def __init__(self, factors: Factors, given: Mapping[int, Words], lifting: bool = False) -> None:
        self._factors, self._given, self._lifting = factors, dict(sorted(given.items())), lifting
        self._differential, self._backend = factors.differential, factors.differential.backend
        self._found: dict[int, Words] = {}
        self._charges: list[object] = []
        degrees = np.repeat(list(self._given), np.array([*map(len, self._given.values())], int))
        s = self._differential.filtration.s + (not lifting)
        super().__init__(s, degrees, np.ones_like(degrees))

    def _lay_out(self, group: slice) -> float:
        differential = self._differential
        entries = max(differential.ranks.sum(), differential.target_ranks.sum())
        share = max(differential.tables.working_bytes * ENTRIES_SHARE, 1)
        return (group.stop - group.start) * entries * ENTRY_BYTES / share

    def _start(self, group: slice) -> None:
        self._rows, first = dict[int, slice](), 0  # those of each degree that the group has
        for t, rows in self._given.items():
            if first < group.stop and first + len(rows) > group.start:
                self._rows[t] = slice(max(group.start - first, 0), group.stop - first)
            first += len(rows)
        self._own = own = {t: self._given[t][rows] for t, rows in self._rows.items()}
        counts, backend = {t: len(rows) for t, rows in own.items()}, self._backend
        self._steps = SweepSteps(
            self._differential, self._factors.subalgebra, counts, self._lifting
        )
        self.levels = self._steps.levels
        self._corrections = backend.allocate(self._steps.correction_words, zero=True)
        if self._lifting:
            self._residual = self._as_residual(own)
        else:
            backend.write(self._corrections.address, level_zero(own))
            self._residual = backend.allocate(self._steps.residual.words, zero=True)

    def _as_residual(self, boundaries: Mapping[int, Words]) -> Buffer | None:
        """None if one has a unit coefficient, as no boundary in a minimal resolution has."""
        layout, origin = self._steps.residual, self._differential.origin
        flat = np.zeros(layout.words, np.uint64)
        for t, rows in boundaries.items():
            words = layout.row_words(t - origin)
            if rows.shape[1] < words:
                raise InputError(f"an element to lift into {Bidegree(self.s, t)} has too few words")
            if rows[:, words:].any():
                return None
            layout.write(flat, t - origin, rows[:, :words])
        return self._backend.upload(flat)

    def _run(self, steps: list[tuple[int, int]]) -> bool:
        if self._residual is None:
            return False
        addresses = self._corrections.address, self._residual.address
        if entries := self._steps.residual.count:
            leading_parts = None if self._lifting else self._own
            is_zero = self._steps.offer_whole(self._factors, leading_parts, *addresses)
            if is_zero is not None:
                return is_zero
            self._run_here([SweepStep(*step, 0, entries) for step in steps], *addresses)
        return self._backend.is_zero(self._residual.address, self._residual.words)

    def _run_here(self, recorded: list[SweepStep], corrections: int, residual: int) -> None:
        """Run the steps in one call if all their solvers fit in memory, and else one by one."""
        steps, factors = self._steps, self._factors
        levels = [step.level for step in recorded if step.kind == SOLVE]
        batches = factors.batches(steps.solve_degrees(levels))
        if len(batches) == 1:
            steps.run(recorded, factors.solvers(batches[0]), corrections, residual)
            return
        for step in recorded:
            if step.kind == CONTRACT:
                steps.run([step], NO_SOLVERS, corrections, residual)
            else:
                for batch in factors.batches(steps.solve_degrees([step.level])):
                    steps.run([step], factors.solvers(batch), corrections, residual)

    def psi(self) -> None:
        self._residual = None
        for t, rows in self._steps.psi(self._corrections.address).items():
            if len(self._own) == len(self._given) and len(rows) == len(self._given[t]):
                self._found[t] = rows
                continue
            if t not in self._found:
                shape = len(self._given[t]), rows.shape[1]
                self._charges.append(self._backend.charge(WORD_BYTES * shape[0] * shape[1]))
                self._found[t] = np.empty(shape, np.uint64)
            self._found[t][self._rows[t]] = rows
        del self._steps, self._corrections

    def result(self) -> dict[int, Words]:
        return self._found
