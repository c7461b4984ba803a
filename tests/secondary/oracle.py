"""The secondary Steenrod algebra as it is defined, one pair of monomials at a time."""

from collections import Counter
from functools import cache
from itertools import combinations
from itertools import product as cartesian
from math import comb

from steenrod.algebra.profile import STEENROD
from steenrod.maps.resolutions import FreeResolution
from steenrod.secondary.induced import terms_over_a
from tests import naive


def minus(monomial, *taken):
    """Take c from slot i for each (c, i). Slot 0 is bottomless, and None is zero."""
    exponents = [0, *monomial, *[0] * 12]
    for count, slot in taken:
        exponents[slot] -= count
    return naive.trimmed(exponents[1:]) if min(exponents[1:]) >= 0 else None


def times(left, right):
    """The product in A of two sets of monomials."""
    result = set()
    for a, b in cartesian(left, right):
        if a is not None and b is not None:
            result ^= naive.product(a, b)
    return result


@cache
def product_in_b0(left, right):
    """Keys (None, T) count Sq(T) mod 4, and keys ((k, l), T) count Y_(k,l) Sq(T) mod 2."""
    result = Counter()
    for rows in cartesian(*(naive._rows(r, len(right)) for r in left)):
        top = [s - sum(row[j] for row in rows) for j, s in enumerate(right, 1)]
        if min(top, default=0) >= 0:
            sums, coefficient = [0] * (len(left) + len(right) + 1), 1
            for i, row in enumerate([(0, *top), *rows]):
                for j, x in enumerate(row):
                    sums[i + j] += x
                    coefficient *= comb(sums[i + j], x)
            result[None, naive.trimmed(sums[1:])] += coefficient
    for k in range(len(right)):
        for m, n in combinations(range(len(left) + 1), 2):
            a, b = minus(left, (2**k, m), (2**k, n)), minus(right, (1, k + 1))
            result.update(((m + k, n + k), term) for term in times([a], [b]))
    return result


@cache
def a_function(monomial, y):
    """A(Sq(monomial), Y_y), or A(Sq(monomial), 2) if y is None."""
    if y is None:
        return times([minus(monomial, (1, 1))], [()])
    result = set()
    for i, j in cartesian(range(len(monomial) + 1), repeat=2):
        if i + y[0] >= j + y[1]:
            front = minus((), (-1, i + y[0]), (-1, j + y[1]))
            result ^= times([front], [minus(monomial, (2 ** y[0], i), (2 ** y[1], j))])
    return result


def composite(element, images):
    """In B0, the image of an element under a map: {(target, y, monomial): coefficient}."""
    total = Counter()
    for middle, left in element:
        for target, right in images[middle]:
            for (y, term), count in product_in_b0(left, right).items():
                total[target, y, term] += count
    return +Counter({key: count % (2 if key[1] else 4) for key, count in total.items()})


def secondary_term(element, composites):
    """The sum of A(a_x, c_x). Of a coefficient mod 4, only the high bit is used."""
    result = set()
    for middle, left in element:
        for (target, y, right), count in composites[middle].items():
            if y or count >= 2:
                result ^= {(target, term) for term in times(a_function(left, y), [right])}
    return result


def d2(resolution, seed=None):
    """{(s, t): matrix} wherever source and target are nonzero. `seed[x]` is h of x in F_2."""
    degrees, d = resolution.degrees, resolution.d
    h = {2: [(seed or {}).get(x, set()) for x in range(len(degrees[2]))]}
    for s in range(3, resolution.max_s + 1):
        inside = [g for g, t in enumerate(degrees[s]) if t - s < resolution.stem]
        below = [composite(element, d[s - 2]) for element in d[s - 1]]
        assert all(y or count == 2 for c in below for (_, y, _), count in c.items())
        h[s] = []
        for g in inside:
            boundary = resolution.apply(s - 3, h[s - 1], d[s][g]) ^ secondary_term(d[s][g], below)
            h[s].append(resolution.solve(s - 2, degrees[s][g] - 1, boundary))
    return {
        (s, t): [
            [int((x, ()) in h[s + 2][g]) for g in targets] for x in resolution.generators(s, t)
        ]
        for s in range(resolution.max_s - 1)
        for t in set(degrees[s])
        if (targets := resolution.generators(s + 2, t + 1))
    }


def terms_of(resolution, backend, kernels):
    """The product's `SecondaryTerms` of a naive resolution."""
    bottom, stems = min(resolution.degrees[0]), [resolution.stem] * (resolution.max_s + 1)
    free = FreeResolution(resolution.finished(), STEENROD, bottom, stems)
    return terms_over_a(free, backend, kernels, resolution.stem - bottom + 3)


def change_of_lift(resolution, terms, s):
    """For each generator of F_s, what the product adds to the oracle's h to get its own."""
    found = terms.change_of_lift(s)
    return [x for t, rows in found.items() for x in resolution.from_words(s - 2, t - 1, rows)]
