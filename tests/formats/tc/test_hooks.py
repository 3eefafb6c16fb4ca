"""Suite hooks, global hooks and `tc-env`."""

import json

import pytest

from harness import require

HOOKS = ("setup", "before_each", "after_each", "teardown")
NOTE = 'echo "$TC_HOOK_TYPE${TC_SCENARIO:+ $TC_SCENARIO}" >> log; echo noise'
RUN = 'echo "run $TC_SCENARIO" >> "$TC_SUITE_PATH/log"; cat'
PRINT_A = """printf '"%s"' "$A" """


@pytest.fixture(autouse=True)
def _bash():
    require("bash")


def hooked(project, name, scenarios="ab", **endings):
    project.suite(name, RUN, scenarios)
    for hook in HOOKS:
        project.script(f"{name}/{hook}.sh", f"{NOTE}\n{endings.get(hook, '')}")


def test_hooks_run_in_order_in_the_suites_folder(project):
    told = 'echo "$# $TC_SUITE_PATH $TC_ROOT $TC_DATA_DIR" > told'
    server = "sleep 60 & echo $! > pid"
    hooked(project, "s", {"a": (1, 2), "b": (1, 1)}, setup=server, before_each=told, teardown='kill "$(cat pid)"')

    run = project.assay("run", "-j", "2")

    assert run.statuses == {"s/a": "fail", "s/b": "pass"}
    each = [f"{step} {name}" for name in "ab" for step in ("before_each", "run", "after_each")]
    assert project.lines("s/log") == ["setup", *each, "teardown"]
    assert project.lines("s/told") == [f"0 {project / 's'} {project.root} {project / 's/data/b'}"]
    assert run.report["warnings"] == []


def test_what_the_failure_of_each_hook_costs(project):
    hooked(project, "up", setup="echo no database >&2; exit 1")
    hooked(project, "before", before_each='[ "$TC_SCENARIO" = b ]')
    hooked(project, "after", after_each="exit 1", teardown="echo still busy >&2; exit 1")
    hooked(project, "slow", "a", setup="sleep 60")
    project.write("slow/config.sh", "TC_HOOK_TIMEOUT=1")

    run = project.assay("run")

    assert run.statuses == {
        "up/setup": "error",
        "up/a": "blocked",
        "up/b": "blocked",
        "slow/setup": "error",
        "slow/a": "blocked",
        "before/a": "error",
        "before/b": "pass",
        "after/a": "pass",
        "after/b": "pass",
    }
    assert run.exit_code == 1
    assert project.lines("up/log") == ["setup", "teardown"]
    assert project.lines("before/log")[:4] == ["setup", "before_each a", "after_each a", "before_each b"]
    assert [(r["scenario"], r["status"]) for r in map(json.loads, project.lines("up/.tc-result"))] == [
        ("setup", "error")
    ]
    for said in ("no database", "still busy", "after_each.sh", "TC_HOOK_TIMEOUT"):
        assert said in run.output
    assert project.assay("run", "after").exit_code == 0

    project.script("up/setup.sh", "true")
    assert project.assay("run", "up", "--only", "failed", "--workspace", "fresh").exit_code == 0
    assert [json.loads(line)["scenario"] for line in project.lines("up/.tc-result")] == ["a", "b"]


def test_which_files_count_as_hooks(project):
    for name in ("alone", "plain", "linked", "crlf", "off"):
        project.suite(name)
    project.script("alone/after_each.sh", NOTE)
    project.write("plain/setup.sh", "exit 1")
    (project / "linked/setup.sh").symlink_to("../alone/after_each.sh")
    project.write("crlf/setup.sh", b"#!/bin/sh\r\ntrue\r\n", executable=True)
    project.script("off/setup.sh", "exit 1")
    project.write("off/config.sh", "TC_HOOKS_ENABLED=false")

    run = project.assay("run")

    assert {name for name, status in run.statuses.items() if status == "pass"} == {"alone/one", "linked/one", "off/one"}
    assert project.lines("alone/log") == ["after_each one"]
    assert "chmod +x plain/setup.sh" in run.stderr
    assert project.lines("linked/log") == ["setup"]
    assert [error["path"] for error in run.report["errors"]] == ["plain/setup.sh"]
    assert "CRLF" in run.case("crlf/setup")["reason"]


def test_tc_env_is_read_again_after_every_hook(project):
    for name, values in {"plain": "11", "dotted": "11", "each": "ab", "private": ["", ""], "broken": "11"}.items():
        project.suite(name, PRINT_A, {"a": ({}, values[0]), "b": ({}, values[1])})
    project.write("plain/tc-env", "left broken by an earlier run (")
    project.script("plain/setup.sh", "echo 'export A=1' > tc-env")
    project.script("dotted/setup.sh", "echo 'export A=1' > .tc-env")
    project.script("dotted/teardown.sh", 'echo "$A" > seen; rm .tc-env')
    project.script("each/before_each.sh", 'echo "export A=$TC_SCENARIO" > tc-env')
    project.write("private/tc-env", "export A=stale")
    project.script("private/setup.sh", "echo 'A=1' > tc-env")
    project.script("broken/setup.sh", "printf 'export A=1\\nif then' > tc-env")

    run = project.assay("run", "-j", "1")

    assert {name for name, status in run.statuses.items() if status != "pass"} == {
        f"broken/{name}" for name in ("setup", "a", "b")
    }
    assert "broken/tc-env:2" in run.case("broken/setup")["reason"]
    assert project.lines("dotted/seen") == ["1"]


def test_global_hooks_run_once_round_a_tree_or_one_suite(project):
    note = 'echo "$TC_HOOK_TYPE $TC_GLOBAL_HOOK" >> log'
    project.script("tests/.tc/hooks/global_setup.sh", f"{note}; echo 'export A=1' > tc-env; [ -z \"$BREAK\" ]")
    project.script("tests/.tc/hooks/global_teardown.sh", note)
    for name in ("a", "b"):
        project.suite(f"tests/{name}", f'echo run >> "$TC_ROOT/log"; {PRINT_A}', {"one": ({}, "1")})
    project.script("tests/b/setup.sh", '[ "$A" = 1 ] && [ -z "$TC_GLOBAL_HOOK" ]')

    runs = project.assay("run"), project.assay("run", "tests/a"), project.assay("run", env={"BREAK": "1"})

    assert [run.exit_code for run in runs] == [0, 0, 1]
    assert runs[2].statuses == {"tests/global_setup": "error", "tests/a/one": "blocked", "tests/b/one": "blocked"}
    up, down = "global_setup true", "global_teardown true"
    assert project.lines("tests/log") == [up, "run", "run", down, up, "run", down, up, down]


def test_nested_global_hooks_both_pass_variables_on(project):
    project.script(".tc/hooks/global_setup.sh", "echo 'export A=outer' > tc-env")
    project.script("in/.tc/hooks/global_setup.sh", 'echo "export B=$A-inner" > tc-env')
    project.suite("in/s", """printf '"%s"' "$A $B" """, {"one": ({}, "outer outer-inner")})

    assert project.assay("run").statuses == {"in/s/one": "pass"}
