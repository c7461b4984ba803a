"""Test the ring of a save of the sphere on seeded samples.

    python benchmarks/ring_check.py DIR [--max-t T] [--samples K] [--seed S] [--device D]
                                        [--memory M] [--reference CSV --reference-t T]

The table is built assuming commutativity and associativity, and reads the h_i off the
differentials. So it is also compared with products from chain maps that it never used: small ones
by the Milnor product and the sweep, and some of the largest size by Horner's rule. A reference has
rows n,s,count for all the indecomposables through some degree.
"""

import argparse
import csv
import random
import sys
from collections import Counter
from dataclasses import astuple
from pathlib import Path

import numpy as np

from actors.api.devices import choose_device
from actors.api.lifting import lift_into
from actors.api.products import lifter_for, products
from actors.api.resolving import checked_machine
from steenrod.maps.chain_maps import ChainMap, Cocycle, as_vectors
from steenrod.maps.lifter import Lifter
from steenrod.maps.wanted import WantedProducts, as_integers, as_rows
from steenrod.modules.operators import apply
from steenrod.ring.table import plus

DIRECT_STEM, DIRECT_S, DIRECT_MAPS = 63, 14, 200
LARGE_MAPS = 24


def random_class(table, bidegrees, rng):
    bidegree = rng.choice(bidegrees)
    return Cocycle(bidegree, rng.randrange(1, 1 << table.rank(bidegree)))


def laws(table, samples, rng):
    """Sample commutativity and associativity. Yields the law's name and its two sides."""
    bidegrees = [b for b in table.basis if b.n > 0]
    while samples:
        a, b = random_class(table, bidegrees, rng), random_class(table, bidegrees, rng)
        if plus(a.bidegree, b.bidegree) in table.region:
            samples -= 1
            ab = table.multiply(a, b)
            yield "commutative", ab.vector, table.multiply(b, a).vector
            for _ in range(30 if ab.vector else 2):  # few triple products are nonzero
                c = random_class(table, bidegrees[: rng.choice((5, 40, 200))], rng)
                if plus(ab.bidegree, c.bidegree) in table.region:
                    sides = table.multiply(ab, c), table.multiply(a, table.multiply(b, c))
                    yield "associative", sides[0].vector, sides[1].vector


def direct_products(table, lifter, rng):
    """Random classes, each times a random class of every bidegree in a corner."""
    classes = [random_class(table, list(table.basis), rng) for _ in range(DIRECT_MAPS)]
    maps, sphere = [], lifter.target
    for x in classes:
        stems = table.region.stems[x.bidegree.s :][: DIRECT_S + 1]
        corner = [min(stem - x.bidegree.n, DIRECT_STEM) for stem in stems if stem >= x.bidegree.n]
        maps.append(ChainMap.of_class(sphere, sphere, x, corner))
    for k in lifter.in_turn(maps):
        for x, f in zip(classes, maps, strict=True):
            for bidegree in table.basis:
                if 0 < bidegree.s == k < len(f.stems) and bidegree.n <= f.stems[k]:
                    a = random_class(table, [bidegree], rng)
                    images = dict(enumerate(as_vectors(f.on_ext(bidegree))))
                    what = "h_i by a chain map" if k == 1 else "product by a chain map"
                    yield what, apply(images, a.vector), table.multiply(a, x).vector


def large_products(table, lifter, rng):
    """Random classes near the middle stem, times each indecomposable up to that stem."""
    half = table.region.box.stem // 2
    places = [b for b in table.basis if half - 12 <= b.n <= half + 12 and table.rank(b) > 1]
    classes = [random_class(table, places, rng) for _ in range(LARGE_MAPS if places else 0)]
    factors = [a for a in table.base.generators.values() if 0 < a.bidegree.n <= half]
    pairs = [
        (i, a)
        for i, x in enumerate(classes)
        for a in factors
        if (b := plus(a.bidegree, x.bidegree)) in table.region and table.rank(b)
    ]
    if pairs:
        wanted = WantedProducts(
            np.array([x.bidegree for x in classes]),
            as_rows([x.vector for x in classes], table.ranks.max()),
            np.array([(i, *a.bidegree, a.generator) for i, a in pairs]),
        )
        found = as_integers(lifter.all_products(lifter.target, wanted))
        for (i, a), vector in zip(pairs, found, strict=True):
            expected = table.multiply(Cocycle(a.bidegree, a.vector), classes[i]).vector
            yield "product by a large chain map", vector, expected


def against_reference(ring, path, max_t):
    """The count of indecomposables in each bidegree that both have."""
    theirs = {(int(x["n"]), int(x["s"])): int(x["count"]) for x in csv.DictReader(path.open())}
    ours = Counter((x.n, x.s) for x in ring.indecomposables())
    for b in ring._table.basis:
        if b.t <= max_t:
            yield "indecomposables of the reference", ours[b.n, b.s], theirs.get((b.n, b.s), 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory")
    parser.add_argument("--max-t", type=int)
    parser.add_argument("--samples", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--memory")
    parser.add_argument("--reference", type=Path)
    parser.add_argument("--reference-t", type=int, default=200)
    options = parser.parse_args()
    machine = checked_machine(options.device, None, options.memory)
    ring = products(options.directory, max_t=options.max_t, **vars(machine))
    table, rng = ring._table, random.Random(options.seed)
    results = list(laws(table, options.samples, rng))
    with lifter_for(table, machine) as lifter:
        results += large_products(table, lifter, rng)
    with choose_device(*astuple(machine)) as device:
        lift = lift_into(table.save, table.region.box, device)
        lifter = Lifter(table.region.resolution(table.save), lift, device.multiplier, 1 << 32)
        results += direct_products(table, lifter, rng)
    if options.reference:
        results += against_reference(ring, options.reference, options.reference_t)
    tried = Counter(what for what, _, _ in results)
    nonzero = Counter(what for what, left, _ in results if left)
    wrong = Counter(what for what, left, right in results if left != right)
    print("check,samples,nonzero,wrong")
    for what, count in tried.items():
        print(f"{what},{count},{nonzero[what]},{wrong[what]}")
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main())
