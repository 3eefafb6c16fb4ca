"""How the HTML report explains failures, in Chromium and in Firefox."""

import json
import re
import shlex

import pytest
from playwright.sync_api import expect

from assay import Difference
from assay.model.results import Evidence
from assay.report.json_report import data_uri
from harness import Project
from report.html_format import BLUE, RED, png
from report.html_pages import link, listed, result, stored

# Three bugs: a large total is one short, a note has a wrong word, and a refund crashes.
SHOP = """
    #!/usr/bin/env python3
    import json, sys

    order = json.load(open(sys.argv[1]))
    total = sum(order["prices"])
    if total < 0:
        log = [f"step {n}" for n in range(200)]
        log[100] = "fatal: the ledger is read-only"
        sys.exit("\\n".join(log))
    note = order["note"].replace("brown fox", "brown cat")
    print(json.dumps({"total": total - (total > 100), "note": note}))
"""
NOTE = "Dear customer,\n🦊 the quick brown fox\nis on its way.\n"
ORDERS = {
    "large-a": ([101, 5, 5], ""),
    "large-b": ([101], ""),
    "large-c": ([200, 1], ""),
    "letter-a": ([1], NOTE),
    "letter-b": ([1, 2], NOTE),
    "refund": ([-5], ""),
    "small": ([1], ""),
}
SUMMARIES = [re.compile(text) for text in ("^3 cases total differs", "^2 cases note differs", "^1 case .*read-only")]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("shop").resolve())
    scenarios = {
        name: ({"prices": prices, "note": note}, {"total": sum(prices), "note": note})
        for name, (prices, note) in ORDERS.items()
    }
    project.suite("orders", SHOP, scenarios)
    assert project.assay("run", "--report", "html=report.html").exit_code == 1
    return project


def names(*scenarios):
    return [f"orders/{scenario}" for scenario in scenarios]


def chips(page):
    return page.locator("#chips .chip:not(.scope)")


def test_the_page_leads_with_the_causes_and_the_smallest_case_of_the_largest(visit, shop):
    page = visit(shop / "report.html")

    expect(page.locator("#causes h2")).to_have_text("3 causes of 6 bad cases")
    expect(page.locator(".cause .summary")).to_have_text(SUMMARIES)
    expect(page.locator(".cause").last).to_be_in_viewport()
    expect(page.locator(".cause").first).to_contain_text("smallest: orders/large-b")
    expect(page.locator("#case h2")).to_have_text("orders/large-b")
    expect(page.locator("#case .input")).to_contain_text('"prices": [101]')
    expect(page.locator(".diff .value")).to_have_text(["101", "100"])
    asked, differs = (page.locator(part).bounding_box() for part in ("#case .input", "#case .differences"))
    assert (asked["y"], asked["x"] < differs["x"]) == (differs["y"], True)

    rerun = shop.assay(*shlex.split(page.locator(".cause code").first.text_content())[1:])
    assert sorted(case["name"] for case in rerun.report["cases"]) == names("large-a", "large-b", "large-c")


def test_a_text_of_several_lines_has_a_line_diff_with_its_changed_words_marked(visit, shop):
    page = visit(shop / "report.html")

    page.locator("#causes").get_by_role("link", name="orders/letter-a").click()

    lines = ["@@ -1 +1 @@", "Dear customer,", "-🦊 the quick brown fox", "+🦊 the quick brown cat", "is on its way."]
    expect(page.locator(".diff .row")).to_have_text(lines)
    expect(page.locator(".diff mark")).to_have_text(["fox", "cat"])


def test_the_list_the_chips_and_the_panel_follow_a_cause_that_the_keyboard_chose(visit, shop):
    page = visit(shop / "report.html", link("orders/small"))
    expect(chips(page)).to_have_text(["!error 1", "✕fail 5", "✓pass 1"])

    page.get_by_role("button", name="note differs").press("Enter")

    expect(listed(page)).to_have_text(names("letter-a", "letter-b"))
    expect(chips(page)).to_have_text(["!error 0", "✕fail 2", "✓pass 0"])
    expect(page.locator("#case h2")).to_have_text("orders/letter-a")
    expect(page.locator(":focus")).to_have_attribute("aria-pressed", "true")
    expect(page.locator(".cause")).to_have_count(1)
    page.go_back()
    expect(listed(page)).to_have_count(7)
    expect(page.locator("#case h2")).to_have_text("orders/small")


def test_search_finds_a_differences_path_message_and_values(visit, tmp_path):
    differences = {
        "path": Difference("lines[2].price", "1", "2"),
        "note": Difference("x", "1", "2", "beyond the tolerance"),
        "value": Difference("y", None, '"no such index"'),
        "lines": Difference("z", "1", "2", diff=" tolerance\n-apples\n+pears"),
    }
    page = visit(stored(tmp_path, [result(f"a/{name}", "fail", differences=(d,)) for name, d in differences.items()]))

    for words, name in {"lines[2].PRICE": "path", "tolerance": "note", "such index": "value", "pears": "lines"}.items():
        page.get_by_role("searchbox").fill(words)
        expect(listed(page)).to_have_text([f"a/{name}"])
        expect(page.locator("#case h2")).to_have_text(f"a/{name}")
        expect(page.locator(".cause")).to_have_count(1)
    page.get_by_role("searchbox").fill("plums")
    expect(page.locator("#case")).to_contain_text("No case matches")


def test_the_address_holds_every_filter_the_search_and_the_open_case(visit, tmp_path):
    results = [
        result(name, status, target, reason=reason)
        for target in ("go", "c")
        for name, status, reason in [
            ("a/x & y", "fail", "too slow"),
            ("a/z & y", "fail", "too slow"),
            ("a/other cause & y", "fail", "wrong"),
            ("a/other name", "fail", "too slow"),
            ("b/other suite & y", "fail", "too slow"),
        ]
    ]
    path = stored(tmp_path, results, targets=["go", "c"])
    page = visit(path)
    page.get_by_role("button", name="too slow").click()
    page.get_by_role("button", name="0/4").last.click()
    page.get_by_role("button", name="fail 3").click()
    page.get_by_role("searchbox").fill("& y")
    page.locator("#list").get_by_role("link", name="z & y").click()
    expect(page.locator("#case h2")).to_have_text("a/z & y")
    fragment = page.evaluate("location.hash")

    page = visit(path, fragment)

    assert re.fullmatch(r"#case=a/z\+%26\+y&target=c&q=%26\+y&status=fail&suite=a&on=c&cause=\w{8}", fragment)
    expect(page.locator("#list tr")).to_have_text(["Casec", "a/x & y✕fail", "a/z & y✕fail"])
    expect(page.get_by_role("searchbox")).to_have_value("& y")
    expect(page.get_by_role("button", name="fail 2", pressed=True)).to_be_visible()
    expect(page.locator("#case code")).to_contain_text("z & y' --target c")
    page.keyboard.press("Escape")
    expect(page.locator("#case h2")).to_have_text("a/x & y")
    expect(listed(page)).to_have_count(2)


def test_a_filter_from_another_run_matches_nothing_until_it_is_removed(visit, shop):
    page = visit(shop / "report.html", "#cause=00000000")

    expect(listed(page)).to_have_count(0)
    page.get_by_role("button", name="Remove the filter cause: 00000000").click()
    expect(listed(page)).to_have_count(7)


def test_blocked_and_cancelled_cases_hang_under_what_stopped_them(visit, tmp_path):
    results = [
        *(result(f"db/after{n}", "blocked", "go", stopped_by="db/setup") for n in range(5)),
        result("db/late", "cancelled", "go", stopped_by="db/setup"),
        result("db/setup", "fail", "go", reason="no schema"),
        *(result(f"ui/{name}", "fail", "go", reason="no font", tags=("slow",)) for name in "ab"),
    ]
    page = visit(stored(tmp_path, results, targets=["go"]))

    expect(page.locator(".cause .summary")).to_have_text(["7 cases no schema", "2 cases no font"])
    expect(page.locator(".cause .facts").last).to_contain_text(re.compile("on go.*in common: .*tag slow"))
    expect(page.locator(".stopped")).to_contain_text(["5 blocked by it: db/after0", "1 cancelled by it: db/late"])
    page.get_by_role("button", name="no schema").click()
    expect(listed(page)).to_have_text(["db/setup", *(f"↳ db/after{n}" for n in range(5)), "↳ db/late"])
    page.get_by_role("link", name="2 more").click()
    expect(listed(page)).to_have_count(5)
    expect(page.locator("#case")).to_contain_text("Not run because of: no schema")


def test_a_log_opens_at_its_error_or_else_at_its_end(visit, shop, tmp_path):
    page = visit(shop / "report.html", link("orders/refund"))
    expect(page.locator("pre .fault")).to_have_text("fatal: the ledger is read-only")
    expect(page.locator("pre .fault")).to_be_in_viewport()

    log = "0 errors so far\n" + "working\n" * 300
    page = visit(stored(tmp_path, [result("a/x", "timeout", stdout=log)]), width=360)
    page.locator("#list").get_by_role("link", name="a/x").click()
    expect(page.locator("pre")).not_to_have_js_property("scrollTop", 0)
    assert page.locator("pre").evaluate("log => log.scrollHeight - log.scrollTop - log.clientHeight") < 2


def test_whatever_is_cut_says_so_and_where_the_rest_is(visit, project):
    long = {"a": "x" * 5000, **{f"key{n}": n for n in range(60)}}
    run = "seq 100000 >&2; echo '{}'"
    project.suite("big", run, {"one": ({"text": ["y" * 900] * 100}, long)})
    project.assay("run", "--report", "html=report.html")

    page = visit(project / "report.html")

    notes = [
        "the test's files, at big/data/one",
        "stands for what is cut",
        "first 50 differences",
        "Part of this is left out",
    ]
    expect(page.locator(".cut")).to_contain_text(notes)


@pytest.mark.parametrize("others", [["echo"], []])
def test_a_suite_that_failed_to_load_has_a_row(visit, project, others):
    project.write("broken.pyt", "this is not Python")
    for name in others:
        project.suite(name)
    project.assay("run", "--report", "html=report.html")

    page = visit(project / "report.html")

    expect(page.locator("#matrix tbody tr")).to_have_text(
        [re.compile("^broken.*not loaded$"), *map(re.compile, others)]
    )


@pytest.mark.parametrize(("count", "width"), [(6, 1280), (14, 1280), (6, 360)])
def test_every_target_is_within_the_screens_width(visit, tmp_path, count, width):
    targets = [f"postgres-{n}" for n in range(count)]
    results = [result("a/x", "timeout", target) for target in targets]
    page = visit(stored(tmp_path, results, targets=targets), width=width)

    page.wait_for_selector("#overview[style*='--cell']")
    beyond = "cells => cells.map((cell) => cell.getBoundingClientRect().right > cell.closest('.card').offsetWidth + 16)"
    assert page.locator(".target, .cell").evaluate_all(beyond) == [False] * 3 * count
    page.locator("#list .cell").last.click()
    expect(page.locator("#case code")).to_have_text(f"assay run a/x --target {targets[-1]}")


def test_a_case_that_is_flaky_by_its_history_is_shown_as_such(visit, tmp_path):
    results = [result("a/up", "pass"), result("a/down", "fail"), result("a/steady", "pass")]
    page = visit(stored(tmp_path, results, history={("a/up", None): "fpfp", ("a/down", None): "pfpf"}))

    page.get_by_role("button", name="flaky 2").click()

    expect(page.locator("#list .cell")).to_have_text(["✕fail↻", "↻flaky"])
    expect(page.locator("#case")).to_contain_text("flaky: changed verdict 3 times in 4 runs")
    expect(page.get_by_role("img", name="Oldest first: pass, fail, pass, fail")).to_be_visible()


def test_reused_cases_are_counted_apart_and_can_be_picked_out(visit, tmp_path):
    page = visit(stored(tmp_path, [result("a/old", "pass", reused=True), result("a/new", "pass")]))

    page.get_by_role("button", name="reused 1").click()
    page.locator("#list .cell").click()

    expect(page.locator("#explanation")).to_have_text("2 passed; 1 reused")
    expect(page.locator("#case")).to_contain_text("reused from an earlier run")


MEASURING = """
    import os, assay

    @assay.hookimpl
    def assay_runtest_finish(case):
        case.add_measurement("rows", int(os.environ["ROWS"]), max=40)
"""


def test_a_measurement_is_plotted_over_the_stored_runs_with_its_bound(visit, project):
    project.write("measuring.py", MEASURING)
    project.suite("echo")
    for rows in ("20", "10", "50"):
        project.assay("run", "--plugin", "measuring.py", "--report", "html=report.html", env={"ROWS": rows})

    page = visit(project / "report.html")

    plot = page.get_by_role("img", name="rows in 3 runs, oldest first: 20, 10, 50")
    expect(page.locator("#case dd").first).to_have_text("50 (at most 40)")
    first, second, third = (float(point.get_attribute("cy")) for point in plot.locator("circle").all())
    assert third < float(plot.locator(".bound").get_attribute("y1")) < first < second
    expect(plot.locator(".outside")).to_contain_text("50 in run")


@pytest.fixture(scope="module")
def steps(tmp_path_factory):
    """A desktop scenario of twenty steps, of which the fifteenth failed."""
    red, blue = (data_uri(png(colour, 1200, 300)) for colour in (RED, BLUE))
    evidence = [Evidence(f"Step {n}", "image", images=(red,)) for n in range(1, 21)]
    evidence[14] = Evidence("Step 15", "pair", "click Save", (red, blue), failed=True)
    return stored(tmp_path_factory.mktemp("steps"), [result("ui/save", "fail", evidence=tuple(evidence))])


def test_the_failing_step_alone_is_open_and_on_the_screen(visit, steps):
    page = visit(steps)

    expect(page.locator("#case details[open] summary")).to_have_text(["Step 15"])
    expect(page.get_by_alt_text("Step 15, after")).to_be_in_viewport()


def test_a_picture_zooms_by_mouse_touch_and_keyboard(visit, steps):
    page = visit(steps)
    frame, picture = page.locator(".frame"), page.get_by_alt_text("Step 15, after")
    fitted = re.compile(r"^[45]\d\d(\.\d+)?px$")
    expect(picture).to_have_css("width", fitted)

    frame.click(position={"x": 400, "y": 40})
    expect(picture).to_have_css("width", "1200px")
    assert frame.evaluate("frame => frame.scrollLeft") > 300
    frame.press("+")
    expect(picture).to_have_css("width", "2400px")
    expect(page.get_by_alt_text("Step 15, before")).to_have_css("width", "2400px")
    expect(page.locator(".scale")).to_have_text("200%")
    frame.press("0")
    expect(picture).to_have_css("width", fitted)
    # Playwright cannot touch a stock Firefox.
    if page.context.browser.browser_type.name == "chromium":
        frame.tap()
        expect(picture).to_have_css("width", "1200px")
        page.get_by_role("button", name="Zoom in").tap()
        expect(picture).to_have_css("width", "2400px")


@pytest.mark.long
def test_a_hundred_thousand_cases_keep_the_page_small_and_usable(visit, project):
    project.suite("echo", scenarios={"good": ({}, {}), "bad": ({"total": 1}, {"total": 2})})
    report = project.assay("run").report
    bad, good = sorted(report["cases"], key=lambda case: case["name"])
    report["cases"] = [{**(good if n % 5 else bad), "id": f"id{n}", "name": f"echo/c{n}"} for n in range(100_000)]
    report["run"]["total_scenarios"] = 100_000
    project.write("large.json", json.dumps(report))
    assert project.assay("report", "large.json", "-q", "--report", "html=report.html").exit_code == 1

    page = visit(project / "report.html", link("echo/c99999"))

    expect(page.locator("#causes h2")).to_have_text("1 cause of 20,000 bad cases")
    expect(page.locator("#case h2")).to_have_text("echo/c99999")
    page.get_by_role("searchbox").fill("total c9999")
    expect(listed(page)).to_have_text(["echo/c99990", "echo/c99995"])
    page.get_by_role("searchbox").fill("")
    expect(page.get_by_role("status")).to_have_text("100,000 cases")
    assert page.locator("body :not(script)").count() < 2000
    assert (project / "report.html").stat().st_size < 20_000_000
