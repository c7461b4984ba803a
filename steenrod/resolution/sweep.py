"""The steps of a sweep, which finds elements x of F_s with given boundaries, a level at a time.

A correction is a row of coefficients on the basis u g of B\\F_s, for one signature and one x. They
are stored by level, then by the degree of u g, then by signature, then by x.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from steenrod.algebra.monomials import GENERATOR_DEGREE, GENERATOR_SLOT
from steenrod.arrays import Ints, Words, word_count
from steenrod.compiled.jit import kernel
from steenrod.compiled.records import address_of, reader, write
from steenrod.resolution.backend import Buffer
from steenrod.resolution.factor import Solver
from steenrod.resolution.frame import Frame
from steenrod.resolution.horner import Stages, contract
from steenrod.resolution.jobs import (
    GATHER_FIELDS,
    MULTIPLY_FIELDS,
    PERMUTE_FIELDS,
    Gather,
    Multiply,
    Permute,
    matrix_stride,
)
from steenrod.resolution.lanes import Horner
from steenrod.resolution.multiples import Table, multiples
from steenrod.resolution.slots import Slots
from steenrod.resolution.subalgebra import Subalgebra
from steenrod.resolution.tables import lane_starts

read_solver = reader(Solver)


class _Classes(NamedTuple):
    """The classes of signatures, as in `Signatures`."""

    level_first: Ints
    degrees: Ints
    first: Ints
    words_address: int


class _Layout(NamedTuple):
    groups: Ints  # [class, degree of x]: the first word of those corrections
    rows: Ints  # [level, degree of u g]
    starts: Ints  # [level, degree of u g]: the first word, and last the level's end


class _Residual(NamedTuple):
    address: int
    blocks: int
    block_words: int
    index_table: int


@kernel
def _lay_out(classes: _Classes, counts: Ints, basis_sizes: Ints) -> _Layout:
    size, levels, word = len(counts), len(classes.level_first) - 1, 0
    layout = _Layout(
        np.zeros((len(classes.degrees), size), np.int64),
        np.zeros((levels, size), np.int64),
        np.zeros((levels, size + 1), np.int64),
    )
    for level in range(levels):
        for degree in range(size):
            layout.starts[level, degree] = word
            for kind in range(classes.level_first[level], classes.level_first[level + 1]):
                total = degree + classes.degrees[kind]
                if total < size and counts[total] and basis_sizes[degree]:
                    rows = (classes.first[kind + 1] - classes.first[kind]) * counts[total]
                    layout.groups[kind, total] = word
                    layout.rows[level, degree] += rows
                    word += rows * word_count(basis_sizes[degree])
        layout.starts[level, size] = word
    return layout


@kernel
def _solve_words(rows: Ints, solvers: Ints) -> tuple[int, int]:
    """The words of all right-hand sides, and of all products."""
    sides = products = 0
    for degree, count in enumerate(rows):
        solver = read_solver(address_of(solvers), degree)
        sides += count * matrix_stride(solver.column_count)
        products += count * solver.stride if solver.column_count else 0
    return sides, products


@kernel
def _plan_solves(
    classes: _Classes,
    layout: _Layout,
    level: int,
    counts: Ints,
    basis_sizes: Ints,
    solvers: Ints,
    residual: _Residual,
    sides: int,
    products: int,
    corrections: int,
) -> tuple[Ints, Ints, Ints]:
    size, kinds = len(counts), range(classes.level_first[level], classes.level_first[level + 1])
    gathers, gathered = (
        np.empty((len(kinds) * np.count_nonzero(counts), GATHER_FIELDS), np.int64),
        0,
    )
    multiplies, solved = np.empty((size, MULTIPLY_FIELDS), np.int64), 0
    permutes = np.empty((size, PERMUTE_FIELDS), np.int64)
    for degree in range(size - 1, -1, -1):
        solver, rows = read_solver(address_of(solvers), degree), layout.rows[level, degree]
        if rows == 0 or solver.column_count == 0:
            continue
        stride, bits = matrix_stride(solver.column_count), basis_sizes[degree]
        write(
            multiplies,
            solved,
            Multiply(
                products,
                solver.stride,
                sides,
                stride,
                solver.inverse,
                solver.stride,
                rows,
                solver.column_count,
                solver.stride,
            ),
        )
        target = corrections + 8 * layout.starts[level, degree]
        write(
            permutes,
            solved,
            Permute(rows, bits, solver.origin, target, word_count(bits), products, solver.stride),
        )
        solved, products = solved + 1, products + 8 * rows * solver.stride
        for kind in kinds:
            total = degree + classes.degrees[kind]
            if total < size and counts[total]:
                job = Gather(
                    target=sides,
                    target_stride=stride,
                    elements=counts[total],
                    signatures=classes.words_address + 8 * classes.first[kind],
                    signature_count=classes.first[kind + 1] - classes.first[kind],
                    signature_degree=classes.degrees[kind],
                    columns=solver.columns,
                    column_count=solver.column_count,
                    residual=residual.address,
                    blocks=residual.blocks + 8 * total * size,
                    block_words=residual.block_words,
                    index_table=residual.index_table,
                )
                write(gathers, gathered, job)
                gathered, sides = (
                    gathered + 1,
                    sides + 8 * job.signature_count * job.elements * stride,
                )
    return gathers[:gathered], multiplies[:solved], permutes[:solved]


class Sweep:
    """For counts[e] elements x of each degree e of a frame.

    The steps take the addresses at which the whole residual and all the corrections would start,
    and touch only the words that they name. With `lifting`, x may involve generators of its own
    degree, as a new differential never does.
    """

    def __init__(
        self, frame: Frame, subalgebra: Subalgebra, counts: Ints, lifting: bool = False
    ) -> None:
        self.frame, self.subalgebra, self.counts, self._lifting = frame, subalgebra, counts, lifting
        self._tables, self._backend = frame.tables, frame.backend
        self._cosets, self._signatures = (
            frame.tables.cosets(subalgebra),
            frame.tables.signatures(subalgebra),
        )
        signatures = self._signatures
        self._classes = _Classes(
            signatures.level_first_class,
            signatures.class_degree,
            signatures.class_first,
            signatures.words_address,
        )
        self._basis_starts = lane_starts(self._cosets.generator_degrees, frame.ranks)
        self._layout = _lay_out(self._classes, counts, self._basis_starts[-1])
        self.correction_words = int(self._layout.starts[-1, -1])

    @cached_property
    def residual(self) -> Slots:
        return Slots(
            self._tables, self.counts, self.frame.target_ranks, lowest=1 if self._lifting else 2
        )

    @cached_property
    def levels(self) -> list[int]:
        """The levels above 0 that can hold a correction."""
        if not self.frame.target_ranks.any():
            return []
        return [level for level in np.flatnonzero(self._layout.rows.any(axis=1)).tolist() if level]

    def solve_degrees(self, levels: list[int]) -> list[int]:
        return np.flatnonzero(self._layout.rows[levels].any(axis=0)).tolist()

    def words_of(self, level: int, degrees: list[int] | None = None) -> range:
        """Where the corrections of a level lie, or those for a run of its solve degrees."""
        starts = self._layout.starts[level]
        return (
            range(starts[0], starts[-1])
            if degrees is None
            else range(starts[degrees[0]], starts[degrees[-1] + 1])
        )

    def solve(self, level: int, solvers: Ints, residual: int, corrections: int) -> None:
        """Write the level's corrections in the degrees that the [Solver] table covers."""
        backend = self._backend
        index, block_words = self._tables.index_addresses
        source = _Residual(residual, self.residual.blocks_address, block_words, index)
        side_words, product_words = _solve_words(self._layout.rows[level], solvers)
        with backend.phase("solve"), backend.scratch(side_words + product_words) as sides:
            products = sides + 8 * side_words
            gathers, multiplies, permutes = _plan_solves(
                self._classes,
                self._layout,
                level,
                self.counts,
                self._basis_starts[-1],
                solvers,
                source,
                sides,
                products,
                corrections,
            )
            backend.gather(gathers)
            backend.zero(products, product_words)
            backend.multiply(multiplies)
            backend.permute(permutes)

    def contract(self, level: int, corrections: int, residual: int, span: range) -> None:
        """Add the boundary of the level's corrections to a range of the residual's slots."""
        if span:
            _, _buffer, horner, stages = self._contraction
            horner = horner._replace(level=level, corrections=corrections)
            with self._backend.phase("contract"):
                contract(
                    self._tables,
                    horner,
                    stages,
                    self._backend.seed_products,
                    self.residual,
                    span,
                    residual,
                )

    def elements(self, corrections: int) -> dict[int, Words]:
        """Apply psi: the sum of each x's corrections, in the Milnor basis, by degree."""
        backend = self._backend
        with backend.phase("psi"):
            slots = Slots(
                self._tables, self.counts, self.frame.ranks, lowest=0 if self._lifting else 1
            )
            stages = self._stages(0, range(1), by_level=False)
            _buffer, horner = self._horner(stages, Table.empty(0))
            output = backend.allocate(slots.words, zero=True)
            horner = horner._replace(corrections=corrections)
            contract(
                self._tables,
                horner,
                stages,
                backend.seed_units,
                slots,
                range(slots.count),
                output.address,
            )
            flat = backend.download(output.address, slots.words)
            return {
                degree: slots.read(flat, degree) for degree in np.flatnonzero(self.counts).tolist()
            }

    @cached_property
    def _contraction(self) -> tuple[Table, Buffer, Horner, Stages]:
        table = multiples(self.frame, self.subalgebra, self.frame.last)
        stages = self._stages(table.depth, range(1, self.frame.last + 1), by_level=True)
        return table, *self._horner(stages, table), stages

    def _stages(self, tabulated: int, seeded: range, by_level: bool) -> Stages:
        generators = np.concatenate(
            [self._cosets.generators[tabulated:], self._signatures.generators]
        )
        levels = GENERATOR_SLOT[generators] * by_level
        outside_count = len(self._cosets.generators) - tabulated
        levels[:outside_count] = 0
        table = np.stack([generators, GENERATOR_DEGREE[generators], levels], axis=1)
        return Stages(table, outside_count, seeded.start, seeded.stop)

    def _horner(self, stages: Stages, table: Table) -> tuple[Buffer, Horner]:
        frame, signatures, starts = self.frame, self._signatures, self._basis_starts
        arrays = (
            stages.table,
            self._layout.groups,
            self.counts,
            starts,
            table.seeds(frame.last).multiples,
            frame.block_starts,
        )
        buffer, (stage_table, groups, counts, basis_starts, records, block_starts) = (
            self._backend.upload_together(*arrays)
        )
        return buffer, Horner(
            level=0,
            degree_count=frame.last + 1,
            stages=stage_table,
            stage_count=len(stages.table),
            outside_count=stages.outside_count,
            lane_counts=0,
            slots=0,
            first_slot=0,
            signature_counts=signatures.counts_address,
            signature_row=self._tables.top + 1,
            first_signature=signatures.first_address,
            signatures=signatures.records_address,
            corrections=0,
            groups=groups,
            elements=counts,
            basis_starts=basis_starts + starts[: table.depth].nbytes,
            basis_sizes=basis_starts + starts[:-1].nbytes,
            multiples=records,
            block_starts=block_starts,
        )
