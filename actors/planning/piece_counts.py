"""The counts of the terms at an odd prime and over A/τ, where each piece has its own subalgebra.

They are those of classical_counts.py, taken for each piece and added up for each bidegree.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from typing import NamedTuple, cast

import numpy as np

from actors.planning.counts import MATRIX_COPIES, CachedCounts, OperationCounts
from actors.planning.growth import Floats
from actors.planning.piece_growth import PieceTables
from actors.planning.sizes import MARGIN, below, matrix_rank, recent
from actors.workloads.resolution.plan import ResolutionPlan
from steenrod.algebra.profile import STEENROD
from steenrod.arrays import WORD_BYTES, Ints
from steenrod.device.tuning import SWEEP_BYTES, TABULATED_STAGES
from steenrod.modp.algebra import AlgebraGenerator, ModpAlgebra, poincare_series
from steenrod.modp.grading import Grading
from steenrod.modp.module import ModpModule
from steenrod.modp.rows import coefficient_bits
from steenrod.modp.subalgebras import BY_PIECE, ModpSubalgebra, candidates, chosen, finite
from steenrod.resolution.subalgebra import subalgebra_named

PSI_TABLES = 2
ARENA_EXCESS = 1.25  # A window takes its memory in chunks, each a quarter of what it has.

Pieces = tuple[Ints, Ints]  # columns and places


class PieceTotals(NamedTuple):
    """The sizes of each bidegree, as `BoxSizes` describes them."""

    stems: int
    ranks: Floats
    differential_bytes: Floats
    residual_bytes: Floats


def times_pieces(table: Floats, grading: Grading, generators: Sequence[AlgebraGenerator]) -> Floats:
    """Count each entry again for every monomial in these generators, in that monomial's piece."""
    result, (columns, places) = table.copy(), (np.flatnonzero(table.any(axis=i)) for i in (1, 0))
    if not len(columns):
        return result
    stop = columns[-1] + 1 + sum(g.is_q for g in generators)
    part = result[columns[0] : stop, places[0] :].T.copy()  # Each shifted sum is one run.
    for generator in generators:
        across, along = grading.piece_of(generator)
        if along < len(part):
            before, width = part[: len(part) - along].copy(), part.shape[1]
            for power in range(1, generator.height):
                if (shift := power * along) < len(part):
                    part[shift:, across:] += before[: len(part) - shift, : width - across]
    result[columns[0] : stop, places[0] :] = part.T
    return result


class FreePieces:
    """The dimensions of one F_s, piece by piece. `below` is F_(s-1), or None for the module."""

    def __init__(self, ranks: Floats, module: ModpModule, below: "FreePieces | None") -> None:
        self.ranks, self._module, self.below = ranks, module, below
        self.rows: Callable[[ModpSubalgebra], Floats] = cache(
            lambda subalgebra: times_pieces(ranks, module.grading, subalgebra.outside) - ranks
        )

    @cached_property
    def free(self) -> Floats:
        return times_pieces(self.ranks, self._module.grading, self._module.algebra.generators)

    @cached_property
    def targets(self) -> Floats:
        """The coefficients of one differential."""
        return self.below.free - self.below.ranks if self.below else np.zeros_like(self.ranks)

    def columns(self, subalgebra: ModpSubalgebra) -> Floats:
        return self.below.rows(subalgebra) if self.below else np.zeros_like(self.ranks)


def filtrations_of(module: ModpModule, ranks: Iterator[Floats]) -> Iterator[FreePieces]:
    """Each filtration in turn, from its ranks by piece. Only the last three are kept."""
    below = None
    for table in ranks:
        if below and below.below:
            below.below.below = None
        yield (below := FreePieces(table, module, below))


def pieces_by_subalgebra(
    module: ModpModule, s: int, pieces: Pieces
) -> Iterator[tuple[ModpSubalgebra, Pieces]]:
    """Each subalgebra that some of these pieces of F_s use, and those that do."""
    columns, places = pieces
    numbers = chosen(module, s, columns, module.grading.degree(columns, places))
    for number in np.unique(numbers).tolist():
        uses_it = numbers == number
        yield candidates(module.algebra)[number], (columns[uses_it], places[uses_it])


class PieceCounts(OperationCounts):
    """The counts for given ranks, which are divided among the pieces by the growth law."""

    module: ModpModule
    lanes_per_byte = 1

    def __init__(self, plan: ResolutionPlan, module: ModpModule, ranks: Floats) -> None:
        filtrations, stems = ranks.shape
        padded = np.pad(ranks, ((0, 0), (0, MARGIN)))
        super().__init__(plan, PieceTotals(stems, padded, 0 * padded, 0 * padded))
        self.module, self._layout = module, PieceTables(module, filtrations, stems)
        self.action_entries = action_entries_of(module.algebra, stems)
        self.step_bytes, self._longest = 0 * padded, 0 * padded
        by_piece = (self._layout.share_out(s, each) for s, each in enumerate(ranks))
        for s, own in enumerate(filtrations_of(module, by_piece)):
            if s:
                self._count(s, own)

        sizes, tables, algebra = self.sizes, self.tables, module.algebra
        # The saved rows of a bidegree are padded to the longest.
        saved = np.maximum(tables["bits"], padded * self._longest)
        sizes.differential_bytes[:] = saved * coefficient_bits(module.prime) / 8
        sizes.differential_bytes[:] += 1.5 * WORD_BYTES * padded  # the column, and half a word
        self.independent_stems = algebra.layout.period * module.prime**2  # as under A(2)
        tables["levels"] += np.minimum(recent(padded, min(self.independent_stems, stems)), 1)
        # Each window makes the multiples of all that lies below it, and the matrices of its solves.
        top = sum(g.degree * (g.height - 1) for g in finite(algebra, 2).inside)
        tables["tabulate"] = np.cumsum(tables["tabulate"], axis=1)
        tables["inverses"] = recent(below(tables["entries"]), min(top, stems))
        # It has such multiples of F_s too, a sweep's state, and ψ under a few subalgebras.
        sweep = np.minimum(recent(tables["psi"], min(top, stems)), SWEEP_BYTES["cpu"])
        psi = (poincare_series(algebra.generators, stems + MARGIN - 1) ** 2.0).sum(axis=0).cumsum()
        in_arenas = 2 * tables["tabulate"] + tables["inverses"] + PSI_TABLES * psi
        self.window_bytes = ARENA_EXCESS * in_arenas + sweep
        self.regions = {BY_PIECE: np.ones(padded.shape, np.bool_)}
        trivial, nothing = subalgebra_named("trivial", STEENROD), 0 * padded
        self.cached[BY_PIECE] = CachedCounts(trivial, nothing, {}, *[nothing] * 4)  # none is kept

    def _count(self, s: int, own: FreePieces) -> None:
        under, tables, grading = own.below, self.tables, self.module.grading
        assert under is not None
        *in_box, stems = self._layout.in_box(s)
        lengths = own.targets[tuple(in_box)]
        for term, amounts in ("pieces", lengths > 0), ("passes", lengths):
            tables[term][s] = np.bincount(stems, amounts, tables[term].shape[1]).cumsum()
        sums: dict[tuple[AlgebraGenerator, ...], list[Floats]] = {}
        every = cast(Pieces, np.nonzero(own.ranks > 1e-6))
        for subalgebra, pieces in pieces_by_subalgebra(self.module, s, every):
            stems = self._layout.degrees[pieces] - self.module.bottom - s

            def add(table: Floats, amounts: Floats, stems: Ints = stems) -> None:
                table[s] += np.bincount(stems, amounts, table.shape[1])

            if subalgebra.outside and not subalgebra.is_ideal:
                tables["batches"][s, stems.min() : stems.max() + 1] += (
                    1 / subalgebra.outside[0].degree
                )
            inner = subalgebra.outside[: TABULATED_STAGES[subalgebra.is_ideal]]
            if inner not in sums:
                stages = [g for g in self.module.algebra.generators if g not in inner]
                multiples = times_pieces(under.ranks, grading, inner) * under.targets
                counted = under.targets, multiples, own.targets
                sums[inner] = [
                    multiples,
                    *(times_pieces(each, grading, stages) for each in counted),
                ]
            multiples, state, seeds, psi = (each[pieces] for each in sums[inner])
            lower = matrix_rank(under.rows(subalgebra), under.columns(subalgebra))
            solves = times_pieces(lower**2, grading, subalgebra.inside)[pieces]
            ranks, rows = own.ranks[pieces], own.rows(subalgebra)[pieces]
            columns = own.columns(subalgebra)[pieces]
            rank = matrix_rank(rows, columns)
            add(tables["ideal_state" if subalgebra.is_ideal else "state"], ranks * state)
            add(tables["seeds"], ranks * seeds)
            add(tables["psi"], ranks * psi)
            add(tables["solves"], ranks * solves)
            add(tables["bits"], ranks * own.targets[pieces])
            add(tables["generators"], ranks)
            add(self.sizes.residual_bytes, ranks * under.targets[pieces])
            add(tables["tabulate"], multiples)
            add(tables["expand"], rows * own.targets[pieces])
            add(tables["entries"], rows * columns)
            add(tables["eliminate"], rows * rank**2)
            np.maximum.at(self._longest[s], stems, np.minimum(ranks, 1) * own.targets[pieces])
            np.maximum.at(self.step_bytes[s], stems, MATRIX_COPIES * rows * rank)


def action_entries_of(algebra: ModpAlgebra, stems: int) -> Floats:
    """By stem, the entries of the action tables: one for each monomial and generator."""
    generators = [g for g in algebra.generators if g.degree < stems + MARGIN]
    dimensions = poincare_series(generators, stems + MARGIN - 1).sum(axis=0)
    return np.cumsum(dimensions, dtype=float)[MARGIN:] * len(generators)
