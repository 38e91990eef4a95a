"""The users' ids, labels and types, and the rows that stand for them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mckgc.model.errors import UnknownEntityError, UnknownRelationError, UnknownTypeError
from mckgc.model.graph.name_search import NameSearch
from mckgc.model.graph.rows import Rows

SHOWN_LENGTH = 200
ALIASES = "aliases"
"""A column that the entities' table has once any are merged: the ids that went into each."""


def aliases_of(table: pl.DataFrame) -> dict[str, int]:
    """The survivor's row for each id that was merged away."""
    if ALIASES not in table.columns:
        return {}
    return dict(table.select(ALIASES).with_row_index().drop_nulls().explode(ALIASES).select(ALIASES, "index").rows())


class _SearchWithAliases(NameSearch):
    def __init__(self, ids: list[str], labels: list[str], aliases: dict[str, int]) -> None:
        super().__init__(ids, labels)
        self._aliases = aliases

    def search(self, text: str, count: int, popularity: NDArray[np.integer]) -> list[int]:
        rows, survivor = super().search(text, count, popularity), self._aliases.get(text.strip())
        return rows if survivor is None else list(dict.fromkeys([survivor, *rows]))[:count]


class Names:
    """One table of ids and labels."""

    def __init__(self, table: pl.DataFrame, kind: str, error: type[Exception]) -> None:
        self.table = table
        self.ids: list[str] = table["id"].to_list()
        self.labels: list[str] = [label or id_ for id_, label in zip(self.ids, table["label"], strict=True)]
        self._aliases = aliases_of(table)
        self.rows = {id_: row for row, id_ in enumerate(self.ids)} | self._aliases
        self._kind, self._error = kind, error

    @cached_property
    def by_name(self) -> NameSearch:
        return _SearchWithAliases(self.ids, self.labels, self._aliases)

    def row(self, id_: str) -> int:
        try:
            return self.rows[id_]
        except KeyError:
            shown = id_[:SHOWN_LENGTH]
            near = ", ".join(repr(self.ids[row]) for row in self.by_name.suggest(shown))
            hint = f"; near matches: {near}" if near else ""
            raise self._error(f"unknown {self._kind} {shown!r}{hint}") from None

    def rows_of(self, ids: Sequence[str]) -> Rows:
        """Sorted, and each once."""
        return np.unique(np.array([self.row(id_) for id_ in ids], np.int32))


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
