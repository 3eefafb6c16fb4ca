"""One server under test, from its start to the proof that it is gone."""

import contextlib
import enum
import os
import socket
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from assay.model.problems import AssayError
from assay.model.secrets import named_arguments, secrets_in
from assay.process.http_client import HttpAddress, HttpClient, InvalidAddress, open_socket
from assay.process.processes import Processes
from assay.process.servers import NotReady, PortTaken, poll, start_server
from assay.process.supervisor import Child
from assay.protocols.mcp.client import Answers, Client
from assay.protocols.mcp.connection import RpcConnection
from assay.protocols.mcp.container import Container, SocketBroker, command_in_container, container_obstacle
from assay.protocols.mcp.faults import Checks, HttpHead, HttpRefusal, McpFault
from assay.protocols.mcp.oauth import OAuth, Wait
from assay.protocols.mcp.oauth_session import OAuthSession
from assay.protocols.mcp.protocol import (
    HANDSHAKE_REVISIONS,
    METHOD_NOT_FOUND,
    STATELESS_REVISIONS,
    UNSUPPORTED_REVISION,
)
from assay.protocols.mcp.rules.watcher import Watcher
from assay.protocols.mcp.shutdown import EXIT_TIMEOUT_S, shut_down
from assay.protocols.mcp.sse import SseTransport
from assay.protocols.mcp.streamable_http import HttpTransport
from assay.protocols.mcp.transport import LineBuffer, StdioTransport, TimeLimit, Transport, WireTranscript

_Http = TypeVar("_Http", bound=HttpTransport)

STARTUP_TIMEOUT_S = 10.0
_PROBE_S = 1.0
_RELEASE_S = 1.0
_RESTART_GRACE_S = 0.5

# An HTTP+SSE server names its endpoint at once. A streamable one may hold its stream open and say nothing.
_SSE_GUESS_S = 3.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Launch:
    """How to reach a server.

    A command alone speaks stdio. A url alone is someone else's server. With both, the command serves the url.
    """

    command: tuple[str, ...] = ()
    url: str | None = None
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The whole environment."""
    cwd: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    startup_timeout_s: float = STARTUP_TIMEOUT_S
    exit_timeout_s: float = EXIT_TIMEOUT_S
    container: Container | None = None
    type: str | None = None
    """stdio, http or sse. Without it, a url is tried as streamable HTTP and then as HTTP+SSE."""
    oauth: OAuth | None = None
    issued: dict[str, str] = field(default_factory=dict, repr=False, compare=False)
    """The secrets that signing in has brought about so far."""
    on_issue: Callable[[Mapping[str, str]], None] | None = field(default=None, repr=False, compare=False)

    def sign_in(self, address: HttpAddress, wait: Wait) -> OAuthSession | None:
        """Put a token in the address's headers, if the server is to get one."""
        if not self.oauth:
            return None
        session = OAuthSession(
            self.oauth,
            address,
            is_ours=bool(self.command),
            is_sse=self.type == "sse",
            timeout_s=self.startup_timeout_s,
            hide=self._note_issued,
            wait=wait,
        )
        session.renew()
        return session

    def _note_issued(self, secrets: Mapping[str, str]) -> None:
        self.issued.update(secrets)
        if self.on_issue:
            self.on_issue(secrets)

    def secrets(self) -> dict[str, str]:
        """The secrets that the server is given, each with its name."""
        named: dict[str, object] = {"env": self.env, "command": named_arguments(self.command), "url": self.url}
        if self.url:
            with contextlib.suppress(InvalidAddress):
                # A header or a query may carry a credential under any name.
                named["credentials"] = HttpAddress(self.url, self.headers).credentials
        if self.oauth:
            named["client_secret"] = self.oauth.client_secret
        return secrets_in(named) | self.issued


class ServerState(enum.StrEnum):
    STARTING = "Starting"
    RUNNING = "Running"
    STOPPING = "Stopping"
    STOPPED = "Stopped"
    FAILED = "Failed"


class _Refused(McpFault):
    """The first request was turned down, perhaps because it belongs to the other era."""


def _may_be_of_another_era(fault: McpFault) -> bool:
    return isinstance(fault, _Refused) or fault.kind in ("crash", "timeout")


class Server:
    """One server under test: `connect` starts and greets it, and `stop` ends it and says what it did wrong."""

    def __init__(self, launch: Launch, processes: Processes, checks: Checks = Checks()) -> None:  # noqa: B008
        self.launch = launch
        self.transcript = WireTranscript()
        self._processes = processes
        self._checks = checks
        self._state = ServerState.STARTING
        self._address: HttpAddress | None = None
        self._child: Child | None = None
        self._connection: RpcConnection | None = None
        self._broker: SocketBroker | None = None
        self._has_listened = self._is_stopped = False
        self._is_sse = launch.type == "sse"
        self._oauth: OAuthSession | None = None
        self._http: HttpTransport | None = None
        self.greeting_head: HttpHead | None = None
        """Of the HTTP response to the first request, even if that was a refusal."""

    @property
    def transport_name(self) -> str:
        if self.launch.url is None:
            return "stdio"
        return "sse" if self._is_sse else "http"

    @property
    def address(self) -> HttpAddress | None:
        """Once connected, its headers hold the OAuth token too."""
        return self._address

    def http_client(self) -> HttpClient:
        assert self._address
        return HttpClient(self._address, self._new_socket)

    def latest_head(self) -> HttpHead | None:
        """Of the HTTP response to the latest request, which has its reply."""
        exchange = self._http.latest_request if self._http else None
        if exchange is None:
            return None
        # Over HTTP+SSE a reply may overtake the response to its POST.
        exchange.answered.wait(_PROBE_S)
        return exchange.head

    @property
    def state(self) -> ServerState:
        if self._state is ServerState.RUNNING and self.exit_code is not None:
            return ServerState.FAILED
        return self._state

    @property
    def exit_code(self) -> int | None:
        return self._child.exit_code if self._child else None

    @property
    def watcher(self) -> Watcher | None:
        """That of the latest connection."""
        return self._connection.watcher if self._connection else None

    def connect(self, revision: str | None = None, answers: Answers | None = None) -> Client:
        """Start the server and greet it. Without a revision, a handshake is offered first."""
        try:
            if self.launch.url is not None:
                self._address = HttpAddress(self.launch.url, self.launch.headers)
            client = self._negotiate(revision, answers or Answers())
        except InvalidAddress as error:
            self._state = ServerState.FAILED
            raise McpFault("http", str(error)) from None
        except McpFault as fault:
            self._state = ServerState.FAILED
            if fault.kind in ("startup", "crash", "timeout"):
                raise McpFault("startup", f"start-up failed: {fault.message}") from None
            if isinstance(fault, HttpRefusal):
                self.greeting_head = fault.head
                raise
            raise McpFault(fault.kind, fault.message, fault.rule) from None
        self._state = ServerState.RUNNING
        return client

    def accepts_a_handshake(self) -> bool:
        """Whether a server that `connect` has failed with speaks any older revision. It may be started again."""
        for revision in reversed(HANDSHAKE_REVISIONS):
            with contextlib.suppress(McpFault):
                self._greet(revision, Answers(), is_exact=False)
                return True
        return False

    def stderr(self) -> str:
        return self._child.stderr.text() if self._child else ""

    def take_stderr(self) -> str:
        return self._child.stderr.take() if self._child else ""

    def stdout(self) -> str:
        """What an HTTP server has printed. That of a stdio server is in the transcript."""
        return self._child.stdout.text() if self._child else ""

    def verify(self) -> None:
        """Raise if the server has crashed, or broken a check since the last look."""
        if self._connection and self._state is ServerState.RUNNING:
            self._connection.catch_up()

    def stop(self) -> list[McpFault]:
        """End the server and all that it started. The exit code of a server that was asked to stop is ignored."""
        if self._is_stopped:
            return []
        faults = []
        connection, child = self._connection, self._child
        try:
            if connection and not connection.has_crashed:
                self.verify()
        except McpFault as fault:
            faults.append(fault)
        has_failed = self.state is ServerState.FAILED
        self._is_stopped, self._state = True, ServerState.STOPPING
        # A server that is stuck in a request has failed for that already.
        eof = self._checks.eof and connection is not None and not connection.overdue
        was_contained = self._broker is not None
        self._hang_up()
        if child:
            faults += shut_down(
                self._processes,
                child,
                reads_stdin=self._address is None,
                eof=eof,
                leaks=self._checks.leaks,
                timeout_s=self.launch.exit_timeout_s,
            )
        if connection:
            known_kinds = {fault.kind for fault in faults}
            faults += [fault for fault in connection.final_faults() if fault.kind not in known_kinds]
        if self._address and self._has_listened and not was_contained:
            faults += self._port_faults(self._address)
        self._state = ServerState.FAILED if has_failed else ServerState.STOPPED
        return faults

    def _negotiate(self, revision: str | None, answers: Answers) -> Client:
        if revision in STATELESS_REVISIONS:
            return self._greet_stateless(revision, answers)
        try:
            return self._greet(revision or HANDSHAKE_REVISIONS[-1], answers, is_exact=revision is not None)
        except _Refused as refusal:
            if revision is not None:
                raise
            try:
                return self._greet(STATELESS_REVISIONS[-1], answers)
            except McpFault as fault:
                if _may_be_of_another_era(fault):
                    raise refusal from None
                raise

    def _greet_stateless(self, revision: str, answers: Answers) -> Client:
        try:
            return self._greet(revision, answers)
        except McpFault as fault:
            if fault.kind == "revision" or not _may_be_of_another_era(fault):
                raise
            # Old servers refuse, ignore or die of the request, as broken ones do. A handshake tells them apart.
            older = self._greet(HANDSHAKE_REVISIONS[-1], answers, is_exact=False)
            message = f"the server does not speak revision {revision}, only up to {older.revision}: {fault.message}"
            raise McpFault("revision", message) from None

    def _greet(self, revision: str, answers: Answers, *, is_exact: bool = True) -> Client:
        self._close_earlier_attempt()
        limit = TimeLimit(self._processes, self.launch.startup_timeout_s)
        transport = self._open(limit)
        if self._oauth:
            # Signing in has had a limit of its own.
            limit = TimeLimit(self._processes, self.launch.startup_timeout_s)
        if isinstance(transport, SseTransport):
            transport.open(limit)
        self._connection = RpcConnection(
            transport, processes=self._processes, child=self._child, transcript=self.transcript, checks=self._checks
        )
        if type(transport) is HttpTransport:
            transport.watcher = self._connection.watcher
        client = Client(self._connection, revision, answers)
        try:
            result, error = client.greet(limit)
        except HttpRefusal as refusal:
            self.greeting_head = refusal.head
            if refusal.status not in (400, 404, 405):
                raise
            if revision in HANDSHAKE_REVISIONS and self._turns_out_to_be_sse():
                return self._greet(revision, answers, is_exact=is_exact)
            raise _Refused("http", refusal.message) from None
        self.greeting_head = self.latest_head()
        quote = self.transcript.quote
        unspoken = f"the server does not speak revision {revision}"
        if error is not None:
            says = str(error.get("message")).lower()
            if error.get("code") in (UNSUPPORTED_REVISION, METHOD_NOT_FOUND) or "protocol version" in says:
                raise _Refused("revision", f"{unspoken}: it answered {quote(error)}")
            raise _Refused("startup", f"the server refused the first request: {quote(error)}")
        if revision in STATELESS_REVISIONS:
            offered = (result or {}).get("supportedVersions")
            if isinstance(offered, list) and revision not in offered:
                raise McpFault("revision", f"{unspoken}: it offers {quote(offered)}")
        elif client.revision not in HANDSHAKE_REVISIONS:
            problem = f"the server answered initialize with the unknown revision {quote(client.revision)}"
            raise McpFault("reply", problem, "lifecycle/initialize-result")
        client.begin(limit)
        if is_exact and client.revision != revision:
            raise McpFault("revision", f"{unspoken}: it answered with {client.revision}")
        return client

    def _turns_out_to_be_sse(self) -> bool:
        """After a refused POST, see whether the url is that of an HTTP+SSE stream, as the specification has it."""
        if self.launch.type or self._is_sse:
            return False
        with contextlib.suppress(McpFault), contextlib.closing(self._http_transport(SseTransport)) as trial:
            trial.open(TimeLimit(self._processes, _SSE_GUESS_S))
            self._is_sse = True
        return self._is_sse

    def _close_earlier_attempt(self) -> None:
        """Make way for a second attempt. A stdio connection stays in the era in which it began."""
        if not self._connection:
            return
        self._connection.close()
        self._connection = None
        if self._child and (self._address is None or self._child.exit_code is not None):
            self.transcript.note("the server is started again")
            self._hang_up()
            self._processes.end(self._child, _RESTART_GRACE_S)
            self._child = None

    def _hang_up(self) -> None:
        try:
            if self._connection:
                self._connection.close()
        finally:
            if self._broker:
                self._broker.close()
                self._broker = None

    def _open(self, limit: TimeLimit) -> Transport:
        address = self._address
        if address is None:
            stdout = LineBuffer()
            return StdioTransport(self._processes, self._start(stdout), stdout)
        if self.launch.command and not self._child:
            self._start_listener(address, limit)
        elif self.launch.container and not self.launch.command:
            raise McpFault("isolation", "a server given by its url alone cannot be put in a container")
        self._sign_in(address)
        self._http = self._http_transport(SseTransport if self._is_sse else HttpTransport)
        if self._oauth:
            self._http.before_request = self._oauth.renew
        return self._http

    def _sign_in(self, address: HttpAddress) -> None:
        launch = self.launch
        if not launch.oauth or self._oauth:
            return
        if launch.container:
            raise McpFault("isolation", "`oauth` cannot reach into a container, which has a loopback of its own")
        self._oauth = launch.sign_in(address, self._processes.wait)
        self.transcript.note(f"signed in with the grant {launch.oauth.grant}")

    def _http_transport(self, kind: type[_Http]) -> _Http:
        return kind(
            self.http_client(),
            transcript=self.transcript,
            has_exited=lambda: self.exit_code is not None,
        )

    def _start(self, stdout: LineBuffer | None) -> Child:
        launch = self.launch
        command, env = list(launch.command), launch.env
        if not command:
            raise McpFault("startup", "the server has neither a command nor a url")
        if launch.container:
            if obstacle := container_obstacle():
                raise McpFault("isolation", obstacle)
            self._broker = SocketBroker() if self._address else None
            command = command_in_container(command, launch.container, launch.cwd or os.getcwd(), self._broker)
            env = {**env, "TMPDIR": "/tmp"}
        try:
            self._child = self._processes.start(command, env=env, cwd=launch.cwd, stdout=stdout)
        except AssayError as error:
            raise McpFault("startup", str(error)) from None
        return self._child

    def _start_listener(self, address: HttpAddress, limit: TimeLimit) -> None:
        try:
            start_server(
                self._processes,
                lambda: self._start(None),
                name="the server",
                # A container has a loopback of its own.
                address=None if self.launch.container else (address.host, address.port),
                timeout_s=limit.left_s or 0,
                is_ready=lambda _: self._is_listening(address),
            )
        except PortTaken as error:
            raise McpFault("isolation", error.problem.message) from None
        except NotReady as error:
            if error.child.exit_code is not None:
                raise McpFault("startup", error.problem.message) from None
            raise McpFault("startup", f"the server did not listen at {address.display_url} {limit.phrase}") from None
        self._has_listened = True

    def _port_faults(self, address: HttpAddress) -> list[McpFault]:
        if poll(self._processes, lambda: not self._is_listening(address), _RELEASE_S):
            return []
        return [McpFault("cleanup", f"port {address.port} is still taken after the server has stopped")]

    def _is_listening(self, address: HttpAddress) -> bool:
        try:
            open_socket(address, _PROBE_S, self._new_socket).close()
        except OSError:
            return False
        return True

    def _new_socket(self, family: int) -> socket.socket:
        broker = self._broker
        return broker.new_socket(family) if broker else socket.socket(family)
