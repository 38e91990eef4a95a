"""Polars tables whose columns lie in a mapped array. Polars itself reads every file into private memory."""

from collections.abc import Iterable
from io import BytesIO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mckgc.model.system.scratch import joined, pieces

# A table of fewer rows takes less memory than importing PyArrow does.
FEWEST_MAPPED = 30_000


def packed(parts: Iterable[pl.DataFrame]) -> NDArray[np.uint8]:
    """An Arrow stream for each part of a table, one after another."""
    return joined(np.frombuffer(part.write_ipc_stream(None).getbuffer(), np.uint8) for part in parts)


def unpacked(streams: NDArray[np.uint8]) -> pl.DataFrame:
    """Copies nothing."""
    import pyarrow as pa

    source, parts = pa.BufferReader(pa.py_buffer(streams)), list[pl.DataFrame]()
    while source.tell() < len(streams):
        parts += map(pl.DataFrame, pa.ipc.open_stream(source))
    return pl.concat(parts, rechunk=False)


def _compacted(part: pl.DataFrame) -> pl.DataFrame:
    """A slice of lists of strings holds on to the text of other rows, which its Arrow stream would include."""
    part.write_parquet(file := BytesIO(), compression="uncompressed", statistics=False)
    return pl.read_parquet(file.getvalue())


def mapped(table: pl.DataFrame) -> pl.DataFrame:
    """The same table, in a scratch file if it is large."""
    if len(table) < FEWEST_MAPPED:
        return table
    return unpacked(packed(_compacted(table[piece]) for piece in pieces(len(table))))
