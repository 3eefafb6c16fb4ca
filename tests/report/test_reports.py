"""The terminal, and the JSON and JUnit reports."""

import contextlib
import json
import os
import pty
import select
import subprocess
from xml.etree import ElementTree

from harness import wait_until

HOSTILE = r"printf '\033[2J\033]0;title\007</testcase>]]>\000\377\n::error::x\n' >&2; echo 1"


def test_a_failure_shows_its_diff_its_stderr_and_the_rerun_command(project):
    given, expected = {"items": [{"id": 1}]}, {"items": [{"id": 2}]}
    project.suite("shop", run='echo "cache is cold" >&2; cat "$1"', scenarios={"cart": (given, expected)})

    lines = [line.strip() for line in project.assay("run").stdout.splitlines()]

    start = lines.index("items[0].id")
    assert lines[start + 1 : start + 6] == [
        "expected: 2",
        "actual: 1",
        "stderr:",
        "| cache is cold",
        "rerun: assay run shop/cart",
    ]


def test_the_json_report_keeps_the_contract(project):
    project.suite("suite", scenarios={"good": (1, 1), "bad": (1, 2)})

    report = project.assay("run", "-j", "3").report
    listed = project.assay("list", "--json").json

    assert report["schema"] == listed["schema"] == 1
    assert [(c["name"], c["format"], c["target"], c["status"]) for c in report["cases"]] == [
        ("suite/bad", "tc", None, "fail"),
        ("suite/good", "tc", None, "pass"),
    ]
    assert all(case["duration_ms"] > 0 for case in report["cases"])
    assert "differs" in report["cases"][0]["reason"]
    assert all({"name", "format", "target", "reason", "duration_ms"} <= case.keys() for case in listed["cases"])
    assert not any("status" in case for case in listed["cases"])
    assert (report["run"]["parallelism"], report["run"]["status"]) == (3, "failure")


def test_junit_shows_all_that_made_the_run_fail_whatever_was_printed(project):
    project.suite("a<&>", run=HOSTILE, scenarios={"good": (1, 1), "bad\x01": (1, 2), "broken": (b"{", 1)})
    project.suite("invalid", config="timeout=0")

    project.assay("run", "--report", "junit=out/junit.xml")

    root = ElementTree.parse(project / "out/junit.xml").getroot()
    outcomes = {case.get("name"): [child.tag for child in case][:1] for case in root.iter("testcase")}
    assert outcomes == {
        "a<&>/bad\\x01": ["failure"],
        "a<&>/broken": ["error"],
        "a<&>/good": [],
        "load invalid/.tc-config": ["error"],
    }
    assert [root.get(count) for count in ("tests", "failures", "errors")] == ["4", "1", "2"]
    assert "</testcase>]]>" in root.find(".//system-err").text


def test_a_report_that_cannot_be_written_fails_the_run(project):
    project.suite("suite")
    project.write("file", "")

    run = project.assay("run", "--report", "junit=file/junit.xml")

    assert (run.exit_code, "the junit report could not be written" in run.stderr) == (2, True)
    assert "1 passed" in run.stdout


def test_what_a_test_prints_cannot_steer_the_terminal(project):
    project.suite("suite", run=HOSTILE, scenarios={"bad\x1b[1A\nPASS": (1, 2)})

    for output in (project.assay("run").stdout, project.assay("log", "suite").stdout, project.assay("list").stdout):
        assert not {"\x1b", "\x07", "\x00"} & set(output)
        assert not any(line.lstrip().startswith(("::", "PASS")) for line in output.splitlines())


def test_json_lines_go_to_stdout_alone(project):
    project.suite("suite", scenarios="ab")

    run = project.assay("run", "--output", "jsonl")

    assert sorted(json.loads(line)["name"] for line in run.stdout.splitlines()) == ["suite/a", "suite/b"]


def test_a_reader_that_goes_away_costs_no_result(project):
    project.suite("suite", scenarios={"bad": (1, 2)})
    read_end, write_end = os.pipe()
    os.close(read_end)

    run = project.assay("run", stdout=write_end)
    os.close(write_end)

    assert (run.exit_code, run.statuses) == (1, {"suite/bad": "fail"})


@contextlib.contextmanager
def on_a_terminal(project, **env):
    """Gives a function that reads all that the run has shown so far."""
    ours, theirs = pty.openpty()
    started = project.start("run", "-j2", env={"TERM": "xterm", **env}, stdout=theirs, stderr=subprocess.STDOUT)
    shown = bytearray()

    def screen():
        while select.select([ours], [], [], 0)[0]:
            shown.extend(os.read(ours, 65536))
        return shown.decode()

    try:
        yield screen
    finally:
        (project / "go").touch()
        wait_until(lambda: screen() and started.process.poll() is not None)
        os.close(ours)
        os.close(theirs)


def slow_and_quick(project):
    project.suite("slow", run='until [ -e "$PROJECT/go" ]; do sleep 0.02; done; cat "$1"')
    project.suite("quick")


def test_a_terminal_shows_counts_and_running_cases_as_they_go(project):
    slow_and_quick(project)
    with on_a_terminal(project) as screen:
        frame = wait_until(lambda: "1/2" in screen() and screen().rpartition("1/2")[2].count("\n") > 1 and screen())

    assert "1 passed" in frame
    assert "running" in frame
    assert "slow/one" in frame.rpartition("1/2")[2]
    assert "\x1b[32m" in frame


def test_no_color_is_honoured_on_a_terminal(project):
    slow_and_quick(project)
    with on_a_terminal(project, NO_COLOR="1") as screen:
        frame = wait_until(lambda: "1/2" in screen() and screen())

    assert "\x1b[0m" not in frame


def test_ci_gets_plain_lines_even_on_a_terminal(project):
    slow_and_quick(project)
    with on_a_terminal(project, CI="true", NO_COLOR="1") as screen:
        frame = wait_until(lambda: "quick/one" in screen() and screen())

    assert "PASS" in frame
    assert "\x1b" not in frame


def test_junit_shows_a_disabled_case_as_skipped_but_not_one_that_was_filtered_out(project):
    project.suite("s", scenarios=("wanted", "other"))
    project.write("wanted.pyt", "import canary\ncanary.directives.enable(False)\n")

    run = project.assay("run", "-k", "wanted", "--report", "junit=out.xml")

    cases = {case.get("name"): case.find("skipped") for case in ElementTree.parse(project / "out.xml").iter("testcase")}
    assert (run.exit_code, set(cases), cases["s/wanted"]) == (0, {"s/wanted", "wanted"}, None)
    assert cases["wanted"].get("message") == next(m["reason"] for m in run.report["masked"] if m["name"] == "wanted")
