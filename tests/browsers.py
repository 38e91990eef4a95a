"""The machine's own Chromium, driven by Playwright."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright
from servers import require

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@contextmanager
def running_chromium():
    require("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)


@contextmanager
def fresh_page(browser):
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        yield context.new_page()


@contextmanager
def watching(page, origin):
    """A script error, an alert, a policy breach or a request elsewhere fails the test."""
    faults = []

    def on_console(message):
        # Tests cause refusals on purpose, and the browser logs each.
        if message.type == "error" and "Failed to load resource" not in message.text:
            faults.append(message.text)

    def on_request(request):
        if not request.url.startswith((origin, "data:")):
            faults.append(request.url)

    def on_dialog(dialog):
        faults.append(dialog.message)
        dialog.dismiss()

    def on_error(error):
        faults.append(error)

    listeners = {"pageerror": on_error, "dialog": on_dialog, "console": on_console, "request": on_request}
    for event, listener in listeners.items():
        page.on(event, listener)
    try:
        yield page
    finally:
        for event, listener in listeners.items():
            page.remove_listener(event, listener)
    assert not faults, faults


@contextmanager
def watched_page(browser, origin):
    with fresh_page(browser) as page, watching(page, origin):
        yield page
