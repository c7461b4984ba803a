"""The three ways to multiply agree, and the lemmas hold for every subalgebra of the rule."""

from collections import Counter
from itertools import product as pairs
from math import factorial

import numpy as np
import pytest

from steenrod import InputError, P, Q, load_module
from steenrod.modp.actions import action_table
from steenrod.modp.algebra import ModpAlgebra, monomials_in
from steenrod.modp.coproduct import coproduct
from steenrod.modp.milnor import monomial_product, product, reduced
from steenrod.modp.names import parse_modp_algebra, short_name
from steenrod.modp.subalgebras import ModpSubalgebra, candidates
from steenrod.resolution.residues.tables import ModpTables
from tests.modp.naive import basis_by_degree
from tests.modp.runs import SPHERES, shared_backend

RANGES = [(2, 22), (3, 60), (5, 110)]


def test_adem_relations():
    b, p1, p2 = Q(0, prime=3), P(1, prime=3), P(2, prime=3)
    assert p1 * p1 == 2 * p2 and not p1 * p2 and not b * b
    assert p1 * b - b * p1 == Q(1, prime=3) == -Q(1, prime=3) * 2
    assert p1 * b * p1 == b * p2 + p2 * b
    assert P(3, prime=3) * p1 - p1 * P(3, prime=3) == P(0, 1, prime=3)
    assert Q(1, 0, prime=5) == -Q(0, 1, prime=5)
    assert not P(1, prime=2) * P(1, prime=2)  # Sq2 Sq2 is τ Sq3 Sq1
    assert repr(2 * b * p1 + 1) == "1 + 2 Q_0 P(1)"
    assert (2 * b * p1).terms == {((0,), (1,)): 2}
    with pytest.raises(InputError, match="one at p = 5"):
        p1 * P(1, prime=5)


@pytest.mark.parametrize(("prime", "top"), RANGES)
def test_the_coproduct_is_dual_to_the_product(prime, top):
    algebra = ModpAlgebra.of(prime)
    basis = basis_by_degree(algebra, top)
    for t in top - 1, top, top - 3:
        found, expected = Counter(), {}
        for word in basis[t]:
            for r, s, c in zip(*(a.tolist() for a in coproduct(algebra, word)), strict=True):
                found[word, r, s] += c
        for r, s in (pair for k in range(t + 1) for pair in pairs(basis[k], basis[t - k])):
            expected |= {(word, r, s): c for word, c in monomial_product(prime, r, s).items()}
        assert reduced(prime, found.items()) == expected


@pytest.mark.parametrize(("prime", "top"), [*RANGES, (13, 400)])
def test_action_tables_are_milnors_product(prime, top):
    module = load_module(SPHERES[prime])
    tables = ModpTables(shared_backend(), module, top)
    basis, places = tables.monomials().by_word, tables.monomials().places
    for g in tables.generators:
        across, along = module.grading.piece_of(g)
        for c, a in np.argwhere(basis.dimensions[across:, along:]).tolist():
            sources, targets = (basis.words_at(c + k * across, a + k * along) for k in (0, 1))
            runs = np.array([[0, len(targets), basis.first[c, a], len(sources)]])
            table, _ = action_table(
                tables.algebra.fields, g.power, g.slot, targets, runs, basis.words, places
            )
            found = [
                ((int(target), int(sources[e >> 4])), e & 15)
                for row, target in enumerate(targets if len(table) else ())
                for e in table[table[row] : table[row + 1]].tolist()
            ]
            assert reduced(prime, found) == {
                (word, s): x
                for s in sources.tolist()
                for word, x in monomial_product(prime, g.word, s).items()
            }


def lemma_failures(subalgebra, top):
    """PBW(σ) T must be ±σ! (σ + T), or 0 if T has a signature, plus terms of higher level."""
    algebra, inside = subalgebra.ambient, [g for g in subalgebra.inside if g.degree <= top]
    p, layout, basis = algebra.prime, algebra.layout, basis_by_degree(algebra, top)
    words = np.concatenate([np.array(each, np.int64) for each in basis.values()])
    weights = sum((g.slot * layout.digits(g, words) for g in inside), 0 * words)
    level, failures = dict(zip(words.tolist(), weights.tolist(), strict=True)), 0
    for sigma, degree in zip(*(a.tolist() for a in monomials_in(inside, top)[:2]), strict=True):
        digits = [(g, layout.digit(g, sigma)) for g in reversed(inside)]
        for word in (word for t in range(top - degree + 1) for word in basis[t]):
            value, twist = {word: 1}, 1
            for g, digit in digits:
                twist *= factorial(digit)
                for _ in range(digit):
                    value = product(p, {g.word: 1}, value)
            twist *= (-1) ** sum(j < i for i in layout.qs(sigma) for j in layout.qs(word))
            low = {w: c for w, c in value.items() if level[w] <= level[sigma]}
            failures += bool(sigma) and low != ({} if level[word] else {sigma + word: twist % p})
    return failures


@pytest.mark.parametrize(("prime", "top"), [(2, 19), (3, 58), (5, 100)])
def test_the_level_lemma_holds_for_every_subalgebra_of_the_rule(prime, top):
    for subalgebra in candidates(ModpAlgebra.of(prime)):
        assert lemma_failures(subalgebra, top) == 0, subalgebra.name


def test_the_level_lemma_can_fail():
    whole = ModpAlgebra.of(3)
    inside = [g for g in whole.generators if g.slot > 1 or g.power > 0]
    inside.sort(key=lambda g: (g.power + g.slot, g.power))
    assert lemma_failures(ModpSubalgebra("F'(1,1)", whole, tuple(inside), True), 30)


@pytest.mark.parametrize(
    "name", ["A", "P", "A(1)", "P(1)", "E(1)", "E", "profile(1;Q1)", "profile(0,inf;Q1...)"]
)
def test_names_of_algebras_read_back(name):
    if name.startswith("profile"):
        with pytest.raises(InputError, match="it needs Q_1"):
            parse_modp_algebra("1;Q0", 3)
    assert short_name(parse_modp_algebra(name, 3)) == name
