"""What the two clients share: each call as a generator of steps, which does no input or output itself.

A step is a request to send, answered with its response, or a number of seconds to sleep.
"""

import random
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, Literal, Unpack

import httpx
import orjson
from pydantic import BaseModel, ValidationError

from mckgc.model.errors import InvalidRequestError, MckgcError
from mckgc.model.schema import requests
from mckgc.model.schema.batches import DEFAULT_MAX_ANSWERS, slices
from mckgc.model.schema.requests import AnyTriple, End, OptionArguments, Query
from mckgc.model.schema.responses import (
    BatchResults,
    Entities,
    Entity,
    Failure,
    Gates,
    Info,
    Neighbors,
    Predictions,
    Relations,
    Scores,
)
from mckgc.service import routes
from mckgc.service.errors import UnreachableError

RETRIED_STATUSES = (429, 502, 503, 504)
FIRST_BACKOFF_SECONDS = 0.1
MAX_WAIT_SECONDS = 60
MAX_PART_BYTES = 2**19
"""Inside the default limits on a body's bytes and values."""


@dataclass(frozen=True)
class Call:
    method: str
    path: str
    parameters: dict[str, Any] | None = None
    body: bytes | None = None

    def built(self, http: httpx.Client | httpx.AsyncClient) -> httpx.Request:
        headers = {"content-type": "application/json"} if self.body else None
        return http.build_request(self.method, self.path, params=self.parameters, content=self.body, headers=headers)


type Exchange[ResultT] = Generator[Call | float, httpx.Response | httpx.RequestError | None, ResultT]


def _json(value: object) -> bytes:
    def dump(model: object) -> object:
        if isinstance(model, BaseModel):
            return model.model_dump(exclude_unset=True)
        raise TypeError

    try:
        return orjson.dumps(value, default=dump)
    except TypeError as error:
        raise InvalidRequestError(f"the request cannot be written as JSON: {error}") from None


def _error(response: httpx.Response) -> MckgcError:
    try:
        detail = Failure.model_validate_json(response.content).error
    except ValidationError:
        return UnreachableError(f"HTTP {response.status_code} from something other than an MCKGC service")
    kinds = {kind.code: kind for kind in MckgcError.__subclasses__()}
    error = kinds.get(detail.code, MckgcError)(detail.message)
    error.code, error.status = detail.code, response.status_code
    return error


def _asked_wait(response: httpx.Response) -> float:
    """`Retry-After`, which is seconds or a date."""
    value = response.headers.get("retry-after", "0")
    if value.isdecimal():
        return float(value)
    try:
        return max(0, (parsedate_to_datetime(value).replace(tzinfo=UTC) - datetime.now(UTC)).total_seconds())
    except ValueError:
        return 0


def _parts(items: Iterable[object]) -> Iterator[list[bytes]]:
    """Lists within the limits on a batch and a body. No items give one empty list."""
    part: list[bytes] = []
    size = 0
    for item in map(_json, items):
        if part and (len(part) == requests.MAX_BATCH or size + len(item) > MAX_PART_BYTES):
            yield part
            part, size = [], 0
        part.append(item)
        size += len(item)
    yield part


@dataclass(frozen=True)
class Exchanges:
    retries: int

    def _call[ResultT: BaseModel](self, call: Call, result: type[ResultT]) -> Exchange[ResultT]:
        """Every route is safe to repeat, so a lost connection is retried as well as a 429 or 503."""
        attempt = 0
        while True:
            response = yield call
            wait = 0.0
            if not isinstance(response, httpx.Response):
                error: MckgcError = UnreachableError(f"no answer from the service: {response!r}")
            elif response.status_code == httpx.codes.OK:
                try:
                    return result.model_validate_json(response.content)
                except ValidationError:
                    raise _error(response) from None
            elif response.status_code in RETRIED_STATUSES:
                error, wait = _error(response), _asked_wait(response)
            else:
                raise _error(response)
            if attempt >= self.retries or wait > MAX_WAIT_SECONDS:
                raise error
            # Jitter keeps clients that were refused together from returning together.
            yield wait + min(FIRST_BACKOFF_SECONDS * 2**attempt, MAX_WAIT_SECONDS) * random.uniform(0.5, 1)
            attempt += 1

    def _ask[ResultT: BaseModel](
        self, route: routes.Route, result: type[ResultT], /, **fields: object
    ) -> Exchange[ResultT]:
        request = requests.validate(route.request, fields)
        if route.method == "GET":
            return self._call(Call("GET", route.path, parameters=request.model_dump(exclude_none=True)), result)
        return self._call(Call("POST", route.path, body=_json(request)), result)

    def predict_tail(self, head: End, relation: str, **options: Unpack[OptionArguments]) -> Exchange[Predictions]:
        return self._ask(routes.TAIL, Predictions, head=head, relation=relation, **options)

    def predict_head(self, relation: str, tail: End, **options: Unpack[OptionArguments]) -> Exchange[Predictions]:
        return self._ask(routes.HEAD, Predictions, relation=relation, tail=tail, **options)

    def predict_relation(self, head: End, tail: End, **options: Unpack[OptionArguments]) -> Exchange[Predictions]:
        return self._ask(routes.RELATION, Predictions, head=head, tail=tail, **options)

    def neighbors(
        self,
        id: str,
        k: int = 10,
        by: Literal["embedding", "graph"] = "embedding",
        offset: int = 0,
        types: list[str] | None = None,
    ) -> Exchange[Neighbors]:
        return self._ask(routes.NEIGHBORS, Neighbors, id=id, k=k, by=by, offset=offset, types=types)

    def entity(self, id: str, embedding: bool = False) -> Exchange[Entity]:
        return self._ask(routes.ENTITY, Entity, id=id, embedding=embedding)

    def entities(self, q: str = "", k: int = 10) -> Exchange[Entities]:
        return self._ask(routes.ENTITIES, Entities, q=q, k=k)

    def relations(self, q: str = "") -> Exchange[Relations]:
        return self._ask(routes.RELATIONS, Relations, q=q)

    def gates(self, id: str, relation: str, predict: Literal["tail", "head"] = "tail") -> Exchange[Gates]:
        return self._ask(routes.GATES, Gates, id=id, relation=relation, predict=predict)

    def info(self) -> Exchange[Info]:
        return self._call(Call("GET", "/info"), Info)

    def predict_batch(self, queries: Iterable[Query | dict[str, Any]]) -> Exchange[BatchResults]:
        within_limit = slices(list(queries), requests.MAX_BATCH, DEFAULT_MAX_ANSWERS)
        bodies = [b'{"queries":[%s]}' % b",".join(part) for some in within_limit for part in _parts(some)]
        return self._joined(routes.BATCH, bodies, BatchResults)

    def score(
        self, triples: Iterable[AnyTriple], rerank: bool = True, assume_missing: bool = False
    ) -> Exchange[Scores]:
        named = map(requests.triple_fields, triples)
        options = _json({"rerank": rerank, "assume_missing": assume_missing}).removeprefix(b"{")
        bodies = [b'{"triples":[%s],%s' % (b",".join(part), options) for part in _parts(named)]
        return self._joined(routes.SCORE, bodies, Scores)

    def _joined[PartT: (BatchResults, Scores)](
        self, route: routes.Route, bodies: list[bytes], result: type[PartT]
    ) -> Exchange[PartT]:
        """The parts' results as one, all from one model: a reload half-way starts it again."""
        for _ in range(self.retries + 1):
            whole = yield from self._call(Call("POST", route.path, body=bodies[0]), result)
            for body in bodies[1:]:
                part = yield from self._call(Call("POST", route.path, body=body), result)
                if part.model != whole.model:
                    break
                whole.results.extend(part.results)
            else:
                return whole
        raise UnreachableError("the served model kept changing between the parts of this batch")
