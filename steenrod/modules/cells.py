"""What a module is at any prime, apart from its actions: cells, numbered in order of degree."""

import hashlib
import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self

from steenrod.errors import InputError
from steenrod.modules.cell_names import distinct_names


class CellModule:
    """The base of `Module` and of `ModpModule`. Names play no part in equality.

    If `known_through` is a degree, this is the truncation of a larger module, whose cells above
    that degree are left out. The two have the same resolution in all lower stems.
    """

    # A subclass is a dataclass, with these among its fields.
    __dataclass_fields__: ClassVar[dict[str, Any]]
    name: str
    degrees: tuple[int, ...]
    cell_names: tuple[str, ...]
    induced: bool
    killed: Any
    known_through: int | None

    @property
    def algebra_name(self) -> str:
        """The name of the algebra over which its Ext is taken."""
        raise NotImplementedError

    def _structure(self) -> dict[str, object]:
        """All that Ext depends on."""
        raise NotImplementedError

    def truncated(self, through: int) -> Self:
        """The truncation at a degree. Unlike a skeleton, it still stands for the whole module."""
        raise NotImplementedError

    @property
    def bottom(self) -> int:
        """The degree of the lowest cell, or 0 for the zero module."""
        return self.degrees[0] if self.degrees else 0

    @property
    def top(self) -> int:
        """The degree of the highest cell, or `known_through`, or 0 for the zero module."""
        if self.known_through is not None:
            return self.known_through
        return self.degrees[-1] if self.degrees else 0

    @property
    def is_sphere(self) -> bool:
        """Whether this is one cell in degree 0, whose Ext is a ring."""
        return self.degrees == (0,) and self.known_through is None and not self.killed

    def cells(self, degree: int) -> range:
        """The numbers of the cells in one degree."""
        return range(bisect_left(self.degrees, degree), bisect_right(self.degrees, degree))

    def dimension(self, degree: int) -> int:
        """How many cells lie in one degree."""
        return len(self.cells(degree))

    def renamed(self, name: str) -> Self:
        """The same module under another name."""
        return replace(self, name=name)

    def require_ordinary(self, purpose: str) -> None:
        """Refuse a cofibre that is not a module. `purpose` is a noun, such as "a dual"."""
        if self.killed:
            raise InputError(
                f"{self.name} is the cofibre of a class of filtration {self.killed.s}, which is a "
                f"chain complex, and {purpose} needs a module"
            )

    def require_known(self, degree: int) -> None:
        """Refuse a truncation that lacks the cells of a degree."""
        if self.known_through is not None and degree > self.known_through:
            raise InputError(
                f"{self.name} has been built through degree {self.known_through}, which gives its "
                f"Ext through stem {self.known_through - 1}. For more, run `actors resolve` again "
                "with the module's name or file and a larger stem."
            )

    def continues(self, held: "CellModule") -> bool:
        """Whether this is `held`, or agrees with that truncation and goes further.

        A whole module must also have its name, so that RP1_20 does not take over RP_inf's save.
        """
        if held.known_through is None or self.top <= held.top:
            return self == held
        if self.known_through is None and self.name != held.name:
            return False
        return self.truncated(held.known_through) == held

    # What the operations on modules have in common.

    def _check_restriction(self, asked: str, is_contained: bool) -> None:
        """Refuse to go over another algebra, which has the name `asked`, if that cannot be."""
        self.require_ordinary("a change of algebra")
        if self.induced:
            raise InputError(
                f"{self.name} is an infinite module that is resolved over {self.algebra_name} by "
                f"change of rings, so it cannot be taken over {asked}: leave the algebra out"
            )
        if not is_contained:
            raise InputError(
                f"{self.name} is a module over {self.algebra_name}, which does not contain {asked}"
            )

    def _check_dual(self) -> None:
        self.require_ordinary("a dual")
        if self.induced or self.known_through is not None:
            raise InputError(f"{self.name} is infinite, so its dual is not bounded below")

    def _check_sum(self, other: "CellModule") -> None:
        if (self.algebra_name, self.induced) != (other.algebra_name, other.induced):
            raise InputError(
                f"{self.name} and {other.name} are not modules over the same algebra in the same "
                "sense, so they cannot be added: resolve them one at a time"
            )
        for summand in self, other:
            summand.require_ordinary("a sum")

    def _check_smash(self, other: "CellModule", larger_is_usable: bool) -> None:
        """The factor with the larger algebra is usable if it is finite, and can be restricted."""
        for factor in self, other:
            factor.require_ordinary("a smash product")
        if self.induced and other.induced:
            raise InputError(
                f"{self.name} and {other.name} are both infinite and resolved by change of rings, "
                "which a smash product allows for only one factor"
            )
        if not larger_is_usable:
            raise InputError(
                f"{self.name} is over {self.algebra_name} and {other.name} is over "
                f"{other.algebra_name}: take both over one algebra"
            )

    def _smash_known_through(self, other: "CellModule") -> int | None:
        """The degree through which the smash product is known, or None if it is whole."""
        pairs = ((self, other), (other, self)) if self.degrees and other.degrees else ()
        limits = (a.known_through + b.bottom for a, b in pairs if a.known_through is not None)
        return min(limits, default=None)

    def _sum_known_through(self, other: "CellModule") -> int | None:
        """The degree through which the sum is known, or None if it is whole."""
        limits = (m.known_through for m in (self, other) if m.known_through is not None)
        return min(limits, default=None)

    def _smash_name(self, other: "CellModule") -> str:
        return f"{self._bracketed_name('+')}^{other._bracketed_name('+')}"

    def _bracketed_name(self, signs: str) -> str:
        """The name, in parentheses if it holds any of these signs."""
        outside = re.sub(r"^(?:cofibre|skeleton|sub|quotient)\([^()]*\)$", "", self.name)
        return f"({self.name})" if any(sign in outside for sign in signs) else self.name

    # Equality.

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the algebra, the degrees and the actions. Saves record it, so it is fixed."""
        text = json.dumps(self._structure(), separators=(",", ":"))
        return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CellModule) and self.fingerprint == other.fingerprint

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name} over {self.algebra_name}, {self._extent()}>"

    def _extent(self) -> str:
        through = "" if self.known_through is None else f" through degree {self.known_through}"
        return f"{len(self.degrees)} cell{'' if len(self.degrees) == 1 else 's'}{through}"


def in_order_of_degree(
    degrees: Sequence[int], names: Sequence[str]
) -> tuple[list[int], tuple[int, ...], tuple[str, ...]]:
    """Sort some cells. Returns the old number of each, their degrees, and distinct names."""
    order = sorted(range(len(degrees)), key=degrees.__getitem__)
    return order, tuple(sorted(degrees)), distinct_names([names[old] for old in order])


@contextmanager
def reading_stored() -> Iterator[None]:
    """Turn any failure to read the JSON that a save keeps of a module into a message."""
    try:
        yield
    except (ValueError, TypeError, LookupError, RecursionError) as error:
        raise InputError(f"the stored module is damaged: {error}") from None
