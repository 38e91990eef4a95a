"""The address and the browser's history hold the view."""

import pytest
from exploring import (
    address_of,
    button,
    card,
    expect_answer,
    expect_entities,
    hold,
    predicted,
    relation_list,
    release,
    visit,
    wait_until_held,
)
from playwright.sync_api import expect
from servers import wait_for

SPAIN = {"id": "spain", "relation": "located_in", "predict": "head"}


def expect_scroll(page, position):
    wait_for(lambda: abs(page.evaluate("scrollY") - position) < 2, 20)


def test_back_a_reload_and_a_pasted_address_give_the_same_view(page, demo):
    query = {"tail": "spain", "relation": "located_in", "exclude_known": False, "k": 20}
    answer = demo.http.post("/predict/head", json=query).json()

    def expect_view():
        expect_answer(page, answer)
        expect(page.get_by_label("Show known facts")).to_be_checked()
        expect(page.locator("details[open] .name")).to_have_text(["Madrid"])

    page.set_viewport_size({"width": 1024, "height": 400})
    visit(page, demo, **SPAIN, open="")
    page.get_by_label("Show known facts").check()
    expect(page.locator("summary").first).to_contain_text("known")
    button(page, "Show more").click()
    expect(predicted(page)).to_have_count(20)
    page.locator("summary", has_text="Madrid").click()
    link = page.locator("details[open] p").get_by_role("link", name="Madrid")
    link.evaluate("link => link.scrollIntoView({block: 'center'})")
    position, address = page.evaluate("scrollY"), page.url
    assert position > 100
    link.click()
    expect(page).to_have_title("Madrid · MCKGC")
    expect_scroll(page, 0)
    for come_back in (page.go_back, page.reload):
        come_back()
        expect_view()
        expect_scroll(page, position)
    page.goto("about:blank")
    page.goto(address)
    expect_view()


def test_back_and_forward_step_through_the_questions(page, demo):
    visit(page, demo, id="peru", relation="borders")
    relation_list(page).select_option("currency")
    button(page, "Swap ends").click()
    for step, relation, first_slot in (
        (page.go_back, "currency", "Peru"),
        (page.go_back, "borders", "Peru"),
        (page.go_forward, "currency", "Peru"),
        (page.go_forward, "currency", "?"),
    ):
        step()
        expect(relation_list(page)).to_have_value(relation)
        expect(page.locator(".slot").first).to_have_text(first_slot)


def test_the_page_of_a_hubs_facts_is_kept(page, demo):
    second = demo.http.get("/neighbors", params={"id": "english", "by": "graph", "k": 50, "offset": 50}).json()
    visit(page, demo, id="english")
    links = card(page, "Known facts").get_by_role("link")
    button(page, "Next").click()
    expect_entities(links, second["neighbors"])
    links.first.click()
    expect(page).not_to_have_title("English · MCKGC")
    page.go_back()
    expect_entities(links, second["neighbors"])


def test_show_more_adds_rows_where_the_reader_is_and_leaves_the_open_ones(page, demo):
    visit(page, demo, id="peru", relation="borders", open="")
    page.locator("summary").nth(2).click()
    expect(page.locator("details[open] svg").first).to_be_visible()
    button(page, "Show more").scroll_into_view_if_needed()
    position = page.evaluate("scrollY")
    button(page, "Show more").click()
    expect(predicted(page)).to_have_count(20)
    expect(predicted(page).nth(5)).to_be_in_viewport()
    assert page.evaluate("scrollY") == position
    assert page.locator("details").evaluate_all("all => all.flatMap((it, row) => it.open ? [row] : [])") == [2]


def test_a_slow_answer_never_replaces_a_later_one(page, demo):
    visit(page, demo, id="austria", relation="currency")
    expect(predicted(page).first).to_have_text("Euro")
    held = hold(page, "**/predict/head")
    button(page, "Swap ends").click()
    button(page, "Swap ends").click()
    expect(card(page, "Predictions").locator(".body")).to_have_attribute("aria-busy", "false")
    release(page, held)
    assert predicted(page).first.text_content() == "Euro"


@pytest.mark.parametrize("slow", ["**/entity?id=italy", "**/predict/batch"])
def test_a_slow_entity_never_lands_under_anothers_address(page, demo, slow):
    held = hold(page, slow)
    visit(page, demo, id="italy")
    wait_until_held(page, held)
    visit(page, demo, id="japan", relation="borders")
    expect(predicted(page)).to_have_count(5)
    release(page, held)
    assert page.get_by_role("heading", level=1).text_content() == "Japan"
    assert address_of(page) == {"id": "japan", "relation": "borders"}


def test_an_unknown_relation_is_named_and_stays_in_the_address(page, demo):
    visit(page, demo, id="spain", relation="boarders")
    expect(page.get_by_role("alert")).to_have_text("This graph has no relation “boarders”. Pick another.")
    assert address_of(page)["relation"] == "boarders"
    relation_list(page).select_option("borders")
    expect(predicted(page)).to_have_count(5)


def test_nonsense_in_the_address_still_gives_a_page(page, demo):
    visit(page, demo, id="english", relation="script", k="-3", facts="999", open="nobody", predict="sideways")
    expect(predicted(page)).to_have_count(5)
    expect(button(page, "Next")).to_be_disabled()
