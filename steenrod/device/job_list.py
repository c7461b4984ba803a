"""What a compiled planner needs when it learns the size of its work only as it goes.

It adds jobs to a *job list*, which sends them on when it is full or when their kind changes. So
jobs of different kinds run in order. It takes the device's memory from an `Arena`.
"""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from steenrod.arrays import WORD_BYTES, Ints, round_up
from steenrod.device.backend import Backend, Buffer
from steenrod.device.commands import CLEAR, DOWNLOAD, UPLOAD, CommandQueue, send
from steenrod.device.residue_jobs import ResidueJobKind, field_word
from steenrod.jit.decorators import portable
from steenrod.jit.records import address_of, keep_alive, write_at
from steenrod.jit.threads import call_c_function

_FUNCTION, _OWNER, _FIELD, _KIND, _COUNT, _FIRST_JOB = range(6)
_MOST_JOBS, _LONGEST_JOB = 1 << 13, 10
_NEXT, _STOP, _REFILL, _BORROWED, _BORROWED_BYTES = range(5)
_ALIGNMENT = 64
# An arena grows by this share of itself. Each time costs a call of Python, so it starts with
# _FIRST_SHARE of the budget, within these bounds.
_CHUNK_SHARE, _FIRST_SHARE, _FIRST_CHUNK = 4, 1 << 13, (1 << 14, 1 << 19)

_per_thread = threading.local()  # `refusal` is what an arena raised beneath compiled code


@contextmanager
def job_list(backend: Backend, p: int) -> Iterator[Ints]:
    """An empty list for jobs mod p. A planner must `flush` it before it returns."""
    jobs = np.empty(_FIRST_JOB + _MOST_JOBS * _LONGEST_JOB, np.int64)
    try:
        with backend.command_queue(residues=True) as queue:
            jobs[:_FIRST_JOB] = *queue, field_word(p), 0, 0
            yield jobs
    except MemoryError:
        if "refusal" in vars(_per_thread):
            raise vars(_per_thread).pop("refusal") from None
        raise


@portable
def _send(jobs: Ints, kind: int, address: int, length: int, context: int) -> None:
    send(CommandQueue(jobs[_FUNCTION], jobs[_OWNER]), kind, address, length, context, 0)


@portable
def flush(jobs: Ints) -> None:
    """Have the jobs so far run before any that follow."""
    first = address_of(jobs) + WORD_BYTES * _FIRST_JOB
    _send(jobs, jobs[_KIND], first, jobs[_COUNT], jobs[_FIELD])
    jobs[_COUNT] = 0


@portable
def add_job(jobs: Ints, kind: ResidueJobKind, job: tuple[int, ...]) -> None:
    if jobs[_KIND] != kind.value or jobs[_COUNT] == _MOST_JOBS:
        flush(jobs)
        jobs[_KIND] = kind.value
    write_at(address_of(jobs) + WORD_BYTES * (_FIRST_JOB + jobs[_COUNT] * len(job)), job)
    jobs[_COUNT] += 1


@portable
def clear_bytes(jobs: Ints, address: int, nbytes: int) -> None:
    """The count must be of whole words."""
    flush(jobs)
    _send(jobs, CLEAR, address, nbytes >> 3, 0)


@portable
def upload_list(jobs: Ints, target: int, values: Any) -> None:
    """Copy an even number of int32s to the device."""
    flush(jobs)
    _send(jobs, UPLOAD, address_of(values), len(values) >> 1, target)
    keep_alive(values)


@portable
def download_list(jobs: Ints, source: int, count: int) -> Any:
    """So many int32s, once the jobs so far have run."""
    values = np.empty(count + 1, np.int32)
    flush(jobs)
    _send(jobs, DOWNLOAD, address_of(values), (count + 1) >> 1, source)
    return values


class Arena:
    """Device memory that compiled code takes piecemeal, and that is all freed with this object.

    Compiled code knows it by its `state`, and may use it only within a `job_list`.
    """

    def __init__(self, backend: Backend) -> None:
        self.state = state = np.zeros(_BORROWED_BYTES + 1, np.int64)
        buffers: list[Buffer] = []
        least = min(max(backend.memory // _FIRST_SHARE, _FIRST_CHUNK[0]), _FIRST_CHUNK[1])

        def refill(nbytes: int) -> int:
            chunk = round_up(max(_total(buffers) // _CHUNK_SHARE, least), _ALIGNMENT)
            try:
                buffers.append(buffer := backend.allocate(max(nbytes, chunk) // WORD_BYTES))
            except BaseException as error:
                _per_thread.refusal = error
                return 0
            state[[_NEXT, _STOP]] = buffer.address + nbytes, buffer.address + buffer.nbytes
            return buffer.address

        self._buffers = buffers
        self._refill = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(refill)
        state[_REFILL] = ctypes.c_int64.from_buffer(self._refill).value

    @property
    def nbytes(self) -> int:
        return _total(self._buffers)


def _total(buffers: list[Buffer]) -> int:
    return sum(buffer.nbytes for buffer in buffers)


@portable
def take(arena: Ints, nbytes: int) -> int:
    """The address of this many bytes, with any content. It is never 0."""
    address, nbytes = arena[_NEXT], round_up(max(nbytes, 1), _ALIGNMENT)
    if address + nbytes <= arena[_STOP]:
        arena[_NEXT] += nbytes
        return address
    address = call_c_function(arena[_REFILL], (nbytes,))
    if address == 0:
        raise MemoryError
    return address


@portable
def borrow(arena: Ints, nbytes: int) -> int:
    """Like `take`, but the next call may return the same memory."""
    if nbytes >= arena[_BORROWED_BYTES]:
        size = max(nbytes, 2 * arena[_BORROWED_BYTES]) + 1
        arena[_BORROWED], arena[_BORROWED_BYTES] = take(arena, size), size
    return arena[_BORROWED]
