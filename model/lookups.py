"""Answers that rank nothing: an entity's record and neighbours, searches by name, and the gates' weights."""

import base64
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from mckgc.model.encoders.attribute_values import shown_attributes
from mckgc.model.graph.namesakes import Namesakes
from mckgc.model.graph.vocabulary import Vocabulary
from mckgc.model.index.search import Search
from mckgc.model.ranking.pipeline import Ranker
from mckgc.model.schema.requests import EntityRequest, GatesRequest, NeighborsRequest, RelationsRequest, SearchRequest

Json = dict[str, Any]


class Similar(NamedTuple):
    """A request for an entity's nearest by embedding."""

    row: int
    search: Search


class Lookups:
    def __init__(self, ranker: Ranker, vocabulary: Vocabulary) -> None:
        self._ranker, self._vocabulary = ranker, vocabulary
        self._columns = {name: vocabulary.entities.table[name] for name in ("types", "text", "attributes", "thumbnail")}
        self._inverse_lengths = np.reciprocal(np.maximum(ranker.codes.norm, np.float32(1e-12)))
        self._relation_facts = np.bincount(ranker.model.triples[:, 1], minlength=len(vocabulary.relations.ids))
        self._namesakes = Namesakes(vocabulary.entities, ranker.arrays.edges, ranker.arrays.degree)

    def _name(self, row: int) -> Json:
        name = {"id": self._vocabulary.entities.ids[row], "label": self._vocabulary.entities.labels[row]}
        qualifier = self._namesakes.qualifier(row)
        return name if qualifier is None else name | {"qualifier": qualifier}

    def similar_to(self, request: NeighborsRequest) -> Similar:
        row = self._vocabulary.entities.row(request.id)
        allowed = None if request.types is None else self._vocabulary.of_types(request.types)
        return Similar(row, Search(request.k, np.array([row], np.int32), self._inverse_lengths, allowed))

    def similar(self, asked: Sequence[Similar]) -> list[Json]:
        """The nearest entities by the cosine of fused embeddings, for many entities in one scan."""
        rows, searches = [each.row for each in asked], [each.search for each in asked]
        vectors = self._ranker.embeddings[rows] * self._inverse_lengths[rows, None]
        return [
            {
                "neighbors": [
                    self._name(r) | {"score": min(s, 1.0)} for r, s in zip(found.tolist(), scores.tolist(), strict=True)
                ]
            }
            for found, scores in self._ranker.index.search(vectors, searches)
        ]

    def linked(self, request: NeighborsRequest) -> Json:
        vocabulary, edges = self._vocabulary, self._ranker.arrays.edges
        row = vocabulary.entities.row(request.id)
        first, last = edges.first_group[row : row + 2]
        start, total = int(edges.first_target[first]), int(self._ranker.arrays.degree[row])
        if request.types is None:
            positions = start + np.arange(request.offset, min(request.offset + request.k, total))
        else:
            kept = np.flatnonzero(vocabulary.of_types(request.types)[edges.targets[start : start + total]])
            positions, total = start + kept[request.offset : request.offset + request.k], len(kept)
        groups = first + edges.first_target[first:last].searchsorted(positions, "right") - 1
        neighbors = [
            self._name(target)
            | {
                "relation": vocabulary.relations.ids[relation // 2],
                "relation_label": vocabulary.relations.labels[relation // 2],
                "direction": "in" if relation % 2 else "out",
            }
            for target, relation in zip(edges.targets[positions].tolist(), edges.relation[groups].tolist(), strict=True)
        ]
        return {"neighbors": neighbors, "total": total}

    def entity(self, request: EntityRequest) -> Json:
        row = self._vocabulary.entities.row(request.id)
        thumbnail = self._columns["thumbnail"][row]
        record = self._name(row) | {
            "types": self._columns["types"][row].to_list(),
            "text": self._columns["text"][row],
            "attributes": shown_attributes(self._columns["attributes"][row]),
            "image": thumbnail and f"data:image/webp;base64,{base64.b64encode(thumbnail).decode()}",
            "degree": int(self._ranker.arrays.degree[row]),
        }
        return record | {"embedding": self._ranker.embeddings[row].tolist()} if request.embedding else record

    def entities(self, request: SearchRequest) -> Json:
        rows = self._vocabulary.entities.by_name.search(request.q, request.k, self._ranker.arrays.degree)
        types = self._columns["types"].gather(rows).to_list()
        return {"entities": [self._name(row) | {"types": own} for row, own in zip(rows, types, strict=True)]}

    def relations(self, request: RelationsRequest) -> Json:
        names, facts = self._vocabulary.relations, self._relation_facts.tolist()
        rows = names.by_name.search(request.q, len(facts), self._relation_facts)
        return {"relations": [{"id": names.ids[row], "label": names.labels[row], "facts": facts[row]} for row in rows]}

    @torch.inference_mode()
    def gates(self, request: GatesRequest) -> Json:
        embedder = self._ranker.embedder
        relation = 2 * self._vocabulary.relations.row(request.relation) + (request.predict == "head")
        fusion = embedder.fusion(np.array([self._vocabulary.entities.row(request.id)]), np.array([relation]))
        spaces, modalities = embedder.network.space_names, embedder.network.modality_names
        by_space = [dict(zip(modalities, weights, strict=True)) for weights in fusion.modality_weights[..., 0].tolist()]
        return {
            "spaces": dict(zip(spaces, fusion.space_weights[:, 0].tolist(), strict=True)),
            "modalities": dict(zip(spaces, by_space, strict=True)),
        }
