"""The HTML report, in Chromium and in Firefox."""

import base64
import re
import shlex
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from assay import Problem
from assay.model.results import Evidence
from harness import Project
from report.html_format import BLUE, MARKUP, RED, png
from report.html_pages import link, listed, result, stored

PLUGIN = Path(__file__).with_name("html_format.py")
TARGETS = """
    [targets.new]
    env = { WORD = "world" }
    [targets.old]
    env = { WORD = "wrold" }
    known_failures = "old.txt"
"""


@pytest.fixture(scope="module")
def matrix(tmp_path_factory):
    """Two tc suites on two targets, of which `old` fails one case, and another that is listed."""
    project = Project(tmp_path_factory.mktemp("matrix").resolve())
    project.write("assay.toml", TARGETS)
    project.write("old.txt", "greet/listed  # a typo\n")
    greeting = ({}, {"text": "hello world again"})
    run = r"""echo "asked to greet" >&2; echo "{\"text\": \"hello $WORD again\"}" """
    project.suite("greet", run, {"it's plain": greeting, "listed": greeting})
    project.suite("echo", scenarios=("one", "two"))
    assert project.assay("run", "--target", "all", "--report", "html=report.html").exit_code == 1
    return project


@pytest.fixture(scope="module")
def shown(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("shown").resolve())
    project.write("ui.shown", "")
    assert project.assay("run", "--plugin", PLUGIN, "--retries", 1, "--report", "html=report.html").exit_code == 1
    return project / "report.html"


def test_the_matrix_scores_each_target_and_a_known_failure_does_not_raise_it(visit, matrix):
    page = visit(matrix / "report.html")

    expect(page.locator("h1")).to_have_accessible_name("Failed")
    expect(page.locator("#matrix .score")).to_have_text(["100%", "50%"])
    expect(page.locator("#matrix tbody tr")).to_have_text(["greet✓2/2✕0/2", "echo✓2/2✓2/2"])
    expect(page.locator("#list tbody tr").nth(1)).to_have_text("greet/listed✓pass≈xfail")


def test_search_and_status_filters_narrow_the_list_together(visit, matrix):
    page = visit(matrix / "report.html")

    page.get_by_role("button", name="fail 1", exact=True).click()
    expect(listed(page)).to_have_text(["greet/it's plain"])
    page.get_by_role("button", name="xfail 1").click()
    expect(listed(page)).to_have_text(["greet/it's plain", "greet/listed"])
    page.get_by_role("searchbox").fill("TYPO greet")
    expect(listed(page)).to_have_text(["greet/listed"])
    expect(page.get_by_role("status")).to_have_text("1 of 4 cases")
    page.get_by_role("searchbox").fill("echo")
    page.get_by_role("button", name="Clear the filters").click()
    expect(listed(page)).to_have_count(4)


def test_a_cell_of_the_matrix_filters_by_its_suite_and_target(visit, matrix):
    page = visit(matrix / "report.html")

    page.get_by_role("button", name="0/2").click()
    expect(page.locator("#list tr")).to_have_text(["Caseold", "greet/it's plain✕fail", "greet/listed≈xfail"])
    page.get_by_role("button", name="Remove the filter suite: greet").click()
    expect(listed(page)).to_have_count(4)
    expect(page.locator("#list thead")).to_have_text("Caseold")


def test_a_failure_shows_both_sides_its_log_and_a_command_that_reruns_it_alone(visit, matrix):
    page = visit(matrix / "report.html", link("echo/one"))

    page.locator("#list").get_by_role("link", name="fail", exact=True).click()

    expect(page.locator(".diff .value")).to_have_text(['"hello world again"', '"hello wrold again"'])
    expect(page.locator(".diff mark")).to_have_text(["world", "wrold"])
    expected, actual = (cell.bounding_box() for cell in page.locator(".diff .value").all())
    assert (expected["x"], expected["y"] < actual["y"]) == (actual["x"], True)
    expect(page.locator("#case")).to_contain_text("asked to greet")
    page.locator("#case").get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    rerun = matrix.assay(*shlex.split(page.evaluate("navigator.clipboard.readText()"))[1:])
    assert [(case["name"], case["target"]) for case in rerun.report["cases"]] == [("greet/it's plain", "old")]


def test_a_rerun_command_has_the_runs_options_after_its_target(visit, tmp_path):
    failed = result("a/x", "fail", target="go")
    page = visit(stored(tmp_path, [failed], targets=["go"], rerun_options=["-o", "a b", "--", "-x"]), link("a/x"))

    expect(page.locator("#case code")).to_have_text("assay run a/x --target go -o 'a b' -- -x")


def test_a_link_opens_its_case_and_back_returns_to_it(visit, matrix):
    page = visit(matrix / "report.html", link("greet/listed", target="old"))
    title = page.locator("#case .title")
    expect(title).to_have_text("greet/listed≈xfail")

    page.get_by_role("link", name="new: pass").click()
    expect(title).to_have_text("greet/listed✓pass")
    page.reload()
    expect(title).to_have_text("greet/listed✓pass")
    page.go_back()
    expect(title).to_have_text("greet/listed≈xfail")
    page.goto(page.url.replace("old", "gone"))
    expect(page.locator("#case")).to_contain_text("no case named greet/listed on the target gone")


def test_cases_of_one_name_have_links_of_their_own(visit, tmp_path):
    page = visit(stored(tmp_path, [result("a/x", "fail", id="1"), result("a/x", "pass", id="2")]))

    page.locator("#list").get_by_role("link", name="pass").click()

    expect(page.locator("#case .title")).to_have_text("a/x✓pass")
    expect(page.locator("#case code")).to_have_text("assay run a/x")


def test_the_keyboard_alone_finds_opens_and_leaves_a_case(visit, matrix):
    page = visit(matrix / "report.html")
    focused = page.locator(":focus")

    page.keyboard.type("/greet")
    for key in ("Tab", "Tab", "Tab", "Space"):
        page.keyboard.press(key)
    expect(focused).to_have_accessible_name("pass 2")
    expect(focused).to_have_attribute("aria-pressed", "true")
    for key in ("Space", "Tab", "ArrowDown", "ArrowLeft", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#case .title")).to_have_text("greet/listed≈xfail")
    expect(page.locator("#case")).to_be_focused()
    page.keyboard.press("Escape")
    expect(focused).to_have_accessible_name("xfail")
    expect(focused).to_have_css("outline-style", "solid")


def test_a_narrow_window_shows_the_list_or_one_case(visit, matrix):
    page = visit(matrix / "report.html", width=360, height=700)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    page.locator("#list").get_by_role("link", name="greet/it's plain").click()
    expect(page.locator(".diff")).to_be_in_viewport()
    expect(page.locator("#list")).to_be_hidden()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.get_by_role("link", name="All cases").click()
    expect(listed(page).first).to_be_in_viewport()


def test_the_theme_follows_the_system_until_it_is_switched(visit, matrix):
    page = visit(matrix / "report.html")
    switch = page.get_by_role("button", name="Dark")

    def is_dark():
        return page.evaluate(r"getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 128")

    assert not is_dark()
    # Playwright cannot set a stock Firefox's colour scheme.
    if page.context.browser.browser_type.name == "chromium":
        page.emulate_media(color_scheme="dark")
        expect(switch).to_have_attribute("aria-pressed", "true")
        assert is_dark()
        switch.click()
        assert not is_dark()
        page.emulate_media(color_scheme="light")
    switch.click()
    assert is_dark()


def test_markup_in_a_name_and_in_all_that_a_case_gives_stays_text(visit, shown):
    page = visit(shown, link("ui/shaky"))

    page.locator("#list").get_by_role("link", name=f"ui/{MARKUP}").click()
    page.locator("#problems").get_by_text(re.compile(r"^\d+ warnings$")).click()

    expect(page.locator("#case h2")).to_have_text(f"ui/{MARKUP}")
    expect(page.locator("#case pre").last).to_have_text(MARKUP + r" red \x00 \u202e")
    expect(page.locator(".diff .value")).to_have_text([f'"{MARKUP}"', "absent"])
    expect(page.locator("#problems")).to_contain_text(f"ui.shown:1: a warning with {MARKUP}")
    expect(page.locator("img")).to_have_attribute("alt", MARKUP)
    assert page.evaluate("window.ran") is None
    assert "<img" not in shown.read_text()


def test_evidence_warnings_and_measurements_are_shown(visit, shown):
    page = visit(shown, link("ui/screen"))

    expect(page.locator("#case pre")).to_have_text(['{ "id": 9007199254740993 }', "click Save"])
    expect(page.locator("#case dd")).to_have_text(["38400", "NaN"])
    expect(page.locator("#case")).to_contain_text("warning: the font is missing")
    expect(page.get_by_alt_text("Baseline")).to_have_js_property("naturalWidth", 320)
    assert shown.read_text().count(base64.b64encode(png(RED)).decode()) == 1


def test_each_end_of_the_slider_shows_the_picture_that_it_names(visit, shown):
    page = visit(shown, link("ui/screen"))
    stage = page.locator(".stage", has=page.get_by_alt_text("Window, after"))
    expect(stage).to_have_css("width", "320px")

    def colour_at(x):
        picture = base64.b64encode(stage.screenshot(caret="initial")).decode()
        read = """async ([picture, x]) => {
            const bytes = Uint8Array.from(atob(picture), (letter) => letter.charCodeAt(0));
            const pen = new OffscreenCanvas(320, 120).getContext("2d");
            pen.drawImage(await createImageBitmap(new Blob([bytes])), 0, 0);
            return [...pen.getImageData(x, 60, 1, 1).data.slice(0, 3)];
        }"""
        return tuple(page.evaluate(read, [picture, x]))

    expect(page.locator(".ends > *")).to_have_text(["Before", "", "After"])
    assert (colour_at(20), colour_at(300)) == (BLUE, BLUE)
    page.get_by_role("slider").press("Home")
    assert (colour_at(20), colour_at(300)) == (RED, RED)
    page.get_by_role("slider").press("End")
    assert colour_at(160) == BLUE
    page.get_by_role("button", name="Before").click()
    assert colour_at(160) == RED


def test_an_image_that_is_gone_or_is_no_image_says_so(visit, tmp_path):
    (tmp_path / "red.png").write_bytes(png(RED))
    (tmp_path / "text.png").write_text("not for the report")
    red = base64.b64encode(png(RED)).decode()
    sources = ("red.png", f"data:image/png;base64,{red}", "gone.png", "text.png", "data:image/png;base64,PHN2Zy8+")
    evidence = tuple(Evidence("Shot", "image", images=(source,)) for source in sources)
    path = stored(tmp_path, [result("a/x", "diff", evidence=evidence)])

    page = visit(path)

    expect(page.locator("img")).to_have_count(2)
    expect(page.locator(".gone")).to_contain_text(["is gone", "is not a PNG", "is not a PNG"])
    assert path.read_text().count(red) == 1


def test_a_flaky_case_shows_its_earlier_attempt(visit, shown):
    page = visit(shown)

    page.get_by_role("button", name="flaky 1").click()
    listed(page).click()
    page.locator("summary", has_text="Attempt 1").click()

    expect(page.locator("#case pre")).to_have_text(["this is attempt 2", "this is attempt 1"])


def test_a_bar_of_the_timeline_opens_its_case(visit, tmp_path):
    runs = [("a/early", 1000.0, 0), ("a/late", 1001.0, 0), ("a/beside", 1001.0, 1)]
    results = [result(name, "pass", started=start, duration_ms=1000, worker=worker) for name, start, worker in runs]
    page = visit(stored(tmp_path, results))
    canvas = page.get_by_role("img", name="3 attempts in 2 s on 2 workers, 75% busy")

    canvas.click(position={"x": canvas.bounding_box()["width"] * 0.75, "y": 8})

    expect(page.locator("#case h2")).to_have_text("a/late")


@pytest.mark.parametrize(
    ("statuses", "fields", "verdict"),
    [
        (["pass", "xfail", "skip"], {}, "Passed"),
        (["pass", "blocked"], {}, "Failed"),
        (["pass"], {"signal": 2}, "Interrupted"),
        (["pass"], {"errors": [Problem("it is broken", "a/.tc-config", 3)]}, "Error"),
        (["skip"], {}, "Nothing ran"),
        ([], {}, "Nothing ran"),
    ],
)
def test_only_a_run_that_exits_zero_is_green(visit, tmp_path, statuses, fields, verdict):
    page = visit(stored(tmp_path, [result(f"a/{status}", status) for status in statuses], **fields))

    expect(page.locator("h1")).to_have_accessible_name(verdict)
    assert (page.locator("#top").get_attribute("class") == "good") == (verdict == "Passed")
    assert page.get_by_text("a/.tc-config:3: it is broken").is_visible() == ("errors" in fields)


def test_a_stored_run_and_merged_runs_keep_their_evidence_after_the_tests_are_gone(visit, project):
    project.write("ui.shown", "")
    project.assay("run", "--plugin", PLUGIN, "ui/screen", "--report", "json=a.json")
    project.assay("run", "--plugin", PLUGIN, "ui/shaky", "--report", "json=b.json")
    (project / "ui.shown").unlink()
    project.assay("report", "1", "--report", "html=stored.html")
    shutil.rmtree(project / ".assay")
    project.assay("report", "a.json", "b.json", "--report", "html=merged.html")

    for name, cases in (("stored.html", 1), ("merged.html", 2)):
        page = visit(project / name, link("ui/screen"))
        expect(listed(page)).to_have_count(cases)
        expect(page.get_by_alt_text("Window, after")).to_have_js_property("naturalWidth", 320)
        expect(page.locator("#case code")).to_have_text(re.compile(r"^assay run ui/screen --plugin \S+html_format"))


def test_a_shard_says_that_it_is_one(visit, tmp_path):
    page = visit(stored(tmp_path, [result("a/x", "pass")], shard=(2, 3)))

    expect(page.get_by_role("banner")).to_contain_text("shard 2/3")


def test_a_service_that_fails_spoils_its_own_column(visit, project):
    service = 'command = ["sh", "-c", "echo no disk; exit 3"]\nready_output = "ready"'
    project.write("assay.toml", f"[targets.up]\n[targets.down.service]\n{service}")
    project.suite("echo")
    project.assay("run", "--target", "all", "--report", "html=report.html")

    page = visit(project / "report.html", link("service"))

    expect(page.locator("#matrix .score")).to_have_text(["100%", "0%"])
    expect(page.locator("#case")).to_contain_text("no disk")
    expect(page.locator("#case code")).to_have_text("assay run --target down")


def test_masked_cases_are_listed_with_their_reasons(visit, project):
    project.suite("echo", scenarios=("one", "two"))
    run = project.assay("run", "-k", "one", "--report", "html=report.html")
    page = visit(project / "report.html")

    page.get_by_text("1 masked case").click()

    expect(page.locator("#problems .line")).to_have_text(f"echo/two {run.report['masked'][0]['reason']}")


def test_twenty_thousand_cases_keep_the_page_small(visit, tmp_path):
    results = [
        result(f"s{n // 20}/c{n}", "fail" if n == 12_345 else "pass", target, started=1000 + n, worker=worker)
        for n in range(20_000)
        for worker, target in enumerate("abc")
    ]
    path = stored(tmp_path, results, targets=list("abc"))
    page = visit(path, link("s999/c19999", target="b"))

    expect(page.locator("#list [aria-current]")).to_be_in_viewport()
    expect(page.locator("#matrix .score")).to_have_text(["99%"] * 3)
    assert page.locator("body *").count() < 2000
    assert path.stat().st_size < 5_000_000
    page.get_by_role("searchbox").fill("c123")
    expect(listed(page).first).to_have_text("s617/c12345")
    page.locator("#list").get_by_role("button", name="Next").click()
    expect(page.locator("#list .pager")).to_contain_text("100 of 111")
    expect(listed(page).first).to_have_text("s616/c12338")
