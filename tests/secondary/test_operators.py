"""The operators of d2's tables, against Milnor's formula mod 4 written out term by term."""

from itertools import pairwise, product
from math import comb, prod

import pytest

from actors.api.devices import Cpu
from steenrod.algebra.basis import MilnorBasis
from steenrod.algebra.monomials import to_exponents, to_word
from steenrod.algebra.profile import STEENROD
from steenrod.resolution.skipping import profile_modulo
from steenrod.secondary.operators import Lowering, OperatorBuilder, Times, composite

TOP = 46
NAMES = [
    *(Times(r, t) for r in (0, 1, 2, 3, 6, 13, 32) for t in (1, 2, 3, 4)),
    *(Times(r, t, bit=1) for r in (1, 2, 4, 8, 16, 32) for t in (1, 2, 3)),
    Lowering(1),
    Lowering(2),
]


def sources_of(name, word):
    target = [0, *to_exponents(word), *[0] * 9]
    if isinstance(name, Lowering):
        return [word + to_word([0] * (name.slot - 1) + [1])]
    found, upper = [], target[name.t : name.t + 5]
    for x in product(*(range(n + 1) for n in upper[1:])):
        x = name.r - sum(each << j for j, each in enumerate(x, 1)), *x
        if x[0] >= 0 and prod(map(comb, upper, x)) >> name.bit & 1:
            source = target.copy()
            for j, each in enumerate(x):
                source[name.t + j] -= each
                source[j] += each
            found.append(to_word(source[1:]))
    return found


def rows_of(operator, basis):
    bounds, words = operator.first.tolist(), basis.words[operator.sources].tolist()
    return [sorted(words[a:b]) for a, b in pairwise(bounds)]


@pytest.mark.parametrize("ideal", ["", "F'(3)"])
def test_operators_and_a_composite_are_those_of_the_formula(monkeypatch, ideal):
    monkeypatch.setattr("steenrod.secondary.operators.RUN", 7)
    basis = MilnorBasis(profile_modulo(ideal, STEENROD), TOP)
    tops = {name: TOP - 3 - number % 4 for number, name in enumerate(NAMES)} | {Times(13, 1): TOP}
    with Cpu(2) as cpu:
        built = OperatorBuilder(basis, cpu.backend.parallel_for).build(tops)
    for name, top in tops.items():
        targets = basis.words[: basis.first[top + 1]].tolist()
        assert rows_of(built[name], basis) == [sorted(sources_of(name, x)) for x in targets], name
    outer, inner = Times(13, 1), Times(6, 2)
    found = composite([built[outer], built[inner]], len(basis.words))
    assert len(found.sources) > 40
    assert rows_of(found, basis) == [
        sorted(source for middle in sources_of(outer, x) for source in sources_of(inner, middle))
        for x in basis.words.tolist()
    ]
