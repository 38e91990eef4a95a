"""An example of each request, chosen so that this model gives it a sensible answer."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from mckgc.model.schema.requests import Triple
from mckgc.model.schema.responses import Predictions
from mckgc.service import routes

if TYPE_CHECKING:
    from mckgc.model import Predictor

LIKELY = 0.5
MOST_QUESTIONS = 1_000
# Each question scores every entity, so a large graph is asked fewer.
MOST_SCORES = 20_000_000
COMMONEST_RELATIONS = 10
FACTS_TRIED = 10
NEW_ENTITY_FACTS = 5
SHOWN = 3

Json = dict[str, Any]
Examples = dict[routes.Route, dict[str, Json]]
"""For each route, its requests by their titles."""


def _likely_facts(predictor: Predictor) -> Iterator[Triple]:
    """Missing facts from a sample of questions, the likeliest first."""
    entities, relations = predictor.vocabulary.entities.ids, predictor.vocabulary.relations.ids
    commonest = np.argsort(-np.bincount(predictor.triples[:, 1]), kind="stable")[:COMMONEST_RELATIONS].tolist()
    heads = max(1, min(MOST_QUESTIONS, MOST_SCORES // len(entities)) // len(commonest))
    # An entity with more facts is drawn more often, and is more likely to be one that the reader knows.
    drawn = np.random.default_rng(0).choice(predictor.triples[:, 0], heads).tolist()
    asked = [{"head": entities[head], "relation": relations[row]} for head in dict.fromkeys(drawn) for row in commonest]
    answers = predictor.predict_batch(question | {"k": 1} for question in asked).results
    found = [
        (best.probability, Triple(**question, tail=best.id))
        for question, answer in zip(asked, answers, strict=True)
        if isinstance(answer, Predictions)
        for best in answer
    ]
    return (fact for _, fact in sorted(found, key=lambda each: -each[0])[:FACTS_TRIED])


def _commonest_kind_of_fact(predictor: Predictor) -> Triple:
    triples, vocabulary = predictor.triples, predictor.vocabulary
    head, relation, tail = triples[np.argmax(triples[:, 1] == np.bincount(triples[:, 1]).argmax())].tolist()
    entities = vocabulary.entities.ids
    return Triple(head=entities[head], relation=vocabulary.relations.ids[relation], tail=entities[tail])


def _question(fact: Triple, open_slot: str) -> Json:
    return fact.model_dump(exclude={open_slot}) | {"k": SHOWN}


def _is_answered(predictor: Predictor, question: Json, expected: str) -> bool:
    [answer] = predictor.predict_batch([question]).results
    best = answer.predictions[:1] if isinstance(answer, Predictions) else []
    return any(each.id == expected and each.probability >= LIKELY for each in best)


def _is_predicted_by_every_route(predictor: Predictor, fact: Triple) -> bool:
    return all(_is_answered(predictor, _question(fact, slot), answer) for slot, answer in fact)


def _new_entity_question(predictor: Predictor, fact: Triple) -> Json:
    """The fact's question, about an entity that has a few of its head's facts."""
    linked = predictor.neighbors(fact.head, k=100, by="graph").neighbors
    ends = {each.relation: {"tail" if each.direction == "out" else "head": each.id} for each in linked}
    facts = [{"relation": relation} | end for relation, end in ends.items()]
    return _question(fact, "tail") | {"head": {"facts": facts[:NEW_ENTITY_FACTS]}}


def choose_examples(predictor: Predictor) -> Examples:
    """They are all about one fact: a likely missing one, or a known one if the graph seems complete."""
    missing = next((it for it in _likely_facts(predictor) if _is_predicted_by_every_route(predictor, it)), None)
    fact = missing or _commonest_kind_of_fact(predictor)
    title, options = ("A missing fact", {}) if missing else ("A known fact", {"exclude_known": False, "k": 1})
    head, relation, tail = (_question(fact, slot) | options for slot in ("head", "relation", "tail"))
    new_entity = _new_entity_question(predictor, fact) | options
    is_placed = _is_answered(predictor, new_entity, fact.tail)
    return {
        routes.TAIL: {title: tail} | ({"A new entity": new_entity} if is_placed else {}),
        routes.HEAD: {title: head | {"explain": True}},
        routes.RELATION: {title: relation},
        routes.BATCH: {title: {"queries": [tail, head, relation]}},
        routes.SCORE: {title: {"triples": [fact.model_dump()]}},
        routes.PATH_NEIGHBORS: {title: {"id": fact.head}},
        routes.NEIGHBORS: {title: {"id": fact.head}},
        routes.ENTITY: {title: {"id": fact.head}},
        routes.ENTITIES: {title: {"q": fact.head}},
        routes.GATES: {title: {"id": fact.head, "relation": fact.relation}},
    }
