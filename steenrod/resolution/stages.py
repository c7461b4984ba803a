"""A window in stages, which different workers can run.

A *split* window shares out the sweep of algorithm.py. Its stages are `lead`, then `contract` at
level 0, then `solve` and `contract` at each further level, and last `finish`.

A *relayed* window shares out the zero step, so that each factorisation is used on the worker that
made it. The zero step of F_s needs those of F_(s-1) and of F_s, but little passes between the two.
`masks` gives a bit for each row of the lower matrices, which is set if the row is free. With those,
`images` factors the upper matrices, and gives the columns that name new generators. The `sweep`,
or the stages of a split window, then need F_(s-1) alone.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from steenrod.arrays import Words
from steenrod.device.backend import Buffer
from steenrod.errors import InputError
from steenrod.resolution import algorithm
from steenrod.resolution.bordered.steps import BorderedFactors
from steenrod.resolution.differential import (
    BORDERED_SOLVER,
    FACTORISATION,
    Cached,
    Differential,
    Filtration,
)
from steenrod.resolution.engine import Engine, window_result
from steenrod.resolution.factor.on_device import DeviceFactors
from steenrod.resolution.factors import Factors
from steenrod.resolution.finished import Differentials
from steenrod.resolution.quotient.on_host import HostFactors
from steenrod.resolution.quotient.starred import StarredFactors
from steenrod.resolution.sweep.state import LaneSweep
from steenrod.resolution.sweep.steps import SweepSteps, level_zero
from steenrod.resolution.windows import Window


class Share(NamedTuple):
    """What a stage of a relayed window is told. Each field goes by the internal degree t."""

    degrees: Collection[int]  # those whose factorisations it may use, or none to mean all
    masks: Mapping[int, Words]  # with these, a factorisation that it lacks has half the columns
    columns: Mapping[int, Words]  # the columns that name new generators


class Patch(NamedTuple):
    """Words to add to a flat array, from word `start` on."""

    start: int
    words: Words


class Lead(NamedTuple):
    """The outcome of a window's zero step."""

    ranks: tuple[int, ...]  # for each degree of the window
    levels: tuple[int, ...]  # the levels after level 0
    corrections: Words  # those of level 0, which are the leading parts
    residual_words: int
    differentials: Differentials | None  # the window's result, if it needs no sweep


class StagedEngine(Engine):
    """An engine that can also run one stage of a window.

    Given a `share`, a stage leaves zero whatever needs a factorisation that is another worker's.
    """

    takes_sums_apart = False  # A worker is sent the differentials of only a few filtrations.
    shares_free_rows = True

    def masks(self, window: Window, share: Share) -> list[Words]:
        """The free rows of d on B\\F_(s-1) as bits, in each of the share's degrees."""
        self._check_relayed(window, share.degrees)
        return self._shared_factors(window, share).free_rows(list(share.degrees))

    def images(self, window: Window, share: Share) -> list[Words]:
        """For each of the share's masks, the columns that d on B\\F_s leaves without a pivot."""
        self._check_relayed(window, share.masks)
        above = self._relayed_factors(self.so_far(window), window, share._replace(degrees=()))
        return [columns.astype(np.uint64) for columns in above.missed_columns(list(share.masks))]

    def sweep(self, window: Window, share: Share) -> Differentials:
        """The result of a relayed window, given the columns that name its generators."""
        below, leading_parts = self._zero_step(window, share)
        result = window_result(window, below, algorithm.complete(LaneSweep(below, leading_parts)))
        self.release(window.s, window.stop)
        return result

    def lead(self, window: Window, share: Share | None = None) -> Lead:
        """Take the zero step of a split window, and say how large its sweep is."""
        nothing = np.zeros(0, np.uint64)
        if window.s == 0:
            found = self.resolve_window(window)
            return Lead(tuple(map(len, found.values())), (), nothing, 0, found)
        below, leading_parts = self._zero_step(window, share)
        ranks = tuple(len(leading_parts.get(t, ())) for t in window.degrees)
        if not leading_parts:
            return Lead(ranks, (), nothing, 0, window_result(window, below, {}))
        steps = self._steps(window, ranks)
        return Lead(
            ranks, tuple(steps.levels), level_zero(leading_parts), steps.residual.words, None
        )

    def recount(self, window: Window) -> tuple[list[int], list[int]]:
        """Take the zero step of a window over a quotient, for s > 0, and keep only its counts.

        Returns the rank of each degree, and the dimension of the cycles of B\\F_(s-1) there.
        """
        if self._is_killed_in(window):  # a cofibre is not exact here, so its cycles confirm nothing
            return list(self.needed_ranks(window)), []
        below = self.factors_below(window)
        assert isinstance(below, HostFactors | StarredFactors)
        found = below.zero_step(self.so_far(window), window.degrees)
        return [len(found.get(t, ())) for t in window.degrees], list(below.cycle_counts.values())

    def correction_words(self, window: Window, ranks: Sequence[int], level: int) -> int:
        """The size of the corrections of one level."""
        return len(self._steps(window, ranks).words_of(level))

    def contract(
        self,
        window: Window,
        ranks: Sequence[int],
        level: int,
        corrections: Words,
        part: int = 0,
        parts: int = 1,
    ) -> Patch:
        """One part of d of a level's corrections, to be added to the residual."""
        steps = self._steps(window, ranks)
        layout, words = steps.residual, steps.words_of(level)
        entries = layout.cut(range(layout.count), parts)[part]
        start, stop = layout.offsets[[entries.start, entries.stop]].tolist()
        given = self._upload(corrections, len(words))
        boundary = self.backend.allocate(stop - start, zero=True)
        steps.contract(level, entries, given.at(-words.start), boundary.at(-start))
        return Patch(start, self.backend.download(boundary.address, stop - start))

    def solve(
        self,
        window: Window,
        ranks: Sequence[int],
        level: int,
        residual: Words,
        part: int = 0,
        parts: int = 1,
        share: Share | None = None,
    ) -> Patch:
        """The corrections of a level, for one part of its signatures."""
        steps = self._steps(window, ranks)
        degrees = np.array_split(steps.solve_degrees([level]), parts)[part].tolist()
        if not degrees:
            return Patch(0, np.zeros(0, np.uint64))
        below = self._shared_factors(window, share) if share else self.factors_below(window)
        words = steps.words_of(level, degrees)
        given = self._upload(residual, steps.residual.words)
        found = self.backend.allocate(len(words), zero=True)
        for batch in below.batches(degrees):
            steps.solve(level, below.solvers(batch), found.at(-words.start), given.address)
        start = words.start - steps.words_of(level).start
        return Patch(start, self.backend.download(found.address, len(words)))

    def finish(
        self, window: Window, ranks: Sequence[int], corrections: Mapping[int, Words]
    ) -> Differentials:
        """The result of a split window, from the corrections of every level."""
        steps = self._steps(window, ranks)
        flat = np.zeros(steps.correction_words, np.uint64)
        for level, words in corrections.items():
            span = steps.words_of(level)
            flat[span.start : span.stop] = words
        given = self.backend.upload(flat)
        return window_result(window, self.factors_below(window), steps.psi(given.address))

    def _zero_step(self, window: Window, share: Share | None) -> tuple[Factors, dict[int, Words]]:
        if share is None:
            below = self.factors_below(window)
            return below, below.zero_step(self.so_far(window), window.degrees)
        self._check_relayed(window, share.columns)
        shared = self._shared_factors(window, share)
        return shared, shared.cycles(share.columns)

    def _steps(self, window: Window, ranks: Sequence[int]) -> SweepSteps:
        counts = dict(zip(window.degrees, ranks, strict=True))
        return SweepSteps(self.below(window), self.subalgebra(window.subalgebra).plain, counts)

    def _shared_factors(self, window: Window, share: Share) -> DeviceFactors | BorderedFactors:
        return self._relayed_factors(self.below(window), window, share)

    def _relayed_factors(
        self, differential: Differential, window: Window, share: Share
    ) -> DeviceFactors | BorderedFactors:
        self._prefer_lower_filtrations()
        subalgebra = self.subalgebra(window.subalgebra)
        if subalgebra.larger is not None:
            return BorderedFactors(differential, subalgebra, share.masks, share.degrees)
        return DeviceFactors(differential, subalgebra, self.offload, share.masks, share.degrees)

    def _check_relayed(self, window: Window, degrees: Collection[int]) -> None:
        subalgebra = self.subalgebra(window.subalgebra)
        fits = len(window.degrees) <= subalgebra.window and set(degrees) <= set(window.degrees)
        if subalgebra.is_ideal or window.s == 0 or not fits:
            raise InputError(f"{window} cannot be relayed in the degrees {list(degrees)}")
        self._check_inside(window.s, window.stop - 1)

    def _prefer_lower_filtrations(self) -> None:
        """Have the cache give up the highest filtration first, from its lowest and cheapest degree.

        By age it would give up what the filtration above is about to use, and so lose everything
        in turn.
        """

        def order(owner: object, item: Cached) -> tuple[float, ...]:
            if not isinstance(owner, Filtration):
                return (-np.inf,)
            return (
                -owner.s,
                item.kind not in (FACTORISATION, BORDERED_SOLVER),
                item.degree,
                -item.kind,
            )

        if self.backend.peak_bytes >= self.backend.memory / 2:
            self.backend.cache.evict_in_order(order)

    def _upload(self, words: Words, expected: int) -> Buffer:
        if words.size != expected:
            raise InputError(f"a task was given {words.size} words where it needs {expected}")
        return self.backend.upload(words)
