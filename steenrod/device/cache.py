"""What a backend keeps between tasks. Everything in it can be rebuilt."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

Key = tuple[Hashable, Hashable]  # (owner, item)


class Spill(NamedTuple):
    """How to keep a value on the host once it has been evicted from a card."""

    nbytes: int
    download: Callable[[], Any]


class Cache:
    """Values filed by an owner and an item. The least recently used is evicted first.

    An evicted value lives on while a task still holds it.
    """

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.spill_bytes = 0  # the room on the host
        self._values: OrderedDict[Key, tuple[Any, Spill | None]] = OrderedDict()
        self._spilled: OrderedDict[Key, tuple[Any, int]] = OrderedDict()
        self._abandoned: list[Hashable] = []

    def get(self, owner: Hashable, item: Hashable) -> Any:
        return self._use(self._values, (owner, item))

    def get_spilled(self, owner: Hashable, item: Hashable) -> Any:
        """What an evicted value's `Spill` downloaded, or None."""
        return self._use(self._spilled, (owner, item))

    def _use(self, entries: OrderedDict[Key, Any], key: Key) -> Any:
        with self.lock:
            if key not in entries:
                return None
            entries.move_to_end(key)
            return entries[key][0]

    def put(self, owner: Hashable, item: Hashable, value: Any, spill: Spill | None = None) -> None:
        with self.lock:
            while self._abandoned:
                self.drop_all(self._abandoned.pop())
            self._values[owner, item] = value, spill

    def drop(self, owner: Hashable, *items: Hashable) -> None:
        with self.lock:
            for item in items:
                self._values.pop((owner, item), None)
                self._spilled.pop((owner, item), None)

    def items_of(self, owner: Hashable) -> list[Any]:
        """The items under which this owner has values, spilled ones included."""
        with self.lock:
            return [item for holder, item in (*self._values, *self._spilled) if holder is owner]

    def drop_all(self, owner: Hashable) -> None:
        self.drop(owner, *self.items_of(owner))

    def evict_in_order(self, order: Callable[[Any, Any], Any]) -> None:
        """Forget the values' ages, and let those with the least order(owner, item) go first."""
        with self.lock:
            for key in sorted(self._values, key=lambda key: order(*key)):
                self._values.move_to_end(key)

    def drop_later(self, owners: Iterable[Hashable]) -> None:
        """Have the next `put` drop these owners' values.

        A finaliser can call this at any moment.
        """
        self._abandoned.extend(owners)

    def clear(self) -> None:
        with self.lock:
            self._values.clear()
            self._spilled.clear()

    def evict_oldest(self) -> bool:
        """Evict the oldest value that is not `on_host`, and return whether there was one.

        Values that can spill are the dearest to rebuild, so they go last.
        """
        with self.lock:
            key = self._oldest(on_host=False, may_spill=False) or self._oldest(on_host=False)
            if key is None:
                return False
            _value, spill = self._values.pop(key)
            if spill and key not in self._spilled and spill.nbytes < self.spill_bytes:
                self._trim_spill(self.spill_bytes - spill.nbytes)
                self._spilled[key] = spill.download(), spill.nbytes
            return True

    def evict_from_host(self) -> bool:
        """Evict the oldest value that is `on_host`, and return whether there was one."""
        with self.lock:
            if key := self._oldest(on_host=True):
                del self._values[key]
            return key is not None

    def limit_spill(self, nbytes: int) -> None:
        with self.lock:
            self.spill_bytes = nbytes
            self._trim_spill(nbytes)

    def _oldest(self, on_host: bool, may_spill: bool = True) -> Key | None:
        for key, (value, spill) in self._values.items():
            if getattr(value, "on_host", False) == on_host and (may_spill or not spill):
                return key
        return None

    def _trim_spill(self, most: int) -> None:
        held = sum(nbytes for _, nbytes in self._spilled.values())
        while held > most:
            held -= self._spilled.popitem(last=False)[1][1]
