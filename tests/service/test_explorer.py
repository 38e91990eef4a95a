"""The explorer and the training report in real Chromium, against real servers."""

import json
import os
import re
import subprocess
from urllib.parse import urlencode

import numpy as np
import pytest
from browsers import running_chromium, watched_page
from demo_model import demo_bundle
from graphs import world, write_rows, write_world
from PIL import Image
from playwright.sync_api import expect
from servers import require, running_server

from mckgc.cli.demo import GRAPH

KEY = "a-key-for-the-explorer"
MARKUP = "<script>alert(1)</script><img src=x onerror=alert(2)>"
ODD_ID = "it's/a #1 & $(echo id) 100% ?x=`y`"
PHONE = {"width": 320, "height": 640}

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with running_chromium() as chromium:
        yield chromium


@pytest.fixture(scope="module")
def demo(browser, tmp_path_factory):
    with running_server(demo_bundle(tmp_path_factory)) as server:
        yield server


@pytest.fixture(scope="module")
def odd_bundle(browser, tmp_path_factory, train_quickly):
    """Markup in every label, type and text, one id that is awkward in a URL or a shell, and no encoders."""
    folder = write_world(tmp_path_factory.mktemp("odd"))
    facts, entities = world()
    described = [
        (id_, kind + MARKUP, f"{label} {MARKUP}", f"{text} {MARKUP}")
        for id_, (kind, label, text, _) in entities.items()
    ]
    write_rows(folder / "entities.tsv", [("id", "type", "label", "text"), *described])
    relations = sorted({relation for _, relation, _ in facts})
    write_rows(folder / "relations.tsv", [("id", "label"), *((id_, id_ + MARKUP) for id_ in relations)])
    with (folder / "train.tsv").open("a", encoding="utf-8") as train:
        train.write(f"{ODD_ID}\tborn_in\tcity0\n")
    return train_quickly(folder)


@pytest.fixture(scope="module")
def keyed(odd_bundle):
    with running_server(odd_bundle, api_keys=KEY) as server:
        yield server


@pytest.fixture
def page(browser, demo):
    with watched_page(browser, demo.url) as page:
        yield page


@pytest.fixture
def keyed_page(browser, keyed):
    with watched_page(browser, keyed.url) as page:
        yield page


def visit(page, server, **address):
    page.goto(f"{server.url}/#{urlencode(address)}")


def enter_key(page, key=KEY):
    page.get_by_label("API key", exact=True).fill(key)
    page.keyboard.press("Enter")


def card(page, title):
    return page.get_by_role("region", name=title)


def predicted(page):
    return page.locator(".predictions summary .name")


def labels(entities):
    return [entity["label"] for entity in entities]


def tab_to(page, target):
    for _ in range(40):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            return
    pytest.fail(f"the keyboard does not reach {target}")


def copied_command(page, subject):
    page.get_by_role("button", name=f"Copy as curl: {subject}").click()
    expect(page.locator("#curl-status")).to_contain_text("Copied")
    page.keyboard.press("Escape")
    return page.evaluate("navigator.clipboard.readText()")


def run_in_shell(command):
    require("curl")
    environment = {"PATH": os.environ["PATH"], "API_KEY": KEY}
    return json.loads(subprocess.run(["sh"], input=command.encode(), env=environment, capture_output=True).stdout)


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
    visit(page, demo, id="peru")
    page.get_by_label("Relation", exact=True).select_option("borders")
    page.get_by_role("button", name="Swap ends").click()
    query = {"tail": "peru", "relation": "borders", "k": 5}
    predictions = demo.http.post("/predict/head", json=query).json()["predictions"]
    expect(predicted(page)).to_have_text(labels(predictions))
    bars = page.locator(".predictions .meter span").evaluate_all("bars => bars.map(bar => bar.style.width)")
    shares = [float(width.removesuffix("%")) / 100 for width in bars]
    assert shares == pytest.approx([prediction["probability"] for prediction in predictions], abs=1e-4)

    gates = demo.http.get("/gates", params={"id": "peru", "relation": "borders", "predict": "head"}).json()
    expect(page.locator(".gates .figure")).to_have_text([f"{share:.0%}" for share in gates["spaces"].values()])
    similar = demo.http.get("/neighbors", params={"id": "peru", "k": 6}).json()["neighbors"]
    expect(card(page, "Similar entities").locator(".name")).to_have_text(labels(similar))

    page.reload()
    expect(predicted(page)).to_have_text(labels(predictions))
    page.get_by_label("Show known facts").check()
    expect(page.locator(".predictions summary").first).to_contain_text("known")


def test_evidence_is_drawn_with_its_facts_entities_and_directions(page, demo):
    visit(page, demo, id="austria", relation="currency")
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
    matches = labels(demo.http.get("/entities", params={"q": "austri"}).json()["entities"])
    expect(page.get_by_role("option").locator(".name:first-child")).to_have_text(matches)
    for key in ("ArrowDown", "ArrowUp", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("heading", name="Austria")).to_be_focused()

    tab_to(page, page.locator(".predictions summary").nth(1))
    page.keyboard.press("Enter")
    expect(page.locator(".evidence").nth(1)).to_be_visible()
    more = page.get_by_role("button", name="Show more")
    tab_to(page, more)
    page.keyboard.press("Enter")
    expect(predicted(page)).to_have_count(20)
    expect(more).to_be_focused()


def test_a_hubs_facts_are_paged(page, demo):
    visit(page, demo, id="english")
    facts = card(page, "Known facts")
    facts.get_by_role("button", name="Next").click()
    second = demo.http.get("/neighbors", params={"id": "english", "by": "graph", "k": 50, "offset": 50}).json()
    expect(facts.get_by_role("link")).to_have_text(labels(second["neighbors"]))


def test_a_slow_answer_never_replaces_a_later_one(page, demo):
    visit(page, demo, id="austria", relation="currency")
    expect(predicted(page).first).to_have_text("Euro")
    held = []
    page.route("**/predict/head", lambda route: held.append(route))
    swap = page.get_by_role("button", name="Swap ends")
    swap.click()
    swap.click()
    expect(card(page, "Predictions").locator(".body")).to_have_attribute("aria-busy", "false")
    with page.expect_request_finished(lambda request: request.url.endswith("/predict/head")):
        held[0].continue_()
    page.evaluate("fetch('health').then((response) => response.text())")
    assert predicted(page).first.text_content() == "Euro"


def test_a_new_entity_is_placed_by_its_text(page, demo):
    visit(page, demo, new="")
    page.get_by_role("button", name="Predict").click()
    expect(page.get_by_role("alert")).to_have_text("Fill in at least one field.")
    page.get_by_label("Name").fill("Coimbra")
    page.get_by_label("Description").fill("A city of about 140,000 people in Portugal.")
    page.get_by_role("button", name="Predict").click()
    page.get_by_label("Relation", exact=True).select_option("located_in")
    expect(predicted(page).first).to_have_text("Portugal")
    expect(page.locator("details[open] .graph .subject text")).to_have_text("Coimbra")


def test_a_large_photograph_is_answered_and_copied_as_a_command_that_runs(page, demo, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (1200, 1600, 3), np.uint8)
    Image.fromarray(noise).save(tmp_path / "photograph.png")
    visit(page, demo, new="")
    picture = page.get_by_label("Picture", exact=True)
    picture.set_input_files(GRAPH / "README.md")
    expect(page.get_by_role("alert")).to_contain_text("README.md is not a picture")
    picture.set_input_files(tmp_path / "photograph.png")
    page.get_by_role("button", name="Predict").click()
    expect(predicted(page)).to_have_count(5)
    answer = run_in_shell(copied_command(page, "Predictions"))
    expect(predicted(page)).to_have_text(labels(answer["predictions"]))


def test_failures_are_told_in_words_and_can_be_retried(page, demo):
    visit(page, demo, id="austira")
    expect(page.get_by_role("alert")).to_contain_text("unknown entity 'austira'; near matches: 'austria'")
    page.route("**/predict/tail", lambda route: route.abort(), times=1)
    visit(page, demo, id="austria", relation="currency")
    expect(card(page, "Predictions")).to_contain_text("The service cannot be reached.")
    page.get_by_role("button", name="Try again").click()
    expect(predicted(page).first).to_have_text("Euro")


def test_it_works_behind_a_proxy_that_adds_a_prefix(browser, demo):
    with watched_page(browser, f"{demo.url}/mckgc/") as page:
        page.route("**/mckgc/**", lambda route: route.continue_(url=route.request.url.replace("/mckgc/", "/")))
        page.goto(f"{demo.url}/mckgc/#id=austria&relation=currency")
        expect(predicted(page).first).to_have_text("Euro")


def test_a_key_is_asked_for_until_it_is_right_and_then_kept(keyed_page, keyed):
    visit(keyed_page, keyed)
    keyed_page.get_by_role("button", name="Cancel").click()
    keyed_page.get_by_role("button", name="Try again").click()
    enter_key(keyed_page, "wrong")
    expect(keyed_page.get_by_text("That key was refused.")).to_be_visible()
    enter_key(keyed_page)
    expect(keyed_page.locator(".hero")).to_be_visible()
    keyed_page.reload()
    expect(keyed_page.locator(".hero")).to_be_visible()


def test_every_copied_command_runs_with_an_awkward_id_and_holds_no_key(keyed_page, keyed):
    visit(keyed_page, keyed, id=ODD_ID, relation="citizen_of")
    enter_key(keyed_page)
    expect(predicted(keyed_page)).to_have_count(5)
    subjects = ["Entity", "Predictions", "Known facts", "Similar entities", "Gate weights"]
    commands = [copied_command(keyed_page, subject) for subject in subjects]
    assert KEY not in "".join(commands)
    entity, predictions, facts, similar, gates = map(run_in_shell, commands)
    assert entity["id"] == ODD_ID
    expect(predicted(keyed_page)).to_have_text(labels(predictions["predictions"]))
    assert [neighbor["id"] for neighbor in facts["neighbors"]] == ["city0"]
    expect(card(keyed_page, "Similar entities").locator(".name")).to_have_text(labels(similar["neighbors"]))
    assert sum(gates["spaces"].values()) == pytest.approx(1, abs=1e-3)


def test_without_encoders_a_new_entity_is_described_by_facts(keyed_page, keyed):
    visit(keyed_page, keyed, new="")
    enter_key(keyed_page)
    keyed_page.get_by_label("Relation of a known fact").select_option("born_in")
    expect(keyed_page.get_by_label("Description")).to_have_count(0)
    keyed_page.get_by_label("Add the other entity").fill("city7")
    keyed_page.keyboard.press("Enter")
    expect(keyed_page.get_by_role("button", name="Remove: born_in")).to_be_visible()
    with keyed_page.expect_response("**/predict/tail") as answered:
        keyed_page.get_by_role("button", name="Predict").click()
    assert answered.value.request.post_data_json["head"] == {"facts": [{"relation": "born_in", "tail": "city7"}]}
    expect(predicted(keyed_page)).to_have_text(labels(answered.value.json()["predictions"]))


def assert_markup_is_text_and_fits(page):
    assert MARKUP in page.locator("main").text_content()
    assert page.locator("body script, img[src=x]").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_markup_in_labels_stays_text_and_fits_a_phone(keyed_page, keyed):
    keyed_page.set_viewport_size(PHONE)
    visit(keyed_page, keyed)
    enter_key(keyed_page)
    expect(card(keyed_page, "Start from an entity").get_by_role("link")).to_have_count(10)
    keyed_page.get_by_role("combobox").fill("<script>")
    expect(keyed_page.get_by_role("option").first).to_contain_text(MARKUP)
    assert_markup_is_text_and_fits(keyed_page)

    visit(keyed_page, keyed, id=ODD_ID, relation="citizen_of")
    expect(keyed_page.locator("details[open] .graph .answer title")).to_contain_text(MARKUP)
    assert_markup_is_text_and_fits(keyed_page)

    visit(keyed_page, keyed, id="person0")
    expect(keyed_page).to_have_title(re.compile(re.escape(MARKUP)))
    expect(predicted(keyed_page)).to_have_count(5)
    assert_markup_is_text_and_fits(keyed_page)

    visit(keyed_page, keyed, new="")
    expect(keyed_page.get_by_role("button", name="Predict")).to_be_visible()
    assert_markup_is_text_and_fits(keyed_page)

    visit(keyed_page, keyed, id=MARKUP)
    expect(keyed_page.get_by_role("alert")).to_be_visible()
    assert_markup_is_text_and_fits(keyed_page)


def test_markup_in_the_training_report_stays_text_and_fits_a_phone(browser, odd_bundle):
    report = (odd_bundle / "report.html").as_uri()
    with watched_page(browser, report) as page:
        page.set_viewport_size(PHONE)
        page.goto(report)
        expect(page.get_by_role("img", name="Training loss by epoch")).to_be_visible()
        assert_markup_is_text_and_fits(page)
