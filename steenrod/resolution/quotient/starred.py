"""The zero step and the solvers for an ideal whose quotient has large matrices, such as F(2)*.

The zero steps are taken over the quotient algebra, where they need only the leading parts of the
new generators. So a whole window shares one sweep, whose solvers are those of any B on the device.
"""

from steenrod.arrays import Words
from steenrod.resolution.differential import Differential
from steenrod.resolution.factor.factoriser import Offload
from steenrod.resolution.factor.on_device import DeviceFactors
from steenrod.resolution.quotient.on_device import PrunedFactors
from steenrod.resolution.quotient.projection import QuotientComplex
from steenrod.resolution.subalgebra import Subalgebra
from steenrod.resolution.windows import Window


class StarredFactors(DeviceFactors):
    """The matrices of d on B\\F_s. `quotient` is the whole complex B\\F."""

    cycle_counts: dict[int, int]  # by degree t, the dimensions of the cycles in the last zero step

    def __init__(
        self,
        differential: Differential,
        subalgebra: Subalgebra,
        offload: Offload | None,
        quotient: QuotientComplex,
    ) -> None:
        super().__init__(differential, subalgebra, offload)
        self._quotient = quotient

    def zero_step(self, above: Differential, degrees: range) -> dict[int, Words]:
        window = Window(above.filtration.s, degrees.start, degrees.stop, self.subalgebra.name)
        below = PrunedFactors(self._quotient.below(window), self._quotient.trivial)
        found = below.zero_step(self._quotient.so_far(window), degrees)
        self.cycle_counts = below.cycle_counts
        return found
