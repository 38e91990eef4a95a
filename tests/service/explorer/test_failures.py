"""What the explorer says when the service hangs, refuses, or is not what answers."""

import pytest
from browsers import watched_page
from exploring import button, card, enter_key, hold, predicted, relation_list, visit, wait_until_held
from playwright.sync_api import expect


def test_failures_are_told_in_words_and_can_be_retried(page, demo):
    visit(page, demo, id="austira")
    expect(page.get_by_role("alert")).to_contain_text("unknown entity 'austira'; near matches: 'austria'")
    page.route("**/predict/tail", lambda route: route.abort(), times=1)
    visit(page, demo, id="austria", relation="currency")
    expect(card(page, "Predictions")).to_contain_text("The service cannot be reached.")
    button(page, "Try again").click()
    expect(predicted(page).first).to_have_text("Euro")


@pytest.fixture
def page_with_clock(browser, demo):
    """It is not the shared page, since a clock cannot be taken out again."""
    with watched_page(browser, demo.url) as page:
        page.clock.install()
        yield page


def test_a_hang_takes_the_old_answers_away_and_ends_in_a_message_and_a_retry(page_with_clock, demo):
    page = page_with_clock
    visit(page, demo, id="austria", relation="borders")
    expect(predicted(page)).to_have_count(5)
    held = hold(page, "**/predict/tail")
    relation_list(page).select_option("currency")
    wait_until_held(page, held)
    expect(predicted(page)).to_have_count(0)
    expect(page.locator("[aria-busy=true]")).to_have_count(1)
    page.clock.fast_forward(15_000)
    expect(card(page, "Predictions").get_by_role("alert")).to_contain_text("has not answered in 15 seconds")
    page.unroute("**/predict/tail")
    button(page, "Try again").click()
    expect(predicted(page).first).to_have_text("Euro")


def test_a_failed_show_more_keeps_the_rows_that_are_there(page, demo):
    visit(page, demo, id="peru", relation="borders")
    expect(predicted(page)).to_have_count(5)
    page.route("**/predict/tail", lambda route: route.abort(), times=1)
    button(page, "Show more").click()
    expect(page.get_by_role("alert")).to_be_visible()
    expect(predicted(page)).to_have_count(5)
    button(page, "Try again").click()
    expect(predicted(page)).to_have_count(20)


def test_a_failed_search_is_not_taken_for_no_match_and_can_be_retried(page, demo):
    visit(page, demo)
    page.route("**/entities?q=*", lambda route: route.abort(), times=1)
    page.get_by_role("combobox").fill("Sao Paulo")
    expect(page.locator(".popup")).to_have_text("The service cannot be reached.Try again")
    button(page, "Try again").click()
    expect(page.get_by_role("option").first).to_contain_text("São Paulo")


@pytest.mark.parametrize(("status", "route"), [(200, "info"), (502, "predict/tail"), (401, "entity?id=austria")])
def test_a_proxys_html_is_told_in_words_and_can_be_retried(page, demo, status, route):
    page.route(f"**/{route}", lambda it: it.fulfill(status=status, content_type="text/html", body="<h1>No"), times=1)
    visit(page, demo, id="austria", relation="currency")
    expect(page.get_by_role("alert")).to_contain_text(f"The reply (status {status}) is not the service's.")
    button(page, "Try again").click()
    expect(predicted(page).first).to_have_text("Euro")


def test_a_key_is_asked_for_until_it_is_right_and_then_kept(keyed_page, keyed):
    visit(keyed_page, keyed)
    button(keyed_page, "Cancel").click()
    expect(keyed_page.locator("main .error")).to_have_text("This service needs an API key. Try again to enter one.")
    button(keyed_page, "Try again").click()
    enter_key(keyed_page, "wrong")
    expect(keyed_page.get_by_text("That key was refused.")).to_be_visible()
    enter_key(keyed_page)
    expect(keyed_page.locator(".hero")).to_be_visible()
    keyed_page.reload()
    expect(keyed_page.locator(".hero")).to_be_visible()
