"""The zero step and the solvers for a subalgebra whose matrices are eliminated on the device."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np

from steenrod.arrays import Ints, Words, word_count
from steenrod.errors import InputError
from steenrod.grading import Bidegree
from steenrod.resolution.differential import Differential
from steenrod.resolution.factor.factorisation import Factorisation, cycles_of
from steenrod.resolution.factor.factoriser import NOTHING_GIVEN, Factoriser, Offload
from steenrod.resolution.factor.solvers import ready_for_solves
from steenrod.resolution.factors import Factors, Inexactness, Solvers, no_solvers, wrong_generators
from steenrod.resolution.pbw import PLACE
from steenrod.resolution.subalgebra import Subalgebra
from steenrod.resolution.zero_step import as_pieces, zero_steps

_Batch = dict[int, Factorisation]  # by degree t


class DeviceFactors(Factors):
    """The matrices of d on B\\F_s, each expanded and eliminated on its own.

    The last two arguments serve a relayed window. `masks` is as in `Factoriser`. If `only` lists
    some degrees t, the others are another worker's, and their cycles and solutions are left zero.
    """

    def __init__(
        self,
        differential: Differential,
        subalgebra: Subalgebra,
        offload: Offload | None,
        masks: Mapping[int, Words] = NOTHING_GIVEN,
        only: Collection[int] = (),
    ) -> None:
        super().__init__(differential, subalgebra)
        self._offload, self._only = offload, only
        self._factoriser = Factoriser(differential, subalgebra, offload, masks)

    def zero_step(self, above: Differential, degrees: range) -> dict[int, Words]:
        def eliminate(upper: Factoriser, pieces: Ints) -> tuple[list[Ints], _Batch]:
            batch = next(self._factorisations(pieces[:, PLACE].tolist()))
            columns = {t - above.origin: lower.free_rows for t, lower in batch.items()}
            return [image.pivot_rows for image in upper.get(list(columns), columns)], batch

        def cycles(_: Factoriser, batch: _Batch, missed: list[Ints]) -> dict[int, Words]:
            return self._cycles_of(batch, dict(zip(batch, missed, strict=True)))

        upper = Factoriser(above, self.subalgebra, self._offload)
        found = zero_steps(upper, as_pieces(degrees), upper.cosets.stages, eliminate, cycles)
        return {t: rows for batch in found for t, rows in batch.items()}

    def inexactness(self, above: Differential, degrees: range) -> dict[int, Inexactness]:
        known, name = self.differential.filtration.free_rows, self.subalgebra.name
        self.free_rows([t for t in degrees if (name, t) not in known])
        upper, found = Factoriser(above, self.subalgebra, self._offload), {}
        for batch in upper.batches([t - above.origin for t in degrees]):
            above.forget(*map(upper.item, batch))  # one from elsewhere may have all the columns
            for image in ready_for_solves(upper, batch):
                assert image.masked
                t = above.origin + image.degree
                found[t] = Inexactness(image.homology, image.spare_generators)
            above.forget(*map(upper.item, batch))
        return found

    def batches(self, degrees: list[int]) -> list[list[int]]:
        if self._only:
            degrees = [e for e in degrees if self.differential.origin + e in self._only]
        return self._factoriser.batches(degrees)

    def solvers(self, batch: list[int]) -> Solvers:
        factorisations, table = self.ready(batch), no_solvers(self.differential)
        table[batch] = np.array([factorisation.solver for factorisation in factorisations])
        return Solvers(table, factorisations)

    def ready(self, batch: list[int]) -> list[Factorisation]:
        """The factorisations of one of the `batches`, each with its solver."""
        factorisations = ready_for_solves(self._factoriser, batch)
        for factorisation in factorisations:
            self._check_exact(factorisation)
            if factorisation.relations is not None:
                self._factoriser.keep_for_solves(factorisation)
        return factorisations

    def free_rows(self, degrees: list[int]) -> list[Words]:
        """The first part of a relayed zero step: the free rows of these degrees t, as bits."""
        known = self.differential.filtration.free_rows
        return [
            known[self.subalgebra.name, t] for batch in self._factorisations(degrees) for t in batch
        ]

    def missed_columns(self, degrees: list[int]) -> list[Ints]:
        """The second part, for the differential above: the columns that have no pivot.

        This does not take the filtration's lock, so that solves in other degrees need not wait.
        """
        batches = self.batches([t - self.differential.origin for t in degrees])
        return [
            built.missed_columns for batch in batches for built in self._factoriser.build(batch)
        ]

    def cycles(self, missed: Mapping[int, Words]) -> dict[int, Words]:
        """The last part: the cycles that belong to the missed columns of each degree t."""
        lanes, origin = self._factoriser.starts[-1], self.differential.origin
        cycles = {
            t: np.zeros((len(columns), word_count(lanes[t - origin])), np.uint64)
            for t, columns in missed.items()
            if len(columns)
        }
        for batch in self._factorisations(list(cycles)):
            for t, factorisation in batch.items():
                if missed[t].ndim != 1 or missed[t].max() >= len(factorisation.free_rows):
                    raise InputError(
                        "a relayed task was given a column that its matrix does not have"
                    )
            cycles |= self._cycles_of(batch, {t: missed[t].astype(np.int64) for t in batch})
        return cycles

    def _factorisations(self, degrees: Collection[int]) -> Iterator[_Batch]:
        """The factorisations of these degrees t, as many at a time as fit in memory."""
        origin = self.differential.origin
        for batch in self.batches([t - origin for t in degrees]):
            yield {origin + each.degree: each for each in self._factoriser.get(batch)}

    def _cycles_of(self, batch: _Batch, numbers: Mapping[int, Ints]) -> dict[int, Words]:
        wanted = {t: (batch[t], each) for t, each in numbers.items() if len(each)}
        found = cycles_of(self.differential.backend, list(wanted.values()), self.differential.ranks)
        return dict(zip(wanted, found, strict=True))

    def _check_exact(self, factorisation: Factorisation) -> None:
        """Check that the finished generators of a degree were those that its matrix lacked."""
        if factorisation.spare_generators or (factorisation.masked and factorisation.homology):
            filtration, t = (
                self.differential.filtration,
                self.differential.origin + factorisation.degree,
            )
            if filtration.s and filtration.is_resolved_by(self.subalgebra, t):
                raise wrong_generators(Bidegree(filtration.s, t))
