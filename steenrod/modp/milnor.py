"""Milnor's product of the monomials Q(E) P(R), in plain Python. The resolver does not use it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from math import comb
from numbers import Integral

from steenrod.errors import InputError, whole_number
from steenrod.modp.algebra import word_layout

Terms = Mapping[int, int]  # the nonzero coefficient of each word


def sorting_sign(numbers: Sequence[int]) -> int:
    """The sign of the permutation that sorts some distinct numbers."""
    return (-1) ** sum(a > b for a, b in combinations(numbers, 2))


def _matrices(
    p: int, rows: Sequence[int], columns: tuple[int, ...], sums: tuple[int, ...], weight: int
) -> Iterator[tuple[tuple[int, ...], int]]:
    """Yield the terms of P(rows) P(columns), by filling Milnor's matrix from its last row up.

    `columns` is what the rows so far have left, `sums` holds their antidiagonals, and `weight` is
    the product of their multinomial coefficients.
    """
    if not rows:
        for total, entry in zip(sums, columns, strict=True):
            weight = weight * comb(total + entry, entry) % p
        yield tuple(map(int.__add__, sums, columns)), weight
        return
    i = len(rows)
    partial = [(rows[-1], columns, sums, weight)]
    for j in range(len(columns) - i, -1, -1):
        earlier, partial, n = partial, [], i + j - 1
        for left, rest, diagonals, so_far in earlier:
            for x in range(min(rest[j - 1], left // p**j) + 1) if j else [left]:
                if more := so_far * comb(diagonals[n] + x, x) % p:
                    less = (*rest[: j - 1], rest[j - 1] - x, *rest[j:]) if j else rest
                    added = (*diagonals[:n], diagonals[n] + x, *diagonals[n + 1 :])
                    partial.append((left - x * p**j, less, added, more))
    for _, rest, diagonals, so_far in partial:
        yield from _matrices(p, rows[:-1], rest, diagonals, so_far)


@lru_cache(maxsize=1 << 16)
def monomial_product(prime: int, left: int, right: int) -> Terms:
    """The product of two words."""
    layout = word_layout(prime)
    if layout.degree(left) + layout.degree(right) > layout.max_degree:
        raise InputError(f"a product is past the limit of degree {layout.max_degree}")
    # P(R) Q_k is Q_k P(R) plus the sum over j of Q_(k+j) P(R - p^k e_j).
    moved = [(layout.qs(left), layout.exponents(left))]
    for k in layout.qs(right):
        moved = [
            ((*qs, k + j), tuple(r - prime**k * (t == j) for t, r in enumerate(rows, 1)))
            for qs, rows in moved
            for j in range(layout.slots + 1)
            if k + j not in qs and (j == 0 or rows[j - 1] >= prime**k)
        ]
    total: Counter[int] = Counter()
    columns, zeros = layout.exponents(right), (0,) * layout.slots
    for qs, rows in moved:
        for exponents, coefficient in _matrices(prime, rows, columns, zeros, sorting_sign(qs)):
            total[layout.word(qs, exponents)] += coefficient
    return reduced(prime, total.items())


def reduced(prime: int, terms: Iterable[tuple[int, int]]) -> dict[int, int]:
    """The sum of some (key, coefficient) pairs mod p, without its zeros."""
    total: Counter[int] = Counter()
    for key, coefficient in terms:
        total[key] += coefficient
    return {key: c % prime for key, c in sorted(total.items()) if c % prime}


def product(prime: int, left: Terms, right: Terms) -> Terms:
    """The product of two sums of words."""
    pairs = ((a, b, x * y) for a, x in left.items() for b, y in right.items())
    terms = ((w, c * z) for a, b, c in pairs for w, z in monomial_product(prime, a, b).items())
    return reduced(prime, terms)


def monomial_name(prime: int, word: int) -> str:
    """A monomial as module files spell it, such as "Q_0 P(1, 2)"."""
    layout = word_layout(prime)
    exponents = list(layout.exponents(word))
    while exponents and not exponents[-1]:
        exponents.pop()
    powers = [f"P({', '.join(map(str, exponents))})"] if exponents else []
    return " ".join([*(f"Q_{k}" for k in layout.qs(word)), *powers]) or "1"


@dataclass(frozen=True, eq=False, repr=False)
class ModpElement:
    """An element of the Steenrod algebra at an odd prime, or of A/τ at p = 2. See `P` and `Q`.

    Elements add, subtract and multiply, and a whole number stands for a multiple of the unit.
    """

    prime: int
    words: tuple[tuple[int, int], ...]  # each with its nonzero coefficient, in ascending order

    @classmethod
    def of(cls, prime: int, terms: Iterable[tuple[int, int]]) -> "ModpElement":
        """The sum of some (word, coefficient) pairs."""
        return cls(prime, tuple(reduced(prime, terms).items()))

    @property
    def terms(self) -> dict[tuple[tuple[int, ...], tuple[int, ...]], int]:
        """The nonzero coefficient of each Q(E) P(R), under (E, R). R has no trailing zeros."""
        layout, result = word_layout(self.prime), {}
        for word, coefficient in self.words:
            exponents = layout.exponents(word)
            length = max((t for t, r in enumerate(exponents, 1) if r), default=0)
            result[layout.qs(word), exponents[:length]] = coefficient
        return result

    @property
    def degree(self) -> int | None:
        """The degree of all its terms, or None if it is zero or they differ."""
        degrees = {word_layout(self.prime).degree(word) for word, _ in self.words}
        return degrees.pop() if len(degrees) == 1 else None

    def __eq__(self, other: object) -> bool:
        if isinstance(other, ModpElement):
            return (self.prime, self.words) == (other.prime, other.words)
        return not self - int(other) if isinstance(other, Integral) else NotImplemented

    def __hash__(self) -> int:
        is_number = all(word == 0 for word, _ in self.words)
        return hash(sum(c for _, c in self.words) if is_number else self.words)

    def _words_of(self, other: "ModpElement | int") -> tuple[tuple[int, int], ...]:
        if not isinstance(other, ModpElement):
            return ((0, whole_number(other, "a coefficient")),)
        if other.prime != self.prime:
            raise InputError(f"one element is at p = {self.prime}, and one at p = {other.prime}")
        return other.words

    def __add__(self, other: "ModpElement | int") -> "ModpElement":
        return self.of(self.prime, self.words + self._words_of(other))

    __radd__ = __add__

    def __neg__(self) -> "ModpElement":
        return self * -1

    def __sub__(self, other: "ModpElement | int") -> "ModpElement":
        return -(-self + other)

    def __rsub__(self, other: int) -> "ModpElement":
        return -self + other

    def __pow__(self, exponent: int) -> "ModpElement":
        result, square = self.of(self.prime, [(0, 1)]), self
        for k, bit in enumerate(f"{whole_number(exponent, 'an exponent', 0):b}"[::-1]):
            square = square * square if k else square
            result = result * square if bit == "1" else result
        return result

    def __mul__(self, other: "ModpElement | int") -> "ModpElement":
        terms = product(self.prime, dict(self.words), dict(self._words_of(other)))
        return self.of(self.prime, terms.items())

    def __rmul__(self, other: int) -> "ModpElement":
        return self * other

    def __bool__(self) -> bool:
        return bool(self.words)

    def __repr__(self) -> str:
        names = [(monomial_name(self.prime, word), c) for word, c in self.words]
        terms = (name if c == 1 else f"{c} {name}".removesuffix(" 1") for name, c in names)
        return " + ".join(terms) or "0"


def P(*exponents: int, prime: int) -> ModpElement:
    """The Milnor basis element P(r_1, r_2, ...) at an odd prime, or in A/τ if the prime is 2."""
    checked = [whole_number(r, "an exponent") for r in exponents]
    return ModpElement.of(prime, [(word_layout(prime).word((), checked), 1)])


def Q(*indices: int, prime: int) -> ModpElement:
    """The product of the Milnor primitives Q_k with these indices, in the order given."""
    checked = [whole_number(k, "the index of a Q") for k in indices]
    word = word_layout(prime).word(set(checked))
    sign = sorting_sign(checked) if len(set(checked)) == len(checked) else 0
    return ModpElement.of(prime, [(word, sign)])
