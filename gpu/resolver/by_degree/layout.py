"""Where the residual and the corrections of each degree lie, in a sweep by degrees.

The residual is a matrix for each degree e. It has a row for each signature σ and each element x
with |x| - |σ| = e: by |σ|, then by σ, then by x. That row is the part of x's residual at σ, as an
element of B\\F_(s-1). The corrections stay where `SweepSteps` has them, and are read in that order.
"""

from typing import NamedTuple

import numpy as np

from gpu.resolver.by_degree.coproduct import SignatureCoproduct
from gpu.resolver.job_tables import groups, offsets_of
from steenrod.arrays import LINE_WORDS, WORD_BYTES, Ints, row_starts
from steenrod.device.backend import Buffer
from steenrod.device.job_tables import job_table
from steenrod.linalg.product import Multiply
from steenrod.resolution.sweep.contractor import WholeSweep


class SignatureRuns(NamedTuple):
    """The rows of one degree, in runs that each have one class of signatures."""

    classes: Ints
    totals: Ints  # the degree of x
    first_rows: Ints
    rows: Ints
    corrections: Ints  # the address of the run's corrections


class DegreeLayout:
    """The layout of one sweep. It owns the residual, which starts at zero."""

    def __init__(self, sweep: WholeSweep) -> None:
        differential, subalgebra = sweep.factors.differential, sweep.factors.subalgebra
        tables, self._sweep, size = differential.tables, sweep, len(sweep.counts)
        self.cosets, self.classes = tables.cosets(subalgebra), tables.signatures(subalgebra).classes
        self.coproduct: SignatureCoproduct = tables.memo(
            "coproduct",
            subalgebra.name,
            lambda: SignatureCoproduct(tables.algebra, subalgebra, tables.top),
        )
        top, degrees = self.coproduct.top, np.arange(size)[:, None]
        # These two go by e, and then by |σ|.
        self.elements = np.pad(sweep.counts, (0, top))[degrees + np.arange(top + 1)]
        self.first_rows = row_starts(self.elements * self.coproduct.counts)
        self.rows = self.first_rows[:, -1]
        left = degrees - np.arange(size)
        # These two go by e, and then by the degree of a target h. Each h has so many columns.
        self.columns_each = self.cosets.dimensions[np.maximum(left, 0)] * (left >= 0)
        self.column_starts = row_starts(self.columns_each * differential.target_ranks)
        self.columns = self.column_starts[:, -1]
        self.strides = LINE_WORDS * groups(self.columns, 64 * LINE_WORDS)
        offsets, words = offsets_of(self.rows * self.strides)
        self.residual: Buffer = differential.backend.allocate(words, zero=True)
        self.addresses = self.residual.address + WORD_BYTES * offsets
        self._by_degree = np.argsort(self.classes.degrees, kind="stable")

    def runs(self, degree: int) -> SignatureRuns:
        """The runs of the matrix of one degree, in order."""
        sweep, classes = self._sweep, self._by_degree
        classes = classes[self.elements[degree, self.classes.degrees[classes]] > 0]
        totals = degree + self.classes.degrees[classes]
        rows = np.diff(self.classes.first)[classes] * sweep.counts[totals]
        places = sweep.corrections + WORD_BYTES * sweep.correction_starts[classes, totals]
        return SignatureRuns(classes, totals, offsets_of(rows)[0], rows, places)

    def sums(
        self, degree: int, sets: int, first_set: Ints, source: int, target: int, stride: int
    ) -> Ints:
        """The jobs that add up some sets of signatures, for each x, in a matrix of this degree.

        The sets of each degree of signatures start at `first_set`, in the list at the address
        `sets`. The target has a row for each set and each x.
        """
        elements, counts = self.elements[degree], np.diff(first_set)
        present = np.flatnonzero(elements * counts)
        words, first_targets = elements[present] * stride, offsets_of(elements * counts)[0]
        return job_table(
            Multiply,
            target=target + WORD_BYTES * stride * first_targets[present],
            target_stride=words,
            left=sets + WORD_BYTES * first_set[present],
            left_stride=1,
            right=source + WORD_BYTES * stride * self.first_rows[degree, present],
            right_stride=words,
            rows=counts[present],
            inner=self.coproduct.counts[present],
            words=words,
        )
