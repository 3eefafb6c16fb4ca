"""Stopping a run from outside."""

import os
import signal

import pytest

from execute.toy_format import fixture, run, start, stored, write_cases
from harness import wait_until

HANG = "(setsid sleep 300 &); trap 'exit 0' TERM; mark running; sleep 300 & wait"
SCOPES = ("run", "target", "worker", "group")
TORN_DOWN = ["down case", *(f"down {scope}" for scope in reversed(SCOPES))]


def start_and_hang(project, **options):
    fixtures = [fixture(scope, scope, setup="sleep 300 &") for scope in SCOPES]
    write_cases(project, done="true", hangs={"sh": HANG, "teardown": "note down case", "fixtures": fixtures})
    write_cases(project, "more.toy", waits={"after": ["hangs"]})
    started = start(project, "-j", 1, **options)
    wait_until((project / "running").exists)
    return started


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_the_tests_tears_down_and_keeps_finished_results(project, number):
    started = start_and_hang(project, start_new_session=True, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))

    # To the whole group, as a terminal sends it.
    os.killpg(started.process.pid, number)
    result = started.finish()

    assert result.exit_code == 128 + number
    assert result.statuses == stored(project) == {"done": "pass", "hangs": "cancelled", "waits": "cancelled"}
    assert project.lines("trace") == TORN_DOWN


def test_killing_assay_ends_its_tests_and_still_tears_down(project):
    started = start_and_hang(project, start_new_session=True)

    os.killpg(started.process.pid, signal.SIGKILL)
    started.finish()

    wait_until(lambda: not project.surviving_processes())
    assert sorted(project.lines("trace")) == sorted(TORN_DOWN)


def test_a_second_interrupt_gives_up_on_teardown(project):
    write_cases(project, done="true", hangs={"sh": HANG, "teardown": "trap '' TERM; mark tearing; sleep 300"})
    started = start(project, "-j", 1)

    for file in ("running", "tearing"):
        wait_until((project / file).exists)
        started.process.send_signal(signal.SIGINT)
    result = started.finish(30)

    assert result.exit_code == 130
    assert result.statuses == {"done": "pass", "hangs": "cancelled"}


@pytest.mark.parametrize("scope", ["run", "group"])
def test_a_fixture_that_is_interrupted_in_set_up_is_torn_down(project, scope):
    write_cases(project, case={"sh": "note ran", "fixtures": [fixture(scope, setup=HANG)]})
    started = start(project)
    wait_until((project / "running").exists)

    started.process.terminate()
    result = started.finish()

    assert (result.exit_code, result.statuses) == (143, {"case": "cancelled"})
    assert project.lines("trace") == ["down service"]


def test_a_policy_that_swallows_the_interrupt_does_not_pass(project):
    code = "try:\n open('running', 'w').close(); time.sleep(20)\nexcept BaseException: pass"
    write_cases(project, swallows={"python": code})
    started = start(project)
    wait_until((project / "running").exists)

    started.process.terminate()

    assert started.finish().statuses == {"swallows": "cancelled"}


def test_fail_fast_ends_what_is_running_and_starts_no_more(project):
    write_cases(project, hangs={"sh": HANG, "teardown": "note down"}, fails="await running; exit 1", later="note ran")

    result = run(project, "-j", 2, "--fail-fast")

    assert (result.exit_code, result.statuses) == (1, {"hangs": "cancelled", "fails": "fail", "later": "cancelled"})
    assert project.lines("trace") == ["down"]
