"""The oracle: the textbook Milnor product and a classical minimal resolver, slow and obvious.

No mathematics is shared with the product. A monomial is a tuple of exponents without trailing
zeros, and a vector is a Python integer. `heights` is a profile: r_t < 2^heights[t - 1], zero past
its end; None is the whole Steenrod algebra.
"""

from functools import cache
from itertools import product as cartesian
from math import comb

import numpy as np

from steenrod.algebra.monomials import to_word
from steenrod.errors import ResidualError
from steenrod.resolution.finished import InMemory


def trimmed(exponents):
    exponents = list(exponents)
    while exponents and not exponents[-1]:
        exponents.pop()
    return tuple(exponents)


def degree(monomial):
    return sum(r * (2**t - 1) for t, r in enumerate(monomial, 1))


@cache
def basis(total, heights=None):
    """The monomials of one degree, ascending by last exponent, then by the one before."""

    def fill(left, slot):
        if slot == 0:
            yield from [()] if left == 0 else []
            return
        for r in range(left // (2**slot - 1) + 1):
            if heights is None or r < 2 ** (heights[slot - 1] if slot <= len(heights) else 0):
                yield from ((*rest, r) for rest in fill(left - r * (2**slot - 1), slot - 1))

    return tuple(map(trimmed, fill(total, total.bit_length()))) if total >= 0 else ()


@cache
def _rows(total, columns):
    """Every (x_0, ..., x_columns) with the sum of 2^j x_j equal to the total."""
    if columns == 0:
        return [(total,)]
    return [
        (*rest, x)
        for x in range(total // 2**columns + 1)
        for rest in _rows(total - x * 2**columns, columns - 1)
    ]


@cache
def product(left, right):
    """Sq(left) Sq(right) as a set of monomials, by Milnor's formula."""
    result = set()
    for rows in cartesian(*(_rows(r, len(right)) for r in left)):
        top = [s - sum(row[j] for row in rows) for j, s in enumerate(right, 1)]
        if any(x < 0 for x in top):
            continue
        sums, coefficient = [0] * (len(left) + len(right) + 1), 1
        for i, row in enumerate([(0, *top), *rows]):
            for j, x in enumerate(row):
                sums[i + j] += x
                coefficient *= comb(sums[i + j], x)
        if coefficient % 2:
            result ^= {trimmed(sums[1:])}
    return frozenset(result)


class Span:
    """A subspace that remembers how each of its vectors was made."""

    def __init__(self):
        self.rows = {}

    def reduce(self, vector, origin=0):
        while vector and vector.bit_length() in self.rows:
            row, row_origin = self.rows[vector.bit_length()]
            vector, origin = vector ^ row, origin ^ row_origin
        return vector, origin

    def add(self, vector, origin=0):
        vector, origin = self.reduce(vector, origin)
        if vector:
            self.rows[vector.bit_length()] = vector, origin
        return vector, origin


def trivial_action(monomial, cell):
    return []


class Resolution:
    """The minimal resolution of a finite module over n <= stem, s <= max_s. Default: the sphere.

    `cells` lists the module's degrees, ascending. `action(monomial, cell)` lists the cells in the
    image, for any monomial but the unit. An element of F_s is a set of (generator, monomial), and
    one of the module, which is F_(-1), a set of (cell, ()). `degrees[s]` holds the degree of each
    generator and `d[s]` its differential.
    """

    def __init__(self, stem, max_s=None, cells=(0,), action=trivial_action, heights=None):
        self.stem, self.max_s = stem, stem // 2 + 2 if max_s is None else max_s
        self.action, self.heights = action, heights and tuple(heights)
        self.bottom = min(cells, default=0)
        self.degrees, self.d = {-1: list(cells)}, {}
        self._eliminated = {}
        for s in range(self.max_s + 1):
            self.degrees[s], self.d[s] = [], []
            for t in range(self.bottom + s, stem + s + 1):
                self._step(s, t)

    def basis(self, s, t):
        if s == -1:
            return [(cell, ()) for cell, e in enumerate(self.degrees[-1]) if e == t]
        return [(g, r) for g, e in enumerate(self.degrees[s]) for r in basis(t - e, self.heights)]

    def act(self, s, monomial, element):
        """A monomial times an element of F_s."""
        result = set()
        for g, r in element:
            if s >= 0 or not monomial:
                result ^= {(g, term) for term in product(monomial, r)}
            else:
                result ^= {(int(cell), ()) for cell in self.action(monomial, g)}
        return result

    def apply(self, s, values, element):
        """The linear map into F_s with the given values on generators, applied to an element."""
        result = set()
        for g, r in element:
            result ^= self.act(s, r, values[g])
        return result

    def boundary(self, s, element):
        return self.apply(s - 1, self.d[s], element)

    def solve(self, s, t, element):
        """Some u in F_s, of degree t, whose boundary is the element."""
        index = {term: i for i, term in enumerate(self.basis(s - 1, t))}
        rest, origin = self._eliminate(s, t)[0].reduce(sum(1 << index[x] for x in element))
        if rest:
            raise ResidualError("not a boundary")
        return _terms(self.basis(s, t), origin)

    def _eliminate(self, s, t):
        """The image and the kernel of d on the generators so far."""
        source = self.basis(s, t)
        if (s, t, len(source)) not in self._eliminated:
            index = {term: i for i, term in enumerate(self.basis(s - 1, t))}
            image, kernel = Span(), []
            for i, term in enumerate(source):
                row = sum(1 << index[x] for x in self.boundary(s, [term]))
                rest, origin = image.add(row, 1 << i)
                if not rest:
                    kernel.append(origin)
            self._eliminated[s, t, len(source)] = image, kernel
        return self._eliminated[s, t, len(source)]

    def _step(self, s, t):
        target = self.basis(s - 1, t)
        cycles = self._eliminate(s - 1, t)[1] if s else [1 << i for i in range(len(target))]
        hit = Span()
        hit.rows = dict(self._eliminate(s, t)[0].rows)
        for cycle in cycles:
            if hit.add(cycle)[0]:
                self.degrees[s].append(t)
                self.d[s].append(_terms(target, cycle))

    def generators(self, s, t):
        return [g for g, e in enumerate(self.degrees[s]) if e == t]

    def ranks(self):
        """{(n, s): rank}, nonzero only."""
        rows = range(self.max_s + 1)
        return {(t - s, s): self.degrees[s].count(t) for s in rows for t in self.degrees[s]}

    # The rest converts to and from the layout of steenrod/resolution/finished.py.

    def _columns(self, s, t, through):
        """The bit of each basis element, and the length of a row in words."""
        if s == -1:
            cells = self.basis(s, t)
            return {term: i for i, term in enumerate(cells)}, (len(cells) + 63) // 64
        columns, words = {}, 0
        for g, e in enumerate(self.degrees[s]):
            if e <= through:
                block = basis(t - e, self.heights)
                columns.update({(g, r): 64 * words + i for i, r in enumerate(block)})
                words += (len(block) + 63) // 64
        return columns, words

    def to_words(self, s, t, elements, through=None):
        """Elements of F_s in degree t as rows, with blocks for generators through degree t."""
        columns, words = self._columns(s, t, t if through is None else through)
        rows = np.zeros((len(elements), words), np.uint64)
        for row, element in zip(rows, elements, strict=True):
            vector = sum(1 << columns[term] for term in element)
            row[:] = np.frombuffer(vector.to_bytes(8 * words, "little"), np.uint64)
        return rows

    def from_words(self, s, t, rows):
        """The inverse of `to_words`. Rows may stop short, as differentials do."""
        columns = self._columns(s, t, t)[0]
        vectors = [int.from_bytes(row.tobytes(), "little") for row in rows]
        return [{term for term, bit in columns.items() if v >> bit & 1} for v in vectors]

    def finished(self):
        result = InMemory()
        for s in range(self.max_s + 1):
            for t in range(self.bottom + s, self.stem + s + 1):
                values = [self.d[s][g] for g in self.generators(s, t)]
                result.add(s, t, self.to_words(s - 1, t, values, through=t - 1))
        return result

    def lift(self, s, targets):
        """A slow `Engine.lift`."""
        return {
            t: self.to_words(s, t, [self.solve(s, t, y) for y in self.from_words(s - 1, t, rows)])
            for t, rows in targets.items()
        }


def _terms(terms, vector):
    return {term for i, term in enumerate(terms) if vector >> i & 1}


@cache
def sphere(stem, max_s=None):
    """Shared between tests: do not change the result."""
    return Resolution(stem, max_s)


def of_module(module, stem, max_s=None):
    """Resolve one of the product's modules, over its profile."""
    cells = list(module.degrees)

    @cache
    def action(monomial, cell):
        source, target = cells[cell], cells[cell] + degree(monomial)
        if target not in cells:
            return []
        row = module.action(to_word(monomial), source)[cell - cells.index(source)]
        return [cells.index(target) + i for i, bit in enumerate(row) if bit]

    return Resolution(stem, max_s, cells, action, module.profile.heights)
