"""Other Pythons, other systems and tighter limits, imitated by taking things away from this one."""

import os
import subprocess

import pytest

from execute.toy_format import run, write_cases
from harness import require, skip_without
from pyt_files import pyt

# What macOS lacks. conda-forge's builds lack posix_spawn's `setsid`, too.
WITHOUT_LINUX = """
    import ctypes, os, _socket

    def without_setsid(*arguments, **options):
        raise NotImplementedError("posix_spawn: setsid unavailable on this platform")

    os.posix_spawn = without_setsid
    for name in ("waitid", "pidfd_open", "memfd_create", "sched_getaffinity", "O_PATH"):
        if hasattr(os, name):
            delattr(os, name)
    os.process_cpu_count = os.cpu_count
    _socket.MSG_DONTWAIT = 0
    ctypes.CDLL.prctl = lambda *arguments: -1

    import subprocess

    subprocess._USE_POSIX_SPAWN = False
"""


@pytest.fixture
def without_linux(project):
    project.env["PYTHONPATH"] = str(project.write("../shim/sitecustomize.py", WITHOUT_LINUX).parent.resolve())
    project.env["ASSAY_FRESH_PYTHON"] = "1"
    return project


def is_gone(file):
    return f'while ps -o stat= -p "$(cat {file})" | grep -qv Z; do sleep 0.02; done'


def test_without_a_subreaper_leaks_are_reported_and_ended(without_linux):
    project = without_linux
    cases = {"holder": "env -i sleep 300 & echo $! > pid", "daemon": "(setsid sleep 300 &)", "tidy": "true"}
    write_cases(project, **cases, check={"sh": is_gone("pid"), "after": ["holder"]})

    result = run(project)

    assert set(result.statuses.values()) == {"pass"}
    assert {name for name in result.statuses if result.case(name)["warnings"]} == {"holder", "daemon"}


def test_without_a_subreaper_a_timeout_and_a_killed_worker_leave_nothing(without_linux):
    project = without_linux
    deaf = """env -i setsid sh -c 'trap "" TERM; echo $$ > deaf; exec sleep 300' & wait"""
    write_cases(
        project,
        slow={"sh": deaf, "timeout": 2},
        killer="(setsid sleep 300 & echo $! > pid); kill -KILL $PPID; sleep 300",
        check={"sh": f"{is_gone('pid')}; {is_gone('deaf')}", "after": {"slow": ["timeout"], "killer": ["error"]}},
    )

    assert run(project).statuses == {"slow": "timeout", "killer": "error", "check": "pass"}


def test_without_linux_calls_large_messages_pass_both_ways(without_linux):
    project = without_linux
    padding = "x" * 50_000
    write_cases(project, **{f"case{number}": f"echo {padding}; exit 1" for number in range(40)})

    assert list(run(project, "-q", "-j", 1).statuses.values()) == ["fail"] * 40


@pytest.mark.parametrize("where", [[], ["--cluster", "local:1"]], ids=["here", "cluster"])
def test_without_linux_calls_scripts_are_collected_and_judged(without_linux, where):
    project = without_linux
    pyt(project, "good")
    pyt(project, "bad", body="sys.exit(1)")

    assert project.assay("run", *where).statuses == {"good": "pass", "bad": "fail"}


def test_a_test_inherits_no_ignored_signal(project):
    write_cases(project, signals="grep SigIgn /proc/$$/status > ignored")

    run(project, prefix=["sh", "-c", 'trap "" QUIT HUP USR2; exec "$@"', "sh"])

    # The C library keeps signals 32 and 33 to itself.
    assert int(project.lines("ignored")[0].split()[1], 16) & (2**31 - 1) == 0


def test_workers_may_exceed_the_soft_limit_on_open_files_and_tests_keep_it(project):
    meet = 'ulimit -Sn >> limits; until [ "$(wc -l < limits)" -ge 30 ]; do sleep 0.1; done'
    write_cases(project, **{f"case{number}": {"sh": meet, "timeout": 60} for number in range(30)})

    result = run(project, "-j", 30, prefix=["sh", "-c", 'ulimit -Sn 50; exec "$@"', "sh"])

    assert result.exit_code == 0
    assert project.lines("limits") == ["50"] * 30


def test_too_few_open_files_for_the_jobs_runs_fewer_at_once_and_says_so(project):
    write_cases(project, **{f"case{number}": "sleep 0.2" for number in range(64)})

    result = run(project, "-j", 64, prefix=["sh", "-c", 'ulimit -n 64; exec "$@"', "sh"])

    assert list(result.statuses.values()) == ["pass"] * 64
    assert "open files" in result.output


@pytest.mark.parametrize(
    ("membership", "mount", "files", "expected"),
    [
        ("0::/a/b", "/ cgroup2", {"a/b/cpu.max": "max 100000", "a/cpu.max": "50000 100000"}, 1),
        ("0::/a/b", "/ cgroup2", {"a/b/cpu.max": "max 100000", "other/cpu.max": "50000 100000"}, None),
        ("3:cpu,cpuacct:/box", "/box cgroup", {"cpu.cfs_quota_us": "100000", "cpu.cfs_period_us": "100000"}, 1),
        ("3:cpu,cpuacct:/box", "/box cgroup", {"cpu.cfs_quota_us": "-1", "cpu.cfs_period_us": "100000"}, None),
    ],
)
def test_a_cgroups_quota_bounds_the_default_jobs(project, membership, mount, files, expected):
    unshare = [require("unshare"), "-m" if os.geteuid() == 0 else "-rm"]
    if len(os.sched_getaffinity(0)) < 2 or subprocess.run([*unshare, "true"]).returncode:
        skip_without("two CPUs and a mount namespace")
    for name, content in files.items():
        project.write(f"../groups/{name}", content)
    top, kind = mount.split()
    project.write("../cgroup", f"{membership}\n")
    project.write("../mountinfo", f"30 20 0:30 {top} {project.scratch}/groups rw - {kind} {kind} rw\n")
    script = 'for name in cgroup mountinfo; do mount --bind ../$name /proc/$$/$name; done; exec "$@"'
    write_cases(project, one="true")

    result = run(project, prefix=[*unshare, "sh", "-ec", script, "sh"])

    assert f"parallelism {expected or len(os.sched_getaffinity(0))}\n" in result.output


@pytest.mark.parametrize("mode", [0o555, 0])
@pytest.mark.parametrize("command", ["run --teardown", "run -w", "rm", "gc"])
def test_a_folder_without_permissions_is_cleared_away(project, mode, command):
    # Permissions stop root only without these capabilities.
    as_user = [require("setpriv"), "--bounding-set=-dac_override,-dac_read_search,-fowner"] * (os.geteuid() == 0)
    pyt(project, "t", body=f"os.makedirs('x/y'); os.chmod('x/y', {mode}); os.chmod('x', {mode})")
    for _ in range(2):
        project.assay("run", prefix=as_user)

    assert project.assay(*command.split(), prefix=as_user).exit_code == 0

    left = {"run --teardown": 2, "run -w": 1, "rm": 0, "gc": 1}[command]
    assert len(list(project.root.glob(".assay/runs/*/t/x"))) == left
