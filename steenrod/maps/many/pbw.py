"""The PBW monomials in which the generator of lowest degree is innermost, and ψ for them.

Here such a monomial is a word with bit j for the j-th algebra generator by degree. It is w v, where
v has the first few generators, the *inner* ones, and w has the *outer* ones.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from steenrod.arrays import WORD_BYTES, Ints, starts
from steenrod.device.backend import Backend, Buffer
from steenrod.device.jobs import JobKind, Matrix, SelectRows
from steenrod.device.views import matrix_strides
from steenrod.errors import ResidualError
from steenrod.linalg.product import Multiply
from steenrod.maps.many.rows import LaneStages, Matrices, OwnedMatrices, job_table, run_stages
from steenrod.resolution.cosets import lane_starts
from steenrod.resolution.tables import AlgebraTables, unit_ranks

INNER_GENERATORS = 5  # then the multiples by the v take about as much room as the seeds of the w


class WordList(NamedTuple):
    """The monomials in some generators, by degree and then by word."""

    words: Ints
    first: Ints  # where each degree starts

    @classmethod
    def through(cls, degrees: Ints, top: int) -> "WordList":
        words, totals = np.zeros((2, 1), np.int64)
        for j, degree in enumerate(degrees.tolist()):
            fits = totals + degree <= top
            words = np.append(words, words[fits] | 1 << j)
            totals = np.append(totals, totals[fits] + degree)
        first = starts(np.bincount(totals, minlength=top + 1))
        return cls(words[np.argsort(totals, kind="stable")], first)


class PbwOnDevice(NamedTuple):
    """The addresses of the tables that kernels read."""

    inner_degrees: int  # of each v
    inner_count: int
    outer_degrees: int  # of each outer generator
    outer_words: int
    outer_first: int
    places: int  # [w, v]: the place of w v within its degree


class InverseOfPsi(NamedTuple):
    """In each degree, the matrix that takes Milnor coordinates to PBW coordinates.

    Milnor monomial i belongs to the column that is entry i of that degree's list.
    """

    owned: OwnedMatrices
    column_lists: Ints
    memory: Buffer


class PbwBasis:
    """The PBW monomials through degree `top`."""

    def __init__(self, tables: AlgebraTables, top: int) -> None:
        self._tables, self.top = tables, top
        every = np.array(tables.algebra.generators, np.int64)
        self.generators = every[np.argsort(tables.algebra.degrees[every])]
        self.degrees = tables.algebra.degrees[self.generators]
        self.depth = depth = min(INNER_GENERATORS, len(every))
        self.every = WordList.through(self.degrees, top)
        self.outer = WordList.through(self.degrees[depth:], top)
        self.outer_counts = np.diff(self.outer.first)
        inner = np.arange(1 << depth)
        inner_degrees = (inner[:, None] >> np.arange(depth) & 1) @ self.degrees[:depth]
        self.inner_counts = np.bincount(inner_degrees)
        words, first = self.every
        order = np.argsort(words)
        found = words[order].searchsorted(self.outer.words[:, None] << depth | inner)
        places = (np.arange(len(words)) - first[:-1].repeat(np.diff(first)))[order]
        self._buffer, (at_inner, *others) = tables.backend.upload_together(
            inner_degrees, self.degrees[depth:], *self.outer, places[found.clip(0, len(words) - 1)]
        )
        self.on_device = PbwOnDevice(at_inner, len(inner), *others)

    def multiples(self, counts: Ints, depth: int | None = None) -> LaneStages:
        """The stages that append all multiples by the first `depth` generators to some lanes."""
        degrees = self.degrees[:depth]
        return LaneStages(self.generators[:depth], degrees, lane_starts(degrees, counts), True)

    def horner(self, counts: Ints) -> LaneStages:
        """The stages of Horner's rule for the outer generators, which end with these lanes."""
        stop = max(int(self.degrees.searchsorted(len(counts))), self.depth)
        degrees = self.degrees[self.depth : stop]
        lanes = lane_starts(degrees[::-1].copy(), counts[::-1].copy())[::-1, ::-1].copy()
        return LaneStages(self.generators[self.depth : stop], degrees, lanes, False)

    def psi(self, top: int) -> OwnedMatrices:
        """Through degree `top`: a row for each Milnor monomial, and a column for each PBW one."""
        tables, dimensions = self._tables, self._tables.dimensions[: top + 1]
        psi = OwnedMatrices(tables.backend, dimensions, matrix_strides(dimensions))
        tables.backend.write(psi.buffer.address, np.ones(1, np.int64))
        run_stages(tables, self.multiples(unit_ranks(top)), unit_ranks(top), psi.matrices)
        return psi

    @cached_property
    def inverse_of_psi(self) -> InverseOfPsi:
        backend, psi = self._tables.backend, self.psi(self.top)
        pivot_rows = eliminate(backend, psi.matrices, psi.matrices.rows)
        if any((rows < 0).any() for rows in pivot_rows):
            raise ResidualError("ψ came out wrong, so this machine is faulty. Run `actors doctor`.")
        inverse = pivot_rows_of(backend, psi.matrices, pivot_rows)
        memory, lists = upload_lists(backend, [np.argsort(rows) for rows in pivot_rows])
        return InverseOfPsi(inverse, lists, memory)


def upload_lists(backend: Backend, lists: list[Ints]) -> tuple[Buffer, Ints]:
    buffer, addresses = backend.upload_together(*lists)
    return buffer, np.array(addresses, np.int64)


def eliminate(backend: Backend, matrices: Matrices, columns: Ints) -> list[Ints]:
    """Apply the pivot transform to each matrix, and return the pivot row of each column, or -1."""
    shapes = np.stack([matrices.addresses, matrices.rows, columns, matrices.strides], axis=1)
    is_wanted = (matrices.rows * columns > 0).tolist()
    found = iter(backend.pivot([Matrix(*x) for x in shapes[is_wanted].tolist()]))
    pairs = zip(is_wanted, columns.tolist(), strict=True)
    return [next(found) if wanted else np.full(count, -1, np.int64) for wanted, count in pairs]


def pivot_rows_of(backend: Backend, matrices: Matrices, pivot_rows: list[Ints]) -> OwnedMatrices:
    """Square matrices with the pivot row of each column, or its unit vector if it has none."""
    counts = np.array([len(rows) for rows in pivot_rows], np.int64)
    result = OwnedMatrices(backend, counts, matrices.strides, zero=False)
    _buffer, lists = upload_lists(backend, pivot_rows)
    jobs = job_table(
        SelectRows,
        counts,
        rows=counts,
        stride=matrices.strides,
        chosen=lists,
        target=result.matrices.addresses,
        source=matrices.addresses,
    )
    backend.run(JobKind.SELECT_ROWS, jobs)
    return result


def add_products(
    backend: Backend, targets: Matrices, left: Matrices, right: Matrices, most_rows: int
) -> None:
    """Add a product to each target. One with more than `most_rows` rows is several jobs."""
    parts = -(-targets.rows // most_rows) * (right.rows * targets.strides > 0)
    of = np.arange(len(parts)).repeat(parts)
    first = (np.arange(len(of)) - starts(parts)[of]) * most_rows
    jobs = job_table(
        Multiply,
        np.ones_like(of),
        target=targets.addresses[of] + WORD_BYTES * first * targets.strides[of],
        target_stride=targets.strides[of],
        left=left.addresses[of] + WORD_BYTES * first * left.strides[of],
        left_stride=left.strides[of],
        right=right.addresses[of],
        right_stride=right.strides[of],
        rows=np.minimum(targets.rows[of] - first, most_rows),
        inner=right.rows[of],
        words=targets.strides[of],
    )
    backend.run(JobKind.MULTIPLY, jobs)
