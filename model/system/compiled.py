"""Compiling loops with numba."""

import pickle
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, cast

from numba import njit
from numba.core.caching import IndexDataCacheFile
from numba.typed import List

from mckgc.model.system.version import code_hash

# Sums may be reordered, so that they vectorise; infinities keep their meaning.
REORDER = {"reassoc", "contract"}


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4)


class _CheckedCacheFile(IndexDataCacheFile):
    """numba runs whatever machine code it finds on disk. With a checksum, damaged code is compiled again instead."""

    def _dump(self, content: object) -> bytes:
        # Unpickling ignores what follows a pickle.
        pickled: bytes = super()._dump(content)
        return pickled + _checksum(pickled)

    def _load_data(self, name: str) -> object:
        stored = Path(self._data_path(name)).read_bytes()
        return pickle.loads(stored) if stored[-4:] == _checksum(stored[:-4]) and len(stored) > 4 else None

    def _load_index(self) -> object:
        try:
            return super()._load_index()
        except Exception:  # Unpickling raises whatever a damaged file leads it into.
            return {}


def kernel[FunctionT: Callable[..., Any]](**options: Any) -> Callable[[FunctionT], FunctionT]:
    """`njit` that releases the GIL, and keeps the machine code on disk until its source or any import changes."""

    def decorate(function: FunctionT) -> FunctionT:
        compiled: Any = njit(cache=True, nogil=True, **options)(function)
        cache = compiled._cache
        # numba's own stamp covers one file, though the code includes the functions and constants of others.
        stamp = code_hash(function.__module__)
        cache._cache_file = _CheckedCacheFile(cache.cache_path, cache._impl.filename_base, stamp)
        return cast(FunctionT, compiled)

    return decorate


@kernel()
def boxed[ValueT](value: ValueT) -> Sequence[ValueT]:
    """A list of one. A call into a kernel checks each array of a tuple, but takes this as a single pointer."""
    box: list[ValueT] = List()
    box.append(value)
    return box
