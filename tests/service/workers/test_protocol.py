"""Clients that offer an upgrade, stall or leave, over real sockets."""

import asyncio
import json
import socket
import time
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPResponse

import psutil
import pytest
import uvicorn
from answers import about
from servers import running_server, wait_for

from mckgc.service.workers import protocol

QUERY = {"head": "person1", "relation": "lives_in"}
UPGRADE = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABkAAQCAAAAAAIAAAAA\r\n"
# Its answer of 9 MB is more than the system's buffers take.
LARGE = {"queries": [QUERY | {"k": 250, "rerank": False}] * 400}


@pytest.fixture(scope="module")
def impatient(bundle):
    with running_server(bundle, client_timeout=1, cache_mb=0) as server:
        yield server


def post(path, fields, headers=b""):
    body = json.dumps(fields).encode()
    return b"POST %s HTTP/1.1\r\nHost: x\r\n%sContent-Length: %d\r\n\r\n%s" % (path, headers, len(body), body)


@contextmanager
def connected(server):
    with socket.socket() as connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65_536)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        connection.settimeout(60)
        connection.connect(("127.0.0.1", server.port))
        yield connection


def answer(connection):
    with HTTPResponse(connection) as response:
        response.begin()
        return response.status, json.load(response)


def is_held(server, connection):
    held = psutil.Process(server.process.pid).net_connections()
    return any(each.raddr and each.raddr.port == connection.getsockname()[1] for each in held)


@pytest.mark.parametrize("sent", ["whole", "head, then body", "chunked"])
def test_an_offer_of_http_2_is_declined_and_the_request_answered(server, predictor, sent):
    head, blank, body = post(b"/predict/tail", QUERY, UPGRADE).partition(b"\r\n\r\n")
    chunked = head.replace(b"Content-Length: %d" % len(body), b"Transfer-Encoding: chunked")
    pieces = {
        "whole": [head + blank + body],
        "head, then body": [head[:30], head[30:] + blank, body],
        "chunked": [chunked + blank + b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)],
    }
    with connected(server) as connection:
        for _ in range(2):
            for piece in pieces[sent]:
                connection.sendall(piece)
                time.sleep(0.02)
            assert answer(connection) == (200, about(predictor.predict_tail(**QUERY)))
        connection.sendall(b"GET /health HTTP/1.1\r\nHost: x\r\n%s\r\n" % UPGRADE)
        assert answer(connection) == (200, {"status": "ok"})


def test_the_body_of_an_offer_is_never_read_as_a_request(server):
    inner = b"GET /health HTTP/1.1\r\nHost: x\r\n\r\n"
    with connected(server) as connection:
        connection.sendall(
            b"POST /score HTTP/1.1\r\nHost: x\r\n%sContent-Length: %d\r\n\r\n%s" % (UPGRADE, len(inner), inner)
        )
        assert answer(connection)[0] == 422
        connection.sendall(b"GET /nowhere HTTP/1.1\r\nHost: x\r\n\r\n")
        assert answer(connection)[0] == 404


@pytest.mark.parametrize("start", [b"CONNECT / HTTP/1.1\r\nHost: x\r\n\r\n", b"\x00not HTTP\r\n\r\n"])
def test_what_is_not_a_request_for_this_service_gets_400(server, start):
    with connected(server) as connection:
        connection.sendall(start)
        assert connection.recv(4096).startswith(b"HTTP/1.1 400")


def test_every_kind_of_stalled_client_is_dropped_and_an_idle_one_is_not(impatient):
    health = b"GET /health HTTP/1.1\r\nHost: x\r\n\r\n"
    with ExitStack() as stack:
        unused, idle, half_a_head, second_head, dripping, refused, no_body, not_reading, not_reading_last = (
            stack.enter_context(connected(impatient)) for _ in range(9)
        )
        for connection in (idle, second_head):
            connection.sendall(health)
            assert answer(connection)[0] == 200
        for connection in (half_a_head, second_head, dripping):
            connection.sendall(health[:-5])
        refused.sendall(b"POST /score HTTP/1.1\r\nHost: x\r\nContent-Length: 9000000000\r\n\r\n")
        assert answer(refused)[0] == 413
        no_body.sendall(b"POST /score HTTP/1.1\r\nHost: x\r\nContent-Length: 10\r\n\r\n")
        not_reading.sendall(post(b"/predict/batch", LARGE))
        not_reading_last.sendall(post(b"/predict/batch", LARGE, b"Connection: close\r\n"))
        stalled = (half_a_head, second_head, dripping, refused, no_body, not_reading, not_reading_last)

        def all_dropped():
            for connection in (dripping, refused):
                with suppress(OSError):
                    connection.sendall(b"a")
            return not any(is_held(impatient, connection) for connection in stalled)

        wait_for(all_dropped)
        assert answer(no_body)[1]["error"]["code"] == "slow_upload"
        for connection in (unused, idle):
            connection.sendall(health)
            assert answer(connection)[0] == 200
    assert not impatient.logged("Request failed")


def test_clients_that_read_nothing_are_dropped_early_only_while_too_much_is_unread(monkeypatch):
    monkeypatch.setattr(protocol, "STALL_SECONDS_WHEN_FULL", 0)
    monkeypatch.setattr(protocol, "MAX_UNREAD_BYTES", 40_000_000)

    async def large_answer(scope, receive, send):
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body", "body": bytes(30_000_000)})

    async def scenario(listener):
        server = uvicorn.Server(
            uvicorn.Config(large_answer, http=protocol.ServiceProtocol, lifespan="off", log_config=None)
        )
        serving, held, writers = asyncio.create_task(server.serve([listener])), [], []
        for _ in range(2):
            reader, writer = await asyncio.open_connection(*listener.getsockname())
            writers.append(writer)
            writer.write(b"GET / HTTP/1.1\r\nHost: x\r\n\r\n")
            await reader.readline()
            for _ in range(10):
                await asyncio.sleep(0.02)
                protocol.drop_stalled(server.server_state.connections, 600)
            held.append(len(server.server_state.connections))
        for writer in writers:
            writer.transport.abort()
        server.should_exit = True
        await serving
        return held

    with socket.create_server(("127.0.0.1", 0)) as listener:
        alone, together = asyncio.run(scenario(listener))
    assert alone == 1
    assert together < 2


def test_a_slow_reader_that_keeps_reading_gets_its_whole_answer(impatient):
    with connected(impatient) as connection:
        connection.sendall(post(b"/predict/batch", LARGE))
        with HTTPResponse(connection) as response:
            response.begin()
            parts = []
            while part := response.read(2**18):
                parts.append(part)
                time.sleep(0.07)
    assert len(json.loads(b"".join(parts))["results"]) == len(LARGE["queries"])


def test_hanging_up_on_a_batch_is_noticed(impatient):
    before = impatient.metric("mckgc_batch_size_count", lane="bulk")
    with connected(impatient) as connection:
        connection.sendall(post(b"/predict/batch", {"queries": [QUERY | {"k": 250, "explain": True}] * 1000}))
        wait_for(lambda: impatient.metric("mckgc_batch_size_count", lane="bulk") > before)
    wait_for(lambda: impatient.metric("mckgc_requests_total", route="/predict/batch", status="499"))
