"""Single instructions that the CPU kernels need and Numba does not offer."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

I64 = ir.IntType(64)


def _call(builder: Any, name: str, *args: Any) -> Any:
    prototype = ir.FunctionType(I64, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, prototype, name), args)


@intrinsic
def load_unaligned(typingctx: Any, address: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(builder.inttoptr(args[0], I64.as_pointer()), align=1)

    return types.int64(types.int64), codegen


@intrinsic
def rotate_down(typingctx: Any, word: Any, count: Any) -> Any:
    """By `count` modulo 64."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "llvm.fshr.i64", args[0], *args)

    return types.int64(types.int64, types.int64), codegen


@intrinsic
def opaque(typingctx: Any, counter: Any) -> Any:
    """The identity, hidden from LLVM, which would unroll and vectorise a loop of two turns."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.asm(ir.FunctionType(I64, [I64]), "", "=r,0", args, side_effect=False)

    return types.int64(types.int64), codegen


@intrinsic
def chosen_words(typingctx: Any, vector: Any, bits: Any) -> Any:
    """The vector, with word i made zero unless bit i is set."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        low = builder.trunc(args[1], ir.IntType(vector.words))
        mask = builder.bitcast(low, ir.VectorType(ir.IntType(1), vector.words))
        return builder.select(mask, args[0], args[0].type(None))

    return vector(vector, types.int64), codegen


@intrinsic
def sum_of_words(typingctx: Any, vector: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, f"llvm.vector.reduce.xor.v{vector.words}i64", args[0])

    return types.int64(vector), codegen
