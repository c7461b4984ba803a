"""A model of the engine's cache on one worker: what it holds, evicts, and keeps on the host."""

from collections import defaultdict

from msgspec import Struct

from actors.planning.stem_sets import members
from steenrod.device.tuning import QUOTIENTS_REMEMBERED
from steenrod.resolution.subalgebra import Subalgebra
from steenrod.resolution.windows import first_degree_in_use

CacheKey = tuple[int, str]  # a filtration and the name of a subalgebra
MULTIPLES = -1  # in place of a stem, this stands for the table of multiples


class CacheNeed(Struct, gc=False):
    """What a task reads of one filtration's cache. All but `tabulated` are sets of stems."""

    key: CacheKey
    stems: int  # those whose factorisations it uses
    tabulated: int  # It uses the multiples below this stem.
    masks: int  # those that it would build with a mask
    kernels: int = 0  # those whose cycles it needs too, for a zero step
    own: bool = False  # This is the window's own filtration, which must be built with masks.
    lasting: bool = True  # The worker keeps those that it builds.


def first_stem_in_use(frontier: int, subalgebra: Subalgebra) -> int:
    """The lowest stem of F_(s-1) that is still needed, once F_s is finished below this stem."""
    return max(first_degree_in_use(frontier + 1, subalgebra), 0)


class _SizesByAge:
    """The bytes of some cached values, by key and stem. The one that was used last comes last."""

    def __init__(self) -> None:
        self.sizes: dict[tuple[CacheKey, int], float] = {}
        self.nbytes = 0.0

    def put(self, item: tuple[CacheKey, int], nbytes: float) -> None:
        self.nbytes += nbytes - self.sizes.pop(item, 0)
        self.sizes[item] = nbytes

    def touch(self, item: tuple[CacheKey, int]) -> None:
        if item in self.sizes:
            self.sizes[item] = self.sizes.pop(item)

    def remove(self, item: tuple[CacheKey, int]) -> None:
        self.nbytes -= self.sizes.pop(item, 0)


class CacheModel:
    """Like the engine's cache, this evicts what was used longest ago.

    An inverse that has been used for a solve goes to the host instead, if there is room.
    """

    def __init__(self, budget: float, spill_budget: float) -> None:
        self.budget, self._spill_budget = budget, spill_budget
        # These are sets of stems. They say which factorisations:
        self.made: defaultdict[CacheKey, int] = defaultdict(int)  # were ever made,
        self.masked: defaultdict[CacheKey, int] = defaultdict(int)  # were last made with a mask,
        self.factored: defaultdict[CacheKey, int] = defaultdict(int)  # are on the device,
        self.kernels: defaultdict[CacheKey, int] = defaultdict(int)  # are there with their cycles,
        self.spilled: defaultdict[CacheKey, int] = defaultdict(int)  # and are on the host.
        self.tabulated: dict[CacheKey, int] = {}  # The multiples below this stem are kept.
        self.uploaded = self.downloaded = 0.0  # bytes
        self.overflows = 0  # how often a matrix could not be built even in an empty cache
        self._on_device, self._on_host = _SizesByAge(), _SizesByAge()
        self._recent_quotients: dict[str, list[CacheKey]] = {}

    def missing(self, need: CacheNeed) -> int:
        """The stems whose factorisations would have to be built."""
        key = need.key
        usable = self.kernels[key] & self.masked[key] if need.own else self.kernels[key]
        absent = need.stems & ~(self.factored[key] | self.spilled[key])
        return absent | (need.kernels & ~usable)

    def filtrations(self) -> set[int]:
        """Those of which anything is kept."""
        kept = (key for each in (self.factored, self.spilled) for key in each if each[key])
        return {s for s, _ in (*kept, *self.tabulated)}

    def note_made(self, key: CacheKey, stems: int, masks: int) -> None:
        self.made[key] |= stems
        self.masked[key] = (self.masked[key] & ~stems) | (stems & masks)

    def touch(self, key: CacheKey, stems: int) -> None:
        """Note that these factorisations have just been used."""
        if self.budget < float("inf"):
            for n in members(stems):
                self._on_device.touch((key, n))

    def put(
        self, key: CacheKey, n: int, nbytes: float, has_kernel: bool, scratch: float, is_old: bool
    ) -> None:
        """Put a factorisation on the device, with `scratch` bytes free beside it.

        If it `is_old`, it was not built just now, and so may have come back from the host.
        """
        stem = 1 << n
        if is_old and self.spilled[key] & ~self.factored[key] & stem:
            self.uploaded += nbytes
            self._on_host.touch((key, n))
        self._on_device.put((key, n), nbytes)
        self.factored[key] |= stem
        self.kernels[key] = (self.kernels[key] & ~stem) | (stem if has_kernel else 0)
        self._make_room(scratch)

    def put_multiples(self, key: CacheKey, stop: int, nbytes: float) -> None:
        self.tabulated[key] = stop
        self._on_device.put((key, MULTIPLES), nbytes)
        self._make_room(0)

    def put_quotient(self, key: CacheKey, stems: int) -> None:
        """Keep matrices over a quotient on the host, in place of the oldest filtration's."""
        self.factored[key] |= stems
        recent = self._recent_quotients.setdefault(key[1], [])
        recent[:] = [*(other for other in recent if other != key), key]
        if len(recent) > QUOTIENTS_REMEMBERED:
            self.factored.pop(recent.pop(0), None)

    def prefer_lower_filtrations(self) -> None:
        """Evict the highest filtration first, as a half-full worker does in a relayed window."""
        if self._on_device.nbytes > self.budget / 2:
            sizes = self._on_device.sizes
            order = sorted(sizes, key=lambda item: (-item[0][0], item[1] == MULTIPLES, item[1]))
            self._on_device.sizes = {item: sizes[item] for item in order}

    def release(self, key: CacheKey, stop: int | None) -> None:
        """Drop the factorisations below a stem, or with None all that is kept under this key."""
        stems = self.factored.get(key, 0) | self.spilled.get(key, 0)
        for n in [*members(stems), MULTIPLES] if stop is None else members(stems % (1 << stop)):
            self._drop(key, n)
            if (key, n) in self._on_host.sizes:
                self._drop_spilled(key, n)
        if stop is None:
            for each in self.factored, self.spilled:
                each.pop(key, None)

    def _make_room(self, nbytes: float) -> None:
        """Evict until so much is free. The newest value stays, since its task holds it."""
        held = self._on_device
        while len(held.sizes) > 1 and held.nbytes + nbytes > self.budget:
            (key, n), size = next(iter(held.sizes.items()))
            if n != MULTIPLES and not (self.kernels[key] | self.spilled[key]) & (1 << n):
                self._spill(key, n, size)
            self._drop(key, n)
        self.overflows += held.nbytes + nbytes > self.budget

    def _spill(self, key: CacheKey, n: int, nbytes: float) -> None:
        if nbytes < self._spill_budget:
            while self._on_host.sizes and self._on_host.nbytes + nbytes > self._spill_budget:
                self._drop_spilled(*next(iter(self._on_host.sizes)))
            self._on_host.put((key, n), nbytes)
            self.spilled[key] |= 1 << n
            self.downloaded += nbytes

    def _drop(self, key: CacheKey, n: int) -> None:
        self._on_device.remove((key, n))
        if n == MULTIPLES:
            self.tabulated.pop(key, None)
        else:
            self.factored[key] &= ~(1 << n)
            self.kernels[key] &= ~(1 << n)

    def _drop_spilled(self, key: CacheKey, n: int) -> None:
        self._on_host.remove((key, n))
        self.spilled[key] &= ~(1 << n)
