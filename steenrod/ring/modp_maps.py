"""Chain maps and homotopies at an odd prime or over A/τ, into the resolution of F_p.

They commute with d with no sign, so that composing them is Yoneda's product. A class that lies in
one piece gives a map that moves every piece by the same amount.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from steenrod.arrays import Ints
from steenrod.device.backend import Backend
from steenrod.errors import InputError
from steenrod.grading import Bidegree, Box
from steenrod.modp.composing import COLUMN, PLACE, PieceElements, add_images
from steenrod.modp.coproduct import structure_constants, term_counts
from steenrod.modp.grading import Grading, PieceBasis
from steenrod.resolution.residues.engine import ModpEngine
from steenrod.resolution.residues.lifting import PieceLifter
from steenrod.save.modp_elements import (
    differentials,
    generator_pieces,
    groups_by_piece,
    zero_elements,
)
from steenrod.save.modp_ext import ModpResolution

TERM_BYTES = 32  # while the structure constants are gathered


class PieceShift(NamedTuple):
    """By how much a map lowers the filtration, the degree and the column."""

    s: int
    t: int
    column: int


class ModpMap(NamedTuple):
    """The components F_(s+k) -> P_k of a map, on the generators that land through some stem."""

    shift: PieceShift
    sources: list[Ints]  # for each component, the (column, place, rank) of those generators
    images: list[PieceElements]


Composites = Sequence[tuple[ModpMap, ModpMap]]  # each (f, g) stands for f after g


class _MapTables:
    """The structure constants and the lifters, for maps into P through one stem."""

    def __init__(
        self, sphere: ModpResolution, stem: int, source_stems: int, backend: Backend
    ) -> None:
        algebra, grading, self.stem = sphere.module.algebra, sphere.module.grading, stem
        self.basis = basis = PieceBasis(algebra.generators, grading, max(source_stems, stem) + 2)
        degrees = grading.degree(*np.divmod(basis.pieces, basis.first.shape[1]))
        targets = np.flatnonzero(degrees <= stem + 1)
        needed = int(term_counts(algebra, basis.words[targets]).sum()) * TERM_BYTES
        if needed > backend.memory:
            raise backend.too_large(f"a product with a class in stem {stem}", needed)
        self.constants = structure_constants(algebra, basis, targets)
        self._charge = backend.charge(self.constants.terms.nbytes)
        engine = ModpEngine(sphere.module, Box(stem, 0), sphere.save, backend)
        self.lifter = cache(lambda k: PieceLifter(engine, k))


class ModpMapper:
    """Makes the maps from one resolution F into the resolution P of F_p, through one stem of P."""

    def __init__(
        self,
        source: ModpResolution,
        sphere: ModpResolution,
        stem: int,
        backend: Backend,
        earlier: "ModpMapper | None" = None,
    ) -> None:
        """The tables of an `earlier` mapper are used again, if they reach far enough."""
        if source.module.grading.is_split != sphere.module.grading.is_split:
            raise InputError(
                f"products are not built for {source.module.name}, since the number of Q's does "
                "not grade it"
            )
        self.source, self.sphere, self.stem = source, sphere, stem
        self._targets = cache(
            lambda k: generator_pieces(sphere, sphere.module.grading, k, stem + k)
        )
        if earlier and earlier.source is source and earlier._tables.stem >= stem:
            self._tables: _MapTables = earlier._tables
        else:
            self._tables = _MapTables(
                sphere, stem, source.save.hull.stem - source.save.bottom, backend
            )
        self._dimensions = self._tables.basis.dimensions

    def require(self, place: Bidegree, last: int) -> None:
        """Raise an error unless the saves hold what the map of a class needs, to a component."""
        own, unit = Box(place.n + self.stem, place.s + last), Box(self.stem, last)
        for save, box in (self.source.save, own), (self.sphere.save, unit):
            for bidegree in save.missing(box):
                save.rank(*bidegree)

    def parts(self, place: Bidegree, vector: Ints) -> list[tuple[PieceShift, Ints]]:
        """The nonzero parts of a class that each lie in one piece."""
        columns = self.source.columns(*place)
        present = np.unique(columns[vector != 0]).tolist()
        return [(PieceShift(*place, c), vector[columns == c]) for c in present]

    def _grading(self, shift: PieceShift) -> Grading:
        """That of the summand of F which the map does not kill, with the step of P."""
        own, step = self.source.module.grading, self.sphere.module.grading.step
        return replace(
            own, origin=own.origin + (shift.t - shift.column - own.origin) % step, step=step
        )

    def _zeros(self, k: int, shift: PieceShift, sources: Ints, with_units: bool) -> PieceElements:
        """Zeros in P_k, for each of some generators of F."""
        moved = sources.copy()
        moved[:, :2] -= shift.column, self._grading(shift).place(shift.column, shift.t)
        return zero_elements(self._dimensions, self._targets(k), moved, with_units)

    def _apply(self, result: PieceElements, elements: PieceElements, f: ModpMap, k: int) -> None:
        """Add component k of a map, applied to some elements, to the same elements of a result."""
        groups, constants = groups_by_piece(f.sources[k], [elements.groups]), self._tables.constants
        dimensions, p = self._dimensions, self.sphere.prime
        add_images(
            result, elements, f.images[k], groups, (constants.runs, constants.terms), dimensions, p
        )

    def _complete(self, f: ModpMap, last: int, composites: Composites = ()) -> ModpMap:
        """Extend a map from component 0, so that d f = f d, or d f + f d sums the composites."""
        shift, grading, p = f.shift, self._grading(f.shift), self.sphere.prime
        for k in range(1, last + 1):
            through = shift.t + self.stem + k
            d = differentials(self.source, grading, self._dimensions, shift.s + k, through)
            sources = d.groups[:, :3]
            boundaries, images = (
                self._zeros(k - 1, shift, sources, False),
                self._zeros(k, shift, sources, True),
            )
            self._apply(boundaries, d, f, k - 1)
            if composites:
                boundaries.coefficients[:] = (p - boundaries.coefficients) % p
            for outer, inner in composites:
                self._apply(boundaries, inner.images[outer.shift.s + k - 1], outer, k - 1)
            if nonzero := [i for i in range(len(sources)) if boundaries.rows(i).any()]:
                rows = [boundaries.rows(i) for i in nonzero]
                for i, found in zip(
                    nonzero,
                    self._tables.lifter(k).lift(boundaries.groups[nonzero], rows),
                    strict=True,
                ):
                    images.rows(i)[:] = found[:, : images.rows(i).shape[1]]
            f.sources.append(sources)
            f.images.append(images)
        return f

    def _start(self, shift: PieceShift) -> ModpMap:
        sources = generator_pieces(self.source, self._grading(shift), shift.s, shift.t + self.stem)
        return ModpMap(shift, [sources], [self._zeros(0, shift, sources, True)])

    def chain_map(self, shift: PieceShift, coordinates: Ints, last: int) -> ModpMap:
        """The map of the class with these coordinates in its piece, through component `last`."""
        f = self._start(shift)
        own = np.flatnonzero(~f.images[0].groups[:, :2].any(axis=1))[0]
        f.images[0].rows(own)[:, 0] = coordinates
        return self._complete(f, last)

    def homotopy(self, composites: Composites, last: int) -> ModpMap:
        """A null homotopy of a sum of composites, which must all have the same shift.

        The outer maps must reach one stem further than this mapper, and the inner ones as far as
        the outer ones then read.
        """
        s, t, column = map(sum, zip(*(f.shift for f in composites[0]), strict=True))
        return self._complete(self._start(PieceShift(s - 1, t, column)), last, composites)

    def on_ext(self, f: ModpMap, k: int, t: int) -> Ints:
        """Row j is the j-th class of (k, t) in Ext of F_p, composed with the map."""
        ours, theirs = self.sphere.columns(k, t), self.source.columns(f.shift.s + k, f.shift.t + t)
        matrix, images = np.zeros((len(ours), len(theirs)), np.int64), f.images[k]
        degrees = self.sphere.module.grading.degree(
            images.groups[:, COLUMN], images.groups[:, PLACE]
        )
        for group in np.flatnonzero(degrees == t).tolist():
            (first, count), column = images.blocks[group, 0, 0], images.groups[group, COLUMN]
            units = images.rows(group)[:, first : first + count]
            matrix[np.ix_(ours == column, theirs == column + f.shift.column)] = units.T
        return matrix
