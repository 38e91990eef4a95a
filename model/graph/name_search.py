"""Finding rows by a label or id as someone typed it."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray
from rapidfuzz import fuzz, process
from rapidfuzz.distance import OSA

from mckgc.model.graph.spelling import close_up, fold, spellings
from mckgc.model.graph.strings import Packed, pack, unpack
from mckgc.model.graph.substrings import Trigrams, holding, holding_all, index_trigrams
from mckgc.model.system.cached_arrays import cached_arrays
from mckgc.model.system.scratch import pieces
from mckgc.model.system.storage import Arrays, flatten, pick

# Misspellings are sought among this many neighbours in sorted order, so they cost the same on any graph.
SUGGESTION_WINDOW = 1_000
TYPO_WINDOW = 20_000
LETTERS_PER_TYPO = 4
MOST_TYPOS = 2
MOST_WORDS = 8

Matches = NDArray[np.integer]


def _key(name: str) -> str:
    return close_up(fold(name))


def _index(ids: Sequence[str], labels: Sequence[str]) -> Arrays:
    """The keys of all labels, and of the ids that differ from them, sorted."""

    def keyed(piece: slice) -> pl.DataFrame:
        keys = pl.DataFrame({"label": map(_key, labels[piece]), "id": map(_key, ids[piece])})
        keys = keys.with_row_index("row", piece.start)
        by_id = keys.filter(pl.col("id") != pl.col("label")).select("row", key="id")
        return pl.concat([keys.select("row", key="label"), by_id])

    ordered = pl.concat(map(keyed, pieces(len(ids)))).sort("key", "row")
    keys = pack(ordered["key"])
    return {"rows": ordered["row"].to_numpy().astype(np.int32)} | flatten(keys=keys, trigrams=index_trigrams(keys))


class NameSearch:
    def __init__(self, ids: Sequence[str], labels: Sequence[str], version: str | None = None) -> None:
        """With a model's `version`, the index is kept in the cache folder."""
        self._ids, self._labels = ids, labels
        arrays = cached_arrays("search", version, lambda: _index(ids, labels))
        self._packed, self._trigrams = pick(Packed, "keys", arrays), pick(Trigrams, "trigrams", arrays)
        self._keys, self._rows = unpack(self._packed), arrays["rows"]

    def search(self, text: str, count: int, popularity: NDArray[np.integer]) -> list[int]:
        """The closest kind of match first, and the popular first within each kind."""
        found: dict[int, None] = {}
        for matches in self._by_closeness(text.strip()):
            # A row can match twice, by its label and by its id.
            order = matches.astype(np.int64) - (popularity[matches].astype(np.int64) << 32)
            if len(order) > 2 * count:
                order = np.partition(order, 2 * count)[: 2 * count]
            found.update(dict.fromkeys((np.sort(order) & 0xFFFFFFFF).tolist()))
            if len(found) >= count:
                break
        return list(found)[:count]

    def suggest(self, text: str) -> list[int]:
        """A few rows that an unknown id may have been meant for."""
        key = _key(text)
        keys, rows = self._around(key, SUGGESTION_WINDOW)
        matches = process.extract(key, keys, scorer=fuzz.ratio, limit=3, score_cutoff=65)
        return list(dict.fromkeys(int(rows[position]) for _, _, position in matches))

    def _by_closeness(self, text: str) -> Iterator[Matches]:
        """Lazily, since each kind costs more than the one before."""
        keys, rows, key = self._keys, self._rows, _key(text)
        typed = spellings(fold(text))
        forms = list(map(close_up, typed))
        ranges = [[bisect_left(keys, form + ending) for ending in ("", "\0", "\U0010ffff")] for form in forms]
        equal = np.concatenate([rows[start:end] for start, end, _ in ranges])
        # `C#` and `C` fold to the same key.
        yield equal[[text.lower() in (self._ids[row].lower(), self._labels[row].lower()) for row in equal.tolist()]]
        yield equal
        yield from (rows[start:end] for _, start, end in ranges)
        any_found = any(start < end for start, _, end in ranges)
        for words, form in zip(typed, forms, strict=True):
            if longest := sorted(words.split(), key=len, reverse=True)[:MOST_WORDS]:
                matches = holding_all(self._packed, self._trigrams, longest)
                any_found |= len(matches) > 0
                yield rows[holding(self._packed, matches, form)]
                yield rows[matches]
        if not any_found:
            yield from self._misspelled(key)

    def _misspelled(self, key: str) -> Iterator[Matches]:
        """Whole names and then the starts of names, by the number of letters missed, added, changed or swapped."""
        length = len(key)
        most = min(length // LETTERS_PER_TYPO, MOST_TYPOS)
        keys, rows = self._around(key, TYPO_WINDOW)
        whole, starts = (
            process.cdist([key], names, scorer=OSA.distance, score_cutoff=most)[0]
            for names in (keys, [name[:length] for name in keys])
        )
        return (rows[typos == number] for number in range(1, most + 1) for typos in (whole, starts))

    def _around(self, key: str, size: int) -> tuple[Sequence[str], Matches]:
        start = max(0, min(bisect_left(self._keys, key) - size // 2, len(self._keys) - size))
        return self._keys[start : start + size], self._rows[start : start + size]
