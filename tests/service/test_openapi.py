import re
import subprocess
import sys

from balancer import balancer
from browsers import running_chromium, watched_page
from servers import require

from mckgc.service.routes import ROUTES

EXAMPLE_IDS = {"lisbon": "person1", "portugal": "city1", "located_in": "lives_in", "capital": "knows"}


def test_schemathesis_finds_no_500_and_no_breach_of_the_schema(server, tmp_path):
    # The examples get this graph's ids, so that they reach the model and its answers are checked too.
    document = re.sub("|".join(EXAMPLE_IDS), lambda id_: EXAMPLE_IDS[id_[0]], server.http.get("/openapi.json").text)
    (tmp_path / "openapi.json").write_text(document, "utf-8")
    options = [
        f"--url={server.url}",
        "--seed=0",
        "--max-examples=10",
        "--phases=examples,coverage,fuzzing",
        "--suppress-health-check=all",
        "--checks=all",
        # The schema cannot know the graph's ids or encoders, and this server has no keys.
        "--exclude-checks=positive_data_acceptance,ignored_auth",
    ]
    command = [sys.executable, "-m", "schemathesis.cli", "run", "openapi.json", *options]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert all(server.metric("mckgc_requests_total", route=route.path, status="200") for route in ROUTES)


def test_every_route_is_described_with_examples(server):
    document = server.http.get("/openapi.json").json()
    operating = {"/health", "/ready", "/info", "/metrics", "/admin/reload"}
    assert set(document["paths"]) == {route.path for route in ROUTES} | operating
    schemas = document["components"]["schemas"]
    assert all(schemas[route.request.__name__]["examples"] for route in ROUTES if route.method == "POST")


def test_the_docs_page_draws_every_route_with_nothing_from_elsewhere(server):
    with running_chromium() as browser, watched_page(browser, server.url) as page:
        page.goto(f"{server.url}/docs")
        page.get_by_text(ROUTES[0].summary).click()
        page.get_by_text('"located_in"').first.wait_for()
        assert page.locator(".opblock").count() == len(server.http.get("/openapi.json").json()["paths"])


def test_the_docs_page_draws_and_calls_the_service_under_a_path_prefix(server, tmp_path):
    require("nginx")
    with (
        balancer(tmp_path, [server.port], prefix="/graphs/one") as url,
        running_chromium() as browser,
        watched_page(browser, url) as page,
    ):
        page.goto(f"{url}/docs")
        page.get_by_text("The process is alive").click()
        page.get_by_role("button", name="Try it out").click()
        with page.expect_response(f"{url}/health") as called:
            page.get_by_role("button", name="Execute").click()
        assert called.value.json() == {"status": "ok"}
