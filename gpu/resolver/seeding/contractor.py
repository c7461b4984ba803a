"""The contractions of one large sweep, or its ψ, a band of target generators at a time."""

from typing import NamedTuple

import numpy as np

from gpu.cuda.runtime import CudaDevice
from gpu.resolver.seeding.depths import BandChooser, TargetBand, most_depth, term_counts
from gpu.resolver.seeding.plan import SeedPlan, layers_at_depth, seed_runs
from gpu.resolver.seeding.product import INTO_LANES, SEED_PRODUCT
from gpu.resolver.seeding.rows import COLLECT_PSI_ROWS, COLLECT_ROWS, LIST_LANES, NO_LANE
from gpu.resolver.seeding.table import BandTable, tabulate_differentials, tabulate_unit
from steenrod.arrays import LINE_WORDS, WORD_BYTES, Ints, round_up, starts
from steenrod.device.backend import Buffer
from steenrod.device.lanes import Horner
from steenrod.device.views import after
from steenrod.resolution.pbw import exponent_words
from steenrod.resolution.sweep.contractor import ContractionProblem
from steenrod.resolution.sweep.horner import (
    Contraction,
    count_lanes,
    finish_seeded,
    lay_out_blocks,
)

# The shares of a task's memory for the tables of all bands, and for the state of one.
TABLE_SHARE, SCRATCH_SHARE = 1 / 2, 1 / 6
MOST_TABLE_BYTES, MOST_SCRATCH_BYTES = 24 << 30, 12 << 30


class _ReadyBand(NamedTuple):
    band: TargetBand
    table: BandTable
    first_entry: Ints  # by degree: the first of the band's entries, which follow one another
    entry_counts: Ints
    earlier: Buffer  # as in `LaneList`, with a row for each degree of the band


class TensorContractor:
    """Tabulates the multiples when it is made, and keeps them for as long as it lives."""

    def __init__(self, problem: ContractionProblem, device: CudaDevice) -> None:
        differential = problem.differential
        self._problem, self._device, self._backend = problem, device, differential.backend
        self._terms, memory = term_counts(problem), differential.tables.working_bytes
        scratch_bytes = max(min(int(memory * SCRATCH_SHARE), MOST_SCRATCH_BYTES), 1)
        table_bytes = max(min(int(memory * TABLE_SHARE), MOST_TABLE_BYTES), 0)
        bands = BandChooser(problem).bands(table_bytes, scratch_bytes)
        self._buffer, self._task = problem.describe()
        if problem.is_psi:
            tables = [tabulate_unit(problem, bands[0].depths)] * len(bands)
        else:
            tables = [tabulate_differentials(problem, band) for band in bands]
        self._bands = list(map(self._prepare, bands, tables))

    def _prepare(self, band: TargetBand, table: BandTable) -> _ReadyBand:
        """Find the band's entries. Within a degree they go by target, and then by x."""
        layout, counts, size = self._problem.layout, self._problem.counts, len(self._problem.counts)
        own, passed = np.zeros((2, size), np.int64)
        own[band.lowest : band.lowest + len(band.counts)] = band.counts
        passed[: band.lowest], passed[band.lowest] = layout.ranks[: band.lowest], band.skipped
        has_entries = np.diff(layout.first) > 0
        entry_counts, entries_passed = (
            np.convolve(counts[::-1], targets)[:size][::-1] * has_entries
            for targets in (own, passed)
        )
        earlier = np.zeros((len(band.counts), size), np.int64)
        for place, count in enumerate(band.counts[:-1]):
            earlier[place + 1, 1:] = earlier[place, :-1] + count * counts[:-1]
        degrees = np.arange(size) - np.arange(band.lowest, band.lowest + len(earlier))[:, None]
        earlier[(degrees < 0) | ~has_entries[np.maximum(degrees, 0)]] = NO_LANE
        first_entry = layout.first[:-1] + entries_passed
        return _ReadyBand(band, table, first_entry, entry_counts, self._backend.upload(earlier))

    def contract(self, level: int, corrections: int, output: int) -> None:
        problem, task = self._problem, self._task._replace(output=output)
        horner = Horner(*task.horner.tolist())._replace(level=level, corrections=corrections)
        pairs = None
        if not problem.is_psi:
            lanes = count_lanes(problem.stages, level, starts(problem.counts))
            buffer = self._upload(horner, lanes, np.zeros(len(problem.counts) + 1, np.int64))
            pairs = buffer, lanes[layers_at_depth(problem, level)]
        for ready in self._bands:
            stages = problem.stages._replace(depths=ready.band.depths)
            self._contract_band(ready, task._replace(stages=stages), horner, pairs)

    def _upload(self, horner: Horner, lanes: Ints, first_entry: Ints) -> Buffer:
        """A `Horner` record on the device, followed by the two tables that it gets here."""
        buffer = self._backend.allocate(len(horner) + len(first_entry) + lanes.size)
        entries = buffer.at(len(horner))
        record = horner._replace(first_entry=entries, lane_counts=after(entries, len(first_entry)))
        self._backend.write(buffer.address, np.concatenate([record, first_entry, lanes.ravel()]))
        return buffer

    def _contract_band(
        self,
        ready: _ReadyBand,
        task: Contraction,
        horner: Horner,
        pairs: tuple[Buffer, Ints] | None,
    ) -> None:
        backend, device, problem, band = self._backend, self._device, self._problem, ready.band
        state = lay_out_blocks(
            task.stages, horner.level, starts(ready.entry_counts), task.dimensions
        )
        if not state.words:
            return
        runs = seed_runs(problem, band.depths, state)
        plan = SeedPlan(problem, band, runs, self._terms, pairs[1] if pairs else None)
        described = self._upload(horner, state.lanes, np.append(ready.first_entry, 0))
        # The slices and the left factors are done with before the later blocks are cleared.
        seeding_words = round_up(plan.slice_words, LINE_WORDS) + plan.factor_words
        with backend.scratch(max(state.words, state.seeded_words + seeding_words)) as blocks:
            slices = after(blocks, state.seeded_words)
            factors = after(slices, round_up(plan.slice_words, LINE_WORDS))
            if pairs:
                plan.collecting(factors, None).run(device, COLLECT_ROWS, pairs[0].address)
            else:
                collecting = plan.collecting(factors, self._monomial_lists())
                collecting.run(device, COLLECT_PSI_ROWS, described.address)
            listing = plan.listing(factors, ready.earlier.address)
            listing.run(device, LIST_LANES, described.address)
            plan.multiplying(factors, ready.table, slices).run(device, SEED_PRODUCT)
            plan.turning(slices, blocks).run(device, INTO_LANES)
            with backend.command_queue() as queue:
                finish_seeded(queue, task, state, blocks, ready.first_entry)

    def _monomial_lists(self) -> Ints:
        """By degree, the address of the v in the order of `lane_starts`."""
        problem, tables = self._problem, self._problem.differential.tables

        def upload() -> tuple[Buffer, Ints]:
            generators = problem.stages.table[: most_depth(problem), 0]
            monomials, first = tables.algebra.monomials(tuple(generators.tolist()), tables.top)
            buffer = self._backend.upload(exponent_words(tables.algebra, generators, monomials))
            return buffer, buffer.address + WORD_BYTES * first

        return tables.memo("tabulated by psi", problem.subalgebra.name, upload)[1]
