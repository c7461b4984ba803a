"""Finding the components of chain maps and homotopies, for many maps at once."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from steenrod.arrays import Words, starts
from steenrod.errors import OutOfMemoryError
from steenrod.maps.chain_maps import ResolutionMap, RowsByDegree
from steenrod.maps.free import Elements, Multiplier
from steenrod.maps.resolutions import DifferentialCache, Filtration, FreeResolution

# `Engine.lift`: for rows y of P_(k-1) in each degree, rows u of P_k with d u = y.
Lift = Callable[[int, RowsByDegree], dict[int, Words]]

COPIES_OF_A_DIFFERENTIAL = 2  # the multiplier packs what it is given


class Lifter:
    """Lifts maps into one resolution P, the `target`.

    `memory` is for arrays on the host. Half holds differentials, and half is left for components.
    """

    def __init__(
        self, target: FreeResolution, lift: Lift, multiplier: Multiplier, memory: int
    ) -> None:
        self.target, self.multiplier, self._lift = target, multiplier, lift
        self._differentials = DifferentialCache(memory // 2 // COPIES_OF_A_DIFFERENTIAL)

    def complete(self, maps: Sequence[ResolutionMap]) -> None:
        """Find and keep every component of these maps."""
        for k in range(max((len(f.stems) for f in maps), default=0)):
            self.find_component(k, [f for f in maps if k < len(f.stems)])

    def in_turn(self, maps: Sequence[ResolutionMap]) -> Iterator[int]:
        """Yield k = 0, 1, ..., each when the maps that go so far hold component k and no other."""
        for k in range(max((len(f.stems) for f in maps), default=0)):
            self.find_component(k, [f for f in maps if k < len(f.stems)])
            for f in maps:
                f.components.pop(k - 1, None)
            yield k

    def find_component(self, k: int, maps: Sequence[ResolutionMap]) -> None:
        """Complete component k of each map. Each must hold all of component k - 1."""
        lacking = {}
        for f in maps:
            if generators := f.lacking(k):
                lacking[f] = generators
            elif k not in f.components:
                f.add_images(k, generators, Elements.from_rows(self.target.module(k), {}))
        if lacking:
            found = self._solve(k, self._boundaries(k, lacking)) if k else self._cover(lacking)
            for f, images in found.items():
                f.add_images(k, lacking[f], images)

    def _cover(self, lacking: dict[ResolutionMap, range]) -> dict[ResolutionMap, Elements]:
        """Elements of P_0 that have each map's `values` as their images in the module."""
        module, found = self.target.module(0), {}
        given, places = defaultdict(list), defaultdict(list)
        for f, generators in lacking.items():
            found[f] = images = Elements.zeros(module, f.image_degrees(0, generators))
            for t, values in f.values.items():
                if values.any() and len(part := images.between(t, t + 1)):
                    given[t].append(values)
                    places[t].append(part.own_words)
        lifted = lift_within_memory(
            self._lift, 0, {t: np.concatenate(rows) for t, rows in given.items()}
        )
        for t, rows in lifted.items():
            bounds = pairwise(starts(np.array([len(values) for values in given[t]])).tolist())
            for words, (start, stop) in zip(places[t], bounds, strict=True):
                words[:] = rows[start:stop].ravel()
        return found

    def _boundaries(
        self, k: int, lacking: dict[ResolutionMap, range]
    ) -> dict[ResolutionMap, Elements]:
        """What d f_k must be on the generators that each map lacks."""
        maps_out_of: defaultdict[Filtration, list[ResolutionMap]] = defaultdict(list)
        for f in lacking:
            maps_out_of[f.source, f.shift.s + k].append(f)
        boundaries: dict[ResolutionMap, Elements] = {}
        for group in self._differentials.groups(maps_out_of):
            maps = [f for filtration in group for f in maps_out_of[filtration]]
            boundaries.update(zip(maps, self._after_differential(k, maps, lacking), strict=True))
        for f, images in boundaries.items():
            f.add_defect(k, lacking[f], images)
        return boundaries

    def _after_differential(
        self, k: int, maps: list[ResolutionMap], lacking: dict[ResolutionMap, range]
    ) -> list[Elements]:
        """f_(k-1) d for each map. Maps that lack the same generators share one list of d."""
        parts: dict[tuple[Filtration, range], Elements] = {}
        applications = []
        for f in maps:
            key = filtration, generators = (f.source, f.shift.s + k), lacking[f]
            if key not in parts:
                whole = self._differentials.get(*filtration)
                parts[key] = whole.part(generators.start, generators.stop)
            applications.append((f.components[k - 1], parts[key]))
        return self.multiplier.apply(applications)

    def _solve(
        self, k: int, boundaries: dict[ResolutionMap, Elements]
    ) -> dict[ResolutionMap, Elements]:
        """Elements of P_k with these boundaries. All of one degree are lanes of one sweep."""
        lists = boundaries.values()
        degrees = np.concatenate([y.degrees for y in lists])
        words = np.concatenate([y.own_words for y in lists])
        given = starts(np.concatenate([np.diff(y.starts) for y in lists]))
        wanted, chosen = {}, {}
        for t in np.unique(degrees).tolist():
            numbers = np.flatnonzero(degrees == t)
            width = given[numbers[0] + 1] - given[numbers[0]]
            rows = sliding_window_view(words, width)[given[numbers]]
            if (nonzero := rows.any(axis=1)).any():
                wanted[t], chosen[t] = rows[nonzero], numbers[nonzero]
        del words
        found = Elements.zeros(self.target.module(k), degrees)  # ascending only within each map
        for t, rows in lift_within_memory(self._lift, k, wanted).items():
            every_row = sliding_window_view(found.words, rows.shape[1], writeable=True)
            every_row[found.starts[chosen[t]]] = rows
        bounds = pairwise(starts(np.array([len(y) for y in lists])).tolist())
        return {f: found.part(*each) for f, each in zip(boundaries, bounds, strict=True)}


def lift_within_memory(lift: Lift, k: int, rows: dict[int, Words]) -> dict[int, Words]:
    """Lift these rows. What does not fit is halved: by degree, and then by row."""
    try:
        return lift(k, rows)
    except OutOfMemoryError:
        if sum(map(len, rows.values())) <= 1:
            raise
    # This is outside the handler, whose traceback would keep the buffers alive.
    if len(degrees := sorted(rows)) > 1:
        low = {t: rows[t] for t in degrees[: len(degrees) // 2]}
        high = {t: rows[t] for t in degrees if t not in low}
        return lift_within_memory(lift, k, low) | lift_within_memory(lift, k, high)
    (t,) = degrees
    halves = [lift_within_memory(lift, k, {t: half})[t] for half in np.array_split(rows[t], 2)]
    return {t: np.concatenate(halves)}


def least_lifter_bytes(source: FreeResolution) -> int:
    """What a `Lifter` may need beyond its `memory`, since it holds a whole differential."""
    largest = max(map(source.differential_bytes, range(1, len(source.stems))), default=0)
    return COPIES_OF_A_DIFFERENTIAL * largest
