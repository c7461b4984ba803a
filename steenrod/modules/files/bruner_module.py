"""The module definition files of Bruner's ext, which hold nothing but integers.

First come the number of cells and their degrees. Then each record `g r k g1 ... gk` says that
Sq^r g = g1 + ... + gk.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from steenrod.algebra.monomials import MAX_DEGREE
from steenrod.algebra.profile import Profile
from steenrod.errors import InputError
from steenrod.linalg.span import set_bits
from steenrod.modules.limits import check_size
from steenrod.modules.listed_actions import ListedActions
from steenrod.modules.messages import note, quoted
from steenrod.modules.module import Module
from steenrod.modules.notation import parse_integer


class RecordWithCoefficients(NamedTuple):
    """`g r k c1 g1 ... ck gk`: the operation of degree r sends cell g to c1 g1 + ... + ck gk."""

    line: int
    source: int
    degree: int
    terms: list[tuple[int, int]]


class _IntegerStream:
    """The integers in a text, in order. `line` is the line of the one that was taken last."""

    def __init__(self, text: str) -> None:
        lines = enumerate(text.split("\n"), 1)
        self._tokens = ((number, token) for number, line in lines for token in line.split())
        self._next = next(self._tokens, None)
        self.line = 1

    @property
    def has_more(self) -> bool:
        return self._next is not None

    def error(self, message: str) -> InputError:
        return InputError(f"line {self.line}: {message}")

    def take(self, what: str, allowed: range | None = None) -> int:
        """The next integer. `what` says what it stands for, in case it is missing or wrong."""
        if self._next is None:
            raise self.error(f"the file ends where {what} should be")
        (self.line, token), self._next = self._next, next(self._tokens, None)
        value = parse_integer(token)
        if value is None:
            raise self.error(f"{what} must be a whole number, not {quoted(token)}")
        if allowed is not None and value not in allowed:
            limits = f"from {allowed[0]} to {allowed[-1]}" if allowed else "one of no cells"
            raise self.error(f"{what} must be {limits}, not {value}")
        return value


def read_bruner(text: str, name: str, over: Profile | None) -> Module:
    """The module in the text of a definition file."""
    numbers = _IntegerStream(text)
    degrees = _read_degrees(numbers)
    cells = range(len(degrees))
    listed = ListedActions((f"g{cell}", degree) for cell, degree in enumerate(degrees))
    squares: set[tuple[int, int]] = set()
    try:
        while numbers.has_more:
            source = numbers.take("the generator that is acted on", cells)
            place = f"line {numbers.line}"
            r = numbers.take("the r of Sq^r", range(MAX_DEGREE + 1))
            if (r, source) in squares:
                raise numbers.error(f"Sq{r} g{source} is given twice")
            squares.add((r, source))
            terms = range(numbers.take("the number of terms", range(len(cells) + 1)))
            targets = [numbers.take(f"a generator in Sq{r} g{source}", cells) for _ in terms]
            listed.act([r], source, targets, place)
    except InputError as error:
        if not _has_coefficients(text):
            raise
        raise InputError(
            f"{error}. Each term seems to have a coefficient, as in a file for an odd prime: "
            "put the prime after the file's name, as in my.def@3"
        ) from None
    module = Module.from_listed(listed, name, over)
    _check_omissions(module, squares)
    return module


def _read_degrees(numbers: _IntegerStream) -> list[int]:
    count = numbers.take("the number of cells")
    if count < 0:
        raise numbers.error("the number of cells must not be negative")
    check_size(count, 0, 0)
    degrees: list[int] = []
    for cell in range(count):
        degrees.append(numbers.take(f"the degree of cell {cell}"))
        if cell and degrees[-1] < degrees[-2]:
            raise numbers.error(
                f"the degrees of the {count} cells must not decrease, "
                f"but {degrees[-1]} follows {degrees[-2]}"
            )
    return degrees


def read_with_coefficients(text: str) -> tuple[list[int], list[RecordWithCoefficients]]:
    """The degrees and the records of a file in the form that is used at odd primes."""
    numbers, records = _IntegerStream(text), []
    degrees = _read_degrees(numbers)
    cells = range(len(degrees))
    while numbers.has_more:
        source, line = numbers.take("the generator that is acted on", cells), numbers.line
        degree = numbers.take("the degree of an operation")
        terms = [
            (numbers.take("a coefficient"), numbers.take("a generator", cells))
            for _ in range(numbers.take("the number of terms", range(len(cells) + 1)))
        ]
        records.append(RecordWithCoefficients(line, source, degree, terms))
    return degrees, records


def _has_coefficients(text: str) -> bool:
    try:
        read_with_coefficients(text)
    except InputError:
        return False
    return True


def _nonzero_squares(module: Module) -> list[tuple[int, int]]:
    """Each r and cell for which Sq^r is in the module's algebra, and is nonzero on the cell."""
    squares = range(1, module.top - module.bottom + 1)
    return [
        (r, cell) for r in squares if not r & ~module.profile.mask for cell in module.operator(r)
    ]


def _check_omissions(module: Module, listed: set[tuple[int, int]]) -> None:
    """Refuse a file that leaves out a nonzero Sq^r, since in this format that means zero.

    A file that lists only powers of 2 cannot mean that, and gets a note.
    """
    omitted = [pair for pair in _nonzero_squares(module) if pair not in listed]
    if not omitted:
        return
    r, cell = min(omitted)
    image = " + ".join(f"g{target}" for target in set_bits(module.operator(r)[cell]))
    finding = f"Sq{r} g{cell} is not listed, but the Adem relations make it {image}"
    if any(r.bit_count() > 1 for r, _ in listed):
        raise InputError(f"{finding}: this format lists every nonzero Sq^r")
    note(f"{finding}. The file lists only powers of 2, so the other squares were derived.")


def write_bruner(module: Module) -> str:
    """The text of a definition file, which lists every nonzero Sq^r."""
    images = (
        (cell, r, list(set_bits(module.operator(r)[cell]))) for r, cell in _nonzero_squares(module)
    )
    return bruner_text(module.degrees, ([g, r, len(image), *image] for g, r, image in images))


def bruner_text(degrees: Sequence[int], records: Iterable[list[int]]) -> str:
    """The text of a file with these cells and records, at any prime."""
    lines = [len(degrees)], degrees, [], *sorted(records)
    return "\n".join(" ".join(map(str, line)) for line in lines).rstrip() + "\n"
