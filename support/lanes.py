"""Vectors of numbers that kernels keep in registers, on any processor that LLVM knows.

Numba vectorises plain loops, but stores their sums to memory at every step. These operations let a kernel
hold the sums in registers, and LLVM picks the widest instructions that the machine has. They are callable
from kernels only, on contiguous float32 or int16 arrays, with offsets counted in numbers.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LINE_BYTES = 64
FLOAT_LANES = LINE_BYTES // 4
BLOCK = 8
"""`read_blocks` reads this many blocks of this many floats."""
_HUGE_PAGE_BYTES = 2 << 20
_ELEMENTS = {numba.float32: ir.FloatType(), numba.int16: ir.IntType(16)}
_INT = ir.IntType(32)


def aligned(array: np.ndarray) -> np.ndarray:
    """A copy that starts on a cache line, so that no vector load straddles two.

    A large one starts on a huge page, and fills whole ones: NumPy asks for those, and a table that is read at
    random needs them.
    """
    unit = _HUGE_PAGE_BYTES if array.nbytes > _HUGE_PAGE_BYTES else LINE_BYTES
    memory = np.empty(array.nbytes + 2 * unit, np.uint8)
    start = -memory.ctypes.data % unit
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


class _Lanes(numba.types.Type):
    def __init__(self, number: Any, count: int) -> None:
        super().__init__(f"Lanes({number}, {count})")
        self.is_float = number == numba.float32
        self.vector = ir.VectorType(_ELEMENTS[number], count)


register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.vector))

# Decorates a function that returns a signature and a code generator. Kernels leave out its first argument.
_operation: Any = intrinsic


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [offset])


def _load(builder: Any, address: Any, vector: Any) -> Any:
    return builder.load(builder.bitcast(address, vector.as_pointer()), align=2, typ=vector)


def _broadcast(builder: Any, number: Any, vector: Any) -> Any:
    first = builder.insert_element(vector(None), number, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, vector.count)(None))


def _llvm(builder: Any, name: str, result: Any, args: list[Any], fastmath: tuple[str, ...] = ()) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}")
    return builder.call(function, args, fastmath=fastmath)


def _reader(lines: int) -> Any:
    """An operation that reads so many cache lines from an array, at an offset."""

    def typing(_context: Any, array: Any, _offset: Any) -> Any:
        lanes = _Lanes(array.dtype, lines * LINE_BYTES * 8 // array.dtype.bitwidth)

        def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
            return _load(builder, _address(context, builder, array, *args), lanes.vector)

        return lanes(array, numba.int64), emit

    return _operation(typing)


read, read_32, read_64 = _reader(1), _reader(2), _reader(4)


@_operation
def read_blocks(_context: Any, array: Any, _offset: Any, order: Any, _order_offset: Any) -> Any:
    """Read 8 blocks of 32 bytes. Block n starts at `offset + order[order_offset + n]`, a uint32."""
    block = _Lanes(array.dtype, 256 // array.dtype.bitwidth).vector

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        row = _address(context, builder, array, *args[:2])
        places = _address(context, builder, order, *args[2:])
        parts = []
        for number in range(BLOCK):
            place = builder.zext(builder.load(builder.gep(places, [_INT(number)])), ir.IntType(64))
            parts.append(_load(builder, builder.gep(row, [place]), block))
        while len(parts) > 1:
            size = 2 * parts[0].type.count
            both = ir.VectorType(_INT, size)(list(range(size)))
            parts = [builder.shuffle_vector(*parts[n : n + 2], both) for n in range(0, len(parts), 2)]
        return parts[0]

    return _Lanes(array.dtype, BLOCK * block.count)(array, numba.int64, order, numba.int64), emit


@_operation
def write(_context: Any, array: Any, _offset: Any, values: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        address = _address(context, builder, array, *args[:2])
        builder.store(args[2], builder.bitcast(address, values.vector.as_pointer()), align=2)

    return numba.void(array, numba.int64, values), emit


@_operation
def prefetch(_context: Any, array: Any, _offset: Any) -> Any:
    """Start to fetch a cache line that will soon be read."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        address = builder.bitcast(_address(context, builder, array, *args), cgutils.voidptr_t)
        _llvm(builder, "prefetch.p0", ir.VoidType(), [address, _INT(0), _INT(3), _INT(1)])

    return numba.void(array, numba.int64), emit


@_operation
def spread(_context: Any, number: Any) -> Any:
    """A cache line with that number in every lane."""
    lanes = _Lanes(number, LINE_BYTES * 8 // number.bitwidth)

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return _broadcast(builder, args[0], lanes.vector)

    return lanes(number), emit


@_operation
def as_floats(_context: Any, numbers: Any) -> Any:
    floats = _Lanes(numba.float32, numbers.vector.count)

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return args[0] if numbers.is_float else builder.sitofp(args[0], floats.vector)

    return floats(numbers), emit


@_operation
def add(_context: Any, left: Any, _right: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.fadd(*args) if left.is_float else builder.add(*args)

    return left(left, left), emit


@_operation
def multiply(_context: Any, floats: Any, _others: Any) -> Any:
    return floats(floats, floats), lambda _context, builder, _signature, args: builder.fmul(*args)


@_operation
def multiply_add(_context: Any, left: Any, right: Any, _sums: Any) -> Any:
    """left * right + sums, where `left` may be one number. Of int16 products, the high halves are added."""
    vector = right.vector

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        factor = args[0] if left == right else _broadcast(builder, args[0], vector)
        if right.is_float:
            return _llvm(builder, f"fmuladd.v{vector.count}f32", vector, [factor, *args[1:]])
        wide = ir.VectorType(_INT, vector.count)
        products = builder.mul(builder.sext(factor, wide), builder.sext(args[1], wide))
        high_halves = builder.lshr(products, wide([16] * wide.count))
        return builder.add(builder.trunc(high_halves, vector), args[2])

    return right(left, right, right), emit


@_operation
def where_positive(_context: Any, gates: Any, _floats: Any) -> Any:
    """The floats where `gates` is above zero, and else zero: a ReLU. A NaN passes, so an overflow shows."""
    zero = gates.vector(None)

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_unordered(">", args[0], zero), args[1], zero)

    return gates(gates, gates), emit


@_operation
def positive_bits(_context: Any, floats: Any) -> Any:
    """Bit n is set if lane n is above zero."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        positive = builder.fcmp_ordered(">", args[0], floats.vector(None))
        return builder.zext(builder.bitcast(positive, ir.IntType(floats.vector.count)), ir.IntType(64))

    return numba.int64(floats), emit


@_operation
def total(_context: Any, floats: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        name = f"vector.reduce.fadd.v{floats.vector.count}f32"
        return _llvm(builder, name, ir.FloatType(), [ir.FloatType()(-0.0), args[0]], ("reassoc",))

    return numba.float32(floats), emit
