"""Which new generators one part of a split window sweeps.

Every part takes all the zero steps. A generator that a later piece of the window needs is swept by
every part too, and returned by the first. The others are shared out, so the parts add up.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steenrod.arrays import Ints, starts
from steenrod.modp.module import ModpModule
from steenrod.modp.subalgebras import candidates

Flags = NDArray[np.bool_]


class Waiting(NamedTuple):
    """The pieces of a window that come after a batch."""

    module: ModpModule
    pieces: Ints  # the column and the place of each
    choices: Ints  # the number of the subalgebra of each

    def need(self, columns: Ints, places: Ints) -> Flags:
        """Whether the generators of some pieces may have a row in the matrix of one of these."""
        last = np.full(
            max(columns.max(initial=0), self.pieces[:, 0].max(initial=0)) + 1, -1
        )  # by column
        for number in np.unique(self.choices).tolist():
            pieces = self.pieces[self.choices == number]
            for generator in candidates(self.module.algebra)[number].outside:
                sources = pieces - self.module.grading.piece_of(generator)
                np.maximum.at(last, *sources[sources[:, 0] >= 0].T)
        return places <= np.maximum.accumulate(last[::-1])[::-1][columns]


class WindowPart(NamedTuple):
    """One of some parts, which are numbered from 0."""

    number: int
    parts: int

    def share_of(
        self, columns: Ints, places: Ints, sizes: Ints, waiting: Waiting
    ) -> tuple[Flags, Flags]:
        """For the generators of a batch: which this part sweeps, and which it returns."""
        is_needed = (
            waiting.need(columns, places) if self.parts > 1 else np.ones(len(sizes), np.bool_)
        )
        before = starts(sizes * ~is_needed)
        is_own = (
            np.where(is_needed, 0, before[:-1] * self.parts // max(before[-1], 1)) == self.number
        )
        return is_own | is_needed, is_own
