"""The finished columns of the terms of one component, kept beside a save while they take long.

They are of no use once the component is stored. So they are a file of their own, and not a record
of the save, which would keep them for ever.
"""

import shutil
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import xxhash

from steenrod.arrays import WORD_BYTES, Words
from steenrod.files import replace_file
from steenrod.save.errors import SaveWriteError

FOLDER, FILE = "unfinished-d2", "terms"
SECONDS = 30.0  # of work between writes. Terms that take less are never written.
LAYOUT = 2  # this must rise if the columns or the words of the terms change


class Checkpoint:
    """A `Watcher` of the terms of one component, which tells `on_share` how far they are.

    `identity` gives a text that determines those terms. A file that was written under another, or
    is damaged, is ignored. The file is a checksum, the number of columns, and the words.
    """

    def __init__(
        self, save_directory: Path, identity: Callable[[], str], on_share: Callable[[float], None]
    ) -> None:
        self._folder, self._identity = save_directory / FOLDER, cache(identity)
        self._on_share, self._last_written, self._is_long = on_share, time.monotonic(), False

    def recall(self) -> tuple[int, Words] | None:
        self._last_written = time.monotonic()
        try:
            content = (self._folder / FILE).read_bytes()
        except OSError:
            return None
        if content[:WORD_BYTES] != self._checksum(data := content[WORD_BYTES:]):
            return None
        words = np.frombuffer(data, np.uint64)
        return int(words[0]), words[1:]

    def note(self, columns: int, share: float, words: Callable[[], Words]) -> None:
        self._on_share(share)
        if time.monotonic() - self._last_written < SECONDS and not (self._is_long and share == 1):
            return
        data = np.uint64(columns).tobytes() + words().tobytes()
        try:
            self._folder.mkdir(exist_ok=True)
            replace_file(self._folder / FILE, self._checksum(data) + data, durable=False)
        except OSError as error:
            raise SaveWriteError(f"cannot write to {self._folder}: {error.strerror}") from error
        self._last_written, self._is_long = time.monotonic(), True

    def _checksum(self, data: bytes) -> bytes:
        digest = xxhash.xxh3_64(f"{LAYOUT} {self._identity()}\n".encode())
        digest.update(data)
        return digest.digest()


def clear_checkpoint(save_directory: Path) -> None:
    shutil.rmtree(save_directory / FOLDER, ignore_errors=True)
