"""What the readers and writers of other programs' resolutions share."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from steenrod.arrays import Ints, Words
from steenrod.errors import InputError


class ForeignResolution(Protocol):
    """Files that claim to hold a minimal resolution of a module."""

    last_degrees: list[int]  # for each s from 0, the last t that was computed

    def row(self, s: int, below: Ints, last: int) -> Iterator[tuple[int, Words]]:
        """The differentials of row s in our layout, for every t from its first through `last`.

        `below` holds the degrees of the generators of row s - 1, through `last` - 1 at least.
        """


@contextmanager
def new_directory(directory: Path) -> Iterator[Path]:
    """A directory to fill. Its files reach `directory` only if the block ends without an error."""
    if os.path.lexists(directory) and not (directory.is_dir() and not any(directory.iterdir())):
        raise InputError(f"{directory} is in use: choose a new or an empty directory")
    # An empty directory may be a mount point or the shell's own, so it is filled, not replaced.
    is_new = not directory.exists()
    beside = directory.parent if is_new else directory
    beside.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="unfinished-", dir=beside) as holder:
        scratch = Path(holder, "files")
        scratch.mkdir()
        yield scratch
        if is_new:
            scratch.rename(directory)
        else:
            for path in sorted(scratch.iterdir()):
                path.rename(directory / path.name)
