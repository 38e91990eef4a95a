"""The ASGI application that every request meets first.

It gives each request an id, checks its key, and counts and logs it. It answers the model's routes itself,
because FastAPI's routing and dependencies cost several times a cache hit; the rest go on to FastAPI.
"""

import asyncio
import logging
import re
import secrets
from itertools import count
from time import perf_counter
from urllib.parse import quote_from_bytes, unquote_to_bytes

import orjson
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mckgc.model.errors import InvalidRequestError, MckgcError, TooLargeError
from mckgc.service.engine import Engine
from mckgc.service.errors import InternalError, MethodNotAllowedError, OverloadedError, SlowUploadError, headers_for
from mckgc.service.keys import Keys
from mckgc.service.logs import JsonLog
from mckgc.service.metrics import OTHER, PATHS
from mckgc.service.routes import PATH_NEIGHBORS, ROUTES, Route

logger = logging.getLogger(__name__)

MAX_BODIES_IN_MEMORY = 16
"""A worker holds at most this many times the body limit, in uploads and in requests that wait."""

_JSON = (b"content-type", b"application/json")
_SOURCES = {"memory": (b"x-cache", b"hit"), "redis": (b"x-cache", b"redis"), "miss": (b"x-cache", b"miss")}
_REQUEST_ID = re.compile(rb"[\w.:-]{1,128}")
_NEIGHBORS_PATH = re.compile(rb"/entity/(.+)/neighbors", re.DOTALL)


class Gateway:
    def __init__(self, engine: Engine, others: ASGIApp, log: JsonLog) -> None:
        self._engine = engine
        self._others = others
        self._log = log if engine.settings.access_log else None
        self._keys = Keys(engine.settings.api_keys, "an API key")
        self._routes = {route.path: route for route in ROUTES if route is not PATH_NEIGHBORS}
        self._max_body = engine.settings.max_body_bytes
        self._upload_timeout = engine.settings.client_timeout
        self._held_bytes = 0
        self._request_ids = map(f"{secrets.token_hex(6)}-%x".__mod__, count())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = perf_counter()
        request_id = self._request_id(scope)
        route = self._routes.get(scope["path"])
        if route is None and _NEIGHBORS_PATH.fullmatch(unquote_to_bytes(scope["raw_path"])):
            route = PATH_NEIGHBORS
        if route is None:
            label = scope["path"] if scope["path"] in PATHS else OTHER
            status = await self._delegate(scope, receive, send, request_id)
        else:
            label = route.path
            try:
                body, source = await self._answer(route, scope, receive)
                status, headers = 200, [_SOURCES[source]]
            except Exception as error:
                status, headers, body = _refusal(error, request_id)
                if status == MethodNotAllowedError.status:
                    headers.append((b"allow", route.methods.encode()))
            await _respond(send, status, headers, body, request_id)
        seconds = perf_counter() - started
        self._engine.metrics.request(label, status, seconds)
        if self._log is not None:
            self._log.request(request_id, scope["method"], label, status, seconds)

    def _request_id(self, scope: Scope) -> str:
        for name, value in scope["headers"]:
            if name == b"x-request-id" and _REQUEST_ID.fullmatch(value):
                return str(value, "ascii")
        return next(self._request_ids)

    async def _answer(self, route: Route, scope: Scope, receive: Receive) -> tuple[bytes, str]:
        if scope["method"] != route.method and (scope["method"], route.method) != ("HEAD", "GET"):
            raise MethodNotAllowedError(f"{route.path} takes {route.method}")
        self._keys.check(scope["headers"])
        if route.method == "GET":
            return await self._engine.answer(route, _query_string(route, scope), receive)
        if scope["query_string"]:
            raise InvalidRequestError(f"{route.path} takes its options in the JSON body, not in the URL")
        for name, value in scope["headers"]:
            if name == b"content-length" and int(value) > self._max_body:
                raise self._too_large()
        chunks: list[bytes] = []
        try:
            # A body is read as JSON whatever its content type says: `curl -d` calls it a form.
            if self._keep(await receive(), chunks):
                await self._read_rest(receive, chunks)
            return await self._engine.answer(route, b"".join(chunks), receive)
        finally:
            self._held_bytes -= sum(map(len, chunks))

    def _keep(self, message: Message, chunks: list[bytes]) -> bool:
        """Add a piece of the body, and say whether more follows."""
        if message["type"] == "http.disconnect":
            raise SlowUploadError("the connection closed before the body ended")
        chunks.append(message["body"])
        self._held_bytes += len(message["body"])
        if len(message["body"]) > self._max_body:
            raise self._too_large()
        return bool(message["more_body"])

    async def _read_rest(self, receive: Receive, chunks: list[bytes]) -> None:
        size, more = len(chunks[0]), True
        try:
            async with asyncio.timeout(self._upload_timeout):
                while more:
                    if self._held_bytes > MAX_BODIES_IN_MEMORY * self._max_body:
                        raise OverloadedError("too many large requests are under way; try again shortly")
                    more = self._keep(await receive(), chunks)
                    size += len(chunks[-1])
                    if size > self._max_body:
                        raise self._too_large()
        except TimeoutError:
            raise SlowUploadError(f"the body took over {self._upload_timeout:g} seconds to arrive") from None

    def _too_large(self) -> TooLargeError:
        return TooLargeError(f"the body is over the limit of {self._max_body:,} bytes")

    async def _delegate(self, scope: Scope, receive: Receive, send: Send, request_id: str) -> int:
        status = 0

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id.encode())]
            await send(message)

        try:
            await self._others(scope, receive, send_with_id)
        except Exception as error:
            failed, headers, body = _refusal(error, request_id)
            if not status:
                await _respond(send, failed, headers, body, request_id)
            return failed
        return status


def _query_string(route: Route, scope: Scope) -> bytes:
    query_string: bytes = scope["query_string"]
    if route is PATH_NEIGHBORS:
        # From the raw path, decoded exactly once: ids may hold slashes and percent signs.
        entity_id = unquote_to_bytes(scope["raw_path"]).removeprefix(b"/entity/").removesuffix(b"/neighbors")
        query_string = b"id=%s&%s" % (quote_from_bytes(entity_id).encode(), query_string)
    return query_string


def _refusal(error: Exception, request_id: str) -> tuple[int, list[tuple[bytes, bytes]], bytes]:
    known = error if isinstance(error, MckgcError) else InternalError()
    if isinstance(known, InternalError):
        logger.error("Request failed", exc_info=error, extra={"fields": {"request_id": request_id}})
    # The traceback's frames hold the error and the request's body: a cycle that would wait for the collector.
    error.__traceback__ = None
    headers = [(name.encode(), value.encode()) for name, value in headers_for(known).items()]
    return known.status, headers, orjson.dumps(known.body())


async def _respond(send: Send, status: int, headers: list[tuple[bytes, bytes]], body: bytes, request_id: str) -> None:
    headers += (_JSON, (b"content-length", b"%d" % len(body)), (b"x-request-id", request_id.encode()))
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
