"""What the tables of every algebra have in common: each is built once, and stays for the run."""

import threading
from collections.abc import Callable
from typing import Any

from steenrod.device.backend import Backend, Buffer


class DeviceTable:
    """A table that grows in the device's memory as it is needed."""

    nbytes = 0


class KeptTables:
    """The tables of one algebra through degree `top`, which take at least `least_bytes`."""

    def __init__(self, backend: Backend, top: int, least_bytes: int) -> None:
        if least_bytes > backend.memory:
            raise backend.too_large(f"tabulating the algebra through degree {top}", least_bytes)
        self.backend, self.top = backend, top
        self.kept: list[DeviceTable | Buffer] = []
        self._built: dict[tuple[str, str], Any] = {}
        self._lock = threading.RLock()

    def memo(self, kind: str, name: str, build: Callable[[], Any]) -> Any:
        """The table of this kind for the subalgebra with this name. It is built only once."""
        if (kind, name) not in self._built:
            with self._lock:
                if (kind, name) not in self._built:
                    self._built[kind, name] = table = build()
                    if isinstance(table, DeviceTable):
                        self.kept.append(table)
        return self._built[kind, name]

    @property
    def spare_bytes(self) -> int:
        """The memory that the tables leave."""
        return self.backend.memory - sum([each.nbytes for each in self.kept])

    @property
    def working_bytes(self) -> int:
        """The share of that which the calling task may plan with."""
        return int(self.spare_bytes * self.backend.task_share)
