"""Getting a Dask client: of an existing cluster, or of a scheduler in this process and workers that we start."""

import contextlib
import logging
import os
import socket
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from assay.cluster.allocation import AllocationWorkers
from assay.cluster.launching import LOOPBACK, CleanupShell, LaunchContext, LocalWorkers, WorkerLauncher, private_folder
from assay.model.problems import AssayError
from assay.model.resources import ClusterRequest, TlsFiles
from assay.process.programs import extra_command

try:
    import distributed
    from distributed.versions import VersionMismatchWarning

    from assay.cluster.tls_errors import keep_tls_errors_apart
except ImportError as error:
    raise AssayError(f"--cluster needs the module {error.name}: {extra_command('cluster')}") from None

_CONNECT_S = 15
# Dask's own functions have few annotations.
_dask: Any = distributed


class OpenCluster(NamedTuple):
    """A Dask client, and what is known beforehand of its workers."""

    client: Any
    request: ClusterRequest
    """With the workers that we start, as they were sized from the cases."""
    launcher: WorkerLauncher | None = None
    """None for an existing cluster."""


@contextlib.contextmanager
def open_cluster(cluster: ClusterRequest, scratch_folder: str, say: Callable[[str], None]) -> Iterator[OpenCluster]:
    """Connect to a cluster, or start one, without waiting for workers.

    What it starts ends with the block, or with this process if that is killed.
    Batch jobs must be able to read `scratch_folder`. `say` is called only while opening, on the caller's thread.
    """
    keep_tls_errors_apart()
    with contextlib.ExitStack() as stack:
        stack.enter_context(_silence())
        if cluster.address:
            yield OpenCluster(stack.enter_context(_connect(cluster, cluster.address)), cluster)
            return
        try:
            if cluster.kind == "local":
                workers: WorkerLauncher = LocalWorkers(cluster)
            elif cluster.kind == "allocation":
                workers = AllocationWorkers(cluster)
            else:
                from assay.cluster.batch_systems import BatchJobs

                workers = BatchJobs(cluster, say)
            security = _dask.Security.temporary()
        except ImportError as error:
            missing = error.name or "cryptography"
            raise AssayError(f"--cluster needs the module {missing}: {extra_command('cluster')}") from None
        folder = stack.enter_context(private_folder(scratch_folder))
        running = stack.enter_context(_scheduler(cluster, security))
        joined = _JoinedWorkers()
        running.scheduler.add_plugin(joined)
        cleanup_shell = stack.enter_context(CleanupShell(workers.cancel_command, folder))
        keys = _write_keys(security, folder)
        launch = LaunchContext(running.scheduler_address, keys, folder, cleanup_shell, joined.take)
        if launch.is_on_loopback and not (cluster.kind == "local" or cluster.host or cluster.interface):
            say(f"this machine's name means {launch.host}, which no other can reach: set host under [cluster]")
        stack.enter_context(workers.started(launch))
        client = stack.enter_context(_client(launch.address, security, 4 * _CONNECT_S))
        yield OpenCluster(client, cluster, workers)


@contextlib.contextmanager
def _silence() -> Iterator[None]:
    """Dask logs each lost worker, with tracebacks, to the terminal. The run reports those in its own words."""
    # Dask gives some of the loggers below these a handler of their own.
    tops = ("distributed", "dask_jobqueue", "tornado", "asyncio")
    names = {*tops, *(name for name in list(logging.root.manager.loggerDict) if name.partition(".")[0] in tops)}
    loggers = [logging.getLogger(name) for name in names]
    before = [(logger.handlers, logger.propagate) for logger in loggers]
    for logger in loggers:
        logger.handlers, logger.propagate = [logging.NullHandler()], False
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", category=VersionMismatchWarning)
            warnings.filterwarnings("ignore", module=r"(dask|distributed|dask_jobqueue)(\.|$)")
            yield
    finally:
        for logger, (handlers, propagate) in zip(loggers, before, strict=True):
            logger.handlers, logger.propagate = handlers, propagate


@contextlib.contextmanager
def _client(address: str, security: Any, timeout_s: float) -> Iterator[Any]:
    """Not Client's own `with`, which would make it the default of a program that uses Dask itself."""
    try:
        client = _dask.Client(address, security=security, timeout=timeout_s, set_as_default=False, name="assay")
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        remedy = "check that a Dask scheduler listens there, that it speaks this protocol, and any certificates"
        raise AssayError(f"cannot connect to {address}: {error.__cause__ or error}", help=remedy) from None
    try:
        yield client
    finally:
        with contextlib.suppress(OSError):
            client.close(timeout=_CONNECT_S)


def _connect(cluster: ClusterRequest, address: str) -> contextlib.AbstractContextManager[Any]:
    security = None
    if address.startswith("tls:"):
        remedy = "set tls_ca, tls_cert and tls_key under [cluster] in assay.toml, to PEM files"
        for path in cluster.tls or ():
            if not (os.path.isfile(path) and os.access(path, os.R_OK)):
                raise AssayError("this TLS file cannot be read", path, help=remedy)
        files = dict(zip(("tls_ca_file", "tls_client_cert", "tls_client_key"), cluster.tls or (), strict=False))
        security = _dask.Security(require_encryption=True, **files)
        try:
            context = security.get_connection_args("client")["ssl_context"]
        except OSError as error:
            raise AssayError(f"the TLS files cannot be used: {error}", help=remedy) from None
        if context is None:
            raise AssayError(f"{address} needs certificates", help=remedy)
    return _client(address, security, min(cluster.wait_s, _CONNECT_S))


@contextlib.contextmanager
def _scheduler(cluster: ClusterRequest, security: Any) -> Iterator[Any]:
    # Without a host, Dask would find one by opening a socket towards a public address.
    if cluster.kind == "local":
        place = {"host": LOOPBACK}
    elif cluster.interface:
        place = {"interface": cluster.interface}
    else:
        place = {"host": cluster.host or socket.gethostname()}
    options = {"protocol": "tls", "port": 0, "dashboard": False, "dashboard_address": f"{LOOPBACK}:0", **place}
    try:
        running = _dask.SpecCluster(
            scheduler={"cls": _SchedulerWithoutHttp, "options": {"security": security, **options}}, security=security
        )
    except (OSError, RuntimeError, ValueError) as error:
        remedy = "set host or interface under [cluster] in assay.toml, to where the workers can reach this machine"
        cause = error
        while isinstance(cause.__cause__, Exception):
            cause = cause.__cause__  # type: ignore[assignment]
        raise AssayError(f"cannot listen for workers on {next(iter(place.values()))}: {cause}", help=remedy) from None
    try:
        yield running
    finally:
        with contextlib.suppress(OSError):
            running.close(timeout=_CONNECT_S)


class _SchedulerWithoutHttp(distributed.Scheduler):
    def start_http_server(self, *arguments: Any, **options: Any) -> None:
        """Even without a dashboard, Dask serves its logs and tasks to anyone on the machine."""
        super().start_http_server(*arguments, **options)  # type: ignore[no-untyped-call]
        self.http_server.stop()


class _JoinedWorkers(distributed.SchedulerPlugin):
    def __init__(self) -> None:
        self._names: dict[str, bool] = {}

    def add_worker(self, scheduler: Any, worker: str) -> None:
        self._names[scheduler.workers[worker].name] = True

    def take(self, name: str) -> bool:
        return self._names.pop(name, False)


def _write_keys(security: Any, folder: str) -> TlsFiles:
    files = TlsFiles(*(os.path.join(folder, f"{name}.pem") for name in TlsFiles._fields))
    texts = (security.tls_ca_file, security.tls_worker_cert, security.tls_worker_key)
    for path, text in zip(files, texts, strict=True):
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            file.write(text)
    return files
