"""Operations, actions and relations as people write them, such as "Sq2 a = b + c".

The notation is that of sseq's module files. It also allows what Sage prints, such as "Sq(2)*a".
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from steenrod.algebra.monomials import MAX_DEGREE, SLOTS, to_exponents, to_word
from steenrod.errors import InputError, whole_number
from steenrod.modules.algebras import generator_name
from steenrod.modules.messages import first_few, quoted
from steenrod.modules.operators import monomial_degree, slot_times

# A basis element of a free module: the number of a generator, and a monomial.
BasisElement = tuple[int, int]
# A sum of basis elements of one degree, which is set to zero.
Relation = frozenset[BasisElement]

_MAX_PRODUCT_DEGREE = 255
_TIMES = "*·⋅"
_INTEGER = re.compile(r"[-+]?[0-9]{1,18}")
_COEFFICIENT = re.compile(rf"\s*({_INTEGER.pattern})(?![0-9])[\s{_TIMES}]*")
_INDEX = r"\s*(?:\{[0-9]{1,6}\}|[0-9]{1,6})"
_OPERATION = re.compile(
    rf"""(?:
        (?:Sq|P)\s*\((?P<exponents>\s*(?:[0-9]{{1,6}}\s*(?:,\s*|(?=\))))*)\)
      | P\s*\^(?P<power>{_INDEX})\s*_(?P<slot>{_INDEX})
      | (?:Sq|P)\s*\^?(?P<square>{_INDEX})
      | Q\s*_?(?P<primitive>{_INDEX})
      | b
    )(?![0-9])\s*(?:[{_TIMES}]\s*)?""",
    re.VERBOSE | re.IGNORECASE,
)


class UnknownGeneratorError(InputError):
    """A name is not that of any generator or cell."""


class WrittenTerm(NamedTuple):
    """A coefficient mod 2, times a product of monomials, times a generator given by its number."""

    coefficient: int
    monomials: list[int]
    generator: int


class WrittenAction(NamedTuple):
    """The statement that a product of monomials sends the cell `source` to a sum of `targets`."""

    monomials: list[int]
    source: int
    targets: list[int]


def parse_integer(text: str) -> int | None:
    """The integer that the text spells, or None."""
    return int(text) if _INTEGER.fullmatch(text.strip()) else None


def checked_cells(cells: Mapping[str, int], what: str = "degree") -> dict[str, int]:
    """The degree, or another number, of each cell that a Python user has named."""
    if not isinstance(cells, Mapping) or not all(isinstance(label, str) for label in cells):
        raise InputError('the cells must map names to whole numbers, as in {"a": 0, "b": 1}')
    numbers = {
        checked_name(label): whole_number(number, f"the {what} of {label}")
        for label, number in cells.items()
    }
    if len(numbers) < len(cells):
        raise InputError("two cells have names that differ only in the spaces around them")
    return numbers


def action_lines(actions: Iterable[str]) -> list[str]:
    """The actions that a Python user has given, as a list or as the lines of one text."""
    lines = map(str, actions.splitlines() if isinstance(actions, str) else actions)
    return list(filter(str.strip, lines))


def checked_name(label: str) -> str:
    """The name of a cell or a generator, without the spaces around it. It must be one word."""
    if len(label.split()) != 1 or not label.strip().isprintable():
        raise InputError(f"{quoted(label)} cannot name a generator: a name is one word")
    return label.strip()


def operation_name(monomial: int) -> str:
    """The name of a monomial, such as Sq3, P^0_2 or Sq(1,1)."""
    if monomial.bit_count() == 1:
        return generator_name(monomial.bit_length() - 1)
    exponents = to_exponents(monomial)
    return f"Sq{monomial}" if len(exponents) < 2 else f"Sq({','.join(map(str, exponents))})"


def parse_operation(text: str) -> list[int]:
    """The monomials of a product such as `Sq2 Sq1`, `P(1, 1)` or `P^1_2`, leftmost first."""
    monomials, position, text = [], 0, text.strip()
    while position < len(text):
        match = _OPERATION.match(text, position)
        if not match:
            raise InputError(
                f"{quoted(text)} is not an operation: write Sq2, P^1_2, Q_1 or P(1, 2)"
            )
        monomials.append(to_word(_exponents(match)))
        position = match.end()
    return monomials


def _exponents(match: re.Match[str]) -> list[int]:
    """The r_j of the monomial Sq(r_1, r_2, ...) that `_OPERATION` has matched."""
    numbers = [int(digits) for digits in re.findall("[0-9]+", match[0])]
    if match.lastgroup in ("exponents", "square"):
        return numbers
    # Q_n is P^0_(n+1), and the Bockstein b is Q_0.
    power, slot = numbers if match.lastgroup == "slot" else (0, sum(numbers) + 1)
    if slot < 1:
        raise InputError(f"in {match[0].strip()} the lower index must be at least 1")
    if power + slot > SLOTS:
        raise InputError(f"{match[0].strip()} is past the limit of degree {MAX_DEGREE}")
    return [0] * (slot - 1) + [1 << power]


class NamedGenerators:
    """The generators that one file names, and a reader for the sums that are written with them.

    A generator's number is its place in `degrees`, which maps each name to its degree. The
    generators of a finite module are its cells.
    """

    def __init__(self, degrees: dict[str, int]) -> None:
        self.degrees = degrees
        self._degree_of = list(degrees.values())
        self._numbers = {name: number for number, name in enumerate(degrees)}
        self._signs_in_names = {sign for sign in "+=" if any(sign in name for name in degrees)}
        self._longest_name = max(map(len, degrees), default=0)

    def number(self, name: str) -> int:
        """The number of the generator with this name."""
        if name not in self._numbers:
            known = first_few(self._numbers, 8)
            raise UnknownGeneratorError(
                f"unknown generator {quoted(name)}: the generators are {known}"
            )
        return self._numbers[name]

    def action(self, text: str) -> WrittenAction:
        """Read an action such as "Sq2 a = b + c"."""
        sides = self._split(text, "=")
        operation, source = self._split_off_generator(sides[0]) if len(sides) == 2 else ("", 0)
        if not operation.strip():
            raise InputError(f'{quoted(text)} is not an action such as "Sq1 x0 = x1"')
        monomials = parse_operation(operation)
        if sides[1].strip() == "0":
            if self.degrees.get("0") == self._degree(WrittenTerm(1, monomials, source)):
                raise InputError('"0" could be zero or the generator of that name: rename it')
            return WrittenAction(monomials, source, [])
        terms = []
        for summand in self._summands(sides[1]):
            before, target = self._split_off_generator(summand)
            coefficient, rest = _split_off_coefficient(before)
            if rest.strip():
                raise InputError(f"{quoted(summand.strip())} is not a generator: join a sum with +")
            terms.append((coefficient, target))
        return WrittenAction(monomials, source, as_targets(terms))

    def relation(self, text: str) -> Relation:
        """Read a sum that is zero, such as "Sq8 x + Sq1 y", or two sums that are equal."""
        sides = self._split(text, "=")
        if len(sides) > 2:
            raise InputError(f"{quoted(text)} has more than one =")
        sums = [side for side in sides if side.strip() != "0" or "0" in self._numbers]
        summands = (summand for side in sums for summand in self._summands(side))
        return self.sum_of([term for summand in summands for term in self._terms(summand)])

    def sum_of(self, terms: Sequence[WrittenTerm]) -> Relation:
        """Multiply out some terms of one degree in the Milnor basis, and add them."""
        degrees = sorted(set(map(self._degree, terms)))
        if len(degrees) > 1:
            raise InputError(
                f"wrong degree: the relation has terms in degrees {degrees[0]} and {degrees[-1]}"
            )
        total: set[BasisElement] = set()
        for term in terms:
            if term.coefficient:
                total ^= {(term.generator, monomial) for monomial in _multiplied(term.monomials)}
        return frozenset(total)

    def _degree(self, term: WrittenTerm) -> int:
        return self._degree_of[term.generator] + sum(map(monomial_degree, term.monomials))

    def _split(self, text: str, sign: str) -> list[str]:
        """Split at a sign. If some name holds that sign, only one between spaces counts."""
        if sign in self._signs_in_names:
            return re.split(rf"\s{re.escape(sign)}\s", text)
        return text.split(sign)

    def _summands(self, text: str) -> Iterator[str]:
        """The parts of a sum. A sum of operations in parentheses stays with its generator."""
        unclosed: list[str] = []
        for part in self._split(re.sub(r"(?<=\S)\s+-\s", " + ", text), "+"):
            if unclosed or part.lstrip().startswith("("):
                unclosed.append(part)
                part = "+".join(unclosed)
                if part.count("(") > part.count(")") and part.strip() not in self._numbers:
                    continue
            unclosed = []
            yield part
        if unclosed:
            raise InputError(f"a parenthesis in {quoted(text.strip())} is not closed")

    def _terms(self, summand: str) -> Iterator[WrittenTerm]:
        """The one term in "Sq2 x", or the two in "(Sq(3) + Sq(0,1))*x"."""
        before, generator = self._split_off_generator(summand)
        bracketed = re.fullmatch(rf"\((.*)\)[\s{_TIMES}]*", before.strip())
        for operation in bracketed[1].split("+") if bracketed else [before]:
            coefficient, rest = _split_off_coefficient(operation)
            yield WrittenTerm(coefficient, parse_operation(rest), generator)

    def _split_off_generator(self, text: str) -> tuple[str, int]:
        """What stands before the generator at the end of a term, and that generator's number.

        A name may itself hold * or parentheses, so the longest name that fits is the one meant.
        """
        text = text.strip()
        if not text:
            raise InputError("a term is missing")
        last_word = text.rsplit(maxsplit=1)[-1]
        first = len(text) - len(last_word)
        for start in range(max(first, len(text) - self._longest_name - 2), len(text)):
            name = text[start:]
            if name in self._numbers and (start == first or text[start - 1] in f"{_TIMES})"):
                return text[:start], self._numbers[name]
            if name[0] + name[-1] == "()" and name[1:-1] in self._numbers:  # as in Sq2(x)
                return text[:start], self._numbers[name[1:-1]]
        return "", self.number(last_word)


def as_targets(terms: Sequence[tuple[int, int]]) -> list[int]:
    """The cells of a sum of (coefficient, cell) pairs, where two equal cells cancel.

    A cell with an even coefficient is listed twice, so that its degree is still checked.
    """
    return [cell for coefficient, cell in terms for _ in range(1 if coefficient % 2 else 2)]


def _split_off_coefficient(text: str) -> tuple[int, str]:
    """The number at the start of a term mod 2, which is 1 if there is none, and the rest."""
    match = _COEFFICIENT.match(text)
    return (int(match[1]) % 2, text[match.end() :]) if match else (1, text)


def _multiplied(monomials: list[int]) -> set[int]:
    """The terms of a product of monomials in the Milnor basis."""
    if sum(map(monomial_degree, monomials)) > _MAX_PRODUCT_DEGREE and len(monomials) > 1:
        raise InputError(f"a product of operations may have degree at most {_MAX_PRODUCT_DEGREE}")
    terms = set(monomials[-1:] or [0])
    for monomial in reversed(monomials[:-1]):
        *others, r = to_exponents(monomial) or (0,)
        if any(others):
            raise InputError("only the last factor of a product may have several nonzero entries")
        factors, terms = terms, set()
        for factor in factors:
            terms.symmetric_difference_update(slot_times(r, len(others) + 1, factor))
    return terms
