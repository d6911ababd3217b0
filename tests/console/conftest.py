import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.harness import Server


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        launched = playwright.chromium.launch(executable_path=program, args=quiet)
        yield launched
        launched.close()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """The browser sees no difference between the databases, so one will do."""
    with Server(tmp_path_factory.mktemp("console")) as running:
        yield running


@pytest.fixture
def page(browser):
    """Fails the test on any console error, dialog, or request that leaves the machine."""
    problems = []
    context = browser.new_context()
    opened = context.new_page()
    opened.on("console", lambda message: message.type == "error" and problems.append(message.text))
    opened.on("pageerror", problems.append)
    opened.on("dialog", problems.append)
    local = ("http://127.0.0.1:", "file:")
    opened.on("request", lambda request: request.url.startswith(local) or problems.append(request.url))
    yield opened
    context.close()
    assert problems == []


@pytest.fixture
def signed_in(page, server, key):
    page.goto(server.url)
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")
    page.wait_for_url(f"{server.url}/")
    return page
