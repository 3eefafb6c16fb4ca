"""Live state of all four scopes."""

from collections import Counter

import pytest

from execute.toy_format import fixture, run, stored, write_cases

SCOPES = ("run", "target", "worker", "group")
SERVE = "setsid sleep 300 >/dev/null & echo $!"


def test_each_scope_has_as_many_instances_as_it_says_and_owns_its_processes(project):
    project.write("assay.toml", "[targets.x]\n[targets.y]")
    fixtures = [fixture(scope, scope, setup=f"note up {scope}; {SERVE}") for scope in SCOPES]
    case = {"sh": "kill -0 $run && kill -0 $target && kill -0 $worker && kill -0 $group", "fixtures": fixtures}
    write_cases(project, a=case | {"group": "g"}, b=case | {"group": "g"}, c=case)

    result = run(project, "-j", 1, "--target", "all")

    assert [(case["status"], case["warnings"]) for case in result.report["cases"]] == [("pass", [])] * 6
    trace = project.lines("trace")
    instances = {"run": 1, "target": 2, "worker": 2, "group": 4}
    assert Counter(trace) == {f"{step} {scope}": n for scope, n in instances.items() for step in ("up", "down")}
    assert trace[0] == "up run"
    assert trace[-5:] == ["down worker", "down worker", "down target", "down target", "down run"]


def test_each_worker_has_its_own_worker_fixture(project):
    own = [fixture("worker", setup=SERVE)]
    meet = {"a": "mark a; await b", "b": "mark b; await a"}
    write_cases(project, **{name: {"sh": f"{sh}; echo $service", "fixtures": own} for name, sh in meet.items()})

    result = run(project, "-j", 2)

    assert result.exit_code == 0
    assert result.case("a")["stdout"] != result.case("b")["stdout"]


@pytest.mark.parametrize("scope", SCOPES)
def test_a_failed_set_up_blocks_its_cases_and_is_torn_down(project, scope):
    broken = fixture(scope, setup=f"{SERVE}; echo no port >&2; exit 3")
    case = {"sh": "note ran", "group": "g", "fixtures": [broken, fixture(scope, "later")]}
    write_cases(project, a=case, b=case, other="true")

    result = run(project)

    assert (result.exit_code, result.statuses) == (
        1,
        {"service": "error", "a": "blocked", "b": "blocked", "other": "pass"},
    )
    assert "no port" in result.output
    assert project.lines("trace") == ["down service"]


@pytest.mark.parametrize("scope", SCOPES)
def test_a_failed_teardown_fails_the_run(project, scope):
    write_cases(project, a={"fixtures": [fixture(scope, "outer"), fixture(scope, teardown="exit 3")]})

    result = run(project)

    assert (result.exit_code, result.statuses) == (1, {"a": "pass", "service (teardown)": "error"})
    assert project.lines("trace")[-1] == "down outer"


def test_a_fixture_failure_is_stored_until_a_run_finds_it_mended(project):
    write_cases(project, a={"fixtures": [fixture("group", teardown="! first_time down")]})

    run(project)
    assert stored(project) == {"a": "pass", "service (teardown)": "error"}
    run(project)
    assert stored(project) == {"a": "pass"}


@pytest.mark.parametrize("scope", SCOPES)
def test_a_worker_that_dies_in_teardown_fails_the_run(project, scope):
    write_cases(project, a={"fixtures": [fixture(scope, teardown="if first_time down; then kill -KILL $PPID; fi")]})

    result = run(project)

    assert result.status_of("a") == "pass"
    assert [case["status"] for case in result.report["cases"] if case["is_fixture"]] == ["error"]
    assert result.exit_code == 1


def test_a_host_that_dies_is_an_error_and_its_processes_end(project):
    early = fixture("run", "early", setup=f"{SERVE}; kill -KILL $PPID")
    late = fixture("run", "late", setup="sleep 300 & echo $PPID $!")
    kill = "set -- $late; kill -KILL $1; while kill -0 $2; do sleep 0.02; done"
    write_cases(project, a={"fixtures": [early]}, b={"sh": kill, "fixtures": [late]}, other="true")

    result = run(project)

    assert result.statuses == {"early": "error", "a": "blocked", "late": "error", "b": "pass", "other": "pass"}


def test_a_shared_value_that_is_not_plain_data_is_an_error_of_the_fixture(project):
    write_cases(project, a={"fixtures": [fixture("run", python="outcome = lambda: 0")]})

    result = run(project)

    assert result.statuses == {"service": "error", "a": "blocked"}
    assert "plain data" in result.case("service")["reason"]
    assert project.lines("trace") == ["down service"]
