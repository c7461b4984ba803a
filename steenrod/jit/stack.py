"""Scratch that belongs to one thread of a CPU or CUDA kernel."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def stack_words(count: int) -> Any:
    """The compiled function () -> `count` int64s of any content, which are indexed as an array is.

    They last until its caller returns. A card keeps them in registers, if every loop over them has
    a short and constant length.
    """

    @intrinsic
    def allocate(typingctx: Any) -> Any:
        def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            word = ir.IntType(64)
            words = cgutils.alloca_once(builder, ir.ArrayType(word, count))
            return builder.bitcast(words, word.as_pointer())

        return types.CPointer(types.int64)(), codegen

    return allocate
