"""Two random maps, whose composite the random test of d∘d must see exactly as it is."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

import numpy as np

from steenrod.algebra.basis import MilnorBasis
from steenrod.algebra.profile import STEENROD, Profile
from steenrod.arrays import Words, pack, unpack
from steenrod.checks.functional.check import FunctionalCheck
from steenrod.checks.functional.field import Functional, product
from steenrod.checks.functional.launching import CheckKernels
from steenrod.checks.milnor.multiplier import CpuMultiplier
from steenrod.maps.free import Elements, FreeMap, FreeModule
from steenrod.resolution.finished import InMemory, block_starts


class FunctionalTrial:
    """Filtrations 0, 1 and 2, on generators of these ascending degrees, with random maps."""

    def __init__(
        self, profile: Profile, degrees: Sequence[Sequence[int]], rng: np.random.Generator
    ) -> None:
        self.profile, self.functional, self.finished = profile, Functional.draw(rng), InMemory()
        self.free = [FreeModule(profile, each) for each in degrees]
        self.bottom, self.last = degrees[0][0], degrees[2][-1]
        for s, ranks in enumerate(map(Counter, degrees)):
            for t in range(self.bottom + s, self.last + 1):
                below = np.array([d for d in degrees[s - 1] if s and d < t], np.int64)
                blocks = [
                    rng.integers(2, size=(ranks[t], n)) for n in profile.dimensions[t - below]
                ]
                none = np.zeros((ranks[t], 0), np.uint64)
                self.finished.add(s, t, np.hstack([none, *map(pack, blocks)]))

    def run(self, kernels: CheckKernels) -> list[int]:
        """φ(d d x) for each generator x of filtration 2."""
        check = FunctionalCheck(self.finished, self.profile, self.bottom, {2: self.last})
        ((_, values),) = check.values(self.functional, kernels)
        return values.tolist()

    def expected(self) -> list[int]:
        """The same, from all of d d x, by the definition of φ."""
        degrees = (range(self.bottom + s, self.last + 1) for s in (1, 2))
        lower, upper = (
            Elements.differentials(self.finished, self.free[s - 1], s, each)
            for s, each in enumerate(degrees, 1)
        )
        composite = CpuMultiplier().apply([(FreeMap(lower), upper)])[0].by_degree()
        basis, (modulus, weights) = (
            MilnorBasis(self.profile, self.last - self.bottom),
            self.functional,
        )

        @cache
        def weight(monomial: int) -> int:
            if not monomial:
                return 1
            digit = monomial.bit_length() - 1
            return product(weights[digit], weight(monomial ^ 1 << digit), modulus)

        def value(t: int, row: Words) -> int:
            targets = self.free[0].degrees[self.free[0].degrees <= t]
            by_degree: Counter[int] = Counter()
            for degree, start in zip(targets, block_starts(self.profile, targets, t), strict=False):
                monomials = basis[t - degree]
                by_degree[degree] = product(by_degree[degree], 2, modulus)
                for monomial in monomials[unpack(row[start:], len(monomials)) == 1].tolist():
                    by_degree[degree] ^= weight(monomial)
            return int(np.bitwise_xor.reduce(list(by_degree.values())))

        return [value(t, row) for t, rows in sorted(composite.items()) for row in rows]


def functional_agrees(kernels: CheckKernels, rng: np.random.Generator) -> bool:
    """Whether the kernels find the right values, with the largest table and with a small one."""
    middle = sorted([1, 2, 64, 78, *rng.integers(1, 80, 20).tolist()])
    degrees = [0, 0, 3, 9, 9, 9, *[40] * 35], middle, [5, 41, 41, 66, 80, 80]
    trial, most_pairs = FunctionalTrial(STEENROD, degrees, rng), kernels.most_pairs
    expected = trial.expected()
    try:
        results = [trial.run(kernels)]
        kernels.most_pairs = 1 << 14
        results.append(trial.run(kernels))
    finally:
        kernels.most_pairs = most_pairs
    return any(expected) and results == [expected, expected]
