"""Which environment variables a case on a cluster gets from the coordinator, and which from its worker."""

import os
from collections.abc import Mapping

# These describe a machine, a login or a batch job, so the coordinator's values would be wrong elsewhere.
_OF_THE_MACHINE = {
    *("HOME", "USER", "LOGNAME", "SHELL", "HOST", "HOSTNAME", "PWD", "OLDPWD", "TMPDIR", "TMP", "TEMP"),
    *("DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "VIRTUAL_ENV", "PYTHONHOME", "LD_PRELOAD", "KRB5CCNAME"),
    *("JOB_ID", "NSLOTS", "GPU_DEVICE_ORDINAL"),
}
_PREFIXES = ("SLURM", "PBS_", "LSB_", "LSF_", "SGE_", "DASK_", "KUBERNETES_", "XDG_", "DBUS_", "SSH_", "CONDA_")
_SEARCH_PATHS = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH")
# A Dask nanny sets these for its own sake. A case would not have them in a local run.
_OF_THE_NANNY = {
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MALLOC_TRIM_THRESHOLD_": "65536",
    "PYTHONHASHSEED": "6640",
}


def is_of_the_machine(name: str) -> bool:
    return name in _OF_THE_MACHINE or name.startswith(_PREFIXES) or name.endswith("_VISIBLE_DEVICES")


def _is_of_the_job(name: str) -> bool:
    """Whether Slurm may have set it for a job or a step. Its daemon's variables describe the node."""
    return name.startswith(("SLURM_", "SRUN_")) and name not in ("SLURM_CONF", "SLURM_GPUS_ON_NODE")


def to_send(*, in_allocation: bool) -> dict[str, str]:
    """An allocation's workers are a step of our job. Cases get the job's variables: MPI would take them for ranks."""
    return {
        name: value
        for name, value in os.environ.items()
        if not is_of_the_machine(name) or (in_allocation and _is_of_the_job(name))
    }


def for_worker(sent: Mapping[str, str]) -> dict[str, str]:
    own = {name: value for name, value in os.environ.items() if _OF_THE_NANNY.get(name) != value}
    if "SLURM_JOB_ID" in sent:
        own = {name: value for name, value in own.items() if not _is_of_the_job(name)}
    searched = {
        name: os.pathsep.join(dict.fromkeys((*sent[name].split(os.pathsep), *own[name].split(os.pathsep))))
        for name in _SEARCH_PATHS
        if name in sent and name in own
    }
    return {**own, **sent, **searched}
