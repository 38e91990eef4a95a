"""The inner product of two int8 rows in the processor's widest registers.

From a plain loop LLVM makes code that takes eight bytes at a time. This spells out 32, in terms that it turns into
one multiply-and-add on any processor that has one.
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


def _generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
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


def _signature(_: Any, left: Any, left_row: Any, right: Any, right_row: Any, blocks: Any) -> Any:
    if all(table.dtype == types.int8 and table.ndim == 2 and table.layout == "C" for table in (left, right)):
        return types.int32(left, types.intp, right, types.intp, types.intp), _generate
    return None


wide_dot: Any = intrinsic(_signature)
"""(left, left_row, right, right_row, blocks), over the first `blocks * LANES` columns. Only for compiled code."""
