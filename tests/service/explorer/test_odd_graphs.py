"""Awkward ids, markup in labels, and more relations than a page can try."""

import re

import pytest
from exploring import (
    KEY,
    MARKUP,
    ODD_IDS,
    RARE_RELATIONS,
    address_of,
    assert_markup_is_text_and_fits,
    button,
    card,
    copied_command,
    enter_key,
    expect_answer,
    expect_entities,
    predicted,
    relation_list,
    run_in_shell,
    visit,
)
from playwright.sync_api import expect


def test_every_copied_command_runs_with_an_awkward_id_and_holds_no_key(keyed_page, keyed):
    visit(keyed_page, keyed, id=ODD_IDS[0], relation="citizen_of")
    enter_key(keyed_page)
    expect(predicted(keyed_page)).to_have_count(5)
    subjects = ["Entity", "Predictions", "Known facts", "Similar entities", "Gate weights"]
    commands = [copied_command(keyed_page, subject) for subject in subjects]
    assert KEY not in "".join(commands)
    entity, predictions, facts, similar, gates = map(run_in_shell, commands)
    assert entity["id"] == ODD_IDS[0]
    expect_answer(keyed_page, predictions)
    assert [neighbor["id"] for neighbor in facts["neighbors"]] == ["city0"]
    expect_entities(card(keyed_page, "Similar entities").get_by_role("link"), similar["neighbors"])
    assert sum(gates["spaces"].values()) == pytest.approx(1, abs=1e-3)


def test_markup_in_labels_stays_text_and_fits_a_phone(keyed_page, keyed):
    keyed_page.set_viewport_size({"width": 320, "height": 640})
    visit(keyed_page, keyed)
    enter_key(keyed_page)
    expect(card(keyed_page, "Start from an entity").get_by_role("link")).to_have_count(10)
    keyed_page.get_by_role("combobox").fill("<script>")
    expect(keyed_page.get_by_role("option").first).to_contain_text(MARKUP)
    assert_markup_is_text_and_fits(keyed_page)

    visit(keyed_page, keyed, id=ODD_IDS[0], relation="citizen_of")
    keyed_page.locator("details").first.evaluate("row => row.open || row.firstChild.click()")
    expect(keyed_page.locator("details[open] .graph .answer title").first).to_contain_text(MARKUP)
    assert_markup_is_text_and_fits(keyed_page)

    visit(keyed_page, keyed, id="person0")
    expect(keyed_page).to_have_title(re.compile(re.escape(MARKUP)))
    expect(predicted(keyed_page)).to_have_count(5)
    assert_markup_is_text_and_fits(keyed_page)

    visit(keyed_page, keyed, new="")
    expect(button(keyed_page, "Predict")).to_be_visible()
    assert_markup_is_text_and_fits(keyed_page)

    visit(keyed_page, keyed, id=MARKUP)
    expect(keyed_page.get_by_role("alert")).to_be_visible()
    assert_markup_is_text_and_fits(keyed_page)


def test_odd_ids_survive_links_and_the_address(keyed_page, keyed):
    visit(keyed_page, keyed, id="city0")
    enter_key(keyed_page)
    for id_ in ODD_IDS:
        card(keyed_page, "Known facts").get_by_role("link", name=id_, exact=True).click()
        expect(keyed_page.locator(".profile code")).to_have_text(id_)
        expect(predicted(keyed_page)).to_have_count(5)
        assert address_of(keyed_page)["id"] == id_
        keyed_page.go_back()


def test_every_one_of_many_relations_can_be_asked_and_an_entitys_own_are_rated(keyed_page, keyed):
    rarest = RARE_RELATIONS[-1]
    visit(keyed_page, keyed, id=f"firm{len(RARE_RELATIONS) - 1}")
    with keyed_page.expect_request("**/predict/batch") as rated:
        enter_key(keyed_page)
    queries = rated.value.post_data_json["queries"]
    assert rarest in {query["relation"] for query in queries if "head" in query}
    expect(relation_list(keyed_page).locator("option")).to_have_count(31)
    assert len(queries) < 2 * 31
    relation_list(keyed_page).select_option(rarest)
    keyed_page.reload()
    expect(relation_list(keyed_page)).to_have_value(rarest)
    expect(predicted(keyed_page)).to_have_count(5)
