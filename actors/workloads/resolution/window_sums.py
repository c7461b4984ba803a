"""The split windows at an odd prime or over A/τ, whose parts the coordinator adds up mod p."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from actors.core.tasks import PieceKey
from actors.workloads.resolution.stages import WindowTask
from steenrod.arrays import Bits, Words
from steenrod.modp.rows import coefficient_bits


def added(prime: int, left: Words, right: Words) -> Words:
    """The sum of two arrays of packed rows, for the same generators."""
    total = left.copy()
    octets = (np.ascontiguousarray(rows[:, 1:]).view(np.uint8) for rows in (left, right))
    total[:, 1:] = _sums_of_bytes(prime)[tuple(octets)].view(np.uint64)
    return total


@cache
def _sums_of_bytes(prime: int) -> Bits:
    bits = coefficient_bits(prime)
    shifts = np.arange(0, 8, bits)
    residues = np.arange(256)[:, None] >> shifts & (1 << bits) - 1
    return ((residues[:, None] + residues) % prime << shifts).sum(axis=2).astype(np.uint8)


class _SoFar(NamedTuple):
    parts: int
    arrays: Sequence[Words]  # one for each degree


class WindowSums:
    """The sum of the parts that are in, for each open window.

    Adding a part twice would give a wrong sum, as it would under XOR. The core sees to it that only
    the first answer to each task arrives here.
    """

    def __init__(self, prime: int) -> None:
        self._prime = prime
        self._windows: dict[PieceKey, _SoFar] = {}

    def fits(self, task: WindowTask, arrays: Sequence[Words]) -> bool:
        """Whether a part has found the generators that the earlier ones did."""
        held = self._windows.get(task.piece)
        return held is None or all(
            a.shape == b.shape and np.array_equal(a[:, :1], b[:, :1])
            for a, b in zip(held.arrays, arrays, strict=True)
        )

    def is_last(self, task: WindowTask) -> bool:
        """Whether this task completes its window, as a whole window does."""
        return self._windows.get(task.piece, _SoFar(0, ())).parts + 1 == task.parts

    def sum_with(self, task: WindowTask, arrays: Sequence[Words]) -> Sequence[Words]:
        """The sum of the earlier parts and of one that `fits`. Nothing is changed."""
        if (held := self._windows.get(task.piece)) is None:
            return arrays
        pairs = zip(held.arrays, arrays, strict=True)
        return [added(self._prime, a, b) if a.size else a for a, b in pairs]

    def merge(self, task: WindowTask, arrays: Sequence[Words]) -> None:
        parts = self._windows.get(task.piece, _SoFar(0, ())).parts
        self._windows[task.piece] = _SoFar(parts + 1, self.sum_with(task, arrays))

    def forget(self, s: int, start: int) -> None:
        """Drop the sum of a window that is finished or abandoned."""
        self._windows.pop((s, start), None)
