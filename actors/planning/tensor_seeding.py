"""The counts of a contraction that a card seeds on its tensor cores.

The card tabulates more algebra generators in the low degrees, where there are many lanes to seed,
as far as its memory allows. This follows that choice roughly, and needs no GPU code.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from actors.planning.growth import Floats
from actors.planning.sizes import times
from steenrod.resolution.subalgebra import Subalgebra

LEAST_BITS = 8 * (8 << 30)  # A sweep that would seed fewer by adding rows does so.
TABLE_BITS = 8 * 9e9  # the room for a table, on a card of 80 GB
# The costs by which a depth is chosen, with that of a bit in a block as the unit.
PRODUCT_COST, TABLE_COST = 1e-3, 10.0


class SeedingCounts(NamedTuple):
    """The work of one contraction. The first two are for each bit that adding rows would seed."""

    state: float
    products: float
    table_bits: float


class TensorSeeding:
    """The counts under one subalgebra. `depth` generators are tabulated for adding rows."""

    def __init__(self, subalgebra: Subalgebra, width: int, depth: int) -> None:
        self._outside, self._depth = subalgebra.outside, min(depth, len(subalgebra.outside))
        self._unit = np.eye(1, width)[0]
        # Entry (j, d) counts the monomials w of degree d that remain after j stages.
        of_subalgebra = times(self._unit[None], subalgebra.generators)[0]
        self._remaining = _by_depth(of_subalgebra, self._outside[::-1])[::-1]

    def contraction(
        self, ranks_below: Floats, targets_below: Floats, n: int, count: float
    ) -> SeedingCounts:
        """For so many new generators of F_s in stem n. The two tables are those of F_(s-1)."""
        multiples = _by_depth(ranks_below[: n + 2], self._outside)
        return self._choose(count * self._remaining[:, n + 1 :: -1], multiples, targets_below)

    def psi(self, ranks_below: Floats, dimensions: Floats, n: int, count: float) -> SeedingCounts:
        """The same for ψ, whose one table serves every generator of F_(s-1)."""
        lanes = [np.convolve(row, ranks_below[: n + 2])[n + 1 :: -1] for row in self._remaining]
        cosets = _by_depth(self._unit[: n + 2], self._outside)
        return self._choose(count * np.array(lanes), cosets, dimensions)

    def _choose(self, lanes: Floats, multiples: Floats, bits: Floats) -> SeedingCounts:
        """Choose the depth of each degree. The first two arguments go by depth and by degree."""
        degrees = np.arange(lanes.shape[1])
        state, table = lanes * bits[degrees], multiples * bits[degrees]
        table[0] = 0  # The differentials themselves serve.
        work, price = state * (1 + PRODUCT_COST * multiples), TABLE_COST
        while (
            table[chosen := (np.argmin(work + price * table, axis=0), degrees)].sum() > TABLE_BITS
        ):
            price *= 2
        plain = max(state[self._depth].sum(), 1)
        products = (state * multiples)[chosen].sum()
        return SeedingCounts(state[chosen].sum() / plain, products / plain, table[chosen].sum())


def _by_depth(counts: Floats, generators: Sequence[int]) -> Floats:
    """Row j counts each entry again for every monomial in the first j generators."""
    rows = [counts[None]]
    for generator in generators:
        rows.append(times(rows[-1], [generator]))
    return np.concatenate(rows)
