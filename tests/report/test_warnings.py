"""What went wrong beside the verdicts is in every report."""

import re

import pytest

KINDS = ("html", "markdown", "junit", "json", "events")
EVERY_REPORT = [word for kind in KINDS for word in ("--report", f"{kind}=out.{kind}")]


@pytest.mark.parametrize("stored", [False, True], ids=["live", "stored"])
def test_failed_teardowns_blocked_cases_and_broken_files_are_in_every_report(project, stored):
    project.suite("each")
    project.script("each/after_each.sh", "echo table-is-corrupt; exit 1")
    project.suite("whole")
    project.script("whole/teardown.sh", "echo disk-is-stuck; exit 1")
    project.write("first.pyt", "if __name__ == '__main__': raise SystemExit(1)")
    project.write("never-started.pyt", "import canary\ncanary.directives.depends_on('first')")
    project.write("unreadable.mcp.yaml", "tests: [")
    on_github = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(project / "summary")}
    if stored:
        project.assay("run", "--report", "json=stored.json")

    run = project.assay(*(("report", "stored.json") if stored else ("run",)), "-q", *EVERY_REPORT, env=on_github)

    reports = {name: (project / name).read_text() for name in ("summary", *(f"out.{kind}" for kind in KINDS))}
    reports["annotations"] = "\n".join(re.findall(r"(?m)^::.*", run.stdout))
    reports["terminal"] = re.sub(r"(?m)^::.*", "", run.output)
    wanted = ("table-is-corrupt", "disk-is-stuck", "never-started", "unreadable.mcp.yaml")
    assert [(name, word) for name, text in reports.items() for word in wanted if word not in text] == []


def test_junit_is_not_green_when_nothing_ran(project):
    assert project.assay("run", "--report", "junit=junit.xml").exit_code == 5
    assert 'errors="1"' in project.lines("junit.xml")[1]


def test_a_part_that_skipped_everything_spoils_the_merge(project):
    for status in ("pass", "skip"):
        project.write(f"{status}.json", f'{{"schema": 1, "cases": [{{"name": "{status}", "status": "{status}"}}]}}')

    run = project.assay("report", "pass.json", "skip.json")

    assert (run.exit_code, "skip.json: this part ran no case" in run.stderr) == (2, True)
