"""The two spaces in which d2 composes maps, B0 and the pairs, with their action tables."""

from typing import NamedTuple

import numpy as np

from steenrod.algebra.actions import GENERATOR_COUNT, lay_out_rows
from steenrod.algebra.basis import MilnorBasis
from steenrod.algebra.monomials import GENERATOR_DEGREE
from steenrod.algebra.profile import Profile
from steenrod.arrays import Int32s, Ints
from steenrod.cpu.terms import as_terms
from steenrod.device.backend import Backend, Buffer, host_address
from steenrod.device.views import after
from steenrod.jit.decorators import kernel, portable
from steenrod.jit.memory import load_i32, load_i64, store_i32
from steenrod.jit.records import address_of, keep_alive, reader, table_of
from steenrod.maps.horner.layout import RowRange, Space
from steenrod.secondary.algebra import b0_bits
from steenrod.secondary.operators import (
    OperatorBuilder,
    OperatorName,
    SparseOperator,
    Times,
    composite,
)
from steenrod.secondary.rules import (
    LOW,
    ActionRule,
    H,
    part_heights,
    parts_through,
    rules_of,
)

# The tables of a generator, by what they add to what. The last is the one that carries.
AMONG_RELATIONS, OUT_OF_LOW, INTO_H, WITHIN_LOW = KINDS = range(4)
# The tables take so much for each bit of B0, times the last degree: fitted at degrees 122 to 202.
TABLE_BYTES, TABLE_BYTES_AS_TERMS = 2.1, 1.1
CARD_SHARE = 0.45  # the most of a card's memory that they take


class _PlacedRule(NamedTuple):
    """A rule, with its parts as numbers and the addresses of its `SparseOperator`."""

    target: int
    source: int
    first: int
    sources: int


_read_rule = reader(_PlacedRule)


class _PartRows(NamedTuple):
    """The degree in which each part starts, and its first row and its rows in each degree."""

    shifts: Ints
    first: Ints
    heights: Ints


@portable
def _copy_to_marks(table: int, marks: int, terms: int, count: int, offset: int) -> None:
    """Copy each term to the entry that it is marked with, or else to the next. Clear the marks."""
    entry = 0
    for k in range(count):
        mark = load_i32(marks, k)
        entry = mark + (entry + 1) * (mark == 0)
        store_i32(marks, k, 0)
        store_i32(table, entry, load_i32(terms, k) + offset)
    store_i32(marks, count, 0)


@kernel
def _merge(
    rules: Ints, parts: _PartRows, first: Ints, degree: int, lower: int
) -> tuple[Int32s, int]:
    """The action table that some rules make together, from one degree into another, and its rows.

    `first` is the basis's.
    """
    places = np.zeros((parts.first[:, degree] + parts.heights[:, degree]).max(), np.int32)
    table, marks, rows, terms, longest = places, places, 0, 0, 0
    for is_writing in range(2):  # the first turn counts the terms of each row
        for number in range(len(rules)):
            rule = _read_rule(rules, number)
            count = parts.heights[rule.target, degree]
            if not (count and parts.heights[rule.source, lower]):
                continue
            own = address_of(places) + 4 * parts.first[rule.target, degree]
            bounds = after(rule.first, first[degree - parts.shifts[rule.target]])
            start = load_i64(bounds, 0)
            size = load_i64(bounds, count) - start
            if is_writing:
                # Rows are too short for a loop each, so each one's place marks its first term.
                for i in range(count):
                    store_i32(address_of(marks), load_i64(bounds, i) - start, load_i32(own, i))
                offset = parts.first[rule.source, lower] - first[lower - parts.shifts[rule.source]]
                _copy_to_marks(
                    address_of(table), address_of(marks), rule.sources + 4 * start, size, offset
                )
            for i in range(count):
                store_i32(own, i, load_i32(own, i) + load_i64(bounds, i + 1) - load_i64(bounds, i))
            terms, longest = terms + size, max(longest, size)
        if not is_writing:
            for i in range(len(places)):
                rows += places[i] > 0
            table, marks = np.empty(2 * rows + 2 + terms, np.int32), np.zeros(longest + 1, np.int32)
            lay_out_rows(table, rows, places)
    keep_alive((places, marks))
    return table, rows


def _kind(rule: ActionRule) -> int:
    if rule.source == LOW:
        return WITHIN_LOW if rule.target == LOW else OUT_OF_LOW
    return INTO_H if rule.target == H else AMONG_RELATIONS


def table_bytes(backend: Backend, algebra: Profile, top: int) -> Ints:
    """For each degree, about the size of the tables of B0 and of the pairs through it."""
    each = TABLE_BYTES_AS_TERMS if backend.reads_terms else TABLE_BYTES
    sizes: Ints = (each * b0_bits(algebra, top).cumsum() * np.arange(top + 1)).astype(np.int64)
    return sizes


def table_bytes_on_device(backend: Backend, algebra: Profile, top: int) -> Ints:
    """The `table_bytes` through each degree that the device holds. A card's host has the rest."""
    sizes = table_bytes(backend, algebra, top)
    return sizes[sizes <= CARD_SHARE * backend.memory] if backend.can_overflow else sizes


class SecondarySpaces:
    """The spaces `b0` and `pairs` through degree `top`, over A or a quotient, and their tables.

    Those are built a generator at a time, so the host holds little. If they would crowd a card, the
    highest degrees stay in the host's memory. Only the few lowest columns read those.
    """

    def __init__(self, backend: Backend, algebra: Profile, top: int) -> None:
        self._backend, self._basis = backend, MilnorBasis(algebra, top)
        self._builder = OperatorBuilder(self._basis, backend.parallel_for)
        self._parts = parts_through(algebra, top)
        heights = np.array([part_heights(algebra, each, top) for each in self._parts.values()])
        first = heights.cumsum(axis=0) - heights
        first[-1] = relations = first[-2]
        shifts = np.array([degrees.start for degrees in self._parts.values()])
        self._rows = _PartRows(shifts, first, heights)
        self.buffers: list[Buffer] = []
        self._last_on_device = len(table_bytes_on_device(backend, algebra, top)) - 1
        self._shared: dict[OperatorName, SparseOperator] = {}
        directory = np.zeros((len(KINDS), top + 1, GENERATOR_COUNT, 2), np.int64)
        for generator in algebra.generators:
            if GENERATOR_DEGREE[generator] <= top:
                self._tabulate(generator, directory[:, :, generator])
        self._shared.clear()

        def space(head: Ints, kind: int, carrying: Ints) -> Space:
            linear = directory[[AMONG_RELATIONS, kind]]
            return Space(
                relations + head, RowRange(relations, head), linear, carrying, kind == INTO_H
            )

        self.relations = RowRange.leading(relations)
        self.b0 = space(heights[-2], OUT_OF_LOW, directory[WITHIN_LOW])
        self.pairs = space(heights[-1], INTO_H, directory[WITHIN_LOW, :0])

    def _tabulate(self, generator: int, directory: Ints) -> None:
        """Build the tables of one generator, and enter them by kind and degree."""
        backend, basis, step = self._backend, self._basis, int(GENERATOR_DEGREE[generator])
        operators, numbers = self._operators(generator), list(self._parts)
        by_kind: list[list[_PlacedRule]] = [[] for _ in KINDS]
        for rule, (first, sources) in operators.items():
            parts = numbers.index(rule.target), numbers.index(rule.source)
            addresses = host_address(first), host_address(sources)
            by_kind[_kind(rule)].append(_PlacedRule(*parts, *addresses))
        *linear, carrying = (table_of(rules, _PlacedRule) for rules in by_kind)
        low_alone = self._rows._replace(first=0 * self._rows.first)
        most_rows = np.maximum.accumulate(self._rows.heights.sum(axis=0)).tolist()

        def build(number: int) -> None:
            degree = basis.top - number
            degrees = basis.first, degree, degree - step
            tables = [_merge(rules, self._rows, *degrees) for rules in linear]
            if backend.reads_terms:
                tables = [
                    (as_terms(table, np.array([[0, rows]]), most_rows[degree], False)[0], rows)
                    for table, rows in tables
                ]
            built[degree] = [*tables, _merge(carrying, low_alone, *degrees)]

        built: dict[int, list[tuple[Int32s, int]]] = {}
        backend.parallel_for(basis.top + 1 - step, build)
        for on_host in False, True:
            degrees = [e for e in built if (e > self._last_on_device) == on_host]
            if words := (sum(len(table) for e in degrees for table, _ in built[e]) + 1) // 2:
                self.buffers.append(buffer := backend.allocate(words, on_host=on_host))
                address = buffer.address
                for degree in degrees:
                    for kind, (table, rows) in enumerate(built.pop(degree)):
                        backend.write(address, table)
                        directory[kind, degree] = address, rows
                        address += table.nbytes

    def _operators(self, generator: int) -> dict[ActionRule, SparseOperator]:
        """The operator of each rule of a generator, as far as its target part needs it."""
        basis, shared, step = self._basis, self._shared, int(GENERATOR_DEGREE[generator])
        last_degrees = {  # of a monomial in the target part
            rule: min(self._parts[rule.target][-1], self._parts[rule.source][-1] + step)
            - self._parts[rule.target].start
            for rule in rules_of(generator, self._parts)
            if self._parts[rule.source].start + step <= self._parts[rule.target][-1]
        }
        rules, tops = list(last_degrees), dict[OperatorName, int]()
        for rule, top in last_degrees.items():
            for name in rule.chain:
                tops[name] = max(tops.get(name, 0), basis.top if _is_shared(name) else top)
                top -= name.degree
        built = shared | self._builder.build({x: top for x, top in tops.items() if x not in shared})
        shared.update((name, each) for name, each in built.items() if _is_shared(name))
        found = dict.fromkeys(rules, SparseOperator(np.zeros(0, np.int64), np.zeros(0, np.int32)))

        def compose(number: int) -> None:
            count = basis.first[last_degrees[rule := rules[number]] + 1]
            found[rule] = composite([built[name] for name in rule.chain], count)

        self._backend.parallel_for(len(rules), compose)
        return found


def _is_shared(name: OperatorName) -> bool:
    """Whether so many generators use an operator that it is built only once."""
    return isinstance(name, Times) and name.r <= 2 and not name.bit
