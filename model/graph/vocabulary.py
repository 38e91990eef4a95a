"""The users' ids, labels and types, and the rows that stand for them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mckgc.model.errors import UnknownEntityError, UnknownRelationError, UnknownTypeError
from mckgc.model.graph.aliases import aliases_of
from mckgc.model.graph.name_search import NameSearch
from mckgc.model.graph.rows import Rows
from mckgc.model.graph.strings import Finder, Hashes, Packed, hash_all, pack, unpack
from mckgc.model.system.cached_arrays import cached_arrays
from mckgc.model.system.storage import Arrays, flatten, pick

SHOWN_LENGTH = 200


class _SearchWithAliases(NameSearch):
    def __init__(self, ids: Sequence[str], labels: Sequence[str], version: str | None, aliases: dict[str, int]) -> None:
        super().__init__(ids, labels, version)
        self._aliases = aliases

    def search(self, text: str, count: int, popularity: NDArray[np.integer]) -> list[int]:
        rows, survivor = super().search(text, count, popularity), self._aliases.get(text.strip())
        return rows if survivor is None else list(dict.fromkeys([survivor, *rows]))[:count]


def _name_arrays(table: pl.DataFrame) -> Arrays:
    ids, labels = table.select("id", pl.coalesce(pl.col("label").cast(pl.String).replace("", None), "id"))
    return flatten(ids=pack(ids), labels=pack(labels), id_hashes=hash_all(ids), label_hashes=hash_all(labels))


def _type_arrays(entities: pl.DataFrame) -> Arrays:
    typed = entities.select("types").with_row_index("row").filter(pl.col("types").list.len() > 0)
    members = typed.explode("types").group_by("types").agg("row").sort("types")
    first_member = np.append(0, members["row"].list.len().to_numpy().cumsum(dtype=np.int64))
    rows = members["row"].explode(empty_as_null=False).to_numpy().astype(np.int32)
    return {"first_member": first_member, "members": rows} | flatten(types=pack(members["types"]))


class Names:
    """One table of ids and labels."""

    def __init__(self, table: pl.DataFrame, kind: str, error: type[Exception], version: str | None = None) -> None:
        """With a model's `version`, the strings and their indexes are mapped from the cache folder."""
        self.table = table
        arrays = cached_arrays("names", version, lambda: _name_arrays(table))
        self.ids, self.labels = (unpack(pick(Packed, name, arrays)) for name in ("ids", "labels"))
        self._with_id = Finder(self.ids, pick(Hashes, "id_hashes", arrays))
        self.with_label = Finder(self.labels, pick(Hashes, "label_hashes", arrays))
        self._aliases = aliases_of(table)
        self._kind, self._error, self._version = kind, error, version

    @cached_property
    def by_name(self) -> NameSearch:
        return _SearchWithAliases(self.ids, self.labels, self._version, self._aliases)

    def find(self, id_: str) -> int | None:
        return self._aliases.get(id_, next(self._with_id(id_), None))

    def row(self, id_: str) -> int:
        if (row := self.find(id_)) is not None:
            return row
        shown = id_[:SHOWN_LENGTH]
        near = ", ".join(repr(self.ids[row]) for row in self.by_name.suggest(shown))
        hint = f"; near matches: {near}" if near else ""
        raise self._error(f"unknown {self._kind} {shown!r}{hint}")

    def rows_of(self, ids: Sequence[str]) -> Rows:
        """Sorted, and each once."""
        return np.unique(np.array([self.row(id_) for id_ in ids], np.int32))


class Vocabulary:
    def __init__(self, entities: pl.DataFrame, relations: pl.DataFrame, version: str | None = None) -> None:
        """`entities` has id, label, types, text and thumbnail; `relations` has id and label."""
        self.entities = Names(entities, "entity", UnknownEntityError, version)
        self.relations = Names(relations, "relation", UnknownRelationError)
        arrays = cached_arrays("types", version, lambda: _type_arrays(entities))
        self.types = list(unpack(pick(Packed, "types", arrays)))
        self._members = dict(zip(self.types, np.split(arrays["members"], arrays["first_member"][1:]), strict=False))

    def of_types(self, types: Sequence[str]) -> NDArray[np.bool_]:
        mask = np.zeros(len(self.entities.ids), np.bool_)
        for name in set(types):
            if name not in self._members:
                known = ", ".join(map(repr, self.types[:10])) or "none"
                raise UnknownTypeError(f"unknown type {name[:SHOWN_LENGTH]!r}; this graph's types include: {known}")
            mask[self._members[name]] = True
        return mask
