"""Which filtrations of a ranks-only run skip their sweeps, and the windows of those.

Where an ideal is valid in all of a filtration, its zero steps give the ranks and the h_i products.
They read only the leading parts of the differentials, so no sweep is needed there or further up.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import groupby

from steenrod.algebra.profile import Profile
from steenrod.grading import Box
from steenrod.modules.module import Module
from steenrod.resolution.rule import is_valid_for
from steenrod.resolution.subalgebra import subalgebra_named
from steenrod.resolution.windows import Window

SWEPT = ""  # in place of an ideal, for a filtration whose differentials are found in full
# Each has a larger quotient than the last, and is valid further.
IDEALS = "F'(2)", "F''(2)", "F'(3)", "F''(3)"
READ_ABOVE = 2  # The differentials of F_s are read by F_(s+1), and by bordered windows of F_(s+2).
# So near to the vanishing line, the sphere's matrices are small over every quotient. They grow with
# the number of cells, and about as the cube of that distance.
HOST_STEMS = 128
# Degrees in a window on the device. A filtration can start a window once the one below has ended
# it, so the last windows, which are most of the work, are short.
LONG_WINDOW, SHORT_WINDOW, LAST_STEMS = 32, 8, 32


@lru_cache(maxsize=1)
def is_resolved_by_summand(module: Module) -> bool:
    """Whether the engine takes the module apart, for which it reads every lower filtration."""
    from steenrod.resolution.summands import summand_of_each_cell  # This loads Numba.

    return not module.killed and bool(summand_of_each_cell(module).any())


def ideals_for(module: Module, box: Box) -> list[str]:
    """For each filtration, the ideal with the smallest quotient that serves it, or SWEPT."""
    if is_resolved_by_summand(module):  # that gains more than skipping sweeps would
        return [SWEPT] * (box.max_s + 1)
    candidates = [subalgebra_named(name, module.profile) for name in IDEALS]
    first = max(2, module.killed.s + 1 if module.killed else 0)
    found = []
    for s in range(box.max_s + 1):
        valid = (
            ideal.name
            for ideal in candidates
            if s >= first and ideal.generators and is_valid_for(module, ideal, s, box.stem + s)
        )
        found.append(next(valid, SWEPT))
    return found


def ideal_at(ideals: Sequence[str], s: int) -> str:
    """The ideal of a filtration. An empty list stands for a run that sweeps everywhere."""
    return ideals[min(s, len(ideals) - 1)] if ideals and s >= 0 else SWEPT


def profile_modulo(ideal: str, ambient: Profile) -> Profile:
    """The algebra over which the differentials of a filtration with this ideal are written."""
    return (subalgebra_named(ideal, ambient).quotient or ambient) if ideal else ambient


def is_on_host(module: Module, box: Box, s: int, ideal: str) -> bool:
    """Whether a filtration has only small matrices."""
    distance = box.stem - module.bottom - 2 * s
    return ideal == IDEALS[0] or len(module.degrees) * distance**3 <= HOST_STEMS**3


def skipping_windows(
    module: Module, box: Box, s: int, ideal: str, is_finished: Callable[[int, int], bool]
) -> list[Window]:
    """The windows that cover what is missing of one filtration without sweeps.

    All filtrations are cut at the same degrees, so a window finds every matrix below it eliminated.
    """
    short_from = (box.stem + s - LAST_STEMS) // LONG_WINDOW * LONG_WINDOW + LONG_WINDOW

    def window_of(t: int) -> int | None:
        if is_finished(s, t):
            return None
        if is_on_host(module, box, s, ideal):
            return 0
        return t - t % (LONG_WINDOW if t < short_from else SHORT_WINDOW)

    runs = (
        list(run)
        for key, run in groupby(box.degrees(s, module.bottom), window_of)
        if key is not None
    )
    return [Window(s, run[0], run[-1] + 1, ideal) for run in runs]
