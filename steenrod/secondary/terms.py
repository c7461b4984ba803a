"""The composites that d2 needs: A(d, d d), and h d.

d is lifted to B0 first. Then two contractions follow each other, for a few columns at a time. The
first applies d to that lift, and gives c = d d. The second applies d to the pairs (0, c), whose
first parts are then A(d, c).
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Protocol

import numpy as np

from steenrod.arrays import WORD_BYTES, Ints, Words, starts
from steenrod.device.backend import Buffer
from steenrod.errors import ResidualError
from steenrod.maps.horner.basis import MapBasis
from steenrod.maps.horner.factor import PbwFactor
from steenrod.maps.horner.kernels import MapKernels
from steenrod.maps.horner.layout import Columns, MapLayout, PlacedMap, RowRange, Space, cut_columns
from steenrod.maps.horner.one_map import OneMapComposite, Shape
from steenrod.maps.horner.psi import (
    CONVERTED_BYTES,
    CONVERTED_SHARE,
    ListedMap,
    convert_to_pbw,
    multiplied_out,
)
from steenrod.maps.resolutions import FreeResolution
from steenrod.resolution.tables import AlgebraTables
from steenrod.secondary.spaces import SecondarySpaces

FILTRATIONS_BELOW = 3  # A(d, d d) goes from F_s to F_(s-3)
# The shares of the memory beside the tables: for a piece of several columns, and for one column.
PIECE_SHARE, COLUMN_SHARE = 1 / 4, 1 / 2

# For each degree t, the images of the generators of that degree.
Images = dict[int, Words]


class Watcher(Protocol):
    """What follows the sums for one filtration. It may have kept their beginning earlier."""

    def recall(self) -> tuple[int, Words] | None:
        """The columns that are done, and the words of the whole map so far, if any were kept."""

    def note(self, columns: int, share: float, words: Callable[[], Words]) -> None:
        """So many columns are done, which is this share of the work."""


class SecondaryTerms:
    """Composites with the d of a resolution over A or a quotient, whose `tables` are given.

    The rows that it reads and returns have no blocks for coefficients above degree `top`.
    """

    def __init__(
        self, resolution: FreeResolution, tables: AlgebraTables, kernels: MapKernels, top: int
    ) -> None:
        self._resolution, self._basis = resolution, MapBasis(tables, kernels, top)
        self._backend, self.top = tables.backend, top
        last = max(stem + s for s, stem in enumerate(resolution.stems))
        self._size = max(last - resolution.bottom, 0) + 2
        is_cut_off = top < resolution.stems[-1] - resolution.bottom + FILTRATIONS_BELOW
        self._span = top + 1 if is_cut_off else self._size
        self._pbw: dict[int, Words] = {}
        self._lefts: dict[int, tuple[PbwFactor, int]] = {}

    def pbw(self, s: int, ahead: int = 0) -> Words:
        """The differentials of F_s in PBW coordinates, end to end.

        Those through the filtration `ahead` will be wanted soon, and may be converted with them.
        """
        if s not in self._pbw:
            batch: dict[int, ListedMap] = {}
            room = min(CONVERTED_BYTES, CONVERTED_SHARE * self._basis.tables.spare_bytes)
            for each in range(s, max(s, ahead) + 1):
                room -= (layout := self._layout_of_d(each)).nbytes
                if each in self._pbw or (batch and room < 0):
                    break
                batch[each] = ListedMap.of(layout, self._differentials(each, layout))
            with self._backend.phase("d2: PBW coordinates"):
                convert_to_pbw(self._basis, list(batch.values()), self._words(COLUMN_SHARE))
            self._pbw.update((each, listed.words) for each, listed in batch.items())
        return self._pbw[s]

    def with_pbw(self, s: int, images: Images) -> Images:
        """The image of each generator of F_s, followed by its differential in PBW coordinates."""
        pbw = self._images(self._layout_of_d(s), self.pbw(s))
        return {t: np.hstack([rows, pbw[t]]) for t, rows in images.items()}

    def take_pbw(self, s: int, both: Images) -> Images:
        """Keep the differentials that `with_pbw` added elsewhere, and return the images."""
        layout, images, pbw = self._layout_of_d(s), {}, {}
        for t, rows in both.items():
            own = rows.shape[1] - layout.widths[t - self._resolution.bottom]
            images[t], pbw[t] = rows[:, :own], rows[:, own:]
        self._pbw[s] = self._flat(layout, pbw, f"d of filtration {s}")
        self._lefts.pop(s, None)
        return images

    def forget_outside(self, filtrations: range) -> None:
        """Free what is kept of the differentials of the other filtrations."""
        for held in self._pbw, self._lefts:
            for s in [s for s in held if s not in filtrations]:
                del held[s]

    def terms(
        self, s: int, lowest: int | None = None, watcher: Watcher | None = None, check: bool = True
    ) -> Images:
        """A(d, d d) of the generators of F_s, or of those from the degree `lowest` on.

        Unless told not to, it checks on the way that d d is zero in the algebra.
        """
        wanted, targets = self._wanted(s, lowest), self._ranks(s - FILTRATIONS_BELOW)
        layout = MapLayout.of(wanted, targets, self._spaces.pairs.head)
        done, words = (watcher and watcher.recall()) or (0, None)
        result = self._zeros(layout) if words is None else self._backend.upload(words)

        def so_far() -> Words:
            return self._backend.download(result.address, layout.words)

        if layout.words:
            _buffer, lifted = self._lifted(s - 2, self._spaces.b0.whole)
            whole = layout.at(result.address)
            with self._backend.phase("d2: A(d, dd)"):
                for columns, stop, share in self._pieces(s, wanted, targets, self._spaces.b0, done):
                    self._add_terms(s, columns, lifted, whole, check)
                    if watcher:
                        watcher.note(stop, share, so_far)
        return self._images(layout, so_far())

    def change_of_lift(self, s: int) -> Images:
        """What to add to a homotopy for Milnor's lift to get one for ours, on F_s.

        Milnor's lift gives each Milnor monomial the coefficient 1. The two lifts of d differ by a
        relation r, which is the part of ours outside the low digit, and the homotopies by A(d, r).
        Secondary structures are numbered under Milnor's lift, so stored results depend on this.
        """
        wanted, targets = self._ranks(s), self._ranks(s - 2)
        result = self._zeros(layout := MapLayout.of(wanted, targets, self._spaces.pairs.head))
        _buffer, lifted = self._lifted(s - 1, self._spaces.relations)
        whole = layout.at(result.address)
        for columns, _, _ in self._pieces(s, wanted, targets, self._spaces.b0):
            self._composite(s, wanted, columns, self._spaces.pairs).run(lifted, [whole])
        return self._images(layout, self._backend.download(result.address, layout.words))

    def after_d(
        self, s: int, h: Mapping[int, Words], target: Ints, lowest: int | None = None
    ) -> Images:
        """h d of the generators of F_s, for a map h out of F_(s-1) that lowers degrees by 1.

        `target` has the degrees of the generators that h maps to. Both maps go by the degree of
        their sources, and have whole rows.
        """
        space, wanted = self._basis.space, self._wanted(s, lowest)
        targets = np.bincount(target + 1 - self._resolution.bottom, minlength=self._size)
        given = MapLayout.of(self._ranks(s - 1), targets, space.whole)
        layout, words = MapLayout.of(wanted, targets, space.whole), self._flat(given, h, "h")
        if not (layout.words and words.any()):
            return self._images(layout, np.zeros(layout.words, np.uint64))
        right, result = self._backend.upload(words), self._zeros(layout)
        self._left(s)
        with self._backend.phase("d2: h d"):
            for columns, _, _ in self._pieces(s, wanted, targets, space):
                self._composite(s, wanted, columns, space).run(
                    given.at(right.address), [layout.at(result.address)]
                )
            return self._images(layout, self._backend.download(result.address, layout.words))

    @cached_property
    def _spaces(self) -> SecondarySpaces:
        with self._backend.phase("d2: tables"):
            built = SecondarySpaces(self._backend, self._resolution.profile, self.top)
        self._basis.tables.kept += [each for each in built.buffers if not each.on_host]
        return built

    def _words(self, share: float) -> int:
        return int(share * self._basis.tables.spare_bytes) // WORD_BYTES

    def _add_terms(
        self, s: int, columns: Columns, lifted: PlacedMap, result: PlacedMap, check: bool
    ) -> None:
        """Add A(d, d d) of F_s to the result, in some columns. `lifted` is d of F_(s-2) in B0."""
        space, middles = self._spaces.b0, self._ranks(s - 1)
        _buffer, relations = self._piece_map(middles, columns, self._spaces.relations)
        in_a, low = self._piece_map(middles, columns, space.head)
        self._composite(s - 1, middles, columns, space).run(lifted, [relations, low])
        if check and not self._backend.is_zero(in_a.address, in_a.words):
            raise ResidualError(f"d d is not zero in filtration {s - 1}")
        del in_a
        wanted = result.images.rows
        self._composite(s, wanted, columns, self._spaces.pairs).run(relations, [result])

    def _lifted(self, s: int, part: RowRange) -> tuple[Buffer, PlacedMap]:
        """A part of the lift of d: F_s → F_(s-1) to B0."""
        pbw = self._layout_of_d(s), self.pbw(s)
        with self._backend.phase("d2: lift to B0"):
            return multiplied_out(
                self._basis, pbw, self._spaces.b0, part, self._words(COLUMN_SHARE)
            )

    def _piece_map(
        self, sources: Ints, columns: Columns, rows: RowRange
    ) -> tuple[Buffer, PlacedMap]:
        buffer = self._zeros(layout := MapLayout.of(sources, columns.ranks, rows))
        return buffer, layout.at(buffer.address, has_all_targets=False)

    def _zeros(self, layout: MapLayout) -> Buffer:
        return self._backend.allocate(layout.words, zero=True)

    def _shape(self, s: int, wanted: Ints, rows: Ints) -> Shape:
        return Shape(self._basis, rows, self._ranks(s - 1), wanted, self.top, self._span)

    def _composite(self, s: int, wanted: Ints, columns: Columns, space: Space) -> OneMapComposite:
        (left, depth), shape = self._left(s), self._shape(s, wanted, space.rows)
        return OneMapComposite(left, space, shape, depth, columns, self._words(COLUMN_SHARE))

    def _pieces(
        self, s: int, wanted: Ints, targets: Ints, space: Space, start: int = 0
    ) -> Iterator[tuple[Columns, int, float]]:
        """The columns from number `start` on, for a contraction with the d of F_s.

        With each piece comes the number of columns so far, and their share of the work.
        """
        words = self._shape(s, wanted, space.rows).column_words(self._left(s)[1])
        most = min(self._basis.kernels.one_map_bytes // WORD_BYTES, self._words(PIECE_SHARE))
        work = starts(words.repeat(targets) + 1)
        for piece in cut_columns(targets, words, most, self._span, start):
            share = work[piece.stop] / work[-1]
            yield Columns.between(targets, piece.start, piece.stop), piece.stop, share

    def _left(self, s: int) -> tuple[PbwFactor, int]:
        """The d of F_s, and how many generators its contractions tabulate."""
        if s not in self._lefts:
            left, given = PbwFactor(self._basis, self._layout_of_d(s)), self.pbw(s)
            uploaded = self._backend.upload(given)
            left.add(uploaded.address)
            shape = self._shape(s, self._ranks(s), self._basis.dimensions)
            self._lefts[s] = left, shape.best_depth(shape.middles)
        return self._lefts[s]

    def _ranks(self, s: int) -> Ints:
        resolution = self._resolution
        return np.bincount(resolution.module(s).degrees - resolution.bottom, minlength=self._size)

    def _wanted(self, s: int, lowest: int | None) -> Ints:
        ranks = self._ranks(s)
        ranks[: 0 if lowest is None else lowest - self._resolution.bottom] = 0
        return ranks

    def _layout_of_d(self, s: int) -> MapLayout:
        return MapLayout.of(self._ranks(s), self._ranks(s - 1), self._basis.positive)

    def _differentials(self, s: int, layout: MapLayout) -> Words:
        finished, degrees = self._resolution.finished, self._degrees(layout)
        rows = {t: finished.differentials(s, t) for t in degrees}
        return self._flat(layout, rows, f"d of filtration {s}")

    def _degrees(self, layout: MapLayout) -> Sequence[int]:
        degrees: list[int] = (np.flatnonzero(layout.sources) + self._resolution.bottom).tolist()
        return degrees

    def _flat(self, layout: MapLayout, rows: Mapping[int, Words], what: str) -> Words:
        """Images end to end. Kernels trust their size, so it is checked."""
        words = np.empty(layout.words, np.uint64)
        for t, place in self._images(layout, words).items():
            if t not in rows or rows[t].shape != place.shape:
                raise ResidualError(f"{what} does not fit the ranks below it, in degree {t}")
            place[:] = rows[t]
        return words

    def _images(self, layout: MapLayout, words: Words) -> Images:
        return {m + self._resolution.bottom: rows for m, rows in layout.by_degree(words).items()}
