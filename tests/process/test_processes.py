"""Whatever a test or a plugin does, it costs one case and leaves nothing. `project` checks for survivors."""

import sys

import pytest

from execute.toy_format import run, write_cases

MIB = 1 << 20


def gone(file):
    """Waits for the process whose id is in `file` to end, so it passes only if that happens during the run."""
    return f'while kill -0 "$(cat {file})" 2>/dev/null; do sleep 0.02; done'


def test_a_timeout_ends_the_whole_tree_and_is_never_a_pass(project):
    scripts = {
        "obliging": "trap 'note term; exit 0' TERM; sleep 300 & wait",
        "deaf": "trap '' TERM; sleep 300",
        "stopped": "kill -STOP $$",
        "setsid": """setsid sh -c 'trap "echo detached >> trace; exit" TERM; sleep 300 & wait' & wait""",
        "daemon": "(env -i setsid sh -c 'trap \"\" TERM; echo $$ > pid; exec sleep 300' &); sleep 300",
    }
    cases = {name: {"sh": sh, "timeout": 1.5, "teardown": f"note down {name}"} for name, sh in scripts.items()}
    write_cases(project, **cases, check={"sh": "! kill -0 $(cat pid)", "after": {"daemon": ["timeout"]}})

    result = run(project, "-j", 5)

    assert result.statuses == dict.fromkeys(scripts, "timeout") | {"check": "pass"}
    assert result.exit_code == 1
    assert sorted(project.lines("trace")) == sorted(["term", "detached", *(f"down {name}" for name in scripts)])


def test_a_background_child_that_holds_the_pipes_is_ended_and_reported(project):
    write_cases(
        project,
        holder="sleep 300 & echo $! > pid; echo said",
        detached="(setsid sleep 300 &)",
        chatty="yes &",
        tidy="sleep 0.01 & wait",
        check={"sh": "! kill -0 $(cat pid)", "after": ["holder"]},
    )

    result = run(project)

    assert set(result.statuses.values()) == {"pass"}
    assert {name for name in result.statuses if result.case(name)["warnings"]} == {"holder", "detached", "chatty"}
    assert result.case("holder")["stdout"] == "said\n"
    assert "leaked" in result.output


def test_endless_output_does_not_grow_memory(project):
    peak = "grep VmHWM /proc/$PPID/status | tr -dc 0-9 > peak"
    flood = f"echo first; yes | head -c 200000000; yes | head -c 200000000 >&2; echo last; {peak}; exit 1"
    write_cases(project, flood=flood, endless={"sh": "yes >&2 & yes", "timeout": 0.5})

    result = run(project)

    assert result.statuses == {"flood": "fail", "endless": "timeout"}
    assert int(project.lines("peak")[0]) * 1024 < 100 * MIB
    output = result.case("flood")["stdout"]
    assert (output[:6], output[-5:]) == ("first\n", "last\n")
    assert "left out" in output
    assert all(len(case["stdout"] + case["stderr"]) < 200_000 for case in result.report["cases"])


def test_wall_time_cpu_time_and_peak_memory_are_each_cases_own(project):
    project.write("hog.py", "import time\nheld = b'x' * (150 << 20)\nwhile time.process_time() < 0.4: pass")
    write_cases(project, hog=f"{sys.executable} hog.py; true", idle="sleep 0.4")

    result = run(project, "-j", 1)

    hog, idle = result.case("hog"), result.case("idle")
    assert hog["cpu_ms"] >= 390 > idle["cpu_ms"] > 0
    assert 400 * MIB > hog["peak_memory_bytes"] > 150 * MIB > 2 * idle["peak_memory_bytes"] > 0
    assert idle["duration_ms"] >= 400


@pytest.mark.parametrize(("signal", "status"), [("KILL", "error"), ("TERM", "cancelled")])
def test_a_worker_killed_in_mid_batch_costs_one_case_and_leaves_nothing(project, signal, status):
    cases = {f"case{number}": f"note {number}" for number in range(60)}
    cases["case20"] = f"note 20; setsid sleep 300 & echo $! > pid; kill -{signal} $PPID; sleep 300"
    write_cases(project, **cases, check={"sh": gone("pid"), "after": {"case20": [status]}})

    result = run(project, "-j", 1)

    assert result.statuses == dict.fromkeys(cases, "pass") | {"case20": status, "check": "pass"}
    assert sorted(map(int, project.lines("trace"))) == list(range(60))
    assert result.exit_code == 1


def test_a_worker_that_exits_zero_is_cleaned_up_after_at_once(project):
    leave = "case.processes.run(shell('sleep 300 & echo $! > pid'), env=case.env); os._exit(0)"
    write_cases(project, quits={"python": leave}, check={"sh": gone("pid"), "after": {"quits": ["error"]}})

    assert run(project, "--timeout", 10).statuses == {"quits": "error", "check": "pass"}


def test_a_policy_that_is_stuck_is_a_timeout_and_its_worker_is_replaced(project):
    stuck = {
        "regex": "re.match('(a+)+$', 'a' * 64 + 'b')",
        "deaf": "signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals()); time.sleep(300)",
        "swallows": "try: time.sleep(300)\nexcept BaseException: pass",
        "polls": "while case.processes.run(['sleep', '300'], env=case.env, timeout_s=0.2).exit_code: pass",
    }
    cases = {name: {"python": code, "timeout": 0.2} for name, code in stuck.items()}
    # A fixture's own work is not held to the limit of the case that happens to need it first.
    slow = {"name": "slow", "scope": "group", "python": "time.sleep(6.5); outcome = ''"}
    cases["patient"] = {"python": "pass", "timeout": 0.5, "fixtures": [slow]}
    write_cases(project, **cases, **{f"next{n}": {"after": {"deaf": ["timeout"]}} for n in range(5)})

    result = run(project, "-j", 5)

    later = [f"next{n}" for n in range(5)]
    assert result.statuses == dict.fromkeys(stuck, "timeout") | dict.fromkeys(["patient", *later], "pass")
    assert not {result.case(name)["worker"] for name in stuck} & {result.case(name)["worker"] for name in later}


def test_a_policy_or_hook_that_goes_wrong_costs_one_case(project):
    faults = {"raises": "1 / 0", "exits": "sys.exit(0)", "interrupts": "raise KeyboardInterrupt", "dies": "os._exit(0)"}
    broken = {f"{at}-{name}": {at: code} for at in ("python", "start", "finish") for name, code in faults.items()}
    broken |= {
        "no-verdict": {"python": "outcome = None"},
        "says-false": {"python": "outcome = False"},
        "odd-measurement": {"python": "case.measurements['it'] = object()"},
        "odd-output": {"python": "case.stdout = b'bytes'"},
        "odd-difference": {"python": "case.differences = [lambda: 0]"},
        "odd-warning": {"python": "case.warn(lambda: 0); 1 / 0"},
    }
    moves = {"python": "os.chdir('/'); os.environ['STRAY'] = '1'"}
    write_cases(project, **broken, moves=moves, last='[ -e cases.toy ] && [ -z "$STRAY" ]')

    result = run(project, "-j", 1)

    assert result.statuses == dict.fromkeys(broken, "error") | {"moves": "pass", "last": "pass"}
    assert "ZeroDivisionError" in result.case("start-raises")["reason"]
    assert result.exit_code == 1
