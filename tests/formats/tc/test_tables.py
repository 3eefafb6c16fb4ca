"""Tables of cases, from a file or from a command, on both kinds of runner."""

import json
import re
import shlex
import shutil

import pytest

from harness import REPOSITORY

# Both double a number, refuse text with exit code 1, and do not support null.
PROCESS = """
#!/usr/bin/env python3
import json, sys
given = json.load(sys.stdin)
sys.exit(77 if given is None else 1 if isinstance(given, str) else print(json.dumps(given * 2)))
"""
PERSISTENT = """
#!/usr/bin/env python3
import json, sys
for request in map(json.loads, sys.stdin):
    if request["command"] == "test":
        given = json.load(open(request["input_file"]))
        reply = {"exit_code": 1} if isinstance(given, str) else {"output": given and given * 2}
        print(json.dumps({"status": "skip" if given is None else "pass", **reply}), flush=True)
"""
RUNNERS = {"process": PROCESS, "persistent": PERSISTENT}

ROWS = [
    {"name": "right", "input": 2, "expected": 4, "tags": ["quick"]},
    {"name": "wrong", "input": 2, "expected": 5},
    {"name": "pattern\n../x", "input": [1], "expected": "<array>"},
    {"name": "choice", "input": 1, "expected_one_of": [1, 2]},
    {"name": "no choice", "input": 3, "expected_one_of": [1, 2]},
    {"name": "refuses", "input": "a", "exit_code": "nonzero"},
    {"name": "accepts", "input": 1, "exit_code": 1},
    {"name": "fails", "input": "a", "expected": 1},
    {"name": "left out", "input": 1, "skip": "not yet"},
    {"name": "unsupported", "input": None, "expected": 1},
]
STATUSES = ["pass", "fail", "pass", "pass", "fail", "pass", "fail", "error", "skip", "skip"]


def table(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def suite(project, runner, config=""):
    project.script("s/run", RUNNERS[runner])
    project.write("s/.tc-config", f"runner={runner}\nskip_exit_code=77\n{config}")


@pytest.mark.parametrize("runner", RUNNERS)
def test_the_lines_of_a_file_and_of_a_command_are_cases(project, runner):
    suite(project, runner, "cases=grep -v '#' rows.txt")
    project.write("s/rows.txt", table(ROWS))
    project.write("s/data/group/t.cases.jsonl", table(ROWS).decode().replace("\n", "\r\n").encode("utf-16"))

    run = project.assay("run")

    names = [row["name"].replace("\n", "\\n") for row in ROWS]
    pairs = list(zip(names, STATUSES, strict=True))
    assert run.statuses == {f"{start}/{name}": status for start in ("s", "s/group/t") for name, status in pairs}


def test_lines_are_selected_excused_and_reused_one_by_one(project):
    project.script("s/run", "cat")
    rows = [{"name": name, "input": 1, "expected": 1, "tags": [name]} for name in "abc"]
    project.write("s/data/t.cases.jsonl", table([*rows, {"name": "d", "input": 1, "expected": 2}]))
    project.write("assay.toml", '[targets.x]\nknown_failures = "known.txt"')
    project.write("known.txt", "s/t/d\n")

    assert project.assay("run", "--target", "x").status_of("s/t/d", "x") == "xfail"
    assert project.assay("run", "--only", "changed").exit_code == 1
    assert project.assay("run", "s/t/a", "--only", "changed").statuses == {"s/t/a": "pass"}
    assert [json.loads(line)["scenario"] for line in project.lines("s/.tc-result")] == ["t/a", "t/b", "t/c", "t/d"]
    assert project.assay("list", "--tags", "b").stdout.count("s/t/") == 1

    rows[1]["input"] = 7
    project.write("s/data/t.cases.jsonl", table(rows[::-1]))

    assert project.assay("run", "--only", "changed").ran == {"s/t/b": "fail"}


@pytest.mark.parametrize("runner", RUNNERS)
def test_update_changes_only_the_fields_that_are_wrong(project, runner):
    suite(project, runner)
    lines = [
        ('{"name":"kept",  "input":1.0, "expected":2.00}',) * 2,
        ('{"name": "new", "input": [1]}', '{"name": "new", "input": [1], "expected": [1, 1]}'),
        (
            '{"expected":["<number>"],"name":"grew","input":[1]}',
            '{"expected":["<number>",1],"name":"grew","input":[1]}',
        ),
        ('{"name": "refused", "input": "a"}', '{"name": "refused", "input": "a", "exit_code": 1}'),
        ('{"name": "choice", "input": 3, "expected_one_of": [1]}',) * 2,
        ('{"name": "broke", "input": "a", "expected": 1}',) * 2,
    ]
    path = project.write("s/data/t.cases.jsonl", "\r\n".join(old for old, _ in lines).encode("utf-8-sig"))

    run = project.assay("run", "--update")

    assert path.read_bytes() == "\r\n".join(new for _, new in lines).encode("utf-8-sig")
    assert {name for name, status in run.statuses.items() if status != "pass"} == {"s/t/choice", "s/t/broke"}


def test_a_line_that_was_saved_meanwhile_is_not_recorded(project):
    project.script("s/run", """sed -i 's/5/6/' "$TC_DATA_DIR/t.cases.jsonl"; cat""")
    path = project.write("s/data/t.cases.jsonl", table([{"name": "a", "input": 1, "expected": 5}]))

    run = project.assay("run", "--update")

    assert (run.exit_code, run.status_of("s/t/a")) == (1, "error")
    assert json.loads(path.read_text())["expected"] == 6


def test_a_bad_line_or_command_is_an_error(project):
    good = '{"name": "a", "input": 1, "expected": 1}'
    lines = {
        '{"name": "b", "input": 1, "expected": 1,}': "not valid JSON: a trailing comma",
        "[1]": "this line is not one JSON object: it begins an array",
        '{"name": "b", "input": 1, "expect": 1}': "unknown field 'expect'",
        '{"name": "b", "input": 1}': "this case expects nothing",
        '{"name": "b", "expected": 1}': "this case has no input",
        '{"name": "b", "input": 1, "expected_one_of": []}': "expected_one_of holds no answer",
        '{"name": "b", "input": 1, "expected": 1, "skip": "false"}': 'skip is "false"',
        '{"name": "b", "input": 1, "exit_code": 1.5}': "exit_code is '1.5'",
        '{"name": "b", "input": 1, "input": 2}': "the key 'input' is given twice",
        f"{good}\r{good}": "the lines end in a bare CR",
        good: "the name 'a' is given twice, first on line 1",
    }
    commands = {
        f"echo '{good}'; echo why >&2; exit 3": "the `cases` command exited with status 3: why",
        f"(echo '{good}'; false) | cat": "the `cases` command exited with status 1",
        "true": "the `cases` command printed no case",
        f"echo '{good}'; echo 2": "in line 2 from the `cases` command: this line is not one JSON object",
    }
    wanted = {}
    for number, (line, message) in enumerate(lines.items()):
        project.write(f"f{number}/data/t.cases.jsonl", f"{good}\n\n{line}\n")
        wanted[f"f{number}/data/t.cases.jsonl", 3] = message
    for number, (command, message) in enumerate(commands.items()):
        project.write(f"c{number}/.tc-config", f"cases={command}")
        wanted[f"c{number}/.tc-config", None] = message
    project.write("empty/data/t.cases.jsonl", "")
    project.write("misnamed/data/t.cases.json", good)
    for suite_name, misplaced in {"bare": "data/cases.jsonl", "beside": "t.cases.jsonl"}.items():
        project.suite(suite_name)
        project.write(f"{suite_name}/{misplaced}", good)
    wanted["bare/data/cases.jsonl", None] = "is not read under this name"
    wanted["beside/t.cases.jsonl", None] = "is not run from here"
    project.write("typo/.tc-config", "case=true")
    wanted["empty/data/t.cases.jsonl", None] = "holds no case"
    wanted["misnamed/data/t.cases.json", None] = "is not read under this name"
    wanted["typo/.tc-config", 1] = "unknown key 'case'"
    project.write("assay.toml", '[tc]\ncommand = "cat"')

    run = project.assay("run")

    assert (run.exit_code, run.statuses) == (2, {})
    assert {(error["path"], error["line"]): error["message"] for error in run.report["errors"]} == wanted


def test_odd_names_are_rerun_and_listed_as_known_failures_one_by_one(project):
    names = ["a", "a/b", "a//b", "../x", "end ", "a #b", "st*r", "[ab]", "a::b", "it's $HOME", "line\nbreak"]
    project.script("s/run", "cat")
    rows = [{"name": name, "input": 1, "expected": 2} for name in names]
    project.write("s/data/t.cases.jsonl", table(rows))
    project.write("assay.toml", '[targets.x]\nknown_failures = "known.txt"')
    failed = project.assay("run", "--target", "x").statuses

    reruns = re.findall(r"rerun: assay run (.*) --target x", project.assay("report", "-vv").stdout)
    project.assay("known-failures")
    lookalikes = [{"name": name, "input": 1, "expected": 1} for name in ("star", "b", "end", "a/c")]
    project.write("s/data/t.cases.jsonl", table(rows + lookalikes))
    again = project.assay("run", *shlex.split(" ".join(reruns)), "--target", "x")

    assert len(failed) == len(names)
    assert again.statuses == dict.fromkeys(failed, "xfail")
    assert project.assay("run", "--target", "x").exit_code == 0


def test_errors_that_a_persistent_runner_reports_alike_are_one_cause(project):
    suite(project, "persistent")
    reply = '{"status": "error", "scenario": request["scenario"], "error": "LookupError(1)" + given}'
    project.script("s/run", re.sub(r"reply = .*", f"reply = {reply}", PERSISTENT))
    inputs = {"first": "", "second": "", "long": "x" * 2000 + "the end"}
    project.write(
        "s/data/t.cases.jsonl", table({"name": name, "input": inputs[name], "expected": 1} for name in inputs)
    )

    run = project.assay("run")

    assert "2 causes of 3 bad cases" in run.stdout
    assert "the end" in project.assay("log", "s/t/long").stdout


def test_the_conformance_example_gives_a_matrix_whose_known_failures_are_real(project):
    results = shutil.ignore_patterns(".tc-result*", ".assay")
    shutil.copytree(REPOSITORY / "examples/conformance", project.root, ignore=results, dirs_exist_ok=True)

    run = project.assay("run", "--target", "all")
    project.write("known/inet_aton.txt", "")
    unlisted = project.assay("run", "--target", "inet_aton")

    assert run.exit_code == 0
    assert re.search(r"ipaddress +inet_pton +inet_aton\n", run.stdout)
    assert sorted(case["status"] for case in run.report["cases"]) == ["pass"] * 22 + ["skip"] * 3 + ["xfail"] * 2
    assert [case["status"] for case in unlisted.report["cases"]].count("fail") == 2


def test_a_case_is_found_by_its_name_and_rests_on_the_files_beside_its_table(project):
    project.script("s/run", 'cat "$TC_DATA_DIR/answer"')
    project.write("s/.tc-config", "cases=cat draft/rows")
    project.write("s/draft/rows", table([{"name": "draft/a", "input": 0, "expected": 1}]))
    project.write("s/data/group/t.cases.jsonl", table([{"name": "a", "input": 0, "expected": 1}]))
    project.write("s/answer", "1")
    project.write("s/data/group/answer", "1")

    assert project.assay("run", "s/draft/a", "s/group/t/a").statuses == {"s/draft/a": "pass", "s/group/t/a": "pass"}

    project.write("s/data/group/answer", "2")
    assert project.assay("run", "--only", "not_pass").statuses == {"s/group/t/a": "fail"}


@pytest.mark.long
def test_a_hundred_thousand_lines_load(project):
    project.script("s/run", "cat")
    project.write("s/data/t.cases.jsonl", table({"name": f"n{n}", "input": n, "expected": n} for n in range(100_000)))

    assert project.assay("run", "s/t/n99999").statuses == {"s/t/n99999": "pass"}
