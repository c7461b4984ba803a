"""The checks that need only ranks, made as each window is saved."""

from actors.core.events import Inspected
from actors.core.tasks import Task
from steenrod.algebra.profile import STEENROD
from steenrod.checks.ranks import euler_defect, is_outlier
from steenrod.save.reader import Save


class Inspector:
    def __init__(self, save: Save) -> None:
        self._save = save
        self.balanced: set[int] = set()  # degrees; empty it when work is discarded

    def inspect(self, now: float, task: Task) -> Inspected:
        save, degrees = self._save, range(task.start, task.stop)
        outliers = tuple(t for t in degrees if is_outlier(save, save.module, task.s, t))
        for t in degrees:
            if t in self.balanced or self._is_incomplete(task.s, t):
                continue
            defect = euler_defect(save, save.module, t)
            if defect:
                return Inspected(now, task.s, task.start, outliers, unbalanced=t)
            if defect == 0:
                self.balanced.add(t)
        return Inspected(now, task.s, task.start, outliers)

    def _is_incomplete(self, s: int, t: int) -> bool:
        """A quick test that settles most degrees: no vanishing line gives either of these ranks."""
        save = self._save
        return not save.is_finished(0, t) or (
            t - save.bottom >= 3 * (s + 1)
            and save.module.profile == STEENROD
            and not save.is_finished(s + 1, t)
        )
