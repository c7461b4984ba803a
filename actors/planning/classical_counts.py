"""The counts of the terms for a module over the mod 2 Steenrod algebra, or a subalgebra."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache

import numpy as np
from numpy.typing import NDArray

from actors.planning.counts import BITS_PER_BYTE, MATRIX_COPIES, CachedCounts, OperationCounts
from actors.planning.growth import Floats
from actors.planning.sizes import MARGIN, ResolutionSizes, below, matrix_rank, recent, times
from actors.planning.tensor_seeding import LEAST_BITS, SeedingCounts, TensorSeeding
from actors.workloads.resolution.plan import ResolutionPlan
from steenrod.algebra.monomials import GENERATOR_DEGREE
from steenrod.algebra.profile import STEENROD
from steenrod.device.tuning import TABULATED_GENERATORS
from steenrod.grading import Box
from steenrod.modules.module import Module
from steenrod.resolution.skipping import ideal_at, is_on_host
from steenrod.resolution.subalgebra import Subalgebra, subalgebra_named
from steenrod.resolution.windows import STARRED_WINDOW

PADDING_BITS = 512  # the most by which a row of a matrix is padded
BORDER_PER_GENERATOR = 3  # at each inner signature: two columns for itself, and about one for Tor
BORDERED_SHARE = 0.6  # of the bytes of a plain factorisation, as benchmarks/bordered.py finds
LONGEST_GAP = 16  # A filtration with no generator in so many stems has ended.
TABLE_COST = 0.2  # of a bit in a sweep by degrees, beside one that a sweep by levels seeds
DEGREE_BITS = 2.5e10  # Each degree of such a sweep takes as long as so many bits.
SEEDING_STEP = 8  # The depths of a table are taken to be the same for so many stems.


class ClassicalCounts(OperationCounts):
    """The counts for given ranks, on a CPU or on a card."""

    module: Module
    sizes: ResolutionSizes

    def __init__(self, plan: ResolutionPlan, module: Module, kind: str, ranks: Floats) -> None:
        super().__init__(plan, ResolutionSizes(module.profile, ranks, plan.ideals))
        self.module, self._kind, sizes = module, kind, self.sizes
        self.tables["bits"] += sizes.ranks * sizes.targets * sizes.is_swept
        profile, top = module.profile, sizes.stems + MARGIN
        generators = sum(GENERATOR_DEGREE[g] < top for g in profile.generators)
        self.action_entries = np.cumsum(profile.dimensions[:top], dtype=float)[MARGIN:] * generators
        self.step_bytes = np.zeros_like(sizes.ranks)
        self.regions = self._regions(sizes.ranks.shape)
        for name, used in self.regions.items():
            self._count(subalgebra_named(name, profile), used)

    def _regions(self, shape: tuple[int, ...]) -> dict[str, NDArray[np.bool_]]:
        """Where each subalgebra is used, in the filtrations up to the last that uses it."""
        regions: dict[str, NDArray[np.bool_]] = defaultdict(lambda: np.zeros(shape, np.bool_))
        last_filtration = {}
        for s, windows in enumerate(self.plan.windows):
            origin = self.plan.bottom + s
            for window in windows:
                regions[window.subalgebra][s, window.start - origin : window.stop - origin] = True
                last_filtration[window.subalgebra] = s
        return {name: used[: last_filtration[name] + 1] for name, used in regions.items()}

    def _count(self, subalgebra: Subalgebra, used: NDArray[np.bool_]) -> None:
        height, width = used.shape
        ranks, free = self.sizes.ranks[:height], self.sizes.free[:height]
        targets = self.sizes.targets[:height]
        rows, columns = (table[:height] for table in self.sizes.matrix(subalgebra))
        rank = matrix_rank(rows, columns)
        depth = TABULATED_GENERATORS[self._kind] if subalgebra.generators else 0
        inner = subalgebra.outside[:depth]
        stages = [g for g in subalgebra.ambient.generators if g not in inner]
        multiples = times(ranks, inner) * targets
        pairs = below(times(free, stages))
        levels, passes = _levels_and_passes(subalgebra, width)
        occupied = np.minimum(recent(ranks, min(LONGEST_GAP, width)), 1)

        finite = not subalgebra.is_ideal
        state = "state" if finite else "ideal_state"
        terms = {
            state: ranks * below(pairs),
            "seeds": ranks * below(times(multiples, stages)),
            "solves": ranks * below(times(rank**2, subalgebra.generators)),
            "psi": ranks * pairs,
            "levels": levels,
            "passes" if finite else "ideal_passes": occupied * passes,
            "inverses": below(_read_by_solves(subalgebra, rank**2)),
        }
        swept = used & self.sizes.is_swept[:height]
        for term, table in terms.items():
            self.tables[term][:height] += swept * table
        np.copyto(self.levels[:height], levels, where=swept)
        if self._kind == "cuda":
            if finite and not subalgebra.larger and subalgebra.ambient == STEENROD:
                every = below((rows + ranks) * targets)
                self._sweep_by_degrees(
                    subalgebra, recent(every, min(subalgebra.top + subalgebra.window, width))
                )
            self._move_to_tensor_cores(subalgebra, len(inner), state)

        nothing = np.zeros_like(ranks)
        tabulate = multiples * self.sizes.is_swept[:height] if inner else nothing
        cached = CachedCounts(subalgebra, tabulate, {}, *[nothing] * 4)
        if not subalgebra.is_on_host:
            expand, cached.expand_batch = _expansion(subalgebra, len(inner), ranks, targets)
            cached.making.update(expand=expand, entries=rows * columns, eliminate=rows * rank**2)
            cached.factor_bytes = rows * (rank + PADDING_BITS) / BITS_PER_BYTE
            cached.inverse_bytes = rank * (rank + PADDING_BITS) / BITS_PER_BYTE
            if subalgebra.larger:
                self._count_as_bordered(subalgebra, cached, rows, rank)
            cached.kernel_bytes = cached.factor_bytes - cached.inverse_bytes
            cached.inverse_bytes[:, self.sizes.stems :] = 0
        if subalgebra.is_ideal:
            on_device = self._has_staircases(subalgebra, height) | subalgebra.is_starred
            cached.making.update(
                degrees=1 + nothing,  # The host goes through these matrices one by one.
                quotient=rows * columns * ~on_device,
                staircases=(rank > 0) * on_device + nothing,
                staircase_entries=rows * columns * on_device,
                staircase_eliminate=rank**3 * on_device,
            )
        staircases = cached.amount("staircase_entries") / BITS_PER_BYTE
        self.step_bytes[:height] += used * (MATRIX_COPIES * cached.factor_bytes + staircases)
        self.cached[subalgebra.name] = cached

    def _sweep_by_degrees(self, subalgebra: Subalgebra, table_bits: Floats) -> None:
        """Count the windows for which a card tabulates every multiple, and has no Horner's rule."""
        tables = self.tables
        fixed = DEGREE_BITS * (subalgebra.top + subalgebra.window)
        for s, stems in self._windows_under(subalgebra):
            table = table_bits[s, stems.stop - 1]
            if tables["state"][s, stems].sum() > TABLE_COST * (table + fixed):
                # Other tasks fill most of the pauses between its degrees.
                tables["degree_tables"][s, stems] = table + fixed / 4
                for term in "state", "seeds", "passes":
                    tables[term][s, stems] = 0

    def _windows_under(self, subalgebra: Subalgebra) -> Iterator[tuple[int, slice]]:
        """The filtration and the stems of each window that sweeps under this subalgebra."""
        for s, windows in enumerate(self.plan.windows[1:], 1):
            origin = self.plan.bottom + s
            for window in windows if self.sizes.is_swept[s] else ():
                if window.subalgebra == subalgebra.name:
                    yield s, slice(window.start - origin, window.stop - origin)

    def _move_to_tensor_cores(self, subalgebra: Subalgebra, depth: int, state: str) -> None:
        """Count the large contractions under this subalgebra as a card runs them."""
        tables, sizes = self.tables, self.sizes
        seeding = TensorSeeding(subalgebra, sizes.ranks.shape[1], depth)
        dimensions = sizes.profile.dimensions.astype(float)

        @cache
        def counted(term: str, s: int, n: int, length: int) -> SeedingCounts:
            count = max(length * sizes.ranks[s, max(n + 1 - 2 * SEEDING_STEP, 0) : n + 1].mean(), 1)
            if term == "psi":
                return seeding.psi(sizes.ranks[s - 1], dimensions, n, count)
            return seeding.contraction(sizes.ranks[s - 1], sizes.targets[s - 1], n, count)

        for s, stems in self._windows_under(subalgebra):
            n = min((stems.stop - 1) | (SEEDING_STEP - 1), sizes.stems - 1)
            for plain, tensor in (state, "tensor_state"), ("psi", "tensor_psi"):
                if (bits := tables[plain][s, stems]).sum() >= LEAST_BITS:
                    counts = counted(plain, s, n, min(len(bits), 2 * SEEDING_STEP))
                    tables[tensor][s, stems] = bits * counts.state
                    tables["tensor_seeds"][s, stems] += bits * counts.products
                    tables["tensor_tables"][s, stems] += counts.table_bits
                    tables["seeds"][s, stems] *= plain == "psi"
                    tables[plain][s, stems] = 0

    def _has_staircases(self, ideal: Subalgebra, height: int) -> NDArray[np.bool_]:
        """Whether each filtration's matrices over a quotient are eliminated on the device."""
        ideals, box, name = self.plan.ideals, Box(self.plan.stem, height - 1), ideal.name
        own = [
            ideal_at(ideals, s) == name and not is_on_host(self.module, box, s, name)
            for s in range(height)
        ]
        # The first filtration that has the ideal also makes the matrices of the one below it.
        return np.logical_or(own, [*own[1:], False])[:, None]

    def _count_as_bordered(
        self, subalgebra: Subalgebra, cached: CachedCounts, rows: Floats, rank: Floats
    ) -> None:
        """A bordered matrix is expanded as any other, but costs less to factor and to keep."""
        height = len(rows)
        assert subalgebra.larger is not None
        block_rows, block_columns = (
            table[:height] for table in self.sizes.matrix(subalgebra.larger)
        )
        border = BORDER_PER_GENERATOR * times(self.sizes.ranks[:height], subalgebra.inner)
        # One diagonal block, and then Φ and S, for which the matrix meets the border.
        block = block_rows * matrix_rank(block_rows, block_columns) ** 2
        cached.making.update(eliminate=block + rows * rank * border, bordered=np.ones_like(rows))
        cached.factor_bytes = BORDERED_SHARE * cached.factor_bytes
        cached.inverse_bytes = BORDERED_SHARE * cached.inverse_bytes


def _longest_window(subalgebra: Subalgebra) -> int:
    return STARRED_WINDOW if subalgebra.is_starred else subalgebra.window


def _read_by_solves(subalgebra: Subalgebra, inverses: Floats) -> Floats:
    """The bits of the inverses that are read by a whole window that ends at each stem."""
    width = inverses.shape[1]
    levels = np.zeros(width)  # how many read the inverse so many stems back
    for least, most in list(subalgebra.level_degrees.values())[1:]:
        levels[least : most + _longest_window(subalgebra)] += 1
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
    window = min(_longest_window(subalgebra), width)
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
