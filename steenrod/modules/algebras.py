"""Sub-Hopf algebras of the Steenrod algebra: their names, and which profiles define one."""

import math
import re
from collections.abc import Sequence

from steenrod.algebra.monomials import GENERATOR_DEGREE, GENERATORS, SLOT_WIDTH, SLOTS
from steenrod.algebra.profile import STEENROD, Profile
from steenrod.errors import InputError

_LONGEST_PROFILE = 64
_UNBOUNDED = ("inf", "infinity", "∞")


def a_profile(n: int) -> Profile:
    return Profile.of(list(range(min(n, SLOTS) + 1, 0, -1)))


def e_profile(n: int) -> Profile:
    return Profile.of([1] * min(n + 1, SLOTS))


def checked_profile(heights: Sequence[float], rest: float = 0) -> Profile:
    """The algebra of the Sq(r_1, r_2, ...) with r_t < 2^e(t). Past `heights`, e(t) is `rest`."""
    if len(heights) > _LONGEST_PROFILE:
        raise InputError(f"a profile may have at most {_LONGEST_PROFILE} entries")
    if any(height < 0 for height in heights):
        raise InputError("the entries of a profile must not be negative")
    e = [0, *heights, *[rest] * (len(heights) + SLOTS)]
    for total in range(2, len(e)):
        for b in range(1, total):
            least = min(e[total - b] - b, e[b])
            if e[total] < least:
                raise InputError(
                    f"the profile ({', '.join(map(str, heights))}) is not a sub-Hopf algebra: "
                    f"entry {total} is {e[total]}, and it must be at least "
                    f"min(entry {total - b} − {b}, entry {b}) = {least}"
                )
    return Profile.of([int(min(height, SLOTS)) for height in e[1:]])


def smallest_profile(mask: int) -> Profile:
    """The smallest sub-Hopf algebra that holds the generators in a monomial word."""
    e = [0] * (SLOTS + 1)
    for bit, (s, t) in enumerate(GENERATORS):
        if mask >> bit & 1:
            e[t] = s + 1
    for total in range(2, SLOTS + 1):
        e[total] = max(e[total], *(min(e[total - b] - b, e[b]) for b in range(1, total)))
    return Profile.of(e[1:])


def parse_algebra(algebra: str | Profile | None) -> Profile:
    """Read A, A(n), E(n) or a profile such as 3,2,1. A final ... repeats the last entry."""
    if algebra is None:
        return STEENROD
    if isinstance(algebra, Profile):
        if smallest_profile(algebra.mask) != algebra:
            checked_profile(algebra.heights)
        return algebra
    text = "".join(algebra.split()).lower() if isinstance(algebra, str) else ""
    if text == "a":
        return STEENROD
    if text == "e":
        return e_profile(SLOTS)
    if named := re.fullmatch(r"([ae])(?:\(([0-9]{1,3})\)|_?([0-9]{1,3}))", text):
        n = int(named[2] or named[3])
        return a_profile(n) if named[1] == "a" else e_profile(n)
    listed = re.fullmatch(r"(?:profile|b)?[(\[](.*)[)\]]|(.*,.*)", text)
    entries = (listed[1] or listed[2] or "0").removesuffix(",").split(",") if listed else [""]
    repeats = len(entries) > 1 and entries[-1] in ("...", "…")
    entries = entries[:-1] if repeats else entries
    if not all(entry in _UNBOUNDED or re.fullmatch("-?[0-9]{1,6}", entry) for entry in entries):
        raise InputError(
            f"{algebra!r} is not an algebra: write A, A(2), E(1) or a profile such as 3,2,1"
        )
    heights = [math.inf if entry in _UNBOUNDED else int(entry) for entry in entries]
    return checked_profile(heights, heights[-1] if repeats or heights[-1] == math.inf else 0)


def listed_heights(profile: Profile) -> tuple[list[int], bool]:
    """The shortest list of heights that gives the profile, and whether it is truncated."""
    forms = (
        (list(profile.heights[:length]), truncated)
        for length in range(SLOTS + 1)
        for truncated in (True, False)
    )
    return next(form for form in forms if Profile.of(*form) == profile)


def algebra_name(profile: Profile) -> str:
    """A name that `parse_algebra` reads back."""
    if profile == STEENROD:
        return "A"
    if profile == e_profile(SLOTS):
        return "E"
    for letter, family in (("A", a_profile), ("E", e_profile)):
        for n in range(SLOTS):
            if family(n) == profile:
                return f"{letter}({n})"
    heights, truncated = listed_heights(profile)
    return f"profile({','.join(map(str, heights if truncated else [*heights, 'inf']))})"


def generator_name(bit: int) -> str:
    s, t = GENERATORS[bit]
    return f"Sq{1 << s}" if t == 1 else f"P^{s}_{t}"


def factors(profile: Profile, bit: int) -> tuple[int, int] | None:
    """Two generators in the profile whose commutator is this one plus terms of higher weight."""
    s, t = GENERATORS[bit]
    for b in range(1, t):
        if s + b < profile.heights[t - b - 1] and s < profile.heights[b - 1]:
            return GENERATORS.index((s + b, t - b)), GENERATORS.index((s, b))
    return None


def indecomposables(profile: Profile) -> list[int]:
    """The P^s_t that generate the algebra, by degree."""
    bits = [bit for bit in profile.generators if factors(profile, bit) is None]
    return sorted(bits, key=GENERATOR_DEGREE.__getitem__)


def is_finite(profile: Profile) -> bool:
    """Whether the algebra ends before the limit on degrees cuts it off."""
    return all(profile.heights[t - 1] < SLOT_WIDTH[t] for t in range(1, SLOTS + 1))


def describe_algebra(profile: Profile) -> str:
    """One line that lets a user check what was understood."""
    if profile == STEENROD:
        return "A, the whole Steenrod algebra"
    names = [generator_name(bit) for bit in indecomposables(profile)]
    if not is_finite(profile):
        return f"{algebra_name(profile)}, generated by {', '.join(names[:8])}, ..."
    heights = ", ".join(map(str, listed_heights(profile)[0]))
    return (
        f"{algebra_name(profile)}, with profile ({heights}) and dimension "
        f"{1 << len(profile.generators)}, generated by {', '.join(names) or '1'}"
    )
