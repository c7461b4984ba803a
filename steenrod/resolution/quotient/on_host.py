"""The zero step and the solvers for a B whose nonzero signatures span an ideal.

Then B\\F is a complex over the quotient algebra. Later zero steps need only the leading part of a
new generator, so a window of any length shares one sweep. The quotient is small, and this runs on
the host whatever the backend is. The trivial B is the case of the zero ideal.
"""

from steenrod.arrays import Words
from steenrod.resolution.differential import SOLVERS, Cached, Differential
from steenrod.resolution.factors import Factors, Inexactness, Solvers, no_solvers
from steenrod.resolution.quotient.elimination import HostFactorisation
from steenrod.resolution.quotient.matrices import QuotientMatrices
from steenrod.resolution.quotient.zero_steps import (
    HostMatrices,
    compare_with_cycles,
    find_generators,
)
from steenrod.resolution.zero_step import as_pieces

_FREE_COUNT = HostFactorisation._fields.index("free_count")


class HostFactors(Factors):
    """The matrices of d over a quotient algebra, each expanded from those below it."""

    cycle_counts: dict[int, int]  # by degree t, the dimensions of the cycles in the last zero step

    def zero_step(self, above: Differential, degrees: range) -> dict[int, Words]:
        with self.differential.backend.phase("quotient"):
            lower = self._factored(degrees)
            counts, origin = lower.factorisations[:, _FREE_COUNT].tolist(), self.differential.origin
            self.cycle_counts = {t: counts[t - origin] for t in degrees}
            upper = QuotientMatrices(above, self.subalgebra, above.known)
            psi, relative = (
                upper.quotient.psi(above.last),
                range(degrees.start - above.origin, above.last + 1),
            )
            matrices = HostMatrices(
                upper.cosets, upper.directory, psi, lower.compiled, upper.compiled
            )
            steps, found = find_generators(matrices, as_pieces(relative)), {}
            upper.memory, upper.complete, upper.foreseen = [*upper.memory], above.last, {}
            for degree, (parts, *memory) in zip(relative, steps, strict=True):
                upper.memory += memory
                if parts:
                    found[above.origin + degree], upper.foreseen[degree] = parts
            upper.memory.append(
                above.backend.charge(sum(m.nbytes for m in upper.foreseen.values()))
            )
            upper.remember()
            if found and self.subalgebra.generators:  # the sweep is about to need them
                self.differential.keep(self._item, lower.solvers())
        return found

    def inexactness(self, above: Differential, degrees: range) -> dict[int, Inexactness]:
        lower, upper = self._factored(degrees), QuotientMatrices(above, self.subalgebra, above.last)
        cycles = {t: lower.factorisation(t - self.differential.origin) for t in degrees}
        return {
            t: Inexactness(*compare_with_cycles(upper.cosets, each, upper.blocks, t - above.origin))
            for t, each in cycles.items()
        }

    def batches(self, degrees: list[int]) -> list[list[int]]:
        return [degrees] if degrees else []

    def solvers(self, batch: list[int]) -> Solvers:
        differential = self.differential
        if (every := differential.recall(self._item)) is None:
            with differential.backend.phase("quotient"):
                every = QuotientMatrices(
                    differential, self.subalgebra, differential.known
                ).solvers()
            differential.keep(self._item, every)
        table = no_solvers(differential)
        table[batch] = every.table[batch]
        return Solvers(table, every.memory)

    @property
    def _item(self) -> Cached:
        return Cached(
            SOLVERS, self.subalgebra.name, self.differential.last, self.differential.known
        )

    def _factored(self, degrees: range) -> QuotientMatrices:
        """The matrices of this differential, eliminated in these degrees t."""
        differential = self.differential
        matrices = QuotientMatrices(differential, self.subalgebra, differential.last)
        matrices.factor(
            range(degrees.start - differential.origin, degrees.stop - differential.origin)
        )
        return matrices
