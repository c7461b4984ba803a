"""A sweep on rows of residues, for elements in some pieces."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steenrod.arrays import WORD_BYTES, Bits, Ints, Words, starts
from steenrod.device import tuning
from steenrod.device.backend import Buffer
from steenrod.device.residue_jobs import stride_for
from steenrod.jit.decorators import kernel
from steenrod.modp.rows import row_words
from steenrod.resolution.horner import COUNT, LEFT, PartialSums, count_sums
from steenrod.resolution.pbw import COLUMN, PLACE
from steenrod.resolution.residues.contraction import IN_PBW, RESIDUAL, PieceContraction, contract
from steenrod.resolution.residues.corrections import PieceSolving, lead, place_groups, solve
from steenrod.resolution.residues.factors import CYCLE
from steenrod.resolution.residues.free import LENGTH, WITH_UNITS, ZERO
from steenrod.resolution.residues.matrices import PieceFactors
from steenrod.resolution.residues.multiples import build_for
from steenrod.resolution.residues.psi import apply_psi, psi_table
from steenrod.resolution.sweeping import CONTRACT, SOLVE, Sweep

PACKED, WORDS = range(3, 5)  # after the CYCLE of an element: the address and the size of its row


@kernel
def _run_steps(
    jobs: Ints,
    steps: Ints,
    sums: PartialSums,
    solving: PieceSolving,
    contraction: PieceContraction,
    pieces: Ints,
    elements: Ints,
    memory: int,
) -> int:
    """Run some (kind, level) in the memory at an address, and return how many bytes they take.

    With the address 0 it only counts. The solve of level 0 takes the cycles, if there are any.
    """
    most = 0
    for i in range(len(steps)):
        kind, level = steps[i, 0], steps[i, 1]
        size, sides, _ = place_groups(sums, solving, level, memory)
        if kind == CONTRACT:
            after = memory + size if memory else ZERO
            sides = contract(jobs, sums, contraction, pieces, level, after) - size
        elif memory and level == 0 and elements[0, CYCLE]:
            lead(jobs, sums, solving, pieces, elements, memory)
        elif memory:
            solve(jobs, sums, solving, pieces, level, memory)
        most = max(most, 2 * size + sides)
    return most


class PackedRows(NamedTuple):
    """The result of a sweep. The rows follow one another, on the device and on the host."""

    elements: Ints  # the COLUMN, the PLACE, the CYCLE, the PACKED row and its WORDS
    buffer: Buffer
    words: Words


class PieceSweep(Sweep[PackedRows]):
    """A sweep from leading parts, or else from the rows of a `residual`, which follow one another.

    `spaces` are the rows of the free module in the whole basis and in the cosets. `elements` has
    the COLUMN and the PLACE of each x, in that order, and then its CYCLE or 0. If `share` is given,
    it picks from their table those that are swept, and the others are left zero.
    """

    def __init__(
        self,
        factors: PieceFactors,
        s: int,
        spaces: tuple[Ints, Ints],
        elements: Ints,
        residual: Bits | None = None,
        share: Callable[[Ints], NDArray[np.bool_]] | None = None,
    ) -> None:
        self._factors, self._differential, self._spaces = factors, factors.differential, spaces
        self._tables, self._backend, self._residual = (
            factors.tables,
            factors.tables.backend,
            residual,
        )
        self._length = LENGTH if residual is None else WITH_UNITS
        lengths = spaces[0][elements[:, COLUMN], elements[:, PLACE], self._length]
        words = row_words(self._tables.layout.prime, lengths)
        self._packed = self._backend.allocate(int(np.sum(words)))
        addresses = self._packed.address + WORD_BYTES * starts(np.asarray(words))[:-1]
        self._all = self._swept = np.column_stack([elements, addresses, words])
        if share and not (is_swept := share(self._all)).all():
            self._backend.zero(self._packed.address, self._packed.words)
            self._swept, lengths = self._all[is_swept], lengths[is_swept]
        super().__init__(s, self._tables.grading.degree(*self._swept.T[:2]), lengths + 1)

    def _lay_out(self, group: slice) -> float:
        factors, differential, tables = self._factors, self._differential, self._tables
        self._elements = elements = self._swept[group]
        first = np.flatnonzero(np.diff(elements[:, :2], axis=0, prepend=-1).any(axis=1))
        self._pieces = pieces = np.zeros((len(first), IN_PBW + 1), np.int64)
        pieces[:, :2], pieces[:, COUNT] = elements[first, :2], np.diff(first, append=len(elements))
        self._saved, subalgebra = elements[first, PACKED:], factors.subalgebra
        signatures, stages = (
            tables.signatures(subalgebra),
            tables.stages(subalgebra, factors.tabulated),
        )
        outside, levels = (
            len(factors.outside) - factors.tabulated,
            (0, len(signatures.level_first) - 2),
        )
        if differential.is_augmentation:  # below F_0 the leading parts are cycles already
            stages = stages[:outside]
        self._sums = count_sums(stages, outside, levels, pieces, differential.least)
        self.levels = np.flatnonzero(np.bincount(self._sums.blocks[:, LEFT])).tolist()[1:]
        groups, target = np.zeros_like(self._sums.order), differential.target_rows.space
        self._solving = PieceSolving(
            signatures,
            factors.solvers,
            *self._spaces,
            target,
            factors.coset_rows.space,
            differential.least,
            groups,
            self._length,
            tables.layout.prime,
        )
        outer = tables.outer_factors(subalgebra, factors.tabulated)
        self._contraction = PieceContraction(
            factors.whole, outer, differential.opens, groups, tables.one
        )
        self._lengths = self._spaces[0][pieces[:, COLUMN], pieces[:, PLACE], self._length]
        sizes = self._lengths, target[pieces[:, COLUMN], pieces[:, PLACE], LENGTH]
        self._offsets = starts(np.concatenate([stride_for(n) * pieces[:, COUNT] for n in sizes]))
        self._pbw_bytes = int(self._offsets[len(pieces)])
        steps = [(kind, level) for level in (0, *self.levels) for kind in (SOLVE, CONTRACT)]
        self._scratch_bytes = max(self._plan(steps, 0), self._pbw_bytes)
        budget = min(tuning.SWEEP_BYTES[self._backend.kind], tables.working_bytes // 4)
        return (self._scratch_bytes + int(self._offsets[-1])) / max(budget, 1)

    def _plan(self, steps: list[tuple[int, int]], memory: int) -> int:
        known = self._sums, self._solving, self._contraction, self._pieces, self._elements
        with self._differential.planning("sweep") as jobs:
            return _run_steps(jobs, np.array(steps), *known, memory)

    def _start(self, group: slice) -> None:
        backend, sums, count = self._backend, self._sums, len(self._pieces)
        self._factors.factorise(sums.blocks[sums.lanes[:, sums.outer] > 0])
        with self._differential.planning("tabulate") as jobs:
            build_for(jobs, self._factors.whole, sums.blocks, False)
        self._rows = backend.allocate(self._offsets[-1] // WORD_BYTES)
        self._pieces[:, IN_PBW] = self._rows.address + self._offsets[:count]
        self._pieces[:, RESIDUAL] = self._rows.address + self._offsets[count:-1]
        backend.zero(self._rows.address, self._rows.words)
        if self._residual is not None:  # the groups come in order
            own, self._residual = np.split(self._residual, [self._offsets[-1] - self._pbw_bytes])
            backend.write(self._rows.address + self._pbw_bytes, own)

    def _run(self, steps: list[tuple[int, int]]) -> bool:
        first = self._pbw_bytes // WORD_BYTES
        with self._backend.scratch(self._scratch_bytes // WORD_BYTES) as memory:
            self._plan([(SOLVE, 0)] * (self._residual is None) + steps, memory)
        return self._backend.is_zero(self._rows.at(first), self._rows.words - first)

    def psi(self) -> None:
        tables, differential, pieces = self._tables, self._differential, self._pieces
        lowest, columns = differential.source.lowest_places(), pieces[:, COLUMN]
        reach = [
            (pieces[:, PLACE] - lowest[columns - k]).max(initial=-1, where=columns >= k)
            if k <= columns[-1]
            else -1
            for k in range(len(tables.monomials().basis.dimensions))
        ]
        images = psi_table(tables, self._factors.subalgebra, False).images(np.array(reach))
        known = pieces, self._lengths, self._spaces[0], images
        with (
            self._backend.scratch(self._pbw_bytes // WORD_BYTES) as memory,
            differential.planning("psi") as jobs,
        ):
            apply_psi(jobs, *known, memory, self._saved, tables.algebra.exponent_shift)
        del self._rows

    def result(self) -> PackedRows:
        words = self._backend.download(self._packed.address, self._packed.words)
        return PackedRows(self._all, self._packed, words)
