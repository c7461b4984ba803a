"""The queue through which a thread offers its job table to the idle threads.

A table lasts well under a millisecond, less than it can take to wake a thread and hand it the GIL.
So the idle threads, called helpers, stay inside one compiled loop. They go back to sleep only when
no planner is running and nothing has been offered for a while.

The work queue has one entry for each planner that can run at once. An entry names its
*executor*, the function of its command queue, which holds the kernels for its jobs.
"""

from collections.abc import Callable

import numpy as np

from steenrod.arrays import WORD_BYTES, Ints
from steenrod.cpu.sharing import LINE_BYTES, SharedJobs, spin, wait_for
from steenrod.device.tuning import MOST_CPU_TASKS
from steenrod.jit.decorators import kernel, portable, portable_variant
from steenrod.jit.memory import store_i64
from steenrod.jit.records import reader, write_at
from steenrod.jit.threads import call_c_function, fetch_add, load_shared

JOIN = -4  # the command with which a helper has an executor work on its entry's jobs

ENTRIES = MOST_CPU_TASKS
IDLE_LOOKS = 200_000  # several milliseconds

# An entry has a cache line for each of these. The thread pool writes the first three.
HELPERS_WANTED, PLANNERS_RUNNING, EXECUTOR, _JOBS, _IS_OPEN, _READERS, _CLAIMED, _DONE = range(8)
ENTRY_BYTES = (_DONE + 1) * LINE_BYTES

_read_jobs = reader(SharedJobs)


def new_work_queue(entries: int) -> Ints:
    return np.zeros((entries, _DONE + 1, LINE_BYTES // WORD_BYTES), np.int64)


@portable
def _field(entry: int, line: int) -> int:
    return entry + line * LINE_BYTES


@portable
def _join(entry: int) -> bool:
    """Count this thread among the readers of an entry, if that has unclaimed jobs."""
    if not load_shared(_field(entry, _IS_OPEN)):
        return False
    fetch_add(_field(entry, _READERS), 1)
    if load_shared(_field(entry, _IS_OPEN)):  # it is still open, so its owner will wait for us
        work = _read_jobs(_field(entry, _JOBS), 0)
        if load_shared(work.claimed) < work.job_count:
            return True
    fetch_add(_field(entry, _READERS), -1)
    return False


@portable
def offered_jobs(entry: int) -> SharedJobs:
    return _read_jobs(_field(entry, _JOBS), 0)


@portable
def helper_count(entry: int) -> int:
    return load_shared(_field(entry, HELPERS_WANTED))


@kernel
def help_others(first_entry: int, number: int) -> None:
    """Run other threads' jobs for as long as the helper with this number is wanted."""
    idle, zero = 0, np.int64(0)
    while number < helper_count(first_entry):
        if idle > IDLE_LOOKS and not load_shared(_field(first_entry, PLANNERS_RUNNING)):
            return
        entry = first_entry + (idle % ENTRIES) * ENTRY_BYTES
        idle = spin(idle)
        if _join(entry):
            command = entry, zero + JOIN, zero, zero, zero, zero
            call_c_function(load_shared(_field(entry, EXECUTOR)), command)
            fetch_add(_field(entry, _READERS), -1)
            idle = 0


def with_helpers(run_kernel: Callable[..., None], name: str) -> Callable[..., None]:
    """The compiled function that shares out a job table, for a `switch` of kernels by kind."""

    def run(entry: int, kind: int, jobs: int, count: int, context: int) -> None:
        """Offer the jobs, work on them, and return when they are done and no helper reads them."""
        work = SharedJobs(kind, jobs, count, context, _field(entry, _CLAIMED), _field(entry, _DONE))
        write_at(_field(entry, _JOBS), work)
        store_i64(work.claimed, 0, 0)
        store_i64(work.done, 0, 0)
        fetch_add(_field(entry, _IS_OPEN), 1)
        run_kernel(kind, (work,))
        wait_for(work, work.job_count)
        fetch_add(_field(entry, _IS_OPEN), -1)
        spins = 0
        while load_shared(_field(entry, _READERS)):
            spins = spin(spins)

    return portable_variant(run, name)
