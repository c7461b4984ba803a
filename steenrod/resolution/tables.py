"""What the resolver tabulates about the algebra, once for each engine."""

import threading
from functools import cached_property
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from steenrod.algebra.actions import MOST_SOURCES, START
from steenrod.algebra.mod2 import Mod2Algebra
from steenrod.arrays import WORD_BYTES, Ints, starts
from steenrod.cpu.terms import as_terms
from steenrod.device.backend import Backend, Buffer
from steenrod.device.tuning import LEAST_ACTION_BYTES
from steenrod.errors import InputError
from steenrod.resolution.cosets import Cosets, lane_starts, list_cosets
from steenrod.resolution.kept_tables import DeviceTable, KeptTables
from steenrod.resolution.subalgebra import Subalgebra

NO_RENUMBERING = np.zeros(0, np.int64)
COUNTING_BYTES = 512  # of the budget for each target and generator that a card takes at once


@runtime_checkable
class BuildsActions(Protocol):
    """A backend that builds action tables faster than its host does."""

    def action_tables(
        self, algebra: Any, generators: Ints, targets: tuple[Ints, Ints], degrees: range
    ) -> tuple[Buffer, Ints]:
        """The tables into some degrees, and their part of the directory."""


class ActionTables(DeviceTable):
    """The action tables of some generators into a list of monomials, built as degrees are needed.

    `targets` holds those monomials, and where each degree starts among them. The sources are the
    basis of `algebra`, in the order `renumbering` if one is given.
    """

    def __init__(
        self,
        backend: Backend,
        algebra: Mod2Algebra,
        generators: Ints,
        targets: tuple[Ints, Ints],
        renumbering: Ints = NO_RENUMBERING,
        on_host: bool = False,
    ) -> None:
        self._backend, self._algebra, self._generators = backend, algebra, generators
        self._monomials, self._first = targets
        self._renumbering, self._on_host = renumbering, on_host
        self._directory = np.zeros((len(self._first) - 1, len(algebra.degrees), 2), np.int64)
        self._buffers: list[Any] = []
        self._built = 0
        self._lock = threading.Lock()

    def through(self, top: int) -> Ints:
        """The directory of the tables, complete through this degree. `action_into` reads it."""
        if self._built <= top:
            with self._lock, self._backend.phase("tables"):
                missing = range(self._built, top + 1)
                if isinstance(self._backend, BuildsActions) and not self._on_host:
                    self._build_on_device(self._backend, missing)
                else:
                    self._backend.parallel_for(len(missing), lambda i: self._build(top - i))
                self._built = max(self._built, top + 1)
        return self._directory

    def _build_on_device(self, backend: BuildsActions, degrees: range) -> None:
        assert not len(self._renumbering)
        most = max(self._backend.memory // (COUNTING_BYTES * max(len(self._generators), 1)), 1)
        while self._built < degrees.stop:
            stop = int(self._first.searchsorted(self._first[self._built] + most))
            part = range(self._built, min(stop, degrees.stop))
            buffer, self._directory[part] = backend.action_tables(
                self._algebra, self._generators, (self._monomials, self._first), part
            )
            self._buffers.append(buffer)
            self._built, self.nbytes = part.stop, self.nbytes + buffer.nbytes

    def _build(self, degree: int) -> None:
        targets = self._monomials[self._first[degree] : self._first[degree + 1]]
        tables, directory = self._algebra.left_actions(
            self._generators, degree, targets, self._first, self._renumbering
        )
        if self._on_host or self._backend.reads_terms:
            dimension = int(self._algebra.dimensions[: degree + 1].max())
            tables, directory = as_terms(tables, directory, dimension, True)
        if self._on_host:
            self._buffers.append(tables := tables.copy())
            directory[:, START] += tables.ctypes.data
        else:
            self._buffers.append(buffer := self._backend.upload(tables))
            directory[:, START] += buffer.address
            self.nbytes += buffer.nbytes
        self._directory[degree] = directory


class SignatureClasses(NamedTuple):
    """The signatures in classes of one level and one degree, which are ordered by level."""

    level_first: Ints  # the first class of each level, and last the number of classes
    degrees: Ints  # of each class
    first: Ints  # the first signature of each class, and last the number of signatures
    monomials: int  # the address on the device of the signatures themselves


class Signatures:
    """The monomials of B through degree `top`, and the tables of them that `Horner` names."""

    def __init__(
        self, backend: Backend, algebra: Mod2Algebra, subalgebra: Subalgebra, top: int
    ) -> None:
        innermost_first = [g for g in reversed(subalgebra.generators) if algebra.degrees[g] <= top]
        self.generators = np.array(innermost_first, np.int64)
        monomials, first = algebra.monomials(tuple(innermost_first), top)
        levels = algebra.total_weights(monomials, algebra.levels)
        keys = levels * (top + 1) + algebra.total_weights(monomials, algebra.degrees)
        keys, classes, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        class_levels, class_degrees = np.divmod(keys, top + 1)
        class_first = starts(sizes)

        by_class = np.argsort(classes, kind="stable")
        records = np.stack([classes, np.argsort(by_class) - class_first[classes]], axis=1)
        counts = lane_starts(algebra.degrees[self.generators], unit_ranks(top))
        self._buffer, addresses = backend.upload_together(
            monomials[by_class], records, first, counts
        )
        listed, self.records_address, self.first_address, self.counts_address = addresses
        level_first = np.searchsorted(class_levels, np.arange(class_levels[-1] + 2))
        self.classes = SignatureClasses(level_first, class_degrees, class_first, listed)


def unit_ranks(top: int) -> Ints:
    """The ranks through degree `top` of the free module on one generator of degree 0."""
    return np.eye(1, top + 1, dtype=np.int64)[0]


class AlgebraTables(KeptTables):
    """The tables of one algebra through degree `top`, for one backend.

    Each is built on first use.
    """

    def __init__(self, backend: Backend, algebra: Mod2Algebra, top: int) -> None:
        self.algebra = algebra
        self.dimensions = algebra.dimensions[: top + 1].copy()
        self.block_words = (self.dimensions + 63) >> 6  # that a coefficient of each degree takes
        self._generators = np.array(
            [g for g in algebra.generators if algebra.degrees[g] <= top], np.int64
        )
        least = int(self.dimensions.sum()) * len(self._generators) * LEAST_ACTION_BYTES
        super().__init__(backend, top, least)
        if self.dimensions.max() > MOST_SOURCES:
            raise InputError(
                f"the algebra has over {MOST_SOURCES:,} monomials in one degree below {top}, which"
                " is more than its tables can hold: ask for a smaller stem"
            )

    def outgrows_card(self, words: int) -> bool:
        """Whether an array of this size would crowd out the two others that a step holds."""
        return 3 * WORD_BYTES * words > self.spare_bytes

    @cached_property
    def basis(self) -> tuple[Ints, Ints]:
        """All the monomials, and where each degree starts among them."""
        return self.algebra.monomials(self.algebra.generators, self.top)

    @property
    def actions(self) -> ActionTables:
        """The action tables from the whole algebra into itself."""
        return self.memo(
            "actions",
            "",
            lambda: ActionTables(self.backend, self.algebra, self._generators, self.basis),
        )

    @property
    def index_addresses(self) -> list[int]:
        """Where the algebra's index table and `block_words` lie on the device."""
        arrays = self.algebra.index_table, self.block_words
        return self.memo("index", "", lambda: self.backend.upload_together(*arrays))[1]

    def cosets(self, subalgebra: Subalgebra) -> Cosets:
        return self.memo(
            "cosets", subalgebra.name, lambda: list_cosets(self.algebra, subalgebra, self.top)
        )

    def signatures(self, subalgebra: Subalgebra) -> Signatures:
        def build() -> Signatures:
            return Signatures(self.backend, self.algebra, subalgebra, self.top)

        return self.memo("signatures", subalgebra.name, build)

    def coset_actions(self, subalgebra: Subalgebra) -> ActionTables:
        """The action tables from the whole algebra into the cosets."""

        def build() -> ActionTables:
            cosets = self.cosets(subalgebra)
            targets = cosets.monomials, cosets.first
            return ActionTables(self.backend, self.algebra, cosets.generators, targets)

        return self.memo("coset actions", subalgebra.name, build)
