"""The secondary structures on a module: what its cohomology does not say about a spectrum.

One is a map h: F_2 -> M of degree -1 with h d = A(d, d d) on F_3. So the obstruction to having any
lies in Ext^(3,1)(M, M), and up to homotopy they differ by the elements of Ext^(2,1)(M, M).
"""

from collections.abc import Callable, Iterator, Mapping
from functools import reduce
from operator import xor

import numpy as np

from steenrod.algebra.basis import MilnorBasis
from steenrod.arrays import Ints, Words, pack, unpack, word_count
from steenrod.errors import SteenrodError
from steenrod.grading import Bidegree, Box
from steenrod.modules.module import Module
from steenrod.modules.operators import Operator, Span, add, apply, set_bits
from steenrod.resolution.finished import Finished, generator_degrees
from steenrod.secondary.composer import Composer
from steenrod.secondary.formulas import relations, secondary_terms
from steenrod.secondary.maps import Generators


class ObstructedError(SteenrodError):
    """The module has no secondary structure."""


def range_needed(module: Module) -> Box:
    return Box(module.top, 3)


class _Cochains:
    """Maps F_s -> M of degree -1, as integers with a bit for each pair (generator, cell).

    The lowest generators have the highest bits, so a `Span` eliminates them first.
    """

    def __init__(self, module: Module, finished: Finished, s: int) -> None:
        self.module, self.s = module, s
        self.degrees = generator_degrees(finished, module.bottom, s, module.top + 1)
        cells = (module.cells(t - 1) for t in self.degrees.tolist())
        self.pairs = [(g, cell) for g, each in enumerate(cells) for cell in each][::-1]
        self.bits = {pair: bit for bit, pair in enumerate(self.pairs)}

    def of_value(self, generator: int, cells: int) -> int:
        return sum(1 << self.bits[generator, cell] for cell in set_bits(cells))

    def rows(self, cochain: int) -> dict[int, Words]:
        """The values on the generators of each degree in which they could be nonzero."""
        values = {}
        for t in self.nonzero_degrees():
            generators, cells = np.flatnonzero(self.degrees == t).tolist(), self.module.cells(t - 1)
            bits = [[cochain >> self.bits[g, cell] & 1 for cell in cells] for g in generators]
            values[t] = pack(np.array(bits, np.uint8))
        return values

    def nonzero_degrees(self) -> list[int]:
        return sorted({int(self.degrees[g]) for g, _ in self.pairs})

    def operators(
        self, basis: MilnorBasis, images: Callable[[int], Words], targets: Ints, shift: int
    ) -> Iterator[tuple[int, int, Operator]]:
        """For a map into a free module: (source, target, how their coefficient acts on M)."""
        for t in self.nonzero_degrees():
            for generator, row in enumerate(images(t), int(self.degrees.searchsorted(t))):
                start = 0
                for target, degree in enumerate(targets[targets < t].tolist()):
                    monomials = basis[t - shift - degree]
                    if self.module.dimension(degree - 1 + shift):
                        terms = monomials[unpack(row[start:], len(monomials)) == 1].tolist()
                        yield generator, target, add(map(self.module.operator, terms))
                    start += word_count(len(monomials))


def secondary_structures(
    module: Module, finished: Finished, composer: Composer
) -> list[Mapping[int, Words]]:
    """One structure, and then a basis of the differences between structures.

    Each gives the images in M of the generators of F_2, by their degree, leaving out zero groups.
    """
    one, two, three = (_Cochains(module, finished, s) for s in (1, 2, 3))
    basis = MilnorBasis(module.profile, module.top - module.bottom + 1)
    unknowns = len(two.pairs)
    coboundaries = _coboundaries(finished, basis, two, three)
    equations = Span(image << unknowns | 1 << bit for bit, image in enumerate(coboundaries))
    solution = equations.reduce(_obstruction(finished, basis, composer, three) << unknowns)
    if unmet := solution >> unknowns:
        where = Bidegree(3, int(three.degrees[three.pairs[unmet.bit_length() - 1][0]]))
        raise ObstructedError(
            f"{module.name} has no d2: every secondary structure is obstructed at {where}, "
            "so it is not the cohomology of any spectrum"
        )
    homotopies = Span(_coboundaries(finished, basis, one, two))
    cocycles = (vector for bit, vector in sorted(equations.basis.items()) if bit < unknowns)
    differences = Span(map(homotopies.reduce, cocycles)).basis.values()
    return [two.rows(cochain) for cochain in (solution, *differences)]


def _coboundaries(
    finished: Finished, basis: MilnorBasis, below: _Cochains, above: _Cochains
) -> list[int]:
    """Of each bit of `below`."""
    images = [0] * len(below.pairs)
    for generator, target, operator in above.operators(
        basis, lambda t: finished.differentials(above.s, t), below.degrees, 0
    ):
        for cell in below.module.cells(below.degrees[target] - 1):
            images[below.bits[target, cell]] ^= above.of_value(generator, operator.get(cell, 0))
    return images


def _obstruction(
    finished: Finished, basis: MilnorBasis, composer: Composer, three: _Cochains
) -> int:
    """A(d, d d) on F_3, followed by the augmentation."""
    if not three.pairs:
        return 0
    module = three.module
    rows = [
        Generators(generator_degrees(finished, module.bottom, s, module.top + min(s, 1)))
        for s in range(4)
    ]
    first, second, third = (
        composer.differential(finished, s, rows[s], rows[s - 1]) for s in (1, 2, 3)
    )
    below = relations(composer, second, first)
    terms = composer.download(composer.compose(secondary_terms(composer, third, below))[0])
    cells = [
        int.from_bytes(row.tobytes(), "little") << module.cells(t).start
        for t in rows[0].ranks()
        for row in finished.differentials(0, t)
    ]
    values = (
        three.of_value(generator, apply(operator, cells[target]))
        for generator, target, operator in three.operators(
            basis, terms.__getitem__, rows[0].degrees, 1
        )
    )
    return reduce(xor, values, 0)
