"""Processor instructions that numba does not offer: prefetch, and work on a short row at once."""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

intrinsic: Any = extending.intrinsic  # Its annotations count an argument that callers leave out.
_INT32 = ir.IntType(32)


def _row_address(context: Any, builder: Any, array_type: Any, array: Any, row: Any) -> Any:
    index = [row] + [context.get_constant(types.intp, 0)] * (array_type.ndim - 1)
    view = context.make_array(array_type)(context, builder, array)
    return cgutils.get_item_pointer(context, builder, array_type, view, index, wraparound=False)


def _vector_address(context: Any, builder: Any, array_type: Any, vector: Any, array: Any, row: Any) -> Any:
    """The row's length is a constant here, which saves a multiplication on the way to every sum."""
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [builder.mul(row, row.type(vector.count))]), vector.as_pointer())


@intrinsic
def prefetch(typing_context: Any, array: Any, row: Any) -> Any:
    """Start to bring `array[row]` into the cache. Harmless past the end of the array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.bitcast(_row_address(context, builder, array, *arguments), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
        builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])  # To read, keep close, as data.
        return context.get_dummy_value()

    return types.void(array, types.intp), generate


@intrinsic(prefer_literal=True)
def add_row(typing_context: Any, target: Any, to: Any, source: Any, row: Any, factor: Any, lanes: Any) -> Any:
    """`target[to] += factor * source[row]`, for contiguous float32 arrays whose rows are `lanes` long."""
    if not isinstance(lanes, types.IntegerLiteral) or {target.dtype, source.dtype} != {types.float32}:
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.FloatType(), lanes.literal_value)
        sum_at = _vector_address(context, builder, target, vector, *arguments[:2])
        row_at = _vector_address(context, builder, source, vector, *arguments[2:4])
        first = builder.insert_element(vector(None), arguments[4], _INT32(0))
        factors = builder.shuffle_vector(first, first, ir.VectorType(_INT32, vector.count)(None))
        scaled = builder.fmul(builder.load(row_at, align=4, typ=vector), factors)
        builder.store(builder.fadd(builder.load(sum_at, align=4, typ=vector), scaled), sum_at, align=4)
        return context.get_dummy_value()

    return types.void(target, types.intp, source, types.intp, types.float32, lanes), generate


@intrinsic(prefer_literal=True)
def copy_row(typing_context: Any, target: Any, to: Any, source: Any, row: Any, lanes: Any) -> Any:
    """`target[to] = source[row]`, for the same arrays as `add_row`."""
    if not isinstance(lanes, types.IntegerLiteral) or {target.dtype, source.dtype} != {types.float32}:
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.FloatType(), lanes.literal_value)
        values = builder.load(
            _vector_address(context, builder, source, vector, *arguments[2:4]), align=4, typ=vector
        )
        builder.store(values, _vector_address(context, builder, target, vector, *arguments[:2]), align=4)
        return context.get_dummy_value()

    return types.void(target, types.intp, source, types.intp, lanes), generate
