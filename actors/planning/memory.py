"""The memory that a run takes on one device."""

from typing import NamedTuple

import numpy as np

from actors.planning.growth import Floats
from actors.planning.holdings import ROWS_REMEMBERED
from actors.planning.model import CostModel, threads_of
from actors.planning.sizes import below
from actors.planning.work import ACTION_BYTES, Work

MB = 1 << 20
LEAST_ACTION_BYTES = 8
SCRATCH_BYTES = {"cpu": 272 * MB, "cuda": 4096 * MB}  # the most that one task's pieces take
UNWRITTEN_BYTES = 256 * MB  # the most that the save holds back
MOST_SLOTS = 4
HEADROOM = 1.25  # for ranks above the growth law, and for memory that is freed but not returned


class Memory(NamedTuple):
    least: int  # below this budget the run is expected to fail
    peak: int  # what it may take if nothing holds it back


def memory_of(work: Work, model: CostModel) -> Memory:
    sizes, action_entries = work.sizes, work.action_entries[-1]

    # For each row: what it keeps for the row above, and what its largest window needs besides.
    row_bytes = sizes.differential_bytes.sum(axis=1)
    kept, passing, smallest = row_bytes.copy(), np.zeros_like(row_bytes), np.zeros_like(row_bytes)
    state = (work.tables["state"] + work.tables["ideal_state"] + work.tables["psi"]) / 8
    arrays = sizes.differential_bytes + sizes.ranks * below(sizes.targets) / 8
    for (s, name), (start, stop, length) in _reaches(work).items():
        cached, window = work.cached[name], slice(stop - length, stop)
        for row, further in ((s, 0), (s - 1, 1)) if s else ():
            used = slice(max(start - cached.subalgebra.top, 0), stop + further)
            held = cached.tabulate[row, : stop + further].sum() / 8
            held += cached.factor_bytes[row, used].sum()
            kept[s] += held / 2
        matrices = 2 * cached.entries[max(s - 1, 0) : s + 1, window].sum(axis=1).max() / 8
        on_host = cached.quotient[max(s - ROWS_REMEMBERED + 1, 0) : s + 1, : stop + 1].sum() / 4
        scratch = min(state[s, window].sum(), SCRATCH_BYTES[model.kind])
        passing[s] = max(passing[s], matrices + on_host + scratch + 3 * arrays[s, window].sum())
        # A matrix, the copies of its rows, and the kernel of the one below it.
        building = 3 * cached.factor_bytes[s, stop - 1]
        one_degree = max(building, arrays[s, stop - 1])
        smallest[s] = max(smallest[s], one_degree + row_bytes[max(s - 1, 0)])

    slots = min(threads_of(model.device), MOST_SLOTS) if model.kind == "cpu" else 2
    live = _most_in_a_run(kept, slots + 1) + _most_in_a_run(passing, slots)
    live += min(row_bytes.sum(), UNWRITTEN_BYTES) + ACTION_BYTES * action_entries
    least = LEAST_ACTION_BYTES * action_entries + smallest.max()
    return Memory(int(least), int(model.process_bytes + HEADROOM * live))


def _reaches(work: Work) -> dict[tuple[int, str], tuple[int, int, int]]:
    """The stems in which each row uses each subalgebra, and the length of its last window."""
    reaches: dict[tuple[int, str], tuple[int, int, int]] = {}
    for s, spans in enumerate(work.plan.spans):
        for span in spans:
            start, stop = span.start - work.plan.bottom - s, span.stop - work.plan.bottom - s
            first = reaches.get((s, span.subalgebra), (start,))[0]
            reaches[s, span.subalgebra] = first, stop, stop - start
    return reaches


def _most_in_a_run(by_row: Floats, rows: int) -> float:
    return float(np.convolve(by_row, np.ones(rows)).max())
