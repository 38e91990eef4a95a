"""Telling apart the entities that share a label."""

from collections import Counter
from functools import lru_cache

import numpy as np
import polars as pl

from mckgc.model.graph.adjacency import Adjacency
from mckgc.model.graph.rows import Rows
from mckgc.model.graph.vocabulary import Names

# Past these, comparing would slow a look-up down, and the id has to do.
MOST_NAMESAKES = 50
FACTS_READ = 200


class Namesakes:
    def __init__(self, entities: Names, edges: Adjacency, degree: Rows) -> None:
        self._entities, self._edges, self._degree = entities, edges, degree
        labels = entities.table.select(label=pl.coalesce("label", "id")).with_row_index("row")
        groups = labels.filter(pl.col("label").is_duplicated()).group_by("label").agg("row")
        self._rows: dict[str, list[int]] = dict(groups.iter_rows())
        self._of_label = lru_cache(maxsize=2**14)(self._qualifiers)

    def qualifier(self, row: int) -> str | None:
        """A type or a linked entity's label that no namesake has, or else the id. None for a unique label."""
        label = self._entities.labels[row]
        if label not in self._rows:
            return None
        return self._of_label(label).get(row, self._entities.ids[row])

    def _qualifiers(self, label: str) -> dict[int, str]:
        if len(self._rows[label]) > MOST_NAMESAKES:
            return {}
        traits = {row: self._traits(row) for row in self._rows[label]}
        holders = Counter(trait for own in traits.values() for trait in own)
        distinct = {row: [it for it in own if holders[it] == 1 and it != label] for row, own in traits.items()}
        return {row: own[0] for row, own in distinct.items() if own}

    def _traits(self, row: int) -> list[str]:
        """Its types, and then its neighbours' labels, the best known first."""
        start = self._edges.first_target[self._edges.first_group[row]]
        linked = self._edges.targets[start : start + min(self._degree[row], FACTS_READ)]
        best_known = linked[np.argsort(-self._degree[linked], kind="stable")].tolist()
        types = self._entities.table["types"][row].to_list()
        return list(dict.fromkeys([*types, *(self._entities.labels[other] for other in best_known)]))
