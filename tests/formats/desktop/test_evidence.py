"""What a run on a real desktop leaves in `results/`, and in the HTML report."""

import json

import pytest
from playwright.sync_api import expect, sync_playwright

from desktops import APPS_TOML, require_desktop
from harness import Project, require

LIST = 'Call `window_management` with action="list"'
LISTED = "`window_management` list action returns success"
OVERRULING = """
    import assay

    @assay.hookimpl
    def assay_runtest_finish(case):
        if case.spec.name.endswith("005"):
            case.set_status("error", "overruled")
"""


def scenario(project, number, step=LIST, criterion=LISTED, folder="scenarios", **metadata):
    name = f"TC-WINDOW-{number:03}"
    rows = {"ID": name, "Category": "WINDOW", "Priority": "P1", "Timeout": "120 seconds"} | metadata
    table = "".join(f"| **{field.replace('_', ' ')}** | {value} |\n" for field, value in rows.items())
    project.write(
        f"{folder}/{name}.md",
        f"# Test Case: {name}\n\n## Metadata\n\n| Field | Value |\n|---|---|\n{table}\n## Objective\n\nEvidence.\n\n"
        f"## Steps\n\n1. {step}\n\n## Expected Result\n\nIt works.\n\n## Pass Criteria\n\n- [ ] {criterion}\n",
    )


def read(path):
    return json.loads(path.read_text())


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    require_desktop()
    project = Project(tmp_path_factory.mktemp("evidence").resolve())
    project.write("assay.toml", APPS_TOML)
    project.write("overruling.py", OVERRULING)
    typing = 'Call `keyboard_control` with action="type", text="Hello <b>there</b>"'
    scenario(project, 1, typing, 'Text "Hello" appears in Notepad', Target_App="Notepad")
    scenario(project, 2, criterion="`window_management` list action returns an error")
    scenario(project, 3, Dependencies="TC-WINDOW-002")
    scenario(project, 4, criterion="The screen looks cheerful")
    scenario(project, 5)
    waiting = 'Call `window_management` with action="wait_for", title="never"'
    scenario(project, 6, waiting, Timeout="1 seconds")
    scenario(project, 5, folder="scenarios/more")
    options = ("--plugin", "overruling.py", "--category", "window", "--report", "html=report.html", "-j2")
    assert project.assay("run", *options).exit_code == 1
    return project


def test_every_scenario_has_a_result_that_agrees_with_how_it_ended(ran):
    latest = ran / "results/latest"
    summary = read(latest / "summary.json")
    runs = {run.pop("folder"): run for run in summary["testRuns"]}

    assert {folder.removeprefix("TC-WINDOW-"): run["status"] for folder, run in runs.items()} == {
        "001": "PASS",
        "002": "FAIL",
        "003": "SKIPPED",
        "004": "BLOCKED",
        "005": "BLOCKED",
        "005-2": "BLOCKED",
        "006": "BLOCKED",
    }
    assert [summary[key] for key in ("totalTests", "passed", "failed", "blocked", "skipped")] == [7, 1, 1, 4, 1]
    assert (summary["version"], summary["category"], summary["runId"]) == (1, "WINDOW", latest.resolve().name)
    assert runs["TC-WINDOW-005"]["reason"] == "overruled"
    for folder, run in runs.items():
        assert read(latest / folder / "result.json") | {"target": None} == run
        assert run["runId"] == summary["runId"]
        assert f"**Status**: {run['status']}" in (latest / folder / "result.md").read_text()
        assert f"({folder}/result.md)" in (latest / "report.md").read_text()
        assert all((latest / folder / shot["filename"]).is_file() for shot in run["screenshots"])


def test_the_html_report_shows_the_steps_with_their_pictures(ran):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=require("chromium"), args=["--disable-gpu"]).new_page()
        page.goto((ran / "report.html").as_uri())
        page.get_by_role("link", name="TC-WINDOW-001").first.click()
        step = page.locator("#case details", has_text="Step 1")

        expect(step.locator("pre")).to_contain_text("Hello <b>there</b>")
        expect(step.locator("img").first).to_be_visible()
        assert step.locator("img").first.evaluate("image => image.decode().then(() => image.naturalWidth)") >= 640
        expect(page.locator("#case")).to_contain_text("Evidence: results/")
    assert (ran / "report.html").stat().st_size < 500_000


def test_each_target_has_a_folder_and_latest_follows_the_newest_run(project):
    project.write("assay.toml", '[targets.a]\nenv = { A = "0" }\n[targets.b]\nenv = { A = "1" }\n')
    require_desktop()
    scenario(project, 1)
    project.assay("run", "--target", "all")
    first = (project / "results/latest").resolve()
    assert read(first / "b/TC-WINDOW-001/result.json")["status"] == "PASS"

    project.assay("run", "--target", "b")

    assert (project / "results/latest").resolve() != first
    assert [run["target"] for run in read(first / "summary.json")["testRuns"]] == ["a", "b"]


def test_a_run_that_cannot_keep_evidence_does_not_pass(project):
    require_desktop()
    scenario(project, 1)
    project.write("results", "in the way")

    run = project.assay("run")

    assert run.exit_code == 2
    assert "results: the evidence could not be written" in run.output
    assert run.status_of("scenarios/TC-WINDOW-001") != "pass"


def test_a_retry_keeps_the_evidence_of_earlier_attempts(project):
    require_desktop()
    scenario(project, 1, criterion="`window_management` list action returns an error")

    project.assay("run", "--retries", "2")

    folder = project / "results/latest/TC-WINDOW-001"
    results = sorted(str(path.relative_to(folder)) for path in folder.rglob("result.json"))
    assert results == ["attempt-1/result.json", "attempt-2/result.json", "result.json"]
    assert (folder / "attempt-1/final.png").exists()
