"""Ways in which a red suite might look green, or a wrong output be recorded."""

import json
import signal
import sys

import pytest

from harness import ECHO, require, wait_until


def result_lines(project, suite):
    return {line["scenario"]: line["status"] for line in map(json.loads, project.lines(f"{suite}/.tc-result"))}


def test_global_hooks_run_wherever_assay_is_called_from(project):
    project.suite("tests/s")
    project.script("tests/.tc/hooks/global_setup.sh", "exit 1")
    (project.scratch / "elsewhere").mkdir()

    assert project.assay("run", project / "tests/s", cwd="../elsewhere").status_of("one") == "blocked"
    assert project.assay("run", cwd="tests/s").status_of("one") == "blocked"


def test_update_records_only_the_cases_that_were_asked_for(project):
    project.suite("s", scenarios={"a": (1, 2), "c": (3, 4)})
    project.script("s/setup.sh", "true")

    assert project.assay("run", "s/c", "--update").statuses == {"s/a": "fail", "s/c": "pass"}
    assert [project.lines(f"s/data/{name}/expected.json") for name in "ac"] == [["2"], ["3"]]


def test_a_persistent_runner_that_crashes_after_replying_neither_passes_nor_is_recorded(project):
    crashing = """read request; echo '{"status":"pass","output":"1"}'; kill -SEGV $$"""
    project.suite("same", crashing, {"a": (0, 1)}, "runner=persistent")
    project.suite("other", crashing, {"a": (0, 2)}, "runner=persistent")

    for suite in ("same", "other"):
        run = project.assay("run", suite, "--update")
        assert (run.exit_code, "SIGSEGV" in run.stdout) == (1, True)
    assert project.lines("other/data/a/expected.json") == ["2"]


def test_cached_specs_are_not_used_once_their_files_have_changed(project):
    project.suite("s", scenarios={"a": ({"x": 1, "y": 2}, {"x": 1})}, config="subset=true")
    assert project.assay("run").exit_code == 0
    (project / "s/.tc-config").unlink()
    project.scenario("s", "new", 1, 2)

    assert project.assay("run", "--cached").statuses == {"s/a": "fail", "s/new": "fail"}


def test_a_path_without_tests_is_not_lost_in_a_green_run(project):
    project.suite("s")
    project.write("empty/notes.txt", "")

    assert project.assay("run", "empty").exit_code == 5
    assert project.assay("run", "empty", "s").exit_code == 2


def test_the_result_file_has_a_failure_even_if_assay_is_then_killed(project):
    # The case that took longest starts first next time, and that must be `a`.
    project.suite("s", f'case "$TC_SCENARIO$SLOW" in a) sleep 1;; z1) sleep 60;; esac; {ECHO}', scenarios="az")
    project.assay("run")
    project.scenario("s", "a", 1, 2)

    started = project.start("run", "-j1", env={"SLOW": "1"})
    wait_until(lambda: result_lines(project, "s").get("a") == "fail")
    started.process.send_signal(signal.SIGKILL)
    started.finish()
    wait_until(lambda: not project.surviving_processes())


def test_a_cancelled_scenario_does_not_keep_an_earlier_pass(project):
    project.suite("s", scenarios="ab", config="parallel=false")
    project.assay("run")
    project.scenario("s", "a", 1, 2)

    project.assay("run", "--fail-fast")

    assert result_lines(project, "s") == {"a": "fail"}


@pytest.mark.parametrize("name", [".tc/hooks/global_setup.sh", "s/tc-env"])
def test_a_changed_hook_input_counts_as_a_change(project, name):
    require("bash")
    project.suite("s")
    project.script("s/before_each.sh", "true")
    project.script(name, "true")
    project.assay("run", "--only", "changed")
    assert project.assay("run", "--only", "changed").ran == {}
    project.script(name, "exit 1")

    assert project.assay("run", "--only", "changed").exit_code == 1


def test_config_sh_passes_on_functions_and_owns_up_to_a_missing_file(project):
    require("bash")
    project.suite("functions", "#!/bin/bash\nanswer\n")
    project.write("functions/config.sh", "answer() { echo '{}'; }\nexport -f answer\n")
    project.suite("missing")
    project.write("missing/config.sh", "true\nsource ./absent.sh\n")

    run = project.assay("run")

    assert run.statuses == {"functions/one": "pass"}
    assert "missing/config.sh:2" in run.stderr


def test_a_timed_out_case_counts_the_work_of_its_whole_tree(project):
    project.suite("s", """python3 -c 'data = b"x" * 200_000_000; open("full", "w"); import time; time.sleep(60)'""")

    case = project.assay("run", "--timeout", "5").case("s/one")

    assert (project / "full").exists()
    assert (case["status"], case["peak_memory_bytes"] > 200_000_000) == ("timeout", True)


def test_a_clean_copy_of_an_input_still_has_the_project_round_it(project):
    project.write("shared.json", "7")
    project.suite("s", 'cat "$(dirname "$1")/../../../shared.json"', {"crlf": (b"{}\r\n", 7), "lf": (b"{}\n", 7)})

    assert project.assay("run").statuses == {"s/crlf": "pass", "s/lf": "pass"}


def test_a_newer_result_file_outweighs_the_workspace(project):
    project.suite("s")
    project.assay("run")
    project.scenario("s", "one", 1, 2)
    project.assay("run", "--workspace", project.scratch / "other")

    assert [case["status"] for case in project.assay("status", "--json").json["cases"]] == ["fail"]
    assert project.assay("run", "--only", "failed").statuses == {"s/one": "fail"}


def test_a_failed_set_up_is_in_the_history_with_or_without_a_workspace(project):
    project.suite("s")
    project.script("s/setup.sh", "echo 'no database' >&2; exit 1")
    project.assay("run")

    assert "no database" in project.assay("log", "s/setup").stdout
    listed = project.assay("status", "--json", "-s", "error", "--workspace", project.scratch / "none").json
    assert ([case["name"] for case in listed["cases"]], listed["suites"][0]["status"]) == (["s/setup"], "error")


def test_only_failed_reruns_a_suite_whose_runner_failed_after_its_cases(project):
    answering = """read request; echo '{"status":"pass","output":"{}"}'; read request; exit 3"""
    project.suite("s", answering, config="runner=persistent")
    assert project.assay("run").status_of("s/one") == "pass"

    assert project.assay("run", "--only", "failed").exit_code == 1


def test_a_full_or_closed_stdout_gives_no_traceback(project):
    project.suite("s", scenarios={"bad": (1, 2)})
    with open("/dev/full", "w") as full:
        run = project.assay("list", stdout=full)

    assert (run.exit_code, "No space left" in run.stderr) == (2, True)
    assert project.assay("run", prefix=["sh", "-c", 'exec "$@" >&-', "sh"]).exit_code == 1


def test_a_scenario_is_held_to_its_expected_file_as_that_is_when_it_starts(project):
    # Each one spoils the next one's, so some do it within a batch, whose files have been read for their digests.
    spoil_the_next = (
        'next="$TC_SUITE_PATH/data/$((TC_SCENARIO + 1))"; [ ! -d "$next" ] || printf 2 > "$next/expected.json"'
    )
    project.suite("s", f'{spoil_the_next}; exec cat "$1"', {str(name): (1, 1) for name in range(10, 40)})

    run = project.assay("run", "-j", 1)

    assert [name for name, status in run.statuses.items() if status != "fail"] == ["s/10"]


PACKETS = """
import fcntl, os, sys, time
fcntl.fcntl(1, fcntl.F_SETFL, os.O_DIRECT)
if "held" in sys.argv[1] and not os.fork():
    time.sleep(0.05)
    os._exit(0)
for packet in b"1       2":
    os.write(1, bytes([packet]))
os._exit(0)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has pipes that keep each write apart")
def test_output_that_comes_in_packets_is_read_to_its_end(project):
    expected = {"whole": b"1 2", "start": b"1"}
    scenarios = {
        f"{part}-{pipe}-{n}": ({}, expected[part]) for part in expected for pipe in ("held", "closed") for n in range(5)
    }
    project.suite("s", f"#!{sys.executable} -S{PACKETS}", scenarios)

    statuses = project.assay("run").statuses

    assert statuses == {f"s/{name}": "pass" if name.startswith("whole") else "fail" for name in scenarios}


@pytest.mark.parametrize(
    ("adapter", "is_excused"),
    [
        (None, False),
        ("import no_such_module", False),
        ("from json import no_such_name", False),
        ("def (", False),
        ("import subprocess; subprocess.run(['no-such-program'])", False),
        ("import asked_for_by_the_input", True),
        ("raise ValueError('a bug in the program')", True),
    ],
)
def test_a_known_failure_does_not_excuse_an_adapter_that_never_reached_its_program(project, adapter, is_excused):
    project.write("assay.toml", f'[targets.x]\nrunner = ["{sys.executable}", "adapter.py"]\nknown_failures = "known"')
    project.write("known", "error: t/*")
    project.scenario("t", "a", "import asked_for_by_the_input", 1)
    if adapter:
        project.write("adapter.py", adapter)

    run = project.assay("run", "--target", "x")

    assert (run.exit_code, run.status_of("t/a", "x")) == ((0, "xfail") if is_excused else (1, "error"))


@pytest.mark.parametrize(
    ("name", "value", "config"),
    [
        ("TC_DEFAULT_COMPARISON", "fuzzy", None),
        ("TC_FUZZY_THRESHOLD", "0.1", "comparison=fuzzy"),
        ("TC_CUSTOM_PATTERNS", "word:^a", None),
        ("TC_HOOKS_ENABLED", "false", None),
    ],
)
def test_an_inherited_variable_loosens_no_check(project, name, value, config):
    project.suite("s", config=config)
    project.script("s/before_each.sh", "true")

    run = project.assay("run", env={name: value})

    assert (run.exit_code, run.statuses) == (2, {})
    assert f"--env {name}=" in run.stderr
    assert project.assay("run", "--env", f"{name}={value}").exit_code == 0


def test_an_inherited_variable_without_effect_is_no_error(project):
    project.suite("s", config="comparison=semantic_json")
    inherited = {"TC_DEFAULT_COMPARISON": "fuzzy", "TC_FUZZY_THRESHOLD": "0.1", "TC_HOOKS_ENABLED": "false"}

    assert project.assay("run", env=inherited).exit_code == 0


def test_a_log_that_the_runner_writes_is_no_change(project):
    project.suite("s", f'echo $$ >> "$TC_SUITE_PATH/debug.log"; {ECHO}', {"a": (1, 1), "b": (1, 2)})
    project.assay("run")

    assert project.assay("run", "--only", "failed").statuses == {"s/b": "fail"}


def test_update_does_not_record_two_outputs_in_one_file(project):
    project.suite("s", scenarios={"a": (1, 1), "b": (2, 1)})
    (project / "s/data/b/expected.json").unlink()
    (project / "s/data/b/expected.json").symlink_to("../a/expected.json")

    run = project.assay("run", "--update")

    assert run.statuses == {"s/a": "pass", "s/b": "error"}
    assert "also what s/a expects" in run.case("s/b")["reason"]
    assert project.lines("s/data/a/expected.json") == ["1"]


def test_a_suite_that_removes_its_tc_env_is_reused(project):
    require("bash")
    project.suite("s")
    project.script("s/setup.sh", 'echo "export PID=$$" > tc-env')
    project.script("s/teardown.sh", "rm tc-env")

    assert project.assay("run", "--only", "changed").ran == {"s/one": "pass"}
    again = project.assay("run", "--only", "changed")
    assert (again.statuses, again.ran) == ({"s/one": "pass"}, {})
