"""Typed clients of the HTTP service."""

import asyncio
import time
from collections.abc import Iterable
from typing import Any, Literal, Self, Unpack, cast

import httpx

from mckgc.model.errors import SettingsError
from mckgc.model.queries import NewEntity, OptionArguments, Query, Triple
from mckgc.model.results import (
    BatchResults,
    Entities,
    Entity,
    Gates,
    Info,
    Neighbors,
    Predictions,
    Relations,
    Scores,
)
from mckgc.service import routes
from mckgc.service.exchanges import Call, Exchange, Exchanges, ResultT

DEFAULT_URL = "http://127.0.0.1:8000"

End = str | NewEntity | dict[str, Any]
AnyTriple = Triple | dict[str, str] | tuple[str, str, str]


def _headers(api_key: str | None) -> dict[str, str]:
    if not api_key:
        return {}
    # Checked here because httpx's own complaint would quote the key.
    if not (api_key.isascii() and api_key.strip().isprintable()):
        raise SettingsError("an API key is printable ASCII")
    return {"authorization": f"Bearer {api_key.strip()}"}


class Client:
    """A `Predictor` over HTTP: the same methods, results and errors.

    `timeout` is in seconds, for each attempt. A lost connection, 429, 502, 503 or 504 is tried again up to
    `retries` times, no sooner than `Retry-After` asks. Batches of any size are sent in parts.
    """

    def __init__(
        self, url: str = DEFAULT_URL, *, api_key: str | None = None, timeout: float = 30, retries: int = 3
    ) -> None:
        self._http = httpx.Client(base_url=url, headers=_headers(api_key), timeout=timeout)
        self._exchanges = Exchanges(retries)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def predict_tail(self, head: End, relation: str, **options: Unpack[OptionArguments]) -> Predictions:
        return self._run(self._exchanges.ask(routes.TAIL, Predictions, head=head, relation=relation, **options))

    def predict_head(self, relation: str, tail: End, **options: Unpack[OptionArguments]) -> Predictions:
        return self._run(self._exchanges.ask(routes.HEAD, Predictions, relation=relation, tail=tail, **options))

    def predict_relation(self, head: End, tail: End, **options: Unpack[OptionArguments]) -> Predictions:
        return self._run(self._exchanges.ask(routes.RELATION, Predictions, head=head, tail=tail, **options))

    def predict_batch(self, queries: Iterable[Query | dict[str, Any]]) -> BatchResults:
        return self._run(self._exchanges.predict_batch(queries))

    def score(self, triples: Iterable[AnyTriple], rerank: bool = True) -> Scores:
        return self._run(self._exchanges.score(triples, rerank))

    def neighbors(
        self, id: str, k: int = 10, by: Literal["embedding", "graph"] = "embedding", offset: int = 0
    ) -> Neighbors:
        return self._run(self._exchanges.ask(routes.NEIGHBORS, Neighbors, id=id, k=k, by=by, offset=offset))

    def entity(self, id: str, embedding: bool = False) -> Entity:
        return self._run(self._exchanges.ask(routes.ENTITY, Entity, id=id, embedding=embedding))

    def entities(self, q: str = "", k: int = 10) -> Entities:
        return self._run(self._exchanges.ask(routes.ENTITIES, Entities, q=q, k=k))

    def relations(self, q: str = "") -> Relations:
        return self._run(self._exchanges.ask(routes.RELATIONS, Relations, q=q))

    def gates(self, id: str, relation: str, predict: Literal["tail", "head"] = "tail") -> Gates:
        return self._run(self._exchanges.ask(routes.GATES, Gates, id=id, relation=relation, predict=predict))

    def info(self) -> Info:
        return self._run(self._exchanges.call(Call("GET", "/info"), Info))

    def _run(self, exchange: Exchange[ResultT]) -> ResultT:
        outcome: httpx.Response | httpx.RequestError | None = None
        while True:
            try:
                step = exchange.send(outcome)
            except StopIteration as finished:
                return cast(ResultT, finished.value)
            if not isinstance(step, Call):
                time.sleep(step)
                continue
            try:
                outcome = self._http.send(step.built(self._http))
            except httpx.RequestError as error:
                outcome = error


class AsyncClient:
    """`Client` for asyncio."""

    def __init__(
        self, url: str = DEFAULT_URL, *, api_key: str | None = None, timeout: float = 30, retries: int = 3
    ) -> None:
        self._http = httpx.AsyncClient(base_url=url, headers=_headers(api_key), timeout=timeout)
        self._exchanges = Exchanges(retries)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._http.aclose()

    async def predict_tail(self, head: End, relation: str, **options: Unpack[OptionArguments]) -> Predictions:
        return await self._run(self._exchanges.ask(routes.TAIL, Predictions, head=head, relation=relation, **options))

    async def predict_head(self, relation: str, tail: End, **options: Unpack[OptionArguments]) -> Predictions:
        return await self._run(self._exchanges.ask(routes.HEAD, Predictions, relation=relation, tail=tail, **options))

    async def predict_relation(self, head: End, tail: End, **options: Unpack[OptionArguments]) -> Predictions:
        return await self._run(self._exchanges.ask(routes.RELATION, Predictions, head=head, tail=tail, **options))

    async def predict_batch(self, queries: Iterable[Query | dict[str, Any]]) -> BatchResults:
        return await self._run(self._exchanges.predict_batch(queries))

    async def score(self, triples: Iterable[AnyTriple], rerank: bool = True) -> Scores:
        return await self._run(self._exchanges.score(triples, rerank))

    async def neighbors(
        self, id: str, k: int = 10, by: Literal["embedding", "graph"] = "embedding", offset: int = 0
    ) -> Neighbors:
        return await self._run(self._exchanges.ask(routes.NEIGHBORS, Neighbors, id=id, k=k, by=by, offset=offset))

    async def entity(self, id: str, embedding: bool = False) -> Entity:
        return await self._run(self._exchanges.ask(routes.ENTITY, Entity, id=id, embedding=embedding))

    async def entities(self, q: str = "", k: int = 10) -> Entities:
        return await self._run(self._exchanges.ask(routes.ENTITIES, Entities, q=q, k=k))

    async def relations(self, q: str = "") -> Relations:
        return await self._run(self._exchanges.ask(routes.RELATIONS, Relations, q=q))

    async def gates(self, id: str, relation: str, predict: Literal["tail", "head"] = "tail") -> Gates:
        return await self._run(self._exchanges.ask(routes.GATES, Gates, id=id, relation=relation, predict=predict))

    async def info(self) -> Info:
        return await self._run(self._exchanges.call(Call("GET", "/info"), Info))

    async def _run(self, exchange: Exchange[ResultT]) -> ResultT:
        outcome: httpx.Response | httpx.RequestError | None = None
        while True:
            try:
                step = exchange.send(outcome)
            except StopIteration as finished:
                return cast(ResultT, finished.value)
            if not isinstance(step, Call):
                await asyncio.sleep(step)
                continue
            try:
                outcome = await self._http.send(step.built(self._http))
            except httpx.RequestError as error:
                outcome = error
