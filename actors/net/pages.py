"""Memory for a large payload, fetched from the system by other threads just before it is needed.

A virtual machine may supply fresh pages at 500 MB/s to a thread, far more slowly than a link fills
them, and the event loop would stand still meanwhile.
"""

import asyncio
import ctypes
import mmap
from collections import deque
from concurrent.futures import ThreadPoolExecutor

import numpy as np

STEP_BYTES = 8 << 20  # a whole number of huge pages, so that no two threads ask for the same one
AHEAD_BYTES = 64 << 20  # all that a peer can make us hold by announcing a payload
MADV_POPULATE_WRITE = 23  # Before Linux 5.14 it fails, and pages come as they are written.

_threads = ThreadPoolExecutor(4, "pages")
_madvise = ctypes.CDLL(None).madvise
_madvise.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


def _address(memory: memoryview) -> int:
    return np.frombuffer(memory, np.uint8).ctypes.data


def populate(memory: memoryview) -> None:
    """It changes no byte, so another thread may be writing there."""
    start = _address(memory)
    _madvise(
        start - start % mmap.PAGESIZE, len(memory) + start % mmap.PAGESIZE, MADV_POPULATE_WRITE
    )


class PageSupply:
    """Serves one payload, which is filled from its start to its end."""

    def __init__(self) -> None:
        self._asked = 0  # the address up to which pages have been asked for
        self._steps: deque[tuple[int, asyncio.Future[None]]] = deque()  # by their first address

    async def prepare(self, unfilled: memoryview, nbytes: int) -> None:
        """Wait until the next `nbytes` of what is left of the payload have their pages."""
        if not self._asked and len(unfilled) < AHEAD_BYTES:
            return
        loop, start = asyncio.get_running_loop(), _address(unfilled)
        self._asked = max(self._asked, start)
        while self._asked - start < min(len(unfilled), AHEAD_BYTES - STEP_BYTES):
            first, self._asked = self._asked, (self._asked // STEP_BYTES + 1) * STEP_BYTES
            step = unfilled[first - start : self._asked - start]
            self._steps.append((first, loop.run_in_executor(_threads, populate, step)))
        while self._steps and self._steps[0][0] < start + nbytes:
            await self._steps.popleft()[1]
