"""d2 of a module A ⊗ N that is induced from a finite sub-Hopf algebra B, as that of tmf is.

If F resolves N over B, then A ⊗ F resolves the module, and d2 is found on that. The homotopy does
not have its coefficients in B, since Sq4 Sq4 has the term 2 Sq8 in B0, for example. But they lie in
a slightly larger finite algebra C, so the cost does not grow with the dimension of A.

Let l be the largest i + j among the P^i_j in B. In B0, a product of elements of B has at most one
carry, and only Y_(m,n) with n ≤ l. So a term of A(d, d d) is an element of B times one of these:

- the first P^i_j of a slot j ≤ l + 1 that B lacks, which the carry gives;
- a monomial that has 1 in two of the first l slots, or 2 in one, which the function A gives.

Each has degree below 2^(l+1). This bounds both C and the degrees in which products are needed.
"""

from steenrod.algebra.mod2 import Mod2Algebra
from steenrod.algebra.monomials import GENERATOR_DEGREE, GENERATORS
from steenrod.algebra.profile import STEENROD, Profile
from steenrod.device.backend import Backend
from steenrod.maps.change_of_rings import InducedModule, InducedResolution, RightCosets, RowLayout
from steenrod.maps.free import FreeModule
from steenrod.maps.horner.kernels import MapKernels
from steenrod.maps.resolutions import FreeResolution
from steenrod.modules.algebras import generators_through, smallest_profile
from steenrod.modules.module import Module
from steenrod.resolution.tables import AlgebraTables
from steenrod.secondary.reach import last_generator, structure_range
from steenrod.secondary.terms import Images, SecondaryTerms


def homotopy_algebra(module: Module) -> Profile:
    """An algebra C that holds the coefficients of the homotopy, for every secondary structure."""
    if module.profile == STEENROD:
        return STEENROD
    heights = module.profile.heights[: _last_slot(module.profile)]
    products = Profile.of([max(height + 1, 2) for height in heights])
    # A structure may send a generator of F_2 to any cell of A ⊗ N that is one degree lower.
    cells = generators_through(STEENROD, last_generator(module, 2) - 1 - module.bottom)
    return smallest_profile(products.mask | sum(1 << bit for bit in cells))


def highest_term(profile: Profile) -> int:
    """A bound on |g| - |x|, where x has a coefficient in A(d, d d) of the generator g."""
    return int(GENERATOR_DEGREE[list(profile.generators)].sum()) + (2 << _last_slot(profile))


def _last_slot(profile: Profile) -> int:
    """The largest i + j for which P^i_j lies in the algebra. This is l in the account above."""
    return max((sum(GENERATORS[bit]) for bit in profile.generators), default=0)


def induced_module(module: Module) -> InducedModule:
    """As much of A ⊗ N as the secondary structures involve, over the algebra C."""
    cosets = RightCosets(module.profile, homotopy_algebra(module))
    return InducedModule(cosets, module, structure_range(module).stem)


def terms_over_a(
    resolution: FreeResolution, backend: Backend, kernels: MapKernels, top: int
) -> SecondaryTerms:
    """The terms of A ⊗ F, for a resolution F over any subalgebra or over A itself."""
    finished, bottom, small = resolution.finished, resolution.bottom, resolution.profile
    if small != STEENROD:
        finished = InducedResolution(finished, bottom, small, STEENROD, top)
    over_a = FreeResolution(finished, STEENROD, bottom, resolution.stems)
    return SecondaryTerms(over_a, AlgebraTables(backend, Mod2Algebra(STEENROD), top), kernels, top)


def over_homotopy_algebra(module: Module, terms: Images, target: FreeModule, top: int) -> Images:
    """What `terms_over_a` gave, as rows over C."""
    large, found = homotopy_algebra(module), {}
    for t, rows in terms.items():
        gaps = t - 1 - target.degrees[target.degrees < t]
        found[t] = RowLayout(large, gaps).rows(
            len(rows), RowLayout(STEENROD, gaps, top - 1).terms(rows)
        )
    return found
