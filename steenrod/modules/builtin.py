"""The modules that are known by name."""

import re
from dataclasses import replace

from steenrod.algebra.monomials import GENERATOR_DEGREE, GENERATORS
from steenrod.errors import InputError
from steenrod.modules.algebras import a_profile, e_profile
from steenrod.modules.builder import ModuleBuilder
from steenrod.modules.module import Module, check_size

# The degree of each cell, and each (source, target) pair of degrees that a Sq^(2^k) joins.
_DIAGRAMS: dict[str, tuple[list[int], list[tuple[int, int]]]] = {
    "S_2": ([0], []),
    "C2": ([0, 1], [(0, 1)]),
    "Ceta": ([0, 2], [(0, 2)]),
    "Cnu": ([0, 4], [(0, 4)]),
    "Csigma": ([0, 8], [(0, 8)]),
    "Joker": ([0, 1, 2, 3, 4], [(0, 1), (3, 4), (0, 2), (1, 3), (2, 4)]),
    "QuestionMark": ([0, 1, 3], [(0, 1), (1, 3)]),
}
_QUOTIENTS = {"HZ": a_profile(0), "ku": e_profile(1), "ko": a_profile(1), "tmf": a_profile(2)}
_ALIASES = {"S": "S_2", "S0": "S_2", "sphere": "S_2", "question_mark": "QuestionMark"}
_SPELLINGS = {name.lower(): name for name in (*_DIAGRAMS, *_QUOTIENTS)} | {
    alias.lower(): name for alias, name in _ALIASES.items()
}
_CELL_SPACING = {"R": 1, "C": 2, "H": 4}
_NUMBER = "[m-]?[0-9]{1,9}"
_PROJECTIVE = re.compile(rf"([RCH])P(?:_?({_NUMBER})_|_)?({_NUMBER}|inf)", re.IGNORECASE)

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
    "RP_inf": "for `actors tensor` only, like CP_inf and RPm1_inf",
}


def builtin_module(name: str, through: int | None = None) -> Module | None:
    """The module of that name, if there is one. An infinite one is cut off above `through`."""
    if match := _PROJECTIVE.fullmatch(name):
        low, high = (
            None if end == "inf" else int(end.replace("m", "-"))
            for end in ((match[2] or "1").lower(), match[3].lower())
        )
        assert low is not None
        return projective_space(match[1].upper(), low, high, through).renamed(name)
    known = _SPELLINGS.get(name.lower())
    if known in _QUOTIENTS:
        return replace(_diagram("S_2"), name=known, profile=_QUOTIENTS[known], induced=True)
    return _diagram(known) if known else None


def _diagram(name: str) -> Module:
    degrees, edges = _DIAGRAMS[name]
    builder = ModuleBuilder([(f"x{degree}", degree) for degree in degrees])
    for low, high in edges:
        builder.act([high - low], degrees.index(low), [degrees.index(high)], "")
    return builder.build(name)


class InfiniteModuleError(InputError):
    """A module with no top cell was named where a finite one is needed."""


def projective_space(field: str, low: int, high: int | None, through: int | None = None) -> Module:
    """The classes x^low to x^high in the cohomology of RP, CP or HP. None is infinity."""
    spacing = _CELL_SPACING[field]
    if high is None:
        if through is None:
            example = f"{field}P{low}_{max(low, 0) + 60}".replace("-", "m")
            raise InfiniteModuleError(
                f"this {field}P has infinitely many cells: use `actors tensor`, or a skeleton such "
                f"as {example}, which has the same Ext in the stems below its top cell"
            )
        high = max(low, through // spacing)
    if high < low:
        raise InputError(f"the top cell x^{high} of {field}P lies below its bottom cell x^{low}")
    check_size(high - low + 1, spacing * low, spacing * high)
    powers = range(low, high + 1)
    actions = {}
    for bit, (s, _) in enumerate(GENERATORS):
        # P^s_t x^j is the binomial coefficient (j, 2^s / spacing) times a power of x.
        digit, step = (1 << s) // spacing, int(GENERATOR_DEGREE[bit]) // spacing
        if operator := {
            j - low: 1 << j + step - low for j in powers if j & digit and j + step <= high
        }:
            actions[bit] = operator
    degrees = tuple(spacing * j for j in powers)
    name = f"{field}P{low}_{high}".replace("-", "m")
    return Module(name, degrees, tuple(f"x{degree}" for degree in degrees), actions)
