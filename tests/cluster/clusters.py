"""A Dask cluster that someone else started, on loopback. Its workers may be kept from seeing the project."""

import contextlib
import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from harness import require, skip_without, wait_until

_DASK = (sys.executable, "-m", "dask")
_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
_HIDE = 'while [ "$1" != -- ]; do mount -t tmpfs tmpfs "$1" || exit; shift; done; shift; exec "$@"'


def hiding(*folders):
    """The start of a command that finds these folders empty, and keeps what it writes there to itself."""
    prefix = [require("unshare"), "--map-root-user", "--mount", "sh", "-c", _HIDE, "sh", *map(str, folders), "--"]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode:
        skip_without("mount namespaces")
    return prefix


@dataclass
class Cluster:
    folder: Path
    env: dict
    address: str = ""
    workers: list = field(default_factory=list)
    """Each one's process, which has no nanny."""
    processes: list = field(default_factory=list)

    def start(self, name, *command):
        with open(self.folder / f"{name}.log", "w") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.processes.append(subprocess.Popen(command, cwd=self.folder, env=self.env, **streams))
        return self.processes[-1]

    def add_worker(self, *options, threads=1, hide=(), prefix=()):
        """Does not wait. One that has something hidden does not see the other workers' scratch files either."""
        name, scratch = f"worker-{len(self.workers)}", self.folder / "scratch"
        prefix = hiding(*hide, scratch) if hide else prefix
        own = ("--name", name, "--nthreads", str(threads), "--no-nanny", "--local-directory", str(scratch))
        self.workers.append(self.start(name, *prefix, *_DASK, "worker", self.address, *_LOOPBACK, *own, *options))
        return self.workers[-1]

    def wait_for_workers(self):
        for number, worker in enumerate(self.workers):
            if worker.returncode is None:
                self.wait_for(worker, f"worker-{number}", "Registered to")

    def wait_for(self, process, name, words):
        def said():
            text = (self.folder / f"{name}.log").read_text()
            assert words in text or process.poll() is None, text
            return words in text

        wait_until(said, seconds=120)


@contextlib.contextmanager
def existing_cluster(project, workers=2, *, threads=1, hide=(), options=(), env=None):
    """Yields once the workers have joined. `hide` is folders that they cannot see; `options` are `dask worker`'s."""
    with tempfile.TemporaryDirectory(prefix="assay-test-dask-") as scratch:
        folder = Path(scratch).resolve()
        (folder / "scratch").mkdir()
        cluster = Cluster(folder, project.env | {"TMPDIR": str(folder / "scratch")} | (env or {}))
        try:
            file = folder / "scheduler.json"
            command = (*_DASK, "scheduler", *_LOOPBACK, "--port", "0", "--scheduler-file", str(file))
            cluster.wait_for(cluster.start("scheduler", *command), "scheduler", "Scheduler at")
            wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
            cluster.address = json.loads(file.read_text())["address"]
            for _ in range(workers):
                cluster.add_worker(*options, threads=threads, hide=hide)
            cluster.wait_for_workers()
            yield cluster
        finally:
            for process in reversed(cluster.processes):
                process.kill()
                process.wait()
            for log in sorted(folder.glob("*.log")):
                print(f"--- {log.name}\n{log.read_text()[-3000:]}")
