"""Requests to a port on loopback at a set rate, whether or not earlier ones have been answered."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, cast

import httptools

Judge = Callable[[Any, float, int, bytes], None]
"""Takes a request's tag, when it was sent, and the answer's status (0 for a lost connection) and body."""


class _Connection(asyncio.Protocol):
    """A bare client: httpx could not send twice what the servers can answer."""

    def __init__(self, idle: "deque[_Connection]", judge: Judge) -> None:
        self._idle, self._judge = idle, judge
        self._parser = httptools.HttpResponseParser(self)
        self._asked: tuple[Any, float] | None = None
        self._body = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._idle.append(self)

    def send(self, tag: Any, request: bytes) -> None:
        self._asked, self._body = (tag, time.monotonic()), b""
        self.transport.write(request)

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_body(self, body: bytes) -> None:
        self._body += body

    def on_message_complete(self) -> None:
        self._settle(self._parser.get_status_code())
        if self._parser.should_keep_alive():
            self._idle.append(self)

    def connection_lost(self, error: Exception | None) -> None:
        self._settle(0)
        if self in self._idle:
            self._idle.remove(self)

    def _settle(self, status: int) -> None:
        if self._asked is not None:
            asked, self._asked = self._asked, None
            self._judge(*asked, status, self._body)

    @property
    def waiting(self) -> bool:
        return self._asked is not None


async def offer(
    port: int,
    requests: Iterator[tuple[Any, bytes]],
    judge: Judge,
    *,
    rate: float,
    until: Awaitable[object],
    connections: int,
) -> float:
    """Returns how many seconds it sent for. A request that finds no idle connection waits for one."""
    loop = asyncio.get_running_loop()
    idle: deque[_Connection] = deque()
    opened = [
        (await loop.create_connection(lambda: _Connection(idle, judge), "127.0.0.1", port))[1]
        for _ in range(connections)
    ]
    started, offered, ending = time.monotonic(), 0, asyncio.ensure_future(until)
    while not ending.done():
        while idle and offered < (time.monotonic() - started) * rate:
            idle.popleft().send(*next(requests))
            offered += 1
        await asyncio.sleep(0.001)
    seconds = time.monotonic() - started
    while any(connection.waiting for connection in opened) and time.monotonic() < started + seconds + 30:
        await asyncio.sleep(0.05)
    for connection in opened:
        connection.transport.close()
    await asyncio.sleep(0.05)
    await ending
    return seconds
