"""The command queue of a card, in compiled code, so that a sweep never returns to Python.

It records the launches that each command needs, and gathers their job tables in pinned memory.
After each contraction, one copy takes the tables to the card, and the launches follow it. A long
job table goes in several runs. Any other command that is too large for this, and so also long on
the card, is passed on to the backend's Python.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from gpu.cuda.intrinsics import WARP
from gpu.cuda.kernels import Kernel, per_thread
from gpu.cuda.runtime import CudaDevice, HostAllocation
from gpu.linalg.product import ADD_ROWS, GEMM_WORK, plan_light_products
from gpu.resolver import warps
from gpu.resolver.seed import SEED_UNITS
from steenrod.arrays import LINE_WORDS, WORD_BYTES, Ints, ceil_div, round_up, word_count
from steenrod.device.commands import CLEAR, DOWNLOAD, UPLOAD, Command, CommandQueue, calling_back
from steenrod.device.jobs import JobKind, read_seed
from steenrod.device.views import after
from steenrod.jit.decorators import CKernel, brief_kernel, kernel, portable
from steenrod.jit.memory import load_i64, store_i64
from steenrod.jit.records import address_of, field_count, ints_at
from steenrod.jit.threads import call_c_function


@portable
def _copy_word(word: int, target: int, source: int) -> None:
    store_i64(target, word, load_i64(source, word))


COPY_WORDS = per_thread(_copy_word)

# A kernel is recorded by its place here. For a job table, that is the number of its kind.
_OTHERS: dict[int, Kernel] = {JobKind.SEED_UNITS: SEED_UNITS, JobKind.MULTIPLY: ADD_ROWS}
KERNELS = [
    _OTHERS.get(kind) or warps.KERNELS[kind].kernel for kind in range(len(warps.EVERY_RECORD))
]
KERNELS.append(COPY_WORDS)
_COPY = len(KERNELS) - 1
_BLOCK_THREADS = tuple(each.block for each in KERNELS)
_JOB_WORDS = tuple(map(field_count, warps.EVERY_RECORD))

SEGMENTS, MOST_RECORDED = 4, 256
MOST_SEGMENT_WORDS, MOST_SUMS_WORDS = 1 << 19, 1 << 24
RECORD_WORDS = 8  # the kernel or CLEAR, and then its arguments, the first of which counts threads

# The words of a recorder's state. The first five are the addresses of the driver's functions.
DRIVER_CALLS = (
    "cuLaunchKernel",
    "cuMemcpyAsync",
    "cuMemsetD8Async",
    "cuEventRecord",
    "cuEventSynchronize",
)
_LAUNCH, _MEMCPY, _MEMSET, _MARK, _AWAIT, _STREAM, _STATUS, _LAUNCHED = range(8)
_IN_PYTHON, _HAS_HOST_BUFFERS, _SUMS, _SUMS_WORDS = range(8, 12)
# The tables fill a ring in pinned memory, which has a mirror on the card. Places count words.
_PINNED, _MIRROR, _SEGMENT_WORDS, _SEGMENT, _SENT, _FILLED, _RECORDED = range(12, 19)
_EVENTS = 19  # for each segment, after which it has been copied
_FUNCTIONS = _EVENTS + SEGMENTS
_POINTERS = _FUNCTIONS + len(KERNELS)
_RECORDS = _POINTERS + RECORD_WORDS
_STATE_WORDS = _RECORDS + MOST_RECORDED * RECORD_WORDS


@portable
def _check(state: Ints, status: int) -> None:
    if state[_STATUS] == 0:
        state[_STATUS] = status & 0xFFFFFFFF


@brief_kernel
def _send(state: Ints) -> None:
    """Give the card all that has been recorded."""
    stream, sent, first = state[_STREAM], state[_SENT], address_of(state)
    if state[_FILLED] > sent:
        places = after(state[_MIRROR], sent), after(state[_PINNED], sent)
        nbytes = WORD_BYTES * (state[_FILLED] - sent)
        _check(state, call_c_function(state[_MEMCPY], (places[0], places[1], nbytes, stream)))
    for at in range(_RECORDS, _RECORDS + state[_RECORDED] * RECORD_WORDS, RECORD_WORDS):
        number, count, zero = state[at], state[at + 1], np.int64(0)
        if state[_STATUS]:
            break
        if number == CLEAR:
            _check(state, call_c_function(state[_MEMSET], (state[at + 2], zero, count, stream)))
            continue
        for argument in range(RECORD_WORDS - 1):
            state[_POINTERS + argument] = after(first, at + 1 + argument)
        threads, one = _BLOCK_THREADS[number], zero + 1
        shape = ceil_div(count, threads), one, one, threads, one, one, zero
        rest = stream, after(first, _POINTERS), zero
        launch = (state[_FUNCTIONS + number],) + shape + rest  # noqa: RUF005
        _check(state, call_c_function(state[_LAUNCH], launch))
        state[_LAUNCHED] |= 1 << number
    state[_SENT], state[_RECORDED] = state[_FILLED], 0


@kernel
def _record(state: Ints, number: int, count: int, arguments: tuple[int, ...]) -> None:
    if count:
        if state[_RECORDED] == MOST_RECORDED:
            _send(state)
        at = _RECORDS + state[_RECORDED] * RECORD_WORDS
        state[at], state[at + 1] = number, count
        for place, argument in enumerate(arguments):
            state[at + 2 + place] = argument
        state[_RECORDED] += 1


@kernel
def _stage(state: Ints, tables: tuple[Ints, ...]) -> int:
    """Where some tables will lie on the card, one after another. They must fit a segment."""
    words = 0
    for table in tables:
        words += len(table)
    if state[_FILLED] + words > (state[_SEGMENT] + 1) * state[_SEGMENT_WORDS]:
        _send(state)
        copied = state[_EVENTS + state[_SEGMENT]], state[_STREAM]
        _check(state, call_c_function(state[_MARK], copied))
        state[_SEGMENT] = segment = (state[_SEGMENT] + 1) % SEGMENTS
        _check(state, call_c_function(state[_AWAIT], (state[_EVENTS + segment],)))
        state[_SENT] = state[_FILLED] = segment * state[_SEGMENT_WORDS]
    first = state[_FILLED]
    pinned = after(state[_PINNED], first)
    for table in tables:
        for place in range(len(table)):
            store_i64(pinned, place, table[place])
        pinned = after(pinned, len(table))
    state[_FILLED] = round_up(first + words, LINE_WORDS)
    return after(state[_MIRROR], first)


@kernel
def _record_table(state: Ints, kind: int, jobs: Ints, stages: Ints, context: int) -> None:
    """One launch for each stage of a job table, in each run of its jobs that fits a segment."""
    starts, each = warps.assign_warps(kind, jobs)
    longest = (state[_SEGMENT_WORDS] - 1) // (jobs.shape[1] + 1)
    for first in range(0, len(jobs), longest):
        count = min(longest, len(jobs) - first)
        own = starts[first : first + count + 1]
        first_warps = _stage(state, (own, jobs[first : first + count].reshape(-1)))
        for stage in range(len(stages) - 1):
            low, high = max(stages[stage] - first, 0), min(stages[stage + 1] - first, count)
            if low < high:
                arguments = after(first_warps, count + 1), first_warps, low, high, each, context
                _record(state, kind, WARP * (own[high] - own[low]), arguments)


@kernel
def _record_command(state: Ints, command: Command) -> bool:
    """Returns False, having recorded nothing, if the command is not one for this queue."""
    kind, address, length, context, stage_count = command
    if kind == CLEAR:
        _record(state, kind, WORD_BYTES * length, (address, context))
        return True
    if kind == DOWNLOAD:
        return False
    uncut_jobs = length if kind == JobKind.MULTIPLY.value else 1
    if (length if kind == UPLOAD else uncut_jobs * (max(_JOB_WORDS) + 1)) >= state[_SEGMENT_WORDS]:
        return False
    if kind == UPLOAD:
        _record(state, _COPY, length, (context, _stage(state, (ints_at(address, length),))))
        return True
    jobs = ints_at(address, length * _JOB_WORDS[kind]).reshape((length, _JOB_WORDS[kind]))
    stages = np.array([0, length])
    if kind == JobKind.SEED_UNITS.value:
        for number in range(length):
            seed = read_seed(jobs, number)
            _record(state, kind, word_count(seed.lanes), (context, seed.target, seed.lanes))
    elif kind == JobKind.SEED_PRODUCTS.value:
        if warps.sums_words(jobs) > state[_SUMS_WORDS]:
            return False
        sums, transposes, _ = warps.plan_sums(jobs, 0, 1, state[_SUMS])
        _record_table(state, kind, sums, stages, context)
        _record_table(state, JobKind.TRANSPOSE.value, transposes, stages, context)
    elif kind == JobKind.MULTIPLY.value:
        table, count, depth, threads, heavy = plan_light_products(jobs, GEMM_WORK)
        if len(heavy) or state[_HAS_HOST_BUFFERS]:
            return False
        _record(state, kind, threads, (_stage(state, (table,)), count, depth))
    elif kind == JobKind.ACT.value:
        _record_table(state, kind, jobs, ints_at(context, stage_count + 1), context)
        _send(state)
    else:
        _record_table(state, kind, jobs, stages, context)
    return True


@CKernel
def _execute(owner: int, kind: int, address: int, length: int, context: int, stages: int) -> int:
    state = ints_at(owner, _STATE_WORDS)
    if not _record_command(state, Command(kind, address, length, context, stages)):
        _send(state)
        if state[_STATUS] == 0:
            passed = owner, kind, address, length, context, stages
            return call_c_function(state[_IN_PYTHON], passed)
    return int(state[_STATUS] == 0)


class Recorder:
    """One queue, for one thread at a time. It takes under 1/200 of the `memory` of the card."""

    def __init__(self, device: CudaDevice, memory: int) -> None:
        self._device, self._state = device, np.zeros(_STATE_WORDS, np.int64)
        state, driver, memory_words = self._state, device.driver, memory // WORD_BYTES
        segment = min(round_up(memory_words >> 12, LINE_WORDS), MOST_SEGMENT_WORDS)
        self._sums = device.allocate_on_card(WORD_BYTES * min(memory_words >> 8, MOST_SUMS_WORDS))
        self._mirror = device.allocate_on_card(WORD_BYTES * SEGMENTS * segment)
        self._pinned = HostAllocation(device, self._mirror.nbytes, for_kernels=False)
        state[: len(DRIVER_CALLS)] = list(map(driver.address_of, DRIVER_CALLS))
        state[_SUMS], state[_SUMS_WORDS] = self._sums.address, self._sums.nbytes // WORD_BYTES
        state[_PINNED], state[_MIRROR] = self._pinned.address, self._mirror.address
        state[_STREAM], state[_SEGMENT_WORDS] = device.stream, segment
        state[_FUNCTIONS:_POINTERS] = list(map(device.function, KERNELS))
        self._events = [device.event() for _ in range(SEGMENTS)]
        state[_EVENTS:_FUNCTIONS] = [event.handle for event in self._events]

    @contextmanager
    def queue(self, execute: Callable[[Command], None]) -> Iterator[CommandQueue]:
        """When this ends, all its commands are on their way. `execute` gets those passed on."""
        state, device, driver = self._state, self._device, self._device.driver
        try:
            with calling_back(execute) as in_python:
                state[_IN_PYTHON] = in_python.function
                state[_HAS_HOST_BUFFERS] = len(device.host_ranges)
                yield CommandQueue(_execute.address, state.ctypes.data)
        finally:
            _send(state)
            launched, status, state[_STATUS] = int(state[_LAUNCHED]), int(state[_STATUS]), 0
            device.launched.update(k for number, k in enumerate(KERNELS) if launched >> number & 1)
            if status:
                raise driver.error("a recorded command", status) from None
