"""A matrix of bits for each degree, in a device's memory, and jobs that take all of them."""

from typing import NamedTuple

import numpy as np

from steenrod.arrays import LINE_WORDS, WORD_BYTES, Ints, starts
from steenrod.device.backend import Backend
from steenrod.device.job_tables import job_table
from steenrod.device.jobs import JobKind, Transpose


def convolved(first: Ints, second: Ints) -> Ints:
    """The product of two power series, with as many terms as the first."""
    return np.convolve(first, second[: len(first)])[: len(first)]


def rounded(counts: Ints, size: int) -> Ints:
    """Each count, rounded up to a multiple of `size`."""
    return (counts + size - 1) // size * size


def words_of(bits: Ints) -> Ints:
    """How many words hold each of these numbers of bits."""
    return (bits + 63) >> 6


class Matrices(NamedTuple):
    """A matrix on the device for each degree. One whose stride is 0 is left out."""

    addresses: Ints
    rows: Ints
    strides: Ints

    @classmethod
    def from_zero(cls, rows: Ints, strides: Ints) -> tuple["Matrices", int]:
        """Matrices that follow one another from the address 0, and the words that they take.

        A product adds whole vectors to narrower rows too, so each matrix has a line to spare.
        """
        words = rows * strides
        first = starts((words + 2 * LINE_WORDS - 1 & -LINE_WORDS) * (words > 0))
        return cls(WORD_BYTES * first[:-1], rows, strides), int(first[-1])

    def at(self, address: int) -> "Matrices":
        """The same matrices, moved on by so many bytes."""
        return Matrices(self.addresses + address, self.rows, self.strides)

    def of_degrees(self, degrees: Ints | slice) -> "Matrices":
        return Matrices(self.addresses[degrees], self.rows[degrees], self.strides[degrees])

    def part(self, first: Ints, stop: Ints) -> "Matrices":
        """The rows first[t] <= i < stop[t] of the matrix of each degree t."""
        return Matrices(
            self.addresses + WORD_BYTES * first * self.strides, stop - first, self.strides
        )


class OwnedMatrices:
    """A matrix for each degree, in a buffer of their own."""

    def __init__(self, backend: Backend, rows: Ints, strides: Ints, zero: bool = True) -> None:
        matrices, words = Matrices.from_zero(rows, strides)
        self._backend, self.buffer = backend, backend.allocate(words, zero)
        self.matrices = matrices.at(self.buffer.address)

    def lowest(self, count: int) -> "OwnedMatrices":
        """A copy of the matrices of the first so many degrees."""
        _, rows, strides = self.matrices.of_degrees(slice(count))
        part = OwnedMatrices(self._backend, rows, strides, zero=False)
        self._backend.copy(part.buffer.address, self.buffer.address, part.buffer.words)
        return part


def run_by_degree(backend: Backend, kind: JobKind, jobs: Ints, sizes: Ints) -> None:
    """Run those jobs whose size is not zero. The last are the dearest, so they start first."""
    backend.run(kind, jobs[np.flatnonzero(sizes)[::-1]])


def transpose_each(
    backend: Backend, targets: Matrices, sources: Matrices, row_lists: Ints | int = 0
) -> None:
    """Transpose a matrix in each degree. `row_lists` are those of the targets, as in a `View`."""
    jobs = job_table(
        Transpose,
        copies=1,
        accumulate=0,
        target=targets.addresses,
        target_rows=targets.rows,
        target_stride=targets.strides,
        target_step=0,
        target_index=row_lists,
        source=sources.addresses,
        source_rows=sources.rows,
        source_stride=sources.strides,
        source_step=0,
        source_index=0,
    )
    run_by_degree(backend, JobKind.TRANSPOSE, jobs, targets.rows * sources.rows)
