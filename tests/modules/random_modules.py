"""Seeded random small modules, and a check of the module axiom by the textbook product."""

import random

import numpy as np

from steenrod.algebra.monomials import to_word
from steenrod.modules.lookup import load_module
from steenrod.modules.module import Module
from tests import naive

ALGEBRAS = ["A(0)", "A(1)", "A(2)", "A(3)", "E(1)", "E(2)", "E", "2,2,1", "1,2,1", "0,1", "0,inf"]
PIECES = ["C2", "Ceta", "Cnu", "Csigma", "Joker", "QuestionMark", "RPm2_1", "CP1_3", "RP3_8"]


def random_quotient(rng, most_cells):
    """A truncated free module, divided by random elements until it is small."""
    degrees = sorted([0, *(rng.randrange(6) for _ in range(rng.randrange(3)))])
    top = rng.randint(2, 11)
    terms = [
        (g, r) for t in range(top + 1) for g, e in enumerate(degrees) for r in naive.basis(t - e)
    ]
    index = {term: i for i, term in enumerate(terms)}
    degree = [degrees[g] + naive.degree(r) for g, r in terms]

    def times(monomial, vector):
        image = 0
        for i, (g, r) in enumerate(terms):
            if vector >> i & 1 and degree[i] + naive.degree(monomial) <= top:
                for term in naive.product(monomial, r):
                    image ^= 1 << index[g, term]
        return image

    killed = naive.Span()
    while len(cells := [i for i in range(len(terms)) if i + 1 not in killed.rows]) > most_cells:
        t = degree[rng.choice(cells[1:])]
        relation = sum(rng.getrandbits(1) << i for i in cells if degree[i] == t)
        for e in range(top - t + 1):
            for monomial in naive.basis(e):
                killed.add(times(monomial, relation))

    actions = []
    for cell in cells:
        for square in (1, 2, 4, 8):
            vector, image = times((square,), 1 << cell), []
            while vector := killed.reduce(vector)[0]:
                image.append(f"c{vector.bit_length() - 1}")
                vector ^= 1 << vector.bit_length() - 1
            actions.append(f"Sq{square} c{cell} = {' + '.join(image) or 0}")
    return Module.from_actions({f"c{i}": degree[i] for i in cells}, actions)


def random_module(seed):
    """A third of them are over a subalgebra."""
    rng = random.Random(seed)
    module = random_quotient(rng, rng.randint(3, 12))
    if len(module.degrees) <= 5 and rng.random() < 0.6:
        module = module.smash(load_module(rng.choice(PIECES)))
    if rng.random() < 0.4:
        module = module.dual()
    if rng.random() < 0.2:
        module += load_module(rng.choice(PIECES)).shift(rng.randint(-9, 9))
    module = module.shift(rng.randint(-6, 6) - module.bottom).renamed(f"random{seed}")
    return module.over(rng.choice(ALGEBRAS)) if seed % 3 == 2 else module


def assert_is_a_module(module):
    heights = module.profile.heights
    for low in set(module.degrees):
        for middle in {d for d in module.degrees if d > low}:
            for high in {d for d in module.degrees if d > middle}:
                for inner in naive.basis(middle - low, heights):
                    for outer in naive.basis(high - middle, heights):
                        total = module.action(to_word(inner), low) @ module.action(
                            to_word(outer), middle
                        )
                        for term in naive.product(outer, inner):
                            total += module.action(to_word(term), low)
                        assert not np.any(total % 2), (module, outer, inner, low)
