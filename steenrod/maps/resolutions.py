"""Resolutions as chain maps read them: a free module and a differential for each filtration."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from steenrod.algebra.profile import Profile
from steenrod.arrays import WORD_BYTES, Ints
from steenrod.maps.free import Elements, FreeModule
from steenrod.resolution.finished import Finished


class FreeResolution:
    """A minimal resolution of a module whose lowest cell has degree `bottom`.

    F_s is taken through stem `stems[s]`. These must not rise with s, and must all be finished.
    """

    def __init__(
        self, finished: Finished, profile: Profile, bottom: int, stems: Sequence[int]
    ) -> None:
        self.finished, self.profile, self.bottom, self.stems = finished, profile, bottom, stems
        self._modules: dict[int, FreeModule] = {}
        self._ranks: dict[int, Ints] = {}
        self._bytes: dict[int, int] = {}

    def module(self, s: int) -> FreeModule:
        """The free module F_s."""
        if s not in self._modules:
            self._modules[s] = FreeModule.of_filtration(
                self.finished, self.profile, self.bottom, s, self.stems[s] + s
            )
        return self._modules[s]

    def ranks(self, s: int) -> Ints:
        """The rank of F_s in each stem from `bottom` on."""
        if s not in self._ranks:
            stems = self.module(s).degrees - s - self.bottom
            self._ranks[s] = np.bincount(stems, minlength=max(self.stems[s] + 1 - self.bottom, 0))
        return self._ranks[s]

    def padded_ranks(self, s: int, size: int, below: int = 0) -> Ints:
        """The same in `size` stems, which start so far below `bottom`. They are 0 past the last."""
        return np.pad(self.ranks(s), (below, size))[:size]

    def differential(self, s: int) -> Elements:
        """Read d of every generator of F_s, for s >= 1."""
        degrees = range(self.bottom + s, self.stems[s] + s + 1)
        return Elements.differentials(self.finished, self.module(s - 1), s, degrees)

    def differential_bytes(self, s: int) -> int:
        """The memory that `differential(s)` takes, or a little more."""
        if s not in self._bytes:
            size = len(self.ranks(s)) + 1
            blocks = (self.profile.dimensions[:size] + 63) >> 6
            words = np.convolve(self.padded_ranks(s - 1, size), blocks)[1:size]
            self._bytes[s] = WORD_BYTES * int(words @ self.ranks(s))
        return self._bytes[s]


Filtration = tuple[FreeResolution, int]


class DifferentialCache:
    """Holds the differentials of whole filtrations within a budget of bytes, but at least one.

    The one that was used longest ago goes first, and is read again when it is next needed.
    """

    def __init__(self, budget: int) -> None:
        self.budget, self._nbytes = budget, 0
        self._held: OrderedDict[Filtration, Elements] = OrderedDict()

    def get(self, resolution: FreeResolution, s: int) -> Elements:
        if (resolution, s) not in self._held:
            self._nbytes += resolution.differential_bytes(s)
            while self._held and self._nbytes > self.budget:
                owner, oldest = self._held.popitem(last=False)[0]
                self._nbytes -= owner.differential_bytes(oldest)
            self._held[resolution, s] = resolution.differential(s)
        self._held.move_to_end((resolution, s))
        return self._held[resolution, s]

    def groups(self, wanted: Iterable[Filtration]) -> Iterator[list[Filtration]]:
        """Cut distinct filtrations into groups that can be held together."""
        group: list[Filtration] = []
        nbytes = 0
        for resolution, s in sorted(wanted, key=lambda filtration: filtration[1]):
            if group and nbytes + resolution.differential_bytes(s) > self.budget:
                yield group
                group, nbytes = [], 0
            group.append((resolution, s))
            nbytes += resolution.differential_bytes(s)
        if group:
            yield group
