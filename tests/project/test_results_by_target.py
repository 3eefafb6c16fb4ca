"""The results of one target stay whole, whatever happens on another."""

import pytest

TARGETS = """
[targets.echo]
runner = ["cat"]
known_failures = "known.txt"

[targets.plain]
env = { X = "1" }
"""
CASE = '{"name": "a", "input": 1, "expected": 2}'


@pytest.fixture(params=["table", "command"])
def failing(project, request):
    """The name of a case that has failed on `echo`, in a suite with no runner of its own."""
    project.write("assay.toml", TARGETS)
    if request.param == "table":
        project.write("t/data/x.cases.jsonl", CASE)
        name = "t/x/a"
    else:
        project.write("t/.tc-config", "cases=cat lines")
        project.write("t/lines", CASE)
        name = "t/a"
    assert project.assay("run", "t", "--target", "echo").status_of(name, "echo") == "fail"
    return name


def assert_failure_is_found(project, name):
    assert f"{name} [echo]" in project.assay("status", "-s", "fail").stdout
    assert project.assay("known-failures").exit_code == 0
    assert project.lines("known.txt")[0].split()[0] == name


def test_another_target_without_a_runner_hides_no_result(project, failing):
    project.write("other.t", b"  $ true\n")
    assert project.assay("run", "other.t", "--target", "plain").exit_code == 0

    assert_failure_is_found(project, failing)


def test_a_run_that_forgot_the_target_loses_no_result(project, failing):
    assert project.assay("run", "t").exit_code == 2

    assert_failure_is_found(project, failing)


def test_a_suite_that_failed_to_load_on_a_target_no_longer_passes_there(project):
    project.write("assay.toml", TARGETS)
    project.write("t/data/x.cases.jsonl", '{"name": "a", "input": 1, "expected": 1}')
    project.write("known.txt", "")
    assert project.assay("run", "--target", "echo").exit_code == 0
    project.write("t/.tc-config", "timeout=soon")
    assert project.assay("run").exit_code == 2
    assert project.assay("run", "--target", "echo").exit_code == 2
    project.write("t/.tc-config", "")

    assert "1 case: 1 not run" in project.assay("status").stdout
