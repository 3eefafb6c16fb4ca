"""Joining JSON reports."""

import json
import re
import shutil
from pathlib import Path

import pytest


def minimal(*statuses, **more):
    contract = {"format": "tc", "target": None, "reason": "", "duration_ms": 1}
    cases = [{"name": f"s/{n}", "status": status, **contract} for n, status in enumerate(statuses)]
    return json.dumps({"schema": 1, "cases": cases, **more})


def test_shards_merge_only_when_all_are_there(project):
    project.suite("s", scenarios="abcd")
    for index in (1, 2):
        project.assay("run", "--shard", f"{index}/2", "--report", f"json={index}.json")
    project.assay("run", "--shard", "2/2", "-k", "not s/d", "--report", "json=other.json")

    whole = project.assay("report", "2.json", "1.json", "--report", "json=-")

    assert (whole.exit_code, whole.json["masked"]) == (0, [])
    assert [case["name"] for case in whole.json["cases"]] == ["s/a", "s/b", "s/c", "s/d"]
    for files in (["1.json"], ["1.json", "1.json"]):
        partial = project.assay("report", *files, "--report", "junit=out.xml")
        assert (partial.exit_code, "shard 2/2 is missing" in partial.stderr) == (2, True)
        assert "shard 2/2 is missing" in (project / "out.xml").read_text()
    mismatched = project.assay("report", "1.json", "other.json")
    assert (mismatched.exit_code, "such as s/d" in mismatched.stderr) == (2, True)
    assert "both read and replaced" in project.assay("report", "1.json", "--report", "json=1.json").stderr
    assert (project / "1.json").exists()


def test_each_target_needs_every_shard(project):
    project.write("a.json", minimal("pass", run={"shard": [1, 2], "targets": ["a"]}))
    project.write("b.json", minimal("pass", run={"shard": [2, 2], "targets": ["b"]}))

    assert "shard 2/2 of the target a is missing" in project.assay("report", "a.json", "b.json").stderr


def test_a_report_survives_with_its_evidence_and_without_its_workspace(project):
    project.write("ui.shown", "")
    plugin = Path(__file__).with_name("html_format.py")
    project.assay("run", "--plugin", plugin, "--retries", "1", "--report", "json=a.json", "--report", "html=a.html")
    shutil.rmtree(project / ".assay")

    run = project.assay("report", "a.json", "--report", "json=b.json", "--report", "html=b.html")

    assert run.exit_code == 1
    assert "data:image/png;base64," in (project / "a.json").read_text()
    assert project.lines("b.json") == project.lines("a.json")
    # The report has the run's length in whole milliseconds.
    first, second = (re.sub(r'"duration":[0-9.]+', "", (project / name).read_text()) for name in ("a.html", "b.html"))
    assert first.splitlines() == second.splitlines()


@pytest.mark.parametrize(
    ("other", "code", "message"),
    [
        (minimal("pass", "pass"), 0, ""),
        (minimal("skip", "pass"), 0, "pass counts"),
        (minimal("fail"), 1, "fail counts"),
        (minimal("pass", "blocked"), 1, ""),
        (minimal("fail").replace('"reason"', '"bad": false, "reason"'), 1, ""),
        (minimal(), 2, "ran no case"),
        (minimal("pass", run={"signal": 2}), 130, "b.json: this part was interrupted"),
        (minimal("pass", run={"exit_code": 1}), 2, "exit status 1"),
    ],
)
def test_the_whole_is_as_bad_as_its_worst_part_in_either_order(project, other, code, message):
    project.write("a.json", minimal("pass"))
    project.write("b.json", other)

    for files in (("a.json", "b.json"), ("b.json", "a.json")):
        run = project.assay("report", *files)
        assert (run.exit_code, message in run.stderr) == (code, True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (minimal("pass")[:-9], "b.json:1:"),
        (minimal("pass") * 2, "not one JSON document"),
        (minimal("pass", schema=2), "upgrade assay"),
        ("[1]", "no report of assay's"),
        (minimal(None), "`cases[0].status` must be one of"),
        (minimal("fine"), "not_run, not 'fine'"),
        (minimal("pass", run={"total_scenarios": 2}), "1 of the run's 2 cases"),
        (minimal("fail").replace('"reason"', '"status": "pass", "reason"'), "is given twice"),
        (minimal("pass").replace('ms": 1', 'ms": NaN'), "duration_ms` must be a number"),
        (minimal("pass").replace('"reason"', '"evidence": [{"kind": "image", "images": ["a.png"]}], "x"'), "data:"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused_and_leaves_no_old_report(project, text, message):
    project.write("a.json", minimal("pass"))
    project.write("b.json", text)
    project.assay("report", "a.json", "--report", "junit=out.xml")
    assert (project / "out.xml").exists()

    run = project.assay("report", "a.json", "b.json", "--report", "junit=out.xml")

    assert (run.exit_code, "b.json" in run.stderr, message in run.stderr) == (2, True, True)
    assert not (project / "out.xml").exists()
