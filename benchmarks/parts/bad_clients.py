"""Clients that stall or hang up, again and again, at a server on loopback."""

import json
import select
import socket
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPResponse
from typing import Any

from benchmarks.parts.traffic import API_KEY

OF_EACH_SMALL_KIND = 10
PAUSE_SECONDS = 2
# Time for the server to look at its connections, though it is overloaded.
GRACE_SECONDS = 10


def _batch(queries: Sequence[dict[str, Any]], **options: object) -> bytes:
    body = json.dumps({"queries": [queries[n % len(queries)] | options for n in range(1000)]}).encode()
    head = f"POST /predict/batch HTTP/1.1\r\nHost: soak\r\nX-API-Key: {API_KEY}\r\nContent-Length: {len(body)}\r\n\r\n"
    return head.encode() + body


def _connect(port: int, sent: bytes) -> socket.socket:
    """Sends once the server has answered on the connection: under overload, one waits long to be accepted."""
    connection = socket.create_connection(("127.0.0.1", port), timeout=60)
    connection.sendall(b"GET /health HTTP/1.1\r\nHost: soak\r\n\r\n")
    with HTTPResponse(connection) as response:
        response.begin()
        response.read()
    connection.sendall(sent)
    return connection


def _stall(port: int, sent: bytes, timeout: float, *, answered: bool) -> str:
    with _connect(port, sent) as connection:
        if answered and not connection.recv(12, socket.MSG_PEEK).endswith(b"200"):
            return "refused"
        closing = select.poll()
        closing.register(connection, select.POLLRDHUP)
        return "dropped" if closing.poll(1000 * (timeout + GRACE_SECONDS)) else "kept"


def _leave(port: int, sent: bytes) -> str:
    with _connect(port, sent):
        time.sleep(0.1)
    return "left"


@contextmanager
def misbehaving(port: int, queries: Sequence[dict[str, Any]], timeout: float) -> Iterator[Counter[str]]:
    """Yields what became of them, which is filled in when the block ends. `timeout` is the server's."""
    # The first answer, of 10 MB, is more than the system's buffers take.
    large, slow = _batch(queries, k=100, rerank=False), _batch(queries, k=250, explain=True)
    head = large[: large.index(b"\r\n\r\n") + 4]
    small = [
        lambda: _stall(port, head[:20], timeout, answered=False),
        lambda: _stall(port, head, timeout, answered=False),
        lambda: _leave(port, large[:1000]),
    ]
    clients = [
        *small * OF_EACH_SMALL_KIND,
        lambda: _stall(port, large, timeout, answered=True),
        lambda: _leave(port, slow),
    ]
    stopped, outcomes = threading.Event(), Counter[str]()
    with ThreadPoolExecutor(len(clients)) as pool:
        runs = pool.map(lambda client: [client() for _ in iter(lambda: stopped.wait(PAUSE_SECONDS), True)], clients)
        try:
            yield outcomes
        finally:
            stopped.set()
        for run in runs:
            outcomes.update(run)
