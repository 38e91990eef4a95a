import asyncio
import inspect
import json
import socket
import subprocess
import sys
import threading
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from answers import about
from servers import free_port

from mckgc.model import Predictor
from mckgc.model.errors import InvalidRequestError, UnknownEntityError
from mckgc.model.schema.requests import MAX_BATCH, HeadQuery, NewEntity, NewFact
from mckgc.service import AsyncClient, Client
from mckgc.service.errors import OverloadedError, UnauthorizedError, UnreachableError

CALLS = [
    ("predict_tail", ("person1", "lives_in"), {"k": 5, "explain": True, "exclude_known": False}),
    ("predict_tail", ({"facts": [{"relation": "works_at", "tail": "firm1"}]}, "lives_in"), {}),
    ("predict_head", ("knows", NewEntity(facts=[NewFact(relation="knows", head="person1")])), {}),
    ("predict_head", ("lives_in", "city1"), {"types": ["person"], "rerank": False}),
    ("predict_relation", ("person1", "city1"), {"k": 3}),
    ("predict_batch", ([{"h": "person1", "r": "knows"}, {"h": "?"}, HeadQuery(relation="knows", tail="person2")],), {}),
    ("predict_batch", ([],), {}),
    ("score", ([("person1", "knows", "person2"), {"h": "city1", "r": "in_country", "t": "country1"}],), {}),
    ("score", ([("person1", "knows", "person2")],), {"rerank": False}),
    ("neighbors", ("city1",), {"k": 4}),
    ("neighbors", ("city1",), {"by": "graph", "offset": 2}),
    ("neighbors", ("city1",), {"by": "graph", "types": ["firm", "country"]}),
    ("predict_tail", ({"types": ["city"], "attributes": {}}, "in_country"), {}),
    ("entity", ("city1",), {"embedding": True}),
    ("entities", ("city",), {"k": 3}),
    ("relations", (), {}),
    ("gates", ("person1", "knows"), {"predict": "head"}),
]
EMPTY = (200, {}, {"model": "a", "predictions": []})


@pytest.fixture(params=[Client, AsyncClient])
def call(request):
    """Makes one call on a new client of either kind."""

    def call(url, method, *arguments, client=None, **options):
        async def call_async():
            async with AsyncClient(url, **client or {}) as opened:
                return await getattr(opened, method)(*arguments, **options)

        if request.param is AsyncClient:
            return asyncio.run(call_async())
        with Client(url, **client or {}) as opened:
            return getattr(opened, method)(*arguments, **options)

    return call


@pytest.fixture
def scripted():
    """A server that gives the answers in its `script` in turn, and keeps each request's headers."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            server.received.append(self.headers)
            status, headers, body = server.script.pop(0)
            self.send_response_only(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.received = f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def sleeps(monkeypatch):
    asked = []

    async def sleep(seconds):
        asked.append(seconds)

    monkeypatch.setattr("mckgc.service.client.time", type("time", (), {"sleep": asked.append}))
    monkeypatch.setattr("mckgc.service.client.asyncio", type("asyncio", (), {"sleep": sleep}))
    return asked


def failure(status, code, **headers):
    return (
        status,
        {name.replace("_", "-"): value for name, value in headers.items()},
        {"error": {"code": code, "message": "no"}},
    )


@pytest.mark.parametrize(("method", "arguments", "options"), CALLS)
def test_a_client_returns_what_the_predictor_does(server, predictor, call, method, arguments, options):
    served, expected = (
        call(server.url, method, *arguments, **options),
        getattr(predictor, method)(*arguments, **options),
    )
    assert type(served) is type(expected)
    assert served.model_dump() == about(expected.model_dump())


def test_info_adds_the_services_limits(server, predictor, call):
    served, own = call(server.url, "info"), predictor.info()
    assert served.model_copy(update={"limits": own.limits}) == own
    assert served.limits.items() > own.limits.items()


@pytest.mark.parametrize("client", [Client, AsyncClient])
def test_a_client_has_the_predictors_methods_and_parameters(client):
    def parameters(method):
        return [(p.name, p.kind, p.default) for p in inspect.signature(method).parameters.values()]

    for name in {name for name in vars(Predictor) if not name.startswith("_")} - {"load", "answer"}:
        assert parameters(getattr(client, name)) == parameters(getattr(Predictor, name)), name


def test_mistakes_raise_the_predictors_errors(server, call):
    with pytest.raises(UnknownEntityError, match="persn1"):
        call(server.url, "predict_tail", "persn1", "knows")
    for arguments, options in ((("person1", "knows"), {"k": 0}), ((7, "knows"), {}), (("\ud800", "knows"), {})):
        with pytest.raises(InvalidRequestError):
            call(server.url, "predict_tail", *arguments, **options)


def test_batches_past_the_limits_are_split_and_keep_their_order(server, predictor, call):
    triples = [(f"person{number % 7}", "lives_in", f"city{number % 30}") for number in range(MAX_BATCH + 5)]
    assert call(server.url, "score", iter(triples)).model_dump() == about(predictor.score(triples))

    queries = [{"head": head, "relation": relation, "k": 1} for head, relation, _ in triples]
    for position in range(10):
        queries[position] |= {"exclude": ["x" * 2_000] * 450}
    served = call(server.url, "predict_batch", queries)
    assert served.model_dump() == about(predictor.predict_batch(queries).model_dump())


def test_a_split_batch_is_never_half_from_one_model_and_half_from_another(scripted, call):
    def part(model):
        return 200, {}, {"model": model, "results": [{"score": ord(model), "probability": 0, "known": False}]}

    scripted.script = [part(model) for model in "abbb"]
    scores = call(scripted.url, "score", [("h", "r", "t")] * (MAX_BATCH + 1))
    assert (scores.model, [each.score for each in scores.results]) == ("b", [ord("b")] * 2)


def test_retries_wait_as_long_as_the_server_asks(scripted, call, sleeps):
    soon = format_datetime(datetime.now(UTC) + timedelta(seconds=50), usegmt=True)
    scripted.script = [failure(429, "overloaded", retry_after="7"), failure(503, "not_ready", retry_after=soon)]
    scripted.script += [(502, {"retry-after": "soon"}, "<html>"), EMPTY]
    assert call(scripted.url, "predict_tail", "h", "r", client={"api_key": "key"}).model == "a"
    assert 7 <= sleeps[0] < 8
    assert 20 < sleeps[1] < 51
    assert 0 < sleeps[2] < 1
    assert {headers["authorization"] for headers in scripted.received} == {"Bearer key"}


def test_retries_run_out_and_other_errors_get_none(scripted, call, sleeps):
    scripted.script = [failure(429, "overloaded")] * 3 + [failure(401, "unauthorized"), (200, {}, "<html>")]
    for error in (OverloadedError, UnauthorizedError, UnreachableError):
        with pytest.raises(error):
            call(scripted.url, "predict_tail", "h", "r", client={"retries": 2})
    assert (len(sleeps), scripted.script) == (2, [])


def test_no_server_and_a_silent_one_raise_a_typed_error(call, sleeps):
    with pytest.raises(UnreachableError):
        call(f"http://127.0.0.1:{free_port()}", "info")
    assert len(sleeps) == 3
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(UnreachableError, match="Timeout"):
        call(f"http://127.0.0.1:{silent.getsockname()[1]}", "info", client={"timeout": 0.05, "retries": 0})


def test_importing_the_client_loads_neither_torch_nor_the_server():
    code = "import sys, mckgc.service; print(*{'torch', 'fastapi', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""


def test_a_batch_that_asks_for_more_answers_than_one_request_may_is_sent_in_parts(server):
    queries = [{"head": "person1", "relation": "knows", "k": 1000, "candidates": ["city1"]}] * 300
    before = server.metric("mckgc_requests_total", route="/predict/batch")
    with Client(server.url) as client:
        assert [len(result.predictions) for result in client.predict_batch(queries).results] == [1] * 300
    assert server.metric("mckgc_requests_total", route="/predict/batch") == before + 2
