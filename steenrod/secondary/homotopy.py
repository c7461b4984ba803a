"""The homotopy h: F_s -> F_(s-2), row by row. Its unit coefficients are d2.

On F_2 it lifts the module's secondary structure. Above, it solves d h = h d + A(d, d d). Each
difference between structures has a homotopy of its own, which solves d h = h d. They are stacked
on the first axis of every array, after the structure's.
"""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from steenrod.algebra.profile import STEENROD
from steenrod.arrays import Words
from steenrod.errors import InputError
from steenrod.grading import Bidegree, Box
from steenrod.modules.module import Module
from steenrod.resolution.finished import block_starts, generator_degrees
from steenrod.save.writer import SaveWriter
from steenrod.secondary import store, structure
from steenrod.secondary.composer import Composer
from steenrod.secondary.maps import Generators
from steenrod.secondary.route import ROWS_BELOW, Band, Images, OnShare, Route

TERMS_SHARE = 0.6  # of the time of a row, for the progress display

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
    save: SaveWriter,
    box: Box,
    composer: Composer,
    route: Route,
    lift: Lift,
    on_progress: Progress = lambda done, total, detail: None,
) -> None:
    """Store d2 out of the box, using what is stored already. The save holds `ranges_needed`."""
    structures = structure.secondary_structures(save.module, save, route)
    run = _Run(save, composer, lift, route.version, structures)
    rows: list[_Row] = []
    for s in range(box.max_s + 3):
        rows.append(_Row(run, box.stem, s, rows[-1] if rows else None))
    stems = store.stored_stems(save)
    costs = {
        row.s: composer.cost(row.sources, rows[row.s - 2].targets)
        for row in rows[2:]
        if stems.get(row.s - 2, box.stem - 1) < box.stem
    }
    del rows[max(costs, default=0) + 1 :]
    done, total = 0.0, sum(costs.values())
    terms: Images = {}
    terms_stop = ROWS_BELOW
    for row in rows[2:]:
        on_progress(done, total, f"s={row.s - 2}")
        if row.s >= terms_stop and len(row.wanted):
            band = _band(save, rows[row.s - ROWS_BELOW :])
            band = band.shortened(route.best_length(band))
            terms_stop = row.s + len(band.wanted)
            cost = TERMS_SHARE * sum(costs.get(s, 0) for s in range(row.s, terms_stop))
            detail = f"products for s={row.s - 2} to {terms_stop - 3}"
            terms = route.secondary_terms(band, _reporter(on_progress, done, cost, total, detail))
            done += cost
        row.solve(terms)
        if row.s in costs:
            store.add_d2(save, row.s - 2, box.stem, len(structures) - 1, row.homotopies)
        rows[row.s - 1].release()
        done += costs.get(row.s, 0) * (1 - TERMS_SHARE * (ROWS_BELOW <= row.s < terms_stop))


def _band(save: SaveWriter, rows: list["_Row"]) -> Band:
    wanted = [row.wanted.degrees for row in rows[ROWS_BELOW:]]
    return Band(save, rows[0].s, [row.sources.degrees for row in rows], wanted)


def _reporter(
    on_progress: Progress, done: float, cost: float, total: float, detail: str
) -> OnShare:
    return lambda share: on_progress(done + share * cost, total, detail)


class _Run(NamedTuple):
    save: SaveWriter
    composer: Composer
    lift: Lift
    version: str
    structures: list[Mapping[int, Words]]


class _Row:
    """F_s. The maps out of it stop a stem short of the generators that they can hit."""

    def __init__(self, run: _Run, stem: int, s: int, below: "_Row | None") -> None:
        self.run, self.s, self.below = run, s, below or self
        self.targets = Generators(generator_degrees(run.save, run.save.bottom, s, stem + s))
        self.sources = Generators(self.targets.degrees[self.targets.degrees < stem + s])
        self.homotopies: dict[int, Words] = {}

    @cached_property
    def wanted(self) -> Generators:
        """The sources from the first whose homotopy is not stored."""
        last = max(self._stored(), default=self.sources.bottom - 1)
        return Generators(self.sources.degrees[self.sources.degrees > last])

    def release(self) -> None:
        self.homotopies, self.wanted.masks = {}, None

    def solve(self, terms: Images) -> None:
        """`terms` has A(d, d d) of the wanted generators."""
        (save, composer, lift, version, structures), wanted = self.run, self.wanted
        self.homotopies = self._stored()
        if not len(wanted):
            return
        boundaries = structures if self.s == 2 else self._boundaries(terms)
        stacked = {
            t: np.concatenate([each[t] for each in boundaries])
            for t in wanted.ranks()
            if t in boundaries[0]
        }
        with composer.backend.phase("d2 lifts"):
            lifted = lift(self.s - 2, {t - 1: y for t, y in stacked.items() if y.any()})
        degrees = self.below.below.targets.degrees
        for t, rank in wanted.ranks().items():
            shape = len(structures), rank, block_starts(STEENROD, degrees[degrees < t], t - 1)[-1]
            found = lifted[t - 1].reshape(shape) if t - 1 in lifted else np.zeros(shape, np.uint64)
            self.homotopies[t] = found
            store.add_homotopy(save, version, self.s, t, found)

    def _stored(self) -> dict[int, Words]:
        run, found = self.run, {}
        for t in self.sources.ranks():
            stack = store.homotopy(run.save, run.version, self.s, t, len(run.structures))
            if stack is None:
                break
            found[t] = stack
        return found

    def _boundaries(self, terms: Images) -> list[Mapping[int, Words]]:
        composer, below = self.run.composer, self.below
        first = composer.differential(self.run.save, self.s, self.wanted, below.targets)
        boundaries: list[Mapping[int, Words]] = []
        for i in range(len(self.run.structures)):
            images = {t: stack[i] for t, stack in below.homotopies.items()}
            second = composer.upload(below.sources, below.below.below.targets, 1, images)
            boundaries.append(composer.download(composer.compose([(first, second)])[0]))
        for t, rows in boundaries[0].items():
            term = terms.pop(Bidegree(self.s, t))
            rows[:, : term.shape[1]] ^= term
        return boundaries
