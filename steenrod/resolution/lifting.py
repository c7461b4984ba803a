"""Solve d u = y with nothing stored: a sweep that starts at level 0, with y as its residual."""

import numpy as np

from steenrod.arrays import Words
from steenrod.errors import InputError, ResidualError
from steenrod.grading import Bidegree
from steenrod.resolution.steps import Steps
from steenrod.resolution.sweep import Sweep


def lift(steps: Steps, boundaries: dict[int, Words]) -> dict[int, Words]:
    """The rows u for the rows y of each degree t. All share the lanes of one sweep."""
    frame, backend = steps.frame, steps.frame.backend
    s, origin = frame.row.s, frame.row.origin
    counts = np.zeros(frame.last + 1, np.int64)
    for t, rows in boundaries.items():
        counts[t - origin] = len(rows)
    sweep = Sweep(frame, steps.subalgebra, counts, lifting=True)
    flat, is_decomposable = np.zeros(sweep.residual.words, np.uint64), True
    for t, rows in boundaries.items():
        words = sweep.residual.row_words(t - origin)
        if rows.shape[1] < words:
            raise InputError(f"an element to lift into {Bidegree(s, t)} has too few words")
        is_decomposable &= not rows[:, words:].any()
        sweep.residual.write(flat, t - origin, rows[:, :words])
    corrections, residual = (
        backend.allocate(sweep.correction_words, zero=True),
        backend.upload(flat),
    )
    levels = [0, *sweep.levels]
    if not (is_decomposable and steps.cancel(sweep, levels, corrections.address, residual.address)):
        raise ResidualError(
            f"an element to lift into row {s}, in degree {min(boundaries)} to {max(boundaries)},"
            " is not a boundary"
        )
    found = sweep.elements(corrections.address)
    widths = np.convolve(frame.ranks, frame.tables.block_words[: frame.last + 1])
    return {
        t: found.get(t - origin, np.zeros((0, widths[t - origin]), np.uint64)) for t in boundaries
    }
