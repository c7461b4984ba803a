"""A finite module over the Steenrod algebra at an odd prime, over A/τ, or over a subalgebra."""

import json
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import NoReturn

from steenrod.errors import InputError, whole_number
from steenrod.grading import MAX_FILTRATION, Bidegree, Box
from steenrod.modp.algebra import ModpAlgebra, poincare_series, word_layout
from steenrod.modp.grading import Grading, grading_of, q_counts
from steenrod.modp.names import full_name, parse_modp_algebra
from steenrod.modp.operators import ModpActions, ModpOperators, dual_actions, smash_actions
from steenrod.modules import limits
from steenrod.modules.cells import CellModule, in_order_of_degree, reading_stored
from steenrod.modules.lazy import BuiltOnDemand

JSON_VERSION = 100  # apart from the versions of mod 2 modules, whose readers then refuse it
MAX_CELLS = 1024
MAX_MONOMIALS = 1 << 14  # in one piece of the algebra, where ψ is a square matrix
MAX_BIDEGREES = 2_000_000  # in one run; each has a record in the index, which is held in memory


def check_size(prime: int, cell_count: int, bottom: int, top: int) -> None:
    """Refuse a module with cells from degree `bottom` to `top` if it is beyond the limits."""
    limits.check_size(cell_count, bottom, top, MAX_CELLS, word_layout(prime).max_degree)


def only_mod_2(subject: str, algebra: ModpAlgebra, what: str = "this operation") -> InputError:
    """The error for anything that is built only for the classical algebra at p = 2."""
    return InputError(
        f"{subject} is over {full_name(algebra)}, and {what} is built only for the classical mod 2 "
        "Steenrod algebra. docs/algebras.md lists what there is for each algebra."
    )


@dataclass(frozen=True, eq=False, repr=False)
class ModpModule(CellModule):
    """A finite left module over `algebra`, over which its Ext is taken. Make it with `load_module`.

    Its cells are numbered in order of degree. Over A/τ each has a weight too. If it is `induced`,
    it stands for the infinite module A ⊗ N, with the tensor product over `algebra`. If a bidegree
    is `killed`, it stands for the cofibre of the self map that is the one class there on the bottom
    cell. The module is then cyclic, with no two cells in one degree.

    Further cells could change the least number of Q's, and join summands. So a truncation does not
    work out the columns of its cells, but has the `fixed_columns` that they have in every longer
    one. None means that the module does not split by the number of Q's.
    """

    name: str
    algebra: ModpAlgebra
    degrees: tuple[int, ...]
    cell_names: tuple[str, ...]
    actions: ModpActions
    weights: tuple[int, ...] | None = None
    induced: bool = False
    killed: Bidegree | None = None
    known_through: int | None = None
    fixed_columns: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        check_size(self.prime, len(self.degrees), self.bottom, self.top)
        if self.grading.last_column(0) > MAX_CELLS:
            raise InputError(f"degree less twice the weight may vary by at most {MAX_CELLS}")

    @property
    def prime(self) -> int:
        return self.algebra.prime

    @property
    def algebra_name(self) -> str:
        return full_name(self.algebra)

    @property
    def profile(self) -> NoReturn:
        """All that is particular to mod 2 modules asks for their profile, and so is refused."""
        raise only_mod_2(self.name, self.algebra)

    @cached_property
    def operators(self) -> ModpOperators:
        return ModpOperators(self.algebra, self.degrees, self.actions)

    @cached_property
    def _columns(self) -> tuple[int, ...] | None:
        if self.known_through is not None:
            return self.fixed_columns
        if self.weights is not None:
            counts = [t - 2 * w for t, w in zip(self.degrees, self.weights, strict=True)]
        elif found := q_counts(self.algebra, self.degrees, self.actions):
            counts = found[0]
        else:
            return None
        least = min(counts, default=0)
        return tuple(c - least for c in counts)

    @cached_property
    def grading(self) -> Grading:
        grading = grading_of(self.algebra, self.degrees, self._columns)
        return replace(grading, spare=1 + grading.last_column(0) if self.killed else 0)

    @cached_property
    def left_out(self) -> tuple[Bidegree, ...]:
        """For each cell, where the resolution of a cofibre leaves out the only generator."""
        if not self.killed:
            return ()
        s, t = self.killed
        return tuple(Bidegree(s, t + degree - self.bottom) for degree in self.degrees)

    def continues(self, held: CellModule) -> bool:
        """A whole module has other subalgebras than a truncation, so it continues only itself."""
        return self == held if self.known_through is None else super().continues(held)

    def cells_of_piece(self, column: int, t: int) -> list[int]:
        return [cell for cell in self.cells(t) if self.grading.cell_columns[cell] == column]

    def weight(self, column: int, t: int) -> int:
        """The motivic weight of a piece."""
        if self.weights is None:
            raise InputError(f"{self.name} is over {full_name(self.algebra)}, which has no weights")
        rise = (t - column) - (self.bottom - self.grading.cell_columns[0])
        return self.weights[0] + rise // 2

    def box(self, stem: int, max_s: int | None = None) -> Box:
        """The box that a user asked for. By default it holds every class, but for the towers."""
        layout, bottom = self.algebra.layout, self.bottom
        stem = whole_number(stem, "the stem", min(bottom, 0), bottom + layout.max_stem)
        if max_s is None:
            # The steepest family, other than that of Q_0: of a_k for Q_k, or of b for P^s_t.
            stems = max(stem - bottom, 0)
            slopes = (
                stems // (g.degree - 1) if g.is_q else 2 * stems // (g.height * g.degree - 2)
                for g in self.algebra.generators
                if g.degree > 1
            )
            max_s = max(slopes, default=0) + 2
        return Box(stem, whole_number(max_s, "the filtration", 0, MAX_FILTRATION))

    def check_range(self, box: Box) -> None:
        """Refuse a run over a box that is too large."""
        if (count := (box.stem + 1 - self.bottom) * (box.max_s + 1)) > MAX_BIDEGREES:
            raise InputError(
                f"the range has {count:,} bidegrees, and the limit is {MAX_BIDEGREES:,}: ask for a "
                "smaller stem or filtration"
            )
        self.check_degree(max(box.stem - self.bottom, 0) + 2)

    def check_degree(self, top: int) -> None:
        """Refuse work that needs the tables of the algebra through too high a degree."""
        series = poincare_series(self.algebra.generators, top)
        largest = series.max(axis=0) if self.grading.is_split else series.sum(axis=0)
        if (is_beyond := largest > MAX_MONOMIALS).any():
            degree = int(is_beyond.argmax())
            raise InputError(
                f"the algebra has over {MAX_MONOMIALS:,} monomials in one piece of degree {degree},"
                f" which is more than its tables can hold: ask for a stem below "
                f"{self.bottom + degree - 2}"
            )

    # New modules from old.

    def shift(self, amount: int, weight: int = 0) -> "ModpModule":
        """The module with `amount` added to every degree, and over A/τ `weight` to every weight."""
        amount, weight = whole_number(amount, "a shift"), whole_number(weight, "a shift")
        if weight and self.weights is None:
            raise InputError(f"{self.name} is over {full_name(self.algebra)}, which has no weights")
        if not amount and not weight:
            return self
        return replace(
            self,
            name=f"{self._bracketed_name('+^')}[{amount}{f',{weight}' if weight else ''}]",
            degrees=tuple(degree + amount for degree in self.degrees),
            weights=self.weights and tuple(w + weight for w in self.weights),
            killed=self.killed and Bidegree(self.killed.s, self.killed.t + amount),
            known_through=None if self.known_through is None else self.known_through + amount,
        )

    def over(self, algebra: str | ModpAlgebra) -> "ModpModule":
        """The same module over a sub-Hopf algebra, such as "P" or "A(1)"."""
        asked = parse_modp_algebra(algebra, self.prime)
        if asked == self.algebra or (self.induced and asked == ModpAlgebra.of(self.prime)):
            return self
        self._check_restriction(full_name(asked), self.algebra.contains(asked))
        actions = {word: each for word, each in self.actions.items() if asked.has_monomial(word)}
        return replace(self, algebra=asked, actions=actions)

    def skeleton(self, through: int) -> "ModpModule":
        """The quotient by the cells above a degree."""
        self.require_ordinary("a skeleton")
        if self.induced:
            raise only_mod_2(self.name, self.algebra, "a skeleton of an infinite module")
        part = self.truncated(whole_number(through, "the degree of a skeleton"))
        name = f"skeleton({self.name}, {through})"
        return replace(part, name=name, known_through=None, fixed_columns=None)

    def truncated(self, through: int) -> "ModpModule":
        self.require_known(through)
        count, columns = bisect_right(self.degrees, through), self._columns
        return replace(
            self,
            degrees=self.degrees[:count],
            cell_names=self.cell_names[:count],
            actions=_renumbered(self.actions, {cell: cell for cell in range(count)}),
            weights=self.weights and self.weights[:count],
            known_through=through,
            fixed_columns=columns and columns[:count],
        )

    def dual(self) -> "ModpModule":
        """The cohomology of the Spanier-Whitehead dual: degrees and weights are negated."""
        self._check_dual()
        return self._with_cells(
            f"D({self.name})",
            [-degree for degree in self.degrees],
            [f"{name}*" for name in self.cell_names],
            dual_actions(self.operators),
            self.weights and [-w for w in self.weights],
        )

    def smash(self, other: "ModpModule") -> "ModpModule":
        """The cohomology of the smash product, which is the tensor product of the modules."""
        if isinstance(other, BuiltOnDemand):
            raise InputError(f"{other} is built on demand: take {self.name} from lazy_module too")
        self._check_prime(other)
        # (A ⊗ N) ⊗ M is A ⊗ (N ⊗ M), so the smaller of the two algebras serves.
        smaller, larger = sorted(
            (self, other), key=lambda m: (len(m.algebra.generators), not m.induced)
        )
        self._check_smash(other, not larger.induced and larger.algebra.contains(smaller.algebra))
        through = self._smash_known_through(other)
        top = self.top + other.top if through is None else through
        count = sum(bisect_right(other.degrees, top - degree) for degree in self.degrees)
        check_size(self.prime, count, self.bottom + other.bottom, top)
        left, right = self, other
        if through is not None:
            left, right = self.truncated(top - other.bottom), other.truncated(top - self.bottom)
        factors = (ModpOperators(smaller.algebra, m.degrees, m.actions) for m in (left, right))
        return smaller._with_cells(
            self._smash_name(other),
            [a + b for a, b in product(left.degrees, right.degrees)],
            [f"{a}*{b}" for a, b in product(left.cell_names, right.cell_names)],
            smash_actions(*factors),
            _sums(left.weights, right.weights),
            through,
            _sums(left.fixed_columns, right.fixed_columns),
        )

    def __add__(self, other: "ModpModule") -> "ModpModule":
        """The direct sum, which is the cohomology of the wedge."""
        if isinstance(other, BuiltOnDemand):
            return NotImplemented
        self._check_prime(other)
        self._check_sum(other)
        offset, through = len(self.degrees), self._sum_known_through(other)
        moved = _renumbered(other.actions, {k: k + offset for k in range(len(other.degrees))})
        return self._with_cells(
            f"{self.name}+{other.name}",
            self.degrees + other.degrees,
            self.cell_names + other.cell_names,
            {w: {**self.actions.get(w, {}), **moved.get(w, {})} for w in {*self.actions, *moved}},
            None if self.weights is None else self.weights + (other.weights or ()),
            through,
            None if through is None else self._columns_of_sum(other),
        )

    def _columns_of_sum(self, other: "ModpModule") -> list[int] | None:
        """Over A/τ a column and a degree give the weight, in both summands alike."""
        if self._columns is None or other._columns is None:
            return None
        summands = [m for m in (self, other) if m.degrees]
        # The number of Q's in column 0 of each summand.
        firsts = [
            m.bottom - 2 * m.weights[0] - m.grading.cell_columns[0] if m.weights else 0
            for m in summands
        ]
        return [
            column + first - min(firsts)
            for m, first in zip(summands, firsts, strict=True)
            for column in m.grading.cell_columns
        ]

    def __radd__(self, other: object) -> NoReturn:
        raise self._not_at_its_prime(other)

    def _with_cells(
        self,
        name: str,
        degrees: Sequence[int],
        names: Sequence[str],
        actions: ModpActions,
        weights: Sequence[int] | None,
        through: int | None = None,
        columns: Sequence[int] | None = None,
    ) -> "ModpModule":
        """A module over the same algebra as this one, from cells that are in any order.

        With a degree `through`, it is the truncation there.
        """
        order, degrees, names = in_order_of_degree(degrees, names)
        order = order if through is None else order[: bisect_right(degrees, through)]
        return replace(
            self,
            name=name,
            degrees=degrees[: len(order)],
            cell_names=names[: len(order)],
            actions=_renumbered(actions, {old: cell for cell, old in enumerate(order)}),
            weights=None if weights is None else tuple(weights[old] for old in order),
            known_through=through,
            fixed_columns=None if columns is None else tuple(columns[old] for old in order),
        )

    def _check_prime(self, other: object) -> None:
        if not isinstance(other, ModpModule) or other.prime != self.prime:
            raise self._not_at_its_prime(other)

    def _not_at_its_prime(self, other: object) -> InputError:
        return InputError(
            f"{self.name} is over {full_name(self.algebra)}, and "
            f"{getattr(other, 'name', other)} is not: load both at the same prime"
        )

    # The form in which a save keeps a module.

    def _structure(self) -> dict[str, object]:
        """An action is [power, slot, cell, target, coefficient]."""
        actions = [
            [g.power, g.slot, cell, target, coefficient]
            for g in self.algebra.generators
            for cell, image in sorted(self.actions.get(g.word, {}).items())
            for target, coefficient in sorted(image.items())
        ]
        algebra = self.algebra
        cells: dict[str, object] = {
            "degrees": self.degrees,
            "weights": self.weights,
            "actions": actions,
        }
        if self.killed:
            cells["killed"] = self.killed
        if self.known_through is not None:
            cells |= {"known_through": self.known_through, "columns": self.fixed_columns}
        return {"prime": self.prime, "heights": algebra.heights, "q_part": algebra.q_part, **cells}

    def to_json(self) -> str:
        """The text that a save keeps, and that a coordinator sends to its workers."""
        labels = {"name": self.name, "cells": self.cell_names, "induced": self.induced}
        return json.dumps({"version": JSON_VERSION, **labels, **self._structure()})

    @staticmethod
    def is_json(text: str) -> bool:
        """Whether `to_json` of this class wrote the text, and not that of a mod 2 module."""
        return text.startswith(f'{{"version": {JSON_VERSION},')

    @classmethod
    def from_json(cls, text: str) -> "ModpModule":
        """Read what `to_json` wrote. The Adem relations are not checked again."""
        with reading_stored():
            fields = json.loads(text)
            algebra = ModpAlgebra.of(fields["prime"], fields["heights"], 0, fields["q_part"])
            generators = {(g.power, g.slot): g for g in algebra.generators}
            degrees, actions = tuple(fields["degrees"]), dict[int, dict[int, dict[int, int]]]()
            for power, slot, cell, target, c in fields["actions"]:
                g = generators[power, slot]
                if min(cell, target) < 0 or degrees[target] - degrees[cell] != g.degree:
                    raise ValueError("an action has the wrong degree")
                actions.setdefault(g.word, {}).setdefault(cell, {})[target] = c % algebra.prime
            weights, columns = (
                None if each is None else tuple(each)
                for each in (fields["weights"], fields.get("columns"))
            )
            return cls(
                fields["name"],
                algebra,
                degrees,
                tuple(fields["cells"]),
                actions,
                weights,
                fields["induced"],
                Bidegree(*fields["killed"]) if "killed" in fields else None,
                fields.get("known_through"),
                columns,
            )


def _sums(left: Sequence[int] | None, right: Sequence[int] | None) -> list[int] | None:
    """For the cells of a smash product, a number that the cells of both factors may have."""
    return None if left is None or right is None else [a + b for a, b in product(left, right)]


def _renumbered(actions: ModpActions, new: Mapping[int, int]) -> ModpActions:
    """The actions under new numbers for the cells. The cells of the highest degrees may go."""
    kept = {
        word: {
            new[cell]: {new[k]: c for k, c in image.items()}
            for cell, image in operator.items()
            if image.keys() <= new.keys()
        }
        for word, operator in actions.items()
    }
    return {word: operator for word, operator in kept.items() if operator}
