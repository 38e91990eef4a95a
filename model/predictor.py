"""A bundle, ready to answer in this process."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, Self, Unpack

from pydantic import BaseModel

from mckgc.model.bundle.files import Bundle, read_bundle
from mckgc.model.dispatch import Answer, Dispatcher
from mckgc.model.encoders.images import MAX_PIXELS
from mckgc.model.errors import MckgcError
from mckgc.model.graph.rows import Floats
from mckgc.model.graph.vocabulary import Vocabulary
from mckgc.model.index.choice import IndexChoice
from mckgc.model.ranking.pipeline import Ranker
from mckgc.model.schema import requests, responses
from mckgc.model.schema.requests import BatchRequest, End, OptionArguments, Query, Request, validate
from mckgc.model.system.hardware import choose_device
from mckgc.model.system.version import VERSION


class Predictor:
    """Safe to share between threads. A mistake in a request raises an `MckgcError`."""

    def __init__(self, bundle: Bundle, device: str = "auto", index: IndexChoice = "auto") -> None:
        model, self.version, self._summary = bundle
        self.ranker = Ranker(model, choose_device(device), index, self.version)
        self.vocabulary = Vocabulary(model.entities, model.relations, self.version)
        self.triples = model.triples
        self.embeddings: Floats = self.ranker.embeddings
        self.index_kind = self.ranker.index.kind
        self._dispatcher = Dispatcher(self.ranker, self.vocabulary, self.version)
        self.encoders = self._dispatcher.encoders

    @classmethod
    def load(cls, path: str | Path, device: str = "auto", index: IndexChoice = "auto") -> Self:
        predictor = cls(read_bundle(path), device, index)
        predictor._warm_up()
        return predictor

    def _warm_up(self) -> None:
        """Compiled code is loaded, and tables for searching are built, by their first use."""
        entity, relation = self.vocabulary.entities.ids[0], self.vocabulary.relations.ids[0]
        self.predict_tail(entity, relation, explain=True, exclude_known=False)
        self.predict_relation(entity, entity)
        self.entities(entity)
        self.relations(relation)

    def answer(self, batch: Sequence[Request]) -> list[Answer]:
        """For each request its answer as plain JSON values, or its error. They are ranked in one batch."""
        return self._dispatcher.answer(batch)

    def _ask[ResultT: BaseModel](self, kind: type[Request], result: type[ResultT], **fields: object) -> ResultT:
        [answer] = self.answer([validate(kind, fields)])
        if isinstance(answer, MckgcError):
            raise answer
        return result.model_validate(answer)

    def predict_tail(self, head: End, relation: str, **options: Unpack[OptionArguments]) -> responses.Predictions:
        return self._ask(requests.TailQuery, responses.Predictions, head=head, relation=relation, **options)

    def predict_head(self, relation: str, tail: End, **options: Unpack[OptionArguments]) -> responses.Predictions:
        return self._ask(requests.HeadQuery, responses.Predictions, relation=relation, tail=tail, **options)

    def predict_relation(self, head: End, tail: End, **options: Unpack[OptionArguments]) -> responses.Predictions:
        return self._ask(requests.RelationQuery, responses.Predictions, head=head, tail=tail, **options)

    def predict_batch(self, queries: Iterable[Query | dict[str, Any]]) -> responses.BatchResults:
        """A bad query gets a `Failure` in its place."""
        request = BatchRequest.model_construct(queries=list(queries))
        return responses.BatchResults.model_validate(self.answer([request])[0])

    def score(
        self,
        triples: Iterable[requests.AnyTriple],
        rerank: bool = True,
        assume_missing: bool = False,
        explain: bool = False,
    ) -> responses.Scores:
        named = list(map(requests.triple_fields, triples))
        scores, options = [], {"rerank": rerank, "assume_missing": assume_missing, "explain": explain}
        for start in range(0, len(named), requests.MAX_BATCH):
            part = named[start : start + requests.MAX_BATCH]
            scores += self._ask(requests.ScoreRequest, responses.Scores, triples=part, **options).results
        return responses.Scores(model=self.version, results=scores)

    def neighbors(
        self,
        id: str,
        k: int = 10,
        by: Literal["embedding", "graph"] = "embedding",
        offset: int = 0,
        types: list[str] | None = None,
    ) -> responses.Neighbors:
        return self._ask(requests.NeighborsRequest, responses.Neighbors, id=id, k=k, by=by, offset=offset, types=types)

    def entity(self, id: str, embedding: bool = False) -> responses.Entity:
        return self._ask(requests.EntityRequest, responses.Entity, id=id, embedding=embedding)

    def entities(self, q: str = "", k: int = 10) -> responses.Entities:
        return self._ask(requests.SearchRequest, responses.Entities, q=q, k=k)

    def relations(self, q: str = "") -> responses.Relations:
        return self._ask(requests.RelationsRequest, responses.Relations, q=q)

    def gates(self, id: str, relation: str, predict: Literal["tail", "head"] = "tail") -> responses.Gates:
        return self._ask(requests.GatesRequest, responses.Gates, id=id, relation=relation, predict=predict)

    def info(self) -> responses.Info:
        model, evaluation = self.ranker.model, self._summary["evaluation"]
        quality = evaluation and {name: value for name, value in evaluation.items() if name != "by_relation"}
        return responses.Info(
            model=self.version,
            software=VERSION,
            entities=len(model.entities),
            relations=len(model.relations),
            facts=len(model.triples),
            dimension=self.embeddings.shape[1],
            modalities=model.network.modality_names,
            encoders={name: each.encoder.name for name, each in model.modalities.items() if each.encoder},
            types=self.vocabulary.types,
            attributes=self._dispatcher.attributes,
            reranker=model.stage.reranker is not None,
            missing_share=model.missing_share,
            device=str(self.ranker.embedder.device),
            index={"kind": self.index_kind, "recall": self.ranker.index.recall},
            quality=quality and quality | {"measured_on": self._summary["measured_on"]},
            limits={
                "k": requests.MAX_K,
                "batch": requests.MAX_BATCH,
                "list_length": requests.MAX_LIST_LENGTH,
                "id_length": requests.MAX_ID_LENGTH,
                "text_length": requests.MAX_TEXT_LENGTH,
                "new_facts": requests.MAX_NEW_FACTS,
                "pixels": MAX_PIXELS,
            },
        )
