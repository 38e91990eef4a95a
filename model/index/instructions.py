"""Processor instructions that numba does not reach from a plain loop. They are only for compiled code.

They are written in LLVM's own terms, which it turns into the best that each processor has.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 32
_INT32 = ir.IntType(32)
_BYTES, _PRODUCTS = ir.VectorType(ir.IntType(8), LANES), ir.VectorType(_INT32, LANES)
_SUMS = ir.VectorType(_INT32, LANES // 2)


def _generate_dot(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    starts = []
    for kind, table, row in ((signature.args[at], *arguments[at : at + 2]) for at in (0, 2)):
        array = context.make_array(kind)(context, builder, table)
        starts.append(cgutils.get_item_pointer(context, builder, kind, array, [row, row.type(0)]))
    sums = cgutils.alloca_once_value(builder, ir.Constant(_SUMS, None))
    with cgutils.for_range(builder, arguments[4]) as loop:
        blocks = (builder.gep(builder.bitcast(start, _BYTES.as_pointer()), [loop.index]) for start in starts)
        products = builder.mul(*(builder.sext(builder.load(block, align=1), _PRODUCTS) for block in blocks))
        halves = (builder.shuffle_vector(products, products, _SUMS([*range(odd, LANES, 2)])) for odd in (0, 1))
        builder.store(builder.add(builder.load(sums), builder.add(*halves)), sums)
    name = f"llvm.vector.reduce.add.v{LANES // 2}i32"
    total = cgutils.get_or_insert_function(builder.module, ir.FunctionType(_INT32, [_SUMS]), name)
    return builder.call(total, [builder.load(sums)])


def _wide_dot(_: Any, left: Any, left_row: Any, right: Any, right_row: Any, blocks: Any) -> Any:
    if all(table.dtype == types.int8 and table.ndim == 2 and table.layout == "C" for table in (left, right)):
        return types.int32(left, types.intp, right, types.intp, types.intp), _generate_dot
    return None


wide_dot: Any = intrinsic(_wide_dot)
"""(left, left_row, right, right_row, blocks): an int8 inner product over the first `blocks * LANES` columns.

From a plain loop LLVM makes code that takes eight bytes at a time.
"""


def _lowest_bit(_: Any, word: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.int64(types.int64), generate


lowest_bit: Any = intrinsic(_lowest_bit)
"""The position of a word's lowest set bit."""


def _prefetch(_: Any, table: Any, row: Any, column: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        array = context.make_array(table)(context, builder, arguments[0])
        address = cgutils.get_item_pointer(context, builder, table, array, arguments[1:])
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        for_reading, into_every_cache, as_data = _INT32(0), _INT32(3), _INT32(1)
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(fetch, [address, for_reading, into_every_cache, as_data])

    return types.void(table, types.intp, types.intp), generate


prefetch: Any = intrinsic(_prefetch)
"""(table, row, column): starts to bring that part of the table into the cache, without waiting for it."""
