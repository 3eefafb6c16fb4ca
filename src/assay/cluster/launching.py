"""Starting Dask workers, and seeing to it that they end."""

import contextlib
import ipaddress
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol, Self
from urllib.parse import urlsplit

from assay.files.writing import remove_tree
from assay.model.problems import AssayError
from assay.model.resources import ClusterRequest, TlsFiles
from assay.process import tree
from assay.process.programs import PYTHON_FLAGS

LOOPBACK = "127.0.0.1"
# A worker that finds no scheduler for this long gives up.
DEATH_TIMEOUT_S = 120
_END_S = 30
_LOG_LINES = 12


class CleanupShell:
    """A shell that waits for its pipe to close, as it also does if we are killed. It then ends what it was told of."""

    _SCRIPT = 'ids=$(cat); [ -z "$ids" ] || $1 $ids; rm -rf -- "$2"'

    def __init__(self, cancel_command: str, folder: str) -> None:
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", self._SCRIPT, "assay-sweeper", cancel_command, folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )

    def note(self, identity: str) -> None:
        assert self._process.stdin
        self._process.stdin.write(f"{identity}\n".encode())

    def clean_up(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        # If the batch system is slow to answer, the shell goes on without us.
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_END_S)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self.clean_up()


class LaunchContext(NamedTuple):
    """What a worker that we start needs to find the scheduler, and what ends it."""

    address: str
    keys: TlsFiles
    folder: str
    cleanup_shell: CleanupShell
    has_joined: Callable[[str], bool]
    """Whether the worker of this name has joined since this was last asked."""

    @property
    def host(self) -> str:
        return urlsplit(self.address).hostname or ""

    @property
    def is_on_loopback(self) -> bool:
        with contextlib.suppress(ValueError):
            return ipaddress.ip_address(self.host).is_loopback
        return self.host == "localhost"

    @property
    def worker_arguments(self) -> list[str]:
        return [
            *("--protocol", "tls", "--tls-ca-file", self.keys.ca, "--tls-cert", self.keys.cert),
            *("--tls-key", self.keys.key, "--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"),
            *("--memory-limit", "0", "--death-timeout", str(DEATH_TIMEOUT_S)),
            *("--preload", "assay.cluster.agent"),
        ]


class WorkerLauncher(Protocol):
    """Starts Dask workers: here, in an allocation, or as jobs of a batch system."""

    cancel_command: str

    def started(self, launch: LaunchContext) -> contextlib.AbstractContextManager[None]: ...

    def check(self) -> None:
        """Raise AssayError if no worker can come any more."""

    def dismiss(self, name: str) -> None:
        """Give up this worker's job until it is recalled. Only batch jobs are ever dismissed."""
        return

    def recall(self, name: str) -> None:
        """Submit a dismissed worker's job again."""
        return


@contextlib.contextmanager
def private_folder(parent: str) -> Iterator[str]:
    try:
        os.makedirs(parent, exist_ok=True)
        folder = os.path.abspath(tempfile.mkdtemp(prefix=".cluster-", dir=parent))
    except OSError as error:
        message = f"there is nowhere to keep the cluster's keys: {error.strerror}"
        raise AssayError(message, parent, help="give --workspace a folder that can be written") from None
    try:
        yield folder
    finally:
        remove_tree(folder)


def end_of_log(path: str) -> str | None:
    """A log's last lines, each on an indented line of its own."""
    try:
        with open(path, "rb") as file:
            file.seek(max(os.fstat(file.fileno()).st_size - 4096, 0))
            lines = file.read().decode(errors="replace").splitlines()
    except OSError:
        return None
    return "".join(f"\n    {line}" for line in lines[-_LOG_LINES:])


class LocalWorkers(WorkerLauncher):
    """One `dask worker` command, which replaces any of its workers that dies.

    Dask's LocalCluster would import the main module of a program that calls `assay.run`, and so run it again.
    """

    # They hold nothing: the cases' processes belong to guards, which outlive them to tidy up.
    cancel_command = "kill -s KILL --"

    def __init__(self, cluster: ClusterRequest) -> None:
        self._cluster = cluster

    @contextlib.contextmanager
    def started(self, launch: LaunchContext) -> Iterator[None]:
        self._log = os.path.join(launch.folder, "workers.log")
        # -P keeps the project's own modules from hiding those that Dask imports.
        command = [
            sys.executable,
            *PYTHON_FLAGS,
            "-m",
            "distributed.cli.dask_worker",
            launch.address,
            *launch.worker_arguments,
        ]
        command += ["--host", LOOPBACK, "--name", "assay", "--local-directory", launch.folder]
        command += ["--nworkers", str(self._cluster.workers), "--nthreads", str(self._cluster.cores)]
        with open(self._log, "wb") as log:
            self._process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
        launch.cleanup_shell.note(f"-{self._process.pid}")
        try:
            yield
        finally:
            launch.cleanup_shell.clean_up()
            self._process.wait()

    def check(self) -> None:
        # Not reaped, so that its id stays ours until the sweeper has used it.
        if not tree.is_running(self._process.pid):
            raise AssayError(f"the local workers have ended:{end_of_log(self._log) or ''}")
