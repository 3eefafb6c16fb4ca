"""A failure shows what was asked, and how a text or a document differs."""

import json
import re
import xml.etree.ElementTree as ET

from harness import ECHO

LINES = [f"line {number}: the quick brown fox" for number in range(60)]


def diff_of(project, actual, expected, *arguments):
    project.suite("t", ECHO, {"a": (actual, expected)})
    run = project.assay("run", *arguments)
    return run, run.case("t/a")["differences"][0]["diff"].splitlines()


def test_a_text_gets_a_line_diff_with_context_and_marked_words(project):
    changed = [line.replace("fox", "cat") if number in (5, 50) else line for number, line in enumerate(LINES)]

    run, diff = diff_of(project, {"text": "\n".join(changed)}, {"text": "\n".join(LINES)})

    assert [line for line in diff if line[0] in "-+"] == [
        f"-{LINES[5]}",
        f"+{changed[5]}",
        f"-{LINES[50]}",
        f"+{changed[50]}",
    ]
    assert diff[:2] == ["@@ -3 +3 @@", f" {LINES[2]}"]
    assert f" {LINES[20]}" not in diff
    shown = [line.partition("| ")[2] for line in run.stdout.splitlines()]
    marks = shown[shown.index(f"+{changed[5]}") + 1]
    assert marks == " " * f"+{changed[5]}".index("cat") + "^^^"
    assert "\x1b[31;7mcat\x1b[0m" in project.assay("report", "--color", "always").stdout


def test_what_cannot_be_seen_in_a_text_is_spelled_out(project):
    _, diff = diff_of(project, "a\r\nb", "a\nb\n")

    assert diff[1:] == ["-a", "+a\\r", " b", "\\ only the expected text ends with a line break"]


def test_a_document_is_shown_as_a_document(project):
    rows = [{"id": number, "text": "x" * 30} for number in range(12)]

    run, diff = diff_of(project, {}, {"rows": rows})

    assert json.loads("\n".join(line[1:] for line in diff)) == rows
    assert f"| -  {json.dumps(rows[11])}" in run.stdout
    assert '\\"' not in run.stdout


def test_so_is_a_document_inside_a_string(project):
    expected = {f"key{number}": number for number in range(30)}

    _, diff = diff_of(project, json.dumps(expected | {"key9": -1}), json.dumps(expected))

    assert [line for line in diff if line[0] in "-+"] == ['-  "key9": 9,', '+  "key9": -1,']


def test_what_is_cut_says_so_and_where_the_rest_is(project):
    run, diff = diff_of(project, "\n".join(LINES).upper(), "\n".join(LINES))

    assert f"... {len(diff) - 40} more lines" in run.stdout
    assert LINES[59] + "\n" not in run.stdout
    assert "the rest: assay log t/a" in run.stdout
    assert f"| -{LINES[59]}\n" in project.assay("log", "t/a").stdout


def test_the_command_for_the_rest_has_the_runs_workspace_and_plugins(project):
    project.write("nothing.py", "")
    run, _ = diff_of(project, "\n".join(LINES).upper(), "\n".join(LINES), "--workspace", "w", "--plugin", "nothing.py")

    (command,) = re.findall(r"the rest: assay (.*)", run.stdout)

    assert command == "log t/a --workspace w --plugin nothing.py"
    assert LINES[59] in project.assay(*command.split()).stdout


def test_a_diff_of_huge_texts_is_bounded_and_finds_a_late_change(project):
    lines = [f"row {number}" for number in range(200_000)]

    _, diff = diff_of(project, "\n".join(lines[:150_000] + lines[:50_000]), "\n".join(lines))

    assert diff[0] == "@@ -149998 +149998 @@"
    assert len(diff) == 401
    assert diff[-1].startswith("\\ the diff is cut here")


def test_no_secret_is_in_an_input_or_a_diff(project):
    secret = "s3cr3t-Value-0123456789"
    project.suite("t", ECHO, {"a": (f"first\n{secret}\n", "first\nsecond\n")})

    run = project.assay("run", env={"API_TOKEN": secret})

    assert "+***" in run.case("t/a")["differences"][0]["diff"]
    assert "***" in run.case("t/a")["input"]["text"]
    assert secret not in run.output + json.dumps(run.report)


def test_junit_stays_small_and_loses_no_verdict(project):
    noisy = {"stdout": "<é>" * 60_000, "stderr": "", "format": "tc", "reason": "why"}
    cases = [noisy | {"name": f"t/bad{number}", "status": "fail"} for number in range(100)]
    cases += [noisy | {"name": f"t/good{number}", "status": "pass", "warnings": ["w" * 10**5]} for number in range(20)]
    project.write("in.json", json.dumps({"schema": 1, "cases": cases}))

    project.assay("report", "in.json", "-q", "--report", "junit=out.xml")

    assert 10**7 < (project / "out.xml").stat().st_size < 30 * 10**6
    by_name = {case.get("name"): case for case in ET.parse(project / "out.xml").iter("testcase")}
    assert len(by_name) == 120
    assert sum(case.find("failure") is not None for case in by_name.values()) == 100
    assert len(by_name["t/good0"].findtext("system-err")) < 100, "what passed is cut first"
    assert len(by_name["t/bad0"].findtext("system-out")) > 10_000
    assert "cut to keep this file small" in by_name["t/bad0"].findtext("system-out")
