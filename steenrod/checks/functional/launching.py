"""What the check asks of a device, and how a CPU does it."""

from enum import Enum, auto
from typing import Protocol

from steenrod.checks.functional import kernels
from steenrod.checks.functional.kernels import RUN_TILES, TILE_WORDS
from steenrod.checks.functional.plan import TILE
from steenrod.device.backend import Backend
from steenrod.jit.decorators import kernel
from steenrod.jit.stack import stack_words

PIECES_PER_THREAD, LEAST_PIECE = 4, 256


class CheckStep(Enum):
    """One of the functions in kernels.py."""

    RENUMBER = auto()
    TABULATE_PAIR = auto()
    FIRST_STAGE = auto()
    LATER_STAGE = auto()
    PAIR = auto()


class CheckKernels(Protocol):
    """The kernels on one device, and the sizes of work that suit it, memory permitting."""

    backend: Backend
    most_pairs: int  # entries in the table of stage 0
    batch_bytes: int  # of one stage
    pairing_threads: int

    def run(self, step: CheckStep, count: int, record: int) -> None:
        """Do the items from 0 to `count` of a step, whose record lies at this address."""


_run_words, _run_entries = stack_words(RUN_TILES * TILE_WORDS), stack_words(RUN_TILES * TILE)


@kernel
def _renumber(first: int, stop: int, record: int) -> None:
    for entry in range(first, stop):
        kernels.renumber(entry, record)


@kernel
def _tabulate_pairs(first: int, stop: int, record: int) -> None:
    for entry in range(first, stop):
        kernels.tabulate_pair(entry, record)


@kernel
def _first_stage(first: int, stop: int, record: int) -> None:
    sums, part = _run_words(), _run_words()
    while first < stop:
        first += kernels.first_stage(first, stop, record, sums, part, False)


@kernel
def _later_stage(first: int, stop: int, record: int) -> None:
    sums = _run_entries()
    while first < stop:
        first += kernels.later_stage(first, stop, record, sums, False)


@kernel
def _pair(first: int, stop: int, record: int) -> None:
    for thread in range(first, stop):
        kernels.pair(thread, record)


_KERNELS = {
    CheckStep.RENUMBER: _renumber,
    CheckStep.TABULATE_PAIR: _tabulate_pairs,
    CheckStep.FIRST_STAGE: _first_stage,
    CheckStep.LATER_STAGE: _later_stage,
    CheckStep.PAIR: _pair,
}


class CpuCheckKernels:
    """The `CheckKernels` of a CPU."""

    most_pairs, pairing_threads = 1 << 25, 1

    def __init__(self, backend: Backend) -> None:
        self.backend, self.batch_bytes = backend, backend.threads << 22

    def run(self, step: CheckStep, count: int, record: int) -> None:
        least = 1 if step is CheckStep.PAIR else LEAST_PIECE
        size = max(-(-count // (PIECES_PER_THREAD * self.backend.threads)), least)
        self.backend.parallel_for(
            -(-count // size),
            lambda piece: _KERNELS[step](piece * size, min((piece + 1) * size, count), record),
        )
