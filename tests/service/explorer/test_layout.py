"""Nothing is cut off, on a phone or on a laptop."""

import pytest
from browsers import watching
from exploring import RARE_RELATIONS, WIDTHS, assert_markup_is_text_and_fits, cut_off, predicted, visit
from graphs import write_rows
from playwright.sync_api import expect


@pytest.mark.parametrize("width", WIDTHS)
def test_names_are_whole_and_every_chain_is_drawn(page, demo, width):
    page.set_viewport_size({"width": width, "height": 800})
    visit(page, demo, id="spain", relation="located_in", predict="head", known=1, k=20)
    expect(predicted(page).filter(has_text="Valencia (Spain)")).to_be_visible()
    assert cut_off(page, ".name") == []

    visit(page, demo, id="andorra", relation="borders", open="spain")
    evidence = page.locator("details[open]")
    expect(evidence.locator(".answer").first).to_contain_text("Spain")
    chains = evidence.locator(".rules code").all_text_contents()
    assert len(chains) > 1
    assert evidence.locator(".edge:not(.predicted)").count() == sum(chain.count("(") - 1 for chain in chains)
    boxes = evidence.locator(".node, .label").evaluate_all("""boxes => boxes.map((box) => ({
        name: box.querySelector("title").textContent,
        drawn: [...box.querySelectorAll("text")].map((line) => line.textContent).join(" "),
        ...box.querySelector("rect").getBoundingClientRect().toJSON(),
    }))""")
    assert [box["drawn"] for box in boxes] == [box["name"] for box in boxes]
    for position, box in enumerate(boxes):
        assert 0 <= box["left"] < box["right"] <= width
        assert not [other["name"] for other in boxes[:position] if overlap(box, other)]


def overlap(first, second):
    sides = (("left", "right"), ("top", "bottom"))
    return all(max(first[low], second[low]) < min(first[high], second[high]) for low, high in sides)


def test_markup_in_the_training_report_stays_text_and_fits_a_phone(blank_page, odd_bundle):
    report = (odd_bundle / "report.html").as_uri()
    with watching(blank_page, report) as page:
        page.set_viewport_size({"width": 320, "height": 640})
        page.goto(report)
        expect(page.get_by_role("img", name="Training loss by epoch")).to_be_visible()
        assert_markup_is_text_and_fits(page)


@pytest.mark.parametrize("held_out", [True, False])
def test_the_reports_verdict_and_numbers_are_in_view_on_a_phone(
    blank_page, odd_bundle, train_quickly, tmp_path, held_out
):
    bundle = odd_bundle
    if not held_out:
        write_rows(tmp_path / "triples.tsv", [("a", "knows", "b"), ("b", "knows", "c"), ("c", "likes", "a")])
        bundle = train_quickly(tmp_path)
    report = (bundle / "report.html").as_uri()
    with watching(blank_page, report) as page:
        page.set_viewport_size({"width": 390, "height": 700})
        page.goto(report)
        verdict = page.get_by_text("too thin to trust the figures" if held_out else "no facts were held out to test")
        expect(verdict).to_be_in_viewport(ratio=1)
        if held_out:
            page.locator("#by-relation summary").click()
            for relation in RARE_RELATIONS:
                expect(page.locator("#by-relation").get_by_text(relation, exact=True)).to_be_visible()
        assert cut_off(page, ".scroll, td, dd, section") == []
