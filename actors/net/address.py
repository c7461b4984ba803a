"""HOST:PORT, and the file through which processes find a coordinator that may move."""

import ipaddress
import os
import socket
from pathlib import Path
from typing import NamedTuple

from steenrod.errors import InputError

ADDRESS_FILE = "address"
RUN_IS_DONE = "done"
LOOPBACK = "127.0.0.1"


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Address":
        """HOST:PORT or [IPV6]:PORT. Without a host it is the loopback."""
        host, _, port = text.strip().rpartition(":")
        bracketed = host.startswith("[") and host.endswith("]")
        host = host[1:-1] if bracketed else host
        allowed = "._-:%" if bracketed else "._-"
        if not (
            port.isascii()
            and port.isdigit()
            and len(port) <= 5
            and int(port) < 2**16
            and all(c in allowed or (c.isascii() and c.isalnum()) for c in host)
            and all(0 < len(label) < 64 for label in (host.removesuffix(".") or "x").split("."))
        ):
            raise InputError(f"{text!r} is not an address: write HOST:PORT, as in 127.0.0.1:7400")
        return cls(host or LOOPBACK, int(port))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def is_loopback(self) -> bool:
        """No name but localhost counts, since what a name resolves to can change."""
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    @property
    def is_wildcard(self) -> bool:
        return self.host in ("0.0.0.0", "::")


class Locator:
    """Where the coordinator is: HOST:PORT, or @FILE, which is read again at every attempt."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._fixed = None if text.startswith("@") else Address.parse(text)
        if self._fixed and not self._fixed.port:
            raise InputError(f"port 0 cannot be called: give the real one, or @DIR/{ADDRESS_FILE}")

    def find(self) -> Address | None:
        """None if the run is done. Raises OSError if there is no address yet."""
        if self._fixed:
            return self._fixed
        path = Path(self.text[1:])
        path = path / ADDRESS_FILE if path.is_dir() else path
        with path.open("rb") as file:
            content = file.read(512).decode("utf-8-sig", "replace").strip()
        try:
            return None if content == RUN_IS_DONE else Address.parse(content)
        except InputError:
            raise OSError(f"{path} does not hold an address") from None


def publish(directory: Path, address: Address | None) -> None:
    """Say where the coordinator listens, or with None that the run is done."""
    if address and address.is_wildcard:
        address = Address(socket.gethostname(), address.port)
    draft = directory / f"{ADDRESS_FILE}.new"
    draft.write_text(f"{address or RUN_IS_DONE}\n")
    os.replace(draft, directory / ADDRESS_FILE)
