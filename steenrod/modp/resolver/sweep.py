"""A whole sweep on one device, for elements in some pieces."""

from collections.abc import Callable

import numpy as np

from steenrod.arrays import WORD_BYTES, Bits, Ints, starts
from steenrod.device import tuning
from steenrod.device.backend import Backend, Buffer
from steenrod.device.job_list import clear_bytes
from steenrod.device.residue_jobs import stride_for
from steenrod.jit.decorators import kernel
from steenrod.modp.resolver.corrections import PieceSolving, lead, place_groups, solve
from steenrod.modp.resolver.factors import CYCLE
from steenrod.modp.resolver.free import COLUMN, LENGTH, PLACE, WITH_UNITS, ZERO
from steenrod.modp.resolver.horner import (
    COUNT,
    IN_PBW,
    LEFT,
    RESIDUAL,
    OuterFactors,
    PieceHorner,
    contract,
    lay_out_blocks,
)
from steenrod.modp.resolver.matrices import PieceFactors
from steenrod.modp.resolver.multiples import PieceMultiples, build_for
from steenrod.modp.resolver.psi import apply_psi, psi_table

_CLEAR, _LEAD, _SOLVE, _CONTRACT = range(4)


@kernel
def _run_steps(
    jobs: Ints,
    steps: Ints,
    state: PieceHorner,
    task: PieceSolving,
    multiples: PieceMultiples,
    outer: OuterFactors,
    elements: Ints,
    cycles: Ints,
    memory: int,
    one: int,
) -> int:
    """Run some (kind, level) in the memory at an address, and return how many bytes they take.

    With the address 0 it only counts.
    """
    most = 0
    for i in range(len(steps)):
        kind, level = steps[i, 0], steps[i, 1]
        if kind == _CLEAR:  # the level is the number of bytes
            clear_bytes(jobs, elements[0, IN_PBW], level if memory else ZERO)
            continue
        size, sides, _ = place_groups(state, task, level, memory)
        if kind == _CONTRACT:
            after = memory + size if memory else ZERO
            sides = contract(jobs, state, multiples, outer, elements, level, after, one) - size
        elif memory and kind == _LEAD:
            lead(jobs, state, task, elements, cycles, memory)
        elif memory:
            solve(jobs, state, task, elements, level, memory)
        most = max(most, 2 * size + sides)
    return most


class PieceSweep:
    """Finds elements x of F_s as sums of corrections, so as to make a residual in F_(s-1) zero.

    `spaces` are the rows of F_s in the whole basis and in the cosets. `elements` has the COLUMN and
    the PLACE of each x, in that order, then its CYCLE or 0, and then the address and the words of
    its packed row. If there are no cycles, an x may involve generators of its own degree.

    `solve` and `contract` only record a step, so that all the levels can share one compiled call.
    """

    def __init__(self, factors: PieceFactors, spaces: tuple[Ints, Ints], elements: Ints) -> None:
        self._factors, self._differential, self._tables = (
            factors,
            factors.differential,
            factors.tables,
        )
        differential, tables, self._each = factors.differential, factors.tables, elements
        first = np.flatnonzero(np.diff(elements[:, :2], axis=0, prepend=-1).any(axis=1))
        self._pieces = pieces = np.zeros((len(first), IN_PBW + 1), np.int64)
        pieces[:, :2], pieces[:, COUNT] = elements[first, :2], np.diff(first, append=len(elements))
        self._saved, self._is_lift = elements[first, -2:], not elements[0, CYCLE]
        self._task = task = PieceSolving(
            tables.signatures(factors.subalgebra),
            factors.solvers,
            *spaces,
            differential.target_rows.space,
            factors.coset_rows.space,
            differential.least,
            WITH_UNITS if self._is_lift else LENGTH,
            tables.layout.prime,
        )
        self._lengths = task.source[pieces[:, COLUMN], pieces[:, PLACE], task.pbw_length]
        self._outer = tables.outer_factors(factors.subalgebra, factors.tabulated)
        outer = factors.outside[factors.tabulated :]
        # Below F_0 the leading parts are cycles already.
        inside = factors.inside[: 0 if differential.is_augmentation else None]
        top, stages = len(task.signatures.level_first) - 2, np.concatenate([outer, inside])
        self._state = lay_out_blocks(stages, len(outer), top, pieces, differential.least)
        self.levels: list[int] = np.flatnonzero(np.bincount(self._state.blocks[:, LEFT])).tolist()[
            1:
        ]
        sizes = self._lengths, task.target[pieces[:, COLUMN], pieces[:, PLACE], LENGTH]
        self._offsets = starts(np.concatenate([stride_for(n) * pieces[:, COUNT] for n in sizes]))
        self._pbw_bytes = int(self._offsets[len(pieces)])
        steps = [(kind, level) for level in (0, *self.levels) for kind in (_SOLVE, _CONTRACT)]
        self._scratch_bytes = max(self._run(steps, 0), self._pbw_bytes)
        self.nbytes = self._scratch_bytes + int(self._offsets[-1])

    def _run(self, steps: list[tuple[int, int]], memory: int) -> int:
        known = self._state, self._task, self._factors.whole, self._outer, self._pieces, self._each
        with self._differential.planning("sweep") as jobs:
            return _run_steps(jobs, np.array(steps), *known, memory, self._tables.one)

    def start(self, residual: Bits | None = None) -> "PieceSweep":
        """Start from the cycles, or else from the rows of a residual, which follow one another."""
        backend, state, count = self._tables.backend, self._state, len(self._pieces)
        self._factors.factorise(state.blocks[state.lanes[:, state.outer] > 0])
        with self._differential.planning("tabulate") as jobs:
            build_for(jobs, self._factors.whole, state.blocks, False)
        self._rows = backend.allocate(self._offsets[-1] // WORD_BYTES)
        self._pieces[:, IN_PBW] = self._rows.address + self._offsets[:count]
        self._pieces[:, RESIDUAL] = self._rows.address + self._offsets[count:-1]
        if residual is None:
            self._recorded = [(_CLEAR, self._rows.nbytes), (_LEAD, 0)]
        else:
            self._recorded = [(_CLEAR, self._pbw_bytes)]
            backend.write(self._rows.address + self._pbw_bytes, residual)
        return self

    def solve(self, level: int) -> None:
        """Find the corrections of a level from the residual."""
        self._recorded.append((_SOLVE, level))

    def contract(self, level: int) -> None:
        """Add d of the corrections of a level to the residual."""
        self._recorded.append((_CONTRACT, level))

    def residual_is_zero(self) -> bool:
        backend, first = self._tables.backend, self._pbw_bytes // WORD_BYTES
        with backend.scratch(self._scratch_bytes // WORD_BYTES) as memory:
            self._run(self._recorded, memory)
        self._recorded = []
        return backend.is_zero(self._rows.at(first), self._rows.words - first)

    def psi(self) -> None:
        """End the sweep, and write each x to its packed row, in the Milnor basis."""
        tables, differential, pieces = self._tables, self._differential, self._pieces
        lowest, columns = differential.source.lowest_places(), pieces[:, COLUMN]
        reach = [
            (pieces[:, PLACE] - lowest[columns - k]).max(initial=-1, where=columns >= k)
            if k <= columns[-1]
            else -1
            for k in range(len(tables.monomials().basis.dimensions))
        ]
        images = psi_table(tables, self._factors.subalgebra, False).images(np.array(reach))
        known = pieces, self._lengths, self._task.source, images
        with (
            tables.backend.scratch(self._pbw_bytes // WORD_BYTES) as memory,
            differential.planning("psi") as jobs,
        ):
            apply_psi(jobs, *known, memory, self._saved, differential.shift)


def sweep_in_groups(
    factors: PieceFactors,
    spaces: tuple[Ints, Ints],
    elements: Ints,
    run: Callable[[PieceSweep, slice], None],
) -> None:
    """Call `run` with sweeps that each fit the budget, for runs of the elements."""
    tables, waiting = factors.tables, [slice(0, len(elements))]
    budget = min(tuning.SWEEP_BYTES[tables.backend.kind], tables.working_bytes // 4)
    while waiting:
        part = waiting.pop()
        sweep = PieceSweep(factors, spaces, elements[part])
        count = min(-(-sweep.nbytes // max(budget, 1)), part.stop - part.start)
        if count <= 1:
            run(sweep, part)
            continue
        lengths = spaces[0][elements[part, COLUMN], elements[part, PLACE], WITH_UNITS] + 1
        ends = lengths.cumsum().searchsorted(lengths.sum() * np.arange(1, count) / count)
        cuts = np.unique([0, *ends.clip(1, len(lengths) - 1), len(lengths)]) + part.start
        waiting += map(slice, cuts[:-1].tolist(), cuts[1:].tolist())


def reserve_rows(backend: Backend, elements: Ints, words: Ints) -> tuple[Buffer, Ints]:
    """Room for a packed row of so many words for each element, and the table that a sweep takes."""
    buffer = backend.allocate(int(words.sum()))
    addresses = buffer.address + WORD_BYTES * starts(words)[:-1]
    return buffer, np.column_stack([elements, addresses, words])
