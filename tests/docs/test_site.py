"""The site's configuration, on a few pages of its own. `make docs` builds the real one."""

import subprocess
import sys

import pytest
from playwright.sync_api import expect, sync_playwright

from harness import REPOSITORY, require


def build(project, text):
    project.write("docs/index.md", "# Manual\n\n## Guides\n\n- [Pears](guides/pears.md)\n")
    project.write("docs/guides/pears.md", f"# Pears\n\n## Ripe or not?\n\n{text}\n")
    project.write("examples/basket.txt", "three pears")
    command = [sys.executable, "-m", "sphinx", "-qW", "-c", REPOSITORY / "docs", "docs", "build/docs"]
    return subprocess.run(command, cwd=project.root, capture_output=True, text=True)


def test_a_broken_link_or_a_page_that_nothing_leads_to_fails_the_build(project):
    project.write("docs/lonely.md", "# Lonely")

    done = build(project, "[a](absent.md) [b](../index.md#nowhere) [c](../../examples/gone) [d](#ripe-or-not)")

    assert done.returncode == 1
    assert [word for word in ("absent", "nowhere", "gone", "lonely") if word not in done.stderr] == []
    assert "ripe" not in done.stderr


@pytest.mark.long
def test_search_and_links_work_from_files_with_no_network(project):
    done = build(project, 'A quince. [Basket](../../examples/basket.txt)\n\n```json title="a/b.json"\n{}\n```')
    assert done.returncode == 0, done.stderr
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=require("chromium"), args=["--disable-gpu"])
        page = browser.new_context(offline=True, viewport={"width": 1400, "height": 900}).new_page()
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        page.goto((project / "build/docs/index.html").as_uri())

        page.get_by_placeholder("Search").fill("quince")
        page.keyboard.press("Enter")
        page.locator("#search-results").get_by_role("link", name="Pears").click()
        expect(page.locator(".code-block-caption")).to_contain_text("a/b.json")
        page.get_by_role("link", name="Basket").click()

        expect(page.locator("body")).to_have_text("three pears")
        assert [url for url in asked if not url.startswith(("file:", "data:"))] == []
