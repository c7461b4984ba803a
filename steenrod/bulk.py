"""Reading, copying and hashing gigabytes. One thread is too slow at those to keep a card busy."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

THREADS = 8
LEAST_BYTES = 32 << 20  # With less, starting the threads would take a good part of the time.


def map_in_bulk(
    function: Callable[[Item], Outcome], items: Iterable[Item], nbytes: int
) -> list[Outcome]:
    """Apply the function to each item, on several threads if they have `nbytes` to get through."""
    if nbytes < LEAST_BYTES:
        return list(map(function, items))
    with ThreadPoolExecutor(THREADS, thread_name_prefix="bulk") as threads:
        return list(threads.map(function, items))
