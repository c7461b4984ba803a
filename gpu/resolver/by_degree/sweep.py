"""The pass over the degrees, from the highest down, and whether it is the faster way.

Signatures may be corrected by rising degree as well as by level: σ·Sq(T) has only signatures of
higher degree than σ, besides those of σ itself. For one x that is the order of falling degree e.
"""

import numpy as np

from gpu.cuda.runtime import CudaDevice
from gpu.resolver.by_degree.contraction import DegreeContractor
from gpu.resolver.by_degree.layout import DegreeLayout
from steenrod.algebra.profile import STEENROD
from steenrod.arrays import WORD_BYTES, Bits, unpack, word_count
from steenrod.device.job_tables import job_table
from steenrod.device.jobs import Gather, JobKind, Permute, column_selection, matrix_product
from steenrod.device.views import after, strided
from steenrod.jit.records import table_of
from steenrod.linalg.product import Multiply
from steenrod.resolution.cosets import describe_columns, lane_starts
from steenrod.resolution.factor.factorisation import Factorisation
from steenrod.resolution.factor.on_device import DeviceFactors
from steenrod.resolution.sweep.contractor import WholeSweep

SUBALGEBRAS = "A(1)", "A(2)", "A(3)"
# Seconds on an H100.
LEVELS_PER_BYTE = 6e-12  # for each byte that a sweep by levels seeds, with 4 tabulated generators
TABLE_PER_BYTE = 1.2e-12  # for each byte of a table with all its lanes
PER_DEGREE = 4e-3


def is_possible(sweep: WholeSweep) -> bool:
    factors = sweep.factors
    is_whole_algebra = factors.subalgebra.ambient == STEENROD
    return (
        is_whole_algebra
        and factors.subalgebra.name in SUBALGEBRAS
        and isinstance(factors, DeviceFactors)
    )


def seconds_saved(sweep: WholeSweep) -> float:
    """An estimate of what a sweep by degrees gains over one by levels. It may be negative."""
    differential, subalgebra = sweep.factors.differential, sweep.factors.subalgebra
    tables, size = differential.tables, len(sweep.counts)
    outside = tables.cosets(subalgebra).generator_degrees
    heights = np.convolve(differential.target_ranks, tables.dimensions[:size])[:size] / 8
    inside = tables.algebra.degrees[list(subalgebra.generators)]
    by_signature = lane_starts(inside, sweep.counts[::-1].copy())[-1]
    seeded = lane_starts(outside[4:], by_signature)[-1, ::-1] @ heights
    is_used = by_signature[::-1] > 0
    table = (lane_starts(outside, differential.ranks)[-1] * is_used) @ heights
    return float(LEVELS_PER_BYTE * seeded - TABLE_PER_BYTE * table - PER_DEGREE * is_used.sum())


class SweepByDegree:
    """One sweep. It writes the same corrections as the sweep by levels."""

    def __init__(self, sweep: WholeSweep, device: CudaDevice) -> None:
        assert isinstance(sweep.factors, DeviceFactors)
        self._sweep, self._factors = sweep, sweep.factors
        self._differential = differential = sweep.factors.differential
        self._backend, self._layout = differential.backend, DegreeLayout(sweep)
        self._contractor = DegreeContractor(
            device, differential, sweep.factors.subalgebra, self._layout
        )
        self._separations = self._backend.upload(self._layout.coproduct.separations)
        self._lanes = lane_starts(self._layout.cosets.generator_degrees, differential.ranks)[-1]

    def run(self) -> bool:
        """Find the corrections, and return whether they leave no residual."""
        layout, backend = self._layout, self._backend
        if self._sweep.leading_parts is None:
            self._read_residual()
        degrees = np.flatnonzero(layout.rows * self._lanes).tolist()
        given = (
            np.zeros_like(layout.rows)
            if self._sweep.leading_parts is None
            else layout.first_rows[:, 1]
        )
        to_solve = [degree for degree in degrees if layout.rows[degree] > given[degree]]
        batches, ready = self._factors.batches(to_solve), dict[int, Factorisation]()
        for degree in reversed(degrees):
            if batches and degree == batches[-1][-1]:
                ready = {each.degree: each for each in self._factors.ready(batches.pop())}
            factorisation = ready.pop(degree, None)
            with backend.phase("sweep"):
                if factorisation and len(factorisation.columns):
                    self._solve(factorisation, int(given[degree]))
                self._contractor.contract(degree, self._used_lanes(degree, factorisation))
        return backend.is_zero(layout.residual.address, layout.residual.words)

    def _used_lanes(self, degree: int, factorisation: Factorisation | None) -> Bits:
        """The generators themselves, the pivot rows, and whatever the leading parts have."""
        own, used = self._differential.ranks[degree], np.zeros(self._lanes[degree], np.uint8)
        used[:own] = 1
        if factorisation:
            used[
                own + factorisation.lanes[factorisation.pivot_rows[factorisation.pivot_rows >= 0]]
            ] = 1
        leading_parts = (self._sweep.leading_parts or {}).get(self._differential.origin + degree)
        if leading_parts is not None:
            used |= unpack(np.bitwise_or.reduce(leading_parts), len(used))
        return used

    def _solve(self, factorisation: Factorisation, given: int) -> None:
        """Write the corrections of one degree, but for those of the first rows, which are given."""
        backend, layout, degree = self._backend, self._layout, factorisation.degree
        solver, rows = factorisation.solver, int(layout.rows[degree])
        columns, words = (
            backend.upload(factorisation.columns.astype(np.int32)),
            rows * solver.stride,
        )
        with backend.scratch(3 * words) as scratch:
            backend.zero(scratch, 3 * words)
            read, sides, products = (
                strided(after(scratch, number * words), rows, solver.stride) for number in range(3)
            )
            residual = strided(layout.addresses[degree], rows, layout.strides[degree])
            reading = column_selection(read, residual, columns.address, solver.column_count)
            backend.run(JobKind.PERMUTE, table_of([reading], Permute))
            sets = self._separations.address, layout.coproduct.first_signature
            separating = layout.sums(degree, *sets, read.address, sides.address, solver.stride)
            backend.run(JobKind.MULTIPLY, separating)
            inverse = strided(solver.inverse, solver.column_count, solver.stride)
            backend.run(
                JobKind.MULTIPLY, table_of([matrix_product(products, sides, inverse)], Multiply)
            )
            runs, lanes = layout.runs(degree), int(self._lanes[degree])
            jobs = job_table(
                Permute,
                rows=runs.rows,
                bits=lanes,
                origin=solver.origin,
                target=runs.corrections,
                target_stride=word_count(lanes),
                source=products.address + WORD_BYTES * solver.stride * runs.first_rows,
                source_stride=solver.stride,
            )
            backend.run(JobKind.PERMUTE, jobs[runs.first_rows >= given])

    def _read_residual(self) -> None:
        """Take the residual that a lift starts from."""
        backend, layout, source = self._backend, self._layout, self._sweep.residual
        counts, classes = self._sweep.counts, layout.classes
        for degree in np.flatnonzero(layout.rows * layout.columns).tolist():
            places = np.arange(layout.columns[degree])[::-1].copy()
            described = describe_columns(
                layout.cosets, self._differential.target_ranks, degree, places
            )
            columns, runs = backend.upload(described[::-1]), layout.runs(degree)
            jobs = job_table(
                Gather,
                target=layout.addresses[degree]
                + WORD_BYTES * layout.strides[degree] * runs.first_rows,
                target_stride=layout.strides[degree],
                elements=counts[runs.totals],
                signatures=classes.monomials + WORD_BYTES * classes.first[runs.classes],
                signature_count=np.diff(classes.first)[runs.classes],
                signature_degree=classes.degrees[runs.classes],
                columns=columns.address,
                # At signature zero the last columns are unit coefficients, which no entry holds.
                column_count=np.where(
                    runs.totals > degree, len(places), layout.column_starts[degree, degree]
                ),
                residual=source.address,
                blocks=source.blocks + WORD_BYTES * len(counts) * runs.totals,
                block_words=source.block_words,
                index_table=source.index_table,
            )
            backend.run(JobKind.GATHER, jobs)
