"""Dependencies, resources, order, retries and targets."""

import pytest

from execute.toy_format import run, stored, write_cases


def holding(*names):
    """Fails if another case holds one of the names at the same time."""
    folders = " ".join(names)
    return f"mkdir {folders} && sleep 0.05 && rmdir {folders}"


def test_a_failed_dependency_blocks_all_that_follow_unless_they_accept_it(project):
    write_cases(
        project,
        grandchild={"sh": "note ran", "after": ["child"]},
        child={"sh": "note ran", "after": ["fails", "skips"]},
        cleanup={"sh": "[ -e failed ]", "after": {"fails": ["pass", "fail"]}},
        fails="sleep 0.1; mark failed; exit 1",
        skips="exit 77",
    )

    result = run(project)

    blocked = {"child": "blocked", "grandchild": "blocked"}
    assert result.statuses == blocked | {"cleanup": "pass", "fails": "fail", "skips": "skip"}
    assert all(result.case(name)["bad"] for name in blocked)
    assert "fails ended as fail" in result.case("child")["reason"]
    assert project.lines("trace") == []


def test_being_blocked_by_a_good_or_neutral_case_is_neutral(project):
    write_cases(project, passes="true", skips="exit 77", a={"after": {"passes": ["fail"]}}, b={"after": ["skips"]})
    write_cases(project, "more.toy", c={"after": ["b"]})

    result = run(project)

    assert (result.exit_code, [result.status_of(name) for name in "abc"]) == (0, ["blocked"] * 3)
    assert run(project, "more.toy").exit_code == 5


def test_only_reuses_a_good_dependency_while_its_directory_lasts(project):
    build = {"sh": "note build; touch made", "directory": "build"}
    write_cases(project, build=build, use={"sh": "[ -e $UPSTREAM/made ] && [ -e mended ]", "after": ["build"]})
    assert run(project).statuses == {"build": "pass", "use": "fail"}
    assert run(project, "--only", "failed").statuses == {"use": "fail"}

    (project / "TestResults/build").resolve().rename(project / "elsewhere")
    assert run(project, "--only", "failed").statuses == {"build": "pass", "use": "fail"}
    project.write("mended", "")

    assert run(project, "--only", "failed").statuses == {"use": "pass"}
    assert project.lines("trace") == ["build", "build"]


def test_resources_locks_and_exclusive_cases_are_never_shared(project):
    gpus = {f"gpu{n}": {"sh": holding("$GPUS"), "needs": {"gpus": 1 + n % 2}} for n in range(8)}
    locked = {f"lock{n}": {"sh": holding("db"), "locks": ["db"]} for n in range(4)}
    wide = {f"wide{n}": {"sh": holding("cpus"), "needs": {"cpus": 4}} for n in range(3)}
    alone = {"sh": 'for n in 1 2 3; do [ -z "$(ls -d 0 1 2 db cpus 2>/dev/null)" ] || exit 1; sleep 0.03; done'}
    cases = {"alone1": alone | {"exclusive": True}, **gpus, "alone2": alone | {"exclusive": True}, **locked, **wide}
    write_cases(project, **cases, greedy={"needs": {"gpus": 4}})

    result = run(project, "-j", 6, "-r", "gpus=3")

    assert result.statuses == dict.fromkeys(cases, "pass") | {"greedy": "blocked"}
    assert "-r gpus=4" in result.case("greedy")["reason"]


@pytest.mark.parametrize("claim", [{"needs": {"gpus": 1}}, {"locks": ["db"]}])
def test_a_case_that_waits_for_a_resource_holds_up_no_other(project, claim):
    write_cases(project, holder={"sh": "await freed", **claim}, waiter={"sh": "[ -e freed ]", **claim}, z="mark freed")

    assert run(project, "-j", 2, "-r", "gpus=1").exit_code == 0


def test_the_longest_known_case_starts_first(project):
    write_cases(project, a="note a", b="note b; sleep 0.2", c="note c; sleep 0.6")
    first = run(project, "-j", 1)
    # What was measured decides, and on a busy machine that is not always what was slept. Short cases tie.
    cost = {name: ms if (ms := first.case(name)["duration_ms"]) >= 20 else 0 for name in "abc"}

    run(project, "-j", 1)

    assert project.lines("trace") == [*"abc", *sorted("abc", key=lambda name: -cost[name])]


def test_a_slow_case_in_a_batch_does_not_hold_the_rest(project):
    cases = {f"case{number}": f"note {number}" for number in range(120)}
    cases["case40"] = "until [ $(wc -l < trace) = 119 ]; do sleep 0.02; done"
    write_cases(project, **cases)

    assert run(project, "-j", 2).statuses == dict.fromkeys(cases, "pass")


def test_a_pass_after_a_retry_is_flaky_and_dependents_wait_for_it(project):
    flaky = {"sh": "[ ! -e litter ] && touch litter && ! first_time flaky", "directory": "flaky"}
    write_cases(project, flaky=flaky, broken="note broken; exit 1", after={"after": ["flaky"]})
    write_cases(project, "more.toy", crashes="if first_time crash; then kill -KILL $PPID; fi")

    result = run(project, "--retries", 2)

    assert result.statuses == stored(project) == {"flaky": "pass", "broken": "fail", "after": "pass", "crashes": "pass"}
    assert {name for name in result.statuses if result.case(name)["flaky"]} == {"flaky", "crashes"}
    assert project.lines("trace") == ["broken"] * 3
    assert len(result.report["retried"]) == 4


def test_fail_fast_waits_for_the_last_retry(project):
    write_cases(project, flaky="! first_time flaky", broken="note broken; exit 1", later="note later")

    result = run(project, "-j", 1, "--fail-fast", "--retries", 1)

    assert (result.exit_code, result.statuses) == (1, {"flaky": "pass", "broken": "fail", "later": "cancelled"})
    assert project.lines("trace") == ["broken"] * 2


def test_results_and_dependencies_are_kept_apart_by_target(project):
    project.write("assay.toml", '[targets.old]\nenv = { IMPL = "old" }\n[targets.new]\nenv = { IMPL = "new" }')
    write_cases(project, a={"sh": "echo $IMPL > impl; [ $IMPL = old ]", "directory": "a"}, b={"after": ["a"]})

    assert run(project, "--target", "all").exit_code == 1

    assert stored(project) == {"a [old]": "pass", "b [old]": "pass", "a [new]": "fail", "b [new]": "blocked"}
    assert [project.lines(f"TestResults/{target}/a/impl") for target in ("old", "new")] == [["old"], ["new"]]
    again = run(project, "--target", "all", "--only", "failed")
    assert [(case["name"], case["target"]) for case in again.report["cases"]] == [("a", "new"), ("b", "new")]
