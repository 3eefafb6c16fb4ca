"""Cases that share live state."""

import pytest

from execute.toy_format import fixture, run, write_cases

UP, DOWN = "up service", "down service"


def group(common=None, **commands):
    shared = {"group": "g", "fixtures": [fixture("group")]} | (common or {})
    return {name: {"sh": f"note {name}; {command}"} | shared for name, command in commands.items()}


def test_a_group_runs_in_order_on_one_worker_with_a_verdict_for_each_case(project):
    write_cases(project, **group(c="sleep 0.1", a="exit 1", b="true"))

    result = run(project, "-j", 3)

    assert result.statuses == {"c": "pass", "a": "fail", "b": "pass"}
    assert project.lines("trace") == [UP, "c", "a", "b", DOWN]
    assert len({case["worker"] for case in result.report["cases"]}) == 1


@pytest.mark.parametrize(("stateful", "expected"), [(True, ["one", "two"]), (False, ["two"])])
def test_selecting_a_case_brings_along_the_earlier_ones_that_it_relies_on(project, stateful, expected):
    write_cases(project, **group({"stateful": stateful}, one="true", two="exit 1", three="true"))

    assert list(run(project, "-k", "two").statuses) == expected
    assert list(run(project, "--only", "failed").statuses) == expected


def test_a_retry_replays_the_earlier_cases_in_fresh_state(project):
    cases = group({"directory": "g"}, a="mkdir state", b="[ -e state ] && ! first_time b", c="true")
    write_cases(project, **cases)

    result = run(project, "--retries", 1)

    assert project.lines("trace") == [UP, "a", "b", "c", DOWN, UP, "a", "b", DOWN]
    assert result.statuses == dict.fromkeys("abc", "pass")
    assert [result.case(name)["flaky"] for name in "abc"] == [False, True, False]
    assert result.report["warnings"] == []


def test_a_case_that_fails_only_when_replayed_is_reported(project):
    write_cases(project, **group(a="first_time a", b="! first_time b"))

    assert "a was good, but ended as fail when replayed" in run(project, "--retries", 1).output


@pytest.mark.parametrize(("signal", "status"), [("KILL", "error"), ("TERM", "cancelled")])
@pytest.mark.parametrize("stateful", [True, False])
def test_a_group_whose_worker_is_killed_is_torn_down(project, signal, status, stateful):
    cases = group({"stateful": stateful}, a="true", b=f"kill -{signal} $PPID; sleep 300", c="true")
    write_cases(project, **cases, after={"sh": "note after", "after": {"c": ["pass", "blocked"]}})

    result = run(project)

    # The state that the rest relies on is gone. Cases that rely on none start over.
    assert result.statuses == {"a": "pass", "b": status, "c": "blocked" if stateful else "pass", "after": "pass"}
    assert project.lines("trace") == [UP, "a", "b", DOWN, *([] if stateful else [UP, "c", DOWN]), "after"]
    assert result.exit_code == 1


def test_fail_fast_stops_a_group_and_tears_it_down(project):
    write_cases(project, **group(a="exit 1", b="true"))

    assert run(project, "--fail-fast").statuses == {"a": "fail", "b": "cancelled"}
    assert project.lines("trace") == [UP, "a", DOWN]


def test_a_group_holds_the_locks_of_all_its_cases(project):
    cases = group(a="mkdir held; sleep 0.2", b="rmdir held")
    cases["b"]["locks"] = ["db"]
    write_cases(project, **cases, other={"sh": "sleep 0.1; [ ! -e held ]", "locks": ["db"]})

    assert run(project, "-j", 2).statuses == {"a": "pass", "b": "pass", "other": "pass"}


@pytest.mark.parametrize(
    ("first", "flags", "own", "others"),
    [
        ("sleep 0.2", (), "pass", "pass"),
        ("exit 1", ("--fail-fast",), "fail", "cancelled"),
        ("kill -TERM $PPID; sleep 300", (), "cancelled", "blocked"),
    ],
)
def test_a_group_too_large_to_be_sent_at_once_gives_every_case_its_verdict(project, first, flags, own, others):
    rest = [f"c{number:03}" for number in range(110)]
    write_cases(project, **group(first=first, **dict.fromkeys(rest, "true")))

    assert run(project, *flags).statuses == {"first": own} | dict.fromkeys(rest, others)
    assert project.lines("trace") == [UP, "first", *rest * (others == "pass"), DOWN]
