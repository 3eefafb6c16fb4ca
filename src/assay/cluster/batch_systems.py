"""Workers as jobs of Slurm, PBS, LSF or SGE.

dask-jobqueue writes each job's script and knows the commands. Its cluster classes are not used: they submit in the
background, where a refusal is only logged, drop what `bsub` says, and leave queued jobs behind if we are killed.
"""

import contextlib
import math
import os
import queue
import re
import shlex
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple
from unittest import mock

from assay.cluster.launching import LaunchContext, WorkerLauncher, end_of_log
from assay.model.problems import AssayError
from assay.model.resources import ClusterRequest, JobSize
from assay.process.programs import PYTHON_FLAGS

# Importing it would make Ctrl-C exit with status 0, which reads as a pass, and would fail off the main thread.
with mock.patch("signal.signal"):
    from dask_jobqueue.lsf import LSFJob
    from dask_jobqueue.pbs import PBSJob
    from dask_jobqueue.sge import SGEJob
    from dask_jobqueue.slurm import SLURMJob

_ANSWER_S = 120
# The pause between looks at the queue doubles, since sites ask not to be polled often.
_FIRST_LOOK_S = 1
_SLOWEST_LOOK_S = 30
_MEGABYTE = 1024**2
# LSF's `bjobs` says this, with status 255, once it has forgotten the user's last job.
_NO_JOBS = re.compile(r"^(No (unfinished )?job found|Job <\d+> is not found)", re.M)


class _System(NamedTuple):
    job: Any
    listing: Sequence[str]
    """Lists the user's unfinished jobs, each on a line that starts with its id."""


_SYSTEMS = {
    "slurm": _System(SLURMJob, ("squeue", "--noheader", "--all", "--format=%A", f"--user={os.getuid()}")),
    "pbs": _System(PBSJob, ("qstat",)),
    "lsf": _System(LSFJob, ("bjobs",)),
    "sge": _System(SGEJob, ("qstat",)),
}


def job_script(cluster: ClusterRequest, launch: LaunchContext, name: str) -> str:
    arguments = launch.worker_arguments
    if launch.is_on_loopback:
        arguments += ["--host", launch.host]
    size = cluster.size_of(name)
    assert size
    own_directives, options = _system_options(cluster, size)
    # The job writes its own log, since directives cannot quote a path with blanks in the same way everywhere.
    options["job_extra_directives"] = [f"-o {os.devnull}", f"-e {os.devnull}", *own_directives, *cluster.directives]
    job = _SYSTEMS[cluster.kind].job(
        shlex.quote(launch.address),
        name=name,
        job_name="assay",
        queue=cluster.queue,
        cores=sum(size.resources["cpus"].values()),
        processes=1,
        memory=cluster.memory or _MEGABYTE,
        python=shlex.join(["exec", cluster.python or sys.executable, *PYTHON_FLAGS]),
        interface=None if "--host" in arguments else cluster.interface,
        worker_extra_args=list(map(shlex.quote, arguments)),
        job_script_prologue=[f"exec >{shlex.quote(_log(launch, name))} 2>&1", *cluster.prologue],
        **options,
    )
    return str(job.job_script())


def _system_options(cluster: ClusterRequest, size: JobSize) -> tuple[list[str], dict[str, Any]]:
    """What each system spells in its own way: directives, and options for dask-jobqueue.

    Without `memory`, the site's default holds.
    """
    assert cluster.walltime_s
    hours, minutes = divmod(math.ceil(cluster.walltime_s / 60), 60)
    cpus = len(size.resources["cpus"])
    gpus = len(size.resources["gpus"])
    megabytes = math.ceil((cluster.memory or 0) / _MEGABYTE)
    directives = []
    options: dict[str, Any] = {"walltime": f"{hours:02}:{minutes:02}:00"}
    if cluster.kind == "slurm":
        # A task for each cpu, since that is how many slots an MPI launcher finds.
        directives += [f"--nodes={size.span}", f"--ntasks-per-node={cpus}"]
        if megabytes:
            directives.append(f"--mem={megabytes}M")
        if gpus:
            directives.append(f"--gres=gpu:{gpus}")
        options.update(account=cluster.account, job_directives_skip=["--mem=", "#SBATCH -n ", "--cpus-per-task="])
    elif cluster.kind == "pbs":
        chunk = f"select={size.span}:ncpus={cpus}:mpiprocs={cpus}"
        if megabytes:
            chunk += f":mem={megabytes}MB"
        if gpus:
            chunk += f":ngpus={gpus}"
        if size.span > 1:
            directives.append("-l place=scatter")
        options.update(account=cluster.account, resource_spec=chunk)
    elif cluster.kind == "lsf":
        if gpus:
            directives.append(f'-gpu "num={gpus}"')
        options.update(walltime=f"{hours:02}:{minutes:02}", project=cluster.account, ncpus=size.span * cpus)
        options["job_directives_skip"] = [] if megabytes else ["#BSUB -M"]
        if size.span > 1:
            options["job_directives_skip"].append("span[hosts=1]")
            directives.append(f'-R "span[ptile={cpus}]"')
    else:
        directives.append("-S /bin/bash")
        has_own_environment = any(line.startswith("-pe") for line in cluster.directives)
        if cpus > 1 and not has_own_environment:
            directives.append(f"-pe smp {cpus}")
        if megabytes:
            directives.append(f"-l mem_free={megabytes}M")
        if gpus:
            directives.append(f"-l gpu={gpus}")
        options.update(project=cluster.account)
    return directives, options


def _log(launch: LaunchContext, name: str) -> str:
    return os.path.join(launch.folder, f"{name}.log")


def _call(command: Sequence[str], given: str = "") -> str:
    try:
        # In a session of its own, so that Ctrl-C cannot come between a job's submission and our hearing its id.
        done = subprocess.run(
            command,
            input=given,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_ANSWER_S,
            start_new_session=True,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise AssayError(f"{command[0]} failed: {error}") from None
    if done.returncode and not _NO_JOBS.search(done.stderr + done.stdout):
        said = (done.stderr.strip() or done.stdout.strip()).replace("\n", "\n    ")
        remedy = "check queue, account, walltime and the job's size under [cluster] in assay.toml"
        raise AssayError(f"{command[0]} failed with status {done.returncode}: {said}", help=remedy)
    return done.stdout


class BatchJobs(WorkerLauncher):
    """One job for each worker. A job that ends after its worker joined, as at its wall time, is submitted again."""

    def __init__(self, cluster: ClusterRequest, say: Callable[[str], None]) -> None:
        self._cluster = cluster
        self._say = say
        self._system = _SYSTEMS[cluster.kind]
        self.cancel_command: str = self._system.job.cancel_command
        self._jobs: dict[str, str] = {}
        """The id of each worker's job."""
        self._failures: dict[str, AssayError] = {}
        self._dismissed: set[str] = set()
        self._orders: queue.SimpleQueue[Callable[[LaunchContext], None]] = queue.SimpleQueue()
        """For the watcher, which alone changes the jobs."""
        self._closing = threading.Event()
        for program in (self._system.job.submit_command, self.cancel_command):
            if not shutil.which(program):
                remedy = "run assay on a machine from which jobs are submitted"
                raise AssayError(f"--cluster {cluster.kind} needs {program}, which is not on PATH", help=remedy)

    @contextlib.contextmanager
    def started(self, launch: LaunchContext) -> Iterator[None]:
        for node in self._cluster.nodes:
            self._submit(launch, node.id)
        self._say(f"submitted to {self._cluster.kind}: job {', '.join(self._jobs.values())}")
        watcher = threading.Thread(target=self._watch, args=(launch,), name="assay-jobs", daemon=True)
        watcher.start()
        try:
            yield
        finally:
            self._closing.set()
            self._orders.put(lambda launch: None)
            watcher.join()

    def check(self) -> None:
        for size in self._cluster.job_sizes:
            if all(name in self._failures for name in size.names):
                raise self._failures[size.names[-1]]

    def dismiss(self, name: str) -> None:
        self._orders.put(lambda launch: self._cancel(name))

    def recall(self, name: str) -> None:
        self._orders.put(lambda launch: self._resubmit(launch, name))

    def _cancel(self, name: str) -> None:
        self._dismissed.add(name)
        # It may have ended by itself.
        with contextlib.suppress(AssayError, KeyError):
            _call([self.cancel_command, self._jobs[name]])

    def _resubmit(self, launch: LaunchContext, name: str) -> None:
        self._dismissed.discard(name)
        # One that is still listed is replaced once it has gone, and its worker's name is free.
        if name not in self._jobs and name not in self._failures:
            self._try_to_submit(launch, name)

    def _try_to_submit(self, launch: LaunchContext, name: str) -> None:
        try:
            self._submit(launch, name)
        except AssayError as error:
            self._failures[name] = error

    def _submit(self, launch: LaunchContext, name: str) -> None:
        with contextlib.suppress(OSError):
            os.remove(_log(launch, name))
        command = self._system.job.submit_command
        answer = _call([command], job_script(self._cluster, launch, name))
        # A site's wrapper may print a banner, with numbers in it that are others' jobs.
        found = re.search(r"^(?:Submitted batch job |Job <|Your job )(\d+)|^(\d+)(?:[.;]\S+)?$", answer, re.M)
        if not found:
            raise AssayError(f"{command} gave no job id: {answer.strip()!r}", help="cancel the job if there is one")
        self._jobs[name] = found[1] or found[2]
        launch.cleanup_shell.note(self._jobs[name])

    def _watch(self, launch: LaunchContext) -> None:
        pause_s = _FIRST_LOOK_S
        absent: set[str] = set()
        while True:
            with contextlib.suppress(queue.Empty):
                order = self._orders.get(timeout=_FIRST_LOOK_S if absent else pause_s)
                if self._closing.is_set():
                    return
                order(launch)
                pause_s = _FIRST_LOOK_S
                absent = set()
                continue
            pause_s = min(2 * pause_s, _SLOWEST_LOOK_S)
            try:
                listed = re.findall(r"^\s*(\d+)", _call(self._system.listing), re.M)
            except AssayError:
                absent = set()
                continue
            # A job may take a moment to be listed, so it has ended only if it is missed twice.
            missed = absent
            absent = set(self._jobs.values()).difference(listed)
            for name, job in list(self._jobs.items()):
                if job in missed & absent and not self._closing.is_set():
                    self._replace(launch, name)

    def _replace(self, launch: LaunchContext, name: str) -> None:
        if not launch.has_joined(name):
            self._failures[name] = self._never_joined(launch, name)
        del self._jobs[name]
        if name not in self._dismissed and name not in self._failures:
            self._try_to_submit(launch, name)

    def _never_joined(self, launch: LaunchContext, name: str) -> AssayError:
        ended = f"job {self._jobs[name]} ended before its worker joined"
        log = end_of_log(_log(launch, name))
        if log is None:
            remedy = f"unless it was cancelled, check that its node can write to {os.path.dirname(launch.folder)}"
            return AssayError(f"{ended}, and wrote no log", help=remedy)
        return AssayError(f"{ended}:{log}", help="check python, prologue and host under [cluster] in assay.toml")
