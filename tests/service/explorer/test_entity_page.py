"""Finding an entity, and what its page shows and says."""

from itertools import product

import polars as pl
import pytest
from exploring import address_of, button, card, expect_entities, predicted, relation_list, visit
from playwright.sync_api import expect

from mckgc.cli.demo import GRAPH
from mckgc.service import Client


def tab_to(page, target):
    for _ in range(40):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            return
    pytest.fail(f"the keyboard does not reach {target}")


def test_a_search_leads_to_the_entitys_picture_text_and_facts(page, demo):
    visit(page, demo)
    page.get_by_role("combobox", name="Search entities").fill("portug")
    page.get_by_role("option", name="Portugal").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Portugal")
    expect(page.locator(".profile")).to_contain_text("Its capital is Lisbon.")
    page.locator(".profile img").evaluate("image => image.decode()")
    card(page, "Known facts").get_by_role("link", name="Spain").click()
    expect(page).to_have_title("Spain · MCKGC")
    page.go_back()
    expect(page).to_have_title("Portugal · MCKGC")


def test_predictions_bars_gates_and_similar_entities_are_the_services(page, demo):
    visit(page, demo, id="peru", relation="currency", predict="tail")
    relation_list(page).select_option("borders")
    button(page, "Swap ends").click()
    query = {"tail": "peru", "relation": "borders", "k": 5}
    predictions = demo.http.post("/predict/head", json=query).json()["predictions"]
    expect_entities(page.locator(".predictions summary"), predictions)
    bars = page.locator(".predictions .meter span").evaluate_all("bars => bars.map(bar => bar.style.width)")
    shares = [float(width.removesuffix("%")) / 100 for width in bars]
    assert shares == pytest.approx([prediction["probability"] for prediction in predictions], abs=1e-4)

    gates = demo.http.get("/gates", params={"id": "peru", "relation": "borders", "predict": "head"}).json()
    expect(page.locator(".gates .figure")).to_have_text([f"{share:.0%}" for share in gates["spaces"].values()])
    similar = demo.http.get("/neighbors", params={"id": "peru", "k": 6}).json()["neighbors"]
    expect_entities(card(page, "Similar entities").get_by_role("link"), similar)

    page.reload()
    expect_entities(page.locator(".predictions summary"), predictions)
    page.get_by_label("Show known facts").check()
    expect(page.locator(".predictions summary").first).to_contain_text("known")


def test_evidence_is_drawn_with_its_facts_entities_and_directions(page, demo):
    visit(page, demo, id="austria", relation="currency", open="euro")
    query = {"head": "austria", "relation": "currency", "explain": True}
    facts = demo.http.post("/predict/tail", json=query).json()["predictions"][0]["evidence"][0]["facts"]
    graph = page.locator("details[open] .graph")
    expect(graph.locator(".answer text")).to_have_text("Euro")
    # Each line as the names of the nodes on which it starts and ends.
    arrows = graph.evaluate("""graph => {
        const nodeAt = ({x, y}) => [...graph.querySelectorAll(".node")].find((node) => {
            const box = node.getBBox();
            return Math.abs(x - box.x - box.width / 2) < box.width / 2 + 1
                && Math.abs(y - box.y - box.height / 2) < box.height / 2 + 1;
        }).querySelector("title").textContent;
        return [...graph.querySelectorAll(".edge path")]
            .map((line) => [0, line.getTotalLength()].map((length) => nodeAt(line.getPointAtLength(length))));
    }""")
    drawn = [["Austria", "Euro"], *([fact["head_label"], fact["tail_label"]] for fact in facts)]
    assert sorted(arrows[: len(drawn)]) == sorted(drawn)


def test_the_keyboard_alone_finds_an_entity_and_opens_a_prediction(page, demo):
    visit(page, demo)
    expect(page.get_by_role("heading", level=1)).to_be_focused()
    page.keyboard.type("/austri")
    matches = [each["label"] for each in demo.http.get("/entities", params={"q": "austri"}).json()["entities"]]
    expect(page.get_by_role("option").locator(".name:first-child")).to_have_text(matches)
    for key in ("ArrowDown", "ArrowUp", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("heading", name="Austria")).to_be_focused()

    tab_to(page, page.locator(".predictions summary").nth(1))
    page.keyboard.press("Enter")
    expect(page.locator(".predictions details").nth(1).locator(".evidence")).to_be_visible()
    more = button(page, "Show more")
    tab_to(page, more)
    page.keyboard.press("Enter")
    expect(predicted(page)).to_have_count(20)
    expect(page.locator(".predictions summary").nth(5)).to_be_focused()


def test_a_page_opens_on_the_question_that_has_a_likely_answer(page, demo):
    visit(page, demo, id="colombia")
    expect(predicted(page).first).to_have_text("Venezuela")
    assert address_of(page) == {"id": "colombia", "relation": "borders", "predict": "tail"}
    expect(page.locator(".verdict")).to_have_count(0)


def test_no_page_of_the_demo_can_open_on_a_false_fact_above_nine_tenths(demo):
    entities = pl.read_csv(GRAPH / "entities.tsv", separator="\t", quote_char=None)
    relations = [each["id"] for each in demo.http.get("/relations").json()["relations"]]
    shown = set()
    with Client(demo.url) as client:
        for members in entities.group_by("type").agg("id")["id"].to_list():
            for given, relation in product(("head", "tail"), relations):
                # A page opens only on a question that applies, which in the demo goes by the entity's type.
                if client.predict_batch([{given: members[0], "relation": relation}]).results[0].applies:
                    queries = [{given: id_, "relation": relation, "k": 5, "min_probability": 0.9} for id_ in members]
                    for id_, answer in zip(members, client.predict_batch(queries).results, strict=True):
                        shown |= {(id_, relation, each.id)[:: 1 if given == "head" else -1] for each in answer}
    true = (GRAPH / "held_out" / "triples.tsv").read_text("utf-8").splitlines()
    assert {"\t".join(fact) for fact in shown} <= set(true)


def test_it_says_when_the_graph_seems_complete_or_the_question_does_not_apply(page, demo):
    verdict = page.locator(".verdict")
    visit(page, demo, id="lisbon")
    expect(verdict).to_have_text("The graph seems complete for Lisbon: no missing fact is likely.")
    visit(page, demo, id="japan", relation="currency")
    expect(verdict).to_have_text("The graph seems complete here: no missing answer is likely.")
    visit(page, demo, id="euro", relation="borders")
    expect(verdict).to_have_text("This question does not apply: no entity like Euro is the head of “borders”.")


def test_the_footnote_says_what_the_probabilities_assume(page, demo):
    visit(page, demo, id="japan", relation="currency")
    footer, share = card(page, "Predictions").locator("footer"), demo.http.get("/info").json()["missing_share"]
    expect(footer).to_contain_text(f"the fact is true. It assumes that the graph lacks about {share:.0%} of the true")
    with page.expect_request(lambda request: (request.post_data_json or {}).get("assume_missing")):
        page.get_by_label("Assume an answer is missing").check()
    expect(footer).to_contain_text("It assumes that the graph lacks an answer to this question.")


def test_namesakes_are_told_apart_wherever_they_are_named(page, demo):
    visit(page, demo)
    page.get_by_role("combobox").fill("Valencia")
    for name in ("Valencia (Spain)", "Valencia (Venezuela)"):
        expect(page.get_by_role("option", name=name)).to_be_visible()
    page.get_by_role("option", name="Valencia (Spain)").click()
    expect(page).to_have_title("Valencia (Spain) · MCKGC")
    visit(page, demo, id="spain", relation="located_in", predict="head", known=1, k=20)
    for title in ("Predictions", "Known facts"):
        expect(card(page, title)).to_contain_text("Valencia (Spain)")
