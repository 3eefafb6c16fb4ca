"""Exit statuses, help, and what a mistake on the command line or in assay.toml is told."""

import re
import select
import shlex
import subprocess
import sys

import psutil
import pytest

from harness import wait_until


def test_exit_statuses_and_their_precedence(project):
    assert project.assay("run").exit_code == 5
    assert not (project / ".assay").exists()
    project.suite("good")
    assert project.assay("run").exit_code == 0
    assert project.assay("run", "-k", "nothing").exit_code == 5
    project.suite("bad", scenarios={"one": (1, 2)})
    assert project.assay("run").exit_code == 1
    project.suite("invalid", config="timeout=soon")

    run = project.assay("run")

    assert run.exit_code == 2
    assert run.statuses == {"bad/one": "fail", "good/one": "pass"}
    assert project.assay("run", "good").exit_code == 0


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("rnu", "did you mean 'run'?"),
        ("run -j 0", "from 1 to 1024"),
        ("run --timeout soon", "not a duration"),
        ("run --timeout 0", "above 0"),
        ("run --shard 3/2", "no shard 3 of 2"),
        ("run --shard 3", "should look like 2/5"),
        ("run --retries -1", "negative"),
        ("run --report jnit=x", "did you mean 'junit'?"),
        ("run --report out.xml", "KIND=FILE"),
        ("run -k 'a and'", "column 6: expected a word"),
        ("run -k '(a'", "expected `)`"),
        ("run -k 'a b'", "expected `and` or `or`"),
        (f"run -k '{'(' * 5000}'", "nested more than 100 deep"),
        ("run --target go", "no target named 'go'"),
        ("run --plugin nowhere", "no plugin 'nowhere'"),
        ("status -s pased", "did you mean 'pass'?"),
        ("log suite/one", "has no result yet"),
    ],
    ids=lambda text: text[:24],
)
def test_bad_usage_is_explained_and_runs_nothing(project, arguments, said):
    project.suite("suite")

    run = project.assay(*shlex.split(arguments))

    assert (run.exit_code, said in run.stderr) == (2, True)
    assert not (project / "suite/.tc-result").exists()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("\nplugin = []", "assay.toml:2: plugin is not a known key\n  help: did you mean 'plugins'?"),
        ("paths = 'tests'", "assay.toml:1: paths must be a list"),
        ("[targets.a]\nenv = {}\n[targets.b]\nenv = { N = 1 }", "assay.toml:4: targets.b.env.N must be text"),
        ("[targets.'../x']", "cannot be a target's name"),
        ("keep_runs = many", "assay.toml:1:13: not valid TOML"),
    ],
)
def test_a_mistake_in_assay_toml_has_its_line(project, text, said):
    project.write("assay.toml", text.encode())

    run = project.assay("run")

    assert (run.exit_code, said in run.stderr) == (2, True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_assay_toml_may_be_saved_on_windows(project, encoding):
    project.suite("tests/a")
    project.suite("examples/b")
    project.write("assay.toml", '# é\r\npaths = ["tests"]\r\n'.encode(encoding))

    assert project.assay("run").statuses == {"tests/a/one": "pass"}


def test_help_is_short(project):
    for spelling in ("--help", "-h", "help"):
        run = project.assay(spelling)
        assert run.exit_code == 0
        assert "explain" in run.stdout
        assert "known-failures" in run.stdout
        assert len(run.stdout.splitlines()) <= 30


def test_the_version_is_answered_without_loading_anything():
    script = "import sys, assay.__main__ as m; sys.argv[1:] = ['--version']; m.main(); print('click' in sys.modules)"

    lines = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()

    assert lines[0].startswith("assay 0.")
    assert lines[1] == "False"


def test_lint_finds_what_a_run_would_and_runs_nothing(project):
    project.suite("suite", run='touch "$PROJECT/ran"')
    assert project.assay("lint").exit_code == 0
    project.suite("other", run='touch "$PROJECT/ran"', config="colour=red")
    project.scenario("suite", "broken", {}, b'{\n"a": 1,\n}')

    run = project.assay("lint")

    assert run.exit_code == 2
    assert "suite/data/broken/expected.json:" in run.stderr
    assert "unknown key 'colour'" in run.stderr
    assert sorted(path.name for path in project.root.iterdir()) == ["other", "suite"]


def test_status_and_log_show_the_latest_results(project):
    project.suite("suite", run='echo "working hard" >&2; cat "$1"', scenarios={"good": (1, 1), "bad": (1, 2)})
    project.assay("run")
    project.scenario("suite", "new", 1, 1)

    def statuses(*arguments):
        return {case["name"]: case["status"] for case in project.assay("status", "--json", *arguments).json["cases"]}

    assert statuses() == {"suite/bad": "fail", "suite/good": "pass", "suite/new": "not_run"}
    assert statuses("--status", "fail") == {"suite/bad": "fail"}
    assert "working hard" in project.assay("log", "suite/good").stdout
    assert "expected: 2" in project.assay("log", "suite/bad").stdout


def test_unbuffered_output_survives_a_stop_while_its_reader_is_behind(project):
    names = [f"{number:03}{'x' * 200}" for number in range(900)]
    project.suite("s", scenarios=names)
    started = project.start("list", env={"PYTHONUNBUFFERED": "1"})
    process = psutil.Process(started.process.pid)
    wait_until(lambda: select.select([started.process.stdout], [], [], 0)[0] and process.status() == "sleeping")

    process.suspend()
    wait_until(lambda: process.status() == "stopped")
    process.resume()

    assert re.findall(r"\d{3}x{200}", started.finish().stdout) == names
