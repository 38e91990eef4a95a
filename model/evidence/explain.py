"""The paths behind a prediction, written out as the graph's own facts."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import pairwise
from typing import Any

import numpy as np

from mckgc.model.evidence.arrays import Mined
from mckgc.model.evidence.links import Link
from mckgc.model.evidence.mentions import find_mention, is_unspaced
from mckgc.model.evidence.rules import walk
from mckgc.model.evidence.words import every_name_within
from mckgc.model.graph.adjacency import Adjacency, answers
from mckgc.model.graph.vocabulary import Vocabulary
from mckgc.model.schema.requests import NewEntity

MOST_SHOWN = 3
MIN_CONFIDENCE = 0.01
NEW_ENTITY_ID = "(new entity)"

Json = dict[str, Any]


class Explainer:
    def __init__(self, mined: Mined, edges: Adjacency, vocabulary: Vocabulary) -> None:
        self._rules, self._edges, self._vocabulary = mined.rules, edges, vocabulary
        self._lexicon, self._words = mined.lexicon, mined.words
        self._relations = len(vocabulary.relations.ids)
        self._texts = vocabulary.entities.table["text"]
        # A resemblance helps to rank, but it is nothing that the graph or the text says.
        resembles = self._rules.relation // 2 - self._relations > Link.MENTIONS
        parents = np.repeat(np.arange(len(resembles)), np.diff(self._rules.first_child))
        for _ in range(2):
            resembles[2 * self._relations :] |= resembles[parents]
        self._shown = ~resembles & (self._rules.confidence >= MIN_CONFIDENCE)
        self._known_excerpt = lru_cache(maxsize=2**14)(self._excerpt_of_known)

    def explain(
        self, own: Adjacency, row: int, relation: int, targets: Sequence[int], new_entity: NewEntity | None
    ) -> list[list[Json]]:
        """For each target: a path for each of its most confident rules. `row` is -1 for `new_entity`."""
        paths = walk(self._rules, self._edges, own, max(row, 0), row, relation)
        shown = np.flatnonzero(self._shown[paths.node] & np.isin(paths.entity, targets))
        shown = shown[np.lexsort((-paths.chance[shown], -self._rules.confidence[paths.node[shown]]))]
        chosen: dict[int, list[Json]] = {target: [] for target in targets}
        seen: set[tuple[int, ...]] = set()
        labels = self._vocabulary.entities.labels

        @lru_cache
        def new_excerpt(name: str) -> str | None:
            assert new_entity is not None
            return self._excerpt(own, 0, new_entity.label or "", new_entity.text, name)

        def excerpt(source: int, target: int) -> str | None:
            if new_entity and target < 0:
                return self._excerpt_of_known(source, new_entity.label or "")
            return (new_excerpt if source < 0 else partial(self._known_excerpt, source))(labels[target])

        def written(path: int) -> Json | None:
            steps = [path]
            while steps[0]:
                steps.insert(0, paths.parent[steps[0]])
            body = self._rules.relation[paths.node[steps[1:]]].tolist()
            evidence = self._chain(relation, body, paths.entity[steps].tolist(), new_entity, excerpt)
            return evidence and evidence | {"confidence": round(float(self._rules.confidence[paths.node[path]]), 4)}

        before = paths.parent[shown]
        columns = (
            shown,
            paths.node[shown],
            paths.entity[shown],
            paths.entity[before],
            paths.entity[paths.parent[before]],
        )
        for path, node, end, *through in zip(*(column.tolist() for column in columns), strict=True):
            # A second path of one rule, or through the same entities, as a symmetric relation gives, adds nothing.
            keys = {(end, node), (end, *through, self._rules.kind[node])}
            if len(chosen[end]) < MOST_SHOWN and seen.isdisjoint(keys) and (evidence := written(path)):
                chosen[end].append(evidence)
                seen |= keys
        return [chosen[target] for target in targets]

    def _excerpt(self, edges: Adjacency, row: int, label: str, text: str | None, name: str) -> str | None:
        labels = self._vocabulary.entities.labels
        # A longer name that holds this one has more of the text's words, so it is linked whenever that one is.
        rivals = answers(edges, row, 2 * (self._relations + Link.MENTIONS)).tolist()
        if is_unspaced(name):
            # Here a name that is too common to be linked may overlap this one.
            rivals += every_name_within(self._lexicon, self._words, f"{label} {text or ''}").tolist()
        return find_mention(name, label, text, (labels[rival] for rival in rivals))

    def _excerpt_of_known(self, row: int, name: str) -> str | None:
        return self._excerpt(self._edges, row, self._vocabulary.entities.labels[row], self._texts[row], name)

    def _chain(
        self,
        relation: int,
        body: list[int],
        entities: list[int],
        new_entity: NewEntity | None,
        excerpt: Callable[[int, int], str | None],
    ) -> Json | None:
        """None if a step is a mention that the text does not make."""
        vocabulary = self._vocabulary
        evidence: Json = {"kind": "rule", "facts": []}

        def named(row: int) -> tuple[str, str]:
            if new_entity and row < 0:
                return NEW_ENTITY_ID, new_entity.label or NEW_ENTITY_ID
            return vocabulary.entities.ids[row], vocabulary.entities.labels[row]

        variables = ["X", *"AB"[: len(body) - 1], "Y"][:: -1 if relation % 2 else 1]
        atoms = []
        for step, ends, letters in zip(body, pairwise(entities), pairwise(variables), strict=True):
            order = -1 if step % 2 else 1
            source, target = ends[::order]
            (head, head_label), (tail, tail_label) = named(source), named(target)
            if step // 2 < self._relations:
                label = vocabulary.relations.labels[step // 2]
                fact = {"head": head, "relation": vocabulary.relations.ids[step // 2], "tail": tail}
                evidence["facts"].append(
                    fact | {"head_label": head_label, "relation_label": label, "tail_label": tail_label}
                )
            elif quoted := excerpt(source, target):
                label = "mentions"
                mention = {"entity": head, "entity_label": head_label, "mentioned": tail, "mentioned_label": tail_label}
                evidence |= {"kind": "mention", "mention": mention | {"excerpt": quoted}}
            else:
                return None
            atoms.append(f"{label}({', '.join(letters[::order])})")
        return evidence | {"rule": f"{' and '.join(atoms)} => {vocabulary.relations.labels[relation // 2]}(X, Y)"}
