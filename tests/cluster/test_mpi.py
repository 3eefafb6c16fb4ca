"""Real MPI programs on a real Slurm of two nodes, each with two cpus."""

import contextlib
import signal
import subprocess

import psutil
import pytest

from harness import require, wait_until
from pyt_files import pyt
from slurm import real_slurm

# Each rank names its node and the sum of all ranks. Given a file, it touches that and hangs.
PROGRAM = r"""
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(int count, char **words) {
    int rank, sum;
    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("%s:%d\n", getenv("SLURMD_NODENAME"), sum);
    if (count > 1 && fopen(words[1], "w")) sleep(600);
    return MPI_Finalize();
}
"""
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "OMPI_MCA_btl": "self,tcp",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_mpi_yield_when_idle": "1",
}
RANKS = """
    import subprocess
    hosts = os.environ["ASSAY_HOSTS"].split(",")
    assert hosts[0] == os.environ["SLURMD_NODENAME"]
    said = subprocess.check_output(["mpiexec", "-n", str(me.cpus), os.environ["RANKS"]], text=True).split()
    assert sorted(said) == sorted(f"{host}:{sum(range(me.cpus))}" for host in hosts * 2), said
    stepped = subprocess.check_output(["srun", "hostname"], text=True).split()
    assert set(stepped) == set(hosts), stepped
    print(*sorted(hosts))
"""
# Passes only if all four run at once, and so on both nodes.
MEETING = """
    import time
    Path(os.environ["PROJECT"], f"here-{me.parameters.i}").touch()
    while len(list(Path(os.environ["PROJECT"]).glob("here-*"))) < 4:
        time.sleep(0.05)
    print(os.environ["SLURMD_NODENAME"])
    import subprocess
    assert subprocess.check_output(["srun", "-n1", "hostname"], text=True).strip() == os.environ["SLURMD_NODENAME"]
"""
HANG = 'os.execvp("mpiexec", ["mpiexec", "-n", "4", os.environ["RANKS"], os.environ["PROJECT"] + "/hanging"])'


@pytest.fixture(scope="module")
def two_nodes(tmp_path_factory):
    require("mpiexec")
    program = tmp_path_factory.mktemp("mpi") / "assay-ranks"
    subprocess.run([require("mpicc"), "-x", "c", "-", "-o", program], input=PROGRAM, text=True, check=True)
    with real_slurm(nodes=2, cpus=2) as slurm:
        slurm.env |= OPEN_MPI | {"RANKS": str(program)}
        yield slurm


@pytest.fixture
def slurm(two_nodes, project):
    """Every test that uses it also checks that its runs left no job and no process."""
    project.env |= two_nodes.env
    yield two_nodes
    try:
        wait_until(lambda: not two_nodes.jobs(), 30)
    finally:
        two_nodes.call("scancel", "--user=root")
    wait_until(lambda: not project.surviving_processes(), 30)


def in_allocation(slurm):
    return [*slurm.prefix, "salloc", "--quiet", "--nodes=2", "--exclusive"]


def printed(run, name):
    return run.case(name)["stdout"].strip().splitlines()[-1]


def ranks(project):
    found = []
    for process in project.surviving_processes():
        with contextlib.suppress(psutil.NoSuchProcess):
            if process.name() in ("assay-ranks", "orted"):
                found.append(process)
    return found


def test_submitted_jobs_hold_mpi_programs_of_one_and_two_nodes(project, slurm):
    """The two sizes of job cannot run at once here, so each must make way for the other."""
    pyt(project, "one", "d.cpus(2)", RANKS)
    pyt(project, "two", 'd.cpus(4); d.depends_on("one")', RANKS)
    pyt(project, "too_wide", "d.nodes(3)")
    pyt(project, "too_long", 'd.timeout("11m")')
    project.write("assay.toml", '[cluster]\nqueue = "brief"\n')

    run = project.assay("run", "-b", "scheduler=slurm", prefix=slurm.prefix)

    assert run.statuses == {"one": "pass", "two": "pass", "too_wide": "blocked", "too_long": "blocked"}, run.output
    assert printed(run, "two") == "n1 n2"
    assert "more than the queue has" in run.case("too_wide")["reason"]
    assert "wall time" in run.case("too_long")["reason"]
    assert "was lost" not in run.output


@pytest.mark.long
def test_a_job_that_was_given_up_is_submitted_again(project, slurm):
    pyt(project, "before", "d.nodes(2)", RANKS)
    pyt(project, "between", 'd.cpus(2); d.depends_on("before")', RANKS)
    pyt(project, "after", 'd.nodes(2); d.depends_on("between")', RANKS)

    run = project.assay("run", "--cluster", "slurm", prefix=slurm.prefix)

    assert run.statuses == dict.fromkeys(("before", "between", "after"), "pass"), run.output


@pytest.mark.long
@pytest.mark.parametrize("way", ["salloc", "sbatch"])
def test_cases_spread_over_an_allocation(project, slurm, way):
    pyt(project, "serial", 'd.parameterize("i", [1, 2, 3, 4]); d.timeout(60)', MEETING)
    pyt(project, "one", 'd.parameterize("i", [1, 2]); d.cpus(2); d.depends_on("serial.*")', RANKS)
    pyt(project, "two", 'd.nodes(2); d.depends_on("serial.*")', RANKS)
    pyt(project, "broken", "d.nodes(2)", 'os.execvp("mpiexec", ["mpiexec", "-n", "4", "false"])')
    prefix = in_allocation(slurm)
    if way == "sbatch":
        script = project.script("job", 'exec "$@"')
        prefix = [*slurm.prefix, "sbatch", "--wait", "--nodes=2", "--ntasks=4", script]

    run = project.assay("run", prefix=prefix)

    assert {name for name, status in run.statuses.items() if status != "pass"} == {"broken"}, [
        case.get("stdout") for case in run.report["cases"]
    ]
    assert run.status_of("broken") == "fail"
    assert sorted(printed(run, f"serial.i={i}") for i in (1, 2, 3, 4)) == ["n1", "n1", "n2", "n2"]
    assert printed(run, "two") == "n1 n2"


@pytest.mark.long
@pytest.mark.parametrize("ending", ["timeout", "SIGINT", "SIGKILL"])
def test_no_rank_or_step_outlives_a_run_though_its_allocation_goes_on(project, slurm, ending):
    pyt(project, "hangs", f"d.nodes(2); d.timeout({12 if ending == 'timeout' else 300})", HANG)
    script = project.script("job", '"$@"; touch "$PROJECT/ended"; until [ -e "$PROJECT/seen" ]; do sleep 0.1; done')
    started = project.start("run", prefix=[*in_allocation(slurm), script])
    wait_until((project / "hanging").exists)
    assert len(ranks(project)) >= 4

    if ending != "timeout":
        (shell,) = psutil.Process(started.process.pid).children()
        (coordinator,) = shell.children()
        coordinator.send_signal(signal.Signals[ending])

    wait_until((project / "ended").exists)
    wait_until(lambda: not ranks(project) and not slurm.call("squeue", "--noheader", "--steps"), 30)
    assert len(slurm.jobs()) == 1
    project.write("seen", "")
    run = started.finish()
    if ending != "SIGKILL":
        assert run.statuses == {"hangs": "timeout" if ending == "timeout" else "cancelled"}
