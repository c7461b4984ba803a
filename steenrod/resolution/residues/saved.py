"""The finished generators, with their differentials in the device's cache."""

import weakref
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steenrod.arrays import WORD_BYTES, Ints, starts
from steenrod.device.backend import Backend, Buffer
from steenrod.errors import ResidualError
from steenrod.grading import Bidegree
from steenrod.modp.module import ModpModule
from steenrod.modp.rows import columns_of, row_words
from steenrod.resolution.finished import Finished
from steenrod.resolution.residues.free import LENGTH
from steenrod.resolution.residues.matrices import PieceDifferential


class SavedGenerators(NamedTuple):
    """The generators of one F_s through some degree, with their differentials on the device."""

    through: int
    table: Ints  # as for a `PieceModule`, by ascending degree
    degrees: Ints
    buffers: tuple[Buffer, ...]


class SavedDifferentials:
    """Reads each finished bidegree once, for as long as the cache has room for it."""

    def __init__(self, module: ModpModule, finished: Finished, backend: Backend) -> None:
        self.module, self.finished, self.backend = module, finished, backend
        self._owner = owner = object()  # of the values in the cache, which go by s
        weakref.finalize(self, backend.cache.drop_later, [owner])

    def forget(self, *filtrations: int) -> None:
        self.backend.cache.drop(self._owner, *filtrations)

    def through(self, s: int, through: int) -> SavedGenerators:
        """The finished generators of F_s through a degree."""
        cache, nothing = self.backend.cache, np.zeros((0, 4), np.int64)
        known = cache.get(self._owner, s)
        known = known or SavedGenerators(self.module.bottom + s - 1, nothing, nothing[:, 0], ())
        if known.through < through:
            known = self._read(s, known, through)
            cache.drop(self._owner, s)
            cache.put(self._owner, s, known)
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
