"""Many strings in two arrays, which can be mapped from a file and so shared between processes."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple, overload
from zlib import crc32

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mckgc.model.graph.rows import Rows
from mckgc.model.system.scratch import joined, pieces

# A list is ten times as quick to index, and one of this length takes a few megabytes.
LONGEST_LIST = 50_000


class Packed(NamedTuple):
    first_byte: NDArray[np.int64]
    """(strings + 1,)"""
    text: NDArray[np.uint8]


def pack(strings: pl.Series) -> Packed:
    parts = (bytearray(strings[piece].str.join().item() or "", "utf-8") for piece in pieces(len(strings)))
    first_byte = np.append(0, strings.str.len_bytes().to_numpy().cumsum(dtype=np.int64))
    return Packed(first_byte, joined(np.frombuffer(part, np.uint8) for part in parts))


class _Strings(Sequence[str]):
    def __init__(self, packed: Packed) -> None:
        self._first_byte, self._text = packed.first_byte.data, packed.text.data
        self._rows = range(len(packed.first_byte) - 1)

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> list[str]: ...
    def __getitem__(self, index: int | slice) -> str | list[str]:
        first_byte, text, rows = self._first_byte, self._text, self._rows[index]
        if isinstance(rows, range):
            return [str(text[first_byte[row] : first_byte[row + 1]], "utf-8") for row in rows]
        return str(text[first_byte[rows] : first_byte[rows + 1]], "utf-8")


def unpack(packed: Packed) -> Sequence[str]:
    strings = _Strings(packed)
    return strings if len(strings) > LONGEST_LIST else strings[:]


class Hashes(NamedTuple):
    sorted: NDArray[np.uint32]
    rows: Rows


def _hash(text: str) -> int:
    return crc32(text.encode(errors="surrogatepass"))


def hash_all(strings: pl.Series) -> Hashes:
    hashes = np.fromiter(map(_hash, strings), np.uint32, len(strings))
    order = np.argsort(hashes, kind="stable")
    return Hashes(hashes[order], order.astype(np.int32))


class Finder:
    """The rows at which a string stands."""

    def __init__(self, strings: Sequence[str], hashes: Hashes) -> None:
        self._strings, self._hashes, self._rows = strings, hashes.sorted.data, hashes.rows.data

    def __call__(self, text: str) -> Iterator[int]:
        hashes, wanted = self._hashes, _hash(text)
        for position in range(bisect_left(hashes, wanted), len(hashes)):
            if hashes[position] != wanted:
                return
            if self._strings[row := self._rows[position]] == text:
                yield row
