"""The one interface to the matrices of d on B\\F_s, from factor/, bordered/ or quotient/."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from steenrod.arrays import Ints, Words
from steenrod.errors import ResidualError
from steenrod.grading import Bidegree
from steenrod.resolution.differential import Differential
from steenrod.resolution.subalgebra import Subalgebra


class Solver(NamedTuple):
    """What a solve in one degree needs.

    It multiplies some columns of the residual by an inverse.
    """

    columns: int  # the address of a [Column] table. Each column has a row of the inverse.
    column_count: int
    inverse: int
    stride: int
    origin: int  # the address of int32s: for each lane of the answer, its bit in the product


class Solvers(NamedTuple):
    """The solvers of some degrees."""

    table: Ints  # [Solver], by relative degree, and zero in the other degrees
    memory: object  # whatever keeps the table's addresses valid
    # If a solve is more than one product, the table is not used, and this is called in place of
    # `corrections.solve`, with the `Solving` and the level.
    solve_level: Callable[[Any, int], None] | None = None


class Inexactness(NamedTuple):
    """How the generators of F_(s+1) in one degree fail to be a minimal cover of the cycles."""

    homology: int  # the dimension of the cycles modulo the boundaries
    spare_generators: int  # how many could be left out without losing a boundary


def no_solvers(differential: Differential) -> Ints:
    """A [Solver] table that covers no degree."""
    return np.zeros((differential.last + 1, len(Solver._fields)), np.int64)


def wrong_generators(place: Bidegree) -> ResidualError:
    """The error for a finished bidegree whose generators are not those that its zero step needs."""
    return ResidualError(f"the resolution is not exact and minimal at {place}")


class Factors(ABC):
    """The differential on B\\F_s, eliminated in whichever degrees are asked for.

    An element of B\\F_s is a row of lanes, in the order of `lane_starts`.
    """

    def __init__(self, differential: Differential, subalgebra: Subalgebra) -> None:
        self.differential, self.subalgebra = differential, subalgebra

    @abstractmethod
    def zero_step(self, above: Differential, degrees: range) -> dict[int, Words]:
        """A basis of the cycles modulo the image of `above`, for each degree t where it is not
        empty.

        `above` is the differential out of F_(s+1). It must lack the generators of these degrees.
        """

    @abstractmethod
    def inexactness(self, above: Differential, degrees: range) -> dict[int, Inexactness]:
        """Compare the cycles with the image of `above`, in each of these degrees t.

        Here `above` must have all its generators, and the degrees may be any number.
        """

    @abstractmethod
    def batches(self, degrees: list[int]) -> list[list[int]]:
        """Cut a list of relative degrees into runs whose solvers fit in memory together."""

    @abstractmethod
    def solvers(self, batch: list[int]) -> Solvers:
        """The solvers of one of the `batches`."""
