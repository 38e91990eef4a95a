"""Products of int8 matrices, through whichever library is fast on this processor."""

from collections.abc import Callable

import numpy as np
import torch

from mckgc.model.graph.rows import Rows
from mckgc.model.index.quantization import Bytes

Multiplier = Callable[[Bytes], Rows]
"""Takes queries, and gives their inner products with every row of one table."""

# Below this many queries, torch is faster with a product for each than with one for all.
SMALLEST_MATRIX = 4


def by_torch(table: Bytes) -> Multiplier:
    columns = torch.from_numpy(table).T

    def multiply(queries: Bytes) -> Rows:
        rows = torch.from_numpy(queries)
        if 1 < len(queries) < SMALLEST_MATRIX:
            return torch.cat([torch._int_mm(row, columns) for row in rows.split(1)]).numpy()
        return torch._int_mm(rows, columns).numpy()

    return multiply


def by_numkong(table: Bytes) -> Multiplier:
    """Keeps its own copy of the table, in the order that its kernel reads."""
    import numkong

    packed = numkong.dots_pack(table, dtype="int8")
    return lambda queries: np.asarray(numkong.dots_packed(queries, packed))


def fastest_products() -> Callable[[Bytes], Multiplier]:
    """Without AVX-512 VNNI, torch multiplies int8 matrices in a plain scalar loop."""
    return by_torch if torch.backends.mkldnn.is_available() and torch.cpu._is_vnni_supported() else by_numkong
