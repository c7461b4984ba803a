"""Which subalgebra each bidegree uses.

The differentials depend on this choice and on nothing else that could vary, so a rule is an integer
formula in the module and the bidegree, and a save records its name. Never edit a released rule:
add one under a new name.
"""

from collections.abc import Callable
from functools import cache

from steenrod.algebra.profile import STEENROD, Profile
from steenrod.errors import InputError
from steenrod.modules.module import Module
from steenrod.resolution.subalgebra import Subalgebra, subalgebra_named

RULE = "horner-3"  # that of a new save

Rule = Callable[[Module, int, int], Subalgebra]


def is_valid_for(module: Module, subalgebra: Subalgebra, s: int, t: int) -> bool:
    """Whether step (s, t) of the module's resolution may use the subalgebra.

    The cofibre of a class in Ext^(i,j) has one more cell, in degree j and filtration i - 1.
    """
    if (killed := module.killed) and s >= killed.s and t - s >= killed.t - killed.s:
        is_valid_there = subalgebra.is_valid(s - killed.s + 1, t, killed.t, killed.t)
        return is_valid_there and subalgebra.is_valid(s, t, module.bottom, module.top)
    return subalgebra.is_valid(s, t, module.bottom, module.top)


def first_valid(*names: str) -> Rule:
    """The rule that takes the first of these that is valid, and otherwise the trivial one."""

    @cache
    def candidates(ambient: Profile) -> list[Subalgebra]:
        return [subalgebra_named(name, ambient) for name in (*names, "trivial")]

    def choose(module: Module, s: int, t: int) -> Subalgebra:
        for subalgebra in candidates(module.profile):
            if is_valid_for(module, subalgebra, s, t):
                break
        return subalgebra

    return choose


_NEAR_LINE = first_valid("F(2)", "A(3)", "A(2)", "A(1)", "F'(3)", "A(0)")
_ELSEWHERE = first_valid("F'(2)", "A(3)", "A(2)", "A(1)", "F(2)", "F'(3)", "A(0)")
_NEAR_VANISHING_LINE = 128  # in stems: so far the matrices of F(2) are small, and it has few levels
_SMALL_ALGEBRA_GENERATORS = 6  # A(2), of dimension 64: filtering costs more than it saves


_FAR_OUT = first_valid("F(2)*", "F'(3)*", "A(1)")
_LAST_STEM_OF_A1 = 300  # further out the matrices of A(1) outgrow a card


def _horner_2(module: Module, s: int, t: int) -> Subalgebra:
    """docs/algorithm.md gives the costs behind these choices."""
    stem = t - s - module.bottom
    if len(module.profile.generators) <= _SMALL_ALGEBRA_GENERATORS:
        return subalgebra_named("trivial", module.profile)
    chosen = (_NEAR_LINE if stem - 2 * s <= _NEAR_VANISHING_LINE else _ELSEWHERE)(module, s, t)
    if chosen.name == "A(1)" and stem > _LAST_STEM_OF_A1 and module.profile == STEENROD:
        return _FAR_OUT(module, s, t)
    return chosen


def bordering(rule: Rule, last_plain_stem: int, *names: str) -> Rule:
    """The rule that follows another, but takes these bordered subalgebras beyond some stem."""
    bordered = [subalgebra_named(name, STEENROD) for name in names]
    in_place_of = {each.plain.name: each for each in bordered}

    def choose(module: Module, s: int, t: int) -> Subalgebra:
        chosen = rule(module, s, t)
        if t - s - module.bottom > last_plain_stem and module.profile == STEENROD:
            return in_place_of.get(chosen.name, chosen)
        return chosen

    return choose


def one_higher(rule: Rule, last_plain_stem: int, *names: str) -> Rule:
    """The rule that follows another, but keeps some finite subalgebras in higher filtrations.

    Beyond `last_plain_stem` it takes the first of them for which `finds_generators` holds.
    """
    finite = [subalgebra_named(name, STEENROD) for name in names]

    def choose(module: Module, s: int, t: int) -> Subalgebra:
        chosen, is_far = rule(module, s, t), t - s - module.bottom > last_plain_stem
        if is_far and module.profile == STEENROD and not module.killed and not chosen.is_on_host:
            return next(
                (each for each in finite if each.finds_generators(s, t, module.top)), chosen
            )
        return chosen

    return choose


RULES: dict[str, Rule] = {
    "horner-2": _horner_2,
    "horner-3": bordering(one_higher(_horner_2, 300, "A(3)", "A(2)"), 300, "A(2):A(3)"),
}
_FOR_LIFTS = first_valid("A(2):A(3)", "F(2)*", "F'(3)*", "A(1)", "A(0)")


def subalgebra_at(module: Module, s: int, t: int, rule: str = RULE) -> Subalgebra:
    if rule not in RULES:
        raise InputError(f"the subalgebra rule {rule!r} is unknown to this version: upgrade")
    if s == 0:
        return subalgebra_named("trivial", module.profile)
    return RULES[rule](module, s, t)


def subalgebra_for_lifts(module: Module, s: int, t: int, rule: str) -> Subalgebra:
    """The subalgebra by which boundaries of degree t are lifted into F_s."""
    chosen = subalgebra_at(module, s, t, rule)
    is_higher = chosen.generators and not is_valid_for(module, chosen, s, t)
    return _FOR_LIFTS(module, s, t) if is_higher else chosen


_IDEALS_FOR_CHECKS = first_valid("F'(2)", "F''(2)", "F'(3)")
_LAST_STEM_OF_PLAIN_CHECKS = 280  # beyond it, a bordered factorisation is the quicker


def subalgebra_for_checks(module: Module, s: int, t: int) -> Subalgebra:
    """A subalgebra with small matrices, whose zero step at (s, t) is right. No sweep follows."""
    profile, stem = module.profile, t - s - module.bottom
    if module.killed or profile != STEENROD:
        return subalgebra_at(module, s, t)
    ideal = _IDEALS_FOR_CHECKS(module, s, t).name
    if ideal in ("F'(2)", "F''(2)"):  # their quotients have dimension at most 4 in each degree
        return subalgebra_named(ideal, profile)
    for name in "A(3)", "A(2):A(3)" if stem > _LAST_STEM_OF_PLAIN_CHECKS else "A(2)":
        if (finite := subalgebra_named(name, profile)).has_no_tor(s, t, module.top):
            return finite
    if ideal != "trivial" and stem - 2 * s > _NEAR_VANISHING_LINE:
        return subalgebra_named(f"{ideal}*", profile)
    return subalgebra_at(module, s, t)
