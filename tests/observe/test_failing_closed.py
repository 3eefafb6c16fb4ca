"""A case that cannot be wholly observed runs every time, and ends as it would if it were not observed."""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from assay.observe.seccomp import call_numbers
from harness import Project, require, skip_without
from mongod import mongod
from observing import changed, settle, shell_case
from pyt_files import pyt

PYTHON = f"{sys.executable} -S"
NOBODY = 65534
# Sets a filter that allows every call, with a listener, and then runs its arguments.
WITH_A_LISTENER = """
    #include <linux/filter.h>
    #include <linux/seccomp.h>
    #include <sys/prctl.h>
    #include <sys/syscall.h>
    #include <unistd.h>

    int main(int count, char **arguments) {
        struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
        struct sock_fprog program = {1, &allow};
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        int listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &program);
        return listener < 0 || dup(listener) < 0 || execvp(arguments[1], arguments + 1);
    }
"""


@pytest.fixture
def with_a_listener(project):
    program = project.scratch / "with-a-listener"
    subprocess.run([require("gcc"), "-xc", "-", "-o", program], input=WITH_A_LISTENER, text=True, check=True)
    return program


def reasons_of_a_second_run(project, **options):
    """Why each case that passed runs again."""
    assert changed(project, **options).exit_code == 0
    run = changed(project, "-v", **options)
    reasons = dict(re.findall(r"RUNS (.*?): (.*)", run.stdout))
    assert run.ran == dict.fromkeys(reasons, "pass")
    return reasons


def test_a_case_that_met_something_that_assay_did_not_start_runs_every_time(project, with_a_listener):
    def connect(family, address):
        return f'{PYTHON} -c "import socket; socket.socket(socket.{family}).connect({address!r})"'

    os.mkfifo(project / "fifo")
    abstract = f"assay-test-{os.getpid()}"
    pidfd_open = f"import ctypes; ctypes.CDLL(None).syscall(434, {os.getpid()}, 0)"
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix:
        unix.bind(f"\0{abstract}")
        unix.listen()
        port = tcp.getsockname()[1]
        cases = {
            "tcp": (connect("AF_INET", ("127.0.0.1", port)), f"it talked to port {port}"),
            "unix": (connect("AF_UNIX", f"\0{abstract}"), f"it talked to @{abstract}"),
            "pipe": ("exec 3<> ../../fifo", "it used the device, pipe or socket fifo"),
            "signal": (f"kill -0 {os.getpid()}", "a process that assay did not start"),
            "group": (f"{PYTHON} -c 'import os; os.killpg({os.getpgrp()}, 0)'", "a process that assay did not start"),
            "pidfd": (f"{PYTHON} -c '{pidfd_open}'", "a process that assay did not start"),
            "proc": (f"cat /proc/{os.getpid()}/stat", "another process"),
            "io_uring": (f"{PYTHON} -c 'import ctypes; ctypes.CDLL(None).syscall(425, 0, 0)'", "it used io_uring"),
            "listener": (f"{with_a_listener} true", "without being observed"),
        }
        for name, (code, _) in cases.items():
            shell_case(project, name, code)
        shell_case(project, "bystander", "true")

        reasons = reasons_of_a_second_run(project)

    assert reasons.keys() == {f"{name}/one" for name in cases}
    for name, (_, reason) in cases.items():
        assert reason in reasons[f"{name}/one"]


def test_a_case_that_used_a_device_runs_every_time(project):
    leader, follower = os.openpty()
    # A terminal is the one device that anybody can have.
    with open(leader, "rb"), open(follower, "rb"):
        shell_case(project, "a", f"echo a > {os.ttyname(follower)}")

        assert "it used the device" in reasons_of_a_second_run(project)["a/one"]


def test_a_case_that_used_a_database_that_assay_did_not_start_runs_every_time(project):
    assert project.assay("new", "--format", "docdb", "db").exit_code == 0
    with mongod() as server:
        project.env["XDG_STATE_HOME"] = str(project.scratch / "state")
        first = changed(project, "--uri", server.uri)
        second = changed(project, "-v", "--uri", server.uri)

    assert (first.exit_code, second.ran) == (0, first.statuses)
    assert "which assay did not start" in second.stdout


def test_where_a_filter_is_denied_every_case_runs(project, with_a_listener):
    shell_case(project, "a", "true")

    reasons = reasons_of_a_second_run(project, prefix=[with_a_listener])

    assert "a seccomp filter cannot be set here" in reasons["a/one"]


def test_assay_under_assay_gives_the_same_verdicts(project):
    project.suite("../inner/s", "cat answer")
    project.write("../inner/assay.toml", "")
    project.write("../inner/answer", "{}")
    shell_case(project, "outer", 'cd "$PROJECT/../inner" && assay run --only changed')
    assert changed(project).ran == {"outer/one": "pass"}

    project.write("../inner/answer", "[]")

    assert changed(project).ran == {"outer/one": "fail"}


def test_a_set_uid_program_keeps_its_rights_for_a_user_who_is_not_root():
    if os.geteuid() != 0:
        skip_without("root, to act as two other users")
    # The checkout may lie where only root can go. This right lets the user read it, and does not bear on set-uid.
    rights = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    as_nobody = [require("setpriv"), f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", *rights]
    with tempfile.TemporaryDirectory() as scratch:
        project = Project(Path(scratch))
        shell_case(project, "case", f'test "$(../../../id -u)" = {NOBODY - 1}')
        shell_case(project, "hook", "true")
        project.script("hook/setup.sh", f'test "$(../../id -u)" = {NOBODY - 1}')
        shell_case(project, "bystander", "true")
        subprocess.run(["chown", "-R", str(NOBODY), scratch], check=True)
        program = shutil.copy(require("id"), scratch)
        os.chown(program, NOBODY - 1, -1)
        os.chmod(program, 0o4755)

        assert reasons_of_a_second_run(project, prefix=as_nobody).keys() == {"case/one", "hook/one"}


def test_a_plain_run_has_no_filter(project):
    ours = re.findall(r"(?:Seccomp|NoNewPrivs).*\n", Path("/proc/self/status").read_text())
    project.write("files/a/ours", "".join(ours))
    shell_case(project, "a", "grep -E 'Seccomp|NoNewPrivs' /proc/self/status | cmp - ours")

    assert project.assay("run").statuses == {"a/one": "pass"}
    assert changed(project).ran == {"a/one": "fail"}


def test_bad_and_flaky_results_are_never_reused(project):
    shell_case(project, "bad", "false")
    # Only the retry passes, and by a time stamp, which is no input.
    shell_case(project, "flaky", 'test "$(date -r f +%s)" != 0 || ! touch f')
    os.utime(project.write("files/flaky/f", ""), (0, 0))
    assert changed(project, "--retries", "1").case("flaky/one")["flaky"]

    for _ in range(2):
        run = changed(project, "-v")
        assert run.ran == {"bad/one": "fail", "flaky/one": "pass"}
        assert "flaky/one: it is flaky" in run.stdout


def test_a_test_can_say_that_it_must_always_run(project):
    pyt(project, "a", "d.keywords('always-run')", "assert me")
    pyt(project, "b", body="assert me")

    assert reasons_of_a_second_run(project) == {"a": "it has the tag always-run"}


def test_declared_inputs_stand_in_for_what_cannot_be_observed(project):
    project.write("assay.toml", '[inputs]\n"a/*" = ["schema"]\n"b/*" = ["schema"]')
    project.write("schema/deep/tables", "a")
    project.write("files/a/f", "good")
    shell_case(project, "a", f"kill -0 {os.getpid()} && grep good f")
    assert "the inputs for 'b/*' apply to no case" in settle(project).output

    project.write("schema/deep/tables", "b")
    assert changed(project).ran == {"a/one": "pass"}

    project.write("files/a/f", "bad")
    assert changed(project).ran == {"a/one": "fail"}


@pytest.mark.parametrize(("machine", "header"), [("x86_64", "asm/unistd_64.h"), ("aarch64", "asm-generic/unistd.h")])
def test_the_numbers_of_system_calls_are_the_kernels(machine, header):
    if machine == "x86_64" != os.uname().machine:
        pytest.skip("only an x86-64 machine has its header")
    ours = call_numbers(machine)
    source = f"#include <{header}>\n" + "".join(f"call {name} __NR_{name}\n" for name in ours)
    # AArch64's own header defines these, and includes the generic one.
    wanted = ["-D__ARCH_WANT_RENAMEAT", "-D__ARCH_WANT_NEW_STAT"]

    expanded = subprocess.check_output([require("gcc"), "-E", "-P", *wanted, "-"], input=source, text=True)

    theirs = {name: int(number) for name, number in re.findall(r"^call (\w+) (\d+)$", expanded, re.MULTILINE)}
    # It is newer than Debian 12's headers.
    theirs.setdefault("fchmodat2", ours["fchmodat2"])
    assert theirs == ours


# Looks for a file, under a quick timer, until a signal interrupts that.
INTERRUPTED = """
import os, signal, sys
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.0002, 0.0002)
try:
    for _ in range(50_000):
        os.stat(".")
except InterruptedError as error:
    sys.exit(error if sys.argv[1] == "names-it" else "lost a race")
finally:
    signal.setitimer(signal.ITIMER_REAL, 0)
"""


def test_only_a_failure_that_names_the_interruption_is_run_again(project):
    project.write("interrupted.py", INTERRUPTED)
    for name in ("names-it", "other"):
        shell_case(project, name, f'{PYTHON} "$PROJECT/interrupted.py" {name}')

    assert changed(project).ran == {"names-it/one": "pass", "other/one": "fail"}
