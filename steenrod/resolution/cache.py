"""What a backend keeps between tasks. Everything in it can be rebuilt."""

import threading
from collections import OrderedDict
from collections.abc import Hashable, Iterable
from typing import Any

Key = tuple[Hashable, Hashable]  # (owner, item)


class Cache:
    """Least recently used out first. An evicted value lives on while a task still holds it."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._values: OrderedDict[Key, Any] = OrderedDict()
        self._abandoned: list[Hashable] = []

    def get(self, owner: Hashable, item: Hashable) -> Any:
        with self.lock:
            value = self._values.get((owner, item))
            if value is not None:
                self._values.move_to_end((owner, item))
            return value

    def put(self, owner: Hashable, item: Hashable, value: Any) -> None:
        with self.lock:
            while self._abandoned:
                self.drop_all(self._abandoned.pop())
            self._values[owner, item] = value

    def drop(self, owner: Hashable, item: Hashable) -> None:
        with self.lock:
            self._values.pop((owner, item), None)

    def drop_all(self, owner: Hashable) -> None:
        with self.lock:
            for key in [key for key in self._values if key[0] is owner]:
                del self._values[key]

    def drop_later(self, owners: Iterable[Hashable]) -> None:
        """For finalisers, which can run in the middle of any other method."""
        self._abandoned.extend(owners)

    def evict_oldest(self) -> bool:
        with self.lock:
            return bool(self._values and self._values.popitem(last=False))
