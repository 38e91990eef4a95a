"""Finding the strings that hold some words, through an index of every three bytes that follow each other."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mckgc.model.graph.rows import Rows
from mckgc.model.graph.strings import Packed
from mckgc.model.system.compiled import kernel
from mckgc.model.system.scratch import scratch

# Trigrams are hashed into as many lists as the strings have bytes, up to this many.
MOST_LISTS = 1 << 20


class Trigrams(NamedTuple):
    """For each hash of one, two or three bytes, the strings that have them, in order."""

    first_holder: NDArray[np.int64]
    holders: Rows


@kernel()
def _list_of(text: NDArray[np.uint8], start: int, end: int, lists: int) -> int:
    code = 1
    for position in range(start, end):
        code = code * 257 + int(text[position])
    return (code * 2654435761 >> 8) % lists


@kernel()
def _enter(strings: Packed, ends: NDArray[np.int64], holders: Rows) -> None:
    """Moves each list's end on by its strings, and writes them down if there are `holders` to write in."""
    (first_byte, text), last = strings, np.full(len(ends), -1, np.int32)
    for row in range(len(first_byte) - 1):
        for start in range(first_byte[row], first_byte[row + 1]):
            for end in range(start + 1, min(start + 3, first_byte[row + 1]) + 1):
                own = _list_of(text, start, end, len(ends))
                if last[own] != row:
                    if len(holders):
                        holders[ends[own]] = row
                    last[own] = row
                    ends[own] += 1


def index_trigrams(strings: Packed) -> Trigrams:
    first_holder = np.zeros(min(len(strings.text) + 1, MOST_LISTS) + 1, np.int64)
    _enter(strings, first_holder[1:], np.empty(0, np.int32))
    first_holder = first_holder.cumsum()
    holders = scratch((int(first_holder[-1]),), np.int32)
    _enter(strings, first_holder[:-1].copy(), holders)
    return Trigrams(first_holder, holders)


@kernel()
def _suspects(trigrams: Trigrams, word: NDArray[np.uint8]) -> Rows:
    """The shortest list among those of the word's trigrams."""
    first_holder, holders = trigrams
    shortest = holders
    for start in range(max(1, len(word) - 2)):
        own = _list_of(word, start, min(start + 3, len(word)), len(first_holder) - 1)
        if first_holder[own + 1] - first_holder[own] <= len(shortest):
            shortest = holders[first_holder[own] : first_holder[own + 1]]
    return shortest


@kernel()
def _hold(strings: Packed, rows: Rows, word: NDArray[np.uint8]) -> NDArray[np.bool_]:
    (first_byte, text), found = strings, np.zeros(len(rows), np.bool_)
    for place, row in enumerate(rows):
        for start in range(first_byte[row], first_byte[row + 1] - len(word) + 1):
            matched = 0
            while matched < len(word) and text[start + matched] == word[matched]:
                matched += 1
            if matched == len(word):
                found[place] = True
                break
    return found


def _bytes(word: str) -> NDArray[np.uint8]:
    return np.frombuffer(word.encode(errors="surrogatepass"), np.uint8)


def holding(strings: Packed, rows: Rows, word: str) -> Rows:
    """Those of the rows whose string holds the word."""
    return rows[_hold(strings, rows, _bytes(word))]


def holding_all(strings: Packed, trigrams: Trigrams, words: Sequence[str]) -> Rows:
    """Only the strings that have the rarest of the words' trigrams are read. No word may be empty."""
    rows: Rows = min((_suspects(trigrams, _bytes(word)) for word in words), key=len)
    for word in words:
        rows = holding(strings, rows, word)
    return rows
