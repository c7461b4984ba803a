"""The memory and the disk that a run takes on one machine."""

import numpy as np

from actors.planning.algebras import counts_for, low_ranks
from actors.planning.counts import ACTION_BYTES, OperationCounts
from actors.planning.growth import Floats
from actors.planning.model import CostModel
from actors.workloads.resolution.plan import UNKNOWN, ResolutionPlan
from steenrod.arrays import Ints
from steenrod.device import tuning
from steenrod.either import module_from_json
from steenrod.modules.module import Module
from steenrod.resolution.skipping import READ_ABOVE, is_resolved_by_summand
from steenrod.save.appender import MAX_UNWRITTEN_BYTES

HORNER_TERMS = "state", "ideal_state", "psi", "tensor_state", "tensor_psi"
STAIRCASES_HELD = 2  # A batch of blocks lies beside the matrix that is being eliminated.
CARD_TASKS = 2  # A large card runs so many tasks at once.
INDEX_BYTES, HELD_INDEX_BYTES = 150, 700  # for each bidegree of a save, on disk and in memory
HEADROOM = 1.25  # for ranks above the growth law, and for memory that is freed but not returned


def least_memory(plan: ResolutionPlan, known: Ints) -> int:
    """The bytes that the largest step needs. With less, the run is expected to fail."""
    counts = counts_for(plan, "cpu", low_ranks(module_from_json(plan.module), known))
    steps = np.maximum(counts.step_bytes, _array_bytes(counts)).max(axis=1)
    largest = (steps[1:] + counts.sizes.differential_bytes.sum(axis=1)[:-1]).max(initial=0)
    return int(tuning.LEAST_ACTION_BYTES * counts.action_entries[-1] + largest)


def peak_memory_of(counts: OperationCounts, model: CostModel) -> int:
    """The bytes that a run may take, if no budget holds it back."""
    sizes, tables, action_entries = counts.sizes, counts.tables, counts.action_entries[-1]
    lanes = counts.lanes_per_byte
    tasks, most_scratch = CARD_TASKS, tuning.CONTRACT_BYTES[model.kind]
    if model.kind == "cpu":
        tasks = tuning.cpu_tasks(model.threads)
        most_scratch *= model.threads // tasks
    horner = np.sum([tables[term] for term in HORNER_TERMS], axis=0) / lanes
    arrays = _array_bytes(counts)

    # For each filtration: what it keeps for the next, and what its largest window needs besides.
    differentials = sizes.differential_bytes.sum(axis=1)
    kept, working = differentials.copy(), np.zeros(len(differentials))
    for (s, name), (start, stop, length) in _extents(counts).items():
        cached, window = counts.cached[name], slice(stop - length, stop)
        for filtration, further in ((s, 0), (s - 1, 1)) if s else ():
            used = slice(max(start - cached.subalgebra.top, 0), stop + further)
            held = cached.tabulate[filtration, : stop + further].sum() / lanes
            held += cached.factor_bytes[filtration, used].sum()
            kept[s] += held / 2
        # Each matrix is held twice over while it is made.
        entries = cached.amount("entries")[max(s - 1, 0) : s + 1, window].sum(axis=1).max()
        staircase = cached.amount("staircase_entries")[s, stop - 1] * STAIRCASES_HELD
        remembered = slice(max(s - tuning.QUOTIENTS_REMEMBERED + 1, 0), s + 1)
        entries += staircase or cached.amount("quotient")[remembered, : stop + 1].sum()
        scratch = min(horner[s, window].sum(), most_scratch)
        scratch += tables["tensor_tables"][s, stop - 1] / lanes
        needed = (
            counts.window_bytes[s, stop - 1]
            + 2 * entries / lanes
            + scratch
            + 3 * arrays[s, window].sum()
        )
        working[s] = max(working[s], needed)

    live = _most_in_consecutive(kept, tasks + 1) + _most_in_consecutive(working, tasks)
    live += min(differentials.sum(), MAX_UNWRITTEN_BYTES) + ACTION_BYTES * action_entries
    live += HELD_INDEX_BYTES * sizes.ranks.size * (model.kind == "cpu")
    return int(model.process_bytes + HEADROOM * live)


def disk_of(counts: OperationCounts, is_on_one_machine: bool) -> int:
    """The most by which the save grows. There a ranks-only run deletes filtrations as it goes."""
    sizes, is_missing = counts.sizes, np.array(counts.plan.ranks) == UNKNOWN
    needed = (sizes.differential_bytes[:, : sizes.stems] * is_missing).sum(axis=1)
    module, releases = counts.module, bool(counts.plan.ideals) and is_on_one_machine
    releases = releases and isinstance(module, Module) and not is_resolved_by_summand(module)
    # Two filtrations may be unfinished, above those that they read.
    held = _most_in_consecutive(needed, READ_ABOVE + 2) if releases else needed.sum()
    return int(held + INDEX_BYTES * is_missing.sum())


def _array_bytes(counts: OperationCounts) -> Floats:
    """The bytes of the differentials of each bidegree, and of its residual."""
    return counts.sizes.differential_bytes + counts.sizes.residual_bytes


def _extents(counts: OperationCounts) -> dict[tuple[int, str], tuple[int, int, int]]:
    """By filtration and subalgebra: its first stem, its stop, and its last window's length."""
    extents: dict[tuple[int, str], tuple[int, int, int]] = {}
    for s, windows in enumerate(counts.plan.windows):
        origin = counts.plan.bottom + s
        for window in windows:
            start, stop = window.start - origin, window.stop - origin
            first = extents.get((s, window.subalgebra), (start,))[0]
            extents[s, window.subalgebra] = first, stop, stop - start
    return extents


def _most_in_consecutive(by_filtration: Floats, count: int) -> float:
    return float(np.convolve(by_filtration, np.ones(count)).max())
