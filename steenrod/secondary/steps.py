"""The two steps of d2, as pure functions of a resolution.

Component k of the homotopy h goes from F_(k+2) to F_k, and lowers degrees by 1. Its unit
coefficients are d2 out of filtration k. Component 0 lifts the module's secondary structure, and the
others solve d h = h d + A(d, d d). Those *terms* A(d, d d) depend on the resolution alone.

The difference between two structures is a cocycle, and its chain map is the difference between
their homotopies. So a component is a stack, with a layer for h and one for each choice.
"""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from steenrod.algebra.mod2 import Mod2Algebra
from steenrod.algebra.profile import STEENROD, Profile
from steenrod.arrays import Words
from steenrod.device.backend import Backend
from steenrod.grading import Box
from steenrod.maps.change_of_rings import InducedLift, induced_resolution
from steenrod.maps.free import FreeModule
from steenrod.maps.horner.kernels import MapKernels
from steenrod.maps.lifter import Lift, lift_within_memory
from steenrod.maps.resolutions import FreeResolution
from steenrod.modules.module import Module
from steenrod.resolution.engine import Engine
from steenrod.resolution.finished import Finished
from steenrod.resolution.skipping import profile_modulo
from steenrod.resolution.tables import AlgebraTables
from steenrod.secondary.induced import (
    homotopy_algebra,
    induced_module,
    over_homotopy_algebra,
    terms_over_a,
)
from steenrod.secondary.memory import degree_needed
from steenrod.secondary.quotients import QuotientLift, QuotientResolution, projected
from steenrod.secondary.reach import ideal_of_component
from steenrod.secondary.structure import Structures
from steenrod.secondary.terms import Images, SecondaryTerms, Watcher

LIFT_SHARE = 3 / 4  # of the memory beside the tables. The rest is for d and the terms.

# For each degree t of the sources, an array of shape (layers, sources, words).
Component = Mapping[int, Words]


class _Quotient:
    """What the components over one quotient of A share."""

    def __init__(
        self,
        module: Module,
        algebra: Profile,
        whole: FreeResolution,
        tables: AlgebraTables,
        kernels: MapKernels,
    ) -> None:
        self.finished = QuotientResolution(whole, algebra, tables.top)
        stems = [stem - 1 for stem in whole.stems]
        sources = FreeResolution(self.finished, algebra, module.bottom, stems)
        self.terms = SecondaryTerms(sources, tables, kernels, tables.top)
        self.lift = QuotientLift(module, self.finished, algebra, tables)


class D2Steps:
    """The steps of d2 out of a box."""

    def __init__(
        self,
        module: Module,
        box: Box,
        finished: Finished,
        backend: Backend,
        kernels: MapKernels,
    ) -> None:
        self._module, self._box, self._finished = module, box, finished
        self._backend, self._kernels, self.kind = backend, kernels, backend.kind
        self.ideals = [ideal_of_component(module, box.stem, k) for k in range(box.max_s + 1)]
        # h raises the stem by 1, so its sources stop a stem short of its targets.
        self._sources, self._targets = (
            FreeResolution(finished, module.profile, module.bottom, [stem] * (box.max_s + 3))
            for stem in (box.stem - 1, box.stem)
        )
        self._algebra = homotopy_algebra(module)
        self._top = max(box.stem - module.bottom, 0) + 2
        self._quotients: dict[str, _Quotient] = {}

    def terms(
        self, k: int, last: int, lowest: int | None = None, watcher: Watcher | None = None
    ) -> Images:
        """The terms of component k >= 1, on its sources from the degree `lowest` on.

        Those through component `last` will be wanted next.
        """
        terms = self._terms_of(k)
        last = k + self.ideals[k + 1 : last + 1].count(self.ideals[k])
        self._keep_only(k, range(k, last + 3))
        for s in range(k, k + 3):
            terms.pbw(s, ahead=last + 2)
        found = terms.terms(k + 2, lowest, watcher)
        if self._module.profile == STEENROD:
            return found
        return over_homotopy_algebra(self._module, found, self._sources.module(k - 1), terms.top)

    def terms_to_send(self, k: int, last: int) -> Images:
        """The terms, and over the whole algebra what else of their work `component` can use."""
        terms = self.terms(k, last)
        if self._module.profile != STEENROD:
            return terms
        return self._terms_of(k).with_pbw(k + 2, terms)

    def received_terms(self, k: int, sent: Images) -> Images:
        """The terms, from what `terms_to_send` gave."""
        if self._module.profile != STEENROD:
            return sent
        self._keep_only(k, range(k, k + 3))
        return self._terms_of(k).take_pbw(k + 2, sent)

    def first_component(self, structures: Structures, lowest: int | None = None) -> Component:
        """Component 0, on its sources from the degree `lowest` on."""
        values, given = list(structures.as_rows()), {}
        target = structures.cochains.module
        for t, rank in self.source_ranks(0, lowest).items():
            given[t] = np.zeros((len(values), rank, (target.dimension(t - 1) + 63) >> 6), np.uint64)
            for layer, rows in zip(given[t], values, strict=True):
                layer[:] = rows.get(t - 1, 0)
        return self._solve(0, given)

    def component(self, k: int, layers: int, below: Component, terms: Images) -> Component:
        """Component k >= 1 where its terms are given, from the whole of the one below it.

        Raises ResidualError if these do not fit together.
        """
        if not terms:
            return {}
        if self.ideals[k] != self.ideals[k - 1]:
            below = {t: self._over_next_algebra(k, t - 1, stack) for t, stack in below.items()}
        composites, target = self._composites_of(k), self._targets.module(k - 1).degrees
        images = [
            composites.after_d(k + 2, {t: x[layer] for t, x in below.items()}, target, min(terms))
            for layer in range(layers)
        ]
        boundaries = {t: np.stack([layer[t] for layer in images]) for t in terms}
        del images
        for t, rows in terms.items():
            boundaries[t][0, :, : rows.shape[1]] ^= rows
        return self._solve(k, boundaries)

    def source_ranks(self, k: int, lowest: int | None = None) -> dict[int, int]:
        """The ranks of the sources of component k that are not zero, from a degree on."""
        degrees, ranks = np.unique(self._sources.module(k + 2).degrees, return_counts=True)
        pairs = zip(degrees.tolist(), ranks.tolist(), strict=True)
        return {t: rank for t, rank in pairs if lowest is None or t >= lowest}

    def algebra_of(self, k: int) -> Profile:
        """The algebra over which component k and its terms are written."""
        return profile_modulo(self.ideals[k], self._algebra)

    def release_below(self, k: int) -> None:
        """Free the tables that no component from k on needs."""
        self._quotients = {
            ideal: each for ideal, each in self._quotients.items() if ideal in self.ideals[k:]
        }
        if all(self.ideals[k:]):
            for name in "_whole_terms", "_engine", "_whole_lift":
                vars(self).pop(name, None)

    @cached_property
    def _engine(self) -> Engine:
        box = Box(self._box.stem, self._box.max_s + 2)
        return Engine(self._module, box, self._finished, self._backend)

    @cached_property
    def _whole_lift(self) -> Lift:
        if self._module.profile == STEENROD:
            return self._engine.lift
        induced = induced_module(self._module)
        return InducedLift(self._finished, self._box.stem, induced, self._engine.lift)

    @cached_property
    def _whole_terms(self) -> SecondaryTerms:
        if self._module.profile == STEENROD:
            return SecondaryTerms(self._sources, self._engine.tables, self._kernels, self._top)
        top = min(degree_needed(self._module, self._box), self._top)
        return terms_over_a(self._sources, self._backend, self._kernels, top)

    def _quotient(self, k: int) -> _Quotient:
        if (ideal := self.ideals[k]) not in self._quotients:
            algebra = self.algebra_of(k)
            tables = AlgebraTables(self._backend, Mod2Algebra(algebra), self._top)
            self._quotients[ideal] = _Quotient(
                self._module, algebra, self._targets, tables, self._kernels
            )
        return self._quotients[ideal]

    def _terms_of(self, k: int) -> SecondaryTerms:
        return self._quotient(k).terms if self.ideals[k] else self._whole_terms

    def _composites_of(self, k: int) -> SecondaryTerms:
        """What finds h d over the algebra of component k."""
        if self._module.profile == STEENROD:
            return self._terms_of(k)
        self._induced_composites.forget_outside(range(k + 2, k + 3))
        return self._induced_composites

    @cached_property
    def _induced_composites(self) -> SecondaryTerms:
        top = min(self._top, int(np.flatnonzero(self._algebra.dimensions)[-1]))
        tables = AlgebraTables(self._backend, Mod2Algebra(self._algebra), top)
        sources = induced_resolution(self._sources, self._algebra)
        return SecondaryTerms(sources, tables, self._kernels, top)

    def _keep_only(self, k: int, filtrations: range) -> None:
        """Of the differentials over the algebra of component k, keep only these."""
        self._terms_of(k).forget_outside(filtrations)
        if self.ideals[k]:
            self._quotient(k).finished.forget_outside(filtrations)

    def _over_next_algebra(self, k: int, t: int, stack: Words) -> Words:
        """Images under component k - 1 that have degree t, over the algebra of component k."""
        ranks, rows = self._quotient(k).finished.ranks_through(k - 1, t), np.concatenate(stack)
        found = projected(rows, ranks, self.algebra_of(k - 1), self.algebra_of(k), self._top)
        return found.reshape(*stack.shape[:2], found.shape[1])

    def _solve(self, k: int, boundaries: Component) -> Component:
        """The stacks of elements of F_k that have these boundaries, by the degree of a source."""
        degrees = np.array(list(boundaries), np.int64) - 1
        module = self._targets.module(k)
        widths = FreeModule(self.algebra_of(k), module.degrees).row_words(degrees).tolist()
        found, wanted, chosen = {}, {}, {}
        for (t, stack), width in zip(boundaries.items(), widths, strict=True):
            found[t] = np.zeros((*stack.shape[:2], width), np.uint64)
            if (is_nonzero := stack.any(axis=2)).any():
                wanted[t - 1], chosen[t - 1] = stack[is_nonzero], is_nonzero
        if wanted:
            lift = self._quotient(k).lift if self.ideals[k] else self._whole_lift
            phase = "lifts over a quotient" if self.ideals[k] else "lifts"
            with self._backend.phase(phase), self._backend.granting(LIFT_SHARE):
                for t, rows in lift_within_memory(lift, k, wanted).items():
                    found[t + 1][chosen[t]] = rows
            if self.ideals[k]:
                self._quotient(k).lift.release(k)
            else:
                self._engine.release(k + 1, self._box.stem + k + 2)
        return found
