"""`assay fuzz` on MCP servers with planted bugs."""

import json
import socket
import sys
from pathlib import Path

import pytest
import yaml

SERVER = [sys.executable, "-S", str(Path(__file__).with_name("notes_server.py"))]
NOTES = ["--tool", "create", "--tool", "get", "--tool", "delete", "--tool", "half"]
# For each bug: how its finding begins, and the tools of its smallest sequence.
PLANTED = {
    "stale": ("crash", ["create", "delete", "get"]),
    "schema": ("invalid output: half", ["half"]),
    "noise": ("invalid output: the server writes", ["create"]),
}
BUDGET = 150


def add_notes(project, *bugs, more=""):
    targets = {"good": SERVER, "same": SERVER, "bad": [*SERVER, *bugs]}
    project.write(
        "assay.toml", "".join(f"[targets.{name}]\nserver = {json.dumps(words)}\n" for name, words in targets.items())
    )
    tests = "tests: [{name: one, steps: [{call: create, args: {title: a}}]}]"
    project.write("suite/notes.mcp.yaml", f"{more}\n{tests}\n")


def fuzz(project, *arguments, budget=20, seed=1, out="found"):
    return project.assay("fuzz", "suite", *arguments, "--budget", budget, "--seed", seed, "--out", out)


def written(project, out="found"):
    return [yaml.safe_load(file.read_text())["tests"][0] for file in sorted((project / out).glob("*.mcp.yaml"))]


def bugs_in(tests):
    """Those that were found once each, and shrunk to their smallest sequence."""
    found = set()
    for bug, (description, tools) in PLANTED.items():
        own = [test for test in tests if test["description"].startswith(description)]
        if [[step["call"] for step in test["steps"]] for test in own] == [tools]:
            found.add(bug)
    return found


def assert_tells_apart(project):
    assert set(project.assay("run", "found", "--target", "bad").statuses.values()) <= {"fail", "timeout"}
    assert project.assay("run", "found", "--target", "good").exit_code == 0


def test_planted_bugs_become_tests_that_fail_until_they_are_fixed(project):
    add_notes(project, *PLANTED)
    assert fuzz(project, "--target", "bad", *NOTES, budget=60).exit_code == 1
    tests = written(project)
    assert bugs_in(tests) == set(PLANTED)
    assert len(tests) == len(PLANTED)
    (crash,) = (test for test in tests if test["description"].startswith("crash"))
    assert [step["args"] for step in crash["steps"]] == [{"title": ""}, {"id": "${id1}"}, {"id": "${id1}"}]
    assert_tells_apart(project)


@pytest.mark.long
def test_nine_seeds_of_ten_find_each_bug(project):
    add_notes(project, *PLANTED)
    found = []
    for seed in range(10):
        fuzz(project, "--target", "bad", *NOTES, budget=BUDGET, seed=seed, out=f"found{seed}")
        found += bugs_in(written(project, f"found{seed}"))
    assert all(found.count(bug) >= 9 for bug in PLANTED), found


@pytest.mark.long
@pytest.mark.parametrize(("bug", "kind"), [("rule", "broken rule"), ("hang", "hang"), ("leak", "leak")])
def test_other_kinds_of_fault(project, bug, kind):
    add_notes(project, bug, more="timeout: 1s")
    assert fuzz(project, "--target", "bad", "--tool", "create", budget=10).exit_code == 1
    (test,) = written(project)
    assert test["description"].startswith(kind)
    assert len(test["steps"]) == 1
    assert_tells_apart(project)


def test_a_difference_expects_the_references_answer_without_its_ids_times_and_secrets(project):
    add_notes(project, "strip")
    project.env["NOTES_TOKEN"] = "k3y-0f-the-n0tes"
    run = fuzz(project, "--target", "good", "--against", "bad", "--tool", "create", "--tool", "get", budget=20)
    assert run.exit_code == 1
    (test,) = written(project)
    create, get = test["steps"]
    assert create["args"]["title"].isspace()
    left_open = {"id": "${id1}", "made": "<number>", "reader": "<string>"}
    assert get["expect"]["json"] == {"title": create["args"]["title"], **left_open}
    assert_tells_apart(project)


def test_equal_targets_do_not_differ_and_only_named_tools_are_called(project):
    add_notes(project)
    project.env["CALLS"] = str(project / "calls")
    assert fuzz(project, "--target", "good", "--against", "same", *NOTES).exit_code == 0
    assert set(project.lines("calls")) == {"create", "get", "delete", "half"}
    assert not written(project)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "no tool is named"),
        (["--tool", "creat"], "the server has no tool 'creat'"),
        (["--tool", "locked"], "no API key"),
    ],
)
def test_nothing_searched_is_no_pass(project, arguments, message):
    add_notes(project)
    project.env["CALLS"] = str(project / "calls")
    run = fuzz(project, "--target", "good", *arguments, budget=20)
    assert run.exit_code == 2
    assert message in run.output
    assert set(project.lines("calls")) <= {"locked"}


def test_a_server_that_does_not_start_is_no_pass(project):
    project.write("suite/a.mcp.yaml", "server: {command: [sh, -c, exit 3]}\ntests: [{name: a, steps: [{list: tools}]}]")
    run = fuzz(project, "--all-tools")
    assert run.exit_code == 2
    assert "start-up failed" in run.output


def test_a_server_that_assay_did_not_start_needs_its_flag(project):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        server = {"url": f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", "startup_timeout": 200}
        project.write("suite/a.mcp.yaml", f"server: {server}\ntests: [{{name: a, steps: [{{list: tools}}]}}]")
        run = fuzz(project, "--all-tools")
        assert run.exit_code == 2
        assert "--external-server" in run.output
        with pytest.raises(BlockingIOError):
            listener.accept()
        assert "start-up failed" in fuzz(project, "--all-tools", "--external-server").output
        listener.accept()[0].close()


def test_a_file_takes_its_server_folder_and_set_up_from_another(project):
    project.write("suite/server.py", Path(SERVER[-1]).read_text())
    project.write(
        "suite/notes.mcp.yaml",
        f"""
        server: {{command: [{sys.executable}, server.py, schema]}}
        setup: [{{call: create, args: {{title: "${{dir}}"}}, save: {{id: json.id}}}}]
        tests: [{{name: own, steps: [{{list: tools}}]}}]
        """,
    )
    project.write(
        "other/more.mcp.yaml",
        """
        settings_from: ../suite/notes.mcp.yaml
        tests:
          - {name: set up, steps: [{call: get, args: {id: "${id}"}, expect: {contains: project/suite}}]}
          - {name: result, steps: [{call: half, args: {n: 2}, expect: {answered: true}}]}
          - {name: error, steps: [{call: half, expect: {answered: true}}]}
          - {name: broken, steps: [{call: half, args: {n: -2}, expect: {answered: true}}]}
        """,
    )
    statuses = {name.rpartition("/")[2]: status for name, status in project.assay("run", "other").statuses.items()}
    assert statuses == {"set up": "pass", "result": "pass", "error": "pass", "broken": "fail"}
    project.write("other/more.mcp.yaml", "settings_from: ../suite/notes.mcp.yaml\ntimeout: 1s\ntests: [{name: a}]")
    assert "`timeout` cannot go with `settings_from`" in project.assay("run", "other").output
