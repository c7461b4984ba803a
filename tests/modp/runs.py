"""Resolutions in memory, and random modules, for the tests at odd primes and over A/τ."""

import random
from collections import Counter
from dataclasses import replace
from functools import cache

from steenrod import load_module
from steenrod.cpu.backend import CpuBackend
from steenrod.either import engine_for, windows_for
from steenrod.modp.algebra import ModpAlgebra, monomials_in
from steenrod.modp.listed import ModpTerm
from steenrod.modp.presented import Presentation
from steenrod.modp.rows import columns_of
from steenrod.resolution.finished import InMemory, checksum_of

SPHERES = {2: "Ctau", 3: "S_3", 5: "S_5", 7: "S_7", 11: "S_11", 13: "S_13"}


@cache
def shared_backend():
    return CpuBackend(1, 2 << 30)


def resolved(module, box, longest=None, backend=None):
    finished = InMemory()
    engine = engine_for(module, box, finished, backend or shared_backend())
    for window in windows_for(module, box, lambda s, t: False, ""):
        for start in window.degrees[:: longest or len(window.degrees)]:
            part = window._replace(start=start, stop=min(start + (longest or 1 << 20), window.stop))
            for t, rows in engine.resolve_window(part).items():
                finished.add(window.s, t, rows)
    return finished


def ranks_of(module, box, finished=None):
    """The ranks by (n, s), or over A/τ by (n, s, w)."""
    finished, found = finished or resolved(module, box), Counter()
    for s in range(box.max_s + 1):
        for t in box.degrees(s, module.bottom):
            for column in columns_of(finished.differentials(s, t)).tolist():
                weight = () if module.weights is None else (module.weight(column, t),)
                found[(t - s, s, *weight)] += 1
    return dict(sorted(found.items()))


def checksums(module, box, finished):
    return [
        checksum_of({t: finished.differentials(s, t) for t in box.degrees(s, module.bottom)})
        for s in range(box.max_s + 1)
    ]


def random_module(prime, seed):
    """A skeleton of a random quotient of a free module, perhaps dualised or smashed."""
    dice, whole = random.Random(f"{prime} {seed}"), ModpAlgebra.of(prime)
    layout = whole.layout
    top = dice.randrange(1, min(prime * layout.period, 4 * layout.period + 1))
    # Below the degree of P^p, a module over A(1) is one over A.
    words, degrees, counts = monomials_in([g for g in whole.generators if g.degree <= top], top)
    starts = [(0, 0), dice.choice([(0, 0), (1, 1), (layout.period, 0), (1, 0), (2, 0)])]
    starts = dict(zip("xy", starts[: dice.randint(1, 2)], strict=False))
    pieces = {}
    for name, (t, c) in starts.items():
        for word, degree, count in zip(
            *(a.tolist() for a in (words, degrees, counts)), strict=True
        ):
            if word:
                pieces.setdefault((t + degree, c + count), []).append((word, name))
    relations = [
        [ModpTerm(dice.randrange(prime), [word], name) for word, name in terms]
        for terms in pieces.values()
        if dice.random() < 0.3
    ]
    relations.append([ModpTerm(0, [layout.word([0], [1])], "x")])
    generators = {name: t for name, (t, _) in starts.items()}
    weights = {name: (t - c) // 2 for name, (t, c) in starts.items()} if prime == 2 else None
    finite = Presentation(whole, generators, relations).module("M", weights)
    count = sum(t <= top for t in finite.degrees)
    actions = {
        word: {cell: image for cell, image in operator.items() if max(image) < count}
        for word, operator in finite.actions.items()
    }
    module = replace(
        finite,
        algebra=whole,
        degrees=finite.degrees[:count],
        cell_names=finite.cell_names[:count],
        actions=actions,
        weights=finite.weights and finite.weights[:count],
        induced=False,
    )
    if dice.random() < 0.4 and count <= 6:
        other = dice.choice(["Ceta", "Cnu", "C2"] if prime == 2 else ["Calpha", "CP2_5", "L3"])
        module = module.smash(load_module(f"{other}@{'tau' if prime == 2 else prime}"))
    return (module.dual() if dice.random() < 0.4 else module).shift(dice.randint(-3, 3))
