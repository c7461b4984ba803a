"""One step of the minimal resolution, from top to bottom. docs/algorithm.md gives the reasons.

The step finds the generators x of F_s in a window of degrees, and their differentials d(x), which
lie in F_(s-1). A subalgebra B filters F_(s-1) by signature. Each piece of that filtration is a
shifted copy of B\\F_(s-1), so the only matrices are those of d on that small quotient.

    factor/, quotient/   expand and eliminate those matrices, and take the zero step
    bordered/            does so for one B from the smaller matrices of a larger subalgebra
    sweep/               solves with them, contracts by Horner's rule, and applies ψ
    ../modp/resolver/    the same two parts for odd primes and A/τ

The method is from C. Nassau, "Computing a minimal resolution over the Steenrod algebra".
"""

from collections.abc import Collection, Iterable, Mapping
from functools import partial
from typing import Protocol, TypeVar

from steenrod.arrays import Words
from steenrod.errors import ResidualError
from steenrod.grading import Bidegree
from steenrod.resolution.differential import Differential
from steenrod.resolution.factors import Factors
from steenrod.resolution.sweep.groups import in_groups
from steenrod.resolution.sweep.state import Sweep

Elements = TypeVar("Elements", covariant=True)


class Sweeping(Protocol[Elements]):
    """The state of a sweep: `Sweep` has lanes of bits, and `PieceSweep` rows of residues."""

    levels: list[int]

    def solve(self, level: int) -> None: ...

    def contract(self, level: int) -> None: ...

    def residual_is_zero(self) -> bool: ...

    def psi(self) -> Elements: ...


def resolve_window(below: Factors, so_far: Differential, degrees: range) -> dict[int, Words]:
    """Find d(x) for each new generator x of F_s in these degrees.

    `below` is d on B\\F_(s-1), and `so_far` is d on the generators of F_s that are already known.
    """
    # The zero step: each cycle of B\F_(s-1) that B\F_s does not hit yet needs a new generator x.
    # That cycle is the part of d(x) of signature zero, its leading part.
    leading_parts = below.zero_step(so_far, degrees)
    so_far.filtration.ranks_found.update((t, len(leading_parts.get(t, ()))) for t in degrees)
    return complete(below, leading_parts)


def complete(below: Factors, leading_parts: Mapping[int, Words]) -> dict[int, Words]:
    """Correct each leading part, which is a cycle only modulo B, to a true cycle of F_(s-1)."""
    return in_groups(partial(_sweep, below), leading_parts, below.differential)


def _sweep(below: Factors, leading_parts: Mapping[int, Words]) -> dict[int, Words]:
    s = below.differential.filtration.s + 1
    return cycles_of(Sweep.from_leading_parts(below, leading_parts), s, leading_parts.keys())


def cycles_of(sweep: Sweeping[Elements], s: int, degrees: Collection[int]) -> Elements:
    """Run a sweep that starts from the leading parts of some generators of F_s in these degrees."""
    # The residual is d of what has been found so far. At first it has every signature but zero.
    sweep.contract(level=0)
    if not cancel_residual(sweep, sweep.levels):
        first, last = Bidegree(s, min(degrees)), Bidegree(s, max(degrees))
        raise ResidualError(f"the sweep from {first} to {last} left a residual")
    # The corrections are in PBW monomials, and differentials are kept in the Milnor basis.
    return sweep.psi()


def cancel_residual(sweep: Sweeping[object], levels: Iterable[int]) -> bool:
    """Add corrections until the residual is zero, and return whether that succeeded.

    A correction at one signature disturbs the residual only at higher levels. So all the
    signatures of a level are corrected together, and no level is visited twice.
    """
    for level in levels:
        # At each signature σ of the level, find an element of B\F whose d is the residual there.
        # The correction is σ times that element.
        sweep.solve(level)
        # Add d of the corrections to the residual, which clears this level of it.
        sweep.contract(level)
    return sweep.residual_is_zero()


def lift(factors: Factors, boundaries: Mapping[int, Words]) -> dict[int, Words]:
    """Solve d u = y for each given y. This is a sweep that has y as its residual."""
    return in_groups(partial(_lift, factors), boundaries, factors.differential)


def _lift(factors: Factors, boundaries: Mapping[int, Words]) -> dict[int, Words]:
    s = factors.differential.filtration.s
    return preimages_of(Sweep.from_residual(factors, boundaries), s, boundaries.keys())


def preimages_of(sweep: Sweeping[Elements] | None, s: int, degrees: Collection[int]) -> Elements:
    """Run a sweep that starts from elements to lift into F_s, or None if they cannot be lifted."""
    if sweep is None or not cancel_residual(sweep, [0, *sweep.levels]):
        raise ResidualError(
            f"an element to lift into filtration {s}, in degree {min(degrees)} to {max(degrees)},"
            " is not a boundary"
        )
    return sweep.psi()
