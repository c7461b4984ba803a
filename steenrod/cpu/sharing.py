"""How any number of threads share one job table, without the GIL.

Each thread calls the same kernel, and claims jobs from a counter until none is left. A thread may
join late or never.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from steenrod.arrays import Ints
from steenrod.compiled.jit import portable
from steenrod.compiled.records import address_of

_DONE = 16  # the two counters lie in different cache lines
_SPINS_BEFORE_YIELD = 2000


def new_progress() -> Ints:
    return np.zeros(2 * _DONE, np.int64)


@intrinsic
def _fetch_add(typingctx: Any, address: Any, amount: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        counter = builder.inttoptr(args[0], ir.IntType(64).as_pointer())
        return builder.atomic_rmw("add", counter, args[1], "acq_rel")

    return types.int64(types.int64, types.int64), codegen


@intrinsic
def _load_acquire(typingctx: Any, address: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        counter = builder.inttoptr(args[0], ir.IntType(64).as_pointer())
        return builder.load_atomic(counter, "acquire", 8)

    return types.int64(types.int64), codegen


@intrinsic
def _yield_core(typingctx: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        prototype = ir.FunctionType(ir.IntType(32), [])
        builder.call(cgutils.get_or_insert_function(builder.module, prototype, "sched_yield"), [])
        return context.get_dummy_value()

    return types.void(), codegen


@portable
def wait_for(progress: Ints, count: int) -> None:
    """Return once this many jobs are done."""
    spins = 0
    while _load_acquire(address_of(progress) + 8 * _DONE) < count:
        spins += 1
        if spins > _SPINS_BEFORE_YIELD:
            _yield_core()


@portable
def next_job(progress: Ints, previous: int, count: int) -> int:
    """Finish job `previous`, unless it is -1, and claim another. Returns -1 when all are done."""
    if previous >= 0:
        _fetch_add(address_of(progress) + 8 * _DONE, 1)
    job = _fetch_add(address_of(progress), 1)
    if job < count:
        return job
    wait_for(progress, count)
    return -1
