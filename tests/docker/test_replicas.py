"""Two real replicas behind real nginx, and the images' own scripts, on loopback."""

import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from balancer import balancer
from servers import point, require, running_server, wait_for

from mckgc.model.bundle.manifest import read_manifest

DOCKER = Path(__file__).parents[2] / "docker"
KEY = "a-key"
CALLERS = 8


def run_script(name, **variables):
    environment = os.environ | {"no_proxy": "127.0.0.1"} | variables
    return subprocess.run([sys.executable, DOCKER / name], env=environment, capture_output=True, text=True)


@pytest.fixture(scope="module")
def stack(bundle, tmp_path_factory):
    require("nginx")
    folder = tmp_path_factory.mktemp("replicas")
    link = point(folder / "current", bundle)
    settings = {"api_keys": KEY, "admin_key": "an-admin-key", "watch": True, "cache_mb": 0}
    with ExitStack() as running:
        replicas = [running.enter_context(running_server(link, ready=False, **settings)) for _ in range(2)]
        for replica in replicas:
            replica.wait_until_ready()
        url = running.enter_context(balancer(folder, [replica.port for replica in replicas]))
        http = running.enter_context(
            httpx.Client(base_url=url, headers={"x-api-key": KEY}, timeout=60, trust_env=False)
        )
        yield SimpleNamespace(replicas=replicas, url=url, http=http, link=link)


def test_another_application_gets_predictions(stack):
    result = run_script("example_app.py", API_URL=stack.url, API_KEY=KEY)
    assert result.returncode == 0, result.stderr
    assert len(result.stdout.splitlines()) == 4


def test_an_id_keeps_its_slashes_and_escapes_through_nginx(stack):
    response = stack.http.get("/entity/%2Fm%2F%2FA%2520B/neighbors")
    assert response.status_code == 404
    assert "'/m//A%20B'" in response.json()["error"]["message"]


def test_a_probe_in_http_1_0_needs_no_host(stack):
    with socket.create_connection(("127.0.0.1", httpx.URL(stack.url).port), timeout=30) as connection:
        connection.sendall(b"GET /ready HTTP/1.0\r\n\r\n")
        assert connection.recv(4096).startswith(b"HTTP/1.1 200")


def test_a_reload_that_would_reach_one_replica_is_refused(stack):
    response = stack.http.post("/admin/reload", headers={"x-api-key": "an-admin-key"})
    assert response.status_code == 404
    assert "each replica" in response.json()["error"]["message"]


def test_every_replica_follows_a_replaced_bundle(stack, bundle, other_bundle):
    for replacement in (other_bundle, bundle):
        point(stack.link, replacement)
        wanted = {read_manifest(replacement).version}
        wait_for(lambda wanted=wanted: {it.http.get("/info").json()["model"] for it in stack.replicas} == wanted)
        assert {stack.http.get("/info").json()["model"]} == wanted


# This one ends the replicas, so it comes last.
def test_killing_a_replica_under_load_fails_no_request(stack, predictor):
    ids, relations = predictor.vocabulary.entities.ids, predictor.vocabulary.relations.ids
    queries = [{"head": ids[h], "relation": relations[r], "k": 3} for h, r, _ in predictor.triples[::40]]
    expected = [[one.id for one in predictor.predict_tail(**query)] for query in queries]
    answered, done = [], threading.Event()

    def call(first):
        for number in range(first, 100_000, CALLERS):
            if done.is_set():
                break
            response = stack.http.post("/predict/tail", json=queries[number % len(queries)])
            found = [one["id"] for one in response.json().get("predictions", [])]
            answered.append((response.status_code, found == expected[number % len(queries)]))

    victim, survivor = stack.replicas
    assert run_script("healthcheck.py", MCKGC_PORT=str(victim.port)).returncode == 0
    with ThreadPoolExecutor(CALLERS) as pool:
        callers = [pool.submit(call, first) for first in range(CALLERS)]
        try:
            wait_for(lambda: all(it.metric("mckgc_cache_lookups_total") > 100 for it in stack.replicas))
            victim.process.kill()
            before = len(answered)
            wait_for(lambda: len(answered) > before + 400)
        finally:
            done.set()
        for caller in callers:
            caller.result()
    assert set(answered) == {(200, True)}
    assert "no answer" in run_script("healthcheck.py", MCKGC_PORT=str(victim.port)).stderr

    survivor.process.kill()
    survivor.process.wait()
    response = stack.http.post("/predict/tail", json=queries[0])
    assert (response.status_code, response.json()["error"]["code"]) == (503, "not_ready")
    assert response.headers["retry-after"] == "1"
