"""Several independent trials at once: a word holds a residue mod p for each."""

from typing import NamedTuple

import numpy as np

from steenrod.arrays import Ints
from steenrod.jit.decorators import portable
from steenrod.jit.memory import shift_down


class Packing(NamedTuple):
    """How residues lie in a word. At an odd prime each has one spare bit above it."""

    prime: int
    width: int  # of a residue, with its spare bit
    ones: int  # the residue 1 in every trial

    @classmethod
    def of(cls, prime: int) -> "Packing":
        if prime == 2:
            return cls(2, 1, -1)
        width = prime.bit_length() + 1
        return cls(prime, width, sum(1 << width * k for k in range(64 // width)))

    @property
    def trials(self) -> int:
        return 64 // self.width

    @property
    def miss_chance(self) -> float:
        """Of all the trials together, each of which evaluates a bilinear form that is not zero."""
        return float(((2 * self.prime - 1) / self.prime**2) ** self.trials)

    def random_multiples(self, count: int, random: np.random.Generator) -> Ints:
        """Entry (i, c) is c times the i-th of so many random words, for every c below 16."""
        residues = random.integers(self.prime, size=(count, self.trials))
        shifts = self.width * np.arange(self.trials)
        multiples = [(c * residues % self.prime << shifts).sum(axis=1) for c in range(self.prime)]
        return np.stack([multiples[c % self.prime] for c in range(16)], axis=1)


@portable
def add(packing: Packing, a: int, b: int) -> int:
    """The sum in each trial. One of the two may hold p in place of 0."""
    p, width, ones = packing
    if p == 2:
        return a ^ b
    spare, total = ones << (width - 1), a + b
    is_large = (total + (spare - p * ones)) & spare
    return total - ((is_large - shift_down(is_large, width - 1)) & (p * ones))


@portable
def signed(packing: Packing, word: int, is_negative: bool) -> int:
    """The word or its negative, as something to `add`."""
    return packing.prime * packing.ones - word if is_negative and packing.prime != 2 else word


@portable
def having_bit(packing: Packing, word: int, bit: int) -> int:
    """The mask of the trials whose residue has this bit set."""
    return (shift_down(word, bit) & packing.ones) * ((1 << packing.width) - 1)
