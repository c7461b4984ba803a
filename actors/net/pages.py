"""Memory for a large payload, fetched from the system by other threads while it arrives.

A virtual machine may supply fresh pages at under 500 MB/s to a thread, far more slowly than a link
fills them. The threads start at the payload's end, so the event loop never waits for them.
"""

import ctypes
import mmap
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

STEP_BYTES = 16 << 20
THREADS = 2
LEAD = 3  # bytes taken early for each that has arrived, so a mere announcement takes none
MADV_POPULATE_WRITE = 23  # Before Linux 5.14 it fails, and pages come as they are written.

_threads = ThreadPoolExecutor(THREADS, "pages")
_madvise = ctypes.CDLL(None).madvise
_madvise.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


def populate(memory: memoryview) -> None:
    """It changes no byte, so another thread may be writing there."""
    start = np.frombuffer(memory, np.uint8).ctypes.data
    _madvise(
        start - start % mmap.PAGESIZE, len(memory) + start % mmap.PAGESIZE, MADV_POPULATE_WRITE
    )


class PageSupply:
    """Serves one payload, which is filled from its start to its end."""

    def __init__(self) -> None:
        self._size = self._taken = 0
        self._steps: list[Future[None]] = []

    def advance(self, unfilled: memoryview) -> None:
        """Give the threads more to do, if they are free and there is enough left."""
        self._size = max(self._size, len(unfilled))
        most = min(len(unfilled) - STEP_BYTES, LEAD * (self._size - len(unfilled)))
        self._steps = [step for step in self._steps if not step.done()]
        while len(self._steps) < THREADS and self._taken + STEP_BYTES <= most:
            self._taken += STEP_BYTES
            self._steps.append(_threads.submit(populate, unfilled[-self._taken :][:STEP_BYTES]))
