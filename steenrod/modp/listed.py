"""Actions and relations as people write them, such as "P1 x = 2 y", and the modules they define."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from steenrod.errors import InputError, whole_number
from steenrod.modp.algebra import ModpAlgebra, generator_name, word_layout
from steenrod.modp.grading import q_counts
from steenrod.modp.milnor import monomial_name, reduced
from steenrod.modp.module import ModpModule, check_size
from steenrod.modp.names import full_name, parse_modp_algebra
from steenrod.modp.operators import ModpOperators
from steenrod.modules.messages import first_few, located, quoted
from steenrod.modules.notation import action_lines, checked_cells

_TIMES = r"[\s*·⋅]*"
_INDEX = r"\s*\{?([0-9]{1,6})\}?"
_COEFFICIENT = re.compile(rf"\s*([-+]?)\s*([0-9]{{1,18}})?{_TIMES}")
_OPERATION = re.compile(
    rf"""(?:
        P\s*\((?P<exponents>\s*(?:[0-9]{{1,6}}\s*(?:,\s*|(?=\))))*)\)
      | (?P<generator>P\s*\^{_INDEX}\s*_{_INDEX})
      | (?P<power>P\s*\^?{_INDEX})
      | (?P<square>Sq\s*\^?{_INDEX})
      | (?P<primitive>Q\s*_?{_INDEX})
      | \\?beta | b | β
    )(?![0-9]){_TIMES}""",
    re.VERBOSE | re.IGNORECASE,
)


class ModpTerm(NamedTuple):
    """A coefficient, times a product of monomials, times the generator with some name."""

    coefficient: int
    monomials: list[int]
    name: str


class ListedAction(NamedTuple):
    """The statement that one term is a sum of cells. `place` says where it was made."""

    source: ModpTerm
    image: list[ModpTerm]
    place: str


def parse_operation(prime: int, text: str) -> list[int]:
    """The monomials of a product such as `b P1`, `Q_1 P(1, 1)` or `P^1_2`, leftmost first."""
    layout, monomials, position, text = word_layout(prime), [], 0, text.strip()
    while position < len(text):
        if not (match := _OPERATION.match(text, position)):
            raise InputError(f"{quoted(text)} is not an operation: write b, P3, Q_1 or P(1, 2)")
        numbers, position = list(map(int, re.findall("[0-9]+", match[0]))), match.end()
        if match["square"] and prime != 2:
            raise InputError(f"there is no {match['square']} at p = {prime}: write b or P")
        if match["square"]:
            monomials.append(layout.word([0] * (numbers[0] % 2), [numbers[0] // 2]))
        elif match["generator"]:
            power, slot = min(numbers[0], 64), min(numbers[1], 64)
            if slot < 1:
                raise InputError(f"in {match['generator']} the lower index must be at least 1")
            monomials.append(layout.word((), [0] * (slot - 1) + [prime**power]))
        elif match["power"] or match["exponents"] is not None:
            monomials.append(layout.word((), numbers))
        else:
            monomials.append(layout.word(numbers or [0]))
    return monomials


def parse_sum(prime: int, text: str, names: Mapping[str, int]) -> list[ModpTerm]:
    """The terms of a sum such as "P1 x - 2 b y". `names` has the generators."""
    if text.strip() == "0" and "0" not in names:
        return []
    has_signs = any(sign in name for name in names for sign in "+-")
    terms = []
    for part in re.split(
        r"\s(?=[-+]\s)" if has_signs else r"(?<=[^-+\s])\s*(?=[-+])", text.strip()
    ):
        # A name may itself hold * or digits, so the longest that fits is the one meant.
        word = part.split()[-1] if part.split() else ""
        endings = (
            word[i:] for i in range(len(word)) if re.fullmatch(r".*[*·⋅)]|[-+0-9]*", word[:i])
        )
        if (name := next((ending for ending in endings if ending in names), None)) is None:
            raise InputError(
                f"unknown generator {quoted(word)}: the generators are {first_few(names, 8)}"
            )
        before = re.sub(r"^\s*\+", "", part.rstrip()[: -len(name)])
        factor = _COEFFICIENT.match(before)
        assert factor is not None
        operation = parse_operation(prime, before[factor.end() :])
        terms.append(ModpTerm(int(factor[1] + (factor[2] or "1")) % prime, operation, name))
    return terms


def parse_equation(prime: int, text: str, names: Mapping[str, int]) -> list[list[ModpTerm]]:
    """The terms on each side of a text that has at most one =."""
    sides = re.split(r"\s=\s" if any("=" in name for name in names) else "=", text)
    if len(sides) > 2:
        raise InputError(f"{quoted(text)} has more than one =")
    return [parse_sum(prime, side, names) for side in sides]


def parse_action(prime: int, text: str, names: Mapping[str, int], place: str) -> ListedAction:
    with located(place):
        left, *right = parse_equation(prime, text, names)
        is_plain = len(left) == 1 and left[0].monomials and left[0].coefficient
        if not right or not is_plain or any(term.monomials for term in right[0]):
            raise InputError(f'{quoted(text)} is not an action such as "b x0 = x1"')
    return ListedAction(left[0], right[0], place)


def check_degrees(
    algebra: ModpAlgebra, terms: Sequence[ModpTerm], names: Mapping[str, int]
) -> None:
    """Refuse a sum whose terms have different degrees, or an operation outside the algebra."""
    degrees = {names[term.name] + sum(map(algebra.layout.degree, term.monomials)) for term in terms}
    if len(degrees) > 1:
        raise InputError(
            f"wrong degree: at p = {algebra.prime} there are terms in degrees {min(degrees)} and "
            f"{max(degrees)}"
        )
    for word in (word for term in terms for word in term.monomials):
        if not algebra.has_monomial(word):
            raise InputError(f"{monomial_name(algebra.prime, word)} is not in {full_name(algebra)}")


def listed_module(
    name: str,
    algebra: ModpAlgebra,
    cells: Mapping[str, int],
    actions: Iterable[ListedAction],
    weights: Mapping[str, int] | None = None,
) -> ModpModule:
    """The module with these cells and actions, if they define one.

    An indecomposable acts as zero wherever it is not listed. Any other action is only checked.
    """
    p, names, actions = algebra.prime, sorted(cells, key=cells.__getitem__), list(actions)
    degrees, numbers = [cells[name] for name in names], {name: i for i, name in enumerate(names)}
    check_size(p, len(cells), min(degrees, default=0), max(degrees, default=0))
    given: dict[int, dict[int, Mapping[int, int]]] = {g.word: {} for g in algebra.indecomposables}
    images = []
    for source, image, place in actions:
        with located(place):
            check_degrees(algebra, [source, *image], cells)
        scale = pow(source.coefficient, -1, p)
        images.append(reduced(p, [(numbers[x.name], scale * x.coefficient) for x in image]))
        if len(source.monomials) == 1 and source.monomials[0] in given and images[-1]:
            given[source.monomials[0]].setdefault(numbers[source.name], images[-1])
    operators = ModpOperators(algebra, degrees, given)
    operators.derive()
    for left, right, cell in operators.failures():
        raise InputError(
            f"the Adem relations fail on {names[cell]}: {monomial_name(p, left)} times "
            f"{monomial_name(p, right)} does not act as its expansion in the Milnor basis does"
        )
    for (source, _, place), stated in zip(actions, images, strict=True):
        found = operators.of_product(source.monomials).get(numbers[source.name], {})
        if found != stated:
            with located(place):
                term = " ".join(
                    [*(monomial_name(p, word) for word in source.monomials), source.name]
                )
                raise InputError(f"{term}: the other actions make this {spelled_sum(found, names)}")
    acting = {word: operator for word, operator in operators.actions.items() if operator}
    return with_weights(ModpModule(name, algebra, tuple(degrees), tuple(names), acting), weights)


def modp_module(
    cells: Mapping[str, int],
    actions: Iterable[str] = (),
    *,
    prime: int,
    over: str | None = None,
    weights: Mapping[str, int] | None = None,
    name: str = "M",
) -> ModpModule:
    """Build and check a module, as in `modp_module({"x": 0, "y": 4}, ["P1 x = y"], prime=3)`.

    `cells` gives the degree of each name. An indecomposable that is not listed acts as zero. The
    prime 2 means A/τ, over which some of the cells may be given `weights`.
    """
    algebra = parse_modp_algebra(over or "A", whole_number(prime, "the prime"))
    degrees, given = checked_cells(cells), checked_cells(weights or {}, "weight")
    if unknown := given.keys() - degrees.keys():
        raise InputError(f"{quoted(min(unknown))} has a weight, but is not a cell")
    lines = [parse_action(algebra.prime, x, degrees, quoted(x)) for x in action_lines(actions)]
    return listed_module(name, algebra, degrees, lines, given)


def with_weights(module: ModpModule, given: Mapping[str, int] | None) -> ModpModule:
    """Over A/τ, give every cell a weight, which follows from that of any cell that it is joined to.

    If none is given and all cells are joined, the bottom cell has the weight 0.
    """
    if not module.algebra.is_motivic:
        if given:
            raise InputError(f"a module over {full_name(module.algebra)} has no weights")
        return module
    found = q_counts(module.algebra, module.degrees, module.actions)
    return replace(module, weights=joined_weights(module.cell_names, module.degrees, found, given))


def joined_weights(
    names: Sequence[str],
    degrees: Sequence[int],
    found: tuple[list[int], list[int]] | None,
    given: Mapping[str, int] | None,
) -> tuple[int, ...]:
    """The weights of some cells, from what `q_counts` has `found` and the weights of a few."""
    if found is None:
        raise InputError(
            "the cells can have no weights: Sq1 keeps the weight and Sq2 raises it by 1"
        )
    given = given or dict.fromkeys(names[:1], 0)
    cells = list(zip(names, degrees, *found, strict=False))
    offsets = {summand: 2 * given[name] - t + c for name, t, c, summand in cells if name in given}
    weights = []
    for name, t, c, summand in cells:
        if summand not in offsets:
            raise InputError(f'{name} needs a weight under "weights": no action gives it one')
        weights.append((t - c + offsets[summand]) // 2)
        if given.get(name, weights[-1]) != weights[-1]:
            raise InputError(
                f"the weight of {name} is {given[name]}, but the actions make it {weights[-1]}"
            )
    return tuple(weights)


def spelled_sum(vector: Mapping[int, int], names: Sequence[str]) -> str:
    """A sum of cells. One that is named 0 gets a coefficient, so that it is not taken for zero."""
    terms = (
        names[k] if c == 1 and names[k] != "0" else f"{c} {names[k]}" for k, c in vector.items()
    )
    return " + ".join(terms) or "0"


def spelled_modp_actions(module: ModpModule, for_sseq: bool = False) -> list[str]:
    """A line such as "P1 a = 2 b" for each nonzero action of an indecomposable."""
    lines, names, p = [], module.cell_names, module.prime
    for g in module.algebra.indecomposables:
        name = generator_name(g, p)
        if for_sseq:  # it knows no Sq over A/τ, and misreads the form P^0_2
            first = "b" if g.is_q else f"P{p ** max(g.power, 0)}"
            name = first if g.slot == 1 else monomial_name(p, g.word)
        for cell, image in sorted(module.actions.get(g.word, {}).items()):
            lines.append(f"{name} {names[cell]} = {spelled_sum(image, names)}")
    return lines
