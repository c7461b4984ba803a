"""How a backend takes over a large sweep, or its contractions, if it has a faster way."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol, runtime_checkable

from steenrod.arrays import Ints, Words
from steenrod.device.backend import Buffer
from steenrod.resolution.differential import Differential
from steenrod.resolution.factors import Factors
from steenrod.resolution.subalgebra import Subalgebra
from steenrod.resolution.sweep.corrections import Residual
from steenrod.resolution.sweep.entries import EntryLayout
from steenrod.resolution.sweep.horner import Contraction, HornerStages


class ContractionProblem(NamedTuple):
    """The contractions of one sweep with d, at all of its levels; or the one contraction of ψ."""

    differential: Differential
    subalgebra: Subalgebra
    is_psi: bool
    counts: Ints  # how many elements x there are of each relative degree
    layout: EntryLayout  # of the result
    stages: HornerStages  # all of them, with nothing tabulated
    # This uploads the tables that a `Contraction` names, which live as long as the buffer does.
    describe: Callable[[], tuple[Buffer, Contraction]]


class Contractor(Protocol):
    """Runs the contractions of one problem."""

    def contract(self, level: int, corrections: int, output: int) -> None:
        """Add the contraction of a level's corrections to the output. Both are addresses."""


class WholeSweep(NamedTuple):
    """A sweep that has not begun."""

    factors: Factors
    counts: Ints  # how many elements x there are of each relative degree
    # By t. A lift has none, and starts from the residual.
    leading_parts: Mapping[int, Words] | None
    residual: Residual
    corrections: int  # their address. They hold the leading parts, and are zero elsewhere.
    correction_starts: Ints  # the `groups` of their `CorrectionLayout`


@runtime_checkable
class OffersContractors(Protocol):
    """A backend that wants to be asked."""

    def contractor(self, problem: ContractionProblem) -> Contractor | None:
        """None leaves the problem to horner.py."""

    def sweep(self, sweep: WholeSweep) -> bool | None:
        """Write all the corrections, and return whether they cancel the residual; or decline."""
