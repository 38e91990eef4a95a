"""Typed clients of the HTTP service."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, Concatenate, Self, cast

import httpx

from mckgc.model.errors import SettingsError
from mckgc.service.exchanges import Call, Exchange, Exchanges

DEFAULT_URL = "http://127.0.0.1:8000"


def _headers(api_key: str | None) -> dict[str, str]:
    if not api_key:
        return {}
    # Checked here because httpx's own complaint would quote the key.
    if not (api_key.isascii() and api_key.strip().isprintable()):
        raise SettingsError("an API key is printable ASCII")
    return {"authorization": f"Bearer {api_key.strip()}"}


def _blocking[**P, ResultT](
    call: Callable[Concatenate[Exchanges, P], Exchange[ResultT]],
) -> Callable[Concatenate[Client, P], ResultT]:
    @wraps(call, assigned=("__name__",))
    def method(self: Client, /, *arguments: P.args, **keywords: P.kwargs) -> ResultT:
        exchange = call(self._exchanges, *arguments, **keywords)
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

    return method


def _awaitable[**P, ResultT](
    call: Callable[Concatenate[Exchanges, P], Exchange[ResultT]],
) -> Callable[Concatenate[AsyncClient, P], Coroutine[Any, Any, ResultT]]:
    @wraps(call, assigned=("__name__",))
    async def method(self: AsyncClient, /, *arguments: P.args, **keywords: P.kwargs) -> ResultT:
        exchange = call(self._exchanges, *arguments, **keywords)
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

    return method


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

    predict_tail = _blocking(Exchanges.predict_tail)
    predict_head = _blocking(Exchanges.predict_head)
    predict_relation = _blocking(Exchanges.predict_relation)
    predict_batch = _blocking(Exchanges.predict_batch)
    score = _blocking(Exchanges.score)
    neighbors = _blocking(Exchanges.neighbors)
    entity = _blocking(Exchanges.entity)
    entities = _blocking(Exchanges.entities)
    relations = _blocking(Exchanges.relations)
    gates = _blocking(Exchanges.gates)
    info = _blocking(Exchanges.info)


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

    predict_tail = _awaitable(Exchanges.predict_tail)
    predict_head = _awaitable(Exchanges.predict_head)
    predict_relation = _awaitable(Exchanges.predict_relation)
    predict_batch = _awaitable(Exchanges.predict_batch)
    score = _awaitable(Exchanges.score)
    neighbors = _awaitable(Exchanges.neighbors)
    entity = _awaitable(Exchanges.entity)
    entities = _awaitable(Exchanges.entities)
    relations = _awaitable(Exchanges.relations)
    gates = _awaitable(Exchanges.gates)
    info = _awaitable(Exchanges.info)
