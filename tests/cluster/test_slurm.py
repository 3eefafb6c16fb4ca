"""Runs on a real Slurm."""

import signal
import stat
import sys

import pytest

from harness import wait_until
from pyt_files import pyt
from slurm import real_slurm

PATIENCE_S = 120


@pytest.fixture(scope="module")
def running_slurm():
    with real_slurm(nodes=1, cpus=4) as slurm:
        yield slurm


@pytest.fixture
def slurm(running_slurm, project):
    """Every test that uses it also checks that its runs left no job and no key."""
    project.env |= running_slurm.env
    yield running_slurm
    try:
        wait_until(lambda: not running_slurm.jobs())
    finally:
        running_slurm.call("scancel", "--user=root")
    wait_until(lambda: not project.surviving_processes())
    assert list(project.root.rglob("*.pem")) == []


def start(project, slurm, settings="", flags=("--cluster", "slurm")):
    project.write("assay.toml", f'[cluster]\nhost = "127.0.0.1"\n{settings}\n')
    return project.start("run", *flags, prefix=slurm.prefix)


def test_a_tree_with_dependencies_has_the_verdicts_that_it_has_locally(project, slurm):
    pyt(project, "mesh", 'd.parameterize("n", [1, 2])', 'Path("cells").write_text(str(me.parameters.n))')
    cells = 'sorted(Path(each.working_directory, "cells").read_text() for each in me.dependencies)'
    pyt(project, "solve", 'd.depends_on("mesh.*")', f'assert {cells} == ["1", "2"]')
    pyt(project, "broken", body="sys.exit(1)")
    pyt(project, "after_broken", 'd.depends_on("broken")')
    pyt(project, "differs", body="sys.exit(64)")
    pyt(project, "wide", "d.cpus(2)")
    pyt(project, "untuned", body='assert not {"PYTHONHASHSEED", "MKL_NUM_THREADS"} & set(os.environ)')
    pyt(project, "where", body=f'Path("{project / "job"}").write_text(os.environ.get("SLURM_JOB_ID", "none"))')
    for name in ("PYTHONHASHSEED", "MKL_NUM_THREADS"):
        project.env.pop(name, None)
    local = project.assay("run", "-j", "2")

    run = start(project, slurm, 'cores = 2\nmemory = "500MB"', ["-b", "backend=slurm", "-b", "spec=count:2"]).finish()

    assert run.statuses == local.statuses
    assert run.statuses == {
        **dict.fromkeys(("mesh.n=1", "mesh.n=2", "solve", "wide", "untuned", "where"), "pass"),
        "broken": "fail",
        "after_broken": "blocked",
        "differs": "diff",
    }
    assert run.exit_code == local.exit_code == 1
    assert project.lines("job")[0].isdigit()


def test_a_job_speaks_only_tls_is_replaced_when_it_ends_and_is_cancelled_by_ctrl_c(project, slurm):
    project.suite("slow", run='echo started >> "$PROJECT/starts"; sleep 600')
    started = start(project, slurm)
    wait_until(lambda: project.lines("starts"), PATIENCE_S)

    sockets = slurm.call("ss", "--no-header", "--listening", "--tcp", "--numeric", "--processes").splitlines()
    listening = [line.split()[3].rsplit(":", 1) for line in sockets if '"slurm' not in line]
    assert len(listening) == 3, "the scheduler, the worker and its nanny"
    for host, port in listening:
        assert host == "127.0.0.1"
        # Without a certificate there is a handshake, and then nothing.
        assert slurm.call(*knock(port)).split() == ["tls", "refused"]
    (key,) = project.root.rglob("key.pem")
    assert [stat.S_IMODE(path.stat().st_mode) for path in (key, key.parent)] == [0o600, 0o700]

    (first,) = slurm.jobs()
    slurm.call("scancel", first)
    wait_until(lambda: len(project.lines("starts")) == 2, PATIENCE_S)
    assert slurm.jobs() not in ([], [first])

    started.process.send_signal(signal.SIGINT)
    run = started.finish()

    assert (run.exit_code, run.statuses) == (130, {"slow/one": "cancelled"})


def knock(port):
    script = f"""
import socket, ssl
context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
with context.wrap_socket(socket.create_connection(("127.0.0.1", {port}), 60)) as stream:
    print("tls")
    try:
        print("answered" if stream.recv(1) else "refused")
    except (ssl.SSLError, ConnectionError):
        print("refused")
"""
    return sys.executable, "-c", script


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_queued_jobs_carry_the_settings_and_do_not_outlive_the_run(project, slurm, ending):
    project.suite("any")
    started = start(project, slurm, 'queue = "stalled"\naccount = "fluids"\nwalltime = "90m"\njobs = 2\ncores = 2')
    wait_until(lambda: len(slurm.jobs()) == 2, PATIENCE_S)
    assert slurm.jobs("%P %a %l %C %T") == ["stalled fluids 1:30:00 2 PENDING"] * 2
    wait_until(lambda: not any(process.name() == "sbatch" for process in project.surviving_processes()))

    started.process.send_signal(ending)

    assert started.finish().exit_code == {signal.SIGINT: 130, signal.SIGKILL: -9}[ending]
    wait_until(lambda: not slurm.jobs())


def test_waiting_in_the_queue_is_shown_and_has_a_limit(project, slurm):
    project.suite("any")

    run = start(project, slurm, 'queue = "stalled"', ["--cluster", "slurm", "--timeout", "queue=3s"]).finish()

    assert run.exit_code in (1, 2)
    assert "pass" not in run.statuses.values()
    assert "submitted to slurm: job" in run.output
    assert "no worker" in run.output


def test_a_refused_job_is_reported_in_slurms_words(project, slurm):
    project.suite("any")

    run = start(project, slurm, 'queue = "nowhere"').finish()

    assert run.exit_code == 2
    assert "sbatch failed" in run.output
    assert "invalid partition specified: nowhere" in run.output


def test_a_job_whose_worker_cannot_start_ends_the_wait_and_shows_its_log(project, slurm):
    project.suite("any")

    run = start(project, slurm, 'prologue = ["echo loading modules"]\npython = "/no such/python"').finish()

    assert run.exit_code in (1, 2)
    assert "ended before its worker joined" in run.output
    assert "loading modules" in run.output
    assert "/no such/python: No such file" in run.output


def test_inside_an_allocation_its_nodes_are_the_pool(project, slurm):
    pyt(project, "fits", "d.cpus(3); d.nodes(1)")
    pyt(project, "spans", "d.nodes(2)")

    run = project.assay("run", prefix=[*slurm.prefix, "salloc", "--quiet", "--cpus-per-task=3"])

    assert run.statuses == {"fits": "pass", "spans": "blocked"}
    assert "needs 2 nodes and the pool has 1" in run.case("spans")["reason"]
