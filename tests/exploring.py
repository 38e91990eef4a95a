"""Steps and checks that the explorer's tests share."""

import json
import os
import subprocess
from urllib.parse import parse_qs, urlencode, urlsplit

import pytest
from playwright.sync_api import expect
from servers import require

KEY = "a-key-for-the-explorer"
MARKUP = "<script>alert(1)</script><img src=x onerror=alert(2)>"
ODD_IDS = ["it's/a #1 & $(echo id) 100% ?x=`y`", "a+b=c&id=%2F", "東京 🗼", "..", "__proto__"]
RARE_RELATIONS = [f"rare/{number} &k=1" for number in range(24)]
WIDTHS = [360, 1024, 1440]

expect.set_options(timeout=60_000)


def visit(page, server, **address):
    page.goto(f"{server.url}/#{urlencode(address)}")


def address_of(page):
    return {name: values[0] for name, values in parse_qs(urlsplit(page.url).fragment).items()}


def enter_key(page, key=KEY):
    page.get_by_label("API key", exact=True).fill(key)
    page.keyboard.press("Enter")


def card(page, title):
    return page.get_by_role("region", name=title)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def relation_list(page):
    return page.get_by_label("Relation", exact=True)


def predicted(page):
    return page.locator(".predictions summary .name")


def expect_entities(rows, entities):
    """Rows carry their entity's id as their title."""
    expect(rows).to_have_count(len(entities))
    for position, entity in enumerate(entities):
        expect(rows.nth(position)).to_have_attribute("title", entity["id"])
        expect(rows.nth(position)).to_contain_text(entity["label"])


def expect_answer(page, answer):
    expect_entities(page.locator(".predictions summary"), answer["predictions"])


def hold(page, pattern):
    """From now on, matching requests wait in the list that is returned."""
    held = []
    page.route(pattern, lambda route: held.append(route))
    return held


def wait_until_held(page, held):
    for _ in range(1_000):
        if held:
            return
        page.wait_for_timeout(20)
    pytest.fail("the request was never sent")


def release(page, held):
    """Lets the first held request through, and returns once the page has had its answer."""
    wait_until_held(page, held)
    with page.expect_request_finished(lambda request: request == held[0].request):
        held[0].continue_()
    page.evaluate("fetch('health').then((response) => response.text())")


def copied_command(page, subject):
    button(page, f"Copy as curl: {subject}").click()
    expect(page.locator("#curl-status")).to_contain_text("Copied")
    page.keyboard.press("Escape")
    return page.evaluate("navigator.clipboard.readText()")


def run_in_shell(command):
    require("curl")
    environment = {"PATH": os.environ["PATH"], "API_KEY": KEY}
    return json.loads(subprocess.run(["sh"], input=command.encode(), env=environment, capture_output=True).stdout)


def cut_off(page, selector):
    """The text of each matching element that is clipped, scrolls, or runs past the window's edge."""
    found = page.locator(selector).evaluate_all("""elements => elements.map((element) => [
        element.textContent,
        element.scrollWidth > element.clientWidth + 1
            || element.scrollHeight > element.clientHeight + 3
            || element.getBoundingClientRect().right > innerWidth,
    ])""")
    assert found
    return [text for text, is_cut in found if is_cut]


def assert_markup_is_text_and_fits(page):
    assert MARKUP in page.locator("main").text_content()
    assert page.locator("body script, img[src=x]").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
