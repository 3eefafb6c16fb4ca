"""The search itself, through the real command, on the format of `sums_plugin.py`."""

import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness import wait_until

SERVER = """
    import http.server, json, os, sys

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            numbers = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if sys.argv[2] == "fragile" and len(numbers) == 1 and numbers[0] < 0:
                os._exit(3)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(str(sum(numbers)).encode())

    http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""


def lay_out(project, b="", a="", targets=None):
    project.write("sums_plugin.py", Path(__file__).with_name("sums_plugin.py").read_bytes())
    project.write("a.sums", '{"name": "one", "input": [1], "sum": 1}\n')
    targets = targets or f'[targets.a]\nenv = {{BUGS = "{a}"}}\n[targets.b]\nenv = {{BUGS = "{b}"}}\n'
    project.write("assay.toml", f'plugins = ["sums_plugin.py"]\n{targets}')


def words(*more, against=True, budget=200):
    targets = ["--target", "a", "--against", "b"] if against else ["--target", "b"]
    return ["fuzz", "a.sums", *targets, "--out", "found", "--seed", 1, "--budget", budget, *more]


def written(project):
    cases = [json.loads(path.read_text()) for path in (project / "found").glob("*.sums")]
    return sorted((case["name"].split("-")[0], case["input"]) for case in cases)


def test_each_bug_is_one_smallest_finding_that_fails_only_on_the_second_target(project):
    lay_out(project, "crash sign hang leak")
    run = project.assay(*words("--timeout", "0.05"))
    assert run.exit_code == 1
    assert written(project) == [("crash", [100]), ("difference", [-1]), ("hang", [0, 0, 0]), ("leak", [])]
    assert "4 findings: 200 inputs, 100% accepted" in run.stdout
    assert "searching with seed 1" in run.stderr
    assert "\x1b" not in run.output
    assert not (project / ".hypothesis").exists()
    assert "fail" not in project.assay("status").stdout
    both = project.assay("run", "found", "--target", "a,b")
    assert {(case["target"], case["status"]) for case in both.report["cases"]} == {("a", "pass"), ("b", "fail")}


def test_ids_times_and_coins_are_no_differences(project):
    lay_out(project, "coin", "coin")
    run = project.assay(*words())
    assert run.exit_code == 0
    assert "Nothing found: 200 inputs" in run.stdout
    assert not (project / "found").exists()


def test_a_seed_gives_the_same_inputs_whatever_the_number_of_workers(project):
    lay_out(project)
    for log, more in (("one", ["-j", 1]), ("three", ["-j", 3]), ("other", ["--seed", 2])):
        assert project.assay(*words(*more, against=False), env={"INPUT_LOG": str(project / log)}).exit_code == 0
    assert len(set(project.lines("one"))) > 150
    assert sorted(project.lines("one")) == sorted(project.lines("three")) != sorted(project.lines("other"))


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        ("refuse", "refuse", "only 0 of 200 inputs were accepted"),
        ("", "absent", "the program does not start"),
        ("", "dead", "the target b broke on every input: overflow"),
        ("", "once", "it did not come again"),
    ],
)
def test_a_search_that_shows_nothing_does_not_say_that_nothing_was_found(project, a, b, message):
    lay_out(project, b, a)
    run = project.assay(*words("-j", 1))
    assert run.exit_code == 2
    assert message in run.output
    assert "Nothing found" not in run.stdout


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--budget", "0"], "'0' is no budget"),
        (["--against", "a"], "both name a"),
        (["--target", "b", "--against", ""], "a search takes one target"),
        (["--out", "a.sums/x"], "is not a folder"),
        (["-k", "absent"], "nothing here to search"),
    ],
)
def test_bad_usage_is_refused(project, more, message):
    lay_out(project)
    run = project.assay(*words(*more))
    assert (run.exit_code, message in run.stderr) == (2, True)


def test_nothing_in_the_folder_is_overwritten(project):
    lay_out(project, "crash")
    assert project.assay(*words(against=False)).exit_code == 1
    (first,) = (project / "found").iterdir()
    edited = '{"name": "mine", "input": [7]}\n'
    first.write_text(edited)
    assert project.assay(*words(against=False)).exit_code == 1
    assert first.read_text() == edited
    assert written(project) == [("crash2", [100]), ("mine", [7])]


def test_a_written_case_that_does_not_show_the_bug_is_not_kept(project):
    lay_out(project, "sign")
    run = project.assay(*words(), env={"FORGET_THE_SUM": "1"})
    assert run.exit_code == 2
    assert "its case was not kept, since it ends as pass" in run.stdout
    assert not (project / "found").exists()


@pytest.mark.parametrize(
    ("a", "b", "variables", "note"),
    [
        ("crash", "", {}, "the reference itself broke"),
        ("", "sign", {"API_TOKEN": "hunter2-hunter2-77"}, "it would hold a secret"),
    ],
)
def test_a_finding_that_cannot_be_written_is_still_reported(project, a, b, variables, note):
    lay_out(project, b, a)
    run = project.assay(*words(), env=variables)
    assert run.exit_code == 1
    assert note in run.stdout
    assert "hunter2" not in run.output
    assert not (project / "found").exists()


def test_a_time_is_a_budget(project):
    lay_out(project)
    run = project.assay(*words(budget="3s"))
    assert run.exit_code == 0
    assert int(re.search(r"Nothing found: (\d+) inputs", run.stdout)[1]) > 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_keeps_what_was_found(project, number):
    lay_out(project, "crash slow")
    started = project.start(*words(against=False, budget="1h"), env={"INPUT_LOG": str(project / "log")})
    wait_until(lambda: len(project.lines("log")) > 40)
    started.process.send_signal(number)
    run = started.finish()
    assert run.exit_code == 128 + number
    ((kind, numbers),) = written(project)
    assert kind == "crash"
    if number == signal.SIGINT:
        assert numbers == [100]
    else:
        assert max(numbers) >= 100
        assert "neither confirmed nor shrunk" in run.stdout


@pytest.mark.long
@pytest.mark.parametrize("where", [[], ["--cluster", "local:2"]])
def test_a_service_that_an_input_brings_down_is_one_finding_and_is_started_again(project, where):
    project.write("server.py", SERVER)
    target = """
        [targets.{0}]
        url = "http://127.0.0.1:${{port}}/"
        service = {{command = ["{1}", "server.py", "${{port}}", "{2}"]}}
    """
    lay_out(
        project, targets=target.format("a", sys.executable, "sound") + target.format("b", sys.executable, "fragile")
    )
    run = project.assay(*words(*where, budget=200 if where else 100))
    assert run.exit_code == 1
    assert written(project) == [("crash", [-1])]
    assert "1 finding: " in run.stdout


def test_the_function_gives_the_findings_and_only_workers_load_hypothesis(project):
    lay_out(project, "crash")
    code = """if True:
        import assay, sys
        report = assay.fuzz("a.sums", targets="b", budget=50, seed=1, out="found")
        print(report.exit_code, report.tried, report.findings[0].finding.input, "hypothesis" in sys.modules)
    """
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=project.root, env=project.env, capture_output=True, text=True
    )
    assert done.stdout == "1 50 [100] False\n", done.stderr


@pytest.mark.long
def test_two_equal_targets_with_a_random_value_give_no_finding_in_20000_inputs(project):
    lay_out(project, "coin", "coin")
    run = project.assay(*words(budget=20000))
    assert run.exit_code == 0
    assert "Nothing found: 20000 inputs" in run.stdout
