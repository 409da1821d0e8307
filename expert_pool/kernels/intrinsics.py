"""Processor instructions that numba does not offer: prefetch, and work on a short row at once."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numpy.typing import NDArray

from expert_pool.kernels.compiler import inline

intrinsic: Any = extending.intrinsic  # Its annotations count an argument that callers leave out.
LOOK_AHEAD = 6  # Rows of cells are far apart in memory, so each is asked for this many before its turn.

_INT32 = ir.IntType(32)
_ROOT_HALF_BITS = np.float32(0.5**0.5).view(np.int32)
_LOG_TWO = np.float32(np.log(2))


def _data(context: Any, builder: Any, array_type: Any, array: Any) -> Any:
    return context.make_array(array_type)(context, builder, array).data


@intrinsic
def prefetch(typing_context: Any, array: Any, place: Any) -> Any:
    """Start to bring `array[place]` into the cache. Harmless past the end of the array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.gep(_data(context, builder, array, arguments[0]), [arguments[1]])
        address = builder.bitcast(address, ir.IntType(8).as_pointer())
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])  # To read, keep close, as data.
        return context.get_dummy_value()

    return types.void(array, types.intp), generate


@intrinsic(prefer_literal=True)
def add_row(typing_context: Any, target: Any, to: Any, source: Any, row: Any, factor: Any, lanes: Any) -> Any:
    """`target[to] += factor * source[row]`, for contiguous arrays whose rows are `lanes` float32 long.

    A row may also be a cell: a record with its label in place of the first float, which is not added.
    """
    if not isinstance(lanes, types.IntegerLiteral):
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.FloatType(), lanes.literal_value)
        sum_at, row_at = (
            builder.gep(builder.bitcast(_data(context, builder, kind, array), vector.as_pointer()), [place])
            for kind, array, place in ((target, *arguments[:2]), (source, *arguments[2:4]))
        )
        values = builder.load(row_at, align=4, typ=vector)
        if isinstance(source.dtype, types.Record):
            values = builder.insert_element(values, ir.FloatType()(0), _INT32(0))
        first = builder.insert_element(vector(None), arguments[4], _INT32(0))
        factors = builder.shuffle_vector(first, first, ir.VectorType(_INT32, vector.count)(None))
        total = builder.fadd(builder.load(sum_at, align=4, typ=vector), builder.fmul(values, factors))
        builder.store(total, sum_at, align=4)
        return context.get_dummy_value()

    return types.void(target, types.intp, source, types.intp, types.float32, lanes), generate


@inline
def add_cells(totals: NDArray[Any], cells: NDArray[Any], row: int, length: int, factor: np.float32) -> None:
    """Add each cell of a row to `totals[its label]`. A cell is 16 bytes: a label, and three weights."""
    for cell in range(row, row + length):
        add_row(totals, cells[np.uint64(cell)]["label"], cells, cell, factor, 4)


@inline
def prefetch_row(cells: NDArray[Any], row: int) -> None:
    """The cache lines after a row's first. Always as many, since a wrong guess at a loop's end costs more."""
    for cell in range(4, 52, 4):
        prefetch(cells, row + cell)


@inline
def vector_log(value: np.float32) -> np.float32:
    """Right to float32's last digits, and unlike the C library's it compiles to vector instructions."""
    bits = np.float32(value).view(np.int32)
    exponent = np.int32(bits - _ROOT_HALF_BITS) >> 23
    mantissa = np.int32(bits - (exponent << 23)).view(np.float32)  # Between the roots of a half and of two.
    z = (mantissa - np.float32(1)) / (mantissa + np.float32(1))
    square = z * z
    series = np.float32(2 / 3) + square * (np.float32(2 / 5) + square * np.float32(2 / 7))
    return np.float32(np.int32(exponent)) * _LOG_TWO + z * (np.float32(2) + square * series)
