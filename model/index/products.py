"""Products of int8 matrices, through whichever library is fast on this processor."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from mckgc.model.graph.rows import Floats, Rows
from mckgc.model.index.quantization import LARGEST_CODE, Bytes, code_dot
from mckgc.model.system.compiled import kernel

Multiplier = Callable[[Bytes], Rows | Floats]
"""Takes queries, and gives their inner products with every row of one table."""

# Below this many queries, torch is faster with a product for each than with one for all.
SMALLEST_MATRIX = 4
# Without VNNI, oneDNN adds pairs of products in 16 bits. A query of 7 bits, moved above zero, cannot overflow them.
LARGEST_7_BIT_CODE = 63
# oneDNN lays a table out for batches of about this many queries, and that layout serves any other number.
USUAL_QUERIES = 16


class Products(NamedTuple):
    prepare: Callable[[Bytes], Multiplier]
    largest_query_code: int = LARGEST_CODE
    copies: bool = True
    """Whether it keeps its own copy of the table, in the order that its kernel reads."""


def _by_torch(table: Bytes) -> Multiplier:
    columns = torch.from_numpy(table).T

    def multiply(queries: Bytes) -> Rows:
        rows = torch.from_numpy(queries)
        if 1 < len(queries) < SMALLEST_MATRIX:
            return torch.cat([torch._int_mm(row, columns) for row in rows.split(1)]).numpy()
        return torch._int_mm(rows, columns).numpy()

    return multiply


def _by_onednn(table: Bytes) -> Multiplier:
    packed = torch.ops.onednn.qlinear_prepack(torch.from_numpy(table), [USUAL_QUERIES, table.shape[1]])
    zero, unscaled_table = LARGEST_7_BIT_CODE, (packed, torch.ones(1), torch.zeros(1, dtype=torch.int64))
    plain_output = None, 1.0, 0, torch.float32, "none", list[float](), ""

    def multiply(queries: Bytes) -> Floats:
        moved = torch.from_numpy((queries + zero).view(np.uint8))
        products: Floats = torch.ops.onednn.qlinear_pointwise(moved, 1.0, zero, *unscaled_table, *plain_output).numpy()
        return products

    return multiply


def _by_numkong(table: Bytes) -> Multiplier:
    import numkong

    packed = numkong.dots_pack(table, dtype="int8")
    return lambda queries: np.asarray(numkong.dots_packed(queries, packed))


@kernel()
def _multiply(table: Bytes, queries: Bytes) -> Rows:
    products = np.empty((len(queries), len(table)), np.int32)
    for row in range(len(table)):
        for query in range(len(queries)):
            products[query, row] = code_dot(table, row, queries, query)
    return products


def by_loop(table: Bytes) -> Multiplier:
    """Slower than the libraries for a batch, but it reads the table where it lies."""
    return partial(_multiply, table)


BY_TORCH = Products(_by_torch, copies=False)
BY_ONEDNN, BY_NUMKONG = Products(_by_onednn, LARGEST_7_BIT_CODE), Products(_by_numkong)


def fastest_products() -> Products:
    """torch's own product is a scalar loop without VNNI, and oneDNN copies the table at each call without AVX-512."""
    if not (torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_supported()):
        return BY_NUMKONG
    return BY_TORCH if torch.cpu._is_vnni_supported() else BY_ONEDNN
