"""The sizes by which the resolver is tuned. The cost model reads them, so this loads no Numba."""

MB = 1 << 20

# How many of the innermost generators have their multiples v d(g) tabulated, by kind of device.
TABULATED_GENERATORS = {"cpu": 6, "cuda": 4}
# The share of a task's memory that one table of multiples may take. Two are in use at once.
MULTIPLES_SHARE = 1 / 5
# How many filtrations keep their matrices over a quotient algebra, which lie on the host.
QUOTIENTS_REMEMBERED = 3
# The least that the action tables take for each generator and monomial. They take a little more.
LEAST_ACTION_BYTES = 8

# The scratch memory of one piece of work, by kind of device. On a CPU it is for each thread, and
# is chosen to stay in the caches.
TABULATE_BYTES = {"cpu": 1 * MB, "cuda": 256 * MB}
EXPAND_BYTES = {"cpu": 2 * MB, "cuda": 4096 * MB}
CONTRACT_BYTES = {"cpu": 24 * MB, "cuda": 4096 * MB}

# For the algebras that are graded by pieces: how many stages have their multiples tabulated, by
# whether B is an ideal; and the memory of the eliminations in one launch, and of one sweep.
TABULATED_STAGES = {True: 4, False: 5}
ELIMINATE_BYTES = {"cpu": 32 * MB, "cuda": 2048 * MB}
SWEEP_BYTES = {"cpu": 256 * MB, "cuda": 8192 * MB}

# A CPU runs one task for this many threads, since more would mostly wait for the GIL or each other.
THREADS_PER_TASK = 4
MOST_CPU_TASKS = 4
# The share of the host's free memory that a run takes if it is given no budget.
HOST_MEMORY_SHARE = 3 / 4
# The share of that which a card may fill with factorisations that it has evicted.
SPILL_SHARE = 1 / 2


def cpu_tasks(threads: int) -> int:
    """How many tasks run at once on a CPU. With two, Python and kernels can overlap."""
    return min(threads, max(2, threads // THREADS_PER_TASK), MOST_CPU_TASKS)
