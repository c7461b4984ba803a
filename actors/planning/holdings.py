"""One worker's caches, as its past tasks have left them."""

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


class Holdings:
    """Like the engine's cache, it loses what was used least recently."""

    def __init__(self, budget: float = float("inf"), slots: int = 1) -> None:
        self.budget, self.slots = budget, slots
        self.factored: dict[Key, int] = {}
        self.masked: dict[Key, int] = {}  # those of them that a zero step of their own row can use
        self.tabulated: dict[Key, int] = {}
        self.received: dict[int, int] = {}  # by row: the differentials below this stem
        self._sizes: dict[tuple[Key, int], float] = {}  # newest last
        self._nbytes = 0.0
        self._recent: dict[str, list[Key]] = {}
        self.overflows = 0  # times that a matrix could not be built even in an empty cache

    def missing(self, need: Need) -> int:
        return need.stems & ~(self.masked if need.own else self.factored).get(need.key, 0)

    def use(self, key: Key, stem: int, nbytes: float) -> None:
        self._nbytes += nbytes - self._sizes.pop((key, stem), 0)
        self._sizes[key, stem] = nbytes

    def remember(self, key: Key, stems: int) -> None:
        """A row of an ideal's matrices takes the place of the oldest."""
        self.factored[key] = self.factored.get(key, 0) | stems
        recent = self._recent.setdefault(key[1], [])
        recent[:] = [*(other for other in recent if other != key), key]
        if len(recent) > ROWS_REMEMBERED:
            self.factored.pop(recent.pop(0), None)

    def prefer_lower_rows(self) -> None:
        """As a worker does before a relayed task, once its memory is half full."""
        if self._nbytes > self.budget / 2:
            order = sorted(self._sizes, key=lambda item: (-item[0][0], item[1] == TABLE, item[1]))
            self._sizes = {item: self._sizes[item] for item in order}

    def make_room(self, nbytes: float) -> None:
        """The newest value stays, since its task holds it."""
        while len(self._sizes) > 1 and self._nbytes + nbytes > self.budget:
            self._drop(*next(iter(self._sizes)))
        self.overflows += self._nbytes + nbytes > self.budget

    def release(self, key: Key, stop: int | None) -> None:
        """Drop the factorisations below a stem, or with None all that is kept under this key."""
        stems = self.factored.get(key, 0)
        for stem in [*members(stems), TABLE] if stop is None else members(stems % (1 << stop)):
            self._drop(key, stem)
        if stop is None:
            self.factored.pop(key, None)

    def _drop(self, key: Key, stem: int) -> None:
        self._nbytes -= self._sizes.pop((key, stem), 0)
        if stem == TABLE:
            self.tabulated.pop(key, None)
        else:
            self.factored[key] &= ~(1 << stem)
            self.masked[key] = self.masked.get(key, 0) & ~(1 << stem)
