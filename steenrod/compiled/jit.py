"""The decorators for compiled code."""

import contextlib
import fcntl
import inspect
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core.caching import FunctionCache
from numba.core.ccallback import CFunc
from numba.core.runtime import rtsys
from numba.extending import register_jitable

from steenrod.arrays import word_count
from steenrod.compiled.cache import cache_root, source_key

Function = TypeVar("Function", bound=Callable[..., Any])


class _SharedCache(FunctionCache):
    """Numba's cache, made safe for concurrent processes, damaged files and a full disk."""

    def save_overload(self, sig: Any, data: Any) -> None:
        # Unlocked, two processes can give one file name to two signatures.
        with contextlib.suppress(OSError):
            folder = Path(self.cache_path)
            folder.mkdir(parents=True, exist_ok=True)
            with open(folder / "lock", "w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                super().save_overload(sig, data)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            # Numba would first load all that it needs to compile, which takes longer than this.
            rtsys.initialize(target_context)
            return self._load_overload(sig, target_context)
        except (OSError, EOFError, pickle.UnpicklingError):
            with contextlib.suppress(OSError):
                self.flush()
            return None


def _cache_of(function: Callable[..., Any]) -> _SharedCache:
    previous = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(cache_root() / source_key(inspect.getfile(function)))
    try:
        return _SharedCache(function)
    finally:
        numba.config.CACHE_DIR = previous


def kernel(function: Function) -> Function:
    """Compile for the CPU. The result releases the GIL and is cached on disk."""
    return _compile(function, nogil=True)


def brief_kernel(function: Function) -> Function:
    """One that keeps the GIL, since it takes less time than winning that back from a thread."""
    return _compile(function, nogil=False)


def _compile(function: Function, nogil: bool) -> Function:
    # Unless told, Numba would let a kernel inherit the inlining of a `portable` caller.
    dispatcher = numba.njit(nogil=nogil, error_model="numpy", forceinline=False)(function)
    dispatcher._cache = _cache_of(function)
    return dispatcher


def c_function(function: Callable[..., int], arity: int) -> CFunc:
    """Compile a function of int64s now, with a C `address`. If it raises, it returns 0."""
    signature = (numba.int64,) * arity, numba.int64
    compiled = CFunc(function, signature, locals={}, options={"error_model": "numpy"})
    compiled._cache = _cache_of(function)
    compiled.compile()
    return compiled


def portable(function: Function) -> Function:
    """A helper for CPU and CUDA kernels alike. From Python it is a plain function."""
    return register_jitable(error_model="numpy", forceinline=True)(function)


portable(word_count)  # here, since its own module must not load Numba
