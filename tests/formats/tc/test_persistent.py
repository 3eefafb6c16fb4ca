"""The long-lived runner."""

import contextlib
import json
import sys

import psutil

from harness import ABSENT, require, wait_until

# Each scenario's input is the Python statement that answers it.
RUNNER = f"""\
#!{sys.executable}
import json, os, sys, time

def note(word):
    with open(os.environ["TC_SUITE_PATH"] + "/log", "a") as log:
        print(word, file=log)

def reply(status="pass", output="1", **more):
    return json.dumps(dict(status=status, output=output, duration_ms=0, **more))

def say(*lines):
    os.write(1, "".join(line + "\\n" for line in lines).encode())

note("start")
on_shutdown = "say(reply('shutdown')); sys.exit()"
for line in sys.stdin:
    request = json.loads(line)
    if request["command"] == "shutdown":
        note("shutdown")
        exec(on_shutdown)
    else:
        assert request["input_file"] == f"{{os.environ['TC_SUITE_PATH']}}/data/{{request['scenario']}}/input.json"
        exec(json.load(open(request["input_file"])))
"""
GOOD = "say(reply())"


def persistent(project, name, statements, config=""):
    scenarios = {scenario: (statement, 1) for scenario, statement in statements.items()}
    project.suite(name, RUNNER, scenarios, f"runner=persistent\n{config}")


def test_there_is_one_runner_for_each_worker(project):
    persistent(project, "s", {str(number): GOOD for number in range(30)})

    run = project.assay("run", "-j", "2")

    workers = {case["worker"] for case in run.report["cases"]}
    assert list(run.statuses.values()) == ["pass"] * 30
    assert sorted(project.lines("s/log")) == ["shutdown"] * len(workers) + ["start"] * len(workers)


def test_a_bad_reply_costs_one_scenario(project):
    replies = {
        "crash": ("print('dying', file=sys.stderr); sys.exit(3)", "error"),
        "quits": ("sys.exit(0)", "error"),
        "differs": ("say(reply(output='2'))", "fail"),
        "objects": ("say(reply('fail'))", "fail"),
        "reports": ("say(reply('error', error='no luck'))", "error"),
        "prose": ("say('starting up', reply())", "error"),
        "bare": ("say('1')", "error"),
        "no-output": ("""say('{"status": "pass"}')""", "error"),
        "bad-output": ("say(reply(output='one'))", "error"),
        "other": ("say(reply(scenario='another'))", "error"),
        "value": ("say(reply(output=1))", "pass"),
    }
    statements = {name: statement for name, (statement, _) in replies.items()}
    persistent(project, "s", statements | {f"{name}-next": GOOD for name in replies}, "parallel=false")

    run = project.assay("run")

    wanted = {f"s/{name}": status for name, (_, status) in replies.items()}
    assert run.statuses == wanted | {f"{name}-next": "pass" for name in wanted}
    assert "dying" in run.case("s/crash")["stderr"]
    assert "no luck" in run.case("s/reports")["reason"]


def test_the_runner_is_restarted_after_a_timeout(project):
    persistent(project, "s", {"a": "time.sleep(60)", "b": GOOD}, "parallel=false\ntimeout=4")

    assert project.assay("run").statuses == {"s/a": "timeout", "s/b": "pass"}
    assert project.lines("s/log") == ["start", "start", "shutdown"]


def test_trouble_at_shutdown_is_reported(project):
    require("bash")
    endings = {"stays": "time.sleep(60)", "crashes": "sys.exit(7)", "late": GOOD}
    for name, ending in endings.items():
        persistent(project, name, {"one": f"{GOOD}; on_shutdown = {ending!r}"})
    project.write("stays/config.sh", "TC_RUNNER_SHUTDOWN_TIMEOUT=1")

    run = project.assay("run")

    errors = sorted(name for name, status in run.statuses.items() if status != "pass")
    assert errors == ["crashes/run (teardown)", "late/one", "late/run (teardown)"]
    assert run.exit_code == 1
    assert "did not shut down within 1 s" in run.stderr
    assert "status 7" in run.stdout


def test_it_lives_between_the_hooks_and_can_be_recorded(project):
    require("bash")
    persistent(project, "s", {})
    project.scenario("s", "one", "say(reply(output=os.environ['A']))", ABSENT)
    project.script("s/setup.sh", "echo setup >> log; echo 'export A=42' > tc-env")
    project.script("s/teardown.sh", "echo teardown >> log")

    assert project.assay("run", "--update").exit_code == 0
    assert project.lines("s/log") == ["setup", "start", "shutdown", "teardown"]
    assert json.loads((project / "s/data/one/expected.json").read_text()) == 42


def test_a_reply_too_many_voids_the_verdicts_that_it_may_have_shifted(project):
    statements = {"a": GOOD, "b": GOOD, "c": f"{GOOD}; on_shutdown = \"say(json.dumps(dict(status='fail')))\""}
    persistent(project, "s", statements, "parallel=false")

    run = project.assay("run")

    assert run.exit_code == 1
    assert "the verdicts on a, b, c are void" in run.case("s/run (teardown)")["reason"]
    assert {json.loads(line)["status"] for line in project.lines("s/.tc-result")} == {"error"}
    assert set(run.statuses.values()) == {"error"}
    assert "pass" not in [case["status"] for case in project.assay("status", "--json").json["cases"]]


# From here on, each reply is held back until the next request has come.
def shifted(earlier, own):
    return f"say(reply(output='{earlier}')); on_shutdown = \"say(reply(output='{own}'))\""


def test_update_records_no_reply_that_may_be_another_scenarios(project):
    persistent(project, "s", {"a": "say(reply(output='5'))", "b": shifted(5, 6)}, "parallel=false")

    run = project.assay("run", "--update")

    assert set(run.statuses.values()) == {"error"}
    assert [project.lines(f"s/data/{name}/expected.json") for name in "ab"] == [["1"], ["1"]]


def test_a_shift_is_found_even_if_it_ends_in_a_bad_reply(project):
    persistent(project, "s", {"a": GOOD, "b": shifted(1, "x"), "c": shifted("x", 2)}, "parallel=false")

    assert set(project.assay("run").statuses.values()) == {"error"}


def test_update_keeps_one_runner_and_its_state(project):
    counting = "count = globals().get('count', 1) + 1; say(reply(output=count))"
    persistent(project, "s", dict.fromkeys("abc", counting), "parallel=false")

    assert project.assay("run", "--update").exit_code == 0
    assert [project.lines(f"s/data/{name}/expected.json") for name in "abc"] == [["2"], ["3"], ["4"]]


def test_after_a_crash_only_replies_that_named_their_scenario_are_recorded(project):
    statements = {"a": "say(reply(output='5', scenario='a'))", "b": "say(reply(output='6'))", "c": "sys.exit(3)"}
    persistent(project, "s", statements, "parallel=false")

    run = project.assay("run", "--update")

    assert [run.status_of(f"s/{name}") for name in "abc"] == ["pass", "error", "error"]
    assert [project.lines(f"s/data/{name}/expected.json") for name in "ab"] == [["5"], ["1"]]


def test_a_pass_whose_recording_was_never_written_is_not_stored(project):
    persistent(project, "s", {"a": "say(reply(output='5')); on_shutdown = os.getenv('AT_THE_END', 'pass')"})
    # A file named `log` would count as a change, and so have the case run again for another reason.
    project.script("s/run", RUNNER.replace('"/log"', '"/runner.log"'))
    project.write("s/config.sh", "TC_RUNNER_SHUTDOWN_TIMEOUT=60")
    ending = project.scratch / "ending"
    started = project.start("run", "--update", env={"AT_THE_END": f"open('{ending}', 'w'); time.sleep(60)"})
    wait_until(ending.exists)
    for process in project.surviving_processes():
        with contextlib.suppress(psutil.NoSuchProcess):
            process.suspend()
    for process in project.surviving_processes():
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    started.finish()

    assert "pass" not in [case["status"] for case in project.assay("status", "--json").json["cases"]]
    assert project.assay("run", "--update", "--only", "not_pass").statuses == {"s/a": "pass"}
    assert project.lines("s/data/a/expected.json") == ["5"]
