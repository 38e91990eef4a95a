"""Telling apart the entities that share a label."""

from collections import Counter
from functools import lru_cache
from itertools import islice

import numpy as np

from mckgc.model.graph.adjacency import Adjacency
from mckgc.model.graph.rows import Rows
from mckgc.model.graph.vocabulary import Names

# Past these, comparing would slow a look-up down, and the id has to do.
MOST_NAMESAKES = 50
FACTS_READ = 200


class Namesakes:
    def __init__(self, entities: Names, edges: Adjacency, degree: Rows) -> None:
        self._entities, self._edges, self._degree = entities, edges, degree
        self._of_label = lru_cache(maxsize=2**14)(self._qualifiers)

    def qualifier(self, row: int) -> str | None:
        """A type or a linked entity's label that no namesake has, or else the id. None for a unique label."""
        qualifiers = self._of_label(self._entities.labels[row])
        return None if qualifiers is None else qualifiers.get(row, self._entities.ids[row])

    def _qualifiers(self, label: str) -> dict[int, str] | None:
        rows = list(islice(self._entities.with_label(label), MOST_NAMESAKES + 1))
        if len(rows) == 1:
            return None
        if len(rows) > MOST_NAMESAKES:
            return {}
        traits = {row: self._traits(row) for row in rows}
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
