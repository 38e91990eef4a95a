"""A bundle, ready to answer in this process."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, Self, TypeVar, Unpack

from pydantic import BaseModel

from mckgc.model import queries, results
from mckgc.model.answering import Answer, Answerer
from mckgc.model.bundle import Bundle, read_bundle
from mckgc.model.catalog import Catalog
from mckgc.model.errors import MckgcError
from mckgc.model.hardware import choose_device
from mckgc.model.images import MAX_PIXELS
from mckgc.model.index.choice import IndexChoice
from mckgc.model.queries import BatchRequest, NewEntity, OptionArguments, Query, Request, validate
from mckgc.model.ranking import Ranker
from mckgc.model.release import RELEASE
from mckgc.model.rows import Floats

ResultT = TypeVar("ResultT", bound=BaseModel)
Given = str | NewEntity | dict[str, Any]


class Predictor:
    """Safe to share between threads. A mistake in a request raises an `MckgcError`."""

    def __init__(self, bundle: Bundle, device: str = "auto", index: IndexChoice = "auto") -> None:
        model, self.version, self._summary = bundle
        self.ranker = Ranker(model, choose_device(device), index, self.version)
        self.catalog = Catalog(model.entities, model.relations)
        self.triples = model.triples
        self.embeddings: Floats = self.ranker.embeddings
        self.relation_embeddings: Floats = model.network.relation.detach().cpu().numpy()
        self.index_kind = self.ranker.index.kind
        self._answerer = Answerer(self.ranker, self.catalog, self.version)

    @classmethod
    def load(cls, path: str | Path, device: str = "auto", index: IndexChoice = "auto") -> Self:
        predictor = cls(read_bundle(path), device, index)
        predictor._warm_up()
        return predictor

    def _warm_up(self) -> None:
        """Compiled code is loaded, and tables for searching are built, by their first use."""
        entity, relation = self.catalog.entity_ids[0], self.catalog.relation_ids[0]
        self.predict_tail(entity, relation, explain=True, exclude_known=False)
        self.predict_relation(entity, entity)
        self.entities(entity)

    def answer(self, requests: Sequence[Request]) -> list[Answer]:
        """For each request its answer as plain JSON values, or its error. They are ranked in one batch."""
        return self._answerer.answer(requests)

    def _ask(self, kind: type[Request], result: type[ResultT], **fields: object) -> ResultT:
        [answer] = self.answer([validate(kind, fields)])
        if isinstance(answer, MckgcError):
            raise answer
        return result.model_validate(answer)

    def predict_tail(self, head: Given, relation: str, **options: Unpack[OptionArguments]) -> results.Predictions:
        return self._ask(queries.TailQuery, results.Predictions, head=head, relation=relation, **options)

    def predict_head(self, relation: str, tail: Given, **options: Unpack[OptionArguments]) -> results.Predictions:
        return self._ask(queries.HeadQuery, results.Predictions, relation=relation, tail=tail, **options)

    def predict_relation(self, head: Given, tail: Given, **options: Unpack[OptionArguments]) -> results.Predictions:
        return self._ask(queries.RelationQuery, results.Predictions, head=head, tail=tail, **options)

    def predict_batch(self, queries: Iterable[Query | dict[str, Any]]) -> results.BatchResults:
        """A bad query gets a `Failure` in its place."""
        request = BatchRequest.model_construct(queries=list(queries))
        return results.BatchResults.model_validate(self.answer([request])[0])

    def score(
        self, triples: Iterable[queries.Triple | dict[str, str] | tuple[str, str, str]], rerank: bool = True
    ) -> results.Scores:
        named = [
            dict(zip(("head", "relation", "tail"), t, strict=True))
            if isinstance(t, tuple | list) and len(t) == 3
            else t
            for t in triples
        ]
        scores = []
        for start in range(0, len(named), queries.MAX_BATCH):
            part = named[start : start + queries.MAX_BATCH]
            scores += self._ask(queries.ScoreRequest, results.Scores, triples=part, rerank=rerank).results
        return results.Scores(model=self.version, results=scores)

    def neighbors(
        self, id: str, k: int = 10, by: Literal["embedding", "graph"] = "embedding", offset: int = 0
    ) -> results.Neighbors:
        return self._ask(queries.NeighborsRequest, results.Neighbors, id=id, k=k, by=by, offset=offset)

    def entity(self, id: str, embedding: bool = False) -> results.Entity:
        return self._ask(queries.EntityRequest, results.Entity, id=id, embedding=embedding)

    def entities(self, q: str = "", k: int = 10) -> results.Entities:
        return self._ask(queries.SearchRequest, results.Entities, q=q, k=k)

    def relations(self, q: str = "") -> results.Relations:
        return self._ask(queries.RelationsRequest, results.Relations, q=q)

    def gates(self, id: str, relation: str, predict: Literal["tail", "head"] = "tail") -> results.Gates:
        return self._ask(queries.GatesRequest, results.Gates, id=id, relation=relation, predict=predict)

    def info(self) -> results.Info:
        model, evaluation = self.ranker.model, self._summary["evaluation"]
        quality = evaluation and {name: value for name, value in evaluation.items() if name != "by_relation"}
        return results.Info(
            model=self.version,
            software=RELEASE,
            entities=len(model.entities),
            relations=len(model.relations),
            facts=len(model.triples),
            dimension=self.embeddings.shape[1],
            modalities=model.network.modality_names,
            encoders={name: each.encoder.name for name, each in model.modalities.items() if each.encoder},
            types=self.catalog.types,
            reranker=model.reranker is not None,
            device=str(self.ranker.embedder.device),
            index={"kind": self.index_kind, "recall": self.ranker.index.recall},
            quality=quality and quality | {"measured_on": self._summary["measured_on"]},
            limits={
                "k": queries.MAX_K,
                "batch": queries.MAX_BATCH,
                "list_length": queries.MAX_LIST_LENGTH,
                "id_length": queries.MAX_ID_LENGTH,
                "text_length": queries.MAX_TEXT_LENGTH,
                "new_facts": queries.MAX_NEW_FACTS,
                "pixels": MAX_PIXELS,
            },
        )
