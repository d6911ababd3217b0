import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.harness import WarmServer

# The headless shell is Chromium without its windows, each of which takes a second of CPU to open.
BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser():
    """It ends with this package, since Playwright holds the thread's event loop."""
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        launched = playwright.chromium.launch(executable_path=program, args=quiet)
        yield launched
        launched.close()


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    """The browser sees no difference between the databases, so one will do."""
    with WarmServer(tmp_path_factory.mktemp("console")) as running:
        yield running


@pytest.fixture
def problems():
    """Console errors, dialogs, and requests that leave the machine. A test that expects some clears them."""
    return []


@pytest.fixture
def page(browser, problems):
    context = browser.new_context(ignore_https_errors=True)
    opened = context.new_page()
    opened.on("console", lambda message: message.type == "error" and problems.append(message.text))
    opened.on("pageerror", problems.append)
    opened.on("dialog", problems.append)
    local = ("http://127.0.0.1:", "https://127.0.0.1:", "file:")
    opened.on("request", lambda request: request.url.startswith(local) or problems.append(request.url))
    yield opened
    context.close()
    assert problems == []


@pytest.fixture
def signed_in(page, server, key):
    page.request.post(f"{server.url}/sign-in", form={"key": key}, max_redirects=0)
    return page


@pytest.fixture
def visitor(server, key):
    """Signed in, with no browser."""
    with server.http() as http:
        http.post("/sign-in", data={"key": key})
        yield http
