"""The products that a chart takes from a save at an odd prime, or over A/τ.

The rest of this package computes over F2. So at an odd prime the dots are chosen here, with
straight towers, and each matrix is handed on as the pattern of its nonzero entries.
"""

from collections.abc import Mapping
from itertools import chain, count

import numpy as np

from steenrod.arrays import Ints
from steenrod.charts.colours import INK, PALE_INK
from steenrod.charts.content import Place
from steenrod.charts.data import ChartData, Multiplication, NamedClass, NameKind
from steenrod.charts.grid import Step, moved
from steenrod.errors import InputError
from steenrod.maps.chain_maps import as_vectors
from steenrod.save.modp_ext import ModpResolution
from steenrod.save.reader import Save


class ModpLines:
    """The products that need no chain map. Its methods are those of `StoredProducts`."""

    def __init__(self, save: Save) -> None:
        self._resolution = resolution = ModpResolution(save)
        self._save, self._prime, factors = save, resolution.prime, resolution.factors
        is_odd = self._prime != 2
        self.period = 2 * self._prime - 2 if is_odd else 1
        self.tower_factor = next((name for name in factors if self.step(name) == (0, 1)), None)
        usual = (
            {"a0": INK, "h0": INK, "b0": PALE_INK} if is_odd else {f"h{i}": INK for i in range(3)}
        )
        self.usual_lines = {name: colour for name, colour in usual.items() if name in factors}

    def step(self, factor: object) -> Step:
        factors = self._resolution.factors
        if not isinstance(factor, str) or factor not in factors:
            raise InputError(
                f"a chart of {self._save.directory} can have lines for "
                f"{', '.join(factors) or 'no class'}, and not for {factor!r}"
            )
        return factors[factor].n, factors[factor].s

    def first_zero_of_cone(self, n: int) -> int:
        """The filtration from which on Ext of a module that is free over A(0) is zero in a stem.

        The stem is counted from the bottom cell. At an odd prime the vanishing line has slope
        1/(2p - 2). Over A/τ, each filtration starts at least one stem after the one before.
        """
        return next(s for s in count() if self.period * s - 2 * (self._prime != 2) > n)

    def add_to(self, data: ChartData, lines: Mapping[str, object], with_names: bool) -> None:
        """Give a chart its lines, towers, names, and weights or residues."""
        ranks, factors = data.e2_ranks, list(map(str, lines.values()))
        wanted = dict.fromkeys(filter(None, [self.tower_factor, *factors]))
        matrices = {factor: self._matrices(factor, ranks) for factor in wanted}
        known = self._known_classes(ranks)
        if self._prime == 2:
            bases = {place: np.eye(rank, dtype=np.int64) for place, rank in ranks.items() if rank}
            data.weights = {(n, s): self._resolution.weights(s, n + s) for n, s in bases}
        else:
            bases = self._straight_towers(ranks, matrices, known)
            data.residues = {
                place: list(map(tuple, rows.tolist())) for place, rows in bases.items()
            }

        def pattern(vectors: Ints, place: Place) -> list[int]:
            return as_vectors((self._solve(bases[place], vectors) != 0).astype(np.uint8))

        patterns = {
            factor: Multiplication(
                step := self.step(factor),
                {p: pattern(bases[p] @ matrix, moved(p, step)) for p, matrix in each.items()},
            )
            for factor, each in matrices.items()
        }
        data.products = {name: patterns[str(factor)] for name, factor in lines.items()}
        data.towers = patterns.get(self.tower_factor or "")
        for place, (name, x) in known.items() if with_names else ():
            data.names[place] = [NamedClass(name, pattern(x[None], place)[0], NameKind.USUAL)]

    def _matrices(self, factor: str, ranks: dict[Place, int]) -> dict[Place, Ints]:
        places = (p for p, rank in ranks.items() if rank and ranks.get(moved(p, self.step(factor))))
        product = self._resolution.product
        return {(n, s): product(factor, s, n + s).astype(np.int64) for n, s in places}

    def _known_classes(self, ranks: dict[Place, int]) -> dict[Place, tuple[str, Ints]]:
        """If the module is the ground field, the factors themselves."""
        if not self._resolution.module.is_sphere:
            return {}
        rows = (
            (name, self._resolution.product(name, 0, 0)[0].astype(np.int64))
            for name in self._resolution.factors
            if ranks.get(self.step(name))
        )
        return {self.step(name): (name, x) for name, x in rows if x.any()}

    def _straight_towers(
        self,
        ranks: dict[Place, int],
        matrices: dict[str, dict[Place, Ints]],
        known: dict[Place, tuple[str, Ints]],
    ) -> dict[Place, Ints]:
        """A basis in which a0 takes each dot to a dot of its own or to zero, as in `EyeBasis`."""
        p, bases = self._prime, dict[Place, Ints]()
        towers: dict[Place, list[list[int]]] = {}  # the dot of each in every filtration so far
        for (n, s), rank in sorted(item for item in ranks.items() if item[1]):
            basis, towers[n, s] = np.zeros((0, rank), np.int64), []
            if (a0 := matrices.get(self.tower_factor or "", {}).get((n, s - 1))) is not None:
                for tower, x in zip(towers[n, s - 1], bases[n, s - 1] @ a0 % p, strict=True):
                    if self._is_outside(basis, x):
                        basis = np.vstack([basis, x])
                        towers[n, s].append(tower)
                        continue
                    for older, c in zip(towers[n, s], self._solve(basis, x[None])[0], strict=True):
                        for down in range(1, len(tower) + 1):
                            rows = bases[n, s - down]
                            rows[tower[-down]] = (rows[tower[-down]] - c * rows[older[-down]]) % p
            multiples = [
                bases[source] @ each[source] % p
                for factor, each in matrices.items()
                if (source := (n - self.step(factor)[0], s - self.step(factor)[1])) in each
            ]
            named = [known[n, s][1]] if (n, s) in known else []
            for x in chain(named, *multiples, np.eye(rank, dtype=np.int64)):
                if len(basis) < rank and self._is_outside(basis, x):
                    basis = np.vstack([basis, x])
                    towers[n, s].append([])
            for i, tower in enumerate(towers[n, s]):
                tower.append(i)
            bases[n, s] = basis
        return bases

    def _is_outside(self, basis: Ints, x: Ints) -> bool:
        return bool(((self._solve(basis, x[None]) @ basis - x) % self._prime).any())

    def _solve(self, basis: Ints, vectors: Ints) -> Ints:
        """The coefficients of independent rows in each of some vectors that lie in their span."""
        p, size = self._prime, len(basis)
        system = np.vstack([basis, vectors]).T % p
        for k in range(size):
            pivot = k + int(np.flatnonzero(system[k:, k])[0])
            system[[k, pivot]] = system[[pivot, k]]
            row = system[k] * pow(int(system[k, k]), -1, p) % p
            system = (system - np.outer(system[:, k], row)) % p
            system[k] = row
        return system[:size, size:].T
