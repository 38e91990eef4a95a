"""Starting, reloading and stopping real servers, with one worker and with two."""

import json
import os
import shutil
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPResponse

import httpx
import psutil
import pytest
from answers import about, refusal
from servers import point, running_server, wait_for

from mckgc.model import Predictor
from mckgc.model.errors import BundleError, SettingsError
from mckgc.service.server import serve
from mckgc.service.settings import ServeSettings

QUERY = {"head": "person1", "relation": "knows"}
KEYS = {"api_keys": "first-secret,second-secret", "admin_key": "admin-secret"}
ADMIN = {"authorization": "Bearer admin-secret"}
NEW_CONNECTION = {"connection": "close"}


@pytest.fixture(scope="module")
def other_predictor(other_bundle):
    return Predictor.load(other_bundle)


@pytest.fixture(scope="module", params=[1, 2], ids=["one worker", "two workers"])
def _live(request, bundle, redis, tmp_path_factory):
    link = point(tmp_path_factory.mktemp("served") / "current", bundle)
    with running_server(link, workers=request.param, redis_url=redis.url, **KEYS) as server:
        server.link, server.workers = link, request.param
        yield server


@pytest.fixture
def live(_live, bundle):
    """Serving `bundle` again after each test."""
    yield _live
    if _live.process.poll() is None and _live.link.resolve() != bundle.resolve():
        switch(_live, bundle).raise_for_status()


def switch(server, bundle):
    point(server.link, bundle)
    return server.http.post("/admin/reload", headers=ADMIN)


def workers_of(server):
    children = psutil.Process(server.process.pid).children()
    return [child for child in children if "spawn_main" in " ".join(child.cmdline())]


def test_keys_are_checked_before_the_cache(live):
    assert live.http.post("/predict/tail", json=QUERY).status_code == 200
    with httpx.Client(base_url=live.url, trust_env=False) as stranger:

        def ask(**headers):
            return stranger.post("/predict/tail", json=QUERY, headers=headers)

        assert ask(authorization="bearer second-secret").status_code == 200
        for wrong in ("", "Bearer", "Bearer first", "Bearer first-secret2", "first-secret", "Bearer admin-secret"):
            assert refusal(ask(authorization=wrong)) == (401, "unauthorized")
        assert refusal(ask(authorization=b"Bearer \xff")) == (401, "unauthorized")
        assert ask().headers["www-authenticate"] == "Bearer"


def test_only_probes_and_static_pages_are_open(live):
    with httpx.Client(base_url=live.url, trust_env=False) as stranger:
        for path, operations in stranger.get("/openapi.json").json()["paths"].items():
            [method] = operations
            expected = 200 if path in ("/health", "/ready") else 401
            assert stranger.request(method, path).status_code == expected, path
        assert {stranger.get(path).status_code for path in ("/", "/explorer/index.html", "/docs")} == {200}


def test_an_api_key_cannot_reload_and_no_key_is_logged(live):
    assert refusal(live.http.post("/admin/reload")) == (401, "unauthorized")
    last = live.http.get("/entities?key=first-secret", headers=ADMIN).headers["x-request-id"]
    wait_for(lambda: last in live.log_file.read_text())
    assert "secret" not in live.log_file.read_text() + live.http.get("/info").text


def test_metrics_add_up_over_workers(live):
    def counts():
        route = {"route": "/predict/relation"}
        return [
            live.metric("mckgc_requests_total", status="200", **route),
            live.metric("mckgc_requests_total", status="422", **route),
            live.metric("mckgc_request_seconds_count", **route),
            live.metric("mckgc_cache_lookups_total"),
        ]

    def ask(number):
        body = {"head": "person1", "tail": "city1", "k": number}
        return live.http.post("/predict/relation", json=body, headers=NEW_CONNECTION)

    expected = [before + more for before, more in zip(counts(), (39, 1, 40, 39), strict=True)]
    # With one worker stopped at a time, each is certain to take some.
    turns = workers_of(live) or [None, None]
    for paused, numbers in zip(turns, (range(20), range(20, 40)), strict=True):
        live.http.get("/health", headers=NEW_CONNECTION)
        if paused:
            paused.suspend()
        try:
            for number in numbers:
                ask(number)
        finally:
            if paused:
                paused.resume()
    wait_for(lambda: counts() == expected, 10)


def test_a_reload_leaves_no_stale_answer_in_any_worker_or_cache(live, other_bundle, predictor, other_predictor):
    def answers():
        return [live.http.post("/predict/tail", json=QUERY, headers=NEW_CONNECTION).json() for _ in range(20)]

    assert answers() == [about(predictor.predict_tail(**QUERY))] * 20
    assert switch(live, other_bundle).json()["model"] == other_predictor.version
    assert live.metric("mckgc_model_workers", version=other_predictor.version) == live.workers
    assert answers() == [about(other_predictor.predict_tail(**QUERY))] * 20


def test_each_call_during_a_sighup_reload_is_answered_wholly_by_one_model(
    live, other_bundle, predictor, other_predictor
):
    finished = threading.Event()

    def batch(number):
        return [{"head": f"person{number}", "relation": relation} for relation in ("knows", "lives_in")]

    def keep_asking(number):
        path, body = (
            ("/predict/tail", batch(number)[0]) if number % 4 else ("/predict/batch", {"queries": batch(number)})
        )
        seen, last_round = set(), False
        while not last_round:
            last_round = finished.wait(0.05)
            seen.add(live.http.post(path, json=body).raise_for_status().content)
        return seen

    with ThreadPoolExecutor(64) as pool:
        calls = [pool.submit(keep_asking, number) for number in range(64)]
        try:
            point(live.link, other_bundle)
            live.process.send_signal(signal.SIGHUP)
            wait_for(lambda: live.metric("mckgc_model_workers", version=other_predictor.version) == live.workers)
        finally:
            finished.set()
    models = {each.version: each for each in (predictor, other_predictor)}
    for number, call in enumerate(calls):
        answers = [json.loads(content) for content in call.result()]
        assert other_predictor.version in {answer["model"] for answer in answers}
        for answer in answers:
            expected = models[answer["model"]].predict_batch(batch(number))
            assert answer == about(expected.results[0] if number % 4 else expected)


def test_a_bad_bundle_is_refused_by_name_and_the_old_model_serves_on(live, other_bundle, predictor, tmp_path):
    damaged = shutil.copytree(other_bundle, tmp_path / "damaged")
    os.truncate(damaged / "entities.safetensors", 100)
    response = switch(live, damaged)
    assert refusal(response) == (422, "bad_bundle")
    assert "entities.safetensors" in response.text
    assert live.http.get("/ready").json()["model"] == predictor.version
    served = live.http.post("/predict/tail", json=QUERY | {"k": 23})
    assert served.json() == about(predictor.predict_tail(**QUERY, k=23))


def test_a_killed_worker_is_replaced_and_all_end_on_one_model(live, other_bundle, other_predictor):
    if live.workers == 1:
        assert not workers_of(live)
        return
    answered = live.metric("mckgc_requests_total")
    live.http.get("/health", headers=NEW_CONNECTION)
    point(live.link, other_bundle)
    victim = workers_of(live)[0]
    victim.kill()
    wait_for(lambda: live.logged("A worker died"))

    def replaced():
        assert live.http.post("/predict/tail", json=QUERY, headers=NEW_CONNECTION).status_code == 200
        return live.metric("mckgc_model_workers", version=other_predictor.version) == 2

    wait_for(replaced, 120)
    assert live.metric("mckgc_requests_total") > answered


def test_sigterm_finishes_a_request_under_way_then_exits_cleanly(live, predictor):
    """Last of the tests that share this server."""

    def port_is_closed():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", live.port)) != 0

    body, workers = json.dumps(QUERY | {"k": 29}).encode(), workers_of(live)
    with socket.create_connection(("127.0.0.1", live.port), timeout=60) as connection:
        headers = b"Host: x\r\nX-API-Key: first-secret\r\nExpect: 100-continue\r\nContent-Length: %d" % len(body)
        connection.sendall(b"POST /predict/tail HTTP/1.1\r\n%s\r\n\r\n" % headers)
        assert b"100 Continue" in connection.recv(4096)
        live.process.terminate()
        wait_for(port_is_closed)
        connection.sendall(body)
        with HTTPResponse(connection) as response:
            response.begin()
            assert json.load(response) == about(predictor.predict_tail(**QUERY, k=29))
    assert live.process.wait(60) == 0
    assert not any(worker.is_running() for worker in workers)


def test_it_is_alive_but_not_ready_while_loading_and_a_failed_load_ends_it(bundle, tmp_path):
    slow = shutil.copytree(bundle, tmp_path / "slow")
    # Reading a pipe blocks until the test writes to it.
    (slow / "model.json").unlink()
    os.mkfifo(slow / "model.json")
    with running_server(slow, ready=False) as server:
        assert server.http.get("/health").status_code == 200
        for response in (server.http.get("/ready"), server.http.get("/info"), server.http.post("/score", json={})):
            assert refusal(response) == (503, "not_ready")
            assert response.headers["retry-after"] == "1"
        (slow / "model.json").write_text("damaged")
        assert server.process.wait(60) != 0
        assert "model.json" in server.log_file.read_text()
        assert "Traceback" not in server.log_file.read_text()


@pytest.mark.parametrize("workers", [1, 2])
def test_sigterm_does_not_wait_for_a_load_that_hangs(bundle, tmp_path, workers):
    stalled = shutil.copytree(bundle, tmp_path / "stalled")
    (stalled / "model.json").unlink()
    os.mkfifo(stalled / "model.json")
    # Opening a pipe for writing waits for its reader, which then waits for what is never written.
    with (
        running_server(stalled, ready=False, workers=workers, drain_timeout=600) as server,
        (stalled / "model.json").open("wb"),
    ):
        server.process.terminate()
        assert server.process.wait(60) == 0


def test_workers_that_cannot_load_end_the_server_with_the_cause(bundle, tmp_path):
    damaged = shutil.copytree(bundle, tmp_path / "damaged")
    os.truncate(damaged / "graph.safetensors", 100)
    with running_server(damaged, ready=False, workers=2) as server:
        assert server.process.wait(120) != 0
        assert "graph.safetensors" in server.log_file.read_text()
        assert "Traceback" not in server.log_file.read_text()


def test_a_port_in_use_or_a_missing_bundle_is_a_plain_error(bundle, tmp_path):
    with pytest.raises(BundleError, match="not a bundle"):
        serve(ServeSettings(bundle=tmp_path, port=0))
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(SettingsError, match="in use"):
        serve(ServeSettings(bundle=bundle, port=taken.getsockname()[1]))
