"""Vectors of bytes for compiled code."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

VECTOR = 32  # bytes

_I8, _I16, _I32 = ir.IntType(8), ir.IntType(16), ir.IntType(32)
_BYTES, _PAIRS = ir.VectorType(_I8, VECTOR), ir.VectorType(_I16, VECTOR // 2)


class _ByteVector(types.Type):
    def __init__(self) -> None:
        super().__init__(name=f"Bytes{VECTOR}")


@register_model(_ByteVector)
class _ByteVectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _ByteVector) -> None:
        super().__init__(manager, vector, _BYTES)


_VECTOR, _INT = _ByteVector(), types.int64


def _splat(builder: Any, number: Any, vector: Any) -> Any:
    first = builder.insert_element(vector(None), builder.trunc(number, vector.element), _I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_I32, vector.count)(None))


def _operation(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make an intrinsic of a function that takes the builder and two values."""

    def define(emit: Callable[..., Any]) -> Any:
        def typer(typingctx: Any, first: Any, second: Any) -> Any:
            return signature, lambda _, builder, __, args: emit(builder, *args)

        return intrinsic(typer)

    return define


def _load(builder: Any, address: Any, offset: Any) -> Any:
    return builder.load(
        builder.inttoptr(builder.add(address, offset), _BYTES.as_pointer()), align=1
    )


load_vector = _operation(_VECTOR(_INT, _INT))(_load)


@_operation(_VECTOR(_INT, _VECTOR))
def store_vector(builder: Any, address: Any, vector: Any) -> Any:
    builder.store(vector, builder.inttoptr(address, _BYTES.as_pointer()), align=1)
    return vector


@_operation(_VECTOR(_VECTOR, _VECTOR))
def plus(builder: Any, left: Any, right: Any) -> Any:
    return builder.add(left, right)


@_operation(_VECTOR(_VECTOR, _INT))
def times(builder: Any, vector: Any, factor: Any) -> Any:
    """Bytes are multiplied in pairs, which is right as long as no product exceeds a byte."""
    pairs = builder.mul(builder.bitcast(vector, _PAIRS), _splat(builder, factor, _PAIRS))
    return builder.bitcast(pairs, _BYTES)


@_operation(_VECTOR(_VECTOR, _VECTOR))
def each_times(builder: Any, left: Any, right: Any) -> Any:
    return builder.mul(left, right)


@_operation(_VECTOR(_VECTOR, _VECTOR))
def common_bits(builder: Any, left: Any, right: Any) -> Any:
    return builder.and_(left, right)


@_operation(_VECTOR(_VECTOR, _VECTOR))
def different_bits(builder: Any, left: Any, right: Any) -> Any:
    return builder.xor(left, right)


@_operation(_VECTOR(_VECTOR, _VECTOR))
def picked(builder: Any, vector: Any, places: Any) -> Any:
    """Byte i is byte places[i] of the vector. LLVM knows this pattern as a shuffle of bytes."""
    result = _BYTES(ir.Undefined)
    for i in range(VECTOR):
        byte = builder.extract_element(vector, builder.extract_element(places, _I32(i)))
        result = builder.insert_element(result, byte, _I32(i))
    return result


@_operation(_INT(_INT, _INT))
def nonzero_bytes(builder: Any, address: Any, offset: Any) -> Any:
    """Bit i is set if byte i of the vector at this place is not zero."""
    is_set = builder.icmp_unsigned("!=", _load(builder, address, offset), _BYTES(None))
    return builder.zext(builder.bitcast(is_set, ir.IntType(VECTOR)), address.type)


@intrinsic
def zero_vector(typingctx: Any) -> Any:
    return _VECTOR(), lambda *_: _BYTES(None)


@_operation(_VECTOR(_VECTOR, _INT))
def low_bits(builder: Any, vector: Any, mask: Any) -> Any:
    return builder.and_(vector, _splat(builder, mask, _BYTES))


@_operation(_VECTOR(_VECTOR, _INT))
def less_if_possible(builder: Any, vector: Any, amount: Any) -> Any:
    less = builder.sub(vector, _splat(builder, amount, _BYTES))
    return builder.select(builder.icmp_unsigned("<", less, vector), less, vector)


@_operation(_VECTOR(_VECTOR, _INT))
def odd_remainder(builder: Any, vector: Any, p: Any) -> Any:
    """Barrett's reduction, of the even and the odd bytes in turn."""
    wide, pairs = ir.VectorType(_I32, _PAIRS.count), builder.bitcast(vector, _PAIRS)
    reciprocal = builder.add(builder.udiv(p.type(0xFFFF), builder.or_(p, p.type(1))), p.type(1))
    factor, eight = builder.zext(_splat(builder, reciprocal, _PAIRS), wide), _PAIRS(8)
    halves = builder.and_(pairs, _PAIRS(0xFF)), builder.lshr(pairs, eight)
    products = (builder.mul(builder.zext(half, wide), factor) for half in halves)
    even, odd = (builder.trunc(builder.lshr(each, wide(16)), _PAIRS) for each in products)
    multiples = builder.mul(builder.or_(even, builder.shl(odd, eight)), _splat(builder, p, _PAIRS))
    return builder.bitcast(builder.sub(pairs, multiples), _BYTES)


@intrinsic
def copy_bytes(typingctx: Any, target: Any, source: Any, count: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointers = (builder.inttoptr(address, cgutils.voidptr_t) for address in args[:2])
        cgutils.raw_memcpy(builder, *pointers, args[2], 1)
        return context.get_dummy_value()

    return types.void(_INT, _INT, _INT), codegen
