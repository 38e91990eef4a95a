"""The form that describes a new entity."""

import re

import numpy as np
import pytest
from exploring import (
    MARKUP,
    address_of,
    assert_markup_is_text_and_fits,
    button,
    card,
    copied_command,
    enter_key,
    expect_answer,
    predicted,
    run_in_shell,
    visit,
)
from PIL import Image
from playwright.sync_api import expect

from mckgc.cli.demo import GRAPH


def type_fact(page, relation, name):
    page.get_by_label("Relation of a known fact").select_option(relation)
    page.get_by_label("Add the other entity").fill(name)


def add_fact(page, relation, name):
    type_fact(page, relation, name)
    page.keyboard.press("Enter")
    expect(page.get_by_label("Add the other entity")).to_have_value("")


def description_sent(page, control):
    with page.expect_request(re.compile("/predict/(tail|head)")) as sent:
        control.click()
    return sent.value.post_data_json.get("head") or sent.value.post_data_json["tail"]


def test_a_new_entity_is_placed_by_its_text(page, demo):
    visit(page, demo, new="")
    button(page, "Predict").click()
    expect(page.get_by_role("alert")).to_have_text("Fill in at least one field.")
    page.get_by_label("Name").fill("Coimbra")
    page.get_by_label("Description").fill("A city of about 140,000 people in Portugal.")
    button(page, "Predict").click()
    expect(predicted(page).first).to_have_text("Portugal")
    page.locator(".predictions details").first.evaluate("details => details.open = true")
    expect(page.locator("details[open] .graph .subject text").first).to_have_text("Coimbra")


def test_a_large_photograph_outlasts_a_bad_file_and_is_copied_as_a_command_that_runs(page, demo, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (1200, 1600, 3), np.uint8)
    Image.fromarray(noise).save(tmp_path / "photograph.png")
    visit(page, demo, new="")
    picture = page.get_by_label("Picture", exact=True)
    picture.set_input_files(tmp_path / "photograph.png")
    picture.set_input_files(GRAPH / "README.md")
    expect(page.get_by_role("alert")).to_contain_text("README.md is not a picture")
    expect(page.locator("form .name")).to_have_text("photograph.png")
    assert list(description_sent(page, button(page, "Predict"))) == ["image"]
    expect(predicted(page)).to_have_count(5)
    answer = run_in_shell(copied_command(page, "Predictions"))
    expect_answer(page, answer)


def test_an_entitys_numbers_are_shown_and_describe_a_new_one(keyed_page, keyed):
    visit(keyed_page, keyed, id="person3")
    enter_key(keyed_page)
    expect(keyed_page.get_by_label("Attributes")).to_have_text(f"age {MARKUP}23")
    visit(keyed_page, keyed, new="")
    keyed_page.get_by_role("combobox", name="Type").select_option(f"person{MARKUP}")
    keyed_page.get_by_text("Numbers and dates").click()
    keyed_page.get_by_label(f"age {MARKUP}").fill(" 41 ")
    sent = description_sent(keyed_page, button(keyed_page, "Predict"))
    assert sent == {"types": [f"person{MARKUP}"], "attributes": {f"age {MARKUP}": "41"}}
    expect(predicted(keyed_page)).to_have_count(5)
    assert_markup_is_text_and_fits(keyed_page)


def test_without_encoders_a_new_entity_is_described_by_facts(keyed_page, keyed):
    visit(keyed_page, keyed, new="")
    enter_key(keyed_page)
    keyed_page.get_by_label("Relation of a known fact").select_option("born_in")
    expect(keyed_page.get_by_label("Description")).to_have_count(0)
    keyed_page.get_by_label("Add the other entity").fill("city7")
    keyed_page.keyboard.press("Enter")
    expect(keyed_page.get_by_role("button", name="Remove: born_in")).to_be_visible()
    expect(keyed_page.get_by_label("Picture")).to_have_count(0)
    with keyed_page.expect_response("**/predict/tail") as answered:
        button(keyed_page, "Predict").click()
    assert answered.value.request.post_data_json["head"] == {"facts": [{"relation": "born_in", "tail": "city7"}]}
    expect_answer(keyed_page, answered.value.json())


def test_a_fact_that_is_typed_but_not_picked_is_asked_with(page, demo):
    visit(page, demo, new="")
    type_fact(page, "located_in", "portugal")
    assert description_sent(page, button(page, "Predict")) == {
        "facts": [{"relation": "located_in", "tail": "portugal"}]
    }
    expect(button(page, "Remove: is located in Portugal")).to_be_visible()


@pytest.mark.parametrize("typed", ["Valencia", "Atlantis"])
def test_a_typed_fact_that_names_no_one_entity_stops_the_question_and_leaves_the_button_clear(page, demo, typed):
    visit(page, demo, new="")
    add_fact(page, "located_in", "Spain")
    type_fact(page, "near", typed)
    popup = page.locator("form .popup")
    expect(popup).to_contain_text(re.compile("Venezuela|No entity has that name"))
    box = popup.bounding_box()
    assert box["y"] >= 0
    assert box["y"] + box["height"] < button(page, "Predict").bounding_box()["y"]
    button(page, "Predict").click()
    expect(page.get_by_role("alert")).to_have_text(f"Pick an entity for “{typed}” from the list, or clear that field.")
    expect(predicted(page)).to_have_count(0)


def test_a_fact_is_listed_once(page, demo):
    visit(page, demo, new="")
    for relation in ("borders", "borders", "located_in"):
        add_fact(page, relation, "Spain")
    expect(page.locator("form .chip")).to_have_text(["borders Spain ×", "is located in Spain ×"])


def test_an_edit_withdraws_the_answers_and_a_chip_asks_with_the_form_as_it_is(page, demo):
    visit(page, demo, new="")
    add_fact(page, "borders", "Spain")
    button(page, "Predict").click()
    expect(predicted(page)).to_have_count(5)
    add_fact(page, "borders", "France")
    expect(card(page, "Predictions")).to_contain_text("The description has changed.")
    expect(predicted(page)).to_have_count(0)
    sent = description_sent(page, page.locator(".suggestions .chip").nth(1))
    assert [fact["tail"] for fact in sent["facts"]] == ["spain", "france"]


def test_a_country_is_first_asked_a_countrys_question_even_after_a_city(page, demo):
    def expect_a_question_of(entity):
        expect(predicted(page)).to_have_count(5)
        address = address_of(page)
        query = {"head" if address["predict"] == "tail" else "tail": entity, "relation": address["relation"]}
        assert demo.http.post(f"/predict/{address['predict']}", json=query).json()["applies"], address

    visit(page, demo, new="")
    for text, like in (("A city in Portugal.", "lisbon"), ("A country in Eastern Europe.", "poland")):
        page.get_by_label("Description").fill(text)
        button(page, "Predict").click()
        expect_a_question_of(like)


def test_back_and_a_reload_keep_the_form_and_its_answers(page, demo):
    visit(page, demo, new="", relation="near", open="")
    page.get_by_label("Name").fill("Coimbra")
    page.get_by_label("Picture", exact=True).set_input_files(next((GRAPH / "flags").iterdir()))
    add_fact(page, "located_in", "Portugal")
    with page.expect_response("**/predict/tail") as answered:
        button(page, "Predict").click()
    answer = answered.value.json()
    page.locator("summary").first.click()
    page.locator("details[open] p a").click()
    expect(card(page, "Similar entities")).to_be_visible()
    for come_back in (page.go_back, page.reload):
        come_back()
        expect(page.get_by_label("Name")).to_have_value("Coimbra")
        expect(page.get_by_alt_text("The chosen picture")).to_be_visible()
        expect(page.locator("form .chip")).to_have_text(["is located in Portugal ×"])
        expect_answer(page, answer)
