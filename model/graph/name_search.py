"""Finding rows by a label or id as someone typed it."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray
from rapidfuzz import fuzz, process
from rapidfuzz.distance import OSA

from mckgc.model.graph.spelling import close_up, fold, spellings

# Misspellings are sought among this many neighbours in sorted order, so they cost the same on any graph.
SUGGESTION_WINDOW = 1_000
TYPO_WINDOW = 20_000
LETTERS_PER_TYPO = 4
MOST_TYPOS = 2
MOST_WORDS = 8

Matches = NDArray[np.integer]


def _key(name: str) -> str:
    return close_up(fold(name))


class NameSearch:
    def __init__(self, ids: list[str], labels: list[str]) -> None:
        self._ids, self._labels = ids, labels
        keys = pl.DataFrame({"label": map(_key, labels), "id": map(_key, ids)}).with_row_index("row")
        by_id = keys.filter(pl.col("id") != pl.col("label")).select("row", key="id")
        ordered = pl.concat([keys.select("row", key="label"), by_id]).sort("key", "row").rechunk()
        self._keys, self._rows = ordered["key"], ordered["row"].to_numpy()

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
        matches = process.extract(key, keys.to_list(), scorer=fuzz.ratio, limit=3, score_cutoff=65)
        return list(dict.fromkeys(int(rows[position]) for _, _, position in matches))

    def _by_closeness(self, text: str) -> Iterator[Matches]:
        """Lazily, since the kinds after prefixes read every name."""
        keys, rows, key = self._keys, self._rows, _key(text)
        typed = spellings(fold(text))
        forms = list(map(close_up, typed))
        bounds = pl.Series([bound for form in forms for bound in (form, form + "\0", form + "\U0010ffff")])
        ranges = keys.search_sorted(bounds).to_numpy().reshape(-1, 3).tolist()
        equal = np.concatenate([rows[start:end] for start, end, _ in ranges])
        # `C#` and `C` fold to the same key.
        yield equal[[text.lower() in (self._ids[row].lower(), self._labels[row].lower()) for row in equal.tolist()]]
        yield equal
        yield from (rows[start:end] for _, start, end in ranges)
        any_found = any(start < end for start, _, end in ranges)
        for words, form in zip(typed, forms, strict=True):
            within, matches = self._with_words(words)
            any_found |= len(matches) > 0
            yield matches[within.str.contains(form, literal=True).to_numpy()]
            yield matches
        if not any_found:
            yield from self._misspelled(key)

    def _with_words(self, key: str) -> tuple[pl.Series, Matches]:
        keys, rows = self._keys, self._rows
        for word in sorted(key.split(" "), key=len, reverse=True)[:MOST_WORDS]:
            kept = keys.str.contains(word, literal=True)
            keys, rows = keys.filter(kept), rows[kept.to_numpy()]
        return keys, rows

    def _misspelled(self, key: str) -> Iterator[Matches]:
        """Whole names and then the starts of names, by the number of letters missed, added, changed or swapped."""
        most = min(len(key) // LETTERS_PER_TYPO, MOST_TYPOS)
        keys, rows = self._around(key, TYPO_WINDOW)
        whole, starts = (
            process.cdist([key], names.to_list(), scorer=OSA.distance, score_cutoff=most)[0]
            for names in (keys, keys.str.head(len(key)))
        )
        return (rows[typos == number] for number in range(1, most + 1) for typos in (whole, starts))

    def _around(self, key: str, size: int) -> tuple[pl.Series, Matches]:
        start = max(0, min(self._keys.search_sorted(key) - size // 2, len(self._keys) - size))
        return self._keys.slice(start, size), self._rows[start : start + size]
