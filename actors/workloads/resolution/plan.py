"""The plan of a resolution: all that the core is told about it, as plain data."""

from collections.abc import Sequence
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from steenrod.either import AnyModule, cost_of, module_from_json, reach_of, windows_for
from steenrod.grading import Box
from steenrod.resolution.skipping import ideal_at
from steenrod.resolution.subalgebra import UNLIMITED
from steenrod.save.reader import Save

UNKNOWN = -1  # in place of the rank of a bidegree that is not finished
SKIPPING_COST = 0.1  # of a window without a sweep, as a share of `cost_of`


class FullWindow(Struct, frozen=True, array_like=True):
    """The degrees start <= t < stop of a window of the greatest length. It may be cut anywhere."""

    start: int
    stop: int
    subalgebra: str
    reach: int  # Degree t needs its own filtration through degree t - reach.
    cost: float  # a rough weight, for showing progress


class ResolutionPlan(Struct, frozen=True, rename={"windows": "spans"}):
    """A box of a module, cut into windows, with the ranks that are already known."""

    module: str  # as JSON
    rule: str
    bottom: int
    stem: int
    windows: list[list[FullWindow]]  # for each filtration, in order, the finished ones included
    ranks: list[list[int]]  # indexed [s][n - bottom]
    imported: tuple[int, ...] = ()  # for each filtration, the last degree from another program
    ideals: tuple[str, ...] = ()  # of a ranks-only run, as in steenrod/resolution/skipping.py

    def validate(self) -> None:
        """Assert that the windows tile the box, as those of a plan from a file may not."""
        assert self.ranks, "there is a filtration"
        for s, (full_windows, ranks) in enumerate(zip(self.windows, self.ranks, strict=True)):
            t = self.bottom + s
            for window in full_windows:
                assert t == window.start < window.stop and window.reach > 0, "the windows tile it"
                t = window.stop
            assert t - s - self.bottom == len(ranks) == max(self.stem + 1 - self.bottom, 0)

    def from_degree_zero(self) -> "ResolutionPlan":
        """The same plan, for the module shifted so that its bottom cell is in degree 0."""
        shift = -self.bottom
        windows = [
            [replace(each, start=each.start + shift, stop=each.stop + shift) for each in full]
            for full in self.windows
        ]
        module = module_from_json(self.module).shift(shift).to_json()
        imported = tuple(t + shift for t in self.imported)
        return ResolutionPlan(
            module, self.rule, 0, self.stem + shift, windows, self.ranks, imported, self.ideals
        )


def plan_for(
    module: AnyModule, box: Box, rule: str, save: Save | None = None, ideals: Sequence[str] = ()
) -> ResolutionPlan:
    """The plan of a run. What the save holds counts as finished, and it has its own `ideals`."""
    ideals = tuple(save.ideals if save else ideals)
    full_windows = [list(each) for each in _full_windows(module, box, rule, ideals)]
    ranks = [
        [
            save.rank(s, t) if save is not None and save.is_finished(s, t) else UNKNOWN
            for t in box.degrees(s, module.bottom)
        ]
        for s in range(box.max_s + 1)
    ]
    imported = tuple(save.manifest.imported) if save else ()
    description = module.to_json()
    return ResolutionPlan(
        description, rule, module.bottom, box.stem, full_windows, ranks, imported, ideals
    )


@lru_cache(maxsize=1)  # A run is priced just before it starts.
def _full_windows(
    module: AnyModule, box: Box, rule: str, ideals: tuple[str, ...]
) -> list[list[FullWindow]]:
    found: list[list[FullWindow]] = [[] for _ in range(box.max_s + 1)]
    windows = windows_for(module, box, lambda s, t: False, rule, ideals)
    for window in sorted(windows, key=lambda w: w.start):
        reach, cost = reach_of(window, module, rule), cost_of(window, module)
        if ideal_at(ideals, window.s):
            reach, cost = UNLIMITED, cost * SKIPPING_COST
        found[window.s].append(
            FullWindow(window.start, window.stop, window.subalgebra, reach, cost)
        )
    return found
