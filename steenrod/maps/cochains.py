"""Linear maps from a resolution F of M into a module N. Their cohomology is Ext(M, N)."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import product

import numpy as np

from steenrod.arrays import Words, unpack, word_count
from steenrod.errors import InputError, ResidualError
from steenrod.grading import Bidegree
from steenrod.linalg.equations import LinearSystem, combination
from steenrod.linalg.span import Span, set_bits
from steenrod.maps.chain_maps import RowsByDegree
from steenrod.maps.milnor_basis import basis_through
from steenrod.maps.resolutions import FreeResolution
from steenrod.modules.module import Module
from steenrod.modules.operators import apply
from steenrod.resolution.finished import block_starts

# A map of free modules, as a function from a degree to the images of the generators of that degree.
ImagesInDegree = Callable[[int], Iterable[Words]]
# A map from a free module to N, as the sum of cells to which each generator goes. Others go to 0.
Values = Mapping[int, int]

MOST_COCHAINS = 50_000  # of one bidegree, for its cohomology: the matrices are dense


class Cochains:
    """The maps F_s → N that lower degrees by t, as far as the resolution goes.

    One map is best given by its `Values`. For linear algebra it is an integer, with a bit for each
    of the `pairs`. The lowest generators have the highest bits, so a `Span` eliminates them first.
    """

    def __init__(self, resolution: FreeResolution, module: Module, bidegree: Bidegree) -> None:
        self.resolution, self.module, (self.s, self.t) = resolution, module, bidegree
        self.degrees = resolution.module(self.s).degrees
        # The degrees of the generators that have a cell to go to.
        reached = (t for t in set(self.degrees.tolist()) if module.dimension(t - self.t))
        self._reached = sorted(reached)

    def _generators(self, t: int) -> range:
        return range(*self.degrees.searchsorted((t, t + 1)).tolist())

    @property
    def dimension(self) -> int:
        """How many `pairs` there are."""
        return sum(
            len(self._generators(t)) * self.module.dimension(t - self.t) for t in self._reached
        )

    @cached_property
    def pairs(self) -> list[tuple[int, int]]:
        """Each generator with each cell that it can go to."""
        cells = self.module.cells
        return [p for t in self._reached for p in product(self._generators(t), cells(t - self.t))][
            ::-1
        ]

    @cached_property
    def _bits(self) -> dict[tuple[int, int], int]:
        return {pair: bit for bit, pair in enumerate(self.pairs)}

    def of_values(self, values: Values) -> int:
        """A map as an integer."""
        bits = (self._bits[g, cell] for g, cells in values.items() for cell in set_bits(cells))
        return sum(1 << bit for bit in bits)

    def values(self, cochain: int) -> Values:
        """The map that an integer stands for."""
        values: defaultdict[int, int] = defaultdict(int)
        for generator, cell in (self.pairs[bit] for bit in set_bits(cochain)):
            values[generator] |= 1 << cell
        return dict(values)

    def rows(self, values: Values) -> RowsByDegree:
        """A map in the form in which a `ChainMap` takes it."""
        rows: dict[int, Words] = {}
        for generator in filter(values.get, values):
            t = int(self.degrees[generator])
            generators, cells = self._generators(t), self.module.cells(t - self.t)
            if t - self.t not in rows:
                rows[t - self.t] = np.zeros((len(generators), word_count(len(cells))), np.uint64)
            row = rows[t - self.t][generator - generators.start]
            data = (values[generator] >> cells.start).to_bytes(row.nbytes, "little")
            row[:] = np.frombuffer(data, np.uint64)
        return rows

    def composite(self, other: "Cochains", values: Values, images: ImagesInDegree) -> Values:
        """One of the `other` cochains after a map of free modules, as one of these.

        The map goes from the generators of these cochains to those of the others. Its rows may stop
        short.
        """
        result: defaultdict[int, int] = defaultdict(int)
        for generator, target, monomials in self._coefficients(other, images):
            for monomial in monomials if values.get(target) else ():
                result[generator] ^= apply(self.module.operator(monomial), values[target])
        return dict(result)

    def differentials(self, t: int) -> Words:
        """The differentials of the generators of one degree."""
        return self.resolution.finished.differentials(self.s, t)

    def coboundaries(self, below: "Cochains") -> list[int]:
        """The coboundary of each basis cochain of the filtration below, as an integer."""
        module, result = self.module, [0] * len(below.pairs)
        for generator, target, monomials in self._coefficients(below, self.differentials):
            operator = module.operators.of_sum(monomials)
            for cell in module.cells(int(below.degrees[target]) - below.t):
                if image := operator.get(cell):
                    result[below._bits[target, cell]] ^= self.of_values({generator: image})
        return result

    def _coefficients(
        self, other: "Cochains", images: ImagesInDegree
    ) -> Iterator[tuple[int, int, list[int]]]:
        """Each (generator, target, coefficient) of a map, where both generators can go to cells."""
        profile, is_reached = self.module.profile, np.isin(other.degrees, other._reached)
        for t in self._reached if other._reached else ():
            degree = t - self.t + other.t
            targets = other.degrees[other.degrees <= degree]
            blocks = block_starts(profile, targets, degree)
            owners = np.arange(len(targets)).repeat(np.diff(blocks))  # of each word of a row
            basis = basis_through(profile, max(degree - other._reached[0], 0))
            for generator, row in enumerate(images(t), self._generators(t).start):
                present = np.unique(owners[np.flatnonzero(row)])
                for target in present[is_reached[present]].tolist():
                    monomials = basis[degree - targets[target]]
                    terms = monomials[unpack(row[blocks[target] :], len(monomials)) == 1]
                    yield generator, target, terms.tolist()


def augmentation(resolution: FreeResolution, module: Module) -> Values:
    """The sum of cells to which each generator of F_0 goes, in the module that is resolved."""
    rows = (
        int.from_bytes(row.tobytes(), "little") << module.cells(t).start
        for t in np.unique(resolution.module(0).degrees).tolist()
        for row in resolution.finished.differentials(0, t)
    )
    return dict(enumerate(rows))


class Cohomology:
    """Ext^(s,t)(M, N), with a basis that depends only on the resolution and on the cells of N.

    The basis is in reduced echelon form, and those that are not zero on the lowest generators come
    first. The resolution must have F_s and F_(s+1) through the degree that goes to the top cell.
    """

    def __init__(self, resolution: FreeResolution, module: Module, bidegree: Bidegree) -> None:
        s, t = bidegree
        self.cochains = own = Cochains(resolution, module, bidegree)
        self._boundaries, self.basis = Span(), []
        if not own.dimension:
            return
        below, above = (
            Cochains(resolution, module, Bidegree(k, t)) for k in (max(s - 1, 0), s + 1)
        )
        if (most := max(each.dimension for each in (below, own, above))) > MOST_COCHAINS:
            raise InputError(
                f"Ext(M, N) at {bidegree} involves {most:,} cochains, and the limit is "
                f"{MOST_COCHAINS:,}. For the ranks, resolve M^D(N)."
            )
        if s:
            self._boundaries = Span(own.coboundaries(below))
        cocycles = LinearSystem(above.coboundaries(own)).kernel()
        classes = Span(map(self._boundaries.reduce, cocycles))
        for pivot, vector in sorted(classes.basis.items(), reverse=True):
            self.basis.append((1 << pivot) | classes.reduce(vector ^ (1 << pivot)))

    def cocycle(self, coordinates: int) -> Values:
        """A cocycle for the sum of those classes of the basis whose numbers are these bits."""
        return self.cochains.values(combination(self.basis, coordinates))

    def coordinates(self, cocycle: Values) -> int:
        """The class of a cocycle. Bit i is its coefficient of `basis[i]`."""
        rest = self._boundaries.reduce(self.cochains.of_values(cocycle))
        found = sum(((rest >> (x.bit_length() - 1)) & 1) << i for i, x in enumerate(self.basis))
        if combination(self.basis, found) != rest:
            raise ResidualError(
                "a composite is no cocycle, so a save or this machine is faulty. Run "
                "`actors verify --deep` on each save in use."
            )
        return found
