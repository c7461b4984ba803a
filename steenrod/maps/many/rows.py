"""Elements of a free module on a device, as rows and as lanes, and the jobs between the two.

As rows they are laid out as in free.py. As lanes, the elements of one degree share a *block*, which
has a row for each generator h and each monomial, in that order, with no padding between generators.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from steenrod.arrays import LINE_WORDS, WORD_BYTES, Ints, Words, starts
from steenrod.device.backend import Backend
from steenrod.device.jobs import (
    Act,
    JobKind,
    Transpose,
    action_into,
    left_multiplication,
    transposition,
)
from steenrod.device.views import after, lanes_from, strided
from steenrod.jit.decorators import kernel
from steenrod.jit.records import new_table, write
from steenrod.resolution.tables import AlgebraTables


def convolved(first: Ints, second: Ints) -> Ints:
    """The product of two power series, with as many terms as the first."""
    return np.convolve(first, second[: len(first)])[: len(first)]


def rounded(counts: Ints, size: int) -> Ints:
    """Each count, rounded up to a multiple of `size`."""
    return (counts + size - 1) // size * size


def words_of(bits: Ints) -> Ints:
    return (bits + 63) >> 6


class GeneratorRange(NamedTuple):
    """Some consecutive generators of a free module. Each array counts them by degree."""

    ranks: Ints
    skipped: Ints  # the earlier ones of the same degree
    every: Ints  # all of the module's

    @classmethod
    def whole(cls, ranks: Ints) -> "GeneratorRange":
        return cls(ranks, np.zeros_like(ranks), ranks)


class Matrices(NamedTuple):
    """A matrix on the device for each degree."""

    addresses: Ints
    rows: Ints
    strides: Ints

    @classmethod
    def from_zero(cls, rows: Ints, strides: Ints) -> tuple["Matrices", int]:
        """Matrices that follow one another from the address 0, and the words that they take."""
        first = starts(rounded(rows * strides, LINE_WORDS))
        return cls(WORD_BYTES * first[:-1], rows, strides), int(first[-1])

    def at(self, address: int) -> "Matrices":
        return self._replace(addresses=self.addresses + address)

    def of_degrees(self, degrees: Ints | slice) -> "Matrices":
        return Matrices(self.addresses[degrees], self.rows[degrees], self.strides[degrees])

    def part(self, first: Ints, stop: Ints) -> "Matrices":
        """The rows first[t] <= i < stop[t] of each."""
        return Matrices(
            self.addresses + WORD_BYTES * first * self.strides, stop - first, self.strides
        )


class OwnedMatrices:
    """`matrices` in a buffer of their own."""

    def __init__(self, backend: Backend, rows: Ints, strides: Ints, zero: bool = True) -> None:
        matrices, words = Matrices.from_zero(rows, strides)
        self._backend, self.buffer = backend, backend.allocate(words, zero)
        self.matrices = matrices.at(self.buffer.address)

    def lowest(self, count: int) -> "OwnedMatrices":
        """A copy of those of the first so many degrees."""
        _, rows, strides = self.matrices.of_degrees(slice(count))
        part = OwnedMatrices(self._backend, rows, strides, zero=False)
        self._backend.copy(part.buffer.address, self.buffer.address, part.buffer.words)
        return part


class DeviceRows:
    """counts[t] elements in each degree t of the free module that has these `ranks`.

    A row has `widths[t]` words, and then at least one more, which is not part of the element.
    """

    def __init__(self, tables: AlgebraTables, ranks: Ints, counts: Ints, zero: bool = True) -> None:
        self._backend, self.ranks = tables.backend, ranks
        self.widths = convolved(ranks, tables.block_words)
        self._owned = OwnedMatrices(self._backend, counts, row_strides(self.widths), zero)
        self.matrices = self._owned.matrices

    def read(self, t: int) -> Words:
        address, count, stride = (int(field[t]) for field in self.matrices)
        words = self._backend.download(address, count * stride)
        return words.reshape(count, stride)[:, : self.widths[t]]

    def write(self, rows: Mapping[int, NDArray[Any]], chosen: Any = slice(None)) -> None:
        """Replace the elements of some degrees. Those that are not `chosen` become zero.

        The rows may stop short.
        """
        for t, given in rows.items():
            padded = np.zeros((self.matrices.rows[t], self.matrices.strides[t]), np.uint64)
            padded[chosen, : given.shape[1]] = given
            self._backend.write(int(self.matrices.addresses[t]), padded)


def row_strides(widths: Ints) -> Ints:
    """The strides of `DeviceRows` of these widths."""
    return rounded(widths + 1, LINE_WORDS)


@kernel
def plan_turns(
    generators: GeneratorRange,
    dimensions: Ints,
    rows: Matrices,
    row_lists: Ints,
    blocks: Matrices,
    into_lanes: bool,
) -> Ints:
    """The jobs that turn the blocks of these generators in some rows into lanes, or back."""
    size, planned = len(rows.rows), 0
    jobs = new_table(Transpose, size * np.count_nonzero(generators.ranks))
    for t in range(size - 1, -1, -1):
        word, row, stride = 0, 0, blocks.strides[t]
        for lower in range(t + 1 if rows.rows[t] else 0):
            rank, dimension = generators.ranks[lower], dimensions[t - lower]
            words = (dimension + 63) >> 6
            if rank and dimension:
                first = after(rows.addresses[t], word + generators.skipped[lower] * words)
                flat = strided(first, rows.rows[t], rows.strides[t], words, row_lists[t])
                first = after(blocks.addresses[t], row * stride)
                lanes = strided(first, dimension, stride, dimension * stride)
                if into_lanes:
                    write(jobs, planned, transposition(lanes, flat, rank))
                else:
                    write(jobs, planned, transposition(flat, lanes, rank))
                planned += 1
            word, row = word + generators.every[lower] * words, row + rank * dimension
    return jobs[:planned]


class LaneStages(NamedTuple):
    """Multiplications by one algebra generator after another, from blocks into higher blocks.

    Entry (j, t) of `lanes` counts those of block t before stage j. If they grow, a stage appends
    the products of all the lanes. Otherwise it adds those of the last lanes to the first ones.
    """

    generators: Ints
    degrees: Ints
    lanes: Ints
    grows: bool


@kernel
def _plan_stages(
    stages: LaneStages, ranks: Ints, dimensions: Ints, directory: Ints, blocks: Matrices
) -> tuple[Ints, Ints]:
    lanes, size, planned = stages.lanes, len(blocks.rows), 0
    present: Ints = np.flatnonzero(ranks)
    jobs = new_table(Act, np.maximum(size - stages.degrees, 0).sum() * len(present))
    first = np.zeros(len(stages.degrees) + 1, np.int64)
    for j, step in enumerate(stages.degrees):
        for t in range(size - 1, step - 1, -1):
            width = lanes[j, t - step] if stages.grows else lanes[j + 1, t]
            source_lane = 0 if stages.grows else lanes[j + 1, t - step]
            target_lane = lanes[j, t] if stages.grows else 0
            source, source_stride = blocks.addresses[t - step], blocks.strides[t - step]
            target, target_stride = blocks.addresses[t], blocks.strides[t]
            for place in range(len(present)):
                lower = present[place]
                if lower > t - step or not width:
                    break
                low, high = dimensions[t - step - lower], dimensions[t - lower]
                action = action_into(directory, t - lower, stages.generators[j])
                if action.rows:
                    out_of = strided(source, low, source_stride, low * source_stride)
                    into = strided(target, high, target_stride, high * target_stride)
                    views = lanes_from(out_of, source_lane), lanes_from(into, target_lane)
                    write(jobs, planned, left_multiplication(action, *views, width, ranks[lower]))
                    planned += 1
                source = after(source, ranks[lower] * low * source_stride)
                target = after(target, ranks[lower] * high * target_stride)
        first[j + 1] = planned
    return jobs[:planned], first


def run_stages(tables: AlgebraTables, stages: LaneStages, ranks: Ints, blocks: Matrices) -> None:
    """Run the stages on the blocks of a module with these ranks. New lanes must start as zero."""
    directory = tables.actions.through(len(blocks.rows) - 1)
    jobs, first = _plan_stages(stages, ranks, tables.dimensions, directory, blocks)
    tables.backend.run(JobKind.ACT, jobs, first)


def turn(
    tables: AlgebraTables,
    generators: GeneratorRange,
    rows: Matrices,
    blocks: Matrices,
    into_lanes: bool,
    row_lists: Ints | None = None,
) -> None:
    """Turn rows into the first lanes of the blocks, or those lanes into rows."""
    lists = np.zeros_like(rows.rows) if row_lists is None else row_lists
    jobs = plan_turns(generators, tables.dimensions, rows, lists, blocks, into_lanes)
    tables.backend.run(JobKind.TRANSPOSE, jobs)


def job_table(record: type, wanted: Ints, **fields: Ints | int) -> Ints:
    """A job for each place where `wanted` is not zero. Fields that are left out are zero."""
    names: tuple[str, ...] = record._fields  # type: ignore[attr-defined]
    table = np.zeros((len(wanted), len(names)), np.int64)
    for name, values in fields.items():
        table[:, names.index(name)] = values
    return table[np.flatnonzero(wanted)[::-1]]  # the last are the dearest


def transpose_each(
    backend: Backend, targets: Matrices, sources: Matrices, row_lists: Ints | int = 0
) -> None:
    """Transpose a matrix in each degree. `row_lists` are those of the targets."""
    jobs = job_table(
        Transpose,
        targets.rows * sources.rows,
        copies=1,
        target=targets.addresses,
        target_rows=targets.rows,
        target_stride=targets.strides,
        target_index=row_lists,
        source=sources.addresses,
        source_rows=sources.rows,
        source_stride=sources.strides,
    )
    backend.run(JobKind.TRANSPOSE, jobs)
