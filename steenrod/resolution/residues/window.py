"""One window, in which each piece has its own subalgebra.

The pieces are taken in batches that share one, and each batch has one zero step and one sweep. All
that a window builds is freed when it ends.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from steenrod.arrays import WORD_BYTES, Ints, Words, starts
from steenrod.device.backend import Buffer
from steenrod.jit.decorators import kernel
from steenrod.modp.subalgebras import ModpSubalgebra, candidates, chosen, lowest_degrees
from steenrod.resolution import algorithm
from steenrod.resolution.pbw import COLUMN, PLACE
from steenrod.resolution.residues.free import ROW_BYTES, ROWS, PieceModule, UnitModule
from steenrod.resolution.residues.matrices import PieceDifferential, PieceFactors, PieceImages
from steenrod.resolution.residues.parts import Flags, Waiting, WindowPart
from steenrod.resolution.residues.saved import SavedDifferentials, check_widths
from steenrod.resolution.residues.sweep import PACKED, WORDS, PieceSweep
from steenrod.resolution.residues.tables import ModpTables
from steenrod.resolution.windows import Window


@kernel
def _copy_rows(target: Words, first: Ints, source: Words, places: Ints, widths: Ints) -> None:
    for i in range(len(first)):
        for word in range(widths[i]):
            target[first[i] + word] = source[places[i] + word]


class PieceWindow:
    """One window of F_s. If it `is_frugal`, it tabulates nothing, and keeps nothing for long."""

    def __init__(
        self, tables: ModpTables, saved: SavedDifferentials, window: Window, is_frugal: bool
    ) -> None:
        self._tables, self._module, self._is_frugal = tables, tables.module, is_frugal
        self._s, self._degrees = s, degrees = window.s, window.degrees
        backend, grading = tables.backend, tables.grading
        shape = grading.last_column(s) + 1, max(grading.place(0, degrees[-1]), 0) + 1
        self._saved = [saved.through(s, degrees[0] - 1), saved.through(s - 1, degrees[-1] - 1)]
        if s > 1:
            self._saved.append(saved.through(s - 2, degrees[-1] - 2))
        self._free = [PieceModule(backend, each.table, shape) for each in self._saved]
        self._free += [] if s > 1 else [UnitModule(backend, shape)]
        self._pieces = pieces = self._candidates()
        self._choices = chosen(self._module, s, pieces[:, COLUMN], grading.degree(*pieces.T))
        self._differentials: dict[int, list[PieceDifferential]] = {}
        self._filtered: dict[int, tuple[PieceImages, PieceFactors]] = {}
        self._buffers: list[Buffer] = []

    def _candidates(self) -> Ints:
        """The pieces that can have generators."""
        module, degrees, least = self._module, self._degrees, self._free[1].lowest_places()
        for _ in self._tables.monomials().basis.dimensions[1:]:
            least[1:] = np.minimum(least[1:], least[:-1])
        every = np.arange(len(least))
        lowest = np.clip(lowest_degrees(module, self._s)[every], degrees[0], degrees[-1] + 1)
        first = np.maximum(module.grading.place(every, lowest - 1) + 1, least)
        counts = np.maximum(module.grading.place(every, degrees[-1]) + 1 - first, 0)
        places = np.arange(counts.sum()) - np.repeat(starts(counts)[:-1] - first, counts)
        return np.stack([np.repeat(every, counts), places], axis=1)

    def result(self, part: WindowPart) -> dict[int, Words]:
        """The differentials of each degree."""
        found = [self._resolve(*batch, part) for batch in self._batches()]
        generators = np.concatenate([np.zeros((0, 3), np.int64), *(each for each, _ in found)])
        words = np.concatenate([np.zeros(0, np.uint64), *(each for _, each in found)])
        columns, places, widths = generators.T
        degrees = self._module.grading.degree(columns, places) - self._degrees[0]
        ranks = np.bincount(degrees, minlength=len(self._degrees))
        longest = np.zeros_like(ranks)
        np.maximum.at(longest, degrees, widths)
        order = np.lexsort((columns, degrees))
        first = starts(longest[degrees[order]])
        rows = np.zeros(first[-1], np.uint64)
        _copy_rows(rows, first[:-1], words, starts(widths)[order], widths[order])
        shapes = zip(
            starts(ranks * longest).tolist(), ranks.tolist(), longest.tolist(), strict=False
        )
        arrays = (rows[at : at + rank * width].reshape(rank, width) for at, rank, width in shapes)
        return dict(zip(self._degrees, arrays, strict=True))

    def _batches(self) -> Iterator[tuple[int, Ints, Waiting]]:
        """Yield batches that are ready in turn: a subalgebra's number, its pieces, the rest."""
        pieces, choices, subalgebras = self._pieces, self._choices, candidates(self._module.algebra)
        while len(pieces):
            options = []
            for number in np.unique(choices).tolist():
                is_ready = self._ready(subalgebras[number], choices == number, *pieces.T)
                options.append((is_ready.sum() / (choices == number).sum(), number, is_ready))
            _, number, is_ready = max(options, key=lambda option: option[:2])
            batch, pieces, choices = pieces[is_ready], pieces[~is_ready], choices[~is_ready]
            yield number, batch, Waiting(self._module, pieces, choices)
            if self._is_frugal or number not in choices:
                del self._filtered[number]

    def _ready(
        self, subalgebra: ModpSubalgebra, uses_it: NDArray[np.bool_], columns: Ints, places: Ints
    ) -> NDArray[np.bool_]:
        """Those pieces with this subalgebra whose zero steps need none of the others' sweeps."""
        waiting = ~uses_it if subalgebra.is_ideal else np.ones_like(uses_it)
        blocked = np.full(columns.max() + 2, np.iinfo(np.int64).max)  # by column, from -1
        np.minimum.at(blocked, columns[waiting] + 1, places[waiting])
        blocked, is_ready = np.minimum.accumulate(blocked), uses_it.copy()
        least_steps = dict(map(self._module.grading.piece_of, reversed(subalgebra.outside)))
        for across, along in least_steps.items():
            is_ready &= places - along < blocked[columns + 1 - across]
        return is_ready

    def _under(self, number: int, pieces: Ints) -> tuple[PieceImages, PieceFactors]:
        """The differentials on F_s and on F_(s-1), under one of the subalgebras."""
        module, tables = self._module, self._tables
        subalgebra, covered = candidates(module.algebra)[number], self._pieces
        own = pieces if self._is_frugal else covered[self._choices == number]
        if len(subalgebra.inside) <= 1:  # its tables are as large as the algebra's own
            last = int(module.grading.degree(*own.T).max()) - self._s - module.bottom
            tables = tables.through(last + 2)
            covered = covered[
                module.grading.degree(*covered.T) - self._s - module.bottom + 2 <= tables.top
            ]
        if tables.top not in self._differentials:
            least = np.minimum.accumulate(self._free[1].lowest_places())
            pair = [
                PieceDifferential(tables, self._free[i], self._free[i + 1], least, covered)
                for i in (0, 1)
            ]
            for i, differential in enumerate(pair):
                check_widths(differential, self._saved[i], self._s - i)
            self._differentials[tables.top] = pair
        above, below = self._differentials[tables.top]
        factors = PieceFactors(below, subalgebra, own, self._is_frugal)
        return PieceImages(above, subalgebra, own), factors

    def _resolve(
        self, number: int, pieces: Ints, waiting: Waiting, own: WindowPart
    ) -> tuple[Ints, Words]:
        """Resolve a batch. Return the column, place and words of each generator, and their rows."""
        if number not in self._filtered:
            self._filtered[number] = self._under(number, pieces)
        above, below = self._filtered[number]

        def sweep_from(found: Ints) -> PieceSweep:
            spaces = above.differential.target_rows.space, above.coset_rows.space
            return PieceSweep(below, self._s, spaces, found, share=lambda each: share(each)[0])

        def share(elements: Ints) -> tuple[Flags, Flags]:
            columns, places, words = elements[:, [COLUMN, PLACE, WORDS]].T
            return own.share_of(columns, places, words, waiting)

        elements, buffer, rows = algorithm.resolve_window(below, above, pieces, sweep_from)
        self._buffers.append(buffer)
        first = elements[np.diff(elements[:, :2], axis=0, prepend=-1).any(axis=1)]
        grid, words = self._free[0].grid, elements[:, WORDS]
        grid[first[:, COLUMN], first[:, PLACE], ROWS] = first[:, PACKED]
        grid[first[:, COLUMN], first[:, PLACE], ROW_BYTES] = WORD_BYTES * first[:, WORDS]
        if own.parts > 1:
            rows = rows * np.repeat(share(elements)[1], words)
            rows[starts(words)[:-1]] = elements[:, COLUMN]
        return elements[:, [COLUMN, PLACE, WORDS]], rows
