"""What a sweep is over any algebra: the steps that algorithm.py asks for, in groups that fit."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from math import ceil
from typing import Generic, TypeVar

import numpy as np

from steenrod.arrays import Ints

SOLVE, CONTRACT = range(2)
Swept = TypeVar("Swept", covariant=True)


class Sweep(ABC, Generic[Swept]):
    """Finds elements x of a free module as sums of corrections, so as to make their residuals zero.

    There is an x in each of the `degrees` t, with memory about in proportion to its size. Each is
    the differential of a new generator of F_s, or a lift into F_s.

    `solve` and `contract` only record a step. The steps run when the residual is looked at, so that
    all the levels can share one compiled call.
    """

    levels: list[int]  # those above 0 at which the present group can have a correction

    def __init__(self, s: int, degrees: Ints, sizes: Ints) -> None:
        self.s, self._degrees, self._sizes = s, degrees, sizes
        self._recorded: list[tuple[int, int]] = []

    def groups(self) -> Iterator[Ints]:
        """Start to sweep as many x as fit in memory, yield their degrees, and so on to the last."""
        waiting = [slice(0, len(self._degrees))] if len(self._degrees) else []
        while waiting:
            group = waiting.pop()
            ends = self._sizes[group].cumsum()
            if (count := min(ceil(self._lay_out(group)), len(ends))) <= 1:
                self._start(group)
                yield self._degrees[group]
                continue
            inner = ends.searchsorted(ends[-1] * np.arange(1, count) / count, "right")
            cuts = np.unique([0, *inner.clip(1, len(ends) - 1), len(ends)]) + group.start
            waiting += map(slice, cuts[-2::-1].tolist(), cuts[:0:-1].tolist())

    def solve(self, level: int) -> None:
        """Find the corrections of a level from the residual."""
        self._recorded.append((SOLVE, level))

    def contract(self, level: int) -> None:
        """Add d of the corrections of a level to the residual."""
        self._recorded.append((CONTRACT, level))

    def residual_is_zero(self) -> bool:
        """Run the recorded steps, which must be all those of a group."""
        steps, self._recorded = self._recorded, []
        return self._run(steps)

    @abstractmethod
    def psi(self) -> None:
        """End the group's sweep, and keep each of its x in the Milnor basis."""

    @abstractmethod
    def result(self) -> Swept:
        """All the x, once every group is swept."""

    @abstractmethod
    def _lay_out(self, group: slice) -> float:
        """How many times its share of the memory a sweep of these x would take."""

    @abstractmethod
    def _start(self, group: slice) -> None:
        """Give the group that was last laid out its memory, and its leading parts or residuals."""

    @abstractmethod
    def _run(self, steps: list[tuple[int, int]]) -> bool:
        """Run some (SOLVE or CONTRACT, level), and return whether the residual is then zero."""
