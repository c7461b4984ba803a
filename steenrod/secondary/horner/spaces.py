"""The two spaces on which contractions act: the algebra itself, and the space of rules.py."""

from typing import NamedTuple

import numpy as np

from steenrod.algebra.actions import GENERATOR_COUNT, ROWS, START, write_table
from steenrod.algebra.basis import MilnorBasis
from steenrod.algebra.monomials import GENERATOR_DEGREE
from steenrod.algebra.profile import Profile
from steenrod.arrays import Int32s, Ints
from steenrod.cpu.terms import as_terms
from steenrod.device.backend import Backend, Buffer, host_address
from steenrod.jit.decorators import kernel
from steenrod.jit.memory import load_i32, load_i64
from steenrod.jit.records import reader, table_of
from steenrod.resolution.tables import NO_RENUMBERING, AlgebraTables
from steenrod.secondary.algebra import shifted_dimensions
from steenrod.secondary.horner.operators import (
    OperatorBuilder,
    OperatorName,
    SparseOperator,
    Times,
    composite,
)
from steenrod.secondary.horner.rules import LOW, TWO, H, Part, Rule, part_shifts, rules_of

NO_TABLES = np.zeros((0, 0, 2), np.int64)


class RowRange(NamedTuple):
    """Some consecutive rows of a space, in each degree."""

    first: Ints
    heights: Ints


class Space(NamedTuple):
    """The rows of a space in each degree, and how the algebra generators act on them.

    Both sets of tables are directories, as in `ActionTables`. The `carrying` ones are in the form
    of algebra/actions.py on every device. They act on the rows `low`, and their sums carry into as
    many rows just before those.
    """

    rows: Ints
    linear: Ints
    carrying: Ints
    low: RowRange

    @property
    def whole(self) -> RowRange:
        return RowRange(0 * self.rows, self.rows)


def algebra_space(tables: AlgebraTables, top: int) -> Space:
    """The algebra through degree `top`, with the resolver's tables."""
    rows = tables.dimensions[: top + 1]
    return Space(rows, tables.actions.through(top), NO_TABLES, RowRange(0 * rows, 0 * rows))


class _PlacedRule(NamedTuple):
    """A rule, with its parts as numbers and the addresses of its `SparseOperator`."""

    target: int
    source: int
    first: int
    sources: int


_read_rule = reader(_PlacedRule)


@kernel
def _merge(
    rules: Ints, parts: tuple[Ints, Ints], first: Ints, degree: int, lower: int
) -> tuple[Int32s, int]:
    """The action table that some rules make together, from one degree into another, and its rows.

    `parts` has the shift of each part, and its first row in each degree. `first` is the basis's.
    """
    shifts, first_rows = parts
    ends = np.zeros(first_rows[-1, degree] + 2, np.int64)
    sources, rows = np.empty(0, np.int32), 0
    for is_writing in range(2):  # the first turn counts the terms of each row
        for number in range(len(rules)):
            rule = _read_rule(rules, number)
            own, other = degree - shifts[rule.target], lower - shifts[rule.source]
            if own < 0 or other < 0:
                continue
            row, offset = first_rows[rule.target, degree], first_rows[rule.source, lower]
            for i in range(first[own], first[own + 1]):
                start, stop = load_i64(rule.first, i), load_i64(rule.first, i + 1)
                if is_writing:
                    shift = ends[row + 1] - start
                    for k in range(start, stop):
                        sources[k + shift] = load_i32(rule.sources, k) - first[other] + offset
                ends[row + 2 - is_writing] += stop - start
                row += 1
        if not is_writing:
            for row in range(1, len(ends)):
                rows += ends[row] > 0
                ends[row] += ends[row - 1]
            sources = np.empty(ends[-1], np.int32)
    table = np.empty(2 * rows + 2 + len(sources), np.int32)
    write_table(table, rows, sources, ends[:-1], NO_RENUMBERING)
    return table, rows


class SecondarySpace:
    """The space of rules.py through degree `top`, over A or a quotient. It owns its tables.

    They are built a generator at a time, so the host holds little.
    """

    def __init__(self, backend: Backend, algebra: Profile, top: int) -> None:
        self._backend, self._basis = backend, MilnorBasis(algebra, top)
        self._builder, self._shifts = OperatorBuilder(self._basis), part_shifts(algebra, top)
        sizes = shifted_dimensions(algebra, self._shifts.values(), top)
        self._first_rows = np.vstack([0 * sizes[0], sizes.cumsum(axis=0)])
        self._buffers: list[Buffer] = []
        self._shared: dict[OperatorName, SparseOperator] = {}
        linear, carrying = np.zeros((2, top + 1, GENERATOR_COUNT, 2), np.int64)
        for generator in algebra.generators:
            if GENERATOR_DEGREE[generator] <= top:
                self._tabulate(generator, linear[:, generator], carrying[:, generator])
        del self._shared
        self.space = Space(self._first_rows[-1], linear, carrying, self._range(LOW, LOW))
        start = next(iter(self._shifts))
        self.relations, self.b0 = self._range(start, TWO), self._range(start, LOW)
        self.h = self._range(H, H)

    @property
    def nbytes(self) -> int:
        return sum(buffer.nbytes for buffer in self._buffers)

    def _range(self, first: Part, last: Part) -> RowRange:
        start, stop = (list(self._shifts).index(part) for part in (first, last))
        rows = self._first_rows
        return RowRange(rows[start], rows[stop + 1] - rows[start])

    def _tabulate(self, generator: int, linear: Ints, carrying: Ints) -> None:
        """Build the tables of one generator, and enter them in its column of each directory."""
        backend, basis, step = self._backend, self._basis, int(GENERATOR_DEGREE[generator])
        operators, numbers = self._operators(generator), list(self._shifts)
        placed = {
            rule: _PlacedRule(
                numbers.index(rule.target),
                numbers.index(rule.source),
                host_address(operator.first),
                host_address(operator.sources),
            )
            for rule, operator in operators.items()
        }
        [low] = (placed.pop(rule) for rule in operators if rule.target == LOW)
        others, low_alone = (
            table_of(rules, _PlacedRule)
            for rules in (list(placed.values()), [low._replace(target=0, source=0)])
        )
        parts = np.array(list(self._shifts.values())), self._first_rows
        one_part = np.zeros(1, np.int64), np.vstack([0 * basis.dimensions, basis.dimensions])

        def build(number: int) -> None:
            degree = basis.top - number
            table, rows = _merge(others, parts, basis.first, degree, degree - step)
            if backend.reads_terms:
                most_rows = int(self._first_rows[-1, : degree + 1].max())
                table = as_terms(table, np.array([[0, rows]]), most_rows, False)[0]
            self._upload(linear[degree], table, rows)
            table, rows = _merge(low_alone, one_part, basis.first, degree, degree - step)
            self._upload(carrying[degree], table, rows)

        backend.parallel_for(basis.top + 1 - step, build)

    def _upload(self, entry: Ints, table: Int32s, rows: int) -> None:
        if rows:
            self._buffers.append(buffer := self._backend.upload(table))
            entry[START], entry[ROWS] = buffer.address, rows

    def _operators(self, generator: int) -> dict[Rule, SparseOperator]:
        """The operator of each rule of a generator, as far as its target part needs it."""
        basis, shared, step = self._basis, self._shared, int(GENERATOR_DEGREE[generator])
        rules = rules_of(generator, self._shifts)
        rules = [rule for rule in rules if self._shifts[rule.source] + step <= basis.top]
        tops: dict[OperatorName, int] = {}
        for rule in rules:
            top = basis.top - self._shifts[rule.target]
            for name in rule.chain:
                tops[name] = max(tops.get(name, 0), basis.top if _is_shared(name) else top)
                top -= name.degree
        built, names = dict(shared), [name for name in tops if name not in shared]

        def build(number: int) -> None:
            built[names[number]] = self._builder.build(names[number], tops[names[number]])

        self._backend.parallel_for(len(names), build)
        shared.update((name, built[name]) for name in names if _is_shared(name))
        found = dict.fromkeys(rules, SparseOperator(NO_RENUMBERING, np.zeros(0, np.int32)))

        def compose(number: int) -> None:
            target, _, chain = rule = rules[number]
            count = basis.first[basis.top + 1 - self._shifts[target]]
            found[rule] = composite([built[name] for name in chain], count)

        self._backend.parallel_for(len(rules), compose)
        return found


def _is_shared(name: OperatorName) -> bool:
    """Whether so many generators use an operator that it is built only once."""
    return isinstance(name, Times) and name.r <= 2 and not name.bit
