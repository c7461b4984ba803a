"""log.jsonl: a line for each event, with the commands that the core answered.

Events are numbered by their line, from 1. Each life of the coordinator begins with Started.
"""

import os
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

import msgspec

from actors.core.commands import Command
from actors.core.events import Event, Started
from actors.core.policy import policy_named
from steenrod.errors import InputError

LOG_FILE = "log.jsonl"
FORMAT = 1
MAX_LINE_BYTES = 128 << 20
_BLOCK_BYTES = 1 << 16


class Entry(msgspec.Struct, omit_defaults=True):
    event: Event
    commands: list[Command] = []
    format: int | None = None  # this and the next two stand beside Started only
    date: str | None = None
    policy_version: int = 1


class _Format(msgspec.Struct):
    format: int | None = None


class Journal:
    def __init__(self, path: Path) -> None:
        self._file = path.open("a+b")
        self._file.truncate(_last_whole_line(self._file))
        self._encoder = msgspec.json.Encoder()

    def record(self, event: Event, commands: list[Command]) -> None:
        entry = Entry(event, commands)
        if type(event) is Started:
            entry.format, entry.date = FORMAT, datetime.now(UTC).isoformat(timespec="seconds")
            entry.policy_version = policy_named(event.settings.policy).VERSION
        self._file.write(self._encoder.encode(entry) + b"\n")
        self._file.flush()

    def close(self) -> None:
        self._file.close()


def _last_whole_line(file: BinaryIO) -> int:
    """Where it ends. A crash can leave part of another after it."""
    stop = file.seek(0, os.SEEK_END)
    while stop:
        start = file.seek(max(stop - _BLOCK_BYTES, 0))
        if (newline := file.read(stop - start).rfind(b"\n")) >= 0:
            return start + newline + 1
        stop = start
    return 0


def read_journal(path: Path) -> Iterator[tuple[int, Entry | None]]:
    """Each line's number and entry, which is None for a torn last line."""
    decoder = msgspec.json.Decoder(Entry)
    with path.open("rb") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES), b""), 1):
            if len(line) == MAX_LINE_BYTES:
                raise InputError(f"line {number} of {path} is too long for a coordinator's log")
            if line.isspace():
                continue
            line = line.removeprefix(b"\xef\xbb\xbf")
            try:
                entry = decoder.decode(line)
            except (ValueError, RecursionError, msgspec.MsgspecError) as error:
                if not line.endswith(b"\n") and b'{"event":'.startswith(line[:9].rstrip(b"\0")):
                    yield number, None
                    return
                _check_format(path, _format_of(line))
                raise InputError(
                    f"line {number} of {path} is not an entry of a coordinator's log ({error})"
                ) from None
            _check_format(path, entry.format)
            yield number, entry


def _format_of(line: bytes) -> int | None:
    try:
        return msgspec.json.decode(line, type=_Format).format
    except (ValueError, RecursionError, msgspec.MsgspecError):
        return None


def _check_format(path: Path, format: int | None) -> None:
    if format not in (None, FORMAT):
        raise InputError(
            f"{path} has log format {format}, and this release reads {FORMAT}: upgrade"
        )
