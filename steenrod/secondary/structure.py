"""The secondary structures on a module: what its cohomology does not say about a spectrum.

One is a map h: F_2 → M of degree -1 with h d = A(d, d d) on F_3. So the obstruction to having any
lies in Ext^(3,1)(M, M), and up to homotopy they differ by the elements of Ext^(2,1)(M, M).

For a module N over a subalgebra, M is the module over A that it induces.
"""

from collections.abc import Iterator
from typing import NamedTuple

from steenrod.algebra.profile import STEENROD
from steenrod.device.backend import Backend
from steenrod.errors import SteenrodError
from steenrod.grading import Bidegree
from steenrod.linalg.equations import LinearSystem, combination
from steenrod.linalg.span import Span
from steenrod.maps.chain_maps import RowsByDegree
from steenrod.maps.change_of_rings import induced_resolution
from steenrod.maps.cochains import Cochains, augmentation
from steenrod.maps.horner.kernels import MapKernels
from steenrod.maps.resolutions import FreeResolution
from steenrod.modules.module import Module
from steenrod.resolution.finished import Finished
from steenrod.secondary.induced import induced_module, over_homotopy_algebra, terms_over_a
from steenrod.secondary.memory import MemoryNeed, degree_needed, terms_need
from steenrod.secondary.reach import structure_range
from steenrod.secondary.terms import Images

PAIR_BYTES = 250  # what Python holds for each bit of a cochain


class ObstructedError(SteenrodError):
    """The module has no secondary structure."""


class Structures(NamedTuple):
    """All the secondary structures: the first one, plus any sum of the differences."""

    cochains: Cochains
    first: int
    differences: list[int]

    @property
    def choices(self) -> int:
        return len(self.differences)

    def as_rows(self) -> Iterator[RowsByDegree]:
        """The first and then each difference, as the images in M of the generators of F_2."""
        return (
            self.cochains.rows(self.cochains.values(x)) for x in (self.first, *self.differences)
        )


def structures_need(module: Module, finished: Finished) -> MemoryNeed:
    """About the memory of `secondary_structures`, besides that of its products."""
    low, target = _low_filtrations(module, finished), _target(module)
    generators = [low.module(s).degrees for s in range(len(low.stems))]
    one, two, three = (sum(target.dimension(t - 1) for t in x.tolist()) for x in generators[1:])
    if not (two or three):
        return MemoryNeed(0, PAIR_BYTES * one)
    # The coboundaries, their echelon forms and the cocycles are dense matrices of Python integers.
    equations = two * (2 * one + 3 * two + 2 * three) // 7
    terms = terms_need(generators, STEENROD, degree_needed(module, structure_range(module)))
    return MemoryNeed(terms.buffers, terms.host + PAIR_BYTES * (one + two + three) + equations)


def _target(module: Module) -> Module:
    """As much of M as the structures involve."""
    return module if module.profile == STEENROD else induced_module(module).module


def _low_filtrations(module: Module, finished: Finished) -> FreeResolution:
    """F_0 to F_3, as far as a map of degree -1 into M can see them."""
    top = structure_range(module).stem
    return FreeResolution(finished, module.profile, module.bottom, (top, top, top - 1, top - 2))


def secondary_structures(
    module: Module, finished: Finished, backend: Backend, kernels: MapKernels
) -> Structures:
    """Solve for the structures, or raise an ObstructedError.

    The first is the solution that elimination gives under Milnor's lift of d, carried over to ours.
    That fixes the numbers of the structures, on which stored results depend.
    """
    low, target = _low_filtrations(module, finished), _target(module)
    resolution = induced_resolution(low, target.profile)
    terms = terms_over_a(low, backend, kernels, degree_needed(module, structure_range(module)))
    one, two, three = (Cochains(resolution, target, Bidegree(s, 1)) for s in (1, 2, 3))
    zero = Cochains(resolution, target, Bidegree(0, 0))
    onto = augmentation(resolution, target)

    def in_module(cochains: Cochains, images: Images) -> int:
        """A map into F_0, followed by the map onto M."""
        values = cochains.composite(zero, onto, lambda t: images.get(t, ()))
        return cochains.of_values(values)

    coboundaries = three.coboundaries(two)
    equations = LinearSystem(coboundaries)
    # Over a subalgebra the structures are numbered under our own lift of d.
    change = in_module(two, terms.change_of_lift(2)) if two.pairs and target is module else 0
    found = terms.terms(3) if three.pairs else {}
    if target is not module:
        found = over_homotopy_algebra(module, found, low.module(0), terms.top)
    obstruction = in_module(three, found) if three.pairs else 0
    solution, unmet = equations.solve(obstruction ^ combination(coboundaries, change))
    if unmet:
        where = Bidegree(3, int(three.degrees[three.pairs[unmet.bit_length() - 1][0]]))
        induced = "it" if target is module else "the module over A that it induces"
        raise ObstructedError(
            f"{module.name} has no d2: every secondary structure is obstructed at {where}, "
            f"so {induced} is not the cohomology of any spectrum"
        )
    homotopies = Span(two.coboundaries(one))
    differences = Span(map(homotopies.reduce, equations.kernel())).basis.values()
    return Structures(two, solution ^ change, list(differences))
