"""The part of a save in which products are computed."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from steenrod.grading import Bidegree, Box
from steenrod.save.reader import Save


@dataclass(frozen=True)
class Region:
    """A staircase: with a bidegree, it holds all of lower stem or filtration, so all factors."""

    bottom: int
    stems: tuple[int, ...]  # the last of each row

    @classmethod
    def finished(cls, save: Save, box: Box | None = None, max_t: int | None = None) -> "Region":
        """The largest one inside the box, and through degree `max_t`, that the save has."""
        box = box or save.box
        stems, limit = [], box.stem
        for s in range(box.max_s + 1):
            limit = limit if max_t is None else min(limit, max_t - s)
            lacking = (n for n in range(save.bottom, limit + 1) if not save.is_finished(s, n + s))
            limit = next(lacking, limit + 1) - 1
            if limit < save.bottom:
                break
            stems.append(limit)
        return cls(save.bottom, tuple(stems))

    def __contains__(self, bidegree: Bidegree) -> bool:
        """True also below the bottom, where everything is known to be zero."""
        s, n = bidegree.s, bidegree.n
        return s < 0 or n < self.bottom or (s < len(self.stems) and n <= self.stems[s])

    def __iter__(self) -> Iterator[Bidegree]:
        """By degree, then by filtration."""
        rows = [range(self.bottom + s, stem + s + 1) for s, stem in enumerate(self.stems)]
        for t in range(self.bottom, self.max_t + 1):
            yield from (Bidegree(s, t) for s, row in enumerate(rows) if t in row)

    @cached_property
    def max_t(self) -> int:
        return max((stem + s for s, stem in enumerate(self.stems)), default=self.bottom - 1)

    @property
    def box(self) -> Box:
        """The smallest box around it."""
        return Box(self.stems[0] if self.stems else self.bottom - 1, max(len(self.stems) - 1, 0))

    def __str__(self) -> str:
        box = self.box
        cut = f", t <= {self.max_t}" if self.max_t < box.stem + box.max_s else ""
        return f"n <= {box.stem}, s <= {box.max_s}{cut}" if self.stems else "no bidegree"
