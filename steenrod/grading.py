"""Bidegrees and ranges of them: s is the filtration, t the internal degree, n = t - s the stem."""

from dataclasses import dataclass
from typing import NamedTuple

from steenrod.errors import InputError

MAX_STEM = 1000  # above the bottom cell: a monomial fits one word through degree 1023
MAX_FILTRATION = 2000


class Bidegree(NamedTuple):
    s: int
    t: int

    @classmethod
    def at_stem(cls, n: int, s: int) -> "Bidegree":
        return cls(s, n + s)

    @property
    def n(self) -> int:
        return self.t - self.s

    def __str__(self) -> str:
        return f"(n={self.n}, s={self.s})"


@dataclass(frozen=True)
class Box:
    """The bidegrees with n <= stem and 0 <= s <= max_s, from the module's bottom cell up."""

    stem: int
    max_s: int

    @classmethod
    def checked(cls, stem: int, max_s: int | None = None, bottom: int = 0) -> "Box":
        """The box that a user asked for, or an error that says what is wrong with it."""
        for name, value in (("stem", stem), ("filtration", 0 if max_s is None else max_s)):
            if isinstance(value, bool) or not hasattr(value, "__index__"):
                raise InputError(f"the {name} must be a whole number, not {value!r}")
        lowest, highest = min(bottom, 0), bottom + MAX_STEM
        if not lowest <= stem <= highest:
            raise InputError(f"the stem must be between {lowest} and {highest}, not {stem}")
        if max_s is None:
            max_s = max(stem, 0) // 2 + 2
        if not 0 <= max_s <= MAX_FILTRATION:
            raise InputError(f"the filtration must be between 0 and {MAX_FILTRATION}, not {max_s}")
        return cls(int(stem), int(max_s))

    def __contains__(self, bidegree: Bidegree) -> bool:
        return bidegree.n <= self.stem and 0 <= bidegree.s <= self.max_s

    def degrees(self, s: int, bottom: int) -> range:
        """The internal degrees of row s. Below them a minimal resolution is zero."""
        return range(bottom + s, self.stem + s + 1)
