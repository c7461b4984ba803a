"""The time and memory of what a worker caches: tables of multiples, and factorisations."""

from collections.abc import Mapping

import numpy as np

from actors.planning.counts import BITS_PER_BYTE, ELIMINATING, CachedCounts
from actors.planning.growth import Floats
from actors.planning.stem_sets import ALL, as_table, runs, sum_over, sums_of

UNMASKED = 2  # Without a mask, a matrix has so many times the columns.
SCRATCH_MATRICES = 2  # While a matrix is made, it takes so many times its size besides.


def making_seconds(cached: CachedCounts, seconds: Mapping[str, float]) -> tuple[Floats, Floats]:
    """The seconds to expand the matrix of each bidegree, and to eliminate it."""
    totals = np.zeros((2, *cached.tabulate.shape))
    for term, table in cached.making.items():
        totals[int(term in ELIMINATING)] += table * seconds[term]
    return totals[0], totals[1]


class CachedPrices:
    """The prices under one subalgebra. All tables but `expand_batch` are sums over lower stems.

    In the methods, `stems`, `masks` and `kernels` are sets of stems of F_s: the matrices in
    question, those that have a mask, and those whose cycles are kept.
    """

    def __init__(self, cached: CachedCounts, seconds: Mapping[str, float]) -> None:
        self.subalgebra = cached.subalgebra
        tabulate = cached.tabulate * seconds["tabulate"]
        expand, eliminate = making_seconds(cached, seconds)
        self.tabulate, self.expand, self.eliminate = map(sums_of, (tabulate, expand, eliminate))
        self.expand_batch = as_table(cached.expand_batch * seconds["expand"])
        # The seconds on a worker that has nothing, not even the masks.
        self.afresh = sums_of(tabulate + expand + eliminate * UNMASKED)
        self.multiples_bytes = sums_of(cached.tabulate / BITS_PER_BYTE)
        self.factor_bytes = sums_of(cached.factor_bytes)
        self.inverse_bytes = sums_of(cached.inverse_bytes)
        self.kernel_bytes = sums_of(cached.kernel_bytes)

    def building(self, s: int, stems: int, masks: int) -> tuple[float, float, float]:
        """The seconds to expand these matrices and to eliminate them, and the bytes they leave."""
        expand, eliminate, sizes = self.expand[s], self.eliminate[s], self.factor_bytes[s]
        expanding = eliminating = nbytes = 0.0
        for start, stop in runs(stems):
            expanding += expand[stop] - expand[start] + self.expand_batch[s][stop - 1]
            eliminating += eliminate[stop] - eliminate[start]
            nbytes += sizes[stop] - sizes[start]
        if not stems & ~masks:
            return expanding, eliminating, nbytes
        eliminating += (UNMASKED - 1) * sum_over(eliminate, stems & ~masks)
        return expanding, eliminating, self.bytes_of(s, stems, masks)

    def bytes_of(self, s: int, stems: int, masks: int = ALL, kernels: int = ALL) -> float:
        """The bytes of these factorisations. An inverse is square in the matrix's columns."""
        inverses = self.inverse_bytes[s]
        nbytes = sum_over(inverses, stems)
        if unmasked := stems & ~masks:
            nbytes += (UNMASKED**2 - 1) * sum_over(inverses, unmasked)
        if with_kernel := stems & kernels:
            nbytes += self.kernel_bytes_of(s, with_kernel, masks)
        return nbytes

    def kernel_bytes_of(self, s: int, stems: int, masks: int) -> float:
        """The bytes of their cycles alone, each of which has a bit for each column."""
        nbytes = sum_over(self.kernel_bytes[s], stems)
        if unmasked := stems & ~masks:
            nbytes += (UNMASKED - 1) * sum_over(self.kernel_bytes[s], unmasked)
        return nbytes

    def scratch(self, s: int, stems: int, masks: int) -> float:
        """The bytes that the largest of these matrices takes besides, while it is made."""
        is_masked = (masks >> (stems.bit_length() - 1)) & 1
        return SCRATCH_MATRICES * self.largest(s, stems) * (1 if is_masked else UNMASKED)

    def largest(self, s: int, stems: int) -> float:
        """The bytes of the last of these factorisations, which is the largest."""
        stop = stems.bit_length()
        return self.factor_bytes[s][stop] - self.factor_bytes[s][stop - 1]
