"""The homotopy h: F_s -> F_(s-2), row by row. Its unit coefficients are d2.

On F_2 it lifts the module's secondary structure. Above, it solves d h = h d + A(d, d d). Each
difference between structures has a homotopy of its own, which solves d h = h d. They are stacked
on the first axis of every array, after the structure's.
"""

from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np

from steenrod.algebra.profile import STEENROD
from steenrod.arrays import Words
from steenrod.errors import InputError, ResidualError
from steenrod.grading import Box
from steenrod.modules.module import Module
from steenrod.resolution.finished import block_starts, generator_degrees
from steenrod.save.writer import SaveWriter
from steenrod.secondary import store, structure
from steenrod.secondary.composer import Composer
from steenrod.secondary.formulas import Relations, relations, secondary_terms
from steenrod.secondary.maps import Generators, LaneMap

Lift = Callable[[int, Mapping[int, Words]], Mapping[int, Words]]
Progress = Callable[[float, float, str], None]


def ranges_needed(module: Module, box: Box) -> list[Box]:
    """The parts of the resolution that d2 out of the box depends on."""
    if module.profile != STEENROD:
        raise InputError(
            f"d2 needs a finite module over the whole Steenrod algebra, and {module.name} is "
            "resolved over a subalgebra"
        )
    return [Box(box.stem, box.max_s + 2), structure.range_needed(module)]


def degree_needed(module: Module, box: Box) -> int:
    """The highest degree of any product."""
    return max(box.stem, module.top) - module.bottom + 2


def compute_rows(
    save: SaveWriter, box: Box, composer: Composer, lift: Lift, on_progress: Progress | None = None
) -> None:
    """Store d2 out of the box, using what is stored already. The save holds `ranges_needed`."""
    structures = structure.secondary_structures(save.module, save, composer)
    rows = [_Row(save, composer, box.stem, 0, None)]
    for s in range(1, box.max_s + 3):
        rows.append(_Row(save, composer, box.stem, s, rows[-1]))
    stems = store.stored_stems(save)
    costs = {
        row.s: composer.cost(row.sources, rows[row.s - 2].targets)
        for row in rows[2:]
        if stems.get(row.s - 2, box.stem - 1) < box.stem
    }
    done, total = 0, sum(costs.values())
    for row in rows[2 : max(costs, default=0) + 1]:
        if on_progress:
            on_progress(done, total, f"s={row.s - 2}")
        row.solve(structures, lift, is_last=row.s == max(costs))
        if row.s in costs:
            store.add_d2(save, row.s - 2, box.stem, len(structures) - 1, row.homotopies)
        rows[row.s - 2].release()
        done += costs.get(row.s, 0)


class _Row:
    """F_s. The maps out of it stop a stem short of the generators that they can hit."""

    def __init__(
        self, save: SaveWriter, composer: Composer, stem: int, s: int, below: "_Row | None"
    ) -> None:
        self.save, self.composer, self.s = save, composer, s
        self.below = below or self
        self.targets = Generators(generator_degrees(save, save.bottom, s, stem + s))
        self.sources = Generators(self.targets.degrees[self.targets.degrees < stem + s])
        self.homotopies: dict[int, Words] = {}

    @cached_property
    def differential(self) -> LaneMap:
        return self.composer.differential(self.save, self.s, self.sources, self.below.targets)

    @cached_property
    def relations(self) -> Relations:
        return relations(self.composer, self.differential, self.below.differential)

    def release(self) -> None:
        vars(self).pop("differential", None)
        vars(self).pop("relations", None)
        self.homotopies, self.sources.masks = {}, None

    def solve(self, structures: list[Mapping[int, Words]], lift: Lift, is_last: bool) -> None:
        save, ranks = self.save, self.sources.ranks()
        for t in ranks:
            if (stored := store.homotopy(save, self.s, t, len(structures))) is None:
                break
            self.homotopies[t] = stored
        wanted = self.sources
        if self.homotopies:
            wanted = Generators(wanted.degrees[wanted.degrees > max(self.homotopies)])
        if not len(wanted):
            return
        boundaries = structures if self.s == 2 else self._boundaries(wanted, len(structures))
        if not is_last:
            _ = self.relations  # a card works on these while the host prepares the lifts
        stacked = {
            t: np.concatenate([each[t] for each in boundaries])
            for t in wanted.ranks()
            if t in boundaries[0]
        }
        with self.composer.backend.phase("d2 lifts"):
            lifted = lift(self.s - 2, {t - 1: y for t, y in stacked.items() if y.any()})
        degrees = self.below.below.targets.degrees
        for t, rank in wanted.ranks().items():
            shape = len(structures), rank, block_starts(STEENROD, degrees[degrees < t], t - 1)[-1]
            found = lifted[t - 1].reshape(shape) if t - 1 in lifted else np.zeros(shape, np.uint64)
            self.homotopies[t] = found
            store.add_homotopy(save, self.s, t, found)

    def _boundaries(self, wanted: Generators, count: int) -> list[Mapping[int, Words]]:
        composer, below = self.composer, self.below
        if not composer.is_zero(below.relations.odd):
            raise ResidualError(
                f"d d is not zero on row {below.s}. Run `actors verify --deep` on the save."
            )
        if wanted is self.sources:
            first = self.differential
        else:
            first = composer.differential(self.save, self.s, wanted, below.targets)
        boundaries: list[Mapping[int, Words]] = []
        for i in range(count):
            images = {t: stack[i] for t, stack in below.homotopies.items()}
            pairs = [(first, composer.upload(below.sources, below.below.below.targets, 1, images))]
            pairs += secondary_terms(composer, first, below.relations) if i == 0 else []
            boundaries.append(composer.download(composer.compose(pairs)[0]))
        return boundaries
