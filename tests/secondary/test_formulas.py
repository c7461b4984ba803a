"""The compiled formulas against the oracle, on random maps."""

import random
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

from steenrod.errors import InputError, OutOfMemoryError
from steenrod.secondary.composer import Composer
from steenrod.secondary.formulas import relations, secondary_terms
from steenrod.secondary.maps import Generators
from steenrod.secondary.reach import check_reach
from tests import naive
from tests.secondary import oracle

TOP = 36


@pytest.mark.parametrize(
    ("monomial", "y", "value"),
    [
        ((1,), (0, 1), (2,)),
        ((0, 1), (0, 1), (1, 1)),
        ((0, 2), (1, 3), (0, 0, 2)),
        ((1, 2), (0, 1), (2, 2)),
    ],
)
def test_the_oracle_has_the_published_values_of_a(monomial, y, value):
    assert oracle.a_function(monomial, y) == {value}


@cache
def random_maps(seed):
    """Three composable maps, with the row layouts of a resolution. Row 2 fills two chunks."""
    rng = random.Random(seed)
    rows = naive.Resolution(0, 0)
    rows.degrees = {
        0: [-2, -2, 3],
        1: sorted([-1, *rng.choices(range(TOP - 8), k=9)]),
        2: sorted([TOP - 3, *rng.choices(range(12), k=60), *rng.choices(range(TOP - 3), k=8)]),
        3: sorted([TOP - 2, *rng.choices(range(TOP - 2), k=3)]),
    }
    for s in (1, 2, 3):
        rows.d[s] = [
            {term for term in rows.basis(s - 1, t) if term[1] and rng.random() < 0.6 / s}
            for t in rows.degrees[s]
        ]
    composites = [oracle.composite(element, rows.d[1]) for element in rows.d[2]]
    terms = [oracle.secondary_term(element, composites) for element in rows.d[3]]
    return SimpleNamespace(rows=rows, composites=composites, terms=terms)


@pytest.mark.parametrize("direct", [False, True], ids=["by diagonals", "direct"])
def test_both_formulas_match_the_oracle(hardware, direct):
    case = random_maps(1)
    rows, composer = case.rows, Composer(*hardware, TOP, direct)
    generators = [Generators(np.array(rows.degrees[s])) for s in range(4)]

    def differential(s):
        images = {
            t: rows.to_words(s - 1, t, [rows.d[s][g] for g in rows.generators(s, t)], t - 1)
            for t in rows.degrees[s]
        }
        return composer.upload(generators[s], generators[s - 1], 0, images)

    def elements(lanes):
        images = composer.download(lanes).items()
        return [x for t, words in images for x in rows.from_words(0, t - lanes.layout.shift, words)]

    def part(y, bit):
        return [
            {(w, term) for (w, kind, term), count in c.items() if kind == y and count & bit}
            for c in case.composites
        ]

    found = relations(composer, differential(2), differential(1))
    assert elements(found.odd) == part(None, 1)
    assert elements(found.two) == part(None, 2)
    assert {y for c in case.composites for _, y, _ in c if y} <= set(found.y)
    for y, lanes in found.y.items():
        assert elements(lanes) == part(y, 1), y
    [terms] = composer.compose(secondary_terms(composer, differential(3), found))
    assert any(case.terms)
    assert elements(terms) == case.terms


def test_a_range_that_cannot_fit_is_refused_before_any_allocation():
    with pytest.raises(OutOfMemoryError, match="raise --memory"):
        check_reach(252, 1 << 30)
    with pytest.raises(InputError, match="limited to 360 stems"):
        check_reach(1000, 1 << 60)
