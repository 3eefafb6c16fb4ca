"""What a known-failures file excuses, what it does not, and the command that writes it."""

import contextlib
import subprocess

import pytest

from assay.files.writing import locked

RUNNER = 'case "$TC_SCENARIO" in *crash*) exit 3;; *hang*) sleep 60;; *wrong*) echo 1;; *) echo {};; esac'


@pytest.fixture
def listed(project):
    project.write("assay.toml", "[targets.t]\nknown_failures = 'known/t.txt'\n[targets.other]")
    return project


def test_each_kind_of_line(listed):
    expected = {
        "wrong": "xfail",
        "wrong [1]": "xfail",
        "glob-wrong": "xfail",
        "unlisted-wrong": "fail",
        "crash": "error",
        "hang": "timeout",
        "excused-crash": "xfail",
        "excused-hang": "xfail",
        "other-hang": "timeout",
        "mended": "fail",
        "flaky": "pass",
        "flaky-wrong": "xfail",
        "flaky-crash": "error",
        "skipped-hang": "skip",
    }
    listed.suite("s", RUNNER, list(expected), "timeout=2")
    text = """# Reasons follow a hash.
        s/wrong  # rounds down
        s/wrong [1]
        s/glob-*
        s/crash
        s/hang
        error: s/excused-crash
        TIMEOUT: "s/excused-hang"
        error: s/other-hang
        s/mended
        flaky: s/flaky*
        skip: s/skipped-hang # too slow
    """
    listed.write("known/t.txt", text.replace("\n", "\r\n").encode("utf-16"))

    run = listed.assay("run", "--target", "t", "-j4")

    assert run.statuses == {f"s/{name}": status for name, status in expected.items()}
    assert "rounds down" in run.case("s/wrong", "t")["reason"]
    assert "remove line 10 of known/t.txt" in run.case("s/mended", "t")["reason"]
    assert listed.assay("run", "s/wrong", "--target", "t").exit_code == 0
    assert listed.assay("run", "s/wrong", "--target", "other").exit_code == 1


def test_a_known_failure_is_not_recorded_as_expected_nor_retried(listed):
    listed.suite("s", RUNNER, ["wrong", "mended"])
    listed.write("known/t.txt", "s/*")

    run = listed.assay("run", "--target", "t", "--update", "--retries", "2")

    assert (run.statuses, run.report["retried"]) == ({"s/wrong": "xfail", "s/mended": "fail"}, [])
    assert listed.lines("s/data/wrong/expected.json") == ["{}"]


def test_what_depends_on_a_known_failure_does_not_run(listed):
    listed.write("first.pyt", "if __name__ == '__main__':\n    raise SystemExit(64)")
    listed.write("second.pyt", "import canary\ncanary.directives.depends_on('first')")
    listed.write("known/t.txt", "first")

    run = listed.assay("run", "--target", "t")

    assert (run.exit_code, run.statuses) == (0, {"first": "xfail", "second": "blocked"})


@pytest.mark.parametrize(
    ("line", "said"), [("eror: s/one", "did you mean 'error'?"), ('"s/one', "names no case"), ("s/a", "on line 1")]
)
def test_a_bad_line_is_located_and_fails_that_target(listed, line, said):
    listed.suite("s")
    listed.write("known/t.txt", f"s/a\n{line}")

    run = listed.assay("run", "--target", "all")

    assert (run.exit_code, "known/t.txt:2:" in run.stderr, said in run.stderr) == (2, True, True)
    assert (run.status_of("s/one", "t"), run.status_of("s/one", "other")) == ("blocked", "pass")


def test_one_command_writes_the_file_from_the_last_run(listed):
    listed.suite("s", RUNNER, ["wrong", "wrong: *odd* #1", "old-wrong", "crash", "mended", "flaky"])
    listed.write("known/t.txt", "# Ours.\ns/old-wrong  # why\ns/mended\nflaky: s/flaky\nelsewhere/unrun\n")
    listed.assay("run", "--target", "t")

    assert "s/crash" in listed.assay("known-failures").output
    assert [line.partition("  # the")[0] for line in listed.lines("known/t.txt")] == [
        "# Ours.",
        "s/old-wrong  # why",
        "flaky: s/flaky",
        "elsewhere/unrun",
        "s/wrong",
        '"s/wrong: *odd* #1"',
    ]
    assert [
        name for name, status in listed.assay("run", "--target", "t").statuses.items() if "xfail" != status != "pass"
    ] == ["s/crash"]
    listed.assay("known-failures", "--errors")
    assert listed.assay("run", "--target", "t").exit_code == 0


def test_a_glob_that_has_begun_to_pass_is_written_out(listed):
    listed.suite("s", RUNNER, ["wrong", "mended"])
    listed.write("known/t.txt", "s/*  # not built yet\n")
    listed.assay("run", "--target", "t")

    listed.assay("known-failures", "--target", "t")

    assert listed.lines("known/t.txt") == ["s/wrong  # not built yet"]


def test_nothing_is_written_from_a_run_whose_service_failed(listed):
    listed.suite("s", RUNNER, ["wrong"])
    service = "service = { command = ['false'], ready_output = 'up' }"
    listed.write("assay.toml", f"[targets.t]\nknown_failures = 'known.txt'\n{service}")
    listed.assay("run", "--target", "t")

    assert listed.assay("known-failures").exit_code == 2
    assert not (listed / "known.txt").exists()


def test_a_death_by_signal_is_not_excused_as_a_wrong_answer(listed):
    for name in ("plain", "marked"):
        listed.write(f"{name}.pyt", "import os\nif __name__ == '__main__':\n    os.kill(os.getpid(), 11)")
    listed.write("known/t.txt", "plain\nerror: marked\nmakred")

    run = listed.assay("run", "--target", "t")

    assert run.statuses == {"plain": "fail", "marked": "xfail"}
    assert "known/t.txt:3: 'makred' applies to no case" in run.stderr


FAULTY_PLUGIN = """
    import assay

    def fault(case, name):
        if case.spec.name == f"s/{name}":
            raise KeyError(name)

    @assay.hookimpl
    def assay_runteststart(case):
        fault(case, "start")

    @assay.hookimpl
    def assay_runtest_finish(case):
        fault(case, "finish-wrong")
"""


def test_no_line_excuses_a_case_that_could_not_be_tried_and_none_is_written(listed):
    listed.write("faulty.py", FAULTY_PLUGIN)
    listed.suite("s", RUNNER, ["start", "finish-wrong", "crash"])
    listed.suite("absent", "no-such-program")
    listed.suite("unready")
    listed.script("unready/before_each.sh", "exit 1")
    listed.write("build/CTestTestfile.cmake", 'add_test(gone "/no/such/program")')
    listed.write("known/t.txt", "error,timeout: *")

    run = listed.assay("run", "--target", "t", "--plugin", "faulty.py", "s", "absent", "unready", "build")

    assert (len(run.statuses), [case["name"] for case in run.report["cases"] if not case["bad"]]) == (6, ["s/crash"])
    listed.write("known/t.txt", "")
    listed.assay("run", "--target", "t", "--plugin", "faulty.py", "s", "absent", "unready", "build")
    assert "could not be tried" in listed.assay("known-failures", "--errors").stdout
    assert [line.partition("  #")[0] for line in listed.lines("known/t.txt")] == ["error: s/crash"]


def test_a_line_that_is_saved_while_the_command_waits_is_kept(listed):
    listed.suite("s", RUNNER, ["wrong"])
    listed.write("known/t.txt", "")
    listed.assay("run", "--target", "t")

    with locked(str(listed / "known")):
        started = listed.start("known-failures")
        with contextlib.suppress(subprocess.TimeoutExpired):
            started.process.wait(2)
        listed.write("known/t.txt", "other/case\n")
    started.finish()

    assert [line.partition("  #")[0] for line in listed.lines("known/t.txt")] == ["other/case", "s/wrong"]
