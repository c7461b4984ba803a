"""Scratch arrays that kernels use by address."""

from typing import Any

from numba import types
from numba.extending import intrinsic


@intrinsic
def keep_alive(typingctx: Any, array: Any) -> Any:
    """Numba frees an array after its last mention. This is a mention, and costs nothing."""
    return types.void(array), lambda context, *_: context.get_dummy_value()
