"""The OpenAPI document: FastAPI's own routes, plus those of the route table from the same pydantic types."""

from collections.abc import Callable
from typing import Any, get_args

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from mckgc.model.schema import requests
from mckgc.model.schema.responses import Failure
from mckgc.service.routes import BATCH, PATH_NEIGHBORS, ROUTES, Route

DESCRIPTION = """\
Link prediction over a knowledge graph. Ids are opaque, case-sensitive strings: find them with `/entities`
and `/relations`. The examples are from the graph that is being served, and run as they stand. If this service
has keys, they appear once you press Authorize and give one.

`h`, `r` and `t` are accepted for `head`, `relation` and `tail`. An unknown field is refused. Keys are needed
only when the server has been given some.
"""

KEYED: dict[str, Any] = {"security": [{"bearer": []}, {"apiKey": []}]}

_REFERENCE = "#/components/schemas/{model}"
_FAILURES = {
    401: ("The key is missing or wrong.", "unauthorized", "send an API key as `Authorization: Bearer KEY`"),
    404: ("An unknown id, or a route that is off.", "unknown_entity", "unknown entity 'lisbn'; near matches: 'lisbon'"),
    408: ("The body did not arrive in time.", "slow_upload", "the body took over 60 seconds to arrive"),
    413: ("Past a limit in `/info`.", "too_large", "the body is over the limit of 8,388,608 bytes"),
    422: ("Malformed.", "invalid_request", "relation: Field required"),
    429: ("Overloaded.", "overloaded", "too many requests are waiting; try again shortly"),
    503: ("The model or an encoder is not ready.", "not_ready", "the model is still loading"),
}


def _header(description: str, **schema: object) -> dict[str, Any]:
    return {"description": description, "schema": {"type": "string", **schema}}


def _reference(model: type) -> dict[str, str]:
    return {"$ref": _REFERENCE.format(model=model.__name__)}


def failures(*statuses: int) -> dict[int | str, dict[str, Any]]:
    responses: dict[int | str, dict[str, Any]] = {}
    for status in statuses:
        description, code, message = _FAILURES[status]
        content = {"schema": _reference(Failure), "example": {"error": {"code": code, "message": message}}}
        responses[str(status)] = {"description": description, "content": {"application/json": content}}
        if status in (429, 503):
            responses[str(status)]["headers"] = {"Retry-After": _header("Seconds to wait before trying again.")}
    return responses


def _parameters(route: Route) -> list[dict[str, Any]]:
    schema = route.request.model_json_schema()
    return [
        {
            "name": name,
            "in": "path" if route is PATH_NEIGHBORS and name == "id" else "query",
            "required": name in schema.get("required", ()),
            "description": field.pop("description"),
            "schema": field,
        }
        for name, field in schema["properties"].items()
    ]


def _operation(route: Route) -> dict[str, Any]:
    answer = {
        "description": "The answer.",
        "content": {"application/json": {"schema": _reference(route.result)}},
        "headers": {
            "X-Cache": _header("Where the answer came from.", enum=["hit", "redis", "miss"]),
            "X-Request-Id": _header("The id in the request's log line: the caller's own, if it sent one."),
        },
    }
    operation = {
        "operationId": route.name,
        "summary": route.summary,
        "responses": {"200": answer, **failures(401, 404, 413, 422, 429, 503)},
        **KEYED,
    }
    if route.method == "GET":
        return operation | {"tags": ["Look up"], "parameters": _parameters(route)}
    operation["responses"] |= failures(408)
    body = {"required": True, "content": {"application/json": {"schema": _reference(route.request)}}}
    return operation | {"tags": ["Predict"], "requestBody": body}


def build_schema(fastapi_schema: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    document = fastapi_schema()
    models: list[type[BaseModel]] = [Failure, *(route.result for route in ROUTES)]
    models += [route.request for route in ROUTES if route.method == "POST"]
    _, definitions = models_json_schema([(model, "validation") for model in models], ref_template=_REFERENCE)
    schemas = document["components"]["schemas"] | definitions["$defs"]
    # A batch's items are validated one by one, later, so its type does not name them.
    schemas[BATCH.request.__name__]["properties"]["queries"]["items"] = {
        "anyOf": [
            *(_reference(kind) for kind in get_args(requests.Query)),
            {"description": "Anything else gets an `error` in its position."},
        ]
    }
    paths = {route.path: {route.method.lower(): _operation(route)} for route in ROUTES}
    schemes = {
        "bearer": {"type": "http", "scheme": "bearer"},
        "apiKey": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
    }
    return document | {
        "paths": paths | document["paths"],
        "components": {"schemas": schemas, "securitySchemes": schemes},
    }
