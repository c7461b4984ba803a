"""The index: everything about a save but the bulk data, as lines of checksummed JSON.

Lines are only ever added, so it is read with no lock. Each line stands alone: damage loses the
few entries of one line and no others. Taking an entry out rewrites the whole file.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import xxhash

ENTRIES_PER_LINE = 16


class Census(NamedTuple):
    """How a bidegree was computed."""

    subalgebra: str
    window_start: int  # the first degree of the window that made it
    seconds: float  # its share of that window's time
    worker: str
    device: str
    memory: int | None = None  # the peak bytes of the process so far


class Record(NamedTuple):
    """A finished bidegree. Its differentials are `rank` rows of `words` words in the data file."""

    s: int
    t: int
    rank: int
    words: int
    offset: int
    checksum: str
    products: Sequence[Sequence[int]]  # see steenrod.save.hi_products
    census: Sequence[Any] | None

    @property
    def size(self) -> int:
        return 8 * self.rank * self.words


class Value(NamedTuple):
    """A derived result, which depends on no bidegree beyond filtration `max_s` or `stem`."""

    store: str
    key: str
    version: str
    stem: int
    max_s: int
    size: int
    offset: int
    checksum: str


@dataclass
class Index:
    records: dict[tuple[int, int], Record] = field(default_factory=dict)
    values: dict[tuple[str, str], Value] = field(default_factory=dict)
    damaged_lines: list[int] = field(default_factory=list)
    torn: bool = False  # the last line was cut short by a crash, or is being written now


def checksum(data: Any) -> str:
    return xxhash.xxh3_128_hexdigest(data)


_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def encode(records: Sequence[Record], values: Sequence[Value]) -> bytes:
    return b"".join([*_lines("records", records), *_lines("values", values)])


def _lines(kind: str, entries: Sequence[Record] | Sequence[Value]) -> Iterable[bytes]:
    for first in range(0, len(entries), ENTRIES_PER_LINE):
        body = _to_json([kind, entries[first : first + ENTRIES_PER_LINE]]).encode()
        yield b"%s %s\n" % (_line_checksum(body), body)


def _line_checksum(body: bytes) -> bytes:
    return xxhash.xxh3_64_hexdigest(body).encode()


def _sound_body(line: bytes) -> bytes | None:
    stated, _, body = line.partition(b" ")
    return body if stated == _line_checksum(body) else None


def decode(content: bytes) -> Index:
    *lines, unfinished = content.split(b"\n")
    index = Index(torn=bool(unfinished))
    for number, line in enumerate(lines, 1):
        if (body := _sound_body(line)) is None:
            index.damaged_lines.append(number)
            continue
        kind, entries = json.loads(body)
        if kind == "records":
            index.records.update({(entry[0], entry[1]): Record._make(entry) for entry in entries})
        else:
            index.values.update({(entry[0], entry[1]): Value._make(entry) for entry in entries})
    if _sound_body(unfinished[:-1]):  # no crash leaves a whole line followed by a wrong byte
        index.damaged_lines.append(len(lines) + 1)
    return index
