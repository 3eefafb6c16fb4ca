"""An earlier result counts only while all that it rested on is the same, for every kind of --only."""

import pytest

from harness import require, wait_until

KINDS = ["failed", "not_pass", "not_run", "changed"]
TARGET = '[targets.t]\nrunner = ["sh", "bin/adapter"]\nknown_failures = "known.txt"\nenv = {A = "1"}\n'


@pytest.fixture
def passed(project):
    """A project in which `ok/one` has passed and `wrong/one` is a known failure, on the target t."""
    project.suite("ok")
    project.suite("wrong", scenarios={"one": ({}, {"a": 1})})
    project.script("bin/adapter", "cat")
    project.write("assay.toml", TARGET)
    project.write("known.txt", "wrong/one\n")
    assert rerun(project, "changed") == {"ok/one": "pass", "wrong/one": "xfail"}
    return project


def rerun(project, kind, *options):
    return project.assay("run", "--target", "t", "--only", kind, *options).ran


@pytest.mark.parametrize("kind", KINDS)
def test_only_an_edited_case_runs_again(passed, kind):
    assert rerun(passed, kind) == {}
    passed.write("ok/data/one/expected.json", '{"a": 2}')
    assert rerun(passed, kind) == {"ok/one": "fail"}


@pytest.mark.parametrize("kind", KINDS)
def test_an_edited_runner_of_the_target_counts(passed, kind):
    passed.script("bin/adapter", "echo 0")
    assert rerun(passed, kind) == {"ok/one": "fail", "wrong/one": "xfail"}


@pytest.mark.parametrize("kind", KINDS)
def test_a_removed_known_failure_counts(passed, kind):
    passed.write("known.txt", "")
    assert rerun(passed, kind) == {"wrong/one": "fail"}


@pytest.mark.parametrize(
    "options", [["--env", "IMPL=go"], ["-o", "mpi"], ["--config", "a:b:1"], ["--plugin", "p.py"], ["--", "--fast"]]
)
def test_other_options_count(passed, options):
    passed.write("p.py", "")
    assert rerun(passed, "not_pass", *options).keys() == {"ok/one", "wrong/one"}
    assert rerun(passed, "not_pass", *options) == {}


def test_the_targets_table_counts(passed):
    passed.write("assay.toml", TARGET.replace('"1"', '"2"'))
    assert rerun(passed, "not_pass").keys() == {"ok/one", "wrong/one"}


def test_a_time_limit_counts_only_if_the_pass_took_longer(project):
    project.suite("slow", run="sleep 0.5; cat")
    assert project.assay("run").exit_code == 0
    assert project.assay("run", "--only", "not_pass", "--timeout", "10m").statuses == {}
    assert project.assay("run", "--only", "not_pass", "--timeout", "0.1s").statuses == {"slow/one": "timeout"}


def test_a_dependency_that_changed_and_ran_alone_reaches_its_dependent(project):
    head = 'import canary\ncanary.directives.keywords("mesh")\n'
    project.write("mesh.pyt", f"{head}print(1)\n")
    project.write("solve.pyt", 'import canary\ncanary.directives.depends_on("mesh")\nprint(1)\n')
    assert project.assay("run", "--only", "changed").exit_code == 0
    project.write("mesh.pyt", f"{head}print(2)\n")
    assert project.assay("run", "mesh.pyt", "--only", "changed").exit_code == 0
    assert project.assay("run", "--only", "changed").ran == {"solve": "pass"}


def test_the_run_that_started_last_wins(project):
    wait = '[ -z "$SLOW" ] || { touch "$PROJECT/started"; until [ -e "$PROJECT/go" ]; do sleep 0.05; done; }'
    project.suite("ok", run=f'answer=$(cat "$PROJECT/answer"); {wait}; echo "$answer"')
    project.write("answer", "{}")
    older = project.start("run", env={"SLOW": "1"})
    wait_until((project / "started").exists)
    project.write("answer", "0")
    assert project.assay("run").exit_code == 1
    project.write("go", "")
    assert older.finish().exit_code == 0

    assert [case["status"] for case in project.assay("status", "--json").json["cases"]] == ["fail"]
    assert project.assay("run", "--only", "failed").statuses == {"ok/one": "fail"}


@pytest.mark.parametrize("runner", ['["python3", "-m", "adapter"]', '["sh", "-c", "cd $PROJECT; python3 adapter.py"]'])
def test_a_script_that_the_targets_runner_names_indirectly_counts(project, runner):
    project.suite("ok")
    project.write("adapter.py", "print({})\n")
    project.write("assay.toml", f'[targets.t]\nrunner = {runner}\nenv = {{PYTHONPATH = "{project.root}"}}\n')
    assert rerun(project, "changed") == {"ok/one": "pass"}
    assert rerun(project, "changed") == {}
    project.write("adapter.py", "print(0)\n")
    assert rerun(project, "changed") == {"ok/one": "fail"}


def test_a_secret_option_is_not_remembered_by_the_workspace(project):
    token = "sk-live-Zx81Qp7Lm3Vb9"
    project.write("a.pyt", "print(1)\n")
    assert project.assay("run", "-o", token, "--tag", "mine", env={"API_TOKEN": token}).exit_code == 0
    assert [
        path for path in (project / ".assay").rglob("*") if path.is_file() and token.encode() in path.read_bytes()
    ] == []
    assert "give it again" in project.assay("run", "mine").stderr


def test_a_pass_in_a_workspace_that_cannot_be_written_is_not_trusted(project):
    project.suite("ok")
    assert project.assay("run").exit_code == 0
    read_only = [require("unshare"), "-rm", "sh", "-c", 'mount --bind -o ro .assay .assay && exec "$@"', "sh"]
    assert project.assay("run", "--only", "not_pass", prefix=read_only).statuses == {"ok/one": "pass"}
