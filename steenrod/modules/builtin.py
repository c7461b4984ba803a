"""The modules that are known by name."""

import re
from dataclasses import replace

from steenrod.algebra.monomials import GENERATOR_DEGREE, GENERATORS
from steenrod.algebra.profile import STEENROD, Profile
from steenrod.errors import InputError
from steenrod.modules.algebras import a_profile, contains, e_profile, parse_algebra
from steenrod.modules.brown_gitler import brown_gitler
from steenrod.modules.bundles import FAMILIES, bundle_module
from steenrod.modules.lazy import restricted
from steenrod.modules.limits import InfiniteModuleError, check_size
from steenrod.modules.listed_actions import ListedActions
from steenrod.modules.module import Module
from steenrod.modules.presentation import algebra_quotient

# A cell diagram lists the degrees of the cells, and the pairs of degrees that a Sq^(2^k) joins.
_DIAGRAMS: dict[str, tuple[list[int], list[tuple[int, int]]]] = {
    "S_2": ([0], []),
    "C2": ([0, 1], [(0, 1)]),
    "Ceta": ([0, 2], [(0, 2)]),
    "Cnu": ([0, 4], [(0, 4)]),
    "Csigma": ([0, 8], [(0, 8)]),
    "Joker": ([0, 1, 2, 3, 4], [(0, 1), (3, 4), (0, 2), (1, 3), (2, 4)]),
    "QuestionMark": ([0, 1, 3], [(0, 1), (1, 3)]),
}
# The cohomology of each of these spectra is A//B, which is induced from F2 over this B.
_QUOTIENTS = {"HZ": a_profile(0), "ku": e_profile(1), "ko": a_profile(1), "tmf": a_profile(2)}
_ALIASES = {"S": "S_2", "S0": "S_2", "sphere": "S_2", "question_mark": "QuestionMark"}
_SPELLINGS = {name.lower(): name for name in (*_DIAGRAMS, *_QUOTIENTS)} | {
    alias.lower(): name for alias, name in _ALIASES.items()
}
_CELL_SPACING = {"R": 1, "C": 2, "H": 4}
_NUMBER = "[m-]?[0-9]{1,9}"
STUNTED_RANGE = rf"(?:_?({_NUMBER})_|_)?({_NUMBER}|inf)"  # the 3_9 of RP3_9, or the 9 of RP9
_PROJECTIVE = re.compile(rf"([RCH])P{STUNTED_RANGE}", re.IGNORECASE)
_INDEX = r"(?:_?([0-9]{1,6})|\(([0-9]{1,6})\))"
_GROUPS = {group.lower(): group for group in FAMILIES}
_BUNDLE = re.compile(rf"([BM])({'|'.join(FAMILIES)}){_INDEX}", re.IGNORECASE)
_BROWN_GITLER = re.compile(r"(B)\(([0-9]{1,6})\)|(HZ|bo|tmf)_([0-9]{1,6})", re.IGNORECASE)
_BROWN_GITLER_LEVELS = {"b": 0, "hz": 1, "bo": 2, "tmf": 3}
_ALGEBRA = r"[AE](?:_?[0-9]|\([0-9]\))"
_ALGEBRA_QUOTIENT = re.compile(rf"(A|{_ALGEBRA})\s*//\s*({_ALGEBRA})", re.IGNORECASE)
_FAMILIES_OF_NAMES = _PROJECTIVE, _BUNDLE, _BROWN_GITLER, _ALGEBRA_QUOTIENT

# The built-in names that hold a parenthesis, which would otherwise end a name in an expression.
NAME_WITH_PARENTHESES = (
    rf"(?i:(?:A|{_ALGEBRA})\s*//\s*{_ALGEBRA}|(?:B|[BM](?:{'|'.join(FAMILIES)}))\([0-9]+\))"
)

BUILTIN_NAMES = {
    "S_2": "the sphere",
    "C2": "the cofibre of 2: cells 0 and 1",
    "Ceta": "the cofibre of eta: cells 0 and 2",
    "Cnu": "the cofibre of nu: cells 0 and 4",
    "Csigma": "the cofibre of sigma: cells 0 and 8",
    "Joker": "cells 0 to 4, with Sq4 zero",
    "QuestionMark": "cells 0, 1 and 3, joined by Sq1 and Sq2",
    "HZ": "F2 over A(0)",
    "ku": "F2 over E(1)",
    "ko": "F2 over A(1)",
    "tmf": "F2 over A(2)",
    "RP1_8": "stunted real projective space, here with the cells 1 to 8",
    "RPm3_5": "the same with the cells -3 to 5: m is a minus sign",
    "CP2_6": "stunted complex projective space, here with the cells 4, 6, ..., 12",
    "HP1_4": "stunted quaternionic projective space, here with the cells 4, 8, 12, 16",
    "RP_inf": "infinite projective space, like CP_inf, HP_inf and RPm1_inf",
    "BO3": "a classifying space, reduced, of any rank; also BSO3, BU2, BSU3 and BSp2",
    "MO3": "a Thom spectrum, with its Thom class in degree 3; also MSO3, MU2, MSU3 and MSp2",
    "A(2)//A(1)": "a quotient of two algebras, as a module over the first",
    "B(4)": "a Brown-Gitler module: A modulo the conjugates of the Sq^i with i > 4",
    "HZ_1": "an integral Brown-Gitler module, here with the cells 0, 2 and 3",
    "bo_1": "a bo-Brown-Gitler module, here with the cells 0, 4, 6 and 7",
    "tmf_1": "a tmf-Brown-Gitler module, here with the cells 0, 8, 12, 14 and 15",
}


def is_builtin(name: str) -> bool:
    """Whether a name is that of a built-in module. Its case does not matter."""
    return name.lower() in _SPELLINGS or any(each.fullmatch(name) for each in _FAMILIES_OF_NAMES)


def builtin_module(name: str, through: int | None = None, over: Profile | None = None) -> Module:
    """The module with a built-in name. An infinite one is truncated at the degree `through`."""
    if _BUNDLE.fullmatch(name) and re.match("(?i:bo)", name) and not name.startswith(("BO", "bo_")):
        raise InputError(
            f"{name} could be two modules: write BO3, say, for a classifying space, and bo_3 for a "
            "Brown-Gitler module"
        )
    if (match := _BUNDLE.fullmatch(name)) and not name.startswith("bo_"):
        group, rank = _GROUPS[match[2].lower()], int(match[3] or match[4])
        return bundle_module(group, rank, match[1].upper() == "M", through, over)
    if match := _BROWN_GITLER.fullmatch(name):
        level = _BROWN_GITLER_LEVELS[(match[1] or match[3]).lower()]
        return brown_gitler(name, level, int(match[2] or match[4]), over)
    if match := _ALGEBRA_QUOTIENT.fullmatch(name):
        larger, smaller = parse_algebra(match[1]), parse_algebra(match[2])
        if not contains(larger, smaller):
            raise InputError(f"in {name}, {match[1]} does not contain {match[2]}")
        if larger == STEENROD:
            return restricted(_induced_from(smaller, name), over)
        return restricted(algebra_quotient(name, larger, smaller, through), over)
    if match := _PROJECTIVE.fullmatch(name):
        field, low = match[1].upper(), signed_power(match[2] or "1")
        if match[3].lower() == "inf":
            skeleton = _projective_name(field, low, suggested_top(low))
            module = infinite_projective(
                field, low, through, f"write {skeleton} in place of {name}"
            )
        else:
            module = projective_space(field, low, signed_power(match[3]))
        return restricted(module.renamed(name), over)
    known = _SPELLINGS[name.lower()]
    if known in _QUOTIENTS:
        return restricted(_induced_from(_QUOTIENTS[known], known), over)
    return restricted(_from_diagram(known), over)


def _induced_from(profile: Profile, name: str) -> Module:
    """A//B, for the algebra B with this profile."""
    return replace(_from_diagram("S_2"), name=name, profile=profile, induced=True)


def _from_diagram(name: str) -> Module:
    degrees, edges = _DIAGRAMS[name]
    listed = ListedActions((f"x{degree}", degree) for degree in degrees)
    for low, high in edges:
        listed.act([high - low], degrees.index(low), [degrees.index(high)])
    return Module.from_listed(listed, name)


def signed_power(text: str) -> int:
    return int(text.lower().replace("m", "-"))


def _projective_name(field: str, low: int, high: int) -> str:
    return f"{field}P{low}_{high}".replace("-", "m")


def suggested_top(low: int) -> int:
    """The top power of x in the skeleton that an error offers for an infinite projective space."""
    return max(low, 0) + 60


def infinite_projective(field: str, low: int, through: int | None, remedy: str) -> Module:
    """The classes from x^low up in the cohomology of RP, CP or HP, truncated at a degree.

    With no such degree it is an error. `remedy` says how to ask for a skeleton and change nothing
    else, since the algebra and the shift must stay as they are.
    """
    if through is None:
        raise InfiniteModuleError.about(f"this {field}P", remedy)
    through = max(through, _CELL_SPACING[field] * low)
    module = projective_space(field, low, through // _CELL_SPACING[field])
    return replace(module, known_through=through)


def projective_space(field: str, low: int, high: int) -> Module:
    """The classes x^low to x^high in the cohomology of RP, CP or HP, for the field R, C or H."""
    spacing = _CELL_SPACING[field]
    if high < low:
        raise InputError(f"the top cell x^{high} of {field}P lies below its bottom cell x^{low}")
    check_size(high - low + 1, spacing * low, spacing * high)
    powers = range(low, high + 1)
    actions = {}
    for bit, (i, _) in enumerate(GENERATORS):
        # P^i_j x^k is the binomial coefficient (k, 2^i / spacing) times a power of x.
        digit, step = (1 << i) // spacing, int(GENERATOR_DEGREE[bit]) // spacing
        if operator := {
            k - low: 1 << (k + step - low) for k in powers if k & digit and k + step <= high
        }:
            actions[bit] = operator
    degrees = tuple(spacing * k for k in powers)
    names = tuple(f"x{degree}" for degree in degrees)
    return Module(_projective_name(field, low, high), degrees, names, actions)
