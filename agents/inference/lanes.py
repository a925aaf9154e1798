"""A cache line of numbers that kernels can keep in vector registers, on any processor that LLVM knows.

Numba vectorises plain loops, but stores their sums to memory at every step. These few operations let a
kernel hold the sums in registers. They are callable from kernels only, on contiguous float32 or int16 arrays.
"""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LINE_BYTES = 64
FLOAT_LANES = LINE_BYTES // 4
_FLOATS = ir.VectorType(ir.FloatType(), FLOAT_LANES)
_SHORTS = ir.VectorType(ir.IntType(16), LINE_BYTES // 2)
_VECTORS = {numba.float32: _FLOATS, numba.int16: _SHORTS}
_ZERO = _FLOATS(None)


class _Lanes(numba.types.Type):
    def __init__(self, number: Any) -> None:
        super().__init__(f"Lanes({number})")
        self.vector = _VECTORS[number]


register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.vector))


def _operation(typing: Callable[..., Any]) -> Any:
    """`typing` returns a signature and a code generator. Kernels call it without its first argument."""
    return intrinsic(typing)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = signature.args[0]
    data = context.make_array(array)(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), _VECTORS[array.dtype].as_pointer())


def _llvm(builder: Any, name: str, result: Any, args: list[Any], fastmath: tuple[str, ...] = ()) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{FLOAT_LANES}f32")
    return builder.call(function, args, fastmath=fastmath)


@_operation
def read(_context: Any, array: Any, _flat_offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=2, typ=_VECTORS[array.dtype])

    return _Lanes(array.dtype)(array, numba.int64), emit


@_operation
def write(_context: Any, array: Any, _flat_offset: Any, values: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=2)

    return numba.void(array, numba.int64, values), emit


@_operation
def spread(_context: Any, number: Any) -> Any:
    """That number in every lane."""
    vector = _VECTORS[number]

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        first = builder.insert_element(vector(None), args[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.count)(None))

    return _Lanes(number)(number), emit


@_operation
def multiply_add(_context: Any, left: Any, _right: Any, _sums: Any) -> Any:
    """left * right + sums. Of int16 products only the high halves are added, which is one instruction."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        if left.vector == _FLOATS:
            return _llvm(builder, "fmuladd", _FLOATS, list(args))
        wide = ir.VectorType(ir.IntType(32), _SHORTS.count)
        products = builder.mul(builder.sext(args[0], wide), builder.sext(args[1], wide))
        high_halves = builder.lshr(products, wide([16] * wide.count))
        return builder.add(builder.trunc(high_halves, _SHORTS), args[2])

    return left(left, left, left), emit


@_operation
def rectify(_context: Any, floats: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", args[0], _ZERO), args[0], _ZERO)

    return floats(floats), emit


@_operation
def positive_bits(_context: Any, floats: Any) -> Any:
    """Bit n is set if lane n is above zero."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", args[0], _ZERO), ir.IntType(FLOAT_LANES))
        return builder.zext(bits, ir.IntType(64))

    return numba.int64(floats), emit


@_operation
def total(_context: Any, floats: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        start = ir.FloatType()(-0.0)
        return _llvm(builder, "vector.reduce.fadd", ir.FloatType(), [start, args[0]], ("reassoc",))

    return numba.float32(floats), emit
