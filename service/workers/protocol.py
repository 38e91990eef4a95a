"""uvicorn's HTTP protocol, with what it lacks: whole answers, declined upgrades, and an end to stalled clients."""

import asyncio
import logging
import socket
import struct
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, cast

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from mckgc.service.settings import MEBIBYTE

logger = logging.getLogger(__name__)

MAX_UNREAD_BYTES = 128 * MEBIBYTE
"""While a worker holds more than this in answers, a client that reads nothing gets only the time below."""
STALL_SECONDS_WHEN_FULL = 2


class GatheringTransport:
    """Joins the writes made in one turn of the event loop.

    uvicorn writes an answer's head and body apart. That costs a second packet, and a process killed between the two
    leaves its proxy with half an answer, which is too late to ask another replica for.
    """

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._call_soon = asyncio.get_running_loop().call_soon
        self._parts: list[bytes] = []
        self.is_closing = transport.is_closing
        self.get_write_buffer_size = transport.get_write_buffer_size

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if not self._parts:
            self._call_soon(self._flush)
        self._parts.append(data)

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        parts, self._parts = self._parts, []
        if parts and not self.is_closing():
            self._transport.writelines(parts)


class ServiceProtocol(HttpToolsProtocol):
    _waiting_for: object = None
    _waiting_since = 0.0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.transport = cast(asyncio.Transport, GatheringTransport(transport))
        # uvicorn counts a connection as idle only after its first answer.
        self.timeout_keep_alive_task = self.loop.call_later(self.timeout_keep_alive, self.timeout_keep_alive_handler)

    def connection_lost(self, exc: Exception | None) -> None:
        self._unset_keepalive_if_required()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        self._unset_keepalive_if_required()
        while True:
            try:
                self.parser.feed_data(data)
                break
            except httptools.HttpParserUpgrade as offer:
                if self.scope["method"] == "CONNECT":
                    return self.send_400_response("This is not a proxy.")
                data = self._head_without_upgrade() + data[offer.args[0] :]
                self.parser = httptools.HttpRequestParser(self)
                self.parser.set_dangerous_leniencies(lenient_data_after_close=True)
            except httptools.HttpParserError:
                logger.warning("Invalid HTTP request received.")
                return self.send_400_response("Invalid HTTP request received.")
        if self.cycle is not None and self.cycle.more_body:
            # The application then learns at once that it must wait, and times only the bodies that are late.
            self.cycle.message_event.set()
        return None

    def _should_upgrade(self) -> bool:
        """Keeps uvicorn from starting a request that offers any upgrade: the parser has skipped its body."""
        return True

    def _head_without_upgrade(self) -> bytes:
        """A server may ignore the offer (RFC 9110, 7.8), which Java's client and `curl --http2` make for HTTP/2."""
        line = b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, self.parser.get_http_version().encode())
        return b"\r\n".join(
            [line, *(b"%s: %s" % header for header in self.headers if header[0] != b"upgrade"), b"\r\n"]
        )

    def stalled_for(self, now: float) -> float:
        """The seconds since this was first seen to wait for the same thing from its client."""
        waiting_for: object = None
        if unread := self.transport.get_write_buffer_size():
            waiting_for = self.cycle, unread
        elif self.timeout_keep_alive_task is None and (self.cycle is None or self.cycle.response_complete):
            # Neither idle nor at work: part of a head has come, or part of the body of a request that was refused.
            waiting_for = self.cycle, 0
        if waiting_for is None or waiting_for != self._waiting_for:
            self._waiting_for, self._waiting_since = waiting_for, now
        return now - self._waiting_since

    def drop(self) -> None:
        """With a reset, so that the system too lets go of what was not sent."""
        with suppress(OSError):
            self.transport.get_extra_info("socket").setsockopt(
                socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
            )
        self.transport.abort()


def drop_stalled(connections: Iterable[object], timeout: float) -> None:
    """Called now and then, which spares each request the timers that it would otherwise need."""
    now = time.monotonic()
    ours = [connection for connection in connections if isinstance(connection, ServiceProtocol)]
    unread = [connection.transport.get_write_buffer_size() for connection in ours]
    when_unread = min(timeout, STALL_SECONDS_WHEN_FULL) if sum(unread) > MAX_UNREAD_BYTES else timeout
    limits = (when_unread if size else timeout for size in unread)
    stalled = [each for each, limit in zip(ours, limits, strict=True) if each.stalled_for(now) > limit]
    for connection in stalled:
        connection.drop()
    if stalled:
        logger.info("Dropped stalled clients", extra={"fields": {"connections": len(stalled)}})
