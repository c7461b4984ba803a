"""One worker's caches, as its past tasks have left them."""

from collections import defaultdict

from msgspec import Struct

Key = tuple[int, str]  # a row and a subalgebra
ROWS_REMEMBERED = 3  # of an ideal's matrices, which are on the host
ALL = -1  # as a set of stems
TABLE = -1  # in place of a stem: the row's tabulated products


class Need(Struct, gc=False):
    """What a task reads of one row. In a set of stems, bit n stands for stem n."""

    key: Key
    stems: int  # whose factorisations it uses
    tabulated: int  # it uses the products below this stem
    own: bool  # it is the window's own row, so a factorisation without a mask will not do
    masks: int  # the stems that it would build with a mask
    kernels: int = 0  # the stems of which it needs the kernel too, for a zero step
    lasting: bool = True  # false if the worker does not keep those that it builds


def stems_between(start: int, stop: int) -> int:
    return (1 << stop) - (1 << start)


def runs(stems: int) -> list[tuple[int, int]]:
    """The start and stop of each, lowest first."""
    stop = stems.bit_length()
    start = stop - stems.bit_count()
    if stems >> start << start == stems:
        return [(start, stop)] if stems else []
    found = []
    while stems:
        lowest = stems & -stems
        carried = stems + lowest
        found.append((lowest.bit_length() - 1, (carried & -carried).bit_length() - 1))
        stems &= carried
    return found


def members(stems: int, origin: int = 0) -> tuple[int, ...]:
    return tuple([origin + n for start, stop in runs(stems) for n in range(start, stop)])


class _Shelf:
    """The bytes of some values, by row and stem. The one used last comes last."""

    def __init__(self) -> None:
        self.sizes: dict[tuple[Key, int], float] = {}
        self.nbytes = 0.0

    def put(self, item: tuple[Key, int], nbytes: float) -> None:
        self.nbytes += nbytes - self.sizes.pop(item, 0)
        self.sizes[item] = nbytes

    def touch(self, item: tuple[Key, int]) -> None:
        if item in self.sizes:
            self.sizes[item] = self.sizes.pop(item)

    def remove(self, item: tuple[Key, int]) -> None:
        self.nbytes -= self.sizes.pop(item, 0)


class Holdings:
    """Like the engine's cache, it loses what was used least recently.

    An inverse that has been used for a solve goes to the host instead, if there is room.
    """

    def __init__(self, budget: float, spill_budget: float) -> None:
        self.budget, self._spill_budget = budget, spill_budget
        self.made: defaultdict[Key, int] = defaultdict(int)  # at any time
        self.masked: defaultdict[Key, int] = defaultdict(int)  # when they were last made
        self.factored: defaultdict[Key, int] = defaultdict(int)  # and still on the device
        self.kernels: defaultdict[Key, int] = defaultdict(int)  # those of them that have one
        self.spilled: defaultdict[Key, int] = defaultdict(int)
        self.tabulated: dict[Key, int] = {}
        self.uploaded = self.downloaded = 0.0  # bytes
        self.overflows = 0  # times that a matrix could not be built even in an empty cache
        self._on_device, self._on_host = _Shelf(), _Shelf()
        self._recent: dict[str, list[Key]] = {}

    def missing(self, need: Need) -> int:
        key = need.key
        usable = self.kernels[key] & self.masked[key] if need.own else self.kernels[key]
        return need.stems & ~(self.factored[key] | self.spilled[key]) | need.kernels & ~usable

    def rows(self) -> set[int]:
        """Of which anything is kept."""
        kept = (key for each in (self.factored, self.spilled) for key in each if each[key])
        return {s for s, _ in (*kept, *self.tabulated)}

    def note_made(self, key: Key, stems: int, masks: int) -> None:
        self.made[key] |= stems
        self.masked[key] = self.masked[key] & ~stems | stems & masks

    def touch(self, key: Key, stems: int) -> None:
        if self.budget < float("inf"):
            for n in members(stems):
                self._on_device.touch((key, n))

    def put(
        self, key: Key, stem: int, nbytes: float, has_kernel: bool, passing: float, is_kept: bool
    ) -> None:
        """Making it takes `passing` bytes besides. If it `is_kept`, it may be on the host."""
        if is_kept and (self.spilled[key] & ~self.factored[key]) >> stem & 1:
            self.uploaded += nbytes
            self._on_host.touch((key, stem))
        self._on_device.put((key, stem), nbytes)
        self.factored[key] |= 1 << stem
        self.kernels[key] = self.kernels[key] & ~(1 << stem) | has_kernel << stem
        self._make_room(passing)

    def put_table(self, key: Key, stop: int, nbytes: float) -> None:
        self.tabulated[key] = stop
        self._on_device.put((key, TABLE), nbytes)
        self._make_room(0)

    def remember(self, key: Key, stems: int) -> None:
        """A row of an ideal's matrices takes the place of the oldest."""
        self.factored[key] |= stems
        recent = self._recent.setdefault(key[1], [])
        recent[:] = [*(other for other in recent if other != key), key]
        if len(recent) > ROWS_REMEMBERED:
            self.factored.pop(recent.pop(0), None)

    def prefer_lower_rows(self) -> None:
        """As a worker does before a relayed task, once its memory is half full."""
        if self._on_device.nbytes > self.budget / 2:
            sizes = self._on_device.sizes
            order = sorted(sizes, key=lambda item: (-item[0][0], item[1] == TABLE, item[1]))
            self._on_device.sizes = {item: sizes[item] for item in order}

    def release(self, key: Key, stop: int | None) -> None:
        """Drop the factorisations below a stem, or with None all that is kept under this key."""
        stems = self.factored.get(key, 0) | self.spilled.get(key, 0)
        for stem in [*members(stems), TABLE] if stop is None else members(stems % (1 << stop)):
            self._drop(key, stem)
            if (key, stem) in self._on_host.sizes:
                self._drop_spilled(key, stem)
        if stop is None:
            for each in self.factored, self.spilled:
                each.pop(key, None)

    def _make_room(self, nbytes: float) -> None:
        """The newest value stays, since its task holds it."""
        shelf = self._on_device
        while len(shelf.sizes) > 1 and shelf.nbytes + nbytes > self.budget:
            (key, stem), size = next(iter(shelf.sizes.items()))
            if stem != TABLE and not (self.kernels[key] | self.spilled[key]) >> stem & 1:
                self._spill(key, stem, size)
            self._drop(key, stem)
        self.overflows += shelf.nbytes + nbytes > self.budget

    def _spill(self, key: Key, stem: int, nbytes: float) -> None:
        if nbytes < self._spill_budget:
            while self._on_host.sizes and self._on_host.nbytes + nbytes > self._spill_budget:
                self._drop_spilled(*next(iter(self._on_host.sizes)))
            self._on_host.put((key, stem), nbytes)
            self.spilled[key] |= 1 << stem
            self.downloaded += nbytes

    def _drop(self, key: Key, stem: int) -> None:
        self._on_device.remove((key, stem))
        if stem == TABLE:
            self.tabulated.pop(key, None)
        else:
            self.factored[key] &= ~(1 << stem)
            self.kernels[key] &= ~(1 << stem)

    def _drop_spilled(self, key: Key, stem: int) -> None:
        self._on_host.remove((key, stem))
        self.spilled[key] &= ~(1 << stem)
