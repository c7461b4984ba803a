"""Pinned host memory, through which every copy to and from the card passes."""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from gpu.cuda.driver import EVENT_WITHOUT_TIMING, STREAM_NON_BLOCKING, Driver, query

SEGMENTS = 8
BRIEF_SHARE = 16  # Under 1/16 of a segment is copied sooner than the GIL could be won back.
Bytes = NDArray[np.uint8]


class _Segment:
    """A piece of pinned memory, and the event after which the card has finished with it."""

    def __init__(self, driver: Driver, nbytes: int) -> None:
        self.address = query(driver.cuMemHostAlloc, nbytes, 0)
        self.bytes = np.ctypeslib.as_array((ctypes.c_uint8 * nbytes).from_address(self.address))
        self.idle = query(driver.cuEventCreate, EVENT_WITHOUT_TIMING)
        self.writers = 0  # the threads that have room in it, and have not yet queued their copy


class Staging:
    """Small uploads fill a ring of segments and wait only when it laps the card.

    A large upload and each download borrow two segments, so that threads can copy side by side.
    """

    def __init__(self, driver: Driver, stream: int, segment_bytes: int) -> None:
        self._driver, self._stream, self._segment_bytes = driver, stream, segment_bytes
        self._ring = [_Segment(driver, segment_bytes) for _ in range(SEGMENTS)]
        self._current = self._used = 0
        self._lock = threading.Lock()
        self._written = threading.Condition(self._lock)
        # A stream and two segments for each copy that has borrowed some at once.
        self._spare: list[tuple[int, tuple[_Segment, _Segment]]] = []

    def upload(self, address: int, data: Bytes) -> None:
        """Queue a copy to the card. It is complete before any work that is queued later."""
        if len(data) > self._segment_bytes * SEGMENTS // 2:
            self._upload_on_its_own(address, data)
            return
        for start in range(0, len(data), self._segment_bytes):
            self._upload_by_the_ring(address + start, data[start : start + self._segment_bytes])

    def _upload_by_the_ring(self, address: int, piece: Bytes) -> None:
        driver, size = self._driver, len(piece)
        with self._lock:
            while self._used + size > self._segment_bytes:
                self._advance()
            segment, offset = self._ring[self._current], self._used
            self._used += (size + 63) & -64
            if size * BRIEF_SHARE < self._segment_bytes:
                segment.bytes.data[offset : offset + size] = piece.data
                driver.cuMemcpyAsync(address, segment.address + offset, size, self._stream)
                return
            segment.writers += 1
        try:
            segment.bytes[offset : offset + size] = piece
            driver.cuMemcpyAsync(address, segment.address + offset, size, self._stream)
        finally:
            with self._lock:  # The ring may have moved on, and marked the segment too early.
                segment.writers -= 1
                self._written.notify_all()
                driver.cuEventRecord(segment.idle, self._stream)

    def _upload_on_its_own(self, address: int, data: Bytes) -> None:
        driver, size = self._driver, self._segment_bytes
        with self._borrowing() as (_, segments):
            for number, start in enumerate(range(0, len(data), size)):
                piece, segment = data[start : start + size], segments[number % 2]
                driver.cuEventSynchronize(segment.idle)
                segment.bytes[: len(piece)] = piece
                driver.cuMemcpyAsync(address + start, segment.address, len(piece), self._stream)
                driver.cuEventRecord(segment.idle, self._stream)

    def _advance(self) -> None:
        """Move on to the next segment, or wait for a thread that still writes to it."""
        following = (self._current + 1) % SEGMENTS
        if self._ring[following].writers:
            self._written.wait()
            return
        self._driver.cuEventRecord(self._ring[self._current].idle, self._stream)
        self._driver.cuEventSynchronize(self._ring[following].idle)
        self._current, self._used = following, 0

    def download(self, address: int, data: Bytes) -> None:
        """Wait for the work queued so far, and no later work, and fill `data`.

        Only the first piece waits its turn. The others pass beside whatever kernels come later,
        each while the one before it is copied out of its segment.
        """
        driver, size = self._driver, self._segment_bytes
        with self._borrowing() as (side_stream, segments):

            def fetch(number: int, stream: int) -> None:
                segment, nbytes = segments[number % 2], min(size, len(data) - number * size)
                if nbytes > 0:
                    driver.cuMemcpyAsync(segment.address, address + number * size, nbytes, stream)
                driver.cuEventRecord(segment.idle, stream)

            fetch(0, self._stream)
            for number, start in enumerate(range(0, max(1, len(data)), size)):
                piece, segment = data[start : start + size], segments[number % 2]
                driver.cuEventSynchronize(segment.idle)
                if start + size < len(data):
                    fetch(number + 1, side_stream)
                piece[:] = segment.bytes[: len(piece)]

    @contextmanager
    def _borrowing(self) -> Iterator[tuple[int, tuple[_Segment, _Segment]]]:
        """A stream and two segments. An upload from those may still wait in the main stream."""
        driver, size = self._driver, self._segment_bytes
        try:
            borrowed = self._spare.pop()
        except IndexError:
            stream = query(driver.cuStreamCreate, STREAM_NON_BLOCKING)
            borrowed = stream, (_Segment(driver, size), _Segment(driver, size))
        yield borrowed
        self._spare.append(borrowed)
