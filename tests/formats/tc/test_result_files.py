"""`.tc-result`, tc's log and the summary."""

import json
import re
import shutil

TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ"


def records(project, path):
    return {record["scenario"]: record for record in map(json.loads, project.lines(path))}


def statuses(project, path):
    return {name: record["status"] for name, record in records(project, path).items()}


def test_every_field_of_the_result_file_and_the_summary(project):
    expected, actual = {"items": [{"id": 1}], "gone": None}, {"items": [{"id": 2}], "extra": 1}
    scenarios = {"pass": (1, 1), "fail": (actual, expected), "root": (1, "a"), "error": (5, 5), "timeout": (1, 1)}
    body = "cat; case $TC_SCENARIO in error) exit 1;; timeout) exit 124;; esac"
    project.suite("billing/refund", body, scenarios)
    project.suite("empty", scenarios=())
    (project / "empty/data").mkdir()

    run = project.assay("run")

    found = records(project, "billing/refund/.tc-result")
    for name, record in found.items():
        assert re.fullmatch(TIME, record.pop("timestamp"))
        assert type(record.pop("duration_ms")) is int
        assert type(record.pop("run_started")) is float
        always = [record.pop(field) for field in ("suite", "scenario", "comparison_mode")]
        assert always == ["billing/refund", name, "semantic_json"]
    assert "300000 ms" in found["timeout"].pop("error")
    assert re.fullmatch(r"the runner exited with status 1\n.*expected.exit", found["error"].pop("error"))
    diff = {"items[0].id": {"expected": 1, "actual": 2}, "gone": {"expected": None}, "extra": {"actual": 1}}
    assert found == {
        "pass": {"status": "pass"},
        "fail": {"status": "fail", "expected": expected, "actual": actual, "diff": diff},
        "root": {"status": "fail", "expected": "a", "actual": 1, "diff": {"$": {"expected": "a", "actual": 1}}},
        "error": {"status": "error", "actual": 5},
        "timeout": {"status": "timeout"},
    }
    summary = run.report["run"]
    counts = [summary[field] for field in ("total_scenarios", "passed", "failed", "errors", "timeouts", "status")]
    assert counts == [5, 1, 2, 1, 1, "error"]
    assert re.fullmatch(TIME, summary["timestamp"])
    assert summary["run_id"] in run.stdout
    assert "billing/refund" in summary["suites"]
    assert min(summary["duration_ms"], summary["parallelism"]) > 0
    suites = {suite["name"]: suite for suite in run.report["suites"]}
    assert (suites["billing/refund"]["status"], suites["empty"]["status"]) == ("completed", "error")
    assert re.fullmatch(TIME, suites["billing/refund"]["last_run"])
    assert not (project / "tc").exists()


def test_a_partial_run_replaces_only_its_own_lines(project):
    deep = b"[" * 512 + b"]" * 512
    project.suite("s", scenarios={"a": (1, 2), "b": (b"1.10", 2), "deep": (deep, 1), "gone": (1, 1)})
    project.assay("run")
    before = project.lines("s/.tc-result")
    project.scenario("s", "a", 1, 1)
    shutil.rmtree(project / "s/data/gone")

    assert project.assay("run", "s/a").statuses == {"s/a": "pass"}

    first, *others = project.lines("s/.tc-result")
    assert json.loads(first)["status"] == "pass"
    assert others == before[1:3]


def test_status_and_only_failed_need_no_workspace(project):
    project.suite("s", scenarios={"good": (1, 1), "bad": (1, 2), "broken": (b"{", 1)})
    project.assay("run")
    project.suite("new")
    shutil.rmtree(project / ".assay")

    everything, failed = project.assay("status", "--json").json, project.assay("status", "--status", "fail")

    found = {case["name"]: case["status"] for case in everything["cases"]}
    assert found == {"s/good": "pass", "s/bad": "fail", "s/broken": "error", "new/one": "not_run"}
    newest = max(record["timestamp"] for record in records(project, "s/.tc-result").values())
    suites = {suite["name"]: (suite["status"], suite["last_run"]) for suite in everything["suites"]}
    assert suites == {"s": ("completed", newest), "new": ("pending", None)}
    assert re.findall(r"s/(?:good|bad|broken)", failed.stdout) == ["s/bad"]
    assert set(project.assay("run", "--only", "failed").statuses) == {"s/bad", "s/broken"}


def test_files_from_tc_and_damaged_ones_are_read_and_refreshed(project):
    written = [{"scenario": "a", "status": "fail"}, {"scenario": "- x", "status": ""}]
    written.append({"scenario": "b", "status": "pass"})
    for name in ("old", "damaged", "windows"):
        project.suite(name, scenarios="ab")
    project.write("old/tc-result", "\n".join(json.dumps(record, indent=2) for record in written))
    project.write("damaged/.tc-result", "<<<<<<<\n" + "\n".join(map(json.dumps, written)) + '\n{"scen')
    project.write("windows/.tc-result", "\r\n".join(map(json.dumps, written)).encode("utf-16"))

    assert set(project.assay("run", "--only", "failed").statuses) == {"old/a", "damaged/a", "windows/a"}

    for path in ("old/tc-result", "old/.tc-result", "damaged/.tc-result", "windows/.tc-result"):
        assert statuses(project, path) == {"a": "pass", "b": "pass"}


def test_the_result_file_can_be_renamed_and_the_log_asked_for(project):
    project.suite("s", scenarios={"a": (1, 1), "b": (1, 2)})
    (project / "tc/tmp").mkdir(parents=True)
    env = {"TC_RESULT_FILE": "out.jsonl", "TC_REPORT_DIR": "logs", "TC_LOG_FILE": "all.jsonl"}

    project.assay("run", env=env)
    assert statuses(project, "s/out.jsonl") == {"a": "pass", "b": "fail"}
    assert not (project / "s/.tc-result").exists()
    project.assay("run")
    project.assay("run")

    logged = sorted(map(json.loads, project.lines("logs/all.jsonl")), key=lambda record: record["test_name"])
    assert [record["status"] for record in logged] == ["pass", "fail"]
    assert set(logged[1]) == {"timestamp", "suite_path", "test_name", "status", "duration_ms", "error"}
    assert len(project.lines("tc/tmp/report.jsonl")) == 4
