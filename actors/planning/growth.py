"""Expected ranks, past those that are known.

The sphere has G(n) generators in stems 1 to n, where log G is a cubic in log n. Another module
starts from one copy of the sphere for each cell, which is scaled to the ranks that it has shown.
"""

import numpy as np
from numpy.typing import NDArray

from steenrod.algebra.profile import STEENROD
from steenrod.arrays import Ints
from steenrod.modules.module import Module

Floats = NDArray[np.float64]

UNKNOWN = -1

# The coefficients of 1, log n and (log n)^3. Fitted to stems 20 to 200 and to the published totals
# at stems 300 and 400, it is within 8% of all of those, and within 3% from stem 100 on.
_LOG_TOTAL = (0.962, 0.7336, 0.03292)
_PRIOR_GENERATORS = 30  # the law counts for as much as this many generators seen


def sphere_total(stem: Floats) -> Floats:
    x = np.log(np.maximum(stem, 1))
    return np.where(stem > 0, np.exp(_LOG_TOTAL[0] + _LOG_TOTAL[1] * x + _LOG_TOTAL[2] * x**3), 0)


def sphere_ranks(rows: int, stems: int) -> Floats:
    """[s, n], without the tower in stem 0."""
    n = np.arange(stems, dtype=float)
    s = np.arange(max(rows, stems // 2 + 3), dtype=float)[:, None]
    # A column fills up over the first few filtrations, then empties towards the vanishing line.
    rising = s**4 / (s**4 + (0.35 * n**0.62) ** 4 + 1e-9)
    falling = np.maximum(1 - s / (n / 2 + 2), 0) ** 1.2
    shape = rising * falling
    in_stem = np.diff(sphere_total(n), prepend=0.0)
    return (shape / shape.sum(axis=0) * in_stem)[:rows]


def expected_ranks(module: Module, known: Ints) -> Floats:
    """`known[s, n - bottom]` with each UNKNOWN replaced by an estimate."""
    rows, stems = known.shape
    cells = np.bincount(np.array(module.degrees, int) - module.bottom, minlength=stems)[:stems]
    sphere = sphere_ranks(rows, stems)
    guess = np.zeros((rows, stems))
    for degree in np.flatnonzero(cells):
        guess[:, degree:] += cells[degree] * sphere[:, : stems - degree]
    if module.profile != STEENROD:
        # Over a small algebra ranks grow as a low power, so follow the algebra's own growth.
        ours, whole = (np.cumsum(p.dimensions[:stems]) for p in (module.profile, STEENROD))
        guess *= (ours / whole) ** 0.25
    guess *= _scale(guess, known)
    guess[0, :] = cells
    guess[1:] += _towers(module, stems)
    return np.where(known == UNKNOWN, guess, known)


def _scale(guess: Floats, known: Ints) -> float:
    """What has been found against what was expected, in the upper half of the stems reached."""
    seen = known != UNKNOWN
    seen[:2] = False  # these rows run far ahead, and are nearly empty
    reached = int(seen.sum(axis=1).max(initial=0))
    seen[:, : reached // 2] = False
    return (known[seen].sum() + _PRIOR_GENERATORS) / (guess[seen].sum() + _PRIOR_GENERATORS)


def _towers(module: Module, stems: int) -> Floats:
    """The h0 towers in each stem: one for each class in the homology of Sq1."""
    towers = np.zeros(stems)
    acts = bool(module.profile.heights[0])
    for degree in sorted(set(module.degrees)):
        n = degree - module.bottom
        rank = _rank(module.action(1, degree)) if acts else 0
        towers[n : n + 1] += module.dimension(degree)
        towers[n : n + 2] -= rank
    return towers


def _rank(matrix: NDArray[np.uint8]) -> int:
    """Over F2. The compiled elimination would make planning wait for Numba."""
    by_leading_bit: dict[int, int] = {}
    for packed in np.packbits(matrix, axis=1):
        row = int.from_bytes(packed.tobytes())
        while row and row.bit_length() in by_leading_bit:
            row ^= by_leading_bit[row.bit_length()]
        if row:
            by_leading_bit[row.bit_length()] = row
    return len(by_leading_bit)
