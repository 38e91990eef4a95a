"""The routes that the model answers: one table for dispatch, metrics, OpenAPI and the clients."""

from dataclasses import dataclass
from typing import Literal
from urllib.parse import parse_qsl

from pydantic import BaseModel, ValidationError

from mckgc.model.errors import InvalidRequestError, TooLargeError
from mckgc.model.schema import requests, responses
from mckgc.model.schema.messages import describe

MAX_NESTING = 200
"""Where pydantic's JSON parser stops."""
MAX_VALUES = 300_000
"""Millions of tiny values would hold the event loop for a second, and swell to 25 times their size."""


@dataclass(frozen=True, slots=True)
class Route:
    method: Literal["GET", "POST"]
    path: str
    request: type[requests.Request]
    result: type[BaseModel]
    name: str
    summary: str

    @property
    def methods(self) -> str:
        return "GET, HEAD" if self.method == "GET" else self.method

    def parse(self, payload: bytes) -> requests.Request:
        """A POST's body or a GET's query string, validated."""
        if len(payload) > MAX_VALUES and sum(map(payload.count, (b",", b"[", b"{"))) > MAX_VALUES:
            raise TooLargeError(f"the body has over {MAX_VALUES:,} values; send it in parts")
        try:
            if self.method == "POST":
                return self.request.model_validate_json(payload)
            return self.request.model_validate(_parameters(payload))
        except ValidationError as error:
            raise InvalidRequestError(describe(error)) from None


def _parameters(query_string: bytes) -> dict[str, str | list[str]]:
    try:
        pairs = parse_qsl(query_string.decode(), keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        raise InvalidRequestError("the URL is not percent-encoded UTF-8") from None
    parameters: dict[str, str | list[str]] = {}
    if types := [value for name, value in pairs if name == "types"]:
        parameters["types"], pairs = types, [pair for pair in pairs if pair[0] != "types"]
    for name, value in pairs:
        if name in parameters:
            raise InvalidRequestError(f"{name[:80]}: given more than once")
        parameters[name] = value
    return parameters


TAIL = Route(
    "POST", "/predict/tail", requests.TailQuery, responses.Predictions,
    "predict_tail", "The likeliest tails of a head and a relation",
)  # fmt: skip
HEAD = Route(
    "POST", "/predict/head", requests.HeadQuery, responses.Predictions,
    "predict_head", "The likeliest heads of a relation and a tail",
)  # fmt: skip
RELATION = Route(
    "POST", "/predict/relation", requests.RelationQuery, responses.Predictions,
    "predict_relation", "The likeliest relations from a head to a tail",
)  # fmt: skip
BATCH = Route(
    "POST", "/predict/batch", requests.BatchRequest, responses.BatchResults,
    "predict_batch", "Many predictions, position by position; a bad query gets its own error",
)  # fmt: skip
SCORE = Route(
    "POST", "/score", requests.ScoreRequest, responses.Scores,
    "score", "The score and probability of whole triples",
)  # fmt: skip
NEIGHBORS = Route(
    "GET", "/neighbors", requests.NeighborsRequest, responses.Neighbors,
    "neighbors", "Similar entities, or with by=graph the linked ones",
)  # fmt: skip
PATH_NEIGHBORS = Route(
    "GET", "/entity/{id}/neighbors", requests.NeighborsRequest, responses.Neighbors,
    "entity_neighbors", "Neighbours, with the id in the path",
)  # fmt: skip
ENTITY = Route(
    "GET", "/entity", requests.EntityRequest, responses.Entity,
    "entity", "An entity's record",
)  # fmt: skip
ENTITIES = Route(
    "GET", "/entities", requests.SearchRequest, responses.Entities,
    "entities", "Find entities by label or id",
)  # fmt: skip
RELATIONS = Route(
    "GET", "/relations", requests.RelationsRequest, responses.Relations,
    "relations", "List relations, or find them by label or id",
)  # fmt: skip
GATES = Route(
    "GET", "/gates", requests.GatesRequest, responses.Gates,
    "gates", "How a query weighs its spaces and modalities",
)  # fmt: skip

ROUTES = (TAIL, HEAD, RELATION, BATCH, SCORE, PATH_NEIGHBORS, NEIGHBORS, ENTITY, ENTITIES, RELATIONS, GATES)
