"""Expected ranks, past those that are known.

The sphere has G(n) generators in stems 1 to n, where log G is a cubic in log n. Another module
starts from one copy of the sphere for each cell, which is scaled to the ranks that it has shown.
That errs on the high side, so a claim that a run cannot fit rests on `modest_ranks` instead.
"""

import numpy as np
from numpy.typing import NDArray

from actors.workloads.resolution.plan import UNKNOWN
from steenrod.algebra.profile import STEENROD
from steenrod.arrays import Ints
from steenrod.linalg.span import Span
from steenrod.modules.module import Module

Floats = NDArray[np.float64]

# The coefficients of 1, log n and (log n)^3. Fitted to stems 20 to 200 and to the published totals
# at stems 300 and 400, it is within 8% of all of those, and within 3% from stem 100 on.
_LOG_TOTAL = (0.962, 0.7336, 0.03292)
_PRIOR_GENERATORS = 30  # The law counts for as much as so many generators seen.


def sphere_total(stem: Floats) -> Floats:
    """G(n) for each of these stems."""
    x = np.log(np.maximum(stem, 1))
    return np.where(stem > 0, np.exp(_LOG_TOTAL[0] + _LOG_TOTAL[1] * x + _LOG_TOTAL[2] * x**3), 0)


def sphere_ranks(filtrations: int, stems: int) -> Floats:
    """The expected ranks of the sphere, indexed [s, n], without the tower in stem 0."""
    n = np.arange(stems, dtype=float)
    s = np.arange(max(filtrations, stems // 2 + 3), dtype=float)[:, None]
    # A column fills up over the first few filtrations, then empties towards the vanishing line.
    rising = s**4 / (s**4 + (0.35 * n**0.62) ** 4 + 1e-9)
    falling = np.maximum(1 - s / (n / 2 + 2), 0) ** 1.2
    shape = rising * falling
    in_stem = np.diff(sphere_total(n), prepend=0.0)
    return (shape / shape.sum(axis=0) * in_stem)[:filtrations]


def expected_ranks(module: Module, known: Ints) -> Floats:
    """The known ranks, with each UNKNOWN replaced by an estimate."""
    return _with_a_sphere_for_each(np.array(module.degrees, int), module, known)


def modest_ranks(module: Module, known: Ints) -> Floats:
    """A low estimate of the ranks of the largest part of a module that is resolved at once.

    It starts from a copy of the sphere for each generator of the module. Of a large direct sum it
    counts one summand, since the engine takes those in turn.
    """
    actions = module.generator_actions.values()
    decomposables = Span(image for operator in actions for image in operator.values())
    generators = [cell for cell in range(len(module.degrees)) if cell not in decomposables.basis]
    degrees = np.array(module.degrees, int)[generators]
    ranks = _with_a_sphere_for_each(degrees, module, known)
    if len(generators) <= 1:
        return ranks
    from steenrod.resolution.summands import summand_of_each_cell  # This loads Numba.

    reach = known.shape[1] - (degrees - module.bottom)
    weights = np.bincount(summand_of_each_cell(module)[generators], sphere_total(reach))
    return ranks * weights.max() / weights.sum()


def _with_a_sphere_for_each(degrees: Ints, module: Module, known: Ints) -> Floats:
    filtrations, stems = known.shape
    cells = np.bincount(degrees - module.bottom, minlength=stems)[:stems]
    sphere = sphere_ranks(filtrations, stems)
    guess = np.zeros((filtrations, stems))
    for degree in np.flatnonzero(cells):
        guess[:, degree:] += cells[degree] * sphere[:, : stems - degree]
    if module.profile != STEENROD:
        # Over a small algebra ranks grow as a low power, so follow the algebra's own growth.
        ours, whole = (np.cumsum(p.dimensions[:stems]) for p in (module.profile, STEENROD))
        guess *= (ours / whole) ** 0.25
    guess *= scale_to_known(guess, known)
    guess[0, :] = cells
    guess[1:] += _towers(module, stems)
    return np.where(known == UNKNOWN, guess, known)


def scale_to_known(guess: Floats, known: Ints) -> float:
    """The generators found over those expected, in the upper half of the stems reached."""
    seen = known != UNKNOWN
    seen[:2] = False  # These filtrations run far ahead, and are nearly empty.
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
    return len(Span(int.from_bytes(row.tobytes()) for row in np.packbits(matrix, axis=1)))
