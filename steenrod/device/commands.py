"""How a compiled planner hands work to a backend, so that a whole sweep is one call from Python.

The planner sends commands to a queue, which is a C function that returns whether it succeeded. A
CPU's function is compiled, and never needs the GIL. Any other backend is called back in Python.
"""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from steenrod.arrays import Ints
from steenrod.device.jobs import JobKind
from steenrod.jit.decorators import portable
from steenrod.jit.records import address_of, keep_alive
from steenrod.jit.threads import call_c_function

CLEAR, UPLOAD, DOWNLOAD = -1, -2, -3  # the kinds of command that are not job tables


class Command(NamedTuple):
    """Run a table of `length` jobs of one kind; or CLEAR, UPLOAD or DOWNLOAD that many words."""

    kind: int
    address: int
    length: int
    # The address of the stages, of the `Horner` record, or of the device's end of a copy.
    # For jobs on residues it is their `field_word`.
    context: int
    stage_count: int


class CommandQueue(NamedTuple):
    """The address of a `QueueFunction`, and its first argument. The others are a `Command`."""

    function: int
    owner: int


class Scratch(NamedTuple):
    """Memory on the device that a planner may use as it likes."""

    address: int
    words: int


QueueFunction = ctypes.CFUNCTYPE(*[ctypes.c_int64] * (2 + len(Command._fields)))


@portable
def send(
    queue: CommandQueue, kind: int, address: int, length: int, context: int, stages: int
) -> None:
    """Execute the `Command` with these fields."""
    arguments = queue.owner, int(kind), address, length, int(context), int(stages)
    if length and not call_c_function(queue.function, arguments):
        raise MemoryError  # a compiled queue can fail of nothing else, and the others say why


@portable
def run(queue: CommandQueue, kind: JobKind, jobs: Ints, context: int = 0) -> None:
    """Run a job table whose jobs are independent of each other."""
    send(queue, kind.value, address_of(jobs), len(jobs), context, 0)
    keep_alive(jobs)


@portable
def run_stages(queue: CommandQueue, jobs: Ints, stages: Ints) -> None:
    """Run a table of `Act` jobs.

    Stage i is jobs[stages[i]:stages[i + 1]], and follows stage i - 1.
    """
    send(queue, JobKind.ACT.value, address_of(jobs), len(jobs), address_of(stages), len(stages) - 1)
    keep_alive((jobs, stages))


@portable
def clear(queue: CommandQueue, address: int, words: int) -> None:
    send(queue, CLEAR, address, words, 0, 0)


@portable
def upload(queue: CommandQueue, target: int, array: Ints) -> None:
    send(queue, UPLOAD, address_of(array), array.size, target, 0)
    keep_alive(array)


def host_table(address: int, *shape: int) -> Ints:
    """The int64 array at an address that a command names. It is valid only while that runs."""
    interface = {"data": (address, False), "shape": shape, "typestr": "=i8", "version": 3}
    return np.asarray(SimpleNamespace(__array_interface__=interface))


@contextmanager
def calling_back(execute: Callable[[Command], None]) -> Iterator[CommandQueue]:
    """A queue into Python. What `execute` raises stops the planner, and is raised again here."""
    errors: list[BaseException] = []

    def receive(_owner: int, *command: int) -> bool:
        try:
            execute(Command(*command))
        except BaseException as error:
            errors.append(error)
        return not errors

    function = QueueFunction(receive)
    try:
        yield CommandQueue(ctypes.cast(function, ctypes.c_void_p).value or 0, 0)
    except MemoryError:
        if errors:
            raise errors.pop() from None
        raise
