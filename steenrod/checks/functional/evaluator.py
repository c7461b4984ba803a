"""A plan and a functional on a device, which turn each d(g) into the values φ(Sq(R) d g)."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from steenrod.arrays import WORD_BYTES, Ints, cut_by_size, starts
from steenrod.checks.functional.field import BITS, Functional
from steenrod.checks.functional.kernels import (
    CARD_WIDTH,
    CPU_WIDTH,
    TILE_BYTES,
    TILE_WORDS,
    WEIGHT_BYTES,
)
from steenrod.checks.functional.launching import CheckKernels, CheckStep
from steenrod.checks.functional.numbering import ABSENT
from steenrod.checks.functional.plan import TILE, Plan, PlannedStage
from steenrod.checks.functional.records import (
    FirstPass,
    LaterPass,
    PairTable,
    Renumbering,
    StageTables,
)
from steenrod.device.backend import Buffer
from steenrod.errors import InputError
from steenrod.jit.records import field_count

MOST_MONOMIALS = 2**31 - 1  # their numbers are kept in half words


class RowsOnDevice(NamedTuple):
    """Some differentials. Each array has an item for each generator."""

    generators: slice  # their numbers in the filtration
    rows: Ints  # addresses
    blocks: Ints  # the address of the row's `Blocks` for each degree of a coefficient


class FunctionalEvaluator:
    """The tables of a plan, which last as long as this does."""

    def __init__(self, plan: Plan, functional: Functional, kernels: CheckKernels) -> None:
        if plan.stages[-1].numbering.size > MOST_MONOMIALS:
            raise InputError(f"the algebra is too large in degree {plan.top} for this check")
        self.plan, self.kernels, self._backend = plan, kernels, kernels.backend
        self._buffers: list[Buffer] = []
        tables = (functional.multiples(width) for width in (CPU_WIDTH, CARD_WIDTH))
        self._weights = self._keep(np.hstack([each.reshape(len(each), -1) for each in tables]))
        self._numberings = [self._keep(stage.numbering.table) for stage in plan.stages]
        self.numbering = self._numberings[-1]
        self._stages = [self._keep(self._stage_tables(n)) for n in range(len(plan.stages))]
        self._pairs = self._tabulate_pairs(functional.modulus)
        vectors = plan.stages[0].vectors
        counts = plan.stages[0].numbering.count_through(
            plan.top - vectors.reserves - vectors.degrees
        )
        shifts = counts, vectors.eta, vectors.degrees
        self._places = self._keep(starts(counts)), self._renumber(0, -1, *shifts, True)
        # Entry (stage, j) is the number of tiles that one g needs.
        self.tiles: Ints = np.array([stage.layouts[:, -1] for stage in plan.stages])
        self.nbytes = sum(buffer.nbytes for buffer in self._buffers)

    def _keep(self, table: np.ndarray | tuple[int, ...]) -> int:
        self._buffers.append(self._backend.upload(np.asarray(table)))
        return self._buffers[-1].address

    def _allocate(self, entries: int) -> int:
        self._buffers.append(self._backend.allocate((entries + 1) // 2))
        return self._buffers[-1].address

    def _renumber(
        self, before: int, after: int, counts: Ints, words: Ints, degrees: Ints, within: bool
    ) -> int:
        """A table that takes the first monomials of one stage, shifted, to those of another."""
        firsts = starts(counts)
        table, shifts = self._allocate(int(firsts[-1])), map(self._keep, (firsts, words, degrees))
        numberings = self._numberings[before], self._numberings[after]
        job = (len(counts), *shifts, *numberings, int(within), table)
        self.kernels.run(CheckStep.RENUMBER, int(firsts[-1]), self._keep(Renumbering(*job)))
        return table

    def _stage_tables(self, number: int) -> StageTables:
        stage = self.plan.stages[number]
        arrays = stage.reserves, stage.first_vectors, stage.vectors.degrees, stage.tiles
        addresses = map(self._keep, (*arrays, stage.layouts))
        factor = self._factor(number, stage) if number else (0, 0, 0, 0)
        return StageTables._make((self.plan.top, len(stage.reserves), *addresses, *factor))

    def _factor(self, number: int, stage: PlannedStage) -> tuple[int, int, int, int]:
        digit = self.plan.digits[number - 1]
        summands, size = self.plan.summands(digit), stage.numbering.size
        xi, xi_degrees, eta, eta_degrees = np.array(summands).T
        distinct, first, which = np.unique(xi, return_index=True, return_inverse=True)
        shifts = np.full(len(distinct), size), -distinct, -xi_degrees[first]
        quotients = self._renumber(number, number - 1, *shifts, False) + 4 * size * which
        table = xi_degrees, eta_degrees, quotients  # of SummandTables
        sources = self.plan.stages[number - 1].vectors.names(np.add.outer(stage.vectors.eta, eta))
        sources[np.add.outer(stage.vectors.degrees, eta_degrees) > self.plan.top] = ABSENT
        addresses = self._keep(np.stack(table, axis=1)), self._keep(sources)
        return len(summands), *addresses, self._weights + WEIGHT_BYTES * digit

    def _tabulate_pairs(self, modulus: int) -> int:
        plan, first = self.plan, self.plan.pair_starts()
        entries, layout = TILE * int(first[-1]), map(self._keep, (first, plan.stages[0].tiles))
        field = self._weights, modulus ^ 1 << BITS
        job = (plan.top, plan.depth, self._numberings[0], *layout, *field, self._allocate(entries))
        record = self._keep(PairTable(*job))
        self.kernels.run(CheckStep.TABULATE_PAIR, entries, record)
        return record

    def evaluate(self, lower: RowsOnDevice, highest: Ints, target: int, most_bytes: int) -> None:
        """Put the values for each g in turn at `target`, for the R of degree up to top - highest.

        No coefficient of d(g) may have a degree above `highest`. A stage takes at most
        `most_bytes`, or what one g needs.
        """
        tiles = self.tiles[:, highest]
        batches = cut_by_size(TILE_BYTES * tiles.max(axis=0), most_bytes)
        largest = max(int(tiles[:, batch].sum(axis=1).max()) for batch in batches)
        with self._backend.scratch(2 * TILE_WORDS * largest) as scratch:
            for batch in batches:
                places = [scratch + TILE_BYTES * largest * (n % 2) for n in range(len(tiles) - 1)]
                items = highest[batch], lower.rows[batch], lower.blocks[batch]
                self._run_stages(*items, tiles[:, batch], [*places, target])
                target += TILE_BYTES * int(tiles[-1, batch].sum())

    def _run_stages(
        self, highest: Ints, rows: Ints, blocks: Ints, tiles: Ints, targets: list[int]
    ) -> None:
        """Run one batch. All that the kernels are told goes to the device in one piece."""
        stages, count = tiles.shape
        arrays = np.zeros((3 + stages, count + 1), np.int64)
        arrays[:3, :count], arrays[3:, 1:] = (highest, rows, blocks), tiles.cumsum(axis=1)
        sizes = [arrays.size, field_count(FirstPass), *[field_count(LaterPass)] * (stages - 1)]
        buffer = self._backend.allocate(sum(sizes))
        degrees, rows_at, blocks_at, *firsts = range(
            buffer.address, buffer.at(arrays.size), WORD_BYTES * (count + 1)
        )
        passes = [(self._stages[n], count, degrees, firsts[n], targets[n]) for n in range(stages)]
        records: list[int] = [
            *FirstPass(*passes[0], rows_at, blocks_at, self.plan.last, self._pairs, *self._places)
        ]
        for (stage, _, _, first, source), later in pairwise(passes):
            records += LaterPass(*later, stage, first, source)
        self._backend.write(buffer.address, np.append(arrays, records))
        for n, word in enumerate(np.cumsum(sizes)[:-1].tolist()):
            step = CheckStep.LATER_STAGE if n else CheckStep.FIRST_STAGE
            self.kernels.run(step, int(arrays[3 + n, -1]), buffer.at(word))
