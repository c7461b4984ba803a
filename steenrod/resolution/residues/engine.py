"""The engine for the algebras with the basis Q(E) P(R)."""

import copy
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import replace
from functools import partial

import numpy as np

from steenrod.arrays import Words
from steenrod.device.backend import Backend
from steenrod.errors import InputError, ResidualError
from steenrod.grading import Bidegree, Box
from steenrod.modp.linear import echelon_pivots
from steenrod.modp.module import ModpModule
from steenrod.modp.rows import packed
from steenrod.modp.subalgebras import BY_PIECE
from steenrod.resolution.box_engine import BoxEngine, within_memory
from steenrod.resolution.finished import Differentials, Finished, InMemory
from steenrod.resolution.residues.parts import WindowPart
from steenrod.resolution.residues.saved import SavedDifferentials
from steenrod.resolution.residues.tables import ModpTables
from steenrod.resolution.residues.window import PieceWindow
from steenrod.resolution.windows import Window


class ModpEngine(BoxEngine[ModpModule]):
    """Resolves a module at an odd prime or over A/τ, on rows of residues."""

    def __init__(self, module: ModpModule, box: Box, finished: Finished, backend: Backend) -> None:
        super().__init__(module, box, finished, backend)
        self.tables = ModpTables(backend, module, max(box.stem - module.bottom, 0) + 2)
        self.saved = SavedDifferentials(module, finished, backend)
        self._ranks_found: dict[Bidegree, int] = {}
        self._part = WindowPart(0, 1)

    def start_tables(self, stem: int) -> Future[object]:
        """Start to build the action tables beside the first tasks."""
        return self.backend.submit(self.tables.actions)

    @property
    def ranks_found(self) -> dict[Bidegree, int]:
        """The ranks that this engine's zero steps gave, to be compared with the saved ranks."""
        return self._ranks_found.copy()

    def part(self, number: int, count: int) -> "ModpEngine":
        """This engine, made to give one of so many summands of each window's differentials.

        Every part has all the generators, but zero coefficients in the rows of the other parts.
        """
        engine = copy.copy(self)
        engine._part = WindowPart(number, count)
        return engine

    def release(self, s: int, frontier: int) -> None:
        if frontier > self.box.stem + s:
            self.saved.forget(s - 2)

    def _cover(self, t: int) -> Words:
        rows = _cover(self.module, t)
        if self._part.number:
            rows[:, 1:] = 0
        return rows

    def _resolve(self, window: Window, is_frugal: bool = False) -> Differentials:
        try:
            found = PieceWindow(self.tables, self.saved, window, is_frugal).result(self._part)
        except ResidualError:  # what was read may be replaced
            self.saved.forget(*range(window.s - 2, window.s + 1))
            raise
        self._note_ranks(window.s, found)
        return Differentials(found)

    def _frugally(self, window: Window) -> Callable[[], Differentials]:
        return partial(self._resolve, window, is_frugal=True)

    def _is_killed_in(self, window: Window) -> bool:
        return any(s == window.s and t in window.degrees for s, t in self.module.left_out)

    def _resolve_without_killed(self, window: Window) -> Words:
        self._check_inside(window.s, window.start)
        place = Bidegree(window.s, window.start)
        if place == self.module.killed and len(self.module.degrees) > 1:
            _check_self_map(self.module, self.backend)
        found = within_memory(partial(self._resolve, window), self._in_less_memory(window))
        if (rank := len(found[window.start])) != 1:
            raise InputError(
                f"the cofibre needs the only class in {place}, but that has rank {rank}"
            )
        return np.zeros((0, 0), np.uint64)

    def _note_ranks(self, s: int, found: Mapping[int, Words]) -> None:
        self._ranks_found.update((Bidegree(s, t), len(rows)) for t, rows in found.items())


def _check_self_map(cofibre: ModpModule, backend: Backend) -> None:
    """Refuse a cofibre unless Ext shows that its class extends to exactly one self map.

    For each cell above the bottom, the choices lie in one group of Ext of the module, and the
    obstruction lies in the group one filtration higher.
    """
    module, last, finished = replace(cofibre, killed=None), cofibre.left_out[-1], InMemory()
    engine = ModpEngine(module, box := Box(last.n, last.s + 1), finished, backend)
    for s in range(box.max_s + 1):
        window = Window(s, module.bottom + s, box.stem + s + 1, BY_PIECE)
        for t, rows in engine.resolve_window(window).items():
            finished.add(s, t, rows)
    for s, t in cofibre.left_out[1:]:
        for place in Bidegree(s, t), Bidegree(s + 1, t):
            if finished.rank(*place):
                raise InputError(
                    f"the class in {cofibre.killed} may not extend to exactly one self map, since "
                    f"Ext of the module is not zero in {place}"
                )


def _cover(module: ModpModule, t: int) -> Words:
    """The images of the generators of F_0: the cells that the decomposables do not account for."""
    cells, columns = module.cells(t), module.grading.cell_columns
    images = [
        [image.get(cell, 0) for cell in cells]
        for g in module.algebra.generators
        for source in module.cells(t - g.degree)
        if (image := module.actions.get(g.word, {}).get(source))
    ]
    hit = echelon_pivots(np.array(images, np.int64).reshape(len(images), len(cells)), module.prime)
    new = sorted(np.delete(cells, hit).tolist(), key=columns.__getitem__)
    if not new:
        return np.zeros((0, 0), np.uint64)
    pieces = [module.cells_of_piece(columns[cell], t) for cell in new]
    units = np.eye(max(map(len, pieces)), dtype=np.uint8)[[*map(list.index, pieces, new)]]
    return packed(module.prime, np.take(columns, new), units)
