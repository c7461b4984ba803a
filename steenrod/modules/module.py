"""A finite module over the Steenrod algebra, or over one of its sub-Hopf algebras."""

import json
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from steenrod.algebra.profile import STEENROD, Profile
from steenrod.arrays import Bits
from steenrod.errors import InputError, whole_number
from steenrod.grading import Bidegree
from steenrod.linalg.span import set_bits
from steenrod.modules import operations, stored
from steenrod.modules.algebras import AlgebraArgument, algebra_name, contains, parse_algebra
from steenrod.modules.cell_names import distinct_names
from steenrod.modules.cells import CellModule, in_order_of_degree, reading_stored
from steenrod.modules.limits import check_size
from steenrod.modules.listed_actions import ListedActions
from steenrod.modules.messages import located, quoted
from steenrod.modules.notation import NamedGenerators, action_lines, checked_cells
from steenrod.modules.operators import GeneratorActions, Operator, Operators, monomial_degree


class KilledClass(NamedTuple):
    """A class of Ext^(s,t) with s ≥ 2, by its coordinates in the basis that `resolve` gives."""

    s: int
    t: int
    coordinates: tuple[int, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Module(CellModule):
    """A finite left module over the algebra `profile`, over which its Ext is taken.

    Its cells are numbered in order of degree. If it is `induced`, it stands for the infinite
    module A ⊗ N, with the tensor product over `profile`, as F2 over A(1) stands for ko. Here A is
    `ambient`, which is the Steenrod algebra unless a presentation was given over a smaller one.

    With a `killed` class, it stands for the cofibre of that class, which is not itself a module.

    Make one with `load_module`, `Module.from_actions` or an operation on other modules: those
    check the Adem relations, and the constructor does not.
    """

    name: str
    degrees: tuple[int, ...]
    cell_names: tuple[str, ...]
    generator_actions: GeneratorActions
    profile: Profile = STEENROD
    induced: bool = False
    known_through: int | None = None
    killed: KilledClass | None = None
    ambient: Profile = STEENROD

    def __post_init__(self) -> None:
        check_size(len(self.degrees), self.bottom, self.top)

    @classmethod
    def from_actions(
        cls,
        cells: Mapping[str, int],
        actions: Iterable[str] = (),
        over: AlgebraArgument | None = None,
        name: str = "M",
    ) -> "Module":
        """Build and check a module, as in `Module.from_actions({"a": 0, "b": 1}, ["Sq1 a = b"])`.

        `cells` gives the degree of each name. The Sq^(2^k) that are not listed act as zero.
        """
        degrees = checked_cells(cells)
        generators, listed = NamedGenerators(degrees), ListedActions(degrees.items())
        for line in action_lines(actions):
            with located(quoted(line)):
                action = generators.action(line)
            listed.act(*action, quoted(line))
        return cls.from_listed(listed, name, None if over is None else parse_algebra(over))

    @classmethod
    def from_listed(cls, listed: ListedActions, name: str, over: Profile | None = None) -> "Module":
        """The module that some listed actions define, if they do. See `ListedActions.complete`."""
        module = cls(name, listed.degrees, listed.names, *listed.complete(over))
        return module if over is None else module.over(over)

    @property
    def algebra_name(self) -> str:
        return algebra_name(self.profile)

    @property
    def uncut(self) -> "Module":
        """For a cofibre, the module in whose Ext the killed class lies."""
        return replace(self, killed=None)

    @cached_property
    def operators(self) -> Operators:
        return Operators(self.degrees, self.generator_actions)

    def operator(self, monomial: int, cells: range | None = None) -> Operator:
        """The action of a monomial on the whole module, or on some of its cells."""
        if monomial & ~self.profile.mask:
            raise InputError(f"the operation is outside the algebra of {self.name}")
        return self.operators[monomial] if cells is None else self.operators.on(cells, monomial)

    def action(self, monomial: int, degree: int) -> Bits:
        """The matrix whose row k is the image of cell k of one degree under a monomial."""
        monomial, degree = int(monomial), int(degree)
        sources, targets = self.cells(degree), self.cells(degree + monomial_degree(monomial))
        matrix = np.zeros((len(sources), len(targets)), np.uint8)
        if matrix.size and (operator := self.operator(monomial, sources)):
            for row, cell in enumerate(sources):
                for column in set_bits(operator.get(cell, 0) >> targets.start):
                    matrix[row, column] = 1
        return matrix

    # New modules from old.

    def shift(self, amount: int) -> "Module":
        """The module with `amount` added to every degree."""
        amount = whole_number(amount, "a shift")
        if not amount:
            return self
        degrees = tuple(degree + amount for degree in self.degrees)
        return replace(
            self,
            name=f"{self._bracketed_name('+^')}[{amount}]",
            degrees=degrees,
            known_through=None if self.known_through is None else self.known_through + amount,
            killed=self.killed and self.killed._replace(t=self.killed.t + amount),
        )

    def over(self, algebra: AlgebraArgument) -> "Module":
        """The same module over a sub-Hopf algebra, such as "A(2)" or (3, 2, 1)."""
        profile = parse_algebra(algebra)
        if profile == self.profile or (self.induced and profile == STEENROD):
            return self
        self._check_restriction(algebra_name(profile), contains(self.profile, profile))
        actions = {
            bit: operator
            for bit, operator in self.generator_actions.items()
            if bit in profile.generators
        }
        return replace(self, generator_actions=actions, profile=profile)

    def skeleton(self, through: int) -> "Module":
        """The quotient by the cells above a degree."""
        self.require_ordinary("a skeleton")
        self.require_known(whole_number(through, "the degree of a skeleton"))
        count = bisect_right(self.degrees, through)
        return replace(
            self,
            known_through=None,
            degrees=self.degrees[:count],
            cell_names=self.cell_names[:count],
            generator_actions=operations.skeleton_actions(self.generator_actions, count),
        )

    def truncated(self, through: int) -> "Module":
        return replace(self.uncut.skeleton(through), known_through=through, killed=self.killed)

    def dual(self) -> "Module":
        """The cohomology of the Spanier-Whitehead dual, in which degrees are negated."""
        self._check_dual()
        return self._with_cells(
            f"D({self.name})",
            [-degree for degree in self.degrees],
            [f"{name}*" for name in self.cell_names],
            operations.dual_actions(self.operators, self.profile),
        )

    def smash(self, other: "Module") -> "Module":
        """The cohomology of the smash product, which is the tensor product of the modules."""
        if not isinstance(other, Module):
            raise InputError(f"smash takes a Module, not {quoted(other)}: use load_module")
        # (A ⊗ N) ⊗ M is A ⊗ (N ⊗ M), so the smaller of the two algebras serves.
        smaller, larger = sorted((self, other), key=lambda m: (m.profile.mask, not m.induced))
        self._check_smash(other, not larger.induced and contains(larger.profile, smaller.profile))
        known_through = self._smash_known_through(other)
        top = self.top + other.top if known_through is None else known_through
        cells = operations.smash_cells(self.degrees, other.degrees, top)
        return replace(
            smaller,
            name=self._smash_name(other),
            degrees=tuple(self.degrees[a] + other.degrees[b] for a, b in cells),
            cell_names=distinct_names(
                [f"{self.cell_names[a]}*{other.cell_names[b]}" for a, b in cells]
            ),
            generator_actions=operations.smash_actions(
                self.operators, other.operators, cells, smaller.profile
            ),
            known_through=known_through,
        )

    def __add__(self, other: "Module") -> "Module":
        """The direct sum, which is the cohomology of the wedge."""
        if not isinstance(other, Module):
            return NotImplemented
        self._check_sum(other)
        if (through := self._sum_known_through(other)) is not None:
            return replace(self.skeleton(through) + other.skeleton(through), known_through=through)
        offset = len(self.degrees)
        return self._with_cells(
            f"{self.name}+{other.name}",
            self.degrees + other.degrees,
            self.cell_names + other.cell_names,
            operations.sum_actions(self.generator_actions, other.generator_actions, offset),
        )

    def _with_cells(
        self, name: str, degrees: Sequence[int], names: Sequence[str], actions: GeneratorActions
    ) -> "Module":
        """A module over the same algebra as this one, from cells that are in any order."""
        order, degrees, names = in_order_of_degree(degrees, names)
        actions = operations.renumbered(actions, order)
        return replace(
            self, name=name, degrees=degrees, cell_names=names, generator_actions=actions
        )

    # The form in which a save keeps a module.

    @property
    def _version(self) -> int:
        is_plain = self.known_through is None and not self.killed
        return 1 if is_plain and len(self.degrees) <= stored.MOST_CELLS_IN_VERSION_1 else 2

    def _structure(self) -> dict[str, object]:
        actions = stored.encoded_actions(self.generator_actions, self._version)
        fields = {"profile": self.profile.heights, "degrees": self.degrees, "actions": actions}
        later = {"known_through": self.known_through, "killed": self.killed}
        return {**fields, **{key: value for key, value in later.items() if value is not None}}

    def to_json(self) -> str:
        """The text that a save keeps, and that a coordinator sends to its workers."""
        labels = {"name": self.name, "cells": self.cell_names, "induced": self.induced}
        if self.ambient != STEENROD:
            labels["ambient"] = self.ambient.heights
        fields = {"version": self._version, **labels, **self._structure()}
        return json.dumps(fields, separators=None if self._version == 1 else (",", ":"))

    @classmethod
    def from_json(cls, text: str) -> "Module":
        """Read what `to_json` wrote. The Adem relations are not checked again."""
        with reading_stored():
            fields = json.loads(text)
            version = fields["version"]
            if version in stored.VERSIONS:
                degrees, killed = tuple(fields["degrees"]), fields.get("killed")
                return cls(
                    fields["name"],
                    degrees,
                    tuple(fields["cells"]),
                    stored.decoded_actions(fields["actions"], version, len(degrees)),
                    Profile.of(fields["profile"]),
                    fields["induced"],
                    fields.get("known_through"),
                    killed and KilledClass(killed[0], killed[1], tuple(killed[2])),
                    Profile.of(fields.get("ambient", STEENROD.heights)),
                )
        raise InputError(f"the stored module has version {version}: upgrade this program")

    def _extent(self) -> str:
        cells = super()._extent()
        if self.killed:
            cells += f", less a class at {Bidegree(*self.killed[:2])}"
        return cells
