"""One step of the minimal resolution, over any algebra. docs/algorithm.md gives the reasons.

The step finds the generators x of F_s in a window, and their differentials d(x), which lie in
F_(s-1). A subalgebra B filters F_(s-1) by signature. Each part of that filtration is a shifted copy
of B\\F_(s-1), so the only matrices are those of d on that small quotient.

    pbw.py         the rows of those matrices, and how each is expanded from lower ones
    zero_step.py   the new generators
    sweeping.py    the state of a sweep
    horner.py      its contractions

Those files know nothing of how vectors lie in memory. At the classical p = 2 they are lanes of
bits, whose jobs expand/, factor/ and sweep/ write. Over the other algebras they are rows of
residues, whose jobs residues/ writes.

The method is from C. Nassau, "Computing a minimal resolution over the Steenrod algebra".
"""

from collections.abc import Callable, Iterable
from typing import Any, Protocol, TypeVar

from steenrod.arrays import Ints
from steenrod.errors import ResidualError
from steenrod.grading import Bidegree
from steenrod.resolution.sweeping import Sweep, Swept

LeadingParts = TypeVar("LeadingParts", covariant=True)


class Factored(Protocol[LeadingParts]):
    """The differential on B\\F_(s-1), which is eliminated wherever it is asked for."""

    def zero_step(self, above: Any, pieces: Any, /) -> LeadingParts:
        """Run zero_step.py in some pieces, against the differential `above` on F_s."""


def resolve_window(
    below: Factored[LeadingParts],
    so_far: object,
    pieces: range | Ints,
    sweep_from: Callable[[LeadingParts], Sweep[Swept]],
) -> Swept:
    """Find d(x) for each new generator x of F_s in some degrees, or in some pieces of them.

    `below` is d on B\\F_(s-1), and `so_far` is d on the generators of F_s that are already known.
    """
    # The zero step: each cycle of B\F_(s-1) that B\F_s does not hit yet needs a new generator x.
    # That cycle is the part of d(x) of signature zero, its leading part.
    leading_parts = below.zero_step(so_far, pieces)
    return complete(sweep_from(leading_parts))


def complete(sweep: Sweep[Swept]) -> Swept:
    """Correct each leading part, which is a cycle only modulo B, to a true cycle of F_(s-1)."""
    for degrees in sweep.groups():
        # The residual is d of what has been found so far. At first it has every signature but zero.
        sweep.contract(level=0)
        if not cancel_residual(sweep, sweep.levels):
            first, last = (Bidegree(sweep.s, int(t)) for t in (degrees.min(), degrees.max()))
            raise ResidualError(f"the sweep from {first} to {last} left a residual")
        # The corrections are in PBW monomials, and differentials are kept in the Milnor basis.
        sweep.psi()
    return sweep.result()


def cancel_residual(sweep: Sweep[object], levels: Iterable[int]) -> bool:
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


def lift(sweep: Sweep[Swept]) -> Swept:
    """Solve d u = y for some elements y. This is a sweep that has -y as its residual."""
    for degrees in sweep.groups():
        if not cancel_residual(sweep, [0, *sweep.levels]):
            raise not_a_boundary(sweep.s, degrees)
        sweep.psi()
    return sweep.result()


def not_a_boundary(s: int, degrees: Ints) -> ResidualError:
    """The error for elements in these degrees t that cannot all be lifted into F_s."""
    return ResidualError(
        f"an element to lift into filtration {s}, in degree {degrees.min()} to {degrees.max()},"
        " is not a boundary"
    )
