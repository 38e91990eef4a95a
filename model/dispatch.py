"""From requests, in the users' ids, to JSON-ready answers. The requests of one call are ranked together."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mckgc.model.errors import InvalidRequestError, MckgcError
from mckgc.model.evidence.explain import Explainer
from mckgc.model.graph.vocabulary import Names, Vocabulary
from mckgc.model.index.search import NO_ROWS
from mckgc.model.lookups import Lookups, Similar
from mckgc.model.ranking.candidate_order import Scored
from mckgc.model.ranking.new_entities import NewEntities
from mckgc.model.ranking.pipeline import Ranker
from mckgc.model.ranking.questions import Question, Selection, Subject
from mckgc.model.ranking.relations import RelationRanker
from mckgc.model.schema import requests as schema
from mckgc.model.schema.requests import HeadQuery, NewEntity, Options, RelationQuery, Request, ScoreRequest, TailQuery

Json = dict[str, Any]
Answer = Json | MckgcError
Asked = tuple[int, int, bool, bool, bool]
"""An entity's row, a directed relation, and the options `rerank`, `assume_missing` and `explain`."""

# Bounds the memory of a call, whose every question may hold a mask over all entities.
QUESTIONS_AT_ONCE = 128


class Dispatcher:
    def __init__(self, ranker: Ranker, vocabulary: Vocabulary, version: str) -> None:
        self._ranker, self._vocabulary, self._version = ranker, vocabulary, version
        self._relations = RelationRanker(ranker)
        self._new_entities = NewEntities(ranker, vocabulary, version)
        self.encoders, self.attributes = self._new_entities.encoders, self._new_entities.attributes
        self._explainer = Explainer(ranker.model.mined, ranker.arrays.edges, vocabulary)
        self._lookups = lookups = Lookups(ranker, vocabulary)
        self._one_by_one: dict[type, Callable[[Any], Json]] = {
            RelationQuery: self._relation,
            schema.BatchRequest: self._batch,
            schema.NeighborsRequest: lookups.linked,
            schema.EntityRequest: lookups.entity,
            schema.SearchRequest: lookups.entities,
            schema.RelationsRequest: lookups.relations,
            schema.GatesRequest: lookups.gates,
        }

    def answer(self, requests: Sequence[Request | MckgcError]) -> list[Answer]:
        starts = range(0, len(requests), QUESTIONS_AT_ONCE)
        return [answer for start in starts for answer in self._together(requests[start : start + QUESTIONS_AT_ONCE])]

    def _together(self, requests: Sequence[Request | MckgcError]) -> list[Answer]:
        answers: list[Answer] = [{"model": self._version} for _ in requests]
        asked: list[tuple[Json, TailQuery | HeadQuery, Question, Selection]] = []
        similar: list[tuple[Json, Similar]] = []
        scored_tails: dict[Asked, list[tuple[int, Json]]] = {}
        for position, request in enumerate(requests):
            answer: Json = answers[position]  # type: ignore[assignment]
            try:
                if isinstance(request, TailQuery | HeadQuery):
                    wanted = self._selection(request, self._vocabulary.entities)
                    asked.append((answer, request, self._question(request), wanted))
                elif isinstance(request, schema.NeighborsRequest) and request.by == "embedding":
                    similar.append((answer, self._lookups.similar_to(request)))
                elif isinstance(request, ScoreRequest):
                    answer["results"] = []
                    for key, tail in self._rows(request):
                        answer["results"].append(result := dict[str, Any]())
                        scored_tails.setdefault(key, []).append((tail, result))
                elif isinstance(request, MckgcError):
                    answers[position] = request
                else:
                    answer |= self._one_by_one[type(request)](request)
            except MckgcError as error:
                answers[position] = error
        ranked = self._ranker.top([each[2] for each in asked], [each[3] for each in asked])
        for (answer, query, question, _), scored in zip(asked, ranked, strict=True):
            answer["predictions"] = predictions = _predictions(scored, self._vocabulary.entities)
            answer["applies"] = self._ranker.truth.applies(question)
            if query.explain:
                given = _given(query)
                evidence = self._explain(given, question.subject, question.relation, scored.rows.tolist())
                for prediction, own in zip(predictions, evidence, strict=True):
                    prediction["evidence"] = own
        if scored_tails:
            self._score(scored_tails)
        if similar:
            found = self._lookups.similar([each for _, each in similar])
            for (answer, _), neighbors in zip(similar, found, strict=True):
                answer |= neighbors
        return answers

    def _subject(self, given: str | NewEntity) -> Subject:
        if isinstance(given, str):
            return self._ranker.subject(self._vocabulary.entities.row(given))
        return self._new_entities.subject(given)

    def _question(self, query: TailQuery | HeadQuery) -> Question:
        relation = 2 * self._vocabulary.relations.row(query.relation) + isinstance(query, HeadQuery)
        return Question(self._subject(_given(query)), relation, query.rerank)

    def _selection(self, options: Options, names: Names) -> Selection:
        return Selection(
            options.k,
            not options.exclude_known,
            None if options.candidates is None else names.rows_of(options.candidates),
            names.rows_of(options.exclude) if options.exclude else NO_ROWS,
            None if options.types is None else self._vocabulary.of_types(options.types),
            options.assume_missing,
            options.min_probability,
        )

    def _explain(self, given: str | NewEntity, subject: Subject, relation: int, targets: list[int]) -> list[list[Json]]:
        new_entity = None if isinstance(given, str) else given
        return self._explainer.explain(subject.arrays.edges, subject.row, relation, targets, new_entity)

    def _relation(self, query: RelationQuery) -> Json:
        if query.types is not None:
            raise InvalidRequestError("types: relations have no types; use candidates or exclude")
        wanted = self._selection(query, self._vocabulary.relations)
        head, tail = self._subject(query.head), self._subject(query.tail)
        scored = self._relations.top(head, tail, query.rerank, wanted)
        predictions = _predictions(scored, self._vocabulary.relations)
        if query.explain:
            # Paths start at the new entity if there is one: no edge of the graph leads to it.
            given, start, end = (query.tail, tail, head) if tail.row < 0 else (query.head, head, tail)
            for prediction, row in zip(predictions, scored.rows.tolist(), strict=True):
                prediction["evidence"] = self._explain(given, start, 2 * row + (tail.row < 0), [end.row])[0]
        return {"predictions": predictions}

    def _batch(self, request: schema.BatchRequest) -> Json:
        def parsed(fields: object) -> schema.Query | MckgcError:
            try:
                return schema.parse_query(fields)
            except MckgcError as error:
                return error

        answers = self.answer([parsed(fields) for fields in request.queries])
        return {"results": [answer.body() if isinstance(answer, MckgcError) else answer for answer in answers]}

    def _rows(self, request: ScoreRequest) -> list[tuple[Asked, int]]:
        entity, relation = self._vocabulary.entities.row, self._vocabulary.relations.row
        options = request.rerank, request.assume_missing, request.explain
        return [((entity(t.head), 2 * relation(t.relation), *options), entity(t.tail)) for t in request.triples]

    def _score(self, wanted: dict[Asked, list[tuple[int, Json]]]) -> None:
        """Fills in the result of each tail, ranking each distinct query once."""
        ranker = self._ranker
        questions = [Question(ranker.subject(row), relation, rerank) for row, relation, rerank, *_ in wanted]
        for (asked, own), ranked in zip(wanted.items(), ranker.rank(questions), strict=True):
            (row, relation, _, assume_missing, explain), tails = asked, [tail for tail, _ in own]
            _, scores, probabilities, known = ranker.score(ranked, np.array(tails, np.int32), assume_missing)
            columns = {"score": scores.tolist(), "probability": probabilities.tolist(), "known": known.tolist()}
            if explain:
                columns["evidence"] = self._explainer.explain(ranker.arrays.edges, row, relation, tails, None)
            for (_, result), *values in zip(own, *columns.values(), strict=True):
                result.update(zip(columns, values, strict=True))


def _given(query: TailQuery | HeadQuery) -> str | NewEntity:
    return query.head if isinstance(query, TailQuery) else query.tail


def _predictions(scored: Scored, names: Names) -> list[Json]:
    ids, labels = names.ids, names.labels
    return [
        {"id": ids[row], "label": labels[row], "score": score, "probability": probability, "known": known}
        for row, score, probability, known in zip(*(column.tolist() for column in scored), strict=True)
    ]
