"""The part of a save in which products are computed."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, repeat, starmap

import numpy as np

from steenrod.arrays import Ints
from steenrod.grading import Bidegree, Box
from steenrod.maps.resolutions import FreeResolution
from steenrod.save.reader import Save


@dataclass(frozen=True)
class Region:
    """A staircase of bidegrees, in which filtration s goes from stem `bottom` to `stems[s]`.

    The stems do not rise with s. So if a product lies in a region, its factors do too.
    """

    bottom: int
    stems: tuple[int, ...]

    @classmethod
    def finished(cls, save: Save, box: Box | None = None, max_t: int | None = None) -> "Region":
        """The largest region inside the box, and through degree `max_t`, that is finished."""
        return cls.of_box(save.bottom, box or save.box, max_t).finished_in(save)

    @classmethod
    def of_box(cls, bottom: int, box: Box, max_t: int | None = None) -> "Region":
        """The part of a box that lies in degrees through `max_t`."""
        last = box.stem + box.max_s if max_t is None else max_t
        return cls.under(bottom, [min(box.stem, last - s) for s in range(box.max_s + 1)])

    @classmethod
    def under(cls, bottom: int, limits: Iterable[int]) -> "Region":
        """The largest region in which each filtration keeps to its limit on the stem."""
        return cls(bottom, tuple(stem for stem in accumulate(limits, min) if stem >= bottom))

    def finished_in(self, save: Save) -> "Region":
        """The largest part of this region that a save has finished."""

        def last(s: int, stem: int) -> int:
            lacking = (n for n in range(self.bottom, stem + 1) if not save.is_finished(s, n + s))
            return next(lacking, stem + 1) - 1

        return self.under(self.bottom, starmap(last, enumerate(self.stems)))

    def without(self, bidegrees: Ints) -> "Region":
        """The largest part of this region that leaves out each of these rows (s, t) of it."""
        limits, (s, t) = np.array(self.stems), bidegrees.T
        np.minimum.at(limits, s, t - s - 1)
        return self.under(self.bottom, limits.tolist())

    def ranks(self, save: Save) -> Ints:
        """Entry (s, i) is the rank in the stem `bottom + i`, or 0 outside the region."""
        ranks = np.zeros((len(self.stems), self.box.stem + 1 - self.bottom), np.int64)
        for s, stem in enumerate(self.stems):
            degrees = range(self.bottom + s, stem + s + 1)
            ranks[s, : len(degrees)] = list(map(save.rank, repeat(s), degrees))
        return ranks

    def moved_to(self, bottom: int) -> "Region":
        """The region of the same shape that starts at another stem."""
        return Region(bottom, tuple(stem - self.bottom + bottom for stem in self.stems))

    def covers(self, other: "Region") -> bool:
        return all(Bidegree.at_stem(stem, s) in self for s, stem in enumerate(other.stems))

    def resolution(self, save: Save) -> FreeResolution:
        """This part of a save, as chain maps read it."""
        return FreeResolution(save, save.profile, self.bottom, self.stems)

    def __contains__(self, bidegree: Bidegree) -> bool:
        """Bidegrees below the bottom count as inside, since all there is known to be zero."""
        s, n = bidegree.s, bidegree.n
        return s < 0 or n < self.bottom or (s < len(self.stems) and n <= self.stems[s])

    def __iter__(self) -> Iterator[Bidegree]:
        """The bidegrees, by degree and then by filtration."""
        degrees = [range(self.bottom + s, stem + s + 1) for s, stem in enumerate(self.stems)]
        for t in range(self.bottom, self.max_t + 1):
            yield from (Bidegree(s, t) for s, each in enumerate(degrees) if t in each)

    @cached_property
    def max_t(self) -> int:
        return max((stem + s for s, stem in enumerate(self.stems)), default=self.bottom - 1)

    @property
    def box(self) -> Box:
        """The smallest box around the region."""
        return Box(self.stems[0] if self.stems else self.bottom - 1, max(len(self.stems) - 1, 0))

    def __str__(self) -> str:
        box = self.box
        cut = f", t <= {self.max_t}" if self.max_t < box.stem + box.max_s else ""
        return f"n <= {box.stem}, s <= {box.max_s}{cut}" if self.stems else "no bidegree"
