"""The zero steps and the solves of a sweep, for either kind of subalgebra."""

from collections.abc import Iterator

import numpy as np

from steenrod.arrays import Ints, Words
from steenrod.modules.module import Module
from steenrod.resolution.factor import Factoriser, Offload
from steenrod.resolution.factorisation import Factorisation, Solver
from steenrod.resolution.frame import Frame
from steenrod.resolution.quotient import quotient_cycles, quotient_homology, quotient_solvers
from steenrod.resolution.solvers import ready_for_solves
from steenrod.resolution.subalgebra import Subalgebra
from steenrod.resolution.sweep import Sweep


class Steps:
    """For a window of the row above `frame`. Degrees are those of the frame."""

    def __init__(
        self, frame: Frame, subalgebra: Subalgebra, module: Module, offload: Offload | None
    ) -> None:
        self.frame, self.subalgebra, self._module, self._offload = (
            frame,
            subalgebra,
            module,
            offload,
        )
        self._factoriser = Factoriser(frame, subalgebra, offload)

    def cycles(self, above: Frame, degrees: range) -> dict[int, Words]:
        """The leading part of each new generator, for the degrees that have any."""
        if self.subalgebra.quotient is not None:
            return quotient_cycles(self.frame, above, self.subalgebra, self._module)
        upper, cycles = Factoriser(above, self.subalgebra, self._offload), {}
        for lower, images in self._pairs(upper, degrees):
            for kernel, image in zip(lower, images, strict=True):
                new = np.flatnonzero(image.pivot_rows < 0)
                if len(new):
                    own_rank = int(self.frame.ranks[kernel.degree])
                    cycles[kernel.degree] = kernel.cycles(self.frame.backend, new, own_rank)
        return cycles

    def homology(self, above: Frame, degrees: range) -> dict[int, int]:
        """The dimension of cycles modulo boundaries, where `above` knows all its generators."""
        if self.subalgebra.quotient is not None:
            return quotient_homology(
                self.frame, above, self.subalgebra, self._module, degrees.start
            )
        upper, result = Factoriser(above, self.subalgebra, self._offload), dict[int, int]()
        for lower, _ in self._pairs(upper, degrees):
            images = ready_for_solves(upper, [kernel.degree - 1 for kernel in lower], lower)
            result.update((image.degree + 1, image.homology) for image in images)
        return result

    def _pairs(
        self, upper: Factoriser, degrees: range
    ) -> Iterator[tuple[list[Factorisation], list[Factorisation]]]:
        for batch in self._factoriser.batches(list(degrees)):
            lower = self._factoriser.get(batch)
            yield lower, upper.get([degree - 1 for degree in batch], lower)

    def solvers(self, degrees: list[int]) -> Iterator[Ints]:
        """[Solver] tables that together cover these degrees. Each is valid until the next."""
        if self.subalgebra.quotient is not None:
            solvers = quotient_solvers(self.frame, self.subalgebra, self._module)
            table = np.zeros_like(solvers.table)
            table[degrees] = solvers.table[degrees]
            yield table
            return
        for batch in self._factoriser.batches(degrees):
            factorisations = ready_for_solves(self._factoriser, batch)
            for factorisation in factorisations:
                if factorisation.kernel is not None:
                    self._factoriser.keep_for_solves(factorisation)
            table = np.zeros((self.frame.last + 1, len(Solver._fields)), np.int64)
            table[batch] = np.array([factorisation.solver for factorisation in factorisations])
            yield table

    def cancel(self, sweep: Sweep, levels: list[int], corrections: int, residual: int) -> bool:
        """Solve and contract at each level. Returns whether the residual is then zero."""
        degrees = sweep.solve_degrees(levels)
        fit_together = self.subalgebra.quotient or len(self._factoriser.batches(degrees)) == 1
        if degrees and fit_together:
            for solvers in self.solvers(degrees):
                sweep.cancel(levels, solvers, residual, corrections)
        else:
            for level in levels:
                for solvers in self.solvers(sweep.solve_degrees([level])):
                    sweep.solve(level, solvers, residual, corrections)
                sweep.contract(level, corrections, residual, range(sweep.residual.count))
        return self.frame.backend.is_zero(residual, sweep.residual.words)
