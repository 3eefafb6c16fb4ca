"""Runs, targets and the user's own files stay out of each other's way."""

import json
import os

import pytest

from harness import require, wait_until

TARGETS = '[targets.good]\nenv = {IMPL = "good"}\n[targets.broken]\nenv = {IMPL = "broken"}\n'
PRINT_V = """printf '"%s"' "$V" """
WAIT = 'touch "$PROJECT/started"; until [ -e "$PROJECT/go" ]; do sleep 0.02; done'


@pytest.fixture(autouse=True)
def _bash():
    require("bash")


def test_global_hooks_run_round_each_target_in_turn(project):
    project.write("assay.toml", TARGETS)
    project.script(".tc/hooks/global_setup.sh", 'echo "up $IMPL" >> log; echo "\\"$IMPL\\"" > built')
    project.script(".tc/hooks/global_teardown.sh", 'echo "down $IMPL" >> log')
    project.suite("s", "cat built", {"one": ({}, "good")})

    run = project.assay("run", "--target", "good", "--target", "broken")

    assert (run.status_of("s/one", "good"), run.status_of("s/one", "broken")) == ("pass", "fail")
    assert project.lines("log") == ["up good", "down good", "up broken", "down broken"]


def test_the_tc_env_of_another_targets_run_does_not_override_this_target(project):
    project.write("assay.toml", TARGETS)
    project.suite("s", PRINT_V, {"one": ({}, "good")})
    project.script("s/setup.sh", 'echo "export IMPL=$IMPL V=$IMPL" > tc-env')
    project.write("s/tc-env", "export IMPL=good V=good")

    assert project.assay("run", "--target", "broken").statuses == {"s/one": "fail"}


def overlapping_runs(project):
    """The second has to wait for the first, which is held at WAIT until then."""
    first = project.start("run", "--target", "broken")
    wait_until((project / "started").exists)

    with open(project.scratch / "said", "w") as said:
        second = project.start("run", "--target", "good", stdout=said, stderr=said)
    wait_until(lambda: "waits for another run" in (project.scratch / "said").read_text())
    project.write("go", "")
    return first.finish().statuses, second.finish().statuses


def test_two_runs_take_turns_with_a_suites_hooks(project):
    project.write("assay.toml", TARGETS)
    project.suite("s", PRINT_V, {"one": ({}, "good")})
    project.script("s/setup.sh", 'echo "export V=$IMPL" > tc-env')
    project.script("s/before_each.sh", f'[ "$IMPL" = good ] || {{ {WAIT}; }}')

    assert overlapping_runs(project) == ({"s/one": "fail"}, {"s/one": "pass"})


def test_the_run_that_started_last_has_the_last_word_in_the_result_file(project):
    project.suite("s", f'if [ -n "$SLOW" ]; then {WAIT}; echo 1; else echo 2; fi', {"one": (0, 1)})
    older = project.start("run", env={"SLOW": "1"})
    wait_until((project / "started").exists)

    assert project.assay("run").exit_code == 1
    project.write("go", "")

    assert older.finish().exit_code == 0
    assert [json.loads(line)["status"] for line in project.lines("s/.tc-result")] == ["fail"]


def test_results_replace_a_huge_result_file_but_no_file_of_the_users(project):
    for name in ("huge", "named", "linked"):
        project.suite(name)
    os.truncate(project.write("huge/.tc-result", ""), 64 << 30)
    project.write("named/tc-result", "mine")
    project.write("notes", "mine")
    (project / "linked/.tc-result").symlink_to("../notes")

    run = project.assay("run")

    assert json.loads((project / "huge/.tc-result").read_text())["status"] == "pass"
    assert project.lines("named/tc-result") == project.lines("notes") == ["mine"]
    assert "holds something other than results" in run.stderr


def test_an_update_overwrites_neither_what_was_saved_meanwhile_nor_the_input(project):
    project.suite("saved", 'echo 3 > "$TC_DATA_DIR/expected.json"; cat', {"one": (1, 2)})
    project.suite("linked", "echo 5", {"one": (1, 1)})
    (project / "linked/data/one/expected.json").unlink()
    (project / "linked/data/one/expected.json").symlink_to("input.json")

    assert project.assay("run", "--update").statuses == {"saved/one": "error", "linked/one": "error"}
    assert project.lines("saved/data/one/expected.json") == ["3"]
    assert project.lines("linked/data/one/input.json") == ["1"]


@pytest.mark.parametrize("name", ["s/lib/answer", "s/data/answer", "s/tc-env"])
def test_a_changed_helper_counts_as_a_change(project, name):
    project.suite("s", f'. "$PROJECT/{name}"; echo $V', {"one": (0, 1)})
    project.script("s/setup.sh", "true")
    project.write(name, "V=1")
    project.assay("run", "--only", "changed")
    assert project.assay("run", "--only", "changed").ran == {}
    project.write(name, "V=2")

    assert project.assay("run", "--only", "changed").ran == {"s/one": "fail"}


def test_two_runs_take_turns_with_global_hooks(project):
    project.write("assay.toml", TARGETS)
    project.script(".tc/hooks/global_setup.sh", 'echo "\\"$IMPL\\"" > built')
    project.suite("s", f'[ "$IMPL" = good ] || {{ {WAIT}; }}; cat built', {"one": ({}, "good")})

    assert overlapping_runs(project) == ({"s/one": "fail"}, {"s/one": "pass"})


def test_an_earlier_runs_tc_env_does_not_override_the_command_line(project):
    project.suite("s", PRINT_V, {"one": ({}, "old")})
    project.script("s/setup.sh", "true")
    project.write("s/tc-env", "export V=old")

    assert project.assay("run").statuses == {"s/one": "pass"}
    assert project.assay("run", "--env", "V=new").statuses == {"s/one": "fail"}


def test_a_table_that_two_suites_share_is_not_recorded_by_both(project):
    line = '{"name": "c", "input": 0, "expected": 1}'
    project.script("a/run", "echo 1")
    project.script("b/run", "echo 2")
    project.write("a/data/x.cases.jsonl", line)
    (project / "b/data").mkdir()
    (project / "b/data/x.cases.jsonl").symlink_to("../../a/data/x.cases.jsonl")

    assert project.assay("run", "--update").statuses == {"a/x/c": "pass", "b/x/c": "error"}
    assert project.lines("a/data/x.cases.jsonl") == [line]


def test_paths_in_the_settings_leave_out_no_nested_suite(project):
    project.write("assay.toml", 'paths = ["s"]')
    project.suite("s")
    project.suite("s/inner", "echo 0")

    assert project.assay("run").statuses == {"s/one": "pass", "s/inner/one": "fail"}


def test_a_suite_of_inputs_alone_is_found_if_the_settings_give_its_runner(project):
    project.write("assay.toml", "[tc]\ncommand = 'cat'")
    project.write("s/data/a/input.json", "1")

    assert project.assay("run").statuses == {"s/a": "error"}
