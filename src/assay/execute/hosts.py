"""The hosts of the batch job that this process is in, and telling a case, and its MPI launcher, which are its own."""

import contextlib
import os
import re
import shutil
from collections.abc import Mapping, Sequence

from assay.model.resources import MAX_COUNT, Share
from assay.process.open_mpi import leave_ranks_unbound

HOSTS = "ASSAY_HOSTS"
_SRUN_FOLDER = os.path.join(os.path.dirname(__file__), "slurm_bin")
# The other ways in which Slurm says how many tasks there are. They would contradict a case's own number.
_TASK_COUNTS = ("SLURM_NPROCS", "SLURM_NTASKS_PER_NODE")


def slurm_hosts(env: Mapping[str, str]) -> dict[str, int]:
    """Each node of the Slurm allocation, with its number of cpus. Empty outside one."""
    spread = env.get("SLURM_JOB_CPUS_PER_NODE", "")
    if not (env.get("SLURM_JOB_ID") and re.fullmatch(r"(\d{1,5}(\(x\d{1,5}\))?,?)+", spread)):
        return {}
    cpus = []
    for count, times in re.findall(r"(\d+)(?:\(x(\d+)\))?", spread):
        cpus += [int(count)] * int(times or 1)
    names = _expand(env.get("SLURM_JOB_NODELIST", ""))
    if len(names) != len(cpus):
        names = [f"node{number}" for number in range(len(cpus))]
    return dict(zip(names, cpus, strict=True))


def _expand(hostlist: str) -> list[str]:
    """Expand Slurm's `gpu[01-03,07],login`."""
    hosts = []
    for item in re.findall(r"(?:[^,\[\]]|\[[0-9,-]*\])+", hostlist):
        names = [""]
        for text, ranges in re.findall(r"([^\[]*)(?:\[([0-9,-]*)\])?", item):
            ends = []
            for low, high in re.findall(r"(\d{1,6})(?:-(\d{1,6}))?", ranges):
                ends += [str(number).zfill(len(low)) for number in range(int(low), int(high or low) + 1)]
            ends = ends[:MAX_COUNT] or [""]
            names = [name + text + end for name in names[:MAX_COUNT] for end in ends]
        hosts += names
    return hosts


def job_hosts() -> list[str]:
    """The hosts of this Slurm, LSF or PBS job, the one that runs its script first. Empty outside one."""
    if hosts := list(slurm_hosts(os.environ)):
        return sorted(hosts, key=lambda host: host != os.environ.get("SLURMD_NODENAME"))
    # Each host is followed by its number of slots.
    hosts = os.environ.get("LSB_MCPU_HOSTS", "").split()[::2]
    with contextlib.suppress(KeyError, OSError), open(os.environ["PBS_NODEFILE"]) as file:
        hosts = file.read().split()
    return list(dict.fromkeys(hosts))


def tell_hosts(env: dict[str, str], shares: Sequence[Share]) -> None:
    """Name the case's hosts, if it has several or is in a Slurm job."""
    hosts = list(dict.fromkeys(share.node for share in shares))
    allocation = slurm_hosts(env)
    is_in_allocation = bool(hosts) and all(host in allocation for host in hosts)
    if len(hosts) > 1 or is_in_allocation:
        env[HOSTS] = ",".join(hosts)
    if is_in_allocation:
        cpus = sum(share.slots for share in shares if share.type == "cpus")
        _narrow_allocation(env, {host: count for host, count in allocation.items() if host in hosts}, cpus)
        _wrap_srun(env, [host for host in allocation if host not in hosts])


def _wrap_srun(env: dict[str, str], other_hosts: Sequence[str]) -> None:
    """A run within a case finds the variables set, and adds to them."""
    path = env.get("PATH", os.defpath)
    if srun := env.get("ASSAY_SRUN") or shutil.which("srun", path=path):
        env["ASSAY_SRUN"] = srun
        env["ASSAY_SRUN_EXCLUDE"] = ",".join(filter(None, (env.get("ASSAY_SRUN_EXCLUDE"), *other_hosts)))
        env["PATH"] = f"{_SRUN_FOLDER}{os.pathsep}{path}"


def _narrow_allocation(env: dict[str, str], hosts: Mapping[str, int], cpus: int) -> None:
    """Make the job look as if it had only these hosts. Launchers would otherwise start every case on its first."""
    for name in ("SLURM_JOB_NODELIST", "SLURM_NODELIST"):
        env[name] = ",".join(hosts)
    for name in ("SLURM_JOB_NUM_NODES", "SLURM_NNODES"):
        env[name] = str(len(hosts))
    # `mpiexec` takes its slots from the second.
    for name in ("SLURM_JOB_CPUS_PER_NODE", "SLURM_TASKS_PER_NODE"):
        env[name] = ",".join(map(str, hosts.values()))
    for name in _TASK_COUNTS:
        env.pop(name, None)
    if "SLURM_NTASKS" in env:
        env["SLURM_NTASKS"] = str(max(cpus // int(env.get("SLURM_CPUS_PER_TASK") or 1), len(hosts)))
    if cpus < sum(hosts.values()):
        # It has neighbours, and Open MPI would bind the ranks of all to the same first cores.
        leave_ranks_unbound(env)
