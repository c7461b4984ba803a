"""What a device must provide for composing maps, besides its backend."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from steenrod.arrays import Ints
from steenrod.maps.horner.jobs import MapJob
from steenrod.maps.horner.matrices import Matrices


class SeedCounts(NamedTuple):
    """The sizes of a `ManySeeds`, from which the host plans its kernel."""

    first_result: Ints  # as in `ManySeeds`
    outer_counts: Ints  # how many outer monomials there are of each degree
    tables: Matrices
    heights: Ints  # the bits in a row of each table

    def pairs(self, elements: Ints, outer: Ints) -> Ints:
        """Entry (t, e) is elements[t + e] times outer[e]."""
        return sliding_window_view(np.append(elements, 0 * elements[1:]), len(elements)) * outer

    @property
    def seeds(self) -> Ints:
        """Entry (t, e) counts the seeds of block t whose outer monomial has degree e."""
        return self.pairs(self.first_result[:, -1], self.outer_counts)

    @property
    def words(self) -> int:
        """The words of all the seeds."""
        return int(self.seeds.sum(axis=1) @ self.tables.strides)


class MapKernels(Protocol):
    """Runs the jobs that only contractions of maps have, in turn with the backend's.

    A `task` is the address of a record from many_jobs.py.
    """

    # The best sizes for the blocks of a contraction, memory permitting.
    one_map_bytes: int
    many_maps_bytes: int
    most_tabulated: int  # of the algebra generators
    needs_whole_lines: bool  # of the cache, in each row of the left factor of a large product
    terms_per_step: float  # of a product, in the time that Horner's rule spends on as many lanes
    product_rows: int  # the most rows in one job of a matrix product
    # What a sweep costs, counted in the steps of a matrix product that take as long: for each bit
    # of the blocks that Horner's rule would have with nothing tabulated, and for each call.
    sweep_bit_cost: float
    sweep_call_cost: float

    def run(self, kind: MapJob, table: Ints) -> None: ...

    def multiply(self, table: Ints) -> None:
        """Run `Multiply` jobs, whose left factors have no bits past their `inner`."""

    def list_terms(self, task: int, threads: int) -> None: ...

    def pack_coefficients(self, task: int, threads: int) -> None: ...

    def seed(self, task: int, counts: SeedCounts) -> None: ...
