"""Flip one bit in every bidegree of a save, and compare the random test with the Milnor product.

    python -m tests.campaigns.wrong_bits DIR [--rounds 9] [--seed 0] [--device cuda]

The save is only read, and the bits are flipped after its checksums have passed. Flipping the
coefficient of Sq(R) g in d(x) must fail that bidegree exactly if Sq(R) d(g) is not zero. The
generator x, the generator g and the monomial are each the first, the last or a random one, and a
monomial may also lie beside the end of a word.
"""

import argparse
import random
from collections import Counter

import numpy as np

from actors.api.devices import choose_device
from actors.console.sizes import parse_bytes
from steenrod.algebra.basis import MilnorBasis
from steenrod.arrays import unpack
from steenrod.checks.functional.check import FunctionalCheck
from steenrod.checks.functional.field import Functional
from steenrod.maps.product import product_terms
from steenrod.resolution.finished import block_starts, generator_degrees
from steenrod.save.reader import Save


class Flipped:
    def __init__(self, save):
        self.save, self.rank, self.flips = save, save.rank, {}

    def differentials(self, s, t):
        rows = self.save.differentials(s, t)
        if (s, t) in self.flips:
            x, bit = self.flips[s, t]
            rows[x, bit // 64] ^= np.uint64(1 << bit % 64)
        return rows


def is_cycle(save, basis, monomial, s, t, number, targets):
    """Whether a monomial times a generator of (s, t) has the differential zero."""
    row, targets = save.differentials(s, t)[number], targets[targets < t]
    for start, degree in reversed(
        list(zip(block_starts(save.profile, targets, t), t - targets, strict=False))
    ):
        words = basis[degree]
        if len(product_terms(monomial, words[unpack(row[start:], len(words)) == 1])):
            return False
    return True


def flip_filtration(flipped, basis, s, rng):
    """Choose a bit in each bidegree. Yield those that must fail."""
    save, last = flipped.save, flipped.save.box.stem + s
    middle, lower = (generator_degrees(save, save.bottom, s - k, last - k) for k in (1, 2))

    def choose(count, *more):
        return rng.choice([0, count - 1, rng.randrange(count), *(n for n in more if n < count)])

    for t in range(save.bottom + s, last + 1):
        if save.rank(s, t):
            below = middle[middle < t]
            owners = np.flatnonzero(basis.dimensions[t - below])
            g = owners[choose(len(owners))]
            words, degree = basis[t - below[g]], int(below[g])
            place = choose(len(words), 63, 64)
            bit = 64 * int(block_starts(save.profile, below, t)[g]) + place
            flipped.flips[s, t] = choose(save.rank(s, t)), bit
            number = g - below.searchsorted(degree)
            if not is_cycle(save, basis, words[place], s - 1, degree, number, lower):
                yield s, t


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--memory", type=parse_bytes)
    given = parser.parse_args()
    save, rng, counts = Save(given.directory), random.Random(given.seed), Counter()
    basis = MilnorBasis(save.profile, save.box.stem - save.bottom + 2)
    with choose_device(given.device, given.threads, given.memory) as device:
        for number in range(given.rounds):
            # Every other filtration is left whole, so that each fault stands alone.
            flipped, chosen = Flipped(save), range(2 + number % 2, save.box.max_s + 1, 2)
            wrong = {place for s in chosen for place in flip_filtration(flipped, basis, s, rng)}
            ends = {s: save.box.stem + s for s in chosen}
            check = FunctionalCheck(flipped, save.profile, save.bottom, ends)
            functional = Functional.draw(np.random.default_rng([given.seed, number]))
            found = set(check.failures(functional, device.check_kernels))
            counts.update(
                flipped=len(flipped.flips),
                wrong=len(wrong),
                missed=len(wrong - found),
                false_alarms=len(found - wrong),
            )
    print(", ".join(f"{name.replace('_', ' ')}: {count:,}" for name, count in counts.items()))
    return bool(counts["missed"] or counts["false_alarms"])


if __name__ == "__main__":
    raise SystemExit(main())
