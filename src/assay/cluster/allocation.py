"""Workers on the nodes of the Slurm allocation that assay was started in."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator

from assay.cluster.launching import LaunchContext, WorkerLauncher, end_of_log
from assay.model.problems import AssayError
from assay.model.resources import ClusterRequest
from assay.process.programs import PYTHON_FLAGS

_END_S = 10
# They shape the steps of the user's own programs, and would contradict ours.
_OF_OTHER_STEPS = ("SLURM_NTASKS", "SLURM_NPROCS", "SLURM_CPUS_PER_TASK", "SRUN_CPUS_PER_TASK", "SLURM_EXACT")


class AllocationWorkers(WorkerLauncher):
    """One job step, with a worker on each node that is named after it."""

    # If we are killed the workers end by themselves, after their cases. Ending the step would leave those no time.
    cancel_command = "true"

    def __init__(self, cluster: ClusterRequest) -> None:
        self._cluster = cluster

    def _command(self, launch: LaunchContext) -> list[str]:
        cluster = self._cluster
        threads = max(sum(node.resources["cpus"].values()) for node in cluster.nodes)
        step = ["srun", "--job-name=assay", f"--nodes={cluster.workers}", f"--ntasks={cluster.workers}"]
        # The step sees all of each node, and leaves all of it to the cases' own steps.
        step += ["--ntasks-per-node=1", "--overlap", "--whole", "--cpu-bind=none", "--mpi=none"]
        step += ["--kill-on-bad-exit=1", "--export=ALL"]
        named = ["/bin/sh", "-c", 'exec "$@" --name "$SLURMD_NODENAME"', "assay-worker"]
        worker = [cluster.python or sys.executable, *PYTHON_FLAGS, "-m", "distributed.cli.dask_worker", launch.address]
        worker += [*launch.worker_arguments, "--nthreads", str(threads)]
        if launch.is_on_loopback:
            worker += ["--host", launch.host]
        elif cluster.interface:
            worker += ["--interface", cluster.interface]
        return [*step, *named, *worker]

    @contextlib.contextmanager
    def started(self, launch: LaunchContext) -> Iterator[None]:
        self._log = os.path.join(launch.folder, "workers.log")
        env = {name: value for name, value in os.environ.items() if name not in _OF_OTHER_STEPS}
        with open(self._log, "wb") as log:
            self._process = subprocess.Popen(
                self._command(launch), env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
        try:
            yield
        finally:
            self._process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(_END_S)

    def check(self) -> None:
        if self._process.poll() is not None:
            message = f"the workers on the allocation's nodes have ended:{end_of_log(self._log) or ''}"
            raise AssayError(message, help="check python and host under [cluster] in assay.toml")
