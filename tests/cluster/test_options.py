"""Asking for a cluster. PBS, LSF and SGE cannot run here, so scripts stand in for their commands."""

import re
import signal
import subprocess
import sys

import pytest

from harness import wait_until
from pyt_files import pyt

SITE = """
    [cluster]
    host = "127.0.0.1"
    queue = "short"
    account = "fluids"
    walltime = "90m"
    cores = 4
    gpus = 2
    directives = ["-x site"]
    prologue = ["module load mpi"]
"""
SYSTEMS = {
    "slurm": ("sbatch", "scancel", "Submitted batch job 71"),
    "pbs": ("qsub", "qdel", "71.head"),
    "lsf": ("bsub", "bkill", "Job <71> is submitted to queue <short>."),
    "sge": ("qsub", "qdel", "Your job 71 (assay) has been submitted"),
}
DIRECTIVES = {
    "pbs": ("#PBS", "-q short", "-A fluids", "-l walltime=01:30:00", "-l select=1:ncpus=4:mpiprocs=4:ngpus=2"),
    "lsf": ("#BSUB", "-q short", '-P "fluids"', "-W 01:30", "-n 4", '-gpu "num=2"'),
    "sge": ("#$", "-q short", "-P fluids", "-l h_rt=01:30:00", "-pe smp 4", "-l gpu=2"),
}


def submitted(project, system, *flags, jobs=1, settings=SITE, queues=""):
    """The lines of the jobs' scripts, from a run that is interrupted while they wait."""
    submit, cancel, answer = SYSTEMS[system]
    project.script(f"bin/{submit}", f'cat >> "$PROJECT/scripts"; echo "Quota: 9 hours"; echo "{answer}"')
    project.script(f"bin/{cancel}", 'echo "$@" >> "$PROJECT/cancelled"')
    for listing in ("squeue", "qstat", "bjobs"):
        project.script(f"bin/{listing}", "echo 71")
    project.script("bin/sinfo", f"cat <<END\n{queues}\nEND")
    project.write("assay.toml", settings)
    project.suite("any")
    started = project.start("run", *flags, env={"PATH": f"{project / 'bin'}:{project.env['PATH']}"})
    wait_until(lambda: sum("dask_worker" in line for line in project.lines("scripts")) == jobs, 90)
    started.process.send_signal(signal.SIGINT)
    assert started.finish().exit_code == 130
    assert project.lines("cancelled") == [" ".join(["71"] * jobs)]
    return project.lines("scripts")


@pytest.mark.parametrize("system", ["pbs", "lsf", "sge"])
def test_a_job_script_carries_the_sites_settings(project, system):
    lines = submitted(project, system, "--cluster", system)

    mark, *directives = DIRECTIVES[system]
    assert {f"{mark} {directive}" for directive in [*directives, "-x site"]} <= set(lines)
    assert "module load mpi" in lines
    (command,) = (line for line in lines if "dask_worker" in line)
    assert " tls://127.0.0.1:" in command
    assert "--no-dashboard" in command
    assert not any("PRIVATE KEY" in line for line in lines)


@pytest.mark.parametrize(
    ("system", "mark", "expected"),
    [
        ("pbs", "-l select=", "1:ncpus=64:mpiprocs=64 3:ncpus=2:mpiprocs=2 1:ncpus=1:mpiprocs=1:ngpus=2"),
        ("lsf", "-R ", '"span[hosts=1]" "span[ptile=2]"'),
        # Slurm says how large its nodes are, so 64 cpus take two.
        ("slurm", "--(?:nodes|ntasks-per-node|gres)=", "1 16 2 32 3 32 1 1 gpu:2"),
    ],
)
def test_jobs_are_sized_from_the_cases(project, system, mark, expected):
    pyt(project, "mixed", 'd.parameterize("cpus", [1, 16, 64]); d.timeout("2h")')
    pyt(project, "device", "d.gpus(2)")
    pyt(project, "spans", "d.nodes(3); d.cpus(6)")
    queues = "main*|8|32|1-00:00:00|(null)\nmain*|1|32|1-00:00:00|gpu:a100:4(S:0-1)\nfat|1|256|infinite|(null)"
    settings = '[cluster]\nhost = "127.0.0.1"\n'
    jobs = 4 if system == "slurm" else 3

    scripts = "\n".join(submitted(project, system, "--cluster", system, jobs=jobs, settings=settings, queues=queues))

    assert re.findall(f"{mark}(.*)", scripts) == expected.split()
    assert len(re.findall(r"(?m)^#.*[ =]02:05", scripts)) == jobs


def test_canarys_batch_flags_outrank_the_file(project):
    flags = ["-b", "backend=slurm", "-b", "spec=count:3,duration:10m,layout:flat", "-b", "option=--qos=high"]

    lines = submitted(project, "slurm", *flags, "-r", "cpus=8", jobs=3)

    for directive in ("-t 00:20:00", "--qos=high", "-x site", "--ntasks-per-node=8", "--gres=gpu:2"):
        assert lines.count(f"#SBATCH {directive}") == 3


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--cluster slrum", "did you mean 'slurm'?"),
        ("--cluster=", "'' is no cluster"),
        ("--cluster local:0", "from 1 to 1024"),
        ("--cluster tcp://127.0.0.1", "no cluster's address"),
        ("-b count=2", "-b names no batch system"),
        ("-b backend=flux", "'flux' is no cluster"),
        ("-b backend=slurm -b count=some", "count=some is not understood"),
        ("-b backend=slurm --cluster pbs", "disagree"),
        ("--cluster slurm -r nodes=2", "as many nodes as its cases need"),
    ],
)
def test_a_cluster_that_is_not_understood_runs_nothing(project, flags, message):
    project.suite("any")

    run = project.assay("run", *flags.split())

    assert (run.exit_code, run.report) == (2, None)
    assert message in run.stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('qeue = "a"', "did you mean 'queue'?"),
        ('queue = "a\\nrm -r b"', "must be one word"),
        ("jobs = 0", "must be from 1"),
        ('memory = "8"', "must be a size"),
        ('files = "copy"', '"auto", "shared" or "send"'),
        ('directives = ["#SBATCH -p a"]', "without #SBATCH"),
        ('tls_key = "a.pem"', "give all of"),
    ],
)
def test_a_bad_setting_is_named_with_its_line(project, line, message):
    project.write("assay.toml", f"[cluster]\n{line}\n")

    run = project.assay("list")

    assert run.exit_code == 2
    assert "assay.toml:2: cluster." in run.stderr
    assert message in run.stderr


def test_what_no_worker_can_meet_is_refused_before_any_job_is_submitted(project):
    project.write("assay.toml", SITE)
    project.script("bin/qsub", 'touch "$PROJECT/submitted"')
    project.script("bin/qdel", "true")
    pyt(project, "wide", "d.cpus(5)")
    pyt(project, "slow", 'd.timeout("2h")')
    env = {"PATH": f"{project / 'bin'}:{project.env['PATH']}"}

    run = project.assay("run", "--cluster", "pbs", env=env)

    assert run.exit_code == 1
    assert "needs 5 cpus and a job has 4" in run.case("wide")["reason"]
    assert "exceeds a job's wall time" in run.case("slow")["reason"]
    assert not (project / "submitted").exists()
    assert "qsub on PATH" in project.assay("doctor", env=env).stdout


def test_a_job_that_lsf_has_forgotten_ends_the_wait(project):
    project.write("assay.toml", SITE)
    project.suite("any")
    project.script("bin/bsub", 'echo "Job <71> is submitted to queue <short>."')
    project.script("bin/bkill", "true")
    project.script("bin/bjobs", 'echo "No unfinished job found" >&2; exit 255')
    env = {"PATH": f"{project / 'bin'}:{project.env['PATH']}"}

    run = project.assay("run", "--cluster", "lsf", "--timeout", "queue=30s", env=env)

    assert run.exit_code == 2
    assert "job 71 ended before its worker joined" in run.output


def test_a_missing_batch_system_is_named(project):
    project.suite("any")

    run = project.assay("run", "--cluster", "lsf", env={"PATH": str(project / "empty")})

    assert run.exit_code == 2
    assert "needs bsub, which is not on PATH" in run.output


def test_without_the_extra_only_a_cluster_is_refused(project):
    project.suite("any")
    project.write("hidden/distributed.py", "raise ModuleNotFoundError(name='distributed')")
    project.write("assay.toml", SITE)
    env = {"PYTHONPATH": str(project / "hidden")}

    refused = project.assay("run", "--cluster", "local:1", env=env)

    assert refused.exit_code == 2
    assert "-m pip install 'cryptography" in refused.output
    assert project.assay("run", env=env).exit_code == 0


def test_a_program_without_a_main_guard_can_ask_for_a_cluster(project):
    project.suite("any")
    program = "import assay; print('started'); print(int(assay.run(cluster='local:1').exit_code))"
    command = [sys.executable, project.write("main.py", program)]

    done = subprocess.run(command, cwd=project.root, env=project.env, capture_output=True, text=True, timeout=180)

    assert (done.stdout.split(), done.stderr) == (["started", "0"], "")
