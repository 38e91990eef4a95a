"""Compiling loops with numba."""

from collections.abc import Callable, Sequence
from typing import Any, cast

from numba import njit
from numba.typed import List

from mckgc.model.system.version import code_hash

# Sums may be reordered, so that they vectorise; infinities keep their meaning.
REORDER = {"reassoc", "contract"}


def kernel[FunctionT: Callable[..., Any]](**options: Any) -> Callable[[FunctionT], FunctionT]:
    """`njit` that releases the GIL, and keeps the machine code on disk until its source or any import changes."""

    def decorate(function: FunctionT) -> FunctionT:
        compiled: Any = njit(cache=True, nogil=True, **options)(function)
        # numba's own stamp covers one file, though the code includes the functions and constants of others.
        compiled._cache._cache_file._source_stamp = code_hash(function.__module__)
        return cast(FunctionT, compiled)

    return decorate


@kernel()
def boxed[ValueT](value: ValueT) -> Sequence[ValueT]:
    """A list of one. A call into a kernel checks each array of a tuple, but takes this as a single pointer."""
    box: list[ValueT] = List()
    box.append(value)
    return box
