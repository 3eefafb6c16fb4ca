"""The browsers in which the HTML report is tested. A module starts each once, and keeps one page in it."""

import pytest
from playwright.sync_api import expect, sync_playwright

from harness import require

PATIENCE_MS = 30_000
# The hash of `body {}`, which Playwright adds for a screenshot, and the page's policy refuses.
SCREENSHOT_STYLE = "sha256-YjaKGiklmzC6wjXA513HAMmzus8VE61XCOT+SmwNZWA="
# Chromium runs every test for each change. Firefox runs these, and the rest in `make test-long`.
ALWAYS_IN_FIREFOX = (
    "test_markup_in_a_name_and_in_all_that_a_case_gives_stays_text",
    "test_the_keyboard_alone_finds_opens_and_leaves_a_case",
    "test_a_failure_shows_both_sides_its_log_and_a_command_that_reruns_it_alone",
    "test_only_a_run_that_exits_zero_is_green",
)


def pytest_itemcollected(item):
    if "firefox-esr" in item.name and item.originalname not in ALWAYS_IN_FIREFOX:
        item.add_marker(pytest.mark.long)


@pytest.fixture(scope="module", params=["chromium", "firefox-esr"])
def browser_page(request):
    program = require(request.param)
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        if request.param == "chromium":
            browser = playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])
            permissions = ["clipboard-read", "clipboard-write"]
        else:
            # This channel drives a stock Firefox, through WebDriver BiDi.
            browser = playwright.firefox.launch(executable_path=program, channel="moz-firefox")
            permissions = ["clipboard-read"]
        context = browser.new_context(offline=True, has_touch=True, permissions=permissions)
        context.set_default_timeout(PATIENCE_MS)
        yield context.new_page()
        browser.close()


@pytest.fixture
def visit(browser_page):
    """Every test that uses it also checks that the page asked for nothing and complained of nothing."""
    page, visited, complaints = browser_page, ["data:", "about:blank"], []
    listeners = {
        "console": lambda message: complaints.append(message.text),
        "pageerror": lambda error: complaints.append(error.stack or error.message),
        "request": lambda sent: sent.url.startswith(tuple(visited)) or complaints.append(sent.url),
    }

    def visit(path, fragment="", *, width=1280, height=720):
        visited.append(path.as_uri())
        page.goto("about:blank")
        page.set_viewport_size({"width": width, "height": height})
        page.goto(path.as_uri() + fragment)
        return page

    for event, listener in listeners.items():
        page.on(event, listener)
    yield visit
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    assert [complaint for complaint in complaints if SCREENSHOT_STYLE not in complaint] == []
