"""Finding the generators x where φ(d d x) is not zero, two filtrations at a time."""

import math
from collections.abc import Callable, Iterator, Mapping
from itertools import product

import numpy as np

from steenrod.arrays import WORD_BYTES, Ints, starts
from steenrod.checks.modp_functional.kernel import (
    PackedFiltration,
    SplitBasis,
    add_composites,
    add_coproduct,
)
from steenrod.checks.modp_functional.trials import Packing
from steenrod.device.backend import Backend
from steenrod.grading import Bidegree
from steenrod.modp.algebra import monomials_in
from steenrod.modp.coproduct import coproduct
from steenrod.modp.rows import FreeGenerators, coefficient_bits
from steenrod.save.modp_ext import ModpResolution

ACCEPTED_CHANCE = 1e-7  # one test makes as many passes as it takes to miss less often than this


class ModpFunctionalCheck:
    """The test of d∘d in each filtration s >= 2 of `ends`, through the degree given there.

    All that it reads must have passed the check of its layout.
    """

    def __init__(self, resolution: ModpResolution, ends: Mapping[int, int]) -> None:
        self._resolution, self._ends = resolution, ends
        self._algebra, self.packing = resolution.module.algebra, Packing.of(resolution.prime)
        self._passes = math.ceil(math.log(ACCEPTED_CHANCE, self.packing.miss_chance))
        self.miss_chance = self.packing.miss_chance**self._passes
        self._top = resolution.save.hull.stem - resolution.save.bottom + 2
        generators = [g for g in self._algebra.generators if not g.is_q]
        words, degrees, _ = monomials_in(generators, self._top)
        order = np.lexsort((words, degrees))
        self.powers, self._degrees = words[order], degrees[order]  # the P(R)
        self._by_word = self.powers.argsort()
        self._basis = self._split_basis()

    def _numbers_of(self, words: Ints) -> Ints:
        """The number of each P(R), or -1 if the range or the algebra lacks it."""
        found = self._by_word[self.powers[self._by_word].searchsorted(words, side="right") - 1]
        return np.where(self.powers[found] == words, found, -1)

    def _split_basis(self) -> SplitBasis:
        layout, basis, p = self._algebra.layout, self._resolution.basis, self._algebra.prime
        qs = [g for g in self._algebra.generators if g.is_q and g.degree <= self._top]
        sets, set_degrees = np.zeros_like(basis.words), np.zeros(1, np.int64)
        for bit, q in enumerate(qs):
            sets |= (basis.words & q.word != 0) << bit
            set_degrees = np.append(set_degrees, set_degrees + q.degree)
        xi_degrees = np.zeros((len(qs), len(qs)), np.int64)
        products = np.zeros((len(qs), len(qs), len(self.powers)), np.int64)
        for (n, larger), (i, smaller) in product(enumerate(qs), repeat=2):
            if i < n:
                xi = p ** (smaller.slot - 1) << layout.shifts[larger.slot - smaller.slot - 1]
                xi_degrees[n, i] = larger.degree - smaller.degree
                products[n, i] = self._numbers_of(self.powers + xi)
        counts = self._degrees.searchsorted(np.arange(self._top + 1), side="right")
        return SplitBasis(
            self._resolution.module.grading.step,
            basis.dimensions,
            basis.first,
            sets,
            self._numbers_of(basis.words & ~layout.q_mask),
            set_degrees,
            counts,
            starts(counts[self._top - self._degrees]),
            xi_degrees,
            products,
        )

    def failures(
        self,
        random: np.random.Generator,
        backend: Backend,
        on_progress: Callable[[float, int], None] = lambda *_: None,
    ) -> Iterator[Bidegree]:
        """Yield bidegrees where d∘d is not zero. `on_progress` gets the share done, and s."""
        scratch = 2 * len(self._basis.set_degrees) * len(self.powers) * backend.threads
        _charge = backend.charge(WORD_BYTES * (self._basis.pair_starts[-1] + scratch))
        for number in range(self._passes):
            table = self.pair_table(self.packing.random_multiples(len(self.powers), random))
            for s, last in self._ends.items():
                on_progress((number + s / (len(self._ends) + 2)) / self._passes, s)
                count = len(self._generators(s - 2, last - 2).degrees)
                weights = self.packing.random_multiples(count, random)
                is_wrong = self.values(s, table, weights, backend).any(axis=1)
                degrees = np.unique(self._generators(s, last).degrees[is_wrong])
                yield from (Bidegree(s, t) for t in degrees.tolist())
            del table

    def pair_table(self, multiples: Ints) -> Ints:
        """All the φ(P(R) P(S)), given the multiples of φ of each of the `powers`."""
        table = np.zeros(self._basis.pair_starts[-1], np.int64)
        lookup = self.powers[self._by_word], self._by_word, self._basis.pair_starts
        for word, own in zip(self.powers.tolist(), multiples, strict=True):
            add_coproduct(
                self.packing, table, lookup, np.stack(coproduct(self._algebra, word)), own
            )
        return table

    def values(self, s: int, table: Ints, weights: Ints, backend: Backend) -> Ints:
        """Entry (x, trial) is φ(d d x), given the multiples of the weight of each generator y."""
        upper, last = self._generators(s, self._ends[s]), self._ends[s]
        middle = self._generators(s - 1, int(upper.degrees.max(initial=-1 << 60)) - 1)
        lower, packing = self._generators(s - 2, last - 2), self.packing
        values = np.zeros((len(upper.degrees), packing.trials), np.int64)
        if not len(middle.degrees) or not len(lower.degrees):
            return values
        filtrations = self._packed(s, upper), self._packed(s - 1, middle)
        sums = np.zeros((backend.threads, len(values), 1 << filtrations[0].bits), np.int64)
        _charge = backend.charge(sum(each.words.nbytes for each in filtrations) + sums.nbytes)
        work = packing, self._basis, table, filtrations, (_pieces(lower), weights)
        backend.parallel_for(len(sums), lambda i: add_composites(*work, (i, len(sums)), sums[i]))
        for trial in range(packing.trials):
            residues = sums >> packing.width * trial & (1 << packing.width) - 1
            values[:, trial] = residues.sum(axis=0) @ np.arange(sums.shape[2]) % packing.prime
        return values

    def _generators(self, s: int, last: int) -> FreeGenerators:
        every = self._resolution.generators(s)
        return FreeGenerators(*(each[every.degrees <= last] for each in every))

    def _packed(self, s: int, generators: FreeGenerators) -> PackedFiltration:
        degrees, which = np.unique(generators.degrees, return_inverse=True)
        rows = [self._resolution.save.differentials(s, t) for t in degrees.tolist()]
        first = starts(np.array([each.size for each in rows]))
        widths = np.array([each.shape[1] for each in rows])
        begins = first[which] + generators.numbers * widths[which] + 1
        words = np.concatenate([each.ravel() for each in rows]).view(np.int64)
        bits = coefficient_bits(self.packing.prime)
        return PackedFiltration(_pieces(generators), begins, words, bits)


def _pieces(generators: FreeGenerators) -> Ints:
    """The column, the degree and the rank of each piece that has generators, in their order."""
    pieces = np.stack([generators.columns, generators.degrees], axis=1)
    first = np.flatnonzero(np.diff(pieces, axis=0, prepend=-1).any(axis=1))
    return np.column_stack([pieces[first], np.diff(first, append=len(pieces))])
