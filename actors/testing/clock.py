"""Virtual time for a running asyncio loop: when every task waits, the clock jumps ahead."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def virtual_time() -> Iterator[None]:
    """It needs the standard event loop, which is the one that pytest-asyncio gives."""
    loop: Any = asyncio.get_running_loop()
    now = 0.0

    def select(timeout: float | None) -> list[object]:
        nonlocal now
        if timeout is None:
            raise RuntimeError("deadlock: every task is waiting, and no timer is set")
        now += timeout
        return []

    loop.time, loop._selector.select = lambda: now, select
    try:
        yield
    finally:
        del loop.time, loop._selector.select
