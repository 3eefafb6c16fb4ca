"""Which server a case goes to: its target's `uri`, else --uri, else a private mongod on loopback."""

import contextlib
import importlib.util
import os
import shutil
import tempfile
from collections.abc import Callable, Mapping
from typing import NamedTuple

from assay import AssayError, Check, Fixture, FixtureContext, Request, Target
from assay.files.writing import remove_tree
from assay.formats.docdb.options import URI
from assay.process.isolated import run_guarded
from assay.process.processes import Processes
from assay.process.programs import extra_command
from assay.process.servers import NotReady, reserve_port, start_server
from assay.process.supervisor import Child, Supervisor

INSTALL = "micromamba install -c conda-forge mongodb"
NO_SERVER = f"there is no server: give --uri URI or a target with a uri, or put mongod on PATH ({INSTALL})"
NO_URI = "the target has a service, but no uri: give it the uri that its service listens at"
_START_S = 60.0


def given_uri(request: Request, target: Target | None) -> str | None:
    """An empty one is still given: falling back from it would pass off our mongod as the user's server."""
    uri: str | None = target.settings.get("uri") if target else None
    return request.option(URI) if uri is None else uri


def may_fall_back(request: Request, target: Target | None) -> bool:
    """A target with a service names a server of its own, and our mongod must not be scored under its name."""
    return given_uri(request, target) is None and not (target and target.service)


def find_mongod(env: Mapping[str, str]) -> str | None:
    return shutil.which("mongod", path=env.get("PATH"))


class PrivateServer:
    """A mongod of our own, which keeps its data below `folder`."""

    def __init__(self, processes: Processes, env: Mapping[str, str], program: str, folder: str, port: int) -> None:
        self.uri = f"mongodb://127.0.0.1:{port}/"
        self._processes = processes
        self._env = env
        self._program = program
        self._port = port
        self._data = os.path.join(folder, "data")

    def start(self) -> Child:
        """With no data, which also spares it the recovery after a crash."""
        remove_tree(self._data)
        os.mkdir(self._data)
        argv = [self._program, "--dbpath", self._data, "--logpath", os.path.join(self._data, "log")]
        argv += ["--bind_ip", "127.0.0.1", "--port", str(self._port), "--nounixsocket"]
        argv += ["--wiredTigerCacheSizeGB", "0.25"]
        try:
            return start_server(
                self._processes,
                lambda: self._processes.start(argv, env=self._env),
                name=self._program,
                address=("127.0.0.1", self._port),
                timeout_s=_START_S,
                is_ready=lambda _: self._is_ready(),
            )
        except NotReady as error:
            raise self._failure(error) from None

    def _is_ready(self) -> bool:
        # Its own log says so: whatever answers on the port may be a stranger.
        return "waiting for connections" in self._log().lower()

    def _log(self) -> str:
        try:
            with open(os.path.join(self._data, "log"), encoding="utf-8", errors="replace") as log:
                return log.read()
        except FileNotFoundError:
            return ""

    def _failure(self, error: NotReady) -> AssayError:
        child = error.child
        complaints = [line for line in self._log().splitlines() if '"s":"E"' in line or '"s":"F"' in line]
        output = (child.stdout.text() + child.stderr.text()).strip()
        said = complaints[0] if complaints else output
        message = error.problem.message
        if said:
            message += f": {said[:500]}"
        return AssayError(message, help="or give --uri URI")


def on_private_server(work: Callable[[str], int], env: Mapping[str, str]) -> int:
    """Outside a run: call `work` with the URI of a private mongod, which is then removed."""
    program = find_mongod(env)
    if not program:
        raise AssayError(NO_SERVER)

    def job(supervisor: Supervisor) -> int:
        with (
            tempfile.TemporaryDirectory(prefix="assay-docdb-") as folder,
            reserve_port() as port,
            contextlib.closing(Processes(supervisor)) as processes,
        ):
            server = PrivateServer(processes, env, program, folder, port)
            server.start()
            return work(server.uri)

    return run_guarded(job)


class Meeting(NamedTuple):
    """What the workers of one target share."""

    folder: str
    private_uri: str | None


class FallbackServer(Fixture):
    """A folder for one target, and a private mongod if one is wanted and there is one."""

    def __init__(self, context: FixtureContext) -> None:
        self._context = context
        self._held = contextlib.ExitStack()

    def setup(self) -> Meeting:
        context = self._context
        folder = tempfile.mkdtemp(prefix="assay-docdb-")
        self._held.callback(remove_tree, folder)
        program = find_mongod(context.env)
        if not (program and may_fall_back(context.request, context.target)):
            return Meeting(folder, None)
        port = self._held.enter_context(reserve_port())
        server = PrivateServer(context.processes, context.env, program, folder, port)
        # One that never became ready may still be writing to the folder.
        self._held.callback(context.processes.close)
        context.keep_alive(server.start)
        return Meeting(folder, server.uri)

    def teardown(self) -> None:
        self._held.close()


def doctor_checks() -> list[Check]:
    """What this machine has for docdb suites."""
    found = [Check("docdb", "can run")]
    if not importlib.util.find_spec("pymongo"):
        finding = "pymongo is not installed; it is needed only for TLS, logins and discovery"
        found.append(Check("docdb", finding, extra_command("docdb")))
    if program := find_mongod(os.environ):
        return [*found, Check("docdb", f"{program}, for runs without a URI")]
    return [*found, Check("docdb", "mongod is not on PATH; it is needed only for runs without a URI", INSTALL)]
