"""Where compiled code is kept between runs.

Numba notices an edit only in the file that defines a kernel, and runs stale code after an edit
to anything that the kernel calls. So each module gets a folder named by a hash of its source and
of every source of this project that it imports.
"""

import hashlib
import os
import re
import tempfile
from functools import cache
from pathlib import Path

_PROJECT = Path(__file__).resolve().parents[2]
_IMPORT = re.compile(rb"^from ((?:steenrod|gpu)[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@cache
def cache_root() -> Path:
    """A writable folder: under NUMBA_CACHE_DIR, the user's cache, or else a temporary one."""
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache) / "steenrod-actors"
    try:
        root.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root).close()
    except OSError:
        return Path(_private_folder().name)
    return root


@cache
def _private_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="steenrod-actors-")


@cache
def _read(path: Path) -> tuple[bytes, tuple[Path, ...]]:
    source = path.read_bytes()
    imported = []
    for package, names in _IMPORT.findall(source):
        base = _PROJECT.joinpath(*package.decode().split("."))
        imported.append(base.with_suffix(".py"))
        imported += [base / f"{name.decode()}.py" for name in re.findall(rb"\w+", names)]
    return source, tuple(filter(Path.is_file, imported))


@cache
def source_key(file: str) -> str:
    """A hash of this file and of all that it imports with a top-level `from ... import`."""
    seen, pending = set(), [Path(file).resolve()]
    while pending:
        path = pending.pop()
        if path not in seen:
            seen.add(path)
            pending += _read(path)[1]
    digest = hashlib.sha256()
    for path in sorted(seen):
        digest.update(hashlib.sha256(_read(path)[0]).digest())
    return digest.hexdigest()[:20]
