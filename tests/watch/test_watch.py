"""`assay run --watch`."""

import contextlib
import os
import re
import signal
import subprocess
import sys

from desktops import require_desktop
from harness import require, wait_until

WAITS_FOR_GO = """
    result=$(cat "$PROJECT/program")
    if [ -e "$PROJECT/../hold" ]; then
        touch "$PROJECT/../began"
        while [ -e "$PROJECT/../began" ]; do sleep 0.02; done
    fi
    echo "$result"
"""


class Watch:
    def __init__(self, process, log):
        self.process, self._log, self._rests = process, log, 0

    def rest(self):
        """What was printed up to the next time that it waits for changes."""
        self._rests += 1
        wait_until(lambda: len(self._pieces()) > self._rests or self.process.poll() is not None)
        assert self.process.poll() is None
        return self._pieces()[self._rests - 1]

    def _pieces(self):
        return self._log.read_text().split("Watching for changes")


@contextlib.contextmanager
def watching(project, *arguments, log=None, **popen):
    log = log or project.scratch / "log"
    with log.open("w") as file:
        started = project.start("run", "--watch", *arguments, stdout=file, stderr=file, **popen)
    try:
        yield Watch(started.process, log)
    finally:
        started.process.send_signal(signal.SIGINT)
        run = started.finish()
        print(log.read_text())
    assert run.exit_code == 130
    assert "Traceback" not in log.read_text()
    assert project.surviving_processes() == []


def verdicts(text):
    return {name: word for word, name in re.findall(r"(?m)^ +(PASS|FAIL|XFAIL|ERROR) .*?s  (\S+)", text)}


def changes(text):
    return re.findall(r"(?m)^Changed: (.*)", text)


def test_a_save_reruns_what_it_affects_and_the_rest_is_not_forgotten(project):
    project.suite("a", scenarios=("one", "two"))
    project.suite("b", scenarios={"broken": (1, 2)})
    with watching(project) as watch:
        assert verdicts(watch.rest()) == {"a/one": "PASS", "a/two": "PASS", "b/broken": "FAIL"}

        os.replace(project.write("a/data/one/expected.json.tmp", "1"), project / "a/data/one/expected.json")
        assert verdicts(watch.rest()) == {"a/one": "FAIL"}

        project.write("b/data/broken/expected.json", "1")
        text = watch.rest()
        assert verdicts(text) == {"b/broken": "PASS"}
        assert "1 other case is still bad: a/one" in text

        project.scenario("b", "new", 1, 1)
        assert verdicts(watch.rest()) == {"b/new": "PASS"}

        project.script("a/run", "exit 3")
        text = watch.rest()
        assert verdicts(text) == {"a/one": "ERROR", "a/two": "ERROR"}
        assert "still bad" not in text


def test_a_source_file_reruns_just_its_readers_wherever_it_lies(project):
    subprocess.run([require("git"), "init", "-q"], cwd=project.root, check=True)
    project.write(".gitignore", "build/")
    sources = {"plain": "src/answer", "ignored": "build/answer", "skipped": "node_modules/x/answer"}
    for name, path in sources.items():
        project.write(path, "{}")
        project.suite(name, run=f'cat "$PROJECT/{path}"')
    project.suite("absent", run='cat "$PROJECT/build/new/answer" || echo {}')
    project.suite("lists", run='ls "$PROJECT/build/list" | wc -l', scenarios={"one": (0, 1)})
    project.write("build/list/first", "")
    sources |= {"absent": "build/new/answer", "lists": "build/list/second"}
    with watching(project) as watch:
        assert list(verdicts(watch.rest()).values()) == ["PASS"] * 5

        for name, path in sources.items():
            project.write(path, "0")
            assert verdicts(watch.rest()) == {f"{name}/one": "FAIL"}


def test_a_save_that_no_case_read_runs_nothing_and_replaces_nothing(project):
    project.suite("a", scenarios={"good": (1, 1), "bad": (1, 2)})
    with watching(project, "--report", "junit=junit.xml") as watch:
        watch.rest()
        before = project.lines("junit.xml"), project.assay("report").stdout

        project.write("notes.txt", "")

        assert watch.rest().strip().splitlines()[-3:] == [
            "Changed: notes.txt",
            "Nothing to run: all that the cases read is as it was.",
            "1 other case is still bad: a/bad",
        ]
        assert (project.lines("junit.xml"), project.assay("report").stdout) == before
        assert "a/bad" in before[1]


def test_a_failure_from_before_watching_began_is_counted(project):
    project.suite("a", scenarios={"good": (1, 1), "bad": (1, 2)})
    project.assay("run", "--only", "changed")
    with watching(project, "--only", "changed") as watch:
        assert "1 other case is still bad: a/bad" in watch.rest()


def test_a_failed_set_up_is_tried_again_until_it_is_mended(project):
    project.suite("a")
    project.script("a/setup.sh", "exit 1")
    project.suite("b")
    with watching(project) as watch:
        assert verdicts(watch.rest()) == {"a/setup": "ERROR", "b/one": "PASS"}

        project.write("b/data/one/input.json", "{ }")
        text = watch.rest()
        assert verdicts(text) == {"a/setup": "ERROR", "b/one": "PASS"}

        project.script("a/setup.sh", "true")
        text = watch.rest()
        assert (verdicts(text), "still bad" in text) == ({"a/one": "PASS"}, False)


def test_a_case_that_cannot_be_observed_runs_on_every_save(project):
    project.suite("blind", run='cat /proc/uptime > /dev/null; cat "$1"')
    project.suite("seen")
    with watching(project) as watch:
        assert len(verdicts(watch.rest())) == 2

        project.write("notes.txt", "")
        assert verdicts(watch.rest()) == {"blind/one": "PASS"}


def test_dependents_run_again_and_so_does_a_group_that_shares_state(project):
    project.write("first.pyt", "print()")
    project.write("second.pyt", "import canary\ncanary.directives.depends_on('first')")
    project.write("third.pyt", "import canary\ncanary.directives.depends_on('second')")
    project.write("apart.pyt", "print()")
    project.suite("state", scenarios=("a", "b"))
    project.script("state/setup.sh", "true")
    with watching(project) as watch:
        assert len(verdicts(watch.rest())) == 6

        project.write("second.pyt", "import canary\ncanary.directives.depends_on('first')\n")
        assert verdicts(watch.rest()) == {"second": "PASS", "third": "PASS"}

        project.write("state/data/a/input.json", "{ }")
        assert verdicts(watch.rest()) == {"state/a": "PASS", "state/b": "PASS"}


def test_settings_plugins_and_known_failures_count_and_a_fault_ends_nothing(project):
    settings = "plugins = ['plugin.py']\n[targets.t]\nknown_failures = 'known.txt'"
    project.write("assay.toml", settings)
    project.write("plugin.py", "")
    project.suite("a")
    project.suite("b", scenarios={"one": (1, 2)})
    with watching(project, "--target", "t") as watch:
        assert verdicts(watch.rest()) == {"a/one": "PASS", "b/one": "FAIL"}

        project.write("known.txt", "b/one")
        assert verdicts(watch.rest()) == {"b/one": "XFAIL"}

        project.write("plugin.py", "import assay\n@assay.hookimpl\ndef assay_runteststart(case): 1 / 0")
        assert verdicts(watch.rest()) == {"a/one": "ERROR", "b/one": "ERROR"}

        project.write("plugin.py", "def")
        assert "SyntaxError" in watch.rest()
        project.write("assay.toml", "plugins = [")
        assert "not valid TOML" in watch.rest()

        project.write("b/.tc-config", "timeout=soon")
        project.write("assay.toml", "[targets.t]")
        text = watch.rest()
        assert (verdicts(text), "b/.tc-config:1" in text) == ({"a/one": "PASS"}, True)

        project.write("b/.tc-config", "timeout=5")
        assert verdicts(watch.rest()) == {"b/one": "FAIL"}


def test_what_is_no_source_sets_nothing_off(project):
    subprocess.run([require("git"), "init", "-q"], cwd=project.root, check=True)
    project.write(".gitignore", "*.o")
    project.write("py/script.pyt", "print()")
    project.suite("a", run='touch scratch "$PROJECT/built.o"; rm scratch; cat "$1"')
    project.suite("b")
    project.script("b/setup.sh", 'echo "export PID=$$" > tc-env')
    project.script("b/teardown.sh", "rm tc-env")
    with watching(project, "--report", "junit=out/junit.xml", log=project / "watch.log") as watch:
        assert changes(watch.rest()) == []

        for name in ("a/.run.swp", "a/run~", "a/#run#", "__pycache__/x.pyc", "main.o", "a/data/one/input.json"):
            project.write(name, "{}")
        text = watch.rest()

    assert (changes(text), verdicts(text)) == (["a/data/one/input.json"], {"a/one": "PASS"})


def test_desktop_evidence_sets_nothing_off(project):
    require_desktop()
    project.write("assay.toml", '[desktop]\nresults = "proof"')
    project.write("TC-VISUAL-001.md", "## Steps\n1. Take a screenshot\n## Pass Criteria\n- [ ] Step 1 returns success")
    with watching(project) as watch:
        text = watch.rest()

    assert (changes(text), verdicts(text)) == ([], {"TC-VISUAL-001": "PASS"})


def test_what_cases_only_write_sets_nothing_off(project):
    writes = 'echo $$ >> "$TC_SUITE_PATH/trace"; cd "$PROJECT"; touch core.$$; mkdir out.$$; touch out.$$/x'
    project.suite("a", run=f'cat "$1"; {writes}')
    with watching(project) as watch:
        assert changes(watch.rest()) == []

        project.write("a/data/one/expected.json", "1")
        text = watch.rest()

    assert (changes(text), verdicts(text)) == (["a/data/one/expected.json"], {"a/one": "FAIL"})
    assert len(project.lines("a/trace")) == 2


def test_a_case_that_rewrites_its_own_input_makes_no_endless_loop(project):
    project.write("count", "0")
    project.suite("a", run='n=$(cat "$PROJECT/count"); echo $((n + 1)) > "$PROJECT/count"; cat "$1"')
    with watching(project) as watch:
        assert "Not rerunning for count" in watch.rest()
        assert project.lines("count") == ["3"]


def test_saves_during_one_run_after_another_are_not_lost(project):
    project.write("program", "0")
    project.suite("a", run=WAITS_FOR_GO, scenarios={"one": ({}, 5)})
    hold, began = project.scratch / "hold", project.scratch / "began"
    with watching(project) as watch:
        assert verdicts(watch.rest()) == {"a/one": "FAIL"}
        hold.touch()
        project.write("program", "1")
        for version in "2345":
            wait_until(began.exists)
            project.write("program", version)
            if version == "5":
                hold.unlink()
            began.unlink()

        text = watch.rest()

    assert (changes(text), verdicts(text)) == (["program"] * 5, {"a/one": "PASS"})


def test_ctrl_c_during_a_run_tears_down_and_leaves_nothing(project):
    project.suite("a", run='touch "$PROJECT/../began"; sleep 600')
    project.script("a/teardown.sh", 'sleep 0.3; touch "$PROJECT/../torn-down"')
    with watching(project, start_new_session=True) as watch:
        wait_until((project.scratch / "began").exists)
        os.killpg(watch.process.pid, signal.SIGINT)
        watch.process.wait(60)

    assert (project.scratch / "torn-down").exists()


def test_watching_never_records_expectations(project):
    run = project.assay("run", "--watch", "--update")

    assert (run.exit_code, "would record every mistake" in run.stderr) == (2, True)


def test_a_plain_run_imports_nothing_for_watch_doctor_or_completion(project):
    project.suite("a")

    run = project.assay("run", prefix=[sys.executable, "-v"])

    assert "import 'assay.api.run'" in run.stderr
    unwanted = r"import '[\w.]*(watch|doctor|completion)"
    assert re.findall(unwanted, run.stderr) == []


def test_a_rebuilt_program_reruns_its_ctest_case_though_git_ignores_it(project):
    require("ctest")
    subprocess.run([require("git"), "init", "-q"], cwd=project.root, check=True)
    project.write(".gitignore", "build/")
    lines = [f'add_test({name} "{project.script(f"build/{name}", "true")}")' for name in ("one", "two")]
    project.write("build/CTestTestfile.cmake", "\n".join(lines))
    with watching(project) as watch:
        assert list(verdicts(watch.rest()).values()) == ["PASS", "PASS"]

        project.script("build/two", "false")
        assert verdicts(watch.rest()) == {"build/two": "FAIL"}
