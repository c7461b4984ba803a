"""What is asked of a way to find A(d, d d)."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from steenrod.arrays import Ints, Words
from steenrod.errors import ResidualError
from steenrod.grading import Bidegree
from steenrod.resolution.finished import Finished

ROWS_BELOW = 3  # A(d, d d) goes from F_s to F_(s-3)

Images = dict[Bidegree, Words]  # of the generators there, in a lower row and one degree less
OnShare = Callable[[float], None]


class Band(NamedTuple):
    """Consecutive rows from F_lowest, each as the degrees of its generators."""

    finished: Finished
    lowest: int
    rows: Sequence[Ints]
    wanted: Sequence[Ints]  # the end of each row after the first ROWS_BELOW

    def shortened(self, count: int) -> "Band":
        return self._replace(rows=self.rows[: ROWS_BELOW + count], wanted=self.wanted[:count])


class Route(Protocol):
    """Each route lifts d to B0 in its own way. Its homotopies depend on that, and d2 does not."""

    version: str  # of the homotopies in a save

    def best_length(self, band: Band) -> int:
        """How many of the wanted rows to take together."""

    def secondary_terms(self, band: Band, on_share: OnShare | None = None) -> Images:
        """A(d, d d) of the wanted generators. `on_share` is told how much of the work is done."""

    def change_of_lift(self, band: Band) -> Images:
        """On the band's third row: what to add to a homotopy for the lift that gives each Milnor
        monomial coefficient 1, to get one for this route's lift. Zeros may be left out."""


def not_a_complex(s: int) -> ResidualError:
    return ResidualError(f"d d is not zero on row {s}. Run `actors verify --deep` on the save.")
