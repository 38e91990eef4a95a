"""The users' ids, labels and types, and the rows that stand for them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray
from rapidfuzz import fuzz, process

from mckgc.model.errors import UnknownEntityError, UnknownRelationError, UnknownTypeError
from mckgc.model.graph.rows import Rows

# Suggestions are sought among this many neighbours in id order, so a wrong id costs the same on any graph.
SUGGESTION_WINDOW = 1_000
SHOWN_LENGTH = 200


class Names:
    """One table of ids and labels."""

    def __init__(self, table: pl.DataFrame, kind: str, error: type[Exception]) -> None:
        self.table = table
        self.ids: list[str] = table["id"].to_list()
        self.labels: list[str] = [label or id_ for id_, label in zip(self.ids, table["label"], strict=True)]
        self.rows = {id_: row for row, id_ in enumerate(self.ids)}
        self._kind, self._error = kind, error

    @cached_property
    def _keys(self) -> pl.DataFrame:
        """Every id and label in lower case, sorted, with its row."""
        rows = self.table.select("id", "label").with_row_index("row")
        keys = pl.concat([rows.select("row", key=pl.col(name).str.to_lowercase()) for name in ("label", "id")])
        return keys.drop_nulls().sort("key", "row").rechunk()

    def row(self, id_: str) -> int:
        try:
            return self.rows[id_]
        except KeyError:
            shown = id_[:SHOWN_LENGTH]
            near = ", ".join(repr(self.ids[row]) for row in self._near(shown.lower()))
            hint = f"; near matches: {near}" if near else ""
            raise self._error(f"unknown {self._kind} {shown!r}{hint}") from None

    def rows_of(self, ids: Sequence[str]) -> Rows:
        """Sorted, and each once."""
        return np.unique(np.array([self.row(id_) for id_ in ids], np.int32))

    def _near(self, key: str) -> list[int]:
        start = max(0, self._keys["key"].search_sorted(key) - SUGGESTION_WINDOW // 2)
        window = self._keys.slice(start, SUGGESTION_WINDOW)
        matches = process.extract(key, window["key"].to_list(), scorer=fuzz.ratio, limit=3, score_cutoff=65)
        return list(dict.fromkeys(window["row"][position] for _, _, position in matches))

    def search(self, text: str, count: int, popularity: NDArray[np.integer]) -> list[int]:
        """Rows whose label or id equals `text`, then starts with it, then contains it; the popular first."""
        keys, rows, wanted = self._keys["key"], self._keys["row"].to_numpy(), text.strip().lower()
        start, end = keys.search_sorted(wanted), keys.search_sorted(wanted, "right")
        found: dict[int, None] = {}

        def add(matches: NDArray[np.integer]) -> None:
            # A row can match twice, by its label and by its id.
            order = matches.astype(np.int64) - (popularity[matches].astype(np.int64) << 32)
            if len(order) > 2 * count:
                order = np.partition(order, 2 * count)[: 2 * count]
            found.update(dict.fromkeys((np.sort(order) & 0xFFFFFFFF).tolist()))

        add(rows[start:end])
        add(rows[end : keys.search_sorted(wanted + "\U0010ffff")])
        if len(found) < count:
            add(rows[keys.str.contains(wanted, literal=True).to_numpy()])
        return list(found)[:count]


class Vocabulary:
    def __init__(self, entities: pl.DataFrame, relations: pl.DataFrame) -> None:
        """`entities` has id, label, types, text and thumbnail; `relations` has id and label."""
        self.entities = Names(entities, "entity", UnknownEntityError)
        self.relations = Names(relations, "relation", UnknownRelationError)
        typed = entities.select("types").with_row_index("row").filter(pl.col("types").list.len() > 0)
        members = typed.explode("types").group_by("types").agg("row").sort("types")
        self._members = {name: rows.to_numpy() for name, rows in zip(members["types"], members["row"], strict=True)}
        self.types: list[str] = list(self._members)

    def of_types(self, types: Sequence[str]) -> NDArray[np.bool_]:
        mask = np.zeros(len(self.entities.ids), np.bool_)
        for name in set(types):
            if name not in self._members:
                known = ", ".join(map(repr, self.types[:10])) or "none"
                raise UnknownTypeError(f"unknown type {name[:SHOWN_LENGTH]!r}; this graph's types include: {known}")
            mask[self._members[name]] = True
        return mask
