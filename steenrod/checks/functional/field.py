"""A random field of order 2^32, and the random weights in it that define φ.

An element is a polynomial over F2 in z of degree below 32, with the coefficient of z^k in bit k.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steenrod.algebra.monomials import GENERATOR_DEGREE, GENERATORS
from steenrod.algebra.profile import Profile

BITS = 32
MODULI = (2**BITS - 2 ** (BITS // 2)) // BITS  # the irreducible polynomials of that degree
_Z = 2


class Functional(NamedTuple):
    """φ takes a monomial to the product of the weights of its algebra generators."""

    modulus: int  # with its leading term
    weights: list[int]

    @classmethod
    def draw(cls, random: np.random.Generator) -> "Functional":
        while not is_irreducible(modulus := 1 << BITS | int(random.integers(1 << BITS)) | 1):
            pass
        return cls(modulus, random.integers(1 << BITS, size=len(GENERATORS)).tolist())

    def multiples(self, width: int) -> NDArray[np.uint32]:
        """Entry (k, i, b) is weight k times b z^(i width), for each b of this many bits."""
        table = np.zeros((len(self.weights), -(-BITS // width), 1 << width), np.uint32)
        power = np.array(self.weights, np.int64)
        for bit in range(BITS):
            part, known = bit // width, 1 << bit % width
            table[:, part, known : 2 * known] = table[:, part, :known] ^ power[:, None]
            power = (power << 1) ^ (power >> (BITS - 1)) * self.modulus
        return table


def product(a: int, b: int, modulus: int) -> int:
    result = 0
    for bit in reversed(range(BITS)):
        result = (result << 1) ^ (result >> (BITS - 1)) * modulus ^ (b >> bit & 1) * a
    return result


def is_irreducible(modulus: int) -> bool:
    """Whether it divides z^(2^32) - z, and not z^(2^16) - z, as it would if it had factors."""
    powers = [_Z]
    for _ in range(BITS):
        powers.append(product(powers[-1], powers[-1], modulus))
    return powers[BITS] == _Z != powers[BITS // 2]


def miss_chance(profile: Profile, degree: int, rank: int) -> float:
    """A bound on the chance that φ is zero on a given element of a free module, which is not zero.

    Its coefficients have at most this degree, and the module at most this rank in each degree.
    """
    lightest = np.sort(GENERATOR_DEGREE[list(profile.generators)]).cumsum()
    digits = int(lightest.searchsorted(degree, side="right"))
    return digits / 2**BITS + max(rank - 1, 0) // BITS / MODULI
