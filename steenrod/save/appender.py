"""Writes in batches on a thread of its own, so that computing does not wait for the disk."""

import threading
from pathlib import Path

from steenrod.arrays import Bits
from steenrod.save import files, index
from steenrod.save.index import DerivedValue, Record

BATCH_SECONDS = 0.2
# So much may wait for the disk: that many bytes, or a window of the largest entries so far.
MAX_UNWRITTEN_BYTES, ENTRIES_IN_A_WINDOW = 256 << 20, 16


class Appender:
    """Appends entries to a save.

    Data reaches the disk before the index names it, so a crash leaves no entry half there.
    """

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._sizes: dict[str, int] = {}  # by data file, the bytes that are written
        self._ends: dict[str, int] = {}  # and those that are written or queued
        self._unwritten_bytes, self._most_unwritten = 0, MAX_UNWRITTEN_BYTES
        self.end(files.DATA)
        self._index_size = (directory / files.INDEX).stat().st_size
        self.unwritten: dict[tuple[str, int], Bits] = {}  # by data file and offset
        self._queue: list[Record | DerivedValue | str] = []  # a name is that of a file to delete
        self._put_count = self._written_count = 0
        self._error: BaseException | None = None
        self._closed = False
        self._lock = threading.Lock()
        self._batch_done = threading.Condition(self._lock)
        self._hurry = threading.Event()
        self._thread = threading.Thread(target=self._run, name="save", daemon=True)
        self._thread.start()

    def end(self, name: str) -> int:
        """The offset of the next data in a data file."""
        if name not in self._ends:
            self._sizes[name] = self._ends[name] = files.size_of(self._directory / name)
        return self._ends[name]

    def put(self, entry: Record | DerivedValue, data: Bits | None, name: str) -> None:
        """Queue an entry with its data. Its offset must be the `end`, so callers take turns."""
        with self._lock:
            self._most_unwritten = max(self._most_unwritten, ENTRIES_IN_A_WINDOW * entry.size)
            while self._unwritten_bytes > self._most_unwritten and not self._error:
                self._hurry.set()
                self._batch_done.wait()
            if self._error:
                raise self._error
            if self._closed:
                raise ValueError("the save is closed")
            if data is not None and len(data):
                self.unwritten[name, entry.offset] = data
                self._ends[name] += len(data)
                self._unwritten_bytes += len(data)
                if self._unwritten_bytes > MAX_UNWRITTEN_BYTES // 4:
                    self._hurry.set()
            self._queue.append(entry)
            self._put_count += 1

    def delete(self, name: str) -> None:
        """Delete a data file, once all that is queued is on the disk. Flush before using it."""
        with self._lock:
            self._ends.pop(name, None)
            self._queue.append(name)
            self._put_count += 1

    def flush(self) -> None:
        """Wait until all that was queued is on the disk."""
        with self._lock:
            wanted = self._put_count
            while self._written_count < wanted and not self._error:
                self._hurry.set()
                self._batch_done.wait()
            if self._error:
                raise self._error

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self._hurry.set()
        self._thread.join()
        if self._error:
            raise self._error

    def _run(self) -> None:
        last = False
        while not last:
            self._hurry.wait(BATCH_SECONDS)
            self._hurry.clear()
            with self._lock:
                last, batch, self._queue = self._closed, self._queue, []
                pieces = self.unwritten.copy()
            try:
                with files.writing_to(self._directory):
                    self._write(batch, pieces)
            except BaseException as error:
                last, self._error = True, error
            del pieces
            with self._lock:
                self._batch_done.notify_all()

    def _write(
        self, batch: list[Record | DerivedValue | str], pieces: dict[tuple[str, int], Bits]
    ) -> None:
        for name in {name for name, _ in pieces}:
            own = [data for (other, _), data in pieces.items() if other == name]
            self._sizes[name] = files.append(self._directory / name, self._sizes[name], own)
        with self._lock:
            self._unwritten_bytes -= sum(len(self.unwritten.pop(place)) for place in pieces)
        if batch:
            records = [entry for entry in batch if isinstance(entry, Record)]
            values = [entry for entry in batch if isinstance(entry, DerivedValue)]
            lines = [index.encode(records, values)]
            self._index_size = files.append(self._directory / files.INDEX, self._index_size, lines)
            for entry in batch:
                if isinstance(entry, str):
                    (self._directory / entry).unlink(missing_ok=True)
            self._written_count += len(batch)
