"""The cores on which Open MPI puts the ranks of scripts that run side by side."""

import os

from harness import require
from pyt_files import pyt

OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_oob_tcp_if_include": "lo",
}
POLICY = "OMPI_MCA_hwloc_base_binding_policy"


def test_ranks_are_not_all_bound_to_the_first_core(project):
    require("mpiexec")
    body = """
        import subprocess
        rank = [sys.executable, "-c", "import os; print(sorted(os.sched_getaffinity(0)))"]
        cpus = subprocess.check_output(["mpiexec", "-n", "1", *rank], text=True)
        canary.get_job().add_measurement("cpus", cpus.strip())
    """
    pyt(project, "t", body=body)

    run = project.assay("run", env=OPEN_MPI)

    assert run.case("t")["measurements"]["cpus"] == str(sorted(os.sched_getaffinity(0)))


def test_binding_is_kept_without_neighbours_or_when_chosen(project):
    body = f"canary.get_job().add_measurement('policy', os.environ.get('{POLICY}', 'default'))"
    pyt(project, "alone", "d.exclusive()", body)
    pyt(project, "whole", f"d.cpus({os.cpu_count()})", body)
    pyt(project, "part", body=body)

    run = project.assay("run", "-r", f"cpus={os.cpu_count()}")
    chosen = project.assay("run", "part.pyt", env={POLICY: "socket"})

    assert run.case("alone")["measurements"]["policy"] == "default"
    assert run.case("whole")["measurements"]["policy"] == "default"
    assert chosen.case("part")["measurements"]["policy"] == "socket"
