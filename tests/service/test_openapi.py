import subprocess
import sys

from mckgc.service.routes import ROUTES


def test_schemathesis_finds_no_500_and_no_breach_of_the_schema(server, tmp_path):
    (tmp_path / "openapi.json").write_text(server.http.get("/openapi.json").text, "utf-8")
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


def test_every_route_is_described(server):
    operating = {"/health", "/ready", "/info", "/metrics", "/admin/reload"}
    assert set(server.http.get("/openapi.json").json()["paths"]) == {route.path for route in ROUTES} | operating
