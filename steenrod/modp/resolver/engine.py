"""The engine for the algebras with the basis Q(E) P(R), which runs a window at a time.

Each piece of a window has its own subalgebra. The pieces are taken in batches that share one, and
each batch has one zero step and one sweep. Only the saved differentials outlast a window.
"""

from collections.abc import Iterator
from concurrent.futures import Future
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steenrod.arrays import WORD_BYTES, Bits, Ints, Words, starts
from steenrod.device import tuning
from steenrod.device.backend import Backend, Buffer
from steenrod.errors import InputError, OutOfMemoryError, ResidualError
from steenrod.grading import Bidegree, Box
from steenrod.jit.decorators import kernel
from steenrod.modp.linear import echelon_pivots
from steenrod.modp.module import ModpModule
from steenrod.modp.resolver.free import (
    COLUMN,
    LENGTH,
    PLACE,
    ROW_BYTES,
    ROWS,
    PieceModule,
    UnitModule,
)
from steenrod.modp.resolver.matrices import PieceDifferential, PieceFactors, PieceImages
from steenrod.modp.resolver.parts import Waiting, WindowPart
from steenrod.modp.resolver.sweep import PieceSweep, sweep_in_groups
from steenrod.modp.resolver.tables import ModpTables
from steenrod.modp.rows import columns_of, packed, row_words
from steenrod.modp.subalgebras import ModpSubalgebra, candidates, chosen, lowest_degrees
from steenrod.resolution import algorithm
from steenrod.resolution.finished import Differentials, Finished
from steenrod.resolution.windows import Window

_LEAST_PERIODS = 16


class SavedGenerators(NamedTuple):
    """The generators of one F_s through some degree, with their differentials on the device."""

    through: int
    table: Ints  # as for a `PieceModule`, by ascending degree
    degrees: Ints
    buffers: tuple[Buffer, ...]


class ModpEngine:
    """Resolves a module within a box, reading what is already computed from `finished`."""

    def __init__(self, module: ModpModule, box: Box, finished: Finished, backend: Backend) -> None:
        self.module, self.box, self.finished, self.backend = module, box, finished, backend
        self.tables = ModpTables(backend, module, max(box.stem - module.bottom, 0) + 2)
        self._ranks_found: dict[Bidegree, int] = {}

    def start_tables(self, stem: int) -> Future[object]:
        """Start to build the action tables beside the first tasks."""
        return self.backend.submit(self.tables.actions)

    def tables_through(self, degree: int) -> ModpTables:
        """Tables that reach this degree, and not much further."""
        top = max(1 << degree.bit_length(), _LEAST_PERIODS * self.module.algebra.layout.period)
        if top >= self.tables.top:
            return self.tables
        return self.tables.memo(
            "tables", str(top), lambda: ModpTables(self.backend, self.module, top)
        )

    @property
    def ranks_found(self) -> dict[Bidegree, int]:
        """The ranks that this engine's zero steps gave, to be compared with the saved ranks."""
        return self._ranks_found.copy()

    def resolve_window(self, window: Window, part: int = 0, parts: int = 1) -> Differentials:
        """The differentials of every degree of the window, or one of some summands of them.

        Every part has all the generators, but zero coefficients in the rows of the other parts.
        """
        s = window.s
        if window.stop - 1 - s > self.box.stem:
            place = Bidegree(s, window.stop - 1)
            raise InputError(f"{place} lies beyond this engine's stem {self.box.stem}")
        if s:
            found = self._resolve(window, WindowPart(part, parts))
        else:
            found = {t: _cover(self.module, t) for t in window.degrees}
            for rows in found.values() if part else ():
                rows[:, 1:] = 0
        if (killed := self.module.killed) and killed.s == s and killed.t in found:
            assert len(found) == 1, "the killed bidegree is a window of its own"
            if (rank := len(found[killed.t])) != 1:
                raise InputError(
                    f"the cofibre needs the only class in {killed}, but that has rank {rank}"
                )
            found = {killed.t: stacked([])}
        self._ranks_found.update((Bidegree(s, t), len(rows)) for t, rows in found.items())
        if window.stop > self.box.stem + s:
            self.backend.cache.drop(self, s - 2)
        return Differentials(found)

    def _resolve(self, window: Window, part: WindowPart) -> dict[int, Words]:
        try:
            return _Resolving(self, window, is_frugal=False).result(part)
        except OutOfMemoryError:
            pass  # go on outside the handler, whose traceback would keep the buffers alive
        except ResidualError:  # what was read may be replaced
            self.backend.cache.drop_all(self)
            raise
        with self.backend.overflowing():
            return _Resolving(self, window, is_frugal=True).result(part)

    def saved(self, s: int, through: int) -> SavedGenerators:
        """The finished generators of F_s through a degree."""
        cache, nothing = self.backend.cache, np.zeros((0, 4), np.int64)
        known = cache.get(self, s)
        known = known or SavedGenerators(self.module.bottom + s - 1, nothing, nothing[:, 0], ())
        if known.through < through:
            known = self._read(s, known, through)
            cache.drop(self, s)
            cache.put(self, s, known)
        count = known.degrees.searchsorted(through, side="right")
        return SavedGenerators(through, known.table[:count], known.degrees[:count], known.buffers)

    def _read(self, s: int, known: SavedGenerators, through: int) -> SavedGenerators:
        grading, finished = self.module.grading, self.finished
        degrees = [t for t in range(known.through + 1, through + 1) if finished.rank(s, t)]
        if not degrees:
            return known._replace(through=through)
        arrays = [finished.differentials(s, t) for t in degrees]
        ranks, widths = np.array([rows.shape for rows in arrays]).T
        t, widths = np.repeat(degrees, ranks), np.repeat(widths, ranks)
        _require(widths > 0, s, t)
        columns = np.concatenate([columns_of(rows) for rows in arrays])
        places = grading.place(columns, t)
        fits = (columns >= 0) & (columns <= grading.last_column(s)) & (places >= 0)
        is_sorted = (np.diff(t, prepend=t[0] - 1) > 0) | (np.diff(columns, prepend=0) >= 0)
        _require(fits & is_sorted & (grading.degree(columns, places) == t), s, t)
        buffer = self.backend.upload(np.concatenate([rows.ravel() for rows in arrays]))
        addresses = buffer.address + WORD_BYTES * starts(widths)[:-1]
        table = np.stack([columns, places, addresses, WORD_BYTES * widths], axis=1)
        return SavedGenerators(
            through,
            np.concatenate([known.table, table]),
            np.concatenate([known.degrees, t]),
            (*known.buffers, buffer),
        )


def _require(holds: NDArray[np.bool_], s: int, degrees: Ints) -> None:
    if not holds.all():
        place = Bidegree(s, int(degrees[holds.argmin()]))
        raise ResidualError(f"the differentials of {place} do not fit the ranks below them")


def check_widths(differential: PieceDifferential, saved: SavedGenerators, s: int) -> None:
    """Kernels trust the size of the saved differentials of F_s, so check all they can read."""
    space, (columns, places, _, nbytes) = differential.target_rows.space, saved.table.T
    is_read = places < space.shape[1]
    lengths = space[columns[is_read], places[is_read], LENGTH]
    needed = WORD_BYTES * row_words(differential.tables.layout.prime, lengths)
    _require(nbytes[is_read] >= needed, s, saved.degrees[is_read])


def reserve_rows(backend: Backend, elements: Ints, words: Ints) -> tuple[Buffer, Ints]:
    """Room for a packed row of so many words for each element, and the table that a sweep takes."""
    buffer = backend.allocate(int(words.sum()))
    addresses = buffer.address + WORD_BYTES * starts(words)[:-1]
    return buffer, np.column_stack([elements, addresses, words])


def _cover(module: ModpModule, t: int) -> Words:
    """The images of the generators of F_0: the cells that the decomposables do not account for."""
    parts = []
    for column in sorted({module.grading.cell_columns[cell] for cell in module.cells(t)}):
        cells = module.cells_of_piece(column, t)
        images = [
            [image.get(cell, 0) for cell in cells]
            for g in module.algebra.generators
            for source in module.cells(t - g.degree)
            if (image := module.actions.get(g.word, {}).get(source))
        ]
        hit = echelon_pivots(np.array(images, np.int64).reshape(-1, len(cells)), module.prime)
        units: Bits = np.delete(np.eye(len(cells), dtype=np.uint8), hit, axis=0)
        parts.append(packed(module.prime, np.full(len(units), column), units))
    return stacked(parts)


def stacked(parts: list[Words]) -> Words:
    """The rows of a bidegree, from those of its pieces."""
    parts = [part for part in parts if len(part)]
    if len(parts) == 1:
        return parts[0]
    rows = np.zeros((sum(map(len, parts)), max((p.shape[1] for p in parts), default=0)), np.uint64)
    first = 0
    for part in parts:
        rows[first : first + len(part), : part.shape[1]] = part
        first += len(part)
    return rows


@kernel
def _copy_rows(target: Words, first: Ints, source: Words, places: Ints, widths: Ints) -> None:
    for i in range(len(first)):
        for word in range(widths[i]):
            target[first[i] + word] = source[places[i] + word]


class _Resolving:
    """One window of F_s. If it `is_frugal`, it tabulates nothing, and keeps nothing for long."""

    def __init__(self, engine: ModpEngine, window: Window, is_frugal: bool) -> None:
        self._engine, self._module, self._is_frugal = engine, engine.module, is_frugal
        self._s, self._degrees = s, degrees = window.s, window.degrees
        backend, grading = engine.backend, engine.module.grading
        shape = grading.last_column(s) + 1, max(grading.place(0, degrees[-1]), 0) + 1
        self._saved = [engine.saved(s, degrees[0] - 1), engine.saved(s - 1, degrees[-1] - 1)]
        if s > 1:
            self._saved.append(engine.saved(s - 2, degrees[-1] - 2))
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
        for _ in self._engine.tables.monomials().basis.dimensions[1:]:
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
        for across, along in map(self._module.grading.piece_of, subalgebra.outside):
            is_ready &= places - along < blocked[columns + 1 - across]
        return is_ready

    def _under(self, number: int, pieces: Ints) -> tuple[PieceImages, PieceFactors]:
        """The differentials on F_s and on F_(s-1), under one of the subalgebras."""
        engine, module, tables = self._engine, self._module, self._engine.tables
        subalgebra, covered = candidates(module.algebra)[number], self._pieces
        own = pieces if self._is_frugal else covered[self._choices == number]
        if len(subalgebra.inside) <= 1:  # its tables are as large as the algebra's own
            last = int(module.grading.degree(*own.T).max()) - self._s - module.bottom
            tables = engine.tables_through(last + 2)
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
        room = 0 if self._is_frugal else int(engine.tables.working_bytes * tuning.MULTIPLES_SHARE)
        return PieceImages(above, subalgebra, own), PieceFactors(below, subalgebra, own, room)

    def _resolve(
        self, number: int, pieces: Ints, waiting: Waiting, own: WindowPart
    ) -> tuple[Ints, Words]:
        """Resolve a batch. Return the column, place and words of each generator, and their rows."""
        if number not in self._filtered:
            self._filtered[number] = self._under(number, pieces)
        (above, below), backend = self._filtered[number], self._engine.backend
        found = above.zero_step(below, pieces)
        if not len(found):
            return found, np.zeros(0, np.uint64)
        spaces = above.differential.target_rows.space, above.coset_rows.space
        columns, places = found[:, COLUMN], found[:, PLACE]
        words = np.asarray(row_words(self._module.prime, spaces[0][columns, places, LENGTH]))
        buffer, elements = reserve_rows(backend, found, words)
        is_swept, is_returned = own.share_of(columns, places, words, waiting)
        degrees = self._module.grading.degree(columns, places)[is_swept]

        def run(sweep: PieceSweep, part: slice) -> None:
            algorithm.cycles_of(sweep.start(), self._s, degrees[part].tolist())

        if not is_swept.all():
            backend.zero(buffer.address, buffer.words)
        if is_swept.any():
            sweep_in_groups(below, spaces, elements[is_swept], run)
        self._buffers.append(buffer)
        first = np.diff(found[:, :2], axis=0, prepend=-1).any(axis=1)
        grid = self._free[0].grid
        grid[columns[first], places[first], ROWS] = elements[first, -2]
        grid[columns[first], places[first], ROW_BYTES] = WORD_BYTES * elements[first, -1]
        rows = backend.download(buffer.address, buffer.words)
        if not is_returned.all():
            rows = rows * np.repeat(is_returned, words)
            rows[starts(words)[:-1]] = columns
        return elements[:, [COLUMN, PLACE, -1]], rows
