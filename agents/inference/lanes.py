"""A value of 64 floats that kernels can keep in vector registers, on any processor that LLVM knows.

Numba vectorises plain loops, but stores their sums to memory at every step. These few operations let a
kernel hold the sums in registers. They are callable from kernels only, on contiguous float32 arrays.
"""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 64
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_ZERO = ir.Constant(_VECTOR, [0.0] * LANES)


class _LanesType(numba.types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_lanes = _LanesType()
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), _VECTOR.as_pointer())


def _llvm(builder: Any, name: str, result: Any, args: list[Any], fastmath: tuple[str, ...] = ()) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, args, fastmath=fastmath)


def _read(_context: Any, array: Any, _offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4, typ=_VECTOR)

    return _lanes(array, numba.int64), emit


def _write(_context: Any, array: Any, _offset: Any, _values: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return numba.void(array, numba.int64, _lanes), emit


def _spread(_context: Any, _number: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        first = builder.insert_element(_ZERO, args[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, _ZERO, ir.VectorType(ir.IntType(32), LANES)([0] * LANES))

    return _lanes(numba.float32), emit


def _multiply_add(_context: Any, _left: Any, _right: Any, _sums: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return _llvm(builder, "fmuladd", _VECTOR, list(args))

    return _lanes(_lanes, _lanes, _lanes), emit


def _rectify(_context: Any, _values: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", args[0], _ZERO), args[0], _ZERO)

    return _lanes(_lanes), emit


def _positive_bits(_context: Any, _values: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.bitcast(builder.fcmp_ordered(">", args[0], _ZERO), ir.IntType(LANES))

    return numba.int64(_lanes), emit


def _total(_context: Any, _values: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return _llvm(
            builder, "vector.reduce.fadd", ir.FloatType(), [ir.FloatType()(0), args[0]], ("reassoc",)
        )

    return numba.float32(_lanes), emit


read: Any = intrinsic(_read)  # (array, flat offset) -> lanes
write: Any = intrinsic(_write)  # (array, flat offset, lanes)
spread: Any = intrinsic(_spread)  # (number) -> that number in every lane
multiply_add: Any = intrinsic(_multiply_add)  # (a, b, c) -> a * b + c
rectify: Any = intrinsic(_rectify)  # (lanes) -> max(lanes, 0)
positive_bits: Any = intrinsic(_positive_bits)  # (lanes) -> an int64 with bit n set if lane n > 0
total: Any = intrinsic(_total)  # (lanes) -> their sum
