"""A case is never dropped for its size."""

import os

import pytest

from harness import skip_without

BIG = 'import canary, sys\ncanary.directives.cpus({cpus})\nif __name__ == "__main__":\n    sys.exit(1)\n'


def test_jobs_limit_how_many_run_at_once_and_drop_none(project):
    if len(os.sched_getaffinity(0)) < 2:
        skip_without("two cores")
    project.write("big.pyt", BIG.format(cpus=2))
    project.suite("ok", run='mkdir "$PROJECT/busy" && sleep 0.1 && rmdir "$PROJECT/busy" && cat', scenarios="abc")

    run = project.assay("run", "-j1")

    assert run.statuses == {"big": "fail", "ok/a": "pass", "ok/b": "pass", "ok/c": "pass"}


@pytest.fixture
def oversized(project):
    project.write("big.pyt", BIG.format(cpus=5000))
    project.write("after.pyt", 'import canary\ncanary.directives.depends_on("big")\nprint(1)\n')
    project.suite("ok")
    return project


def test_a_case_that_cannot_fit_is_blocked_and_in_every_report(oversized):
    reports = {"junit": "r.xml", "markdown": "r.md", "events": "r.jsonl"}

    run = oversized.assay("run", *(f"--report={kind}={name}" for kind, name in reports.items()))

    assert (run.exit_code, run.statuses) == (1, {"big": "blocked", "after": "blocked", "ok/one": "pass"})
    for text in (run.stdout, oversized.assay("list").stdout, *((oversized / n).read_text() for n in reports.values())):
        assert "needs 5000 cpus" in text
    assert oversized.assay("run", "--only", "failed").exit_code == 1


def test_a_setting_makes_it_a_visible_skip(oversized):
    oversized.write("assay.toml", "skip_oversized = true\n")

    run = oversized.assay("run")

    assert (run.exit_code, run.statuses) == (0, {"big": "skip", "after": "skip", "ok/one": "pass"})
    assert "needs 5000 cpus" in run.case("big")["reason"]


def test_a_session_limit_below_a_cases_own_drops_nothing(project):
    project.suite("ok")
    project.suite("wrong", run="echo 0", config="timeout=600")
    run = project.assay("run", "--timeout", "session=400")
    assert run.statuses == {"ok/one": "pass", "wrong/one": "fail"}
