"""Which server a case goes to: its target's `uri`, else --uri, else a private mongod on loopback."""

import importlib.util
import os
import shutil
import tempfile
from collections.abc import Mapping
from typing import NamedTuple

from assay import AssayError, Check, Fixture, FixtureContext, Request, Target
from assay.files.writing import remove_tree
from assay.formats.docdb.options import URI
from assay.process.processes import Processes
from assay.process.programs import extra_command
from assay.process.servers import NotReady, reserve_port, start_server
from assay.process.supervisor import Child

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
    """A mongod of our own. Call `stop` even if `start` raised. That removes `folder`, with all its data."""

    def __init__(self, processes: Processes, env: Mapping[str, str]) -> None:
        self._processes = processes
        self._env = env
        self._child: Child | None = None
        self.folder = ""

    def start(self) -> str:
        """Gives the URI."""
        program = find_mongod(self._env)
        if not program:
            raise AssayError("mongod is not on PATH", help=f"give --uri URI, or install it: {INSTALL}")
        self.folder = tempfile.mkdtemp(prefix="assay-mongod-")
        with reserve_port() as port:
            return self._start_on(program, port)

    def _start_on(self, program: str, port: int) -> str:
        argv = [program, "--dbpath", self.folder, "--logpath", os.path.join(self.folder, "log")]
        argv += ["--bind_ip", "127.0.0.1", "--port", str(port), "--nounixsocket", "--wiredTigerCacheSizeGB", "0.25"]

        def start() -> Child:
            self._child = self._processes.start(argv, env=self._env)
            return self._child

        try:
            start_server(
                self._processes,
                start,
                name=program,
                address=("127.0.0.1", port),
                timeout_s=_START_S,
                is_ready=lambda _: self._is_ready(),
            )
        except NotReady as error:
            raise self._failure(error) from None
        return f"mongodb://127.0.0.1:{port}/"

    def _is_ready(self) -> bool:
        # Its own log says so: whatever answers on the port may be a stranger.
        return "waiting for connections" in self._log().lower()

    def _log(self) -> str:
        try:
            with open(os.path.join(self.folder, "log"), encoding="utf-8", errors="replace") as log:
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

    def stop(self) -> None:
        if self._child:
            # Its data is thrown away, so a clean shutdown would only cost time.
            self._processes.end(self._child, grace_s=0)
        if self.folder:
            remove_tree(self.folder)


class PrivateAddress(NamedTuple):
    """Where a private mongod listens, and keeps its data."""

    uri: str
    folder: str


class FallbackServer(Fixture):
    """A private mongod for one target. Its value is None if it is not wanted, or there is no mongod."""

    def __init__(self, context: FixtureContext) -> None:
        self._context = context
        self._server = PrivateServer(context.processes, context.env)

    def setup(self) -> PrivateAddress | None:
        context = self._context
        if not (may_fall_back(context.request, context.target) and find_mongod(context.env)):
            return None
        return PrivateAddress(self._server.start(), self._server.folder)

    def teardown(self) -> None:
        self._server.stop()


def doctor_checks() -> list[Check]:
    """What this machine has for docdb suites."""
    found = [Check("docdb", "can run")]
    if not importlib.util.find_spec("pymongo"):
        finding = "pymongo is not installed; it is needed only for TLS, logins and discovery"
        found.append(Check("docdb", finding, extra_command("docdb")))
    if program := find_mongod(os.environ):
        return [*found, Check("docdb", f"{program}, for runs without a URI")]
    return [*found, Check("docdb", "mongod is not on PATH; it is needed only for runs without a URI", INSTALL)]
