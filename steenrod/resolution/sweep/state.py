"""A whole sweep on one device, which owns its corrections and its residual."""

from collections.abc import Mapping

import numpy as np

from steenrod.arrays import Words
from steenrod.device.backend import Buffer
from steenrod.errors import InputError
from steenrod.grading import Bidegree
from steenrod.resolution.factors import Factors
from steenrod.resolution.sweep.steps import (
    CONTRACT,
    NO_SOLVERS,
    SOLVE,
    SweepStep,
    SweepSteps,
    level_zero,
)


class Sweep:
    """Finds elements x of F_s as sums of corrections, so as to make a residual in F_(s-1) zero.

    `solve` and `contract` only record a step. The steps run when the residual is looked at, so
    that all the levels can share one compiled call.
    """

    def __init__(self, factors: Factors, steps: SweepSteps) -> None:
        self._factors, self._steps, self._backend = factors, steps, factors.differential.backend
        self.levels = steps.levels
        self._corrections = self._backend.allocate(steps.correction_words, zero=True)
        self._residual: Buffer | None = None
        self._leading_parts: Mapping[int, Words] | None = None
        self._recorded: list[SweepStep] = []

    @classmethod
    def from_leading_parts(cls, factors: Factors, leading_parts: Mapping[int, Words]) -> "Sweep":
        """A sweep whose corrections at level 0 are given, by degree t.

        Its residual starts at zero.
        """
        counts = {t: len(rows) for t, rows in leading_parts.items()}
        sweep = cls(factors, SweepSteps(factors.differential, factors.subalgebra, counts))
        sweep._backend.write(sweep._corrections.address, level_zero(leading_parts))
        sweep._residual = sweep._backend.allocate(sweep._steps.residual.words, zero=True)
        sweep._leading_parts = leading_parts
        return sweep

    @classmethod
    def from_residual(cls, factors: Factors, residual: Mapping[int, Words]) -> "Sweep | None":
        """A sweep with no corrections yet, whose residual is given by degree t.

        Returns None if the residual has a unit coefficient, as no boundary in a minimal resolution
        has.
        """
        differential, counts = factors.differential, {t: len(rows) for t, rows in residual.items()}
        steps = SweepSteps(differential, factors.subalgebra, counts, lifting=True)
        flat = np.zeros(steps.residual.words, np.uint64)
        for t, rows in residual.items():
            words = steps.residual.row_words(t - differential.origin)
            if rows.shape[1] < words:
                place = Bidegree(differential.filtration.s, t)
                raise InputError(f"an element to lift into {place} has too few words")
            if rows[:, words:].any():
                return None
            steps.residual.write(flat, t - differential.origin, rows[:, :words])
        sweep = cls(factors, steps)
        sweep._residual = sweep._backend.upload(flat)
        return sweep

    def solve(self, level: int) -> None:
        """Find the corrections of a level from the residual."""
        self._recorded.append(SweepStep(SOLVE, level))

    def contract(self, level: int) -> None:
        """Add d of the corrections of a level to the residual."""
        self._recorded.append(SweepStep(CONTRACT, level, 0, self._steps.residual.count))

    def residual_is_zero(self) -> bool:
        """Run the recorded steps, which must be those of a whole sweep."""
        assert self._residual is not None
        addresses, is_zero = (self._corrections.address, self._residual.address), None
        if self._steps.residual.count:
            is_zero = self._steps.offer_whole(self._factors, self._leading_parts, *addresses)
            if is_zero is None:
                self._run_recorded(*addresses)
        self._recorded = []
        if is_zero is None:
            return self._backend.is_zero(self._residual.address, self._residual.words)
        return is_zero

    def psi(self) -> dict[int, Words]:
        """End the sweep, and return each x in the Milnor basis, by degree t."""
        assert not self._recorded
        self._residual = None
        return self._steps.psi(self._corrections.address)

    def _run_recorded(self, corrections: int, residual: int) -> None:
        """Run the steps in one call if all their solvers fit in memory, and else one by one."""
        steps, factors = self._steps, self._factors
        levels = [step.level for step in self._recorded if step.kind == SOLVE]
        batches = factors.batches(steps.solve_degrees(levels))
        if len(batches) == 1:
            steps.run(self._recorded, factors.solvers(batches[0]), corrections, residual)
            return
        for step in self._recorded:
            if step.kind == CONTRACT:
                steps.run([step], NO_SOLVERS, corrections, residual)
            else:
                for batch in factors.batches(steps.solve_degrees([step.level])):
                    steps.run([step], factors.solvers(batch), corrections, residual)
