"""The work in a box, counted in the operations that the engine repeats most.

A cost model gives the seconds for one unit of each term. Tables are indexed as in sizes.py.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from actors.core.plan import Plan
from actors.planning.growth import Floats, expected_ranks
from actors.planning.sizes import MARGIN, Sizes, below, matrix_rank, recent, times
from steenrod.algebra.monomials import GENERATOR_DEGREE
from steenrod.modules.module import Module
from steenrod.resolution.subalgebra import Subalgebra, subalgebra_named

# By the kind of device: the inner generators, whose products with a row's differentials are kept.
TABULATED = {"cpu": 6, "cuda": 4}
ACTION_BYTES = 16  # for each entry of the action tables, with the bases beside them
LONGEST_GAP = 16  # a row with no generator in so many stems has ended

TERMS = {
    # For each degree.
    "degrees": "the degree itself",
    "state": "bits in the blocks of Horner's rule",
    "ideal_state": "the same, where B is F(k) or F'(k)",
    "seeds": "bits added up to seed those blocks",
    "solves": "bit products of right-hand sides and inverses",
    "psi": "bits in the blocks that change to the Milnor basis",
    "bits": "bits of the new differentials",
    # For each window, so that cutting one pays them again.
    "windows": "the window itself",
    "levels": "levels of the sweep",
    "passes": "rows of the action tables, for each pair of levels",
    "ideal_passes": "the same, where B is F(k) or F'(k)",
    "inverses": "bits of the inverses that the solves read",
    # For whichever worker lacks them.
    "tabulate": "bits of the tabulated products",
    "expand": "bits in the blocks that lead to a matrix",
    "entries": "entries of a matrix",
    "eliminate": "rows times columns times rank",
    "quotient": "entries of a matrix over a quotient algebra",
}


@dataclass
class Cached:
    """What a row needs under one subalgebra, and a worker keeps once it has made it."""

    subalgebra: Subalgebra
    tabulate: Floats
    expand: Floats  # for one more degree in a batch
    expand_batch: Floats  # for a batch that ends here
    entries: Floats
    eliminate: Floats
    factor_bytes: Floats  # of the matrix, whose rows are those of the inverse and the kernel
    inverse_bytes: Floats  # as it is kept, which it is not beyond the box
    kernel_bytes: Floats
    quotient: Floats  # in place of the seven before it, where B has a quotient


@dataclass
class Work:
    module: Module
    plan: Plan
    sizes: Sizes
    tabulated: int
    levels: Floats = field(init=False)  # of the sweep that ends at a bidegree, level 0 included
    tables: dict[str, Floats] = field(init=False)  # by term
    cached: dict[str, Cached] = field(init=False)  # by the name of the subalgebra
    regions: dict[str, NDArray[np.bool_]] = field(init=False)  # likewise

    @classmethod
    def of(cls, plan: Plan, kind: str, ranks: Floats | None = None) -> "Work":
        """With the plan's ranks, and the growth law for those that it lacks."""
        module = Module.from_json(plan.module)
        if ranks is None:
            ranks = expected_ranks(module, np.array(plan.ranks, np.int64))
        return cls(module, plan, Sizes(module.profile, ranks), TABULATED[kind])

    def __post_init__(self) -> None:
        shape = self.sizes.ranks.shape
        self.levels = np.ones(shape)
        self.tables = defaultdict(lambda: np.zeros(shape))
        self.tables["degrees"] += 1
        self.tables["windows"] += 1
        self.tables["bits"] += self.sizes.ranks * self.sizes.targets
        self.cached = {}
        self.regions = self._regions(shape)
        for name, used in self.regions.items():
            self._count(subalgebra_named(name, self.module.profile), used)

    @cached_property
    def action_entries(self) -> Floats:
        """Through each stem. The action tables have one for each monomial and generator."""
        profile, top = self.module.profile, self.sizes.stems + MARGIN
        generators = sum(GENERATOR_DEGREE[g] < top for g in profile.generators)
        return np.cumsum(profile.dimensions[:top], dtype=float)[MARGIN:] * generators

    def _regions(self, shape: tuple[int, ...]) -> dict[str, NDArray[np.bool_]]:
        """Where each subalgebra is used, in the rows up to the last that uses it."""
        regions: dict[str, NDArray[np.bool_]] = defaultdict(lambda: np.zeros(shape, np.bool_))
        last_row = {}
        for s, spans in enumerate(self.plan.spans):
            origin = self.plan.bottom + s
            for span in spans:
                regions[span.subalgebra][s, span.start - origin : span.stop - origin] = True
                last_row[span.subalgebra] = s
        return {name: used[: last_row[name] + 1] for name, used in regions.items()}

    def _count(self, subalgebra: Subalgebra, used: NDArray[np.bool_]) -> None:
        height, width = used.shape
        ranks, free = self.sizes.ranks[:height], self.sizes.free[:height]
        targets = self.sizes.targets[:height]
        rows, columns = (table[:height] for table in self.sizes.matrix(subalgebra))
        rank = matrix_rank(rows, columns)
        inner = subalgebra.outside[: self.tabulated if subalgebra.generators else 0]
        stages = [g for g in subalgebra.ambient.generators if g not in inner]
        products = times(ranks, inner) * targets
        pairs = below(times(free, stages))
        levels, passes = _levels_and_passes(subalgebra, width)
        occupied = np.minimum(recent(ranks, min(LONGEST_GAP, width)), 1)

        finite = not subalgebra.is_ideal
        terms = {
            "state" if finite else "ideal_state": ranks * below(pairs),
            "seeds": ranks * below(times(products, stages)),
            "solves": ranks * below(times(rank**2, subalgebra.generators)),
            "psi": ranks * pairs,
            "levels": levels,
            "passes" if finite else "ideal_passes": occupied * passes,
            "inverses": below(_read_by_solves(subalgebra, rank**2)),
        }
        for term, table in terms.items():
            self.tables[term][:height] += used * table
        np.copyto(self.levels[:height], levels, where=used)

        nothing = np.zeros_like(ranks)
        cached = Cached(subalgebra, products if inner else nothing, *[nothing] * 8)
        if subalgebra.quotient is None:
            cached.expand, cached.expand_batch = _expansion(subalgebra, len(inner), ranks, targets)
            cached.entries, cached.eliminate = rows * columns, rows * rank**2
            cached.factor_bytes = rows * (rank + 512) / 8
            cached.inverse_bytes = rank * (rank + 512) / 8
            cached.kernel_bytes = cached.factor_bytes - cached.inverse_bytes
            cached.inverse_bytes[:, self.sizes.stems :] = 0
        else:
            cached.quotient = rows * columns
        self.cached[subalgebra.name] = cached


def _read_by_solves(subalgebra: Subalgebra, inverses: Floats) -> Floats:
    """By a whole window that ends at each stem. A level reads as far back as its signatures."""
    width = inverses.shape[1]
    levels = np.zeros(width)  # that read the inverse so many stems back
    for least, most in list(subalgebra.level_degrees.values())[1:]:
        levels[least : most + subalgebra.window] += 1
    return np.array([np.convolve(row, levels)[:width] for row in inverses])


def _levels_and_passes(subalgebra: Subalgebra, width: int) -> tuple[Floats, Floats]:
    """For a sweep that ends at each stem: its levels, and the rows in all their blocks."""
    least = np.array([degrees[0] for degrees in subalgebra.level_degrees.values()])
    room = np.arange(width) - least[:, None]  # [level, stem]
    monomials = np.cumsum(subalgebra.ambient.dimensions[:width])
    rows = np.where(room >= 0, monomials[room.clip(0)], 0)
    # Each level has blocks for every part of it that is still to come.
    return (room >= 0).sum(axis=0).astype(float), (np.cumsum(rows, 0) * (room >= 0)).sum(axis=0)


def _expansion(
    subalgebra: Subalgebra, tabulated: int, ranks: Floats, targets: Floats
) -> tuple[Floats, Floats]:
    """The line through the costs of one degree and of a whole window: its slope and intercept."""
    width = ranks.shape[1]
    outside = [g for g in subalgebra.outside if GENERATOR_DEGREE[g] < width]
    window = min(subalgebra.window, width)
    depths = [np.array(_depths(outside, tabulated, length, width)) for length in (1, window)]
    # By stem first, so that each shifted sum is one contiguous run.
    one, whole = sums = np.zeros((2, width, len(ranks)))
    lanes = ranks
    for depth, generator in enumerate(outside):
        bits = np.ascontiguousarray((lanes * targets).T)
        for total, needed in zip(sums, depths, strict=True):
            for back in np.flatnonzero(needed[1:] == depth) + 1:
                total[back:] += bits[:-back]
        lanes = times(lanes, [generator])
    slope = np.clip((whole - one) / max(window - 1, 1), 0, one)
    return slope.T, (one - slope).T


def _depths(outside: list[int], tabulated: int, length: int, width: int) -> list[int]:
    """How many generators' lanes a batch needs of the block that lies so many degrees back."""
    depths, degrees = [-1] * width, GENERATOR_DEGREE[outside].tolist()
    for back in range(width):
        for depth in range(len(outside)) if back < length else range(tabulated, depths[back]):
            if (further := back + degrees[depth]) < width:
                depths[further] = max(depths[further], depth)
    return depths
