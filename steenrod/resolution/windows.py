"""The work in a box, cut into windows, and what each window waits for."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from steenrod.algebra.profile import Profile
from steenrod.grading import Bidegree, Box
from steenrod.modules.module import Module
from steenrod.resolution.rule import RULE, subalgebra_at
from steenrod.resolution.subalgebra import Subalgebra, is_bordered, subalgebra_named

# Degrees. Longer windows would save little more, and each filtration would wait for the one below.
STARRED_WINDOW = 16


class Window(NamedTuple):
    """The degrees start <= t < stop of filtration s, which share one sweep.

    A window may be cut anywhere into shorter ones without changing the result.
    """

    s: int
    start: int
    stop: int
    subalgebra: str

    @property
    def degrees(self) -> range:
        return range(self.start, self.stop)


def windows(
    module: Module,
    box: Box,
    is_finished: Callable[[int, int], bool],
    rule: str = RULE,
    longest: int | None = None,
) -> list[Window]:
    """The windows that cover what is missing, by filtration, in an order in which they can run.

    `longest` does not shorten the windows whose matrices are on the host, since each of those
    starts its zero steps again from the bottom of the filtration.
    """
    result: list[Window] = []
    killed = module.killed and module.killed[:2]  # that bidegree is a window of its own
    for s in range(box.max_s + 1):
        # Cut from the top: the dearest window of the filtration is then a full one.
        missing = [t for t in reversed(box.degrees(s, module.bottom)) if not is_finished(s, t)]
        found: list[tuple[int, int, Subalgebra]] = []
        for t in missing:
            chosen = subalgebra_at(module, s, t, rule)
            limit = STARRED_WINDOW if chosen.is_starred else chosen.window
            if longest is not None and not chosen.is_on_host:
                limit = min(limit, longest)
            start, stop, last = found[-1] if found else (t, t, chosen)
            is_joined = start == t + 1 and killed not in ((s, t), (s, start))
            if is_joined and last.name == chosen.name and stop - t <= limit:
                found[-1] = t, stop, chosen
            else:
                found.append((t, t + 1, chosen))
        result += [Window(s, start, stop, chosen.name) for start, stop, chosen in reversed(found)]
    return result


def prerequisites(window: Window, module: Module) -> list[Bidegree]:
    """For each (s, t) listed, filtration s must be finished in every degree through t.

    Filtration s - 2 is listed since a damaged record can leave a hole below finished bidegrees.
    So is filtration s - 3 for a bordered factorisation, which reads its ranks.
    """
    s, last = window.s, window.stop - 1
    reach = subalgebra_named(window.subalgebra, module.profile).window
    own = window.start - 1 if reach > window.stop - module.bottom else last - reach
    depth = 3 if is_bordered(window.subalgebra) else 2
    needed = Bidegree(s, own), *(Bidegree(s - i, last - i) for i in range(1, depth + 1))
    return [b for b in needed if b.s >= 0 and b.t >= module.bottom + b.s]


def first_degree_in_use(frontier: int, subalgebra: Subalgebra) -> int:
    """The lowest degree in which a later window of F_s still solves in F_(s-1).

    F_s is finished below the degree `frontier`. A sweep solves at most the top degree of B lower
    than its window, so factorisations below the result can be freed.
    """
    return frontier - subalgebra.top


@cache
def _pair_counts(profile: Profile) -> list[float]:
    dimensions = profile.dimensions.astype(float)
    return np.convolve(dimensions, dimensions).tolist()


def estimated_cost(window: Window, module: Module) -> float:
    """A weight for progress bars: the pairs of monomials that a sweep covers, times its lanes."""
    pairs, s = _pair_counts(module.profile), window.s
    cost, weight = _WINDOW_OVERHEAD, _WEIGHTS.get(window.subalgebra, _OTHER_WEIGHT)
    for t in window.degrees:
        n = t - s - module.bottom
        # Generators thin out towards both filtration 0 and the vanishing line.
        rank = min(s / 8, 1) * (0.1 + (max(n - 2 * s, 0) / 90) ** 2)
        pairs_covered = pairs[n] + 8 * rank * pairs[max(n - 2 * s, 0)]
        cost += _DEGREE_OVERHEAD + weight * rank * pairs_covered
    return cost


_WINDOW_OVERHEAD = 4e6
_DEGREE_OVERHEAD = 4e5
# The others have narrow lanes or large matrices. Fitted to the sphere's census.
_WEIGHTS, _OTHER_WEIGHT = {"A(3)": 0.25, "A(2)": 1.0, "A(2):A(3)": 1.0, "A(1)": 5.0}, 3.0
