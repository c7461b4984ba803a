"""The steps of a sweep, which are solves, contractions and ψ, on memory that the caller owns."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np

from steenrod.arrays import WORD_BYTES, Ints, Words, ceil_div
from steenrod.device.backend import Buffer
from steenrod.device.commands import CommandQueue, Scratch
from steenrod.device.lanes import Horner
from steenrod.jit.decorators import kernel
from steenrod.jit.records import reader, table_of
from steenrod.resolution.cosets import lane_starts
from steenrod.resolution.differential import Differential
from steenrod.resolution.expand.multiples import MultiplesTable, multiples
from steenrod.resolution.factors import Factors, Solvers
from steenrod.resolution.horner import horner_stages
from steenrod.resolution.subalgebra import Subalgebra
from steenrod.resolution.sweep.contractor import (
    ContractionProblem,
    Contractor,
    OffersContractors,
    WholeSweep,
)
from steenrod.resolution.sweep.corrections import Residual, Solving, lay_out_corrections, solve
from steenrod.resolution.sweep.entries import EntryLayout
from steenrod.resolution.sweep.horner import Contraction, HornerStages, contract
from steenrod.resolution.sweeping import CONTRACT, SOLVE

# With so few entries a block is one word wide whatever they are, and cutting gains nothing.
FEWEST_ENTRIES = 4


class SweepStep(NamedTuple):
    """SOLVE at one level, or CONTRACT one level into a range of entries."""

    kind: int
    level: int
    first_entry: int = 0
    stop_entry: int = 0


_read_step = reader(SweepStep)
_NO_ROW, _NO_TABLE = np.zeros(0, np.int64), np.zeros((0, 0), np.int64)
_NO_STAGES = HornerStages(_NO_TABLE, _NO_TABLE, 0, 0, 0, _NO_ROW, False)
_NO_CONTRACTION = Contraction(
    _NO_ROW, _NO_STAGES, False, _NO_ROW, np.zeros((0, 0, 0), np.int64), _NO_ROW, 0, 0
)
NO_SOLVERS = Solvers(_NO_TABLE, None)


@kernel
def _run_steps(
    queue: CommandQueue, scratch: Scratch, steps: Ints, solving: Solving, contraction: Contraction
) -> tuple[int, int]:
    """Run the steps, up to one that needs more scratch.

    Returns how many ran, and what that needs.
    """
    for number in range(len(steps)):
        kind, level, first, stop = _read_step(steps, number)
        if kind == SOLVE:
            words = solve(queue, scratch, solving, level)
        else:
            words = contract(queue, scratch, contraction, level, first, stop)
        if words > scratch.words:
            return number, words
    return len(steps), 0


def level_zero(leading_parts: Mapping[int, Words]) -> Words:
    """The leading parts of some degrees t, laid out as the corrections of level 0."""
    return np.concatenate([leading_parts[t].reshape(-1) for t in sorted(leading_parts)])


class SweepSteps:
    """The layout of a sweep that finds counts[t] elements x of F_s in each degree t, and its steps.

    A step takes the addresses at which all the corrections and the whole residual would start, and
    touches only the words that it names. With `lifting`, an x may involve generators of its own
    degree, as the differential of a new generator never does.
    """

    def __init__(
        self,
        differential: Differential,
        subalgebra: Subalgebra,
        counts: Mapping[int, int],
        lifting: bool = False,
    ) -> None:
        self._differential, self._subalgebra, self._lifting = differential, subalgebra, lifting
        self._tables, self._backend = differential.tables, differential.backend
        # `isinstance` would look at the protocol anew each time, which is slow.
        offers = issubclass(type(self._backend), OffersContractors)
        self._offering = cast(OffersContractors, self._backend) if offers else None
        self._counts = np.zeros(differential.last + 1, np.int64)
        for t, count in counts.items():
            self._counts[t - differential.origin] = count
        self._cosets = self._tables.cosets(subalgebra)
        self._signatures = self._tables.signatures(subalgebra)
        self._basis_starts = lane_starts(self._cosets.generator_degrees, differential.ranks)
        self._layout = lay_out_corrections(
            self._signatures.classes, self._counts, self._basis_starts[-1]
        )
        self.correction_words = int(self._layout.starts[-1, -1])

    @cached_property
    def residual(self) -> EntryLayout:
        """The layout of the residual. Each d raises the degree of an entry by at least 1."""
        lowest = 1 if self._lifting else 2
        return EntryLayout(self._tables, self._counts, self._differential.target_ranks, lowest)

    @cached_property
    def levels(self) -> list[int]:
        """The levels above 0 that can hold a correction."""
        if not self._differential.target_ranks.any():
            return []
        return [level for level in np.flatnonzero(self._layout.rows.any(axis=1)).tolist() if level]

    def solve_degrees(self, levels: list[int]) -> list[int]:
        """The relative degrees in which these levels solve."""
        return np.flatnonzero(self._layout.rows[levels].any(axis=0)).tolist()

    def words_of(self, level: int, degrees: list[int] | None = None) -> range:
        """Where the corrections of a level lie, or those of a run of its `solve_degrees`."""
        starts = self._layout.starts[level]
        first, stop = (0, -1) if degrees is None else (degrees[0], degrees[-1] + 1)
        return range(starts[first], starts[stop])

    def solve(self, level: int, solvers: Solvers, corrections: int, residual: int) -> None:
        """Write the level's corrections in the degrees that the solvers cover."""
        self.run([SweepStep(SOLVE, level)], solvers, corrections, residual)

    def contract(self, level: int, entries: range, corrections: int, residual: int) -> None:
        """Add d of the level's corrections to a range of the residual's entries."""
        if entries:
            step = SweepStep(CONTRACT, level, entries.start, entries.stop)
            self.run([step], NO_SOLVERS, corrections, residual)

    def run(
        self, steps: list[SweepStep], solvers: Solvers, corrections: int, residual: int
    ) -> None:
        """Run several steps. Unless the backend has a contractor for them, that is one call."""
        contractions = [step for step in steps if step.kind == CONTRACT]
        are_whole = all(step[2:] == (0, self.residual.count) for step in contractions)
        if contractions and are_whole and (contractor := self._contractor):
            for step in steps:
                if step.kind == SOLVE:
                    self.run([step], solvers, corrections, residual)
                    continue
                with self._backend.phase("sweep"):
                    contractor.contract(step.level, corrections, residual)
            return
        contraction = _NO_CONTRACTION
        if contractions:
            _table, _buffer, horner, stages = self._tabulated
            contraction = self._contraction(
                horner, stages, False, corrections, self.residual, residual
            )
        solving = self._solving(solvers, self._residual_at(residual), corrections)
        with self._backend.phase("sweep"):
            if solvers.solve_level is None:
                self._run_in_pieces(steps, solving, contraction, self.residual)
                return
            for step in steps:
                if step.kind == SOLVE:
                    solvers.solve_level(solving, step.level)
                else:
                    self._run_in_pieces([step], solving, contraction, self.residual)

    def offer_whole(
        self,
        factors: Factors,
        leading_parts: Mapping[int, Words] | None,
        corrections: int,
        residual: int,
    ) -> bool | None:
        """Let the backend run the sweep in a way of its own. See `OffersContractors.sweep`."""
        if self._offering is None:
            return None
        places = self._residual_at(residual), corrections, self._layout.groups
        return self._offering.sweep(WholeSweep(factors, self._counts, leading_parts, *places))

    def _residual_at(self, address: int) -> Residual:
        index, block_words = self._tables.index_addresses
        return Residual(address, self.residual.blocks_address, block_words, index)

    def psi(self, corrections: int) -> dict[int, Words]:
        """Each x in the Milnor basis, as the sum of its corrections.

        The result goes by degree t.
        """
        backend, differential = self._backend, self._differential
        layout = EntryLayout(
            self._tables, self._counts, differential.ranks, 0 if self._lifting else 1, in_rows=True
        )
        output = backend.allocate(layout.words, zero=True)
        with backend.phase("psi"):
            self._contractor = None  # this frees its tables
            if contractor := self._ask_for_contractor(layout, is_psi=True):
                contractor.contract(0, corrections, output.address)
            else:
                stages = self._stages(0, range(1), by_level=False)
                _buffer, horner = self._horner(stages, MultiplesTable.empty(0))
                task = self._contraction(horner, stages, True, corrections, layout, output.address)
                solving = self._solving(NO_SOLVERS, Residual(0, 0, 0, 0), corrections)
                self._run_in_pieces(
                    [SweepStep(CONTRACT, 0, 0, layout.count)], solving, task, layout
                )
        elements = layout.read(backend.download(output.address, layout.words))
        return {differential.origin + degree: rows for degree, rows in elements.items()}

    @cached_property
    def _contractor(self) -> Contractor | None:
        return self._ask_for_contractor(self.residual, is_psi=False)

    def _ask_for_contractor(self, layout: EntryLayout, is_psi: bool) -> Contractor | None:
        backend, differential = self._backend, self._differential
        if self._offering is None or not layout.count:
            return None
        stages = self._stages(0, range(not is_psi, differential.last + 1), by_level=not is_psi)

        def describe() -> tuple[Buffer, Contraction]:
            buffer, horner = self._horner(stages, MultiplesTable.empty(0))
            return buffer, self._contraction(horner, stages, is_psi, 0, layout, 0)

        problem = ContractionProblem(
            differential, self._subalgebra, is_psi, self._counts, layout, stages, describe
        )
        with backend.phase("tabulate"):
            return self._offering.contractor(problem)

    def _run_in_pieces(
        self,
        steps: list[SweepStep],
        solving: Solving,
        contraction: Contraction,
        layout: EntryLayout,
    ) -> None:
        """Run the steps, and cut any contraction whose state would exceed the budget."""
        backend = self._backend
        budget = max(min(backend.contract_bytes, self._tables.working_bytes // 4) // WORD_BYTES, 1)
        words = min(backend.spare_words, budget)
        while steps:
            with backend.planning(words) as (queue, scratch):
                done, needed = _run_steps(
                    queue, scratch, table_of(steps, SweepStep), solving, contraction
                )
            if steps := steps[done:]:
                steps[:1] = pieces = _cut(steps[0], layout, ceil_div(needed, budget))
                if len(pieces) == 1:  # a little more, so that the next step is likely to fit
                    words = max(needed, min(needed * 5 // 4, budget))

    def _solving(self, solvers: Solvers, residual: Residual, corrections: int) -> Solving:
        return Solving(
            classes=self._signatures.classes,
            layout=self._layout,
            counts=self._counts,
            basis_sizes=self._basis_starts[-1],
            solvers=solvers.table,
            residual=residual,
            corrections=corrections,
        )

    def _contraction(
        self,
        horner: Horner,
        stages: HornerStages,
        is_psi: bool,
        corrections: int,
        layout: EntryLayout,
        output: int,
    ) -> Contraction:
        return Contraction(
            horner=np.array(
                horner._replace(corrections=corrections, entries=layout.records_address)
            ),
            stages=stages,
            seeds_units=is_psi,
            dimensions=self._tables.dimensions,
            directory=self._tables.actions.through(self._differential.last),
            first_entry=layout.first,
            entry_offsets=layout.offsets_address,
            output=output,
        )

    @cached_property
    def _tabulated(self) -> tuple[MultiplesTable, Buffer, Horner, HornerStages]:
        """What every contraction with d needs. The first two keep its memory alive."""
        last = self._differential.last
        table = multiples(self._differential, self._subalgebra, last)
        stages = self._stages(table.depth, range(1, last + 1), by_level=True)
        return table, *self._horner(stages, table), stages

    def _stages(self, tabulated: int, seeded: range, by_level: bool) -> HornerStages:
        """The stages after the tabulated ones.

        Unless `by_level`, all levels go in one contraction.
        """
        outside, algebra = self._cosets.generators[tabulated:], self._tables.algebra

        def build() -> tuple[Ints, Ints]:
            stages = horner_stages(algebra, outside, self._signatures.generators, by_level)
            return stages, stages[:, ::2].copy()  # the generator, the place and the level

        tables = self._tables.memo(f"stages {tabulated} {by_level}", self._subalgebra.name, build)
        depths, half_word_rows = np.zeros_like(self._counts), self._backend.half_word_rows
        return HornerStages(
            tables[0], tables[1], len(outside), seeded.start, seeded.stop, depths, half_word_rows
        )

    def _horner(self, stages: HornerStages, table: MultiplesTable) -> tuple[Buffer, Horner]:
        """Upload the tables that the seeding kernels read. `contract` fills in the zero fields."""
        differential, signatures, starts = self._differential, self._signatures, self._basis_starts
        buffer, addresses = self._backend.upload_together(
            stages.table,
            self._layout.groups,
            self._counts,
            starts,
            table.known_products(differential.last).multiples,
            differential.block_starts,
        )
        stage_table, groups, counts, basis_starts, records, block_starts = addresses
        return buffer, Horner(
            level=0,
            degree_count=differential.last + 1,
            stages=stage_table,
            stage_count=len(stages.table),
            outside_count=stages.outside_count,
            lane_counts=0,
            entries=0,
            first_entry=0,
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


def _cut(step: SweepStep, layout: EntryLayout, parts: int) -> list[SweepStep]:
    entries = range(step.first_entry, step.stop_entry)
    if step.kind == SOLVE or len(entries) <= FEWEST_ENTRIES or parts == 1:
        return [step]
    pieces = layout.cut(entries, min(parts, len(entries)))
    return [SweepStep(CONTRACT, step.level, piece.start, piece.stop) for piece in pieces if piece]
