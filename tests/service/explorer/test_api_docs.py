"""The API page, whose examples come from the bundle that is served."""

import json
from urllib.parse import quote

import httpx
import pytest
from balancer import balancer
from browsers import watching
from exploring import KEY, button
from graphs import write_rows
from playwright.sync_api import expect
from servers import require

from mckgc.cli.demo import GRAPH
from mckgc.model import Predictor
from mckgc.service.api_docs.examples import choose_examples
from mckgc.service.routes import BATCH, ENTITY, ROUTES, SCORE, TAIL


def answers_to_examples(server):
    """Each route's examples, sent as the document gives them."""
    paths = server.http.get("/openapi.json").json()["paths"]
    for route in ROUTES:
        operation = paths[route.path][route.method.lower()]
        if route.method == "POST":
            examples = operation["requestBody"]["content"]["application/json"]["examples"]
            assert examples
            responses = [server.http.post(route.path, json=each["value"]) for each in examples.values()]
        else:
            given = {each["name"]: each["example"] for each in operation["parameters"] if "example" in each}
            path = route.path.format(id=quote(given.pop("id"), safe="")) if "{" in route.path else route.path
            responses = [server.http.get(path, params=given)]
        yield from (response.raise_for_status().json() for response in responses)


@pytest.mark.parametrize("served", ["demo", "keyed"])
def test_every_example_runs_and_its_first_answer_is_likely(request, served):
    for answer in answers_to_examples(request.getfixturevalue(served)):
        for result in answer.get("results", [answer]):
            assert [] not in result.values()
            assert "error" not in result
            assert result.get("predictions", [result])[0].get("probability", 1) >= 0.5


def test_the_demos_examples_say_rightly_whether_their_fact_is_missing(demo):
    content = demo.http.get("/openapi.json").json()["paths"][SCORE.path]["post"]["requestBody"]["content"]
    [(title, example)] = content["application/json"]["examples"].items()
    [fact] = example["value"]["triples"]
    is_known = "\t".join(fact.values()) in (GRAPH / "triples.tsv").read_text("utf-8").splitlines()
    assert title == ("A known fact" if is_known else "A missing fact")


def test_a_graph_with_nothing_to_predict_shows_a_known_fact(train_quickly, tmp_path):
    write_rows(tmp_path / "triples.tsv", [("a/1", "knows", "b"), ("b", "knows", "a/1")])
    predictor = Predictor.load(train_quickly(tmp_path))
    results = predictor.predict_batch(choose_examples(predictor)[BATCH]["A known fact"]["queries"]).results
    assert [(each[0].id, each[0].known) for each in results] == [("b", True), ("a/1", True), ("knows", True)]


def test_without_a_key_the_document_tells_nothing_of_the_graph(keyed):
    illustrated = keyed.http.get("/openapi.json").json()
    id_ = illustrated["paths"][ENTITY.path]["get"]["parameters"][0]["example"]
    for headers in ({}, {"x-api-key": "wrong"}):
        document = httpx.get(f"{keyed.url}/openapi.json", headers=headers, trust_env=False).json()
        assert document["paths"].keys() == illustrated["paths"].keys()
        assert json.dumps(id_) not in json.dumps(document)


def test_execute_works_as_the_page_stands_once_authorized_and_under_a_prefix(blank_page, keyed, tmp_path):
    require("nginx")
    with balancer(tmp_path, [keyed.port], prefix="/mckgc") as url, watching(blank_page, f"{url}/") as page:
        page.goto(f"{url}/docs")
        expect(page.locator(".opblock")).to_have_count(len(keyed.http.get("/openapi.json").json()["paths"]))
        button(page, "Authorize").click()
        page.locator(".modal-ux input").first.fill(KEY)
        with page.expect_response("**/openapi.json"):
            page.keyboard.press("Enter")
        page.locator(".close-modal").click()
        for route in (TAIL, ENTITY):
            operation = page.locator(".opblock", has_text=route.summary)
            operation.get_by_text(route.summary).click()
            button(operation, "Try it out").click()
            with page.expect_response(f"{url}{route.path}*") as answered:
                button(operation, "Execute").click()
            assert answered.value.status == 200, answered.value.text()
