"""Arrays with a row for each entity or fact, without the memory that they would take.

A large one is mapped from a file without a name. The system keeps it in memory while there is room, and writes it out
when there is none.
"""

import logging
import math
import mmap
import os
import tempfile
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mckgc.model.system.cache_folder import cache_folder
from mckgc.model.system.mounts import is_network_storage

logger = logging.getLogger(__name__)

LARGEST_PRIVATE = 32 << 20
PIECE_ROWS = 1 << 16


def pieces(count: int, rows: int | None = None) -> Iterator[slice]:
    """Consecutive slices that cover `count` rows. There is always one, so that results can be concatenated."""
    rows = rows or PIECE_ROWS
    return (slice(start, min(start + rows, count)) for start in range(0, max(count, 1), rows))


def _mapped(size: int) -> mmap.mmap:
    # The system's temporary folder is often held in memory itself.
    (folder := cache_folder()).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=None if is_network_storage(folder) else folder) as file:
        file.truncate(size)
        if hasattr(os, "posix_fallocate"):
            # A disk that filled up later would end the process with SIGBUS.
            os.posix_fallocate(file.fileno(), 0, size)
        return mmap.mmap(file.fileno(), size)


def scratch[ScalarT: np.generic](shape: tuple[int, ...], dtype: type[ScalarT]) -> NDArray[ScalarT]:
    """As `np.zeros`."""
    if (size := math.prod(shape) * np.dtype(dtype).itemsize) > LARGEST_PRIVATE:
        try:
            return np.ndarray(shape, dtype, _mapped(size))
        except OSError as error:
            logger.warning("The cache folder cannot take %d MB more, which stay in memory: %s", size >> 20, error)
    return np.zeros(shape, dtype)


def joined(parts: Iterable[NDArray[Any]]) -> NDArray[Any]:
    """As `np.concatenate`, holding one of the parts at a time."""
    parts = iter(parts)
    size = len(whole := next(parts))
    for part in parts:
        if size + len(part) > len(whole):
            whole, earlier = scratch((2 * size + len(part), *whole.shape[1:]), whole.dtype.type), whole
            whole[:size] = earlier[:size]
        whole[size : size + len(part)] = part
        size += len(part)
    return whole[:size]
