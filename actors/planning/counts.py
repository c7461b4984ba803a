"""The work in a box, counted in the operations that the engine repeats most.

A cost model gives the seconds for one unit of each term. At an odd prime and over A/τ, read "bit"
as "coefficient".
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from actors.planning.growth import Floats
from actors.workloads.resolution.plan import ResolutionPlan
from steenrod.either import AnyModule
from steenrod.resolution.subalgebra import Subalgebra

BITS_PER_BYTE = 8
ACTION_BYTES = 16  # for each entry of the action tables, with the bases beside them
MATRIX_COPIES = 3  # A step holds its matrix, the copies of its rows, and the cycles below.

TERMS = {
    # These are paid for each degree.
    "degrees": "the degree itself",
    "generators": "new generators, at an odd prime or over A/τ",
    "batches": "batches of pieces that share a sweep, there too",
    "state": "bits in the blocks of Horner's rule",
    "ideal_state": "the same, where B is F(k) or F'(k)",
    "seeds": "bits added up to seed those blocks",
    "solves": "bit products of right-hand sides and inverses",
    "psi": "bits in the blocks that change to the Milnor basis",
    "bits": "bits of the new differentials",
    "tensor_state": "bits in the blocks of a contraction that is seeded on the tensor cores",
    "tensor_psi": "the same, for the change to the Milnor basis",
    "tensor_seeds": "bit products that seed the blocks of those two",
    # These are paid for each window, so that cutting one pays them again.
    "windows": "the window itself",
    "pieces": "the pieces that lie below it, at an odd prime or over A/τ",
    "levels": "levels of the sweep",
    "passes": "rows of the action tables, for each pair of levels",
    "ideal_passes": "the same, where B is F(k) or F'(k)",
    "inverses": "bits of the inverses that the solves read",
    "tensor_tables": "bits of the deeper tables that the tensor cores read",
    "degree_tables": "bits of all the multiples, where a card sweeps by degrees and not by levels",
    # These are paid by whichever worker lacks the results.
    "tabulate": "bits of the tabulated multiples",
    "expand": "bits in the blocks that lead to a matrix",
    "entries": "entries of a matrix",
    "eliminate": "rows times columns times rank",
    "bordered": "a bordered factorisation itself",
    "quotient": "entries of a matrix over a quotient algebra, on the host",
    "staircases": "a matrix over a quotient algebra on the device, in a ranks-only run",
    "staircase_entries": "its entries",
    "staircase_eliminate": "its rank cubed",
}
# Of the terms for making a matrix, those whose speed is that of the device's eliminations.
ELIMINATING = "eliminate", "staircase_eliminate"


@dataclass
class CachedCounts:
    """The tables of what a worker makes under one subalgebra, and then keeps."""

    subalgebra: Subalgebra
    tabulate: Floats
    making: dict[str, Floats]  # by term, for the matrix of a bidegree as one more of a batch
    expand_batch: Floats  # for a batch that ends here
    factor_bytes: Floats  # of the matrix, whose rows are those of the inverse and the cycles
    inverse_bytes: Floats  # Beyond the box, no inverse is kept.
    kernel_bytes: Floats

    def amount(self, term: str) -> Floats:
        """The table of one term of `making`, which may be zero."""
        return self.making.get(term, np.zeros_like(self.tabulate))


class BoxSizes(Protocol):
    """The sizes that every algebra has. The tables have `MARGIN` more stems than the box."""

    @property
    def stems(self) -> int: ...

    @property
    def ranks(self) -> Floats: ...

    @property
    def differential_bytes(self) -> Floats:
        """The bytes of all the differentials of a bidegree."""

    @property
    def residual_bytes(self) -> Floats:
        """The bytes of their residuals."""


class OperationCounts:
    """The amount of each term in each bidegree of a plan. A subclass fills in the tables."""

    module: AnyModule
    action_entries: Floats  # of the action tables, by stem: one for each monomial and generator
    step_bytes: Floats  # the least that the largest matrix of each bidegree takes while it is made
    lanes_per_byte = BITS_PER_BYTE
    independent_stems = 0  # so many of a window's last stems can be shared among its parts

    def __init__(self, plan: ResolutionPlan, sizes: BoxSizes) -> None:
        self.plan, self.sizes, shape = plan, sizes, sizes.ranks.shape
        self.levels = np.ones(shape)  # of the sweep that ends at a bidegree, level 0 included
        self.tables: dict[str, Floats] = defaultdict(lambda: np.zeros(shape))  # by term
        self.tables["degrees"] += 1
        self.tables["windows"] += 1
        self.window_bytes = np.zeros(shape)  # what a window that ends here makes, and does not keep
        # These two are by the name of the subalgebra.
        self.cached: dict[str, CachedCounts] = {}
        self.regions: dict[str, NDArray[np.bool_]] = {}

    def occurs(self, term: str) -> bool:
        """Whether the box has any of this term."""
        kept = (
            each.tabulate if term == "tabulate" else each.amount(term)
            for each in self.cached.values()
        )
        return any(table.any() for table in (self.tables[term], *kept))
